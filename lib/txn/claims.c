#include "txn/claims.h"

#include "base/alloc.h"
#include "dataset/manifest.h"
#include "store/path.h"
#include "store/through.h"
#include "txn/guard.h"
#include "txn/recover.h"
#include "json/json.h"

#include <stdlib.h>

/* After this many looks at single names, listing whole directories is the cheaper way. */
#define LOOKS_BEFORE_LISTING 16

static bool has(const rec_names *names, const char *name)
{
    return rec_names_find(names, rec_view_text(name)) != REC_NAME_ABSENT;
}

static bool prefers_listing(rec_claims *claims)
{
    return ++claims->looks > LOOKS_BEFORE_LISTING;
}

static rec_status list_directory(rec_claims *claims, const char *directory, const char *prefix,
                                 const rec_listing **listing, rec_error *err)
{
    char *key = rec_format("%s//%s", directory, prefix);
    size_t at = rec_names_find(&claims->directories, rec_view_text(key));
    rec_status status = REC_OK;
    rec_listing found;
    if (at == REC_NAME_ABSENT && (status = rec_store_list(claims->area->store, directory, prefix,
                                                          false, &found, err)) == REC_OK) {
        at = rec_names_add(&claims->directories, rec_view_text(key));
        claims->listings = rec_grow(claims->listings, at, sizeof found);
        claims->listings[at] = found;
    }
    if (status == REC_OK)
        *listing = &claims->listings[at];
    free(key);
    return status;
}

