#include "tools/cat/types.h"

#include "base/alloc.h"
#include "dataset/meaning.h"

#include <stdlib.h>

typedef struct {
    size_t end; /* past the index of its last file */
    rec_schema schema;
} dataset_types;

struct rec_cat_types {
    dataset_types *items;
    size_t count;
};

static rec_status read_types(rec_store *store, const rec_dataset *dataset, rec_schema *schema,
                             rec_error *err)
{
    rec_meaning meaning = {0};
    size_t bytes = 0;
    if (!dataset->described_by)
        return REC_OK;
    rec_status status = rec_meaning_of_manifest(store, dataset->manifest_path,
                                                dataset->described_by, &meaning, err);
    /* A copy of a dataset that TFDS wrote prints as its original does, which has no manifest. */
    size_t count = meaning.tfds_features.size > 0 ? 0 : meaning.schema.keys.count;
    for (size_t i = 0; status == REC_OK && i < count; i++) {
        const rec_feature_spec *spec = &meaning.schema.features[i];
        rec_view key = meaning.schema.keys.items[i];
        if (spec->type != REC_TYPE_PACKED && spec->type != REC_TYPE_JSON)
            continue;
        bytes += REC_SCHEMA_KEY_BYTES + key.size;
        status = rec_charge_table(&schema->charge, bytes, "the types of the keys", err);
        *rec_schema_feature(schema, key) =
            (rec_feature_spec){spec->type, .dtype = spec->dtype, .rank = spec->rank};
    }
    rec_meaning_free(&meaning);
    return status;
}

rec_status rec_cat_types_read(rec_store *store, const rec_datasets *datasets, rec_cat_types **types,
                              rec_error *err)
{
    rec_cat_types *self = *types = rec_alloc(1, sizeof *self);
    for (size_t i = 0, files = 0; i < datasets->count; i++) {
        dataset_types *item = REC_APPEND(self->items, self->count);
        item->end = files += datasets->items[i].count;
        REC_TRY(read_types(store, &datasets->items[i], &item->schema, err));
    }
    return REC_OK;
}

const rec_schema *rec_cat_types_of(const rec_cat_types *types, size_t file)
{
    size_t low = 0, high = types ? types->count : 0;
    if (high == 0)
        return NULL;
    while (low + 1 < high) {
        size_t middle = low + (high - low) / 2;
        if (types->items[middle - 1].end <= file)
            low = middle;
        else
            high = middle;
    }
    return types->items[low].schema.keys.count > 0 ? &types->items[low].schema : NULL;
}

void rec_cat_types_free(rec_cat_types *types)
{
    for (size_t i = 0; types && i < types->count; i++)
        rec_schema_free(&types->items[i].schema);
    free(types ? types->items : NULL);
    free(types);
}
