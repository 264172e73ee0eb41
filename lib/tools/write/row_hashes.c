#include "tools/write/row_hashes.h"

#include "example/near_miss.h"
#include "ingest/archive/members.h"
#include "stream/file_keys.h"
#include "stream/split_hash.h"

#include <math.h>
#include <stdlib.h>

#define LONGEST_NUMBER 64
#define LONGEST_WORD 8
#define EXACT_IN_FLOAT 0x1p24F

struct rec_row_hasher {
    const rec_split_options *options;
    rec_row *row;
    rec_typing *typing;
    rec_key_type *labels; /* for each declared key, once it has met a class */
    rec_lineage lineage;
    rec_split_hasher *hasher;
};

static const rec_feature_spec *find_spec(void *context, rec_view key)
{
    return rec_schema_find(((rec_row_hasher *)context)->row->schema, key);
}

static const rec_key_type *plan_of(rec_row_hasher *self, const rec_feature_spec *spec)
{
    const rec_schema *schema = self->row->schema;
    size_t index = (size_t)(spec - schema->features);
    rec_key_type *plan = &self->labels[index];
    if (!plan->known)
        *plan = rec_typing_type_of(self->typing, schema->keys.items[index]);
    if (plan->known)
        return plan;
    rec_buf name = {0};
    rec_buf_add_byte(&name, REC_LIST_MARK);
    rec_buf_add(&name, schema->keys.items[index].data, schema->keys.items[index].size);
    *plan = rec_typing_type_of(self->typing, rec_buf_view(&name));
    rec_buf_free(&name);
    return plan;
}

static bool add_class(void *context, const rec_feature_spec *spec, int64_t number, rec_buf *name)
{
    rec_row_hasher *self = context;
    const rec_key_type *plan = plan_of(self, spec);
    if (plan->numbered)
        return false;
    const rec_names *classes = rec_typing_hold_classes(self->typing, spec, plan);
    bool named = (uint64_t)number < classes->count;
    if (named)
        rec_buf_add(name, classes->items[number].data, classes->items[number].size);
    rec_typing_release_classes(self->typing, plan);
    return named;
}

/* Spares most text a closer look. The words are true, false, NaN and the infinities. */
static bool may_be_number(rec_view text)
{
    if (text.size == 0 || text.data[0] <= '9')
        return text.size > 0 && text.size <= LONGEST_NUMBER;
    int letter = text.data[0] | 0x20;
    return text.size <= LONGEST_WORD &&
           (letter == 't' || letter == 'f' || letter == 'n' || letter == 'i');
}

/* Reads text as a table's cell would have been, had no other row made its column text. */
static bool read_number(rec_view text, rec_plain_number *number)
{
    if (!may_be_number(text))
        return false;
    rec_datum value = rec_value_of_cell(text, REC_DECIMAL_EITHER);
    if (!(value.forms & REC_FORMS_NUMBER))
        return false;
    int64_t whole = value.integer;
    if (!(value.forms & REC_FORM_FLOAT) || rec_value_is_whole(&value, &whole)) {
        *number = (rec_plain_number){true, whole, (float)(double)whole};
        return true;
    }
    /* Rounding would put all the timestamps of two minutes in one split. */
    *number = rec_plain_number_of(value.real);
    return !(value.forms & REC_FORM_HUGE) &&
           (fabsf(value.real) < EXACT_IN_FLOAT || !number->is_whole);
}

static void add_keys_of_type(const rec_schema *declared, rec_type type, rec_strings *keys)
{
    for (size_t i = 0; i < declared->keys.count; i++)
        if (declared->features[i].type == type)
            rec_strings_add(keys, rec_names_text(&declared->keys, i));
}

static void add_lineage(const rec_source_format *format, const rec_schema *declared,
                        rec_lineage *lineage)
{
    rec_lineage own = {0};
    if (format->traits & REC_FORMAT_SAMPLES) {
        rec_strings_add(&own.name_keys, REC_SAMPLE_NAME_KEY);
    } else if (format == &rec_files_format) {
        rec_strings_add(&own.content_keys, "data");
        rec_strings_add(&own.content_keys, "image");
        rec_strings_add(&own.name_keys, REC_LABEL_KEY);
        rec_strings_add(&own.name_keys, "path");
    } else {
        /* Beside an image, another file is a note on it. So is a mask beside "image". */
        const rec_feature_spec *photo = rec_schema_find(declared, rec_view_text("image"));
        if (photo && photo->type == REC_TYPE_IMAGE)
            rec_strings_add(&own.content_keys, "image");
        else
            add_keys_of_type(declared, REC_TYPE_IMAGE, &own.content_keys);
        if (own.content_keys.count == 0)
            add_keys_of_type(declared, REC_TYPE_FILE, &own.content_keys);
        own.of_rows = true;
    }
    rec_lineage_join(lineage, &own);
    rec_lineage_free(&own);
}

