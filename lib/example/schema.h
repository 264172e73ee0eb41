/* What each feature of a dataset is, and the rules it must obey. reckit-schema(5) is the format. */
#ifndef REC_EXAMPLE_SCHEMA_H
#define REC_EXAMPLE_SCHEMA_H

#include "base/error.h"
#include "base/names.h"
#include "base/text.h"

#define REC_SCHEMA_VERSION 1
#define REC_MAX_RANK 8
#define REC_MAX_KEYS 100000
#define REC_MAX_EXAMPLE_BYTES INT32_MAX
#define REC_ANY_LENGTH (-1)

/* The values are the field numbers in a Feature. */
typedef enum {
    REC_KIND_NONE,
    REC_KIND_BYTES,
    REC_KIND_FLOAT,
    REC_KIND_INT64
} rec_kind;

/* What --type and a schema's "type" can say. */
typedef enum {
    REC_TYPE_ANY,
    REC_TYPE_INT64,
    REC_TYPE_FLOAT,
    REC_TYPE_BYTES,
    REC_TYPE_TEXT,  /* bytes that are UTF-8 */
    REC_TYPE_BOOL,  /* int64: 0 or 1 */
    REC_TYPE_LABEL, /* int64: an index into `labels` */
    REC_TYPE_IMAGE, /* bytes that decode; in source data, the path of the file */
    REC_TYPE_FILE,  /* bytes; in source data, the path of the file */
} rec_type;

typedef struct {
    rec_type type;
    bool optional;
    bool feature_list; /* of a SequenceExample; the shape is then that of one step */
    bool has_shape;    /* rank 0 is then exactly one value */
    unsigned rank;
    int64_t shape[REC_MAX_RANK]; /* at most one REC_ANY_LENGTH */
    rec_strings labels;          /* none if they are to be discovered */
} rec_feature_spec;

/* Starts zeroed. features[i] belongs to keys.items[i]. */
typedef struct {
    rec_names keys;
    rec_feature_spec *features;
} rec_schema;

rec_kind rec_type_kind(rec_type type);
const char *rec_type_name(rec_type type);
const char *rec_kind_name(rec_kind kind);
/* Reads the right side of --type: `float`, `int64[3,-1]`, `label`, `label:cat,dog`, `text[]`. */
REC_MUST rec_status rec_feature_spec_parse(const char *text, rec_feature_spec *spec,
                                           rec_error *err);
/* The key's entry, added if it is new. Valid until the next key is added. */
rec_feature_spec *rec_schema_feature(rec_schema *schema, rec_view key);
REC_MUST rec_status rec_schema_parse(rec_view text, const char *path, rec_schema *schema,
                                     rec_error *err);
void rec_schema_free(rec_schema *schema);

#endif
