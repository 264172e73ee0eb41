#include "example/stats/classes.h"

#include "base/alloc.h"
#include "base/text.h"

#include <stdlib.h>

static void drop(rec_classes *classes)
{
    rec_classes_free(classes);
    classes->dropped = true;
}

static inline rec_class *find_slot(const rec_classes *classes, int64_t value)
{
    /* The top bits of this product give neighbouring values slots of their own. */
    size_t at = (size_t)(((uint64_t)value * 0x9e3779b97f4a7c15U >> 32) * classes->slot_count >> 32);
    for (;; at++) {
        rec_class *slot = &classes->slots[at & (classes->slot_count - 1)];
        if (slot->value == value || slot->count == 0)
            return slot;
    }
}

static void grow(rec_classes *classes)
{
    rec_classes old = *classes;
    classes->slot_count = REC_MAX(2 * old.slot_count, 4);
    classes->slots = rec_alloc(classes->slot_count, sizeof *classes->slots);
    for (size_t i = 0; i < old.slot_count; i++) {
        if (old.slots[i].count > 0)
            *find_slot(classes, old.slots[i].value) = old.slots[i];
    }
    free(old.slots);
}

void rec_classes_add(rec_classes *classes, int64_t value, uint64_t count)
{
    if (classes->dropped)
        return;
    if (2 * classes->count >= classes->slot_count && classes->count < REC_MAX_CLASSES)
        grow(classes);
    rec_class *slot = find_slot(classes, value);
    classes->count += slot->count == 0;
    *slot = (rec_class){value, slot->count + count};
    if (classes->count > REC_MAX_CLASSES)
        drop(classes);
}

void rec_classes_add_text(rec_classes *classes, rec_view text, uint64_t count)
{
    if (classes->dropped)
        return;
    size_t known = classes->texts.count;
    size_t number = text.size <= REC_MAX_CLASS_BYTES ? rec_names_add(&classes->texts, text) : known;
    if (number == known && (text.size > REC_MAX_CLASS_BYTES || !rec_is_utf8(text)))
        drop(classes);
    else
        rec_classes_add(classes, (int64_t)number, count);
}

void rec_classes_merge(rec_classes *into, const rec_classes *from)
{
    if (from->dropped)
        drop(into);
    for (size_t i = 0; i < from->slot_count; i++) {
        rec_class class = from->slots[i];
        if (class.count > 0 && from->texts.count > 0)
            rec_classes_add_text(into, from->texts.items[class.value], class.count);
        else if (class.count > 0)
            rec_classes_add(into, class.value, class.count);
    }
}

static int compare_classes(const void *first, const void *second, void *context)
{
    const rec_class *a = first, *b = second;
    const rec_names *texts = context;
    if (a->count != b->count)
        return a->count > b->count ? -1 : 1;
    if (texts->count > 0)
        return rec_view_compare(texts->items[a->value], texts->items[b->value]);
    return (a->value > b->value) - (a->value < b->value);
}

rec_class *rec_classes_ranked(const rec_classes *classes)
{
    rec_class *ranked = rec_alloc(classes->count + 1, sizeof *ranked);
    for (size_t i = 0, count = 0; i < classes->slot_count; i++) {
        if (classes->slots[i].count > 0)
            ranked[count++] = classes->slots[i];
    }
    qsort_r(ranked, classes->count, sizeof *ranked, compare_classes, (void *)&classes->texts);
    return ranked;
}

void rec_classes_free(rec_classes *classes)
{
    free(classes->slots);
    rec_names_free(&classes->texts);
    *classes = (rec_classes){0};
}
