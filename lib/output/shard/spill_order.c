/*
 * A shuffle of small records, as an external sort by key. The spill writes sorted runs, and the
 * merge reads any stretch of the sorted whole from them. Runs are a stored format.
 *
 * A run has a section for each split with records in it: a fence for each bucket of keys, then
 * each record as its u64 key and its frame. Fence B is the position in the section, as two u64, of
 * the first record whose key's top bits are B or more. Summed over all runs, it is a position in
 * the whole.
 *
 * Say that keys are below 100, and a bucket is ten of them. One run has the keys 7 23 31 58, and
 * another 12 25 40 44 91. The fences of bucket 3 say that 2 records come before it in the first,
 * and 2 in the second. A worker that wants record 5 therefore skips those 4, merges from 31 and 40
 * on, and passes over one. Without --shuffle, a key is the record's number.
 *
 * A small job holds its runs in memory. Those, and all but the least of the arena in which records
 * are sorted, are spare memory: when a decoder or a table needs it, they go to the scratch space.
 */
#include "base/cancel.h"
#include "base/parallel.h"
#include "output/shard/order.h"
#include "store/path.h"
#include "txn/scratch.h"

#include <assert.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>

#define BUCKET_BITS 10
#define BUCKETS ((size_t)1 << BUCKET_BITS)
#define FENCE_BYTES (REC_SPILL_FENCES_BYTES / BUCKETS)

/* Fewer, longer runs make the merge cheaper than more workers make the spill. */
#define SPILL_WORKER_BYTES (48 * REC_MIB)
#define LEAST_ARENA_BYTES REC_MIB
#define MAX_ARENA_BYTES (2 * REC_GIB)
/* An arena starts small, so that decoders that open beside it find room, and grows once full. */
#define ARENA_STEPS 32
#define FIRST_ARENA_STEPS 4
/* What keeps one thread of a converting feed busy, and what keeps a store busy for all workers. */
#define CONVERTING_THREAD_BYTES (16 * REC_MIB)
#define IN_FLIGHT_BYTES (64 * REC_MIB)
#define OUT_BYTES (256 * REC_KIB)
#define MAX_SORT_BITS 20
#define PREFETCH_AHEAD 12
#define CACHE_LINE_BYTES 64

#define HEAD_BYTES (REC_SPILL_KEY_BYTES + REC_FRAME_START_BYTES)
/* For each run, in a merge: its cursor, and its place in the heap. */
#define CURSOR_BYTES 128
/* Below these, shared with its sink, a worker's reads cost more to ask for than to receive. */
#define GOOD_LOCAL_BUFFER_BYTES (128 * REC_KIB)
#define GOOD_REMOTE_BUFFER_BYTES (2 * REC_MIB)
/* Local buffers should stay in the processor's cache; remote ones should save requests. */
#define MAX_LOCAL_BUFFER_BYTES (256 * REC_KIB)
#define MAX_REMOTE_BUFFER_BYTES (16 * REC_MIB)
/* What is wanted must lie this many buckets ahead for a new start to beat reading on. */
#define BUCKETS_WORTH_A_JUMP 4

typedef struct sorted_run sorted_run;
struct sorted_run {
    char *path; /* NULL while it is held */
    uint64_t size;
    rec_buf held;
    rec_charge charge;
    sorted_run *next_held;
};

typedef struct {
    const sorted_run *run;
    uint64_t start, end; /* of the fences and records */
} run_section;

typedef struct {
    const rec_shard_setup *setup;
    const char *scratch;  /* NULL for standard output without --temp */
    rec_txn *scratch_txn; /* owns the scratch space of a job that writes to standard output */
    rec_store_traits traits;
    run_section *sections[REC_MAX_SPLITS]; /* in input order, which breaks ties between keys */
    size_t counts[REC_MAX_SPLITS];
    rec_charge charge;
    atomic_bool holds; /* new runs; until the first that does not fit */

    pthread_mutex_t mutex;
    sorted_run **all, *held;
    size_t count;
} run_list;

static void *start(const rec_shard_setup *setup)
{
    run_list *runs = rec_alloc(1, sizeof *runs);
    bool may_fit = setup->stored_bytes == REC_UNKNOWN || setup->stored_bytes < rec_budget_left();
    *runs = (run_list){.setup = setup,
                       .traits.has_directories = true,
                       .holds = may_fit && !rec_job_is_durable(setup->job),
                       .mutex = PTHREAD_MUTEX_INITIALIZER};
    return runs;
}

