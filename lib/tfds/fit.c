#include "tfds/fit.h"

#include "base/alloc.h"

#include <stdlib.h>

bool rec_tfds_needs_survey(const rec_schema *known)
{
    bool needs = !known->closed;
    for (size_t i = 0; i < known->keys.count && !needs; i++)
        needs = known->features[i].type == REC_TYPE_IMAGE || known->features[i].optional;
    return needs;
}

static rec_status hint_type(rec_error *err)
{
    return rec_hint(err, "say what they load as, with --features FILE or, when rec-write makes the "
                         "records, with a type such as image:rgb or image:indexes");
}

static rec_status fail_clash(const char *key, rec_pixel_choice choice, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA,
                  "TFDS cannot load all images of \"%s\" as they are: one %s, and another %s", key,
                  rec_image_kind_text(choice.clash[0]), rec_image_kind_text(choice.clash[1]));
    return hint_type(err);
}

/* Plain shards may hold a GIF as an image. */
static rec_status keep_as_bytes(const char *key, rec_feature_spec *spec, rec_observer *observer,
                                rec_error *err)
{
    if (spec->pixels != REC_PIXELS_UNSAID)
        return rec_fail(err, REC_BAD_DATA,
                        "a value of \"%s\" is no JPEG, PNG or BMP, so TFDS cannot decode it", key);
    rec_log(observer, REC_LOG_WARNING,
            "a value of \"%s\" is no JPEG, PNG or BMP, so TFDS will give the key as bytes", key);
    spec->type = REC_TYPE_BYTES;
    spec->dtype = REC_DTYPE_DEFAULT;
    spec->height = spec->width = spec->channels = 0;
    return REC_OK;
}

rec_status rec_tfds_fit_images(const rec_inference *inference, rec_schema *schema,
                               rec_observer *observer, rec_error *err)
{
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_feature_spec *spec = &schema->features[i];
        const char *key = rec_names_text(&schema->keys, i);
        const rec_image_tally *tally = rec_inference_images(inference, schema->keys.items[i]);
        if (spec->type == REC_TYPE_IMAGE &&
            rec_inference_has_other_bytes(inference, schema->keys.items[i]))
            REC_TRY(keep_as_bytes(key, spec, observer, err));
        if (spec->type != REC_TYPE_IMAGE)
            continue;
        const char *misfit = rec_pixels_misfit(spec, tally ? tally->kinds : 0);
        if (misfit)
            return rec_fail(err, REC_BAD_DATA, "an image of \"%s\" %s", key, misfit);
        rec_pixel_choice choice = rec_pixels_choose(tally, spec);
        if (choice.clashes)
            return fail_clash(key, choice, err);
        if (rec_pixels_are_doubtful(tally, spec, key)) {
            rec_error_set(err, REC_BAD_DATA, "the images of \"%s\" " REC_PIXELS_DOUBT, key);
            return hint_type(err);
        }
        rec_pixels_tell(tally, spec, key, observer);
        rec_pixels_describe(choice, spec);
    }
    return REC_OK;
}

rec_status rec_tfds_refuse_gaps(const rec_inference *inference, const rec_schema *known,
                                rec_error *err)
{
    const rec_names *keys = rec_inference_keys(inference);
    const char *key = NULL;
    for (size_t i = 0; i < keys->count; i++) {
        const rec_feature_spec *spec = rec_schema_find(known, keys->items[i]);
        bool is_list = false;
        if (spec && spec->has_shape)
            rec_feature_spec_row_values(spec, &is_list);
        /* Packed numbers are one value of bytes, which TFDS requires even in other splits. */
        bool has_gaps = spec && spec->type == REC_TYPE_PACKED
                            ? spec->optional
                            : !is_list && rec_inference_has_gaps(inference, keys->items[i]);
        /* The first by name, since the order of the keys depends on the threads. */
        if (has_gaps && (!key || strcmp(rec_names_text(keys, i), key) < 0))
            key = rec_names_text(keys, i);
    }
    if (!key)
        return REC_OK;
    char *option = rec_format("%s=VALUE", key);
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, option);
    rec_error_set(err, REC_BAD_DATA, "some records lack \"%s\", so TFDS could not batch them", key);
    rec_hint(err,
             "write them again with rec-write --fill %s; or "
             "make the key a list with --features FILE",
             rec_buf_text(&word));
    rec_buf_free(&word);
    free(option);
    return err->status;
}
