#include "output/shard/finished.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "store/path.h"
#include "tfds/info.h"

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
    if (status == REC_UNSUPPORTED)
        return rec_hint(err, "--read-back needs a file system whose cache can be bypassed");
    return status;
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

static rec_status read_back(const rec_sharder *sharder, const rec_dataset *dataset, bool *sound,
                            rec_error *err)
{
    const rec_context *context = sharder->context;
    const rec_store_traits *traits = &sharder->output_traits;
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

static rec_status take_manifest(rec_sharder *sharder, rec_output *output, bool *finished,
                                rec_error *err)
{
    rec_set_name set = output->set;
    set.stem = rec_path_join(sharder->layout.root, set.stem);
    char *name = rec_set_name_text(&set);
    rec_datasets found = {0};
    rec_error ignored = {0};
    rec_status status = REC_OK;
    *finished = rec_datasets_find(sharder->context->output, (const char *const *)&name, 1, NULL,
                                  &found, &ignored) == REC_OK &&
                found.count == 1 && found.items[0].finding_count == 0 && found.items[0].manifest &&
                strcmp(found.items[0].manifest->job, rec_job_fingerprint(sharder->job).text) == 0;
    if (*finished && sharder->context->read_back)
        status = read_back(sharder, found.items, finished, err);
    if (*finished) {
        output->manifest = *found.items[0].manifest;
        *found.items[0].manifest = (rec_manifest){0};
    }
    rec_datasets_free(&found);
    free(name);
    free(set.stem);
    return status;
}

static rec_status has_tfds_info(const rec_sharder *sharder, bool *has, rec_error *err)
{
    char *directory = rec_path_join(sharder->layout.root, sharder->layout.key);
    char *path = rec_path_join(directory, REC_TFDS_INFO);
    rec_status status = rec_store_exists(sharder->context->output, path, has, err);
    free(path);
    free(directory);
    return status;
}

rec_status rec_finished_find(rec_sharder *sharder, bool *finished, rec_error *err)
{
    rec_layout *layout = &sharder->layout;
    *finished = !sharder->feed->one_pass;
    for (size_t i = 0; *finished && i < layout->count; i++)
        REC_TRY(take_manifest(sharder, &layout->outputs[i], finished, err));
    if (*finished && layout->tfds_info)
        REC_TRY(has_tfds_info(sharder, finished, err));
    for (size_t i = 0; !*finished && i < layout->count; i++)
        rec_manifest_free(&layout->outputs[i].manifest);
    return REC_OK;
}
