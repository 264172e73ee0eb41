#include "txn/claims.h"

#include "base/alloc.h"
#include "dataset/manifest.h"
#include "json/json.h"
#include "store/path.h"
#include "store/through.h"
#include "txn/guard.h"
#include "txn/recover.h"

#include <stdlib.h>

/* After this many looks at single names, listing whole directories is the cheaper way. */
#define LOOKS_BEFORE_LISTING 16

struct rec_claims {
    const rec_area *area;
    bool overwrite;
    rec_observer *observer;

    rec_set_name *sets;
    size_t set_count;
    uint64_t shards;
    rec_strings files, to_retire;
    rec_strings bound; /* single files that need guards */
    rec_names spared;
    rec_names manifests;           /* the names that were chosen for them */
    rec_set_name *manifest_owners; /* in the same order */

    /* What the last look found. */
    rec_names old;      /* shards and manifests, which must go first */
    rec_names replaced; /* claimed files that exist */
    size_t looks;
    rec_names directories;
    rec_listing *listings; /* of those directories */
};

rec_claims *rec_claims_new(const rec_area *area, bool overwrite, rec_observer *observer)
{
    rec_claims *claims = rec_alloc(1, sizeof *claims);
    *claims = (rec_claims){.area = area, .overwrite = overwrite, .observer = observer};
    return claims;
}

