/* An Example as a line of JSON that rec-write reads back as an equal Example. */
#include "base/alloc.h"
#include "example/value_text.h"
#include "tools/cat/page.h"

#define LISTS_MEMBER "feature_lists"

static inline void add_string(rec_page *page, rec_view bytes)
{
    rec_buf *text = &page->text;
    if (!page->overflow && rec_is_plain_ascii(bytes)) {
        uint8_t *to = rec_buf_reserve(text, bytes.size + 2);
        to[0] = to[bytes.size + 1] = '"';
        memcpy(to + 1, bytes.data, bytes.size);
        text->size += bytes.size + 2;
    } else if (rec_is_utf8(bytes)) {
        rec_buf_add_byte(text, '"');
        rec_page_add_encoded(page, bytes, true, rec_buf_add_json_escaped);
        rec_buf_add_byte(text, '"');
    } else {
        rec_buf_add_text(text, "{\"base64\":\"");
        rec_page_add_encoded(page, bytes, false, rec_buf_add_base64);
        rec_buf_add_text(text, "\"}");
    }
}

void rec_page_add_feature(rec_page *page, const rec_feature *feature, bool scalars)
{
    rec_buf *text = &page->text;
    if (feature->count == 0) {
        rec_buf_add_text(text, "{\"");
        rec_buf_add_text(text, rec_kind_name(feature->kind));
        rec_buf_add_text(text, "\":[]}");
        return;
    }
    bool bare = scalars && feature->count == 1;
    if (!bare)
        rec_buf_add_byte(text, '[');
    for (rec_view values = feature->values; values.size > 0;) {
        if (page->overflow)
            rec_page_spill(page);
        if (feature->kind == REC_KIND_INT64) {
            rec_buf_add_int64s(text, &values);
            continue;
        }
        if (feature->kind == REC_KIND_FLOAT)
            rec_buf_add_float(text, rec_next_float(&values));
        else
            add_string(page, rec_next_bytes(&values));
        rec_buf_add_byte(text, ',');
    }
    text->data[text->size - 1] = ']';
    text->size -= bare;
}

void rec_page_add_steps(rec_page *page, const rec_feature *list)
{
    rec_buf_add_byte(&page->text, '[');
    for (rec_view steps = list->values; steps.size > 0;) {
        rec_feature step = rec_next_step(&page->example, &steps);
        rec_page_add_feature(page, &step, page->options->scalars);
        rec_page_spill(page);
        if (steps.size > 0)
            rec_buf_add_byte(&page->text, ',');
    }
    rec_buf_add_byte(&page->text, ']');
}

/* Returns how many members it wrote. */
static size_t add_members(rec_page *page, const rec_features *features, bool lists)
{
    const rec_names *keys = page->keys;
    size_t written = 0;
    for (size_t i = 0; i < (keys->count > 0 ? keys->count : features->count); i++) {
        const rec_feature *feature =
            keys->count > 0 ? rec_features_find(features, keys->items[i]) : &features->items[i];
        if (!feature)
            continue;
        if (keys->count > 0)
            page->found[i] = true;
        if (written++ > 0)
            rec_buf_add_byte(&page->text, ',');
        add_string(page, feature->key);
        rec_buf_add_byte(&page->text, ':');
        if (lists)
            rec_page_add_steps(page, feature);
        else
            rec_page_add_feature(page, feature, page->options->scalars);
    }
    return written;
}

const char *rec_page_add_json(rec_page *page, rec_view *key)
{
    const rec_example *example = &page->example;
    *key = rec_view_text(LISTS_MEMBER);
    if (example->is_sequence && rec_features_find(&example->features, *key) &&
        (page->keys->count == 0 || rec_names_find(page->keys, *key) != REC_NAME_ABSENT))
        return "JSON Lines keeps this name for the feature lists of a SequenceExample; leave the "
               "key out with --keys, or use --to base64";
    rec_buf_add_byte(&page->text, '{');
    size_t written = add_members(page, &example->features, false);
    if (example->is_sequence) {
        if (written > 0)
            rec_buf_add_byte(&page->text, ',');
        rec_buf_add_text(&page->text, "\"" LISTS_MEMBER "\":{\"sequence\":{");
        add_members(page, &example->lists, true);
        rec_buf_add_text(&page->text, "}}");
    }
    rec_buf_add_text(&page->text, "}\n");
    return NULL;
}
