#include "rows.h"

static rec_status open_at(void *input, uint64_t offset, rec_source **source, rec_error *err)
{
    const rec_view *bytes = input;
    (void)err;
    *source = rec_source_from_memory(rec_view_from(*bytes, REC_MIN(offset, bytes->size)), 0);
    return REC_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_view input = rec_view_of(data, size);
    fuzz_rows(&rec_files_format, input);
    fuzz_rows(&rec_webdataset_format, input);
    /* A zip in a file is read by its directory. */
    seekable_file = (rec_reopener){open_at, &input, size};
    if (rec_view_starts_with(input, "PK"))
        fuzz_rows(&rec_files_format, input);
    seekable_file = (rec_reopener){0};
    return 0;
}
