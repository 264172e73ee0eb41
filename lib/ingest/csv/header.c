#include "ingest/csv/header.h"

#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#define LONGEST_EXTENSION 5
/* Columns past these are not looked at for prose or for a second header. */
#define JUDGED_COLUMNS 256
#define MANY_ROWS 16
#define MAX_WIDE_TITLE_ROWS 3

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

static bool is_number(rec_view text, rec_decimal decimal)
{
    return rec_value_of_cell(text, decimal).forms &
           (REC_FORM_INT | REC_FORM_FLOAT | REC_FORM_BOOL | REC_FORM_CODE | REC_FORM_DOUBTFUL);
}

static bool is_words(rec_view text)
{
    return text.size > 0 && (rec_value_of_cell(text, REC_DECIMAL_EITHER).forms & REC_FORM_WORDS);
}

static bool ends_with(rec_view text, const char *end)
{
    size_t size = strlen(end);
    return text.size >= size && memcmp(text.data + text.size - size, end, size) == 0;
}

static bool is_question(rec_view text)
{
    return ends_with(text, "?") || ends_with(text, "\uff1f") || ends_with(text, "\u061f");
}

/* Also by the full stops of Chinese and Hindi. */
static bool ends_like_sentence(rec_view text)
{
    return is_question(text) || ends_with(text, ".") || ends_with(text, "!") ||
           ends_with(text, "\u3002") || ends_with(text, "\uff01") || ends_with(text, "\u0964");
}

/* Chinese and Japanese have no spaces, so two of their characters count as a word. */
static size_t count_prose_words(rec_view text)
{
    size_t unspaced = 0;
    for (size_t i = 0; i < text.size; i++)
        unspaced += text.data[i] >= 0xe3 && text.data[i] <= 0xe9;
    return REC_MAX(rec_count_words(text), unspaced / 2);
}

/* How many of a column's cells have a value, and how many of those are of each sort. */
typedef struct {
    size_t filled, numbers, dates, single_words, phrases, sentences, questions, capitalised;
    bool has_name; /* one of them equals the cell above them all */
} column_tally;

typedef struct {
    size_t width;
    rec_view top[JUDGED_COLUMNS];
    column_tally below[JUDGED_COLUMNS];
} table_tally;

static void tally_cell(rec_view text, rec_view name, rec_decimal decimal, column_tally *column)
{
    if (text.size == 0 || (rec_value_of_cell(text, decimal).forms & REC_FORM_NULLISH))
        return;
    size_t words = count_prose_words(text);
    column->filled++;
    column->numbers += is_number(text, decimal);
    column->dates += text.size >= 8 && isdigit(text.data[0]) && isdigit(text.data[5]) &&
                     (memchr(text.data, '-', 5) || memchr(text.data, '/', 5));
    column->single_words += words == 1;
    column->phrases += words >= 3;
    column->sentences += ends_like_sentence(text);
    column->questions += is_question(text);
    column->capitalised += isupper(text.data[0]) != 0;
    column->has_name |= rec_view_equal(text, name);
}

static size_t split_row(const rec_csv_layout *layout, rec_view row, rec_view cells[JUDGED_COLUMNS])
{
    size_t count = 0;
    rec_cell cell;
    while (count < JUDGED_COLUMNS && row.data && rec_csv_next_cell(&layout->syntax, &row, &cell))
        cells[count++] = rec_view_trim(cell.text);
    return count;
}

static void tally_table(const rec_csv_layout *layout, rec_view top, const rec_view *rows,
                        size_t count, table_tally *table)
{
    rec_view cells[JUDGED_COLUMNS];
    *table = (table_tally){0};
    table->width = split_row(layout, top, table->top);
    for (size_t i = 0; i < count; i++) {
        size_t width = split_row(layout, rows[i], cells);
        for (size_t j = 0; j < REC_MIN(width, table->width); j++)
            if (!rec_view_equal(rec_without_bom(rows[i]), top))
                tally_cell(cells[j], table->top[j], layout->decimal, &table->below[j]);
    }
}

static bool holds_prose(const column_tally *column)
{
    return 2 * column->phrases > column->filled;
}

/*
 * Words above numbers or dates, a question above short answers, and a sentence above many single
 * words are no cell of that column.
 */
static bool stands_out(rec_view name, const column_tally *column)
{
    if (column->filled == 0 || !is_words(name) || isdigit(name.data[0]))
        return false;
    return column->numbers == column->filled || column->dates == column->filled ||
           (column->single_words == column->filled && column->filled >= MANY_ROWS &&
            rec_count_words(name) >= 5) ||
           (is_question(name) && column->phrases == 0 && column->sentences == 0);
}

/*
 * A name that is as much a sentence as the cells below it. "Reason for the visit" may well head
 * prose, so a name of three or four words counts only if the other columns are suspect too.
 */
static rec_view find_sentence(const table_tally *table)
{
    rec_view sentence = {0}, phrase = {0};
    bool recurs = false, all_phrases = true;
    for (size_t i = 0; i < table->width; i++) {
        rec_view name = table->top[i];
        const column_tally *column = &table->below[i];
        size_t words = holds_prose(column) ? count_prose_words(name) : 0;
        if (stands_out(name, column))
            return (rec_view){0};
        bool ends = ends_like_sentence(name);
        if (!sentence.data &&
            (words >= 5 || (ends && (words >= 3 || 2 * column->sentences > column->filled))))
            sentence = name;
        if (!phrase.data && words >= 3)
            phrase = name;
        recurs |= column->has_name;
        all_phrases &= words >= 4;
    }
    return sentence.data ? sentence : recurs || all_phrases ? phrase : (rec_view){0};
}

