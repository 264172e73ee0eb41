#include "tools/write/open_input.h"

#include "base/checksum.h"
#include "base/parallel.h"
#include "base/torn.h"
#include "codec/codec.h"
#include "ingest/archive/members.h"
#include "ingest/profile.h"
#include "store/path.h"
#include "tools/write/census.h"
#include "tools/write/halves.h"

#include <stdatomic.h>
#include <stdlib.h>

#define SEAM_BYTES (REC_TORN_LINE_BYTES - 1)
/* The ranges in flight with which a download keeps up with one converting thread. */
#define READ_AHEAD_BYTES (32 * REC_MIB)
#define FILES_AT_ONCE 4096

struct rec_open_input {
    rec_file file;
    const rec_write_settings *settings;
    const rec_context *context;
    const rec_source_input *input;
    rec_feed_request request;
    rec_rows *rows;
    rec_census *census;       /* of an archive of files */
    char *base;               /* where the relative names of files start from */
    atomic_bool store_failed; /* so its message names the input already */
};

/* Passes bytes on, and counts them or looks in them for the mark of a writer that failed. */
typedef struct {
    rec_source watched;
    rec_source *source;
    rec_open_input *open;
    bool stored, counts, finds_tears;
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
    if (self->counts)
        rec_progress_add(self->open->context->observer, bytes->size);
    if (!self->finds_tears || !shows_tear(self, *bytes))
        return REC_OK;
    rec_finding finding;
    rec_explain_tear(self->open->file.path, &finding);
    return rec_fail_finding(err, &finding);
}

static void free_watcher(rec_source *source)
{
    rec_source_free(((watcher *)source)->source);
    free(source);
}

static watcher *watch(rec_open_input *open, rec_source **source)
{
    static const rec_source_ops ops = {next_watched, free_watcher};
    watcher *self = rec_alloc(1, sizeof *self);
    *self = (watcher){{.ops = &ops}, *source, open, .finds_tears = true};
    memset(self->seam, ' ', sizeof self->seam);
    *source = &self->watched;
    return self;
}

static rec_status open_stored(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                              rec_error *err)
{
    rec_open_input *open = (rec_open_input *)file;
    const rec_source_input *input = open->input;
    bool stream = input->info.kind == REC_STREAM;
    rec_read_options options = {
        .offset = offset,
        .pinned = stream ? NULL : &input->info,
        .memory_bytes = REC_MIN(REC_MAX(open->request.threads, 1) * READ_AHEAD_BYTES,
                                open->request.memory_bytes / 2),
    };
    rec_status status = rec_store_open(open->context->input, input->path, &options, source, err);
    if (status != REC_OK) {
        open->store_failed = true;
        return status;
    }
    watcher *stored = watch(open, source);
    stored->stored = true;
    stored->counts = open->request.count_progress && !aside;
    stored->finds_tears = !input->format->open && stream;
    return REC_OK;
}

rec_open_input *rec_open_input_new(const rec_write_settings *settings,
                                   const rec_feed_request *request)
{
    const rec_source_input *input = &settings->inputs.items[request->piece];
    rec_open_input *open = rec_alloc(1, sizeof *open);
    rec_file file = {settings->inputs.names.items[request->piece], input->info.size, open_stored};
    *open = (rec_open_input){file, settings, settings->context, input, .request = *request};
    return open;
}

