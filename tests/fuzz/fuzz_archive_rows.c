#include "ingest/archive/members.h"
#include "rows.h"

static rec_status open_files(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                             rec_error *err)
{
    return rec_archive_rows_open(source, NULL, false, options, rows, err);
}

static rec_status open_samples(rec_source **source, const rec_rows_options *options,
                               rec_rows **rows, rec_error *err)
{
    return rec_archive_rows_open(source, NULL, true, options, rows, err);
}

static rec_status open_at(void *input, uint64_t offset, rec_source **source, rec_error *err)
{
    const rec_view *bytes = input;
    (void)err;
    *source = rec_source_from_memory(rec_view_from(*bytes, REC_MIN(offset, bytes->size)), 0);
    return REC_OK;
}

static rec_view whole_input;

/* A zip in a file is read by its directory. */
static rec_status open_seekable(rec_source **source, const rec_rows_options *options,
                                rec_rows **rows, rec_error *err)
{
    rec_reopener file = {open_at, &whole_input, whole_input.size};
    return rec_archive_rows_open(source, &file, false, options, rows, err);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    whole_input = rec_view_of(data, size);
    fuzz_rows(open_files, whole_input);
    fuzz_rows(open_samples, whole_input);
    if (rec_view_starts_with(whole_input, "PK"))
        fuzz_rows(open_seekable, whole_input);
    return 0;
}