rec_status rec_csv_refuse_data_as_header(const rec_csv_layout *layout, const rec_view *rows,
                                         size_t count, rec_error *err)
{
    const char *name = find_numeric_name(&layout->names);
    if (!name)
        name = find_name_like_cells(layout, rows, count);
    table_tally table;
    tally_table(layout, rec_buf_view(&layout->header), rows, count, &table);
    rec_view odd = name ? rec_view_text(name) : find_sentence(&table);
    if (!odd.data)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "the header looks like data: it names a column \"%s\"",
                  rec_excerpt(odd).text);
    return rec_hint(err, "pass --no-header if it is, and name the columns with --columns; else say "
                         "how many lines lie above the header, even if none do: --skip-lines 0");
}

/* By its last word, as in user_id and "First name". */
static bool is_usual_name(rec_view text)
{
    static const char *const usual[] = {
        "address",   "age",    "amount",   "answer",   "caption", "category", "city",
        "class",     "code",   "comment",  "count",    "country", "date",     "description",
        "email",     "file",   "filename", "gender",   "id",      "image",    "label",
        "language",  "name",   "path",     "phone",    "price",   "prompt",   "quantity",
        "question",  "rating", "region",   "response", "review",  "score",    "sentence",
        "sentiment", "sex",    "source",   "status",   "target",  "text",     "time",
        "timestamp", "title",  "type",     "url",      "value",   "year"};
    size_t at = text.size;
    while (at > 0 && isalpha(text.data[at - 1]))
        at--;
    for (size_t i = 0; i < REC_COUNT(usual) && rec_count_words(text) <= 2; i++)
        if (text.size - at == strlen(usual[i]) &&
            strncasecmp((const char *)text.data + at, usual[i], text.size - at) == 0)
            return true;
    return false;
}

static size_t count_usual_names(const rec_csv_layout *layout, rec_view row)
{
    rec_view cells[JUDGED_COLUMNS];
    size_t usual = 0;
    for (size_t i = split_row(layout, row, cells); i-- > 0;)
        usual += is_usual_name(cells[i]);
    return usual;
}

/* Most cells of rows[at] are usual names of columns, and no other row has half as many. */
static bool has_usual_names(const rec_csv_layout *layout, const rec_view *rows, size_t count,
                            size_t at, size_t width)
{
    size_t usual = count_usual_names(layout, rows[at]);
    bool alone = usual >= 2 && 2 * usual >= width;
    for (size_t i = 0; i < count && alone; i++)
        alone = i == at || rec_view_equal(rows[i], rows[at]) ||
                2 * count_usual_names(layout, rows[i]) < usual;
    return alone;
}

static bool is_identifier(rec_view text)
{
    for (size_t i = 0; i < text.size; i++)
        if (!islower(text.data[i]) && (i == 0 || (!isdigit(text.data[i]) && text.data[i] != '_')))
            return false;
    return true;
}

/* The signs that a row is a header, of which the first is that its cells are words and differ. */
typedef struct {
    bool possible;
    size_t numeric_columns, numbers; /* below it */
    bool lower_case;                 /* unlike two columns or more below it */
} header_signs;

static header_signs find_signs(const table_tally *table, const rec_strings *nulls)
{
    header_signs signs = {.possible = table->width > 1, .lower_case = true};
    size_t capitalised = 0;
    for (size_t i = 0; i < table->width; i++) {
        rec_view name = table->top[i];
        const column_tally *column = &table->below[i];
        signs.possible &= is_words(name) ? !column->has_name : name.size == 0;
        for (size_t j = 0; j < nulls->count; j++)
            signs.possible &= !rec_view_equal(name, rec_view_text(nulls->items[j]));
        if (name.size > 0 && column->filled > 0 && column->numbers == column->filled) {
            signs.numeric_columns++;
            signs.numbers += column->numbers;
        }
        signs.lower_case &= is_identifier(name);
        capitalised += name.size > 0 && column->filled > 1 && column->capitalised == column->filled;
    }
    signs.lower_case &= capitalised >= 2;
    return signs;
}

static bool names_declared_key(const rec_csv_layout *layout, const rec_schema *schema, rec_view row)
{
    rec_view cells[JUDGED_COLUMNS];
    for (size_t i = split_row(layout, row, cells); i-- > 0;)
        if (rec_schema_find(schema, cells[i]))
            return true;
    return false;
}

size_t rec_csv_find_later_header(const rec_csv_layout *layout, const rec_rows_options *options,
                                 const rec_view *rows, size_t count, bool *sure)
{
    *sure = false;
    if (names_declared_key(layout, options->schema, rows[0]))
        return 0;
    bool first_is_usual = count_usual_names(layout, rows[0]) > 0;
    for (size_t at = 1; at <= MAX_WIDE_TITLE_ROWS && at + 1 < count; at++) {
        table_tally table;
        if (rec_view_equal(rec_without_bom(rows[at]), rows[0]))
            break;
        tally_table(layout, rows[at], rows + at + 1, count - at - 1, &table);
        header_signs signs = find_signs(&table, &options->nulls);
        if (!signs.possible)
            continue;
        bool usual = has_usual_names(layout, rows, count, at, table.width);
        /* One word above the numbers of one column is as likely a stray value. */
        bool numbers =
            signs.numeric_columns > 1 || (at == 1 && signs.numbers > 1 && !first_is_usual);
        *sure = usual && signs.numeric_columns > 0 && !first_is_usual;
        if (usual || numbers || (at == 1 && signs.lower_case && !first_is_usual))
            return at;
    }
    return 0;
}
