#include "stream/model.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "dataset/inferred.h"
#include "dataset/label_files.h"
#include "dataset/merge.h"
#include "dataset/side_files.h"
#include "example/infer.h"
#include "example/join.h"
#include "store/path.h"
#include "stream/file_feed.h"
#include "tfds/info.h"
#include "tfds/names.h"
#include "tfds/schema.h"

#include <inttypes.h>
#include <stdlib.h>

#define CLASSES_SHOWN 10

/* --features. */

static rec_status read_label_file(rec_store *store, const char *features, rec_schema *schema,
                                  size_t index, rec_error *err)
{
    rec_feature_spec *spec = &schema->features[index];
    char *name = rec_tfds_labels_file_name(schema, index), *path = rec_path_beside(features, name);
    rec_status status = rec_label_file_read(store, path, schema, spec, err);
    if (status == REC_OK && spec->classes > 0 && spec->labels.count > 0 &&
        spec->classes != spec->labels.count)
        status =
            rec_fail(err, REC_USAGE, "it gives \"%s\" %" PRIu64 " classes, but %s has %zu",
                     rec_names_text(&schema->keys, index), spec->classes, name, spec->labels.count);
    free(path);
    free(name);
    return status;
}

static rec_status parse_features(rec_model *model, rec_error *err)
{
    rec_meaning *meaning = &model->meaning;
    json_object *features = NULL;
    rec_strings unknown = {0};
    if (rec_json_parse(rec_buf_view(&meaning->tfds_features), model->name, &features, err) ==
            REC_OK &&
        rec_schema_from_tfds(features, model->name, &meaning->schema, &unknown, err) == REC_OK &&
        unknown.count > 0)
        rec_error_set(err, REC_USAGE, "%s: reckit does not know how the feature \"%s\" is stored",
                      model->name, unknown.items[0]);
    json_object_put(features);
    rec_strings_free(&unknown);
    if (err->status == REC_BAD_DATA) {
        err->status = REC_USAGE;
        rec_hint(err, "--features takes the " REC_TFDS_FEATURES " of a TFDS directory");
    }
    meaning->schema.closed = true;
    return err->status;
}

static rec_status load_features(rec_store *store, const char *path, rec_model *model,
                                rec_error *err)
{
    rec_meaning *meaning = &model->meaning;
    REC_TRY(
        rec_store_read_all(store, path, REC_MANIFEST_MAX_BYTES / 2, &meaning->tfds_features, err));
    /* It takes some ten times its size as a tree. */
    REC_TRY(rec_charge_table(&meaning->charge, 10 * meaning->tfds_features.size,
                             "reading the " REC_TFDS_FEATURES, err));
    REC_TRY(parse_features(model, err));
    for (size_t i = 0; i < meaning->schema.keys.count; i++)
        if (meaning->schema.features[i].type == REC_TYPE_LABEL &&
            read_label_file(store, path, &meaning->schema, i, err) != REC_OK)
            return rec_error_prefix(err, "%s", model->name);
    return REC_OK;
}

/* --like. */

static rec_status infer_batch(rec_inference *inference, rec_example *example, rec_batch batch,
                              const char *path, rec_error *err)
{
    for (rec_record record; rec_batch_next(&batch, &record);) {
        if (!rec_example_parse(example, record.payload))
            return rec_fail(err, REC_BAD_DATA,
                            "%s: record %" PRIu64 " is no Example, so it has no types", path,
                            record.place.index);
        REC_TRY(rec_inference_add(inference, example, err));
    }
    return REC_OK;
}

static rec_status infer_piece(rec_feed *feed, size_t piece, rec_inference *inference,
                              rec_error *err)
{
    rec_feed_request request = {.piece = piece,
                                .purpose = REC_READ_MEASURE,
                                .threads = 1,
                                .memory_bytes = rec_budget_left(),
                                .whole = true};
    rec_feed_cursor *cursor;
    rec_example example = {0};
    rec_status status = REC_OK;
    REC_TRY(feed->ops->open(feed, &request, &cursor, err));
    for (rec_feed_batch batch = {0}; status == REC_OK && !batch.end;)
        if ((status = feed->ops->next(cursor, &batch, err)) == REC_OK)
            status = infer_batch(inference, &example, batch.batch, feed->pieces[piece].path, err);
    rec_example_free(&example);
    feed->ops->close(cursor);
    return status;
}

