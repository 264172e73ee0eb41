#include "stream/first_records.h"

#include "base/alloc.h"
#include "example/example.h"

#include <stdlib.h>

/* Each costs a request before the work starts. More than these are the parts of one dataset. */
#define MOST_DATASETS 32

typedef struct {
    rec_kind kind;
    const char *dataset;
} sighting;

typedef struct {
    rec_names keys;
    sighting *first; /* for each key */
    rec_charge charge;
    rec_example example;
} comparer;

static rec_status compare_feature(comparer *self, const rec_feature *feature, const char *dataset,
                                  rec_error *err)
{
    size_t known = self->keys.count, place = rec_names_add(&self->keys, feature->key);
    if (place == known) {
        *REC_APPEND(self->first, known) = (sighting){feature->kind, dataset};
        return rec_charge_table(&self->charge,
                                self->charge.bytes + REC_SCHEMA_KEY_BYTES + feature->key.size,
                                "comparing the keys of datasets", err);
    }
    const sighting *first = &self->first[place];
    if (first->kind == feature->kind)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "cannot merge: \"%s\" is %s in \"%s\", but %s in \"%s\"",
                  rec_names_text(&self->keys, place), rec_kind_name(first->kind), first->dataset,
                  rec_kind_name(feature->kind), dataset);
    return rec_hint(err, "write one of them again with rec-write --like the other, or keep them "
                         "apart");
}

static rec_status compare_record(comparer *self, rec_view payload, const char *dataset,
                                 rec_error *err)
{
    if (!rec_example_parse(&self->example, payload))
        return REC_OK;
    const rec_features *features = &self->example.features;
    for (size_t i = 0; i < features->count; i++)
        if (features->items[i].count > 0)
            REC_TRY(compare_feature(self, &features->items[i], dataset, err));
    return REC_OK;
}

static rec_status compare_piece(comparer *self, rec_feed *feed, size_t piece, const char *dataset,
                                rec_error *err)
{
    rec_feed_cursor *cursor;
    rec_feed_batch batch;
    rec_record record;
    rec_error ignored = {0};
    if (rec_feed_peek(feed, piece, &cursor, &batch, &ignored) != REC_OK)
        return REC_OK;
    rec_status status = REC_OK;
    if (rec_batch_next(&batch.batch, &record))
        status = compare_record(self, record.payload, dataset, err);
    feed->ops->close(cursor);
    return status;
}

rec_status rec_first_records_agree(rec_feed *feed, const rec_datasets *datasets, rec_error *err)
{
    comparer self = {0};
    rec_status status = REC_OK;
    size_t count = datasets->count > 1 ? REC_MIN(datasets->count, MOST_DATASETS) : 0;
    for (size_t i = 0, piece = 0; status == REC_OK && i < count; i++) {
        const rec_dataset *dataset = &datasets->items[i];
        if (dataset->count > 0 && dataset->files[0].info.kind == REC_FILE)
            status = compare_piece(&self, feed, piece, dataset->name, err);
        piece += dataset->count;
    }
    rec_example_free(&self.example);
    rec_charge_free(&self.charge);
    rec_names_free(&self.keys);
    free(self.first);
    rec_budget_forget_windows();
    return status;
}
