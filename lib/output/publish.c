/*
 * Say that rec-write has staged two splits for data/pets/1.0.0, with a key "label". The claims took
 * the two sets, their manifests, the info and the features. Then rec_publish_stage adds, to the
 * same transaction:
 *
 *   features.json, label.labels.txt                                from the meaning's schema
 *   dataset_info.json                                              with each split's lengths
 *   _rec/pets-train.tfrecord.json, _rec/pets-test.tfrecord.json    from the outputs' entries, with
 *                                                                  the meaning and those files
 *
 * The first two lines are output/tfds_version.h's work; for plain shards, output/shared_files.h
 * takes its place. Nothing is seen until the commit.
 */
#include "output/publish.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/folders.h"
#include "dataset/side_files.h"
#include "output/shared_files.h"
#include "output/tfds_version.h"
#include "store/path.h"
#include "tfds/features.h"

#include <assert.h>
#include <stdlib.h>

typedef struct {
    rec_store *store;
    const rec_dataset *dataset;
} reading;

static rec_status sum_from_medium(rec_store *store, const rec_input *file, rec_shard_entry *sums,
                                  rec_error *err)
{
    rec_read_options options = {.pinned = &file->info, .direct = true};
    rec_source *source;
    rec_view bytes;
    rec_status status = rec_store_open(store, file->path, &options, &source, err);
    while (status == REC_OK && (status = rec_source_next(source, &bytes, err)) == REC_OK &&
           bytes.size > 0) {
        sums->size += bytes.size;
        sums->crc32c = rec_crc32c(sums->crc32c, bytes.data, bytes.size);
        sums->crc64 = rec_crc64(sums->crc64, bytes.data, bytes.size);
    }
    rec_source_free(source);
    return status == REC_OK ? REC_OK : rec_explain_read_back(err);
}

static rec_status read_back_shard(void *context, size_t item, unsigned worker, rec_error *err)
{
    const reading *self = context;
    const rec_input *file = &self->dataset->files[item];
    const rec_shard_entry *listed = file->expected;
    rec_shard_entry sums = {0};
    (void)worker;
    REC_TRY(sum_from_medium(self->store, file, &sums, err));
    if (listed && sums.size == listed->size && sums.crc32c == listed->crc32c &&
        sums.crc64 == listed->crc64)
        return REC_OK;
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_MANIFEST_MISMATCH, file->path,
                     "it no longer has the bytes that this job wrote");
    rec_finding_hint(&finding, "pass --overwrite to write it again; rec-verify finds the damage");
    return rec_fail_finding(err, &finding);
}

static rec_status read_back(const rec_context *context, const rec_store_traits *traits,
                            const rec_dataset *dataset, bool *sound, rec_error *err)
{
    reading self = {context->output, dataset};
    rec_error failure = {0};
    unsigned workers =
        rec_context_workers(context, traits->streams, traits->min_source_bytes + REC_MIB);
    rec_status status = rec_parallel_for(dataset->count, workers, read_back_shard, &self, &failure);
    *sound = status == REC_OK;
    if (!context->overwrite || (status != REC_BAD_DATA && status != REC_UNREADABLE))
        return rec_error_copy(err, &failure);
    rec_log(context->observer, REC_LOG_WARNING, "writing everything again: %s", failure.message);
    return REC_OK;
}

static rec_status take_manifest(const rec_context *context, const rec_publication *dataset,
                                rec_output *output, const char *fingerprint, bool *finished,
                                rec_error *err)
{
    rec_set_name set = output->set;
    set.stem = rec_publication_path(dataset, set.stem);
    char *name = rec_set_name_text(&set);
    rec_datasets found = {0};
    rec_error ignored = {0};
    rec_status status = REC_OK;
    *finished = rec_datasets_find(context->output, (const char *const *)&name, 1, NULL, &found,
                                  &ignored) == REC_OK &&
                found.count == 1 && found.items[0].finding_count == 0 && found.items[0].manifest &&
                strcmp(found.items[0].manifest->job, fingerprint) == 0 &&
                rec_side_files_require(context->output, &found, &ignored) == REC_OK;
    if (*finished && context->read_back)
        status =
            read_back(context, &rec_txn_area(dataset->txn)->traits, found.items, finished, err);
    if (*finished) {
        output->manifest = *found.items[0].manifest;
        *found.items[0].manifest = (rec_manifest){0};
    }
    rec_datasets_free(&found);
    free(name);
    free(set.stem);
    return status;
}

