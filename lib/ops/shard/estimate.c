#include "base/alloc.h"
#include "ops/shard/needs.h"
#include "ops/shard/open_shard.h"
#include "ops/shard/runs.h"
#include "store/path.h"

#include <math.h>

#define SAMPLED_PIECES 8
#define SAMPLED_BYTES (4 * REC_MIB)
/* The size of a part, or of a ranged read, that requests are reckoned by. */
#define REQUEST_BYTES (8 * REC_MIB)

/* A failure here is left for the real pass to report. */
static void sample_piece(const rec_sharder *self, size_t piece, rec_position *seen, bool *plain)
{
    rec_feed *feed = self->feed;
    rec_feed_request request = {.piece = piece, .purpose = REC_READ_MEASURE, .threads = 1};
    rec_feed_cursor *cursor = NULL;
    rec_feed_batch batch = {0};
    rec_error ignored = {0};
    if (feed->ops->open(feed, &request, &cursor, &ignored) != REC_OK)
        return;
    for (uint64_t enough = seen->bytes + SAMPLED_BYTES;
         seen->bytes < enough && feed->ops->next(cursor, &batch, &ignored) == REC_OK &&
         !batch.end;) {
        if (batch.batch.fragment_at > 0)
            continue;
        *plain = *plain && batch.has_mark;
        seen->records += batch.batch.fragment ? 1 : batch.batch.count;
        seen->bytes += batch.batch.fragment ? batch.batch.frame_bytes : batch.batch.bytes.size;
    }
    feed->ops->close(cursor);
}

rec_input_guess rec_sharder_guess_input(const rec_sharder *self, bool sample)
{
    const rec_feed *feed = self->feed;
    rec_input_guess guess = {.exact = true, .plain_files = !feed->one_pass};
    for (size_t piece = 0; piece < feed->piece_count; piece++) {
        const rec_input *file = feed->pieces[piece].file;
        const rec_shard_entry *listed = file ? file->expected : NULL;
        guess.exact = guess.exact && listed;
        guess.plain_files =
            guess.plain_files && file &&
            (listed ? listed->compression : rec_compression_of_name(file->path, NULL)) == REC_PLAIN;
        guess.records += listed ? listed->tally.records : 0;
        guess.bytes +=
            listed ? rec_tally_framed_bytes(&listed->tally) : feed->pieces[piece].stored_bytes;
    }
    if (guess.exact)
        return guess;
    guess.records = REC_UNKNOWN;
    if (feed->one_pass)
        guess.bytes = REC_UNKNOWN;

    rec_position seen = {0};
    size_t samples = sample && guess.plain_files ? REC_MIN(SAMPLED_PIECES, feed->piece_count) : 0;
    for (size_t i = 0; i < samples; i++)
        sample_piece(self, rec_share_of(feed->piece_count, i, samples), &seen, &guess.plain_files);
    if (seen.records > 0 && guess.plain_files)
        guess.records = rec_share_of(guess.bytes, seen.records, seen.bytes);
    return guess;
}

static uint64_t run_count(const rec_sharder *self, uint64_t bytes)
{
    uint64_t arena_bytes = self->context->memory_bytes / REC_MAX(self->context->jobs, 1) * 3 / 4;
    return bytes / REC_MAX(arena_bytes, REC_MIB) + self->group_count;
}

