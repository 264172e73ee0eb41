#include "stream/merge_stages.h"

#include "base/alloc.h"
#include "example/check.h"
#include "example/pixels.h"

#include <stdlib.h>

typedef struct {
    rec_stage stage;
    const rec_merge *merge;
} merge_stage;

static const rec_merge_source *source_of(const rec_stage *stage, size_t piece)
{
    const rec_merge *merge = ((const merge_stage *)stage)->merge;
    return &merge->sources[merge->source_of[piece]];
}

static void free_stage(rec_stage *stage)
{
    free(stage);
}

/* Renumbering. */

static rec_stage_effect renumbering_effect(const rec_stage *stage, size_t piece)
{
    return source_of(stage, piece)->renumbering.keys.count > 0 ? REC_STAGE_REWRITES
                                                               : REC_STAGE_SKIPS;
}

static rec_status renumber(const rec_stage *stage, void *worker, rec_stage_item *item,
                           rec_error *err)
{
    (void)worker;
    return rec_renumber(&source_of(stage, item->piece)->renumbering, item->payload, item->out,
                        &item->rewritten, err);
}

static void add_maps(const rec_stage *stage, rec_job *job)
{
    const rec_merge *merge = ((const merge_stage *)stage)->merge;
    uint64_t hash = 0;
    for (size_t source = 0; source < merge->count; source++) {
        const rec_renumbering *renumbering = &merge->sources[source].renumbering;
        for (size_t i = 0; i < renumbering->keys.count; i++) {
            hash = rec_hash64(renumbering->keys.items[i], hash + source);
            for (size_t j = 0; j < renumbering->maps[i].count; j++)
                hash = rec_mix64(hash + renumbering->maps[i].numbers[j] + 1);
        }
    }
    rec_job_add_rule(job, "classes are renumbered");
    rec_job_add_side_input(job, rec_hex64_text(hash).text, NULL);
}

/* Checking records for which no meaning vouches. */

typedef struct {
    rec_example example;
    rec_checker *checker;
    rec_buf fault, name;
    bool faulty;
} check_worker;

static void add_check(const rec_stage *stage, rec_job *job)
{
    (void)stage;
    rec_job_add_rule(job, "records are checked");
}

static rec_buf *note_fault(void *context, rec_rule rule, rec_view key)
{
    check_worker *self = context;
    (void)key;
    if (self->faulty || (rec_rule_warns(rule) && rule != REC_RULE_MISSPELT_KEY))
        return NULL;
    self->faulty = true;
    return &self->fault;
}

static void *new_worker(const rec_stage *stage)
{
    check_worker *self = rec_alloc(1, sizeof *self);
    self->checker = rec_checker_new(&((const merge_stage *)stage)->merge->rules, note_fault, self);
    return self;
}

static void free_worker(void *worker)
{
    check_worker *self = worker;
    rec_checker_free(self->checker);
    rec_example_free(&self->example);
    rec_buf_free(&self->fault);
    rec_buf_free(&self->name);
    free(self);
}

static rec_stage_effect checking_effect(const rec_stage *stage, size_t piece)
{
    const rec_merge_source *source = source_of(stage, piece);
    bool has_doubts = source->unknown_labels.count + source->unvouched_images.count > 0;
    return source->needs_check || has_doubts ? REC_STAGE_CHECKS : REC_STAGE_SKIPS;
}

static rec_status refuse_unknown_labels(check_worker *self, const rec_names *labels,
                                        const rec_features *features, rec_error *err)
{
    for (const rec_feature *feature = features->items; feature < features->items + features->count;
         feature++) {
        if (rec_names_find(labels, rec_label_stem(feature->key, &self->name)) == REC_NAME_ABSENT)
            continue;
        rec_error_set(err, REC_BAD_DATA,
                      "cannot merge: \"%.*s\" is a label in another input, but of no known meaning "
                      "here",
                      (int)feature->key.size, feature->key.data);
        return rec_hint(err, "%s", REC_HINT_NAME_CLASSES);
    }
    return REC_OK;
}

