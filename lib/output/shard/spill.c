/* Gathers records in memory, sorts them by key, and writes them out as a run. */
#include "base/alloc.h"
#include "output/shard/runs.h"
#include "store/path.h"
#include "json/json.h"

#include <stdlib.h>
#include <sys/mman.h>

#define MAX_ARENA_BYTES (2 * REC_GIB)
#define OUT_BYTES (256 * REC_KIB)
#define MAX_SORT_BITS 20
#define PREFETCH_AHEAD 12
#define CACHE_LINE_BYTES 64

typedef struct {
    uint64_t key;
    uint32_t offset;
    uint32_t split;
} entry;

/* Each record also takes an entry, its sorted copy, and at most one counter for the sort. */
#define BYTES_PER_RECORD (2 * sizeof(entry) + sizeof(uint32_t))
#define SLACK_BYTES 64

typedef struct {
    rec_sharder *sharder;
    rec_runs *runs;
    rec_tally *tallies;
    json_object *written;
    size_t piece;
    uint64_t sequence;

    /* Frames fill the arena from its start, and entries from its end. */
    uint8_t *arena;
    size_t arena_bytes, used, count;
    bool passing_through; /* a record too large for the arena, as a run of its own */

    char *path;
    rec_staged *staged;
    bool stored_any;
    rec_buf out; /* a held run whole; else what is not yet written */
    uint64_t run_bytes;
} spiller;

static size_t io_bytes(const rec_sharder *sharder)
{
    return REC_MIN(sharder->worker.memory_bytes / 8, 64 * REC_MIB);
}

size_t rec_spill_arena_bytes(const rec_sharder *sharder)
{
    const rec_runs *runs = sharder->order_state;
    size_t taken = runs->hold_bytes / sharder->workers + REC_MIB +
                   REC_MAX(io_bytes(sharder), sharder->input_traits.min_source_bytes) +
                   REC_MAX(sharder->output_traits.has_directories ? 0 : io_bytes(sharder),
                           sharder->output_traits.min_sink_bytes);
    size_t left = sharder->worker.memory_bytes - REC_MIN(taken, sharder->worker.memory_bytes);
    return REC_MIN(REC_MAX(left, REC_MIB), MAX_ARENA_BYTES) / REC_PAGE_BYTES * REC_PAGE_BYTES;
}

static entry *entry_at(const spiller *self, size_t index)
{
    return (entry *)(self->arena + self->arena_bytes) - 1 - index;
}

static rec_status open_run(spiller *self, uint64_t bytes, rec_error *err)
{
    rec_sharder *sharder = self->sharder;
    pthread_mutex_lock(&self->runs->mutex);
    bool hold = bytes <= self->runs->hold_left;
    self->runs->hold_left -= hold ? bytes : 0;
    pthread_mutex_unlock(&self->runs->mutex);
    self->run_bytes = bytes;
    if (hold) {
        rec_buf_free(&self->out);
        rec_buf_reserve(&self->out, bytes);
        return REC_OK;
    }
    if (!sharder->scratch) {
        rec_error_set(
            err, REC_LIMIT,
            "the shuffle does not fit --memory, and standard output has no place to spill to");
        return rec_hint(err, "pass --temp DIR, or raise --memory to about four times the data");
    }
    self->path = rec_format("%s/run-%s", sharder->scratch, rec_random_id().text);
    rec_write_options options = {.path = self->path,
                                 .expected_bytes = bytes,
                                 .memory_bytes = io_bytes(sharder),
                                 .hold_bytes = io_bytes(sharder),
                                 .scratch = !rec_job_is_durable(sharder->job),
                                 .is_side_file = true};
    return rec_staged_create(sharder->context->output, &options, &self->staged, err);
}

static rec_status drain(spiller *self, rec_error *err)
{
    rec_view bytes = rec_buf_view(&self->out);
    self->out.size = 0;
    return rec_sink_write(rec_staged_sink(self->staged), bytes, err);
}

static inline rec_status emit(spiller *self, const void *data, size_t size, rec_error *err)
{
    if (self->staged && self->out.size + size > OUT_BYTES) {
        size_t fitting = OUT_BYTES - self->out.size;
        rec_buf_add(&self->out, data, fitting);
        REC_TRY(drain(self, err));
        data = (const uint8_t *)data + fitting;
        size -= fitting;
        if (size >= OUT_BYTES)
            return rec_sink_write(rec_staged_sink(self->staged), rec_view_of(data, size), err);
    }
    rec_buf_add(&self->out, data, size);
    return REC_OK;
}

static inline rec_status emit_number(spiller *self, uint64_t value, rec_error *err)
{
    uint8_t bytes[sizeof value];
    rec_store64(bytes, value);
    return emit(self, bytes, sizeof bytes, err);
}