static void take_inference(const rec_inference *inference, rec_meaning *meaning)
{
    rec_schema schema = {0};
    rec_inference_schema(inference, &schema);
    /* These are rules that the records happen to obey, and no part of their types. */
    for (size_t i = 0; i < schema.keys.count; i++) {
        schema.features[i].finite = false;
        schema.features[i].channels = 0;
    }
    rec_meaning_adopt(meaning, &schema);
}

static rec_status infer_types(const rec_context *context, const rec_datasets *datasets,
                              rec_model *model, rec_error *err)
{
    REC_TRY(rec_datasets_require_whole(datasets, context->observer, err));
    rec_feed *feed = rec_feed_of_datasets(context, datasets, NULL);
    rec_inference *inference = rec_inference_new();
    rec_status status = REC_OK;
    for (size_t piece = 0; status == REC_OK && piece < feed->piece_count; piece++)
        status = infer_piece(feed, piece, inference, err);
    if (status == REC_OK && rec_inference_conflict(inference))
        status = rec_fail(err, REC_BAD_DATA, "the key \"%s\" has several types in \"%s\"",
                          rec_inference_conflict(inference), model->name);
    if (status == REC_OK)
        take_inference(inference, &model->meaning);
    rec_inference_free(inference);
    feed->ops->free(feed);
    return status;
}

static rec_status read_like(const rec_context *context, const rec_datasets *datasets,
                            rec_model *model, rec_error *err)
{
    rec_merge merge = {0};
    REC_TRY(rec_side_files_require(context->input, datasets, err));
    rec_status status = rec_datasets_merge(context->input, NULL, datasets, &(rec_merge_options){0},
                                           &model->meaning, &merge, err);
    bool disagree = merge.renumbers;
    rec_merge_free(&merge);
    REC_TRY(status);
    if (disagree) {
        rec_error_set(err, REC_BAD_DATA, "the datasets in \"%s\" number their classes differently",
                      model->name);
        return rec_hint(err, "give --like just one of them");
    }
    if (!model->meaning.schema.closed)
        REC_TRY(infer_types(context, datasets, model, err));
    if (model->meaning.schema.keys.count == 0)
        return rec_fail(err, REC_BAD_DATA, "\"%s\" has no keys to take types from", model->name);
    return REC_OK;
}

static rec_status load_like(const rec_context *context, const char *name, rec_model *model,
                            rec_error *err)
{
    rec_datasets found = {0};
    rec_find_options find = {.threads = context->jobs, .allow_empty = true};
    rec_status status = rec_datasets_find(context->input, &name, 1, &find, &found, err);
    if (status == REC_OK)
        status = read_like(context, &found, model, err);
    rec_datasets_free(&found);
    return status == REC_OK ? REC_OK : rec_error_prefix(err, "--like");
}

rec_status rec_model_load(const rec_context *context, const rec_model_options *options,
                          rec_model *model, rec_error *err)
{
    const char *path = options->like ? options->like : options->features;
    if (options->like && options->features)
        return rec_fail(err, REC_USAGE, "--like and --features exclude each other");
    if (!path)
        return REC_OK;
    if (strcmp(path, "-") == 0)
        return rec_fail(err, REC_USAGE, "--like and --features cannot read standard input");
    model->name = rec_path_printable(path);
    model->hold = options->like ? REC_MODEL_LIKE : REC_MODEL_FEATURES;
    return options->like ? load_like(context, path, model, err)
                         : load_features(context->input, path, model, err);
}

void rec_model_fix_depth(const rec_model *model, rec_view key, rec_feature_spec *spec)
{
    const rec_feature_spec *own = rec_schema_find(&model->meaning.schema, key);
    if (model->hold >= REC_MODEL_LIKE && own && own->pixels != REC_PIXELS_UNSAID)
        spec->dtype = rec_feature_spec_dtype(own);
}

