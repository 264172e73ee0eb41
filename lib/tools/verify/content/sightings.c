#include "tools/verify/content/sightings.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "store/path.h"
#include "txn/scratch.h"

#include <pthread.h>
#include <stdlib.h>

#define BUCKET_BITS 10
#define BUCKETS (1U << BUCKET_BITS)
#define LOAD_COUNT 16384

/* A sorted scratch file. Bucket B, by the top bits of identities, is from starts[B] to the next. */
typedef struct {
    char *path;
    size_t starts[BUCKETS + 1];
} run_file;

struct rec_sightings {
    rec_sightings_options options;
    size_t capacity;
    rec_txn *scratch_owner;
    const char *scratch;

    pthread_mutex_t mutex;
    rec_sighting *items;
    size_t count;
    uint64_t first, last; /* the range, of identity.high */
    bool spills;          /* true only in the first round */
    run_file *runs;
    size_t run_count;
};

rec_sightings *rec_sightings_new(const rec_sightings_options *options)
{
    rec_sightings *table = rec_alloc(1, sizeof *table);
    table->options = *options;
    table->capacity = REC_MAX(options->memory_bytes / sizeof(rec_sighting), LOAD_COUNT);
    /* Pages that are never touched cost nothing. */
    table->items = rec_alloc_pages(table->capacity * sizeof(rec_sighting));
    table->last = UINT64_MAX;
    table->spills = options->temp != NULL;
    pthread_mutex_init(&table->mutex, NULL);
    return table;
}

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_sides(const rec_sighting *a, const rec_sighting *b, const uint32_t *sides)
{
    if (a->identity.high != b->identity.high)
        return compare_numbers(a->identity.high, b->identity.high);
    if (a->identity.low != b->identity.low)
        return compare_numbers(a->identity.low, b->identity.low);
    return compare_numbers(sides[a->file], sides[b->file]);
}

static int compare(const rec_sighting *a, const rec_sighting *b, const uint32_t *sides)
{
    int order = compare_sides(a, b, sides);
    if (order != 0)
        return order;
    return a->file != b->file ? compare_numbers(a->file, b->file)
                              : compare_numbers(a->offset, b->offset);
}

static void swap(rec_sighting *a, rec_sighting *b)
{
    rec_sighting kept = *a;
    *a = *b;
    *b = kept;
}

/* qsort would allocate two fifths of the table again, so this is a quicksort in place. */
static void sort(rec_sighting *items, size_t count, const uint32_t *sides)
{
    while (count > 1) {
        swap(&items[0], &items[rec_mix64(count ^ items[0].offset) % count]);
        size_t below = 0;
        for (size_t i = 1; i < count; i++) {
            bool is_below = compare(&items[i], &items[0], sides) < 0;
            swap(&items[below + 1], &items[i]);
            below += is_below;
        }
        swap(&items[0], &items[below]);
        size_t above = count - below - 1;
        sort(below < above ? items : items + below + 1, REC_MIN(below, above), sides);
        items = below < above ? items + below + 1 : items;
        count = REC_MAX(below, above);
    }
}

/* Sorts, and folds a flood of one identity into few entries. */
static void compact(rec_sightings *table)
{
    rec_sighting *items = table->items;
    size_t kept = 0, alike = 0;
    sort(items, table->count, table->options.sides);
    for (size_t i = 0; i < table->count; i++) {
        bool same =
            kept > 0 && compare_sides(&items[kept - 1], &items[i], table->options.sides) == 0;
        alike = same ? alike + 1 : 1;
        if (alike > table->options.placed && items[i].file == items[kept - 1].file &&
            items[i].weight <= UINT32_MAX - items[kept - 1].weight)
            items[kept - 1].weight += items[i].weight;
        else
            items[kept++] = items[i];
    }
    table->count = kept;
}

static size_t bucket_of(uint64_t high)
{
    return (size_t)(high >> (64 - BUCKET_BITS));
}

/* The user's directory is made apart from the transaction, and so outlasts it. */
static rec_status open_scratch(rec_sightings *table, rec_error *err)
{
    const char *temp = table->options.temp;
    if (!rec_path_is_url(temp))
        REC_TRY(rec_directory_make(temp, err));
    return rec_txn_begin_scratch(table->options.store, temp, &table->scratch_owner, &table->scratch,
                                 err);
}

