#include "ingest/csv/syntax.h"

/* The index of `byte` in text[from, to), or `to`. */
static size_t find(rec_view text, size_t from, size_t to, uint8_t byte)
{
    const uint8_t *at = memchr(text.data + from, byte, to - from);
    return at ? (size_t)(at - text.data) : to;
}

/* Whether the byte at `at`, inside quotes, only says that the next one is text. */
static bool escapes_next(const rec_csv_syntax *syntax, rec_view text, size_t at)
{
    uint8_t byte = text.data[at];
    if (at + 1 == text.size || (byte != '"' && (byte != syntax->escape || byte == 0)))
        return false;
    return text.data[at + 1] == '"' || text.data[at + 1] == byte;
}

static size_t closing_quote_among_escapes(const rec_csv_syntax *syntax, rec_view text, size_t open,
                                          bool *escaped)
{
    size_t at = open + 1;
    for (; at < text.size; at++) {
        if (escapes_next(syntax, text, at)) {
            *escaped = true;
            at++;
        } else if (text.data[at] == '"') {
            break;
        }
    }
    return at;
}

/* The index of the quote that closes the one at `open`, or the size. */
static size_t closing_quote(const rec_csv_syntax *syntax, rec_view text, size_t open, bool *escaped)
{
    if (syntax->escape)
        return closing_quote_among_escapes(syntax, text, open, escaped);
    size_t at = find(text, open + 1, text.size, '"');
    while (at + 1 < text.size && text.data[at + 1] == '"') {
        *escaped = true;
        at = find(text, at + 2, text.size, '"');
    }
    return at;
}

static bool starts_cell(const rec_csv_syntax *syntax, rec_view text, size_t at)
{
    while (at > 0 && text.data[at - 1] == ' ')
        at--;
    return at == 0 || text.data[at - 1] == syntax->delimiter;
}

void rec_csv_cut(const rec_csv_syntax *syntax, rec_view text, bool last, rec_cut *cut)
{
    size_t first = find(text, 0, text.size, syntax->newline), end = first;
    for (size_t at = 0; syntax->quotes && (at = find(text, at, end, '"')) < end; at++) {
        bool escaped;
        if (!starts_cell(syntax, text, at))
            continue;
        at = closing_quote(syntax, text, at, &escaped);
        if (at == text.size)
            return;
        if (at > end)
            end = find(text, at, text.size, syntax->newline);
    }
    if (end == text.size && !last)
        return;
    cut->size = REC_MIN(end + 1, text.size);
    cut->lines = end == first ? end < text.size
                              : rec_count_bytes(rec_view_of(text.data, cut->size), syntax->newline);
    while (end > 0 && text.data[end - 1] == '\r')
        end--;
    cut->row = rec_view_of(text.data, end);
}

static size_t skip_spaces(rec_view text, size_t at)
{
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at;
}

bool rec_csv_next_cell(const rec_csv_syntax *syntax, rec_view *rest, rec_cell *cell)
{
    rec_view text = *rest;
    size_t open = skip_spaces(text, 0), end;
    *cell = (rec_cell){.quoted = syntax->quotes && open < text.size && text.data[open] == '"'};
    if (cell->quoted) {
        size_t close = closing_quote(syntax, text, open, &cell->escaped);
        cell->text = rec_view_of(text.data + open + 1, close - open - 1);
        end = skip_spaces(text, close + 1);
        if (end > text.size || (end < text.size && text.data[end] != syntax->delimiter))
            return false;
    } else {
        end = find(text, 0, text.size, syntax->delimiter);
        cell->text = rec_view_of(text.data, end);
    }
    *rest = end < text.size ? rec_view_from(text, end + 1) : (rec_view){0};
    return true;
}

rec_view rec_cell_unescape(const rec_csv_syntax *syntax, rec_cell cell, uint8_t *to)
{
    size_t size = 0;
    for (size_t at = 0; at < cell.text.size; at++) {
        at += cell.escaped && escapes_next(syntax, cell.text, at);
        to[size++] = cell.text.data[at];
    }
    return rec_view_of(to, size);
}

bool rec_csv_is_blank(const rec_csv_syntax *syntax, rec_view row)
{
    /* A lone "" is how a table of one column writes a missing value. */
    if (row.size == 2 && row.data[0] == '"')
        return false;
    for (rec_cell cell; row.data;)
        if (!rec_csv_next_cell(syntax, &row, &cell) || rec_view_trim(cell.text).size > 0)
            return false;
    return true;
}

size_t rec_count_words(rec_view text)
{
    size_t words = 0;
    for (size_t i = 0; i < text.size; i++)
        words += text.data[i] != ' ' && (i == 0 || text.data[i - 1] == ' ');
    return words;
}
