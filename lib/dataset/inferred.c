#include "dataset/inferred.h"

static void add_classes(rec_schema *inferred, const rec_meaning *known)
{
    for (size_t i = 0; i < inferred->keys.count; i++) {
        rec_feature_spec *spec = &inferred->features[i];
        const rec_feature_spec *label = rec_meaning_find(known, inferred->keys.items[i]);
        if (!label || label->type != REC_TYPE_LABEL || spec->type != REC_TYPE_INT64)
            continue;
        spec->type = REC_TYPE_LABEL;
        spec->allow_unlabeled = true;
        for (size_t j = 0; j < label->labels.count; j++)
            rec_strings_add(&spec->labels, label->labels.items[j]);
    }
}

void rec_meaning_adopt(rec_meaning *meaning, rec_schema *inferred)
{
    add_classes(inferred, meaning);
    rec_schema_free(&meaning->schema);
    meaning->schema = *inferred;
    meaning->only_classes = false;
    *inferred = (rec_schema){0};
}
