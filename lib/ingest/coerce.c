#include "ingest/coerce.h"

#include "example/image.h"
#include "example/near_miss.h"
#include "example/pixels.h"
#include "example/png_indexes.h"
#include "example/value_text.h"
#include "ingest/json/compact.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

/* One field on its way. */
typedef struct {
    rec_coercion *coercion;
    rec_field *field;
    rec_type type;
    bool declared;
    const rec_names *labels;  /* of a label */
    bool numbered, unlabeled; /* its values are whole numbers, and some are -1 */
} target;

#define fail(to, err, ...) rec_row_fail((to)->coercion->row, (to)->field->name, (err), __VA_ARGS__)

static rec_short_text quote(const rec_datum *value)
{
    return rec_excerpt(value->forms & REC_FORM_BINARY ? rec_view_text("binary data")
                                                      : rec_value_text(value));
}

static rec_status fail_type(const target *to, const char *what, rec_error *err)
{
    if (to->declared)
        return fail(to, err, "%s is not of its type, %s", what,
                    rec_feature_spec_type_name(to->field->spec));
    rec_status status =
        fail(to, err, "it holds %s in other rows, but here %s",
             rec_type_kind(to->type) == REC_KIND_BYTES ? "strings" : "numbers", what);
    rec_typing_explain(to->coercion->typing, to->field->name, err);
    return status;
}

static rec_status fail_value(const target *to, const rec_datum *value, rec_error *err)
{
    if (!to->declared && (value->forms & (REC_FORM_WORDS | REC_FORM_NULLISH))) {
        to->coercion->doubts_guess = true;
        to->coercion->row->culprit = rec_name_key(to->field->name);
        return rec_fail_stray(to->field->name,
                              rec_excerpt(rec_view_trim(rec_value_text(value))).text, value->forms,
                              err);
    }
    const char *mark = value->forms & REC_FORM_TEXT ? "\"" : "";
    char *what = rec_format("%s%s%s", mark, quote(value).text, mark);
    rec_status status = fail_type(to, what, err);
    free(what);
    if (value->forms & REC_FORM_DOUBTFUL)
        return rec_hint(err, "say how numbers are written with --decimal point or --decimal comma");
    if (value->forms & REC_FORM_NULLISH)
        return rec_hint(err, "if it means that the value is missing, pass it to --null");
    if (to->declared && to->type == REC_TYPE_BOOL)
        return rec_hint_type(err, "a bool is true, false, 1 or 0; for other words, pass ",
                             to->field->name, "label:no,yes", "");
    return to->declared ? rec_hint(err, "mend the row, give another type, or set such rows aside "
                                        "with " REC_HINT_REJECTS)
                        : status;
}

/* Once the user has named a numeric type, a string that spells a number is one. */
static rec_status as_number(const target *to, rec_datum *value, rec_error *err)
{
    rec_view text = rec_view_trim(rec_value_text(value));
    if (value->forms & REC_FORMS_NUMBER)
        return REC_OK;
    if (to->declared && (value->forms & REC_FORM_TEXT) && !(value->forms & REC_FORM_DOUBTFUL) &&
        (rec_value_read_number(text, value) || rec_value_read_bool(text, value)))
        return REC_OK;
    return fail_value(to, value, err);
}

/* `wider` is the type that would keep the value. */
static rec_status fail_lossy(const target *to, const rec_datum *value, const char *why,
                             const char *wider, rec_error *err)
{
    const rec_feature_spec *spec = to->field->spec;
    bool is_float = to->declared && rec_dtype_is_float(rec_feature_spec_dtype(spec));
    const char *own = is_float ? rec_feature_spec_type_name(spec) : "float";
    bool can_round = !(value->forms & REC_FORM_HUGE) && (is_float || !spec || !spec->from_model);
    to->coercion->doubts_guess = !to->declared && (value->forms & REC_FORM_CELL);
    rec_error_set(err, REC_BAD_DATA, "%s %s", quote(value).text, why);
    to->coercion->row->culprit = rec_name_key(to->field->name);
    char *keeps = rec_option_text("--type", to->field->name, wider);
    char *rounds = rec_option_text("--type", to->field->name, own);
    rec_hint(err, "to keep its digits %s %s%s%s",
             to->declared && spec->from_model ? "write the dataset that this one follows with"
                                              : "pass",
             keeps, can_round ? "; to round it, pass " : "", can_round ? rounds : "");
    free(rounds);
    free(keeps);
    return REC_BAD_DATA;
}

