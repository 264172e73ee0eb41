#include "ingest/csv/layout.h"

#include "ingest/csv/header.h"
#include "ingest/csv/quoting.h"

#include <inttypes.h>
#include <stdlib.h>

#define HEAD_BYTES (64 * REC_KIB)
#define SAMPLE_ROWS 64
#define MAX_TITLE_ROWS 16

typedef struct {
    rec_view text;
    size_t start, end; /* in the head */
    size_t width, filled;
    bool first_filled, blank_follows;
} sampled_row;

/* The first rows that are not blank, as one delimiter would have them. */
typedef struct {
    rec_csv_syntax syntax;
    sampled_row rows[SAMPLE_ROWS];
    size_t count;
    size_t width;  /* that most rows have */
    size_t header; /* the first row that is no title */
    long score;
} sample;

/* Whether a single column is really several, with spaces between them. */
static bool looks_spaced(const rec_csv_layout *layout, const rec_view *rows, size_t count)
{
    size_t words = rec_count_words(rec_buf_view(&layout->header));
    bool alike = layout->names.count == 1 && words > 1 && count > 0;
    for (size_t i = 0; i < count && alike; i++)
        alike = rec_count_words(rows[i]) == words;
    return alike;
}

bool rec_csv_may_hide_rows(const rec_csv_layout *layout, rec_view row)
{
    size_t cells = 1;
    for (size_t at = 0; at <= row.size; at++) {
        if (at < row.size && row.data[at] != layout->syntax.newline) {
            cells += row.data[at] == layout->syntax.delimiter;
            continue;
        }
        if (cells != layout->names.count)
            return false;
        cells = 1;
    }
    return layout->names.count > 1;
}

static void measure_row(const rec_csv_syntax *syntax, sampled_row *row)
{
    rec_cell cell;
    for (rec_view rest = row->text; rest.data && rec_csv_next_cell(syntax, &rest, &cell);) {
        bool filled = rec_view_trim(cell.text).size > 0;
        row->first_filled |= filled && row->width == 0;
        row->filled += filled;
        row->width++;
    }
}

static size_t count_width(const sample *table, size_t from, size_t width)
{
    size_t count = 0;
    for (size_t i = from; i < table->count; i++)
        count += table->rows[i].width == width;
    return count;
}

static bool is_title(const sample *table, const sampled_row *row)
{
    /* pandas heads a table of one column with `,name`. */
    if (row->filled == 1)
        return row->first_filled || row->width > 2;
    return row->filled < table->width && row->width < table->width && row->blank_follows;
}

static void take_sample(rec_view head, bool last, bool has_title, sample *table)
{
    for (size_t at = 0; at < head.size && table->count < SAMPLE_ROWS;) {
        rec_cut cut = {0};
        rec_csv_cut(&table->syntax, rec_view_from(head, at), last, &cut);
        if (cut.size == 0)
            break;
        if (!rec_csv_is_blank(&table->syntax, cut.row)) {
            table->rows[table->count] =
                (sampled_row){.text = cut.row, .start = at, .end = at + cut.size};
            measure_row(&table->syntax, &table->rows[table->count++]);
        } else if (table->count > 0) {
            table->rows[table->count - 1].blank_follows = true;
        }
        at += cut.size;
    }
    for (size_t i = 0, most = 0; i < table->count; i++) {
        size_t width = table->rows[i].width, count = count_width(table, 0, width);
        /* The first row counts double: rows that are cut short must not outvote their header. */
        count += i == 0 && width > 1;
        if (count > most || (count == most && width > table->width)) {
            most = count;
            table->width = width;
        }
    }
    size_t header = 0;
    while (has_title && table->width > 1 && header < table->count &&
           is_title(table, &table->rows[header]))
        header++;
    table->header = header + 1 < table->count && header <= MAX_TITLE_ROWS ? header : 0;
    size_t width = table->count ? table->rows[table->header].width : 0;
    size_t matching = count_width(table, table->header, width);
    size_t others = table->count - table->header - matching;
    table->score = width > 1 ? SAMPLE_ROWS + (long)matching - (long)others : 0;
}

