#include "tools/stat/stat.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "example/infer.h"
#include "read/reader.h"
#include "store/path.h"
#include "store/through.h"
#include "stream/fan_out.h"
#include "dataset/meaning.h"
#include "tfds/schema.h"
#include "tools/stat/index.h"
#include "txn/scratch.h"

#include <stdlib.h>

#define LEAST_WORKER_BYTES (8 * REC_MIB)

typedef struct {
    rec_example example;
    rec_stats stats;
    rec_inference *inference;
    rec_spots not_examples, ambiguous;
    /* Of the file that is being read. */
    uint64_t largest_frame;
    rec_spot largest;
} worker_state;

/* Several files are read at once, each in a worker that has its share of the threads. */
typedef struct {
    const rec_context *context;
    const rec_stat_options *options;
    rec_stat_report *report;
    unsigned workers, worker_threads;
    size_t worker_bytes;
    worker_state **states;
    rec_txn *index_txn;
    const char *index_staging;
    rec_staged **indexes;
} stat_run;

typedef struct {
    const stat_run *run;
    size_t file;
    worker_state **states;
    rec_reader *reader;
    rec_staged *index;
    rec_buf index_lines;
} file_run;

static rec_status examine(const file_run *file, worker_state *worker, rec_view payload,
                          const rec_spot *place, rec_error *err)
{
    const stat_run *run = file->run;
    bool parsed = rec_example_parse(&worker->example, payload);
    if (!parsed && run->options->depth == REC_STAT_SCHEMA) {
        rec_finding finding;
        rec_example_explain(&worker->example, run->report->files[file->file].input->path, &finding);
        finding.record = place->record;
        finding.offset = place->offset;
        rec_finding_hint(&finding, "only Examples have a schema");
        return rec_fail_finding(err, &finding);
    }
    if (!parsed) {
        rec_spots_add(&worker->not_examples, place);
        return REC_OK;
    }
    if (worker->example.quirk > REC_QUIRK_EXTRA_FIELD)
        rec_spots_add(&worker->ambiguous, place);
    if (run->options->depth == REC_STAT_SCHEMA)
        return rec_inference_add(worker->inference, &worker->example, err);
    return rec_stats_add(&worker->stats, &worker->example, place,
                         run->worker_bytes / 2 / run->worker_threads, err);
}

static rec_status examine_chunk(void *context, const rec_fan_chunk *chunk, rec_error *err)
{
    const file_run *file = context;
    const rec_batch *batch = &chunk->batch;
    worker_state *worker = file->states[chunk->worker];
    rec_spot place = {file->file, batch->record, batch->offset};
    for (size_t i = 0; i < batch->count; i++) {
        const uint8_t *frame = batch->bytes.data + (place.offset - batch->offset);
        uint64_t size = batch->fragment ? batch->frame_bytes : rec_frame_size(frame);
        if (size > worker->largest_frame) {
            worker->largest_frame = size;
            worker->largest = place;
        }
        if (file->run->options->depth != REC_STAT_COUNTS)
            REC_TRY(examine(file, worker, rec_frame_payload(frame), &place, err));
        place.record++;
        place.offset += size;
    }
    return REC_OK;
}

static rec_status next_batch(void *context, rec_batch *batch, rec_error *err)
{
    file_run *file = context;
    REC_TRY(rec_reader_next(file->reader, batch, err));
    return file->index ? rec_index_add(file->index, batch, &file->index_lines, err) : REC_OK;
}

static rec_status read_records(file_run *file, rec_error *err)
{
    const stat_run *run = file->run;
    if (run->options->depth != REC_STAT_COUNTS) {
        rec_fan_out_steps steps = {next_batch, examine_chunk,       NULL,
                                   file,       run->worker_threads, run->worker_bytes / 16};
        return rec_fan_out(&steps, err);
    }
    rec_fan_chunk chunk = {0};
    do {
        REC_TRY(next_batch(file, &chunk.batch, err));
        REC_TRY(examine_chunk(file, &chunk, err));
    } while (chunk.batch.bytes.size > 0);
    return REC_OK;
}

static void conclude_file(const file_run *file, rec_file_stat *result)
{
    uint64_t largest_frame = 0;
    for (unsigned i = 0; i < file->run->worker_threads; i++) {
        worker_state *worker = file->states[i];
        if (worker->largest_frame > largest_frame ||
            (worker->largest_frame == largest_frame &&
             worker->largest.record < result->largest.record)) {
            largest_frame = worker->largest_frame;
            result->largest = worker->largest;
        }
        worker->largest_frame = 0;
    }
    result->largest_bytes = largest_frame > 0 ? rec_payload_bytes(largest_frame) : 0;
    result->tally = *rec_reader_tally(file->reader);
    result->compression = rec_reader_compression(file->reader);
}

static rec_status stat_file(void *context, size_t item, unsigned worker, rec_error *err)
{
    const stat_run *run = context;
    rec_file_stat *result = &run->report->files[item];
    file_run file = {run, item, .states = &run->states[(size_t)worker * run->worker_threads]};
    rec_reader_options reading = {
        .whole_up_to = run->options->depth == REC_STAT_COUNTS ? 0 : REC_MAX_EXAMPLE_BYTES,
        .memory_bytes = run->worker_bytes / 4,
        .count_progress = true,
    };
    rec_write_options writing = {.path = result->index_path,
                                 .staging = run->index_staging,
                                 .uploads =
                                     run->index_txn ? rec_txn_upload_log(run->index_txn) : NULL};
    rec_status status = rec_reader_open(run->context, result->input, &reading, &file.reader, err);
    if (status == REC_OK && result->index_path)
        status = rec_staged_create(run->context->output, &writing, &run->indexes[item], err);
    file.index = run->indexes[item];
    if (status == REC_OK)
        status = read_records(&file, err);
    if (status == REC_LIMIT)
        rec_hint(err, "--count takes records of any size");
    if (status == REC_OK && file.index)
        status = rec_sink_finish(rec_staged_sink(file.index), err);
    if (status == REC_OK)
        conclude_file(&file, result);
    rec_reader_free(file.reader);
    rec_buf_free(&file.index_lines);
    return status;
}

