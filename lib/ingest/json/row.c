#include "ingest/json/row.h"

#include "ingest/json/compact.h"
#include "ingest/json/document.h"

#include <stdlib.h>

#define NOT_A_VALUE (REC_NODE_NULL | REC_NODE_ARRAY | REC_NODE_OBJECT)

/*
 * The way down to a node. Objects add to the row's key and arrays add a level, so an array of
 * objects becomes one list for each of their keys.
 */
typedef struct {
    rec_row *row;
    const rec_datum *nodes;
    unsigned rank;
    uint32_t arrays[REC_MAX_RANK];
    uint32_t elements[REC_MAX_RANK + 1]; /* the row itself, then the element of each array */
    uint32_t outer_key_bytes;            /* of the key of the outermost array */
    uint64_t nesting_slashes;
    bool objects_in_arrays;
} walker;

static size_t next_node(const walker *walk, size_t at)
{
    const rec_datum *node = &walk->nodes[at];
    return node->forms & (REC_NODE_ARRAY | REC_NODE_OBJECT) ? (size_t)node->integer : at + 1;
}

static bool is_word(const rec_datum *node, const char *word)
{
    return rec_view_equal(rec_value_text(node), rec_view_text(word));
}

#define fail_here(walk, err, ...)                                                                  \
    rec_row_fail((walk)->row, rec_view_of(rec_buf_text(&(walk)->row->key), (walk)->row->key.size), \
                 (err), __VA_ARGS__)

static bool is_base64(const rec_datum *node)
{
    return node->forms == REC_NODE_OBJECT && node->size == 1 && node[2].forms == REC_FORM_TEXT &&
           is_word(&node[1], "base64");
}

/* The form of `[]`, `{"int64": []}` and their like; 0 for any other node. */
static uint32_t empty_form(const rec_datum *node)
{
    if (node->forms == REC_NODE_ARRAY)
        return node->size == 0 ? REC_FORM_EMPTY : 0;
    if (node->forms != REC_NODE_OBJECT || node->size != 1 || node[2].forms != REC_NODE_ARRAY ||
        node[2].size != 0)
        return 0;
    return is_word(&node[1], "int64")   ? REC_FORM_EMPTY_INT
           : is_word(&node[1], "float") ? REC_FORM_EMPTY_FLOAT
           : is_word(&node[1], "bytes") ? REC_FORM_EMPTY_BYTES
           : is_word(&node[1], "none")  ? REC_FORM_NO_KIND
                                        : 0;
}

static bool is_value(const rec_datum *node)
{
    return !(node->forms & NOT_A_VALUE) || is_base64(node);
}

static rec_status add_value(walker *walk, rec_field *field, const rec_datum *node, rec_error *err)
{
    if (node->forms != REC_NODE_OBJECT) {
        rec_field_add(field, *node);
        return REC_OK;
    }
    rec_buf *bytes = &walk->row->scratch;
    bytes->size = 0;
    if (!rec_buf_add_unbase64(bytes, rec_value_text(&node[2])))
        return fail_here(walk, err, "\"%s\" is not base64 with padding",
                         rec_excerpt(rec_value_text(&node[2])).text);
    rec_field_add(field,
                  rec_value_of(rec_row_keep(walk->row, rec_buf_view(bytes)), REC_FORM_BINARY));
    return REC_OK;
}

static rec_status fail_twice(walker *walk, rec_error *err)
{
    return fail_here(walk, err, REC_KEY_TWICE);
}

/* `gap` is a key that --fill would mend, or nothing. `outer` is that of the outermost list. */
static rec_status hint_list(rec_view gap, rec_view outer, rec_error *err)
{
    char *fill = gap.data ? rec_option_text("--fill", gap, "VALUE") : NULL;
    char *type = rec_option_text("--type", outer, "json");
    rec_hint(err, "%s%s%skeep the list as JSON text with %s, or use " REC_HINT_REJECTS,
             fill ? "give a value for such gaps with " : "", fill ? fill : "", fill ? ", " : "",
             type);
    free(type);
    free(fill);
    return err->status;
}

static void refuse_list(walker *walk, const char *problem, bool has_gap, rec_error *err)
{
    (void)fail_here(walk, err, "%s", problem);
    rec_view key = walk->row->culprit;
    if (walk->rank == 0)
        rec_hint(err, "mend the row, or set such rows aside with " REC_HINT_REJECTS);
    else
        hint_list(has_gap ? key : (rec_view){0}, rec_view_of(key.data, walk->outer_key_bytes), err);
}

