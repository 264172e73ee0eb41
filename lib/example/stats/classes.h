/*
 * How often each distinct value occurs. Past REC_MAX_CLASSES all counts are dropped, since a sample
 * of them would depend on the order. Starts zeroed, and holds either integers or texts.
 */
#ifndef REC_EXAMPLE_STATS_CLASSES_H
#define REC_EXAMPLE_STATS_CLASSES_H

#include "base/names.h"

#define REC_MAX_CLASSES 4096
#define REC_MAX_CLASS_BYTES 64

typedef struct {
    int64_t value; /* of a text, its number in `texts` */
    uint64_t count;
} rec_class;

typedef struct {
    bool dropped;
    size_t count;
    rec_class *slots; /* a hash table, in which a count of 0 is free */
    size_t slot_count;
    rec_names texts;
} rec_classes;

void rec_classes_add(rec_classes *classes, int64_t value, uint64_t count);
/* Bytes that are long, or no UTF-8, are no class name and drop the counts too. */
void rec_classes_add_text(rec_classes *classes, rec_view text, uint64_t count);
void rec_classes_merge(rec_classes *into, const rec_classes *from);
/* `count` entries, the most common first and equals in order of value. The caller frees them. */
rec_class *rec_classes_ranked(const rec_classes *classes);

/* An upper bound. */
static inline size_t rec_classes_memory(const rec_classes *classes)
{
    return classes->slot_count * sizeof(rec_class) + classes->texts.count * 2 * REC_MAX_CLASS_BYTES;
}

void rec_classes_free(rec_classes *classes);

#endif
