#include "ingest/typing.h"

#include "example/near_miss.h"
#include "example/value_text.h"

#include <ctype.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define SPLIT_BITS 64
#define GAPS_LISTED 8
/* A class that is made for a number: its text, and its pointer in an array that doubles. */
#define NUMBERED_CLASS_BYTES 48

struct rec_typing {
    const rec_schema *schema;
    char *const *paths; /* of the pieces, for messages */
    bool one_pass;
    rec_names *declared_classes; /* one for each key of the schema */
    rec_buf splits;              /* of the first pieces, modulo SPLIT_BITS */

    pthread_mutex_t lock; /* guards the rest */
    rec_profile profile;
    rec_key_type *plans; /* one for each name in the profile */
    size_t plan_count;
    uint64_t split_rows[SPLIT_BITS];
    bool settled;
    bool disproved;
};

rec_typing *rec_typing_new(const rec_schema *schema, char *const *paths, bool one_pass)
{
    rec_typing *typing = rec_alloc(1, sizeof *typing);
    *typing =
        (rec_typing){schema, paths, one_pass,
                     .declared_classes = rec_alloc(schema->keys.count + 1, sizeof(rec_names))};
    for (size_t i = 0; i < schema->keys.count; i++)
        for (size_t j = 0; j < schema->features[i].labels.count; j++)
            rec_names_add(&typing->declared_classes[i],
                          rec_view_text(schema->features[i].labels.items[j]));
    pthread_mutex_init(&typing->lock, NULL);
    return typing;
}

static void forget(rec_typing *typing)
{
    rec_profile_free(&typing->profile);
    free(typing->plans);
    typing->plans = NULL;
    typing->plan_count = 0;
    memset(typing->split_rows, 0, sizeof typing->split_rows);
    typing->settled = typing->disproved = false;
}

void rec_typing_free(rec_typing *typing)
{
    if (!typing)
        return;
    forget(typing);
    for (size_t i = 0; i < typing->schema->keys.count; i++)
        rec_names_free(&typing->declared_classes[i]);
    free(typing->declared_classes);
    rec_buf_free(&typing->splits);
    pthread_mutex_destroy(&typing->lock);
    free(typing);
}

void rec_typing_set_split(rec_typing *typing, size_t piece, uint8_t split)
{
    while (typing->splits.size <= piece)
        rec_buf_add_byte(&typing->splits, 0);
    typing->splits.data[piece] = split % SPLIT_BITS;
}

static unsigned split_of(const rec_typing *typing, size_t piece)
{
    return piece < typing->splits.size ? typing->splits.data[piece] : 0;
}

bool rec_typing_is_in(const rec_typing *typing, size_t piece, uint64_t splits)
{
    return splits >> split_of(typing, piece) & 1;
}

static bool has_rare_words(const rec_evidence *evidence)
{
    return evidence->number_rows > evidence->bytes_rows &&
           (evidence->bytes_rows <= 2 || evidence->bytes_rows <= evidence->number_rows / 20);
}

/*
 * Whether a column is one of numbers with some words astray, such as NA or Total. A column of part
 * numbers is not: many of its cells are like A17.
 */
static bool has_stray_words(const rec_evidence *evidence)
{
    uint32_t forms = evidence->forms;
    if (!(forms & REC_FORMS_NUMBER) || (forms & (REC_FORM_CODE | REC_FORM_BINARY)))
        return false;
    if (!(forms & REC_FORM_WORDS))
        return forms & REC_FORM_NULLISH;
    return forms & REC_FORM_PART ? has_rare_words(evidence)
                                 : evidence->number_rows > evidence->bytes_rows;
}

static bool mixes_bools_and_numbers(uint32_t forms)
{
    return (forms & REC_FORM_BOOL) && (forms & (REC_FORM_INT | REC_FORM_FLOAT));
}

/*
 * Whole numbers that float32 cannot hold stay integers, however they are spelt. 123456790.0 is
 * also how a float32 is printed, so in a list, as rec-cat writes it, it is taken for one.
 */
static bool holds_floats(const rec_evidence *evidence)
{
    uint32_t forms = evidence->forms;
    uint32_t too_large =
        REC_FORM_INEXACT | REC_FORM_COARSE | (evidence->listed ? 0 : REC_FORM_ROUNDED);
    return (forms & (REC_FORM_FRACTION | REC_FORM_EMPTY_FLOAT)) ||
           ((forms & REC_FORM_FLOAT) && !(forms & too_large));
}

