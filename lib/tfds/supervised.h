/* What as_supervised=True gives. TFDS can pick only features and dictionaries of the top level. */
#ifndef REC_TFDS_SUPERVISED_H
#define REC_TFDS_SUPERVISED_H

#include "example/schema.h"
#include "json/json.h"

/* Adds the two names of --supervised X,Y to `pair`. REC_USAGE unless the schema has both. */
REC_MUST rec_status rec_tfds_parse_supervised(const char *text, const rec_schema *schema,
                                              rec_strings *pair, rec_error *err);
/* The same refusal, for when there is no schema yet, but only the names that it may have. */
REC_MUST rec_status rec_tfds_check_supervised(const char *text, const rec_names *names,
                                              rec_error *err);
/*
 * Enters a pair in the info, if the schema has just one label. The input is the one other feature,
 * or a dictionary of them all; of a class folder, it is the content without the path.
 */
void rec_tfds_guess_supervised(const rec_schema *schema, json_object *info);

#endif
