#include "stream/masks.h"

#include "base/alloc.h"
#include "example/encode.h"
#include "example/example.h"
#include "example/pixels.h"
#include "example/png_indexes.h"

#include <stdlib.h>

/* Room for the header of a value. */
#define HEADER_BYTES 16

typedef struct {
    rec_stage stage;
    const rec_schema *declared;
    bool is_stream;
    rec_schema keys; /* of which only `pixels` counts: UNSAID for one that is left alone */
} mask_stage;

typedef struct {
    rec_example example;
    rec_buf png, values;
} mask_worker;

static rec_view first_value(const rec_feature *feature)
{
    rec_view values = feature->values;
    return feature->kind == REC_KIND_BYTES && values.size > 0 ? rec_next_bytes(&values)
                                                              : (rec_view){0};
}

static bool has_palette(rec_example *example, rec_view payload)
{
    bool found = false;
    if (!rec_example_parse(example, payload))
        return false;
    for (size_t i = 0; i < example->features.count && !found; i++)
        found = rec_png_palette(first_value(&example->features.items[i])).data;
    return found;
}

static rec_status search_first_batch(rec_feed *feed, size_t piece, bool *found, bool *is_empty,
                                     rec_error *err)
{
    rec_feed_cursor *cursor;
    rec_feed_batch batch;
    rec_example example = {0};
    REC_TRY(rec_feed_peek(feed, piece, &cursor, &batch, err));
    *is_empty = batch.end;
    for (rec_record record; !*found && rec_batch_next(&batch.batch, &record);)
        *found = has_palette(&example, record.payload);
    rec_example_free(&example);
    feed->ops->close(cursor);
    return REC_OK;
}

rec_status rec_feed_may_hold_masks(rec_feed *feed, const rec_schema *schema, bool *may,
                                   rec_error *err)
{
    bool has_images = !schema->closed, is_empty = true;
    *may = feed->one_pass;
    for (size_t i = 0; i < schema->keys.count; i++) {
        *may |= rec_pixels_need_indexes(schema->features[i].pixels);
        has_images |= schema->features[i].type == REC_TYPE_IMAGE;
    }
    for (size_t piece = 0; has_images && is_empty && !*may && piece < feed->piece_count; piece++)
        REC_TRY(search_first_batch(feed, piece, may, &is_empty, err));
    return REC_OK;
}

/* A stream is read by one cursor, in order, so its keys can be decided on the way. */
static void guess_key(mask_stage *self, const rec_feature *feature)
{
    const rec_feature_spec *spec = rec_schema_find(self->declared, feature->key);
    rec_view first = first_value(feature);
    bool is_open = !spec || (spec->type == REC_TYPE_IMAGE && spec->pixels == REC_PIXELS_UNSAID);
    if (is_open && rec_image_sniff(first) != REC_IMAGE_UNKNOWN &&
        !rec_schema_find(&self->keys, feature->key))
        rec_schema_feature(&self->keys, feature->key)->pixels =
            rec_png_palette(first).data ? REC_PIXELS_INDEXES : REC_PIXELS_UNSAID;
}

/* Appends the feature's values as they are to be, and says whether any changed. */
static bool add_values(const mask_stage *self, mask_worker *worker, const rec_feature *feature)
{
    const rec_feature_spec *spec = rec_schema_find(&self->keys, feature->key);
    bool changed = false;
    if (!spec || spec->pixels == REC_PIXELS_UNSAID || feature->kind != REC_KIND_BYTES) {
        rec_buf_add(&worker->values, feature->values.data, feature->values.size);
        return false;
    }
    for (rec_view values = feature->values; values.size > 0;) {
        rec_view value = rec_next_bytes(&values);
        worker->png.size = 0;
        if (rec_png_expose_indexes(value, spec->pixels == REC_PIXELS_INDEXES, &worker->png)) {
            value = rec_buf_view(&worker->png);
            changed = true;
        }
        uint8_t *to = rec_buf_reserve(&worker->values, HEADER_BYTES + value.size);
        worker->values.size += (size_t)(rec_put_bytes(to, value.data, value.size) - to);
    }
    return changed;
}

