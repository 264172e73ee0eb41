#include "txn/commit.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/parallel.h"
#include "dataset/side_files.h"
#include "store/path.h"
#include "tfds/info.h"
#include "txn/guard.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

/* Readers take each of the later ranks as a sign that the earlier ones are whole. */
enum {
    RANK_DATA,
    RANK_METADATA,
    RANK_FEATURES,
    RANK_COUNT
};

static int rank_of(const char *name)
{
    if (strcmp(rec_path_base(name), REC_TFDS_FEATURES) == 0)
        return RANK_FEATURES;
    return rec_find_bookkeeping(name) || strcmp(rec_path_base(name), REC_TFDS_INFO) == 0
               ? RANK_METADATA
               : RANK_DATA;
}

typedef struct pass pass;
typedef rec_status pass_step(pass *self, size_t item, const char *path, rec_error *err);

/* One step over all the new files, or all the retired ones. */
struct pass {
    const rec_journal *journal;
    pass_step *step;
    bool over_retired;
    const char *base; /* the root, or what stands in for it */
    int rank;
    bool only_uploads;
    rec_names others; /* the names of the retired files, or in a pass over those, of the new ones */
    size_t first;     /* the retired file that goes ahead of the others */
    bool only_first;
    atomic_size_t counted;
};

static bool replaces_retired(const pass *self, size_t item)
{
    assert(!self->over_retired);
    return rec_names_has(&self->others, self->journal->files[item].name);
}

static rec_status run_step(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    pass *self = context;
    const rec_journal *journal = self->journal;
    char *path = rec_path_join(self->base ? self->base : journal->area->root,
                               self->over_retired ? journal->retired.items[item]
                                                  : journal->files[item].name);
    rec_status status = self->step(self, item, path, err);
    free(path);
    return status;
}

static rec_status run_pass(pass *self, pass_step *step, rec_error *err)
{
    const rec_journal *journal = self->journal;
    size_t retired = journal->retired.count, added = journal->count;
    for (size_t i = 0; retired > 0 && i < (self->over_retired ? added : retired); i++)
        rec_names_insert(&self->others,
                         self->over_retired ? journal->files[i].name : journal->retired.items[i]);
    self->step = step;
    self->counted = 0;
    rec_status status = rec_parallel_for(self->over_retired ? retired : added,
                                         journal->area->traits.streams, run_step, self, err);
    rec_names_free(&self->others);
    return status;
}

static void add_directory(rec_names *directories, const char *base, const char *name)
{
    char *path = rec_path_join(base, name);
    char *directory = rec_path_directory(path);
    rec_names_add(directories, rec_view_text(directory));
    free(directory);
    free(path);
}

/* Makes all renames so far durable, before any that must come after them. */
static rec_status sync_directories(const rec_journal *journal, const char *base, rec_error *err)
{
    if (!journal->area->traits.has_directories)
        return REC_OK;
    rec_names directories = {0};
    if (journal->retired.count > 0)
        rec_names_add(&directories, rec_view_text(journal->staging));
    for (size_t i = 0; i < journal->count; i++)
        add_directory(&directories, base, journal->files[i].name);
    for (size_t i = 0; i < journal->retired.count; i++)
        add_directory(&directories, base, journal->retired.items[i]);

    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < directories.count; i++) {
        rec_error failure = {0};
        if (rec_directory_sync(rec_names_text(&directories, i), &failure) != REC_NOT_FOUND)
            status = rec_error_copy(err, &failure);
    }
    rec_names_free(&directories);
    return status;
}

static char *retired_path(const rec_journal *journal, size_t item)
{
    return rec_format("%s/old-%zu", journal->staging, item);
}

static rec_status move_if_present(rec_store *store, const char *from, const char *to,
                                  rec_error *err)
{
    bool present, taken;
    REC_TRY(rec_store_exists(store, from, &present, err));
    REC_TRY(rec_store_exists(store, to, &taken, err));
    /* An old shard may be a relative link, which leads nowhere while it lies in staging. */
    present = present || rec_is_local_link(from);
    taken = taken || rec_is_local_link(to);
    return present && !taken ? rec_file_rename(from, to, true, err) : REC_OK;
}

static rec_status is_replaced(const pass *self, size_t item, const char *path, bool *replaced,
                              rec_error *err)
{
    const rec_journal *journal = self->journal;
    size_t successor = rec_names_find(&self->others, rec_view_text(journal->retired.items[item]));
    *replaced = false;
    return successor == REC_NAME_ABSENT
               ? REC_OK
               : rec_staged_is_published(journal->files[successor].staged, path, replaced, err);
}