/* If a key is a number in most rows and a string in a few, those few are faulty, and vice versa. */
static bool holds_bytes(const rec_evidence *evidence, const rec_key_type *before)
{
    uint32_t forms = evidence->forms;
    if (forms & REC_FORM_CELL)
        return mixes_bools_and_numbers(forms) ||
               ((forms & REC_FORMS_BYTES) && !has_stray_words(evidence));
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
    if (holds_floats(evidence))
        return REC_TYPE_FLOAT;
    if (forms & REC_FORM_BOOL && !mixes_bools_and_numbers(forms))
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

static bool exposes_indexes(const rec_feature_spec *spec, const rec_image_tally *images)
{
    if (spec && spec->pixels != REC_PIXELS_UNSAID)
        return rec_pixels_need_indexes(spec->pixels);
    return images && rec_pixels_choose(images, spec).pixels == REC_PIXELS_INDEXES;
}

/* A model's shape is exact, and may be ragged. */
static void take_nesting(const rec_feature_spec *spec, rec_key_type *plan)
{
    for (unsigned i = 1; i < spec->rank; i++)
        plan->ragged |= spec->shape[0] == REC_ANY_LENGTH && spec->shape[i] == REC_ANY_LENGTH;
    for (; plan->ragged && plan->shape.rank < spec->rank; plan->shape.rank++)
        plan->shape.lengths[plan->shape.rank] = REC_ANY_LENGTH;
}

static rec_key_type decide(const rec_feature_spec *spec, const rec_evidence *evidence,
                           const rec_key_type *before, bool had_values)
{
    rec_key_type plan = {.known = true, .label_count = (uint32_t)evidence->labels.count};
    plan.type = spec && spec->type != REC_TYPE_ANY ? spec->type : infer_type(evidence, before);
    plan.numbered = evidence->labels.count > 0 && !evidence->named;
    plan.has_unlabeled = evidence->unlabeled;
    /* Lists stay empty instead, and an optional label that no row has is no feature. */
    plan.fills_gaps = spec && rec_spec_may_lack_label(spec) &&
                      (spec->has_shape || !evidence->listed) &&
                      (!spec->optional || evidence->rows > 0);
    plan.splits = plan.fills_gaps && spec->needs_label ? evidence->splits : 0;
    /* A declared shape takes flat and nested lists alike; `[]` alone says only "a list". */
    bool any_list = spec && spec->rank == 1 && spec->shape[0] == REC_ANY_LENGTH;
    plan.exposes_indexes = plan.type == REC_TYPE_IMAGE && exposes_indexes(spec, evidence->images);
    if (spec && spec->from_model && spec->has_shape)
        take_nesting(spec, &plan);
    else if (!spec || !spec->has_shape || any_list)
        infer_nesting(evidence, before->shape.rank > 0, had_values, &plan);
    return plan;
}

bool rec_key_types_write_alike(const rec_key_type *a, const rec_key_type *b)
{
    return a->known == b->known && rec_type_kind(a->type) == rec_type_kind(b->type) &&
           a->shape.rank == b->shape.rank && a->ragged == b->ragged &&
           a->label_count == b->label_count && a->fills_gaps == b->fills_gaps &&
           a->splits == b->splits && a->exposes_indexes == b->exposes_indexes;
}

bool rec_typing_is_settled(rec_typing *typing)
{
    pthread_mutex_lock(&typing->lock);
    bool settled = typing->settled;
    pthread_mutex_unlock(&typing->lock);
    return settled;
}

rec_key_type rec_typing_type_of(rec_typing *typing, rec_view name)
{
    rec_key_type plan = {0};
    pthread_mutex_lock(&typing->lock);
    size_t index = rec_names_find(&typing->profile.names, name);
    if (index < typing->plan_count) {
        plan = typing->plans[index];
        plan.index = (uint32_t)index;
        plan.may_gain_classes = !typing->settled && plan.type == REC_TYPE_LABEL &&
                                rec_spec_discovers_labels(rec_schema_lookup(typing->schema, name));
    }
    pthread_mutex_unlock(&typing->lock);
    return plan;
}

/* All threads share one copy, which needs the lock only while a pipe may add to it. */
const rec_names *rec_typing_hold_classes(rec_typing *typing, const rec_feature_spec *spec,
                                         const rec_key_type *plan)
{
    if (plan->may_gain_classes)
        pthread_mutex_lock(&typing->lock);
    return rec_spec_discovers_labels(spec)
               ? &typing->profile.evidence[plan->index].labels
               : &typing->declared_classes[spec - typing->schema->features];
}

void rec_typing_release_classes(rec_typing *typing, const rec_key_type *plan)
{
    if (plan->may_gain_classes)
        pthread_mutex_unlock(&typing->lock);
}

const rec_profile *rec_typing_profile(const rec_typing *typing)
{
    return &typing->profile;
}

rec_status rec_hint_type(rec_error *err, const char *before, rec_view name, const char *type,
                         const char *after)
{
    char *option = rec_option_text("--type", name, type);
    rec_status status = rec_hint(err, "%s%s%s", before, option, after);
    free(option);
    return status;
}

rec_status rec_fail_stray(rec_view name, const char *word, uint32_t forms, rec_error *err)
{
    rec_buf lead = {0};
    rec_error_set(err, REC_BAD_DATA, "\"%s\" is ambiguous in a column of numbers: it may %s", word,
                  forms & REC_FORM_NULLISH ? "mean that the value is missing"
                                           : "be a stray word, or the column may be text");
    rec_buf_add_text(&lead, "if it stands for no value, pass --null ");
    rec_buf_add_shell_word(&lead, word);
    rec_buf_add_text(&lead, "; or set such rows aside with " REC_HINT_REJECTS
                            "; or keep the column as it is with ");
    rec_hint_type(err, rec_buf_text(&lead), name, "text", "");
    rec_buf_free(&lead);
    return REC_BAD_DATA;
}

static rec_status blame(const rec_typing *typing, rec_view name, const rec_first_value *at,
                        rec_error *err)
{
    rec_view key = rec_name_key(name);
    return rec_error_prefix(err, "%s: line %" PRIu64 ": key \"%.*s\"",
                            typing->paths[at->place.piece], at->place.line, (int)key.size,
                            (const char *)key.data);
}

static rec_status fail_relabelled(const rec_typing *typing, rec_view name,
                                  const rec_evidence *later, bool renumbers, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA,
                  "here or soon after, %s, but earlier rows were written as %s and cannot be read "
                  "again",
                  renumbers ? "a class has a name" : "it is a list",
                  renumbers ? "numbered classes" : "unlabelled");
    blame(typing, name, later->firsts, err);
    return rec_hint_type(err, "pass ", name, renumbers ? "label:NAME,NAME,..." : "label[]",
                         ", or read the rows from a file");
}

