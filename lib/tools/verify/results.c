#include "tools/verify/results.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/names.h"
#include "tools/verify/check.h"

#include <pthread.h>
#include <stdlib.h>

/* A fixed 1 MiB at any -j. A charge would make refusals depend on which thread is ahead. */
#define MAX_HELD_FINDINGS 256
#define LOOK_EVERY_MS 50

typedef struct {
    rec_place place;
    const rec_dataset_finding **foretold; /* those of its dataset's findings that are about it */
    size_t foretold_count;
    rec_finding *held;
    size_t held_count;
    bool finished;
    bool in_doubt; /* it has damage that may be the machine's */
    uint64_t errors, warnings;
    rec_file_outcome outcome;
} entry;

struct rec_verify_results {
    const rec_datasets *datasets;
    const rec_verify_options *options;
    entry *files;
    size_t count;
    rec_charge charge;

    /* The listener is called under the mutex, which is what keeps its calls in order. */
    pthread_mutex_t mutex;
    pthread_cond_t advanced;
    size_t head;            /* the first file that is not yet reported */
    size_t judged;          /* the first that has no verdict yet */
    size_t datasets_opened; /* whose own findings are reported */
    size_t held_count;
    bool dataset_may_hold_records; /* the one that `head` is in */
    rec_verify_summary summary;
};

rec_verify_results *rec_verify_results_new(const rec_datasets *datasets,
                                           const rec_verify_options *options)
{
    rec_verify_results *results = rec_alloc(1, sizeof *results);
    results->datasets = datasets;
    results->options = options;
    results->summary = (rec_verify_summary){.complete = !options->quick,
                                            .unchecked = datasets->unchecked,
                                            .unchecked_files = datasets->unchecked_count};
    for (size_t i = 0; i < datasets->unchecked_count; i++)
        results->summary.unchecked_bytes += datasets->unchecked[i].size;
    pthread_mutex_init(&results->mutex, NULL);
    pthread_cond_init(&results->advanced, NULL);
    for (size_t d = 0; d < datasets->count; d++) {
        const rec_dataset *dataset = &datasets->items[d];
        for (size_t f = 0; f < dataset->count; f++) {
            rec_place place = {dataset, &dataset->files[f], d, results->count};
            REC_APPEND(results->files, results->count)->place = place;
        }
    }
    rec_charge_buffer(&results->charge, results->count * sizeof(entry));
    return results;
}

void rec_verify_results_free(rec_verify_results *results)
{
    for (size_t i = 0; i < results->count; i++) {
        free(results->files[i].foretold);
        free(results->files[i].held);
        rec_file_outcome_free(&results->files[i].outcome);
    }
    pthread_mutex_destroy(&results->mutex);
    pthread_cond_destroy(&results->advanced);
    rec_charge_free(&results->charge);
    free(results->files);
    free(results);
}

size_t rec_verify_results_file_count(const rec_verify_results *results)
{
    return results->count;
}

const rec_place *rec_verify_results_place(const rec_verify_results *results, size_t file)
{
    return &results->files[file].place;
}

const rec_file_outcome *rec_verify_results_outcome(const rec_verify_results *results, size_t file)
{
    return &results->files[file].outcome;
}

const rec_verify_summary *rec_verify_results_summary(const rec_verify_results *results)
{
    return &results->summary;
}

void rec_verify_count(rec_verify_summary *summary, const rec_finding *finding)
{
    *(finding->warning ? &summary->warnings : &summary->errors) += rec_finding_count(finding);
    if (finding->id == REC_FINDING_UNSTABLE_READ)
        summary->unstable = true;
    else if (finding->id == REC_FINDING_UNREADABLE || finding->id == REC_FINDING_FILE_CHANGED ||
             finding->id == REC_FINDING_UNCHECKED)
        summary->unfinished = true;
    else if (!finding->warning)
        summary->damaged = true;
    summary->complete = summary->complete && !summary->unfinished;
}

rec_status rec_verify_verdict(const rec_verify_summary *summary, bool strict)
{
    if (summary->damaged || (strict && summary->warnings > 0))
        return REC_BAD_DATA;
    return summary->unfinished ? REC_IO : summary->unstable ? REC_UNSTABLE : REC_OK;
}

/* `file` is the one that the finding counts against, or NULL. */
static void report(rec_verify_results *results, const rec_place *place, entry *file,
                   const rec_finding *finding)
{
    if (file)
        *(finding->warning ? &file->warnings : &file->errors) += rec_finding_count(finding);
    if (file && strcmp(finding->verdict, "open") == 0) {
        /* Whom it blames is settled when the file is closed. */
        file->in_doubt = true;
        results->summary.errors++;
    } else {
        rec_verify_count(&results->summary, finding);
    }
    results->options->listener->finding(results->options->listener, place, finding);
}

/* A dataset's files start at `head`. A finding about one of them waits for that file's turn. */
static void open_dataset(rec_verify_results *results, size_t index)
{
    const rec_dataset *dataset = &results->datasets->items[index];
    rec_place place = {.dataset = dataset, .dataset_index = index};
    rec_names paths = {0};
    for (size_t i = 0; i < dataset->count && dataset->finding_count > 0; i++)
        rec_names_add(&paths, rec_view_text(dataset->files[i].path));
    for (size_t i = 0; i < dataset->finding_count; i++) {
        const rec_dataset_finding *finding = &dataset->findings[i];
        size_t number = rec_names_find(&paths, rec_view_text(finding->file));
        if (finding->id == REC_FINDING_EMPTY && results->options->allow_empty)
            continue;
        if (number == REC_NAME_ABSENT) {
            rec_finding whole = rec_dataset_finding_expand(finding);
            report(results, &place, NULL, &whole);
        } else {
            entry *file = &results->files[results->head + number];
            *REC_APPEND(file->foretold, file->foretold_count) = finding;
        }
    }
    rec_names_free(&paths);
    results->dataset_may_hold_records = dataset->partial || dataset->finding_count > 0;
}

