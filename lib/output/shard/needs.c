#include "output/shard/needs.h"

#include "store/path.h"
#include "stream/walk.h"

#include <math.h>

#define SAMPLED_PIECES 8
#define SAMPLED_BYTES (4 * REC_MIB)
/* The size of a part, or of a ranged read, that requests are reckoned by. */
#define REQUEST_BYTES (8 * REC_MIB)

typedef struct {
    rec_position seen;
    uint64_t enough;
    bool stores_frames;
} sampling;

static rec_status sample_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    (void)piece;
    (void)err;
    sampling *self = context;
    if (batch->batch.fragment_at > 0)
        return REC_OK;
    self->stores_frames = self->stores_frames && batch->has_mark && !batch->batch.places;
    self->seen.records += batch->batch.fragment ? 1 : batch->batch.count;
    self->seen.bytes += batch->batch.fragment ? batch->batch.frame_bytes : batch->batch.bytes.size;
    batch->end = self->seen.bytes >= self->enough;
    return REC_OK;
}

rec_input_guess rec_guess_input(rec_feed *feed, bool sample)
{
    rec_input_guess guess = {.exact = true, .stores_frames = !feed->one_pass};
    for (const rec_piece *piece = feed->pieces; piece < feed->pieces + feed->piece_count; piece++) {
        guess.exact = guess.exact && piece->listed;
        rec_compression compression =
            piece->listed ? piece->listed->compression : rec_named_compression(piece->path);
        guess.stores_frames = guess.stores_frames && piece->frames &&
                              rec_input_stores_frames(piece->frames, compression);
        guess.records += piece->listed ? piece->listed->tally.records : 0;
        guess.bytes +=
            piece->listed ? rec_tally_framed_bytes(&piece->listed->tally) : piece->stored_bytes;
    }
    if (guess.exact)
        return guess;
    guess.records = REC_UNKNOWN;
    if (feed->one_pass)
        guess.bytes = REC_UNKNOWN;

    sampling self = {.stores_frames = guess.stores_frames};
    size_t samples = sample && guess.stores_frames ? REC_MIN(SAMPLED_PIECES, feed->piece_count) : 0;
    for (size_t i = 0; i < samples; i++) {
        rec_feed_request request = {.piece = rec_share_of(feed->piece_count, i, samples),
                                    .purpose = REC_READ_MEASURE,
                                    .threads = 1};
        self.enough = self.seen.bytes + SAMPLED_BYTES;
        /* A failure here is left for the real pass to report. */
        if (rec_feed_read(feed, &request, sample_batch, &self, &(rec_error){0}) != REC_OK)
            continue;
    }
    guess.stores_frames = self.stores_frames;
    if (self.seen.records > 0 && guess.stores_frames)
        guess.records = rec_share_of(guess.bytes, self.seen.records, self.seen.bytes);
    return guess;
}

static uint64_t run_count(const rec_shard_outline *job)
{
    uint64_t arena_bytes = job->setup->memory_bytes / REC_MAX(job->setup->context->jobs, 1) * 3 / 4;
    return job->guess.bytes / REC_MAX(arena_bytes, REC_MIB) + job->groups;
}

