/* What the typing has to say once it has seen every row. */
#include "ingest/typing.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

static char *describe_place(const rec_typing *typing, size_t index, const rec_first_value *at)
{
    rec_view key = rec_name_key(typing->profile.names.items[index]);
    return rec_format("%s: line %" PRIu64 ": key \"%s\"", typing->paths[at->place.piece],
                      at->place.line, (const char *)key.data);
}

static rec_status fail_ambiguous(const rec_typing *typing, size_t index, uint32_t form,
                                 const char *why, const char *remedy, rec_error *err)
{
    const rec_first_value *at = rec_evidence_find(&typing->profile.evidence[index], form);
    char *place = describe_place(typing, index, at);
    rec_error_set(err, REC_BAD_DATA, "%s: \"%s\" %s", place, at->text.text, why);
    free(place);
    return rec_hint_type(err, remedy, typing->profile.names.items[index], "text", "");
}

static bool is_declared(const rec_typing *typing, size_t index)
{
    const rec_feature_spec *spec =
        rec_schema_lookup(typing->schema, typing->profile.names.items[index]);
    return spec && spec->type != REC_TYPE_ANY;
}

/* 1,234 beside a column of 0.5 may well count thousands. */
static bool comma_may_group(const rec_typing *typing, size_t index, uint32_t all_forms)
{
    const rec_first_value *first =
        rec_evidence_find(&typing->profile.evidence[index], REC_FORM_COMMA);
    const char *comma = first ? strchr(first->text.text, ',') : NULL;
    return comma && (all_forms & REC_FORM_POINT) && strspn(comma + 1, "0123456789") == 3 &&
           first->text.text[0] != '0';
}

static rec_status check_key(const rec_typing *typing, size_t index, uint32_t all_forms,
                            rec_error *err)
{
    static const char mark[] = "pass --decimal point or --decimal comma, or keep it as it is with ";
    uint32_t forms = typing->profile.evidence[index].forms;
    rec_type type = typing->plans[index].type;
    if (type == REC_TYPE_FLOAT || type == REC_TYPE_INT64) {
        uint32_t points = forms & (REC_FORM_POINT | REC_FORM_POINT_OR_GROUP);
        if (points && (forms & REC_FORM_COMMA))
            return fail_ambiguous(typing, index, points,
                                  "has a point, but other rows have a decimal comma", mark, err);
        if (comma_may_group(typing, index, all_forms))
            return fail_ambiguous(
                typing, index, REC_FORM_COMMA,
                "is ambiguous: other columns have decimal points, so its comma may mark thousands",
                mark, err);
        if (points == REC_FORM_POINT_OR_GROUP)
            return fail_ambiguous(typing, index, points,
                                  "is ambiguous: its point may mark decimals or thousands", mark,
                                  err);
    }
    if (is_declared(typing, index) || (forms & (REC_FORM_WORDS | REC_FORM_CODE)))
        return REC_OK;
    if (forms & REC_FORM_DOUBTFUL)
        return fail_ambiguous(
            typing, index, REC_FORM_DOUBTFUL,
            "is ambiguous: it may be text, or a number with decimals or thousands", mark, err);
    if ((forms & REC_FORM_NULLISH) && (forms & REC_FORMS_NUMBER))
        return fail_ambiguous(
            typing, index, REC_FORM_NULLISH,
            "is ambiguous in a column of numbers: it may mean that the value is missing",
            "if so, pass each such word to a --null of its own; or keep the column as it is with ",
            err);
    return REC_OK;
}

rec_status rec_typing_check(const rec_typing *typing, rec_error *err)
{
    uint32_t all_forms = 0;
    for (size_t i = 0; i < typing->plan_count; i++)
        all_forms |= rec_type_kind(typing->plans[i].type) == REC_KIND_FLOAT
                         ? typing->profile.evidence[i].forms
                         : 0;
    for (size_t i = 0; i < typing->plan_count; i++)
        REC_TRY(check_key(typing, i, all_forms, err));
    return REC_OK;
}

static void warn_at(const rec_typing *typing, size_t index, uint32_t forms, const char *what,
                    rec_observer *observer)
{
    const rec_first_value *at = rec_evidence_find(&typing->profile.evidence[index], forms);
    if (!at)
        return;
    char *place = describe_place(typing, index, at);
    rec_log(observer, REC_LOG_WARNING, "%s: \"%s\" %s", place, at->text.text, what);
    free(place);
}

static void warn_of_case(const rec_names *names, const char *what, rec_observer *observer)
{
    rec_names folded = {0};
    rec_buf lower = {0};
    for (size_t i = 0; i < names->count && folded.count == i; i++) {
        lower.size = 0;
        for (size_t j = 0; j < names->items[i].size; j++)
            rec_buf_add_byte(&lower, (uint8_t)tolower(names->items[i].data[j]));
        size_t first = rec_names_add(&folded, rec_view_of(rec_buf_text(&lower), lower.size));
        if (first != i)
            rec_log(observer, REC_LOG_WARNING,
                    "\"%s\" and \"%s\" differ only in case, but are two %s",
                    (const char *)rec_name_key(names->items[first]).data,
                    (const char *)rec_name_key(names->items[i]).data, what);
    }
    rec_buf_free(&lower);
    rec_names_free(&folded);
}

/* $12.50 or 12%. */
static bool is_amount(const char *text)
{
    static const char signs[] = "$%\u20ac\u00a3\u00a5 ";
    size_t before = strspn(text, signs), digits = strspn(text + before, "0123456789.,-");
    const char *after = text + before + digits;
    return digits > 0 && strpbrk(text, "0123456789") && after[strspn(after, signs)] == 0 &&
           (before > 0 || *after);
}

