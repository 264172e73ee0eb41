/*
 * Decides the one type that each key has in the whole dataset. Until a survey settles it, it
 * guesses from the rows so far, and gives up once a later row would change records already made.
 * A guess that survives all rows equals what the survey would have decided. Threads may share it.
 */
#ifndef REC_INGEST_TYPING_H
#define REC_INGEST_TYPING_H

#include "base/observer.h"
#include "ingest/profile.h"

/* How one key is written. */
typedef struct {
    bool known;
    bool ragged; /* inner lists differ in length, so their lengths are written too */
    bool may_gain_classes;
    bool numbered;   /* a label whose values are all whole numbers */
    bool fills_gaps; /* a label that is written as -1 where a row lacks it */
    bool has_unlabeled;
    bool exposes_indexes; /* for TFDS, its palette images are rewritten as masks */
    rec_type type;        /* ANY while the key has held no value */
    rec_shape shape;      /* rank 0 unless its lists are nested */
    uint32_t index;       /* in the profile */
    uint32_t label_count;
    uint64_t splits; /* those that have it, of a label that no row of theirs may lack */
} rec_key_type;

typedef struct rec_typing rec_typing;

/* Borrows the declared types, and the `paths` of the pieces, which are for messages. */
rec_typing *rec_typing_new(const rec_schema *schema, char *const *paths, bool one_pass);
void rec_typing_free(rec_typing *typing);

/* Pieces start in split 0. Call this before any is read. */
void rec_typing_set_split(rec_typing *typing, size_t piece, uint8_t split);
/* Whether a piece's split is among these, which are from an evidence or a rec_key_type. */
bool rec_typing_is_in(const rec_typing *typing, size_t piece, uint64_t splits);
bool rec_typing_is_settled(rec_typing *typing);
/* How the key is written, as things stand. */
rec_key_type rec_typing_type_of(rec_typing *typing, rec_view name);
/* The names of a label's classes. They stay as they are until rec_typing_release_classes. */
const rec_names *rec_typing_hold_classes(rec_typing *typing, const rec_feature_spec *spec,
                                         const rec_key_type *plan);
void rec_typing_release_classes(rec_typing *typing, const rec_key_type *plan);
/*
 * Takes in more rows' evidence for one key. If records already made are now wrong, it fails with
 * REC_AGAIN or, for input that cannot be read again, with the --type to pass.
 */
REC_MUST rec_status rec_typing_learn(rec_typing *typing, rec_view name,
                                     const rec_evidence *evidence, rec_error *err);
void rec_typing_count_rows(rec_typing *typing, size_t piece, uint64_t rows);
/* Takes back one row that was rejected, so that keys which only it lacks stay required. */
void rec_typing_discount(rec_typing *typing, size_t piece, const rec_view *names, size_t count);
/* Consumes each piece's profile in order, the first in place of all guesses. The last settles. */
REC_MUST rec_status rec_typing_absorb(rec_typing *typing, size_t piece, size_t piece_count,
                                      rec_profile *profile, rec_error *err);
/* Adds to an error about a value of the wrong type where the key's type came from. */
void rec_typing_explain(rec_typing *typing, rec_view name, rec_error *err);

/* The rest is for when all rows were seen, and one thread is left. */

const rec_profile *rec_typing_profile(const rec_typing *typing);
/* Refuses columns that could be read in two ways. */
REC_MUST rec_status rec_typing_check(const rec_typing *typing, rec_error *err);
/* A key, and the splits in which every row must have it. */
typedef struct {
    rec_view name;
    uint64_t splits;
    const char *text; /* the refusal's message, which the error owns */
} rec_gap;
/* Refuses a key that only some rows of a split have, which TFDS could not batch. */
REC_MUST rec_status rec_typing_refuse_gaps(const rec_typing *typing, rec_gap *gap, rec_error *err);
void rec_typing_warn(const rec_typing *typing, rec_observer *observer);
/* What the description takes beyond its keys, and the classes that the profile holds. */
size_t rec_typing_extra_bytes(const rec_typing *typing);
/* What was written, with labels and shapes. A ragged key has several variable lengths. */
void rec_typing_describe(const rec_typing *typing, rec_schema *schema);

bool rec_key_types_write_alike(const rec_key_type *a, const rec_key_type *b);
/* For a word in a column of numbers. The message names no place. */
rec_status rec_fail_stray(rec_view name, const char *word, uint32_t forms, rec_error *err);
/* Hints at `--type KEY=TYPE`, quoted for a shell, between two texts. */
rec_status rec_hint_type(rec_error *err, const char *before, rec_view name, const char *type,
                         const char *after);

#endif