static rec_status retire_step(pass *self, size_t item, const char *path, rec_error *err)
{
    const rec_journal *journal = self->journal;
    bool replaced;
    if ((item == self->first) != self->only_first)
        return REC_OK;
    REC_TRY(is_replaced(self, item, path, &replaced, err));
    if (replaced)
        return REC_OK;
    if (!journal->area->traits.has_directories)
        return rec_store_remove(journal->area->store, path, err);
    char *aside = retired_path(journal, item);
    rec_status status = move_if_present(journal->area->store, path, aside, err);
    free(aside);
    return status;
}

static rec_status restore_step(pass *self, size_t item, const char *path, rec_error *err)
{
    char *aside = retired_path(self->journal, item);
    rec_status status = move_if_present(self->journal->area->store, aside, path, err);
    free(aside);
    return status;
}

/* Whether another writer has published a shared file with the very bytes that ours has. */
static bool has_twin(const rec_journal *journal, const char *name, const char *path)
{
    const rec_side_entry *ours =
        journal->shared ? rec_manifest_side_file(journal->shared, name) : NULL;
    rec_side_entry theirs;
    return ours &&
           rec_side_file_measure(journal->area->store, path, &theirs, &(rec_error){0}) == REC_OK &&
           rec_side_entries_match(ours, &theirs);
}

static rec_status publish_step(pass *self, size_t item, const char *path, rec_error *err)
{
    const rec_journal *journal = self->journal;
    const rec_journal_file *file = &journal->files[item];
    if (rank_of(file->name) != self->rank ||
        (journal->retired.count > 0 && self->only_uploads == rec_staged_is_readable(file->staged)))
        return REC_OK;
    self->counted++;
    bool replace = journal->replace || (self->only_uploads && replaces_retired(self, item));
    if (rec_staged_publish(file->staged, path, replace, err) == REC_EXISTS) {
        if (!has_twin(journal, file->name, path))
            return rec_hint(err,
                            "another writer got there first; pass --overwrite to replace its work");
        rec_error_clear(err);
        return REC_OK;
    }
    if (err->status != REC_OK || !journal->read_back || journal->area->traits.has_directories)
        return err->status;
    rec_error ignored = {0};
    /* A bad copy makes way for the next try, unless it has taken an old file's place. */
    if (rec_staged_read_back(file->staged, path, err) != REC_OK && !replace &&
        rec_staged_is_readable(file->staged) &&
        rec_staged_withdraw(file->staged, path, &ignored) != REC_OK)
        rec_error_prefix(err, "\"%s\" is left", path);
    return err->status;
}

static rec_status withdraw_step(pass *self, size_t item, const char *path, rec_error *err)
{
    const rec_journal_file *file = &self->journal->files[item];
    return rank_of(file->name) == self->rank ? rec_staged_withdraw(file->staged, path, err)
                                             : REC_OK;
}

static rec_status count_published_step(pass *self, size_t item, const char *path, rec_error *err)
{
    bool published;
    REC_TRY(rec_staged_is_published(self->journal->files[item].staged, path, &published, err));
    self->counted += published;
    return REC_OK;
}

/* On a store one file of data goes first and alone, so that a refusal leaves the old set whole. */
static rec_status retire_old_files(const rec_journal *journal, rec_error *err)
{
    pass retiring = {.journal = journal, .over_retired = true, .first = SIZE_MAX};
    assert(journal->retired.count > 0);
    if (!journal->area->traits.has_directories) {
        retiring.first = journal->retired.count - 1;
        while (retiring.first > 0 && rank_of(journal->retired.items[retiring.first]) != RANK_DATA)
            retiring.first--;
        retiring.only_first = true;
        REC_TRY(run_pass(&retiring, retire_step, err));
        retiring.only_first = false;
    }
    REC_TRY(run_pass(&retiring, retire_step, err));
    return sync_directories(journal, journal->area->root, err);
}

static rec_status publish_below(const rec_journal *journal, const char *base, bool only_uploads,
                                rec_error *err)
{
    pass publishing = {.journal = journal, .base = base, .only_uploads = only_uploads};
    for (; publishing.rank < RANK_COUNT; publishing.rank++) {
        REC_TRY(run_pass(&publishing, publish_step, err));
        if (publishing.counted > 0)
            REC_TRY(sync_directories(journal, base, err));
    }
    return REC_OK;
}