/* The type that holds all the values that these forms were seen in. */
static const char *advised_type(rec_type type, uint32_t forms)
{
    bool coarse = type == REC_TYPE_FLOAT && (forms & (REC_FORM_INEXACT | REC_FORM_COARSE));
    return coarse ? "float64" : rec_type_name(type);
}

static rec_status hint_masks(rec_view name, rec_error *err)
{
    return rec_hint_type(err, "if they are masks, pass ", name, "image:indexes",
                         "; if they are pictures, give the key the type image:rgb");
}

/* Starts the error at the later of two images that cannot both load as they are. */
static rec_status fail_images(const rec_typing *typing, rec_view name,
                              const rec_image_tally *images, rec_pixel_choice choice,
                              rec_error *err)
{
    rec_image_kind one = choice.clash[0], other = choice.clash[1];
    if (images->piece[one] != images->piece[other] ? images->piece[one] < images->piece[other]
                                                   : images->line[one] < images->line[other])
        one = choice.clash[1], other = choice.clash[0];
    rec_error_set(err, REC_BAD_DATA,
                  "the image %s, but that of line %" PRIu64
                  " of %s %s, and TFDS cannot load both as they are",
                  rec_image_kind_text(one), images->line[other],
                  typing->paths[images->piece[other]], rec_image_kind_text(other));
    blame(typing, name, &(rec_first_value){.place = {images->piece[one], images->line[one]}}, err);
    if (choice.clash[0] == REC_IMAGES_PALETTE_BMP)
        return rec_hint(err, "convert such BMP files to PNG");
    if (choice.clash[0] == REC_IMAGES_PALETTE)
        return hint_masks(name, err);
    return rec_hint_type(err, "convert the images to one kind; or, to load all as 8-bit RGB, pass ",
                         name, "image:rgb",
                         "; or give the key the type file, and decode them yourself");
}

static rec_status fail_unmasked(const rec_typing *typing, rec_view name, const rec_evidence *later,
                                const rec_evidence *all, rec_error *err)
{
    rec_pixel_choice choice =
        rec_pixels_choose(all->images, rec_schema_lookup(typing->schema, name));
    if (choice.clashes)
        return fail_images(typing, name, all->images, choice, err);
    rec_image_kind kind = (rec_image_kind)__builtin_ctz(later->images->kinds);
    rec_error_set(err, REC_BAD_DATA,
                  "here or soon after, an image is no mask of the palette so far, but earlier rows "
                  "were written as masks and cannot be read again");
    blame(typing, name,
          &(rec_first_value){.place = {later->images->piece[kind], later->images->line[kind]}},
          err);
    return rec_hint_type(
        err, "for pictures pass ", name, "image:rgb",
        "; for masks, give the key the type image:indexes; or read the rows from a file");
}

static rec_status fail_widened(const rec_typing *typing, rec_view name, const rec_evidence *later,
                               const rec_evidence *all, const rec_key_type *before,
                               const rec_key_type *plan, rec_error *err)
{
    if (before->exposes_indexes > plan->exposes_indexes && later->images)
        return fail_unmasked(typing, name, later, all, err);
    if (before->numbered > plan->numbered || before->fills_gaps > plan->fills_gaps)
        return fail_relabelled(typing, name, later, before->numbered > plan->numbered, err);
    if (before->type == REC_TYPE_TEXT && has_stray_words(all)) {
        const rec_first_value *word = rec_evidence_find(all, REC_FORM_WORDS | REC_FORM_NULLISH);
        rec_fail_stray(name, word->text.text, word->forms, err);
        return blame(typing, name, word, err);
    }
    rec_kind kind = rec_type_kind(plan->type);
    bool retyped = kind != rec_type_kind(before->type);
    uint32_t cause = kind == REC_KIND_BYTES   ? REC_FORMS_BYTES
                     : kind == REC_KIND_FLOAT ? REC_FORM_FLOAT | REC_FORM_EMPTY_FLOAT
                                              : REC_FORMS_NUMBER;
    if (before->type == REC_TYPE_FLOAT && kind == REC_KIND_INT64)
        cause = REC_FORM_INEXACT | REC_FORM_COARSE | REC_FORM_ROUNDED;
    const rec_first_value *at = rec_evidence_find(later, cause);
    if (!at)
        at = rec_evidence_find(later, REC_FORMS_ALL);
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
    blame(typing, name, at, err);
    if (!retyped)
        return rec_hint(err, "read the rows from a file, or give the key's shape with --type");
    return rec_hint_type(err, "pass ", name, advised_type(plan->type, all->forms),
                         ", or read the rows from a file");
}