static uint64_t scratch_bytes(const rec_sharder *self, const rec_input_guess *guess)
{
    if (self->order != &rec_spill_order)
        return 0;
    if (guess->bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    if (guess->bytes < ((const rec_runs *)self->order_state)->hold_bytes * 3 / 4)
        return 0;
    uint64_t keys = guess->records == REC_UNKNOWN ? 0 : guess->records * REC_KEY_BYTES;
    return guess->bytes + keys +
           run_count(self, guess->bytes) * REC_FENCES_BYTES * self->layout.count;
}

static uint64_t shard_count(const rec_sharder *self, const rec_input_guess *guess)
{
    const rec_set_name *set = &self->layout.outputs[0].set;
    size_t splits = self->layout.count;
    if (!set->is_set || set->count > 0)
        return splits * REC_MAX(set->count, 1);
    if (guess->bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    uint64_t records =
        guess->records != REC_UNKNOWN ? guess->records : guess->bytes / REC_FRAMING_BYTES;
    rec_tally each = {.records = records / splits};
    each.payload_bytes =
        (guess->bytes - REC_MIN(guess->bytes, records * REC_FRAMING_BYTES)) / splits;
    uint64_t count = 1;
    rec_error ignored = {0};
    rec_status status =
        rec_layout_count_shards(&self->layout, self->options, 0, &each, &count, &ignored);
    return splits * (status == REC_BAD_DATA ? 1 : count);
}

static uint64_t request_count(const rec_sharder *self, const rec_input_guess *guess,
                              const rec_estimate *estimate)
{
    bool remote_in = !self->input_traits.has_directories,
         remote_out = !self->output_traits.has_directories;
    bool remote_scratch = self->options->temp ? rec_path_is_url(self->options->temp) : remote_out;
    if (!remote_in && !remote_out && !remote_scratch)
        return 0;
    if (guess->bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    uint64_t parts = guess->bytes / REQUEST_BYTES,
             pass = self->stored_bytes / REQUEST_BYTES + self->feed->piece_count;
    uint64_t requests = remote_out ? parts + 3 * estimate->shards : 0;
    if (remote_in && self->order == &rec_index_order)
        requests += pass + guess->records;
    else if (remote_in)
        requests += self->order == &rec_input_order && !guess->exact ? 2 * pass : pass;
    if (remote_scratch && estimate->scratch_bytes > 0) {
        uint64_t runs = run_count(self, guess->bytes);
        uint64_t buffer_bytes =
            REC_MAX(self->context->memory_bytes / 2 / runs, REC_LEAST_RUN_BUFFER_BYTES);
        requests += parts + 4 * runs + guess->bytes / REC_MIN(buffer_bytes, REQUEST_BYTES) +
                    2 * runs * REC_MAX(self->context->job.tasks, 1);
    }
    return requests;
}

static uint64_t memory_bytes(const rec_sharder *self, const rec_input_guess *guess)
{
    const rec_context *context = self->context;
    bool local = self->input_traits.has_directories && self->output_traits.has_directories;
    uint64_t open =
        self->layout.count * (self->order ? 1 : REC_MAX(self->layout.outputs[0].set.count, 1));
    uint64_t buffers =
        context->jobs * (self->feed->converts ? 8 * REC_MIB : 2 * REC_MIB) +
        (self->order ? context->jobs : 1) * open * (rec_open_shard_bytes(self, 1) + 256 * REC_KIB);
    if (!local || guess->bytes == REC_UNKNOWN)
        buffers = self->order == &rec_spill_order || !local ? context->memory_bytes : buffers;
    else if (self->order == &rec_spill_order)
        buffers += 3 * guess->bytes;
    else if (self->order == &rec_index_order)
        buffers += guess->records * REC_INDEX_BYTES_PER_RECORD;
    return rec_memory_limit_for(REC_MIN(buffers, context->memory_bytes));
}

rec_estimate rec_sharder_estimate(const rec_sharder *self, const rec_input_guess *guess)
{
    rec_estimate estimate = {.shards = shard_count(self, guess),
                             .records = guess->records,
                             .bytes = guess->bytes,
                             .memory_bytes = memory_bytes(self, guess),
                             .scratch_bytes = scratch_bytes(self, guess),
                             .approximate =
                                 !guess->exact || self->layout.codec.compression != REC_PLAIN};
    estimate.requests = request_count(self, guess, &estimate);
    return estimate;
}

static rec_status check_space(const rec_sharder *self, const char *path, uint64_t output,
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
    if (!self->context->dry_run && self->context->job.mode != REC_JOB_PLAN)
        return rec_error_copy(err, &failure);
    rec_log(self->context->observer, REC_LOG_WARNING, "%s", failure.message);
    return REC_OK;
}

/* What an earlier process staged already takes its part of the space. */
static bool starts_from_nothing(const rec_sharder *self)
{
    return self->txn && !rec_job_was_begun(self->job);
}

rec_status rec_sharder_check_space_for_output(const rec_sharder *self, rec_error *err)
{
    if (!starts_from_nothing(self) || self->layout.codec.compression != REC_PLAIN)
        return REC_OK;
    uint64_t bytes = 0;
    for (size_t split = 0; split < self->layout.count; split++)
        bytes += rec_tally_framed_bytes(&self->totals[split]);
    return check_space(self, self->layout.root, bytes, 0, err);
}

static rec_status check_merge_memory(const rec_sharder *self, uint64_t bytes, rec_error *err)
{
    size_t memory = self->context->memory_bytes;
    if (bytes / memory * REC_LEAST_RUN_BUFFER_BYTES < memory)
        return REC_OK;
    /* Memory M gives some bytes * jobs / M runs, and the merge needs a buffer for each. */
    double needed = sqrt((double)bytes * 2 * self->context->jobs * 2 * REC_LEAST_RUN_BUFFER_BYTES);
    return rec_sharder_fail_memory(self, "a shuffle of this size in two passes", (uint64_t)needed,
                                   err);
}

rec_status rec_sharder_check_needs(rec_sharder *self, const rec_input_guess *guess, rec_error *err)
{
    if (!self->order)
        REC_TRY(rec_sharder_share_for_stream(self, err));
    /* Only of TFRecords does the size of the input tell the least size of the output. */
    if (guess->bytes == REC_UNKNOWN || self->feed->piece_count == 0 || !self->feed->pieces[0].file)
        return REC_OK;
    if (self->order == &rec_spill_order)
        REC_TRY(check_merge_memory(self, guess->bytes, err));
    if (!starts_from_nothing(self))
        return REC_OK;
    uint64_t output = self->layout.codec.compression == REC_PLAIN ? guess->bytes : 0;
    uint64_t scratch = scratch_bytes(self, guess);
    const char *temp = self->options->temp;
    if (!temp || rec_directory_same_device(temp, self->layout.root))
        return check_space(self, self->layout.root, output, scratch, err);
    REC_TRY(check_space(self, temp, 0, scratch, err));
    return check_space(self, self->layout.root, output, 0, err);
}
