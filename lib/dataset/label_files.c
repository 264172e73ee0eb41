#include "dataset/label_files.h"

#include "base/alloc.h"
#include "dataset/manifest.h"
#include "example/schema_store.h"
#include "tfds/info.h"

#include <ctype.h>

rec_status rec_label_file_read(rec_store *store, const char *path, rec_schema *schema,
                               rec_feature_spec *spec, rec_error *err)
{
    rec_buf content = {0};
    rec_error why = {0};
    rec_status status = rec_store_read_all(store, path, REC_MANIFEST_MAX_BYTES, &content, &why);
    status = status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
    /* TFDS trims each line and drops the blank ones. */
    for (const char *text = rec_buf_text(&content); status == REC_OK;) {
        while (isspace((uint8_t)*text))
            text++;
        size_t whole = strcspn(text, "\n"), size = whole;
        if (whole == 0)
            break;
        while (isspace((uint8_t)text[size - 1]))
            size--;
        status = rec_schema_add_class(schema, spec, rec_view_of(text, size), err);
        text += whole;
    }
    rec_buf_free(&content);
    return status;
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
    if (rec_store_list(store, folder, "", false, &all, &why) != REC_OK)
        return why.status == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
    for (const rec_entry *entry = all.entries; entry < all.entries + all.count; entry++)
        if (entry->info.kind == REC_FILE && rec_ends_with(entry->name, REC_TFDS_LABELS_SUFFIX))
            rec_listing_add(files, rec_strdup(entry->name), entry->info);
    rec_listing_free(&all);
    return REC_OK;
}
