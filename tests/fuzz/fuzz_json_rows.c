#include "rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const keys[] = {NULL, "data", "a/b"};
    for (size_t i = 0; i < REC_COUNT(keys); i++) {
        user_options.rows_key = keys[i];
        fuzz_rows(&rec_jsonl_format, rec_view_of(data, size));
    }
    return 0;
}
