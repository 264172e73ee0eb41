/*
 * A shuffle of large records: only their index is sorted, and each is then read by range. It is
 * for files that store frames, where a record's offset is the sum of the sizes before it.
 */
#include "output/shard/order.h"
#include "read/scan.h"

#include <stdatomic.h>
#include <stdlib.h>

/* A stored row is a piece, shifted left by 8 with the split below it, and a frame's size. */
#define COLUMNS 2

typedef struct {
    uint64_t key; /* once sorted: the framed bytes before it in its split */
    uint64_t offset, frame_bytes;
    uint32_t piece, record;
} entry;

typedef struct {
    const rec_shard_setup *setup;
    entry *entries[REC_MAX_SPLITS];
    size_t counts[REC_MAX_SPLITS];
    _Atomic uint64_t seen;
    rec_charge charge;
} record_index;

static void *start(const rec_shard_setup *setup)
{
    record_index *index = rec_alloc(1, sizeof *index);
    index->setup = setup;
    return index;
}

typedef struct {
    rec_split_reader reader;
    record_index *index;
    rec_buf numbers;
} indexing;

/* A plain job starts again with a spill; one with a plan cannot change its phases. */
static rec_status give_up(const record_index *index, const char *why, const char *hint,
                          rec_error *err)
{
    rec_error_set(err, rec_job_is_durable(index->setup->job) ? REC_LIMIT : REC_AGAIN,
                  "cannot shuffle by an index: %s", why);
    return rec_hint(err, "%s", hint);
}

static rec_status admit(rec_split_reader *reader, const rec_feed_batch *batch, rec_error *err)
{
    record_index *index = ((indexing *)reader)->index;
    if (batch->batch.places || (!batch->has_mark && batch->batch.fragment_at == 0))
        return give_up(index, "an input is compressed, though its name does not say so",
                       "give it its extension, such as .gz, and plan the job again", err);
    size_t bytes = (index->seen += batch->batch.count) * REC_INDEX_BYTES_PER_RECORD;
    if (rec_charge_table(&index->charge, bytes, "the index", &(rec_error){0}) != REC_OK)
        return give_up(index, "there are too many records", "raise --memory", err);
    return REC_OK;
}

static rec_status note_sizes(rec_split_reader *reader, size_t split, const rec_batch *batch,
                             rec_error *err)
{
    (void)err;
    indexing *self = (indexing *)reader;
    for (rec_batch rest = *batch; rest.count > 0;) {
        rec_numbers_add(&self->numbers, (uint64_t)reader->piece << 8 | split);
        rec_numbers_add(&self->numbers, rec_take_record_size(&rest));
    }
    return REC_OK;
}

static rec_status measure(void *state, const rec_piece_group *group, rec_error *err)
{
    indexing self = {{.look = admit, .take = note_sizes}, .index = state};
    rec_status status = rec_read_by_split(self.index->setup, group, NULL, 0, &self.reader, err);
    rec_numbers_save(&self.numbers, group->result, "frames");
    return status;
}

static bool absorb(void *state, size_t first, size_t end, json_object *result)
{
    record_index *index = state;
    rec_buf numbers = {0};
    bool sound = rec_numbers_load(result, "frames", COLUMNS, &numbers);
    entry next = {.piece = (uint32_t)first};
    for (size_t at = 0; sound && at < numbers.size; at += COLUMNS * sizeof(uint64_t)) {
        uint64_t piece = rec_load64(numbers.data + at) >> 8, split = numbers.data[at];
        sound = piece >= next.piece && piece < end && split < index->setup->splits &&
                index->setup->feed->pieces[piece].frames;
        if (!sound)
            break;
        if (piece != next.piece)
            next = (entry){.piece = (uint32_t)piece};
        next.key = rec_shuffle_key(index->setup->options->seed, piece, next.record);
        next.frame_bytes = rec_load64(numbers.data + at + sizeof(uint64_t));
        *REC_APPEND(index->entries[split], index->counts[split]) = next;
        next.offset += next.frame_bytes;
        next.record++;
    }
    rec_buf_free(&numbers);
    return sound;
}

static int compare_entries(const void *first, const void *second)
{
    const entry *a = first, *b = second;
    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    if (a->piece != b->piece)
        return a->piece < b->piece ? -1 : 1;
    return (a->record > b->record) - (a->record < b->record);
}