/* Whether rows that were written by one plan would come out otherwise by the next. */
static bool spoils(const rec_key_type *before, const rec_key_type *plan, uint32_t forms,
                   bool had_values, bool had_lacks)
{
    if ((before->numbered && !plan->numbered) || before->exposes_indexes > plan->exposes_indexes ||
        (had_lacks && before->fills_gaps != plan->fills_gaps))
        return true;
    if (rec_type_kind(before->type) != rec_type_kind(plan->type) &&
        (before->type != REC_TYPE_ANY || (forms & REC_FORM_EMPTY)))
        return true;
    if (before->ragged)
        return before->shape.rank != plan->shape.rank;
    return plan->ragged && (had_values || forms != 0);
}

/* The classes that a label starts with, if it may gain more; else NULL. */
static const rec_names *first_classes(const rec_typing *typing, rec_view name)
{
    const rec_feature_spec *spec = rec_schema_lookup(typing->schema, name);
    return spec && spec->may_gain_classes
               ? &typing->declared_classes[spec - typing->schema->features]
               : NULL;
}

/* Puts those first in the evidence, which then stands for all classes. */
static void seed_classes(const rec_names *first, rec_evidence *evidence)
{
    rec_names labels = {0};
    for (size_t i = 0; i < first->count; i++)
        rec_names_add(&labels, first->items[i]);
    rec_labels_add_new(&labels, first, &evidence->labels, evidence->forms);
    rec_names_free(&evidence->labels);
    evidence->labels = labels;
    evidence->named |= !rec_labels_are_own_numbers(first);
    evidence->unlabeled &= !rec_names_has(first, "-1");
}

static rec_status merge_seeded(rec_typing *typing, rec_view name, const rec_evidence *later,
                               rec_error *err)
{
    const rec_names *first = first_classes(typing, name);
    size_t count = typing->profile.names.count;
    if (!first)
        return rec_profile_merge(&typing->profile, name, later, err);
    rec_evidence rest = *later;
    rest.labels = (rec_names){0};
    rest.unlabeled &= !rec_names_has(first, "-1");
    rec_labels_add_new(&rest.labels, first, &later->labels, later->forms);
    rec_status status = rec_profile_merge(&typing->profile, name, &rest, err);
    rec_names_free(&rest.labels);
    if (typing->profile.names.count > count)
        seed_classes(first, &typing->profile.evidence[count]);
    return status;
}

/* A guess counts a row each time that it is read, so only a survey can judge a close case. */
static bool is_close_to_stray(const rec_evidence *evidence)
{
    rec_evidence fewer = {.forms = evidence->forms,
                          .number_rows = evidence->number_rows,
                          .bytes_rows = evidence->bytes_rows / 3};
    return (evidence->forms & REC_FORM_CELL) && has_stray_words(&fewer);
}

static rec_status learn(rec_typing *typing, rec_view name, const rec_evidence *later,
                        rec_error *err)
{
    size_t index = REC_MIN(rec_names_find(&typing->profile.names, name), typing->plan_count);
    const rec_evidence *evidence =
        index < typing->plan_count ? &typing->profile.evidence[index] : &(rec_evidence){0};
    uint32_t forms = evidence->forms;
    bool had_values = evidence->flat_rows + evidence->nested_rows > 0;
    bool had_lacks = evidence->filled_rows > 0;
    if (index == typing->plan_count)
        *REC_APPEND(typing->plans, typing->plan_count) = (rec_key_type){0};
    REC_TRY(merge_seeded(typing, name, later, err));
    if (later->first_count > 0)
        typing->profile.evidence[index].splits |= 1ULL
                                                  << split_of(typing, later->firsts->place.piece);
    evidence = &typing->profile.evidence[index];
    rec_key_type before = typing->plans[index];
    rec_key_type plan =
        decide(rec_schema_lookup(typing->schema, name), evidence, &before, had_values);
    /* On a pipe, a label that was left out so far still is. */
    if (typing->one_pass && had_lacks)
        plan.fills_gaps &= before.fills_gaps;
    typing->plans[index] = plan;
    if (before.known && spoils(&before, &plan, forms, had_values, had_lacks)) {
        if (typing->one_pass)
            return fail_widened(typing, name, later, evidence, &before, &plan, err);
        typing->disproved = true;
    }
    const rec_feature_spec *spec = rec_schema_lookup(typing->schema, name);
    if (!typing->one_pass && plan.type == REC_TYPE_TEXT && (!spec || spec->type == REC_TYPE_ANY))
        typing->disproved |= is_close_to_stray(evidence);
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

void rec_typing_count_rows(rec_typing *typing, size_t piece, uint64_t rows)
{
    pthread_mutex_lock(&typing->lock);
    typing->profile.rows += rows;
    typing->split_rows[split_of(typing, piece)] += rows;
    pthread_mutex_unlock(&typing->lock);
}

void rec_typing_discount(rec_typing *typing, size_t piece, const rec_view *names, size_t count)
{
    rec_profile *profile = &typing->profile;
    pthread_mutex_lock(&typing->lock);
    profile->rows--;
    typing->split_rows[split_of(typing, piece)]--;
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
        const rec_names *first = first_classes(typing, profile->names.items[i]);
        rec_labels_sort(&profile->evidence[i].labels);
        if (first)
            seed_classes(first, &profile->evidence[i]);
        *REC_APPEND(typing->plans, typing->plan_count) =
            decide(spec, &profile->evidence[i], &(rec_key_type){0}, false);
    }
    typing->settled = true;
}

