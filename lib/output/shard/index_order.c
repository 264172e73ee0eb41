/* A shuffle of large records: only their index is sorted, and each is then read by range. */
#include "base/alloc.h"
#include "output/shard/relay.h"
#include "read/reader.h"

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
    entry *entries[REC_MAX_SPLITS];
    size_t counts[REC_MAX_SPLITS];
    _Atomic uint64_t seen;
} record_index;

typedef struct {
    rec_sharder *sharder;
    rec_tally *tallies;
    size_t piece;
    rec_buf rows;
} indexing;

/* A plain job starts again with a spill; one with a plan cannot change its phases. */
static rec_status give_up(const rec_sharder *sharder, const char *why, const char *hint,
                          rec_error *err)
{
    rec_error_set(err, rec_job_is_durable(sharder->job) ? REC_LIMIT : REC_AGAIN,
                  "cannot shuffle by an index: %s", why);
    return rec_hint(err, "%s", hint);
}

static rec_status index_run(void *context, size_t split, const rec_batch *run, rec_error *err)
{
    (void)err;
    indexing *self = context;
    rec_tally_add_batch(&self->tallies[split], run);
    for (size_t i = 0, at = 0; i < run->count; i++) {
        uint64_t size = run->fragment ? run->frame_bytes : rec_frame_size(run->bytes.data + at);
        rec_rows_add(&self->rows, (uint64_t)self->piece << 8 | split);
        rec_rows_add(&self->rows, size);
        at += size;
    }
    return REC_OK;
}

static rec_status index_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    indexing *self = context;
    rec_sharder *sharder = self->sharder;
    record_index *index = sharder->order_state;
    if (!batch->has_mark && batch->batch.fragment_at == 0)
        return give_up(sharder, "an input is compressed, though its name does not say so",
                       "give it its extension, such as .gz, and plan the job again", err);
    if (atomic_fetch_add(&index->seen, batch->batch.count) + batch->batch.count >
        sharder->context->memory_bytes / REC_INDEX_BYTES_PER_RECORD)
        return give_up(sharder, "there are too many records", "raise --memory", err);
    return rec_sharder_each_run(sharder, piece, batch, index_run, self, err);
}

static rec_status measure(rec_sharder *sharder, size_t first, size_t end, rec_tally *tallies,
                          json_object *result, rec_error *err)
{
    indexing self = {.sharder = sharder, .tallies = tallies};
    rec_status status = REC_OK;
    for (self.piece = first; status == REC_OK && self.piece < end; self.piece++) {
        rec_feed_request request =
            rec_sharder_request(self.piece, REC_READ_MEASURE, sharder->worker);
        status = rec_feed_read(sharder->feed, &request, index_batch, &self, err);
    }
    rec_rows_save(&self.rows, result, "frames");
    rec_buf_free(&self.rows);
    return status;
}

