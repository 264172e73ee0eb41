#include "ingest/members.h"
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

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    fuzz_rows(open_files, rec_view_of(data, size));
    fuzz_rows(open_samples, rec_view_of(data, size));
    return 0;
}