rec_status rec_typing_absorb(rec_typing *typing, size_t piece, size_t piece_count,
                             rec_profile *profile, rec_error *err)
{
    pthread_mutex_lock(&typing->lock);
    if (piece == 0)
        forget(typing);
    typing->split_rows[split_of(typing, piece)] += profile->rows;
    for (size_t i = 0; i < profile->names.count; i++)
        profile->evidence[i].splits = (uint64_t)(profile->evidence[i].rows > 0)
                                      << split_of(typing, piece);
    rec_status status = rec_profile_take(&typing->profile, profile, err);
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

static rec_status fail_classes(const rec_typing *typing, size_t index, const char *before,
                               rec_error *err)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    char *type = rec_labels_as_type(&evidence->labels, evidence->unlabeled);
    rec_hint_type(err, before, typing->profile.names.items[index], type, "");
    free(type);
    return err->status;
}

/* One word among whole numbers would turn them all into names, and so renumber them. */
static rec_status check_stray_class(const rec_typing *typing, size_t index, rec_error *err)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    rec_view name = typing->profile.names.items[index];
    const char *word = rec_labels_find_missing(&evidence->labels);
    const rec_first_value *at = rec_evidence_find(evidence, REC_FORM_TEXT | REC_FORM_FRACTION);
    if (!word && at && has_rare_words(evidence) &&
        !(evidence->forms & (REC_FORM_FRACTION | REC_FORM_CODE | REC_FORM_BOOL)))
        word = at->text.text;
    if (!word)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "\"%s\" is ambiguous among numbered classes", word);
    if (at && strcmp(at->text.text, word) == 0)
        blame(typing, name, at, err);
    else
        rec_error_prefix(err, "key \"%s\"", (const char *)rec_name_key(name).data);
    return fail_classes(
        typing, index,
        evidence->forms & REC_FORM_CELL
            ? "if it stands for no label, pass it to --null; if it is a class, pass "
            : "if it stands for no label, write -1 instead; if it is a class, pass ",
        err);
}

static rec_status check_classes(const rec_typing *typing, size_t index, rec_error *err)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    rec_view name = typing->profile.names.items[index];
    const char *key = (const char *)rec_name_key(name).data;
    if (!evidence->named)
        return REC_OK;
    if (!first_classes(typing, name))
        REC_TRY(check_stray_class(typing, index, err));
    for (size_t i = 0; i < evidence->labels.count && evidence->unlabeled; i++) {
        const char *class = rec_names_text(&evidence->labels, i);
        double number = strtod(class, NULL);
        if (!(number < 0 || (number > 0 && class[0] == '+')))
            continue;
        rec_error_set(err, REC_BAD_DATA,
                      "key \"%s\": -1 would mean unlabelled, but \"%s\" is a class", key,
                      rec_excerpt(evidence->labels.items[i]).text);
        return fail_classes(typing, index, "to make -1 a class too, pass ", err);
    }
    if (rec_labels_check_distinct(&evidence->labels, err) != REC_OK)
        return rec_error_prefix(err, "key \"%s\"", key);
    return REC_OK;
}

/* If `a` is a list of objects, a value for `a/b` alone would not line up with their other keys. */
static rec_status check_fill(const rec_typing *typing, size_t index, rec_error *err)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    const rec_first_value *at = rec_evidence_find(evidence, REC_FORM_LONE_FILL);
    if (!at || !evidence->listed)
        return REC_OK;
    rec_view name = typing->profile.names.items[index];
    const uint8_t *slash = memrchr(name.data, '/', name.size);
    char *outer = rec_option_text(
        "--fill", rec_view_of(name.data, slash ? (size_t)(slash - name.data) : 0), "[]");
    rec_error_set(err, REC_BAD_DATA, "--fill gives it one value, but it is a list in other rows");
    blame(typing, name, at, err);
    rec_hint(err,
             "if the row lacks a list of objects, also pass %s; else write the value as a list",
             outer);
    free(outer);
    return REC_BAD_DATA;
}

