#include "rows.h"

typedef struct {
    rec_file file;
    rec_view bytes;
} memory_file;

static rec_status open_at(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                          rec_error *err)
{
    rec_view bytes = ((memory_file *)file)->bytes;
    (void)aside;
    (void)err;
    *source = rec_source_from_memory(rec_view_from(bytes, REC_MIN(offset, bytes.size)), 0);
    return REC_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_view input = rec_view_of(data, size);
    fuzz_rows(&rec_files_format, input);
    fuzz_rows(&rec_webdataset_format, input);
    user_options = (rec_rows_options){.encoding = "GBK", .label_level = 1};
    fuzz_rows(&rec_pairs_format, input);
    user_options = (rec_rows_options){0};
    /* A zip in a file is read by its directory. */
    memory_file zip = {{"input", size, open_at}, input};
    seekable_file = &zip.file;
    if (rec_view_starts_with(input, "PK"))
        fuzz_rows(&rec_files_format, input);
    seekable_file = NULL;
    return 0;
}
