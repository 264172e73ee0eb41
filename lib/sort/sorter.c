/*
 * An external merge sort. Say that memory holds 1,000 items, and 200,000 are added. Each time it is
 * full, the items are sorted and written as a run, so there are 200 runs. A merge cuts the same
 * memory into 128 pages, and reads one run through each. To get down to 128 runs, the oldest 73 are
 * merged into one. The last merge then hands its items straight to the caller. So 128 times the
 * memory is written once, and 16,384 times the memory at most twice.
 *
 * A run is a row of pages. A page's first slot holds a hash of its items and its offset, which is
 * checked before any of them is used. On a disk all runs lie in one file without a name, which the
 * kernel removes however the process ends. On a store each run is an object.
 */
#include "sort/sorter.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "store/path.h"
#include "store/staged.h"
#include "store/temp_file.h"
#include "txn/scratch.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdlib.h>
#include <sys/statfs.h>
#include <unistd.h>

#define FAN_IN ((size_t)128)
#define MAX_INSERTION_SORT 24

typedef struct {
    uint64_t offset, bytes; /* among all that was spilled */
    char *path;             /* on a store */
} run;

/* Sorted items in memory, and the run that has more of them, if any. */
typedef struct {
    const uint64_t *item, *end;
    uint64_t *page;
    run source;
    uint64_t loaded_bytes;
} cursor;

struct rec_sorter {
    rec_sorter_options options;
    size_t words; /* of an item */
    pthread_mutex_t mutex;
    rec_error failure;
    rec_charge charge, sink_charge;
    uint64_t *items;
    size_t count, capacity;

    const char *directory; /* set at the first spill */
    rec_txn *scratch;      /* on a store, it owns that directory */
    int fd;                /* -1 on a store */
    uint64_t *out_page;
    uint64_t spilled_bytes;
    run *runs;
    size_t run_count;

    bool reading;
    cursor cursors[FAN_IN];
    cursor *heap[FAN_IN]; /* those that have items; the least is at the top */
    size_t heap_count;
    bool top_is_taken;
};

static inline bool is_before(const uint64_t *a, const uint64_t *b, size_t words)
{
    size_t i = 0;
    while (i + 1 < words && a[i] == b[i])
        i++;
    return a[i] < b[i];
}

