/* What makes two records the same: a SHA-256, cut to 128 bits, of their content in one form. */
#ifndef REC_STREAM_IDENTITY_H
#define REC_STREAM_IDENTITY_H

#include "base/text.h"
#include "example/example.h"

typedef struct {
    uint64_t high, low;
} rec_identity;

/* One thread uses it at a time. */
typedef struct rec_identifier rec_identifier;

rec_identifier *rec_identifier_new(void);
/*
 * Of the values of `keys`, or with no keys of the whole Example; the order in which the keys are
 * stored and the choice of encoding do not count. `example` is NULL for a payload that is none,
 * which counts as its bytes. Returns NULL, or the first of `keys` that the record lacks.
 */
const char *rec_identify(rec_identifier *self, rec_view payload, rec_example *example,
                         const rec_strings *keys, rec_identity *identity);
/*
 * These two take `roles` from rec_find_key_roles. The first is of the files that the Example holds,
 * under whatever keys. The second is of all but its names.
 */
rec_identity rec_identify_files(rec_identifier *self, const rec_example *example, rec_view roles);
rec_identity rec_identify_unnamed(rec_identifier *self, rec_example *example, rec_view roles);
void rec_identifier_free(rec_identifier *self);

#endif
