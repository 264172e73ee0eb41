#include "txn/modes.h"

#include "base/alloc.h"
#include "store/access.h"
#include "store/path.h"
#include "tfds/info.h"

#include <stdlib.h>
#include <sys/stat.h>

void rec_modes_set(rec_source_modes *sources, const char *name, mode_t mode)
{
    size_t known = sources->names.count;
    if (rec_names_insert(&sources->names, name))
        *REC_APPEND(sources->modes, known) = mode;
}

mode_t rec_modes_get(const rec_source_modes *sources, const char *name)
{
    size_t at = name ? rec_names_find(&sources->names, rec_view_text(name)) : REC_NAME_ABSENT;
    return at == REC_NAME_ABSENT ? 0 : sources->modes[at] & ACCESSPERMS;
}

void rec_modes_free(rec_source_modes *sources)
{
    rec_names_free(&sources->names);
    free(sources->modes);
}

static rec_access *read_below(const char *root, const char *name)
{
    char *path = rec_path_join(root, name);
    rec_access *access = rec_access_read(path);
    free(path);
    return access;
}

/* Whether someone who may enter staging may not read the old files, or where the new ones go. */
static bool is_private(const rec_source_modes *sources, const rec_claims *claims, const char *root,
                       const rec_access *staging)
{
    mode_t readers = rec_access_mode(staging) & (S_IRGRP | S_IROTH);
    for (size_t i = 0; i < sources->names.count; i++)
        if (S_ISDIR(sources->modes[i]) && (readers & ~sources->modes[i]))
            return true;
    rec_strings names = {0};
    rec_claims_list_directories(claims, &names);
    rec_claims_list_old(claims, true, &names);
    bool covered = true;
    for (size_t i = 0; covered && i < names.count; i++) {
        rec_access *access = read_below(root, names.items[i]);
        covered = !access || rec_access_covers(access, staging);
        rec_access_free(access);
    }
    rec_strings_free(&names);
    return !covered;
}

rec_status rec_modes_shield(const rec_source_modes *sources, const rec_claims *claims,
                            const rec_journal *journal, rec_error *err)
{
    rec_access *staging = rec_access_read(journal->staging);
    rec_status status = REC_OK;
    if (staging && is_private(sources, claims, journal->area->root, staging)) {
        rec_access_make_private(staging);
        status = rec_access_give_to(staging, journal->staging, err);
    }
    rec_access_free(staging);
    return status;
}

/* What old files have in common: those of each set under its key, and all the data under "". */
typedef struct {
    rec_names keys;
    rec_access **common;
} old_access;

static void merge(old_access *old, const char *key, const char *root, const char *name)
{
    rec_access *access = read_below(root, name);
    size_t known = old->keys.count;
    size_t place = access ? rec_names_add(&old->keys, rec_view_text(key)) : REC_NAME_ABSENT;
    if (place == known) {
        old->common = rec_grow(old->common, known, sizeof(rec_access *));
        old->common[known] = access;
    } else if (access) {
        rec_access_intersect(old->common[place], access);
        rec_access_free(access);
    }
}

static void merge_all(old_access *old, const char *root, const rec_strings *names)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = names->items[i];
        char *key = rec_shard_key(name);
        if (key)
            merge(old, key, root, name);
        /* A side file may be a neighbour's, and says nothing of who may read these records. */
        if (!rec_find_bookkeeping(name) && !rec_tfds_is_metadata(rec_path_base(name)))
            merge(old, "", root, name);
        free(key);
    }
}

static const rec_access *common_access(const old_access *old, const char *key)
{
    size_t place =
        key && old->common ? rec_names_find(&old->keys, rec_view_text(key)) : REC_NAME_ABSENT;
    return place == REC_NAME_ABSENT ? NULL : old->common[place];
}

/* The files of a copy need have nothing to do with each other. */
static const rec_access *inherited(const rec_source_modes *sources, const old_access *old,
                                   const char *name)
{
    char *key = rec_shard_key(name);
    const rec_access *access = common_access(old, key);
    free(key);
    bool is_copy = rec_names_has(&sources->names, name);
    return access || is_copy ? access : common_access(old, "");
}

static rec_status inherit_access(const rec_source_modes *sources, const rec_strings *old_names,
                                 const rec_journal *journal, rec_error *err)
{
    const char *root = journal->area->root;
    old_access old = {0};
    merge_all(&old, root, old_names);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < journal->count; i++) {
        const rec_journal_file *file = &journal->files[i];
        rec_access *own = read_below(root, file->name);
        const rec_access *access = own ? own : inherited(sources, &old, file->name);
        if (access)
            status = rec_staged_give_access(file->staged, access, err);
        rec_access_free(own);
    }
    for (size_t i = 0; i < old.keys.count; i++)
        rec_access_free(old.common[i]);
    free(old.common);
    rec_names_free(&old.keys);
    return status;
}

/* Locking made the new root's bookkeeping before its mode was known. */
static rec_status narrow_bookkeeping(const char *root, mode_t mode, rec_error *err)
{
    char *path = rec_path_join(root, REC_BOOKKEEPING);
    rec_access *access = rec_access_read(path);
    if (access)
        rec_access_change(access, 0, ~mode & (S_IRWXG | S_IRWXO));
    rec_status status = access ? rec_access_give_to(access, path, err) : REC_OK;
    rec_access_free(access);
    free(path);
    return status;
}

/* The tools stage inside a directory, so its owner keeps the right to write it. */
static rec_status make_directories(const rec_source_modes *sources, const rec_journal *journal,
                                   rec_error *err)
{
    char *base = rec_journal_base(journal);
    rec_names made = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < sources->names.count; i++) {
        const char *name = rec_names_text(&sources->names, i);
        if (!S_ISDIR(sources->modes[i]))
            continue;
        char *parent = rec_path_directory(name), *path = rec_path_join(base, name);
        bool in_new_parent = rec_names_has(&made, parent);
        bool is_new = false;
        /* In a directory that was there, bookkeeping must serve all who write in it. */
        if (in_new_parent || strcmp(rec_path_base(name), REC_BOOKKEEPING) != 0)
            status = rec_directory_make_as(path, sources->modes[i] | S_IRWXU, &is_new, err);
        else if (strcmp(parent, ".") == 0 && journal->area->first_made)
            status = narrow_bookkeeping(base, sources->modes[i], err);
        if (is_new)
            rec_names_add(&made, rec_view_text(name));
        free(path);
        free(parent);
    }
    rec_names_free(&made);
    free(base);
    return status;
}

rec_status rec_modes_settle(const rec_source_modes *sources, const rec_claims *claims,
                            const rec_journal *journal, rec_error *err)
{
    if (!journal->area->traits.has_directories)
        return REC_OK;
    REC_TRY(rec_area_refuse_foreign(journal->area, journal->staging, err));
    REC_TRY(rec_modes_shield(sources, claims, journal, err));
    rec_strings old = {0};
    rec_claims_list_old(claims, true, &old);
    rec_status status = old.count > 0 ? inherit_access(sources, &old, journal, err) : REC_OK;
    rec_strings_free(&old);
    return status == REC_OK ? make_directories(sources, journal, err) : status;
}
