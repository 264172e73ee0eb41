#include "example/pixels.h"

#include "base/alloc.h"
#include "example/png_indexes.h"

#define BIT(kind) (1U << REC_IMAGES_##kind)
#define LAYOUTS (BIT(GREY) | BIT(GREY_ALPHA) | BIT(RGB) | BIT(RGBA) | BIT(PALETTE))

static void note_kind(rec_image_tally *tally, rec_image_kind kind, uint64_t piece, uint64_t line)
{
    if (tally->kinds & 1U << kind)
        return;
    tally->kinds |= 1U << kind;
    tally->piece[kind] = piece;
    tally->line[kind] = line;
}

/* Encoders drop the colours after the last that an image uses, or fill up with black. */
static void note_palette(rec_image_tally *tally, rec_view palette)
{
    while (palette.size > 0 && palette.data[palette.size - 1] == 0)
        palette.size--;
    if (palette.size == 0)
        return;
    if (memcmp(tally->palette, palette.data, REC_MIN(palette.size, tally->palette_bytes)) != 0) {
        tally->palettes_differ = true;
    } else if (palette.size > tally->palette_bytes) {
        memcpy(tally->palette, palette.data, palette.size);
        tally->palette_bytes = palette.size;
    }
}

uint32_t rec_image_kinds(const rec_image *image)
{
    if (image->format == REC_IMAGE_BMP && image->channels == 1)
        return BIT(GREY) | BIT(8_BITS) | BIT(GREY_BMP) |
               (image->has_palette ? BIT(PALETTE_BMP) : 0);
    return (image->has_palette ? BIT(PALETTE) : BIT(GREY) << (image->channels - 1)) |
           (image->bits == 16 ? BIT(16_BITS) : BIT(8_BITS)) |
           (image->format == REC_IMAGE_JPEG ? BIT(JPEG) : 0);
}

rec_status rec_image_tally_add(rec_image_tally *tally, rec_view bytes, uint64_t piece,
                               uint64_t line, rec_error *err)
{
    rec_image image;
    if (!rec_image_measure(bytes, &image) || image.format == REC_IMAGE_GIF)
        return REC_OK;
    rec_view palette = rec_png_palette(bytes);
    image.has_palette |= palette.data != NULL;
    for (uint32_t kinds = rec_image_kinds(&image); kinds != 0; kinds &= kinds - 1)
        note_kind(tally, (rec_image_kind)__builtin_ctz(kinds), piece, line);
    if (palette.data)
        note_palette(tally, palette);
    /* Many photos have an alpha channel that says nothing, and only the pixels tell. */
    bool transparent = false;
    if (image.channels % 2 == 0 && !(tally->kinds & BIT(TRANSPARENT)))
        REC_TRY(rec_image_find_transparency(bytes, &transparent, err));
    if (transparent)
        note_kind(tally, REC_IMAGES_TRANSPARENT, piece, line);
    return REC_OK;
}

void rec_image_tally_merge(rec_image_tally **tally, const rec_image_tally *later)
{
    if (!later)
        return;
    if (!*tally)
        *tally = rec_alloc(1, sizeof **tally);
    for (rec_image_kind kind = 0; kind < REC_IMAGES_KINDS; kind++)
        if (later->kinds & 1U << kind)
            note_kind(*tally, kind, later->piece[kind], later->line[kind]);
    note_palette(*tally, rec_view_of(later->palette, later->palette_bytes));
    (*tally)->palettes_differ |= later->palettes_differ;
}

json_object *rec_image_tally_to_json(const rec_image_tally *tally)
{
    json_object *json = rec_json_object();
    rec_buf palette = {0};
    rec_json_set_count(json, "kinds", tally->kinds);
    json_object *lines = rec_json_set(json, "lines", rec_json_array());
    for (rec_image_kind kind = 0; kind < REC_IMAGES_KINDS; kind++)
        rec_json_push(lines, rec_json_new_count(tally->line[kind]));
    rec_buf_add_base64(&palette, rec_view_of(tally->palette, tally->palette_bytes));
    rec_json_set_text(json, "palette", rec_buf_text(&palette));
    rec_json_set_bool(json, "palettes_differ", tally->palettes_differ);
    rec_buf_free(&palette);
    return json;
}

