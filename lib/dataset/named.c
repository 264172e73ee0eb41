/* Drafts for what users name outright: files, `name@8` and globs. */
#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/glob.h"
#include "dataset/search.h"
#include "store/path.h"
#include "tfds/info.h"

#include <stdlib.h>

#define MOST_GUARD_BYTES (64 * REC_KIB)

/* The shards and guards of any generation, named by whole paths, that start with stem + `more`. */
static rec_status list_members(rec_search *search, const rec_set_name *set, const char *more,
                               rec_listing *members, rec_error *err)
{
    char *start = rec_format("%s%s", set->stem, more);
    char *wanted = rec_set_key(set);
    rec_listing entries = {0};
    rec_status st = rec_folders_list(search->folders, start, &entries, err);
    for (size_t i = 0; st == REC_OK && i < entries.count; i++) {
        char *path = rec_path_beside(set->stem, entries.entries[i].name);
        char *key = rec_draft_key(path);
        if (entries.entries[i].info.kind != REC_DIRECTORY && strcmp(key, wanted) == 0)
            *REC_APPEND(members->entries, members->count) =
                (rec_entry){path, entries.entries[i].info};
        else
            free(path);
        free(key);
    }
    free(wanted);
    free(start);
    return st;
}

static bool is_guard(const char *path)
{
    return strstr(rec_path_base(path), REC_GUARD_INFIX) != NULL;
}

/* Some web servers answer for any name, so there only the content shows a guard. */
static bool reads_like_guard(rec_store *store, const char *path)
{
    rec_buf text = {0};
    rec_error absent = {0};
    bool like = rec_store_read_all(store, path, MOST_GUARD_BYTES, &text, &absent) == REC_OK &&
                strstr(rec_buf_text(&text), "\"reckit_guard\"");
    rec_buf_free(&text);
    return like;
}

/* For a user who may read but not list. */
static void stat_guard(rec_search *search, rec_draft *draft, bool on_web)
{
    char *path = rec_guard_path(&draft->dataset.set);
    rec_file_info info = {0};
    rec_error absent = {0};
    if (on_web ? reads_like_guard(search->store, path)
               : rec_store_stat(search->store, path, &info, &absent) == REC_OK)
        rec_draft_add_file(draft, path, &info);
    else
        free(path);
}

/* Finds the guard of a set whose files were picked, and counts the shards that start so. */
static rec_status survey(rec_search *search, rec_draft *draft, const char *more, uint64_t *shards,
                         rec_error *err)
{
    rec_listing members = {0};
    rec_error why = {0};
    rec_status st = list_members(search, &draft->dataset.set, more, &members, &why);
    *shards = st == REC_OK ? 0 : draft->dataset.set.count;
    for (size_t i = 0; i < members.count; i++) {
        if (is_guard(members.entries[i].name))
            rec_draft_add_file(draft, rec_strdup(members.entries[i].name),
                               &members.entries[i].info);
        else
            ++*shards;
    }
    rec_listing_free(&members);
    if (st == REC_DENIED)
        stat_guard(search, draft, false);
    return st == REC_OK || st == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
}

rec_status rec_search_files(rec_search *search, const char *const *paths,
                            const rec_file_info *infos, size_t count, rec_error *err)
{
    rec_store_traits traits = {0};
    if (strcmp(paths[0], "-") != 0)
        REC_TRY(rec_store_get_traits(search->store, paths[0], &traits, err));
    bool on_web = !traits.can_list && rec_path_is_url(paths[0]);
    bool lone =
        on_web ? !rec_is_shard_name(paths[0]) : !traits.can_list || infos->kind == REC_STREAM;
    rec_draft *draft =
        lone ? rec_search_add_draft(search, (rec_set_name){.stem = rec_path_printable(paths[0]),
                                                           .extension = rec_strdup("")})
             : rec_search_add_draft_for(search, paths[0]);
    rec_dataset *dataset = &draft->dataset;
    rec_names distinct = {0};
    draft->has_bookkeeping = !lone;
    draft->named_on_web = on_web;
    for (size_t i = 0; i < count; i++) {
        rec_draft_add_file(draft, rec_strdup(paths[i]), &infos[i]);
        rec_names_add(&distinct, rec_view_text(paths[i]));
    }
    size_t named = distinct.count;
    rec_names_free(&distinct);
    if (!dataset->set.is_set)
        return REC_OK;

    /* All the shards that exist are what a shell makes of `name-*`, and that means the set. */
    uint64_t existing = 0;
    if (on_web)
        stat_guard(search, draft, true);
    else
        REC_TRY(survey(search, draft, named > 1 ? "-" : REC_GUARD_INFIX, &existing, err));
    dataset->partial = named < count || (named > 1 ? named < existing : dataset->set.count > 1);
    return REC_OK;
}