static bool absorb(rec_sharder *sharder, size_t first, size_t end, json_object *result)
{
    record_index *index = sharder->order_state;
    rec_buf rows = {0};
    bool sound = rec_rows_load(result, "frames", COLUMNS, &rows);
    entry next = {.piece = (uint32_t)first};
    for (size_t at = 0; sound && at < rows.size; at += COLUMNS * sizeof(uint64_t)) {
        uint64_t piece = rec_load64(rows.data + at) >> 8, split = rows.data[at];
        sound = piece >= next.piece && piece < end && split < sharder->layout.count;
        if (!sound)
            break;
        if (piece != next.piece)
            next = (entry){.piece = (uint32_t)piece};
        next.key = rec_shuffle_key(sharder->options->seed, piece, next.record);
        next.frame_bytes = rec_load64(rows.data + at + sizeof(uint64_t));
        *REC_APPEND(index->entries[split], index->counts[split]) = next;
        next.offset += next.frame_bytes;
        next.record++;
    }
    rec_buf_free(&rows);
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

static rec_status settle(rec_sharder *sharder, size_t *most_workers, size_t *worker_bytes,
                         rec_error *err)
{
    record_index *index = sharder->order_state;
    for (size_t split = 0; split < sharder->layout.count; split++) {
        entry *entries = index->entries[split];
        if (index->counts[split] != sharder->totals[split].records)
            return rec_job_fail_damaged(sharder->job, "index", err);
        if (!entries)
            continue;
        qsort(entries, index->counts[split], sizeof *entries, compare_entries);
        for (uint64_t i = 0, before = 0; i < index->counts[split];
             before += entries[i++].frame_bytes)
            entries[i].key = before;
        sharder->order_bytes += index->counts[split] * sizeof *entries;
    }
    *most_workers = SIZE_MAX;
    *worker_bytes = sharder->input_traits.min_source_bytes + REC_MIB;
    return REC_OK;
}

static rec_status read_from_source(void *source, uint8_t *into, size_t size, rec_error *err)
{
    size_t got;
    REC_TRY(rec_source_read(source, into, size, &got, err));
    memset(into + got, 0, size - got);
    return REC_OK;
}

/* The record was sound when it was indexed. A reader can tell whether the file is still so. */
static rec_status explain_mismatch(const rec_sharder *sharder, const entry *wanted, rec_error *err)
{
    const rec_input *file = sharder->feed->pieces[wanted->piece].frames;
    rec_reader_options options = {.offset = wanted->offset, .record = wanted->record};
    rec_reader *reader;
    rec_batch batch;
    rec_status status = rec_reader_open(sharder->context, file, &options, &reader, err);
    while (status == REC_OK && (status = rec_reader_next(reader, &batch, err)) == REC_OK &&
           batch.count == 0 && batch.bytes.size > 0)
        continue;
    rec_reader_free(reader);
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

static rec_status deliver_record(const rec_sharder *sharder, rec_relay relay, size_t split,
                                 uint64_t rank, rec_error *err)
{
    const entry *wanted = &((const record_index *)sharder->order_state)->entries[split][rank];
    rec_position at = {rank, wanted->key};
    /* A cut needs only the record's size. */
    rec_batch size_only = {.count = 1, .fragment = true, .frame_bytes = wanted->frame_bytes};
    if (relay.outlet->by_bytes)
        return relay.outlet->take(relay.outlet, split, at, &size_only, err);

    const rec_input *file = sharder->feed->pieces[wanted->piece].frames;
    rec_read_options range = {.offset = wanted->offset,
                              .length = wanted->frame_bytes,
                              .pinned = &file->info,
                              .memory_bytes = sharder->worker.memory_bytes - REC_RELAY_BYTES};
    rec_source *stored;
    bool intact = false;
    REC_TRY(rec_store_open(sharder->context->input, file->path, &range, &stored, err));
    relay.context = stored;
    rec_status status = rec_relay_frame(&relay, split, at, wanted->frame_bytes, &intact, err);
    rec_source_free(stored);
    return status == REC_OK && !intact ? explain_mismatch(sharder, wanted, err) : status;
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

static rec_status deliver_split(const rec_sharder *sharder, rec_relay relay, size_t split,
                                rec_error *err)
{
    const record_index *index = sharder->order_state;
    const rec_record_sink *outlet = relay.outlet;
    for (uint64_t want; (want = outlet->want[split]) != REC_UNKNOWN;) {
        uint64_t rank = outlet->by_bytes
                            ? rank_of_byte(index->entries[split], index->counts[split], want)
                            : want;
        REC_TRY(deliver_record(sharder, relay, split, rank, err));
        if (outlet->want[split] == want)
            return rec_job_fail_damaged(sharder->job, "index", err);
    }
    return REC_OK;
}

static rec_status deliver(rec_sharder *sharder, rec_record_sink *outlet, rec_error *err)
{
    rec_relay relay = {read_from_source, NULL, rec_alloc_pages(REC_RELAY_BYTES), outlet,
                       sharder->context->observer};
    rec_status status = REC_OK;
    for (size_t split = 0; status == REC_OK && split < sharder->layout.count; split++)
        status = deliver_split(sharder, relay, split, err);
    free(relay.buffer);
    return status;
}

static void start(rec_sharder *sharder)
{
    sharder->order_state = rec_alloc(1, sizeof(record_index));
}

static void free_state(rec_sharder *sharder)
{
    record_index *index = sharder->order_state;
    for (size_t split = 0; split < REC_MAX_SPLITS; split++)
        free(index->entries[split]);
    free(index);
}

const rec_order rec_index_order = {"index", measure, absorb, settle, deliver, start, free_state};
