#include "output/shard/follow.h"

#include "base/alloc.h"
#include "output/kept_splits.h"
#include "output/shared_files.h"
#include "store/path.h"

#include <stdlib.h>

#define NOTE_FILE "destination.json"

static rec_status look_at_splits(rec_store *store, const rec_publication *dataset, rec_model *model,
                                 rec_error *err)
{
    rec_kept_splits kept = {0};
    rec_status status = rec_kept_splits_of(dataset, &kept, err);
    if (status == REC_OK && kept.names.count > 0)
        status = rec_kept_splits_describe(store, &kept, err);
    model->meaning = kept.meaning;
    kept.meaning = (rec_meaning){0};
    rec_kept_splits_free(&kept);
    return status;
}

static rec_status look_at_neighbours(const rec_publication *dataset, const rec_names *keys,
                                     rec_model *model, rec_error *err)
{
    rec_status status = rec_txn_take_turn(dataset->txn, err);
    for (size_t i = 0; status == REC_OK && i < keys->count; i++) {
        char *neighbour;
        status = rec_neighbours_classes(dataset, keys->items[i], &model->meaning.schema, &neighbour,
                                        err);
        if (model->name)
            free(neighbour);
        else
            model->name = neighbour;
    }
    rec_txn_end_turn(dataset->txn);
    return status;
}

/* A job that began without one goes on without one. */
static rec_status read_note(rec_store *store, rec_txn *txn, rec_model *model, rec_error *err)
{
    char *path = rec_path_join(rec_txn_staging(txn), NOTE_FILE);
    rec_manifest note;
    rec_error why = {0};
    rec_status status = rec_manifest_read(store, path, &note, NULL, &why);
    if (status == REC_OK)
        status = rec_meaning_of_manifest(store, path, &note, &model->meaning, err);
    else
        status = status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
    rec_manifest_free(&note);
    free(path);
    return status;
}

static void format_note(const rec_meaning *meaning, rec_buf *note)
{
    rec_buf text = {0};
    rec_meaning_format(meaning, &text);
    rec_manifest_format(&(rec_manifest){0}, rec_buf_view(&text), note);
    rec_buf_free(&text);
}

rec_status rec_follow_destination(const rec_context *context, rec_job *job,
                                  const rec_publication *dataset, rec_feed *feed, rec_buf *note,
                                  rec_error *err)
{
    if (!dataset->txn || !feed->follows || (!dataset->tfds_info && feed->open_labels.count == 0))
        return REC_OK;
    rec_model model = {0};
    bool redone = rec_job_is_redone(job), begun = rec_job_was_begun(job) && !redone;
    rec_status status = begun ? read_note(context->output, dataset->txn, &model, err)
                        : dataset->tfds_info
                            ? look_at_splits(context->output, dataset, &model, err)
                            : look_at_neighbours(dataset, &feed->open_labels, &model, err);
    if (status == REC_OK && model.meaning.schema.keys.count > 0) {
        bool whole = dataset->tfds_info && !model.meaning.only_classes;
        model.hold = whole ? REC_MODEL_LIKE : REC_MODEL_CLASSES;
        model.meaning.schema.closed = whole;
        if (!model.name)
            model.name =
                rec_publication_path(dataset, dataset->tfds_info ? dataset->tfds_directory : "");
        if (!begun && rec_job_is_durable(job))
            format_note(&model.meaning, note);
        /* No step comes first to keep a note, so each looks, and uses units that saw the same. */
        if (redone) {
            rec_job_add_rule(job, rec_buf_text(note));
            rec_buf_free(note);
        }
        status = feed->ops->follow(feed, &model, err);
    }
    rec_model_free(&model);
    return status;
}

rec_status rec_follow_keep(rec_job *job, rec_buf *note, rec_error *err)
{
    if (note->size == 0)
        return REC_OK;
    rec_txn *txn = rec_job_txn(job);
    char *path = rec_path_join(rec_txn_staging(txn), NOTE_FILE);
    rec_status status = rec_store_put(rec_txn_area(txn)->store, path, rec_txn_staging(txn),
                                      rec_buf_view(note), false, err);
    rec_buf_free(note);
    free(path);
    return status;
}