typedef struct {
    rec_store *store;
    rec_listing *members;
} computed_names;

/* A shard that is absent loses its name. */
static rec_status stat_member(void *context, size_t item, unsigned worker, rec_error *err)
{
    const computed_names *names = context;
    rec_entry *entry = &names->members->entries[item];
    rec_error why = {0};
    (void)worker;
    if (rec_store_stat(names->store, entry->name, &entry->info, &why) != REC_NOT_FOUND)
        return rec_error_copy(err, &why);
    free(entry->name);
    entry->name = NULL;
    return REC_OK;
}

static rec_status stat_members(rec_search *search, const rec_set_name *set, rec_listing *members,
                               rec_error *err)
{
    for (uint64_t i = 0; i < set->count; i++)
        REC_APPEND(members->entries, members->count)->name = rec_shard_path(set, i, set->count);
    computed_names names = {search->store, members};
    rec_status st = rec_parallel_for(members->count, search->threads, stat_member, &names, err);
    size_t found = 0;
    for (size_t i = 0; i < members->count; i++)
        if (members->entries[i].name)
            members->entries[found++] = members->entries[i];
    members->count = found;
    return st;
}

static bool is_generation(const rec_set_name *wanted, const char *path, bool any_extension)
{
    rec_set_name set;
    uint64_t index;
    if (!rec_shard_name_parse(path, &set, &index))
        return false;
    bool same = (wanted->count == 0 || wanted->count == set.count) &&
                (any_extension || strcmp(wanted->extension, set.extension) == 0);
    rec_set_name_free(&set);
    return same;
}

static void pick_generation(rec_draft *draft, const rec_listing *members)
{
    const rec_set_name *set = &draft->dataset.set;
    /* A bare `name@` finds compressed shards too, if there are no others. */
    bool any_extension = set->count == 0 && set->extension[0] == '\0';
    for (size_t i = 0; any_extension && i < members->count; i++)
        any_extension = !is_generation(set, members->entries[i].name, false);
    for (size_t i = 0; i < members->count; i++) {
        const rec_entry *entry = &members->entries[i];
        if (is_guard(entry->name) || is_generation(set, entry->name, any_extension))
            rec_draft_add_file(draft, rec_strdup(entry->name), &entry->info);
        else if (!draft->other_generation)
            draft->other_generation = rec_strdup(entry->name);
    }
}

/* The first shard of the set by this manifest, or NULL if it is another's. The caller frees it. */
static char *first_listed_in(const rec_metadata *file, const rec_set_name *set)
{
    if (file->count == 0 || file->file_lists->manifest.count == 0)
        return NULL;
    char *first = rec_path_beside(set->stem, file->file_lists->manifest.shards[0].name);
    if (rec_set_owns(set, first) && is_generation(set, first, set->count == 0))
        return first;
    free(first);
    return NULL;
}

/* The set with the count and extension that its manifest gives; zeroed if it has none. */
static rec_status recall_set(rec_search *search, const rec_set_name *set, rec_set_name *recalled,
                             rec_error *err)
{
    rec_strings paths = {0};
    rec_strings_take(&paths, rec_manifest_path(set->stem));
    rec_strings_take(&paths, rec_second_manifest_path(set));
    rec_status st = rec_catalog_load(search->catalog, search->store, &paths, false, 1, err);
    *recalled = (rec_set_name){0};
    for (size_t i = 0; st == REC_OK && !recalled->is_set && i < paths.count; i++) {
        char *first = first_listed_in(rec_catalog_get(search->catalog, paths.items[i]), set);
        uint64_t index;
        if (first)
            rec_shard_name_parse(first, recalled, &index);
        free(first);
    }
    rec_strings_free(&paths);
    return st;
}

/* Adds a draft if a shard, a guard or a manifest of the set is there. */
static rec_status add_set(rec_search *search, const rec_set_name *set, const rec_listing *members,
                          rec_error *err)
{
    rec_set_name recalled = {0};
    if (members->count == 0 && !search->against)
        REC_TRY(recall_set(search, set, &recalled, err));
    bool remembered = recalled.is_set;
    rec_set_name_free(&recalled);
    if (members->count == 0 && !remembered)
        return REC_OK;
    rec_draft *draft = rec_search_add_draft(search, rec_set_name_copy(set));
    draft->has_bookkeeping = true;
    pick_generation(draft, members);
    if (remembered || draft->dataset.count > 0 || draft->guard)
        return REC_OK;
    char *name = rec_set_name_text(set);
    rec_error_set(err, REC_NOT_FOUND, "there is no set \"%s\"", name);
    free(name);
    return rec_hint_set_of(draft->other_generation, err);
}

