#include "ingest/text_rows.h"

#include "base/cancel.h"
#include "example/value_text.h"

#include <assert.h>
#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

rec_view rec_without_bom(rec_view text)
{
    return rec_view_starts_with(text, "\xef\xbb\xbf") ? rec_view_from(text, 3) : text;
}

uint64_t rec_count_bytes(rec_view text, uint8_t byte)
{
    uint64_t count = 0;
    for (const uint8_t *at; text.size && (at = memchr(text.data, byte, text.size)); count++)
        text = rec_view_from(text, (size_t)(at - text.data) + 1);
    return count;
}

void rec_cut_line(rec_view text, uint8_t newline, bool last, rec_cut *cut)
{
    const uint8_t *end = memchr(text.data, newline, text.size);
    if (!end && !last)
        return;
    size_t size = end ? (size_t)(end - text.data) : text.size;
    cut->lines = end != NULL;
    cut->size = size + cut->lines;
    cut->row = rec_view_of(text.data, size - (end && size > 0 && end[-1] == '\r'));
}

rec_status rec_require_text(rec_view row, rec_error *err)
{
    if (rec_is_text(row))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "the text is not UTF-8");
    return rec_hint(err, "name its encoding with --encoding; Excel in the West saves windows-1252");
}

#define STEP_BYTES (32 * REC_KIB)

/* --encoding: text in any encoding that iconv knows, as UTF-8. */
typedef struct {
    rec_source decoded;
    rec_source *source;
    const char *encoding;
    iconv_t converter;
    uint64_t line;
    size_t held; /* bytes of `in` that are not yet converted */
    char in[STEP_BYTES], out[4 * STEP_BYTES];
} transcoder;

static rec_status open_converter(const char *encoding, iconv_t *converter, rec_error *err)
{
    *converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)*converter != -1)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "unknown encoding \"%s\"", encoding);
    return rec_hint(err, "common ones are windows-1252, latin1 and UTF-16; iconv -l lists all");
}

rec_status rec_encoding_check(const char *encoding, rec_error *err)
{
    iconv_t converter;
    REC_TRY(open_converter(encoding, &converter, err));
    iconv_close(converter);
    return REC_OK;
}

static rec_status next_text(rec_source *source, rec_view *bytes, rec_error *err)
{
    transcoder *self = (transcoder *)source;
    for (;;) {
        size_t got, room = sizeof self->out;
        char *in = self->in, *out = self->out;
        REC_TRY(rec_source_read(self->source, in + self->held, sizeof self->in - self->held, &got,
                                err));
        self->held += got;
        bool ended = self->held == 0;
        /* At the end, a converter may still hold a letter back for an accent. */
        size_t result = iconv(self->converter, ended ? NULL : &in, &self->held, &out, &room);
        bool invalid = result == (size_t)-1 && (errno == EILSEQ || got == 0);
        memmove(self->in, in, self->held);
        *bytes = rec_view_of(self->out, sizeof self->out - room);
        self->line += rec_count_bytes(*bytes, '\n');
        if (bytes->size > 0 || ended)
            return REC_OK;
        if (invalid) {
            rec_error_set(err, REC_BAD_DATA, "line %" PRIu64 ": the text is not %s", self->line,
                          self->encoding);
            return rec_hint(err, "check the name given to --encoding");
        }
    }
}

static void free_transcoder(rec_source *source)
{
    transcoder *self = (transcoder *)source;
    iconv_close(self->converter);
    rec_source_free(self->source);
    free(self);
}

static rec_status transcode(rec_source **source, const char *encoding, rec_error *err)
{
    static const rec_source_ops ops = {next_text, free_transcoder};
    iconv_t converter;
    REC_TRY(open_converter(encoding, &converter, err));
    transcoder *self = rec_alloc(1, sizeof *self);
    self->decoded.ops = &ops;
    self->source = *source;
    self->encoding = encoding;
    self->converter = converter;
    self->line = 1;
    *source = &self->decoded;
    return REC_OK;
}

/* Reads until `buf` holds `size` bytes. */
static rec_status read_up_to(rec_text_rows *reader, rec_buf *buf, size_t size, rec_error *err)
{
    size_t wanted = size > buf->size && !reader->ended ? size - buf->size : 0, got;
    uint8_t *room = rec_buf_reserve(buf, wanted);
    if (wanted == 0)
        return REC_OK;
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_source_read(reader->source, room, wanted, &got, err));
    buf->size += got;
    reader->ended = got < wanted;
    return REC_OK;
}

static rec_status charge_pending(rec_text_rows *reader, rec_error *err)
{
    size_t size = reader->pending.size;
    return size > REC_USUAL_CHUNK_BYTES ? rec_charge_record(&reader->charge, size, err) : REC_OK;
}

static void drop_pending(rec_text_rows *reader)
{
    rec_buf_free(&reader->pending);
    rec_charge_free(&reader->charge);
    reader->taken = 0;
}

rec_status rec_text_rows_peek(rec_text_rows *reader, size_t size, rec_view *head, rec_error *err)
{
    assert(reader->taken == 0);
    REC_TRY(read_up_to(reader, &reader->pending, size, err));
    *head = rec_buf_view(&reader->pending);
    return charge_pending(reader, err);
}

void rec_text_rows_skip(rec_text_rows *reader, size_t size)
{
    rec_buf *pending = &reader->pending;
    reader->position.offset += size;
    reader->position.line += rec_count_bytes(rec_view_of(pending->data, size), reader->newline);
    pending->size -= size;
    memmove(pending->data, pending->data + size, pending->size);
}

