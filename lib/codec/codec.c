/* The table of compressions: their names, how each is recognised, and who reads and writes it. */
#include "codec/codec.h"

#include "codec/decoder.h"
#include "codec/encoder.h"

#include <assert.h>
#include <stdlib.h>
#include <zstd.h>

static const struct {
    const char *name;
    const char *extensions[2];
    int max_level;
    const rec_decoder_format *decoder;
} compressions[] = {
    [REC_PLAIN] = {"none", {NULL, NULL}, 0, NULL},
    [REC_GZIP] = {"gzip", {".gz", ".gzip"}, 9, &rec_gzip_format},
    [REC_ZLIB] = {"zlib", {".zlib", ".zz"}, 9, &rec_zlib_format},
    [REC_ZSTD] = {"zstd", {".zst", ".zstd"}, 19, &rec_zstd_format},
};

const char *rec_compression_name(rec_compression compression)
{
    return compressions[compression].name;
}

bool rec_is_skippable_frame(rec_view head)
{
    return head.size >= 4 &&
           (rec_load32(head.data) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

static bool is_text(uint8_t byte)
{
    return (byte >= ' ' && byte <= '~') || (byte >= '\t' && byte <= '\r');
}

/* zlib has no magic number, only two bytes with a check, which text such as "x^" or "HK" passes. */
static bool is_zlib(rec_view head)
{
    unsigned method = head.data[0];
    unsigned flags = head.data[1];
    if ((method & 0x8f) != 0x08 || (flags & 0x20) != 0 || (method << 8 | flags) % 31 != 0)
        return false;
    for (size_t i = 0; i < REC_MIN(head.size, 16); i++)
        if (!is_text(head.data[i]))
            return true;
    return false;
}

bool rec_starts_member(const rec_decoder_format *format, rec_view head)
{
    if (format->magic)
        return memcmp(head.data, format->magic, REC_MIN(head.size, strlen(format->magic))) == 0 ||
               (format->has_skippable_frames && rec_is_skippable_frame(head));
    uint8_t whole[4] = {0x78, 0x9c};
    memcpy(whole, head.data, REC_MIN(head.size, 2U));
    return is_zlib(rec_view_of(whole, sizeof whole));
}

rec_compression rec_compression_of_content(rec_view head)
{
    if (head.size >= 2 && head.data[0] == 0x1f && head.data[1] == 0x8b)
        return REC_GZIP;
    if ((head.size >= 4 && rec_load32(head.data) == ZSTD_MAGICNUMBER) ||
        rec_is_skippable_frame(head))
        return REC_ZSTD;
    if (head.size >= 2 && is_zlib(head))
        return REC_ZLIB;
    return REC_PLAIN;
}

rec_compression rec_compression_of_name(const char *name, const char **extension)
{
    const char *dot = strrchr(name, '.');
    rec_compression found = REC_PLAIN;
    for (size_t i = REC_GZIP; dot && i < REC_COUNT(compressions); i++)
        for (size_t j = 0; j < REC_COUNT(compressions[i].extensions); j++)
            if (strcasecmp(dot, compressions[i].extensions[j]) == 0)
                found = (rec_compression)i;
    if (extension)
        *extension = found == REC_PLAIN ? name + strlen(name) : dot;
    return found;
}

static rec_status parse_level(const char *text, rec_codec *codec, rec_error *err)
{
    int max_level = compressions[codec->compression].max_level;
    if (max_level == 0)
        return rec_fail(err, REC_USAGE, "the compression \"none\" takes no level");
    char *end = NULL;
    long level = strtol(text, &end, 10);
    if (*end != '\0' || level < 1 || level > max_level)
        return rec_fail(err, REC_USAGE, "%s has the levels 1 to %d, not \"%s\"",
                        rec_compression_name(codec->compression), max_level, text);
    codec->level = (int)level;
    return REC_OK;
}

rec_status rec_codec_parse(const char *text, rec_codec *codec, rec_error *err)
{
    size_t length = strcspn(text, ":");
    for (size_t i = 0; i < REC_COUNT(compressions); i++) {
        const char *name = compressions[i].name;
        if (length == strlen(name) && strncasecmp(text, name, length) == 0) {
            *codec = (rec_codec){(rec_compression)i, 0};
            return text[length] == ':' ? parse_level(text + length + 1, codec, err) : REC_OK;
        }
    }
    rec_error_set(err, REC_USAGE, "unknown compression \"%s\"", text);
    return rec_hint(err, "choose none, gzip, zlib or zstd; a level may follow, as in gzip:6");
}

const rec_decoder_format *rec_decoder_format_of(rec_compression compression)
{
    return compressions[compression].decoder;
}

rec_source *rec_decoder_new(rec_compression compression, rec_source **stored)
{
    assert(compression != REC_PLAIN);
    return rec_decoder_of_format(compressions[compression].decoder, false, stored);
}

/* More threads than this outrun the one that feeds them, and only cost memory. */
static unsigned useful_threads(unsigned threads)
{
    return REC_MAX(1U, REC_MIN(threads, 16U));
}

rec_sink *rec_encoder_new(rec_codec codec, unsigned threads, rec_sink *stored)
{
    assert(codec.compression != REC_PLAIN);
    return codec.compression == REC_ZSTD
               ? rec_zstd_sink_new(codec.level, useful_threads(threads), stored)
               : rec_deflate_sink_new(codec, useful_threads(threads), stored);
}

size_t rec_encoder_memory(rec_codec codec, unsigned threads)
{
    if (codec.compression == REC_PLAIN)
        return 0;
    return codec.compression == REC_ZSTD
               ? rec_zstd_sink_memory(codec.level, useful_threads(threads))
               : rec_deflate_sink_memory(useful_threads(threads));
}