rec_status rec_publish_find_finished(const rec_context *context, const rec_publication *dataset,
                                     const char *fingerprint, bool *finished, rec_error *err)
{
    rec_status status = REC_OK;
    *finished = true;
    for (size_t i = 0; *finished && i < dataset->count; i++)
        REC_TRY(take_manifest(context, dataset, &dataset->outputs[i], fingerprint, finished, err));
    if (*finished && dataset->tfds_info) {
        char *name = rec_path_join(dataset->tfds_directory, REC_TFDS_INFO);
        char *path = rec_publication_path(dataset, name);
        status = rec_store_exists(context->output, path, finished, err);
        free(path);
        free(name);
    }
    for (size_t i = 0; !*finished && i < dataset->count; i++)
        rec_manifest_free(&dataset->outputs[i].manifest);
    return status;
}

/* A lone part has no neighbours to show what it is, but its padding does. Some count from 1. */
static bool is_first_part(const rec_output *file, rec_part_name *part)
{
    if (!file->source || strcmp(rec_path_base(file->source), rec_path_base(file->set.stem)) != 0 ||
        !rec_part_name_parse(file->set.stem, part))
        return false;
    return (file->is_part || part->digits.size >= REC_PART_DIGITS) &&
           part->number <= (part->of_hadoop ? 0 : 1);
}

/* Whether this is the first part of its dataset that `seen` hears of. */
static bool starts_dataset(rec_names *seen, const rec_part_name *part)
{
    char *glob = rec_part_glob(part);
    bool is_new = rec_names_insert(seen, glob);
    free(glob);
    return is_new;
}

/* The parts at the destination that are not `written`. Someone who may only write sees none. */
static rec_status list_stale(const rec_publication *dataset, rec_folders *folders,
                             const rec_names *written, const rec_part_name *first,
                             rec_strings *stale, rec_error *err)
{
    char *glob = rec_part_glob(first), *start = rec_publication_path(dataset, glob);
    start[strlen(start) - strlen(glob + first->prefix.size)] = '\0';
    rec_listing entries;
    rec_error failure = {0};
    rec_status status = rec_folders_list(folders, start, &entries, &failure);
    for (size_t i = 0; status == REC_OK && i < entries.count; i++) {
        char *name = rec_path_beside(glob, entries.entries[i].name);
        if (entries.entries[i].info.kind == REC_FILE && rec_part_has_glob(name, glob) &&
            !rec_names_has(written, name))
            rec_strings_take(stale, rec_publication_path(dataset, name));
        free(name);
    }
    free(start);
    free(glob);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

/* Parts were picked if the source has the next one too. */
static rec_status refuse_stale(const rec_context *context, const char *source,
                               const rec_strings *stale, rec_error *err)
{
    char *next = rec_path_beside(source, rec_path_base(stale->items[0]));
    bool picked;
    rec_status status = rec_store_exists(context->input, next, &picked, err);
    free(next);
    if (status != REC_OK || picked)
        return status;
    if (stale->count == 1)
        rec_error_set(err, REC_EXISTS, "the old part \"%s\" would stay among the new ones",
                      stale->items[0]);
    else
        rec_error_set(err, REC_EXISTS,
                      "%zu old parts would stay among the new ones: \"%s\" to \"%s\"", stale->count,
                      stale->items[0], stale->items[stale->count - 1]);
    return rec_hint(err, "write to another directory, or first remove what the source lacks; to "
                         "replace one part, give its whole name as the destination");
}

rec_status rec_publish_check_parts(const rec_context *context, const rec_publication *dataset,
                                   rec_error *err)
{
    if (!context->overwrite)
        return REC_OK;
    rec_folders *folders = rec_folders_new(context->output);
    rec_names written = {0}, seen = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; i < dataset->count; i++)
        if (dataset->outputs[i].source)
            rec_names_add(&written, rec_view_text(dataset->outputs[i].set.stem));
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++) {
        rec_part_name part;
        rec_strings stale = {0};
        if (is_first_part(&dataset->outputs[i], &part) && starts_dataset(&seen, &part))
            status = list_stale(dataset, folders, &written, &part, &stale, err);
        if (status == REC_OK && stale.count > 0)
            status = refuse_stale(context, dataset->outputs[i].source, &stale, err);
        rec_strings_free(&stale);
    }
    rec_names_free(&seen);
    rec_names_free(&written);
    rec_folders_free(folders);
    return status;
}

static bool awaits_claim(const rec_output *output)
{
    return !output->claimed && !output->undecided;
}

