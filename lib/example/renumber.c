/*
 * A label's numbers lie at the end of one of these two paths of nested messages:
 *
 *   Example -1-> Features -1-> entry -2-> Feature -3-> Int64List -1-> numbers
 *   Example -2-> FeatureLists -1-> entry -2-> FeatureList -1-> Feature -3-> Int64List -1-> numbers
 *
 * Only the fields along them are written anew, since their lengths may change. All others are
 * copied, so the order of keys, unknown fields and unpacked lists survive, as they would not if the
 * record were parsed and encoded again.
 */
#include "example/renumber.h"

#include "base/alloc.h"
#include "example/encode.h"
#include "example/wire.h"

#include <inttypes.h>
#include <stdlib.h>

#define DELIMITED(number) REC_WIRE_TAG(number, REC_WIRE_DELIMITED)
/* The longest varint, and what rec_put_varint may spoil. */
#define VARINT_ROOM 16

typedef enum {
    NO_MESSAGE,
    EXAMPLE,
    FEATURES,
    FEATURE_LISTS,
    FEATURE_ENTRY,
    LIST_ENTRY,
    FEATURE_LIST,
    FEATURE,
    INT64_LIST,
    NUMBERS, /* no message, but a run of varints */
} message_type;

typedef struct {
    const rec_renumbering *renumbering;
    size_t label; /* whose entry is being written */
    rec_buf *out;
    rec_buf stem;
    bool changed;
    rec_error *err;
} rewriter;

rec_view rec_without_ragged_suffix(rec_view key)
{
    rec_view suffix = rec_view_text(REC_RAGGED_VALUES);
    if (key.size > suffix.size &&
        rec_view_equal(rec_view_from(key, key.size - suffix.size), suffix))
        key.size -= suffix.size;
    return key;
}

rec_view rec_label_stem(rec_view key, rec_buf *room)
{
    if (key.size == 0 || !memchr(key.data, '/', key.size))
        return key;
    key = rec_without_ragged_suffix(key);
    room->size = 0;
    for (size_t i = 0; i < key.size; i++)
        rec_buf_add_byte(room, key.data[i] == '/' ? '-' : key.data[i]);
    return rec_buf_view(room);
}

void rec_renumbering_add(rec_renumbering *renumbering, rec_view key, rec_class_map map)
{
    size_t count = rec_names_add(&renumbering->keys, key);
    *REC_APPEND(renumbering->maps, count) = map;
}

void rec_renumbering_free(rec_renumbering *renumbering)
{
    for (size_t i = 0; i < renumbering->keys.count; i++)
        free(renumbering->maps[i].numbers);
    free(renumbering->maps);
    rec_names_free(&renumbering->keys);
    *renumbering = (rec_renumbering){0};
}

static rec_status fail_malformed(const rewriter *self)
{
    return rec_fail(self->err, REC_BAD_DATA,
                    "the payload is not a tf.train.Example: a protobuf field is malformed");
}

static const char *label_key(const rewriter *self)
{
    return rec_names_text(&self->renumbering->keys, self->label);
}

static rec_status write_numbers(rewriter *self, rec_view run)
{
    const rec_class_map *map = &self->renumbering->maps[self->label];
    size_t count;
    if (!rec_wire_count_varints(run, &count))
        return fail_malformed(self);
    while (run.size > 0) {
        int64_t old = rec_next_int64(&run);
        if (old != -1 && (uint64_t)old >= map->count)
            return rec_fail(self->err, REC_BAD_DATA,
                            "\"%s\" holds %" PRId64 ", which is none of its %zu classes",
                            label_key(self), old, map->count);
        uint64_t number = old == -1 ? (uint64_t)old : map->numbers[old];
        uint8_t *to = rec_buf_reserve(self->out, VARINT_ROOM);
        self->out->size += (size_t)(rec_put_varint(to, number) - to);
        self->changed |= number != (uint64_t)old;
    }
    return REC_OK;
}

