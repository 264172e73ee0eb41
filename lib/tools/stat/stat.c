#include "tools/stat/stat.h"

#include "base/alloc.h"
#include "example/infer.h"
#include "example/value_text.h"
#include "store/directory.h"
#include "store/path.h"
#include "store/staged.h"
#include "store/through.h"
#include "stream/file_feed.h"
#include "stream/walk.h"
#include "txn/scratch.h"

#include <pthread.h>
#include <stdlib.h>

/* The keys of a record with more go straight to the shared inference, not to each worker's. */
#define MOST_OWN_KEYS 4096

typedef struct {
    rec_stats stats;
    rec_inference *inference;
    rec_locations not_examples, ambiguous;
} worker_state;

typedef struct {
    const rec_context *context;
    const rec_stat_options *options;
    rec_stat_report *report;
    rec_feed *feed;
    rec_walk *walk;
    rec_walk_plan plan;
    worker_state *workers;
    size_t scarce_bytes; /* with less left, workers keep no inference from one chunk to the next */
    pthread_mutex_t mutex;
    rec_inference *inference; /* under the mutex */
    rec_schema packed;        /* the keys that are recorded as packed numbers */
    rec_txn *index_txn;
    const char *index_staging;
    rec_staged **indexes;
} stat_run;

typedef struct {
    stat_run *run;
    rec_walker *walker;
    uint64_t largest_frame;
    rec_buf index_lines;
} file_reading;

static rec_status infer(stat_run *run, worker_state *worker, rec_example *example, rec_error *err)
{
    if (example->features.count + example->lists.count <= MOST_OWN_KEYS)
        return rec_inference_add(worker->inference, example, err);
    pthread_mutex_lock(&run->mutex);
    rec_status status = rec_inference_add(run->inference, example, err);
    pthread_mutex_unlock(&run->mutex);
    return status;
}

static rec_status share_inference(stat_run *run, worker_state *worker, rec_error *err)
{
    pthread_mutex_lock(&run->mutex);
    rec_status status = rec_inference_merge(run->inference, worker->inference, err);
    pthread_mutex_unlock(&run->mutex);
    rec_inference_free(worker->inference);
    worker->inference = rec_inference_new();
    return status;
}

static rec_status examine(stat_run *run, const rec_chunk *chunk, const rec_record *record,
                          rec_error *err)
{
    worker_state *worker = &run->workers[chunk->worker];
    rec_location place = {chunk->piece, record->place.index, record->place.offset};
    bool parsed = rec_example_parse(chunk->example, record->payload);
    if (!parsed && run->options->depth == REC_STAT_SCHEMA) {
        rec_finding finding;
        rec_example_explain(chunk->example, run->feed->pieces[chunk->piece].path, &finding);
        finding.record = place.record;
        finding.offset = place.offset;
        rec_finding_hint(&finding, "only Examples have a schema");
        return rec_fail_finding(err, &finding);
    }
    if (!parsed) {
        rec_locations_add(&worker->not_examples, &place);
        return REC_OK;
    }
    if (chunk->example->quirk > REC_QUIRK_EXTRA_FIELD)
        rec_locations_add(&worker->ambiguous, &place);
    if (run->options->depth == REC_STAT_SCHEMA)
        return infer(run, worker, chunk->example, err);
    /* With more memory, more of the threads that were asked for would run. */
    unsigned threads = REC_MAX(run->plan.workers, run->context->jobs);
    return rec_stats_add(&worker->stats, chunk->example, &place, threads, err);
}

static rec_status examine_chunk(void *state, const rec_chunk *chunk, rec_error *err)
{
    stat_run *run = state;
    rec_batch rest = chunk->batch;
    rec_status status = REC_OK;
    for (rec_record record; status == REC_OK && rec_batch_next(&rest, &record);)
        status = examine(run, chunk, &record, err);
    bool scarce = run->options->depth == REC_STAT_SCHEMA && rec_budget_left() < run->scarce_bytes;
    if (status == REC_OK && scarce)
        status = share_inference(run, &run->workers[chunk->worker], err);
    return status == REC_LIMIT ? rec_hint(err, "--count takes records of any size") : status;
}

static inline void measure(file_reading *file, size_t piece, rec_record_place place, uint64_t size)
{
    if (size > file->largest_frame) {
        rec_file_stat *result = &file->run->report->files[piece];
        file->largest_frame = size;
        result->largest_bytes = rec_payload_bytes(size);
        result->largest = (rec_location){piece, place.index, place.offset};
    }
    /* As NVIDIA DALI and PyPI's tfrecord read them. */
    if (file->run->indexes[piece]) {
        rec_buf_add_int64(&file->index_lines, (int64_t)place.offset);
        rec_buf_add_byte(&file->index_lines, ' ');
        rec_buf_add_int64(&file->index_lines, (int64_t)size);
        rec_buf_add_byte(&file->index_lines, '\n');
    }
}

