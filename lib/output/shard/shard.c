#include "base/alloc.h"
#include "output/shard/needs.h"
#include "store/path.h"
#include "txn/scratch.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* From these sizes on, a read for each record costs less than writing and reading a spill. */
#define LARGE_LOCAL_RECORD_BYTES (64 * REC_KIB)
#define LARGE_REMOTE_RECORD_BYTES (512 * REC_KIB)
#define MAX_PHASES 4

typedef struct {
    rec_sharder sharder; /* first, so that the phases can take the one for the other */
    rec_input_guess guess;
    rec_txn *temp_txn; /* owns the scratch space of a job that writes to standard output */
    bool index_failed;
    rec_phase phases[MAX_PHASES];
    size_t phase_count;
} shard_job;

static bool index_pays(const shard_job *job)
{
    const rec_sharder *self = &job->sharder;
    const rec_input_guess *guess = &job->guess;
    if (rec_job_was_begun(self->job))
        return rec_job_has_phase(self->job, rec_index_order.phase);
    if (job->index_failed || !guess->plain_files || guess->records == REC_UNKNOWN ||
        guess->records == 0)
        return false;
    uint64_t large =
        self->input_traits.has_directories ? LARGE_LOCAL_RECORD_BYTES : LARGE_REMOTE_RECORD_BYTES;
    return guess->bytes / guess->records >= large &&
           guess->records <= self->context->memory_bytes / REC_INDEX_BYTES_PER_RECORD;
}

static const rec_order *choose_order(const shard_job *job)
{
    const rec_sharder *self = &job->sharder;
    const rec_set_name *set = &self->layout.outputs[0].set;
    if (self->options->shuffle)
        return index_pays(job) ? &rec_index_order : &rec_spill_order;
    if (self->feed->one_pass) {
        bool needs_total =
            self->layout.tfds_info || (self->options->balance_bytes && set->count > 1);
        return needs_total ? &rec_spill_order : NULL;
    }
    bool one_file_each = !set->is_set || set->count == 1;
    return one_file_each && !rec_job_is_durable(self->job) ? NULL : &rec_input_order;
}

/* Without a count, a worker can start only where a file does, so the files must be many. */
static bool manifests_replace_count(const shard_job *job)
{
    const rec_sharder *self = &job->sharder;
    const rec_feed *feed = self->feed;
    if (self->order != &rec_input_order || !job->guess.exact || feed->splits_by_record)
        return false;
    for (size_t piece = 0; piece < feed->piece_count; piece++)
        if (feed->pieces[piece].stored_bytes > self->stored_bytes / 3)
            return false;
    return true;
}

static void choose_phases(shard_job *job, bool restarted)
{
    rec_sharder *self = &job->sharder;
    const rec_feed *feed = self->feed;
    bool durable = rec_job_is_durable(self->job);
    bool cannot_restart = durable || self->layout.to_stdout || restarted;
    job->phase_count = 0;
    if (feed->ops->survey && !feed->one_pass && !self->surveyed &&
        (feed->needs_survey || (feed->guesses && cannot_restart)))
        job->phases[job->phase_count++] = rec_survey_phase;

    self->purpose = REC_READ_MEASURE;
    self->order = choose_order(job);
    if (!self->order)
        return;
    self->order->start(self);
    if (self->order == &rec_input_order && feed->converts && !durable &&
        !rec_layout_needs_sizes(&self->layout, self->options))
        self->purpose = REC_READ_COUNT;
    if (manifests_replace_count(job))
        rec_input_order_from_manifests(self);
    else
        job->phases[job->phase_count++] = rec_measure_phase(self->order);
    if (self->options->balance_bytes && self->layout.outputs[0].set.is_set)
        job->phases[job->phase_count++] = rec_cut_phase;
    job->phases[job->phase_count++] = rec_write_phase;
}

static rec_status find_scratch(void *sharder, rec_error *err)
{
    shard_job *job = sharder;
    rec_sharder *self = &job->sharder;
    const char *temp = self->options->temp;
    if (self->order != &rec_spill_order || self->scratch || self->context->dry_run)
        return REC_OK;
    if (self->txn)
        return rec_txn_scratch(self->txn, temp, &self->scratch, err);
    if (!temp)
        return REC_OK;
    return rec_txn_begin_scratch(self->context->output, temp, &job->temp_txn, &self->scratch, err);
}

