#include "ingest/row_fault.h"

#include "example/value_text.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdlib.h>

char *rec_row_place(const rec_row *row, const char *input, uint64_t line)
{
    if (!row->member.data)
        return rec_format("%s: line %" PRIu64, input, line);
    return rec_format("%s: %.*s", input, (int)row->member.size, (const char *)row->member.data);
}

void rec_row_blame(const rec_row *row, const char *input, uint64_t line, rec_error *fault)
{
    char *place = rec_row_place(row, input, line);
    if (row->culprit.data)
        rec_error_prefix(fault, "key \"%.*s\"", (int)REC_MIN(row->culprit.size, 256),
                         (const char *)row->culprit.data);
    rec_error_prefix(fault, "%s", place);
    free(place);
}

/* As rec-cat prints bytes. */
static void add_member(rec_buf *json, const char *name, rec_view bytes)
{
    if (!bytes.data)
        return;
    rec_buf_printf(json, ",\"%s\":", name);
    if (rec_is_text(bytes)) {
        rec_buf_add_json_string(json, bytes);
        return;
    }
    rec_buf_add_text(json, "{\"base64\":\"");
    rec_buf_add_base64(json, bytes);
    rec_buf_add_text(json, "\"}");
}

void rec_row_add_reject(const rec_row *row, const char *input, uint64_t line,
                        const rec_error *fault, rec_buf *rejects)
{
    json_object *message = rec_json_new_text(fault->message);
    rec_buf_printf(rejects, REC_REJECT_PREFIX "\"message\":%s", rec_json_line(message));
    json_object_put(message);
    add_member(rejects, "file", rec_view_text(input));
    if (!row->member.data)
        rec_buf_printf(rejects, ",\"line\":%" PRIu64, line);
    add_member(rejects, "member", row->member);
    add_member(rejects, "key", row->culprit);
    add_member(rejects, "row", row->source);
    rec_buf_add_text(rejects, "}\n");
}