#define fail_list(...) (refuse_list(__VA_ARGS__), REC_BAD_DATA)
#define HOLDS_NULL "a list cannot hold null"
#define HOLDS_BOTH "its list holds both values and lists or objects"

/* Finds the field of the current key, and opens in it the lists that it has not yet seen. */
static rec_status enter_field(walker *walk, bool has_values, rec_field **found, rec_error *err)
{
    rec_field *field;
    REC_TRY(rec_row_field(walk->row, rec_buf_view(&walk->row->key), &field, err));
    unsigned level = 0;
    if (field->forms && field->lists.count == 0)
        return fail_twice(walk, err);
    if (field->forms) {
        /* The lists so far are shared down to the first element that differs. */
        while (level <= walk->rank && field->last_element[level] == walk->elements[level]) {
            if (level == walk->rank || field->last_list[level] != walk->arrays[level])
                return fail_twice(walk, err);
            level++;
        }
    }
    for (unsigned i = level; i < walk->rank; i++) {
        *REC_PUSH(field->lists) = (rec_list){i, walk->nodes[walk->arrays[i]].size};
        field->last_list[i] = walk->arrays[i];
    }
    memcpy(field->last_element, walk->elements, sizeof field->last_element);

    if ((has_values && walk->rank < field->rank) ||
        (field->values.count > 0 && walk->rank > field->rank))
        return fail_list(walk, "its list holds both values and lists", false, err);
    field->nesting_slashes |= walk->nesting_slashes;
    field->outer_key_bytes = walk->outer_key_bytes;
    field->rank = REC_MAX(field->rank, walk->rank);
    *found = field;
    return REC_OK;
}

static rec_status walk_node(walker *walk, size_t at, rec_error *err);

static rec_status open_list(walker *walk, size_t at, rec_error *err)
{
    if (walk->rank == REC_MAX_RANK)
        return fail_here(walk, err, "its lists are nested deeper than the limit of %d",
                         REC_MAX_RANK);
    if (walk->rank == 0)
        walk->outer_key_bytes = (uint32_t)walk->row->key.size;
    walk->arrays[walk->rank++] = (uint32_t)at;
    walk->elements[walk->rank] = (uint32_t)at + 1;
    return REC_OK;
}

/* Adds the elements of an array that holds only values. */
static rec_status add_values(walker *walk, rec_field *field, size_t array, rec_error *err)
{
    size_t at = array + 1, end = next_node(walk, array);
    uint32_t forms = 0;
    for (size_t i = at; i < end; i++)
        forms |= walk->nodes[i].forms;
    if (!(forms & NOT_A_VALUE)) {
        rec_field_add_all(field, &walk->nodes[at], end - at, forms);
        return REC_OK;
    }
    for (; at < end; at = next_node(walk, at)) {
        const rec_datum *node = &walk->nodes[at];
        if (node->forms == REC_NODE_NULL)
            return fail_list(walk, HOLDS_NULL, true, err);
        if (!is_value(node))
            return fail_list(walk, HOLDS_BOTH, false, err);
        REC_TRY(add_value(walk, field, node, err));
    }
    return REC_OK;
}

static const rec_fill *fill_here(const walker *walk)
{
    return rec_fills_find(walk->row->fills, rec_buf_view(&walk->row->key));
}

static void fill_nulls(walker *walk, size_t array)
{
    const rec_fill *fill = fill_here(walk);
    if (!fill || !fill->value.forms)
        return;
    for (size_t at = array + 1; at < next_node(walk, array); at = next_node(walk, at)) {
        if (walk->nodes[at].forms != REC_NODE_NULL)
            continue;
        walk->row->nodes.items[at] = fill->value;
        walk->row->filled = true;
    }
}

typedef enum {
    HAS_KEY, /* or it has a list on the way there, whose objects are filled in their turn */
    LACKS_KEY,
    LACKS_OUTER_KEY, /* of `a/b`, even `a` */
} presence;