/* Only headers are read. The depth counts, since nobody has agreed to lose any of it. */
static const char *find_misfit(const rec_feature_spec *rule, rec_view values)
{
    rec_feature_spec exact = *rule;
    const char *misfit = NULL;
    exact.dtype = rec_feature_spec_dtype(rule);
    for (rec_image image; !misfit && values.size > 0;)
        if (rec_image_measure(rec_next_bytes(&values), &image))
            misfit = rec_pixels_misfit(&exact, rec_image_kinds(&image));
    return misfit;
}

static rec_status refuse_misfit_images(const rec_schema *rules, const rec_names *keys,
                                       const rec_features *features, rec_error *err)
{
    for (size_t i = 0; keys->count > 0 && i < features->count; i++) {
        const rec_feature *feature = &features->items[i];
        const rec_feature_spec *rule = rec_schema_find(rules, feature->key);
        if (!rule || feature->kind != REC_KIND_BYTES ||
            rec_names_find(keys, rec_without_ragged_suffix(feature->key)) == REC_NAME_ABSENT)
            continue;
        const char *misfit = find_misfit(rule, feature->values);
        if (!misfit)
            continue;
        rec_error_set(err, REC_BAD_DATA, "an image of \"%.*s\" %s", (int)feature->key.size,
                      feature->key.data, misfit);
        return rec_hint(err, "another input, or the model, says what the key loads as; convert "
                             "these images, or keep them apart");
    }
    return REC_OK;
}

static rec_status check(const rec_stage *stage, void *worker, rec_stage_item *item, rec_error *err)
{
    check_worker *self = worker;
    const rec_merge_source *source = source_of(stage, item->piece);
    /* What is no Example has no labels. */
    if (!rec_example_parse(&self->example, item->payload))
        return source->needs_check
                   ? rec_fail(err, REC_BAD_DATA, "the payload is not a tf.train.Example: %s",
                              self->example.problem)
                   : REC_OK;
    const rec_merge *merge = ((const merge_stage *)stage)->merge;
    REC_TRY(refuse_misfit_images(&merge->rules, &source->unvouched_images, &self->example.features,
                                 err));
    if (!source->needs_check) {
        REC_TRY(refuse_unknown_labels(self, &source->unknown_labels, &self->example.features, err));
        return refuse_unknown_labels(self, &source->unknown_labels, &self->example.lists, err);
    }
    REC_TRY(rec_checker_check(self->checker, &self->example, err));
    if (!self->faulty)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "it does not fit the features of \"%s\": %s",
                  merge->rules_name, rec_buf_text(&self->fault));
    return rec_hint(err,
                    "nothing says what this input's keys mean, so it must have those features");
}

/* Adds the stage, unless it would skip every piece. */
static size_t add_stage(const rec_stage_ops *ops, const rec_merge *merge, rec_stage **to)
{
    merge_stage *self = rec_alloc(1, sizeof *self);
    *self = (merge_stage){{ops}, .merge = merge};
    bool needed = false;
    for (size_t piece = 0; !needed && piece < merge->file_count; piece++)
        needed = ops->effect(&self->stage, piece) != REC_STAGE_SKIPS;
    if (needed)
        *to = &self->stage;
    else
        free_stage(&self->stage);
    return needed;
}

size_t rec_merge_stages(const rec_merge *merge, rec_stage **stages)
{
    static const rec_stage_ops renumbering = {renumbering_effect, renumber, free_stage,
                                              .add_inputs = add_maps};
    static const rec_stage_ops checking = {checking_effect, check,
                                           free_stage,      .worker_new = new_worker,
                                           free_worker,     .add_inputs = add_check};
    size_t count = add_stage(&renumbering, merge, stages);
    return count + add_stage(&checking, merge, stages + count);
}
