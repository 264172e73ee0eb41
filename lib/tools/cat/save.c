#include "tools/cat/save.h"

#include "base/alloc.h"
#include "example/image.h"
#include "store/path.h"
#include "store/staged.h"

#include <inttypes.h>
#include <stdlib.h>

static rec_status name_by_key(const rec_features *features, const char *key, rec_buf *path,
                              rec_error *err)
{
    size_t start = path->size;
    REC_TRY(rec_features_key_text(features, key, path, err));
    const char *name = rec_buf_text(path) + start;
    if (strlen(name) == path->size - start && rec_path_is_inside(name))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "\"%s\" holds \"%s\", which is no name below the directory",
                  key, name);
    return rec_hint(err, "leave out --name-key to name the files by shard and offset");
}

static void name_by_place(const char *file, uint64_t offset, rec_buf *path)
{
    char *printable = rec_path_printable(file);
    rec_buf_printf(path, "%s-%" PRIu64, strcmp(file, "-") == 0 ? "stdin" : rec_path_base(printable),
                   offset);
    free(printable);
}

static const char *extension(rec_view bytes)
{
    rec_image_format format = rec_image_sniff(bytes);
    return format == REC_IMAGE_UNKNOWN ? "bin" : rec_image_format_name(format);
}

rec_status rec_save_feature(const rec_context *context, const rec_cat_options *options,
                            const rec_features *features, const char *file, uint64_t offset,
                            rec_buf *list, rec_error *err)
{
    const rec_feature *feature = rec_features_find(features, rec_view_text(options->save_key));
    if (!feature || feature->count == 0)
        return REC_OK;
    if (feature->kind != REC_KIND_BYTES)
        return rec_fail(err, REC_USAGE, "cannot save \"%s\": it holds %s values, not bytes",
                        options->save_key, rec_kind_name(feature->kind));

    /* The directory always leads, even ".", so that no name is taken for a URL or for "-". */
    rec_buf path = {0};
    rec_buf_printf(&path, rec_ends_with(options->save_directory, "/") ? "%s" : "%s/",
                   options->save_directory);
    rec_status status = REC_OK;
    if (options->name_key)
        status = name_by_key(features, options->name_key, &path, err);
    else
        name_by_place(file, offset, &path);
    size_t stem = path.size;
    rec_view values = feature->values;
    for (uint32_t i = 0; status == REC_OK && i < feature->count; i++) {
        rec_view bytes = rec_next_bytes(&values);
        path.size = stem;
        if (feature->count > 1)
            rec_buf_printf(&path, "-%" PRIu32, i);
        if (!options->name_key)
            rec_buf_printf(&path, ".%s", extension(bytes));
        status = rec_store_put(context->output, rec_buf_text(&path), NULL, bytes,
                               context->overwrite, err);
        if (status != REC_OK)
            break;
        rec_buf_add_printable(list, rec_buf_view(&path));
        rec_buf_add_byte(list, '\n');
    }
    rec_buf_free(&path);
    return status;
}
