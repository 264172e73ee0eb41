/* Stacks the sources that lead from a stored input to its rows, and loads the files they name. */
#include "base/torn.h"
#include "codec/codec.h"
#include "ingest/archive/members.h"
#include "ingest/transcode.h"
#include "store/path.h"
#include "tools/write/source_feed.h"

#include <stdlib.h>

#define SEAM_BYTES (REC_TORN_LINE_BYTES - 1)

/* Passes bytes on, and counts them or looks in them for the mark of a writer that failed. */
typedef struct {
    rec_source watched;
    rec_source *source;
    rec_open_input *open;
    bool stored, finds_tears;
    uint8_t seam[2 * SEAM_BYTES]; /* the end of what came before, then the start of what follows */
} watcher;

static bool has_tear(const uint8_t *bytes, size_t size)
{
    const uint8_t *zero = memchr(bytes, 0, size);
    return zero && memmem(zero, size - (size_t)(zero - bytes), REC_TORN_LINE, REC_TORN_LINE_BYTES);
}

static bool shows_tear(watcher *self, rec_view bytes)
{
    size_t edge = REC_MIN(bytes.size, SEAM_BYTES);
    memcpy(self->seam + SEAM_BYTES, bytes.data, edge);
    if (has_tear(self->seam, SEAM_BYTES + edge) || has_tear(bytes.data, bytes.size))
        return true;
    memmove(self->seam, edge < SEAM_BYTES ? self->seam + edge : bytes.data + bytes.size - edge,
            SEAM_BYTES);
    return false;
}

static rec_status next_watched(rec_source *source, rec_view *bytes, rec_error *err)
{
    watcher *self = (watcher *)source;
    rec_status status = rec_source_next(self->source, bytes, err);
    if (status != REC_OK && self->stored)
        self->open->store_failed = true;
    if (status != REC_OK || bytes->size == 0)
        return status;
    if (self->stored && self->open->request.count_progress)
        rec_progress_add(self->open->feed->context->observer, bytes->size);
    if (!self->finds_tears || !shows_tear(self, *bytes))
        return REC_OK;
    rec_finding finding;
    rec_explain_tear(self->open->feed->names.items[self->open->request.piece], &finding);
    return rec_fail_finding(err, &finding);
}

static void free_watcher(rec_source *source)
{
    rec_source_free(((watcher *)source)->source);
    free(source);
}

static void watch(rec_open_input *open, bool stored, bool finds_tears, rec_source **source)
{
    static const rec_source_ops ops = {next_watched, free_watcher};
    watcher *self = rec_alloc(1, sizeof *self);
    *self = (watcher){{.ops = &ops}, *source, open, stored, finds_tears, {0}};
    memset(self->seam, ' ', sizeof self->seam);
    *source = &self->watched;
}

rec_status rec_open_input_source(rec_open_input *open, uint64_t offset, rec_source **source,
                                 rec_error *err)
{
    const rec_source_input *input = open->input;
    bool stream = input->info.kind == REC_STREAM;
    rec_read_options options = {
        .offset = offset,
        .pinned = stream ? NULL : &input->info,
        .memory_bytes = open->request.memory_bytes / 4,
    };
    rec_status status =
        rec_store_open(open->feed->context->input, input->path, &options, source, err);
    if (status != REC_OK) {
        open->store_failed = true;
        return status;
    }
    watch(open, true, input->format == REC_FROM_RAW && stream, source);
    return REC_OK;
}

static rec_status reopen(void *open, uint64_t offset, rec_source **source, rec_error *err)
{
    return rec_open_input_source(open, offset, source, err);
}

static rec_status open_text(rec_open_input *open, rec_source **source, rec_rows_options *options,
                            rec_error *err)
{
    const char *encoding = open->feed->options->encoding;
    rec_from format = open->input->format;
    watch(open, false, true, source);
    if (encoding)
        REC_TRY(rec_source_transcode(source, encoding, err));
    options->expects_tabs = format == REC_FROM_TSV;
    if (format == REC_FROM_JSONL)
        return rec_json_rows_open(source, options, &open->rows, err);
    if (format == REC_FROM_LINES)
        return rec_line_rows_open(source, options, &open->rows, err);
    return rec_csv_rows_open(source, options, &open->rows, err);
}

/* A download may have inflated a file and kept its name, but then text is left. */
static rec_status check_inflated(rec_source *source, rec_error *err)
{
    const size_t header_bytes = 10;
    rec_view head;
    REC_TRY(rec_source_peek(source, header_bytes, &head, err));
    if (head.size > 0 && !memchr(head.data, 0, REC_MIN(head.size, header_bytes)))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "it is named as compressed, but has no header at byte 0%s",
                  head.size == 0 ? ": it is empty" : "");
    return rec_hint(err, "fetch it again");
}

static rec_status open_file(rec_open_input *open, rec_source **source, rec_rows_options *options,
                            rec_error *err)
{
    const rec_source_input *input = open->input;
    bool is_archive = input->format == REC_FROM_FILES || input->format == REC_FROM_WEBDATASET;
    bool compressed;
    REC_TRY(rec_open_input_source(open, 0, source, err));
    REC_TRY(rec_source_decompress(source, is_archive, &compressed, err));
    bool seekable = !compressed && input->info.kind == REC_FILE;
    if (is_archive) {
        options->check_member = input->may_hide_splits ? rec_refuse_hidden_split : NULL;
        rec_reopener reopener = {reopen, open, input->info.size};
        return rec_archive_rows_open(source, seekable ? &reopener : NULL,
                                     input->format == REC_FROM_WEBDATASET, options, &open->rows,
                                     err);
    }
    if (!compressed && rec_is_compressed_name(options->name))
        REC_TRY(check_inflated(*source, err));
    open->has_marks = seekable && !open->feed->options->encoding;
    return open_text(open, source, options, err);
}

