#include "dataset/agreement.h"

#include "base/alloc.h"
#include "example/schema_store.h"

#include <stdlib.h>

typedef struct {
    rec_agreement *agreement;
    const char *name;
    rec_disagreement_fn *report;
    void *context;
} newcomer;

/* The key's entry. A new one has the form of `spec`, and nothing that it owns. */
static rec_status enter(rec_known_keys *known, rec_view key, const rec_feature_spec *spec,
                        const char *name, size_t *number, rec_error *err)
{
    rec_schema *schema = &known->schema;
    if ((*number = rec_names_find(&schema->keys, key)) != REC_NAME_ABSENT)
        return REC_OK;
    REC_TRY(rec_charge_table(&schema->charge,
                             schema->charge.bytes + REC_SCHEMA_KEY_BYTES + key.size,
                             "comparing the keys of datasets", err));
    size_t count = *number = schema->keys.count;
    *REC_APPEND(known->owners, count) = name;
    rec_feature_spec *form = rec_schema_feature(schema, key);
    *form = *spec;
    form->labels = (rec_strings){0};
    form->allowed = (rec_names){0};
    form->classes = 0;
    memset(form->related, 0, sizeof form->related);
    return REC_OK;
}

static rec_status add_type(const newcomer *self, rec_view key, const rec_feature_spec *spec,
                           rec_error *err)
{
    rec_known_keys *known = &self->agreement->types;
    rec_difference difference;
    size_t number;
    REC_TRY(enter(known, key, spec, self->name, &number, err));
    rec_feature_spec *form = &known->schema.features[number];
    if (rec_features_differ(key, form, spec, &difference))
        self->report(self->context, known->owners[number], self->name, &difference);
    else if (rec_feature_spec_widen(form, spec) && spec->labels.count == 0)
        form->classes = REC_MAX(form->classes, spec->classes);
    return REC_OK;
}

static rec_status add_classes(const newcomer *self, rec_view key, rec_view stem,
                              const rec_feature_spec *spec, rec_error *err)
{
    rec_known_keys *known = &self->agreement->classes;
    rec_difference difference;
    size_t number;
    REC_TRY(enter(known, stem, spec, self->name, &number, err));
    rec_feature_spec *longest = &known->schema.features[number];
    if (rec_classes_differ(key, longest, spec, &difference)) {
        self->report(self->context, known->owners[number], self->name, &difference);
        return REC_OK;
    }
    for (size_t i = longest->labels.count; i < spec->labels.count; i++) {
        known->owners[number] = self->name;
        REC_TRY(rec_schema_add_class(&known->schema, longest, rec_view_text(spec->labels.items[i]),
                                     err));
    }
    return REC_OK;
}

rec_status rec_agreement_add(rec_agreement *agreement, const rec_meaning *meaning, const char *name,
                             rec_disagreement_fn *report, void *context, rec_error *err)
{
    newcomer self = {agreement, name, report, context};
    rec_buf stem = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < meaning->schema.keys.count; i++) {
        rec_view key = meaning->schema.keys.items[i];
        const rec_feature_spec *spec = &meaning->schema.features[i];
        /* A label file does not show that these records have its key. */
        if (!meaning->only_classes && spec->type != REC_TYPE_ANY)
            status = add_type(&self, key, spec, err);
        if (status == REC_OK && spec->labels.count > 0)
            status = add_classes(&self, key, rec_label_stem(key, &stem), spec, err);
    }
    rec_buf_free(&stem);
    return status;
}

rec_status rec_agreement_of_datasets(rec_store *store, const rec_datasets *datasets,
                                     rec_agreement *agreement, const char **unknown,
                                     rec_disagreement_fn *report, void *context, rec_error *err)
{
    rec_names seen = {0};
    rec_status status = REC_OK;
    size_t count;
    rec_meant_part *parts = rec_datasets_by_meaning(datasets, &count);
    for (size_t i = 0; status == REC_OK && i < count; i++) {
        const rec_dataset *dataset = parts[i].dataset;
        const char *name = dataset->tfds_directory ? dataset->tfds_directory : dataset->name;
        char *source = rec_meaning_source(dataset);
        rec_meaning meaning = {0};
        if (rec_names_insert(&seen, source) &&
            (status = rec_meaning_of_dataset(store, dataset, &meaning, err)) == REC_OK) {
            *unknown = *unknown || rec_meaning_is_known(&meaning) ? *unknown : name;
            status = rec_agreement_add(agreement, &meaning, name, report, context, err);
        }
        rec_meaning_free(&meaning);
        free(source);
    }
    free(parts);
    rec_names_free(&seen);
    return status;
}

const rec_feature_spec *rec_agreement_classes(const rec_agreement *agreement, rec_view key)
{
    rec_buf stem = {0};
    const rec_feature_spec *spec =
        rec_schema_find(&agreement->classes.schema, rec_label_stem(key, &stem));
    rec_buf_free(&stem);
    return spec;
}

void rec_agreement_free(rec_agreement *agreement)
{
    rec_schema_free(&agreement->types.schema);
    rec_schema_free(&agreement->classes.schema);
    free(agreement->types.owners);
    free(agreement->classes.owners);
    *agreement = (rec_agreement){0};
}
