/* Merges the runs of one split, from any position on, and checks each record again on its way. */
#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "output/shard/relay.h"
#include "output/shard/runs.h"

#include <stdlib.h>

#define BATCH_BYTES REC_RELAY_BYTES
#define HEAD_BYTES (REC_KEY_BYTES + REC_FRAME_START_BYTES)
/* Local buffers should stay in the processor's cache; remote ones should save requests. */
#define MAX_LOCAL_BUFFER_BYTES (256 * REC_KIB)
#define MAX_REMOTE_BUFFER_BYTES (16 * REC_MIB)
/* What is wanted must lie this many buckets ahead for a new start to beat reading on. */
#define BUCKETS_WORTH_A_JUMP 4

typedef struct {
    const rec_section *section;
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
    rec_sharder *sharder;
    const rec_runs *runs;
    rec_record_sink *outlet;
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
                  self->sharder->scratch ? self->sharder->scratch : "memory");
    return rec_hint(
        err,
        "suspect this machine's memory or that storage; start the job afresh, with another --temp");
}

static rec_status read_run(const merger *self, const rec_section *section, uint64_t offset,
                           void *into, size_t size, rec_error *err)
{
    if (section->held) {
        memcpy(into, section->held + offset, size);
        return REC_OK;
    }
    rec_read_options range = {.offset = offset, .length = size};
    return rec_store_read_range(self->sharder->context->output, section->path, &range, into, err);
}

