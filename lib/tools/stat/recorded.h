/* What the datasets of a rec-stat record of their keys, beside what their records show. */
#ifndef REC_TOOLS_STAT_RECORDED_H
#define REC_TOOLS_STAT_RECORDED_H

#include "dataset/agreement.h"
#include "job/context.h"

/* Starts zeroed. */
typedef struct {
    rec_agreement agreement;
    rec_names disputed; /* keys on which they disagree, as label files are named */
} rec_recorded;

/*
 * What cannot be read, and what the datasets disagree on, is left out with a warning. With
 * `for_schema`, a fault or a clash of classes is a failure, since the schema would number them
 * anew.
 */
REC_MUST rec_status rec_recorded_read(const rec_context *context, const rec_datasets *datasets,
                                      bool for_schema, rec_recorded *recorded, rec_error *err);
/* Of a key of the records whose values are of this kind. The class names in `spec` are borrowed. */
bool rec_recorded_find(const rec_recorded *recorded, rec_view key, rec_kind kind,
                       rec_feature_spec *spec);
/* Gives an inferred schema the recorded types, shapes and classes, where they fit the records. */
void rec_recorded_refine(const rec_recorded *recorded, rec_schema *inferred);
void rec_recorded_free(rec_recorded *recorded);

#endif