static rec_status check_images(const rec_typing *typing, size_t index, rec_error *err)
{
    rec_view name = typing->profile.names.items[index];
    const rec_image_tally *images = typing->profile.evidence[index].images;
    const rec_feature_spec *spec = rec_schema_lookup(typing->schema, name);
    rec_pixel_choice choice = rec_pixels_choose(images, spec);
    if (choice.clashes)
        return fail_images(typing, name, images, choice, err);
    if (!rec_pixels_are_doubtful(images, spec, (const char *)rec_name_key(name).data))
        return REC_OK;
    rec_origin first = {images->piece[REC_IMAGES_PALETTE], images->line[REC_IMAGES_PALETTE]};
    rec_error_set(err, REC_BAD_DATA, "its images " REC_PIXELS_DOUBT);
    blame(typing, name, &(rec_first_value){.place = first}, err);
    return hint_masks(name, err);
}

static rec_status check_key(const rec_typing *typing, size_t index, uint32_t all_forms,
                            rec_error *err)
{
    static const char mark[] = "pass --decimal point or --decimal comma, or keep it as it is with ";
    uint32_t forms = typing->profile.evidence[index].forms;
    rec_type type = typing->plans[index].type;
    REC_TRY(check_classes(typing, index, err));
    REC_TRY(check_fill(typing, index, err));
    REC_TRY(check_images(typing, index, err));
    if (type == REC_TYPE_FLOAT || type == REC_TYPE_INT64 || type == REC_TYPE_PACKED) {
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
    if (is_declared(typing, index) ||
        (type == REC_TYPE_TEXT && (forms & (REC_FORM_WORDS | REC_FORM_CODE))))
        return REC_OK;
    if (forms & REC_FORM_DOUBTFUL)
        return fail_ambiguous(
            typing, index, REC_FORM_DOUBTFUL,
            "is ambiguous: it may be text, or a number with decimals or thousands", mark, err);
    if ((forms & REC_FORM_CELL) && mixes_bools_and_numbers(forms))
        return fail_ambiguous(
            typing, index, REC_FORM_BOOL, "is ambiguous in a column with numbers",
            "give the key a numeric type to read true as 1; or keep the column as it is with ",
            err);
    return REC_OK;
}

rec_status rec_typing_check(const rec_typing *typing, rec_error *err)
{
    uint32_t all_forms = 0;
    for (size_t i = 0; i < typing->plan_count; i++)
        all_forms |=
            typing->plans[i].type == REC_TYPE_FLOAT || typing->plans[i].type == REC_TYPE_PACKED
                ? typing->profile.evidence[i].forms
                : 0;
    for (size_t i = 0; i < typing->plan_count; i++)
        REC_TRY(check_key(typing, i, all_forms, err));
    return REC_OK;
}

static uint64_t kept_rows(const rec_evidence *evidence)
{
    return evidence->rows - evidence->rejected_rows;
}

/* How many rows lack the key in the splits that have it at all. */
static uint64_t count_gaps(const rec_typing *typing, const rec_evidence *evidence)
{
    uint64_t rows = 0;
    for (unsigned i = 0; i < SPLIT_BITS; i++)
        rows += evidence->splits >> i & 1 ? typing->split_rows[i] : 0;
    return rows - REC_MIN(kept_rows(evidence), rows);
}

static bool may_be_any_length(const rec_typing *typing, size_t index)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    const rec_feature_spec *spec =
        rec_schema_lookup(typing->schema, typing->profile.names.items[index]);
    bool varies = evidence->min_length != evidence->max_length || evidence->max_length == 0 ||
                  typing->plans[index].ragged;
    if (spec && spec->has_shape)
        rec_feature_spec_row_values(spec, &varies);
    return varies;
}

/* The lists that are made of one list of objects are all empty where a row has no objects. */
static bool is_in_list_of_objects(const rec_typing *typing, size_t index)
{
    rec_view name = typing->profile.names.items[index];
    const uint8_t *slash = name.data;
    while ((slash = memchr(slash + 1, '/', name.size - (size_t)(slash - name.data)))) {
        size_t outer = rec_names_find(&typing->profile.names,
                                      rec_view_of(name.data, (size_t)(slash - name.data)));
        if (outer != REC_NAME_ABSENT && typing->profile.evidence[outer].listed)
            return true;
    }
    return false;
}

/* A guess may have read some rows twice, and so has no true counts. */
static rec_short_text rows_text(const rec_typing *typing, uint64_t rows)
{
    rec_short_text text = {"some rows"};
    if (typing->settled || typing->one_pass)
        snprintf(text.text, sizeof text.text, "%" PRIu64 " row%s", rows, rec_plural(rows));
    return text;
}