static rec_status take_batch(void *context, size_t piece, rec_feed_batch *read, rec_error *err)
{
    file_reading *file = context;
    stat_run *run = file->run;
    rec_batch rest = read->batch;
    file->index_lines.size = 0;
    if (rest.fragment && rest.count > 0)
        measure(file, piece, (rec_record_place){rest.record, rest.offset}, rest.frame_bytes);
    for (rec_record record; !rest.fragment && rec_batch_next(&rest, &record);)
        measure(file, piece, record.place, record.frame.size);
    if (run->indexes[piece])
        REC_TRY(rec_sink_write(rec_staged_sink(run->indexes[piece]),
                               rec_buf_view(&file->index_lines), err));
    return run->options->depth == REC_STAT_COUNTS
               ? REC_OK
               : rec_walk_add(file->walker, &read->batch, run, err);
}

static rec_status read_file(void *context, rec_walker *walker, size_t piece, rec_error *err)
{
    stat_run *run = context;
    rec_file_stat *result = &run->report->files[piece];
    rec_write_options writing = {.path = result->index_path,
                                 .staging = run->index_staging,
                                 .uploads =
                                     run->index_txn ? rec_txn_upload_log(run->index_txn) : NULL};
    if (result->index_path)
        REC_TRY(rec_staged_create(run->context->output, &writing, &run->indexes[piece], err));
    file_reading file = {run, .walker = walker};
    rec_piece_summary summary = {0};
    rec_feed_request request = {.piece = piece,
                                .purpose = REC_READ_WRITE,
                                .memory_bytes = run->plan.read_ahead_bytes,
                                .count_progress = true,
                                .whole = run->options->depth != REC_STAT_COUNTS,
                                .summary = &summary};
    rec_status status = rec_feed_read(run->feed, &request, take_batch, &file, err);
    rec_buf_free(&file.index_lines);
    result->tally = summary.tally;
    result->compression = summary.compression;
    REC_TRY(status);
    return result->index_path ? rec_sink_finish(rec_staged_sink(run->indexes[piece]), err) : REC_OK;
}

static rec_status merge_workers(stat_run *run, rec_error *err)
{
    rec_stat_report *report = run->report;
    for (unsigned i = 0; i < run->plan.workers; i++) {
        worker_state *worker = &run->workers[i];
        rec_stats_merge(&report->stats, &worker->stats);
        rec_locations_merge(&report->not_examples, &worker->not_examples);
        rec_locations_merge(&report->ambiguous, &worker->ambiguous);
        REC_TRY(share_inference(run, worker, err));
    }
    for (size_t i = 0; i < report->file_count; i++)
        rec_tally_merge(&report->total, &report->files[i].tally);
    if (run->options->depth == REC_STAT_SCHEMA) {
        rec_inference_schema(run->inference, &report->schema);
        rec_recorded_refine(&report->recorded, &report->schema);
    }
    return REC_OK;
}

static rec_status refuse_existing(const rec_context *context, const char *path, rec_error *err)
{
    rec_file_info info;
    rec_status status = rec_store_stat(context->output, path, &info, err);
    if (status == REC_NOT_FOUND) {
        rec_error_clear(err);
        return REC_OK;
    }
    REC_TRY(status);
    rec_error_set(err, REC_EXISTS, "\"%s\" exists", path);
    return rec_hint(err, "pass --overwrite to replace it");
}

static rec_status choose_stream(const char *path, rec_stat_report *report, rec_error *err)
{
    if (report->file_count != 1)
        return rec_fail(err, REC_USAGE, "\"%s\" takes the index of one file; name a directory",
                        path);
    report->files[0].index_path = rec_strdup(path);
    return REC_OK;
}

/* Refuses, before any work, names that clash or exist. */
static rec_status choose_index_paths(const rec_context *context, const char *directory,
                                     rec_stat_report *report, rec_error *err)
{
    if (rec_is_written_through(directory))
        return choose_stream(directory, report, err);
    rec_names taken = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < report->file_count; i++) {
        rec_file_stat *file = &report->files[i];
        char *name =
            rec_format("%s.idx", strcmp(file->input->path, "-") == 0 ? "stdin" : file->input->name);
        file->index_path = rec_path_join(directory, name);
        free(name);
        size_t first = rec_names_add(&taken, rec_view_text(file->index_path));
        if (first != i) {
            rec_error_set(err, REC_USAGE, "\"%s\" and \"%s\" would share the index \"%s\"",
                          report->files[first].input->path, file->input->path, file->index_path);
            status = rec_hint(err, "index them into different directories");
        } else {
            status = context->overwrite ? rec_refuse_special_file(file->index_path, err)
                                        : refuse_existing(context, file->index_path, err);
        }
    }
    rec_names_free(&taken);
    return status;
}

