/*
 * The features of a schema as a manifest keeps them: the "features" of a schema file, with nothing
 * lost. No tree of the whole is built, since there may be 100,000 keys or a million classes.
 */
#ifndef REC_EXAMPLE_SCHEMA_STORE_H
#define REC_EXAMPLE_SCHEMA_STORE_H

#include "example/schema.h"
#include "json/json.h"
#include "json/lexer.h"

/* Appends a JSON object, with each feature on a line that starts with `indent` + 2 spaces. */
void rec_schema_store(const rec_schema *schema, int indent, rec_buf *text);
/*
 * Reads that object, which the lexer has just opened, into a zeroed schema, and charges it. Unknown
 * fields are passed over. REC_BAD_DATA if it is malformed. Free the schema whatever the result.
 */
REC_MUST rec_status rec_schema_load(rec_json_lexer *lexer, rec_schema *schema, rec_error *err);
/* Appends a class to one of the schema's features, and charges it. */
REC_MUST rec_status rec_schema_add_class(rec_schema *schema, rec_feature_spec *spec, rec_view name,
                                         rec_error *err);
/* Fills a zeroed `to`. */
void rec_feature_spec_copy(rec_feature_spec *to, const rec_feature_spec *from);

/*
 * One feature's fields, from schema_file.c; whatever a spec holds must survive these two. The
 * `stored` form also has what a schema file cannot say: ragged shapes, and "no_gif".
 */
void rec_feature_spec_format(const rec_feature_spec *spec, bool stored, rec_buf *text);
REC_MUST rec_status rec_feature_spec_load(json_object *fields, rec_feature_spec *spec,
                                          rec_error *err);

#endif
