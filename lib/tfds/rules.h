/* Reads what a TFDS directory says about its features. */
#ifndef REC_TFDS_RULES_H
#define REC_TFDS_RULES_H

#include "example/schema.h"
#include "job/context.h"

/* From features.json, as rec_schema_from_tfds does. Free the results in any case. */
REC_MUST rec_status rec_tfds_load_rules(const rec_context *context, const char *directory,
                                        rec_schema *schema, rec_strings *unchecked, rec_error *err);
/* The same, with the names of classes from the label files. */
REC_MUST rec_status rec_tfds_load_labels(const rec_context *context, const char *directory,
                                         rec_schema *schema, rec_error *err);

#endif