static rec_status open_scratch(void *state, rec_error *err)
{
    run_list *runs = state;
    rec_store *store = runs->setup->context->output;
    rec_txn *txn = rec_job_txn(runs->setup->job);
    const char *temp = runs->setup->options->temp;
    if (!txn && !temp)
        return REC_OK;
    REC_TRY(txn ? rec_txn_scratch(txn, temp, &runs->scratch, err)
                : rec_txn_begin_scratch(store, temp, &runs->scratch_txn, &runs->scratch, err));
    return rec_store_get_traits(store, runs->scratch, &runs->traits, err);
}

/* Takes over a finished run, and returns its number. */
static size_t add_run(run_list *runs, sorted_run *run)
{
    pthread_mutex_lock(&runs->mutex);
    size_t number = runs->count;
    *REC_APPEND(runs->all, runs->count) = run;
    if (!run->path) {
        run->next_held = runs->held;
        runs->held = run;
    }
    pthread_mutex_unlock(&runs->mutex);
    return number;
}

static void free_run(sorted_run *run)
{
    rec_buf_free(&run->held);
    rec_charge_free(&run->charge);
    free(run->path);
    free(run);
}

static rec_status create_file(const run_list *runs, sorted_run *run, size_t sink_bytes,
                              rec_staged **staged, rec_error *err)
{
    run->path = rec_format("%s/run-%s", runs->scratch, rec_random_id().text);
    rec_write_options options = {
        .path = run->path,
        .expected_bytes = run->size,
        .memory_bytes = REC_MAX(sink_bytes, rec_least_sink_bytes(&runs->traits, run->size)),
        .hold_bytes = sink_bytes,
        .scratch = !rec_job_is_durable(runs->setup->job),
        .is_side_file = true};
    return rec_staged_create(runs->setup->context->output, &options, staged, err);
}

/* Writes the last of a run's bytes, and frees them. */
static rec_status finish_file(sorted_run *run, rec_staged *staged, rec_error *err)
{
    REC_TRY(rec_sink_write(rec_staged_sink(staged), rec_buf_view(&run->held), err));
    rec_buf_free(&run->held);
    rec_charge_free(&run->charge);
    REC_TRY(rec_sink_finish(rec_staged_sink(staged), err));
    return rec_staged_publish(staged, run->path, true, err);
}

static rec_status stop_holding(run_list *runs, size_t sink_bytes, rec_error *err)
{
    runs->holds = false;
    for (rec_status status = REC_OK;;) {
        pthread_mutex_lock(&runs->mutex);
        sorted_run *run = status == REC_OK ? runs->held : NULL;
        runs->held = run ? run->next_held : runs->held;
        pthread_mutex_unlock(&runs->mutex);
        if (!run)
            return status;
        rec_staged *staged = NULL;
        status = create_file(runs, run, sink_bytes, &staged, err);
        if (status == REC_OK)
            status = finish_file(run, staged, err);
        rec_staged_free(staged);
    }
}

/* The spill. */

typedef struct {
    uint64_t key;
    uint32_t offset;
    uint32_t split;
} entry;

/* Each record also takes an entry, its sorted copy, and at most one counter for the sort. */
#define BYTES_PER_RECORD (2 * sizeof(entry) + sizeof(uint32_t))
#define SLACK_BYTES 64

typedef struct {
    rec_split_reader reader;
    run_list *runs;
    json_object *written;
    uint64_t sequence;

    /* Frames fill the arena from its start, and entries from its end. */
    uint8_t *arena;
    size_t arena_bytes, used, count;
    size_t steps, step_bytes; /* by which it is larger than the least */
    rec_charge spare;
    bool passing_through; /* a record too large for the arena, as a run of its own */

    sorted_run *run; /* being written; for a file, `held` is what is not yet in it */
    rec_staged *staged;
    size_t sink_bytes;
} spiller;

static entry *entry_at(const spiller *self, size_t index)
{
    return (entry *)(self->arena + self->arena_bytes) - 1 - index;
}

static size_t bytes_needed(const spiller *self)
{
    return self->used + (self->count + 1) * BYTES_PER_RECORD + SLACK_BYTES;
}

/* To as many of `steps` as are spare. False, with no change, if its records would not fit. */
static bool resize_arena(spiller *self, size_t steps)
{
    for (; steps > 0 && !rec_charge_spare(&self->spare, steps * self->step_bytes); steps--)
        if (LEAST_ARENA_BYTES + (steps - 1) * self->step_bytes < bytes_needed(self))
            return false;
    size_t bytes = LEAST_ARENA_BYTES + steps * self->step_bytes,
           entries = self->count * sizeof(entry);
    assert(self->count == 0 || bytes >= self->used + self->count * BYTES_PER_RECORD);
    if (bytes != self->arena_bytes)
        memmove(self->arena + bytes - entries, self->arena + self->arena_bytes - entries, entries);
    if (bytes < self->arena_bytes)
        madvise(self->arena + bytes, self->arena_bytes - bytes, MADV_DONTNEED);
    if (steps == 0)
        rec_charge_free(&self->spare);
    self->steps = steps;
    self->arena_bytes = bytes;
    return true;
}