// NOLINTNEXTLINE(misc-no-recursion): no deeper than REC_MAX_NESTING
static presence find_key(const walker *walk, size_t object, rec_view path)
{
    presence found = memchr(path.data, '/', path.size) ? LACKS_OUTER_KEY : LACKS_KEY;
    for (size_t at = object + 1; at < next_node(walk, object); at = next_node(walk, at + 1)) {
        rec_view key = rec_value_text(&walk->nodes[at]);
        uint32_t forms = walk->nodes[at + 1].forms;
        bool below = rec_key_is_below(path, key);
        if (rec_view_equal(path, key))
            found = REC_MIN(found, forms == REC_NODE_NULL ? LACKS_KEY : HAS_KEY);
        if (below && forms == REC_NODE_ARRAY)
            found = HAS_KEY;
        if (below && forms == REC_NODE_OBJECT) {
            presence inner = find_key(walk, at + 1, rec_view_from(path, key.size + 1));
            found = REC_MIN(found, inner);
        }
    }
    return found;
}

/* The value's nodes go after the row's own, and are walked as if they had been in place. */
// NOLINTNEXTLINE(misc-no-recursion)
static rec_status add_fill(walker *walk, const rec_fill *fill, rec_error *err)
{
    rec_row *row = walk->row;
    size_t at = row->nodes.count, prefix = row->key.size;
    if (at >= row->values_left)
        return rec_row_outgrow(row, REC_ROW_VALUES, err);
    if (fill->list.size > 0 && (walk->rank == 0 || !fill->value.forms))
        REC_TRY(rec_json_document_append(row, rec_buf_view(&fill->list), err));
    else
        *REC_PUSH(row->nodes) = fill->value;
    walk->nodes = row->nodes.items;
    row->filled = true;
    rec_buf_add(&row->key, fill->key.data + prefix, fill->key.size - prefix);
    REC_TRY(walk_node(walk, at, err));
    row->key.size = prefix;
    return REC_OK;
}

/* For the row itself, whose key is empty, and for each object in a list. */
// NOLINTNEXTLINE(misc-no-recursion)
static rec_status fill_object(walker *walk, size_t object, rec_error *err)
{
    rec_row *row = walk->row;
    for (size_t i = 0; i < row->fills->keys.count; i++) {
        const rec_fill *fill = &row->fills->items[i];
        bool is_row = walk->rank == 0;
        if (!is_row && !rec_key_is_below(fill->key, rec_buf_view(&row->key)))
            continue;
        presence found =
            find_key(walk, object, rec_view_from(fill->key, is_row ? 0 : row->key.size + 1));
        if (found == HAS_KEY || (found == LACKS_OUTER_KEY && is_row && fill->in_filled_list))
            continue;
        REC_TRY(add_fill(walk, fill, err));
        if (is_row)
            rec_row_mark_filled(row, fill, found == LACKS_OUTER_KEY);
    }
    return REC_OK;
}

// NOLINTNEXTLINE(misc-no-recursion)
static rec_status walk_array(walker *walk, size_t array, rec_error *err)
{
    REC_TRY(open_list(walk, array, err));
    if (walk->row->fills)
        fill_nulls(walk, array);
    if (is_value(&walk->nodes[array + 1])) {
        rec_field *field;
        REC_TRY(enter_field(walk, true, &field, err));
        REC_TRY(add_values(walk, field, array, err));
    } else {
        for (size_t at = array + 1; at < next_node(walk, array); at = next_node(walk, at)) {
            if (walk->nodes[at].forms == REC_NODE_NULL)
                return fail_list(walk, HOLDS_NULL, at == array + 1, err);
            if (is_value(&walk->nodes[at]))
                return fail_list(walk, HOLDS_BOTH, false, err);
            walk->elements[walk->rank] = (uint32_t)at;
            REC_TRY(walk_node(walk, at, err));
            if (walk->row->fills && walk->nodes[at].forms == REC_NODE_OBJECT)
                REC_TRY(fill_object(walk, at, err));
        }
    }
    walk->rank--;
    return REC_OK;
}

// NOLINTNEXTLINE(misc-no-recursion)
static rec_status walk_object(walker *walk, size_t object, rec_error *err)
{
    rec_buf *key = &walk->row->key;
    size_t prefix = key->size, slashes = 0;
    uint64_t outer = walk->nesting_slashes;
    for (size_t i = 0; i < prefix; i++)
        slashes += key->data[i] == '/';
    walk->nesting_slashes |= rec_slash_bit(slashes);
    walk->objects_in_arrays |= walk->rank > 0;
    for (size_t at = object + 1; at < next_node(walk, object); at = next_node(walk, at + 1)) {
        rec_buf_add_byte(key, '/');
        rec_buf_add(key, walk->nodes[at].data, walk->nodes[at].size);
        REC_TRY(walk_node(walk, at + 1, err));
        key->size = prefix;
    }
    walk->nesting_slashes = outer;
    return REC_OK;
}

