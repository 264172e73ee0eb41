/* The rules that concern one list of values alone. Only check.c uses this. */
#ifndef REC_EXAMPLE_CHECK_VALUES_H
#define REC_EXAMPLE_CHECK_VALUES_H

#include "example/check.h"

/* The feature, or the step of a feature list, that is being checked. */
typedef struct {
    rec_fault_fn *fault;
    void *context;
    rec_view key;
    const rec_feature_spec *spec;
    uint64_t step;   /* REC_UNKNOWN outside a feature list */
    uint32_t broken; /* a bit for each rule that was reported for this record and key */
} rec_subject;

/* Starts the message with the key and the step. */
void rec_subject_fault(rec_subject *subject, rec_rule rule, const char *format, ...)
    __attribute__((format(printf, 3, 4), cold));
/* `feature` has the kind that the spec asks for. */
void rec_check_values(rec_subject *subject, const rec_feature *feature);

#endif