/* Someone who may only write sees nothing; the conditional write then has the last word. */
static rec_status look_up(rec_claims *claims, const char *name, bool *exists, rec_file_kind *kind,
                          rec_error *err)
{
    char *path = rec_path_join(claims->area->root, name);
    char *directory = rec_path_directory(path);
    rec_error failure = {0};
    rec_file_info info = {0};
    rec_status status;
    /* Each set has two names that its manifest may have, and its writer may list. */
    bool is_beside_set = claims->set_count > 0 && rec_find_bookkeeping(name);
    if (!claims->area->traits.has_directories && (is_beside_set || prefers_listing(claims))) {
        const rec_listing *listing = NULL;
        status = list_directory(claims, directory, "", &listing, &failure);
        const rec_entry *entry = listing ? rec_listing_find(listing, rec_path_base(path)) : NULL;
        *exists = entry && entry->info.kind == REC_FILE;
    } else {
        status = rec_store_stat(claims->area->store, path, &info, &failure);
        *exists = status == REC_OK;
    }
    *kind = info.kind;
    free(directory);
    free(path);
    return status == REC_NOT_FOUND || status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status refuse_existing(const rec_claims *claims, const char *name, rec_error *err)
{
    char *path = rec_path_join(claims->area->root, name);
    rec_error_set(err, REC_EXISTS, "\"%s\" already exists", path);
    free(path);
    return rec_hint(err, "pass --overwrite to replace the dataset, or write to another name");
}

/* A manifest is another dataset's for as long as any file of that dataset is left. */
static rec_status manifest_is_foreign(rec_claims *claims, const rec_set_name *set,
                                      const char *manifest, bool *foreign, rec_error *err)
{
    json_object *json = NULL;
    rec_error failure = {0};
    rec_status status =
        rec_area_read_note(claims->area, claims->area->root, manifest, &json, &failure);
    json_object *shards = rec_json_get(json, "shards", json_type_array);
    *foreign = false;
    status = status == REC_BAD_DATA ? REC_OK : rec_error_copy(err, &failure);
    for (size_t i = 0; status == REC_OK && !*foreign && i < rec_json_length(shards); i++) {
        rec_shard_entry entry;
        if (!rec_shard_entry_from_json(json_object_array_get_idx(shards, i), &entry) || !entry.name)
            continue;
        char *name = rec_path_beside(set->stem, entry.name);
        bool ours = set->is_set ? rec_set_owns(set, name) : strcmp(set->stem, name) == 0;
        rec_file_kind kind;
        if (!ours)
            status = look_up(claims, name, foreign, &kind, err);
        free(name);
        free(entry.name);
        if (ours)
            break;
    }
    json_object_put(json);
    return status;
}

/* A writer of a set may list, and one listing answers for both names that its manifest can have. */
static rec_status look_up_by_stem(rec_claims *claims, const rec_set_name *set, const char *manifest,
                                  bool *exists, rec_error *err)
{
    char *path = rec_path_join(claims->area->root, manifest);
    char *directory = rec_path_directory(path);
    const rec_listing *listing = NULL;
    rec_error failure = {0};
    rec_status status =
        list_directory(claims, directory, rec_path_base(set->stem), &listing, &failure);
    claims->looks++;
    *exists = listing && rec_listing_find(listing, rec_path_base(path));
    free(directory);
    free(path);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status look_up_manifest(rec_claims *claims, const rec_set_name *set,
                                   const char *manifest, bool *exists, bool *foreign,
                                   rec_error *err)
{
    rec_file_kind kind;
    bool listed = set->is_set && !claims->area->traits.has_directories &&
                  claims->looks < LOOKS_BEFORE_LISTING;
    *foreign = false;
    REC_TRY(listed ? look_up_by_stem(claims, set, manifest, exists, err)
                   : look_up(claims, manifest, exists, &kind, err));
    return *exists ? manifest_is_foreign(claims, set, manifest, foreign, err) : REC_OK;
}

/* An old manifest would contradict the new data, whether or not a new one is written. */
static rec_status look_at_manifest(rec_claims *claims, const rec_set_name *set, rec_error *err)
{
    char *names[] = {rec_manifest_path(set->stem), rec_second_manifest_path(set)};
    rec_status status = REC_OK;
    for (size_t i = 0; i < REC_COUNT(names); i++) {
        bool exists = false, foreign = false;
        if (status == REC_OK && !has(&claims->spared, names[i]))
            status = look_up_manifest(claims, set, names[i], &exists, &foreign, err);
        if (status == REC_OK && exists && !foreign)
            rec_names_add(&claims->old, rec_view_text(names[i]));
        free(names[i]);
    }
    return status;
}

static rec_status refuse_foreign_manifest(const rec_claims *claims, const char *name,
                                          rec_error *err)
{
    char *path = rec_path_join(claims->area->root, name);
    rec_error_set(err, REC_EXISTS, "\"%s\" is the manifest of another dataset", path);
    free(path);
    return rec_hint(err, "if that was written just now, run this again; or write to another name");
}

/* Gives the name to `set`, unless another dataset has it, on the medium or in this commit. */
static rec_status take_manifest_name(rec_claims *claims, const rec_set_name *set, const char *name,
                                     bool *taken, rec_error *err)
{
    size_t place = rec_names_find(&claims->manifests, rec_view_text(name));
    if (place != REC_NAME_ABSENT) {
        const rec_set_name *owner = &claims->manifest_owners[place];
        *taken = set->is_set ? rec_set_same(set, owner)
                             : !owner->is_set && strcmp(set->stem, owner->stem) == 0;
        return REC_OK;
    }
    bool exists, foreign;
    REC_TRY(look_up_manifest(claims, set, name, &exists, &foreign, err));
    *taken = !foreign;
    if (*taken) {
        place = rec_names_add(&claims->manifests, rec_view_text(name));
        claims->manifest_owners = rec_grow(claims->manifest_owners, place, sizeof *set);
        claims->manifest_owners[place] = rec_set_name_copy(set);
    }
    return REC_OK;
}

rec_status rec_claims_name_manifest(rec_claims *claims, const rec_set_name *set, char **name,
                                    rec_error *err)
{
    bool taken;
    *name = rec_manifest_path(set->stem);
    REC_TRY(take_manifest_name(claims, set, *name, &taken, err));
    if (taken)
        return REC_OK;
    free(*name);
    *name = rec_second_manifest_path(set);
    REC_TRY(take_manifest_name(claims, set, *name, &taken, err));
    return taken ? REC_OK : refuse_foreign_manifest(claims, *name, err);
}

/* On a store, a writer of another dataset may have taken a name since it was chosen. */
static rec_status confirm_manifest_names(rec_claims *claims, rec_error *err)
{
    for (size_t i = 0; i < claims->manifests.count; i++) {
        const char *name = (const char *)claims->manifests.items[i].data;
        bool exists, foreign = false;
        if (!has(&claims->old, name) && !has(&claims->spared, name))
            REC_TRY(look_up_manifest(claims, &claims->manifest_owners[i], name, &exists, &foreign,
                                     err));
        if (foreign)
            return refuse_foreign_manifest(claims, name, err);
    }
    return REC_OK;
}

static rec_status require_regular_file(const rec_claims *claims, const char *name,
                                       rec_file_kind kind, rec_error *err)
{
    char *path = rec_path_join(claims->area->root, name);
    rec_status status = rec_refuse_special_file(path, err);
    if (status == REC_OK && kind == REC_DIRECTORY) {
        rec_error_set(err, REC_EXISTS, "cannot write \"%s\": it is a directory", path);
        status = rec_hint(err, "name a file inside it");
    }
    free(path);
    return status;
}

static rec_status look_at_file(rec_claims *claims, const char *name, rec_error *err)
{
    if (has(&claims->spared, name) || has(&claims->old, name))
        return REC_OK;
    bool exists;
    rec_file_kind kind;
    REC_TRY(look_up(claims, name, &exists, &kind, err));
    if (exists)
        REC_TRY(require_regular_file(claims, name, kind, err));
    if (exists && !claims->overwrite)
        return refuse_existing(claims, name, err);
    if (exists)
        rec_names_add(&claims->replaced, rec_view_text(name));
    /* Such a bucket cannot replace a file in one step, so readers need a guard. */
    if (exists && claims->area->traits.creates_only && !rec_claims_need_guards(claims))
        rec_strings_add(&claims->bound, name);
    if (rec_find_bookkeeping(name))
        return REC_OK;
    return look_at_manifest(claims, &(rec_set_name){.stem = (char *)name}, err);
}

/* A local guard may be that of a dead writer with another key, whose lock is then free. */
static rec_status clear_dead_guard(rec_claims *claims, const char *path, rec_error *err)
{
    rec_store *store = claims->area->store;
    rec_guard guard;
    REC_TRY(rec_guard_read(store, path, &guard, err));
    rec_status status = REC_OK;
    if (guard.key && claims->area->lock) {
        rec_area theirs;
        rec_error ignored = {0};
        bool belongs;
        if (rec_area_open(store, guard.root, guard.key, &theirs, &ignored) == REC_OK &&
            strcmp(theirs.path, claims->area->path) != 0 &&
            rec_guard_belongs_to(&guard, &theirs, &belongs, &ignored) == REC_OK && belongs &&
            rec_area_lock(&theirs, false, &ignored) == REC_OK)
            status = rec_recover_area(&theirs, claims->observer, err);
        rec_area_close(&theirs);
    }
    rec_guard_free(&guard);
    bool still_there = false;
    if (status == REC_OK)
        status = rec_store_exists(store, path, &still_there, err);
    if (status == REC_OK && still_there)
        return rec_guard_refuse(path, err);
    return status == REC_OK ? REC_AGAIN : status;
}

static rec_status look_at_entry(rec_claims *claims, const rec_set_name *set, const char *name,
                                bool guarded, rec_error *err)
{
    rec_set_name of_guard;
    if (rec_guard_name_parse(name, &of_guard)) {
        bool ours = guarded && strcmp(of_guard.extension, set->extension) == 0;
        bool in_the_way = !ours && rec_set_same(set, &of_guard);
        char *path = rec_path_join(claims->area->root, name);
        rec_status status = in_the_way ? clear_dead_guard(claims, path, err) : REC_OK;
        free(path);
        rec_set_name_free(&of_guard);
        return status;
    }
    if (!rec_set_owns(set, name) || has(&claims->spared, name))
        return REC_OK;
    if (!claims->overwrite)
        return refuse_existing(claims, name, err);
    rec_names_add(&claims->old, rec_view_text(name));
    return REC_OK;
}

static void forget_listings(rec_claims *claims)
{
    for (size_t i = 0; i < claims->directories.count; i++)
        rec_listing_free(&claims->listings[i]);
    free(claims->listings);
    claims->listings = NULL;
    rec_names_free(&claims->directories);
}

static rec_status look_at_shards(rec_claims *claims, const rec_set_name *set, bool guarded,
                                 rec_error *err)
{
    const char *base = rec_path_base(set->stem);
    char *stem = rec_path_join(claims->area->root, set->stem);
    char *directory = rec_path_directory(stem);
    rec_listing own = {0};
    const rec_listing *listing = &own;
    rec_status status =
        prefers_listing(claims)
            ? list_directory(claims, directory, "", &listing, err)
            : rec_store_list(claims->area->store, directory, base, false, &own, err);
    if (status == REC_DENIED)
        rec_hint(err, "a set of shards needs permission to list, read, write and delete");
    /* In byte order, a guard comes before the shards that it speaks for. */
    for (size_t i = 0; status == REC_OK && i < listing->count; i++) {
        if (!rec_starts_with(listing->entries[i].name, base) ||
            listing->entries[i].info.kind == REC_DIRECTORY)
            continue;
        char *name = rec_path_beside(set->stem, listing->entries[i].name);
        status = look_at_entry(claims, set, name, guarded, err);
        free(name);
    }
    rec_listing_free(&own);
    free(directory);
    free(stem);
    return status;
}

static rec_status look_at_set(rec_claims *claims, const rec_set_name *set, bool guarded,
                              rec_error *err)
{
    rec_status status;
    while ((status = look_at_shards(claims, set, guarded, err)) == REC_AGAIN)
        forget_listings(claims);
    return status == REC_OK ? look_at_manifest(claims, set, err) : status;
}

rec_status rec_claims_add_set(rec_claims *claims, const rec_set_name *set, rec_error *err)
{
    *REC_APPEND(claims->sets, claims->set_count) = rec_set_name_copy(set);
    return look_at_set(claims, set, false, err);
}

rec_status rec_claims_add_file(rec_claims *claims, const char *name, rec_error *err)
{
    rec_strings_add(&claims->files, name);
    return look_at_file(claims, name, err);
}

rec_status rec_claims_look_again(rec_claims *claims, bool guarded, rec_error *err)
{
    forget_listings(claims);
    claims->looks = 0;
    rec_names_free(&claims->old);
    rec_names_free(&claims->replaced);
    for (size_t i = 0; i < claims->set_count; i++)
        REC_TRY(look_at_set(claims, &claims->sets[i], guarded, err));
    for (size_t i = 0; i < claims->to_retire.count; i++) {
        bool exists;
        rec_file_kind kind;
        REC_TRY(look_up(claims, claims->to_retire.items[i], &exists, &kind, err));
        if (exists && kind == REC_FILE)
            rec_names_add(&claims->old, rec_view_text(claims->to_retire.items[i]));
    }
    for (size_t i = 0; i < claims->files.count; i++)
        REC_TRY(look_at_file(claims, claims->files.items[i], err));
    return confirm_manifest_names(claims, err);
}

bool rec_claims_need_guards(const rec_claims *claims)
{
    return claims->set_count + claims->bound.count > 0;
}

void rec_claims_list_guards(const rec_claims *claims, rec_strings *guards)
{
    for (size_t i = 0; i < claims->set_count; i++)
        rec_strings_take(guards, rec_guard_path(&claims->sets[i]));
    for (size_t i = 0; i < claims->bound.count; i++)
        rec_strings_take(guards, rec_guard_path(&(rec_set_name){.stem = claims->bound.items[i],
                                                                .extension = (char *)""}));
    /* In one order for all, so that of two writers of the same sets one gets through. */
    rec_strings_sort_unique(guards);
}

void rec_claims_list_retired(const rec_claims *claims, bool all, rec_strings *retired)
{
    for (size_t i = 0; i < claims->old.count; i++)
        rec_strings_add(retired, (const char *)claims->old.items[i].data);
    for (size_t i = 0; all && i < claims->replaced.count; i++)
        rec_strings_add(retired, (const char *)claims->replaced.items[i].data);
    rec_strings_sort_unique(retired);
}

void rec_claims_free(rec_claims *claims)
{
    forget_listings(claims);
    for (size_t i = 0; i < claims->set_count; i++)
        rec_set_name_free(&claims->sets[i]);
    free(claims->sets);
    for (size_t i = 0; i < claims->manifests.count; i++)
        rec_set_name_free(&claims->manifest_owners[i]);
    free(claims->manifest_owners);
    rec_names_free(&claims->manifests);
    rec_strings_free(&claims->files);
    rec_strings_free(&claims->bound);
    rec_strings_free(&claims->to_retire);
    rec_names_free(&claims->spared);
    rec_names_free(&claims->old);
    rec_names_free(&claims->replaced);
}
