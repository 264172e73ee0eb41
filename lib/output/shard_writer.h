/* Writes records into one shard of any container, and keeps its manifest entry. */
#ifndef REC_OUTPUT_SHARD_WRITER_H
#define REC_OUTPUT_SHARD_WRITER_H

#include "container/container.h"
#include "dataset/manifest.h"

typedef struct rec_shard_writer rec_shard_writer;

/* `container` may be NULL. `stored` is borrowed, and must be empty. */
REC_MUST rec_status rec_shard_writer_new(const rec_container *container, rec_sink *stored,
                                         rec_codec codec, unsigned threads,
                                         rec_shard_writer **writer, rec_error *err);
REC_MUST rec_status rec_shard_writer_add(rec_shard_writer *writer, const rec_batch *batch,
                                         rec_error *err);
/* Finishes `stored` too, and fills all of `entry` but its name. */
REC_MUST rec_status rec_shard_writer_finish(rec_shard_writer *writer, rec_shard_entry *entry,
                                            rec_error *err);
void rec_shard_writer_free(rec_shard_writer *writer);

#endif