static rec_status open_run(spiller *self, uint64_t bytes, rec_error *err)
{
    run_list *runs = self->runs;
    sorted_run *run = self->run = rec_alloc(1, sizeof *run);
    run->size = bytes;
    if (runs->holds && rec_charge_spare(&run->charge, bytes)) {
        rec_buf_reserve(&run->held, bytes);
        return REC_OK;
    }
    if (!runs->scratch) {
        rec_error_set(
            err, REC_LIMIT,
            "the shuffle does not fit --memory, and standard output has no place to spill to");
        return rec_hint(err, "pass --temp DIR, or raise --memory to about four times the data");
    }
    REC_TRY(stop_holding(runs, self->sink_bytes, err));
    return create_file(runs, run, self->sink_bytes, &self->staged, err);
}

static inline rec_status emit(spiller *self, const void *data, size_t size, rec_error *err)
{
    rec_buf *out = &self->run->held;
    if (self->staged && out->size + size > OUT_BYTES) {
        size_t fitting = OUT_BYTES - out->size;
        rec_buf_add(out, data, fitting);
        REC_TRY(rec_sink_write(rec_staged_sink(self->staged), rec_buf_view(out), err));
        out->size = 0;
        data = (const uint8_t *)data + fitting;
        size -= fitting;
        if (size >= OUT_BYTES)
            return rec_sink_write(rec_staged_sink(self->staged), rec_view_of(data, size), err);
    }
    rec_buf_add(out, data, size);
    return REC_OK;
}

static inline rec_status emit_number(spiller *self, uint64_t value, rec_error *err)
{
    uint8_t bytes[sizeof value];
    rec_store64(bytes, value);
    return emit(self, bytes, sizeof bytes, err);
}

static rec_status close_run(spiller *self, const uint64_t *section_bytes, rec_error *err)
{
    json_object *json = rec_json_push(self->written, rec_json_object());
    json_object *ends = rec_json_set(json, "ends", rec_json_array());
    for (uint64_t split = 0, end = 0; split < self->runs->setup->splits; split++)
        rec_json_push(ends, rec_json_new_count(end += section_bytes[split]));
    if (self->staged) {
        REC_TRY(finish_file(self->run, self->staged, err));
        rec_json_set_text(json, "name", rec_path_base(self->run->path));
        rec_json_set_count(json, "size", self->run->size);
        rec_staged_free(self->staged);
        free_run(self->run);
    } else {
        assert(self->run->held.size == self->run->size);
        rec_json_set_count(json, "held", add_run(self->runs, self->run));
    }
    self->staged = NULL;
    self->run = NULL;
    return REC_OK;
}

/* `buckets` holds each bucket's own records and bytes. */
static rec_status emit_fences(spiller *self, const rec_position *buckets, rec_error *err)
{
    rec_position before = {0};
    for (size_t bucket = 0; bucket < BUCKETS; bucket++) {
        REC_TRY(emit_number(self, before.records, err));
        REC_TRY(emit_number(self, before.bytes, err));
        before.records += buckets[bucket].records;
        before.bytes += buckets[bucket].bytes;
    }
    return REC_OK;
}

static void add_to_bucket(rec_position *buckets, uint64_t key, uint64_t frame_bytes)
{
    rec_position *bucket = &buckets[key >> (64 - BUCKET_BITS)];
    bucket->records++;
    bucket->bytes += frame_bytes;
}

static size_t frame_bytes_of(const spiller *self, size_t index)
{
    return (index + 1 < self->count ? entry_at(self, index + 1)->offset : self->used) -
           entry_at(self, index)->offset;
}

/* Keys are uniform, so a counting sort by their top bits leaves little to insert. Stable. */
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
    rec_position buckets[BUCKETS] = {0};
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

