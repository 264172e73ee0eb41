/*
 * A tool that fails while it writes to standard output ends the stream with a mark, so that no
 * reader takes the part for the whole, and ours can say what happened.
 */
#ifndef REC_BASE_TORN_H
#define REC_BASE_TORN_H

#include "base/stream.h"

/* No reader of text takes this last line. */
#define REC_TORN_LINE "\0\"reckit: the writer of this stream failed\0"
#define REC_TORN_LINE_BYTES (sizeof REC_TORN_LINE - 1)
/* The valid header of a record of 64 bytes, and fewer bytes than that. */
#define REC_TORN_RECORD "\x40\0\0\0\0\0\0\0\x28\x17\xf4\x95" REC_TORN_LINE
#define REC_TORN_RECORD_BYTES (sizeof REC_TORN_RECORD - 1)

/* Whether damaged bytes start or end with a mark. */
bool rec_shows_tear(rec_view bytes);
/* The finding for it, which has no hint: the writer's own message is the one to act on. */
void rec_explain_tear(const char *path, rec_finding *finding);
bool rec_finding_is_tear(const rec_finding *finding);
/*
 * Wraps `*source`. If that ends in a mark, all before the mark is yielded, and then it fails with
 * that finding. So no decoder or parser sees the mark, and takes it for damage of another kind.
 */
void rec_source_refuse_torn(rec_source **source, const char *path);

#endif
