/*
 * Joins two features.json trees. They say more than a schema does, such as how a tensor is encoded,
 * or which keys are the steps of an episode.
 */
#ifndef REC_TFDS_JOIN_FEATURES_H
#define REC_TFDS_JOIN_FEATURES_H

#include "example/join.h"
#include "json/json.h"

/* From best to worst. */
typedef enum {
    REC_FEATURES_JOINED,
    REC_FEATURES_DIFFER_IN_FORM,   /* in keys, nesting or shapes, which plain shards can bear */
    REC_FEATURES_DIFFER_IN_VALUES, /* equal bytes would mean different things */
} rec_features_fit;

/*
 * Makes `into` load the records of `from` too, if it can: a length becomes variable, or a tensor
 * optional, where that is so in `from`. Descriptions, spelling and the numbers of classes may
 * differ. `*changed` is set if `into` was changed, which it may be after a failure too. If that
 * is all, `difference` tells the first change.
 */
rec_features_fit rec_tfds_join_features(json_object *into, json_object *from, bool *changed,
                                        rec_difference *difference);
/* Gives each ClassLabel as many classes as its key has in the schema. True if that changed any. */
bool rec_tfds_set_class_counts(json_object *features, const rec_schema *schema);

#endif