static void warn_of_text_column(const rec_typing *typing, size_t index, rec_observer *observer)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    const rec_first_value *words = rec_evidence_find(evidence, REC_FORM_WORDS);
    const rec_first_value *code = rec_evidence_find(evidence, REC_FORM_CODE);
    if (words && evidence->number_rows >= evidence->bytes_rows)
        warn_at(typing, index, REC_FORM_WORDS,
                evidence->bytes_rows == 1 && words == evidence->sightings
                    ? "is no number, so the whole column is text; if this row is the real header, "
                      "see --skip-lines, and else --type and --null"
                    : "is no number, so the whole column is text; see --type and --null",
                observer);
    else if (words && is_amount(words->text.text))
        warn_at(typing, index, REC_FORM_WORDS,
                "has a unit, so the column is text; remove the units, or to accept this, give the "
                "key the type text",
                observer);
    else if (!words && code && code->text.text[0] == '+' && evidence->number_rows > 0)
        warn_at(typing, index, REC_FORM_CODE,
                "has a plus sign, as a telephone number does, so the column is text; for numbers, "
                "give the key the type int64",
                observer);
}

void rec_typing_warn(const rec_typing *typing, rec_observer *observer)
{
    rec_names optional = {0};
    for (size_t i = 0; i < typing->plan_count; i++)
        if (typing->profile.evidence[i].rows < typing->profile.rows)
            rec_names_add(&optional, typing->profile.names.items[i]);
    warn_of_case(&optional, "keys", observer);
    rec_names_free(&optional);
    for (size_t i = 0; i < typing->plan_count; i++) {
        const rec_evidence *evidence = &typing->profile.evidence[i];
        const rec_key_type *plan = &typing->plans[i];
        const char *key = (const char *)rec_name_key(typing->profile.names.items[i]).data;
        if (plan->ragged)
            rec_log(observer, REC_LOG_NOTE,
                    "the inner lists of \"%s\" differ in length, so it is stored as "
                    "\"%s/ragged_flat_values\" and \"%s/ragged_row_lengths_N\"",
                    key, key, key);
        warn_of_case(&evidence->labels, "classes", observer);
        if (evidence->labels.count > 0)
            warn_at(typing, i, REC_FORM_NULLISH,
                    "becomes a class; if it means that the label is missing, pass it to --null",
                    observer);
        if (is_declared(typing, i))
            continue;
        if (plan->type == REC_TYPE_FLOAT)
            warn_at(typing, i, REC_FORM_LOSSY,
                    "loses digits as a float32, the only float that an Example has; to keep them, "
                    "give the key the type text, or int64 if all are whole; to accept this, the "
                    "type float",
                    observer);
        if (plan->type == REC_TYPE_TEXT)
            warn_of_text_column(typing, i, observer);
    }
}

static void describe_shape(const rec_evidence *evidence, const rec_key_type *plan,
                           rec_feature_spec *out)
{
    bool varies = out->optional || evidence->min_length != evidence->max_length ||
                  evidence->max_length == 0 || plan->ragged;
    out->has_shape = true;
    out->rank = REC_MAX(plan->shape.rank, (unsigned)(evidence->listed || varies));
    memcpy(out->shape, plan->shape.lengths, sizeof out->shape);
    for (unsigned i = 1; i < out->rank && plan->ragged; i++)
        out->shape[i] = REC_ANY_LENGTH;
    out->shape[0] = varies ? REC_ANY_LENGTH : (int64_t)evidence->max_length;
}

/* A key that may be absent can only be read as a list of variable length. */
static void describe_declared_shape(const rec_feature_spec *spec, rec_feature_spec *out)
{
    bool varies = false;
    for (unsigned i = 0; i < spec->rank; i++)
        varies |= spec->shape[i] == REC_ANY_LENGTH;
    out->has_shape = true;
    if (out->optional && !varies && spec->rank < REC_MAX_RANK)
        out->shape[out->rank++] = REC_ANY_LENGTH;
    for (unsigned i = 0; i < spec->rank; i++)
        out->shape[out->rank++] = spec->shape[i];
}

void rec_typing_describe(const rec_typing *typing, rec_schema *schema)
{
    for (size_t i = 0; i < typing->plan_count; i++) {
        rec_view name = typing->profile.names.items[i];
        const rec_evidence *evidence = &typing->profile.evidence[i];
        const rec_key_type *plan = &typing->plans[i];
        const rec_feature_spec *spec = rec_schema_lookup(typing->schema, name);
        uint64_t rows = evidence->rows - evidence->rejected_rows;
        if (rows == 0)
            continue;
        rec_feature_spec *out = rec_schema_feature(schema, rec_name_key(name));
        out->feature_list |= rec_name_is_list(name);
        if (out->has_shape)
            continue;
        out->type = plan->type;
        if (spec) {
            out->classes = spec->classes;
            out->height = spec->height;
            out->width = spec->width;
            out->channels = spec->channels;
        }
        out->optional = rows < typing->profile.rows || (evidence->forms & REC_FORM_NO_KIND);
        if (spec && spec->has_shape && plan->shape.rank == 0)
            describe_declared_shape(spec, out);
        else
            describe_shape(evidence, plan, out);
        for (size_t j = 0; spec && j < spec->labels.count; j++)
            rec_strings_add(&out->labels, spec->labels.items[j]);
        for (size_t j = 0; j < evidence->labels.count; j++)
            rec_strings_add(&out->labels, (const char *)evidence->labels.items[j].data);
    }
}