static rec_status merge_workers(const stat_run *run, rec_error *err)
{
    rec_stat_report *report = run->report;
    for (size_t i = 0; i < (size_t)run->workers * run->worker_threads; i++) {
        worker_state *worker = run->states[i];
        rec_stats_merge(&report->stats, &worker->stats);
        rec_spots_merge(&report->not_examples, &worker->not_examples);
        rec_spots_merge(&report->ambiguous, &worker->ambiguous);
        if (i > 0)
            REC_TRY(rec_inference_merge(run->states[0]->inference, worker->inference, err));
    }
    for (size_t i = 0; i < report->file_count; i++)
        rec_tally_merge(&report->total, &report->files[i].tally);
    if (run->options->depth == REC_STAT_SCHEMA)
        rec_inference_schema(run->states[0]->inference, &report->schema);
    return REC_OK;
}

/* Names for classes are a nicety, so what goes wrong with them is only a warning. */
static void load_class_names(const rec_context *context, rec_stat_report *report)
{
    const char *directory = rec_datasets_tfds_directory(report->datasets);
    rec_error err = {0};
    if (directory && rec_tfds_load_labels(context->input, directory, &report->schema, &err) != REC_OK)
        rec_log(context->observer, REC_LOG_WARNING, "classes are not named: %s", err.message);
}

static void warn_of_compressed_indexes(const rec_context *context, const rec_stat_report *report)
{
    for (size_t i = 0; i < report->file_count; i++) {
        if (!rec_stores_frames(report->files[i].input->container, report->files[i].compression)) {
            rec_log(context->observer, REC_LOG_WARNING,
                    "\"%s\" is compressed: its index counts uncompressed bytes, and DALI reads "
                    "only plain files",
                    report->files[i].input->path);
            return;
        }
    }
}

static rec_status read_files(stat_run *run, rec_error *err)
{
    const rec_context *context = run->context;
    rec_stat_report *report = run->report;
    const char *index_directory = run->options->index_directory;
    if (index_directory && !rec_is_written_through(index_directory))
        REC_TRY(rec_txn_begin_scratch(context->output, index_directory, &run->index_txn,
                                      rec_path_is_url(index_directory) ? NULL : &run->index_staging,
                                      err));
    if (index_directory)
        REC_TRY(rec_index_choose_paths(context, index_directory, report, err));
    rec_progress_phase(context->observer, "reading", rec_datasets_stored_bytes(report->datasets));
    REC_TRY(rec_parallel_for(report->file_count, run->workers, stat_file, run, err));
    REC_TRY(merge_workers(run, err));
    if (run->options->depth == REC_STAT_FEATURES)
        load_class_names(context, report);
    if (!index_directory)
        return REC_OK;
    warn_of_compressed_indexes(context, report);
    return rec_index_publish(context, report, run->indexes, err);
}

static rec_status choose_workers(stat_run *run, rec_error *err)
{
    const rec_context *context = run->context;
    const rec_stat_report *report = run->report;
    rec_store_traits traits = {0};
    if (report->file_count > 0)
        REC_TRY(rec_store_get_traits(context->input, report->files[0].input->path, &traits, err));
    unsigned workers = rec_context_workers(
        context, traits.streams, REC_MAX(LEAST_WORKER_BYTES, 4 * traits.min_source_bytes));
    run->workers = (unsigned)REC_MAX(1, REC_MIN(workers, report->file_count));
    run->worker_threads = (context->jobs + run->workers - 1) / run->workers;
    run->worker_bytes = context->memory_bytes / run->workers;
    return REC_OK;
}

rec_status rec_stat(const rec_context *context, const rec_datasets *datasets,
                    const rec_stat_options *options, rec_stat_report *report, rec_error *err)
{
    stat_run run = {.context = context, .options = options, .report = report};
    report->datasets = datasets;
    for (size_t d = 0; d < datasets->count; d++) {
        for (size_t f = 0; f < datasets->items[d].count; f++)
            REC_APPEND(report->files, report->file_count)->input = &datasets->items[d].files[f];
    }
    REC_TRY(choose_workers(&run, err));
    size_t state_count = (size_t)run.workers * run.worker_threads;
    run.states = rec_alloc(state_count, sizeof(worker_state *));
    for (size_t i = 0; i < state_count; i++) {
        run.states[i] = rec_alloc(1, sizeof(worker_state));
        run.states[i]->inference = rec_inference_new();
    }
    run.indexes = rec_alloc(report->file_count + 1, sizeof(rec_staged *));

    rec_status status = read_files(&run, err);
    for (size_t i = 0; i < report->file_count; i++)
        rec_staged_free(run.indexes[i]);
    rec_txn_free(run.index_txn);
    for (size_t i = 0; i < state_count; i++) {
        rec_example_free(&run.states[i]->example);
        rec_stats_free(&run.states[i]->stats);
        rec_inference_free(run.states[i]->inference);
        free(run.states[i]);
    }
    free(run.indexes);
    free(run.states);
    return status;
}

void rec_stat_report_free(rec_stat_report *report)
{
    for (size_t i = 0; i < report->file_count; i++)
        free(report->files[i].index_path);
    free(report->files);
    rec_stats_free(&report->stats);
    rec_schema_free(&report->schema);
}