static bool needs_guards(const rec_claims *claims)
{
    return claims->set_count + claims->bound.count > 0;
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
    char *path = rec_path_join(claims->area->root, manifest);
    rec_strings shards = {0};
    rec_error failure = {0};
    rec_status status = rec_manifest_read_names(claims->area->store, path, &shards, &failure);
    free(path);
    *foreign = false;
    status = status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
    for (size_t i = 0; status == REC_OK && !*foreign && i < shards.count; i++) {
        char *name = rec_path_beside(set->stem, shards.items[i]);
        bool ours = set->is_set ? rec_set_owns(set, name) : strcmp(set->stem, name) == 0;
        rec_file_kind kind;
        if (!ours)
            status = look_up(claims, name, foreign, &kind, err);
        free(name);
        if (ours)
            break;
    }
    rec_strings_free(&shards);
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
        if (status == REC_OK && !rec_names_has(&claims->spared, names[i]))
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
        const char *name = rec_names_text(&claims->manifests, i);
        bool exists, foreign = false;
        if (!rec_names_has(&claims->old, name) && !rec_names_has(&claims->spared, name))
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
    if (rec_names_has(&claims->spared, name) || rec_names_has(&claims->old, name))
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
    if (exists && claims->area->traits.creates_only && !needs_guards(claims))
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
    rec_area theirs = {0};
    rec_error ignored = {0};
    bool belongs;
    if (claims->area->lock &&
        rec_guard_open_area(store, &guard, &theirs, &belongs, &ignored) == REC_OK && belongs &&
        strcmp(theirs.path, claims->area->path) != 0 &&
        rec_area_lock(&theirs, false, &ignored) == REC_OK)
        status = rec_recover_area(&theirs, claims->observer, err);
    rec_area_close(&theirs);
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
    if (!rec_set_owns(set, name) || rec_names_has(&claims->spared, name))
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
    char *start = rec_format("%s-", base);
    rec_listing members = rec_listing_with_prefix(listing, start);
    free(start);
    for (size_t i = 0; status == REC_OK && i < members.count; i++) {
        if (members.entries[i].info.kind == REC_DIRECTORY)
            continue;
        char *name = rec_path_beside(set->stem, members.entries[i].name);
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
    claims->shards += set->count;
    return look_at_set(claims, set, false, err);
}

rec_status rec_claims_add_file(rec_claims *claims, const char *name, rec_error *err)
{
    rec_strings_add(&claims->files, name);
    return look_at_file(claims, name, err);
}

/* `guarded` says that the guards found are our own. */
static rec_status look_again(rec_claims *claims, bool guarded, rec_error *err)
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

void rec_claims_mark(rec_claims *claims, const char *name, rec_claim_mark mark)
{
    if (mark == REC_CLAIM_SPARED)
        rec_names_insert(&claims->spared, name);
    else
        rec_strings_add(mark == REC_CLAIM_BOUND ? &claims->bound : &claims->to_retire, name);
}

rec_claims_summary rec_claims_summarize(const rec_claims *claims)
{
    return (rec_claims_summary){.files = claims->files.count,
                                .shards = claims->shards,
                                .first_stem = claims->set_count > 0 ? claims->sets->stem : NULL,
                                .needs_guards = needs_guards(claims),
                                .retires = claims->old.count + claims->to_retire.count > 0,
                                .replaces = claims->replaced.count > 0};
}

json_object *rec_claims_to_json(const rec_claims *claims)
{
    json_object *names = rec_json_new_paths(&claims->files);
    for (size_t i = 0; i < claims->set_count; i++) {
        const rec_set_name *set = &claims->sets[i];
        char *owned[] = {rec_set_key(set), rec_manifest_path(set->stem),
                         rec_second_manifest_path(set)};
        for (size_t j = 0; j < REC_COUNT(owned); j++) {
            rec_json_push(names, rec_json_new_path(owned[j]));
            free(owned[j]);
        }
    }
    return names;
}

void rec_claims_list_old(const rec_claims *claims, bool replaced, rec_strings *names)
{
    for (size_t i = 0; i < claims->old.count; i++)
        rec_strings_add(names, rec_names_text(&claims->old, i));
    for (size_t i = 0; replaced && i < claims->replaced.count; i++)
        rec_strings_add(names, rec_names_text(&claims->replaced, i));
}

void rec_claims_list_directories(const rec_claims *claims, rec_strings *names)
{
    size_t sets = claims->set_count;
    for (size_t i = 0; i < sets + claims->files.count; i++) {
        const char *name = i < sets ? claims->sets[i].stem : claims->files.items[i - sets];
        for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
            rec_strings_take(names, rec_strndup(name, (size_t)(slash - name)));
    }
    rec_strings_sort_unique(names);
}

/* Files that were added without a claim, such as label files, get theirs now. */
static void claim_the_rest(rec_claims *claims, const rec_journal *journal)
{
    rec_names claimed = {0};
    for (size_t i = 0; i < claims->files.count; i++)
        rec_names_insert(&claimed, claims->files.items[i]);
    for (size_t i = 0; i < claims->set_count; i++) {
        char *key = rec_set_key(&claims->sets[i]);
        rec_names_insert(&claimed, key);
        free(key);
    }
    for (size_t i = 0; i < journal->count; i++)
        if (!rec_keys_cover(&claimed, journal->files[i].name))
            rec_strings_add(&claims->files, journal->files[i].name);
    rec_names_free(&claimed);
}

rec_status rec_claims_plan(rec_claims *claims, rec_journal *journal, rec_error *err)
{
    claim_the_rest(claims, journal);
    if (claims->to_retire.count > 0)
        REC_TRY(look_again(claims, false, err));
    for (size_t i = 0; i < claims->set_count; i++)
        rec_strings_take(&journal->guards, rec_guard_path(&claims->sets[i]));
    for (size_t i = 0; i < claims->bound.count; i++)
        rec_strings_take(&journal->guards,
                         rec_format("%s" REC_GUARD_INFIX, claims->bound.items[i]));
    /* In one order for all, so that of two writers of the same sets one gets through. */
    rec_strings_sort_unique(&journal->guards);
    journal->replace = claims->overwrite && journal->guards.count == 0;
    rec_claims_list_old(claims, !journal->replace, &journal->retired);
    rec_strings_sort_unique(&journal->retired);
    return REC_OK;
}

rec_status rec_claims_settle(rec_claims *claims, rec_journal *journal, bool *unchanged,
                             rec_error *err)
{
    REC_TRY(look_again(claims, true, err));
    rec_strings before = journal->retired;
    journal->retired = (rec_strings){0};
    rec_claims_list_old(claims, true, &journal->retired);
    rec_strings_sort_unique(&journal->retired);
    *unchanged = before.count == journal->retired.count;
    for (size_t i = 0; *unchanged && i < before.count; i++)
        *unchanged = strcmp(before.items[i], journal->retired.items[i]) == 0;
    rec_strings_free(&before);
    return REC_OK;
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
    free(claims);
}