static rec_status spill_arena(spiller *self, rec_error *err)
{
    if (self->count == 0)
        return REC_OK;
    uint64_t section_bytes[REC_MAX_SPLITS] = {0}, total = 0;
    for (size_t i = 0; i < self->count; i++)
        section_bytes[entry_at(self, i)->split] += REC_SPILL_KEY_BYTES + frame_bytes_of(self, i);
    for (size_t split = 0; split < REC_MAX_SPLITS; split++) {
        section_bytes[split] += section_bytes[split] > 0 ? REC_SPILL_FENCES_BYTES : 0;
        total += section_bytes[split];
    }
    REC_TRY(open_run(self, total, err));
    for (size_t split = 0; split < REC_MAX_SPLITS; split++)
        if (section_bytes[split] > 0)
            REC_TRY(emit_section(self, split, err));
    self->used = self->count = 0;
    return close_run(self, section_bytes, err);
}

/* Between records, gives back memory that something else has come to need. */
static rec_status make_way(rec_split_reader *reader, const rec_feed_batch *batch, rec_error *err)
{
    spiller *self = (spiller *)reader;
    if (batch->batch.fragment_at > 0 || rec_charge_spare(&self->spare, self->spare.bytes))
        return REC_OK;
    if (self->runs->scratch)
        REC_TRY(stop_holding(self->runs, self->sink_bytes, err));
    while (!resize_arena(self, self->steps))
        REC_TRY(spill_arena(self, err));
    return REC_OK;
}

static bool fits(const spiller *self, uint64_t frame_bytes)
{
    return bytes_needed(self) + frame_bytes <= self->arena_bytes;
}

/* A run that is to be held is a copy of the arena, and needs the room more than a larger arena. */
static rec_status make_room(spiller *self, uint64_t frame_bytes, rec_error *err)
{
    (void)resize_arena(self, self->runs->holds ? FIRST_ARENA_STEPS : ARENA_STEPS);
    return fits(self, frame_bytes) ? REC_OK : spill_arena(self, err);
}

static rec_status start_record(spiller *self, size_t split, uint64_t record, uint64_t frame_bytes,
                               rec_error *err)
{
    const rec_shard_options *options = self->runs->setup->options;
    uint64_t key = options->shuffle ? rec_shuffle_key(options->seed, self->reader.piece, record)
                                    : self->sequence++;
    if (!fits(self, frame_bytes))
        REC_TRY(make_room(self, frame_bytes, err));
    self->passing_through = !fits(self, frame_bytes);
    if (!self->passing_through) {
        *entry_at(self, self->count++) = (entry){key, (uint32_t)self->used, (uint32_t)split};
        return REC_OK;
    }
    rec_position buckets[BUCKETS] = {0};
    add_to_bucket(buckets, key, frame_bytes);
    REC_TRY(open_run(self, REC_SPILL_FENCES_BYTES + REC_SPILL_KEY_BYTES + frame_bytes, err));
    REC_TRY(emit_fences(self, buckets, err));
    return emit_number(self, key, err);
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
    section_bytes[split] = self->run->size;
    return close_run(self, section_bytes, err);
}

static rec_status add_records(rec_split_reader *reader, size_t split, const rec_batch *batch,
                              rec_error *err)
{
    spiller *self = (spiller *)reader;
    if (batch->fragment) {
        if (batch->fragment_at == 0)
            REC_TRY(start_record(self, split, batch->record, batch->frame_bytes, err));
        return add_bytes(self, split, batch->bytes, batch->count > 0, err);
    }
    rec_record record;
    for (rec_batch rest = *batch; rec_batch_next(&rest, &record);) {
        REC_TRY(start_record(self, split, record.place.index, record.frame.size, err));
        REC_TRY(add_bytes(self, split, record.frame, true, err));
    }
    return REC_OK;
}

