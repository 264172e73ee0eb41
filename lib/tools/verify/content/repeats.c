#include "tools/verify/content/repeats.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "read/scan.h"
#include "store/path.h"
#include "stream/fan_out.h"

#include <inttypes.h>
#include <stdlib.h>

#define PENDING_COUNT 512
#define USUALLY_LISTED 100

typedef struct {
    rec_identifier *identifier;
    rec_example example; /* for reading again */
    size_t count;
    rec_sighting pending[PENDING_COUNT];
} worker_state;

typedef struct {
    uint64_t record, offset;
    uint32_t file;
} location;

typedef struct {
    location again, first;
} repeat;

/* All repeats of one kind: how many each file has, and the first of them in order of place. */
typedef struct {
    uint64_t *totals;
    repeat *listed; /* grows to twice the number that is wanted, and is then cut back */
    size_t count;
} repeat_list;

struct rec_repeats {
    const rec_context *context;
    const rec_datasets *datasets;
    rec_repeats_options options;
    rec_strings keys;
    const rec_input **files;
    uint32_t *sides; /* all 0 unless leaks are looked for */
    size_t file_count;
    size_t most_listed;
    rec_sightings *table;
    worker_state *workers;
    unsigned worker_count;
    repeat_list duplicates, leaks;
};

/* A backslash keeps a comma in a key's name. */
static rec_status parse_keys(const char *text, rec_strings *keys, rec_error *err)
{
    rec_buf key = {0};
    for (const char *at = text; *text; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] == ',';
            rec_buf_add_byte(&key, (uint8_t)*at);
            continue;
        }
        if (key.size == 0)
            return rec_fail(err, REC_USAGE, "the list of keys \"%s\" has an empty one", text);
        rec_strings_take(keys, rec_buf_take_text(&key));
        if (!*at)
            break;
    }
    return REC_OK;
}

static void list_files(rec_repeats *self)
{
    const rec_datasets *datasets = self->datasets;
    for (size_t d = 0; d < datasets->count; d++) {
        for (size_t f = 0; f < datasets->items[d].count; f++)
            *REC_APPEND(self->files, self->file_count) = &datasets->items[d].files[f];
    }
    self->sides = rec_alloc(self->file_count, sizeof *self->sides);
    for (size_t i = 0; self->options.sides && i < self->file_count; i++)
        self->sides[i] = self->options.sides->of_file[i];
    self->duplicates.totals = rec_alloc(self->file_count, sizeof(uint64_t));
    self->leaks.totals = rec_alloc(self->file_count, sizeof(uint64_t));
}

/* The lists may take half of the memory. Returns what is left for the table. */
static size_t share_memory(rec_repeats *self)
{
    const rec_repeats_options *options = &self->options;
    /* A list holds twice its length, and qsort takes as much again. */
    size_t bytes_each = (options->unique && options->sides ? 6 : 4) * sizeof(repeat);
    size_t wanted =
        (size_t)REC_MIN(options->wanted_findings, options->memory_bytes / 2 / bytes_each);
    self->most_listed = REC_MAX(wanted, USUALLY_LISTED);
    return options->memory_bytes - wanted * bytes_each;
}

