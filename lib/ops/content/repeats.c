#include "ops/content/repeats.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "ops/fan_out.h"
#include "ops/scan/scan.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

#define PENDING_COUNT 512
#define LISTED 100
_Static_assert(LISTED < REC_PLACED_SIGHTINGS, "those that are listed must have kept their places");

typedef struct {
    rec_identifier *identifier;
    rec_example example; /* for reading again */
    size_t count;
    rec_sighting pending[PENDING_COUNT];
} worker_state;

typedef struct {
    rec_sighting again, first;
} repeat;

/* All repeats of one kind: how many, and the first of them in order of place. */
typedef struct {
    uint64_t total;
    size_t count;
    repeat listed[LISTED + 1];
} repeat_list;

struct rec_repeats {
    const rec_context *context;
    const rec_datasets *datasets;
    rec_repeats_options options;
    const rec_input **files;
    uint32_t *sides;
    size_t file_count;
    char *scratch;
    rec_sightings *table;
    worker_state *workers;
    unsigned worker_count;
    repeat_list duplicates, leaks;
};

/*
 * Each set and each split is a side, and so is a single file; but among several arguments, the
 * single files of one argument are one side, as in `train/ test/`. Returns how many there are.
 */
static uint32_t choose_sides(rec_repeats *self)
{
    const rec_datasets *datasets = self->datasets;
    uint32_t count = 0, loose_side = 0;
    size_t loose_argument = SIZE_MAX, side_count = 0;
    for (size_t d = 0; d < datasets->count; d++) {
        const rec_dataset *dataset = &datasets->items[d];
        bool loose = datasets->items[0].argument != datasets->items[datasets->count - 1].argument &&
                     !dataset->set.is_set && !dataset->tfds_split;
        uint32_t side = loose && dataset->argument == loose_argument ? loose_side : count++;
        if (loose) {
            loose_argument = dataset->argument;
            loose_side = side;
        }
        for (size_t f = 0; f < dataset->count; f++) {
            *REC_APPEND(self->files, self->file_count) = &dataset->files[f];
            *REC_APPEND(self->sides, side_count) = side;
        }
    }
    return count;
}

rec_status rec_repeats_new(const rec_context *context, const rec_datasets *datasets,
                           const rec_repeats_options *options, unsigned workers,
                           rec_repeats **repeats, rec_error *err)
{
    rec_repeats *self = *repeats = rec_alloc(1, sizeof *self);
    self->context = context;
    self->datasets = datasets;
    self->options = *options;
    if (choose_sides(self) < 2 && options->disjoint) {
        rec_error_set(err, REC_USAGE, "--disjoint compares datasets or splits, and found only one");
        return rec_hint(err, "name two or more, or use --unique to find duplicates in one");
    }
    if (options->temp) {
        char *name = rec_format("rec-verify-%s", rec_random_id().text);
        self->scratch = rec_path_join(options->temp, name);
        free(name);
    }
    self->table = rec_sightings_new(&(rec_sightings_options){
        self->sides, options->memory_bytes, context->output, context->observer, self->scratch});
    self->workers = rec_alloc(workers, sizeof *self->workers);
    for (; self->worker_count < workers; self->worker_count++)
        self->workers[self->worker_count].identifier = rec_identifier_new();
    return REC_OK;
}

static rec_status flush(rec_repeats *self, worker_state *worker, rec_error *err)
{
    size_t count = worker->count;
    worker->count = 0;
    return rec_sightings_add(self->table, worker->pending, count, err);
}

rec_status rec_repeats_add(rec_repeats *self, unsigned worker, size_t file, const rec_batch *record,
                           rec_example *example, bool *has_key, rec_error *err)
{
    worker_state *state = &self->workers[worker];
    rec_sighting *sighting = &state->pending[state->count];
    *sighting = (rec_sighting){{0}, record->record, record->offset, (uint32_t)file, 1};
    *has_key = rec_identify(state->identifier, rec_frame_payload(record->bytes.data), example,
                            self->options.key, &sighting->identity);
    state->count += *has_key;
    return state->count == PENDING_COUNT ? flush(self, state, err) : REC_OK;
}

/* Damage was reported in the first reading, and is passed over here. */
static rec_status add_file(void *context, size_t file, unsigned worker, rec_error *err)
{
    rec_repeats *self = context;
    rec_example *example = &self->workers[worker].example;
    rec_scan_options options = {.whole_bytes = REC_MAX_EXAMPLE_BYTES, .count_progress = true};
    rec_scan *scan = NULL;
    rec_scan_event event = {0};
    rec_status status = rec_scan_open(self->context, self->files[file], &options, NULL, &scan, err);
    while (status == REC_OK && (status = rec_scan_next(scan, &event, err)) == REC_OK &&
           (event.finding || event.batch.bytes.size > 0)) {
        while (status == REC_OK && !event.batch.fragment && event.batch.count > 0) {
            rec_batch record = rec_batch_take_one(&event.batch);
            bool has_key, parsed = rec_example_parse(example, rec_frame_payload(record.bytes.data));
            status = rec_repeats_add(self, worker, file, &record, parsed ? example : NULL, &has_key,
                                     err);
        }
    }
    rec_scan_free(scan);
    return status;
}