static uint64_t count_refused_gaps(const rec_typing *typing, size_t index)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    const rec_key_type *plan = &typing->plans[index];
    if (plan->type == REC_TYPE_ANY || plan->fills_gaps || kept_rows(evidence) == 0)
        return 0;
    /* Packed numbers are one value of bytes, which TFDS requires of every record. */
    if (plan->type == REC_TYPE_PACKED)
        return typing->profile.rows - kept_rows(evidence);
    return may_be_any_length(typing, index) || is_in_list_of_objects(typing, index)
               ? 0
               : count_gaps(typing, evidence);
}

/* So that a table with many such columns does not take a run for each. */
static void list_later_gaps(const rec_typing *typing, size_t first, rec_buf *text)
{
    for (size_t i = first + 1, listed = 0; i < typing->plan_count && listed <= GAPS_LISTED; i++) {
        if (count_refused_gaps(typing, i) == 0)
            continue;
        rec_buf_add_text(text, listed > 0 ? ", " : "; other keys with gaps: ");
        if (listed++ == GAPS_LISTED)
            rec_buf_add_text(text, "...");
        else
            rec_buf_printf(text, "\"%s\"",
                           rec_excerpt(rec_name_key(typing->profile.names.items[i])).text);
    }
}

static rec_status fail_gaps(const rec_typing *typing, size_t index, uint64_t gaps, rec_error *err)
{
    rec_view name = typing->profile.names.items[index];
    bool packed = typing->plans[index].type == REC_TYPE_PACKED;
    bool listed = typing->profile.evidence[index].listed;
    const rec_feature_spec *spec = rec_schema_lookup(typing->schema, name);
    rec_error_set(err, REC_BAD_DATA, "\"%s\" has no value in %s, so TFDS could not %s the records",
                  (const char *)rec_name_key(name).data, rows_text(typing, gaps).text,
                  packed ? "load" : "batch");
    char *fill = rec_option_text("--fill", name, listed ? "[VALUE,...]" : "VALUE");
    char *type = rec_format("%s[]", spec && spec->type != REC_TYPE_ANY
                                        ? rec_feature_spec_type_name(spec)
                                        : rec_type_name(typing->plans[index].type));
    char *list =
        packed ? rec_option_text("--fill", name, "[]") : rec_option_text("--type", name, type);
    rec_buf others = {0};
    list_later_gaps(typing, index, &others);
    rec_hint(err,
             "give it one with %s; or, for a list that is empty there and needs "
             "padded_batch, pass %s%s",
             fill, list, rec_buf_text(&others));
    rec_buf_free(&others);
    free(list);
    free(type);
    free(fill);
    return REC_BAD_DATA;
}

rec_status rec_typing_refuse_gaps(const rec_typing *typing, rec_gap *gap, rec_error *err)
{
    for (size_t i = 0; i < typing->plan_count; i++) {
        const rec_evidence *evidence = &typing->profile.evidence[i];
        const rec_key_type *plan = &typing->plans[i];
        uint64_t gaps = count_refused_gaps(typing, i);
        if (gaps == 0)
            continue;
        *gap =
            (rec_gap){typing->profile.names.items[i],
                      plan->type == REC_TYPE_PACKED ? UINT64_MAX : evidence->splits, err->message};
        return fail_gaps(typing, i, gaps, err);
    }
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
                evidence->bytes_rows == 1 && words == evidence->firsts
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

static void warn_of_unlabeled(const rec_typing *typing, size_t index, rec_observer *observer)
{
    const rec_evidence *evidence = &typing->profile.evidence[index];
    rec_view name = typing->profile.names.items[index];
    const char *key = (const char *)rec_name_key(name).data;
    uint64_t lacking = typing->profile.rows - kept_rows(evidence);
    if (typing->plans[index].fills_gaps && lacking > 0)
        rec_log(observer, count_gaps(typing, evidence) > 0 ? REC_LOG_WARNING : REC_LOG_NOTE,
                "\"%s\" is -1, which means unlabelled, in %s without it", key,
                rows_text(typing, lacking).text);
    if (!evidence->unlabeled || evidence->labels.count != 1 || !typing->plans[index].numbered ||
        rec_labels_span(&evidence->labels) != 2)
        return;
    char *option = rec_option_text("--type", name, "label:-1,1");
    rec_log(observer, REC_LOG_WARNING,
            "\"%s\" holds only 1 and -1, which means unlabelled; if these are two classes, pass %s",
            key, option);
    free(option);
}

static void warn_of_unused_fill(const rec_typing *typing, size_t index, rec_observer *observer)
{
    const rec_names *names = &typing->profile.names;
    rec_near_miss search = {.wanted = names->items[index]};
    for (size_t i = 0; i < names->count; i++)
        if (i != index)
            rec_near_miss_offer(&search, names->items[i]);
    rec_log(observer, REC_LOG_WARNING, "no row has \"%s\", so --fill gives it to all%s%s%s",
            rec_names_text(names, index), search.found ? "; did you mean \"" : "",
            search.found ? (const char *)search.best.data : "", search.found ? "\"?" : "");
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
        warn_of_unlabeled(typing, i, observer);
        rec_pixels_tell(evidence->images,
                        rec_schema_lookup(typing->schema, typing->profile.names.items[i]), key,
                        observer);
        if (evidence->rows > 0 && evidence->filled_rows == evidence->rows &&
            evidence->rows == typing->profile.rows)
            warn_of_unused_fill(typing, i, observer);
        if (is_declared(typing, i))
            continue;
        if (plan->type == REC_TYPE_FLOAT)
            warn_at(typing, i, REC_FORM_LOSSY,
                    "loses digits as a float32; to keep them, give the key the type float64; to "
                    "accept this, the type float",
                    observer);
        if (plan->type == REC_TYPE_TEXT)
            warn_of_text_column(typing, i, observer);
    }
}