static rec_status measure(void *state, const rec_piece_group *group, rec_error *err)
{
    run_list *runs = state;
    const rec_shard_setup *setup = runs->setup;
    size_t in_flight = IN_FLIGHT_BYTES / group->share.workers;
    rec_memory_need needs[] = {
        {LEAST_ARENA_BYTES + OUT_BYTES, MAX_ARENA_BYTES - LEAST_ARENA_BYTES},
        {runs->traits.min_sink_bytes, runs->traits.has_directories ? OUT_BYTES : in_flight},
        {rec_least_reading_bytes(setup),
         (setup->feed->converts ? group->share.threads * CONVERTING_THREAD_BYTES : 0) +
             (setup->input_traits.has_directories ? 0 : in_flight)}};
    rec_divide_memory(group->share.memory_bytes, needs, REC_COUNT(needs));
    size_t most_bytes = needs[0].bytes - OUT_BYTES;
    spiller self = {.reader = {.look = make_way, .take = add_records},
                    .runs = runs,
                    .written = rec_json_set(group->result, "runs", rec_json_array()),
                    .arena = rec_alloc_pages(most_bytes),
                    .step_bytes = (most_bytes - LEAST_ARENA_BYTES) / ARENA_STEPS / REC_PAGE_BYTES *
                                  REC_PAGE_BYTES,
                    .sink_bytes = needs[1].bytes};
    rec_piece_group reading = *group;
    reading.purpose = REC_READ_WRITE;
    reading.share.memory_bytes = needs[2].bytes;
    rec_charge least = {0};
    rec_charge_buffer(&least, LEAST_ARENA_BYTES + OUT_BYTES + self.sink_bytes);
    if (setup->stored_bytes > setup->memory_bytes)
        madvise(self.arena, most_bytes, MADV_HUGEPAGE);
    (void)resize_arena(&self, FIRST_ARENA_STEPS);

    rec_status status = rec_read_by_split(setup, &reading, NULL, 0, &self.reader, err);
    if (status == REC_OK)
        status = spill_arena(&self, err);
    if (status == REC_OK && rec_json_length(self.written) > 0 && rec_job_is_durable(setup->job) &&
        !rec_path_is_url(runs->scratch))
        status = rec_directory_sync(runs->scratch, err);
    rec_staged_free(self.staged);
    if (self.run)
        free_run(self.run);
    free(self.arena);
    rec_charge_free(&self.spare);
    rec_charge_free(&least);
    return status;
}

/* The list of runs, between the two. */

static const sorted_run *find_run(run_list *runs, json_object *json)
{
    const char *name = rec_json_text(json, "name");
    sorted_run *run = NULL;
    uint64_t number;
    if (name && rec_path_is_inside(name) && !strchr(name, '/') && runs->scratch) {
        run = rec_alloc(1, sizeof *run);
        run->path = rec_path_join(runs->scratch, name);
        add_run(runs, run);
        return rec_json_count(json, "size", &run->size) ? run : NULL;
    }
    pthread_mutex_lock(&runs->mutex);
    if (!rec_job_is_durable(runs->setup->job) && rec_json_count(json, "held", &number) &&
        number < runs->count)
        run = runs->all[number];
    pthread_mutex_unlock(&runs->mutex);
    return run;
}

static bool absorb(void *state, size_t first, size_t end, json_object *result)
{
    (void)first;
    (void)end;
    run_list *runs = state;
    json_object *written = rec_json_get(result, "runs", json_type_array);
    for (size_t i = 0; i < rec_json_length(written); i++) {
        json_object *json = json_object_array_get_idx(written, i);
        json_object *ends = rec_json_get(json, "ends", json_type_array);
        run_section section = {.run = find_run(runs, json)};
        if (!section.run || rec_json_length(ends) != runs->setup->splits)
            return false;
        for (size_t split = 0; split < runs->setup->splits; split++) {
            section.start = section.end;
            if (!rec_json_as_count(json_object_array_get_idx(ends, split), &section.end) ||
                section.end > section.run->size)
                return false;
            if (section.end == section.start)
                continue;
            if (section.end <= section.start + REC_SPILL_FENCES_BYTES)
                return false;
            *REC_APPEND(runs->sections[split], runs->counts[split]) = section;
        }
    }
    return written != NULL;
}

static rec_status settle(void *state, rec_delivery_needs *needs, rec_error *err)
{
    run_list *runs = state;
    const rec_shard_setup *setup = runs->setup;
    size_t most = 0, kept = runs->count * (sizeof(sorted_run) + CURSOR_BYTES), held = 0;
    for (size_t split = 0; split < setup->splits; split++) {
        most = REC_MAX(most, runs->counts[split]);
        kept += runs->counts[split] * sizeof(run_section);
    }
    for (sorted_run *run = runs->held; run; run = run->next_held) {
        held += run->size;
        rec_charge_free(&run->charge);
    }
    size_t least = most * (REC_LEAST_RUN_BUFFER_BYTES + CURSOR_BYTES) + REC_MIB;
    size_t worker_bytes = least + setup->writer_bytes + setup->output_traits.min_sink_bytes;
    rec_budget_forget_windows();
    if (runs->scratch && kept + held + setup->context->jobs * worker_bytes > rec_budget_left())
        REC_TRY(stop_holding(runs, 0, err));
    rec_charge_buffer(&runs->charge, kept + (runs->held ? held : 0));

    size_t good = runs->traits.has_directories ? GOOD_LOCAL_BUFFER_BYTES : GOOD_REMOTE_BUFFER_BYTES;
    /* Unshuffled keys all share one bucket, so there is nowhere to start but the beginning. */
    *needs = (rec_delivery_needs){setup->options->shuffle ? SIZE_MAX : 1, least,
                                  least + (runs->holds ? 0 : most * good)};
    return REC_OK;
}