/* The head is read for the layout alone when the rows start further on. */
rec_status rec_open_input_source(rec_open_input *open, rec_source **source, rec_error *err)
{
    return open_stored(&open->file, 0, open->request.from != NULL, source, err);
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

static rec_status check_member(void *context, const char *name, rec_error *err)
{
    rec_open_input *open = context;
    if (name && open->input->may_hide_splits)
        REC_TRY(rec_refuse_hidden_split(name, open->settings->rows.label_level, err));
    if (open->settings->halves)
        REC_TRY(rec_halves_add(open->settings->halves, open->request.piece, name, err));
    return open->census ? rec_census_add(open->census, name, err) : REC_OK;
}

static rec_status open_file(rec_open_input *open, rec_source **source, rec_rows_options *options,
                            rec_error *err)
{
    const rec_source_input *input = open->input;
    bool is_archive = input->format->traits & REC_FORMAT_ARCHIVE,
         is_text = input->format->traits & REC_FORMAT_TEXT;
    bool compressed;
    REC_TRY(rec_open_input_source(open, source, err));
    REC_TRY(rec_source_decompress(source, is_archive, &compressed, err));
    if (!compressed && input->info.kind == REC_FILE)
        options->file = &open->file;
    if (is_text && !compressed && rec_is_compressed_name(options->name))
        REC_TRY(check_inflated(*source, err));
    if (is_text)
        watch(open, source);
    options->piped = input->info.kind == REC_STREAM || strcmp(input->path, "-") == 0;
    if (input->format == &rec_files_format)
        open->census = rec_census_new(open->settings, open->request.piece);
    options->check_member = check_member;
    options->check_context = open;
    return input->format->open(source, options, &open->rows, err);
}

bool rec_open_input_has_marks(const rec_open_input *open)
{
    const rec_rows *rows = open->rows;
    return open->input->info.kind == REC_DIRECTORY ||
           (rows->ops->seek && rows->options.file && !rows->options.encoding);
}

static rec_status seek(rec_open_input *open, rec_source **source, rec_error *err)
{
    const rec_mark *mark = open->request.from;
    if (!rec_open_input_has_marks(open) ||
        mark->offset > REC_MAX(open->input->info.size, open->input->members.count))
        return rec_fail(err, REC_BAD_DATA, "the job's stored place in this input is damaged");
    if (open->input->info.kind != REC_DIRECTORY) {
        REC_TRY(open_stored(&open->file, mark->offset, false, source, err));
        watch(open, source);
    }
    open->rows->ops->seek(open->rows, (rec_text_position){mark->offset, mark->line}, source);
    return REC_OK;
}

rec_status rec_open_input_rows(rec_open_input *open, bool needs_content, rec_observer *observer,
                               rec_rows **rows, rec_error *err)
{
    const rec_source_input *input = open->input;
    const char *base = open->settings->options->base;
    rec_rows_options options = open->settings->rows;
    rec_source *source = NULL;
    rec_status status = REC_OK;
    options.traits = input->format->traits;
    options.name = open->file.path;
    options.needs_content = needs_content;
    options.observer = observer;
    if (input->info.kind == REC_DIRECTORY) {
        options.max_chunk_rows = REC_EMBEDDING_CHUNK_ROWS;
        options.load = rec_open_input_load;
        options.load_context = open;
        open->base = rec_strdup(input->path);
        open->rows = rec_folder_rows_new(&input->members, &options);
    } else {
        open->base = base                             ? rec_strdup(base)
                     : input->info.kind == REC_STREAM ? rec_strdup(".")
                                                      : rec_path_directory(options.name);
        status = open_file(open, &source, &options, err);
    }
    if (status == REC_OK && open->request.from)
        status = seek(open, &source, err);
    rec_source_free(source);
    *rows = open->rows;
    if (status != REC_OK)
        (void)rec_open_input_blame(open, err);
    return status;
}

rec_status rec_open_input_blame(const rec_open_input *open, rec_error *err)
{
    if (open->store_failed || err->has_finding || err->status == REC_CANCELLED)
        return err->status;
    return rec_error_prefix(err, "%s", open->file.path);
}

static rec_status load_file(const rec_open_input *open, const char *path, size_t max_bytes,
                            rec_buf *content, rec_error *err)
{
    rec_store *store = open->context->input;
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

/* Where the file lies that a row names. The caller frees the path. */
static rec_status resolve(const rec_open_input *open, const char *name, char **path, rec_error *err)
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

/* Makes the absence of such a file the fault of its row. */
static rec_status blame_absence(const rec_open_input *open, rec_error *err)
{
    err->status = REC_BAD_DATA;
    return rec_hint(err, "a relative name starts from \"%s\"; --base changes that", open->base);
}

rec_status rec_open_input_load(const void *context, const char *name, size_t max_bytes,
                               rec_buf *content, rec_error *err)
{
    const rec_open_input *open = context;
    char *path;
    REC_TRY(resolve(open, name, &path, err));
    rec_status status = load_file(open, path, max_bytes, content, err);
    free(path);
    bool listed = open->input->info.kind == REC_DIRECTORY;
    return status == REC_NOT_FOUND && !listed ? blame_absence(open, err) : status;
}

/* Files on a store are fetched one request each, so threads mostly wait, and more are better. */
unsigned rec_open_input_file_threads(const rec_open_input *open, const char *name, unsigned threads)
{
    const char *path = rec_path_is_url(name) ? name : open->base;
    rec_store_traits traits;
    rec_error ignored = {0};
    return rec_store_get_traits(open->context->input, path, &traits, &ignored) == REC_OK
               ? REC_MAX(threads, traits.streams)
               : threads;
}

void rec_open_input_free(rec_open_input *open)
{
    rec_rows_free(open->rows);
    rec_census_free(open->census);
    free(open->base);
    free(open);
}

/* The chunk has no rows at the end of the input. */
static rec_status refill(rec_open_input *open, rec_row_chunk *chunk, rec_error *err)
{
    chunk->bytes.size = chunk->spans.count = 0;
    return open->rows->ops->fill(open->rows, chunk, err) == REC_OK
               ? REC_OK
               : rec_open_input_blame(open, err);
}

rec_status rec_pass_over_input(const rec_write_settings *settings, size_t piece, rec_error *err)
{
    rec_open_input *open = rec_open_input_new(
        settings, &(rec_feed_request){.piece = piece, .memory_bytes = rec_budget_left() / 2});
    rec_row_chunk chunk = {0};
    rec_status status = rec_open_input_rows(open, false, NULL, &open->rows, err);
    for (bool more = true; more && status == REC_OK; more = chunk.spans.count > 0)
        status = refill(open, &chunk, err);
    rec_row_chunk_free(&chunk);
    rec_open_input_free(open);
    return status;
}

typedef struct {
    char *name;
    rec_view key;
    uint64_t line, hash;
} named_file;

typedef struct {
    rec_open_input *open;
    rec_row row;
    REC_VECTOR(named_file) files; /* that wait to be looked at */
    uint64_t hash;
} search;

/* A web server may tell no version, and then only the content can. */
static rec_status hash_file(rec_store *store, const char *path, uint64_t *hash, rec_error *err)
{
    rec_file_info info;
    REC_TRY(rec_store_stat(store, path, &info, err));
    *hash = rec_hash64(rec_view_text(info.version), info.changed_ns);
    if (info.version[0] || !rec_path_is_url(path))
        return REC_OK;
    rec_buf content = {0};
    rec_status status = rec_store_read_all(store, path, REC_MAX_EXAMPLE_BYTES, &content, err);
    *hash = rec_hash64(rec_buf_view(&content), 0);
    rec_buf_free(&content);
    return status;
}

static rec_status look_at_file(void *context, size_t item, unsigned worker, rec_error *err)
{
    search *self = context;
    const rec_open_input *open = self->open;
    named_file *file = &self->files.items[item];
    rec_error failure = {0};
    char *path = NULL;
    (void)worker;
    rec_status status = resolve(open, file->name, &path, &failure);
    if (status == REC_OK)
        status = hash_file(open->context->input, path, &file->hash, &failure);
    free(path);
    if (status == REC_NOT_FOUND)
        status = blame_absence(open, &failure);
    /* A missing file that fails the job does so now, while there is no progress to discard. */
    if (status == REC_OK || (status == REC_BAD_DATA && open->settings->options->rejects))
        return REC_OK;
    rec_row_blame(&(rec_row){.culprit = file->key}, open->file.path, file->line, &failure);
    return rec_error_copy(err, &failure);
}

static rec_status look_at_files(search *self, rec_error *err)
{
    const rec_open_input *open = self->open;
    if (self->files.count == 0)
        return REC_OK;
    unsigned threads =
        rec_open_input_file_threads(open, self->files.items[0].name, open->context->jobs);
    rec_status status = rec_parallel_for(self->files.count, threads, look_at_file, self, err);
    for (size_t i = 0; i < self->files.count; i++) {
        self->hash = rec_mix64(self->hash + 1) ^ self->files.items[i].hash;
        free(self->files.items[i].name);
    }
    self->files.count = 0;
    return status;
}

static void note_names(search *self, const rec_field *field, uint64_t line)
{
    if (!field->spec || (field->spec->type != REC_TYPE_IMAGE && field->spec->type != REC_TYPE_FILE))
        return;
    for (size_t i = 0; i < field->values.count; i++) {
        const rec_datum *value = &field->values.items[i];
        rec_view name = rec_value_text(value);
        if (!(value->forms & REC_FORM_BINARY) && name.size > 0 && !memchr(name.data, 0, name.size))
            *REC_PUSH(self->files) = (named_file){rec_strndup((const char *)name.data, name.size),
                                                  rec_name_key(field->name), line, 0};
    }
}

/* A row that does not parse names no file, and is reported when it is converted. */
static rec_status search_chunk(search *self, const rec_row_chunk *chunk, rec_error *err)
{
    const rec_rows *rows = self->open->rows;
    rec_error fault = {0};
    for (size_t i = 0; i < chunk->spans.count; i++) {
        const rec_span *span = &chunk->spans.items[i];
        rec_view bytes = rec_row_chunk_text(chunk, span);
        rec_row_begin(&self->row);
        bool parsed = rows->ops->parse(rows, bytes, &self->row, &fault) == REC_OK;
        if (self->row.outgrown) {
            rec_error_copy(err, &fault);
            return rec_refuse_for_keys("a row with this many keys or values",
                                       span->size * REC_ROW_VALUE_BYTES, 0, true, err);
        }
        rec_error_clear(&fault);
        for (size_t j = 0; parsed && j < self->row.present.count; j++)
            note_names(self, self->row.present.items[j], span->line);
    }
    return REC_OK;
}

static rec_status search_input(search *self, rec_error *err)
{
    rec_open_input *open = self->open;
    rec_row_chunk chunk = {0};
    rec_status status = rec_open_input_rows(open, false, NULL, &open->rows, err);
    for (bool more = true; more && status == REC_OK; more = chunk.spans.count > 0) {
        status = refill(open, &chunk, err);
        if (status == REC_OK)
            status = search_chunk(self, &chunk, err);
        if (status == REC_OK && (self->files.count >= FILES_AT_ONCE || chunk.spans.count == 0))
            status = look_at_files(self, err);
    }
    rec_row_chunk_free(&chunk);
    return status;
}

/* The members of folders and archives are content, whatever their type. */
static bool may_name_files(const rec_write_settings *settings, size_t piece)
{
    return settings->embeds && !(settings->inputs.items[piece].format->traits & REC_FORMAT_ARCHIVE);
}

rec_status rec_add_named_files(const rec_write_settings *settings, rec_job *job, rec_error *err)
{
    bool any = false;
    for (size_t i = 0; i < settings->inputs.count; i++)
        any |= may_name_files(settings, i);
    if (!any || !rec_job_expect_named_files(job))
        return REC_OK;
    size_t room = rec_budget_left();
    search self = {.row = {&settings->schema, .limits = {{room, room / REC_ROW_VALUE_BYTES}}}};
    rec_status status = REC_OK;
    for (size_t i = 0; i < settings->inputs.count && status == REC_OK; i++) {
        self.open =
            rec_open_input_new(settings, &(rec_feed_request){.piece = i, .memory_bytes = room});
        if (may_name_files(settings, i))
            status = search_input(&self, err);
        rec_open_input_free(self.open);
    }
    if (status == REC_OK)
        rec_job_set_named_files(job, self.hash);
    for (size_t i = 0; i < self.files.count; i++)
        free(self.files.items[i].name);
    free(self.files.items);
    rec_row_free(&self.row);
    return status;
}
