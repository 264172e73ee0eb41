#include "ingest/json/compact.h"

#include "ingest/json/document.h"
#include "json/escape.h"

/* Returns the node after it. `odd` gets a number that Python writes, but JSON does not have. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than REC_MAX_NESTING
static const rec_datum *add_node(rec_buf *text, const rec_datum *node, const rec_datum **odd)
{
    const rec_datum *next = node + 1;
    bool object = node->forms == REC_NODE_OBJECT;
    if (node->forms & REC_FORM_TEXT) {
        rec_buf_add_json_string(text, rec_value_text(node));
    } else if (object || node->forms == REC_NODE_ARRAY) {
        rec_buf_add_byte(text, object ? '{' : '[');
        for (size_t i = 0; i < (size_t)node->size << object; i++) {
            if (i > 0)
                rec_buf_add_byte(text, object && i % 2 ? ':' : ',');
            next = add_node(text, next, odd);
        }
        rec_buf_add_byte(text, object ? '}' : ']');
    } else {
        if (!rec_json_skip_bare(node->data, node->data + node->size))
            *odd = node;
        rec_buf_add(text, node->data, node->size);
    }
    return next;
}

rec_status rec_json_compact_node(rec_row *row, size_t at, rec_datum *value, rec_error *err)
{
    const rec_datum *odd = NULL;
    row->scratch.size = 0;
    add_node(&row->scratch, &row->nodes.items[at], &odd);
    if (odd) {
        rec_error_set(err, REC_BAD_DATA, "its type is json, which has no %s",
                      rec_excerpt(rec_value_text(odd)).text);
        return rec_hint(err, "write null in its place, or use " REC_HINT_REJECTS);
    }
    *value = rec_value_of(rec_row_keep(row, rec_buf_view(&row->scratch)), REC_FORM_TEXT);
    return REC_OK;
}

rec_status rec_json_compact_text(rec_row *row, rec_datum *value, rec_error *err)
{
    rec_view text = rec_view_trim(rec_value_text(value));
    if (!rec_is_text(text))
        return rec_fail(err, REC_BAD_DATA, "its type is json, but it is not UTF-8");
    REC_TRY(rec_json_cell_parse(row, text, err));
    return rec_json_compact_node(row, 0, value, err);
}
