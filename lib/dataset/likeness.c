#include "dataset/likeness.h"

#include "base/alloc.h"
#include "base/split.h"
#include "dataset/shard_name.h"
#include "store/path.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

static const struct {
    rec_likeness likeness;
    const char *formats;
} FORMATS[] = {
    {REC_LIKE_SIDE_FILE,
     "crc html idx index json log md md5 pbtxt py sh sha256 tfindex txt xml yaml yml"},
    {REC_LIKE_SOURCE, "bmp csv dcm flac gif h5 hdf5 jpeg jpg jsonl mp3 mp4 ndjson npy npz ogg png "
                      "safetensors sqlite tif tiff tsv wav webp xlsx zip 7z"},
    {REC_LIKE_CONTAINER, "array_record arrayrecord arrow avro feather orc parquet riegeli tar tgz"},
    {REC_LIKE_PACKED, "br bz2 deflate lz4 lzo snappy sz xz"},
};
#define DIGITS "0123456789"

static bool is_among(rec_view word, const char *words)
{
    for (const char *at = words; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (size == word.size && strncasecmp(at, (const char *)word.data, size) == 0)
            return true;
        at += size;
    }
    return false;
}

static const rec_container *container_of_format(const char *format)
{
    const rec_container *const *each = rec_containers;
    while (*each && !is_among(rec_view_text(format), (*each)->extensions))
        each++;
    return *each;
}

static rec_likeness likeness_of_format(const char *format)
{
    if (container_of_format(format))
        return REC_LIKE_SHARD;
    for (size_t i = 0; i < REC_COUNT(FORMATS); i++)
        if (is_among(rec_view_text(format), FORMATS[i].formats))
            return FORMATS[i].likeness;
    return REC_LIKE_ANYTHING;
}

char *rec_name_format(const char *path)
{
    char *name = rec_name_without_numbers(path);
    const char *compression = NULL;
    rec_compression_of_name(name, &compression);
    name[compression - name] = '\0';
    const char *dot = strrchr(name, '.');
    char *format = rec_strdup(dot ? dot + 1 : "");
    free(name);
    return format;
}

const rec_container *rec_name_container(const char *path)
{
    char *format = rec_name_format(path);
    const rec_container *container = container_of_format(format);
    free(format);
    return container;
}

/* Checkpoints (`.data-00000-of-00001`) and model weights are numbered like shards too. */
static bool is_bare_shard(const char *path, const char *format)
{
    rec_set_name set;
    uint64_t index;
    if (strcmp(format, "data") == 0 || !rec_shard_name_parse(path, &set, &index))
        return false;
    const char *compression = NULL;
    rec_compression_of_name(set.extension, &compression);
    char *usual = rec_shard_path(&set, index, set.count);
    bool bare = compression == set.extension && strcmp(usual, path) == 0;
    free(usual);
    rec_set_name_free(&set);
    return bare;
}

/* `x.tfrecord.xz` is a packed shard, but `x.tar.xz` a container. */
static rec_likeness likeness_of_packed(const char *path)
{
    rec_part_name part;
    char *inner = rec_name_without_numbers(path);
    *strrchr(inner, '.') = '\0';
    char *format = rec_name_format(inner);
    rec_likeness likeness = likeness_of_format(format);
    free(format);
    free(inner);
    bool numbered = rec_is_shard_name(path) || (rec_part_name_parse(path, &part) && part.of_hadoop);
    if (likeness == REC_LIKE_SHARD || (likeness == REC_LIKE_ANYTHING && numbered))
        return REC_LIKE_PACKED;
    return likeness == REC_LIKE_PACKED ? REC_LIKE_ANYTHING : likeness;
}

rec_likeness rec_name_likeness(const char *path)
{
    char *format = rec_name_format(path);
    rec_likeness likeness = likeness_of_format(format);
    if (likeness == REC_LIKE_PACKED)
        likeness = likeness_of_packed(path);
    else if (likeness == REC_LIKE_ANYTHING && is_bare_shard(path, format))
        likeness = REC_LIKE_SHARD;
    free(format);
    return likeness;
}