static rec_status fail_too_big(const target *to, const rec_datum *value, rec_error *err)
{
    return fail_lossy(to, value, "does not fit in 64 bits", "text", err);
}

static rec_status fail_range(const target *to, const rec_datum *value, rec_error *err)
{
    rec_dtype dtype = rec_feature_spec_dtype(to->field->spec);
    const rec_dtype_info *info = &rec_dtypes[dtype];
    if (rec_dtype_is_float(dtype))
        (void)fail(to, err, "%s is past the range of its type, %s", quote(value).text, info->name);
    else
        (void)fail(to, err, "%s is past the range of its type, %s: %" PRId64 " to %" PRIu64,
                   quote(value).text, info->name, info->min, info->max);
    return rec_hint(err,
                    "give the key a wider type, or set such rows aside with " REC_HINT_REJECTS);
}

static rec_dtype dtype_of(const target *to)
{
    return to->declared ? to->field->spec->dtype : REC_DTYPE_DEFAULT;
}

static rec_status to_int64(const target *to, rec_datum *value, rec_error *err)
{
    rec_dtype dtype = dtype_of(to);
    uint64_t bits;
    REC_TRY(as_number(to, value, err));
    if ((value->forms & REC_FORM_BIG) && dtype == REC_DTYPE_UINT64 &&
        rec_value_as_uint64(value, &bits)) {
        value->integer = (int64_t)bits;
        return REC_OK;
    }
    if (value->forms & REC_FORM_BIG)
        return dtype ? fail_range(to, value, err) : fail_too_big(to, value, err);
    if ((value->forms & REC_FORM_FLOAT) && !rec_value_is_whole(value, &value->integer))
        return fail_value(to, value, err);
    if (!rec_dtype_holds(dtype, value->integer))
        return fail_range(to, value, err);
    if (to->type == REC_TYPE_BOOL && to->declared && value->integer != 0 && value->integer != 1)
        return fail_value(to, value, err);
    return REC_OK;
}

static bool loses_units(rec_dtype dtype, const rec_datum *value, double real)
{
    if (value->forms & REC_FORM_INT)
        return (long double)real != (long double)value->integer;
    if (dtype == REC_DTYPE_FLOAT16)
        return fabs(real - rec_value_as_double(value)) >= 1;
    return value->forms & (REC_FORM_BIG | (dtype == REC_DTYPE_FLOAT32 ? REC_FORM_COARSE : 0));
}

/* Rounds a number once, from all its digits, to the declared type. */
static rec_status round_to_type(const target *to, const rec_datum *value, double *real,
                                rec_error *err)
{
    bool spells_infinity =
        (value->forms & (REC_FORM_FLOAT | REC_FORM_HUGE)) == REC_FORM_FLOAT && isinf(value->real);
    *real = rec_dtype_round(dtype_of(to), rec_value_as_double(value));
    if (isinf(*real) && !spells_infinity)
        return fail_range(to, value, err);
    if (to->field->spec->may_round || !loses_units(dtype_of(to), value, *real))
        return REC_OK;
    return fail_lossy(to, value, "is so large that its type would lose whole units",
                      value->forms & REC_FORM_BIG         ? "text"
                      : dtype_of(to) == REC_DTYPE_FLOAT64 ? "int64"
                                                          : "float64",
                      err);
}

static rec_status to_float(const target *to, rec_datum *value, rec_error *err)
{
    bool may_round = to->declared && to->field->spec->may_round;
    REC_TRY(as_number(to, value, err));
    if (dtype_of(to) == REC_DTYPE_FLOAT16) {
        double real;
        REC_TRY(round_to_type(to, value, &real, err));
        value->real = (float)real;
        return REC_OK;
    }
    if (!may_round && (value->forms & REC_FORM_BIG))
        return fail_too_big(to, value, err);
    if (value->forms & REC_FORM_HUGE)
        return fail_lossy(to, value, "is past the range of a float32", "float64", err);
    if (!may_round && (value->forms & REC_FORM_COARSE))
        return fail_lossy(to, value, "is so large that a float32 would lose whole units", "float64",
                          err);
    if (!may_round && (value->forms & REC_FORM_INEXACT))
        return fail_lossy(to, value,
                          "is an integer that float32 cannot hold exactly, and other "
                          "values of this key are floats",
                          "float64", err);
    if (!(value->forms & REC_FORM_FLOAT))
        value->real = (float)(double)value->integer;
    return REC_OK;
}

