#include "dataset/lineage.h"

#include "base/alloc.h"
#include "base/split.h"

#include <stdlib.h>

/* Far past any real history, and far from overflow. */
#define MAX_ROUNDS UINT32_MAX

/* With no key, a record goes by its files too. */
static bool has_own_rounds(const rec_lineage *self, const char *key)
{
    return key && !rec_strings_contain(&self->content_keys, key);
}

static rec_rounds *rounds_of_key(rec_lineage *self, rec_view key)
{
    size_t known = self->split_keys.count, number = rec_names_add(&self->split_keys, key);
    return number < known ? &self->rounds_of_keys[number] : REC_APPEND(self->rounds_of_keys, known);
}

uint64_t rec_lineage_next_round(const rec_lineage *self, const char *key)
{
    rec_rounds rounds = self->rounds;
    if (has_own_rounds(self, key)) {
        size_t number = rec_names_find(&self->split_keys, rec_view_text(key));
        rounds = number == REC_NAME_ABSENT ? (rec_rounds){0} : self->rounds_of_keys[number];
    }
    bool whole =
        rounds.parts > 0 && (uint64_t)__builtin_popcountll(rounds.held_parts) == rounds.parts;
    return rounds.used - whole;
}

/* What was a whole split of another key's round is now only some of one. */
void rec_lineage_add_round(rec_lineage *self, const char *key, rec_rounds rounds)
{
    self->rounds = (rec_rounds){.used = rec_lineage_next_round(self, NULL)};
    for (size_t i = 0; i < self->split_keys.count; i++)
        self->rounds_of_keys[i] = (rec_rounds){
            .used = rec_lineage_next_round(self, rec_names_text(&self->split_keys, i))};
    *(has_own_rounds(self, key) ? rounds_of_key(self, rec_view_text(key)) : &self->rounds) = rounds;
}

/* Records with name keys have a layout that gives them away; see stream/file_keys.h. */
bool rec_lineage_needs_manifest(const rec_lineage *self)
{
    return self->rounds.used > 0 || self->split_keys.count > 0 || self->of_rows ||
           (self->content_keys.count > 0 && self->name_keys.count == 0);
}

static void add_keys(rec_strings *keys, const rec_strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        rec_strings_add(keys, more->items[i]);
    rec_strings_sort_unique(keys);
}

static void join_rounds(rec_rounds *self, rec_rounds other)
{
    if (other.used > self->used)
        *self = other;
    else if (other.used == self->used && other.parts == self->parts)
        self->held_parts |= other.held_parts;
    else if (other.used == self->used)
        self->parts = self->held_parts = 0;
}

void rec_lineage_join(rec_lineage *self, const rec_lineage *other)
{
    join_rounds(&self->rounds, other->rounds);
    for (size_t i = 0; i < other->split_keys.count; i++)
        join_rounds(rounds_of_key(self, other->split_keys.items[i]), other->rounds_of_keys[i]);
    add_keys(&self->content_keys, &other->content_keys);
    add_keys(&self->name_keys, &other->name_keys);
    self->of_rows |= other->of_rows;
}

static void write_rounds(rec_rounds rounds, json_object *json)
{
    if (rounds.used > 0)
        rec_json_set_count(json, "rounds", rounds.used);
    if (rounds.parts == 0)
        return;
    rec_json_set_count(json, "parts", rounds.parts);
    json_object *held = rec_json_set(json, "holds", rec_json_array());
    for (uint64_t part = 0; part < rounds.parts; part++)
        if (rounds.held_parts >> part & 1)
            rec_json_push(held, rec_json_new_count(part));
}

json_object *rec_lineage_to_json(const rec_lineage *self)
{
    if (!rec_lineage_needs_manifest(self) && self->name_keys.count == 0)
        return NULL;
    json_object *json = rec_json_object();
    write_rounds(self->rounds, json);
    json_object *keyed =
        self->split_keys.count > 0 ? rec_json_set(json, "split_keys", rec_json_array()) : NULL;
    for (size_t i = 0; i < self->split_keys.count; i++) {
        json_object *entry = rec_json_push(keyed, rec_json_object());
        rec_json_set(entry, "key", rec_json_new_path(rec_names_text(&self->split_keys, i)));
        write_rounds(self->rounds_of_keys[i], entry);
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

static bool read_parts(json_object *json, rec_rounds *self)
{
    json_object *held = rec_json_get(json, "holds", json_type_array);
    if (!rec_json_count(json, "parts", &self->parts) || self->parts > REC_MAX_SPLITS ||
        self->used == 0)
        return false;
    for (size_t i = 0; i < rec_json_length(held); i++) {
        uint64_t part;
        if (!rec_json_as_count(json_object_array_get_idx(held, i), &part) || part >= self->parts)
            return false;
        self->held_parts |= UINT64_C(1) << part;
    }
    return true;
}

static bool read_rounds(json_object *json, rec_rounds *self)
{
    *self = (rec_rounds){0};
    return (!has_member(json, "rounds") ||
            (rec_json_count(json, "rounds", &self->used) && self->used <= MAX_ROUNDS)) &&
           (!has_member(json, "parts") || read_parts(json, self));
}

static bool read_split_keys(json_object *json, rec_lineage *self)
{
    json_object *keyed = rec_json_get(json, "split_keys", json_type_array);
    for (size_t i = 0; i < rec_json_length(keyed); i++) {
        json_object *entry = json_object_array_get_idx(keyed, i);
        const char *key = rec_json_text(entry, "key");
        if (!key || !read_rounds(entry, rounds_of_key(self, rec_view_text(key))))
            return false;
    }
    return keyed != NULL;
}

bool rec_lineage_from_json(json_object *json, rec_lineage *self)
{
    *self = (rec_lineage){.of_rows = rec_json_bool(json, "of_rows")};
    return read_rounds(json, &self->rounds) &&
           (!has_member(json, "split_keys") || read_split_keys(json, self)) &&
           (!has_member(json, "content_keys") ||
            rec_json_texts(json, "content_keys", &self->content_keys)) &&
           (!has_member(json, "name_keys") || rec_json_texts(json, "name_keys", &self->name_keys));
}

void rec_lineage_free(rec_lineage *self)
{
    rec_names_free(&self->split_keys);
    free(self->rounds_of_keys);
    rec_strings_free(&self->content_keys);
    rec_strings_free(&self->name_keys);
    *self = (rec_lineage){0};
}