/* So that no reader finds only some. A single part that changes does so in one step. */
static void guard_parts(const rec_publication *dataset)
{
    rec_names seen = {0};
    size_t changing = 0;
    for (size_t i = 0; i < dataset->count; i++)
        changing += dataset->outputs[i].is_part && !dataset->outputs[i].in_place;
    for (size_t i = 0; changing > 1 && i < dataset->count; i++) {
        const rec_output *file = &dataset->outputs[i];
        rec_part_name part;
        if (file->is_part && !file->in_place && awaits_claim(file) &&
            rec_part_name_parse(file->set.stem, &part) && starts_dataset(&seen, &part))
            rec_txn_bind(dataset->txn, file->set.stem);
    }
    rec_names_free(&seen);
}

/* Whether the destination has a guard or a shard of this set beyond those that are in place. */
static rec_status has_strangers(const rec_publication *dataset, rec_folders *folders,
                                const rec_output *output, bool *strangers, rec_error *err)
{
    char *start = rec_publication_path(dataset, output->set.stem);
    rec_set_name bare = output->set;
    rec_listing entries;
    bare.stem = (char *)rec_path_base(bare.stem);
    rec_status status = rec_folders_list(folders, start, &entries, err);
    size_t members = 0;
    for (size_t i = 0; status == REC_OK && i < entries.count; i++)
        members += rec_set_owns(&bare, entries.entries[i].name) ||
                   strstr(entries.entries[i].name, REC_GUARD_INFIX);
    *strangers = members != output->in_place;
    free(start);
    return status;
}

static rec_status claim_output(const rec_publication *dataset, rec_folders *folders,
                               rec_output *output, rec_error *err)
{
    bool changes = !output->in_place;
    output->claimed = true;
    /* A set that is right already gets no guard, which would trip those who are reading it. */
    if (!changes && output->set.is_set)
        REC_TRY(has_strangers(dataset, folders, output, &changes, err));
    if (!changes)
        return REC_OK;
    REC_TRY(rec_txn_claim_set(dataset->txn, &output->set, err));
    /* Splits that are single files must not be seen beside each other's old versions. */
    if (output->split && !output->set.is_set && dataset->count > 1 && !dataset->tfds_info)
        rec_txn_bind(dataset->txn, output->set.stem);
    if (!output->has_manifest)
        return REC_OK;
    char *name;
    rec_status status = rec_txn_name_manifest(dataset->txn, &output->set, &name, err);
    if (status == REC_OK)
        status = rec_txn_claim_file(dataset->txn, name, err);
    free(name);
    return status;
}

rec_status rec_publish_claim(const rec_context *context, const rec_publication *dataset,
                             rec_error *err)
{
    if (!dataset->txn)
        return REC_OK;
    guard_parts(dataset);
    rec_folders *folders = rec_folders_new(context->output);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++)
        if (awaits_claim(&dataset->outputs[i]))
            status = claim_output(dataset, folders, &dataset->outputs[i], err);
    rec_folders_free(folders);
    REC_TRY(status);
    return dataset->tfds_info ? rec_tfds_version_claim(context, dataset, err) : REC_OK;
}

rec_status rec_publish_check_neighbours(const rec_context *context, const rec_publication *dataset,
                                        rec_error *err)
{
    if (!dataset->txn || dataset->tfds_info || context->job.mode == REC_JOB_TASK ||
        !rec_shares_files(dataset))
        return REC_OK;
    REC_TRY(rec_txn_take_turn(dataset->txn, err));
    rec_shared_files *plan;
    rec_status status = rec_shared_files_plan(context, dataset, &plan, err);
    rec_shared_files_free(plan);
    rec_txn_end_turn(dataset->txn);
    return status;
}

/* REC_OK if the destination has this very file, and REC_EXISTS, with no message, if another. */
static rec_status compare_stored(const rec_context *context, const rec_publication *dataset,
                                 const char *name, rec_view content, rec_error *failure)
{
    char *path = rec_publication_path(dataset, name);
    rec_buf old = {0};
    rec_status status = rec_store_read_all(context->output, path, content.size, &old, failure);
    if (status == REC_LIMIT || (status == REC_OK && !rec_view_equal(rec_buf_view(&old), content)))
        status = REC_EXISTS;
    rec_buf_free(&old);
    free(path);
    return status;
}

