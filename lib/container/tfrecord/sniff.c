#include "container/tfrecord/sniff.h"

#include "base/alloc.h"
#include "base/text.h"
#include "codec/padding.h"

#include <ctype.h>

#define UNPACK "unpack it, and check the files inside"
#define CONVERT "export it as JSON Lines or CSV, and convert that with rec-write"
#define WRAP "put such files into records with: rec-write --from files"
#define REFETCH                                                                                    \
    "the download failed and saved the server's reply: read it, and fetch the file again"
#define TWICE "it was compressed twice: decompress it once, and check the result"
#define MAGIC(offset, bytes, what, remedy)                                                         \
    {                                                                                              \
        (offset), (bytes), sizeof(bytes) - 1,                                                      \
        {                                                                                          \
            (what), (remedy), true, false                                                          \
        }                                                                                          \
    }

static const struct {
    size_t offset;
    const char *bytes;
    size_t size;
    rec_foreign type;
} magics[] = {
    MAGIC(0, "version https://git-lfs", "a Git LFS pointer",
          "fetch the data that it points to: git lfs install && git lfs pull"),
    MAGIC(0, "/annex/objects/", "a git-annex pointer", "fetch the data with: git annex get"),
    MAGIC(0, "PK\3\4", "a zip archive", UNPACK),
    MAGIC(0, "PK\5\6", "an empty zip archive", UNPACK),
    MAGIC(257, "ustar", "a tar archive", UNPACK),
    MAGIC(0, "7z\xbc\xaf\x27\x1c", "a 7-Zip archive", UNPACK),
    MAGIC(0, "PAR1", "a Parquet file", CONVERT),
    MAGIC(0, "ARROW1", "an Arrow file", CONVERT),
    MAGIC(0, "SEQ\6", "a Hadoop SequenceFile", CONVERT),
    MAGIC(0, "Obj\1", "an Avro file", CONVERT),
    MAGIC(0, "\x93NUMPY", "a NumPy array", CONVERT),
    MAGIC(0, "\x89HDF\r\n", "an HDF5 file", CONVERT),
    MAGIC(0, "SQLite format 3", "an SQLite database", CONVERT),
    MAGIC(0, "\x83\xaf\x70\xd1\x0d\x88\x4a\x3f", "an ArrayRecord or Riegeli file", CONVERT),
    MAGIC(0, "\x89PNG\r\n", "a PNG image", WRAP),
    MAGIC(0, "\xff\xd8\xff\xe0", "a JPEG image", WRAP),
    MAGIC(0, "\xff\xd8\xff\xe1", "a JPEG image", WRAP),
    MAGIC(0, "\xff\6\0\0sNaPpY", "a Snappy stream", "decompress it, and check the result"),
    MAGIC(0, "\x82SNAPPY", "a Snappy stream", "decompress it, and check the result"),
    MAGIC(4, "1AY&SY", "a bzip2 stream", "decompress it with bunzip2, and check the result"),
    MAGIC(0, "\3757zXZ\0", "an xz stream", "decompress it with unxz, and check the result"),
    MAGIC(0, "\4\x22\x4d\x18", "an LZ4 stream", "decompress it with unlz4, and check the result"),
    /* The caller has taken off one layer already. */
    MAGIC(0, "\x1f\x8b\x08", "a gzip stream inside another compressed stream", TWICE),
    MAGIC(0, "\x28\xb5\x2f\xfd", "a zstd stream inside another compressed stream", TWICE),
};

static const rec_foreign html = {"an HTML page", REFETCH, false, true};
static const rec_foreign xml = {"an XML document, such as a store's error reply", REFETCH, false,
                                true};
static const rec_foreign json = {"JSON",
                                 "if it is a server's reply, fetch the file again; if it holds "
                                 "rows, convert them with rec-write",
                                 false, true};
static const rec_foreign csv = {"CSV", "convert it with: rec-write --from csv", false, true};
static const rec_foreign tsv = {"TSV", "convert it with: rec-write --from tsv", false, true};
static const rec_foreign text = {"plain text", "read it: it may be an error message", false, true};
static const rec_foreign protobuf = {"a protobuf message with no TFRecord framing",
                                     "frame it with: rec-write --from raw", false, false};
