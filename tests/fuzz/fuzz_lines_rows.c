#include "rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    /* One key with no type, and then those that rows.h declares. */
    static const char *const keys[] = {"text", "i", "l", "t", "p"};
    for (size_t i = 0; i < REC_COUNT(keys); i++) {
        user_options.line_key = keys[i];
        fuzz_rows(&rec_keyed_lines_format, rec_view_of(data, size));
    }
    return 0;
}
