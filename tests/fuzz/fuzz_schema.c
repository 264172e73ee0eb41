/* A schema that parses must be written as text that parses to the same, and must check records. */
#include "checking.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require_round_trip(const rec_schema *schema)
{
    rec_error err = {0};
    rec_schema reread = {0};
    rec_buf first = {0}, second = {0};
    rec_schema_format(schema, &first);
    if (rec_schema_parse(rec_buf_view(&first), "written", &reread, &err) != REC_OK)
        abort();
    rec_schema_format(&reread, &second);
    if (!rec_view_equal(rec_buf_view(&first), rec_buf_view(&second)))
        abort();
    rec_buf_free(&first);
    rec_buf_free(&second);
    rec_schema_free(&reread);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_error err = {0};
    rec_schema schema = {0};
    rec_view payload;
    if (rec_schema_parse(split_input(data, size, &payload), "schema", &schema, &err) == REC_OK) {
        require_round_trip(&schema);
        check_payload(&schema, payload);
    }
    rec_schema_free(&schema);
    return 0;
}