/* Leaves the bits of the element in `integer`. */
static rec_status to_element(const target *to, rec_datum *value, rec_error *err)
{
    rec_dtype dtype = dtype_of(to);
    double real;
    if (value->forms == REC_FORM_BINARY && value->size == rec_dtypes[dtype].bytes) {
        value->integer = (int64_t)rec_dtype_load(dtype, value->data);
        return REC_OK;
    }
    if (!rec_dtype_is_float(dtype))
        return to_int64(to, value, err);
    REC_TRY(as_number(to, value, err));
    REC_TRY(round_to_type(to, value, &real, err));
    value->integer = (int64_t)rec_dtype_bits(dtype, real);
    return REC_OK;
}

/* Makes one value of all the elements. */
static rec_status pack(const target *to, const rec_key_type *plan, rec_error *err)
{
    rec_field *field = to->field;
    size_t each = rec_dtypes[dtype_of(to)].bytes, size = each * field->values.count;
    if (plan->ragged || rec_name_is_list(field->name)) {
        (void)fail(to, err, "%s cannot be stored as %s",
                   plan->ragged ? "lists whose inner lists differ in length" : "a feature list",
                   rec_feature_spec_type_name(field->spec));
        return rec_hint_type(err, "to keep every digit pass ", field->name, "text",
                             "; else give it the type float or int64");
    }
    if (size > REC_MAX_EXAMPLE_BYTES)
        return rec_fail(err, REC_LIMIT, "its Example would be past the limit of 2 GiB");
    if (field->forms == REC_FORM_NO_KIND)
        return REC_OK;
    uint8_t *bytes = rec_row_reserve(to->coercion->row, size + sizeof(uint64_t));
    for (size_t i = 0; i < field->values.count; i++)
        rec_store64(bytes + i * each, (uint64_t)field->values.items[i].integer);
    field->values.count = 0;
    rec_field_add(field, rec_value_of(rec_view_of(bytes, size), REC_FORM_BINARY));
    return REC_OK;
}

static rec_status fail_number(const target *to, const rec_datum *value, int64_t number,
                              rec_error *err)
{
    const rec_field *field = to->field;
    if (number == REC_UNLABELED) {
        (void)fail(to, err, "-1 means unlabelled, which the schema does not allow");
        return rec_hint(err, "give the feature \"allow_unlabeled\": true, or list -1 in its "
                             "\"labels\"");
    }
    (void)fail(to, err, "%s cannot be the number of a class, which is from 0 to %d, or -1 for none",
               quote(value).text, REC_MAX_LABELS - 1);
    char *type = rec_labels_as_type(to->labels, to->unlabeled);
    rec_hint_type(err,
                  "to store the numbers as they are, give the key the type int64; to make them "
                  "the names of classes, list them all, as in ",
                  field->name, type, "");
    free(type);
    return REC_BAD_DATA;
}

static rec_status fail_label(const target *to, const rec_datum *value, rec_error *err)
{
    rec_near_miss search = {.wanted = rec_value_text(value)};
    if (to->field->spec->labels.count == 0 && to->field->spec->classes > 0) {
        (void)fail(to, err,
                   "\"%s\" is not the number of one of its %" PRIu64
                   " classes, which have no names",
                   quote(value).text, to->field->spec->classes);
        return rec_hint(err,
                        "name them in the schema, or in a label file beside the features.json");
    }
    if (to->field->spec->labels.count == 0)
        return fail(to, err, "\"%s\" cannot be a class", quote(value).text);
    for (size_t i = 0; i < to->labels->count; i++)
        rec_near_miss_offer(&search, to->labels->items[i]);
    (void)fail(to, err, "\"%s\" is not one of its %zu classes", quote(value).text,
               to->labels->count);
    rec_near_miss_hint(&search, err);
    return rec_hint(err, "add it to the classes, or set such rows aside with " REC_HINT_REJECTS);
}

/* If it came from rec-cat, the values that do match a name mean other classes too. */
static rec_status fail_index_among_numbers(const target *to, const rec_datum *value, size_t index,
                                           rec_error *err)
{
    (void)fail(to, err,
               "\"%s\" is not one of its %zu classes, which are named by numbers, but it is how "
               "rec-cat prints the class \"%s\"",
               quote(value).text, to->labels->count, rec_excerpt(to->labels->items[index]).text);
    return rec_hint(err, "give each class by its name; if this is a new one, list it after the "
                         "others, as in --type KEY=label:NAME,NAME,...");
}