/* The merge, of one split from any position on. It checks each record again on its way. */

typedef struct {
    const run_section *section;
    rec_position fence;
    uint64_t offset; /* in the run, of the byte after `unread` */
    rec_view unread;
    uint8_t *buffer;
} cursor;

typedef struct {
    uint64_t key;
    size_t cursor;
} head;

typedef struct {
    rec_worker_share share;
    const run_list *runs;
    rec_record_sink *sink;
    size_t split;
    cursor *cursors;
    size_t count, buffer_bytes, bucket;
    head *heap;
    size_t heap_size;
    rec_position at; /* of the next record to leave the heap */
    rec_position batch_at;
    rec_batch batch;
    uint8_t *batch_bytes;
} merger;

static rec_status fail_damaged(const merger *self, rec_error *err)
{
    rec_error_set(err, REC_IO,
                  "the shuffle's scratch data in \"%s\" came back damaged; the input was sound",
                  self->runs->scratch ? self->runs->scratch : "memory");
    return rec_hint(
        err,
        "suspect this machine's memory or that storage; start the job afresh, with another --temp");
}

static rec_status read_run(const merger *self, const run_section *section, uint64_t offset,
                           void *into, size_t size, rec_error *err)
{
    if (!section->run->path) {
        memcpy(into, section->run->held.data + offset, size);
        return REC_OK;
    }
    rec_read_options range = {.offset = offset, .length = size};
    return rec_store_read_range(self->runs->setup->context->output, section->run->path, &range,
                                into, err);
}

/* Keeps what is unread, and adds as much as fits. */
static rec_status refill(const merger *self, cursor *from, rec_error *err)
{
    const run_section *section = from->section;
    size_t kept = from->unread.size;
    uint64_t left = section->end - from->offset;
    if (!section->run->path) {
        from->unread = rec_view_of(section->run->held.data + from->offset - kept, kept + left);
        from->offset += left;
        return REC_OK;
    }
    if (!from->buffer)
        from->buffer = rec_alloc_pages(REC_MIN(self->buffer_bytes, section->end - section->start));
    if (kept > 0)
        memmove(from->buffer, from->unread.data, kept);
    size_t size = REC_MIN(self->buffer_bytes - kept, left);
    REC_TRY(read_run(self, section, from->offset, from->buffer + kept, size, err));
    from->unread = rec_view_of(from->buffer, kept + size);
    from->offset += size;
    return REC_OK;
}

static void pass_over(cursor *from, uint64_t size)
{
    size_t buffered = REC_MIN(size, from->unread.size);
    from->unread = rec_view_of(from->unread.data + buffered, from->unread.size - buffered);
    from->offset += size - buffered;
}

/* The caller has made sure that the section has that many bytes left. */
static rec_status copy_out(const merger *self, cursor *from, uint8_t *into, size_t size,
                           rec_error *err)
{
    while (size > 0) {
        if (from->unread.size == 0)
            REC_TRY(refill(self, from, err));
        size_t part = REC_MIN(size, from->unread.size);
        memcpy(into, from->unread.data, part);
        pass_over(from, part);
        into += part;
        size -= part;
    }
    return REC_OK;
}

static uint64_t bytes_left(const cursor *from)
{
    return from->unread.size + (from->section->end - from->offset);
}

static rec_status show_head(const merger *self, cursor *from, rec_error *err)
{
    if (from->unread.size >= HEAD_BYTES || bytes_left(from) == 0)
        return REC_OK;
    return bytes_left(from) < HEAD_BYTES ? fail_damaged(self, err) : refill(self, from, err);
}

static bool comes_first(head a, head b)
{
    return a.key != b.key ? a.key < b.key : a.cursor < b.cursor;
}

static void sift_down(merger *self, size_t at, head moved)
{
    for (size_t child; (child = 2 * at + 1) < self->heap_size; at = child) {
        child +=
            child + 1 < self->heap_size && comes_first(self->heap[child + 1], self->heap[child]);
        if (comes_first(moved, self->heap[child]))
            break;
        self->heap[at] = self->heap[child];
    }
    self->heap[at] = moved;
}

static rec_status read_fence(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    merger *self = context;
    cursor *from = &self->cursors[item];
    uint8_t fence[FENCE_BYTES] = {0};
    if (self->bucket > 0)
        REC_TRY(read_run(self, from->section, from->section->start + self->bucket * sizeof fence,
                         fence, sizeof fence, err));
    from->fence = (rec_position){rec_load64(fence), rec_load64(fence + 8)};
    return REC_OK;
}