/* Keeps what is unread, and adds as much as fits. */
static rec_status refill(const merger *self, cursor *from, rec_error *err)
{
    const rec_section *section = from->section;
    size_t kept = from->unread.size;
    uint64_t left = section->end - from->offset;
    if (section->held) {
        from->unread = rec_view_of(section->held + from->offset - kept, kept + left);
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
    uint8_t fence[REC_FENCE_BYTES] = {0};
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
    uint64_t first = from->section->start + REC_FENCES_BYTES;
    from->offset = first + from->fence.records * REC_KEY_BYTES + from->fence.bytes;
    from->unread = (rec_view){0};
    if (from->offset < first || from->offset > from->section->end)
        return fail_damaged(self, err);
    return show_head(self, from, err);
}

static uint64_t extent(const merger *self)
{
    const rec_tally *total = &self->sharder->totals[self->split];
    return self->outlet->by_bytes ? rec_tally_framed_bytes(total) : total->records;
}

/* Keys are uniform, so the wanted bucket is about as far along as the wanted record. */
static rec_status seek(merger *self, rec_error *err)
{
    uint64_t want = self->outlet->want[self->split];
    unsigned threads = REC_MAX(self->runs->traits.streams / self->sharder->workers, 1);
    self->bucket =
        self->sharder->options->shuffle
            ? rec_share_of(REC_FENCE_COUNT - 1, REC_MIN(want, extent(self)), extent(self))
            : 0;
    for (size_t back = 1;; back *= 2) {
        REC_TRY(rec_parallel_for(self->count, threads, read_fence, self, err));
        self->at = (rec_position){0};
        for (size_t i = 0; i < self->count; i++) {
            self->at.records += self->cursors[i].fence.records;
            self->at.bytes += self->cursors[i].fence.bytes;
        }
        if (rec_position_on(self->outlet, self->at) <= want)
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

static rec_status flush(merger *self, rec_error *err)
{
    rec_batch batch = self->batch;
    self->batch = (rec_batch){.bytes.data = self->batch_bytes};
    if (batch.count == 0)
        return REC_OK;
    if (rec_frames_check(batch.bytes, &(rec_tally){0}) != batch.bytes.size)
        return fail_damaged(self, err);
    REC_TRY(rec_cancel_check(err));
    rec_progress_add(self->sharder->context->observer, batch.bytes.size);
    return self->outlet->take(self->outlet, self->split, self->batch_at, &batch, err);
}

static rec_status read_from_top(void *context, uint8_t *into, size_t size, rec_error *err)
{
    merger *self = context;
    return copy_out(self, &self->cursors[self->heap[0].cursor], into, size, err);
}

static rec_status emit_fragments(merger *self, uint64_t frame_bytes, rec_error *err)
{
    rec_relay relay = {read_from_top, self, self->batch_bytes, self->outlet,
                       self->sharder->context->observer};
    bool intact;
    REC_TRY(rec_relay_frame(&relay, self->split, self->at, frame_bytes, &intact, err));
    return intact ? REC_OK : fail_damaged(self, err);
}

static rec_status emit(merger *self, cursor *from, uint64_t frame_bytes, rec_error *err)
{
    if (self->batch.bytes.size + frame_bytes > BATCH_BYTES)
        REC_TRY(flush(self, err));
    if (frame_bytes > BATCH_BYTES)
        return emit_fragments(self, frame_bytes, err);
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
    pass_over(from, REC_KEY_BYTES);
    uint64_t frame_bytes = rec_frame_claimed_bytes(from->unread.data);
    if (frame_bytes > bytes_left(from))
        return fail_damaged(self, err);

    rec_position after = {self->at.records + 1, self->at.bytes + frame_bytes};
    if (rec_position_on(self->outlet, after) > self->outlet->want[self->split]) {
        REC_TRY(emit(self, from, frame_bytes, err));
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
    const uint64_t *want = &self->outlet->want[self->split];
    uint64_t jump = extent(self) / REC_FENCE_COUNT * BUCKETS_WORTH_A_JUMP + 1024, sought = *want;
    REC_TRY(seek(self, err));
    while (*want != REC_UNKNOWN && self->heap_size > 0) {
        if (*want != sought && *want > rec_position_on(self->outlet, self->at) + jump &&
            self->sharder->options->shuffle) {
            sought = *want;
            self->batch = (rec_batch){.bytes.data = self->batch_bytes};
            REC_TRY(seek(self, err));
        } else {
            REC_TRY(step(self, err));
        }
    }
    REC_TRY(flush(self, err));
    return *want == REC_UNKNOWN ? REC_OK : fail_damaged(self, err);
}

static size_t choose_buffer_bytes(const merger *self)
{
    const rec_sharder *sharder = self->sharder;
    uint64_t shares = self->count * sharder->workers * REC_MAX(sharder->context->job.tasks, 1);
    uint64_t needed = rec_tally_framed_bytes(&sharder->totals[self->split]) / shares;
    size_t most =
        self->runs->traits.has_directories ? MAX_LOCAL_BUFFER_BYTES : MAX_REMOTE_BUFFER_BYTES;
    size_t bytes = REC_MIN(REC_MIN(most, needed + needed / 4),
                           (sharder->worker.memory_bytes - BATCH_BYTES) / self->count);
    return REC_MAX(bytes / REC_PAGE_BYTES * REC_PAGE_BYTES, REC_LEAST_RUN_BUFFER_BYTES);
}

rec_status rec_merge(rec_sharder *sharder, rec_record_sink *outlet, rec_error *err)
{
    const rec_runs *runs = sharder->order_state;
    uint8_t *batch_bytes = rec_alloc_pages(BATCH_BYTES);
    rec_status status = REC_OK;
    for (size_t split = 0; status == REC_OK && split < sharder->layout.count; split++) {
        if (outlet->want[split] == REC_UNKNOWN)
            continue;
        merger self = {.sharder = sharder,
                       .runs = runs,
                       .outlet = outlet,
                       .split = split,
                       .count = runs->counts[split],
                       .batch.bytes.data = batch_bytes,
                       .batch_bytes = batch_bytes};
        self.cursors = rec_alloc(self.count, sizeof *self.cursors);
        self.heap = rec_alloc(self.count, sizeof *self.heap);
        for (size_t i = 0; i < self.count; i++)
            self.cursors[i].section = &runs->sections[split][i];
        self.buffer_bytes = self.count > 0 ? choose_buffer_bytes(&self) : 0;
        status = merge_split(&self, err);
        for (size_t i = 0; i < self.count; i++)
            free(self.cursors[i].buffer);
        free(self.cursors);
        free(self.heap);
    }
    free(batch_bytes);
    return status;
}