static rec_status read_again(rec_repeats *self, unsigned round, rec_error *err)
{
    const rec_context *context = self->context;
    uint64_t bytes = rec_datasets_stored_bytes(self->datasets);
    if (bytes == REC_UNKNOWN) {
        rec_error_set(err, REC_LIMIT,
                      "there are too many records to compare in memory, and a "
                      "stream cannot be read again");
        return rec_hint(err, "raise --memory, or name a scratch directory with --temp");
    }
    if (round == 1)
        rec_log(context->observer, REC_LOG_NOTE,
                "the records do not fit in memory, so they are compared over several readings; "
                "more --memory, or --temp DIR, would be faster");
    rec_progress_phase(context->observer, "comparing", bytes);
    return rec_parallel_for(self->file_count, self->worker_count, add_file, self, err);
}

static bool is_before(const rec_sighting *a, const rec_sighting *b)
{
    return a->file != b->file ? a->file < b->file : a->offset < b->offset;
}

static void list_repeat(repeat_list *list, const rec_sighting *again, const rec_sighting *first)
{
    size_t at = list->count;
    list->total += again->weight;
    for (; at > 0 && is_before(again, &list->listed[at - 1].again); at--)
        list->listed[at] = list->listed[at - 1];
    list->listed[at] = (repeat){*again, *first};
    list->count = REC_MIN(list->count + 1, LISTED);
}

static void find_repeats(rec_repeats *self, const rec_sighting *items, size_t count)
{
    for (size_t first = 0, i = 1; i < count; i++) {
        if (memcmp(&items[i].identity, &items[first].identity, sizeof(rec_identity)) != 0)
            first = i;
        else if (self->options.disjoint &&
                 self->sides[items[i].file] != self->sides[items[first].file])
            list_repeat(&self->leaks, &items[i], &items[first]);
        else if (self->options.unique)
            list_repeat(&self->duplicates, &items[i], &items[first]);
    }
}

static void emit_list(const rec_repeats *self, const repeat_list *list, rec_finding_id id,
                      rec_emit_fn *emit, void *context)
{
    const char *key = self->options.key;
    char *what = *key ? rec_format("has the same \"%s\" as", key) : rec_strdup("equals");
    rec_finding finding;
    for (size_t i = 0; i < list->count; i++) {
        const rec_sighting *again = &list->listed[i].again, *first = &list->listed[i].first;
        rec_finding_init(&finding, id, self->files[again->file]->path,
                         "it %s record %" PRIu64 " at byte %" PRIu64 " of \"%s\"", what,
                         first->record, first->offset, self->files[first->file]->path);
        rec_finding_set_key(&finding, rec_view_text(key));
        finding.record = again->record;
        finding.offset = again->offset;
        emit(context, &finding);
    }
    if (list->total > list->count) {
        rec_finding_init(&finding, id, self->files[list->listed[list->count - 1].again.file]->path,
                         "%" PRIu64 " more here and in later files are not listed, of %" PRIu64
                         " in all",
                         list->total - list->count, list->total);
        rec_finding_set_key(&finding, rec_view_text(key));
        emit(context, &finding);
    }
    free(what);
}

rec_status rec_repeats_finish(rec_repeats *self, rec_emit_fn *emit, void *context, rec_error *err)
{
    unsigned round = 0;
    bool must_add = false;
    do {
        const rec_sighting *items;
        size_t count;
        if (must_add)
            REC_TRY(read_again(self, ++round, err));
        for (unsigned i = 0; i < self->worker_count; i++)
            REC_TRY(flush(self, &self->workers[i], err));
        REC_TRY(rec_sightings_sort(self->table, &items, &count, err));
        find_repeats(self, items, count);
    } while (rec_sightings_next_range(self->table, &must_add));
    emit_list(self, &self->duplicates, REC_FINDING_DUPLICATE, emit, context);
    emit_list(self, &self->leaks, REC_FINDING_LEAK, emit, context);
    return REC_OK;
}

void rec_repeats_free(rec_repeats *self)
{
    if (!self)
        return;
    for (unsigned i = 0; i < self->worker_count; i++) {
        rec_identifier_free(self->workers[i].identifier);
        rec_example_free(&self->workers[i].example);
    }
    rec_sightings_free(self->table);
    free(self->workers);
    free(self->scratch);
    free(self->sides);
    free(self->files);
    free(self);
}