/* Builds the directory inside staging, and shows it with one rename. */
static rec_status publish_directory(const rec_journal *journal, rec_error *err)
{
    char *base = rec_journal_base(journal);
    char *built = rec_path_join(base, journal->new_directory);
    char *final = rec_path_join(journal->area->root, journal->new_directory);
    char *parent = rec_path_directory(final);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < journal->count; i++) {
        char *inside = rec_path_join("tree", journal->files[i].name);
        if (rec_path_crosses_link(journal->staging, inside))
            status = rec_fail(err, REC_DENIED, "a link in \"%s\" leads out of the dataset", base);
        free(inside);
    }
    if (status == REC_OK)
        status = publish_below(journal, base, false, err);
    if (status == REC_OK)
        status = rec_file_rename(built, final, false, err);
    if (status == REC_OK)
        status = rec_directory_sync(parent, err);
    free(parent);
    free(final);
    free(built);
    free(base);
    return status;
}

rec_status rec_commit_publish(const rec_journal *journal, rec_error *err)
{
    if (journal->new_directory)
        return publish_directory(journal, err);
    const char *root = journal->area->root;
    if (journal->retired.count > 0) {
        REC_TRY(publish_below(journal, root, true, err));
        REC_TRY(retire_old_files(journal, err));
    }
    return publish_below(journal, root, false, err);
}

/* A pass that looks at the new files, and counts the open uploads among them. */
typedef struct {
    pass pass;
    bool reads_back;
    bool old_is_whole;
    pthread_mutex_t mutex;
    rec_strings *lost; /* or NULL */
    size_t first_lost;
    rec_error why; /* of that one */
} inspection;

static rec_status read_file_back(const rec_journal *journal, const rec_journal_file *file,
                                 const char *path, rec_error *err)
{
    bool published = false;
    if (journal->area->traits.has_directories)
        REC_TRY(rec_staged_is_published(file->staged, path, &published, err));
    rec_error failure = {0};
    rec_status status = rec_staged_read_back(file->staged, published ? path : NULL, &failure);
    if (status == REC_OK)
        return REC_OK;
    rec_error_prefix(&failure, "%s", path);
    if (status == REC_IO || status == REC_UNREADABLE || status == REC_NOT_FOUND)
        failure.status = REC_CHANGED;
    return rec_error_copy(err, &failure);
}

/* Fails with REC_CHANGED if the file is lost. */
static rec_status inspect_file(inspection *self, size_t item, const char *path, rec_error *err)
{
    const rec_journal_file *file = &self->pass.journal->files[item];
    if (rec_staged_is_readable(file->staged))
        return self->reads_back ? read_file_back(self->pass.journal, file, path, err)
                                : rec_staged_confirm(file->staged, err);
    self->pass.counted++;
    /* Once old files are gone, an upload is all that is left, and is worth a try. */
    if (self->reads_back || !self->old_is_whole || !replaces_retired(&self->pass, item))
        return REC_OK;
    return rec_fail(err, REC_CHANGED,
                    "will not replace \"%s\": its new bytes are only in an open upload, which "
                    "deleting the old object could destroy",
                    path);
}

static rec_status inspect_step(pass *base, size_t item, const char *path, rec_error *err)
{
    inspection *self = (inspection *)base;
    const rec_journal_file *file = &base->journal->files[item];
    rec_error failure = {0};
    if (inspect_file(self, item, path, &failure) != REC_CHANGED)
        return rec_error_copy(err, &failure);
    /* A local file that is published was read in its place, and is not there twice. */
    bool published = false;
    if (!self->reads_back || !base->journal->area->traits.has_directories)
        REC_TRY(rec_staged_is_published(file->staged, path, &published, err));
    if (published)
        return REC_OK;
    pthread_mutex_lock(&self->mutex);
    if (self->lost)
        rec_strings_add(self->lost, file->name);
    if (self->why.status == REC_OK || item < self->first_lost) {
        self->why = failure;
        self->first_lost = item;
    }
    pthread_mutex_unlock(&self->mutex);
    return REC_OK;
}

static rec_status count_old_step(pass *self, size_t item, const char *path, rec_error *err)
{
    bool exists, replaced = false;
    REC_TRY(rec_store_exists(self->journal->area->store, path, &exists, err));
    if (exists)
        REC_TRY(is_replaced(self, item, path, &replaced, err));
    self->counted += exists && !replaced;
    return REC_OK;
}

static rec_status inspect(inspection *self, bool looks_at_old, rec_error *err)
{
    const rec_journal *journal = self->pass.journal;
    self->old_is_whole = true;
    /* A local commit keeps the old files in staging. */
    if (looks_at_old && !journal->area->traits.has_directories) {
        pass counting = {.journal = journal, .over_retired = true};
        REC_TRY(run_pass(&counting, count_old_step, err));
        self->old_is_whole = counting.counted == journal->retired.count;
    }
    char *base = rec_journal_base(journal);
    self->pass.base = base;
    pthread_mutex_init(&self->mutex, NULL);
    rec_status status = run_pass(&self->pass, inspect_step, err);
    pthread_mutex_destroy(&self->mutex);
    free(base);
    return status;
}

