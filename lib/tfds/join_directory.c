#include "tfds/join_directory.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "store/path.h"
#include "tfds/names.h"

#include <stdlib.h>

/* These are set for the new directory, or say how the old one was built. */
static const char *const own_members[] = {
    "name",       "version",    "splits",     "configName",   "configDescription",
    "configTags", "moduleName", "fileFormat", "downloadSize", "alternativeFileFormats",
    NULL};
static const char *const prose_members[] = {"description", "citation", "license", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* Protobuf refuses a field that is there in both of its spellings, so all take the usual one. */
static char *camel_case(const char *name)
{
    rec_buf text = {0};
    for (const char *at = name; *at; at++) {
        bool joins = at[0] == '_' && at[1] >= 'a' && at[1] <= 'z';
        rec_buf_add_byte(&text, (uint8_t)(joins ? *++at - 'a' + 'A' : *at));
    }
    return rec_buf_take_text(&text);
}

/* The object's own spelling of a member, which it then owns; or NULL. */
static const char *find_member(json_object *object, const char *camel)
{
    json_object_iter member;
    json_object_object_foreachC(object, member)
    {
        char *name = camel_case(member.key);
        bool found = strcmp(name, camel) == 0;
        free(name);
        if (found)
            return member.key;
    }
    return NULL;
}

static void unite(json_object *into, json_object *from)
{
    rec_names known = {0};
    for (size_t i = 0; i < rec_json_length(into); i++)
        rec_names_insert(&known, rec_json_line(json_object_array_get_idx(into, i)));
    for (size_t i = 0; i < rec_json_length(from); i++) {
        json_object *item = json_object_array_get_idx(from, i);
        if (item && rec_names_insert(&known, rec_json_line(item)))
            rec_json_push(into, json_object_get(item));
    }
    rec_names_free(&known);
}

/* "CC BY" is no part of "CC BY-NC", so only whole paragraphs count as being there already. */
static void append_text(json_object *object, const char *name, const char *more)
{
    const char *text = rec_json_text(object, name);
    char *ours = rec_format("\n\n%s\n\n", text), *theirs = rec_format("\n\n%s\n\n", more);
    char *both = rec_format("%s%s%s", text, *text ? "\n\n" : "", more);
    if (*more && !strstr(ours, theirs))
        rec_json_set_text(object, name, both);
    free(both);
    free(theirs);
    free(ours);
}

static bool are_both(json_object *a, json_object *b, json_type type)
{
    return json_object_is_type(a, type) && json_object_is_type(b, type);
}

static void join_objects(json_object *into, json_object *from, bool top, rec_strings *conflicts);

static void join_member(json_object *into, const char *name, json_object *theirs,
                        rec_strings *conflicts)
{
    const char *spelt = find_member(into, name);
    json_object *ours = spelt ? json_object_object_get(into, spelt) : NULL;
    bool is_pair = strcmp(name, "supervisedKeys") == 0;
    if (!spelt)
        rec_json_set(into, name, json_object_get(theirs));
    else if (json_object_equal(ours, theirs))
        return;
    else if (are_both(ours, theirs, json_type_object) && !is_pair)
        join_objects(ours, theirs, false, conflicts);
    else if (are_both(ours, theirs, json_type_array))
        unite(ours, theirs);
    else if (rec_json_as_text(ours) && rec_json_as_text(theirs) && is_among(name, prose_members))
        append_text(into, spelt, rec_json_as_text(theirs));
    else
        rec_strings_add(conflicts, name);
}

static void join_objects(json_object *into, json_object *from, bool top, rec_strings *conflicts)
{
    json_object_iter member;
    json_object_object_foreachC(from, member)
    {
        char *name = camel_case(member.key);
        if (!top || !is_among(name, own_members))
            join_member(into, name, member.val, conflicts);
        free(name);
    }
}

void rec_tfds_join_infos(json_object *into, json_object *from, rec_strings *conflicts)
{
    join_objects(into, from, true, conflicts);
    /* They were computed from the first's records alone. */
    json_object *splits = rec_json_get(into, "splits", json_type_array);
    for (size_t i = 0; i < rec_json_length(splits); i++) {
        json_object *split = json_object_array_get_idx(splits, i);
        if (rec_json_get(split, "statistics", json_type_object))
            json_object_object_del(split, "statistics");
    }
}

typedef struct {
    rec_store *store;
    rec_observer *observer;
    rec_tfds_directory *into;
    rec_names label_files; /* that are written from the schema */
    rec_names stems;       /* what the names of each feature's files start with */
} file_joiner;

static rec_status hash_file(rec_store *store, const char *path, rec_hash128 *hash, rec_error *err)
{
    rec_source *source;
    REC_TRY(rec_store_open(store, path, &(rec_read_options){.inflates = true}, &source, err));
    rec_hasher *hasher = rec_hasher_new();
    rec_view bytes;
    rec_status status;
    while ((status = rec_source_next(source, &bytes, err)) == REC_OK && bytes.size > 0)
        rec_hasher_add(hasher, bytes);
    *hash = rec_hasher_end(hasher);
    rec_source_free(source);
    return status;
}

/* Where the file comes from that is to have this name, or NULL. The caller frees it. */
static char *holder_of(const rec_tfds_directory *into, const char *name)
{
    if (rec_listing_find(&into->side_files, name))
        return rec_path_join(into->path, name);
    size_t added = rec_names_find(&into->added_names, rec_view_text(name));
    return added == REC_NAME_ABSENT ? NULL : rec_strdup(into->added.entries[added].name);
}

/* TFDS names a feature's files KEY.labels.txt, KEY.text.subwords and so on. */
static bool belongs_to_feature(const file_joiner *self, const char *name)
{
    for (const char *dot = name; (dot = strchr(dot + 1, '.'));)
        if (rec_names_find(&self->stems, rec_view_of(name, (size_t)(dot - name))) !=
            REC_NAME_ABSENT)
            return rec_ends_with(name, REC_TFDS_LABELS_SUFFIX) || rec_starts_with(dot, ".text");
    return false;
}

static rec_status compare_files(const file_joiner *self, const char *name, const char *first,
                                const char *second, bool *same, rec_error *err)
{
    rec_hash128 ours, theirs;
    REC_TRY(hash_file(self->store, first, &ours, err));
    REC_TRY(hash_file(self->store, second, &theirs, err));
    *same = rec_hash128_equal(ours, theirs);
    if (*same || !belongs_to_feature(self, name))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "cannot merge: \"%s\" and \"%s\" differ, so the values of their feature do not "
                  "mean the same",
                  first, second);
    return rec_hint(err, "build both with the same file, or keep the datasets apart");
}

