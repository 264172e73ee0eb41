#include "stream/file_keys.h"

#include "base/alloc.h"
#include "example/value_text.h"

void rec_lineage_of_datasets(const rec_datasets *datasets, rec_lineage *lineage)
{
    for (size_t i = 0; i < datasets->count; i++)
        if (datasets->items[i].described_by)
            rec_lineage_join(lineage, &datasets->items[i].described_by->lineage);
}

static bool is_word(rec_view key, const char *word)
{
    return rec_view_equal(key, rec_view_text(word));
}

static bool is_among(rec_view key, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (is_word(key, words[i]))
            return true;
    return false;
}

static bool is_listed(rec_view key, const rec_strings *keys)
{
    return is_among(key, (const char *const *)keys->items, keys->count);
}

static bool enter_first_field(rec_view *message)
{
    rec_wire_field field;
    if (message->size == 0 || !rec_wire_next(message, &field))
        return false;
    *message = field.body;
    return true;
}

/* rec-write sorts keys, so only those of a sample's members can come before its name. */
bool rec_may_hold_files(const rec_lineage *lineage, rec_view payload)
{
    if (lineage->content_keys.count + lineage->name_keys.count > 0)
        return true;
    rec_view key = payload;
    if (lineage->of_rows || !enter_first_field(&key) || !enter_first_field(&key) ||
        !enter_first_field(&key) || key.size == 0)
        return false;
    return (key.data[0] >= '0' && key.data[0] <= '9') || is_word(key, REC_SAMPLE_NAME_KEY) ||
           is_word(key, "data") || is_word(key, "image");
}

static bool is_one_string(const rec_feature *feature)
{
    return feature && feature->kind == REC_KIND_BYTES && feature->count == 1;
}

static size_t mark_listed(const rec_lineage *lineage, const rec_features *features, uint8_t *roles)
{
    size_t found = 0;
    for (size_t i = 0; i < features->count; i++) {
        const rec_feature *feature = &features->items[i];
        if (is_listed(feature->key, &lineage->name_keys))
            roles[i] = REC_ROLE_NAME;
        else if (feature->kind == REC_KIND_BYTES && feature->count > 0 &&
                 is_listed(feature->key, &lineage->content_keys))
            roles[i] = REC_ROLE_CONTENT;
        found += roles[i] == REC_ROLE_CONTENT;
    }
    return found;
}

/* The keys come in byte order: the content, perhaps the label, and the path. */
static size_t mark_file(const rec_features *features, uint8_t *roles)
{
    const rec_feature *items = features->items;
    size_t count = features->count;
    if (count < 2 || count > 3 || !is_one_string(items) || !is_one_string(&items[count - 1]) ||
        !(is_word(items->key, "data") || is_word(items->key, "image")) ||
        !is_word(items[count - 1].key, "path") || (count == 3 && !is_word(items[1].key, "label")))
        return 0;
    memset(roles, REC_ROLE_NAME, count);
    roles[0] = REC_ROLE_CONTENT;
    return 1;
}

/* How surely a member is what its sample is about, and no note on that. */
static int weight_of_member(const rec_feature *member)
{
    static const char *const photos[] = {"image", "jpg", "jpeg", "jfif"};
    static const char *const images[] = {"png", "gif", "bmp", "webp"};
    static const char *const binary[] = {"bin", "dat", "data"};
    static const char *const texts[] = {"txt", "text", "transcript", "caption"};
    const uint8_t *dot = member->key.size ? memrchr(member->key.data, '.', member->key.size) : NULL;
    rec_view extension =
        dot ? rec_view_from(member->key, (size_t)(dot + 1 - member->key.data)) : member->key;
    rec_view values = member->values;
    if (!is_one_string(member))
        return 1;
    /* Masks are no JPEGs, and have names such as "seg.png". */
    if (is_among(extension, photos, REC_COUNT(photos)))
        return dot ? 5 : 7;
    if (is_among(extension, images, REC_COUNT(images)))
        return dot ? 4 : 6;
    if (is_among(extension, texts, REC_COUNT(texts)))
        return 2;
    return is_among(extension, binary, REC_COUNT(binary)) || !rec_is_text(rec_next_bytes(&values))
               ? 3
               : 1;
}

static size_t mark_sample(const rec_features *features, uint8_t *roles)
{
    const rec_feature *name = rec_features_find(features, rec_view_text(REC_SAMPLE_NAME_KEY));
    int most = 0;
    size_t found = 0;
    if (!is_one_string(name) || features->count < 2)
        return 0;
    for (const rec_feature *it = features->items; it < features->items + features->count; it++)
        most = it == name ? most : REC_MAX(most, weight_of_member(it));
    for (size_t i = 0; i < features->count; i++) {
        const rec_feature *it = &features->items[i];
        roles[i] = it == name                     ? REC_ROLE_NAME
                   : weight_of_member(it) == most ? REC_ROLE_CONTENT
                                                  : REC_ROLE_OTHER;
        found += roles[i] == REC_ROLE_CONTENT;
    }
    return found;
}

size_t rec_find_key_roles(const rec_lineage *lineage, const rec_example *example, rec_buf *roles)
{
    const rec_features *features = &example->features;
    roles->size = 0;
    uint8_t *of = memset(rec_buf_reserve(roles, features->count), REC_ROLE_OTHER, features->count);
    roles->size = features->count;
    size_t found = lineage->content_keys.count > 0 ? mark_listed(lineage, features, of) : 0;
    if (found > 0)
        return found;
    memset(of, REC_ROLE_OTHER, features->count);
    if (lineage->of_rows || example->is_sequence)
        return 0;
    return mark_file(features, of) ? 1 : mark_sample(features, of);
}

bool rec_keys_look_like_files(const rec_names *keys)
{
    return rec_names_has(keys, REC_SAMPLE_NAME_KEY) ||
           (rec_names_has(keys, "path") &&
            (rec_names_has(keys, "data") || rec_names_has(keys, "image")));
}
