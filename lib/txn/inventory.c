#include "txn/inventory.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/parallel.h"
#include "store/path.h"

#include <stdatomic.h>
#include <stdlib.h>

typedef struct census census;
/* Fails with REC_CHANGED if the file is lost. `path` is where it would be published. */
typedef rec_status file_check(census *self, const rec_journal_file *file, const char *path,
                              rec_error *err);

struct census {
    const rec_journal *journal;
    rec_names retired;
    const rec_journal_file **successors; /* for each of those: the new file of its name, or NULL */
    atomic_size_t old_files, uploads;

    file_check *check;
    pthread_mutex_t mutex;
    rec_strings lost;
    size_t first_lost;
    rec_error why; /* of that one */
};

static void start_census(census *self, const rec_journal *journal, file_check *check)
{
    *self = (census){.journal = journal,
                     .check = check,
                     .mutex = PTHREAD_MUTEX_INITIALIZER,
                     .first_lost = SIZE_MAX};
    for (size_t i = 0; i < journal->retired.count; i++)
        rec_names_add(&self->retired, rec_view_text(journal->retired.items[i]));
    self->successors = rec_alloc(self->retired.count, sizeof(const rec_journal_file *));
    for (size_t i = 0; i < journal->count; i++) {
        size_t place = rec_names_find(&self->retired, rec_view_text(journal->files[i].name));
        if (place != REC_NAME_ABSENT)
            self->successors[place] = &journal->files[i];
    }
}

static void end_census(census *self)
{
    rec_strings_free(&self->lost);
    rec_names_free(&self->retired);
    free(self->successors);
    pthread_mutex_destroy(&self->mutex);
}

static rec_status count_old_file(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    census *self = context;
    const rec_area *area = self->journal->area;
    char *path = rec_path_join(area->root, (const char *)self->retired.items[item].data);
    bool exists, replaced = false;
    rec_status status = rec_store_exists(area->store, path, &exists, err);
    if (status == REC_OK && exists && self->successors[item])
        status = rec_staged_is_published(self->successors[item]->staged, path, &replaced, err);
    self->old_files += exists && !replaced;
    free(path);
    return status;
}

/* A local commit keeps the old files in staging. */
static rec_status look_at_old_files(census *self, bool *is_whole, rec_error *err)
{
    const rec_store_traits *traits = &self->journal->area->traits;
    if (!traits->has_directories)
        REC_TRY(rec_parallel_for(self->retired.count, traits->streams, count_old_file, self, err));
    *is_whole = traits->has_directories || self->old_files == self->retired.count;
    return REC_OK;
}

static rec_status check_staged(census *self, const rec_journal_file *file, const char *path,
                               rec_error *err)
{
    if (rec_staged_is_readable(file->staged))
        return rec_staged_confirm(file->staged, err);
    self->uploads++;
    if (rec_names_find(&self->retired, rec_view_text(file->name)) == REC_NAME_ABSENT)
        return REC_OK;
    return rec_fail(err, REC_CHANGED,
                    "will not replace \"%s\": its new bytes are only in an open upload, which "
                    "deleting the old object could destroy",
                    path);
}

/* Once old files are gone, an upload is all that is left, and is worth a try. */
static rec_status check_unless_upload(census *self, const rec_journal_file *file, const char *path,
                                      rec_error *err)
{
    if (rec_staged_is_readable(file->staged))
        return check_staged(self, file, path, err);
    self->uploads++;
    return REC_OK;
}

static rec_status read_back(census *self, const rec_journal_file *file, const char *path,
                            rec_error *err)
{
    bool published = false;
    if (!rec_staged_is_readable(file->staged))
        return REC_OK;
    if (self->journal->area->traits.has_directories)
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

static rec_status check_file(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    census *self = context;
    const rec_journal_file *file = &self->journal->files[item];
    char *base = rec_journal_base(self->journal), *path = rec_path_join(base, file->name);
    rec_error failure = {0};
    bool is_fine = self->check(self, file, path, &failure) == REC_OK;
    rec_status status = failure.status == REC_CHANGED ? REC_OK : rec_error_copy(err, &failure);
    /* A local file that is published was read in its place, and is not there twice. */
    bool was_final = self->check == read_back && self->journal->area->traits.has_directories;
    if (status == REC_OK && !is_fine && !was_final)
        status = rec_staged_is_published(file->staged, path, &is_fine, err);
    pthread_mutex_lock(&self->mutex);
    if (status == REC_OK && !is_fine) {
        rec_strings_add(&self->lost, file->name);
        if (item < self->first_lost)
            self->why = failure;
        self->first_lost = REC_MIN(self->first_lost, item);
    }
    pthread_mutex_unlock(&self->mutex);
    free(path);
    free(base);
    return status;
}

static rec_status look_at_new_files(census *self, rec_error *err)
{
    const rec_journal *journal = self->journal;
    return rec_parallel_for(journal->count, journal->area->traits.streams, check_file, self, err);
}

static rec_status report(census *self, rec_status status, rec_strings *lost, rec_error *err)
{
    for (size_t i = 0; lost && i < self->lost.count; i++)
        rec_strings_add(lost, self->lost.items[i]);
    if (status == REC_OK && self->lost.count > 0)
        status = rec_error_copy(err, &self->why);
    end_census(self);
    return status;
}

static bool has_uploads(const rec_journal *journal)
{
    for (size_t i = 0; i < journal->count; i++)
        if (!rec_staged_is_readable(journal->files[i].staged))
            return true;
    return false;
}

rec_status rec_inventory_confirm(const rec_journal *journal, rec_strings *lost, rec_error *err)
{
    census self;
    bool old_is_whole = true;
    start_census(&self, journal, check_staged);
    rec_status status =
        has_uploads(journal) ? look_at_old_files(&self, &old_is_whole, err) : REC_OK;
    if (!old_is_whole)
        self.check = check_unless_upload;
    return report(&self, status == REC_OK ? look_at_new_files(&self, err) : status, lost, err);
}

rec_status rec_inventory_read_back(const rec_journal *journal, rec_strings *lost, rec_error *err)
{
    census self;
    start_census(&self, journal, read_back);
    return report(&self, look_at_new_files(&self, err), lost, err);
}

rec_status rec_inventory_take(const rec_journal *journal, rec_inventory *inventory, rec_error *err)
{
    census self;
    start_census(&self, journal, check_staged);
    *inventory = (rec_inventory){0};
    rec_status status = look_at_old_files(&self, &inventory->old_is_whole, err);
    if (!inventory->old_is_whole)
        self.check = check_unless_upload;
    if (status == REC_OK)
        status = look_at_new_files(&self, err);
    if (self.lost.count > 0)
        inventory->new_files = REC_NEW_LOST;
    else if (self.uploads > 0)
        inventory->new_files = REC_NEW_IN_UPLOADS;
    end_census(&self);
    return status;
}
