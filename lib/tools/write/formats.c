/* The formats that rec-write reads, by their names in --from and by the names of files. */
#include "tools/write/source_feed.h"

#include <strings.h>

static const char *const format_names[] = {"jsonl", "csv",   "tsv",       "lines",
                                           "raw",   "files", "webdataset"};

const char *rec_format_name(rec_from format)
{
    return format_names[format];
}

rec_status rec_format_parse(const char *name, rec_from *format, rec_error *err)
{
    for (*format = 0; *format < REC_FROM_UNKNOWN; ++*format)
        if (name && strcmp(name, format_names[*format]) == 0)
            return REC_OK;
    if (!name)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "unknown format \"%s\"", name);
    return rec_hint(err, "--from takes jsonl, csv, tsv, lines, raw, files or webdataset");
}

static bool strip_extension(const char *name, size_t *size, const char *extension)
{
    size_t length = strlen(extension);
    if (*size < length || strncasecmp(name + *size - length, extension, length) != 0)
        return false;
    *size -= length;
    return true;
}

static size_t size_without_compression(const char *name)
{
    static const char *const compressions[] = {".gz", ".gzip", ".zst", ".zstd", ".zlib",
                                               ".zz", ".xz",   ".bz2", ".lz4"};
    size_t size = strlen(name);
    for (size_t i = 0; i < REC_COUNT(compressions); i++)
        strip_extension(name, &size, compressions[i]);
    return size;
}

bool rec_is_compressed_name(const char *name)
{
    return name[size_without_compression(name)] != '\0';
}

rec_from rec_format_of_name(const char *name)
{
    static const struct {
        const char *extension;
        rec_from format;
    } formats[] = {
        {".jsonl", REC_FROM_JSONL}, {".ndjson", REC_FROM_JSONL}, {".json", REC_FROM_JSONL},
        {".csv", REC_FROM_CSV},     {".tsv", REC_FROM_TSV},      {".tab", REC_FROM_TSV},
        {".tar", REC_FROM_FILES},   {".tgz", REC_FROM_FILES},    {".zip", REC_FROM_FILES},
    };
    size_t size = size_without_compression(name);
    for (size_t i = 0; i < REC_COUNT(formats); i++)
        if (strip_extension(name, &size, formats[i].extension))
            return formats[i].format;
    return REC_FROM_UNKNOWN;
}

rec_status rec_fail_unknown_format(const char *name, rec_error *err)
{
    static const char *const foreign[] = {".xlsx",    ".xls",     ".ods",
                                          ".parquet", ".feather", ".arrow"};
    size_t size = strlen(name);
    rec_error_set(err, REC_USAGE, "cannot tell the format of \"%s\" from its name", name);
    for (size_t i = 0; i < REC_COUNT(foreign); i++)
        if (strip_extension(name, &size, foreign[i]))
            return rec_hint(err, "such a file cannot be read: export it as CSV or JSON Lines");
    return rec_hint(err, "pass --from jsonl, csv, tsv, lines, raw, files or webdataset; for "
                         "images, name their folder");
}
