#include "ingest/json/stencil.h"

#include "ingest/json/tape.h"

/* Strings with escapes were copied, and so lie elsewhere. */
static bool lies_in(const rec_datum *value, const uint8_t *from, const uint8_t *end)
{
    return (uintptr_t)value->data > (uintptr_t)from &&
           (uintptr_t)value->data + value->size < (uintptr_t)end;
}

bool rec_json_stencil_trace(const rec_rows *rows, rec_view model, rec_stencil *stencil)
{
    (void)rows;
    const uint8_t *at = model.data, *end = at + model.size;
    for (size_t i = 0; i < stencil->slots.count; i++) {
        rec_slot *slot = &stencil->slots.items[i];
        const rec_datum *first = slot->field->values.items;
        const rec_datum *last = first + slot->field->values.count - 1;
        size_t quote = slot->kind == REC_KIND_BYTES;
        if (!lies_in(first, at, end) || !lies_in(last, at, end))
            return false;
        rec_view lead = rec_view_of(at, (size_t)(first->data - quote - at));
        rec_view bare = rec_view_trim(lead);
        /* A list that was gathered from an array of objects has no brackets of its own. */
        if (slot->list && (bare.size == 0 || bare.data[bare.size - 1] != '['))
            return false;
        rec_buf_add(&stencil->literals, lead.data, lead.size);
        slot->lead_bytes = lead.size;
        at = last->data + last->size + quote;
    }
    rec_buf_add(&stencil->literals, at, (size_t)(end - at));
    return true;
}

static inline const uint8_t *read_string(const uint8_t *at, const uint8_t *end, rec_datum *value)
{
    bool ascii;
    if (at == end || *at != '"')
        return NULL;
    const uint8_t *quote = rec_json_skip_plain(at + 1, end, &ascii);
    *value = rec_value_of(rec_view_of(at + 1, (size_t)(quote - at - 1)), REC_FORM_TEXT);
    return quote < end && *quote == '"' && (ascii || rec_is_utf8(rec_value_text(value))) ? quote + 1
                                                                                         : NULL;
}

/* Literals are a few bytes long, for which a call to memcmp costs more than the comparison. */
static inline bool starts_with(const uint8_t *at, const uint8_t *end, const uint8_t *literal,
                               size_t size)
{
    if ((size_t)(end - at) < size)
        return false;
    if (size < 8)
        return memcmp(at, literal, size) == 0;
    uint64_t differs = rec_load64(at + size - 8) ^ rec_load64(literal + size - 8);
    for (size_t i = 0; i + 8 < size; i += 8)
        differs |= rec_load64(at + i) ^ rec_load64(literal + i);
    return differs == 0;
}

bool rec_json_stencil_fit(const rec_rows *rows, rec_view bytes, rec_stencil *stencil, rec_row *row)
{
    (void)rows;
    const uint8_t *at = bytes.data, *end = at + bytes.size, *literal = stencil->literals.data;
    uint8_t *to = rec_stencil_room(stencil, bytes.size);
    for (size_t i = 0; i < stencil->slots.count; i++) {
        /* A copy stays in registers, whatever is stored through `to`. */
        const rec_slot slot = stencil->slots.items[i];
        bool takes_small = slot.forms & REC_FORM_INT;
        const uint8_t *values = to;
        size_t count = 0;
        if (!starts_with(at, end, literal, slot.lead_bytes))
            return false;
        literal += slot.lead_bytes;
        for (at += slot.lead_bytes;; at += 1 + (end - at > 1 && at[1] == ' ')) {
            uint32_t small;
            unsigned digits = takes_small ? rec_json_read_small(at, end, &small) : 0;
            if (digits > 0) {
                to = rec_put_varint(to, small);
                at += digits;
            } else {
                rec_datum value;
                at = slot.kind == REC_KIND_BYTES ? read_string(at, end, &value)
                                                 : rec_json_read_bare(at, end, &value);
                to = at ? rec_slot_put(&slot, &value, to) : NULL;
                if (!to)
                    return false;
            }
            count++;
            if (!slot.list || at == end || *at != ',')
                break;
        }
        if (!rec_slot_close(stencil, &stencil->slots.items[i], count, values, to))
            return false;
    }
    row->identity = bytes;
    size_t rest = (size_t)(stencil->literals.data + stencil->literals.size - literal);
    return rec_view_equal(rec_view_of(at, (size_t)(end - at)), rec_view_of(literal, rest));
}