/* An integer is a class's index, as rec-cat prints it, unless the names are themselves numbers. */
static rec_status to_label(const target *to, rec_datum *value, rec_error *err)
{
    const rec_feature_spec *spec = to->field->spec;
    rec_short_text room;
    rec_view name = rec_label_name(value, &room);
    size_t index = to->numbered ? REC_NAME_ABSENT : rec_names_find(to->labels, name);
    int64_t number = 0;
    bool is_number = index == REC_NAME_ABSENT && rec_label_number(name, &number);
    if (is_number && !to->numbered)
        index = rec_names_find(to->labels, rec_view_text(rec_int64_text(number).text));
    if (index != REC_NAME_ABSENT) {
        value->integer = (int64_t)index;
        return REC_OK;
    }
    if (!is_number)
        return fail_label(to, value, err);
    bool is_index =
        to->labels->count == 0 || ((value->forms & REC_FORMS_NUMBER) &&
                                   !rec_value_read_number(to->labels->items[0], &(rec_datum){0}));
    if (!to->numbered && !is_index && (value->forms & REC_FORMS_NUMBER) &&
        (uint64_t)number < to->labels->count)
        return fail_index_among_numbers(to, value, (size_t)number, err);
    uint64_t classes = to->numbered ? REC_MAX_LABELS
                       : is_index   ? rec_feature_spec_classes(spec)
                                    : 0;
    if ((uint64_t)number >= classes && !(number == REC_UNLABELED && spec->allow_unlabeled))
        return to->numbered || number == REC_UNLABELED ? fail_number(to, value, number, err)
                                                       : fail_label(to, value, err);
    value->integer = number;
    return REC_OK;
}

static rec_status load(const target *to, rec_datum *value, rec_error *err)
{
    rec_coercion *coercion = to->coercion;
    rec_row *row = coercion->row;
    rec_buf content = {0};
    rec_view name = rec_value_text(value);
    if (name.size == 0 || memchr(name.data, 0, name.size))
        return fail(to, err, "\"%s\" is not the name of a file", quote(value).text);
    char *path = rec_strndup((const char *)name.data, name.size);
    size_t limit = row->limits.of[REC_ROW_FILES];
    bool is_limited = limit < REC_MAX_EXAMPLE_BYTES;
    rec_status status = coercion->loader.load(
        coercion->loader.context, path,
        is_limited ? limit - row->file_bytes : REC_MAX_EXAMPLE_BYTES, &content, err);
    if (status == REC_LIMIT && is_limited)
        rec_row_outgrow(row, REC_ROW_FILES, err);
    row->file_bytes += content.size;
    free(path);
    *value = rec_value_of(rec_row_adopt(row, &content),
                          REC_FORM_BINARY | (value->forms & REC_FORM_IMAGE));
    if (status != REC_OK)
        row->culprit = rec_name_key(to->field->name);
    return status;
}

rec_status rec_coerce_load(rec_coercion *coercion, rec_field *field, rec_datum *value,
                           rec_error *err)
{
    return load(&(target){.coercion = coercion, .field = field}, value, err);
}

static bool has_declared_size(const rec_feature_spec *spec, const rec_image *image)
{
    return !spec || ((!spec->height || spec->height == image->height) &&
                     (!spec->width || spec->width == image->width) &&
                     (!spec->channels || spec->channels == image->channels));
}

/* Optimisers give grey pictures a palette too, whose indexes are not their greys. */
static bool may_be_no_mask(const rec_feature_spec *spec, const rec_datum *value)
{
    return spec && spec->from_model && spec->pixels == REC_PIXELS_GREY &&
           rec_png_hides_indexes(rec_value_text(value));
}

