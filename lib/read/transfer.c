#include "read/transfer.h"

#include "read/scan.h"
#include "store/path.h"

/* Hands on what it reads. It lives on the stack, so freeing it does nothing. */
typedef struct {
    rec_source source;
    rec_source *stored;
    rec_sink *sink;
    rec_observer *progress;
    bool want_sums;
    rec_shard_entry *entry;
} tee;

static rec_status tee_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    tee *self = (tee *)source;
    REC_TRY(rec_source_next(self->stored, bytes, err));
    if (bytes->size == 0)
        return REC_OK;
    self->entry->size += bytes->size;
    if (self->want_sums) {
        self->entry->crc32c = rec_crc32c(self->entry->crc32c, bytes->data, bytes->size);
        self->entry->crc64 = rec_crc64(self->entry->crc64, bytes->data, bytes->size);
    }
    rec_progress_add(self->progress, bytes->size);
    return self->sink ? rec_sink_write(self->sink, *bytes, err) : REC_OK;
}

static void tee_free(rec_source *source)
{
    (void)source;
}

static rec_status check_records(const rec_context *context, const rec_input *file, tee *through,
                                rec_error *err)
{
    rec_source *source = &through->source;
    rec_scan *scan;
    /* A download has one core for all its work, so there a copy saved is time saved. */
    rec_scan_options options = {.never_join = rec_path_is_url(file->path),
                                .first_damage_only = true};
    REC_TRY(rec_scan_open(context, file, &options, &source, &scan, err));
    rec_status status = REC_OK;
    for (rec_scan_event event = {0}; status == REC_OK && !event.batch.end;)
        status = rec_scan_next_intact(scan, &event, err);
    through->entry->tally = rec_scan_get_result(scan)->tally;
    through->entry->compression = rec_scan_get_result(scan)->compression;
    rec_scan_free(scan);
    return status;
}

rec_status rec_transfer(const rec_context *context, const rec_input *file,
                        const rec_transfer_options *options, rec_sink *sink,
                        rec_transfer_result *result, rec_error *err)
{
    static const rec_source_ops ops = {tee_next, tee_free};
    rec_read_options reading = {.pinned = file->info.kind == REC_FILE ? &file->info : NULL,
                                .inflates = true,
                                .memory_bytes = options->memory_bytes};
    tee through = {.source.ops = &ops,
                   .sink = sink,
                   .progress = options->count_progress ? context->observer : NULL,
                   .want_sums = options->want_sums,
                   .entry = &result->entry};
    *result = (rec_transfer_result){.checked = options->check == REC_CHECK_RECORDS};
    REC_TRY(rec_store_open(context->input, file->path, &reading, &through.stored, err));
    rec_status status = REC_OK;
    rec_input input = *file;
    if (options->check == REC_CHECK_IF_RECORDS) {
        status = rec_container_detect(through.stored, &input.container, err);
        result->checked = status == REC_OK && input.container;
    }
    if (result->checked)
        status = check_records(context, &input, &through, err);
    for (rec_view bytes = {.size = 1}; status == REC_OK && bytes.size > 0;)
        status = tee_next(&through.source, &bytes, err);
    rec_source_free(through.stored);
    return status;
}
