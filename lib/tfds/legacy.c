#include "tfds/legacy.h"

#include "base/alloc.h"

/* Each fills `to` from the old content, and is false if that is malformed. */
typedef bool convert_fn(json_object *from, json_object *to);

static bool copy_members(json_object *from, json_object *to)
{
    json_object_iter member;
    json_object_object_foreachC(from, member)
    {
        rec_json_set(to, member.key, json_object_get(member.val));
    }
    return true;
}

static bool convert_dict(json_object *from, json_object *to)
{
    rec_json_set(to, "features", json_object_get(from));
    return true;
}

/* Python's None, for a length that varies, became -1. */
static json_object *length_of(json_object *old)
{
    return old ? json_object_get(old) : rec_allocated(json_object_new_int(-1));
}

static bool convert_sequence(json_object *from, json_object *to)
{
    copy_members(from, to);
    rec_json_set(to, "length", length_of(json_object_object_get(from, "length")));
    return true;
}

static bool convert_shaped(json_object *from, json_object *to)
{
    json_object *sizes = rec_json_get(from, "shape", json_type_array);
    copy_members(from, to);
    json_object *shape = rec_json_set(to, "shape", rec_json_object());
    json_object *dimensions = rec_json_set(shape, "dimensions", rec_json_array());
    for (size_t i = 0; i < rec_json_length(sizes); i++)
        rec_json_push(dimensions, length_of(json_object_array_get_idx(sizes, i)));
    return sizes != NULL;
}

/* Its class fixes the type and the shape, so they need not be there. */
static bool convert_box(json_object *from, json_object *to)
{
    (void)from;
    rec_json_set_text(to, "dtype", "float32");
    json_object *shape = rec_json_set(to, "shape", rec_json_object());
    rec_json_push(rec_json_set(shape, "dimensions", rec_json_array()), rec_json_new_count(4));
    return true;
}

static bool convert_any_languages(json_object *from, json_object *to)
{
    rec_json_set_bool(to, "variableLanguagesPerExample", true);
    return copy_members(from, to);
}

static const struct {
    const char *class, *kind;
    convert_fn *convert;
} classes[] = {
    {".FeaturesDict", "featuresDict", convert_dict},
    {".Sequence", "sequence", convert_sequence},
    {".Dataset", "sequence", convert_sequence},
    {".Tensor", "tensor", convert_shaped},
    {".Scalar", "scalar", copy_members},
    {".Audio", "audio", convert_shaped},
    {".BBoxFeature", "boundingBox", convert_box},
    {".ClassLabel", "classLabel", copy_members},
    {".Text", "text", copy_members},
    {".Image", "image", convert_shaped},
    {".LabeledImage", "image", convert_shaped},
    {".Video", "video", convert_shaped},
    {".Translation", "translation", copy_members},
    {".TranslationVariableLanguages", "translation", convert_any_languages},
};

/* With "proto_cls" the content has today's form already, as an object or as the text of one. */
static json_object *content_of(json_object *node)
{
    const char *text = rec_json_text(node, "proto_cls") ? rec_json_text(node, "content") : NULL;
    json_object *content = NULL;
    rec_error ignored = {0};
    if (!text)
        return json_object_get(rec_json_get(node, "content", json_type_object));
    return rec_json_parse(rec_view_text(text), "", &content, &ignored) == REC_OK ? content : NULL;
}

json_object *rec_tfds_modernise(json_object *node)
{
    const char *class = rec_json_text(node, "type");
    json_object *content = content_of(node);
    if (!content)
        return NULL;
    json_object *modern = rec_json_object();
    rec_json_set_text(modern, "pythonClassName", class);
    /* Text with an encoder is stored as tokens of a vocabulary that is elsewhere. */
    bool known = !json_object_object_get(content, "use_encoder"), sound = true;
    for (size_t i = 0; known && i < REC_COUNT(classes); i++) {
        convert_fn *convert = rec_json_text(node, "proto_cls") ? copy_members : classes[i].convert;
        if (rec_ends_with(class, classes[i].class))
            sound = convert(content, rec_json_set(modern, classes[i].kind, rec_json_object()));
    }
    json_object_put(content);
    if (!sound)
        json_object_put(modern);
    return sound ? modern : NULL;
}