static rec_status check_image(const target *to, const rec_datum *value, rec_view file,
                              rec_error *err)
{
    rec_image image;
    REC_TRY(rec_image_decode(rec_value_text(value), &image, err));
    bool decoded = image.decodes;
    bool unfit_gif = decoded && image.format == REC_IMAGE_GIF && to->coercion->refuses_gifs;
    const char *misfit = decoded && to->field->spec
                             ? rec_pixels_misfit(to->field->spec, rec_image_kinds(&image))
                             : NULL;
    bool doubtful = decoded && may_be_no_mask(to->field->spec, value);
    bool fits =
        decoded && !unfit_gif && !misfit && !doubtful && has_declared_size(to->field->spec, &image);
    if (fits && !image.problem[0])
        return REC_OK;
    char *name = file.size ? rec_format("\"%.*s\"", (int)file.size, (const char *)file.data)
                           : rec_strdup("the image");
    rec_status status = REC_OK;
    if (unfit_gif) {
        status = fail(to, err, "%s is a GIF, " REC_GIF_IN_TFDS, name);
        rec_hint(err, "convert it to PNG, or set such rows aside with " REC_HINT_REJECTS);
    } else if (misfit) {
        status = fail(to, err, "%s %s", name, misfit);
        rec_hint(err, "convert it, or set such rows aside with " REC_HINT_REJECTS);
    } else if (doubtful) {
        status = fail(to, err, "%s has a palette, but the key holds greys", name);
        rec_hint_type(err, "if it is a mask, pass ", to->field->name, "image:indexes",
                      "; if it is a picture, convert it to grey");
    } else if (decoded && !fits) {
        status = fail(to, err,
                      "%s has the height %" PRIu32 ", the width %" PRIu32 " and %" PRIu32
                      " channels, which the schema does not allow",
                      name, image.height, image.width, image.channels);
    } else if (decoded) {
        rec_strings_take(&to->coercion->warnings,
                         rec_format("%s decodes, but is damaged: %s", name, image.problem));
    } else {
        status = fail(to, err, "%s does not decode: %s", name, image.problem);
        rec_hint(err, "replace or remove it, or set such rows aside with " REC_HINT_REJECTS);
    }
    free(name);
    return status;
}

static rec_status to_bytes(const target *to, rec_datum *value, rec_error *err)
{
    bool embeds = to->declared && (to->type == REC_TYPE_IMAGE || to->type == REC_TYPE_FILE);
    rec_view file = {0};
    if (!to->declared && !(value->forms & (REC_FORMS_BYTES | REC_FORM_CELL)))
        return fail_value(to, value, err);
    if (embeds && !(value->forms & REC_FORM_BINARY))
        file = rec_value_text(value);
    if (file.data || (value->forms & REC_FORM_UNLOADED))
        REC_TRY(load(to, value, err));
    if (to->declared && to->type == REC_TYPE_TEXT && (value->forms & REC_FORM_BINARY) &&
        !rec_is_text(rec_value_text(value)))
        return fail(to, err, "it is not UTF-8, so its type must be bytes rather than text");
    bool image = to->declared ? to->type == REC_TYPE_IMAGE : (value->forms & REC_FORM_IMAGE) != 0;
    return image && to->coercion->decode_images ? check_image(to, value, file, err) : REC_OK;
}

/* The JSON reader has done its values already. Those of other formats are mere text. */
static rec_status to_json(const target *to, rec_datum *value, rec_error *err)
{
    rec_row *row = to->coercion->row;
    if (value->forms & REC_FORM_UNLOADED)
        REC_TRY(load(to, value, err));
    if (!(value->forms & (REC_FORM_CELL | REC_FORM_BINARY)) &&
        (row->is_json || to->field->rank > 0 || rec_name_is_list(to->field->name)))
        return REC_OK;
    rec_status status = rec_json_compact_text(row, value, err);
    if (status != REC_OK)
        row->culprit = rec_name_key(to->field->name);
    return status;
}

static rec_status coerce_value(const target *to, rec_datum *value, rec_error *err)
{
    if (to->type == REC_TYPE_LABEL)
        return to_label(to, value, err);
    if (to->type == REC_TYPE_PACKED)
        return to_element(to, value, err);
    if (to->type == REC_TYPE_JSON)
        return to_json(to, value, err);
    switch (rec_type_kind(to->type)) {
    case REC_KIND_INT64:
        return to_int64(to, value, err);
    case REC_KIND_FLOAT:
        return to_float(to, value, err);
    case REC_KIND_BYTES:
        return to_bytes(to, value, err);
    default:
        return rec_fail(err, REC_CHANGED, "the input has changed since it was surveyed");
    }
}

uint32_t rec_forms_to_coerce(rec_type type, const rec_feature_spec *spec)
{
    bool declared = spec && spec->type != REC_TYPE_ANY;
    if (declared && spec->dtype == REC_DTYPE_FLOAT16)
        return REC_FORMS_ALL;
    switch (type) {
    case REC_TYPE_INT64:
        return REC_FORM_FLOAT | REC_FORMS_BYTES;
    case REC_TYPE_BOOL:
        return REC_FORMS_ALL & ~(REC_FORM_BOOL | REC_FORM_CELL);
    case REC_TYPE_FLOAT:
        return REC_FORM_INT | REC_FORM_BOOL | REC_FORM_BIG | REC_FORM_HUGE | REC_FORMS_BYTES |
               (declared && spec->may_round ? 0 : REC_FORM_COARSE);
    case REC_TYPE_TEXT:
    case REC_TYPE_BYTES:
        return REC_FORMS_NUMBER | REC_FORM_BINARY;
    default:
        return REC_FORMS_ALL;
    }
}