static void rewrite(const mask_stage *self, mask_worker *worker, rec_stage_item *item)
{
    const rec_features *features = &worker->example.features;
    rec_packed_feature *packed = rec_alloc(features->count + 1, sizeof *packed);
    worker->values.size = 0;
    for (size_t i = 0; i < features->count; i++) {
        size_t start = worker->values.size;
        item->rewritten |= add_values(self, worker, &features->items[i]);
        packed[i] = (rec_packed_feature){features->items[i].key, features->items[i].kind,
                                         rec_view_of(NULL, worker->values.size - start)};
    }
    /* The buffer no longer moves. */
    rec_buf_reserve(&worker->values, REC_PACKED_SLACK_BYTES);
    for (size_t i = 0, at = 0; i < features->count; at += packed[i++].values.size)
        packed[i].values.data = worker->values.data + at;
    if (item->rewritten)
        rec_buf_add_packed_example(item->out, packed, features->count);
    free(packed);
}

/* What is no Example is left to the inference to report. */
static rec_status apply(const rec_stage *stage, void *state, rec_stage_item *item, rec_error *err)
{
    mask_stage *self = (mask_stage *)stage;
    mask_worker *worker = state;
    bool has_masks = false;
    (void)err;
    if ((self->keys.keys.count == 0 && !self->is_stream) ||
        !rec_example_parse(&worker->example, item->payload) || worker->example.is_sequence)
        return REC_OK;
    for (size_t i = 0; self->is_stream && i < worker->example.features.count; i++)
        guess_key(self, &worker->example.features.items[i]);
    for (size_t i = 0; i < self->keys.keys.count; i++)
        has_masks |= self->keys.features[i].pixels != REC_PIXELS_UNSAID;
    if (has_masks)
        rewrite(self, worker, item);
    return REC_OK;
}

static rec_stage_effect effect(const rec_stage *stage, size_t piece)
{
    (void)stage;
    (void)piece;
    return REC_STAGE_REWRITES;
}

static void *new_worker(const rec_stage *stage)
{
    (void)stage;
    return rec_alloc(1, sizeof(mask_worker));
}

static void free_worker(void *state)
{
    mask_worker *worker = state;
    rec_example_free(&worker->example);
    rec_buf_free(&worker->png);
    rec_buf_free(&worker->values);
    free(worker);
}

static void free_stage(rec_stage *stage)
{
    rec_schema_free(&((mask_stage *)stage)->keys);
    free(stage);
}

rec_stage *rec_mask_stage_new(const rec_schema *schema, bool is_stream)
{
    static const rec_stage_ops ops = {effect, apply, free_stage, .worker_new = new_worker,
                                      .worker_free = free_worker};
    mask_stage *self = rec_alloc(1, sizeof *self);
    *self = (mask_stage){.stage = {&ops}, .declared = schema, .is_stream = is_stream};
    rec_mask_stage_add_keys(&self->stage, schema);
    return &self->stage;
}

void rec_mask_stage_add_keys(rec_stage *stage, const rec_schema *schema)
{
    mask_stage *self = (mask_stage *)stage;
    for (size_t i = 0; i < schema->keys.count; i++)
        if (rec_pixels_need_indexes(schema->features[i].pixels))
            rec_schema_feature(&self->keys, schema->keys.items[i])->pixels =
                schema->features[i].pixels;
}

rec_status rec_mask_stage_confirm(const rec_stage *stage, const rec_schema *schema, rec_error *err)
{
    const mask_stage *self = (const mask_stage *)stage;
    for (size_t i = 0; i < schema->keys.count; i++) {
        const rec_feature_spec *own =
            self ? rec_schema_find(&self->keys, schema->keys.items[i]) : NULL;
        rec_pixels pixels = schema->features[i].pixels;
        if (own && own->pixels ? rec_pixels_need_indexes(pixels) : pixels != REC_PIXELS_INDEXES)
            continue;
        rec_error_set(err, REC_BAD_DATA,
                      "the first records do not show whether \"%s\" holds masks or pictures",
                      rec_names_text(&schema->keys, i));
        return rec_hint(err, "%ssay what its images load as with --features FILE",
                        self && self->is_stream ? "read the records from files, or " : "");
    }
    return REC_OK;
}