/* Where nothing can be listed, the names of the shards are worked out from their count. */
static rec_status add_counted_set(rec_search *search, const rec_set_name *set, bool on_web,
                                  rec_error *err)
{
    rec_listing members = {0};
    size_t known = search->count;
    rec_status st = stat_members(search, set, &members, err);
    if (st == REC_OK)
        st = add_set(search, set, &members, err);
    if (st == REC_OK && search->count > known)
        stat_guard(search, search->drafts[known], on_web);
    rec_listing_free(&members);
    return st;
}

static rec_status add_web_set(rec_search *search, const rec_set_name *set, rec_error *err)
{
    rec_set_name recalled;
    if (set->count > 0)
        return add_counted_set(search, set, true, err);
    REC_TRY(recall_set(search, set, &recalled, err));
    if (!recalled.is_set) {
        rec_error_set(err, REC_NOT_FOUND,
                      "cannot count the shards of \"%s@\": a web server lists nothing, and has no "
                      "manifest for them",
                      set->stem);
        return rec_hint(err, "give the count, as in NAME@16");
    }
    rec_status st = add_counted_set(search, &recalled, true, err);
    rec_set_name_free(&recalled);
    return st;
}

rec_status rec_search_set(rec_search *search, const rec_set_name *set, rec_error *err)
{
    rec_store_traits traits;
    REC_TRY(rec_store_get_traits(search->store, set->stem, &traits, err));
    if (!traits.can_list && rec_path_is_url(set->stem))
        return add_web_set(search, set, err);
    rec_listing members = {0};
    rec_error why = {0};
    rec_status st = list_members(search, set, "-", &members, &why);
    if (st == REC_OK) {
        st = add_set(search, set, &members, err);
    } else if (st == REC_DENIED && set->count > 0) {
        st = add_counted_set(search, set, false, err);
    } else {
        rec_error_copy(err, &why);
        if (st == REC_DENIED)
            rec_hint(err, "NAME@COUNT needs no permission to list");
    }
    rec_listing_free(&members);
    return st;
}

rec_status rec_search_glob(rec_search *search, const char *pattern, rec_error *err)
{
    rec_listing matches = {0};
    rec_names keys = {0};
    rec_status st = rec_glob_list(search->store, pattern, &matches, err);
    rec_draft **drafts = rec_alloc(matches.count + 1, sizeof(rec_draft *));
    for (size_t i = 0; st == REC_OK && i < matches.count; i++) {
        const rec_entry *match = &matches.entries[i];
        bool found;
        uint64_t shards;
        if (match->info.kind == REC_DIRECTORY) {
            st = rec_search_tree(search, match->name, &found, err);
            continue;
        }
        char *key = rec_draft_key(match->name);
        rec_draft **draft = &drafts[rec_names_add(&keys, rec_view_text(key))];
        free(key);
        if (!*draft) {
            *draft = rec_search_add_draft_for(search, match->name);
            (*draft)->pattern = pattern;
            (*draft)->has_bookkeeping = true;
            if ((*draft)->dataset.set.is_set)
                st = survey(search, *draft, REC_GUARD_INFIX, &shards, err);
        }
        rec_draft_add_file(*draft, rec_strdup(match->name), &match->info);
    }
    free(drafts);
    rec_names_free(&keys);
    rec_listing_free(&matches);
    return st;
}

/* A set and a single file can share a stem, and so the name of a manifest. */
static bool describes(const rec_file_list *file_list, const rec_dataset *dataset)
{
    if (!dataset->set.is_set)
        return rec_file_list_find(file_list, dataset->set.stem) != REC_NAME_ABSENT;
    if (file_list->names.count == 0)
        return false;
    char *first = rec_path_beside(dataset->set.stem, (const char *)file_list->names.items[0].data);
    bool owned = rec_set_owns(&dataset->set, first);
    free(first);
    return owned;
}

