/*
 * What a key's images load as. TFDS decodes all of them to one count of channels and one depth, so
 * those must suit every image. A tally notes the kinds that occur, and the choice follows from it:
 *
 *   all alike                         their own channels and depth
 *   all with one palette              the indexes, as of a segmentation mask
 *   grey, colour and palette mixed    RGB; or RGBA if one is transparent
 *   8 bits with 16, and some others   no choice keeps every value, so the user must say
 */
#ifndef REC_EXAMPLE_PIXELS_H
#define REC_EXAMPLE_PIXELS_H

#include "base/observer.h"
#include "example/image.h"
#include "example/schema.h"
#include "json/json.h"

/* An image may be of several kinds. Surveys store these numbers, so they never change. */
typedef enum {
    REC_IMAGES_GREY,
    REC_IMAGES_GREY_ALPHA,
    REC_IMAGES_RGB,
    REC_IMAGES_RGBA,
    REC_IMAGES_PALETTE,
    REC_IMAGES_8_BITS,
    REC_IMAGES_16_BITS,
    REC_IMAGES_JPEG,
    REC_IMAGES_TRANSPARENT,
    REC_IMAGES_GREY_BMP,    /* any of 8 bits a pixel, since TensorFlow ignores its palette */
    REC_IMAGES_PALETTE_BMP, /* one whose palette matters */
    REC_IMAGES_KINDS
} rec_image_kind;

/* A bit for each kind that the header shows. */
uint32_t rec_image_kinds(const rec_image *image);

/* Starts zeroed. */
typedef struct {
    uint32_t kinds; /* a bit for each that occurs */
    /* Where each first did, for messages; a line of 0 is not known. */
    uint64_t piece[REC_IMAGES_KINDS], line[REC_IMAGES_KINDS];
    /* Of the longest palette. The others start alike, unless they differ. */
    uint8_t palette[3 * 256];
    size_t palette_bytes;
    bool palettes_differ;
} rec_image_tally;

/* Passes over what is no image. Fails only as rec_image_decode does. */
REC_MUST rec_status rec_image_tally_add(rec_image_tally *tally, rec_view bytes, uint64_t piece,
                                        uint64_t line, rec_error *err);
/* Allocates `*tally` if need be. `later` may be NULL. */
void rec_image_tally_merge(rec_image_tally **tally, const rec_image_tally *later);
json_object *rec_image_tally_to_json(const rec_image_tally *tally);
/* Of one piece. False if the untrusted JSON is damaged. */
bool rec_image_tally_from_json(json_object *json, uint64_t piece, rec_image_tally *tally);

typedef struct {
    rec_pixels pixels; /* REC_PIXELS_UNSAID if there are no images, or they clash */
    bool is_deep;      /* 16 bits a channel */
    bool clashes;
    rec_image_kind clash[2];
} rec_pixel_choice;

/* REC_PIXELS_UNSAID unless they are 1 to 4. */
rec_pixels rec_pixels_of_channels(int64_t channels);
/* `tally` may be NULL. What `declared` says, which may be NULL too, stands. */
rec_pixel_choice rec_pixels_choose(const rec_image_tally *tally, const rec_feature_spec *declared);
/* Enters a choice that does not clash. */
void rec_pixels_describe(rec_pixel_choice choice, rec_feature_spec *spec);
/* Such as "has 16 bits a channel". */
const char *rec_image_kind_text(rec_image_kind kind);
/* Whether all have palettes, but not one, and nothing says that they are pictures or masks. */
bool rec_pixels_are_doubtful(const rec_image_tally *tally, const rec_feature_spec *declared,
                             const char *key);
#define REC_PIXELS_DOUBT "have palettes that differ, so they may be masks or pictures"
/* Tells the user how a key loads, if that rests on a rule of thumb. */
void rec_pixels_tell(const rec_image_tally *tally, const rec_feature_spec *declared,
                     const char *key, rec_observer *observer);

/* Whether such a key's images must pass through rec_png_expose_indexes for TFDS. */
static inline bool rec_pixels_need_indexes(rec_pixels pixels)
{
    return pixels == REC_PIXELS_INDEXES || pixels == REC_PIXELS_GREY;
}
/* Why TensorFlow cannot decode an image of these kinds as these pixels at all, or NULL. */
const char *rec_pixels_undecodable(rec_pixels pixels, uint32_t kinds);
/* The same, or why that would change its values. A depth counts only if `dtype` spells it out. */
const char *rec_pixels_misfit(const rec_feature_spec *spec, uint32_t kinds);

#endif