static const rec_foreign snappy = {
    "a file of Snappy blocks, as TensorFlow writes them",
    "reckit cannot read Snappy: read it with compression_type=\"SNAPPY\", and write it as GZIP",
    true, false};
static const rec_foreign hadoop_snappy = {
    "a file in Hadoop's Snappy framing",
    "have the job that wrote it use gzip, or decompress it with Hadoop's SnappyCodec", true, false};

static bool read_varint(rec_view bytes, size_t *at, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && *at < bytes.size; shift += 7) {
        uint8_t byte = bytes.data[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* A big-endian block size, the decoded size, then a literal that starts with a record's length. */
static bool is_snappy_block(rec_view head)
{
    size_t at = 4;
    uint64_t decoded;
    if (head.size < 16 || !read_varint(head, &at, &decoded))
        return false;
    uint64_t stored = __builtin_bswap32(rec_load32(head.data));
    return decoded >= REC_FRAMING_BYTES && decoded <= 8 * REC_MIB && stored > decoded / 32 &&
           stored <= decoded + decoded / 6 + 32 && stored >= 8 && (head.data[at] & 3) == 0 &&
           rec_load32(head.data + 4) > UINT8_MAX;
}

/* Hadoop puts the decoded size of a group of such blocks in front of them, big-endian too. */
static bool is_hadoop_snappy(rec_view head)
{
    size_t at = 8;
    uint64_t decoded;
    if (head.size < 16 || !read_varint(head, &at, &decoded) || at >= head.size)
        return false;
    uint64_t group = __builtin_bswap32(rec_load32(head.data));
    uint64_t stored = __builtin_bswap32(rec_load32(head.data + 4));
    bool fills_group = decoded == group || (decoded < group && decoded >= 32 * REC_KIB);
    return fills_group && decoded > 0 && decoded <= 8 * REC_MIB && stored > decoded / 32 &&
           stored <= decoded + decoded / 6 + 32 && (head.data[at] & 3) == 0;
}

/* Whether it is a row of well-formed fields with small numbers. */
static bool is_protobuf(rec_view head, bool is_all)
{
    /* An Example is one field, which may pass the end of `head`: then look inside it. */
    size_t fields = 0;
    size_t at = 0;
    while (at < head.size) {
        uint64_t value = 0;
        uint8_t tag = head.data[at++];
        if (tag < 8 || tag >= 0x80)
            return false;
        unsigned type = tag % 8;
        if (type == 1 || type == 5)
            at += type == 1 ? 8 : 4;
        else if ((type != 0 && type != 2) || !read_varint(head, &at, &value))
            return false;
        bool passes_end = type == 2 && value > head.size - at;
        if (passes_end && (is_all || value > INT32_MAX))
            return false;
        at += type == 2 && !passes_end ? (size_t)value : 0;
        if (++fields >= 3 && !is_all)
            return true;
    }
    return at == head.size && head.size >= 8;
}

static bool is_text(rec_view head)
{
    size_t high = 0;
    for (size_t i = 0; i < head.size; i++) {
        if (head.data[i] < ' ' && !isspace(head.data[i]))
            return false;
        high += head.data[i] >= 0x80;
    }
    return head.size >= 8 ? high <= head.size / 4 || rec_is_utf8(head) : high == 0 && head.size > 2;
}

static size_t count_in_line(const char *line, char wanted)
{
    size_t count = 0;
    for (; *line && *line != '\n'; line++)
        count += *line == wanted;
    return count;
}

static bool has_columns(const char *lines, char separator)
{
    const char *second = strchr(lines, '\n');
    size_t count = count_in_line(lines, separator);
    return count > 0 && second && count_in_line(second + 1, separator) >= count;
}

static const rec_foreign *identify_text(rec_view head)
{
    char copy[4096] = "";
    memcpy(copy, head.data, REC_MIN(head.size, sizeof copy - 1));
    const char *start = copy + (rec_starts_with(copy, "\xef\xbb\xbf") ? 3 : 0);
    start += strspn(start, " \t\r\n");
    if (*start == '<')
        return strcasestr(start, "<html") || strcasestr(start, "<!doctype html") ? &html : &xml;
    if (*start == '{' || *start == '[')
        return &json;
    if (has_columns(start, '\t'))
        return &tsv;
    return has_columns(start, ',') || has_columns(start, ';') ? &csv : &text;
}

const rec_foreign *rec_foreign_identify(rec_view head, bool is_all)
{
    for (size_t i = 0; i < REC_COUNT(magics); i++) {
        if (head.size >= magics[i].offset + magics[i].size &&
            memcmp(head.data + magics[i].offset, magics[i].bytes, magics[i].size) == 0)
            return &magics[i].type;
    }
    if (is_text(head))
        return identify_text(head);
    if (is_hadoop_snappy(head))
        return &hadoop_snappy;
    if (is_snappy_block(head))
        return &snappy;
    return is_protobuf(head, is_all) ? &protobuf : NULL;
}

static bool is_header(rec_view head)
{
    return head.size >= REC_HEADER_BYTES && rec_header_is_valid(head.data);
}

bool rec_is_nearly_header(rec_view head)
{
    rec_flip flip;
    uint64_t length;
    return is_header(head) ||
           (head.size >= REC_HEADER_BYTES && rec_locate_header_flip(head.data, &flip, &length));
}

unsigned rec_sniff_bid(rec_view head)
{
    return is_header(head) ? 32 : 0;
}

/* One noisy start in a thousand passes for zlib, but such noise does not decode. */
static bool is_noise_before_records(rec_view head)
{
    size_t places = head.size - REC_HEADER_BYTES + 1;
    if (rec_frames_find_header(head.data, places) == places)
        return false;
    rec_error err = {0};
    rec_view decoded = {0};
    rec_source *stored = rec_source_from_memory(head, head.size);
    rec_source *decoder = rec_decoder_new(REC_ZLIB, &stored);
    rec_status status = rec_source_peek(decoder, REC_HEADER_BYTES, &decoded, &err);
    bool starts_well = status == REC_OK && is_header(decoded);
    while (!starts_well && status == REC_OK && decoded.size > 0)
        status = rec_source_next(decoder, &decoded, &err);
    bool noise = !starts_well && rec_decoder_get_state(decoder)->fault == REC_DECODE_DAMAGED;
    rec_source_free(decoder);
    return noise;
}

rec_compression rec_sniff_compression(rec_view head)
{
    rec_compression compression = rec_compression_of_content(head);
    if (compression == REC_PLAIN || head.size < REC_HEADER_BYTES)
        return compression;
    /* A length can spell a codec's magic, so a header that is valid, or nearly so, comes first. */
    if (rec_is_nearly_header(head))
        return REC_PLAIN;
    if (compression == REC_ZLIB &&
        (rec_load32(head.data + 4) == 0 || is_noise_before_records(head)))
        return REC_PLAIN;
    return compression;
}

/* Chance gives a header that is valid and fits the file far less than once in 2^32 places. */
static bool has_header(rec_view bytes, size_t from, uint64_t file_bytes)
{
    for (size_t at = from; at + REC_HEADER_BYTES <= bytes.size; at++) {
        uint64_t length = rec_load64(bytes.data + at);
        if (length > 0 && length < file_bytes && rec_header_is_valid(bytes.data + at))
            return true;
    }
    return false;
}

rec_file_start rec_sniff_start(rec_view stored, uint64_t file_bytes)
{
    uint8_t decoded[REC_SAMPLE_BYTES];
    size_t zeros = rec_count_leading_zeros(stored);
    if (rec_is_nearly_header(stored))
        return (rec_file_start){.records = true};
    if (zeros >= REC_HEADER_BYTES)
        return (rec_file_start){.records = has_header(stored, zeros, file_bytes),
                                .zeros = zeros == stored.size};
    rec_view head = rec_compression_of_content(stored) == REC_PLAIN
                        ? stored
                        : rec_decode_start(stored, decoded, sizeof decoded);
    if (is_header(head))
        return (rec_file_start){.records = true};
    return (rec_file_start){.decodes = head.data == decoded && head.size > 0,
                            .foreign = rec_foreign_identify(head, head.size < REC_SAMPLE_BYTES)};
}

bool rec_sniff_needs_more(rec_view sample)
{
    return !is_header(sample) && (rec_compression_of_content(sample) != REC_PLAIN ||
                                  rec_count_leading_zeros(sample) >= REC_HEADER_BYTES);
}