static void forget_attempt(rec_sharder *self)
{
    if (self->order)
        self->order->free(self);
    self->order = NULL;
    self->order_bytes = self->shard_count = 0;
    self->settled = false;
    free(self->shards);
    self->shards = NULL;
    memset(self->totals, 0, sizeof self->totals);
    for (size_t i = 0; i < self->layout.count; i++)
        rec_manifest_free(&self->layout.outputs[i].manifest);
}

static rec_status check_digest(const rec_sharder *sharder, size_t split, rec_error *err)
{
    const rec_output *output = &sharder->layout.outputs[split];
    const rec_tally *input = &sharder->totals[split];
    rec_tally written = rec_manifest_total(&output->manifest);
    if (sharder->purpose == REC_READ_COUNT ? written.records == input->records
                                           : rec_tally_equal(&written, input))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "will not commit \"%s\": it has %" PRIu64
                  " records with digest %s, but the input has %" PRIu64 " with %s",
                  output->set.stem, written.records, rec_digest_text(written.digest).text,
                  input->records, rec_digest_text(input->digest).text);
    return rec_hint(err, "an input changed, or disagrees with its manifest: run rec-verify on it");
}

static rec_status publish(rec_sharder *self, rec_error *err)
{
    rec_feed *feed = self->feed;
    rec_publication dataset = rec_layout_publication(&self->layout, self->txn, &feed->meaning);
    uint64_t records = 0;
    for (size_t split = 0; split < dataset.count; split++) {
        rec_manifest *manifest = &dataset.outputs[split].manifest;
        REC_TRY(check_digest(self, split, err));
        records += rec_manifest_total(manifest).records;
        snprintf(manifest->job, sizeof manifest->job, "%s", rec_job_fingerprint(self->job).text);
    }
    if (feed->ops->describe)
        REC_TRY(feed->ops->describe(feed, records, err));
    REC_TRY(rec_publish_stage(self->context, &dataset, err));
    if (feed->ops->finish)
        REC_TRY(feed->ops->finish(feed, err));
    return rec_job_commit(self->job, err);
}

static rec_status attempt(shard_job *job, bool restarted, rec_shard_report *report, rec_error *err)
{
    rec_sharder *self = &job->sharder;
    choose_phases(job, restarted);
    REC_TRY(rec_sharder_check_needs(self, &job->guess, err));
    if (self->context->dry_run)
        report->estimate = rec_sharder_estimate(self, &job->guess);
    rec_job_before_phases(self->job, find_scratch);

    bool ready;
    REC_TRY(rec_job_run(self->job, job->phases, job->phase_count, job, &ready, err));
    if (!ready)
        return REC_OK;
    if (!self->order)
        REC_TRY(rec_sharder_stream(self, err));
    REC_TRY(publish(self, err));
    report->committed = true;
    return REC_OK;
}

static rec_status attempt_until_sure(shard_job *job, rec_shard_report *report, rec_error *err)
{
    rec_sharder *self = &job->sharder;
    rec_status status = attempt(job, false, report, err);
    if (status != REC_AGAIN)
        return status;
    rec_log(self->context->observer, REC_LOG_NOTE, "starting again: %s", err->message);
    rec_error_clear(err);
    job->index_failed = self->order == &rec_index_order;
    forget_attempt(self);
    if (self->txn)
        rec_txn_reset(self->txn);
    return attempt(job, true, report, err);
}

static rec_status look_at_feed(shard_job *job, rec_error *err)
{
    rec_sharder *self = &job->sharder;
    rec_feed *feed = self->feed;
    REC_TRY(rec_layout_add_outputs(&self->layout, self->options, feed, err));
    REC_TRY(
        rec_store_get_traits(self->context->output, self->layout.root, &self->output_traits, err));
    self->input_traits =
        (rec_store_traits){.has_directories = true, .min_source_bytes = 256 * REC_KIB};
    for (size_t piece = 0; piece < feed->piece_count; piece++) {
        if (rec_path_is_url(feed->pieces[piece].path))
            REC_TRY(rec_store_get_traits(self->context->input, feed->pieces[piece].path,
                                         &self->input_traits, err));
        self->stored_bytes += feed->pieces[piece].stored_bytes;
    }
    if (feed->one_pass)
        self->stored_bytes = REC_UNKNOWN;
    rec_sharder_group_pieces(self);

    REC_TRY(feed->ops->add_inputs(feed, self->job, err));
    /* The destination's directory is no part of what is written, but its names are. */
    rec_job_add_input(self->job, rec_path_base(self->options->destination), NULL);
    bool sample =
        (self->options->shuffle || self->context->dry_run) && !rec_job_was_begun(self->job);
    job->guess = rec_sharder_guess_input(self, sample);
    return REC_OK;
}

