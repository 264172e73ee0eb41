#include "tools/cat/page.h"

#include "base/alloc.h"
#include "example/value_text.h"
#include "json/lexer.h"

/* A whole number of base64 groups. */
#define PART_BYTES (3 * (16 * REC_KIB))
#define LISTS_MEMBER "feature_lists"

typedef struct {
    rec_page *page;
    rec_page_format format;
    rec_example *example;
    bool in_cell;        /* of CSV, between its quotes */
    size_t unescaped_at; /* then: where in the text the part starts that is still to be escaped */
} printer;

/* Doubles each quote that was appended since the cell was opened, or the page emptied. */
static void escape_cell(printer *self)
{
    rec_buf *text = &self->page->text;
    const uint8_t *at = text->data + self->unescaped_at, *end = text->data + text->size;
    size_t quotes = 0;
    for (; (at = memchr(at, '"', (size_t)(end - at))); at++)
        quotes++;
    uint8_t *from = rec_buf_reserve(text, quotes), *to = from + quotes;
    text->size += quotes;
    while (to > from)
        if ((*--to = *--from) == '"')
            *--to = '"';
}

/* The last byte may be changed afterwards, so call this before a value, not after its comma. */
static inline void make_room(printer *self)
{
    if (self->page->text.size <= self->page->most_bytes)
        return;
    if (self->in_cell)
        escape_cell(self);
    self->page->empty(self->page);
    self->unescaped_at = 0;
}

/* In parts, which are cut between characters or base64 groups. */
static void add_encoded(printer *self, rec_view bytes, bool is_text,
                        void (*encode)(rec_buf *, rec_view))
{
    while (bytes.size > PART_BYTES) {
        size_t size = PART_BYTES;
        while (is_text && size > PART_BYTES - 3 && (bytes.data[size] & 0xc0) == 0x80)
            size--;
        encode(&self->page->text, rec_view_of(bytes.data, size));
        make_room(self);
        bytes = rec_view_from(bytes, size);
    }
    encode(&self->page->text, bytes);
}

static void add_unchanged(rec_buf *text, rec_view bytes)
{
    rec_buf_add(text, bytes.data, bytes.size);
}

static void add_text(printer *self, rec_view text)
{
    add_encoded(self, text, true,
                self->format.options->terminal ? rec_buf_add_printable : add_unchanged);
}

void rec_page_add_payload(rec_page *page, const rec_page_format *format, rec_view payload)
{
    printer self = {page, .format = *format};
    if (format->options->form == REC_CAT_BASE64)
        add_encoded(&self, payload, false, rec_buf_add_base64);
    else
        add_text(&self, payload);
    rec_buf_add_byte(&page->text, '\n');
}

static bool has_key(const rec_names *keys, rec_view key)
{
    return rec_names_find(keys, key) != REC_NAME_ABSENT;
}

/* Every thread marks the same flags, so they are written only once. */
static void mark_found(const printer *self, size_t key)
{
    if (self->format.found && !self->format.found[key])
        self->format.found[key] = true;
}

static inline void add_string(printer *self, rec_view bytes)
{
    rec_buf *text = &self->page->text;
    if (bytes.size <= PART_BYTES && rec_is_plain_ascii(bytes)) {
        uint8_t *to = rec_buf_reserve(text, bytes.size + 2);
        to[0] = to[bytes.size + 1] = '"';
        memcpy(to + 1, bytes.data, bytes.size);
        text->size += bytes.size + 2;
    } else if (rec_is_utf8(bytes)) {
        rec_buf_add_byte(text, '"');
        add_encoded(self, bytes, true, rec_buf_add_json_escaped);
        rec_buf_add_byte(text, '"');
    } else {
        rec_buf_add_text(text, "{\"base64\":\"");
        add_encoded(self, bytes, false, rec_buf_add_base64);
        rec_buf_add_text(text, "\"}");
    }
}

static void add_feature(printer *self, const rec_feature *feature, bool scalars)
{
    rec_buf *text = &self->page->text;
    if (feature->count == 0) {
        make_room(self);
        rec_buf_add_text(text, "{\"");
        rec_buf_add_text(text, rec_kind_name(feature->kind));
        rec_buf_add_text(text, "\":[]}");
        return;
    }
    bool bare = scalars && feature->count == 1;
    if (!bare)
        rec_buf_add_byte(text, '[');
    for (rec_view values = feature->values; values.size > 0;) {
        make_room(self);
        if (feature->kind == REC_KIND_INT64) {
            rec_buf_add_int64s(text, &values);
            continue;
        }
        if (feature->kind == REC_KIND_FLOAT)
            rec_buf_add_float(text, rec_next_float(&values));
        else
            add_string(self, rec_next_bytes(&values));
        rec_buf_add_byte(text, ',');
    }
    text->data[text->size - 1] = ']';
    text->size -= bare;
}