static rec_status settle(void *state, rec_delivery_needs *needs, rec_error *err)
{
    record_index *index = state;
    const rec_shard_setup *setup = index->setup;
    rec_charge_free(&index->charge);
    for (size_t split = 0; split < setup->splits; split++) {
        entry *entries = index->entries[split];
        size_t count = index->counts[split];
        if (count != setup->totals[split].records)
            return rec_job_fail_damaged(setup->job, "index", err);
        if (entries)
            qsort(entries, count, sizeof *entries, compare_entries);
        for (uint64_t i = 0, before = 0; entries && i < count; before += entries[i++].frame_bytes)
            entries[i].key = before;
        rec_charge_buffer(&index->charge, index->charge.bytes + count * sizeof *entries);
    }
    size_t least = rec_least_reading_bytes(setup);
    *needs = (rec_delivery_needs){SIZE_MAX, least, least};
    return REC_OK;
}

static rec_status read_from_source(void *source, uint8_t *into, size_t size, rec_error *err)
{
    size_t got;
    REC_TRY(rec_source_read(source, into, size, &got, err));
    memset(into + got, 0, size - got);
    return REC_OK;
}

/* The record was sound when it was indexed. A scan can tell whether the file is still so. */
static rec_status explain_mismatch(const rec_shard_setup *setup, const entry *wanted,
                                   rec_error *err)
{
    const rec_input *file = setup->feed->pieces[wanted->piece].frames;
    rec_scan_options options = {wanted->offset, wanted->record, .first_damage_only = true};
    rec_scan *scan;
    rec_status status = rec_scan_open(setup->context, file, &options, NULL, &scan, err);
    for (rec_scan_event event = {0};
         status == REC_OK && event.batch.count == 0 && !event.batch.end;)
        status = rec_scan_next_intact(scan, &event, err);
    rec_scan_free(scan);
    REC_TRY(status);
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_UNSTABLE_READ, file->path,
                     "one read of this record failed its checksum, and the next passed");
    rec_finding_hint(&finding,
                     "suspect this machine; rec-verify --repeat 10 on the file may show where");
    finding.record = wanted->record;
    finding.offset = wanted->offset;
    finding.length = wanted->frame_bytes;
    return rec_fail_finding(err, &finding);
}

static rec_status deliver_record(const record_index *index, size_t memory_bytes, rec_relay relay,
                                 size_t split, uint64_t rank, rec_error *err)
{
    const entry *wanted = &index->entries[split][rank];
    rec_position at = {rank, wanted->key};
    /* A cut needs only the record's size. */
    rec_batch size_only = {.count = 1, .fragment = true, .frame_bytes = wanted->frame_bytes};
    if (relay.sink->by_bytes)
        return relay.sink->take(relay.sink, split, at, &size_only, err);

    const rec_input *file = index->setup->feed->pieces[wanted->piece].frames;
    rec_read_options range = {.offset = wanted->offset,
                              .length = wanted->frame_bytes,
                              .pinned = &file->info,
                              .memory_bytes = memory_bytes - REC_RELAY_BYTES};
    rec_source *stored;
    bool intact = false;
    REC_TRY(rec_store_open(index->setup->context->input, file->path, &range, &stored, err));
    relay.context = stored;
    rec_status status = rec_relay_frame(&relay, split, at, wanted->frame_bytes, &intact, err);
    rec_source_free(stored);
    return status == REC_OK && !intact ? explain_mismatch(index->setup, wanted, err) : status;
}

static uint64_t rank_of_byte(const entry *entries, size_t count, uint64_t byte)
{
    size_t low = 0, high = count - 1;
    while (low < high) {
        size_t middle = (low + high + 1) / 2;
        if (entries[middle].key > byte)
            high = middle - 1;
        else
            low = middle;
    }
    return low;
}

static rec_status deliver(void *state, rec_worker_share share, rec_record_sink *sink,
                          rec_error *err)
{
    const record_index *index = state;
    rec_relay relay = {read_from_source, NULL, rec_alloc_pages(REC_RELAY_BYTES), sink,
                       index->setup->context->observer};
    rec_status status = REC_OK;
    for (size_t split = 0; split < index->setup->splits; split++)
        for (uint64_t want; status == REC_OK && (want = sink->want[split]) != REC_UNKNOWN;) {
            uint64_t rank = sink->by_bytes
                                ? rank_of_byte(index->entries[split], index->counts[split], want)
                                : want;
            status = deliver_record(index, share.memory_bytes, relay, split, rank, err);
            if (status == REC_OK && sink->want[split] == want)
                status = rec_job_fail_damaged(index->setup->job, "index", err);
        }
    free(relay.buffer);
    return status;
}

static void free_state(void *state)
{
    record_index *index = state;
    for (size_t split = 0; split < REC_MAX_SPLITS; split++)
        free(index->entries[split]);
    rec_charge_free(&index->charge);
    free(index);
}

const rec_order rec_index_order = {"index", 4 * REC_MIB, start,   NULL,      measure,
                                   absorb,  settle,      deliver, free_state};
