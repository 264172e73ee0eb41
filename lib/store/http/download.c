/*
 * An object as a source. It streams through one small buffer, which is the cheapest way by far.
 * If one connection proves too slow, the rest is fetched ahead in chunks, on several.
 */
#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "base/parallel.h"
#include "codec/codec.h"
#include "store/http/range.h"
#include "store/path.h"
#include "store/store.h"

#include <stdlib.h>

bool rec_needs_inflating(const char *path, const rec_file_info *info)
{
    return info->is_gzip_encoded && rec_compression_of_name(path, NULL) != REC_GZIP &&
           !rec_ends_with(path, ".tgz");
}

typedef struct {
    rec_source source;
    rec_source *decoder;
    const char *name;
} inflated;

static rec_status next_inflated(rec_source *source, rec_view *bytes, rec_error *err)
{
    const inflated *self = (inflated *)source;
    rec_status status = rec_source_next(self->decoder, bytes, err);
    if (status == REC_BAD_DATA)
        rec_error_prefix(err, "\"%s\" is stored with Content-Encoding: gzip", self->name);
    return status;
}

static void free_inflated(rec_source *source)
{
    rec_source_free(((inflated *)source)->decoder);
    free(source);
}

/* An object with Content-Encoding: gzip, as the content that it stands for. Consumes `*stored`. */
static rec_source *new_inflated_source(rec_source **stored, const char *name)
{
    static const rec_source_ops ops = {next_inflated, free_inflated};
    inflated *self = rec_alloc(1, sizeof *self);
    *self =
        (inflated){.source.ops = &ops, .decoder = rec_decoder_new(REC_GZIP, stored), .name = name};
    return &self->source;
}

/* Smaller chunks lose more to each request's latency than a single stream would. */
#define MIN_CHUNK_BYTES (4 * REC_MIB)
#define MAX_CHUNK_BYTES (8 * REC_MIB)
#define MIN_CHUNKS 4
#define MAX_CHUNKS 8
/* One connection to AWS gives about a quarter of this. */
#define FAST_BYTES_PER_MS 400000
#define SLOW_START_MS 100

typedef struct {
    uint64_t offset;
    size_t size;
    uint8_t *bytes;
    uint32_t crc32c;
} chunk;

typedef struct {
    rec_source source;
    char *path, *name;
    rec_http_range head;
    uint8_t *step;
    size_t step_bytes;
    uint64_t waited_ms;

    rec_file_info info;
    uint64_t next_offset, end; /* what is left to the chunks */
    chunk chunks[MAX_CHUNKS];
    size_t chunk_bytes;
    unsigned most_chunks;
    unsigned chunk_count; /* each has borrowed a connection */
    rec_pipeline *pipeline;
    rec_charge charge;

    bool from_start, is_checked;
    uint64_t delivered;
    uint32_t crc32c;
} download;

static rec_status assign_chunk(void *context, size_t slot, bool *end, rec_error *err)
{
    (void)err;
    download *self = context;
    chunk *next = &self->chunks[slot];
    next->offset = self->next_offset;
    next->size = REC_MIN(self->chunk_bytes, self->end - self->next_offset);
    self->next_offset += next->size;
    *end = next->size == 0;
    return REC_OK;
}

static rec_status fetch_chunk(void *context, size_t slot, unsigned worker, rec_error *err)
{
    (void)worker;
    download *self = context;
    chunk *mine = &self->chunks[slot];
    if (!mine->bytes)
        mine->bytes = rec_transfer_buffer(NULL, self->chunk_bytes);
    rec_http_range range = {.remote = self->head.remote,
                            .path = self->path,
                            .name = self->name,
                            .offset = mine->offset,
                            .end = mine->offset + mine->size,
                            .info = self->info,
                            .is_pinned = true};
    mine->crc32c = 0;
    rec_status status = rec_http_range_open(&range, err);
    for (size_t done = 0, got; status == REC_OK && done < mine->size; done += got) {
        status = rec_http_range_read(&range, mine->bytes + done, REC_RANGE_STEP_BYTES, &got, err);
        if (self->info.has_crc32c)
            mine->crc32c = rec_crc32c(mine->crc32c, mine->bytes + done, got);
    }
    rec_http_range_close(&range);
    return status;
}

/* --part-size asks for chunks outright. */
static bool wants_chunks(const download *self)
{
    const rec_http_range *head = &self->head;
    bool can_split = head->has_ranges && *head->info.version && head->info.size != REC_UNKNOWN &&
                     head->end - head->offset > MIN_CHUNKS * self->chunk_bytes;
    bool is_slow = self->waited_ms > SLOW_START_MS + self->delivered / FAST_BYTES_PER_MS;
    return can_split && self->most_chunks >= MIN_CHUNKS &&
           (is_slow || head->remote->options->part_bytes);
}

/* The stream goes on for one chunk, while the others start, and is then dropped. */
static rec_status start_chunks(download *self, rec_error *err)
{
    rec_http_range *head = &self->head;
    size_t each = self->chunk_bytes + REC_HTTP_OVERHEAD_BYTES;
    size_t wanted = REC_MIN(self->most_chunks, rec_budget_left() / each);
    unsigned count = rec_remote_borrow(head->remote, (unsigned)wanted);
    if (count < MIN_CHUNKS) {
        rec_remote_give_back(head->remote, count);
        return REC_OK;
    }
    self->chunk_count = count;
    rec_charge_buffer(&self->charge, self->charge.bytes + count * each);
    self->info = head->info;
    self->end = head->end;
    self->next_offset = head->end = head->offset + self->chunk_bytes;
    rec_pipeline_steps steps = {.fill = assign_chunk,
                                .work = fetch_chunk,
                                .context = self,
                                .slot_count = count,
                                .threads = count + 1};
    return rec_pipeline_start(&steps, &self->pipeline, err);
}

