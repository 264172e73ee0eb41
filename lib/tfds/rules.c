#include "tfds/rules.h"

#include "base/alloc.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/info.h"
#include "tfds/schema.h"

#include <ctype.h>
#include <stdlib.h>

#define MAX_LABEL_FILE_BYTES (16 * REC_MIB)

rec_status rec_tfds_load_rules(const rec_context *context, const char *directory,
                               rec_schema *schema, rec_strings *unchecked, rec_error *err)
{
    char *path = rec_path_join(directory, REC_TFDS_FEATURES);
    json_object *features = NULL;
    rec_status status = rec_store_read_json(context->input, path, &features, err);
    if (status == REC_OK)
        status = rec_schema_from_tfds(features, path, schema, unchecked, err);
    json_object_put(features);
    free(path);
    return status;
}

/* TFDS trims each line and drops the blank ones. */
static void add_lines(const char *text, rec_strings *lines)
{
    for (;;) {
        while (isspace((uint8_t)*text))
            text++;
        size_t whole = strcspn(text, "\n"), size = whole;
        if (whole == 0)
            return;
        while (isspace((uint8_t)text[size - 1]))
            size--;
        rec_strings_take(lines, rec_strndup(text, size));
        text += whole;
    }
}

static rec_status load_names(const rec_context *context, const char *directory, const char *key,
                             rec_strings *names, rec_error *err)
{
    char *name = rec_labels_file_name(rec_view_text(key));
    char *path = rec_path_join(directory, name);
    rec_buf text = {0};
    rec_status status = rec_store_read_all(context->input, path, MAX_LABEL_FILE_BYTES, &text, err);
    if (status == REC_OK)
        add_lines(rec_buf_text(&text), names);
    if (status == REC_NOT_FOUND)
        rec_error_clear(err);
    rec_buf_free(&text);
    free(path);
    free(name);
    return err->status;
}

rec_status rec_tfds_load_labels(const rec_context *context, const char *directory,
                                rec_schema *schema, rec_error *err)
{
    rec_strings unchecked = {0};
    rec_status status = rec_tfds_load_rules(context, directory, schema, &unchecked, err);
    rec_strings_free(&unchecked);
    for (size_t i = 0; status == REC_OK && i < schema->keys.count; i++) {
        if (schema->features[i].type == REC_TYPE_LABEL)
            status = load_names(context, directory, (const char *)schema->keys.items[i].data,
                                &schema->features[i].labels, err);
    }
    return status;
}