bool rec_image_tally_from_json(json_object *json, uint64_t piece, rec_image_tally *tally)
{
    json_object *lines = rec_json_get(json, "lines", json_type_array);
    const char *text = rec_json_text(json, "palette");
    rec_buf palette = {0};
    uint64_t kinds;
    bool sound = rec_json_count(json, "kinds", &kinds) &&
                 rec_json_length(lines) == REC_IMAGES_KINDS && text &&
                 rec_buf_add_unbase64(&palette, rec_view_text(text)) &&
                 palette.size <= sizeof tally->palette;
    for (rec_image_kind kind = 0; sound && kind < REC_IMAGES_KINDS; kind++) {
        uint64_t line;
        sound = rec_json_as_count(json_object_array_get_idx(lines, kind), &line);
        if (sound && (kinds & 1U << kind))
            note_kind(tally, kind, piece, line);
    }
    if (sound)
        note_palette(tally, rec_buf_view(&palette));
    tally->palettes_differ |= rec_json_bool(json, "palettes_differ");
    rec_buf_free(&palette);
    return sound;
}

/* Whether each index has the grey of its own value, so that both readings agree. */
static bool palette_is_ramp(const rec_image_tally *tally)
{
    for (size_t i = 0; i < tally->palette_bytes; i++)
        if (tally->palette[i] != i / 3)
            return false;
    return true;
}

static rec_pixel_choice clash(rec_image_kind one, rec_image_kind other)
{
    return (rec_pixel_choice){.clashes = true, .clash = {one, other}};
}

rec_pixels rec_pixels_of_channels(int64_t channels)
{
    /* TensorFlow refuses to be asked for two, but gives them if it is left the choice. */
    static const rec_pixels pixels[] = {REC_PIXELS_GREY, REC_PIXELS_OWN, REC_PIXELS_RGB,
                                        REC_PIXELS_RGBA};
    return channels >= 1 && channels <= 4 ? pixels[channels - 1] : REC_PIXELS_UNSAID;
}

static rec_pixel_choice choose_channels(const rec_image_tally *tally)
{
    uint32_t layouts = tally->kinds & LAYOUTS;
    bool has_jpeg = tally->kinds & BIT(JPEG), has_bmp = tally->kinds & BIT(GREY_BMP);
    bool may_be_masks = !tally->palettes_differ && !has_jpeg && !has_bmp;
    /* Nor will it be asked for one channel of a BMP. */
    if (layouts == BIT(GREY) && has_bmp)
        return (rec_pixel_choice){.pixels = REC_PIXELS_OWN};
    if (tally->kinds & BIT(PALETTE_BMP))
        return clash(REC_IMAGES_PALETTE_BMP, (rec_image_kind)__builtin_ctz(layouts & ~BIT(GREY)));
    for (int channels = 1; channels <= 4; channels++)
        if (layouts == BIT(GREY) << (channels - 1))
            return (rec_pixel_choice){.pixels = rec_pixels_of_channels(channels)};
    if (may_be_masks && layouts == BIT(PALETTE))
        return (rec_pixel_choice){.pixels = REC_PIXELS_INDEXES};
    if (may_be_masks && layouts == (BIT(PALETTE) | BIT(GREY)))
        return palette_is_ramp(tally) ? (rec_pixel_choice){.pixels = REC_PIXELS_GREY}
                                      : clash(REC_IMAGES_PALETTE, REC_IMAGES_GREY);
    /* TensorFlow cannot give a JPEG an alpha channel. */
    if (tally->kinds & BIT(TRANSPARENT))
        return has_jpeg ? clash(REC_IMAGES_TRANSPARENT, REC_IMAGES_JPEG)
                        : (rec_pixel_choice){.pixels = REC_PIXELS_RGBA};
    return (rec_pixel_choice){.pixels = layouts == (BIT(GREY) | BIT(GREY_ALPHA)) && !has_bmp
                                            ? REC_PIXELS_GREY
                                            : REC_PIXELS_RGB};
}

rec_pixel_choice rec_pixels_choose(const rec_image_tally *tally, const rec_feature_spec *declared)
{
    uint32_t kinds = tally ? tally->kinds : 0;
    rec_pixel_choice choice = {.pixels = declared ? declared->pixels : REC_PIXELS_UNSAID};
    bool has_depth = declared && declared->dtype != REC_DTYPE_DEFAULT;
    /* Whoever asks for colours takes the images for pictures, which 8 bits show well enough. */
    bool are_pictures = choice.pixels == REC_PIXELS_RGB || choice.pixels == REC_PIXELS_RGBA;
    if ((kinds & BIT(8_BITS)) && (kinds & BIT(16_BITS)) && !has_depth && !are_pictures)
        return clash(REC_IMAGES_16_BITS, REC_IMAGES_8_BITS);
    /* A rule of three channels holds for masks as for pictures, so it does not tell them apart. */
    if (choice.pixels == REC_PIXELS_UNSAID && declared && (kinds & LAYOUTS) != BIT(PALETTE))
        choice.pixels = rec_pixels_of_channels((int64_t)declared->channels);
    if (choice.pixels == REC_PIXELS_UNSAID && (kinds & LAYOUTS))
        choice = choose_channels(tally);
    choice.is_deep = has_depth ? declared->dtype == REC_DTYPE_UINT16
                               : (kinds & BIT(16_BITS)) && !(kinds & BIT(8_BITS));
    return choice;
}

