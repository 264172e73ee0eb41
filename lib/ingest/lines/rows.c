/* --from lines: each line, an empty one too, is a payload. */
#include "ingest/text_rows.h"

static rec_status parse_line(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err)
{
    (void)rows;
    (void)err;
    row->opaque = true;
    row->source = row->identity = bytes;
    return REC_OK;
}

static rec_status open_lines(rec_source **source, const rec_rows_options *options, rec_rows **rows,
                             rec_error *err)
{
    static const rec_rows_ops ops = {
        .fill = rec_text_rows_fill,
        .parse = parse_line,
        .seek = rec_text_rows_seek,
        .free = rec_text_rows_free,
    };
    rec_text_rows *lines = rec_alloc(1, sizeof *lines);
    *lines = (rec_text_rows){.rows = {&ops, *options}};
    *rows = &lines->rows;
    return rec_text_rows_start(lines, source, err);
}

const rec_source_format rec_lines_format = {"lines", {NULL}, REC_FORMAT_TEXT, open_lines};
