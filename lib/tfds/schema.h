/* The rules that a TFDS directory's features.json lays on its Examples. */
#ifndef REC_TFDS_SCHEMA_H
#define REC_TFDS_SCHEMA_H

#include "example/schema.h"
#include "json/json.h"
#include "store/store.h"

/*
 * Fills a zeroed schema. Keys of a kind that it does not know go to `unchecked`, and have no rule.
 * REC_BAD_DATA, naming `path`, if TFDS could not load the file. Free the results in any case.
 */
REC_MUST rec_status rec_schema_from_tfds(json_object *features, const char *path,
                                         rec_schema *schema, rec_strings *unchecked,
                                         rec_error *err);
/* The same for a directory's features.json. */
REC_MUST rec_status rec_tfds_load_rules(rec_store *store, const char *directory, rec_schema *schema,
                                        rec_strings *unchecked, rec_error *err);

#endif