void rec_pixels_describe(rec_pixel_choice choice, rec_feature_spec *spec)
{
    spec->pixels = choice.pixels;
    spec->dtype = choice.is_deep ? REC_DTYPE_UINT16 : REC_DTYPE_DEFAULT;
}

const char *rec_image_kind_text(rec_image_kind kind)
{
    static const char *const texts[] = {
        [REC_IMAGES_GREY] = "is grey",
        [REC_IMAGES_GREY_ALPHA] = "is grey with alpha",
        [REC_IMAGES_RGB] = "is in colour",
        [REC_IMAGES_RGBA] = "is in colour with alpha",
        [REC_IMAGES_PALETTE] = "has a palette",
        [REC_IMAGES_8_BITS] = "has 8 bits a channel",
        [REC_IMAGES_16_BITS] = "has 16 bits a channel",
        [REC_IMAGES_GREY_BMP] = "is a grey BMP",
        [REC_IMAGES_PALETTE_BMP] = "is a BMP with a palette that TensorFlow ignores",
        [REC_IMAGES_JPEG] = "is a JPEG",
        [REC_IMAGES_TRANSPARENT] = "has transparent pixels",
    };
    return texts[kind];
}

static bool is_said(const rec_feature_spec *declared)
{
    return declared && declared->pixels;
}

/* Folders give their pictures this key, and so do most tables. */
bool rec_pixels_are_doubtful(const rec_image_tally *tally, const rec_feature_spec *declared,
                             const char *key)
{
    return tally && (tally->kinds & LAYOUTS) == BIT(PALETTE) && tally->palettes_differ &&
           !is_said(declared) && strcmp(key, "image") != 0;
}

void rec_pixels_tell(const rec_image_tally *tally, const rec_feature_spec *declared,
                     const char *key, rec_observer *observer)
{
    if (!tally || is_said(declared))
        return;
    uint32_t layouts = tally->kinds & LAYOUTS;
    if (layouts == BIT(PALETTE))
        rec_log(observer, REC_LOG_NOTE, "the images of \"%s\" %s", key,
                tally->palettes_differ
                    ? "have palettes of their own, so TFDS will give their colours; for their "
                      "indexes, write them with the type image:indexes"
                    : "share one palette, so TFDS will give their indexes, as of masks; for their "
                      "colours, write them with the type image:rgb");
    else if ((tally->kinds & BIT(TRANSPARENT)) && (layouts & (layouts - 1)))
        rec_log(observer, REC_LOG_WARNING,
                "some images of \"%s\" have transparent pixels, so TFDS will give all of them 4 "
                "channels; for 3, write them with the type image:rgb",
                key);
}

const char *rec_pixels_undecodable(rec_pixels pixels, uint32_t kinds)
{
    if (rec_pixels_need_indexes(pixels) && (kinds & BIT(GREY_BMP)))
        return "is a BMP, which TensorFlow gives one channel only under the type image:own";
    return pixels == REC_PIXELS_RGBA && (kinds & BIT(JPEG))
               ? "is a JPEG, to which TensorFlow cannot add the alpha channel that the key has"
               : NULL;
}

const char *rec_pixels_misfit(const rec_feature_spec *spec, uint32_t kinds)
{
    if (spec->dtype == REC_DTYPE_UINT8 && (kinds & BIT(16_BITS)))
        return "has 16 bits a channel, but the key has 8";
    if (spec->dtype == REC_DTYPE_UINT16 && (kinds & BIT(8_BITS)))
        return "has 8 bits a channel, but the key has 16";
    if (rec_pixels_need_indexes(spec->pixels) && (kinds & (BIT(RGB) | BIT(RGBA))))
        return "is in colour, but the key has one channel";
    if ((spec->pixels == REC_PIXELS_RGB || spec->pixels == REC_PIXELS_RGBA) &&
        (kinds & BIT(PALETTE_BMP)))
        return rec_image_kind_text(REC_IMAGES_PALETTE_BMP);
    return rec_pixels_undecodable(spec->pixels, kinds);
}