static void add_file(const file_joiner *self, const char *name, const char *path,
                     const rec_entry *entry)
{
    rec_names_insert(&self->into->added_names, name);
    rec_listing_add(&self->into->added, rec_strdup(path), entry->info);
    if (strcmp(name, entry->name) != 0)
        rec_log(self->observer, REC_LOG_WARNING,
                "\"%s\" differs from an earlier input's file of that name, so it is kept as \"%s\"",
                path, name);
}

static rec_status join_file(const file_joiner *self, const char *path, const rec_entry *entry,
                            rec_error *err)
{
    rec_status status = REC_OK;
    bool placed = false;
    for (unsigned number = 1; status == REC_OK && !placed; number++) {
        char *name =
            number == 1 ? rec_strdup(entry->name) : rec_format("%s.%u", entry->name, number);
        char *holder = holder_of(self->into, name);
        placed = !holder;
        if (holder)
            status = compare_files(self, name, holder, path, &placed, err);
        else
            add_file(self, name, path, entry);
        free(holder);
        free(name);
    }
    return status;
}

static void name_feature_files(file_joiner *self, const rec_schema *schema)
{
    for (size_t i = 0; i < schema->keys.count; i++) {
        char *name = rec_tfds_labels_file_name(schema, i);
        rec_names_add(&self->stems,
                      rec_view_of(name, strlen(name) - strlen(REC_TFDS_LABELS_SUFFIX)));
        if (schema->features[i].type == REC_TYPE_LABEL)
            rec_names_insert(&self->label_files, name);
        free(name);
    }
}

static void join_infos(rec_observer *observer, rec_tfds_directory *into,
                       const rec_tfds_directory *from)
{
    rec_strings conflicts = {0};
    rec_tfds_join_infos(into->info, from->info, &conflicts);
    for (size_t i = 0; i < conflicts.count; i++)
        rec_log(observer, REC_LOG_WARNING,
                "the " REC_TFDS_INFO " of \"%s\" has another \"%s\" than an earlier input's, which "
                "is the one that is kept",
                from->path, conflicts.items[i]);
    rec_strings_free(&conflicts);
}

rec_status rec_tfds_join_directories(rec_store *store, rec_observer *observer,
                                     const rec_schema *schema, rec_tfds_directory *into,
                                     const rec_tfds_directory *from, rec_error *err)
{
    file_joiner self = {store, observer, .into = into};
    name_feature_files(&self, schema);
    join_infos(observer, into, from);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < from->side_files.count; i++) {
        const rec_entry *entry = &from->side_files.entries[i];
        if (strcmp(entry->name, REC_TFDS_FEATURES) == 0 ||
            rec_names_has(&self.label_files, entry->name))
            continue;
        char *path = rec_path_join(from->path, entry->name);
        status = join_file(&self, path, entry, err);
        free(path);
    }
    rec_tfds_directory_warn_of_strays(from, observer);
    rec_names_free(&self.stems);
    rec_names_free(&self.label_files);
    return status;
}
