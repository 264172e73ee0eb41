/* One pass with no count: into one file, into shards filled to a size, or dealt out to N in turn.
 */
#include "base/alloc.h"
#include "output/shard/needs.h"
#include "output/shard/open_shard.h"
#include "store/path.h"

#include <stdlib.h>

typedef struct {
    rec_open_shard *shards;
    size_t count;
    uint64_t filled; /* framed bytes in the last */
} split_stream;

typedef struct {
    rec_sharder *sharder;
    split_stream splits[REC_MAX_SPLITS];
} streaming;

static uint64_t shard_bytes(const rec_sharder *sharder)
{
    return sharder->options->shard_bytes ? sharder->options->shard_bytes : REC_DEFAULT_SHARD_BYTES;
}

static rec_status start_shard(streaming *self, size_t split, rec_error *err)
{
    const rec_sharder *sharder = self->sharder;
    rec_output *output = &sharder->layout.outputs[split];
    split_stream *stream = &self->splits[split];
    bool by_size = output->set.is_set && output->set.count == 0;
    char *name = by_size ? NULL : rec_shard_path(&output->set, stream->count, output->set.count);
    uint64_t expected = by_size                                ? shard_bytes(sharder)
                        : sharder->stored_bytes == REC_UNKNOWN ? 0
                                                               : sharder->stored_bytes;
    (void)REC_APPEND(output->manifest.shards, output->manifest.count);
    stream->filled = 0;
    rec_status status = rec_open_shard_start(sharder, name, expected,
                                             REC_APPEND(stream->shards, stream->count), err);
    free(name);
    return status;
}

static rec_status finish_shard(streaming *self, size_t split, size_t index, rec_error *err)
{
    rec_open_shard *shard = &self->splits[split].shards[index];
    if (!shard->writer)
        return REC_OK;
    return rec_open_shard_finish(shard,
                                 &self->sharder->layout.outputs[split].manifest.shards[index], err);
}

static rec_status add_in_turn(streaming *self, size_t split, rec_batch rest, rec_error *err)
{
    split_stream *stream = &self->splits[split];
    uint64_t count = REC_MAX(self->sharder->layout.outputs[split].set.count, 1);
    for (uint64_t record = self->sharder->totals[split].records; rest.bytes.size > 0; record++) {
        if (record % count == stream->count)
            REC_TRY(start_shard(self, split, err));
        rec_batch front = rec_batch_take(&rest, count > 1 ? 1 : rest.count, REC_UNKNOWN);
        REC_TRY(rec_shard_writer_add(stream->shards[record % count].writer, &front, err));
    }
    return REC_OK;
}

static rec_status add_by_size(streaming *self, size_t split, rec_batch rest, rec_error *err)
{
    split_stream *stream = &self->splits[split];
    uint64_t limit = shard_bytes(self->sharder);
    while (rest.bytes.size > 0) {
        uint64_t first_bytes = !rest.fragment ? rec_frame_size(rest.bytes.data) : rest.frame_bytes;
        bool starts_record = !rest.fragment || rest.fragment_at == 0;
        if (starts_record && (stream->count == 0 || stream->filled + first_bytes > limit)) {
            if (stream->count > 0)
                REC_TRY(finish_shard(self, split, stream->count - 1, err));
            if (stream->count == REC_MAX_SHARDS)
                return rec_fail(err, REC_LIMIT,
                                "the input needs more than %d shards; raise --shard-size",
                                REC_MAX_SHARDS);
            REC_TRY(start_shard(self, split, err));
        }
        rec_batch front = rec_batch_take(
            &rest, stream->filled + rest.bytes.size <= limit ? rest.count : 1, REC_UNKNOWN);
        stream->filled += front.bytes.size;
        REC_TRY(rec_shard_writer_add(stream->shards[stream->count - 1].writer, &front, err));
    }
    return REC_OK;
}

static rec_status add_run(void *context, size_t split, const rec_batch *run, rec_error *err)
{
    streaming *self = context;
    const rec_set_name *set = &self->sharder->layout.outputs[split].set;
    REC_TRY(set->is_set && set->count == 0 ? add_by_size(self, split, *run, err)
                                           : add_in_turn(self, split, *run, err));
    rec_tally_add_batch(&self->sharder->totals[split], run);
    return REC_OK;
}

static rec_status add_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    return rec_sharder_each_run(((streaming *)context)->sharder, piece, batch, add_run, context,
                                err);
}

static rec_status stage_split(streaming *self, size_t split, rec_error *err)
{
    rec_sharder *sharder = self->sharder;
    rec_output *output = &sharder->layout.outputs[split];
    split_stream *stream = &self->splits[split];
    uint64_t wanted;
    REC_TRY(rec_layout_count_shards(&sharder->layout, sharder->options, split,
                                    &sharder->totals[split], &wanted, err));
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < stream->count; i++) {
        char *name = rec_shard_path(&output->set, i, stream->count);
        output->manifest.shards[i].name = rec_strdup(rec_path_base(name));
        status = finish_shard(self, split, i, err);
        if (status == REC_OK && sharder->txn)
            status = rec_txn_add(sharder->txn, name, &stream->shards[i].staged, err);
        free(name);
    }
    return status;
}

static rec_status stream_all(streaming *self, rec_error *err)
{
    rec_sharder *sharder = self->sharder;
    REC_TRY(rec_sharder_share_for_stream(sharder, err));
    rec_progress_phase(sharder->context->observer, "write", sharder->stored_bytes);
    for (size_t piece = 0; piece < sharder->feed->piece_count; piece++) {
        rec_feed_request request = rec_sharder_request(piece, REC_READ_WRITE, sharder->worker);
        REC_TRY(rec_feed_read(sharder->feed, &request, add_batch, self, err));
    }
    REC_TRY(rec_sharder_check_count(sharder, err));
    for (size_t split = 0; split < sharder->layout.count; split++)
        REC_TRY(stage_split(self, split, err));
    return REC_OK;
}

rec_status rec_sharder_stream(rec_sharder *sharder, rec_error *err)
{
    streaming self = {.sharder = sharder};
    rec_status status = stream_all(&self, err);
    for (size_t split = 0; split < sharder->layout.count; split++) {
        for (size_t i = 0; i < self.splits[split].count; i++)
            rec_open_shard_discard(&self.splits[split].shards[i]);
        free(self.splits[split].shards);
    }
    return status;
}
