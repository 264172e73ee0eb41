#include "ingest/labels.h"

#include "base/alloc.h"
#include "base/unicode.h"
#include "example/value_text.h"
#include "ingest/row.h"

#include <math.h>
#include <stdlib.h>

#define MAX_LISTED_BYTES 120

bool rec_spec_may_lack_label(const rec_feature_spec *spec)
{
    return spec->type == REC_TYPE_LABEL && spec->allow_unlabeled && spec->rank == 0 &&
           !spec->feature_list;
}

rec_view rec_label_name(const rec_datum *value, rec_short_text *room)
{
    rec_view name = rec_view_trim(rec_value_text(value));
    int64_t whole;
    if (!(value->forms & REC_FORM_FLOAT) || !memchr(name.data, ',', name.size) ||
        !rec_value_is_whole(value, &whole))
        return name;
    *room = rec_int64_text(whole);
    return rec_view_text(room->text);
}

bool rec_label_number(rec_view name, int64_t *number)
{
    if (name.size == 0 || name.data[0] > '9')
        return false;
    rec_datum value = rec_value_of_cell(name, REC_DECIMAL_PLAIN);
    *number = value.integer;
    return (value.forms & REC_FORM_INT) ||
           ((value.forms & REC_FORM_FLOAT) && rec_value_is_whole(&value, number));
}

size_t rec_labels_span(const rec_names *labels)
{
    int64_t span = 0, number;
    for (size_t i = 0; i < labels->count; i++)
        if (rec_label_number(labels->items[i], &number) && number < REC_MAX_LABELS)
            span = REC_MAX(span, number + 1);
    return (size_t)span;
}

bool rec_labels_are_own_numbers(const rec_names *labels)
{
    for (size_t i = 0; i < labels->count; i++)
        if (strcmp(rec_names_text(labels, i), rec_int64_text((int64_t)i).text) != 0)
            return false;
    return true;
}

void rec_labels_add_new(rec_names *labels, const rec_names *known, const rec_names *seen,
                        uint32_t forms)
{
    bool are_indexes =
        (forms & REC_FORMS_NUMBER) && !rec_value_read_number(known->items[0], &(rec_datum){0});
    for (size_t i = 0; i < seen->count; i++) {
        int64_t number;
        if (rec_names_find(known, seen->items[i]) == REC_NAME_ABSENT &&
            !(rec_label_number(seen->items[i], &number) &&
              (are_indexes || ((forms & REC_FORMS_NUMBER) && (uint64_t)number < known->count) ||
               rec_names_has(known, rec_int64_text(number).text))))
            rec_names_add(labels, seen->items[i]);
    }
}

const char *rec_labels_find_missing(const rec_names *labels)
{
    const char *missing = NULL;
    bool has_number = false;
    for (size_t i = 0; i < labels->count; i++) {
        rec_datum value = rec_value_of_cell(labels->items[i], REC_DECIMAL_PLAIN);
        if ((value.forms & REC_FORM_NULLISH) ||
            ((value.forms & REC_FORM_FLOAT) && !isfinite(value.real)))
            missing = missing ? missing : rec_names_text(labels, i);
        else if (rec_label_number(labels->items[i], &(int64_t){0}))
            has_number = true;
        else
            return NULL;
    }
    return has_number ? missing : NULL;
}

static rec_status fail_alike(rec_view first, rec_view second, bool numbers, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA, "\"%s\" and \"%s\" would be two classes, but are %s",
                  rec_excerpt(first).text, rec_excerpt(second).text,
                  numbers ? "one number" : "one name in two Unicode normal forms");
    return rec_hint(err, numbers ? "spell the number in one way throughout"
                                 : "convert the text with `uconv -x any-nfc`, or the names of "
                                   "folders with `convmv -f utf8 -t utf8 --nfc -r --notest`");
}

/* Most names are their own plain form, so only the others are kept. */
rec_status rec_labels_check_distinct(const rec_names *labels, rec_error *err)
{
    rec_names plain_forms = {0};
    REC_VECTOR(size_t) owners = {0}; /* for each of those, the label that has it */
    rec_buf plain = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; i < labels->count && labels->count > 1 && status == REC_OK; i++) {
        rec_view name = labels->items[i];
        int64_t number;
        bool is_number = rec_label_number(name, &number);
        plain.size = 0;
        if (is_number)
            rec_buf_add_int64(&plain, number);
        else
            status = rec_buf_add_nfc(&plain, name, err);
        if (status != REC_OK || rec_view_equal(rec_buf_view(&plain), name))
            continue;
        size_t twin = rec_names_find(labels, rec_buf_view(&plain));
        size_t form = rec_names_add(&plain_forms, rec_buf_view(&plain));
        if (form < owners.count)
            twin = owners.items[form];
        else
            *REC_PUSH(owners) = i;
        if (twin != REC_NAME_ABSENT)
            status = fail_alike(labels->items[twin], name, is_number, err);
    }
    rec_buf_free(&plain);
    rec_names_free(&plain_forms);
    free(owners.items);
    return status;
}

char *rec_labels_as_type(const rec_names *labels, bool with_unlabeled)
{
    rec_buf names = {0};
    bool listable = labels->count > 0;
    for (size_t i = 0; i < labels->count && listable; i++) {
        const char *name = rec_names_text(labels, i);
        if (with_unlabeled && !(strtod(name, NULL) < REC_UNLABELED)) {
            rec_buf_add_text(&names, ",-1");
            with_unlabeled = false;
        }
        rec_buf_printf(&names, ",%s", name);
        listable = names.size <= MAX_LISTED_BYTES && !strchr(name, ',');
    }
    if (with_unlabeled)
        rec_buf_add_text(&names, ",-1");
    char *type = rec_format("label:%s", listable ? rec_buf_text(&names) + 1 : "NAME,NAME,...");
    rec_buf_free(&names);
    return type;
}