static rec_status add_empty(walker *walk, size_t at, uint32_t form, rec_error *err)
{
    rec_field *field;
    REC_TRY(open_list(walk, form == REC_FORM_EMPTY ? at : at + 2, err));
    REC_TRY(enter_field(walk, false, &field, err));
    field->forms |= form;
    walk->rank--;
    return REC_OK;
}

/* The declaration of the current key, if its type is json. */
static const rec_feature_spec *json_spec(const walker *walk)
{
    const rec_row *row = walk->row;
    const rec_feature_spec *spec =
        row->has_json_keys ? rec_schema_lookup(row->schema, rec_buf_view(&row->key)) : NULL;
    return spec && spec->type == REC_TYPE_JSON ? spec : NULL;
}

/* The text of a fill stays a cell, which is parsed when it is coerced. */
static rec_status add_json_value(walker *walk, rec_field *field, size_t at, rec_error *err)
{
    rec_datum value = walk->nodes[at];
    if (!(value.forms & REC_FORM_CELL) &&
        rec_json_compact_node(walk->row, at, &value, err) != REC_OK) {
        walk->row->culprit = rec_name_key(field->name);
        return err->status;
    }
    rec_field_add(field, value);
    return REC_OK;
}

/* Arrays are lists only as deep as the key's shape says, and null is a value unless it is filled.
 */
// NOLINTNEXTLINE(misc-no-recursion)
static rec_status walk_json(walker *walk, const rec_feature_spec *spec, size_t at, bool is_member,
                            rec_error *err)
{
    const rec_datum *node = &walk->nodes[at];
    bool wants_list = walk->rank < spec->rank;
    rec_field *field;
    if (node->forms == REC_NODE_NULL && is_member && (wants_list || fill_here(walk)))
        return REC_OK;
    if (node->forms != REC_NODE_ARRAY || !wants_list) {
        REC_TRY(enter_field(walk, true, &field, err));
        return add_json_value(walk, field, at, err);
    }
    if (node->size == 0)
        return add_empty(walk, at, REC_FORM_EMPTY, err);
    REC_TRY(open_list(walk, at, err));
    for (size_t in = at + 1; in < next_node(walk, at); in = next_node(walk, in)) {
        walk->elements[walk->rank] = (uint32_t)in;
        REC_TRY(walk_json(walk, spec, in, false, err));
    }
    walk->rank--;
    return REC_OK;
}

// NOLINTNEXTLINE(misc-no-recursion)
static rec_status walk_node(walker *walk, size_t at, rec_error *err)
{
    const rec_datum *node = &walk->nodes[at];
    const rec_feature_spec *json = json_spec(walk);
    if (json)
        return walk_json(walk, json, at, true, err);
    if (is_value(node)) {
        rec_field *field;
        REC_TRY(enter_field(walk, true, &field, err));
        return add_value(walk, field, node, err);
    }
    if (node->forms == REC_NODE_NULL)
        return REC_OK;
    if (empty_form(node))
        return add_empty(walk, at, empty_form(node), err);
    return node->forms == REC_NODE_ARRAY ? walk_array(walk, at, err) : walk_object(walk, at, err);
}

static rec_status add_step(walker *walk, rec_field *field, size_t at, rec_error *err)
{
    const rec_datum *node = &walk->nodes[at];
    size_t before = field->values.count;
    bool is_json = json_spec(walk);
    uint32_t empty = is_json ? 0 : empty_form(node);
    field->forms |= empty;
    if (is_json)
        REC_TRY(add_json_value(walk, field, at, err));
    else if (is_value(node))
        REC_TRY(add_value(walk, field, node, err));
    else if (node->forms == REC_NODE_ARRAY)
        REC_TRY(add_values(walk, field, at, err));
    else if (!empty)
        return fail_here(walk, err, "a step must be a value or a list of values");
    *REC_PUSH(field->steps) = (rec_step){field->values.count - before, empty == REC_FORM_NO_KIND};
    return REC_OK;
}

