#include "base/alloc.h"
#include "example/schema.h"

static const char *const names[] = {
    [REC_PIXELS_UNSAID] = "any", [REC_PIXELS_GREY] = "grey", [REC_PIXELS_GREY_ALPHA] = "grey_alpha",
    [REC_PIXELS_RGB] = "rgb",    [REC_PIXELS_RGBA] = "rgba", [REC_PIXELS_INDEXES] = "indexes",
};

const char *rec_pixels_name(rec_pixels pixels)
{
    return names[pixels];
}

rec_status rec_pixels_parse(const char *name, rec_pixels *pixels, rec_error *err)
{
    for (size_t i = REC_PIXELS_GREY; name && i < REC_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *pixels = (rec_pixels)i;
            return REC_OK;
        }
    }
    return rec_fail(err, REC_USAGE,
                    "the pixels of an image are grey, grey_alpha, rgb, rgba or indexes, not \"%s\"",
                    name ? name : "");
}
