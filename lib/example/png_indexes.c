#include "example/png_indexes.h"

#include "base/alloc.h"
#include "example/image.h"

#include <ctype.h>
#include <zlib.h>

#define SIGNATURE_BYTES 8
#define FRAMING_BYTES 12 /* of a chunk: its length, its name and its CRC */
#define HEADER_BYTES 13
#define BITS_AT 8
#define COLOUR_TYPE_AT 9
#define MAX_PALETTE_BYTES ((size_t)3 * 256)

enum {
    TYPE_GREY = 0,
    TYPE_PALETTE = 3
};

typedef struct {
    char name[5];
    rec_view data, whole;
} png_chunk;

static bool take_chunk(rec_view *rest, png_chunk *chunk)
{
    if (rest->size < FRAMING_BYTES)
        return false;
    size_t size = __builtin_bswap32(rec_load32(rest->data));
    if (size > rest->size - FRAMING_BYTES)
        return false;
    *chunk = (png_chunk){.data = rec_view_of(rest->data + 8, size),
                         .whole = rec_view_of(rest->data, size + FRAMING_BYTES)};
    memcpy(chunk->name, rest->data + 4, 4);
    *rest = rec_view_from(*rest, chunk->whole.size);
    return true;
}

static bool is_named(const png_chunk *chunk, const char *name)
{
    return strcmp(chunk->name, name) == 0;
}

static bool take_header(rec_view bytes, png_chunk *header, rec_view *rest)
{
    if (rec_image_sniff(bytes) != REC_IMAGE_PNG)
        return false;
    *rest = rec_view_from(bytes, SIGNATURE_BYTES);
    return take_chunk(rest, header) && is_named(header, "IHDR") &&
           header->data.size == HEADER_BYTES;
}

/* Among those before the pixels. */
static rec_view find_chunk(rec_view rest, const char *name)
{
    for (png_chunk chunk; take_chunk(&rest, &chunk) && !is_named(&chunk, "IDAT");)
        if (is_named(&chunk, name))
            return chunk.data;
    return (rec_view){0};
}

rec_view rec_png_palette(rec_view bytes)
{
    png_chunk header;
    rec_view rest;
    if (!take_header(bytes, &header, &rest))
        return (rec_view){0};
    rec_view palette = find_chunk(rest, "plTE");
    if (!palette.data && header.data.data[COLOUR_TYPE_AT] == TYPE_PALETTE)
        palette = find_chunk(rest, "PLTE");
    palette.size = REC_MIN(palette.size, MAX_PALETTE_BYTES);
    return palette;
}

static void add_chunk(rec_buf *png, const char *name, rec_view data)
{
    uint32_t word = htobe32((uint32_t)data.size);
    rec_buf_add(png, &word, sizeof word);
    rec_buf_add(png, name, 4);
    rec_buf_add(png, data.data, data.size);
    word = htobe32((uint32_t)crc32_z(0, png->data + png->size - data.size - 4, data.size + 4));
    rec_buf_add(png, &word, sizeof word);
}

/* A fresh CRC must not cover up damage. */
static bool is_intact(const png_chunk *chunk)
{
    return crc32_z(0, chunk->whole.data + 4, chunk->data.size + 4) ==
           __builtin_bswap32(rec_load32(chunk->data.data + chunk->data.size));
}

/* Rows of 8-bit indexes are those of a grey image. Narrower ones get a palette of greys. */
static void add_header(rec_buf *png, const png_chunk *old)
{
    uint8_t header[HEADER_BYTES], greys[3 * 16];
    memcpy(header, old->data.data, sizeof header);
    header[COLOUR_TYPE_AT] = header[BITS_AT] == 8 ? TYPE_GREY : TYPE_PALETTE;
    add_chunk(png, "IHDR", rec_view_of(header, sizeof header));
    for (size_t i = 0; i < sizeof greys; i++)
        greys[i] = (uint8_t)(i / 3);
    if (header[BITS_AT] < 8)
        add_chunk(png, "PLTE", rec_view_of(greys, (size_t)3 << header[BITS_AT]));
}

static bool tells_colours(const png_chunk *chunk)
{
    static const char *const names[] = {"PLTE", "tRNS", "gAMA", "cHRM", "sRGB",
                                        "iCCP", "cICP", "sBIT", "bKGD", "hIST"};
    for (size_t i = 0; i < REC_COUNT(names); i++)
        if (is_named(chunk, names[i]))
            return true;
    return false;
}

static bool is_ramp(rec_view palette)
{
    for (size_t i = 0; i < palette.size; i++)
        if (palette.data[i] != i / 3)
            return false;
    return true;
}

static bool needs_change(const png_chunk *header, rec_view rest, bool unstretched)
{
    uint8_t bits = header->data.data[BITS_AT], type = header->data.data[COLOUR_TYPE_AT];
    bool is_narrow = bits == 1 || bits == 2 || bits == 4;
    if (type == TYPE_PALETTE)
        return (is_narrow || bits == 8) && !is_ramp(find_chunk(rest, "PLTE"));
    return type == TYPE_GREY && is_narrow && unstretched;
}

bool rec_png_hides_indexes(rec_view bytes)
{
    png_chunk header;
    rec_view rest;
    return take_header(bytes, &header, &rest) && needs_change(&header, rest, false);
}

bool rec_png_expose_indexes(rec_view bytes, bool unstretched, rec_buf *changed)
{
    png_chunk chunk;
    rec_view rest;
    size_t start = changed->size;
    if (!take_header(bytes, &chunk, &rest) || !needs_change(&chunk, rest, unstretched) ||
        !is_intact(&chunk))
        return false;
    rec_buf_add(changed, bytes.data, SIGNATURE_BYTES);
    add_header(changed, &chunk);
    while (take_chunk(&rest, &chunk)) {
        if (tells_colours(&chunk) && is_intact(&chunk)) {
            chunk.name[0] = (char)tolower(chunk.name[0]);
            chunk.name[1] = (char)tolower(chunk.name[1]);
            add_chunk(changed, chunk.name, chunk.data);
        } else if (is_named(&chunk, "PLTE")) {
            break;
        } else {
            rec_buf_add(changed, chunk.whole.data, chunk.whole.size);
        }
        if (is_named(&chunk, "IEND"))
            return true;
    }
    changed->size = start;
    return false;
}