rec_row_hasher *rec_row_hasher_new(const rec_split_options *options,
                                   const rec_source_format *format, rec_row *row,
                                   rec_typing *typing)
{
    rec_row_hasher *self = rec_alloc(1, sizeof *self);
    size_t declared = row->schema->keys.count;
    rec_value_reader reader = {declared > 0 ? find_spec : NULL, add_class, read_number, self};
    *self = (rec_row_hasher){options, row, typing, rec_alloc(declared + 1, sizeof *self->labels),
                             .hasher = rec_split_hasher_new(&self->lineage, reader, true)};
    add_lineage(format, row->schema, &self->lineage);
    return self;
}

static rec_status hash_key(rec_row_hasher *self, const char *option, const char *key,
                           uint64_t *hash, rec_error *err)
{
    if (rec_split_hash_key(self->hasher, key, hash, err) == REC_OK)
        return REC_OK;
    /* A row's message and hint are not those for a stored record. */
    rec_error_clear(err);
    rec_row *row = self->row;
    rec_near_miss search = {.wanted = rec_view_text(key)};
    for (size_t i = 0; i < row->present.count; i++)
        if (row->present.items[i]->values.count > 0)
            rec_near_miss_offer(&search, row->present.items[i]->name);
    (void)rec_row_fail(row, search.wanted, err, "%s needs it, but the row has no such value",
                       option);
    rec_near_miss_hint(&search, err);
    return rec_hint(err,
                    "name a key that every row has, or set such rows aside with " REC_HINT_REJECTS);
}

static bool is_plain(rec_row_hasher *self, const rec_template *tmpl)
{
    return self->lineage.content_keys.count + self->lineage.name_keys.count == 0 &&
           rec_split_hasher_is_plain(self->hasher, tmpl->features.items, tmpl->features.count);
}

rec_status rec_row_hasher_add(rec_row_hasher *self, rec_view payload, const rec_template *tmpl,
                              rec_buf *hashes, rec_buf *tags, rec_error *err)
{
    const rec_split_options *options = self->options;
    uint64_t hash = 0, tag = 0;
    rec_split_hasher_load(self->hasher, payload);
    if (options->key)
        REC_TRY(hash_key(self, "--split-key", options->key, &hash, err));
    else if (self->row->opaque || (tmpl && is_plain(self, tmpl)))
        hash = rec_split_hash(payload);
    else if (!rec_split_hash_files(self->hasher, &hash))
        hash = rec_split_hash_row(self->hasher);
    if (options->stratify) {
        REC_TRY(hash_key(self, "--stratify", options->stratify, &tag, err));
        rec_buf_add(tags, &tag, sizeof tag);
    }
    rec_buf_add(hashes, &hash, sizeof hash);
    return REC_OK;
}

void rec_row_hasher_free(rec_row_hasher *self)
{
    if (!self)
        return;
    rec_split_hasher_free(self->hasher);
    rec_lineage_free(&self->lineage);
    free(self->labels);
    free(self);
}

static void keep_written(rec_strings *keys, const rec_schema *written)
{
    rec_strings kept = {0};
    for (size_t i = 0; i < keys->count; i++)
        if (rec_names_has(&written->keys, keys->items[i]))
            rec_strings_add(&kept, keys->items[i]);
    rec_strings_free(keys);
    *keys = kept;
}

void rec_lineage_of_inputs(const rec_write_settings *settings, const rec_schema *written,
                           rec_lineage *lineage)
{
    const rec_source_input *inputs = settings->inputs.items;
    for (size_t i = 0; i < settings->inputs.count; i++)
        if (i == 0 || inputs[i].format != inputs[i - 1].format)
            add_lineage(inputs[i].format, &settings->schema, lineage);
    keep_written(&lineage->content_keys, written);
    keep_written(&lineage->name_keys, written);
    lineage->of_rows &= rec_keys_look_like_files(&written->keys);
}
