#include "ingest/typing.h"

#include <inttypes.h>
#include <stdlib.h>

void rec_typing_init(rec_typing *typing, const rec_schema *schema)
{
    *typing = (rec_typing){.schema = schema};
    pthread_mutex_init(&typing->lock, NULL);
}

static void forget(rec_typing *typing)
{
    rec_profile_free(&typing->profile);
    free(typing->plans);
    typing->plans = NULL;
    typing->plan_count = 0;
    typing->settled = typing->disproved = false;
}

void rec_typing_free(rec_typing *typing)
{
    forget(typing);
    pthread_mutex_destroy(&typing->lock);
}

/* Where a key holds both numbers and strings, the fewer are the faulty ones. */
static bool holds_bytes(const rec_evidence *evidence, const rec_key_type *before)
{
    uint32_t forms = evidence->forms;
    if (forms & REC_FORM_CELL) {
        bool mixed = (forms & REC_FORM_BOOL) && (forms & (REC_FORM_INT | REC_FORM_FLOAT));
        return mixed || (forms & REC_FORMS_BYTES);
    }
    if (before->type != REC_TYPE_ANY)
        return rec_type_kind(before->type) == REC_KIND_BYTES;
    if (evidence->bytes_rows != evidence->number_rows)
        return evidence->bytes_rows > evidence->number_rows;
    const rec_first_value *first = rec_evidence_find(evidence, REC_FORMS_BYTES | REC_FORMS_NUMBER);
    return first && (first->forms & REC_FORMS_BYTES);
}

static rec_type infer_type(const rec_evidence *evidence, const rec_key_type *before)
{
    uint32_t forms = evidence->forms;
    if (holds_bytes(evidence, before))
        return forms & REC_FORM_IMAGE    ? REC_TYPE_IMAGE
               : forms & REC_FORM_BINARY ? REC_TYPE_BYTES
                                         : REC_TYPE_TEXT;
    if (forms & (REC_FORM_FLOAT | REC_FORM_EMPTY_FLOAT))
        return REC_TYPE_FLOAT;
    if (forms & REC_FORM_BOOL && !(forms & REC_FORM_INT))
        return REC_TYPE_BOOL;
    return forms & REC_FORMS_NUMBER ? REC_TYPE_INT64 : REC_TYPE_ANY;
}

static void infer_nesting(const rec_evidence *evidence, bool was_nested, bool had_values,
                          rec_key_type *plan)
{
    bool nested = had_values ? was_nested : evidence->nested_rows >= evidence->flat_rows;
    if (!nested)
        return;
    plan->shape = evidence->nested;
    if (plan->shape.rank == 0)
        plan->shape.rank = evidence->hollow_rank;
    for (unsigned i = 1; i < plan->shape.rank; i++) {
        if (evidence->hollow_rank > 0)
            plan->shape.lengths[i] = REC_ANY_LENGTH;
        plan->ragged |= plan->shape.lengths[i] == REC_ANY_LENGTH;
    }
}

static rec_key_type decide(const rec_feature_spec *spec, const rec_evidence *evidence,
                           const rec_key_type *before, bool had_values)
{
    rec_key_type plan = {.known = true, .label_count = evidence->labels.count};
    plan.type = spec && spec->type != REC_TYPE_ANY ? spec->type : infer_type(evidence, before);
    /* A declared shape takes flat and nested lists alike; `[]` alone says only "a list". */
    bool any_list = spec && spec->rank == 1 && spec->shape[0] == REC_ANY_LENGTH;
    if (!spec || !spec->has_shape || any_list)
        infer_nesting(evidence, before->shape.rank > 0, had_values, &plan);
    return plan;
}

bool rec_plan_writes_alike(const rec_key_type *a, const rec_key_type *b)
{
    return a->known == b->known && rec_type_kind(a->type) == rec_type_kind(b->type) &&
           a->shape.rank == b->shape.rank && a->ragged == b->ragged &&
           a->label_count == b->label_count;
}

bool rec_typing_is_settled(rec_typing *typing)
{
    pthread_mutex_lock(&typing->lock);
    bool settled = typing->settled;
    pthread_mutex_unlock(&typing->lock);
    return settled;
}

rec_key_type rec_typing_plan(rec_typing *typing, rec_view name, rec_names *labels)
{
    rec_key_type plan = {0};
    pthread_mutex_lock(&typing->lock);
    size_t index = rec_names_find(&typing->profile.names, name);
    if (index < typing->plan_count) {
        plan = typing->plans[index];
        for (size_t i = labels->count; i < plan.label_count; i++)
            rec_names_add(labels, typing->profile.evidence[index].labels.items[i]);
    }
    pthread_mutex_unlock(&typing->lock);
    return plan;
}

rec_status rec_hint_type(rec_error *err, const char *before, rec_view name, const char *type,
                         const char *after)
{
    rec_view key = rec_name_key(name);
    rec_buf word = {0};
    char *option = rec_format("%.*s=%s", (int)key.size, (const char *)key.data, type);
    rec_buf_add_shell_word(&word, option);
    rec_status status = rec_hint(err, "%s--type %s%s", before, rec_buf_text(&word), after);
    rec_buf_free(&word);
    free(option);
    return status;
}