static rec_status put_manifest(const rec_context *context, const rec_publication *dataset,
                               const rec_output *output, rec_view meaning, rec_error *err)
{
    char *name;
    rec_buf text = {0};
    rec_error differs = {0};
    rec_manifest_format(&output->manifest, meaning, &text);
    rec_status status = rec_txn_name_manifest(dataset->txn, &output->set, &name, err);
    if (status == REC_OK && meaning.size > 0 && text.size > REC_MANIFEST_MAX_BYTES) {
        rec_error_set(err, REC_LIMIT,
                      "with its keys and classes \"%s\" would take %s; the most is %s", name,
                      rec_size_text(text.size).text, rec_size_text(REC_MANIFEST_MAX_BYTES).text);
        status = rec_hint(err, "give such long names the type text, or pass --no-manifest");
    }
    if (status == REC_OK && output->in_place &&
        compare_stored(context, dataset, name, rec_buf_view(&text), &differs) == REC_OK) {
        rec_txn_spare(dataset->txn, name);
    } else if (status == REC_OK) {
        /* Otherwise the claim has retired the old one. */
        if (output->in_place)
            rec_txn_retire(dataset->txn, name);
        status = rec_txn_put(dataset->txn, name, rec_buf_view(&text), err);
    }
    rec_buf_free(&text);
    free(name);
    return status;
}

static rec_status stage_tfds(const rec_context *context, const rec_publication *dataset,
                             rec_error *err)
{
    rec_buf meaning = {0};
    rec_status status = rec_tfds_version_stage(context, dataset, &meaning, err);
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++)
        if (dataset->outputs[i].has_manifest)
            status =
                put_manifest(context, dataset, &dataset->outputs[i], rec_buf_view(&meaning), err);
    rec_buf_free(&meaning);
    return status;
}

/* Without a manifest, a label file beside it would be taken to name the values of such a key. */
static bool lies_by_other_labels(const rec_publication *dataset, const rec_output *output,
                                 const rec_schema *schema)
{
    rec_folders *folders = rec_folders_new(rec_txn_area(dataset->txn)->store);
    char *file = rec_publication_path(dataset, output->set.stem);
    bool found = false;
    for (size_t i = 0; !found && i < schema->keys.count; i++) {
        if (rec_type_kind(schema->features[i].type) != REC_KIND_INT64)
            continue;
        char *name = rec_labels_file_name(schema->keys.items[i]),
             *path = rec_path_beside(file, name);
        uint64_t size;
        found = rec_folders_find(folders, path, &size);
        free(path);
        free(name);
    }
    free(file);
    rec_folders_free(folders);
    return found;
}

static bool needs_manifest(const rec_publication *dataset, const rec_output *output)
{
    const rec_meaning *meaning = rec_output_meaning(dataset, output);
    return output->may_have_manifest && meaning &&
           (rec_meaning_needs_record(meaning) ||
            lies_by_other_labels(dataset, output, &meaning->schema));
}

static rec_status stage_plain(const rec_context *context, const rec_publication *dataset,
                              rec_error *err)
{
    if (rec_shares_files(dataset))
        REC_TRY(rec_txn_take_turn(dataset->txn, err));
    rec_shared_files *plan;
    rec_buf meaning = {0};
    rec_status status = rec_shared_files_plan(context, dataset, &plan, err);
    if (status == REC_OK)
        status = rec_shared_files_stage(plan, err);
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++) {
        rec_output *output = &dataset->outputs[i];
        output->has_manifest = output->has_manifest || needs_manifest(dataset, output);
        if (!output->has_manifest)
            continue;
        meaning.size = 0;
        status = rec_shared_files_describe(plan, output, &meaning, err);
        if (status == REC_OK)
            status = put_manifest(context, dataset, output, rec_buf_view(&meaning), err);
    }
    rec_buf_free(&meaning);
    rec_shared_files_free(plan);
    return status;
}

/* Standard output takes only records, so this is all that the user gets of their meaning. */
static void show_classes(const rec_context *context, const rec_publication *dataset)
{
    const rec_schema *schema = &dataset->meaning->schema;
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->features[i].labels.count > 0)
            rec_show_classes(context, schema->keys.items[i], &schema->features[i].labels);
}

rec_status rec_publish_stage(const rec_context *context, const rec_publication *dataset,
                             rec_error *err)
{
    for (size_t i = 0; dataset->txn && i < dataset->count; i++)
        assert(dataset->outputs[i].claimed);
    if (dataset->txn)
        return (dataset->tfds_info ? stage_tfds : stage_plain)(context, dataset, err);
    show_classes(context, dataset);
    return REC_OK;
}
