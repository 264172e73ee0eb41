#include "tools/write/rejects.h"

#include "base/loss.h"
#include "ingest/row.h"
#include "store/path.h"
#include "store/through.h"
#include "txn/scratch.h"

#include <inttypes.h>
#include <stdlib.h>

struct rec_rejects {
    const rec_context *context;
    const char *path;
    rec_txn *uploads; /* on a store: it keeps the note of our upload */
    rec_staged *staged;
    rec_sink *sink;
    rec_loss_limit allowed;
    uint64_t count;
};

/* An earlier run's rejects give way even without --overwrite, so that a rerun always works. */
static rec_status check_replaceable(rec_store *store, const char *path, rec_error *err)
{
    char head[sizeof REC_REJECT_PREFIX] = "";
    rec_file_info info;
    rec_error absence = {0};
    if (rec_is_written_through(path))
        return REC_OK;
    rec_status status = rec_store_stat(store, path, &info, &absence);
    if (status != REC_OK)
        return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &absence);
    if (info.kind != REC_FILE)
        return rec_fail(err, REC_USAGE, "--rejects needs the name of a regular file");
    if (info.size >= sizeof head)
        REC_TRY(rec_store_read_range(store, path, &(rec_read_options){.length = sizeof head - 1},
                                     head, err));
    if (info.size == 0 || strcmp(head, REC_REJECT_PREFIX) == 0)
        return REC_OK;
    rec_error_set(err, REC_EXISTS, "\"%s\" exists, and is not a file of rejects", path);
    return rec_hint(err, "give --rejects another name, or remove that file");
}

rec_status rec_rejects_new(const rec_context *context, const char *path, const char *max_loss,
                           rec_rejects **rejects, rec_error *err)
{
    if (strcmp(path, "-") == 0)
        return rec_fail(err, REC_USAGE, "--rejects needs the name of a regular file");
    REC_TRY(check_replaceable(context->output, path, err));
    *rejects = rec_alloc(1, sizeof **rejects);
    **rejects = (rec_rejects){.context = context, .path = path};
    return rec_loss_limit_parse(max_loss ? max_loss : "100%", &(*rejects)->allowed, err);
}

static rec_status begin(rec_rejects *self, rec_error *err)
{
    if (self->staged)
        return REC_OK;
    rec_store *store = self->context->output;
    rec_write_options options = {.path = self->path, .hold_bytes = SIZE_MAX, .is_side_file = true};
    if (rec_path_is_url(self->path) && !self->uploads) {
        char *directory = rec_path_directory(self->path);
        rec_status status = rec_txn_begin_scratch(store, directory, &self->uploads, NULL, err);
        free(directory);
        REC_TRY(status);
    }
    options.uploads = self->uploads ? rec_txn_upload_log(self->uploads) : NULL;
    REC_TRY(rec_staged_create(store, &options, &self->staged, err));
    self->sink = rec_staged_sink(self->staged);
    return REC_OK;
}

rec_status rec_rejects_add(rec_rejects *self, rec_view lines, size_t count, rec_error *err)
{
    if (count == 0 || self->context->dry_run)
        return REC_OK;
    self->count += count;
    REC_TRY(begin(self, err));
    return rec_sink_write(self->sink, lines, err);
}

rec_status rec_rejects_judge(const rec_rejects *self, uint64_t kept, rec_error *err)
{
    if (rec_loss_is_allowed(self->allowed, self->count, kept))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "%" PRIu64 " of %" PRIu64 " rows %s bad, which is more than --max-loss allows",
                  self->count, self->count + kept, self->count == 1 ? "is" : "are");
    return rec_hint(
        err, "without --rejects, the first is shown; or accept the loss: --max-loss %" PRIu64,
        self->count);
}

rec_status rec_rejects_finish(rec_rejects *self, rec_error *err)
{
    REC_TRY(begin(self, err));
    REC_TRY(rec_sink_finish(self->sink, err));
    REC_TRY(rec_staged_publish_durably(self->staged, self->path, true, err));
    if (self->count > 0)
        rec_log(self->context->observer, REC_LOG_WARNING,
                "set %" PRIu64 " bad row%s aside in \"%s\"", self->count, rec_plural(self->count),
                self->path);
    return REC_OK;
}

void rec_rejects_free(rec_rejects *self)
{
    if (!self)
        return;
    rec_staged_free(self->staged);
    rec_txn_free(self->uploads);
    free(self);
}
