/* An Example as a row of CSV. A cell that one number or one text cannot fill holds JSON. */
#include "example/value_text.h"
#include "ops/cat/page.h"

#include <csv.h>

/* A spreadsheet would run these as formulas, even between quotes and after blanks. */
static bool is_formula(rec_view text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at < text.size && text.data[at] != '\0' && strchr("=+-@\t\r\n", text.data[at]);
}

/* Turns the text from `start` on into a quoted cell. */
static void quote_from(rec_page *page, size_t start)
{
    rec_buf *text = &page->text, *cell = &page->scratch;
    rec_view content = rec_view_of(text->data + start, text->size - start);
    cell->size = 0;
    if (is_formula(content))
        rec_buf_add_byte(cell, '\'');
    if (page->options->terminal)
        rec_buf_add_printable(cell, content);
    else
        rec_buf_add(cell, content.data, content.size);
    text->size = start;
    size_t room = 2 * cell->size + 2;
    text->size += csv_write(rec_buf_reserve(text, room), room, rec_buf_text(cell), cell->size);
}

static void add_text_cell(rec_page *page, rec_view text)
{
    size_t start = page->text.size;
    rec_buf_reserve(&page->text, text.size);
    rec_buf_add(&page->text, text.data, text.size);
    quote_from(page, start);
}

static void add_cell(rec_page *page, const rec_feature *feature)
{
    size_t start = page->text.size;
    if (feature->kind == REC_KIND_NONE)
        return;
    if (feature->count == 1 && feature->kind == REC_KIND_BYTES) {
        rec_view values = feature->values, value = rec_next_bytes(&values);
        if (rec_is_utf8(value) && !memchr(value.data, 0, value.size)) {
            add_text_cell(page, value);
            return;
        }
    }
    bool number = feature->count == 1 && feature->kind != REC_KIND_BYTES;
    if (feature->count == 0)
        rec_buf_add_text(&page->text, "[]");
    else
        rec_page_add_feature(page, feature, number);
    if (!number)
        quote_from(page, start);
}

void rec_page_add_csv_header(rec_page *page)
{
    for (size_t i = 0; i < page->keys->count; i++) {
        rec_view key = page->keys->items[i];
        const char *name = (const char *)key.data;
        if (key.size > 0 && rec_is_plain_ascii(key) && !is_formula(key) && !strpbrk(name, ",; "))
            rec_buf_add(&page->text, key.data, key.size);
        else
            add_text_cell(page, key);
        rec_buf_add_byte(&page->text, i + 1 < page->keys->count ? ',' : '\n');
    }
}

static bool find_key_without_column(const rec_page *page, const rec_features *features,
                                    rec_view *key)
{
    for (size_t i = 0; i < features->count; i++) {
        *key = features->items[i].key;
        if (rec_names_find(page->keys, *key) == REC_NAME_ABSENT)
            return true;
    }
    return false;
}

const char *rec_page_add_csv(rec_page *page, rec_view *key)
{
    const rec_example *example = &page->example;
    size_t start = page->text.size;
    if (page->options->keys.count == 0 && (find_key_without_column(page, &example->features, key) ||
                                           find_key_without_column(page, &example->lists, key)))
        return "the first record of the stream lacks this key, so it has no column; name the "
               "columns with --keys";
    for (size_t i = 0; i < page->keys->count; i++) {
        *key = page->keys->items[i];
        const rec_feature *feature = rec_features_find(&example->features, *key);
        const rec_feature *list = rec_features_find(&example->lists, *key);
        if (feature && list) {
            page->text.size = start;
            return "the key is both a context feature and a feature list; use --to jsonl";
        }
        if (i > 0)
            rec_buf_add_byte(&page->text, ',');
        page->found[i] |= feature || list;
        if (feature) {
            add_cell(page, feature);
        } else if (list) {
            size_t cell = page->text.size;
            rec_page_add_steps(page, list);
            quote_from(page, cell);
        }
    }
    /* Readers skip an empty line. */
    rec_buf_add_text(&page->text, page->text.size == start ? "\"\"\n" : "\n");
    return NULL;
}
