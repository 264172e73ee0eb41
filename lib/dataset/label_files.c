#include "dataset/label_files.h"

#include "base/alloc.h"
#include "dataset/shard_name.h"
#include "example/schema_store.h"
#include "store/directory.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/info.h"

#include <ctype.h>
#include <stdlib.h>

/* TFDS trims each line and drops the blank ones. */
static bool next_name(const char **text, rec_view *name)
{
    while (isspace((uint8_t) * *text))
        ++*text;
    size_t whole = strcspn(*text, "\n");
    *name = rec_view_of(*text, whole);
    while (name->size > 0 && isspace(name->data[name->size - 1]))
        name->size--;
    *text += whole;
    return whole > 0;
}

static rec_status read_text(rec_store *store, const char *path, rec_buf *text, rec_error *err)
{
    rec_error why = {0};
    rec_status status = rec_store_read_all(store, path, REC_MANIFEST_MAX_BYTES, text, &why);
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
}

rec_status rec_label_file_read(rec_store *store, const char *path, rec_schema *schema,
                               rec_feature_spec *spec, rec_error *err)
{
    rec_buf content = {0};
    rec_status status = read_text(store, path, &content, err);
    const char *text = rec_buf_text(&content);
    for (rec_view name; status == REC_OK && next_name(&text, &name);)
        status = rec_schema_add_class(schema, spec, name, err);
    if (status == REC_LIMIT && spec->labels.count > 0)
        rec_budget_advise("holding the keys and classes", 16 * content.size, err);
    rec_buf_free(&content);
    return status;
}

rec_status rec_label_file_lists(rec_store *store, const char *path, const rec_strings *classes,
                                bool *same, rec_error *err)
{
    rec_buf content = {0};
    rec_status status = read_text(store, path, &content, err);
    const char *text = rec_buf_text(&content);
    size_t count = 0;
    *same = true;
    for (rec_view name; *same && next_name(&text, &name); count++)
        *same =
            count < classes->count && rec_view_equal(name, rec_view_text(classes->items[count]));
    *same &= count == classes->count;
    rec_buf_free(&content);
    return status;
}

rec_side_entry rec_label_file_entry(const rec_strings *classes)
{
    rec_buf text = {0};
    rec_labels_format(classes, &text);
    rec_side_entry entry = rec_side_entry_of(rec_buf_view(&text));
    rec_buf_free(&text);
    return entry;
}

void rec_describe_side_guard(const char *path, rec_finding *finding)
{
    rec_finding_init(finding, REC_FINDING_UNCOMMITTED, path,
                     "a commit that changes this side file is in progress or was interrupted");
    rec_finding_hint(finding,
                     "wait for the writer; if it is dead, run `rec-job list` on this directory");
}

rec_status rec_side_files_refuse_guard(const char *folder, const rec_listing *files, rec_error *err)
{
    for (const rec_entry *entry = files->entries; entry < files->entries + files->count; entry++) {
        if (!rec_ends_with(entry->name, REC_TFDS_LABELS_SUFFIX REC_GUARD_INFIX) &&
            strcmp(entry->name, REC_TFDS_INFO REC_GUARD_INFIX) != 0)
            continue;
        char *path = rec_path_join(folder, entry->name);
        rec_finding finding;
        rec_describe_side_guard(path, &finding);
        free(path);
        return rec_fail_finding(err, &finding);
    }
    return REC_OK;
}

static void add_if_present(rec_store *store, const char *folder, const char *name,
                           rec_listing *files)
{
    char *path = rec_path_join(folder, name);
    rec_file_info info;
    if (rec_store_stat(store, path, &info, &(rec_error){0}) == REC_OK)
        rec_listing_add(files, rec_strdup(name), info);
    free(path);
}

rec_status rec_label_files_list(rec_store *store, const char *folder, rec_listing *files,
                                rec_error *err)
{
    rec_store_traits traits;
    REC_TRY(rec_store_get_traits(store, folder, &traits, err));
    if (!traits.can_list)
        return REC_OK;
    rec_listing all = {0};
    rec_error why = {0};
    /* A stat for each of a hundred thousand shards would take longer than reading one of them. */
    rec_list_options local = {.prefix = "", .containing = REC_TFDS_LABELS_SUFFIX};
    if (!traits.has_directories ? rec_store_list(store, folder, "", false, &all, &why) != REC_OK
                                : rec_directory_list(folder, &local, &all, &why) != REC_OK) {
        rec_listing_free(&all);
        return why.status == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
    }
    if (traits.has_directories)
        add_if_present(store, folder, REC_TFDS_INFO REC_GUARD_INFIX, &all);
    rec_listing_sort(&all);
    for (const rec_entry *entry = all.entries; entry < all.entries + all.count; entry++)
        if (entry->info.kind == REC_FILE && rec_ends_with(entry->name, REC_TFDS_LABELS_SUFFIX))
            rec_listing_add(files, rec_strdup(entry->name), entry->info);
    rec_status status = rec_side_files_refuse_guard(folder, &all, err);
    rec_listing_free(&all);
    return status;
}
