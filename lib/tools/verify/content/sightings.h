/*
 * A table of where each identity was seen, in bounded memory. It covers one range of identities
 * at a time, and narrows the range when it fills:
 *
 *   add every record -> sort -> read the groups -> next range -> add every record again...
 *
 * Given a scratch directory, the first round keeps what does not fit there, and later rounds load
 * from that in place of reading the data again.
 */
#ifndef REC_TOOLS_VERIFY_CONTENT_SIGHTINGS_H
#define REC_TOOLS_VERIFY_CONTENT_SIGHTINGS_H

#include "store/store.h"
#include "stream/identity.h"

typedef struct {
    rec_identity identity;
    uint64_t record, offset;
    uint32_t file;
    uint32_t weight; /* this one, and the later ones in its file that it stands for */
} rec_sighting;

typedef struct {
    const uint32_t *sides; /* for each file; borrowed */
    /* Of one identity on one side, this many keep their places; the rest are counted by file. */
    size_t placed;
    size_t memory_bytes;
    rec_store *store;
    const char *temp; /* where it may make a scratch directory; or NULL */
} rec_sightings_options;

typedef struct rec_sightings rec_sightings;

rec_sightings *rec_sightings_new(const rec_sightings_options *options);
/* Any thread may call. */
REC_MUST rec_status rec_sightings_add(rec_sightings *table, const rec_sighting *items, size_t count,
                                      rec_error *err);
/* Ends a round: all of the range, by identity, side and place. Valid until the next range. */
REC_MUST rec_status rec_sightings_sort(rec_sightings *table, const rec_sighting **items,
                                       size_t *count, rec_error *err);
/* False after the last. Otherwise `*must_add` says whether every record must be added again. */
bool rec_sightings_next_range(rec_sightings *table, bool *must_add);
void rec_sightings_free(rec_sightings *table);

#endif
