/* An Example as a row of CSV. A cell that one number or one text cannot fill holds JSON. */
#include "example/value_text.h"
#include "tools/cat/page.h"

/* A spreadsheet would run these as formulas, even between quotes and after blanks. */
static bool is_formula(rec_view text)
{
    size_t at = 0;
    while (at < text.size && text.data[at] == ' ')
        at++;
    return at < text.size && text.data[at] != '\0' && strchr("=+-@\t\r\n", text.data[at]);
}

static void add_text_cell(rec_page *page, rec_view text)
{
    rec_page_open_cell(page);
    if (is_formula(text))
        rec_buf_add_byte(&page->text, '\'');
    rec_page_add_text(page, text);
    rec_page_close_cell(page);
}

static void add_cell(rec_page *page, const rec_feature *feature)
{
    if (feature->kind == REC_KIND_NONE)
        return;
    if (feature->count == 1 && feature->kind != REC_KIND_BYTES) {
        rec_page_add_feature(page, feature, true);
        return;
    }
    if (feature->count == 1) {
        rec_view values = feature->values, value = rec_next_bytes(&values);
        if (rec_is_utf8(value) && !memchr(value.data, 0, value.size)) {
            add_text_cell(page, value);
            return;
        }
    }
    rec_page_open_cell(page);
    if (feature->count == 0)
        rec_buf_add_text(&page->text, "[]");
    else
        rec_page_add_feature(page, feature, false);
    rec_page_close_cell(page);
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

/* All is asked before any cell is written, since a long row leaves the page as it grows. */
static const char *refuse_row(const rec_page *page, rec_view *key)
{
    const rec_example *example = &page->example;
    if (page->options->keys.count == 0 && (find_key_without_column(page, &example->features, key) ||
                                           find_key_without_column(page, &example->lists, key)))
        return "the first record of the stream lacks this key, so it has no column; name the "
               "columns with --keys";
    for (size_t i = 0; i < example->lists.count; i++) {
        *key = example->lists.items[i].key;
        if (rec_features_find(&example->features, *key) &&
            rec_names_find(page->keys, *key) != REC_NAME_ABSENT)
            return "the key is both a context feature and a feature list; use --to jsonl";
    }
    return NULL;
}

const char *rec_page_add_csv(rec_page *page, rec_view *key)
{
    const char *refusal = refuse_row(page, key);
    if (refusal)
        return refusal;
    bool blank = page->keys->count <= 1;
    for (size_t i = 0; i < page->keys->count; i++) {
        rec_view column = page->keys->items[i];
        const rec_feature *feature = rec_features_find(&page->example.features, column);
        const rec_feature *list = rec_features_find(&page->example.lists, column);
        if (i > 0)
            rec_buf_add_byte(&page->text, ',');
        page->found[i] |= feature || list;
        blank &= !list && (!feature || feature->kind == REC_KIND_NONE);
        if (feature) {
            add_cell(page, feature);
        } else if (list) {
            rec_page_open_cell(page);
            rec_page_add_steps(page, list);
            rec_page_close_cell(page);
        }
    }
    /* Readers skip an empty line. */
    rec_buf_add_text(&page->text, blank ? "\"\"\n" : "\n");
    return NULL;
}