static void fill_report(const rec_sharder *self, rec_shard_report *report)
{
    for (size_t split = 0; split < self->layout.count; split++) {
        const rec_output *output = &self->layout.outputs[split];
        rec_set_name set = output->set;
        set.stem = rec_path_join(self->layout.root, set.stem);
        set.count = output->manifest.count;
        *REC_APPEND(report->sets, report->set_count) = (rec_written_set){
            rec_set_name_text(&set), output->manifest.count, rec_manifest_total(&output->manifest)};
        rec_tally_merge(&report->total, &report->sets[split].total);
        for (size_t i = 0; i < output->manifest.count; i++) {
            rec_written_shard *shard = REC_APPEND(report->shards, report->count);
            *shard =
                (rec_written_shard){rec_shard_path(&set, i, set.count), output->manifest.shards[i]};
            shard->entry.name = NULL;
        }
        free(set.stem);
    }
}

static rec_status run_job(shard_job *job, rec_feed_maker *make_feed, const void *argument,
                          rec_shard_report *report, rec_error *err)
{
    rec_sharder *self = &job->sharder;
    const rec_context *context = self->context;
    rec_layout *layout = &self->layout;
    REC_TRY(rec_layout_parse(self->options, layout, err));
    if (layout->to_stdout && context->job.mode != REC_JOB_ONCE)
        return rec_fail(err, REC_USAGE, "--resume and --plan cannot write to standard output");
    if (layout->codec.compression == REC_ZSTD && context->job.mode != REC_JOB_TASK)
        rec_log(context->observer, REC_LOG_WARNING,
                "TensorFlow cannot read zstd; use gzip for data that it must read");

    rec_txn_options place = {.root = layout->root,
                             .key = layout->key,
                             .new_directory = layout->tfds_info ? layout->key : NULL};
    REC_TRY(rec_job_open(context, layout->to_stdout ? NULL : &place, &self->job, err));
    if (!self->job)
        return REC_OK;
    self->txn = rec_job_txn(self->job);
    REC_TRY(make_feed(context, argument, &self->feed, err));
    REC_TRY(look_at_feed(job, err));

    bool done = false;
    rec_publication dataset = rec_layout_publication(layout, self->txn, &self->feed->meaning);
    if (context->job.mode == REC_JOB_RESUME && !context->dry_run && !rec_job_was_begun(self->job) &&
        !self->feed->one_pass)
        REC_TRY(rec_publish_find_finished(context, &dataset, rec_job_fingerprint(self->job).text,
                                          &done, err));
    if (done) {
        rec_log(context->observer, REC_LOG_NOTE, "the job is finished");
        rec_txn_release(self->txn);
        report->committed = true;
        return REC_OK;
    }
    REC_TRY(rec_publish_claim(context, &dataset, err));
    return attempt_until_sure(job, report, err);
}

rec_status rec_shard_run(const rec_context *context, const rec_shard_options *options,
                         rec_feed_maker *make_feed, const void *argument, rec_shard_report *report,
                         rec_error *err)
{
    shard_job job = {.sharder = {.context = context, .options = options}};
    rec_sharder *self = &job.sharder;
    *report = (rec_shard_report){0};
    rec_status status = run_job(&job, make_feed, argument, report, err);
    if (status == REC_OK && report->committed)
        fill_report(self, report);

    forget_attempt(self);
    rec_txn_free(job.temp_txn);
    rec_job_free(self->job);
    if (self->feed)
        self->feed->ops->free(self->feed);
    rec_layout_free(&self->layout);
    free(self->groups);
    return status;
}

void rec_shard_report_free(rec_shard_report *report)
{
    for (size_t i = 0; i < report->count; i++)
        free(report->shards[i].path);
    for (size_t i = 0; i < report->set_count; i++)
        free(report->sets[i].name);
    free(report->shards);
    free(report->sets);
    *report = (rec_shard_report){0};
}