char *rec_name_shape(const char *path)
{
    rec_part_name part;
    char *name = rec_part_name_parse(path, &part) && part.of_hadoop ? rec_part_glob(&part)
                                                                    : rec_strdup(path);
    rec_buf shape = {0};
    for (const char *at = name; *at;) {
        size_t digits = strspn(at, DIGITS), letters = 0;
        while (isalpha((unsigned char)at[letters]))
            letters++;
        size_t size = REC_MAX(digits + letters, 1);
        if (digits > 0 || rec_split_word(rec_view_of(at, letters), true))
            rec_buf_add_byte(&shape, digits > 0 ? '#' : '%');
        else
            rec_buf_add(&shape, at, size);
        at += size;
    }
    free(name);
    return rec_buf_take_text(&shape);
}

static char *without_suffix(const char *name, const char *const *suffixes)
{
    for (; *suffixes; suffixes++)
        if (rec_ends_with(name, *suffixes))
            return rec_strndup(name, strlen(name) - strlen(*suffixes));
    return NULL;
}

char *rec_name_of_finished(const char *name)
{
    static const char *const suffixes[] = {".part",  ".partial", ".crdownload", ".download",
                                           ".aria2", "_.gstmp",  NULL};
    return without_suffix(name, suffixes);
}

/* The length of the ` (2)`, `(2)` or ` copy` that `text` starts with, or 0. */
static size_t copy_mark_bytes(const char *text)
{
    if (rec_starts_with(text, " copy"))
        return strlen(" copy");
    size_t open = *text == ' ';
    size_t digits = text[open] == '(' ? strspn(text + open + 1, DIGITS) : 0;
    return digits > 0 && text[open + 1 + digits] == ')' ? open + digits + 2 : 0;
}

char *rec_name_of_original(const char *name)
{
    static const char *const suffixes[] = {".bak", ".orig", "~", NULL};
    const char *base = rec_path_base(name), *dot = strrchr(base, '.');
    for (const char *at = base; *at; at++) {
        size_t size = copy_mark_bytes(at);
        if (size > 0)
            return rec_format("%.*s%s", (int)(at - name), name, at + size);
    }
    if (dot && dot[1] && dot[1 + strspn(dot + 1, DIGITS)] == '\0')
        return rec_strndup(name, (size_t)(dot - name));
    return without_suffix(name, suffixes);
}

rec_status rec_check_output_name(const char *text, rec_compression compression, rec_error *err)
{
    char *format = rec_name_format(text);
    rec_likeness likeness = likeness_of_format(format);
    rec_compression named = rec_named_compression(text);
    rec_status status = REC_OK;
    if (likeness != REC_LIKE_SHARD && likeness != REC_LIKE_ANYTHING) {
        rec_error_set(err, REC_USAGE,
                      "cannot write TFRecord data to \"%s\": the name says that it is .%s", text,
                      format);
        status = rec_hint(err, "%s",
                          likeness == REC_LIKE_PACKED
                              ? "the compressions are .gz, .zlib and .zst"
                              : "name it .tfrecord; rec-cat prints records as JSON Lines or CSV");
    } else if (named != REC_PLAIN && named != compression) {
        rec_error_set(err, REC_USAGE,
                      "cannot write \"%s\" with --compress %s: the name says that it is %s", text,
                      rec_compression_name(compression), rec_compression_name(named));
        status = rec_hint(err, "change the extension, or leave out --compress");
    }
    free(format);
    return status;
}

static rec_status read_start(rec_store *store, const char *path, const rec_file_info *info,
                             size_t most, rec_view *bytes, rec_error *err)
{
    size_t size = (size_t)REC_MIN(info->size, most);
    uint8_t *data = rec_realloc((void *)bytes->data, size, 1);
    *bytes = rec_view_of(data, size);
    return rec_store_read_range(store, path, &(rec_read_options){.length = size, .pinned = info},
                                data, err);
}

rec_status rec_read_file_start(rec_store *store, const char *path, const rec_file_info *info,
                               rec_file_start *start, rec_error *err)
{
    rec_view bytes = {0};
    *start = (rec_file_start){0};
    if (info->size == 0)
        return REC_OK;
    rec_status status = read_start(store, path, info, REC_SAMPLE_BYTES, &bytes, err);
    if (status == REC_OK && info->size > bytes.size && rec_sniff_needs_more(bytes))
        status = read_start(store, path, info, REC_DETECT_BYTES, &bytes, err);
    if (status == REC_OK)
        *start = rec_sniff_start(bytes, info->size);
    free((void *)bytes.data);
    return status;
}
