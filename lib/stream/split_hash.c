#include "stream/split_hash.h"

#include "base/alloc.h"
#include "example/value_text.h"
#include "stream/file_keys.h"

#include <stdlib.h>

/* Larger values are hashed where they lie. */
#define MOST_COPIED_BYTES (4 * REC_KIB)
#define HEADER_ROOM 16

/* A key of the plain Example. Its values are the payload's, or lie in `made`. */
typedef struct {
    rec_view key, values;
    size_t made_at;
    rec_kind kind; /* REC_KIND_NONE for a feature list, whose values are its steps */
    bool is_made;
} entry;

struct rec_split_hasher {
    const rec_lineage *lineage;
    bool is_own;
    rec_plain_values plain;
    rec_view payload;
    rec_example example;
    bool is_parsed, is_example;
    rec_buf roles, entries, made;

    /* The bytes to hash: those in the stream, if it is in use, and then the pending ones. */
    rec_hash_stream *stream;
    bool is_streaming;
    rec_buf pending;
};

rec_split_hasher *rec_split_hasher_new(const rec_lineage *lineage, rec_value_reader reader,
                                       bool is_own)
{
    rec_split_hasher *self = rec_alloc(1, sizeof *self);
    *self = (rec_split_hasher){lineage, is_own, .plain.reader = reader};
    return self;
}

void rec_split_hasher_load(rec_split_hasher *self, rec_view payload)
{
    self->payload = payload;
    self->is_parsed = false;
}

static bool parse(rec_split_hasher *self)
{
    if (!self->is_parsed)
        self->is_example = rec_example_parse(&self->example, self->payload);
    self->is_parsed = true;
    return self->is_example;
}

static void add_bytes(rec_split_hasher *self, rec_view bytes)
{
    if (self->pending.size + bytes.size <= MOST_COPIED_BYTES) {
        rec_buf_add(&self->pending, bytes.data, bytes.size);
        return;
    }
    if (!self->stream)
        self->stream = rec_hash_stream_new(REC_SPLIT_HASH_SEED);
    rec_hash_stream_add(self->stream, rec_buf_view(&self->pending));
    rec_hash_stream_add(self->stream, bytes);
    self->pending.size = 0;
    self->is_streaming = true;
}

static uint64_t take_hash(rec_split_hasher *self)
{
    rec_view rest = rec_buf_view(&self->pending);
    self->pending.size = 0;
    if (!self->is_streaming)
        return rec_split_hash(rest);
    self->is_streaming = false;
    rec_hash_stream_add(self->stream, rest);
    return rec_hash_stream_take(self->stream);
}

/* The text of a key. */

static void add_text(rec_split_hasher *self, const rec_feature *feature)
{
    for (rec_view values = feature->values; values.size > 0;) {
        if (values.size < feature->values.size)
            add_bytes(self, rec_view_text(","));
        if (feature->kind == REC_KIND_BYTES) {
            add_bytes(self, rec_next_bytes(&values));
        } else if (feature->kind == REC_KIND_INT64) {
            rec_buf_add_int64(&self->pending, rec_next_int64(&values));
        } else {
            rec_plain_number number = rec_plain_number_of(rec_next_float(&values));
            if (number.is_whole)
                rec_buf_add_int64(&self->pending, number.integer);
            else
                rec_buf_add_float(&self->pending, number.real);
        }
    }
}

/* A ragged list is stored under several keys, of which one has the values. */
static const rec_feature *find_key(rec_split_hasher *self, const char *key)
{
    const rec_feature *feature = rec_features_find(&self->example.features, rec_view_text(key));
    if (feature)
        return feature;
    self->made.size = 0;
    rec_buf_add_text(&self->made, key);
    rec_buf_add_text(&self->made, REC_RAGGED_VALUES_SUFFIX);
    return rec_features_find(&self->example.features, rec_buf_view(&self->made));
}

rec_status rec_split_hash_key(rec_split_hasher *self, const char *key, uint64_t *hash,
                              rec_error *err)
{
    if (!parse(self))
        return rec_fail(err, REC_BAD_DATA, "the payload is not a tf.train.Example: %s",
                        self->example.problem);
    const rec_feature *found = find_key(self, key);
    if (!found || found->count == 0)
        return rec_features_fail_no_value(&self->example.features, key, err);
    rec_feature feature = *found;
    rec_plain_values_decode(&self->plain, rec_view_text(key), &feature);
    add_text(self, &feature);
    *hash = take_hash(self);
    return REC_OK;
}

bool rec_split_hash_files(rec_split_hasher *self, uint64_t *hash)
{
    if (!rec_may_hold_files(self->lineage, self->payload) || !parse(self))
        return false;
    size_t left = rec_find_key_roles(self->lineage, &self->example, &self->roles);
    if (left == 0)
        return false;
    for (size_t i = 0; left > 0; i++) {
        if (self->roles.data[i] != REC_ROLE_CONTENT)
            continue;
        rec_feature feature = self->example.features.items[i];
        rec_plain_values_decode(&self->plain, feature.key, &feature);
        add_text(self, &feature);
        if (--left > 0)
            add_bytes(self, rec_view_text(","));
    }
    *hash = take_hash(self);
    return true;
}

/* The plain Example, laid out as example/encode.h would. */

static uint64_t field_bytes(uint64_t content)
{
    return 1 + (uint64_t)(70 - __builtin_clzll(content | 1)) / 7 + content;
}