static rec_status go_to_fence(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    merger *self = context;
    cursor *from = &self->cursors[item];
    uint64_t first = from->section->start + REC_SPILL_FENCES_BYTES;
    from->offset = first + from->fence.records * REC_SPILL_KEY_BYTES + from->fence.bytes;
    from->unread = (rec_view){0};
    if (from->offset < first || from->offset > from->section->end)
        return fail_damaged(self, err);
    return show_head(self, from, err);
}

static uint64_t extent(const merger *self)
{
    const rec_tally *total = &self->runs->setup->totals[self->split];
    return self->sink->by_bytes ? rec_tally_framed_bytes(total) : total->records;
}

/* Keys are uniform, so the wanted bucket is about as far along as the wanted record. */
static rec_status seek(merger *self, rec_error *err)
{
    uint64_t want = self->sink->want[self->split];
    unsigned threads = REC_MAX(self->runs->traits.streams / self->share.workers, 1);
    self->bucket = self->runs->setup->options->shuffle
                       ? rec_share_of(BUCKETS - 1, REC_MIN(want, extent(self)), extent(self))
                       : 0;
    for (size_t back = 1;; back *= 2) {
        REC_TRY(rec_parallel_for(self->count, threads, read_fence, self, err));
        self->at = (rec_position){0};
        for (size_t i = 0; i < self->count; i++) {
            self->at.records += self->cursors[i].fence.records;
            self->at.bytes += self->cursors[i].fence.bytes;
        }
        if (rec_position_on(self->sink, self->at) <= want)
            break;
        self->bucket -= REC_MIN(back, self->bucket);
    }
    REC_TRY(rec_parallel_for(self->count, threads, go_to_fence, self, err));
    self->heap_size = 0;
    for (size_t i = 0; i < self->count; i++)
        if (self->cursors[i].unread.size > 0)
            self->heap[self->heap_size++] = (head){rec_load64(self->cursors[i].unread.data), i};
    for (size_t i = self->heap_size / 2; i-- > 0;)
        sift_down(self, i, self->heap[i]);
    return REC_OK;
}

static rec_status flush_batch(merger *self, rec_error *err)
{
    rec_batch batch = self->batch;
    self->batch = (rec_batch){.bytes.data = self->batch_bytes};
    if (batch.count == 0)
        return REC_OK;
    if (rec_frames_check(batch.bytes, &(rec_tally){0}) != batch.bytes.size)
        return fail_damaged(self, err);
    REC_TRY(rec_cancel_check(err));
    rec_progress_add(self->runs->setup->context->observer, batch.bytes.size);
    return self->sink->take(self->sink, self->split, self->batch_at, &batch, err);
}

static rec_status read_from_top(void *context, uint8_t *into, size_t size, rec_error *err)
{
    merger *self = context;
    return copy_out(self, &self->cursors[self->heap[0].cursor], into, size, err);
}

static rec_status relay_large(merger *self, uint64_t frame_bytes, rec_error *err)
{
    rec_relay relay = {read_from_top, self, self->batch_bytes, self->sink,
                       self->runs->setup->context->observer};
    bool intact;
    REC_TRY(rec_relay_frame(&relay, self->split, self->at, frame_bytes, &intact, err));
    return intact ? REC_OK : fail_damaged(self, err);
}

static rec_status add_to_batch(merger *self, cursor *from, uint64_t frame_bytes, rec_error *err)
{
    if (self->batch.bytes.size + frame_bytes > REC_RELAY_BYTES)
        REC_TRY(flush_batch(self, err));
    if (frame_bytes > REC_RELAY_BYTES)
        return relay_large(self, frame_bytes, err);
    if (self->batch.count++ == 0)
        self->batch_at = self->at;
    uint8_t *into = self->batch_bytes + self->batch.bytes.size;
    self->batch.bytes.size += frame_bytes;
    return copy_out(self, from, into, frame_bytes, err);
}