static rec_status choose_delimiter(const rec_text_rows *reader, rec_view head, char fixed,
                                   sample *best, rec_error *err)
{
    const rec_rows_options *options = &reader->rows.options;
    bool has_title = options->skip_lines == REC_UNKNOWN && !options->no_header;
    bool expects_tabs = options->traits & REC_FORMAT_TABS;
    char only[] = {fixed, 0};
    const char *candidates = fixed ? only : expects_tabs ? "\t,;|" : ",;\t|";
    char rival = 0;
    for (const char *at = candidates; *at; at++) {
        sample table = {.syntax = {(uint8_t)*at, reader->newline, !options->no_quotes,
                                   (uint8_t)options->escape}};
        take_sample(head, reader->ended, has_title, &table);
        /* Where tabs are expected, another delimiter must split the very first row. */
        if (expects_tabs && at > candidates && table.header > 0)
            continue;
        if (at == candidates || table.score > best->score) {
            *best = table;
            rival = 0;
        } else if (table.score == best->score && table.score > 0) {
            rival = *at;
        }
        if (expects_tabs && at == candidates && (table.score > 0 || options->no_header))
            break;
    }
    if (!rival)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "cannot tell whether '%c' or '%c' separates the cells",
                  best->syntax.delimiter, rival);
    return rec_hint(err, "name the right one with --delimiter");
}

static rec_status skip_lines(rec_text_rows *reader, uint64_t count, rec_error *err)
{
    while (count > 0) {
        rec_view head;
        REC_TRY(rec_text_rows_peek(reader, HEAD_BYTES, &head, err));
        size_t at = 0;
        for (; at < head.size && count > 0; at++)
            count -= head.data[at] == reader->newline;
        if (at == 0)
            break;
        rec_text_rows_skip(reader, at);
    }
    return REC_OK;
}

/* Excel's way to name the delimiter is a first line such as `sep=;`. */
static char read_sep_line(rec_text_rows *reader, rec_view head)
{
    rec_cut cut = {0};
    rec_cut_line(head, reader->newline, false, &cut);
    if (cut.row.size != 5 || memcmp(cut.row.data, "sep=", 4) != 0 ||
        !strchr(",;\t|", cut.row.data[4]))
        return 0;
    char delimiter = (char)cut.row.data[4];
    rec_text_rows_skip(reader, cut.size);
    return delimiter;
}

static rec_status find_table(rec_text_rows *reader, sample *table, rec_view *head, rec_error *err)
{
    const rec_rows_options *options = &reader->rows.options;
    char delimiter = options->delimiter;
    REC_TRY(rec_text_rows_peek(reader, HEAD_BYTES, head, err));
    REC_TRY(rec_text_rows_sniff(reader, *head, err));
    if (options->skip_lines != REC_UNKNOWN) {
        REC_TRY(skip_lines(reader, options->skip_lines, err));
    } else {
        char named = read_sep_line(reader, *head);
        delimiter = (char)(delimiter ? delimiter : named);
    }
    for (size_t size = HEAD_BYTES;; size = REC_MIN(4 * size, options->max_row_bytes + 1)) {
        rec_error tie = {0};
        REC_TRY(rec_text_rows_peek(reader, size, head, err));
        rec_status status = choose_delimiter(reader, *head, delimiter, table, &tie);
        /* Without its first row the table has no columns, so that may be as long as any row. */
        size_t enough = table->count == 0 ? options->max_row_bytes : options->max_row_bytes / 4;
        if (table->count > table->header + 1 || reader->ended || size > enough)
            return status == REC_OK ? REC_OK : rec_error_copy(err, &tie);
    }
}

static rec_status check_names(const rec_strings *names, rec_error *err)
{
    rec_names seen = {0};
    rec_status status = names->count > REC_MAX_KEYS ? rec_fail_too_many_keys(err) : REC_OK;
    for (size_t i = 0; i < names->count && status == REC_OK; i++) {
        size_t before = seen.count;
        if (names->items[i][0] && rec_names_add(&seen, rec_view_text(names->items[i])) < before) {
            rec_error_set(err, REC_BAD_DATA, "two columns are named \"%s\"", names->items[i]);
            status = rec_hint(err, "name the columns with --columns, and add --no-header if the "
                                   "table has none");
        }
    }
    rec_names_free(&seen);
    return status;
}