rec_status rec_repeats_new(const rec_context *context, const rec_datasets *datasets,
                           const rec_repeats_options *options, unsigned workers,
                           rec_repeats **repeats, rec_error *err)
{
    rec_repeats *self = *repeats = rec_alloc(1, sizeof *self);
    self->context = context;
    self->datasets = datasets;
    self->options = *options;
    REC_TRY(parse_keys(options->key, &self->keys, err));
    list_files(self);
    size_t table_bytes = share_memory(self);
    /* The original and those that are listed keep their places, and one more counts the rest. */
    self->table = rec_sightings_new(&(rec_sightings_options){
        self->sides, self->most_listed + 2, table_bytes, context->output, options->temp});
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
                           rec_example *example, const char **lacked, rec_error *err)
{
    worker_state *state = &self->workers[worker];
    rec_sighting *sighting = &state->pending[state->count];
    *sighting = (rec_sighting){{0}, record->record, record->offset, (uint32_t)file, 1};
    *lacked = rec_identify(state->identifier, rec_frame_payload(record->bytes.data), example,
                           &self->keys, &sighting->identity);
    state->count += !*lacked;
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
            const char *lacked;
            bool parsed = rec_example_parse(example, rec_frame_payload(record.bytes.data));
            status =
                rec_repeats_add(self, worker, file, &record, parsed ? example : NULL, &lacked, err);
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

static int compare_places(const void *left, const void *right)
{
    const location *a = &((const repeat *)left)->again, *b = &((const repeat *)right)->again;
    if (a->file != b->file)
        return a->file < b->file ? -1 : 1;
    return (a->offset > b->offset) - (a->offset < b->offset);
}

static void cut_back(const rec_repeats *self, repeat_list *list)
{
    if (list->count > 0)
        qsort(list->listed, list->count, sizeof *list->listed, compare_places);
    list->count = REC_MIN(list->count, self->most_listed);
}

static void list_repeat(const rec_repeats *self, repeat_list *list, const rec_sighting *again,
                        const rec_sighting *first)
{
    /* Pages that are never touched cost nothing. */
    if (!list->listed)
        list->listed = rec_alloc_pages(2 * self->most_listed * sizeof *list->listed);
    list->totals[again->file] += again->weight;
    list->listed[list->count++] = (repeat){{again->record, again->offset, again->file},
                                           {first->record, first->offset, first->file}};
    if (list->count == 2 * self->most_listed)
        cut_back(self, list);
}

static void find_repeats(rec_repeats *self, const rec_sighting *items, size_t count)
{
    for (size_t first = 0, i = 1; i < count; i++) {
        if (memcmp(&items[i].identity, &items[first].identity, sizeof(rec_identity)) != 0)
            first = i;
        else if (self->sides[items[i].file] != self->sides[items[first].file])
            list_repeat(self, &self->leaks, &items[i], &items[first]);
        else if (self->options.unique)
            list_repeat(self, &self->duplicates, &items[i], &items[first]);
    }
}

static const char *side_of(const rec_repeats *self, uint32_t file)
{
    return (const char *)self->options.sides->names.items[self->sides[file]].data;
}

static void describe_repeat(const rec_repeats *self, const repeat *found, rec_finding_id id,
                            rec_finding *finding)
{
    const location *again = &found->again, *first = &found->first;
    rec_buf text = {0};
    if (self->keys.count > 0)
        rec_buf_printf(&text, "it has the same \"%s\" as", self->options.key);
    else
        rec_buf_add_text(&text, "it equals");
    rec_buf_printf(&text, " record %" PRIu64 " at byte %" PRIu64 " of \"%s\"", first->record,
                   first->offset, self->files[first->file]->path);
    if (id == REC_FINDING_LEAK)
        rec_buf_printf(&text, ", so it is in both %s and %s", side_of(self, first->file),
                       side_of(self, again->file));
    rec_finding_init(finding, id, self->files[again->file]->path, "%s", rec_buf_text(&text));
    rec_finding_set_key(finding, rec_view_text(self->options.key));
    finding->record = again->record;
    finding->offset = again->offset;
    rec_buf_free(&text);
}

static void describe_rest(const rec_repeats *self, size_t file, rec_finding_id id, uint64_t count,
                          uint64_t total, rec_finding *finding)
{
    rec_finding_init(finding, id, self->files[file]->path,
                     "%" PRIu64 " more in this file %s not listed, of %" PRIu64 " in all", count,
                     count == 1 ? "is" : "are", total);
    rec_finding_set_key(finding, rec_view_text(self->options.key));
    rec_finding_hint(finding, REC_HINT_LIST_ALL ", as far as --memory allows");
    finding->count = count;
}

static void emit_list(const rec_repeats *self, const repeat_list *list, rec_finding_id id,
                      rec_emit_late_fn *emit, void *context)
{
    uint64_t total = 0;
    for (size_t file = 0; file < self->file_count; file++)
        total += list->totals[file];
    rec_finding finding;
    for (size_t file = 0, next = 0; file < self->file_count; file++) {
        uint64_t rest = list->totals[file];
        for (; next < list->count && list->listed[next].again.file == file; next++, rest--) {
            describe_repeat(self, &list->listed[next], id, &finding);
            emit(context, file, &finding);
        }
        if (rest > 0) {
            describe_rest(self, file, id, rest, total, &finding);
            emit(context, file, &finding);
        }
    }
}

rec_status rec_repeats_finish(rec_repeats *self, rec_emit_late_fn *emit, void *context,
                              rec_error *err)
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
    cut_back(self, &self->duplicates);
    cut_back(self, &self->leaks);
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
    rec_strings_free(&self->keys);
    free(self->duplicates.totals);
    free(self->duplicates.listed);
    free(self->leaks.totals);
    free(self->leaks.listed);
    free(self->workers);
    free(self->sides);
    free(self->files);
    free(self);
}
