/* Finds the files that rows name, and hashes their versions, for a job that must notice a change.
 */
#include "base/checksum.h"
#include "base/parallel.h"
#include "ingest/row_fault.h"
#include "store/path.h"
#include "tools/write/source_feed.h"

#include <stdlib.h>

#define FILES_AT_ONCE 4096

typedef struct {
    char *name;
    rec_view key;
    uint64_t line, hash;
} named_file;

typedef struct {
    rec_open_input open;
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
    const rec_source_feed *feed = self->open.feed;
    named_file *file = &self->files.items[item];
    rec_error failure = {0};
    char *path = NULL;
    (void)worker;
    rec_status status = rec_open_input_resolve(&self->open, file->name, &path, &failure);
    if (status == REC_OK)
        status = hash_file(feed->context->input, path, &file->hash, &failure);
    free(path);
    if (status == REC_NOT_FOUND)
        status = rec_open_input_blame_absence(&self->open, &failure);
    /* A missing file that fails the job does so now, while there is no progress to discard. */
    if (status == REC_OK || (status == REC_BAD_DATA && feed->rejects))
        return REC_OK;
    rec_row_blame(&(rec_row){.culprit = file->key}, self->open.rows->options.name, file->line,
                  &failure);
    return rec_error_copy(err, &failure);
}

/* Requests to a store mostly wait, so they get more threads than there are CPUs. */
static rec_status count_threads(const search *self, unsigned *threads, rec_error *err)
{
    const rec_context *context = self->open.feed->context;
    const char *first = self->files.items[0].name;
    rec_store_traits traits;
    REC_TRY(rec_store_get_traits(context->input, rec_path_is_url(first) ? first : self->open.base,
                                 &traits, err));
    *threads = REC_MAX(context->jobs, traits.streams);
    return REC_OK;
}

static rec_status look_at_files(search *self, rec_error *err)
{
    unsigned threads;
    if (self->files.count == 0)
        return REC_OK;
    rec_status status = count_threads(self, &threads, err);
    if (status == REC_OK)
        status = rec_parallel_for(self->files.count, threads, look_at_file, self, err);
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
static void search_chunk(search *self, const rec_row_chunk *chunk)
{
    const rec_rows *rows = self->open.rows;
    rec_error fault = {0};
    for (size_t i = 0; i < chunk->spans.count; i++) {
        const rec_span *span = &chunk->spans.items[i];
        rec_view bytes = rec_view_of(chunk->bytes.data + span->at, span->size);
        rec_row_begin(&self->row);
        if (rows->ops->parse(rows, bytes, &self->row, &fault) != REC_OK)
            rec_error_clear(&fault);
        else
            for (size_t j = 0; j < self->row.present.count; j++)
                note_names(self, self->row.present.items[j], span->line);
    }
}

static rec_status search_rows(search *self, rec_error *err)
{
    rec_row_chunk chunk = {0};
    rec_status status = rec_open_input_start(&self->open, false, err);
    for (bool more = true; more && status == REC_OK; more = chunk.spans.count > 0) {
        chunk.bytes.size = chunk.spans.count = 0;
        if (self->open.rows->ops->fill(self->open.rows, &chunk, err) != REC_OK)
            status = rec_open_input_blame(&self->open, err);
        else
            search_chunk(self, &chunk);
        if (status == REC_OK && (self->files.count >= FILES_AT_ONCE || chunk.spans.count == 0))
            status = look_at_files(self, err);
    }
    rec_buf_free(&chunk.bytes);
    free(chunk.spans.items);
    return status;
}

static rec_status search_input(rec_source_feed *feed, size_t piece, uint64_t *hash, rec_error *err)
{
    search self = {
        .open = {.feed = feed,
                 .input = &feed->inputs[piece],
                 .request = {.piece = piece, .memory_bytes = feed->context->memory_bytes}},
        .row = {.schema = &feed->schema, .max_values = feed->max_values},
        .hash = *hash};
    rec_status status = search_rows(&self, err);
    *hash = self.hash;
    for (size_t i = 0; i < self.files.count; i++)
        free(self.files.items[i].name);
    free(self.files.items);
    rec_row_free(&self.row);
    rec_open_input_close(&self.open);
    return status;
}

/* The members of folders and archives are content, whatever their type. */
static bool may_name_files(const rec_source_feed *feed, const rec_source_input *input)
{
    return feed->embeds && input->format != REC_FROM_FILES && input->format != REC_FROM_WEBDATASET;
}

rec_status rec_source_feed_add_named_files(rec_source_feed *self, rec_job *job, rec_error *err)
{
    bool any = false;
    uint64_t hash = 0;
    for (size_t i = 0; i < self->input_count; i++)
        any |= may_name_files(self, &self->inputs[i]);
    if (!any || !rec_job_expect_named_files(job))
        return REC_OK;
    for (size_t i = 0; i < self->input_count; i++)
        if (may_name_files(self, &self->inputs[i]))
            REC_TRY(search_input(self, i, &hash, err));
    rec_job_set_named_files(job, hash);
    return REC_OK;
}
