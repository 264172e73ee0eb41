#include "output/features.h"

#include "base/alloc.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/info.h"
#include "json/json.h"

#include <stdlib.h>

#define CLASSES_SHOWN 20

static rec_status put(const rec_feed_outputs *outputs, const char *name, rec_view content,
                      rec_error *err)
{
    char *relative = rec_path_join(outputs->tfds_directory ? outputs->tfds_directory : "", name);
    rec_status status = rec_txn_put(outputs->txn, relative, content, err);
    free(relative);
    return status;
}

/* Plain datasets in one folder share a label file, so they had better agree on it. */
static rec_status share_labels(const rec_context *context, const rec_feed_outputs *outputs,
                               const char *name, rec_view content, rec_error *err)
{
    char *path = rec_path_join(rec_txn_area(outputs->txn)->root, name);
    rec_buf existing = {0};
    rec_error failure = {0};
    rec_status status =
        rec_store_read_all(context->output, path, content.size, &existing, &failure);
    if (status == REC_NOT_FOUND) {
        status = put(outputs, name, content, err);
    } else if (status != REC_OK && status != REC_LIMIT) {
        rec_error_copy(err, &failure);
    } else if (status == REC_OK && rec_view_equal(rec_buf_view(&existing), content)) {
        status = REC_OK;
    } else if (context->overwrite) {
        rec_log(context->observer, REC_LOG_WARNING,
                "\"%s\" changes, so it no longer describes any other dataset beside it", path);
        rec_txn_bind(outputs->txn, name);
        status = put(outputs, name, content, err);
    } else {
        rec_error_set(err, REC_EXISTS, "\"%s\" exists, and numbers the classes otherwise", path);
        status = rec_hint(
            err, "write all splits at once as in train=INPUT test=INPUT, list the classes as in "
                 "--type KEY=label:a,b, or use another folder");
    }
    rec_buf_free(&existing);
    free(path);
    return status;
}

static void show_labels(const rec_context *context, rec_view key, const rec_strings *labels)
{
    rec_buf text = {0};
    for (size_t i = 0; i < REC_MIN(labels->count, CLASSES_SHOWN); i++)
        rec_buf_printf(&text, "%s%zu %s", i ? ", " : "", i, labels->items[i]);
    rec_log(context->observer, REC_LOG_NOTE, "the classes of \"%s\" are %s%s",
            (const char *)key.data, rec_buf_text(&text),
            labels->count > CLASSES_SHOWN ? ", ..." : "");
    rec_buf_free(&text);
}

static rec_status write_labels(const rec_context *context, rec_view key, const rec_strings *labels,
                               const rec_feed_outputs *outputs, rec_names *files, rec_error *err)
{
    show_labels(context, key, labels);
    if (!outputs->txn)
        return REC_OK;
    char *name = rec_labels_file_name(key);
    rec_buf text = {0};
    rec_status status;
    size_t before = files->count;
    rec_labels_format(labels, &text);
    if (rec_names_add(files, rec_view_text(name)) < before)
        status = rec_fail(err, REC_BAD_DATA, "two keys would keep their classes in \"%s\"", name);
    else if (outputs->tfds_directory)
        status = put(outputs, name, rec_buf_view(&text), err);
    else
        status = share_labels(context, outputs, name, rec_buf_view(&text), err);
    rec_buf_free(&text);
    free(name);
    return status;
}

static rec_status write_features(const rec_context *context, const rec_schema *schema,
                                 const rec_feed_outputs *outputs, rec_error *err)
{
    json_object *features;
    REC_TRY(rec_tfds_features(schema, &features, err));
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->features[i].optional && schema->features[i].type != REC_TYPE_ANY)
            rec_log(context->observer, REC_LOG_WARNING,
                    "some records lack \"%s\", so TFDS will give it as a list, which is empty for "
                    "those and cannot be batched unpadded; rec-stat names them, and a --schema "
                    "that requires the key lets rec-write set them aside with --rejects, up to a "
                    "--max-loss",
                    (const char *)schema->keys.items[i].data);
    rec_status status =
        put(outputs, REC_TFDS_FEATURES, rec_view_text(rec_json_pretty(features)), err);
    json_object_put(features);
    return status;
}

rec_status rec_features_write(const rec_context *context, const rec_schema *schema,
                              const rec_feed_outputs *outputs, rec_error *err)
{
    rec_names files = {0};
    rec_status status =
        outputs->tfds_directory ? write_features(context, schema, outputs, err) : REC_OK;
    for (size_t i = 0; i < schema->keys.count && status == REC_OK; i++)
        if (schema->features[i].labels.count > 0)
            status = write_labels(context, schema->keys.items[i], &schema->features[i].labels,
                                  outputs, &files, err);
    rec_names_free(&files);
    return status;
}
