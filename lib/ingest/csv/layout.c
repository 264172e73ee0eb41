#include "ingest/csv/layout.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define LONGEST_EXTENSION 5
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

static rec_datum value_of_name(const char *name)
{
    return rec_value_of_cell(rec_view_text(name), REC_DECIMAL_EITHER);
}

/* Years may head columns, and so may rising numbers, as pandas writes them; but not the first. */
static const char *find_numeric_name(const rec_strings *names)
{
    const char *odd = NULL;
    size_t integers = 0;
    int64_t last = 0;
    bool rising = true;
    for (size_t i = 0; i < names->count; i++) {
        rec_datum value = value_of_name(names->items[i]);
        if (((value.forms & REC_FORM_FLOAT) && strpbrk(names->items[i], ".,")) ||
            (i == 0 && (value.forms & (REC_FORM_INT | REC_FORM_CODE))))
            return names->items[i];
        if (!(value.forms & REC_FORM_INT))
            continue;
        rising &= integers++ == 0 || value.integer > last;
        last = value.integer;
        if (!odd && (last < 1800 || last > 2200))
            odd = names->items[i];
    }
    return rising && integers > 1 ? NULL : odd;
}

/* img1 and img20, or two dates. */
static bool differs_only_in_digits(rec_view a, rec_view b)
{
    size_t i = 0, j = 0;
    bool digits = false;
    while (i < a.size && j < b.size) {
        if (isdigit(a.data[i]) && isdigit(b.data[j])) {
            digits = true;
            while (i < a.size && isdigit(a.data[i]))
                i++;
            while (j < b.size && isdigit(b.data[j]))
                j++;
        } else if (a.data[i++] != b.data[j++]) {
            return false;
        }
    }
    return digits && i == a.size && j == b.size;
}

static bool shares_extension(const char *name, rec_view cell)
{
    const char *dot = strrchr(name, '.');
    size_t size = dot ? strlen(dot) : 0;
    return size > 2 && size <= LONGEST_EXTENSION && isalpha((uint8_t)dot[1]) && cell.size > size &&
           memcmp(cell.data + cell.size - size, dot, size) == 0;
}

typedef struct {
    size_t equal, alike;
} likeness;

static void compare_row(const rec_csv_layout *layout, rec_view row, likeness *columns)
{
    rec_cell cell;
    for (size_t i = 0;
         i < layout->names.count && row.data && rec_csv_next_cell(&layout->syntax, &row, &cell);
         i++) {
        const char *name = layout->names.items[i];
        rec_view text = rec_view_trim(cell.text);
        columns[i].equal += rec_view_equal(text, rec_view_text(name));
        columns[i].alike +=
            differs_only_in_digits(rec_view_text(name), text) || shares_extension(name, text);
    }
}

/* A name that recurs below it as a class would, or that is made like most cells there. */
static const char *find_name_like_cells(const rec_csv_layout *layout, const rec_view *rows,
                                        size_t count)
{
    likeness *columns = rec_alloc(layout->names.count, sizeof *columns);
    const char *found = NULL;
    for (size_t i = 0; i < count; i++)
        if (!rec_view_equal(rec_without_bom(rows[i]), rec_buf_view(&layout->header)))
            compare_row(layout, rows[i], columns);
    for (size_t i = 0; i < layout->names.count && !found; i++) {
        const char *name = layout->names.items[i];
        if (name[0] && !(value_of_name(name).forms & REC_FORM_INT) &&
            (5 * columns[i].equal > count || 2 * columns[i].alike > count))
            found = name;
    }
    free(columns);
    return found;
}

/* `rows` are the first ones below the header. */
static rec_status refuse_data_as_header(const rec_csv_layout *layout, const rec_view *rows,
                                        size_t count, rec_error *err)
{
    const char *name = find_numeric_name(&layout->names);
    if (!name)
        name = find_name_like_cells(layout, rows, count);
    if (!name)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "the header looks like data: it names a column \"%s\"", name);
    return rec_hint(err, "pass --no-header if it is; else say how many lines lie above the "
                         "header with --skip-lines, even if that is 0");
}

