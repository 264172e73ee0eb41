#include "output/publication.h"

#include "base/alloc.h"
#include "dataset/side_files.h"
#include "example/value_text.h"
#include "store/path.h"

#include <stdlib.h>

#define CLASSES_SHOWN 20

void rec_output_add_shard(rec_output *output, const char *name, const rec_shard_entry *entry)
{
    rec_shard_entry *added = REC_APPEND(output->manifest.shards, output->manifest.count);
    *added = *entry;
    added->name = rec_strdup(rec_path_base(name));
}

void rec_outputs_free(rec_output *outputs, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(outputs[i].split);
        rec_set_name_free(&outputs[i].set);
        rec_manifest_free(&outputs[i].manifest);
    }
    free(outputs);
}

char *rec_publication_path(const rec_publication *dataset, const char *name)
{
    const char *root = rec_txn_area(dataset->txn)->root;
    return *name && strcmp(name, ".") != 0 ? rec_path_join(root, name) : rec_strdup(root);
}

void rec_publication_list_own(const rec_publication *dataset, rec_names *own)
{
    for (size_t i = 0; i < dataset->count; i++) {
        const rec_set_name *set = &dataset->outputs[i].set;
        char *key = set->is_set ? rec_set_key(set) : rec_strdup(set->stem);
        rec_names_insert(own, key);
        free(key);
    }
}

const rec_meaning *rec_output_meaning(const rec_publication *dataset, const rec_output *output)
{
    return output->meaning ? output->meaning : dataset->meaning;
}

rec_status rec_publication_measure(const rec_publication *dataset, const char *name,
                                   rec_side_entry *entry, rec_error *err)
{
    char *path = rec_publication_path(dataset, name);
    rec_error why = {0};
    rec_status status = rec_side_file_measure(rec_txn_area(dataset->txn)->store, path, entry, &why);
    free(path);
    if (status == REC_NOT_FOUND)
        *entry = (rec_side_entry){.size = REC_UNKNOWN};
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
}

rec_status rec_publication_replace(const rec_publication *dataset, const char *name,
                                   rec_view content, rec_error *err)
{
    rec_txn_retire(dataset->txn, name);
    return rec_txn_put(dataset->txn, name, content, err);
}

void rec_show_classes(const rec_context *context, rec_view key, const rec_strings *classes)
{
    size_t own = 0;
    while (own < classes->count &&
           strcmp(classes->items[own], rec_int64_text((int64_t)own).text) == 0)
        own++;
    if (own == classes->count && own > 1) {
        rec_log(context->observer, REC_LOG_NOTE, "the classes of \"%s\" are the numbers 0 to %zu",
                (const char *)key.data, own - 1);
        return;
    }
    rec_buf text = {0};
    for (size_t i = 0; i < REC_MIN(classes->count, CLASSES_SHOWN); i++)
        rec_buf_printf(&text, "%s%zu %s", i ? ", " : "", i, classes->items[i]);
    rec_log(context->observer, REC_LOG_NOTE, "the classes of \"%s\" are %s%s",
            (const char *)key.data, rec_buf_text(&text),
            classes->count > CLASSES_SHOWN ? ", ..." : "");
    rec_buf_free(&text);
}
