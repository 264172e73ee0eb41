#include "ingest/format.h"

#include <strings.h>

/* It has no rows to read: each file, just as it is stored, is one payload. */
const rec_source_format rec_raw_format = {.name = "raw"};

static const rec_source_format *const formats[] = {
    &rec_jsonl_format, &rec_csv_format,   &rec_tsv_format,        &rec_lines_format,
    &rec_raw_format,   &rec_files_format, &rec_webdataset_format, &rec_pairs_format};

static rec_status hint_at_formats(const char *before, const char *after, rec_error *err)
{
    rec_buf names = {0};
    for (size_t i = 0; i < REC_COUNT(formats); i++)
        rec_buf_printf(&names, "%s%s",
                       i == 0                       ? ""
                       : i + 1 < REC_COUNT(formats) ? ", "
                                                    : " or ",
                       formats[i]->name);
    rec_hint(err, "%s %s%s", before, rec_buf_text(&names), after);
    rec_buf_free(&names);
    return REC_USAGE;
}

rec_status rec_format_parse(const char *name, const rec_source_format **format, rec_error *err)
{
    for (size_t i = 0; i < REC_COUNT(formats); i++)
        if (strcmp(name, (*format = formats[i])->name) == 0)
            return REC_OK;
    rec_error_set(err, REC_USAGE, "unknown format \"%s\"", name);
    return hint_at_formats("--from takes", "", err);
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

bool rec_is_json_lines_name(const char *name)
{
    size_t size = size_without_compression(name);
    return strip_extension(name, &size, ".jsonl") || strip_extension(name, &size, ".ndjson");
}

const rec_source_format *rec_format_of_name(const char *name)
{
    size_t size = size_without_compression(name);
    for (size_t i = 0; i < REC_COUNT(formats); i++)
        for (size_t j = 0; j < REC_COUNT(formats[i]->extensions) && formats[i]->extensions[j]; j++)
            if (strip_extension(name, &size, formats[i]->extensions[j]))
                return formats[i];
    return NULL;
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
    return hint_at_formats("pass --from",
                           "; for plain text, --key text; for images, name their folder", err);
}