static rec_status publish_indexes(const rec_context *context, const rec_stat_report *report,
                                  rec_staged **indexes, rec_error *err)
{
    rec_strings directories = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < report->file_count; i++) {
        const char *path = report->files[i].index_path;
        status = rec_staged_publish(indexes[i], path, context->overwrite, err);
        if (!rec_path_is_url(path) && !rec_is_written_through(path))
            rec_strings_take(&directories, rec_path_directory(path));
    }
    rec_strings_sort_unique(&directories);
    for (size_t i = 0; status == REC_OK && i < directories.count; i++)
        status = rec_directory_sync(directories.items[i], err);
    rec_strings_free(&directories);
    return status;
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
        REC_TRY(choose_index_paths(context, index_directory, report, err));
    rec_progress_phase(context->observer, "reading", rec_datasets_stored_bytes(report->datasets));
    REC_TRY(rec_walk_run(run->walk, report->file_count,
                         &(rec_walk_steps){read_file, examine_chunk, NULL, run}, err));
    REC_TRY(merge_workers(run, err));
    if (!index_directory)
        return REC_OK;
    warn_of_compressed_indexes(context, report);
    return publish_indexes(context, report, run->indexes, err);
}

static void list_packed_keys(const rec_recorded *recorded, rec_schema *packed)
{
    const rec_names *keys = &recorded->agreement.types.schema.keys;
    for (size_t i = 0; i < keys->count; i++) {
        rec_feature_spec spec;
        if (rec_recorded_find(recorded, keys->items[i], REC_KIND_BYTES, &spec) &&
            spec.type == REC_TYPE_PACKED)
            rec_schema_feature(packed, keys->items[i])->dtype = spec.dtype;
    }
}

rec_status rec_stat(const rec_context *context, const rec_datasets *datasets,
                    const rec_stat_options *options, rec_stat_report *report, rec_error *err)
{
    if (options->depth != REC_STAT_COUNTS)
        REC_TRY(rec_recorded_read(context, datasets, options->depth == REC_STAT_SCHEMA,
                                  &report->recorded, err));
    stat_run run = {.context = context,
                    .options = options,
                    .report = report,
                    .mutex = PTHREAD_MUTEX_INITIALIZER,
                    .inference = rec_inference_new()};
    report->datasets = datasets;
    for (size_t d = 0; d < datasets->count; d++) {
        for (size_t f = 0; f < datasets->items[d].count; f++)
            REC_APPEND(report->files, report->file_count)->input = &datasets->items[d].files[f];
    }
    run.feed = rec_feed_of_datasets(context, datasets, NULL);
    rec_walk_options walking = {.parses = options->depth != REC_STAT_COUNTS,
                                .read_ahead_bytes = rec_budget_left() / 4};
    rec_status status = rec_walk_new(context, datasets, &walking, &run.plan, &run.walk, err);
    run.scarce_bytes = rec_budget_left() / 4 * 3;
    run.workers = rec_alloc(run.plan.workers, sizeof *run.workers);
    list_packed_keys(&report->recorded, &run.packed);
    for (unsigned i = 0; i < run.plan.workers; i++)
        run.workers[i] =
            (worker_state){.stats = {.packed = &run.packed}, .inference = rec_inference_new()};
    run.indexes = rec_alloc(report->file_count, sizeof(rec_staged *));
    if (status == REC_OK)
        status = read_files(&run, err);
    for (size_t i = 0; i < report->file_count; i++)
        rec_staged_free(run.indexes[i]);
    rec_txn_free(run.index_txn);
    for (unsigned i = 0; i < run.plan.workers; i++) {
        rec_stats_free(&run.workers[i].stats);
        rec_inference_free(run.workers[i].inference);
    }
    rec_inference_free(run.inference);
    rec_schema_free(&run.packed);
    free(run.indexes);
    free(run.workers);
    rec_walk_free(run.walk);
    run.feed->ops->free(run.feed);
    return status;
}

void rec_stat_report_free(rec_stat_report *report)
{
    for (size_t i = 0; i < report->file_count; i++)
        free(report->files[i].index_path);
    free(report->files);
    rec_stats_free(&report->stats);
    rec_recorded_free(&report->recorded);
    rec_schema_free(&report->schema);
}
