#include "stream/feed.h"

#include "base/alloc.h"

rec_status rec_feed_peek(rec_feed *feed, size_t piece, rec_feed_cursor **cursor,
                         rec_feed_batch *batch, rec_error *err)
{
    rec_feed_request request = {.piece = piece,
                                .purpose = REC_READ_MEASURE,
                                .threads = 1,
                                .memory_bytes = REC_MIN(rec_budget_left(), REC_MIB),
                                .whole = true};
    rec_status status = REC_OK;
    *batch = (rec_feed_batch){0};
    REC_TRY(feed->ops->open(feed, &request, cursor, err));
    while (status == REC_OK && batch->batch.count == 0 && !batch->end)
        status = feed->ops->next(*cursor, batch, err);
    if (status != REC_OK)
        feed->ops->close(*cursor);
    return status;
}