/* Whether it is JSON that keeps to one line, and is safe on a terminal, as rec-write makes it. */
static bool is_printable_json(rec_view text)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] < ' ' || text.data[i] == 0x7f ||
            (text.data[i] == 0xc2 && i + 1 < text.size && text.data[i + 1] < 0xa0))
            return false;
    return rec_is_text(text) && !rec_view_starts_with(text, "\xef\xbb\xbf") &&
           rec_json_is_value(text);
}

/* The feature's type, if it is printed by that. One that does not fit it is printed as it is. */
static const rec_feature_spec *type_of(const printer *self, const rec_feature *feature)
{
    const rec_schema *types = self->page->types;
    if (!types || feature->kind != REC_KIND_BYTES)
        return NULL;
    const rec_feature_spec *spec = rec_schema_find(types, feature->key);
    rec_view values = feature->values;
    if (spec && spec->type == REC_TYPE_PACKED)
        return feature->count == 1 &&
                       rec_next_bytes(&values).size % rec_dtypes[spec->dtype].bytes == 0
                   ? spec
                   : NULL;
    while (spec && values.size > 0)
        if (!is_printable_json(rec_next_bytes(&values)))
            return NULL;
    return spec;
}

/* One JSON value is always bare, since brackets round it would make it another. */
static void add_typed(printer *self, const rec_feature *feature, const rec_feature_spec *spec,
                      bool scalars)
{
    rec_buf *text = &self->page->text;
    rec_view values = feature->values;
    size_t each = spec->type == REC_TYPE_PACKED ? rec_dtypes[spec->dtype].bytes : 0;
    if (each > 0)
        values = rec_next_bytes(&values);
    bool bare = each > 0 ? scalars && values.size == each : spec->rank == 0 && feature->count == 1;
    rec_buf_add_text(text, bare ? "" : "[");
    while (values.size > 0) {
        make_room(self);
        if (each > 0)
            rec_buf_add_element(text, spec->dtype, rec_dtype_load(spec->dtype, values.data));
        else
            add_encoded(self, rec_next_bytes(&values), true, add_unchanged);
        values = rec_view_from(values, each);
        rec_buf_add_text(text, values.size > 0 ? "," : "");
    }
    rec_buf_add_text(text, bare ? "" : "]");
}

static void add_steps(printer *self, const rec_feature *list)
{
    rec_buf_add_byte(&self->page->text, '[');
    for (rec_view steps = list->values; steps.size > 0;) {
        rec_feature step = rec_next_step(self->example, &steps);
        add_feature(self, &step, self->format.options->scalars);
        if (steps.size > 0)
            rec_buf_add_byte(&self->page->text, ',');
    }
    rec_buf_add_byte(&self->page->text, ']');
}

/* Returns how many members it wrote. */
static size_t add_members(printer *self, const rec_features *features, bool lists)
{
    const rec_names *keys = self->format.keys;
    size_t written = 0;
    for (size_t i = 0; i < (keys->count > 0 ? keys->count : features->count); i++) {
        const rec_feature *feature =
            keys->count > 0 ? rec_features_find(features, keys->items[i]) : &features->items[i];
        if (!feature)
            continue;
        mark_found(self, i);
        if (written++ > 0)
            rec_buf_add_byte(&self->page->text, ',');
        add_string(self, feature->key);
        rec_buf_add_byte(&self->page->text, ':');
        const rec_feature_spec *spec = type_of(self, feature);
        if (lists)
            add_steps(self, feature);
        else if (spec)
            add_typed(self, feature, spec, self->format.options->scalars);
        else
            add_feature(self, feature, self->format.options->scalars);
    }
    return written;
}

static const char *add_json_line(printer *self, rec_view *key)
{
    const rec_example *example = self->example;
    rec_buf *text = &self->page->text;
    *key = rec_view_text(LISTS_MEMBER);
    if (example->is_sequence && rec_features_find(&example->features, *key) &&
        (self->format.keys->count == 0 || has_key(self->format.keys, *key)))
        return "JSON Lines keeps this name for the feature lists of a SequenceExample; leave the "
               "key out with --keys, or use --to base64";
    rec_buf_add_byte(text, '{');
    size_t written = add_members(self, &example->features, false);
    if (example->is_sequence) {
        if (written > 0)
            rec_buf_add_byte(text, ',');
        rec_buf_add_text(text, "\"" LISTS_MEMBER "\":{\"sequence\":{");
        add_members(self, &example->lists, true);
        rec_buf_add_text(text, "}}");
    }
    rec_buf_add_text(text, "}\n");
    return NULL;
}

