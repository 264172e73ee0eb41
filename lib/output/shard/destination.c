#include "output/shard/destination.h"

#include "base/alloc.h"
#include "store/path.h"
#include "tfds/info.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static void retire_in_version(const rec_sharder *sharder, const char *name)
{
    char *path = rec_path_join(sharder->layout.key, name);
    rec_txn_retire(sharder->txn, path);
    free(path);
}

static bool has_split(const rec_layout *layout, const char *name)
{
    for (size_t i = 0; i < layout->count; i++)
        if (strcmp(layout->outputs[i].split, name) == 0)
            return true;
    return false;
}

/* The version's old splits and label files go too, even those that the new one does not have. */
static rec_status retire_old_tfds(const rec_sharder *sharder, rec_error *err)
{
    rec_store *store = sharder->context->output;
    char *directory = rec_path_join(sharder->layout.root, sharder->layout.key);
    char *info_path = rec_path_join(directory, REC_TFDS_INFO);
    json_object *info = NULL;
    rec_tfds_splits splits = {0};
    rec_listing listing = {0};
    rec_error ignored = {0};
    rec_status status = REC_OK;
    if (rec_store_read_json(store, info_path, &info, &ignored) == REC_OK &&
        rec_tfds_splits_read(info, info_path, &splits, &ignored) == REC_OK)
        status = rec_store_list(store, directory, "", false, &listing, err);
    for (size_t i = 0; i < listing.count; i++)
        if (rec_ends_with(listing.entries[i].name, ".labels.txt"))
            retire_in_version(sharder, listing.entries[i].name);
    for (size_t i = 0; i < splits.count; i++) {
        if (!has_split(&sharder->layout, splits.items[i].name))
            rec_log(sharder->context->observer, REC_LOG_WARNING,
                    "--overwrite replaces all of \"%s\", so its split \"%s\" will be removed",
                    directory, splits.items[i].name);
        for (size_t file = 0; file < splits.items[i].files.count; file++)
            if (rec_path_is_url(directory) ||
                !rec_path_crosses_link(directory, splits.items[i].files.items[file]))
                retire_in_version(sharder, splits.items[i].files.items[file]);
        char *stem = rec_tfds_stem(info, splits.items[i].name);
        char *manifest = rec_manifest_path(stem);
        if (!strchr(stem, '/'))
            retire_in_version(sharder, manifest);
        free(manifest);
        free(stem);
    }
    rec_listing_free(&listing);
    rec_tfds_splits_free(&splits);
    json_object_put(info);
    free(info_path);
    free(directory);
    return status;
}

static rec_status claim_taken(const rec_sharder *sharder, char *name, rec_error *err)
{
    rec_status status = rec_txn_claim_file(sharder->txn, name, err);
    free(name);
    return status;
}

static rec_status claim_manifest(const rec_sharder *sharder, const rec_output *output,
                                 rec_error *err)
{
    char *name;
    rec_status status = rec_txn_name_manifest(sharder->txn, &output->set, &name, err);
    if (status == REC_OK)
        status = rec_txn_claim_file(sharder->txn, name, err);
    free(name);
    return status;
}

rec_status rec_destination_claim(rec_sharder *sharder, rec_error *err)
{
    const rec_layout *layout = &sharder->layout;
    for (size_t i = 0; i < layout->count; i++) {
        REC_TRY(rec_txn_claim_set(sharder->txn, &layout->outputs[i].set, err));
        if (layout->count > 1 && !layout->outputs[i].set.is_set)
            rec_txn_bind(sharder->txn, layout->outputs[i].set.stem);
        if (layout->has_manifest)
            REC_TRY(claim_manifest(sharder, &layout->outputs[i], err));
    }
    if (!layout->tfds_info)
        return REC_OK;
    rec_status status = claim_taken(sharder, rec_path_join(layout->key, REC_TFDS_INFO), err);
    if (status == REC_EXISTS) {
        err->hint[0] = '\0';
        rec_hint(err, "a version is written whole, as in train=INPUT test=INPUT: choose a new one, "
                      "or replace all its splits with --overwrite");
    }
    REC_TRY(status);
    REC_TRY(claim_taken(sharder, rec_path_join(layout->key, REC_TFDS_FEATURES), err));
    return sharder->context->overwrite && sharder->context->job.mode != REC_JOB_TASK
               ? retire_old_tfds(sharder, err)
               : REC_OK;
}

static rec_status check_digest(const rec_sharder *sharder, size_t split, rec_error *err)
{
    const rec_output *output = &sharder->layout.outputs[split];
    const rec_tally *input = &sharder->totals[split];
    rec_tally written = rec_manifest_total(&output->manifest);
    if (sharder->purpose == REC_READ_COUNT ? written.records == input->records
                                           : rec_tally_equal(&written, input))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "will not commit \"%s\": it has %" PRIu64
                  " records with digest %s, but the input has %" PRIu64 " with %s",
                  output->set.stem, written.records, rec_digest_text(written.digest).text,
                  input->records, rec_digest_text(input->digest).text);
    return rec_hint(err, "an input changed, or disagrees with its manifest: run rec-verify on it");
}

static rec_status put_taken(const rec_sharder *sharder, char *name, rec_buf *text, rec_error *err)
{
    rec_status status = rec_txn_put(sharder->txn, name, rec_buf_view(text), err);
    rec_buf_free(text);
    free(name);
    return status;
}

rec_status rec_destination_describe(rec_sharder *sharder, rec_error *err)
{
    rec_layout *layout = &sharder->layout;
    rec_buf text = {0};
    uint64_t records = 0;
    for (size_t split = 0; split < layout->count; split++) {
        rec_output *output = &layout->outputs[split];
        REC_TRY(check_digest(sharder, split, err));
        records += rec_manifest_total(&output->manifest).records;
        snprintf(output->manifest.job, sizeof output->manifest.job, "%s",
                 rec_job_fingerprint(sharder->job).text);
        if (layout->tfds_info)
            rec_tfds_info_set_split(layout->tfds_info, output->split, &output->manifest);
        if (layout->has_manifest)
            REC_TRY(rec_txn_put_manifest(sharder->txn, &output->set, &output->manifest, err));
    }
    if (layout->tfds_info && sharder->feed->splits.count > 0)
        rec_tfds_info_keep_splits(layout->tfds_info, &sharder->feed->splits);

    rec_feed_outputs outputs = {sharder->txn, layout->tfds_info ? layout->key : NULL,
                                layout->tfds_info, records};
    if (sharder->feed->ops->finish)
        REC_TRY(sharder->feed->ops->finish(sharder->feed, &outputs, err));
    if (!layout->tfds_info)
        return REC_OK;
    rec_buf_printf(&text, "%s\n", rec_json_pretty(layout->tfds_info));
    return put_taken(sharder, rec_path_join(layout->key, REC_TFDS_INFO), &text, err);
}
