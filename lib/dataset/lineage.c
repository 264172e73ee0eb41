#include "dataset/lineage.h"

#include "base/split.h"

/* Far past any real history, and far from overflow. */
#define MAX_ROUNDS UINT32_MAX

uint64_t rec_lineage_next_round(const rec_lineage *self)
{
    bool whole = self->parts > 0 && (uint64_t)__builtin_popcountll(self->held_parts) == self->parts;
    return self->rounds - whole;
}

/* Records with name keys have a layout that gives them away; see stream/file_keys.h. */
bool rec_lineage_needs_manifest(const rec_lineage *self)
{
    return self->rounds > 0 || self->of_rows ||
           (self->content_keys.count > 0 && self->name_keys.count == 0);
}

static void add_keys(rec_strings *keys, const rec_strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        rec_strings_add(keys, more->items[i]);
    rec_strings_sort_unique(keys);
}

void rec_lineage_join(rec_lineage *self, const rec_lineage *other)
{
    if (other->rounds > self->rounds) {
        self->rounds = other->rounds;
        self->parts = other->parts;
        self->held_parts = other->held_parts;
    } else if (other->rounds == self->rounds && other->parts == self->parts) {
        self->held_parts |= other->held_parts;
    } else if (other->rounds == self->rounds) {
        self->parts = self->held_parts = 0;
    }
    add_keys(&self->content_keys, &other->content_keys);
    add_keys(&self->name_keys, &other->name_keys);
    self->of_rows |= other->of_rows;
}

json_object *rec_lineage_to_json(const rec_lineage *self)
{
    if (!rec_lineage_needs_manifest(self) && self->name_keys.count == 0)
        return NULL;
    json_object *json = rec_json_object();
    if (self->rounds > 0)
        rec_json_set_count(json, "rounds", self->rounds);
    if (self->parts > 0) {
        rec_json_set_count(json, "parts", self->parts);
        json_object *held = rec_json_set(json, "holds", rec_json_array());
        for (uint64_t part = 0; part < self->parts; part++)
            if (self->held_parts >> part & 1)
                rec_json_push(held, rec_json_new_count(part));
    }
    if (self->content_keys.count > 0)
        rec_json_set(json, "content_keys", rec_json_new_paths(&self->content_keys));
    if (self->name_keys.count > 0)
        rec_json_set(json, "name_keys", rec_json_new_paths(&self->name_keys));
    if (self->of_rows)
        rec_json_set_bool(json, "of_rows", true);
    return json;
}

static bool has_member(json_object *json, const char *key)
{
    return json_object_object_get_ex(json, key, NULL);
}

static bool read_parts(json_object *json, rec_lineage *self)
{
    json_object *held = rec_json_get(json, "holds", json_type_array);
    if (!rec_json_count(json, "parts", &self->parts) || self->parts > REC_MAX_SPLITS ||
        self->rounds == 0)
        return false;
    for (size_t i = 0; i < rec_json_length(held); i++) {
        uint64_t part;
        if (!rec_json_as_count(json_object_array_get_idx(held, i), &part) || part >= self->parts)
            return false;
        self->held_parts |= UINT64_C(1) << part;
    }
    return true;
}

bool rec_lineage_from_json(json_object *json, rec_lineage *self)
{
    *self = (rec_lineage){.of_rows = rec_json_bool(json, "of_rows")};
    return (!has_member(json, "rounds") ||
            (rec_json_count(json, "rounds", &self->rounds) && self->rounds <= MAX_ROUNDS)) &&
           (!has_member(json, "parts") || read_parts(json, self)) &&
           (!has_member(json, "content_keys") ||
            rec_json_texts(json, "content_keys", &self->content_keys)) &&
           (!has_member(json, "name_keys") || rec_json_texts(json, "name_keys", &self->name_keys));
}

void rec_lineage_free(rec_lineage *self)
{
    rec_strings_free(&self->content_keys);
    rec_strings_free(&self->name_keys);
    *self = (rec_lineage){0};
}
