/*
 * What a file's first bytes say: whether it is a TFRecord file, even a damaged one, or what else.
 */
#ifndef REC_CONTAINER_TFRECORD_SNIFF_H
#define REC_CONTAINER_TFRECORD_SNIFF_H

#include "container/container.h"
#include "container/tfrecord/damage.h"

unsigned rec_sniff_bid(rec_view head);
/* Whether it starts with a header that is at most one bit wrong. */
bool rec_is_nearly_header(rec_view head);

/* `head` has at least REC_SNIFF_BYTES, unless the file has not; more make it surer. */
#define REC_SNIFF_BYTES 16
rec_compression rec_sniff_compression(rec_view head);

/*
 * `head` is the start of a file whose first header is bad, and `is_all` says that no more follows.
 * NULL if it looks like nothing known.
 */
const rec_foreign *rec_foreign_identify(rec_view head, bool is_all);

typedef struct {
    bool records;               /* a header is there, if with a flipped bit or after zeros */
    bool zeros;                 /* nothing else was seen */
    bool decodes;               /* it is compressed, and some of it could be decoded */
    const rec_foreign *foreign; /* what it is instead, or NULL */
} rec_file_start;

/* Enough to tell what a file is that holds no records. */
#define REC_SAMPLE_BYTES 512
/* Whether such a sample does not do, and REC_DETECT_BYTES should be read. */
bool rec_sniff_needs_more(rec_view sample);
rec_file_start rec_sniff_start(rec_view stored, uint64_t file_bytes);

#endif