/* Of two keys in one entry the later counts, as in protobuf. */
static bool is_label_entry(rewriter *self, rec_view entry)
{
    rec_view key = rec_view_text("");
    for (rec_wire_field field; entry.size > 0 && rec_wire_next(&entry, &field);)
        key = field.tag == DELIMITED(1) ? field.body : key;
    const rec_names *keys = &self->renumbering->keys;
    if (self->renumbering->by_file_name)
        key = rec_label_stem(key, &self->stem);
    /* One label is usual, and is told from most keys by its length, with no hash. */
    if (keys->count == 1)
        self->label = rec_view_equal(key, keys->items[0]) ? 0 : REC_NAME_ABSENT;
    else
        self->label = rec_names_find(keys, key);
    return self->label != REC_NAME_ABSENT;
}

/* What the field holds, if it lies on the way to a label's numbers. */
static message_type inner_type(rewriter *self, message_type outer, const rec_wire_field *field)
{
    bool first = field->tag == DELIMITED(1), second = field->tag == DELIMITED(2);
    switch (outer) {
    case EXAMPLE:
        return first ? FEATURES : second ? FEATURE_LISTS : NO_MESSAGE;
    case FEATURES:
        return first && is_label_entry(self, field->body) ? FEATURE_ENTRY : NO_MESSAGE;
    case FEATURE_LISTS:
        return first && is_label_entry(self, field->body) ? LIST_ENTRY : NO_MESSAGE;
    case FEATURE_ENTRY:
        return second ? FEATURE : NO_MESSAGE;
    case LIST_ENTRY:
        return second ? FEATURE_LIST : NO_MESSAGE;
    case FEATURE_LIST:
        return first ? FEATURE : NO_MESSAGE;
    case FEATURE:
        return field->tag == DELIMITED(REC_KIND_INT64) ? INT64_LIST : NO_MESSAGE;
    default:
        return first ? NUMBERS : NO_MESSAGE;
    }
}

/* The body lies in `out` after `room` bytes, which held its old header. That mostly still fits. */
static void put_header(rec_buf *out, size_t at, size_t room, unsigned field_number)
{
    uint8_t header[VARINT_ROOM];
    size_t body = out->size - at - room;
    size_t size = (size_t)(rec_put_header(header, field_number, body) - header);
    if (size != room) {
        rec_buf_reserve(out, sizeof header);
        memmove(out->data + at + size, out->data + at + room, body);
    }
    memcpy(out->data + at, header, size);
    out->size = at + size + body;
}

static rec_status write_message(rewriter *self, message_type type, rec_view message)
{
    if (type == NUMBERS)
        return write_numbers(self, message);
    const uint8_t *copied = message.data;
    while (message.size > 0) {
        const uint8_t *start = message.data;
        rec_wire_field field;
        if (!rec_wire_next(&message, &field))
            return fail_malformed(self);
        if (type == FEATURE && field.body.size > 0 &&
            (field.tag == DELIMITED(REC_KIND_BYTES) || field.tag == DELIMITED(REC_KIND_FLOAT)))
            return rec_fail(self->err, REC_BAD_DATA, "the label \"%s\" holds %s values, not int64",
                            label_key(self), rec_kind_name((rec_kind)(field.tag >> 3)));
        bool unpacked = type == INT64_LIST && field.tag == REC_WIRE_TAG(1, REC_WIRE_VARINT);
        message_type inner = unpacked ? NUMBERS : inner_type(self, type, &field);
        if (inner == NO_MESSAGE)
            continue;
        size_t room = (size_t)(field.body.data - start);
        rec_buf_add(self->out, copied, (size_t)(field.body.data - copied));
        size_t at = self->out->size - room;
        REC_TRY(write_message(self, inner, field.body));
        if (!unpacked && self->out->size - at - room != field.body.size)
            put_header(self->out, at, room, field.tag >> 3);
        copied = message.data;
    }
    rec_buf_add(self->out, copied, (size_t)(message.data - copied));
    return REC_OK;
}

rec_status rec_renumber(const rec_renumbering *renumbering, rec_view payload, rec_buf *out,
                        bool *changed, rec_error *err)
{
    rewriter self = {renumbering, .out = out, .err = err};
    rec_status status = write_message(&self, EXAMPLE, payload);
    *changed = self.changed;
    rec_buf_free(&self.stem);
    return status;
}
