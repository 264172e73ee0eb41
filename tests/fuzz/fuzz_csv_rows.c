#include "rows.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const rec_rows_options dialects[] = {{0}, {.escape = '\\'}, {.no_quotes = true}};
    for (size_t i = 0; i < REC_COUNT(dialects); i++) {
        user_options = dialects[i];
        fuzz_rows(&rec_csv_format, rec_view_of(data, size));
    }
    return 0;
}
