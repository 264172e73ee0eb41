/* The directories that the tools keep beside the data: ROOT/_rec/KEY.staging/WRITER. */
#ifndef REC_STORE_BOOKKEEPING_H
#define REC_STORE_BOOKKEEPING_H

#include <stdbool.h>

#define REC_BOOKKEEPING "_rec"
#define REC_AREA_SUFFIX ".staging"

/* Each is also how far the directory lies below its root. */
typedef enum {
    REC_NOT_BOOKKEEPING,
    REC_BOOKKEEPING_TOP,
    REC_BOOKKEEPING_AREA,
    REC_BOOKKEEPING_STAGING,
} rec_bookkeeping_level;

/* Where a `_rec` component starts in a path, or NULL. */
const char *rec_find_bookkeeping(const char *path);
rec_bookkeeping_level rec_bookkeeping_level_of(const char *directory);
/* Whether it lies anywhere below an area. */
bool rec_path_is_staged(const char *path);

#endif
