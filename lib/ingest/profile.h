/* What some rows have shown about their keys. Profiles of neighbouring rows add up. */
#ifndef REC_INGEST_PROFILE_H
#define REC_INGEST_PROFILE_H

#include "base/budget.h"
#include "example/pixels.h"
#include "ingest/labels.h"
#include "ingest/row.h"
#include "json/json.h"

typedef struct {
    uint64_t piece, line;
} rec_origin;

/* The first value that had some forms. */
typedef struct {
    uint32_t forms;
    rec_origin place;
    rec_short_text text;
} rec_first_value;

/* Lengths of the lists at each level: REC_ANY_LENGTH where they differ. */
typedef struct {
    unsigned rank;
    int32_t lengths[REC_MAX_RANK];
} rec_shape;

typedef struct {
    uint32_t forms;
    rec_first_value *firsts;
    size_t first_count;
    /* Rows with the key; those where it held numbers, or bytes; and flat, or nested, values. */
    uint64_t rows, number_rows, bytes_rows, flat_rows, nested_rows;
    uint64_t rejected_rows;          /* of `rows`; known only where the job is committed */
    uint64_t filled_rows;            /* that lacked it; of `rows` if --fill gave them a value */
    uint64_t min_length, max_length; /* of the outermost list; a bare value counts as 1 */
    bool listed;                     /* some row had a list */
    unsigned hollow_rank;            /* the deepest nesting of lists with no values, like [[]] */
    rec_shape nested;                /* of the rows that are nested like the first such row */
    rec_names labels;                /* where they are to be discovered */
    bool unlabeled;                  /* a label was -1, which `labels` leaves out */
    uint64_t nesting_slashes;
    rec_image_tally *images; /* or NULL; only for TFDS */
    /* These two are worked out as evidence is added up, and are not stored. */
    bool named;      /* some label is no whole number */
    uint64_t splits; /* a bit for each split that has the key, modulo 64 */
} rec_evidence;

/* Starts zeroed. evidence[i] belongs to names.items[i]. */
typedef struct {
    rec_names names;
    rec_evidence *evidence;
    uint64_t rows;
    bool stored; /* it goes through JSON, for which it is charged too */
    rec_charge charge;
} rec_profile;

bool rec_spec_discovers_labels(const rec_feature_spec *spec);
rec_shape rec_field_shape(const rec_field *field);

void rec_evidence_observe(rec_evidence *evidence, const rec_field *field, rec_origin place);
/* For a row that lacks a label which may then be -1. */
void rec_evidence_observe_lack(rec_evidence *evidence);
/* As if observing more rows of flat values, of one kind and of forms already seen. */
void rec_evidence_repeat(rec_evidence *evidence, rec_kind kind, uint64_t rows, uint64_t least,
                         uint64_t most);
/* The first value with any of `forms`, or NULL. */
const rec_first_value *rec_evidence_find(const rec_evidence *evidence, uint32_t forms);
/* Leaves it zeroed. */
void rec_evidence_free(rec_evidence *evidence);
/* By value if all are numbers, else in byte order. */
void rec_labels_sort(rec_names *labels);

/*
 * Adds later rows of one key. Labels that are new go to the end, in the order of rec_labels_sort.
 * Fails once there are too many keys or labels, for the limits or for --memory.
 */
REC_MUST rec_status rec_profile_merge(rec_profile *profile, rec_view name,
                                      const rec_evidence *later, rec_error *err);
/* The same for all keys. Frees `later`. */
REC_MUST rec_status rec_profile_take(rec_profile *profile, rec_profile *later, rec_error *err);
void rec_profile_free(rec_profile *profile);

#define REC_MANY_KEYS "an input with up to 100000 keys"
/*
 * `err` holds the budget's refusal. More keys may be to come, so this changes its advice to a
 * --memory that holds as many as are allowed, with names of this size, and `extra_bytes`.
 */
rec_status rec_refuse_for_keys(const char *what, size_t extra_bytes, size_t name_bytes, bool stored,
                               rec_error *err);

json_object *rec_profile_to_json(const rec_profile *profile);
/* Merges the untrusted profile of one piece. */
REC_MUST rec_status rec_profile_merge_json(rec_profile *profile, json_object *json, size_t piece,
                                           rec_error *err);

#endif