static void open_cell(printer *self)
{
    rec_buf_add_byte(&self->page->text, '"');
    self->in_cell = true;
    self->unescaped_at = self->page->text.size;
}

static void close_cell(printer *self)
{
    escape_cell(self);
    self->in_cell = false;
    rec_buf_add_byte(&self->page->text, '"');
}

/* A spreadsheet would run these as formulas, even between quotes and after blanks. */
static bool is_formula(rec_view text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at < text.size && text.data[at] != '\0' && strchr("=+-@\t\r\n", text.data[at]);
}

static void add_text_cell(printer *self, rec_view text)
{
    make_room(self);
    open_cell(self);
    if (is_formula(text))
        rec_buf_add_byte(&self->page->text, '\'');
    add_text(self, text);
    close_cell(self);
}

/* A cell that one number or one text cannot fill holds JSON. */
static void add_cell(printer *self, const rec_feature *feature)
{
    if (feature->kind == REC_KIND_NONE)
        return;
    const rec_feature_spec *spec = type_of(self, feature);
    if (spec) {
        rec_view values = feature->values;
        bool is_number = spec->type == REC_TYPE_PACKED &&
                         rec_next_bytes(&values).size == rec_dtypes[spec->dtype].bytes;
        if (!is_number)
            open_cell(self);
        add_typed(self, feature, spec, true);
        if (!is_number)
            close_cell(self);
        return;
    }
    if (feature->count == 1 && feature->kind != REC_KIND_BYTES) {
        add_feature(self, feature, true);
        return;
    }
    if (feature->count == 1) {
        rec_view values = feature->values, value = rec_next_bytes(&values);
        if (rec_is_utf8(value) && !memchr(value.data, 0, value.size)) {
            add_text_cell(self, value);
            return;
        }
    }
    open_cell(self);
    if (feature->count == 0)
        rec_buf_add_text(&self->page->text, "[]");
    else
        add_feature(self, feature, false);
    close_cell(self);
}

void rec_page_add_csv_header(rec_page *page, const rec_page_format *format)
{
    printer self = {page, .format = *format};
    for (size_t i = 0; i < format->keys->count; i++) {
        rec_view key = format->keys->items[i];
        const char *name = (const char *)key.data;
        make_room(&self);
        if (key.size > 0 && rec_is_plain_ascii(key) && !is_formula(key) && !strpbrk(name, ",; "))
            add_unchanged(&page->text, key);
        else
            add_text_cell(&self, key);
        rec_buf_add_byte(&page->text, i + 1 < format->keys->count ? ',' : '\n');
    }
}

static bool find_key_without_column(const rec_names *columns, const rec_features *features,
                                    rec_view *key)
{
    for (size_t i = 0; i < features->count; i++) {
        *key = features->items[i].key;
        if (!has_key(columns, *key))
            return true;
    }
    return false;
}

/* All is asked before any cell is written, since a long row leaves the page as it grows. */
static const char *refuse_row(const rec_page_format *format, const rec_example *example,
                              rec_view *key)
{
    if (format->options->keys.count == 0 &&
        (find_key_without_column(format->keys, &example->features, key) ||
         find_key_without_column(format->keys, &example->lists, key)))
        return "the first record of the stream lacks this key, so it has no column; name the "
               "columns with --keys";
    for (size_t i = 0; i < example->lists.count; i++) {
        *key = example->lists.items[i].key;
        if (rec_features_find(&example->features, *key) && has_key(format->keys, *key))
            return "the key is both a context feature and a feature list; use --to jsonl";
    }
    return NULL;
}

static void add_row(printer *self)
{
    const rec_names *columns = self->format.keys;
    bool blank = columns->count <= 1;
    make_room(self);
    for (size_t i = 0; i < columns->count; i++) {
        const rec_feature *feature = rec_features_find(&self->example->features, columns->items[i]);
        const rec_feature *list = rec_features_find(&self->example->lists, columns->items[i]);
        if (i > 0)
            rec_buf_add_byte(&self->page->text, ',');
        if (feature || list)
            mark_found(self, i);
        blank &= !list && (!feature || feature->kind == REC_KIND_NONE);
        if (feature) {
            add_cell(self, feature);
        } else if (list) {
            open_cell(self);
            add_steps(self, list);
            close_cell(self);
        }
    }
    /* Readers skip an empty line. */
    rec_buf_add_text(&self->page->text, blank ? "\"\"\n" : "\n");
}

const char *rec_page_add_example(rec_page *page, const rec_page_format *format,
                                 rec_example *example, rec_view *key)
{
    printer self = {page, *format, .example = example};
    if (format->options->form != REC_CAT_CSV)
        return add_json_line(&self, key);
    const char *refusal = refuse_row(format, example, key);
    if (!refusal)
        add_row(&self);
    return refusal;
}
