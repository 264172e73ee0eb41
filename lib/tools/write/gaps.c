#include "tools/write/gaps.h"

#include "tools/write/reading.h"

/* Counts show that there is a gap at no cost to sound input, but not where. This reads up to it. */
static void seek_gap(const rec_write_settings *settings, rec_typing *typing, size_t piece,
                     rec_error *stop)
{
    rec_feed_request request = {.piece = piece,
                                .purpose = REC_READ_MEASURE,
                                .threads = settings->context->jobs,
                                .memory_bytes = rec_budget_left()};
    rec_reading *reading;
    const rec_converted *converted;
    rec_status status = rec_reading_start(settings, typing, &request, NULL, NULL, &reading, stop);
    for (bool more = status == REC_OK; more;)
        more = rec_reading_next(reading, &converted, &(rec_feed_batch){0}, stop) == REC_OK &&
               converted;
    rec_reading_free(reading);
}

rec_status rec_refuse_gaps(rec_write_settings *settings, rec_typing *typing, rec_error *err)
{
    rec_gap gap;
    rec_error stop = {0};
    if (rec_typing_refuse_gaps(typing, &gap, err) == REC_OK || settings->inputs.has_stream)
        return err->status;
    settings->sought = &gap;
    for (size_t i = 0; i < settings->inputs.count && stop.status == REC_OK; i++)
        if (rec_typing_is_in(typing, i, gap.splits))
            seek_gap(settings, typing, i, &stop);
    settings->sought = NULL;
    if (stop.status != REC_OK && rec_ends_with(stop.message, gap.text))
        memcpy(err->message, stop.message, sizeof err->message);
    return err->status;
}