static rec_status store_run(spiller *self, json_object *run, rec_error *err)
{
    REC_TRY(drain(self, err));
    REC_TRY(rec_sink_finish(rec_staged_sink(self->staged), err));
    REC_TRY(rec_staged_publish(self->staged, self->path, true, err));
    rec_json_set_text(run, "name", rec_path_base(self->path));
    rec_json_set_count(run, "size", self->run_bytes);
    rec_staged_free(self->staged);
    self->staged = NULL;
    free(self->path);
    self->path = NULL;
    self->stored_any = true;
    return REC_OK;
}

static rec_status close_run(spiller *self, const uint64_t *section_bytes, rec_error *err)
{
    json_object *run = rec_json_push(self->written, rec_json_object());
    json_object *ends = rec_json_set(run, "ends", rec_json_array());
    for (uint64_t split = 0, end = 0; split < self->sharder->layout.count; split++)
        rec_json_push(ends, rec_json_new_count(end += section_bytes[split]));
    if (self->staged)
        return store_run(self, run, err);
    pthread_mutex_lock(&self->runs->mutex);
    rec_json_set_count(run, "held", self->runs->held_count);
    *REC_APPEND(self->runs->held, self->runs->held_count) = self->out;
    pthread_mutex_unlock(&self->runs->mutex);
    self->out = (rec_buf){0};
    return REC_OK;
}

/* `buckets` holds each bucket's own records and bytes. */
static rec_status emit_fences(spiller *self, const rec_position *buckets, rec_error *err)
{
    rec_position before = {0};
    for (size_t bucket = 0; bucket < REC_FENCE_COUNT; bucket++) {
        REC_TRY(emit_number(self, before.records, err));
        REC_TRY(emit_number(self, before.bytes, err));
        before.records += buckets[bucket].records;
        before.bytes += buckets[bucket].bytes;
    }
    return REC_OK;
}

static void add_to_bucket(rec_position *buckets, uint64_t key, uint64_t frame_bytes)
{
    rec_position *bucket = &buckets[key >> (64 - REC_BUCKET_BITS)];
    bucket->records++;
    bucket->bytes += frame_bytes;
}

static size_t frame_bytes_of(const spiller *self, size_t index)
{
    return (index + 1 < self->count ? entry_at(self, index + 1)->offset : self->used) -
           entry_at(self, index)->offset;
}

/* Keys are uniform, so a counting sort by their top bits leaves insertion next to nothing. Stable.
 */
static size_t sort_split(const spiller *self, size_t split, entry *sorted)
{
    unsigned bits = 1;
    while (bits < MAX_SORT_BITS && (size_t)2 << bits <= self->count)
        bits++;
    size_t slots = (size_t)1 << bits, count = 0;
    uint32_t *next = memset(sorted + self->count, 0, slots * sizeof *next);
    for (size_t i = 0; i < self->count; i++)
        next[entry_at(self, i)->key >> (64 - bits)] += entry_at(self, i)->split == split;
    for (size_t slot = 0; slot < slots; slot++) {
        uint32_t here = next[slot];
        next[slot] = (uint32_t)count;
        count += here;
    }
    for (size_t i = 0; i < self->count; i++)
        if (entry_at(self, i)->split == split)
            sorted[next[entry_at(self, i)->key >> (64 - bits)]++] = *entry_at(self, i);
    for (size_t i = 1; i < count; i++) {
        entry moved = sorted[i];
        size_t to = i;
        for (; to > 0 && sorted[to - 1].key > moved.key; to--)
            sorted[to] = sorted[to - 1];
        sorted[to] = moved;
    }
    return count;
}

static rec_status emit_section(spiller *self, size_t split, rec_error *err)
{
    rec_position buckets[REC_FENCE_COUNT] = {0};
    for (size_t i = 0; i < self->count; i++)
        if (entry_at(self, i)->split == split)
            add_to_bucket(buckets, entry_at(self, i)->key, frame_bytes_of(self, i));
    REC_TRY(emit_fences(self, buckets, err));

    entry *sorted = (entry *)(self->arena + (self->used / sizeof(entry) + 1) * sizeof(entry));
    size_t count = sort_split(self, split, sorted);
    for (size_t i = 0; i < count; i++) {
        /* Each frame lies far from the last, so fetching it is what takes the time. */
        for (size_t line = 0; line < 5 && i + PREFETCH_AHEAD < count; line++)
            __builtin_prefetch(
                self->arena +
                REC_MIN(sorted[i + PREFETCH_AHEAD].offset + line * CACHE_LINE_BYTES, self->used));
        const uint8_t *frame = self->arena + sorted[i].offset;
        REC_TRY(emit_number(self, sorted[i].key, err));
        REC_TRY(emit(self, frame, rec_frame_size(frame), err));
    }
    return REC_OK;
}

