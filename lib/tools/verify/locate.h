/* Finds which files have a record at the offset from TensorFlow's message, which names no file. */
#ifndef REC_TOOLS_VERIFY_LOCATE_H
#define REC_TOOLS_VERIFY_LOCATE_H

#include "dataset/dataset.h"
#include "job/context.h"

#define REC_EXCERPT_BYTES 64

typedef struct {
    uint64_t offset;
    size_t size;
    uint8_t bytes[REC_EXCERPT_BYTES];
} rec_byte_excerpt;

/* A record or damaged extent that the offset points at. */
typedef struct {
    char *path;
    rec_compression compression;
    uint64_t record, offset, length;
    bool damaged;          /* as stored */
    bool misread;          /* this machine returned wrong bytes for it */
    bool damaged_earlier;  /* so TensorFlow would have stopped before it */
    rec_finding *findings; /* on it, after the first earlier damage if there is any */
    size_t finding_count;
    rec_byte_excerpt start, around_fault; /* the second is empty unless one byte is to blame */
} rec_located;

typedef struct {
    rec_located *items;
    size_t count;
    size_t files_searched;
} rec_located_list;

/* TensorFlow gives the offset of a record's header, or of its payload. */
REC_MUST rec_status rec_locate(const rec_context *context, const char *const *arguments,
                               size_t count, uint64_t tf_offset, bool direct,
                               rec_located_list *found, rec_error *err);
void rec_located_list_free(rec_located_list *list);

#endif