static void find_absent(rec_draft *draft, const rec_file_list *file_list)
{
    rec_dataset *dataset = &draft->dataset;
    bool *present = rec_alloc(file_list->names.count + 1, sizeof *present);
    size_t listed = 0;
    for (size_t i = 0; i < dataset->count; i++) {
        size_t place = rec_file_list_find(file_list, dataset->files[i].path);
        if (place != REC_NAME_ABSENT) {
            present[place] = true;
            listed++;
        }
    }
    /* A file list that shares no file with the set is of another generation: that is the finding.
     */
    for (size_t i = 0; (listed > 0 || dataset->count == 0) && i < file_list->names.count; i++) {
        if (present[i] || !rec_file_list_needs(file_list, i))
            continue;
        char *path =
            rec_path_beside(dataset->set.stem, (const char *)file_list->names.items[i].data);
        if (!draft->pattern || rec_glob_matches(draft->pattern, path)) {
            rec_draft_add_absent(draft, file_list, path);
        } else {
            dataset->partial = true;
            free(path);
        }
    }
    free(present);
}

static char *usual_manifest_of(const rec_search *search, const rec_draft *draft)
{
    if (!draft->has_bookkeeping || search->against)
        return NULL;
    return rec_manifest_path(draft->dataset.set.stem);
}

static char *second_manifest_of(const rec_search *search, const rec_draft *draft)
{
    if (!draft->has_bookkeeping || search->against || draft->manifest || draft->manifest_fault)
        return NULL;
    return rec_second_manifest_path(&draft->dataset.set);
}

static char *info_of(const rec_search *search, const rec_draft *draft)
{
    const rec_set_name *set = &draft->dataset.set;
    (void)search;
    if (!draft->has_bookkeeping || !set->is_set || !strchr(rec_path_base(set->stem), '-') ||
        !rec_ends_with(set->stem, ".tfrecord"))
        return NULL;
    return rec_path_beside(set->stem, REC_TFDS_INFO);
}

static void pick_file_list(rec_draft *draft, const rec_metadata *file)
{
    if (file->fault && strcmp(rec_path_base(file->path), REC_TFDS_INFO) != 0) {
        *rec_draft_add_finding(draft) = *file->fault;
        draft->manifest_fault = true;
    }
    for (size_t i = 0; i < file->count; i++) {
        rec_file_list *file_list = &file->file_lists[i];
        rec_file_list **slot = file_list->split ? &draft->split : &draft->manifest;
        if (!*slot && describes(file_list, &draft->dataset))
            *slot = file_list;
    }
}

/* The file that may describe a draft, or NULL. */
typedef char *metadata_path(const rec_search *search, const rec_draft *draft);

/* A second manifest is rare, so it is looked up first, unless that would make many wait in turn. */
static bool is_ruled_out(rec_search *search, const char *path, metadata_path *kind)
{
    rec_file_info info;
    rec_error absent = {0};
    if (kind != info_of && rec_folders_rule_out(search->folders, path))
        return true;
    return kind == second_manifest_of && search->count == 1 &&
           rec_store_stat(search->store, path, &info, &absent) == REC_NOT_FOUND;
}

/* Reads that file for each draft, all at once. */
static rec_status attach(rec_search *search, metadata_path *path_of, rec_error *err)
{
    rec_strings wanted = {0};
    char **paths = rec_alloc(search->count + 1, sizeof *paths);
    for (size_t i = 0; i < search->count; i++) {
        paths[i] = path_of(search, search->drafts[i]);
        if (paths[i] && !is_ruled_out(search, paths[i], path_of))
            rec_strings_add(&wanted, paths[i]);
    }
    rec_status st =
        rec_catalog_load(search->catalog, search->store, &wanted, false, search->threads, err);
    for (size_t i = 0; i < search->count; i++) {
        const rec_metadata *file = paths[i] ? rec_catalog_get(search->catalog, paths[i]) : NULL;
        if (st == REC_OK && file)
            pick_file_list(search->drafts[i], file);
        free(paths[i]);
    }
    free(paths);
    rec_strings_free(&wanted);
    return st;
}

rec_status rec_search_attach_metadata(rec_search *search, rec_error *err)
{
    REC_TRY(attach(search, usual_manifest_of, err));
    REC_TRY(attach(search, second_manifest_of, err));
    REC_TRY(attach(search, info_of, err));
    for (size_t i = 0; i < search->count; i++) {
        rec_draft *draft = search->drafts[i];
        rec_file_list *file_lists[] = {draft->manifest, draft->split};
        bool whole = draft->has_bookkeeping && draft->dataset.set.is_set && !draft->dataset.partial;
        for (size_t j = 0; whole && j < REC_COUNT(file_lists); j++)
            if (file_lists[j])
                find_absent(draft, file_lists[j]);
    }
    return REC_OK;
}
