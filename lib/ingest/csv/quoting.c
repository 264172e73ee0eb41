#include "ingest/csv/quoting.h"

#include <ctype.h>
#include <stdlib.h>

#define SPARK_HINT                                                                                 \
    "if a backslash escapes quotes in this file, as Spark writes it, pass --escape '\\'"

typedef struct {
    bool bare_number, bare_text, needless_quotes;
} quoting_habits;

static bool needs_quotes(const rec_csv_syntax *syntax, rec_cell cell)
{
    rec_view text = cell.text;
    return text.size == 0 || cell.escaped || rec_view_trim(text).size < text.size ||
           memchr(text.data, syntax->delimiter, text.size) || memchr(text.data, '\n', text.size) ||
           memchr(text.data, '\r', text.size);
}

static void observe_row(const rec_csv_layout *layout, rec_view row, quoting_habits *habits,
                        bool *only_quoted)
{
    rec_cell cell;
    for (size_t i = 0;
         i < layout->names.count && row.data && rec_csv_next_cell(&layout->syntax, &row, &cell);
         i++) {
        rec_view text = rec_view_trim(cell.text);
        habits->needless_quotes |= cell.quoted && !needs_quotes(&layout->syntax, cell);
        if (cell.quoted || text.size == 0)
            continue;
        uint32_t forms = rec_value_of_cell(text, layout->decimal).forms;
        if (forms & (REC_FORM_INT | REC_FORM_FLOAT)) {
            habits->bare_number = true;
            only_quoted[i] = false;
        }
        /* Such writers leave dates and times bare too. */
        habits->bare_text |= (forms & REC_FORM_WORDS) && !isdigit(text.data[0]);
    }
}

bool *rec_csv_find_quoted_text(const rec_csv_layout *layout, const rec_view *rows, size_t count)
{
    quoting_habits habits = {0};
    bool *only_quoted = rec_alloc(layout->names.count + 1, sizeof *only_quoted);
    for (size_t i = 0; i < layout->names.count; i++)
        only_quoted[i] = true;
    for (size_t i = 0; i < count; i++)
        if (!rec_view_equal(rec_without_bom(rows[i]), rec_buf_view(&layout->header)))
            observe_row(layout, rows[i], &habits, only_quoted);
    if (habits.bare_number && habits.needless_quotes && !habits.bare_text)
        return only_quoted;
    free(only_quoted);
    return NULL;
}

static bool has_escaped_quote(rec_view text, uint8_t escape)
{
    return memmem(text.data, text.size, (uint8_t[]){escape, '"'}, 2);
}

rec_status rec_csv_hint_at_escape(const rec_csv_syntax *syntax, rec_view text, rec_error *err)
{
    return !syntax->escape && has_escaped_quote(text, '\\') ? rec_hint(err, SPARK_HINT)
                                                            : err->status;
}

bool rec_csv_keeps_escapes(const rec_csv_syntax *syntax, rec_view text)
{
    if (syntax->quotes)
        return syntax->escape && has_escaped_quote(text, syntax->escape);
    if (text.size == 0 || text.data[0] != '"')
        return false;
    rec_csv_syntax spark = {syntax->delimiter, syntax->newline, true, '\\'};
    rec_view rest = text;
    rec_cell cell;
    return rec_csv_next_cell(&spark, &rest, &cell) && has_escaped_quote(cell.text, '\\');
}

rec_status rec_csv_refuse_escapes(const rec_csv_syntax *syntax, rec_view text, rec_error *err)
{
    if (syntax->quotes) {
        rec_error_set(err, REC_BAD_DATA, "`%s` has an escaped quote, but no quotes round it",
                      rec_excerpt(text).text);
        return rec_hint(err, "--escape applies only inside quotes; export the table with quotes "
                             "round its text");
    }
    rec_error_set(err, REC_BAD_DATA, "cannot tell whether the backslashes in `%s` are text",
                  rec_excerpt(text).text);
    return rec_hint(err, SPARK_HINT " in place of --no-quotes; else add --escape none");
}
