#include "stream/plain_values.h"

#include "example/encode.h"
#include "example/value_text.h"
#include "json/digest.h"

#include <math.h>

/* The longest varint, and what writing one may spoil. */
#define NUMBER_ROOM 16
/* A larger packed tensor counts as its bytes, which is many times faster. */
#define MOST_SPELT_ELEMENTS 64

rec_plain_number rec_plain_number_of(float real)
{
    bool is_whole = real >= -0x1p63F && real < 0x1p63F && (float)(int64_t)real == real;
    return (rec_plain_number){is_whole, is_whole ? (int64_t)real : 0, real};
}

static void add_string(rec_buf *values, rec_view text)
{
    uint8_t *to = rec_buf_reserve(values, text.size + NUMBER_ROOM);
    values->size += (size_t)(rec_put_bytes(to, text.data, text.size) - to);
}

static void add_number(rec_buf *values, bool as_integer, rec_plain_number number)
{
    uint8_t *to = rec_buf_reserve(values, NUMBER_ROOM);
    uint8_t *end =
        as_integer ? rec_put_varint(to, (uint64_t)number.integer) : rec_put_float(to, number.real);
    values->size += (size_t)(end - to);
}

static bool add_class(rec_plain_values *self, const rec_feature_spec *spec, int64_t number)
{
    if (self->reader.add_class)
        return self->reader.add_class(self->reader.context, spec, number, &self->text);
    if ((uint64_t)number >= spec->labels.count)
        return false;
    rec_buf_add_text(&self->text, spec->labels.items[number]);
    return true;
}

/* Labels whose classes have no names stay numbers. */
static bool name_classes(rec_plain_values *self, const rec_feature_spec *spec,
                         const rec_feature *feature)
{
    bool any_named = false;
    for (rec_view values = feature->values; values.size > 0;) {
        int64_t number = rec_next_int64(&values);
        self->text.size = 0;
        if (add_class(self, spec, number))
            any_named = true;
        else
            rec_buf_add_int64(&self->text, number);
        add_string(&self->decoded, rec_buf_view(&self->text));
    }
    return any_named;
}

/* Returns how many elements it has; 0 if it is left as it is. */
static uint32_t spell_elements(rec_plain_values *self, rec_dtype dtype, rec_view values)
{
    rec_view packed = rec_next_bytes(&values);
    size_t width = rec_dtypes[dtype].bytes;
    if (values.size > 0 || packed.size % width != 0 || packed.size / width > MOST_SPELT_ELEMENTS)
        return 0;
    for (size_t at = 0; at < packed.size; at += width) {
        uint64_t bits = rec_dtype_load(dtype, packed.data + at);
        double real = rec_dtype_is_float(dtype) ? rec_dtype_real(dtype, bits) : NAN;
        self->text.size = 0;
        if (fabs(real) < 0x1p63 && real == trunc(real))
            rec_buf_add_int64(&self->text, (int64_t)real);
        else
            rec_buf_add_element(&self->text, dtype, bits);
        add_string(&self->decoded, rec_buf_view(&self->text));
    }
    return (uint32_t)(packed.size / width);
}

static void digest_json(rec_plain_values *self, rec_view values)
{
    while (values.size > 0) {
        self->text.size = 0;
        rec_json_add_digest(&self->text, rec_next_bytes(&values));
        add_string(&self->decoded, rec_buf_view(&self->text));
    }
}

static const rec_feature_spec *find_spec(const rec_value_reader *reader, rec_view key)
{
    const rec_feature_spec *spec = reader->find(reader->context, key);
    rec_view suffix = rec_view_text(REC_RAGGED_VALUES_SUFFIX);
    if (spec || key.size < suffix.size ||
        !rec_view_equal(rec_view_from(key, key.size - suffix.size), suffix))
        return spec;
    return reader->find(reader->context, rec_view_of(key.data, key.size - suffix.size));
}

bool rec_plain_values_decode(rec_plain_values *self, rec_view key, rec_feature *feature)
{
    const rec_feature_spec *spec = self->reader.find ? find_spec(&self->reader, key) : NULL;
    if (!spec || feature->count == 0 || feature->kind != rec_type_kind(spec->type))
        return false;
    uint32_t count = feature->count;
    self->decoded.size = 0;
    if (spec->type == REC_TYPE_JSON)
        digest_json(self, feature->values);
    else if (spec->type == REC_TYPE_PACKED)
        count = spell_elements(self, rec_feature_spec_dtype(spec), feature->values);
    else if (spec->type != REC_TYPE_LABEL || !name_classes(self, spec, feature))
        count = 0;
    if (count > 0)
        *feature = (rec_feature){feature->key, rec_buf_view(&self->decoded), count, REC_KIND_BYTES};
    return count > 0;
}

bool rec_plain_values_is_unlabeled(const rec_plain_values *self, const rec_feature *feature)
{
    rec_view values = feature->values;
    if (!self->reader.find || feature->kind != REC_KIND_INT64 || feature->count != 1 ||
        rec_next_int64(&values) != -1)
        return false;
    const rec_feature_spec *spec = find_spec(&self->reader, feature->key);
    return spec && spec->type == REC_TYPE_LABEL;
}

static bool next_number(const rec_plain_values *self, rec_kind kind, rec_view *values,
                        rec_plain_number *number)
{
    if (kind == REC_KIND_BYTES)
        return self->reader.read_number(rec_next_bytes(values), number);
    *number = rec_plain_number_of(rec_next_float(values));
    return true;
}

bool rec_plain_values_narrow(rec_plain_values *self, rec_feature *feature)
{
    rec_kind kind = feature->kind;
    if (feature->count == 0 || kind == REC_KIND_INT64 ||
        (kind == REC_KIND_BYTES && !self->reader.read_number))
        return false;
    bool all_whole = true;
    rec_plain_number number;
    for (rec_view values = feature->values; values.size > 0;) {
        if (!next_number(self, kind, &values, &number) ||
            (kind == REC_KIND_FLOAT && !number.is_whole))
            return false;
        all_whole &= number.is_whole;
    }
    self->numbers.size = 0;
    for (rec_view values = feature->values; values.size > 0;)
        if (next_number(self, kind, &values, &number))
            add_number(&self->numbers, all_whole, number);
    feature->kind = all_whole ? REC_KIND_INT64 : REC_KIND_FLOAT;
    feature->values = rec_buf_view(&self->numbers);
    return true;
}

void rec_plain_values_free(rec_plain_values *self)
{
    rec_buf_free(&self->decoded);
    rec_buf_free(&self->text);
    rec_buf_free(&self->numbers);
}
