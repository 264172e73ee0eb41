#include "ingest/text_rows.h"

#include "base/cancel.h"
#include "example/value_text.h"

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

/* Reads until `buf` holds `size` bytes. */
static rec_status read_up_to(rec_text_rows *text_rows, rec_buf *buf, size_t size, rec_error *err)
{
    size_t wanted = size > buf->size && !text_rows->ended ? size - buf->size : 0, got;
    uint8_t *room = rec_buf_reserve(buf, wanted);
    if (wanted == 0)
        return REC_OK;
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_source_read(text_rows->source, room, wanted, &got, err));
    buf->size += got;
    text_rows->ended = got < wanted;
    return REC_OK;
}

rec_status rec_text_rows_peek(rec_text_rows *text_rows, size_t size, rec_view *head, rec_error *err)
{
    REC_TRY(read_up_to(text_rows, &text_rows->pending, size, err));
    *head = rec_buf_view(&text_rows->pending);
    return REC_OK;
}

void rec_text_rows_skip(rec_text_rows *text_rows, size_t size)
{
    rec_buf *pending = &text_rows->pending;
    text_rows->position.offset += size;
    text_rows->position.line +=
        rec_count_bytes(rec_view_of(pending->data, size), text_rows->newline);
    pending->size -= size;
    memmove(pending->data, pending->data + size, pending->size);
}

rec_status rec_text_rows_start(rec_text_rows *text_rows, rec_source **source, rec_error *err)
{
    rec_view head;
    text_rows->source = *source;
    *source = NULL;
    text_rows->newline = '\n';
    text_rows->position.line = 1;
    REC_TRY(rec_text_rows_peek(text_rows, 3, &head, err));
    rec_text_rows_skip(text_rows, head.size - rec_without_bom(head).size);
    return REC_OK;
}

rec_status rec_text_rows_sniff(rec_text_rows *text_rows, rec_view head, rec_error *err)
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
    if (at > first && (at == head.size ? text_rows->ended : head.data[at] != '\n'))
        text_rows->newline = '\r';
    return REC_OK;
}

static rec_status read_more(rec_text_rows *text_rows, rec_buf *bytes, size_t at, rec_error *err)
{
    size_t partial = bytes->size - at, limit = text_rows->rows.options.max_row_bytes;
    if (partial > limit) {
        rec_error_set(err, REC_LIMIT, "line %" PRIu64 ": the row is longer than the limit of %s",
                      text_rows->position.line, rec_size_text(limit).text);
        return rec_hint(err, "%sthe limit follows --memory, up to 2 GiB",
                        text_rows->long_row_hint ? text_rows->long_row_hint : "");
    }
    /* A long row is scanned anew after each read, so the reads must grow with it. */
    size_t wanted = REC_MIN(partial + partial / 2 + REC_PAGE_BYTES, limit + 1);
    return read_up_to(text_rows, bytes, REC_MAX(at + wanted, REC_CHUNK_BYTES + REC_PAGE_BYTES),
                      err);
}

static rec_status cut_rows(rec_text_rows *text_rows, rec_row_chunk *chunk, size_t *used,
                           rec_error *err)
{
    rec_buf *bytes = &chunk->bytes;
    for (size_t at = 0;;) {
        rec_cut cut = {0};
        *used = at;
        if (at < bytes->size)
            REC_TRY(text_rows->cut(text_rows, rec_view_from(rec_buf_view(bytes), at),
                                   text_rows->ended, &cut, err));
        if (cut.size == 0 && text_rows->ended)
            return text_rows->end && chunk->spans.count == 0 ? text_rows->end(text_rows, err)
                                                             : REC_OK;
        if (cut.size == 0 && chunk->spans.count == 0 && at > 0) {
            /* Blank lines must not pile up. */
            memmove(bytes->data, bytes->data + at, bytes->size -= at);
            at = 0;
        }
        if (cut.size == 0) {
            REC_TRY(read_more(text_rows, bytes, at, err));
            continue;
        }
        if (cut.row.data)
            *REC_PUSH(chunk->spans) = (rec_span){(size_t)(cut.row.data - bytes->data), cut.row.size,
                                                 text_rows->position.line};
        text_rows->position.offset += cut.size;
        text_rows->position.line += cut.lines;
        *used = at += cut.size;
        bool full = text_rows->position.offset - chunk->start.offset >= REC_CHUNK_BYTES ||
                    chunk->spans.count == text_rows->rows.options.max_chunk_rows;
        if (full && chunk->spans.count > 0)
            return REC_OK;
    }
}

rec_status rec_text_rows_fill(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    rec_text_rows *text_rows = (rec_text_rows *)rows;
    rec_buf *pending = &text_rows->pending;
    size_t used;
    chunk->start = text_rows->position;
    rec_buf_reserve(&chunk->bytes, REC_CHUNK_BYTES + 4 * REC_PAGE_BYTES);
    rec_buf_add(&chunk->bytes, pending->data, pending->size);
    pending->size = 0;
    REC_TRY(cut_rows(text_rows, chunk, &used, err));
    rec_buf_add(pending, chunk->bytes.data + used, chunk->bytes.size - used);
    return REC_OK;
}

void rec_text_rows_seek(rec_rows *rows, rec_text_position position, rec_source **source)
{
    rec_text_rows *text_rows = (rec_text_rows *)rows;
    rec_source_free(text_rows->source);
    text_rows->source = *source;
    *source = NULL;
    text_rows->position = position;
    text_rows->pending.size = 0;
    text_rows->ended = false;
}

void rec_text_rows_free(rec_rows *rows)
{
    rec_text_rows *text_rows = (rec_text_rows *)rows;
    rec_source_free(text_rows->source);
    rec_buf_free(&text_rows->pending);
    free(text_rows);
}
