/*
 * A fast path for rows that are like one already converted, the model: the same keys in the same
 * order, holding single values or flat lists that need no coercion. Most rows are, and they then go
 * from text to Example in one pass. Any other row misses and takes the full path, which alone
 * reports faults, so the fast path never changes a result.
 *
 * The model goes through rec_template_begin, rec_template_add for each field, the format's `trace`
 * and rec_template_finish. Each later row goes to the format's `fit`, which fills `features`.
 */
#ifndef REC_INGEST_TEMPLATE_H
#define REC_INGEST_TEMPLATE_H

#include "ingest/row.h"

/* Longer rows gain little, and this bounds the memory. */
#define REC_TEMPLATE_ROW_BYTES (16 * REC_KIB)

typedef struct {
    const rec_field *field; /* its values are the model's only while tracing */
    rec_kind kind;
    rec_dtype dtype; /* of integers narrower than int64 */
    uint32_t forms;  /* that its values may have */
    bool list;
    size_t fixed_count;   /* 0 if any count above that will do */
    size_t lead_bytes;    /* for the format: how much of `literals` comes before it */
    size_t count;         /* in the row at hand */
    uint64_t least, most; /* of the counts in the rows that were counted */
    size_t feature;       /* its index in `features` */
} rec_template_slot;

/* Starts zeroed. */
typedef struct {
    REC_VECTOR(rec_template_slot) slots; /* in the order of the source; none if there is no model */
    REC_VECTOR(rec_packed_feature) features; /* in the order of the Example */
    rec_buf literals;                        /* for the format: the text between the values */
    rec_buf packed;                          /* the values of the row at hand */
    bool narrow;                             /* some slot has a dtype */
    uint64_t rows;                           /* that were counted */
} rec_template;

/* Drops the model. */
void rec_template_begin(rec_template *tmpl);
/* False if the field cannot be part of a model. `forms` are those that need no coercion. */
bool rec_template_add(rec_template *tmpl, const rec_field *field, rec_kind kind, uint32_t forms);
void rec_template_finish(rec_template *tmpl);
/* For a template that is `narrow`: whether the row at hand keeps to the range of each type. */
bool rec_template_in_range(const rec_template *tmpl);
/* Counts the row at hand in `rows`, and in each slot's range. */
void rec_template_count(rec_template *tmpl);
void rec_template_free(rec_template *tmpl);

/* Where the values of a row of this size go. None grows more than "-1,", to ten bytes. */
static inline uint8_t *rec_template_room(rec_template *tmpl, size_t row_bytes)
{
    return rec_buf_reserve(&tmpl->packed, 4 * row_bytes + REC_PACKED_SLACK_BYTES);
}

/* Returns where the next value goes, or NULL if this one does not fit the slot. */
static inline uint8_t *rec_template_put(const rec_template_slot *slot, const rec_datum *value,
                                        uint8_t *to)
{
    return value->forms & ~slot->forms ? NULL : rec_put_value(to, slot->kind, value);
}

/* Ends a slot whose `count` values were put in [from, to). False if that count does not fit. */
static inline bool rec_template_end_slot(rec_template *tmpl, rec_template_slot *slot, size_t count,
                                         const uint8_t *from, const uint8_t *to)
{
    tmpl->features.items[slot->feature].values = rec_view_of(from, (size_t)(to - from));
    slot->count = count;
    return slot->fixed_count == 0 || slot->fixed_count == count;
}

#endif
