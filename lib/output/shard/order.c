#include "output/shard/order.h"

#include "base/cancel.h"
#include "stream/walk.h"

typedef struct {
    const rec_feed *feed;
    const rec_piece_group *group;
    rec_split_reader *reader;
} splitting;

static rec_status pass_on(const splitting *self, size_t split, const rec_batch *batch,
                          rec_error *err)
{
    rec_tally *tallies = self->group->tallies;
    if (self->reader->take)
        REC_TRY(self->reader->take(self->reader, split, batch, err));
    if (tallies && self->group->purpose == REC_READ_COUNT)
        tallies[split].records += batch->count;
    else if (tallies)
        rec_tally_add_batch(&tallies[split], batch);
    return REC_OK;
}

static rec_status split_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    const splitting *self = context;
    rec_split_reader *reader = self->reader;
    if (reader->look)
        REC_TRY(reader->look(reader, batch, err));
    rec_batch rest = batch->batch;
    rest.places = NULL;
    if (batch->splits && rest.fragment)
        REC_TRY(pass_on(self, *batch->splits, &rest, err));
    if (!batch->splits && (rest.count > 0 || rest.fragment))
        REC_TRY(pass_on(self, self->feed->pieces[piece].split, &rest, err));
    for (size_t first = 0, end = 1; batch->splits && !rest.fragment && end <= batch->batch.count;
         end++) {
        if (end < batch->batch.count && batch->splits[end] == batch->splits[first])
            continue;
        /* A mere count comes with no bytes. */
        rec_batch front = rest.bytes.size > 0 ? rec_batch_take(&rest, end - first, REC_UNKNOWN)
                                              : (rec_batch){.count = end - first};
        REC_TRY(pass_on(self, batch->splits[first], &front, err));
        first = end;
    }
    batch->end = reader->has_enough && reader->has_enough(reader);
    return REC_OK;
}

rec_status rec_read_by_split(const rec_shard_setup *setup, const rec_piece_group *group,
                             const rec_mark *from, uint64_t record, rec_split_reader *reader,
                             rec_error *err)
{
    for (reader->piece = group->first; reader->piece < group->end; reader->piece++) {
        rec_feed_request request = {.piece = reader->piece,
                                    .from = from,
                                    .record = record,
                                    .purpose = group->purpose,
                                    .threads = group->share.threads,
                                    .memory_bytes = group->share.memory_bytes,
                                    .count_progress = true};
        splitting *self = &(splitting){setup->feed, group, reader};
        if (setup->splitter)
            REC_TRY(
                rec_splitter_read(setup->splitter, &request, group->seen, split_batch, self, err));
        else
            REC_TRY(rec_feed_read(setup->feed, &request, split_batch, self, err));
    }
    return REC_OK;
}

rec_status rec_relay_frame(const rec_relay *relay, size_t split, rec_position at,
                           uint64_t frame_bytes, bool *intact, rec_error *err)
{
    rec_batch part = {.frame_bytes = frame_bytes};
    uint32_t crc = 0;
    *intact = frame_bytes >= rec_frame_bytes(0);
    while (*intact && part.count == 0) {
        rec_fragment_advance(&part, relay->buffer, REC_RELAY_BYTES);
        REC_TRY(rec_cancel_check(err));
        REC_TRY(relay->read(relay->context, relay->buffer, part.bytes.size, err));
        *intact = rec_fragment_check(&part, &crc);
        rec_progress_add(relay->observer, part.bytes.size);
        if (*intact)
            REC_TRY(relay->sink->take(relay->sink, split, at, &part, err));
    }
    return REC_OK;
}