void rec_model_add_input(const rec_model *model, rec_job *job)
{
    rec_buf text = {0};
    if (model->hold == REC_MODEL_NONE)
        return;
    rec_meaning_format(&model->meaning, &text);
    char *fact = rec_format("model %s", rec_hex64_text(rec_hash64(rec_buf_view(&text), 0)).text);
    rec_job_add_input(job, fact, NULL);
    free(fact);
    rec_buf_free(&text);
}

/* Confirming. */

static void tell_of_classes(const rec_model *model, const char *key, const rec_strings *labels,
                            size_t known, rec_observer *observer)
{
    rec_buf text = {0};
    size_t count = labels->count - known;
    for (size_t i = known; i < known + REC_MIN(count, CLASSES_SHOWN); i++)
        rec_buf_printf(&text, "%s%zu=\"%s\"", i > known ? ", " : "", i, labels->items[i]);
    rec_log(observer, REC_LOG_WARNING, "\"%s\" gains %zu class%s that \"%s\" lacks: %s%s", key,
            count, count == 1 ? "" : "es", model->name, rec_buf_text(&text),
            count > CLASSES_SHOWN ? ", ..." : "");
    rec_buf_free(&text);
}

static rec_status confirm_form(const rec_model *model, rec_view key, const rec_feature_spec *wanted,
                               const rec_feature_spec *spec, rec_error *err)
{
    bool may_be_empty;
    rec_feature_spec_row_values(wanted, &may_be_empty);
    if (spec->optional && !wanted->optional && !may_be_empty)
        return rec_fail(err, REC_BAD_DATA, "\"%s\" has the key \"%s\", but some records lack it",
                        model->name, (const char *)key.data);
    if (!wanted->has_shape ||
        (spec->rank == wanted->rank &&
         memcmp(spec->shape, wanted->shape, spec->rank * sizeof *spec->shape) == 0))
        return REC_OK;
    rec_difference difference;
    rec_difference_set(&difference, key, wanted, spec);
    return rec_fail(err, REC_BAD_DATA, "\"%s\" is %s in \"%s\", but the records need %s",
                    difference.key, difference.first, model->name, difference.second);
}

static rec_status confirm_feature(const rec_model *model, rec_view key,
                                  const rec_feature_spec *spec, rec_observer *observer,
                                  rec_error *err)
{
    const rec_feature_spec *wanted = rec_meaning_find(&model->meaning, key);
    const char *name = (const char *)key.data;
    if (model->hold != REC_MODEL_CLASSES && !wanted && !strstr(name, "/ragged_"))
        return rec_fail(err, REC_BAD_DATA, "the records have the key \"%s\", which \"%s\" lacks",
                        name, model->name);
    if (!wanted || wanted->type == REC_TYPE_ANY)
        return REC_OK;
    if (model->hold != REC_MODEL_CLASSES)
        REC_TRY(confirm_form(model, key, wanted, spec, err));
    uint64_t known = rec_feature_spec_classes(wanted);
    if (known == 0 || spec->labels.count <= known)
        return REC_OK;
    if (model->hold == REC_MODEL_FEATURES) {
        rec_error_set(err, REC_BAD_DATA, "\"%s\" has the class \"%s\", which \"%s\" lacks", name,
                      spec->labels.items[known], model->name);
        return rec_hint(err, "add it to numClasses and to the label file");
    }
    tell_of_classes(model, name, &spec->labels, known, observer);
    return REC_OK;
}

rec_status rec_model_confirm(const rec_model *model, const rec_schema *schema,
                             rec_observer *observer, rec_error *err)
{
    for (size_t i = 0; model->hold != REC_MODEL_NONE && i < schema->keys.count; i++)
        REC_TRY(confirm_feature(model, schema->keys.items[i], &schema->features[i], observer, err));
    return REC_OK;
}

void rec_model_free(rec_model *model)
{
    rec_meaning_free(&model->meaning);
    free(model->name);
    *model = (rec_model){0};
}