static rec_status fail_widened(const rec_typing *typing, rec_view name, const rec_evidence *later,
                               const rec_key_type *before, const rec_key_type *plan, rec_error *err)
{
    rec_kind kind = rec_type_kind(plan->type);
    bool retyped = kind != rec_type_kind(before->type);
    uint32_t cause = kind == REC_KIND_BYTES   ? REC_FORMS_BYTES
                     : kind == REC_KIND_FLOAT ? REC_FORM_FLOAT | REC_FORM_EMPTY_FLOAT
                                              : REC_FORMS_NUMBER;
    const rec_first_value *at = rec_evidence_find(later, cause);
    if (!at)
        at = rec_evidence_find(later, REC_FORMS_ALL);
    rec_view key = rec_name_key(name);
    if (retyped)
        rec_error_set(
            err, REC_BAD_DATA,
            "%s makes it %s, but earlier rows were written as %s and cannot be read again",
            at->text.text, rec_type_name(plan->type),
            before->type == REC_TYPE_ANY ? "lists of no type" : rec_type_name(before->type));
    else
        rec_error_set(err, REC_BAD_DATA,
                      "here or soon after, its nested lists change shape, but earlier rows were "
                      "written and cannot be read again");
    rec_error_prefix(err, "%s: line %" PRIu64 ": key \"%.*s\"", typing->paths[at->place.piece],
                     at->place.line, (int)key.size, (const char *)key.data);
    if (!retyped)
        return rec_hint(err, "read the rows from a file, or give the key's shape with --type");
    return rec_hint_type(err, "pass ", name, rec_type_name(plan->type),
                         ", or read the rows from a file");
}

/* Whether rows that were written by one plan would come out otherwise by the next. */
static bool spoils(const rec_key_type *before, const rec_key_type *plan, uint32_t forms,
                   bool had_values)
{
    if (rec_type_kind(before->type) != rec_type_kind(plan->type) &&
        (before->type != REC_TYPE_ANY || (forms & REC_FORM_EMPTY)))
        return true;
    if (before->ragged)
        return before->shape.rank != plan->shape.rank;
    return plan->ragged && (had_values || forms != 0);
}

static rec_status learn(rec_typing *typing, rec_view name, const rec_evidence *later,
                        rec_error *err)
{
    rec_evidence *evidence = rec_profile_entry(&typing->profile, name);
    size_t index = (size_t)(evidence - typing->profile.evidence);
    uint32_t forms = evidence->forms;
    bool had_values = evidence->flat_rows + evidence->nested_rows > 0;
    if (index == typing->plan_count)
        *REC_APPEND(typing->plans, typing->plan_count) = (rec_key_type){0};
    REC_TRY(rec_profile_merge(&typing->profile, name, later, err));
    rec_key_type before = typing->plans[index];
    rec_key_type plan =
        decide(rec_schema_lookup(typing->schema, name), evidence, &before, had_values);
    typing->plans[index] = plan;
    if (before.known && spoils(&before, &plan, forms, had_values)) {
        if (typing->one_pass)
            return fail_widened(typing, name, later, &before, &plan, err);
        typing->disproved = true;
    }
    return typing->disproved ? rec_fail(err, REC_AGAIN, "a later row widens the type of a key")
                             : REC_OK;
}

rec_status rec_typing_learn(rec_typing *typing, rec_view name, const rec_evidence *evidence,
                            rec_error *err)
{
    pthread_mutex_lock(&typing->lock);
    rec_status status = learn(typing, name, evidence, err);
    pthread_mutex_unlock(&typing->lock);
    return status;
}

void rec_typing_count_rows(rec_typing *typing, uint64_t rows)
{
    pthread_mutex_lock(&typing->lock);
    typing->profile.rows += rows;
    pthread_mutex_unlock(&typing->lock);
}

void rec_typing_discount(rec_typing *typing, const rec_view *names, size_t count)
{
    rec_profile *profile = &typing->profile;
    pthread_mutex_lock(&typing->lock);
    profile->rows--;
    for (size_t i = 0; i < count; i++) {
        size_t index = rec_names_find(&profile->names, names[i]);
        if (index != REC_NAME_ABSENT)
            profile->evidence[index].rejected_rows++;
    }
    pthread_mutex_unlock(&typing->lock);
}

static void settle(rec_typing *typing)
{
    rec_profile *profile = &typing->profile;
    for (size_t i = 0; i < profile->names.count; i++) {
        const rec_feature_spec *spec = rec_schema_lookup(typing->schema, profile->names.items[i]);
        rec_labels_sort(&profile->evidence[i].labels);
        *REC_APPEND(typing->plans, typing->plan_count) =
            decide(spec, &profile->evidence[i], &(rec_key_type){0}, false);
    }
    typing->settled = true;
}

rec_status rec_typing_absorb(rec_typing *typing, size_t piece, size_t piece_count,
                             json_object *profile, rec_error *err)
{
    pthread_mutex_lock(&typing->lock);
    if (piece == 0)
        forget(typing);
    rec_status status = rec_profile_merge_json(&typing->profile, profile, piece, err);
    if (status == REC_OK && piece + 1 == piece_count) {
        settle(typing);
        status = rec_typing_check(typing, err);
    }
    pthread_mutex_unlock(&typing->lock);
    return status;
}

void rec_typing_explain(rec_typing *typing, rec_view name, rec_error *err)
{
    pthread_mutex_lock(&typing->lock);
    size_t index = rec_names_find(&typing->profile.names, name);
    const rec_first_value *other = NULL;
    if (index < typing->plan_count) {
        bool bytes = rec_type_kind(typing->plans[index].type) == REC_KIND_BYTES;
        other = rec_evidence_find(&typing->profile.evidence[index],
                                  bytes ? REC_FORMS_BYTES : REC_FORMS_NUMBER);
    }
    if (other) {
        char *lead = rec_format("line %" PRIu64 " of %s has %s; if both are right, pass ",
                                other->place.line, typing->paths[other->place.piece],
                                other->forms & REC_FORMS_BYTES ? "a string" : "a number");
        rec_hint_type(err, lead, name, "text", "; else mend the row, or use " REC_HINT_REJECTS);
        free(lead);
    }
    pthread_mutex_unlock(&typing->lock);
}
