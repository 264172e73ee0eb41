#include "tfds/fit.h"

#include "base/alloc.h"

#include <stdlib.h>

static rec_status fail_clash(const char *key, rec_pixel_choice choice, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA,
                  "TFDS cannot load all images of \"%s\" as they are: one %s, and another %s", key,
                  rec_image_kind_text(choice.clash[0]), rec_image_kind_text(choice.clash[1]));
    return rec_hint(err, "say what they load as, with --features FILE or, when rec-write makes the "
                         "records, with a type such as image:rgb");
}

rec_status rec_tfds_fit_images(const rec_inference *inference, rec_schema *schema, rec_error *err)
{
    for (size_t i = 0; i < schema->keys.count; i++) {
        rec_feature_spec *spec = &schema->features[i];
        const char *key = rec_names_text(&schema->keys, i);
        const rec_image_tally *tally = rec_inference_images(inference, schema->keys.items[i]);
        if (spec->type != REC_TYPE_IMAGE || !tally)
            continue;
        const char *misfit = rec_pixels_misfit(spec, tally->kinds);
        if (misfit)
            return rec_fail(err, REC_BAD_DATA, "an image of \"%s\" %s", key, misfit);
        rec_pixel_choice choice = rec_pixels_choose(tally, spec);
        if (choice.clashes)
            return fail_clash(key, choice, err);
        rec_pixels_describe(choice, spec);
    }
    return REC_OK;
}

rec_status rec_tfds_refuse_gaps(const rec_inference *inference, const rec_schema *schema,
                                rec_error *err)
{
    for (size_t i = 0; i < schema->keys.count; i++) {
        if (!rec_inference_has_gaps(inference, schema->keys.items[i]))
            continue;
        const char *key = rec_names_text(&schema->keys, i);
        char *option = rec_format("%s=VALUE", key);
        rec_buf word = {0};
        rec_buf_add_shell_word(&word, option);
        rec_error_set(err, REC_BAD_DATA, "some records lack \"%s\", so TFDS could not batch them",
                      key);
        rec_hint(err,
                 "write them again with rec-write --fill %s, from their source or from rec-cat; or "
                 "make the key a list with --features FILE",
                 rec_buf_text(&word));
        rec_buf_free(&word);
        free(option);
        break;
    }
    return err->status;
}
