/*
 * Whether any number of datasets agree on what their keys mean. It is not enough to compare each
 * with the first: the classes `a` agree with `a,b` and with `a,c`, but those two differ. So this
 * keeps, for each key, the version that has the most classes.
 */
#ifndef REC_DATASET_AGREEMENT_H
#define REC_DATASET_AGREEMENT_H

#include "dataset/meaning.h"
#include "example/join.h"

typedef struct {
    rec_schema schema;
    const char **owners; /* for each key, the dataset that it was taken from */
} rec_known_keys;

/* Starts zeroed. */
typedef struct {
    rec_known_keys types;   /* as the records spell them, widened, and without class names */
    rec_known_keys classes; /* as label files are named */
} rec_agreement;

typedef void rec_disagreement_fn(void *context, const char *earlier, const char *later,
                                 const rec_difference *difference);

/*
 * Reports each key on which the meaning differs from those before, and then counts it among them.
 * `name` must outlive the agreement. REC_LIMIT if the budget has no room.
 */
REC_MUST rec_status rec_agreement_add(rec_agreement *agreement, const rec_meaning *meaning,
                                      const char *name, rec_disagreement_fn *report, void *context,
                                      rec_error *err);
/*
 * Reads and adds the meaning of each dataset. `*unknown` is set to the first of which nothing is
 * known, if there is one.
 */
REC_MUST rec_status rec_agreement_of_datasets(rec_store *store, const rec_datasets *datasets,
                                              rec_agreement *agreement, const char **unknown,
                                              rec_disagreement_fn *report, void *context,
                                              rec_error *err);
/* The classes of a key of the records, if any dataset names them; else NULL. */
const rec_feature_spec *rec_agreement_classes(const rec_agreement *agreement, rec_view key);
void rec_agreement_free(rec_agreement *agreement);

#endif