rec_status rec_text_rows_start(rec_text_rows *reader, rec_source **source, rec_error *err)
{
    rec_view head;
    if (reader->rows.options.encoding)
        REC_TRY(transcode(source, reader->rows.options.encoding, err));
    reader->source = *source;
    *source = NULL;
    reader->newline = '\n';
    reader->position.line = 1;
    REC_TRY(rec_text_rows_peek(reader, 3, &head, err));
    rec_text_rows_skip(reader, head.size - rec_without_bom(head).size);
    return REC_OK;
}

rec_status rec_text_rows_sniff(rec_text_rows *reader, rec_view head, rec_error *err)
{
    if (rec_view_starts_with(head, "\xff\xfe") || rec_view_starts_with(head, "\xfe\xff")) {
        rec_error_set(err, REC_BAD_DATA, "line 1: the text is not UTF-8, but looks like UTF-16");
        return rec_hint(err, "pass --encoding UTF-16");
    }
    if (rec_view_starts_with(head, "PK\3\4") || rec_view_starts_with(head, "PAR1") ||
        memchr(head.data, 0, REC_MIN(head.size, 8))) {
        rec_error_set(err, REC_BAD_DATA, "line 1: this is not UTF-8 text");
        return rec_hint(err, "export a workbook or Parquet file as CSV, unpack a zip, or for text "
                             "pass --encoding, as in --encoding UTF-16LE");
    }
    size_t at = 0;
    while (at < head.size && head.data[at] != '\r' && head.data[at] != '\n')
        at++;
    size_t first = at;
    while (at < head.size && head.data[at] == '\r')
        at++;
    if (at > first && (at == head.size ? reader->ended : head.data[at] != '\n'))
        reader->newline = '\r';
    return REC_OK;
}

static rec_status read_more(rec_text_rows *reader, rec_row_chunk *chunk, size_t at, rec_error *err)
{
    size_t partial = chunk->bytes.size - at, limit = reader->rows.options.max_row_bytes;
    if (partial > limit) {
        rec_error_set(err, REC_LIMIT, "line %" PRIu64 ": the row is longer than the limit of %s",
                      reader->position.line, rec_size_text(limit).text);
        return rec_hint(err, "%sfor a longer row, pass a --memory of three times its size",
                        reader->long_row_hint ? reader->long_row_hint : "");
    }
    /* A long row is scanned anew after each read, so the reads must grow with it. */
    size_t size = at + REC_MIN(partial + partial / 2 + REC_PAGE_BYTES, limit + 1);
    size = REC_MAX(size, REC_CHUNK_BYTES + REC_PAGE_BYTES);
    REC_TRY(rec_row_chunk_charge(chunk, size, err));
    /* Much may be pending after a long row. Were each chunk to take it all, each would hold it. */
    size_t part = REC_MIN(size - chunk->bytes.size, reader->pending.size - reader->taken);
    if (part == 0) {
        drop_pending(reader);
        return read_up_to(reader, &chunk->bytes, size, err);
    }
    rec_buf_add(&chunk->bytes, reader->pending.data + reader->taken, part);
    reader->taken += part;
    return REC_OK;
}

static rec_status cut_rows(rec_text_rows *reader, rec_row_chunk *chunk, size_t *used,
                           rec_error *err)
{
    rec_buf *bytes = &chunk->bytes;
    for (size_t at = 0;;) {
        rec_cut cut = {0};
        bool last = reader->ended && reader->taken == reader->pending.size;
        *used = at;
        rec_view text = rec_view_from(rec_buf_view(bytes), at);
        if (text.size > 0 && reader->cut)
            REC_TRY(reader->cut(reader, text, last, &cut, err));
        else if (text.size > 0)
            rec_cut_line(text, reader->newline, last, &cut);
        if (cut.size == 0 && last)
            return reader->end && chunk->spans.count == 0 ? reader->end(reader, err) : REC_OK;
        if (cut.size == 0 && chunk->spans.count == 0 && at > 0) {
            /* Blank lines must not pile up. */
            memmove(bytes->data, bytes->data + at, bytes->size -= at);
            at = 0;
        }
        if (cut.size == 0) {
            REC_TRY(read_more(reader, chunk, at, err));
            continue;
        }
        if (cut.row.data)
            *REC_PUSH(chunk->spans) = (rec_span){(size_t)(cut.row.data - bytes->data), cut.row.size,
                                                 reader->position.line};
        reader->position.offset += cut.size;
        reader->position.line += cut.lines;
        *used = at += cut.size;
        bool full = reader->position.offset - chunk->start.offset >= REC_CHUNK_BYTES ||
                    chunk->spans.count == reader->rows.options.max_chunk_rows;
        if (full && chunk->spans.count > 0)
            return REC_OK;
    }
}

rec_status rec_text_rows_fill(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    rec_text_rows *reader = (rec_text_rows *)rows;
    size_t used;
    chunk->start = reader->position;
    rec_buf_reserve(&chunk->bytes, REC_CHUNK_BYTES + 4 * REC_PAGE_BYTES);
    REC_TRY(cut_rows(reader, chunk, &used, err));
    rec_view rest = rec_view_from(rec_buf_view(&chunk->bytes), used);
    /* If anything is still pending, all of the chunk came from there. */
    if (reader->pending.size > 0)
        reader->taken -= rest.size;
    else
        rec_buf_add(&reader->pending, rest.data, rest.size);
    return charge_pending(reader, err);
}

void rec_text_rows_seek(rec_rows *rows, rec_text_position position, rec_source **source)
{
    rec_text_rows *reader = (rec_text_rows *)rows;
    rec_source_free(reader->source);
    reader->source = *source;
    *source = NULL;
    reader->position = position;
    drop_pending(reader);
    reader->ended = false;
}

void rec_text_rows_free(rec_rows *rows)
{
    rec_text_rows *reader = (rec_text_rows *)rows;
    rec_source_free(reader->source);
    drop_pending(reader);
    free(reader);
}
