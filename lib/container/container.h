/* The table of containers: the file formats that hold records. */
#ifndef REC_CONTAINER_CONTAINER_H
#define REC_CONTAINER_CONTAINER_H

#include "codec/codec.h"
#include "record/tally.h"

enum {
    /* The uncompressed file is the frames and nothing else, so any record can be read by itself. */
    REC_STORES_FRAMES = 1 << 0,
};

/* A bidder sees at least this much of a file's start, unless there is less. */
#define REC_BID_BYTES 12

typedef struct {
    const char *extensions; /* without dots, parted by spaces */
    unsigned traits;
    /* How many bits of the start of an uncompressed file speak for this container; 0 if none. */
    unsigned (*bid)(rec_view head);
} rec_container;

/* Ends with NULL. */
extern const rec_container *const rec_containers[];

/* NULL, for a file whose name does not tell, stands for TFRecord. */
static inline const rec_container *rec_container_or_default(const rec_container *container)
{
    return container ? container : rec_containers[0];
}

/* Whether a record's place is where its very frame is stored. `container` may be NULL. */
static inline bool rec_stores_frames(const rec_container *container, rec_compression compression)
{
    return (rec_container_or_default(container)->traits & REC_STORES_FRAMES) &&
           compression == REC_PLAIN;
}

/* The highest bidder for a file, compressed or not, or NULL. `stored` is not advanced. */
REC_MUST rec_status rec_container_detect(rec_source *stored, const rec_container **container,
                                         rec_error *err);

/* Enough of a file's start to decode what a bidder needs, whatever its compression. */
#define REC_DETECT_BYTES ((size_t)256 << 10)
/* Up to `size` bytes of what a compressed start decodes to, if they come before any damage. */
rec_view rec_decode_start(rec_view stored, uint8_t *into, size_t size);

#endif