rec_status rec_commit_confirm(const rec_journal *journal, bool read_back, rec_strings *lost,
                              rec_error *err)
{
    inspection self = {.pass.journal = journal, .reads_back = read_back, .lost = lost};
    bool has_uploads = false;
    for (size_t i = 0; i < journal->count; i++)
        has_uploads |= !rec_staged_is_readable(journal->files[i].staged);
    REC_TRY(inspect(&self, has_uploads && !read_back, err));
    return rec_error_copy(err, &self.why);
}

rec_status rec_commit_inventory(const rec_journal *journal, rec_inventory *inventory,
                                rec_error *err)
{
    inspection self = {.pass.journal = journal};
    rec_status status = inspect(&self, true, err);
    inventory->old_is_whole = self.old_is_whole;
    inventory->new_files = self.why.status != REC_OK ? REC_NEW_LOST
                           : self.pass.counted > 0   ? REC_NEW_IN_UPLOADS
                                                     : REC_NEW_SAFE;
    return status;
}

rec_status rec_commit_guard(const rec_journal *journal, rec_error *err)
{
    for (size_t i = 0; i < journal->guards.count; i++)
        REC_TRY(rec_guard_place(journal->area, journal->staging, journal->guards.items[i],
                                journal->id, err));
    return REC_OK;
}

static rec_status remove_guard(const rec_journal *journal, size_t index, rec_error *err)
{
    const rec_area *area = journal->area;
    bool ours;
    REC_TRY(rec_guard_has_id(area, journal->guards.items[index], journal->id, &ours, err));
    if (!ours)
        return REC_OK;
    char *path = rec_path_join(area->root, journal->guards.items[index]);
    char *directory = rec_path_directory(path);
    rec_status status = rec_store_remove(area->store, path, err);
    if (status == REC_OK && area->traits.has_directories)
        status = rec_directory_sync(directory, err);
    free(directory);
    free(path);
    return status;
}

rec_status rec_commit_unguard(const rec_journal *journal, rec_error *err)
{
    for (size_t i = 0; i < journal->guards.count; i++)
        REC_TRY(remove_guard(journal, i, err));
    return REC_OK;
}

rec_status rec_commit_is_open(const rec_journal *journal, bool *open, rec_error *err)
{
    *open = false;
    if (journal->guards.count == 0)
        return REC_OK;
    return rec_guard_has_id(journal->area, journal->guards.items[0], journal->id, open, err);
}

bool rec_commit_can_undo(const rec_journal *journal)
{
    return !journal->replace &&
           (journal->area->traits.has_directories || journal->retired.count == 0);
}

rec_status rec_commit_undo(const rec_journal *journal, rec_error *err)
{
    const char *root = journal->area->root;
    /* Every new file goes before any old one returns, so that no reader meets a mixture. */
    for (int rank = RANK_COUNT; rank-- > 0;)
        REC_TRY(run_pass(&(pass){.journal = journal, .rank = rank}, withdraw_step, err));
    REC_TRY(sync_directories(journal, root, err));
    if (journal->retired.count > 0 && journal->area->traits.has_directories) {
        REC_TRY(run_pass(&(pass){.journal = journal, .over_retired = true}, restore_step, err));
        REC_TRY(sync_directories(journal, root, err));
    }
    return rec_commit_unguard(journal, err);
}

rec_status rec_commit_finish(const rec_journal *journal, bool *finished, rec_error *err)
{
    pass counting = {.journal = journal};
    bool open;
    REC_TRY(rec_commit_is_open(journal, &open, err));
    if (!open)
        REC_TRY(run_pass(&counting, count_published_step, err));
    bool whole = !open && counting.counted == journal->count;
    /* With its guard absent another writer may have come since, whose files it would retire. */
    *finished = open || whole || journal->guards.count == 0;
    if (whole) {
        REC_TRY(sync_directories(journal, journal->area->root, err));
    } else if (*finished) {
        REC_TRY(rec_commit_guard(journal, err));
        if (journal->read_back)
            REC_TRY(rec_commit_confirm(journal, true, NULL, err));
        REC_TRY(rec_commit_confirm(journal, false, NULL, err));
        REC_TRY(rec_commit_publish(journal, err));
    }
    return rec_commit_unguard(journal, err);
}
