/* Numbers distinct byte strings 0, 1, 2... in the order they are first seen. Starts zeroed. */
#ifndef REC_BASE_NAMES_H
#define REC_BASE_NAMES_H

#include "base/bytes.h"

#define REC_NAME_ABSENT SIZE_MAX

typedef struct {
    rec_view *items; /* owned copies, each followed by a NUL */
    size_t count;
    uint32_t *slots;
    size_t slot_count;
} rec_names;

size_t rec_names_find(const rec_names *names, rec_view name);
/* The name's number; it equals the former count if the name is new. */
size_t rec_names_add(rec_names *names, rec_view name);
void rec_names_free(rec_names *names);

/* The same for names that are C strings. */
static inline bool rec_names_has(const rec_names *names, const char *name)
{
    return rec_names_find(names, rec_view_text(name)) != REC_NAME_ABSENT;
}

/* Whether the name is new. */
static inline bool rec_names_insert(rec_names *names, const char *name)
{
    size_t known = names->count;
    return rec_names_add(names, rec_view_text(name)) == known;
}

static inline const char *rec_names_text(const rec_names *names, size_t number)
{
    return (const char *)names->items[number].data;
}

#endif