static rec_status add_feature_list(walker *walk, rec_view key, size_t array, rec_error *err)
{
    rec_row *row = walk->row;
    rec_field *field;
    size_t before = row->present.count;
    row->sequence = true;
    row->key.size = 0;
    rec_buf_add_byte(&row->key, REC_LIST_MARK);
    rec_buf_add(&row->key, key.data, key.size);
    if (walk->nodes[array].forms == REC_NODE_NULL)
        return REC_OK;
    if (walk->nodes[array].forms != REC_NODE_ARRAY)
        return fail_here(walk, err, "a feature list must be an array of steps");
    REC_TRY(rec_row_field(row, rec_buf_view(&row->key), &field, err));
    if (row->present.count == before)
        return fail_twice(walk, err);
    for (size_t at = array + 1; at < next_node(walk, array); at = next_node(walk, at))
        REC_TRY(add_step(walk, field, at, err));
    return REC_OK;
}

static bool is_sequence(const rec_datum *key)
{
    return key[1].forms == REC_NODE_OBJECT && key[1].size == 1 && is_word(key, "feature_lists") &&
           is_word(&key[2], "sequence") && key[3].forms == REC_NODE_OBJECT;
}

static rec_status add_member(walker *walk, rec_view key, size_t value, rec_error *err)
{
    rec_row *row = walk->row;
    const rec_feature_spec *spec =
        row->schema->keys.count ? rec_schema_lookup(row->schema, key) : NULL;
    if (spec && spec->feature_list)
        return add_feature_list(walk, key, value, err);
    if (!(walk->nodes[value].forms & NOT_A_VALUE) && !(spec && spec->type == REC_TYPE_JSON))
        return rec_row_add(row, key, walk->nodes[value], err);
    row->key.size = 0;
    rec_buf_add(&row->key, key.data, key.size);
    return walk_node(walk, value, err);
}

/* The lists made from an array of objects line up only if every object has every key. */
static rec_status check_alignment(rec_row *row, rec_error *err)
{
    for (size_t i = 0; i < row->present.count; i++) {
        const rec_field *field = row->present.items[i];
        uint64_t elements = 1;
        for (size_t j = 0; j < field->lists.count; j++)
            elements += field->lists.items[j].length;
        /* A list that is empty wherever the key has no objects says nothing. */
        bool placeholder = field->forms == REC_FORM_EMPTY;
        if (field->lists.count == 0 || placeholder ||
            elements == field->lists.count + field->values.count)
            continue;
        (void)rec_row_fail(row, field->name, err,
                           "only some elements of the list have it, so they would not line up");
        return hint_list(field->rank == 1 ? field->name : (rec_view){0},
                         rec_view_of(field->name.data, field->outer_key_bytes), err);
    }
    return REC_OK;
}

rec_status rec_row_read_json(rec_row *row, rec_view text, rec_error *err)
{
    walker walk = {.row = row};
    if (text.size == 0 || text.data[0] != '{') {
        rec_error_set(err, REC_BAD_DATA, "a row must be a JSON object, not `%s`",
                      rec_excerpt(text).text);
        return rec_hint(err, "if the input is not JSON, name its format with --from");
    }
    REC_TRY(rec_json_document_parse(row, text, &walk.nodes, err));
    for (size_t at = 1; at < next_node(&walk, 0); at = next_node(&walk, at + 1)) {
        if (!is_sequence(&walk.nodes[at])) {
            REC_TRY(add_member(&walk, rec_value_text(&walk.nodes[at]), at + 1, err));
            continue;
        }
        row->sequence = true;
        for (size_t in = at + 4; in < next_node(&walk, at + 3); in = next_node(&walk, in + 1))
            REC_TRY(add_feature_list(&walk, rec_value_text(&walk.nodes[in]), in + 1, err));
    }
    row->is_json = true;
    row->key.size = 0;
    if (row->fills)
        REC_TRY(fill_object(&walk, 0, err));
    return walk.objects_in_arrays ? check_alignment(row, err) : REC_OK;
}

rec_status rec_row_read_json_array(rec_row *row, rec_view key, rec_view text, rec_error *err)
{
    rec_status status = rec_json_cell_parse(row, text, err);
    walker walk = {.row = row, .nodes = row->nodes.items};
    if (status != REC_OK) {
        row->culprit = key;
        return status;
    }
    REC_TRY(add_member(&walk, key, 0, err));
    return walk.objects_in_arrays ? check_alignment(row, err) : REC_OK;
}