/* Reports all that precedes what the first unfinished file is still to find. */
static void open_head(rec_verify_results *results)
{
    entry *file = results->head < results->count ? &results->files[results->head] : NULL;
    size_t datasets = file ? file->place.dataset_index + 1 : results->datasets->count;
    while (results->datasets_opened < datasets)
        open_dataset(results, results->datasets_opened++);
    if (!file)
        return;
    for (size_t i = 0; i < file->foretold_count; i++) {
        rec_finding finding = rec_dataset_finding_expand(file->foretold[i]);
        report(results, &file->place, file, &finding);
    }
    file->foretold_count = 0;
    for (size_t i = 0; i < file->held_count; i++)
        report(results, &file->place, file, &file->held[i]);
    results->held_count -= file->held_count;
    free(file->held);
    file->held = NULL;
    file->held_count = 0;
}

/* A dataset of one file has been told so through that file. */
static void check_dataset_emptiness(rec_verify_results *results, const entry *file)
{
    const rec_dataset *dataset = file->place.dataset;
    const rec_file_outcome *outcome = &file->outcome;
    bool empty = outcome->errors == 0 &&
                 (results->options->quick ? file->place.file->info.size == 0
                                          : outcome->scanned && outcome->stream_bytes == 0);
    results->dataset_may_hold_records = results->dataset_may_hold_records || !empty;
    if (file->place.file != &dataset->files[dataset->count - 1] || dataset->count == 1 ||
        results->dataset_may_hold_records || results->options->allow_empty)
        return;
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_EMPTY, dataset->name,
                     "none of its shards holds a record");
    rec_finding_hint(&finding, "if this is meant, pass --allow-empty");
    rec_place place = {.dataset = dataset, .dataset_index = file->place.dataset_index};
    report(results, &place, NULL, &finding);
}

static void judge_next(rec_verify_results *results)
{
    const rec_inspector *inspector = results->options->inspector;
    entry *file = &results->files[results->judged++];
    file->outcome.errors = file->errors;
    file->outcome.warnings = file->warnings;
    if (inspector && inspector->sides) {
        uint32_t side = inspector->side_of_file[file->place.file_index];
        file->outcome.side = (const char *)inspector->sides->items[side].data;
        results->summary.sides = inspector->sides;
    }
    results->options->listener->verdict(results->options->listener, &file->place, &file->outcome);
}

static void close_file(rec_verify_results *results, entry *file)
{
    rec_verify_summary *summary = &results->summary;
    rec_file_outcome *outcome = &file->outcome;
    outcome->errors = file->errors;
    outcome->warnings = file->warnings;
    summary->files++;
    rec_tally_merge(&summary->tally, &outcome->tally);
    if (outcome->failure) {
        summary->unfinished = true;
        summary->complete = false;
    }
    /* Where the cache could not be bypassed, only eviction can clear the file. */
    if (file->in_doubt)
        *(outcome->cured ? &summary->unstable : &summary->damaged) = true;
    results->options->listener->file(results->options->listener, &file->place, outcome);
    if (!results->options->inspector || !results->options->inspector->blames_late)
        judge_next(results);
    check_dataset_emptiness(results, file);
}

void rec_verify_results_add(void *context, size_t file, const rec_finding *finding)
{
    rec_verify_results *results = context;
    entry *own = &results->files[file];
    pthread_mutex_lock(&results->mutex);
    while (file != results->head && results->held_count >= MAX_HELD_FINDINGS && !rec_cancelled())
        rec_cond_wait_ms(&results->advanced, &results->mutex, LOOK_EVERY_MS);
    if (file == results->head) {
        open_head(results);
        report(results, &own->place, own, finding);
    } else if (results->held_count < MAX_HELD_FINDINGS) {
        own->held = rec_realloc(own->held, own->held_count + 1, sizeof *finding);
        own->held[own->held_count++] = *finding;
        results->held_count++;
    }
    pthread_mutex_unlock(&results->mutex);
}

void rec_verify_results_finish(rec_verify_results *results, size_t file,
                               const rec_file_outcome *outcome)
{
    pthread_mutex_lock(&results->mutex);
    results->files[file].outcome = *outcome;
    results->files[file].finished = true;
    while (results->head < results->count && results->files[results->head].finished) {
        open_head(results);
        close_file(results, &results->files[results->head++]);
        open_head(results);
    }
    pthread_cond_broadcast(&results->advanced);
    pthread_mutex_unlock(&results->mutex);
}

void rec_verify_results_add_late(rec_verify_results *results, size_t dataset,
                                 const rec_finding *finding)
{
    rec_place place = {.dataset = &results->datasets->items[dataset], .dataset_index = dataset};
    open_head(results);
    report(results, &place, NULL, finding);
}

static void add_last(void *context, size_t file, const rec_finding *finding)
{
    rec_verify_results *results = context;
    report(results, NULL, file == REC_NO_FILE ? NULL : &results->files[file], finding);
}

rec_status rec_verify_results_close(rec_verify_results *results, rec_error *err)
{
    rec_inspector *inspector = results->options->inspector;
    open_head(results);
    if (inspector && !results->options->quick)
        REC_TRY(inspector->finish(inspector, add_last, results, err));
    while (results->judged < results->count)
        judge_next(results);
    return REC_OK;
}