static rec_status check_whole(download *self, rec_error *err)
{
    const rec_file_info *info = &self->head.info;
    rec_observer *observer = self->head.remote->options->observer;
    if (!self->from_start || self->is_checked)
        return REC_OK;
    self->is_checked = true;
    if (!info->has_crc32c) {
        rec_log(observer, REC_LOG_DETAIL,
                "read \"%s\": the server has no CRC-32C of it, so only the length was compared",
                self->name);
        return REC_OK;
    }
    if (info->crc32c == self->crc32c) {
        rec_log(observer, REC_LOG_DETAIL, "read \"%s\": CRC-32C %08x matches the server's",
                self->name, self->crc32c);
        return REC_OK;
    }
    rec_error_set(err, REC_IO,
                  "could not read \"%s\" intact: what arrived has CRC-32C %08x, but the server "
                  "stored %08x",
                  self->name, self->crc32c, info->crc32c);
    return rec_hint(err, "read it again: a result that changes points to the network or this "
                         "machine, and one that stays to the server");
}

static rec_status next_bytes(rec_source *source, rec_view *bytes, rec_error *err)
{
    download *self = (download *)source;
    /* Not before the second step, so that a look at the first bytes stays cheap. */
    if (self->chunk_count == 0 && self->delivered > 0 && wants_chunks(self))
        REC_TRY(start_chunks(self, err));
    size_t got, slot = REC_PIPELINE_END;
    uint64_t started_ms = rec_now_ms();
    REC_TRY(rec_http_range_read(&self->head, self->step, self->step_bytes, &got, err));
    self->waited_ms += rec_now_ms() - started_ms;
    *bytes = rec_view_of(self->step, got);
    if (got > 0 && self->from_start && self->head.info.has_crc32c)
        self->crc32c = rec_crc32c(self->crc32c, self->step, got);
    if (got == 0) {
        rec_http_range_close(&self->head);
        if (self->pipeline)
            REC_TRY(rec_pipeline_next(self->pipeline, &slot, err));
        if (slot == REC_PIPELINE_END)
            return self->head.info.size == REC_UNKNOWN ? check_whole(self, err) : REC_OK;
        const chunk *ready = &self->chunks[slot];
        *bytes = rec_view_of(ready->bytes, ready->size);
        self->crc32c = rec_crc32c_combine(self->crc32c, ready->crc32c, ready->size);
    }
    self->delivered += bytes->size;
    /* Before the last bytes go, so that a reader does not blame the data for them. */
    return self->delivered == self->head.info.size ? check_whole(self, err) : REC_OK;
}

static void free_download(rec_source *source)
{
    download *self = (download *)source;
    rec_pipeline_free(self->pipeline);
    for (unsigned i = 0; i < self->chunk_count; i++)
        free(self->chunks[i].bytes);
    rec_remote_give_back(self->head.remote, self->chunk_count);
    rec_http_range_close(&self->head);
    rec_charge_free(&self->charge);
    free(self->step);
    free(self->name);
    free(self->path);
    free(self);
}

rec_status rec_remote_open(rec_backend *backend, const char *path, const rec_read_options *options,
                           rec_source **source, rec_error *err)
{
    static const rec_source_ops ops = {next_bytes, free_download};
    download *self = rec_alloc(1, sizeof *self);
    self->source.ops = &ops;
    self->path = rec_strdup(path);
    self->name = rec_path_printable(path);
    self->from_start = options->offset == 0;
    bool is_bounded = options->length > 0 && options->length < REC_UNKNOWN - options->offset;
    rec_http_range *head = &self->head;
    *head = (rec_http_range){.remote = (rec_remote *)backend,
                             .path = self->path,
                             .name = self->name,
                             .offset = options->offset,
                             .end = is_bounded ? options->offset + options->length : REC_UNKNOWN,
                             .info = options->pinned ? *options->pinned
                                                     : (rec_file_info){.size = REC_UNKNOWN},
                             .is_pinned = options->pinned != NULL};
    size_t room =
        options->memory_bytes - REC_MIN(options->memory_bytes, backend->traits.min_source_bytes);
    self->chunk_bytes = room > MAX_CHUNKS * MAX_CHUNK_BYTES ? MAX_CHUNK_BYTES : MIN_CHUNK_BYTES;
    self->most_chunks =
        (unsigned)REC_MIN(room / (self->chunk_bytes + REC_HTTP_OVERHEAD_BYTES), MAX_CHUNKS);
    rec_error failure = {0};
    if (rec_http_range_open(head, &failure) != REC_OK) {
        rec_remote_explain_refusal(head->remote, path, &failure);
        free_download(&self->source);
        return rec_error_copy(err, &failure);
    }
    uint64_t length = head->end - REC_MIN(head->end, head->offset);
    self->step_bytes = REC_MIN(REC_MAX(length, 1), REC_RANGE_STEP_BYTES);
    self->step = rec_alloc_pages(self->step_bytes);
    *source = &self->source;
    if (options->inflates && rec_needs_inflating(path, &head->info))
        *source = new_inflated_source(source, self->name);
    return REC_OK;
}
