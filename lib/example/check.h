/* Holds Examples to a schema. One thread uses a checker at a time; many may share a schema. */
#ifndef REC_EXAMPLE_CHECK_H
#define REC_EXAMPLE_CHECK_H

#include "example/example.h"

/*
 * The ways in which a record can be wrong, in groups by the finding that they give. Faults of one
 * rule and key are repeats of each other.
 */
typedef enum {
    REC_RULE_EXAMPLE,
    REC_RULE_ENCODING,
    REC_RULE_EXTRA_FIELD,
    REC_RULE_NO_IDENTITY,
    REC_RULE_MISSING,
    REC_RULE_OTHER_KEY,
    REC_RULE_MISSPELT_KEY,
    REC_RULE_TYPE,
    REC_RULE_LENGTH,
    REC_RULE_SAME_LENGTH,
    REC_RULE_RANGE,
    REC_RULE_FINITE,
    REC_RULE_ALLOWED,
    REC_RULE_TEXT,
    REC_RULE_NOT_ABOVE,
    REC_RULE_IMAGE,
    REC_RULE_IMAGE_DAMAGE,
    REC_RULE_IMAGE_SIZE,
} rec_rule;

rec_finding_id rec_rule_finding(rec_rule rule);
bool rec_rule_warns(rec_rule rule);

/*
 * Gets each fault; a record has at most one for a rule and key. It returns a buffer to which to
 * append the message, or NULL if this repeat is only counted.
 */
typedef rec_buf *rec_fault_fn(void *context, rec_rule rule, rec_view key);

typedef struct rec_checker rec_checker;

rec_checker *rec_checker_new(const rec_schema *schema, rec_fault_fn *fault, void *context);
/* `example` was just parsed. A fault is no failure: this fails only as rec_image_decode does. */
REC_MUST rec_status rec_checker_check(rec_checker *checker, rec_example *example, rec_error *err);
void rec_checker_free(rec_checker *checker);

#endif
