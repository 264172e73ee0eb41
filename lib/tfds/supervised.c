#include "tfds/supervised.h"

#include "base/alloc.h"
#include "example/near_miss.h"
#include "tfds/info.h"
#include "tfds/names.h"

static void list_top_level(const rec_schema *schema, rec_names *names)
{
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->features[i].type != REC_TYPE_ANY)
            rec_names_add(names, rec_tfds_path_of(schema, i).names[0]);
}

static rec_status fail_inner(rec_view key, rec_view outer, rec_error *err)
{
    rec_error_set(err, REC_USAGE,
                  "--supervised names \"%.*s\", but TFDS cannot pick a key out of a dictionary",
                  (int)key.size, (const char *)key.data);
    return rec_hint(err, "name the whole dictionary, \"%.*s\"", (int)outer.size,
                    (const char *)outer.data);
}

static rec_status fail_unknown(rec_view key, const rec_names *top, rec_error *err)
{
    rec_near_miss search = {.wanted = key};
    for (size_t i = 0; i < top->count; i++)
        rec_near_miss_offer(&search, top->items[i]);
    rec_error_set(err, REC_USAGE, "--supervised names \"%.*s\", but the records have no such key",
                  (int)key.size, (const char *)key.data);
    rec_near_miss_hint(&search, err);
    return rec_hint(err, "name the input and then the target, as in --supervised image,label");
}

/* A name may hold a comma, so each is tried in turn. NULL if none lies between two names. */
static const char *find_comma(const char *text, const rec_names *names, rec_view *unknown)
{
    const char *comma = text;
    *unknown = rec_view_of(text, strcspn(text, ","));
    for (; (comma = strchr(comma, ',')); comma++) {
        if (rec_names_find(names, rec_view_of(text, (size_t)(comma - text))) == REC_NAME_ABSENT)
            continue;
        *unknown = rec_view_text(comma + 1);
        if (rec_names_has(names, comma + 1))
            break;
    }
    return comma;
}

rec_status rec_tfds_check_supervised(const char *text, const rec_names *names, rec_error *err)
{
    rec_view unknown;
    return find_comma(text, names, &unknown) ? REC_OK : fail_unknown(unknown, names, err);
}

rec_status rec_tfds_parse_supervised(const char *text, const rec_schema *schema, rec_strings *pair,
                                     rec_error *err)
{
    rec_names top = {0};
    rec_view unknown;
    rec_status status = REC_OK;
    list_top_level(schema, &top);
    const char *comma = find_comma(text, &top, &unknown);
    size_t index = rec_names_find(&schema->keys, unknown);
    if (comma) {
        rec_strings_take(pair, rec_strndup(text, (size_t)(comma - text)));
        rec_strings_add(pair, comma + 1);
    } else if (index != REC_NAME_ABSENT && schema->features[index].type != REC_TYPE_ANY) {
        status = fail_inner(unknown, rec_tfds_path_of(schema, index).names[0], err);
    } else {
        status = fail_unknown(unknown, &top, err);
    }
    rec_names_free(&top);
    return status;
}

/* The only label, or where there is none, a key of that very name; else NULL. */
static const char *find_target(const rec_schema *schema)
{
    const char *target = "label";
    for (size_t i = 0, labels = 0; i < schema->keys.count; i++)
        if (schema->features[i].type == REC_TYPE_LABEL)
            target = labels++ == 0 ? rec_names_text(&schema->keys, i) : NULL;
    return target;
}

static const char *find_only_input(const rec_names *top, const char *target)
{
    if (top->count == 2)
        return rec_names_text(top, strcmp(rec_names_text(top, 0), target) == 0);
    if (top->count != 3 || strcmp(target, "label") != 0 || !rec_names_has(top, "path"))
        return NULL;
    return rec_names_has(top, "image") ? "image" : rec_names_has(top, "data") ? "data" : NULL;
}

void rec_tfds_guess_supervised(const rec_schema *schema, json_object *info)
{
    const char *target = find_target(schema);
    rec_names top = {0};
    if (target)
        list_top_level(schema, &top);
    if (top.count > 1 && rec_names_has(&top, target)) {
        const char *input = find_only_input(&top, target);
        if (input)
            rec_tfds_info_set_supervised(info, input, target);
        else
            rec_tfds_info_set_supervised_dict(info, &top, target);
    }
    rec_names_free(&top);
}