static rec_status read_names(const rec_csv_syntax *syntax, rec_view row, rec_csv_layout *layout,
                             rec_error *err)
{
    size_t unpadded = 0;
    REC_TRY(rec_require_text(row, err));
    rec_strings_free(&layout->names);
    for (rec_cell cell; row.data && layout->names.count <= REC_MAX_KEYS;) {
        if (!rec_csv_next_cell(syntax, &row, &cell)) {
            rec_error_set(err, REC_BAD_DATA, "text follows the closing quote of a column's name");
            return rec_csv_hint_at_escape(syntax, row, err);
        }
        uint8_t *room = rec_alloc(cell.text.size + 1, 1);
        rec_view name = rec_view_trim(rec_cell_unescape(syntax, cell, room));
        unpadded += layout->names.count > 0 && (cell.quoted || name.size == cell.text.size);
        rec_strings_take(&layout->names, rec_strndup((const char *)name.data, name.size));
        free(room);
    }
    layout->padded = unpadded + 1 < layout->names.count;
    return REC_OK;
}

static size_t list_rows(const sample *table, size_t from, rec_view rows[SAMPLE_ROWS])
{
    size_t count = 0;
    for (size_t i = from; i < table->count; i++)
        rows[count++] = table->rows[i].text;
    return count;
}

static rec_status doubt_header(const rec_rows_options *options, const sample *table,
                               const rec_csv_layout *layout, rec_error *err)
{
    rec_view rows[SAMPLE_ROWS];
    size_t count = list_rows(table, table->header + 1, rows);
    if (options->skip_lines == REC_UNKNOWN)
        REC_TRY(rec_csv_refuse_data_as_header(layout, rows, count, err));
    if (!options->delimiter && looks_spaced(layout, rows, count))
        rec_log(options->observer, REC_LOG_WARNING,
                "%s: the table has one column, \"%s\"; if spaces are meant to separate its cells, "
                "turn them into tabs, as tr -s ' ' '\\t' does",
                options->name, layout->names.items[0]);
    return REC_OK;
}

static rec_status name_columns(const rec_rows_options *options, const sample *table,
                               rec_csv_layout *layout, rec_error *err)
{
    const sampled_row *first = &table->rows[table->header];
    if (!options->no_header) {
        rec_buf_add(&layout->header, first->text.data, first->text.size);
        REC_TRY(read_names(&layout->syntax, first->text, layout, err));
        REC_TRY(doubt_header(options, table, layout, err));
    }
    if (options->columns) {
        bool padded = layout->padded;
        REC_TRY(read_names(&(rec_csv_syntax){',', '\n', true, 0}, rec_view_text(options->columns),
                           layout, err));
        layout->padded = padded;
        if (layout->names.count != first->width)
            return rec_fail(err, REC_BAD_DATA, "the table has %zu columns, but --columns names %zu",
                            first->width, layout->names.count);
    } else if (options->no_header) {
        for (size_t i = 0; i < first->width && i <= REC_MAX_KEYS; i++)
            rec_strings_take(&layout->names, rec_format("column%zu", i + 1));
    } else if (layout->names.count > 0 && !layout->names.items[0][0]) {
        /* The index that pandas and R write. */
        free(layout->names.items[0]);
        layout->names.items[0] = rec_strdup("column1");
    }
    return check_names(&layout->names, err);
}

static uint64_t line_of(const rec_text_rows *reader, rec_view head, const sampled_row *row)
{
    return reader->position.line +
           rec_count_bytes(rec_view_of(head.data, row->start), reader->newline);
}

