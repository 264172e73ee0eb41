/*
 * One source row, parsed and flattened but not yet typed. A rec_row is filled again and again, and
 * keeps a field for every key that it has met, so that a row costs no allocation.
 */
#ifndef REC_INGEST_ROW_H
#define REC_INGEST_ROW_H

#include "base/alloc.h"
#include "ingest/fill.h"

/*
 * For hints on a bad row. It allows the one loss that was seen; more would fail, with their count.
 */
#define REC_HINT_REJECTS "--rejects FILE --max-loss 1"

#define REC_MAX_KEY_BYTES 4096
/*
 * A field's name is its key, but a feature list's has this byte in front. No key holds it, so a
 * context feature may share the key, and feature lists sort last.
 */
#define REC_LIST_MARK 0xff

/* A typed array that keeps its memory: set count to 0 to reuse it. */
#define REC_VECTOR(type)                                                                           \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
/* Yields a pointer to a new last item, which is not initialised. */
#define REC_PUSH(vector)                                                                           \
    ((vector).count == (vector).capacity                                                           \
         ? (void)((vector).capacity = 2 * (vector).capacity + 1,                                   \
                  (vector).items =                                                                 \
                      rec_realloc((vector).items, (vector).capacity, sizeof *(vector).items))      \
         : (void)0,                                                                                \
     &(vector).items[(vector).count++])

/* One of the lists that hold a field's values; level 0 is the outermost. */
typedef struct {
    uint32_t level, length;
} rec_list;

typedef struct {
    rec_view name;
    size_t index;                 /* in the row's fields */
    const rec_feature_spec *spec; /* what the user declared, or NULL */
    uint64_t serial;              /* the rest is of the row with this serial */
    uint32_t forms;
    unsigned rank; /* how many lists lie round each value */
    bool filled;   /* the row lacks the key, and --fill gave it */
    REC_VECTOR(rec_datum) values;
    REC_VECTOR(rec_list) lists; /* in the order in which they open */
    REC_VECTOR(rec_step) steps;
    /* For the JSON reader: at each level, the element last entered and the list it held. */
    uint32_t last_element[REC_MAX_RANK + 1], last_list[REC_MAX_RANK];
    uint32_t outer_key_bytes; /* how much of the name is the key of its outermost list */
    uint64_t nesting_slashes; /* those of the name that stand for objects, by rec_slash_bit */
} rec_field;

/* What a key, and a value, cost in a row and in all that converts it. A key's name counts twice. */
#define REC_ROW_KEY_BYTES 760
#define REC_ROW_VALUE_BYTES 48

/* The ways in which a row's memory follows the data. */
typedef enum {
    REC_ROW_KEYS,   /* in bytes, of all the keys met so far */
    REC_ROW_VALUES, /* a count */
    REC_ROW_FILES,  /* in bytes, of the files that it names */
    REC_ROW_PARTS
} rec_row_part;

typedef struct {
    size_t of[REC_ROW_PARTS];
} rec_row_limits;

/* Starts zeroed, but for `schema` and `limits`. */
typedef struct {
    const rec_schema *schema;
    const rec_fills *fills; /* or NULL */
    bool has_json_keys;     /* the schema gives some key the type json */
    rec_row_limits limits;
    bool outgrown; /* the row failed only for this limit, and may be tried again with more: */
    rec_row_part outgrown_part;
    size_t key_bytes, file_bytes;
    size_t values_left; /* of the limit, which all the cells of a table's row share */
    size_t idle_items;  /* a field gives back more room than this, so that memory follows one row */
    rec_names names;
    rec_field **fields; /* one for each name */
    uint64_t serial;

    REC_VECTOR(rec_field *) present;
    bool sequence;
    bool is_json;     /* its reader has applied the fills */
    bool filled;      /* it has a value that its text does not */
    bool opaque;      /* the row has no fields: `source` is the payload */
    rec_view source;  /* the row as it was written, or nothing for a file */
    rec_view member;  /* the name of the file or sample that it is, or nothing */
    rec_view culprit; /* after a failure, the key at fault; its data is NULL if none is */

    REC_VECTOR(uint8_t *) kept;
    size_t kept_used, kept_size; /* of the last block */
    rec_buf key, scratch;
    REC_VECTOR(rec_datum) nodes; /* of the JSON parser */
} rec_row;

static inline bool rec_name_is_list(rec_view name)
{
    return name.size > 0 && name.data[0] == REC_LIST_MARK;
}

static inline rec_view rec_name_key(rec_view name)
{
    return rec_name_is_list(name) ? rec_view_of(name.data + 1, name.size - 1) : name;
}

static inline void rec_field_add(rec_field *field, rec_datum value)
{
    *REC_PUSH(field->values) = value;
    field->forms |= value.forms;
}

/* `forms` are those of all the values together. */
void rec_field_add_all(rec_field *field, const rec_datum *values, size_t count, uint32_t forms);

/* The declaration that applies to a field's name, or NULL. */
const rec_feature_spec *rec_schema_lookup(const rec_schema *schema, rec_view name);

void rec_row_begin(rec_row *row);
/* The field of this name, which joins the row with no values unless it is in it already. */
REC_MUST rec_status rec_row_field(rec_row *row, rec_view name, rec_field **field, rec_error *err);

/* Once the fill's key was added to a row that lacks it. See REC_FORM_LONE_FILL for `lone`. */
void rec_row_mark_filled(rec_row *row, const rec_fill *fill, bool lone);

/* Room that lasts until the next row begins. */
uint8_t *rec_row_reserve(rec_row *row, size_t size);
rec_view rec_row_keep(rec_row *row, rec_view bytes);
/* Takes the memory of `buf` for as long, and leaves that empty. */
rec_view rec_row_adopt(rec_row *row, rec_buf *buf);
void rec_row_free(rec_row *row);

/* `OPTION KEY=VALUE` for a hint, quoted for a shell. The caller frees it. */
char *rec_option_text(const char *option, rec_view name, const char *value);
rec_status rec_fail_too_many_keys(rec_error *err);
/* Fails with REC_LIMIT, and marks the row as outgrown. */
rec_status rec_row_outgrow(rec_row *row, rec_row_part part, rec_error *err);
/* Fails with REC_BAD_DATA, and blames the field of this name. */
#define rec_row_fail(row, name, err, ...)                                                          \
    ((row)->culprit = rec_name_key(name), rec_fail((err), REC_BAD_DATA, __VA_ARGS__))

/* How every line of a rejects file starts. */
#define REC_REJECT_PREFIX "{\"type\":\"reject\","

/* `INPUT: line N`, or `INPUT: MEMBER`; the caller frees it. */
char *rec_row_place(const rec_row *row, const char *input, uint64_t line);
/* Puts the place and the key before the message. */
void rec_row_blame(const rec_row *row, const char *input, uint64_t line, rec_error *fault);
void rec_row_add_reject(const rec_row *row, const char *input, uint64_t line,
                        const rec_error *fault, rec_buf *rejects);

#define REC_KEY_TWICE "the row has this key twice, or two keys that flatten to it"

/* Adds a field with one value. */
static inline REC_MUST rec_status rec_row_add(rec_row *row, rec_view key, rec_datum value,
                                              rec_error *err)
{
    rec_field *field;
    REC_TRY(rec_row_field(row, key, &field, err));
    if (field->forms)
        return rec_row_fail(row, field->name, err, REC_KEY_TWICE);
    rec_field_add(field, value);
    return REC_OK;
}

#endif
