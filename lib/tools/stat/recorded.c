#include "tools/stat/recorded.h"

#include "base/alloc.h"

typedef struct {
    rec_observer *observer;
    rec_recorded *recorded;
    rec_error *clash; /* to fill in place of a warning, or NULL */
} reading;

static void note_dispute(void *context, const char *earlier, const char *later,
                         const rec_difference *difference)
{
    const reading *self = context;
    rec_buf text = {0}, stem = {0};
    rec_names *disputed = &self->recorded->disputed;
    size_t known = disputed->count;
    rec_difference_describe(difference, earlier, later, &text);
    bool is_new =
        rec_names_add(disputed, rec_label_stem(rec_view_text(difference->key), &stem)) == known;
    if (self->clash && difference->of_classes) {
        rec_error_set(self->clash, REC_BAD_DATA, "no one schema describes these datasets: %s",
                      rec_buf_text(&text));
        rec_hint(self->clash, "name one of them, or merge them with rec-shard");
    } else if (is_new) {
        rec_log(self->observer, REC_LOG_WARNING,
                "%s, so its values are described as they are stored", rec_buf_text(&text));
    }
    rec_buf_free(&stem);
    rec_buf_free(&text);
}

rec_status rec_recorded_read(const rec_context *context, const rec_datasets *datasets,
                             bool for_schema, rec_recorded *recorded, rec_error *err)
{
    rec_error why = {0};
    reading self = {context->observer, recorded, for_schema ? &why : NULL};
    const char *unknown = NULL;
    rec_status status = rec_agreement_of_datasets(context->input, datasets, &recorded->agreement,
                                                  &unknown, note_dispute, &self, &why);
    if (for_schema || status == REC_CANCELLED)
        REC_TRY(rec_error_copy(err, &why));
    if (status != REC_OK)
        rec_log(context->observer, REC_LOG_WARNING, "classes are not named: %s", why.message);
    else if (unknown && recorded->agreement.classes.schema.keys.count > 0)
        rec_log(context->observer, REC_LOG_WARNING,
                "classes are not named, since nothing says what the keys of \"%s\" mean", unknown);
    if (status != REC_OK || unknown)
        rec_recorded_free(recorded);
    return REC_OK;
}

static bool is_disputed(const rec_recorded *recorded, rec_view key)
{
    rec_buf stem = {0};
    size_t number = rec_names_find(&recorded->disputed, rec_label_stem(key, &stem));
    rec_buf_free(&stem);
    return number != REC_NAME_ABSENT;
}

bool rec_recorded_find(const rec_recorded *recorded, rec_view key, rec_kind kind,
                       rec_feature_spec *spec)
{
    const rec_schema *types = &recorded->agreement.types.schema;
    const rec_feature_spec *form = rec_schema_find(types, key),
                           *named = rec_agreement_classes(&recorded->agreement, key);
    bool is_flattened = !form;
    form = form ? form : rec_schema_find(types, rec_without_ragged_suffix(key));
    form = form ? form : named;
    if (!form || rec_type_kind(form->type) != kind || is_disputed(recorded, key))
        return false;
    *spec = *form;
    spec->has_shape &= !is_flattened;
    if (named && spec->type == REC_TYPE_LABEL) {
        spec->labels = named->labels;
        spec->classes = 0;
    }
    return true;
}

/* The records only show how many values there are, which [2,3] and [1] say more about. */
static bool shape_says_more(const rec_feature_spec *recorded, const rec_feature_spec *inferred)
{
    bool variable, varies;
    uint64_t row = rec_feature_spec_row_values(recorded, &variable);
    uint64_t values = rec_feature_spec_row_values(inferred, &varies);
    if (!recorded->has_shape || recorded->type == REC_TYPE_PACKED)
        return recorded->has_shape;
    if (!variable)
        return !varies && values == row;
    return recorded->rank > 1 && row > 0 && (varies || values % row == 0);
}

static void refine(const rec_feature_spec *recorded, rec_feature_spec *spec)
{
    /* TFDS does not tell text from bytes. */
    if (recorded->type != REC_TYPE_BYTES || spec->type != REC_TYPE_TEXT)
        spec->type = recorded->type;
    if (shape_says_more(recorded, spec))
        (void)rec_feature_spec_set_shape(spec, recorded->shape, recorded->rank);
    spec->dtype = recorded->dtype;
    spec->pixels = recorded->pixels;
    spec->name_slashes = recorded->name_slashes;
    spec->channels = spec->type == REC_TYPE_IMAGE ? spec->channels : 0;
    spec->classes = recorded->classes;
    spec->allow_unlabeled = recorded->allow_unlabeled;
    for (size_t i = 0; i < recorded->labels.count; i++)
        rec_strings_add(&spec->labels, recorded->labels.items[i]);
}

/* rec-write types a ragged list by its key in the source, which the records do not have. */
static void add_source_key(rec_schema *schema, size_t index, const rec_feature_spec *recorded)
{
    rec_view stored = schema->keys.items[index], key = rec_without_ragged_suffix(stored);
    if (key.size == stored.size || rec_schema_find(schema, key))
        return;
    rec_feature_spec *spec = rec_schema_feature(schema, key);
    *spec = (rec_feature_spec){schema->features[index].type, .optional = true};
    refine(recorded, spec);
    spec->has_shape = false;
    spec->rank = 0;
}

void rec_recorded_refine(const rec_recorded *recorded, rec_schema *inferred)
{
    for (size_t i = 0, count = inferred->keys.count; i < count; i++) {
        rec_feature_spec *spec = &inferred->features[i], found;
        rec_type plain = spec->type;
        if (!rec_recorded_find(recorded, inferred->keys.items[i], rec_type_kind(plain), &found))
            continue;
        refine(&found, spec);
        /* rec-cat prints keys flat, so rec-write would take each slash for part of a name. */
        rec_view key = inferred->keys.items[i];
        spec->lists_slashes = memchr(key.data, '/', key.size) &&
                              (spec->type == REC_TYPE_LABEL ||
                               rec_schema_find(&recorded->agreement.types.schema, key));
        if (spec->type != plain || spec->dtype != REC_DTYPE_DEFAULT)
            add_source_key(inferred, i, &found);
    }
}

void rec_recorded_free(rec_recorded *recorded)
{
    rec_agreement_free(&recorded->agreement);
    rec_names_free(&recorded->disputed);
    *recorded = (rec_recorded){0};
}