static size_t count_words(rec_view text)
{
    size_t words = 0;
    for (size_t i = 0; i < text.size; i++)
        words += text.data[i] != ' ' && (i == 0 || text.data[i - 1] == ' ');
    return words;
}

/* Whether a single column is really several, with spaces between them. */
static bool looks_spaced(const rec_csv_layout *layout, const rec_view *rows, size_t count)
{
    size_t words = count_words(rec_buf_view(&layout->header));
    bool alike = layout->names.count == 1 && words > 1 && count > 0;
    for (size_t i = 0; i < count && alike; i++)
        alike = count_words(rows[i]) == words;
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
        sample table = {.syntax = {(uint8_t)*at, reader->newline, !options->no_quotes}};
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
        if (!rec_csv_next_cell(syntax, &row, &cell))
            return rec_fail(err, REC_BAD_DATA, "text follows the closing quote of a column's name");
        uint8_t *room = rec_alloc(cell.text.size + 1, 1);
        rec_view name = rec_view_trim(rec_cell_unescape(cell, room));
        unpadded += layout->names.count > 0 && (cell.quoted || name.size == cell.text.size);
        rec_strings_take(&layout->names, rec_strndup((const char *)name.data, name.size));
        free(room);
    }
    layout->padded = unpadded + 1 < layout->names.count;
    return REC_OK;
}

static rec_status doubt_header(const rec_rows_options *options, const sample *table,
                               const rec_csv_layout *layout, rec_error *err)
{
    rec_view rows[SAMPLE_ROWS];
    size_t count = 0;
    for (size_t i = table->header + 1; i < table->count; i++)
        rows[count++] = table->rows[i].text;
    if (options->skip_lines == REC_UNKNOWN)
        REC_TRY(refuse_data_as_header(layout, rows, count, err));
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
        REC_TRY(read_names(&(rec_csv_syntax){',', '\n', true}, rec_view_text(options->columns),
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

static rec_status pass_title(rec_text_rows *reader, const sample *table, rec_error *err)
{
    const rec_rows_options *options = &reader->rows.options;
    const sampled_row *title = &table->rows[table->header - 1];
    rec_short_text text = rec_excerpt(table->rows[0].text);
    if (table->width == 2 && title->width == 1 && !title->blank_follows) {
        rec_error_set(err, REC_BAD_DATA,
                      "cannot tell whether `%s` is a title, or the header of a "
                      "single column",
                      text.text);
        return rec_hint(err, "for a title, pass --skip-lines 1; for one column with commas in it, "
                             "such as decimal ones, pass --delimiter ';'");
    }
    rec_log(options->observer, REC_LOG_NOTE,
            "%s: taking `%s` for a title and `%s` for the header; "
            "--skip-lines overrides that",
            options->name, text.text, rec_excerpt(table->rows[table->header].text).text);
    return REC_OK;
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
    const sampled_row *first = &table.rows[table.header];
    if ((options->traits & REC_FORMAT_TABS) && !options->delimiter &&
        table.syntax.delimiter != '\t')
        rec_log(options->observer, REC_LOG_NOTE,
                "%s: it has no tabs, so '%c' is taken to separate its cells; --delimiter overrides "
                "that",
                options->name, table.syntax.delimiter);
    if (table.header > 0)
        REC_TRY(pass_title(reader, &table, err));
    if (name_columns(options, &table, layout, err) != REC_OK)
        return rec_error_prefix(
            err, "line %" PRIu64,
            reader->position.line +
                rec_count_bytes(rec_view_of(head.data, first->start), reader->newline));
    rec_text_rows_skip(reader, options->no_header ? first->start : first->end);
    return REC_OK;
}

void rec_csv_layout_free(rec_csv_layout *layout)
{
    rec_strings_free(&layout->names);
    rec_buf_free(&layout->header);
}