static rec_status pass_title(rec_text_rows *reader, rec_view head, const sample *table,
                             rec_error *err)
{
    const rec_rows_options *options = &reader->rows.options;
    const sampled_row *title = &table->rows[table->header - 1];
    rec_short_text text = rec_excerpt(table->rows[0].text);
    if (table->width == 2 && title->width == 1 && !title->blank_follows) {
        rec_error_set(err, REC_BAD_DATA,
                      "line %" PRIu64 ": cannot tell whether `%s` is a title, or the header of a "
                      "single column",
                      line_of(reader, head, &table->rows[0]), text.text);
        return rec_hint(err,
                        "for a title, pass --skip-lines %" PRIu64
                        "; for one column with commas in it, "
                        "such as decimal ones, pass --delimiter ';'",
                        line_of(reader, head, &table->rows[table->header]) - 1);
    }
    rec_log(options->observer, REC_LOG_NOTE,
            "%s: taking `%s` for a title and `%s` for the header; "
            "--skip-lines overrides that",
            options->name, text.text, rec_excerpt(table->rows[table->header].text).text);
    return REC_OK;
}

/* Moves the header below a title that has as many cells. */
static rec_status pass_wide_title(const rec_text_rows *reader, rec_view head,
                                  const rec_csv_layout *layout, sample *table, rec_error *err)
{
    rec_view rows[SAMPLE_ROWS];
    bool sure;
    size_t count = list_rows(table, table->header, rows);
    size_t later = rec_csv_find_later_header(layout, &reader->rows.options, rows, count, &sure);
    if (later == 0 || sure) {
        table->header += later;
        return REC_OK;
    }
    uint64_t upper = line_of(reader, head, &table->rows[table->header]);
    uint64_t lower = line_of(reader, head, &table->rows[table->header + later]);
    rec_error_set(err, REC_BAD_DATA,
                  "line %" PRIu64
                  ": cannot tell whether `%s` is the header, or `%s` in line %" PRIu64,
                  lower, rec_excerpt(rows[later]).text, rec_excerpt(rows[0]).text, upper);
    return rec_hint(err,
                    "if it is, pass --skip-lines %" PRIu64 "; if it is data, --skip-lines %" PRIu64
                    "; if it is neither, as with units, --skip-lines %" PRIu64 " and the names "
                    "with --columns",
                    lower - 1, upper - 1, lower - 1);
}

rec_status rec_csv_layout_read(rec_text_rows *reader, rec_csv_layout *layout, rec_error *err)
{
    const rec_rows_options *options = &reader->rows.options;
    sample table = {0};
    rec_view head;
    REC_TRY(find_table(reader, &table, &head, err));
    layout->syntax = table.syntax;
    layout->decimal = options->decimal == '.'         ? REC_DECIMAL_POINT
                      : options->decimal == ','       ? REC_DECIMAL_COMMA
                      : table.syntax.delimiter == ';' ? REC_DECIMAL_EITHER
                                                      : REC_DECIMAL_PLAIN;
    /* With no whole row here, the cutter meets the end, an open quote or the limit. */
    if (table.count == 0)
        return REC_OK;
    if (options->skip_lines == REC_UNKNOWN && !options->no_header)
        REC_TRY(pass_wide_title(reader, head, layout, &table, err));
    const sampled_row *first = &table.rows[table.header];
    if ((options->traits & REC_FORMAT_TABS) && !options->delimiter &&
        table.syntax.delimiter != '\t')
        rec_log(options->observer, REC_LOG_NOTE,
                "%s: it has no tabs, so '%c' is taken to separate its cells; --delimiter overrides "
                "that",
                options->name, table.syntax.delimiter);
    if (table.header > 0)
        REC_TRY(pass_title(reader, head, &table, err));
    if (name_columns(options, &table, layout, err) != REC_OK)
        return rec_error_prefix(err, "line %" PRIu64, line_of(reader, head, first));
    rec_view rows[SAMPLE_ROWS];
    size_t count = list_rows(&table, table.header + !options->no_header, rows);
    layout->quotes_mean_text = rec_csv_find_quoted_text(layout, rows, count);
    rec_text_rows_skip(reader, options->no_header ? first->start : first->end);
    return REC_OK;
}

void rec_csv_layout_free(rec_csv_layout *layout)
{
    rec_strings_free(&layout->names);
    rec_buf_free(&layout->header);
    free(layout->quotes_mean_text);
}