static void add_header(rec_buf *buf, unsigned field, uint64_t content)
{
    uint8_t *to = rec_buf_reserve(buf, HEADER_ROOM);
    buf->size += (size_t)(rec_put_header(to, field, content) - to);
}

/* Of the Feature that has these values, which are not none; or of a FeatureList. */
static uint64_t content_bytes(rec_kind kind, uint64_t values)
{
    if (kind == REC_KIND_NONE)
        return values;
    return field_bytes(kind == REC_KIND_BYTES ? values : field_bytes(values));
}

/* All that comes before the values. */
static void open_content(rec_buf *buf, unsigned field, rec_kind kind, uint64_t values)
{
    add_header(buf, field, content_bytes(kind, values));
    if (kind != REC_KIND_NONE)
        add_header(buf, kind, kind == REC_KIND_BYTES ? values : field_bytes(values));
    if (kind == REC_KIND_INT64 || kind == REC_KIND_FLOAT)
        add_header(buf, 1, values);
}

static uint64_t entry_bytes(const entry *it)
{
    return field_bytes(it->key.size) + field_bytes(content_bytes(it->kind, it->values.size));
}

static bool make_plain(rec_split_hasher *self, rec_view key, rec_feature *feature)
{
    bool decoded = self->plain.reader.find && rec_plain_values_decode(&self->plain, key, feature);
    return (feature->kind != REC_KIND_INT64 && rec_plain_values_narrow(&self->plain, feature)) ||
           decoded;
}

/* A table cannot tell an empty text from none, and an empty list's kind is that of other rows. */
static bool is_empty(const rec_feature *feature)
{
    rec_view values = feature->values;
    return values.size == 0 || (feature->kind == REC_KIND_BYTES &&
                                rec_next_bytes(&values).size == 0 && values.size == 0);
}

bool rec_split_hasher_is_plain(rec_split_hasher *self, const rec_packed_feature *features,
                               size_t count)
{
    for (const rec_packed_feature *it = features; it < features + count; it++) {
        /* It matters only that there are some values, not how many. */
        rec_feature feature = {it->key, it->values, 1, it->kind};
        if (is_empty(&feature) || rec_plain_values_is_unlabeled(&self->plain, &feature) ||
            make_plain(self, it->key, &feature))
            return false;
    }
    return true;
}

/* Returns whether the payload has it otherwise. */
static bool note_feature(rec_split_hasher *self, rec_feature feature)
{
    if (rec_plain_values_is_unlabeled(&self->plain, &feature))
        return true;
    rec_view key = feature.key;
    bool changed = make_plain(self, key, &feature);
    if (is_empty(&feature))
        return true;
    entry it = {key, feature.values, self->made.size, feature.kind, changed};
    if (changed)
        rec_buf_add(&self->made, feature.values.data, feature.values.size);
    rec_buf_add(&self->entries, &it, sizeof it);
    return changed;
}

static void note_list(rec_split_hasher *self, const rec_feature *list)
{
    entry it = {.key = list->key, .made_at = self->made.size, .is_made = true};
    for (rec_view steps = list->values; steps.size > 0;) {
        rec_feature step = rec_next_step(&self->example, &steps);
        make_plain(self, list->key, &step);
        open_content(&self->made, 1, step.count > 0 ? step.kind : REC_KIND_NONE, step.values.size);
        rec_buf_add(&self->made, step.values.data, step.values.size);
    }
    it.values.size = self->made.size - it.made_at;
    rec_buf_add(&self->entries, &it, sizeof it);
}

static void add_entries(rec_split_hasher *self, unsigned field, size_t first, size_t end)
{
    const entry *entries = (const void *)self->entries.data;
    uint64_t bytes = 0;
    for (size_t i = first; i < end; i++)
        bytes += field_bytes(entry_bytes(&entries[i]));
    add_header(&self->pending, field, bytes);
    for (size_t i = first; i < end; i++) {
        const entry *it = &entries[i];
        add_header(&self->pending, 1, entry_bytes(it));
        add_header(&self->pending, 1, it->key.size);
        add_bytes(self, it->key);
        open_content(&self->pending, 2, it->kind, it->values.size);
        if (it->values.size > 0)
            add_bytes(self, it->is_made
                                ? rec_view_of(self->made.data + it->made_at, it->values.size)
                                : it->values);
    }
}

uint64_t rec_split_hash_row(rec_split_hasher *self)
{
    const rec_example *example = &self->example;
    if (!parse(self) || example->skipped_fields)
        return rec_split_hash(self->payload);
    bool changed = !self->is_own || example->is_sequence;
    self->entries.size = self->made.size = 0;
    for (size_t i = 0; i < example->features.count; i++)
        changed |= note_feature(self, example->features.items[i]);
    if (!changed)
        return rec_split_hash(self->payload);
    size_t features = self->entries.size / sizeof(entry);
    for (size_t i = 0; i < example->lists.count; i++)
        note_list(self, &example->lists.items[i]);
    add_entries(self, 1, 0, features);
    if (example->is_sequence)
        add_entries(self, 2, features, features + example->lists.count);
    return take_hash(self);
}

void rec_split_hasher_free(rec_split_hasher *self)
{
    if (!self)
        return;
    rec_plain_values_free(&self->plain);
    rec_example_free(&self->example);
    rec_hash_stream_free(self->stream);
    rec_buf_free(&self->roles);
    rec_buf_free(&self->entries);
    rec_buf_free(&self->made);
    rec_buf_free(&self->pending);
    free(self);
}
