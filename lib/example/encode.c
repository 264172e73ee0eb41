#include "example/encode.h"

static inline uint64_t varint_bytes(uint64_t value)
{
    if (value < 1 << 21)
        return 1U + (value >= 1 << 7) + (value >= 1 << 14);
    return (uint64_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* Of a length-delimited field, with its tag and length. */
static inline uint64_t field_bytes(uint64_t content)
{
    return (content < 0x80 ? 2 : 1 + varint_bytes(content)) + content;
}

static inline uint64_t values_bytes(rec_kind kind, const rec_datum *values, size_t count)
{
    uint64_t bytes = 0;
    if (kind == REC_KIND_FLOAT)
        return 4 * (uint64_t)count;
    if (kind == REC_KIND_INT64)
        for (size_t i = 0; i < count; i++)
            bytes += varint_bytes((uint64_t)values[i].integer);
    if (kind == REC_KIND_BYTES)
        for (size_t i = 0; i < count; i++)
            bytes += field_bytes(values[i].size);
    return bytes;
}

static bool is_packed(rec_kind kind, uint64_t values)
{
    return kind != REC_KIND_BYTES && values > 0;
}

static uint64_t list_bytes(rec_kind kind, uint64_t values)
{
    return is_packed(kind, values) ? field_bytes(values) : values;
}

static inline uint64_t feature_bytes(rec_kind kind, uint64_t values)
{
    return kind == REC_KIND_NONE ? 0 : field_bytes(list_bytes(kind, values));
}

static rec_kind step_kind(const rec_feature_draft *entry, size_t step)
{
    return entry->steps[step].no_kind ? REC_KIND_NONE : entry->kind;
}

static uint64_t steps_bytes(const rec_feature_draft *entry)
{
    uint64_t bytes = 0;
    for (size_t i = 0, at = 0; i < entry->step_count; at += entry->steps[i++].count) {
        rec_kind kind = step_kind(entry, i);
        size_t count = entry->steps[i].count;
        uint64_t values = count ? values_bytes(kind, &entry->values[at], count) : 0;
        bytes += field_bytes(feature_bytes(kind, values));
    }
    return bytes;
}

static inline uint64_t entry_bytes(const rec_feature_draft *entry)
{
    uint64_t content = entry->content_bytes;
    return field_bytes(entry->key.size) +
           field_bytes(entry->feature_list ? content : feature_bytes(entry->kind, content));
}

uint64_t rec_example_measure(rec_example_draft *draft)
{
    draft->feature_bytes = draft->list_bytes = 0;
    for (size_t i = 0; i < draft->count; i++) {
        rec_feature_draft *entry = &draft->entries[i];
        if (entry->feature_list) {
            entry->content_bytes = steps_bytes(entry);
            draft->list_bytes += field_bytes(entry_bytes(entry));
        } else {
            entry->content_bytes = values_bytes(entry->kind, entry->values, entry->count);
            draft->feature_bytes += field_bytes(entry_bytes(entry));
        }
    }
    return field_bytes(draft->feature_bytes) +
           (draft->sequence ? field_bytes(draft->list_bytes) : 0);
}

/* All that comes before `bytes` of values. */
__attribute__((always_inline)) static inline uint8_t *open_feature(uint8_t *to, unsigned field,
                                                                   rec_kind kind, uint64_t bytes)
{
    to = rec_put_header(to, field, feature_bytes(kind, bytes));
    if (kind == REC_KIND_NONE)
        return to;
    to = rec_put_header(to, kind, list_bytes(kind, bytes));
    return is_packed(kind, bytes) ? rec_put_header(to, 1, bytes) : to;
}

static uint8_t *put_feature(uint8_t *to, unsigned field, rec_kind kind, const rec_datum *values,
                            size_t count, uint64_t bytes)
{
    to = open_feature(to, field, kind, bytes);
    for (size_t i = 0; i < count && kind == REC_KIND_INT64; i++)
        to = rec_put_varint(to, (uint64_t)values[i].integer);
    for (size_t i = 0; i < count && kind == REC_KIND_FLOAT; i++)
        to = rec_put_float(to, values[i].real);
    for (size_t i = 0; i < count && kind == REC_KIND_BYTES; i++)
        to = rec_put_bytes(to, values[i].data, values[i].size);
    return to;
}

static uint8_t *put_entry(uint8_t *to, const rec_feature_draft *entry)
{
    to = rec_put_header(to, 1, entry_bytes(entry));
    to = rec_put_bytes(to, entry->key.data, entry->key.size);
    if (!entry->feature_list)
        return put_feature(to, 2, entry->kind, entry->values, entry->count, entry->content_bytes);
    to = rec_put_header(to, 2, entry->content_bytes);
    for (size_t i = 0, at = 0; i < entry->step_count; at += entry->steps[i++].count) {
        rec_kind kind = step_kind(entry, i);
        size_t count = entry->steps[i].count;
        const rec_datum *values = count ? &entry->values[at] : NULL;
        to = put_feature(to, 1, kind, values, count, values_bytes(kind, values, count));
    }
    return to;
}

void rec_example_write(const rec_example_draft *draft, uint8_t *to)
{
    size_t i = 0;
    to = rec_put_header(to, 1, draft->feature_bytes);
    for (; i < draft->count && !draft->entries[i].feature_list; i++)
        to = put_entry(to, &draft->entries[i]);
    if (draft->sequence)
        to = rec_put_header(to, 2, draft->list_bytes);
    for (; i < draft->count; i++)
        to = put_entry(to, &draft->entries[i]);
}

static inline uint64_t packed_entry_bytes(const rec_packed_feature *feature)
{
    return field_bytes(feature->key.size) +
           field_bytes(feature_bytes(feature->kind, feature->values.size));
}

void rec_buf_add_packed_example(rec_buf *buf, const rec_packed_feature *features, size_t count)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += field_bytes(packed_entry_bytes(&features[i]));
    uint8_t *to = rec_buf_reserve(buf, field_bytes(bytes) + REC_PACKED_SLACK_BYTES);
    buf->size += field_bytes(bytes);
    to = rec_put_header(to, 1, bytes);
    for (size_t i = 0; i < count; i++) {
        const rec_packed_feature feature = features[i];
        to = rec_put_header(to, 1, packed_entry_bytes(&feature));
        to = rec_put_bytes(to, feature.key.data, feature.key.size);
        to = open_feature(to, 2, feature.kind, feature.values.size);
        /* A copy of fixed size needs no call, and no branch on the size. */
        if (feature.values.size <= REC_PACKED_SLACK_BYTES)
            memcpy(to, feature.values.data, REC_PACKED_SLACK_BYTES);
        else
            memcpy(to, feature.values.data, feature.values.size);
        to += feature.values.size;
    }
}
