/* Reads one input to its records, in order. */
#ifndef REC_TOOLS_WRITE_READING_H
#define REC_TOOLS_WRITE_READING_H

#include "tools/write/converter.h"
#include "tools/write/settings.h"

typedef struct rec_reading rec_reading;

/*
 * Converts chunks on many threads. A survey adds to `profile`, which is NULL otherwise. Notes on
 * the input's layout go to `observer`, unless that is NULL. Free *reading on failure too.
 */
REC_MUST rec_status rec_reading_start(const rec_write_settings *settings, rec_typing *typing,
                                      const rec_feed_request *request, rec_profile *profile,
                                      rec_observer *observer, rec_reading **reading,
                                      rec_error *err);
/* *converted is NULL at the end. It lasts until the next call. Fills only the mark of `batch`. */
REC_MUST rec_status rec_reading_next(rec_reading *self, const rec_converted **converted,
                                     rec_feed_batch *batch, rec_error *err);
void rec_reading_free(rec_reading *self);

/* --from raw: one file as one record, in fragments if it is large. */
typedef struct rec_raw_reading rec_raw_reading;

rec_raw_reading *rec_raw_reading_new(const rec_write_settings *settings,
                                     const rec_feed_request *request);
REC_MUST rec_status rec_raw_reading_next(rec_raw_reading *raw, rec_feed_batch *batch,
                                         rec_error *err);
void rec_raw_reading_free(rec_raw_reading *raw);

#endif