static inline void swap(uint64_t *a, uint64_t *b, size_t words)
{
    for (size_t i = 0; i < words; i++) {
        uint64_t kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/*
 * A radix sort in place, where qsort would take more memory. It deals the items into 256 buckets by
 * the first eight bits in which any differ, so no choice of keys makes it slow.
 */
static void sort(uint64_t *items, size_t count, size_t words)
{
    uint64_t *end = items + count * words, differing = 0;
    if (count <= MAX_INSERTION_SORT) {
        for (uint64_t *next = items; next < end; next += words)
            for (uint64_t *at = next; at > items && is_before(at, at - words, words); at -= words)
                swap(at, at - words, words);
        return;
    }
    size_t word = 0;
    for (; word < words && !differing; word += !differing)
        for (const uint64_t *at = items; at < end; at += words)
            differing |= at[word] ^ items[word];
    if (!differing)
        return;
    int shift = REC_MAX(56 - __builtin_clzll(differing), 0);
    size_t sizes[256] = {0};
    uint64_t *heads[256], *start = items;
    for (const uint64_t *at = items; at < end; at += words)
        sizes[at[word] >> shift & 255]++;
    for (size_t i = 0; i < 256; start += sizes[i++] * words)
        heads[i] = start;
    for (size_t i = 0; i < 256; items += sizes[i++] * words) {
        while (heads[i] < items + sizes[i] * words) {
            size_t bucket = heads[i][word] >> shift & 255;
            swap(heads[i], heads[bucket], words);
            heads[bucket] += words;
        }
        if (sizes[i] > 1)
            sort(items, sizes[i], words);
    }
}

/* Never the data's directory: that may be read-only, shared or a store. */
static const char *default_directory(void)
{
    const char *places[] = {getenv("TMPDIR"), "/var/tmp", "/tmp", "."};
    for (size_t i = 0; i < REC_COUNT(places); i++) {
        struct statfs system;
        if (places[i] && access(places[i], W_OK | X_OK) == 0 && statfs(places[i], &system) == 0 &&
            system.f_type != TMPFS_MAGIC && system.f_type != RAMFS_MAGIC)
            return places[i];
    }
    return NULL;
}

static rec_status open_directory(rec_sorter *self, rec_error *err)
{
    const char *temp = self->options.temp;
    if (temp && rec_path_is_url(temp))
        return rec_txn_begin_scratch(self->options.store, temp, &self->scratch, &self->directory,
                                     err);
    self->directory = temp ? temp : default_directory();
    if (!self->directory)
        return rec_fail(err, REC_LIMIT,
                        "none of $TMPDIR, /var/tmp, /tmp and . can be written and is on a disk");
    char *path;
    REC_TRY(rec_temp_file_create(self->directory, self->directory, 0600, &path, &self->fd, err));
    rec_status status = rec_store_remove(self->options.store, path, err);
    free(path);
    return status;
}

static size_t page_bytes(const rec_sorter *self)
{
    return self->capacity / FAN_IN * self->options.item_bytes;
}

static uint64_t page_hash(const uint64_t *page, size_t bytes, uint64_t offset)
{
    return rec_hash64(rec_view_of(page + 1, bytes - sizeof *page), offset);
}

static rec_status write_page(rec_sorter *self, rec_staged *object, size_t bytes, rec_error *err)
{
    rec_view page = rec_view_of(self->out_page, bytes);
    self->out_page[0] = page_hash(self->out_page, bytes, self->spilled_bytes);
    self->spilled_bytes += bytes;
    if (object)
        return rec_sink_write(rec_staged_sink(object), page, err);
    while (page.size > 0) {
        ssize_t written = write(self->fd, page.data, page.size);
        if (written < 0 && errno != EINTR)
            return rec_fail_errno(err, errno, "could not write to \"%s\"", self->directory);
        page = rec_view_from(page, (size_t)REC_MAX(written, 0));
    }
    return rec_cancel_check(err);
}

/* Leaves the cursor empty at the end of its run. */
static rec_status load_page(rec_sorter *self, cursor *from, rec_error *err)
{
    size_t bytes = REC_MIN(from->source.bytes - from->loaded_bytes, page_bytes(self));
    off_t offset = (off_t)(from->source.offset + from->loaded_bytes);
    rec_read_options range = {.offset = from->loaded_bytes, .length = bytes};
    if (bytes == 0)
        return REC_OK;
    if (from->source.path)
        REC_TRY(
            rec_store_read_range(self->options.store, from->source.path, &range, from->page, err));
    else if (pread(self->fd, from->page, bytes, offset) < 0)
        return rec_fail_errno(err, errno, "could not read from \"%s\"", self->directory);
    /* This also catches a short read. */
    if (from->page[0] != page_hash(from->page, bytes, (uint64_t)offset))
        return rec_fail(err, REC_IO, "what was written to \"%s\" came back changed",
                        self->directory);
    from->loaded_bytes += bytes;
    from->item = from->page + self->words;
    from->end = from->page + bytes / sizeof *from->page;
    /* Frees the disk for the next pass. A file system that cannot does so at the end. */
    if (!from->source.path && !self->reading && from->loaded_bytes == from->source.bytes)
        fallocate(self->fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)from->source.offset,
                  (off_t)from->source.bytes);
    return rec_cancel_check(err);
}

static void sift_down(rec_sorter *self, size_t at)
{
    cursor **heap = self->heap, *moved = heap[at];
    for (size_t child; (child = 2 * at + 1) < self->heap_count; at = child) {
        child += child + 1 < self->heap_count &&
                 is_before(heap[child + 1]->item, heap[child]->item, self->words);
        if (!is_before(heap[child]->item, moved->item, self->words))
            break;
        heap[at] = heap[child];
    }
    heap[at] = moved;
}

static void start_from_memory(rec_sorter *self)
{
    sort(self->items, self->count, self->words);
    self->cursors[0] = (cursor){.item = self->items, self->items + self->count * self->words};
    self->heap[0] = self->cursors;
    self->heap_count = self->count > 0;
    self->count = 0;
}

static rec_status start_from_runs(rec_sorter *self, size_t first, size_t count, rec_error *err)
{
    assert(count <= FAN_IN && self->count == 0 && self->heap_count == 0);
    for (size_t i = 0; i < count; i++) {
        self->cursors[i] = (cursor){.page = self->items + i * (page_bytes(self) / sizeof(uint64_t)),
                                    .source = self->runs[first + i]};
        self->heap[i] = &self->cursors[i];
        REC_TRY(load_page(self, self->heap[i], err));
    }
    for (self->heap_count = count; count-- > 0;)
        sift_down(self, count);
    return REC_OK;
}

/* A cursor moves on only at the next call, since that may overwrite the item that was lent. */
static rec_status take_least(rec_sorter *self, const void **item, rec_error *err)
{
    if (self->top_is_taken) {
        cursor *top = self->heap[0];
        if ((top->item += self->words) == top->end)
            REC_TRY(load_page(self, top, err));
        if (top->item == top->end)
            self->heap[0] = self->heap[--self->heap_count];
        sift_down(self, 0);
    }
    self->top_is_taken = self->heap_count > 0;
    *item = self->top_is_taken ? self->heap[0]->item : NULL;
    return REC_OK;
}

static rec_status write_pages(rec_sorter *self, rec_staged *object, rec_error *err)
{
    size_t item_bytes = self->options.item_bytes, used = item_bytes, full = page_bytes(self);
    const void *item;
    do {
        REC_TRY(take_least(self, &item, err));
        if (!item || used == full) {
            REC_TRY(write_page(self, object, used, err));
            used = item_bytes;
        }
        if (item)
            memcpy((uint8_t *)self->out_page + used, item, item_bytes);
        used += item_bytes;
    } while (item);
    return object ? rec_sink_finish(rec_staged_sink(object), err) : REC_OK;
}

/* Writes all that the cursors have, which is at most `most_bytes` in pages, as a new run. */
static rec_status write_run(rec_sorter *self, uint64_t most_bytes, rec_error *err)
{
    assert(self->heap_count > 0);
    run *new = REC_APPEND(self->runs, self->run_count);
    rec_staged *object = NULL;
    new->offset = self->spilled_bytes;
    if (self->fd < 0) {
        new->path = rec_format("%s/%s", self->directory, rec_random_id().text);
        rec_write_options to = {.path = new->path, .expected_bytes = most_bytes, .scratch = true};
        REC_TRY(rec_staged_create(self->options.store, &to, &object, err));
    }
    rec_status status = write_pages(self, object, err);
    if (status == REC_OK && object)
        status = rec_staged_publish(object, new->path, false, err);
    rec_staged_free(object);
    new->bytes = self->spilled_bytes - new->offset;
    return status;
}

static rec_status spill(rec_sorter *self, rec_error *err)
{
    if (self->run_count == 0) {
        REC_TRY(open_directory(self, err));
        self->out_page = rec_alloc(1, page_bytes(self));
    }
    start_from_memory(self);
    return write_run(self, (FAN_IN + 2) * page_bytes(self), err);
}

static rec_status start_reading(rec_sorter *self, rec_error *err)
{
    size_t first = 0;
    if (self->run_count == 0) {
        start_from_memory(self);
        return REC_OK;
    }
    REC_TRY(spill(self, err));
    while (self->run_count - first > FAN_IN) {
        size_t count = REC_MIN(self->run_count - first - FAN_IN + 1, FAN_IN);
        REC_TRY(start_from_runs(self, first, count, err));
        REC_TRY(write_run(self, self->runs[first + count].offset - self->runs[first].offset, err));
        first += count;
    }
    self->reading = true;
    return start_from_runs(self, first, self->run_count - first, err);
}

static void resize(rec_sorter *self, size_t capacity)
{
    self->capacity = capacity;
    rec_charge_buffer(&self->charge, capacity * self->options.item_bytes + page_bytes(self));
    self->items = rec_realloc(self->items, capacity, self->options.item_bytes);
}

/*
 * Grows by an eighth, if half its size then remains for the windows and tables of files yet to
 * come. The first spill fixes the size, and with it that of a page.
 */
static rec_status make_room(rec_sorter *self, rec_error *err)
{
    if (self->run_count > 0 || rec_budget_left() < self->charge.bytes / 16 * 11)
        return spill(self, err);
    resize(self, self->capacity + self->capacity / 8);
    return REC_OK;
}

rec_sorter *rec_sorter_new(const rec_sorter_options *options)
{
    assert(options->item_bytes > 0 && options->item_bytes % sizeof(uint64_t) == 0);
    rec_sorter *self = rec_alloc(1, sizeof *self);
    rec_store_traits traits;
    rec_error ignored = {0}; /* a place that cannot be used fails only if it is needed */
    self->options = *options;
    self->words = options->item_bytes / sizeof(uint64_t);
    self->fd = -1;
    pthread_mutex_init(&self->mutex, NULL);
    if (options->temp && rec_path_is_url(options->temp) &&
        rec_store_get_traits(options->store, options->temp, &traits, &ignored) == REC_OK)
        rec_charge_buffer(&self->sink_charge, traits.min_sink_bytes);
    /* A page needs a slot for its hash, and one for an item. */
    resize(self, REC_MAX(options->least_bytes / options->item_bytes, 2 * FAN_IN));
    return self;
}

/* Only spilling can fail, and the user may not know that it goes on. */
static rec_status pass_on_failure(const rec_sorter *self, rec_error *err)
{
    if (self->failure.status == REC_OK)
        return REC_OK;
    rec_error told = self->failure;
    told.hint[0] = '\0';
    if (told.status != REC_CANCELLED) {
        rec_error_prefix(&told, "sorting needs scratch space");
        rec_hint(&told, "name another place with --temp DIR, or raise --memory");
    }
    return rec_error_copy(err, &told);
}

rec_status rec_sorter_add(rec_sorter *self, const void *items, size_t count, rec_error *err)
{
    const uint64_t *next = items;
    /* A spill is every thread's work, so it goes on even if this one's own is abandoned. */
    const rec_cancel_scope *scope = rec_cancel_scope_current();
    rec_cancel_scope_enter(NULL);
    pthread_mutex_lock(&self->mutex);
    assert(!self->reading);
    /* Room is made only for an item that is at hand, so the last run is never empty. */
    while (count > 0 && self->failure.status == REC_OK &&
           (self->count < self->capacity || make_room(self, &self->failure) == REC_OK)) {
        size_t taken = REC_MIN(count, self->capacity - self->count);
        memcpy(self->items + self->count * self->words, next, taken * self->options.item_bytes);
        self->count += taken;
        next += taken * self->words;
        count -= taken;
    }
    rec_status status = pass_on_failure(self, err);
    pthread_mutex_unlock(&self->mutex);
    rec_cancel_scope_enter(scope);
    return status;
}

rec_status rec_sorter_next(rec_sorter *self, const void **item, rec_error *err)
{
    rec_error *failure = &self->failure;
    *item = NULL;
    if (failure->status == REC_OK && (self->reading || start_reading(self, failure) == REC_OK))
        take_least(self, item, failure);
    self->reading = true;
    return pass_on_failure(self, err);
}

void rec_sorter_free(rec_sorter *self)
{
    if (!self)
        return;
    if (self->fd >= 0)
        close(self->fd);
    for (size_t i = 0; i < self->run_count; i++)
        free(self->runs[i].path);
    rec_txn_free(self->scratch);
    free(self->runs);
    free(self->out_page);
    free(self->items);
    rec_charge_free(&self->charge);
    rec_charge_free(&self->sink_charge);
    pthread_mutex_destroy(&self->mutex);
    free(self);
}
