/* What a run takes its types, shapes and class numbers from, in place of inferring them. */
#ifndef REC_STREAM_MODEL_H
#define REC_STREAM_MODEL_H

#include "dataset/meaning.h"
#include "job/job.h"

/* How closely the run is held to it. */
typedef enum {
    REC_MODEL_NONE,
    REC_MODEL_CLASSES,  /* a label that the run has anyway starts with the model's classes */
    REC_MODEL_LIKE,     /* keys, types and shapes are the model's; new classes get new numbers */
    REC_MODEL_FEATURES, /* the same, but a new class is an error */
} rec_model_hold;

/* Starts zeroed. */
typedef struct {
    rec_model_hold hold;
    rec_meaning meaning;
    char *name; /* for messages */
} rec_model;

/* As on the command line; each may be NULL. */
typedef struct {
    const char *like, *features;
} rec_model_options;

/*
 * A dataset that records no types is read through to infer them. Leaves the model zeroed if neither
 * option is given. Free it after a failure too.
 */
REC_MUST rec_status rec_model_load(const rec_context *context, const rec_model_options *options,
                                   rec_model *model, rec_error *err);
/* Spells out the depth of an image that the model describes, for rec_pixels_misfit. */
void rec_model_fix_depth(const rec_model *model, rec_view key, rec_feature_spec *spec);
/* Holds the job to what the model says. */
void rec_model_add_input(const rec_model *model, rec_job *job);
/*
 * Holds what a run wrote, or is about to, to the model's keys and shapes and to its classes, and
 * tells of those that it has gained.
 */
REC_MUST rec_status rec_model_confirm(const rec_model *model, const rec_schema *schema,
                                      rec_observer *observer, rec_error *err);
void rec_model_free(rec_model *model);

#endif