static void describe_shape(const rec_evidence *evidence, const rec_key_type *plan,
                           bool may_be_empty, rec_feature_spec *out)
{
    bool varies = may_be_empty || evidence->min_length != evidence->max_length ||
                  evidence->max_length == 0 || plan->ragged;
    out->has_shape = true;
    out->rank = REC_MAX(plan->shape.rank, (unsigned)(evidence->listed || varies));
    for (unsigned i = 1; i < out->rank; i++)
        out->shape[i] = plan->ragged ? REC_ANY_LENGTH : plan->shape.lengths[i];
    out->shape[0] = varies ? REC_ANY_LENGTH : (int64_t)evidence->max_length;
}

static void describe_declared_shape(const rec_feature_spec *spec, rec_feature_spec *out)
{
    out->has_shape = true;
    out->rank = spec->rank;
    memcpy(out->shape, spec->shape, sizeof out->shape);
}

static uint64_t name_slashes(rec_view key, const rec_evidence *evidence)
{
    uint64_t all = 0;
    for (size_t at = 0, slashes = 0; at < key.size; at++)
        all |= key.data[at] == '/' ? rec_slash_bit(slashes++) : 0;
    return all & ~evidence->nesting_slashes;
}

static void describe_classes(const rec_feature_spec *spec, const rec_evidence *evidence,
                             const rec_key_type *plan, rec_feature_spec *out)
{
    size_t numbers = plan->numbered ? rec_labels_span(&evidence->labels) : 0;
    for (size_t i = 0; spec && !spec->may_gain_classes && i < spec->labels.count; i++)
        rec_strings_add(&out->labels, spec->labels.items[i]);
    for (size_t i = 0; i < numbers; i++)
        rec_strings_add(&out->labels, rec_int64_text((int64_t)i).text);
    for (size_t i = 0; !plan->numbered && i < evidence->labels.count; i++)
        rec_strings_add(&out->labels, rec_names_text(&evidence->labels, i));
    out->allow_unlabeled |= evidence->unlabeled && !rec_strings_contain(&out->labels, "-1");
}

size_t rec_typing_extra_bytes(const rec_typing *typing)
{
    size_t classes = 0;
    for (size_t i = 0; i < typing->plan_count; i++) {
        const rec_names *labels = &typing->profile.evidence[i].labels;
        size_t span = typing->plans[i].numbered ? rec_labels_span(labels) : 0;
        classes += span - REC_MIN(labels->count, span);
    }
    return classes * NUMBERED_CLASS_BYTES;
}

void rec_typing_describe(const rec_typing *typing, rec_schema *schema)
{
    for (size_t i = 0; i < typing->plan_count; i++) {
        rec_view name = typing->profile.names.items[i];
        const rec_evidence *evidence = &typing->profile.evidence[i];
        const rec_key_type *plan = &typing->plans[i];
        const rec_feature_spec *spec = rec_schema_lookup(typing->schema, name);
        uint64_t rows = plan->fills_gaps ? typing->profile.rows : kept_rows(evidence);
        if (rows == 0)
            continue;
        rec_feature_spec *out = rec_schema_feature(schema, rec_name_key(name));
        out->feature_list |= rec_name_is_list(name);
        if (out->has_shape)
            continue;
        out->type = plan->type;
        if (spec) {
            out->dtype = spec->dtype;
            out->classes = spec->classes;
            out->height = spec->height;
            out->width = spec->width;
            out->channels = spec->channels;
            out->pixels = spec->pixels;
        }
        if (evidence->images && plan->type == REC_TYPE_IMAGE)
            rec_pixels_describe(rec_pixels_choose(evidence->images, spec), out);
        out->name_slashes =
            spec && spec->lists_slashes ? spec->name_slashes : name_slashes(name, evidence);
        out->optional = rows < typing->profile.rows || (evidence->forms & REC_FORM_NO_KIND);
        if (spec && spec->has_shape && plan->shape.rank == 0)
            describe_declared_shape(spec, out);
        else if (plan->fills_gaps)
            out->has_shape = true;
        else
            describe_shape(evidence, plan,
                           out->optional &&
                               (plan->type == REC_TYPE_ANY || is_in_list_of_objects(typing, i)),
                           out);
        out->allow_unlabeled = rows > kept_rows(evidence);
        describe_classes(spec, evidence, plan, out);
    }
}
