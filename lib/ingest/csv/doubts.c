#include "ingest/csv/doubts.h"

#include <ctype.h>
#include <stdlib.h>

#define LONGEST_EXTENSION 5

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

rec_status rec_csv_refuse_data_as_header(const rec_csv_layout *layout, const rec_view *rows,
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

bool rec_csv_looks_spaced(const rec_csv_layout *layout, const rec_view *rows, size_t count)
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
