#include "base/alloc.h"
#include "output/shard/needs.h"
#include "output/shard/open_shard.h"
#include "output/shard/runs.h"
#include "store/path.h"

#include <math.h>

#define SAMPLED_PIECES 8
#define SAMPLED_BYTES (4 * REC_MIB)
/* The size of a part, or of a ranged read, that requests are reckoned by. */
#define REQUEST_BYTES (8 * REC_MIB)

/* A failure here is left for the real pass to report. */
static void sample_piece(const rec_sharder *sharder, size_t piece, rec_position *seen, bool *plain)
{
    rec_feed *feed = sharder->feed;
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

rec_input_guess rec_sharder_guess_input(const rec_sharder *sharder, bool sample)
{
    const rec_feed *feed = sharder->feed;
    rec_input_guess guess = {.exact = true, .plain_files = !feed->one_pass};
    for (size_t piece = 0; piece < feed->piece_count; piece++) {
        const rec_input *file = feed->pieces[piece].frames;
        const rec_shard_entry *listed = feed->pieces[piece].listed;
        guess.exact = guess.exact && listed;
        guess.plain_files =
            guess.plain_files && file &&
            rec_input_stores_frames(file, listed ? listed->compression
                                                 : rec_named_compression(file->path));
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
        sample_piece(sharder, rec_share_of(feed->piece_count, i, samples), &seen,
                     &guess.plain_files);
    if (seen.records > 0 && guess.plain_files)
        guess.records = rec_share_of(guess.bytes, seen.records, seen.bytes);
    return guess;
}

static uint64_t run_count(const rec_sharder *sharder, uint64_t bytes)
{
    uint64_t arena_bytes =
        sharder->context->memory_bytes / REC_MAX(sharder->context->jobs, 1) * 3 / 4;
    return bytes / REC_MAX(arena_bytes, REC_MIB) + sharder->group_count;
}

static uint64_t scratch_bytes(const rec_sharder *sharder, const rec_input_guess *guess)
{
    if (sharder->order != &rec_spill_order)
        return 0;
    if (guess->bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    if (guess->bytes < ((const rec_runs *)sharder->order_state)->hold_bytes * 3 / 4)
        return 0;
    uint64_t keys = guess->records == REC_UNKNOWN ? 0 : guess->records * REC_KEY_BYTES;
    return guess->bytes + keys +
           run_count(sharder, guess->bytes) * REC_FENCES_BYTES * sharder->layout.count;
}

static uint64_t shard_count(const rec_sharder *sharder, const rec_input_guess *guess)
{
    const rec_set_name *set = &sharder->layout.outputs[0].set;
    size_t splits = sharder->layout.count;
    if (!set->is_set || set->count > 0)
        return splits * REC_MAX(set->count, 1);
    if (guess->bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    uint64_t records =
        guess->records != REC_UNKNOWN ? guess->records : guess->bytes / rec_frame_bytes(0);
    rec_tally each = {.records = records / splits};
    each.payload_bytes =
        (guess->bytes - REC_MIN(guess->bytes, records * rec_frame_bytes(0))) / splits;
    uint64_t count = 1;
    rec_error ignored = {0};
    rec_status status =
        rec_layout_count_shards(&sharder->layout, sharder->options, 0, &each, &count, &ignored);
    return splits * (status == REC_BAD_DATA ? 1 : count);
}

static uint64_t request_count(const rec_sharder *sharder, const rec_input_guess *guess,
                              const rec_estimate *estimate)
{
    bool remote_in = !sharder->input_traits.has_directories,
         remote_out = !sharder->output_traits.has_directories;
    bool remote_scratch =
        sharder->options->temp ? rec_path_is_url(sharder->options->temp) : remote_out;
    if (!remote_in && !remote_out && !remote_scratch)
        return 0;
    if (guess->bytes == REC_UNKNOWN)
        return REC_UNKNOWN;
    uint64_t parts = guess->bytes / REQUEST_BYTES,
             pass = sharder->stored_bytes / REQUEST_BYTES + sharder->feed->piece_count;
    uint64_t requests = 0;
    if (remote_out && sharder->txn)
        requests = parts + rec_txn_requests_per_file(sharder->txn) * estimate->shards;
    if (remote_in && sharder->order == &rec_index_order)
        requests += pass + guess->records;
    else if (remote_in)
        requests += sharder->order == &rec_input_order && !guess->exact ? 2 * pass : pass;
    if (remote_scratch && estimate->scratch_bytes > 0) {
        uint64_t runs = run_count(sharder, guess->bytes);
        uint64_t buffer_bytes =
            REC_MAX(sharder->context->memory_bytes / 2 / runs, REC_LEAST_RUN_BUFFER_BYTES);
        requests += parts + 4 * runs + guess->bytes / REC_MIN(buffer_bytes, REQUEST_BYTES) +
                    2 * runs * REC_MAX(sharder->context->job.tasks, 1);
    }
    return requests;
}

static uint64_t memory_bytes(const rec_sharder *sharder, const rec_input_guess *guess)
{
    const rec_context *context = sharder->context;
    bool local = sharder->input_traits.has_directories && sharder->output_traits.has_directories;
    uint64_t open = sharder->layout.count *
                    (sharder->order ? 1 : REC_MAX(sharder->layout.outputs[0].set.count, 1));
    uint64_t buffers = context->jobs * (sharder->feed->converts ? 8 * REC_MIB : 2 * REC_MIB) +
                       (sharder->order ? context->jobs : 1) * open *
                           (rec_open_shard_bytes(sharder, 1) + 256 * REC_KIB);
    if (!local || guess->bytes == REC_UNKNOWN)
        buffers = sharder->order == &rec_spill_order || !local ? context->memory_bytes : buffers;
    else if (sharder->order == &rec_spill_order)
        buffers += 3 * guess->bytes;
    else if (sharder->order == &rec_index_order)
        buffers += guess->records * REC_INDEX_BYTES_PER_RECORD;
    return rec_budget_limit_for(REC_MIN(buffers, context->memory_bytes));
}

rec_estimate rec_sharder_estimate(const rec_sharder *sharder, const rec_input_guess *guess)
{
    rec_estimate estimate = {.shards = shard_count(sharder, guess),
                             .records = guess->records,
                             .bytes = guess->bytes,
                             .memory_bytes = memory_bytes(sharder, guess),
                             .scratch_bytes = scratch_bytes(sharder, guess),
                             .approximate =
                                 !guess->exact || sharder->layout.codec.compression != REC_PLAIN};
    estimate.requests = request_count(sharder, guess, &estimate);
    return estimate;
}

static rec_status check_space(const rec_sharder *sharder, const char *path, uint64_t output,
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
    if (!sharder->context->dry_run && sharder->context->job.mode != REC_JOB_PLAN)
        return rec_error_copy(err, &failure);
    rec_log(sharder->context->observer, REC_LOG_WARNING, "%s", failure.message);
    return REC_OK;
}

/* What an earlier process staged already takes its part of the space. */
static bool starts_from_nothing(const rec_sharder *sharder)
{
    return sharder->txn && !rec_job_was_begun(sharder->job);
}

rec_status rec_sharder_check_space_for_output(const rec_sharder *sharder, rec_error *err)
{
    if (!starts_from_nothing(sharder) || sharder->layout.codec.compression != REC_PLAIN)
        return REC_OK;
    uint64_t bytes = 0;
    for (size_t split = 0; split < sharder->layout.count; split++)
        bytes += rec_tally_framed_bytes(&sharder->totals[split]);
    return check_space(sharder, sharder->layout.root, bytes, 0, err);
}

static rec_status check_merge_memory(const rec_sharder *sharder, uint64_t bytes, rec_error *err)
{
    size_t memory = sharder->context->memory_bytes;
    if (bytes / memory * REC_LEAST_RUN_BUFFER_BYTES < memory)
        return REC_OK;
    /* Memory M gives some bytes * jobs / M runs, and the merge needs a buffer for each. */
    double needed =
        sqrt((double)bytes * 2 * sharder->context->jobs * 2 * REC_LEAST_RUN_BUFFER_BYTES);
    return rec_sharder_fail_memory(sharder, "a shuffle of this size in two passes",
                                   (uint64_t)needed, err);
}

rec_status rec_sharder_check_needs(rec_sharder *sharder, const rec_input_guess *guess,
                                   rec_error *err)
{
    if (!sharder->order)
        REC_TRY(rec_sharder_share_for_stream(sharder, err));
    /* Only of TFRecords does the size of the input tell the least size of the output. */
    if (guess->bytes == REC_UNKNOWN || sharder->feed->piece_count == 0 ||
        !sharder->feed->pieces[0].frames)
        return REC_OK;
    if (sharder->order == &rec_spill_order)
        REC_TRY(check_merge_memory(sharder, guess->bytes, err));
    if (!starts_from_nothing(sharder))
        return REC_OK;
    uint64_t output = sharder->layout.codec.compression == REC_PLAIN ? guess->bytes : 0;
    uint64_t scratch = scratch_bytes(sharder, guess);
    const char *temp = sharder->options->temp;
    if (!temp || rec_directory_same_device(temp, sharder->layout.root))
        return check_space(sharder, sharder->layout.root, output, scratch, err);
    REC_TRY(check_space(sharder, temp, 0, scratch, err));
    return check_space(sharder, sharder->layout.root, output, 0, err);
}