static uint64_t scratch_bytes(const rec_shard_outline *job)
{
    if (job->order != &rec_spill_order)
        return 0;
    if (job->guess.bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    if (job->guess.bytes < job->setup->memory_bytes / 4 && !rec_job_is_durable(job->setup->job))
        return 0;
    uint64_t keys =
        job->guess.records == REC_UNKNOWN ? 0 : job->guess.records * REC_SPILL_KEY_BYTES;
    return job->guess.bytes + keys + run_count(job) * REC_SPILL_FENCES_BYTES * job->layout->count;
}

static uint64_t shard_count(const rec_shard_outline *job)
{
    const rec_set_name *set = &job->layout->outputs[0].set;
    size_t splits = job->layout->count;
    if (!set->is_set || set->count > 0)
        return splits * REC_MAX(set->count, 1);
    if (job->guess.bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    uint64_t records = job->guess.records != REC_UNKNOWN ? job->guess.records
                                                         : job->guess.bytes / rec_frame_bytes(0);
    rec_tally each = {.records = records / splits};
    each.payload_bytes =
        (job->guess.bytes - REC_MIN(job->guess.bytes, records * rec_frame_bytes(0))) / splits;
    uint64_t count = 1;
    rec_error ignored = {0};
    rec_status status =
        rec_layout_count_shards(job->layout, job->setup->options, 0, &each, &count, &ignored);
    return splits * (status == REC_BAD_DATA ? 1 : count);
}

static uint64_t request_count(const rec_shard_outline *job, const rec_estimate *estimate)
{
    bool remote_in = !job->setup->input_traits.has_directories,
         remote_out = !job->setup->output_traits.has_directories;
    bool remote_scratch =
        job->setup->options->temp ? rec_path_is_url(job->setup->options->temp) : remote_out;
    if (!remote_in && !remote_out && !remote_scratch)
        return 0;
    if (job->guess.bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    uint64_t parts = job->guess.bytes / REQUEST_BYTES,
             pass = job->setup->stored_bytes / REQUEST_BYTES + job->setup->feed->piece_count;
    uint64_t requests = 0;
    if (remote_out && rec_job_txn(job->setup->job))
        requests =
            parts + rec_txn_requests_per_file(rec_job_txn(job->setup->job)) * estimate->shards;
    if (remote_in && job->order == &rec_index_order)
        requests += pass + job->guess.records;
    else if (remote_in)
        requests += job->order == &rec_input_order && !job->guess.exact ? 2 * pass : pass;
    if (remote_scratch && estimate->scratch_bytes > 0) {
        uint64_t runs = run_count(job);
        uint64_t buffer_bytes =
            REC_MAX(job->setup->memory_bytes / 2 / runs, REC_LEAST_RUN_BUFFER_BYTES);
        requests += parts + 4 * runs + job->guess.bytes / REC_MIN(buffer_bytes, REQUEST_BYTES) +
                    2 * runs * REC_MAX(job->setup->context->job.tasks, 1);
    }
    return requests;
}

static uint64_t memory_bytes(const rec_shard_outline *job)
{
    const rec_context *context = job->setup->context;
    bool local =
        job->setup->input_traits.has_directories && job->setup->output_traits.has_directories;
    uint64_t open =
        job->layout->count * (job->order ? 1 : REC_MAX(job->layout->outputs[0].set.count, 1));
    uint64_t buffers =
        context->jobs * (job->setup->feed->converts ? 8 * REC_MIB : 2 * REC_MIB) +
        (job->order ? context->jobs : 1) * open * (job->setup->writer_bytes + 256 * REC_KIB);
    if (!local || job->guess.bytes == REC_UNKNOWN)
        buffers = job->order == &rec_spill_order || !local ? job->setup->memory_bytes : buffers;
    else if (job->order == &rec_spill_order)
        buffers += 3 * job->guess.bytes;
    else if (job->order == &rec_index_order)
        buffers += job->guess.records * REC_INDEX_BYTES_PER_RECORD;
    return rec_budget_limit_for(REC_MIN(buffers, job->setup->memory_bytes));
}

rec_estimate rec_needs_estimate(const rec_shard_outline *job)
{
    rec_estimate estimate = {.shards = shard_count(job),
                             .records = job->guess.records,
                             .bytes = job->guess.bytes,
                             .memory_bytes = memory_bytes(job),
                             .scratch_bytes = scratch_bytes(job),
                             .approximate =
                                 !job->guess.exact || job->layout->codec.compression != REC_PLAIN};
    estimate.requests = request_count(job, &estimate);
    return estimate;
}

static rec_status check_space(const rec_shard_outline *job, const char *path, uint64_t output,
                              uint64_t scratch, rec_error *err)
{
    uint64_t free_bytes = rec_directory_free_bytes(path);
    if (output + scratch <= free_bytes)
        return REC_OK;
    rec_error failure = {0};
    rec_error_set(
        &failure, REC_LIMIT,
        "the job needs at least %s in \"%s\" (%s of output, %s of scratch space), and %s is free",
        rec_size_text(output + scratch).text, path, rec_size_text(output).text,
        rec_size_text(scratch).text, rec_size_text(free_bytes).text);
    rec_hint(&failure, "%s",
             scratch > 0 ? "free some space, or spill elsewhere with --temp"
                         : "free some space, compress, or write elsewhere");
    if (!job->setup->context->dry_run && job->setup->context->job.mode != REC_JOB_PLAN)
        return rec_error_copy(err, &failure);
    rec_log(job->setup->context->observer, REC_LOG_WARNING, "%s", failure.message);
    return REC_OK;
}

/* What an earlier process staged already takes its part of the space. */
static bool starts_from_nothing(const rec_shard_outline *job)
{
    return rec_job_txn(job->setup->job) && !rec_job_was_begun(job->setup->job);
}

rec_status rec_needs_check_output(const rec_shard_outline *job, uint64_t bytes, rec_error *err)
{
    if (!starts_from_nothing(job) || job->layout->codec.compression != REC_PLAIN)
        return REC_OK;
    return check_space(job, job->layout->root, bytes, 0, err);
}

static rec_status check_merge_memory(const rec_shard_outline *job, uint64_t bytes, rec_error *err)
{
    size_t memory = job->setup->memory_bytes;
    if (bytes / memory * REC_LEAST_RUN_BUFFER_BYTES < memory)
        return REC_OK;
    /* Memory M gives some bytes * jobs / M runs, and the merge needs a buffer for each. */
    double needed =
        sqrt((double)bytes * 2 * job->setup->context->jobs * 2 * REC_LEAST_RUN_BUFFER_BYTES);
    return rec_budget_refuse("a shuffle of this size in two passes", (uint64_t)needed, err);
}

/* So that an encoder which cannot fit is not found out after a whole pass over the input. */
static rec_status check_writer_memory(const rec_shard_outline *job, rec_error *err)
{
    const rec_shard_setup *setup = job->setup;
    size_t open = job->order == &rec_input_order ? setup->splits : 1;
    size_t writers = open * (setup->writer_bytes + setup->output_traits.min_sink_bytes);
    if (writers + REC_MIB <= REC_MAX(setup->memory_bytes, REC_LEAST_BUDGET_BYTES))
        return REC_OK;
    return rec_budget_refuse("writing the shards", writers + rec_least_reading_bytes(setup), err);
}

rec_status rec_needs_check(const rec_shard_outline *job, rec_error *err)
{
    /* Each task of a plan may get its own --memory. */
    if (!job->setup->context->job.plan)
        REC_TRY(check_writer_memory(job, err));
    /* Only where files hold frames does their size tell the least size of the output. */
    const rec_feed *feed = job->setup->feed;
    if (job->guess.bytes == REC_UNKNOWN || feed->piece_count == 0 || !feed->pieces[0].frames)
        return REC_OK;
    if (job->order == &rec_spill_order)
        REC_TRY(check_merge_memory(job, job->guess.bytes, err));
    if (!starts_from_nothing(job))
        return REC_OK;
    uint64_t output = job->layout->codec.compression == REC_PLAIN ? job->guess.bytes : 0;
    uint64_t scratch = scratch_bytes(job);
    const char *temp = job->setup->options->temp;
    if (!temp || rec_directory_same_device(temp, job->layout->root))
        return check_space(job, job->layout->root, output, scratch, err);
    REC_TRY(check_space(job, temp, 0, scratch, err));
    return check_space(job, job->layout->root, output, 0, err);
}
