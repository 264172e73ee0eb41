#include "output/split/head.h"

#include "base/alloc.h"
#include "base/split.h"
#include "example/wire.h"
#include "stream/walk.h"

#include <stdlib.h>

#define MOST_PIECES 16
#define MOST_KEY_SETS 256
/* Hashing the keys of all would cost about as much as the rest of the split. */
#define ONE_LATER_RECORD_IN 16
/* A piece gives at least one record, so large ones could otherwise pass the limit many times. */
#define MOST_BYTES_FACTOR 4

typedef struct {
    rec_feed_head *head;
    const rec_feed *feed;
    uint64_t bytes;
} reading;

static bool next_field(rec_view *message, rec_wire_field *field)
{
    return message->size > 0 && rec_wire_next(message, field);
}

/* Two hashes of a record's keys, of which the second depends on their order. */
typedef struct {
    uint64_t set, order;
} key_hashes;

static key_hashes hash_keys(rec_view payload)
{
    key_hashes keys = {0};
    for (rec_wire_field map, entry, key; next_field(&payload, &map);) {
        while (next_field(&map.body, &entry) && next_field(&entry.body, &key)) {
            uint64_t hash = rec_hash64(key.body, map.tag);
            keys.set += hash;
            keys.order = rec_mix64(keys.order + hash);
        }
    }
    return keys;
}

static void note_key_order(rec_feed_head *self, rec_view payload)
{
    key_hashes keys = hash_keys(payload);
    rec_view name = rec_view_of(&keys.set, sizeof keys.set);
    size_t known = self->key_sets.count, number = rec_names_find(&self->key_sets, name);
    if (number != REC_NAME_ABSENT) {
        self->has_two_orders |= self->key_orders[number] != keys.order;
    } else if (known < MOST_KEY_SETS) {
        rec_names_add(&self->key_sets, name);
        *REC_APPEND(self->key_orders, known) = keys.order;
    }
}

bool rec_feed_head_has_other_order(const rec_feed_head *self, const rec_feed_batch *batch)
{
    const uint64_t *hash = batch->hashes;
    rec_batch rest = batch->batch;
    for (rec_record record; rec_batch_next(&rest, &record); hash++) {
        if (*hash % ONE_LATER_RECORD_IN != 0)
            continue;
        key_hashes keys = hash_keys(record.payload);
        size_t number = rec_names_find(&self->key_sets, rec_view_of(&keys.set, sizeof keys.set));
        if (number != REC_NAME_ABSENT && self->key_orders[number] != keys.order &&
            *hash == rec_split_hash(record.payload))
            return true;
    }
    return false;
}

static bool has_room(const rec_feed_head *self)
{
    return self->records_left > 0 && self->bytes_left > 0;
}

static void count_record(rec_feed_head *self, const uint64_t *hash, uint64_t bytes)
{
    rec_hash_sample_add(&self->sample, hash, 1);
    self->records_left--;
    self->bytes_left -= REC_MIN(bytes, self->bytes_left);
}

bool rec_feed_head_add(rec_feed_head *self, const rec_feed *feed, const rec_feed_batch *batch)
{
    const uint64_t *hash = batch->hashes;
    rec_batch rest = batch->batch;
    if (rest.fragment) {
        count_record(self, hash, rest.frame_bytes);
        return false;
    }
    for (rec_record record; has_room(self) && rec_batch_next(&rest, &record); hash++) {
        count_record(self, hash, record.frame.size);
        if (!feed->hashes_payloads)
            continue;
        if (*hash == rec_split_hash(record.payload))
            note_key_order(self, record.payload);
        else
            self->has_files = true;
    }
    return has_room(self);
}

static rec_status take_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    (void)piece;
    (void)err;
    reading *self = context;
    if (batch->batch.fragment)
        self->bytes += batch->batch.frame_bytes;
    batch->end = !rec_feed_head_add(self->head, self->feed, batch);
    return REC_OK;
}

rec_status rec_feed_head_read(rec_feed_head *self, const rec_context *context, rec_feed *feed,
                              rec_error *err)
{
    size_t count = REC_MIN(feed->piece_count, MOST_PIECES);
    uint64_t records = self->records_left, bytes = self->bytes_left, stored_bytes = 1;
    for (size_t i = 0; i < count; i++)
        stored_bytes += feed->pieces[rec_share_of(feed->piece_count, i, count)].stored_bytes;
    reading pass = {.head = self, .feed = feed};
    for (size_t i = 0; i < count && pass.bytes < MOST_BYTES_FACTOR * bytes; i++) {
        rec_feed_request request = {.piece = rec_share_of(feed->piece_count, i, count),
                                    .purpose = REC_READ_MEASURE,
                                    .threads = context->jobs,
                                    .memory_bytes = rec_budget_left()};
        uint64_t weight = feed->pieces[request.piece].stored_bytes;
        self->records_left = rec_share_of(records, weight, stored_bytes) + 1;
        self->bytes_left = rec_share_of(bytes, weight, stored_bytes) + 1;
        REC_TRY(rec_feed_read(feed, &request, take_batch, &pass, err));
    }
    return REC_OK;
}

void rec_feed_head_free(rec_feed_head *self)
{
    rec_hash_sample_free(&self->sample);
    rec_names_free(&self->key_sets);
    free(self->key_orders);
    self->key_orders = NULL;
}
