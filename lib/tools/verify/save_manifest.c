#include "tools/verify/save_manifest.h"

#include "base/alloc.h"
#include "base/names.h"
#include "store/staged.h"

#include <stdlib.h>

rec_status rec_manifest_check_names(const rec_verify_results *results, rec_error *err)
{
    rec_names names = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < rec_verify_results_file_count(results); i++) {
        const rec_input *file = rec_verify_results_place(results, i)->file;
        if (rec_names_insert(&names, file->name))
            continue;
        rec_error_set(err, REC_USAGE, "one manifest cannot list two files named \"%s\"",
                      file->name);
        status = rec_hint(err, "name the directory that holds them all, or save one for each");
    }
    rec_names_free(&names);
    return status;
}

/* A manifest that is there may be all that tells what the data once was. */
static rec_status put_unless_other(const rec_context *context, const char *path, rec_view text,
                                   rec_error *err)
{
    rec_status status = rec_store_put(context->output, path, NULL, text, context->overwrite, err);
    if (status != REC_EXISTS)
        return status;
    rec_error_clear(err);
    rec_buf old = {0};
    rec_error ignored = {0};
    bool same = rec_store_read_all(context->output, path, text.size, &old, &ignored) == REC_OK &&
                rec_view_equal(rec_buf_view(&old), text);
    rec_buf_free(&old);
    if (same)
        return REC_OK;
    rec_error_set(err, REC_EXISTS, "\"%s\" exists, and is not the manifest of this data", path);
    return rec_hint(err, "compare with it through --against, or replace it with --overwrite");
}

rec_status rec_manifest_save(const rec_context *context, const rec_verify_results *results,
                             const char *path, rec_error *err)
{
    const rec_verify_summary *summary = rec_verify_results_summary(results);
    if (summary->errors > 0 || !summary->complete) {
        rec_log(context->observer, REC_LOG_WARNING,
                "\"%s\" was not saved, since a manifest would vouch for this data", path);
        return REC_OK;
    }
    rec_manifest manifest = {0};
    for (size_t i = 0; i < rec_verify_results_file_count(results); i++) {
        const rec_file_outcome *outcome = rec_verify_results_outcome(results, i);
        *REC_APPEND(manifest.shards, manifest.count) =
            (rec_shard_entry){.name = rec_strdup(rec_verify_results_place(results, i)->file->name),
                              .compression = outcome->compression,
                              .size = outcome->stored_bytes,
                              .crc32c = outcome->crc32c,
                              .crc64 = outcome->crc64,
                              .tally = outcome->tally};
    }
    rec_buf text = {0};
    rec_manifest_format(&manifest, &text);
    rec_status status = put_unless_other(context, path, rec_buf_view(&text), err);
    rec_buf_free(&text);
    rec_manifest_free(&manifest);
    return status;
}