static rec_status seek(rec_open_input *open, rec_source **source, rec_error *err)
{
    const rec_mark *mark = open->request.from;
    if (!open->has_marks ||
        mark->offset > REC_MAX(open->input->info.size, open->input->members.count))
        return rec_fail(err, REC_BAD_DATA, "the job's stored place in this input is damaged");
    if (open->input->info.kind != REC_DIRECTORY) {
        REC_TRY(rec_open_input_source(open, mark->offset, source, err));
        watch(open, false, true, source);
    }
    open->rows->ops->seek(open->rows, (rec_text_position){mark->offset, mark->line}, source);
    return REC_OK;
}

rec_status rec_open_input_start(rec_open_input *open, bool needs_content, rec_error *err)
{
    const rec_source_feed *feed = open->feed;
    rec_source_input *input = open->input;
    rec_rows_options options = feed->rows;
    rec_source *source = NULL;
    rec_status status = REC_OK;
    bool counts = open->request.count_progress;
    options.name = feed->names.items[open->request.piece];
    options.needs_content = needs_content;
    options.observer = atomic_exchange(&input->announced, true) ? NULL : feed->context->observer;
    if (input->info.kind == REC_DIRECTORY) {
        options.max_chunk_rows = REC_EMBEDDING_CHUNK_ROWS;
        open->base = rec_strdup(input->path);
        open->rows = rec_folder_rows_new(&input->members, &options);
        open->has_marks = true;
    } else {
        open->base = feed->options->base              ? rec_strdup(feed->options->base)
                     : input->info.kind == REC_STREAM ? rec_strdup(".")
                                                      : rec_path_directory(options.name);
        /* The head is read for the layout alone when the rows start further on. */
        open->request.count_progress = counts && !open->request.from;
        status = open_file(open, &source, &options, err);
        open->request.count_progress = counts;
    }
    if (status == REC_OK && open->request.from)
        status = seek(open, &source, err);
    rec_source_free(source);
    return status == REC_OK ? REC_OK : rec_open_input_blame(open, err);
}

rec_status rec_open_input_blame(const rec_open_input *open, rec_error *err)
{
    if (open->store_failed || err->has_finding || err->status == REC_CANCELLED)
        return err->status;
    return rec_error_prefix(err, "%s", open->feed->names.items[open->request.piece]);
}

static rec_status load_file(const rec_open_input *open, const char *path, size_t max_bytes,
                            rec_buf *content, rec_error *err)
{
    rec_store *store = open->feed->context->input;
    rec_file_info info = {.kind = REC_FILE};
    rec_status status = rec_path_is_url(path) ? REC_OK : rec_store_stat(store, path, &info, err);
    if (status == REC_OK && info.kind != REC_FILE)
        return rec_fail(err, REC_BAD_DATA, "\"%s\" is not a regular file", path);
    if (status == REC_OK && info.size > max_bytes)
        return rec_fail(err, REC_LIMIT, "\"%s\" is past the limit of %s for an Example", path,
                        rec_size_text(max_bytes).text);
    rec_buf_reserve(content, info.size);
    return status == REC_OK ? rec_store_read_all(store, path, max_bytes, content, err) : status;
}

rec_status rec_open_input_resolve(const rec_open_input *open, const char *name, char **path,
                                  rec_error *err)
{
    bool listed = open->input->info.kind == REC_DIRECTORY;
    bool absolute = !listed && (name[0] == '/' || rec_path_is_url(name));
    if (absolute && name[0] == '/' && rec_path_is_url(open->base)) {
        rec_error_set(err, REC_BAD_DATA,
                      "\"%s\" is a file of this machine, but the input is remote", name);
        rec_hint(err, "to allow that, pass a local folder to --base");
        return REC_BAD_DATA;
    }
    /* To a store, a bare `-` is standard input. */
    *path = absolute ? rec_strdup(name)
                     : rec_path_join(open->base, strcmp(name, "-") == 0 ? "./-" : name);
    return REC_OK;
}

rec_status rec_open_input_blame_absence(const rec_open_input *open, rec_error *err)
{
    err->status = REC_BAD_DATA;
    return rec_hint(err, "a relative name starts from \"%s\"; --base changes that", open->base);
}

rec_status rec_open_input_load(const void *context, const char *name, size_t max_bytes,
                               rec_buf *content, rec_error *err)
{
    const rec_open_input *open = context;
    char *path;
    REC_TRY(rec_open_input_resolve(open, name, &path, err));
    rec_status status = load_file(open, path, max_bytes, content, err);
    free(path);
    bool listed = open->input->info.kind == REC_DIRECTORY;
    return status == REC_NOT_FOUND && !listed ? rec_open_input_blame_absence(open, err) : status;
}

void rec_open_input_close(rec_open_input *open)
{
    rec_rows_free(open->rows);
    free(open->base);
}