static rec_status flush(spiller *self, rec_error *err)
{
    if (self->count == 0)
        return REC_OK;
    uint64_t section_bytes[REC_MAX_SPLITS] = {0}, total = 0;
    for (size_t i = 0; i < self->count; i++)
        section_bytes[entry_at(self, i)->split] += REC_KEY_BYTES + frame_bytes_of(self, i);
    for (size_t split = 0; split < REC_MAX_SPLITS; split++) {
        section_bytes[split] += section_bytes[split] > 0 ? REC_FENCES_BYTES : 0;
        total += section_bytes[split];
    }
    REC_TRY(open_run(self, total, err));
    for (size_t split = 0; split < REC_MAX_SPLITS; split++)
        if (section_bytes[split] > 0)
            REC_TRY(emit_section(self, split, err));
    self->used = self->count = 0;
    return close_run(self, section_bytes, err);
}

static bool fits(const spiller *self, uint64_t frame_bytes)
{
    return self->used + frame_bytes + (self->count + 1) * BYTES_PER_RECORD + SLACK_BYTES <=
           self->arena_bytes;
}

static rec_status start_record(spiller *self, size_t split, uint64_t record, uint64_t frame_bytes,
                               rec_error *err)
{
    const rec_shard_options *options = self->sharder->options;
    uint64_t key =
        options->shuffle ? rec_shuffle_key(options->seed, self->piece, record) : self->sequence++;
    if (!fits(self, frame_bytes))
        REC_TRY(flush(self, err));
    self->passing_through = !fits(self, frame_bytes);
    if (!self->passing_through) {
        *entry_at(self, self->count++) = (entry){key, (uint32_t)self->used, (uint32_t)split};
        return REC_OK;
    }
    rec_position *buckets = rec_alloc(REC_FENCE_COUNT, sizeof *buckets);
    add_to_bucket(buckets, key, frame_bytes);
    rec_status status = open_run(self, REC_FENCES_BYTES + REC_KEY_BYTES + frame_bytes, err);
    if (status == REC_OK)
        status = emit_fences(self, buckets, err);
    free(buckets);
    return status == REC_OK ? emit_number(self, key, err) : status;
}

static rec_status add_bytes(spiller *self, size_t split, rec_view bytes, bool ends_record,
                            rec_error *err)
{
    if (!self->passing_through) {
        memcpy(self->arena + self->used, bytes.data, bytes.size);
        self->used += bytes.size;
        return REC_OK;
    }
    REC_TRY(emit(self, bytes.data, bytes.size, err));
    if (!ends_record)
        return REC_OK;
    uint64_t section_bytes[REC_MAX_SPLITS] = {0};
    section_bytes[split] = self->run_bytes;
    return close_run(self, section_bytes, err);
}

static rec_status spill_run(void *context, size_t split, const rec_batch *run, rec_error *err)
{
    spiller *self = context;
    rec_tally_add_batch(&self->tallies[split], run);
    if (run->fragment) {
        if (run->fragment_at == 0)
            REC_TRY(start_record(self, split, run->record, run->frame_bytes, err));
        return add_bytes(self, split, run->bytes, run->count > 0, err);
    }
    const uint8_t *frame = run->bytes.data;
    for (size_t i = 0; i < run->count; i++) {
        size_t size = rec_frame_size(frame);
        REC_TRY(start_record(self, split, run->record + i, size, err));
        REC_TRY(add_bytes(self, split, rec_view_of(frame, size), true, err));
        frame += size;
    }
    return REC_OK;
}

static rec_status spill_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    return rec_sharder_each_run(((spiller *)context)->sharder, piece, batch, spill_run, context,
                                err);
}

rec_status rec_spill(rec_sharder *sharder, size_t first, size_t end, rec_tally *tallies,
                     json_object *result, rec_error *err)
{
    spiller self = {.sharder = sharder,
                    .runs = sharder->order_state,
                    .tallies = tallies,
                    .written = rec_json_set(result, "runs", rec_json_array()),
                    .arena_bytes = rec_spill_arena_bytes(sharder)};
    self.arena = rec_alloc_pages(self.arena_bytes);
    if (sharder->stored_bytes > sharder->context->memory_bytes)
        madvise(self.arena, self.arena_bytes, MADV_HUGEPAGE);

    rec_worker_share worker = {sharder->worker.threads, io_bytes(sharder)};
    rec_status status = REC_OK;
    for (self.piece = first; status == REC_OK && self.piece < end; self.piece++) {
        rec_feed_request request = rec_sharder_request(self.piece, REC_READ_WRITE, worker);
        status = rec_feed_read(sharder->feed, &request, spill_batch, &self, err);
    }
    if (status == REC_OK)
        status = flush(&self, err);
    if (status == REC_OK && self.stored_any && rec_job_is_durable(sharder->job) &&
        !rec_path_is_url(sharder->scratch))
        status = rec_directory_sync(sharder->scratch, err);
    rec_staged_free(self.staged);
    rec_buf_free(&self.out);
    free(self.path);
    free(self.arena);
    return status;
}