static rec_status step(merger *self, rec_error *err)
{
    size_t index = self->heap[0].cursor;
    cursor *from = &self->cursors[index];
    pass_over(from, REC_SPILL_KEY_BYTES);
    uint64_t frame_bytes = rec_frame_claimed_bytes(from->unread.data);
    if (frame_bytes > bytes_left(from))
        return fail_damaged(self, err);

    rec_position after = {self->at.records + 1, self->at.bytes + frame_bytes};
    if (rec_position_on(self->sink, after) > self->sink->want[self->split]) {
        REC_TRY(add_to_batch(self, from, frame_bytes, err));
    } else {
        /* What is wanted only grows, so the records before this one are unwanted too. */
        self->batch = (rec_batch){.bytes.data = self->batch_bytes};
        pass_over(from, frame_bytes);
    }
    self->at = after;

    REC_TRY(show_head(self, from, err));
    if (from->unread.size > 0) {
        for (size_t ahead = 64; ahead < REC_MIN(from->unread.size, 384); ahead += 64)
            __builtin_prefetch(from->unread.data + ahead);
        sift_down(self, 0, (head){rec_load64(from->unread.data), index});
    } else if (--self->heap_size > 0) {
        sift_down(self, 0, self->heap[self->heap_size]);
    }
    return REC_OK;
}

static rec_status merge_split(merger *self, rec_error *err)
{
    const uint64_t *want = &self->sink->want[self->split];
    uint64_t jump = extent(self) / BUCKETS * BUCKETS_WORTH_A_JUMP + 1024, sought = *want;
    REC_TRY(seek(self, err));
    while (*want != REC_UNKNOWN && self->heap_size > 0) {
        if (*want != sought && *want > rec_position_on(self->sink, self->at) + jump &&
            self->runs->setup->options->shuffle) {
            sought = *want;
            self->batch = (rec_batch){.bytes.data = self->batch_bytes};
            REC_TRY(seek(self, err));
        } else {
            REC_TRY(step(self, err));
        }
    }
    REC_TRY(flush_batch(self, err));
    return *want == REC_UNKNOWN ? REC_OK : fail_damaged(self, err);
}

static size_t choose_buffer_bytes(const merger *self)
{
    const rec_shard_setup *setup = self->runs->setup;
    uint64_t shares = self->count * self->share.workers * REC_MAX(setup->context->job.tasks, 1);
    uint64_t needed = rec_tally_framed_bytes(&setup->totals[self->split]) / shares;
    size_t most =
        self->runs->traits.has_directories ? MAX_LOCAL_BUFFER_BYTES : MAX_REMOTE_BUFFER_BYTES;
    size_t bytes =
        REC_MIN(REC_MIN(most, needed + needed / 4),
                (self->share.memory_bytes - REC_RELAY_BYTES) / self->count - CURSOR_BYTES);
    return REC_MAX(bytes / REC_PAGE_BYTES * REC_PAGE_BYTES, REC_LEAST_RUN_BUFFER_BYTES);
}

static rec_status deliver(void *state, rec_worker_share share, rec_record_sink *sink,
                          rec_error *err)
{
    const run_list *runs = state;
    uint8_t *batch_bytes = rec_alloc_pages(REC_RELAY_BYTES);
    rec_charge charge = {0};
    rec_status status = REC_OK;
    for (size_t split = 0; status == REC_OK && split < runs->setup->splits; split++) {
        if (sink->want[split] == REC_UNKNOWN)
            continue;
        merger self = {.share = share,
                       .runs = runs,
                       .sink = sink,
                       .split = split,
                       .count = runs->counts[split],
                       .batch.bytes.data = batch_bytes,
                       .batch_bytes = batch_bytes};
        self.cursors = rec_alloc(self.count, sizeof *self.cursors);
        self.heap = rec_alloc(self.count, sizeof *self.heap);
        for (size_t i = 0; i < self.count; i++)
            self.cursors[i].section = &runs->sections[split][i];
        self.buffer_bytes = self.count > 0 && !runs->holds ? choose_buffer_bytes(&self) : 0;
        rec_charge_buffer(&charge,
                          REC_RELAY_BYTES + self.count * (self.buffer_bytes + CURSOR_BYTES));
        status = merge_split(&self, err);
        for (size_t i = 0; i < self.count; i++)
            free(self.cursors[i].buffer);
        free(self.cursors);
        free(self.heap);
    }
    rec_charge_free(&charge);
    free(batch_bytes);
    return status;
}

static void free_state(void *state)
{
    run_list *runs = state;
    for (size_t split = 0; split < REC_MAX_SPLITS; split++)
        free(runs->sections[split]);
    for (size_t i = 0; i < runs->count; i++)
        free_run(runs->all[i]);
    free(runs->all);
    rec_charge_free(&runs->charge);
    rec_txn_free(runs->scratch_txn);
    pthread_mutex_destroy(&runs->mutex);
    free(runs);
}

const rec_order rec_spill_order = {
    "spill", SPILL_WORKER_BYTES, start, open_scratch, measure, absorb, settle, deliver, free_state};
