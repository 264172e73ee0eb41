#include "txn/modes.h"

#include "base/alloc.h"
#include "store/access.h"
#include "store/path.h"
#include "txn/state.h"

#include <stdlib.h>
#include <sys/stat.h>

void rec_txn_set_mode(rec_txn *txn, const char *name, mode_t mode)
{
    rec_txn_modes *self = &txn->modes;
    size_t known = self->names.count;
    if (rec_names_add(&self->names, rec_view_text(name)) != known)
        return;
    self->modes = rec_grow(self->modes, known, sizeof mode);
    self->modes[known] = mode;
}

mode_t rec_txn_mode_of(const rec_txn *txn, const char *name)
{
    size_t at = name ? rec_names_find(&txn->modes.names, rec_view_text(name)) : REC_NAME_ABSENT;
    return at == REC_NAME_ABSENT ? 0 : txn->modes.modes[at] & ACCESSPERMS;
}

void rec_txn_modes_free(rec_txn_modes *modes)
{
    rec_names_free(&modes->names);
    free(modes->modes);
}

static const char *name_at(const rec_names *names, size_t place)
{
    return (const char *)names->items[place].data;
}

static rec_access *read_below(const char *root, const char *name)
{
    char *path = rec_path_join(root, name);
    rec_access *access = rec_access_read(path);
    free(path);
    return access;
}

static void add_parents(rec_names *directories, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        rec_names_add(directories, rec_view_of(name, (size_t)(slash - name)));
}

static bool all_cover(const rec_txn *txn, const rec_names *names, const rec_access *staging)
{
    bool covered = true;
    for (size_t i = 0; covered && i < names->count; i++) {
        rec_access *access = read_below(txn->area.root, name_at(names, i));
        covered = !access || rec_access_covers(access, staging);
        rec_access_free(access);
    }
    return covered;
}

/* Whether someone who may enter staging may not read the old files, or where the new ones go. */
static bool is_private(const rec_txn *txn, const rec_access *staging)
{
    const rec_claims *claims = &txn->claims;
    mode_t readers = rec_access_mode(staging) & (S_IRGRP | S_IROTH);
    for (size_t i = 0; i < txn->modes.names.count; i++)
        if (S_ISDIR(txn->modes.modes[i]) && (readers & ~txn->modes.modes[i]))
            return true;
    rec_names directories = {0};
    for (size_t i = 0; i < claims->set_count; i++)
        add_parents(&directories, claims->sets[i].stem);
    for (size_t i = 0; i < claims->files.count; i++)
        add_parents(&directories, claims->files.items[i]);
    bool covered = all_cover(txn, &directories, staging) && all_cover(txn, &claims->old, staging) &&
                   all_cover(txn, &claims->replaced, staging);
    rec_names_free(&directories);
    return !covered;
}

static rec_status close_staging_if_private(const rec_txn *txn, rec_error *err)
{
    rec_access *staging = rec_access_read(txn->journal.staging);
    rec_status status = REC_OK;
    if (staging && is_private(txn, staging)) {
        rec_access_make_private(staging);
        status = rec_access_give_to(staging, txn->journal.staging, err);
    }
    rec_access_free(staging);
    return status;
}

rec_status rec_txn_shield(rec_txn *txn, rec_error *err)
{
    pthread_mutex_lock(&txn->mutex);
    rec_status status = txn->modes.shielded ? REC_OK : close_staging_if_private(txn, err);
    txn->modes.shielded = status == REC_OK;
    pthread_mutex_unlock(&txn->mutex);
    return status;
}

rec_status rec_txn_make_scratch(const rec_txn *txn, const char *path, rec_error *err)
{
    bool made;
    REC_TRY(rec_directory_make_as(path, S_IRWXU, &made, err));
    bool has_model = made && txn->area.traits.has_directories;
    rec_access *staging = has_model ? rec_access_read(txn->journal.staging) : NULL;
    rec_status status = staging ? rec_access_give_to(staging, path, err) : REC_OK;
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

/* NULL unless it is a shard's name. */
static char *set_key_of(const char *name)
{
    rec_set_name set;
    uint64_t index;
    if (!rec_shard_name_parse(name, &set, &index))
        return NULL;
    char *key = rec_set_key(&set);
    rec_set_name_free(&set);
    return key;
}

static void merge_all(old_access *old, const char *root, const rec_names *names)
{
    for (size_t i = 0; i < names->count; i++) {
        const char *name = name_at(names, i);
        char *key = set_key_of(name);
        if (key)
            merge(old, key, root, name);
        if (!rec_find_bookkeeping(name))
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
static const rec_access *inherited(const rec_txn *txn, const old_access *old, const char *name)
{
    char *key = set_key_of(name);
    const rec_access *access = common_access(old, key);
    free(key);
    bool is_copy = rec_names_find(&txn->modes.names, rec_view_text(name)) != REC_NAME_ABSENT;
    return access || is_copy ? access : common_access(old, "");
}

static rec_status inherit_access(const rec_txn *txn, rec_error *err)
{
    const char *root = txn->area.root;
    old_access old = {0};
    merge_all(&old, root, &txn->claims.old);
    merge_all(&old, root, &txn->claims.replaced);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < txn->journal.count; i++) {
        const rec_journal_file *file = &txn->journal.files[i];
        rec_access *own = read_below(root, file->name);
        const rec_access *access = own ? own : inherited(txn, &old, file->name);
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

/* The tools stage inside a directory, so its owner keeps the right to write it. */
static rec_status make_directory(const char *base, const char *name, mode_t mode, bool *made,
                                 rec_error *err)
{
    char *path = rec_path_join(base, name);
    rec_status status = rec_directory_make_as(path, mode | S_IRWXU, made, err);
    free(path);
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

static rec_status make_directories(const rec_txn *txn, const char *base, rec_error *err)
{
    const rec_txn_modes *self = &txn->modes;
    rec_names made = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < self->names.count; i++) {
        const char *name = name_at(&self->names, i);
        if (!S_ISDIR(self->modes[i]))
            continue;
        char *parent = rec_path_directory(name);
        bool in_new_parent = rec_names_find(&made, rec_view_text(parent)) != REC_NAME_ABSENT;
        bool is_new = false;
        /* In a directory that was there, bookkeeping must serve all who write in it. */
        if (in_new_parent || strcmp(rec_path_base(name), REC_BOOKKEEPING) != 0)
            status = make_directory(base, name, self->modes[i], &is_new, err);
        else if (strcmp(parent, ".") == 0 && txn->area.first_made)
            status = narrow_bookkeeping(base, self->modes[i], err);
        if (is_new)
            rec_names_add(&made, rec_view_text(name));
        free(parent);
    }
    rec_names_free(&made);
    return status;
}

rec_status rec_txn_settle_modes(rec_txn *txn, rec_error *err)
{
    const rec_journal *journal = &txn->journal;
    if (!txn->area.traits.has_directories)
        return REC_OK;
    REC_TRY(rec_area_refuse_foreign(&txn->area, journal->staging, err));
    REC_TRY(close_staging_if_private(txn, err));
    if (txn->claims.old.count + txn->claims.replaced.count > 0)
        REC_TRY(inherit_access(txn, err));
    char *base = rec_journal_base(journal);
    rec_status status = make_directories(txn, base, err);
    free(base);
    return status;
}
