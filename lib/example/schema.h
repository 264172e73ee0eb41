/* What each feature of a dataset is, and the rules it must obey. reckit-schema(5) is the format. */
#ifndef REC_EXAMPLE_SCHEMA_H
#define REC_EXAMPLE_SCHEMA_H

#include "base/budget.h"
#include "base/names.h"
#include "base/text.h"
#include "example/dtype.h"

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
    REC_TYPE_TEXT,   /* bytes that are UTF-8 */
    REC_TYPE_BOOL,   /* int64: 0 or 1 */
    REC_TYPE_LABEL,  /* int64: an index into `labels` */
    REC_TYPE_IMAGE,  /* bytes that decode; in source data, the path of the file */
    REC_TYPE_FILE,   /* bytes; in source data, the path of the file */
    REC_TYPE_JSON,   /* bytes that are one JSON value */
    REC_TYPE_PACKED, /* bytes: one value, which has all the elements of the shape, of `dtype` */
} rec_type;

/* What TFDS decodes a key's images to. */
typedef enum {
    REC_PIXELS_UNSAID,
    REC_PIXELS_GREY,
    REC_PIXELS_RGB,
    REC_PIXELS_RGBA,
    REC_PIXELS_INDEXES, /* of a palette, as in a segmentation mask */
    REC_PIXELS_OWN,     /* as many channels as each image has */
} rec_pixels;

/* An inclusive limit on values. An integer is held to `integer`, and a float to `real`. */
typedef struct {
    bool set;
    int64_t integer;
    double real; /* rounded to the dtype of the feature */
} rec_bound;

/* Inclusive limits on a count; zeroed, it allows any. */
typedef struct {
    uint64_t min, max;
    bool has_max;
} rec_count_range;

/* Rules that tie a feature to another. */
typedef enum {
    REC_SAME_LENGTH_AS,
    REC_NOT_ABOVE,
    REC_ROW_LENGTHS_OF, /* the values add up to the other's length */
    REC_RELATION_COUNT
} rec_relation;

/* Whether rec-write drops a key of its rows. */
typedef enum {
    REC_NOT_OMITTED,
    REC_OMITTED_IF_EMPTY,
    REC_OMITTED,
} rec_omission;

/* Starts zeroed, which allows anything but absence. */
typedef struct {
    rec_type type;
    rec_dtype dtype; /* of numbers or pixels; see rec_feature_spec_set_dtype */
    bool optional;
    bool feature_list; /* of a SequenceExample; the shape is then that of one step */
    bool has_shape;    /* rank 0 is then exactly one value */
    unsigned rank;
    int64_t shape[REC_MAX_RANK]; /* at most one REC_ANY_LENGTH */
    rec_strings labels;          /* none if they are to be discovered */
    uint64_t classes;            /* of a label whose names are not given; or 0 */
    bool allow_unlabeled;        /* a label may be -1 */
    bool finite;
    rec_bound min, max;
    rec_count_range length, steps;
    rec_names allowed;                 /* texts, or integers in decimal; none allows any */
    uint64_t height, width, channels;  /* of an image; 0 for any */
    bool no_gif;                       /* as in TFDS; a schema file cannot say so */
    char *related[REC_RELATION_COUNT]; /* keys of the same schema, or NULL */
    rec_pixels pixels;
    uint64_t name_slashes; /* the key's slashes that are part of a name, and nest nothing */
    bool lists_slashes; /* a schema file gives those, if only as [], whatever the rows look like */
    /* The rest is only for rec-write's declared types, and is never stored. */
    bool may_gain_classes; /* names that `labels` lacks get the next numbers */
    bool from_model;       /* so its shape is exact */
    bool may_round;        /* even whole units: --type named it, which a schema or model cannot */
    bool needs_label;      /* a schema requires it, so only a whole split may lack it */
    rec_omission omitted;
} rec_feature_spec;

/* The bit in `name_slashes` of a key's slash, counted from 0. All late ones share the last. */
static inline uint64_t rec_slash_bit(size_t slash)
{
    return UINT64_C(1) << (slash < 63 ? slash : 63);
}

/* Starts zeroed. features[i] belongs to keys.items[i]. */
typedef struct {
    rec_names keys;
    rec_feature_spec *features;
    bool closed;             /* keys that it does not list are refused */
    rec_count_range records; /* in each dataset or split */
    const char *model;       /* while writing: the --like or --features that it is from; borrowed */
    rec_charge charge;       /* of one that was read from a file */
} rec_schema;

/* What one key of a schema costs, beside its name. */
#define REC_SCHEMA_KEY_BYTES (sizeof(rec_feature_spec) + 64)

rec_kind rec_type_kind(rec_type type);
const char *rec_type_name(rec_type type);
const char *rec_kind_name(rec_kind kind);
const char *rec_pixels_name(rec_pixels pixels);
/* REC_USAGE, listing the names, if `name` is none of them; it may be NULL. */
REC_MUST rec_status rec_pixels_parse(const char *name, rec_pixels *pixels, rec_error *err);

static inline bool rec_count_in_range(const rec_count_range *range, uint64_t count)
{
    return count >= range->min && (!range->has_max || count <= range->max);
}

/* Reads the right side of --type: `float`, `int64[3,-1]`, `label`, `label:cat,dog`, `image:rgb`. */
REC_MUST rec_status rec_feature_spec_parse(const char *text, rec_feature_spec *spec,
                                           rec_error *err);
/*
 * Sets the element type, once `type` is set. One that the type implies is stored as the default,
 * so that equal features have equal members: int64, float32, and uint8 for an image.
 */
void rec_feature_spec_set_dtype(rec_feature_spec *spec, rec_dtype dtype);
/* The element type, implied or not; the default if the values are neither numbers nor images. */
rec_dtype rec_feature_spec_dtype(const rec_feature_spec *spec);
/* Sets `type` and `dtype` for numbers that are packed into bytes, or else are a list. */
void rec_feature_spec_set_numbers(rec_feature_spec *spec, rec_dtype dtype, bool packed);
/* Whether a list of an Example cannot give such numbers back exactly, so that they are packed. */
bool rec_dtype_needs_packing(rec_dtype dtype);
/* What --type calls it: `text`, `uint8`, `float64`. */
const char *rec_feature_spec_type_name(const rec_feature_spec *spec);
/* Takes over a shape; false if it has too many dimensions or values, or two of any length. */
bool rec_feature_spec_set_shape(rec_feature_spec *spec, const int64_t *shape, size_t rank);
/* The product of the fixed dimensions. `*variable` says whether there is another. */
uint64_t rec_feature_spec_row_values(const rec_feature_spec *spec, bool *variable);
/* How many classes a label has; 0 if that is not known. */
uint64_t rec_feature_spec_classes(const rec_feature_spec *spec);
void rec_feature_spec_free(rec_feature_spec *spec);

/* The key's entry, added if it is new. Valid until the next key is added. */
rec_feature_spec *rec_schema_feature(rec_schema *schema, rec_view key);
/* The key's entry, or NULL. */
const rec_feature_spec *rec_schema_find(const rec_schema *schema, rec_view key);
/* A fault in the text is REC_USAGE, and too many keys for --memory REC_LIMIT. Free the schema
 * whatever the result. */
REC_MUST rec_status rec_schema_parse(rec_view text, const char *path, rec_schema *schema,
                                     rec_error *err);
/* Appends the text that rec_schema_parse reads, a feature a line. */
void rec_schema_format(const rec_schema *schema, rec_buf *text);
void rec_schema_free(rec_schema *schema);

#endif