static bool fills_shape(const rec_feature_spec *spec, uint64_t count)
{
    bool variable;
    uint64_t values = rec_feature_spec_row_values(spec, &variable);
    return variable ? count % values == 0 : count == values;
}

/* A flat list may fill any shape, since that is how an Example holds it. */
static rec_status check_declared_shape(const target *to, rec_error *err)
{
    const rec_field *field = to->field;
    const rec_feature_spec *spec = field->spec;
    rec_shape shape = {1, {(int32_t)field->values.count}};
    bool fits = rec_name_is_list(field->name) || (field->forms & REC_FORM_NO_KIND) ||
                fills_shape(spec, field->values.count);
    for (size_t i = 0; i < field->steps.count && fits; i++) {
        shape.lengths[0] = (int32_t)field->steps.items[i].count;
        fits = field->steps.items[i].no_kind || fills_shape(spec, field->steps.items[i].count);
    }
    if (field->rank > 1) {
        shape = rec_field_shape(field);
        fits = shape.rank == spec->rank;
        for (unsigned i = 0; i < shape.rank && fits; i++)
            fits = shape.lengths[i] != REC_ANY_LENGTH &&
                   (spec->shape[i] == REC_ANY_LENGTH || spec->shape[i] == shape.lengths[i]);
    }
    if (fits)
        return REC_OK;
    rec_buf has = {0}, wants = {0};
    for (unsigned i = 0; i < shape.rank; i++)
        rec_buf_printf(&has, "%s%" PRId32, i ? "," : "", shape.lengths[i]);
    for (unsigned i = 0; i < spec->rank; i++)
        rec_buf_printf(&wants, "%s%" PRId64, i ? "," : "", spec->shape[i]);
    rec_status status =
        fail(to, err, "it has the shape [%s], but must have %s[%s]", rec_buf_text(&has),
             spec->rank ? "" : "one value, the shape ", rec_buf_text(&wants));
    rec_buf_free(&has);
    rec_buf_free(&wants);
    return status;
}

static rec_status check_shape(const target *to, const rec_key_type *plan, rec_error *err)
{
    const rec_field *field = to->field;
    if (field->spec && field->spec->has_shape && plan->shape.rank == 0)
        return check_declared_shape(to, err);
    unsigned rank = REC_MAX(field->rank, 1), wanted = REC_MAX(plan->shape.rank, 1);
    if (field->values.count > 0 ? rank == wanted : rank <= wanted)
        return REC_OK;
    return fail(to, err, "its lists are nested %u deep here, but %u deep in other rows",
                field->rank, wanted);
}

rec_status rec_coerce(rec_coercion *coercion, rec_field *field, const rec_key_type *plan,
                      rec_error *err)
{
    target to = {coercion,
                 field,
                 plan->type,
                 field->spec && field->spec->type != REC_TYPE_ANY,
                 NULL,
                 plan->numbered,
                 plan->has_unlabeled};
    REC_TRY(check_shape(&to, plan, err));
    /* The fast path checks the range of narrow integers in its own way. */
    if (!(field->forms & rec_forms_to_coerce(plan->type, field->spec)) && !dtype_of(&to))
        return REC_OK;
    bool bytes = rec_type_kind(plan->type) == REC_KIND_BYTES;
    if (!to.declared &&
        (field->forms & (bytes ? REC_FORM_EMPTY_INT | REC_FORM_EMPTY_FLOAT : REC_FORM_EMPTY_BYTES)))
        return fail_type(&to, bytes ? "an empty list of numbers" : "an empty list of bytes", err);
    rec_status status = REC_OK;
    if (plan->type == REC_TYPE_LABEL)
        to.labels = rec_typing_hold_classes(coercion->typing, field->spec, plan);
    for (size_t i = 0; i < field->values.count && status == REC_OK; i++)
        status = coerce_value(&to, &field->values.items[i], err);
    if (to.labels)
        rec_typing_release_classes(coercion->typing, plan);
    return status == REC_OK && plan->type == REC_TYPE_PACKED ? pack(&to, plan, err) : status;
}
