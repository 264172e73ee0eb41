#include "txn/commit.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/parallel.h"
#include "dataset/shard_name.h"
#include "store/path.h"
#include "tfds/info.h"
#include "txn/guard.h"
#include "txn/inventory.h"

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
    rec_journal *journal;
    pass_step *step;
    bool over_retired;
    const char *base; /* the root, or what stands in for it */
    int rank;
    bool only_uploads;
    rec_names others; /* the names of the retired files, or in a pass over those, of the new ones */
    size_t first;     /* the retired file that went ahead of the others */
    atomic_size_t counted;
};

static void index_others(pass *self)
{
    const rec_journal *journal = self->journal;
    for (size_t i = 0; i < (self->over_retired ? journal->count : journal->retired.count); i++)
        rec_names_add(&self->others, rec_view_text(self->over_retired ? journal->files[i].name
                                                                      : journal->retired.items[i]));
}

static bool replaces_retired(const pass *self, size_t item)
{
    const char *name = self->journal->files[item].name;
    return rec_names_find(&self->others, rec_view_text(name)) != REC_NAME_ABSENT;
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
    self->step = step;
    return rec_parallel_for(self->over_retired ? journal->retired.count : journal->count,
                            journal->area->traits.streams, run_step, self, err);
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
        if (rec_directory_sync((const char *)directories.items[i].data, &failure) != REC_NOT_FOUND)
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
    bool replaced = item == self->first;
    if (!replaced)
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

static rec_status publish_step(pass *self, size_t item, const char *path, rec_error *err)
{
    const rec_journal *journal = self->journal;
    const rec_journal_file *file = &journal->files[item];
    if (rank_of(file->name) != self->rank ||
        (journal->retired.count > 0 && self->only_uploads == rec_staged_is_readable(file->staged)))
        return REC_OK;
    self->counted++;
    bool replace = journal->replace || (self->only_uploads && replaces_retired(self, item));
    if (rec_staged_publish(file->staged, path, replace, err) == REC_EXISTS)
        rec_hint(err, "another writer got there first; pass --overwrite to replace its work");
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
static rec_status retire_first(pass *self, rec_error *err)
{
    const rec_strings *retired = &self->journal->retired;
    size_t first = retired->count - 1;
    while (first > 0 && rank_of(retired->items[first]) != RANK_DATA)
        first--;
    self->step = retire_step;
    REC_TRY(run_step(self, first, 0, err));
    self->first = first;
    return REC_OK;
}

static rec_status retire_old_files(rec_journal *journal, rec_error *err)
{
    pass retiring = {.journal = journal, .over_retired = true, .first = SIZE_MAX};
    index_others(&retiring);
    rec_status status =
        journal->area->traits.has_directories ? REC_OK : retire_first(&retiring, err);
    if (status == REC_OK)
        status = run_pass(&retiring, retire_step, err);
    rec_names_free(&retiring.others);
    return status == REC_OK ? sync_directories(journal, journal->area->root, err) : status;
}

static rec_status publish_below(rec_journal *journal, const char *base, bool only_uploads,
                                rec_error *err)
{
    pass publishing = {.journal = journal, .base = base, .only_uploads = only_uploads};
    rec_status status = REC_OK;
    index_others(&publishing);
    for (; status == REC_OK && publishing.rank < RANK_COUNT; publishing.rank++) {
        publishing.counted = 0;
        status = run_pass(&publishing, publish_step, err);
        if (status == REC_OK && publishing.counted > 0)
            status = sync_directories(journal, base, err);
    }
    rec_names_free(&publishing.others);
    return status;
}

/* Builds the directory inside staging, and shows it with one rename. */
static rec_status publish_directory(rec_journal *journal, rec_error *err)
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

rec_status rec_commit_publish(rec_journal *journal, rec_error *err)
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

rec_status rec_commit_undo(rec_journal *journal, rec_error *err)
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

rec_status rec_commit_finish(rec_journal *journal, bool *finished, rec_error *err)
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
            REC_TRY(rec_inventory_read_back(journal, NULL, err));
        REC_TRY(rec_inventory_confirm(journal, NULL, err));
        REC_TRY(rec_commit_publish(journal, err));
    }
    return rec_commit_unguard(journal, err);
}