static rec_status spill(rec_sightings *table, rec_error *err)
{
    if (!table->scratch_owner)
        REC_TRY(open_scratch(table, err));
    run_file *run = REC_APPEND(table->runs, table->run_count);
    run->path = rec_format("%s/%zu", table->scratch, table->run_count);
    for (size_t i = 0; i < table->count; i++)
        run->starts[bucket_of(table->items[i].identity.high) + 1]++;
    for (size_t bucket = 0; bucket < BUCKETS; bucket++)
        run->starts[bucket + 1] += run->starts[bucket];

    rec_view bytes = rec_view_of(table->items, table->count * sizeof(rec_sighting));
    rec_write_options options = {.path = run->path, .expected_bytes = bytes.size, .scratch = true};
    rec_staged *staged = NULL;
    table->count = 0;
    rec_status status = rec_staged_create(table->options.store, &options, &staged, err);
    if (status == REC_OK)
        status = rec_sink_write(rec_staged_sink(staged), bytes, err);
    if (status == REC_OK)
        status = rec_sink_finish(rec_staged_sink(staged), err);
    if (status == REC_OK)
        status = rec_staged_publish(staged, run->path, false, err);
    rec_staged_free(staged);
    return status;
}

static rec_status make_room(rec_sightings *table, rec_error *err)
{
    size_t goal = table->capacity / 4 * 3;
    compact(table);
    if (table->count <= goal)
        return REC_OK;
    if (table->spills)
        return spill(table, err);
    uint64_t excluded = table->items[goal].identity.high;
    if (excluded == table->items[0].identity.high) {
        rec_error_set(err, REC_LIMIT, "one record is in too many places to list in memory");
        return rec_hint(err, "raise --memory");
    }
    table->last = excluded - 1;
    while (table->items[table->count - 1].identity.high > table->last)
        table->count--;
    return REC_OK;
}

rec_status rec_sightings_add(rec_sightings *table, const rec_sighting *items, size_t count,
                             rec_error *err)
{
    rec_status status = REC_OK;
    pthread_mutex_lock(&table->mutex);
    for (size_t i = 0; i < count; i++) {
        if (table->count == table->capacity && (status = make_room(table, err)) != REC_OK)
            break;
        if (items[i].identity.high >= table->first && items[i].identity.high <= table->last)
            table->items[table->count++] = items[i];
    }
    pthread_mutex_unlock(&table->mutex);
    return status;
}

static rec_status load_run(rec_sightings *table, const run_file *run, rec_sighting *buffer,
                           rec_error *err)
{
    size_t at = run->starts[bucket_of(table->first)], end;
    for (; at < (end = run->starts[bucket_of(table->last) + 1]); at += LOAD_COUNT) {
        size_t count = REC_MIN(end - at, LOAD_COUNT);
        rec_read_options range = {.offset = at * sizeof *buffer, .length = count * sizeof *buffer};
        REC_TRY(rec_store_read_range(table->options.store, run->path, &range, buffer, err));
        REC_TRY(rec_sightings_add(table, buffer, count, err));
    }
    return REC_OK;
}

/* The sizes of the buckets are known, so the range is chosen to fit. */
static rec_status load_range(rec_sightings *table, rec_error *err)
{
    size_t bucket = bucket_of(table->first);
    for (size_t total = 0; bucket < BUCKETS; bucket++) {
        for (size_t i = 0; i < table->run_count; i++)
            total += table->runs[i].starts[bucket + 1] - table->runs[i].starts[bucket];
        if (total > table->capacity && bucket > bucket_of(table->first))
            break;
    }
    table->last = ((uint64_t)bucket << (64 - BUCKET_BITS)) - 1;
    rec_sighting *buffer = rec_alloc(LOAD_COUNT, sizeof *buffer);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < table->run_count; i++)
        status = load_run(table, &table->runs[i], buffer, err);
    free(buffer);
    return status;
}

rec_status rec_sightings_sort(rec_sightings *table, const rec_sighting **items, size_t *count,
                              rec_error *err)
{
    if (table->spills && table->run_count > 0) {
        compact(table);
        REC_TRY(spill(table, err));
    }
    table->spills = false;
    if (table->run_count > 0)
        REC_TRY(load_range(table, err));
    compact(table);
    *items = table->items;
    *count = table->count;
    return rec_cancel_check(err);
}

bool rec_sightings_next_range(rec_sightings *table, bool *must_add)
{
    if (table->last == UINT64_MAX)
        return false;
    /* Identities are spread evenly, so the last round tells how wide a range nearly fills it. */
    double width = (double)(table->last - table->first) * 0.95 * (double)table->capacity /
                   (double)REC_MAX(table->count, 1);
    table->first = table->last + 1;
    table->last = width < (double)(UINT64_MAX - table->first) * 0.999
                      ? table->first + (uint64_t)width
                      : UINT64_MAX;
    table->count = 0;
    *must_add = table->run_count == 0;
    return true;
}

void rec_sightings_free(rec_sightings *table)
{
    if (!table)
        return;
    rec_txn_free(table->scratch_owner);
    for (size_t i = 0; i < table->run_count; i++)
        free(table->runs[i].path);
    free(table->runs);
    free(table->items);
    pthread_mutex_destroy(&table->mutex);
    free(table);
}
