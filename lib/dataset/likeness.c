#include "dataset/likeness.h"

#include "base/alloc.h"
#include "codec/codec.h"
#include "dataset/shard_name.h"
#include "record/frame.h"
#include "store/path.h"

#include <stdlib.h>
#include <strings.h>

static const char *const SHARD_FORMATS[] = {"tfrecord", "tfrecords", "tfrec", "tfrecs", "tfr"};
static const char *const SIDE_FORMATS[] = {
    "array_record", "crc",   "csv",    "flac",    "gif", "html", "idx",     "index", "jpeg", "jpg",
    "json",         "jsonl", "log",    "md",      "md5", "mp3",  "parquet", "pbtxt", "png",  "py",
    "riegeli",      "sh",    "sha256", "tfindex", "tsv", "txt",  "wav",     "yaml",  "yml"};

static bool is_among(const char *format, const char *const *formats, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(format, formats[i]) == 0)
            return true;
    return false;
}

/* Cuts off the compression and returns the extension before it, without its dot, or "". */
static const char *cut_to_format(char *name)
{
    const char *compression = NULL;
    if (rec_compression_of_name(name, &compression) != REC_PLAIN)
        name[compression - name] = '\0';
    const char *dot = strrchr(name, '.');
    return dot ? dot + 1 : "";
}

rec_likeness rec_name_likeness(const char *path)
{
    const char *base = rec_path_base(path);
    rec_set_name set = {0};
    uint64_t index;
    bool numbered = rec_shard_name_parse(base, &set, &index);
    char *name = numbered ? rec_format("%s%s", set.stem, set.extension) : rec_strdup(base);
    const char *format = cut_to_format(name);
    rec_likeness likeness = REC_LIKE_ANYTHING;
    if (is_among(format, SHARD_FORMATS, REC_COUNT(SHARD_FORMATS))) {
        likeness = REC_LIKE_SHARD;
    } else if (is_among(format, SIDE_FORMATS, REC_COUNT(SIDE_FORMATS))) {
        likeness = REC_LIKE_SIDE_FILE;
    } else if (numbered && strcmp(name, set.stem) == 0 && strcmp(format, "data") != 0) {
        /* Checkpoints (`.data-00000-of-00001`) and model weights are numbered in the same way. */
        char *usual = rec_shard_path(&set, index, set.count);
        if (strcmp(usual, base) == 0)
            likeness = REC_LIKE_SHARD;
        free(usual);
    }
    free(name);
    rec_set_name_free(&set);
    return likeness;
}

static bool is_header(rec_view head)
{
    return head.size >= REC_HEADER_BYTES && rec_header_is_valid(head.data);
}

static bool decodes_to_header(rec_view head)
{
    rec_source *stored = rec_source_from_memory(head, head.size);
    rec_source *decoder = rec_decoder_new(rec_compression_of_content(head), &stored);
    rec_error damage = {0};
    uint8_t header[REC_HEADER_BYTES];
    size_t got = 0;
    bool like = rec_source_read(decoder, header, sizeof header, &got, &damage) == REC_OK &&
                is_header(rec_view_of(header, got));
    rec_source_free(decoder);
    return like;
}

rec_status rec_source_starts_like_records(rec_source *stored, bool *like, rec_error *err)
{
    rec_view head;
    REC_TRY(rec_source_peek(stored, REC_HEADER_BYTES, &head, err));
    *like = is_header(head);
    if (!*like && rec_compression_of_content(head) != REC_PLAIN) {
        REC_TRY(rec_source_peek(stored, REC_LIKENESS_BYTES, &head, err));
        *like = decodes_to_header(head);
    }
    return REC_OK;
}

rec_status rec_file_starts_like_records(rec_store *store, const char *path,
                                        const rec_file_info *info, bool *like, rec_error *err)
{
    rec_read_options range = {.length = REC_LIKENESS_BYTES, .pinned = info};
    rec_source *source = NULL;
    *like = false;
    if (info->size < REC_HEADER_BYTES)
        return REC_OK;
    uint8_t start[REC_HEADER_BYTES];
    rec_view head = rec_view_of(start, sizeof start);
    REC_TRY(rec_store_read_range(
        store, path, &(rec_read_options){.length = sizeof start, .pinned = info}, start, err));
    *like = is_header(head);
    if (*like || rec_compression_of_content(head) == REC_PLAIN)
        return REC_OK;
    REC_TRY(rec_store_open(store, path, &range, &source, err));
    rec_status st = rec_source_starts_like_records(source, like, err);
    rec_source_free(source);
    return st;
}
