#include "tools/job/unfinished.h"

#include "base/alloc.h"
#include "store/path.h"
#include "txn/guard.h"
#include "txn/recover.h"
#include "txn/txn.h"
#include "txn/uploads.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#define PLAN_START "\"reckit_plan\""
#define PLAN_START_WITHIN 4096

static rec_status looks_like_plan(rec_store *store, const char *target, bool *plan, rec_error *err)
{
    rec_file_info info;
    rec_error failure = {0};
    rec_status status = rec_store_stat(store, target, &info, &failure);
    *plan = false;
    if (status != REC_OK || info.kind != REC_FILE || info.size == 0)
        return status == REC_NOT_FOUND || status == REC_USAGE ? REC_OK
                                                              : rec_error_copy(err, &failure);
    char head[PLAN_START_WITHIN];
    rec_read_options range = {.length = REC_MIN(info.size, sizeof head)};
    REC_TRY(rec_store_read_range(store, target, &range, head, err));
    *plan = head[0] == '{' && memmem(head, range.length, PLAN_START, strlen(PLAN_START));
    return REC_OK;
}

rec_status rec_target_read_plan(rec_store *store, const char *target, rec_plan *plan,
                                rec_error *err)
{
    bool is_plan;
    *plan = (rec_plan){0};
    REC_TRY(looks_like_plan(store, target, &is_plan, err));
    return is_plan ? rec_plan_read(store, target, plan, err) : REC_OK;
}

static rec_status describe_write(const rec_area *area, bool live, rec_unfinished_write *write,
                                 rec_error *err)
{
    json_object *plan = NULL;
    rec_status status =
        rec_area_has_note(area, write->staging, REC_JOURNAL_FILE, &write->has_journal, err);
    if (status == REC_OK)
        status = rec_area_read_note(area, write->staging, REC_WRITER_FILE, &write->writer, err);
    if (status == REC_OK)
        status = rec_area_read_note(area, write->staging, REC_PLAN_FILE, &plan, err);
    /* A damaged plan must not keep its job from being aborted. */
    rec_error failure = {0};
    if (plan && rec_plan_from_json(plan, write->staging, &write->plan, &failure) != REC_OK)
        rec_plan_free(&write->plan);
    json_object_put(plan);
    write->state = live                 ? REC_WRITE_LIVE
                   : write->has_journal ? REC_WRITE_COMMITTING
                   : write->plan.id     ? REC_WRITE_PLANNED
                                        : REC_WRITE_STAGING;
    return status;
}

static rec_status add_area(rec_store *store, const char *root, const char *key,
                           rec_unfinished *found, rec_error *err)
{
    rec_area area;
    rec_strings writers = {0};
    bool exists = false;
    rec_status status = rec_area_open(store, root, key, &area, err);
    if (status == REC_OK)
        status = rec_area_list(&area, &writers, err);
    if (status == REC_OK && area.traits.has_directories)
        status = rec_store_exists(store, area.path, &exists, err);
    bool live = exists && rec_directory_is_locked(area.path);
    /* A writer that has staged nothing yet, or died before it did, has only its lock. */
    if (exists && writers.count == 0)
        rec_strings_add(&writers, "new");
    for (size_t i = 0; status == REC_OK && i < writers.count; i++) {
        char *staging = rec_path_join(area.path, writers.items[i]);
        rec_error foreign = {0};
        if (!rec_names_insert(&found->seen, staging) ||
            (geteuid() != 0 && rec_area_refuse_foreign(&area, staging, &foreign) != REC_OK)) {
            free(staging);
            continue;
        }
        rec_unfinished_write *write = REC_APPEND(found->writes, found->count);
        *write = (rec_unfinished_write){
            .root = rec_strdup(root), .key = rec_strdup(key), .staging = staging};
        /* Only those who may write the directory can look inside. */
        bool is_closed = exists && access(staging, X_OK) != 0 && errno == EACCES;
        write->state = live ? REC_WRITE_LIVE : REC_WRITE_STAGING;
        status = is_closed ? REC_OK : describe_write(&area, live, write, err);
    }
    rec_strings_free(&writers);
    rec_area_close(&area);
    return status;
}

static rec_status add_named_area(rec_store *store, const char *root, const char *name,
                                 rec_unfinished *found, rec_error *err)
{
    if (!rec_ends_with(name, REC_AREA_SUFFIX))
        return REC_OK;
    char *key = rec_strndup(name, strlen(name) - strlen(REC_AREA_SUFFIX));
    rec_status status = add_area(store, root, key, found, err);
    free(key);
    return status;
}

static rec_status add_areas_in(rec_store *store, const char *directory, rec_unfinished *found,
                               rec_error *err)
{
    char *bookkeeping = rec_path_join(directory, REC_BOOKKEEPING);
    rec_listing listing;
    rec_status status = rec_store_list(store, bookkeeping, "", false, &listing, err);
    for (size_t i = 0; status == REC_OK && i < listing.count; i++)
        if (listing.entries[i].info.kind == REC_DIRECTORY)
            status = add_named_area(store, directory, listing.entries[i].name, found, err);
    rec_listing_free(&listing);
    free(bookkeeping);
    return status;
}

static rec_status follow_guard(rec_store *store, const char *path, rec_unfinished *found,
                               rec_error *err)
{
    rec_guard guard;
    rec_status status = rec_guard_read(store, path, &guard, err);
    rec_area area = {0};
    bool belongs = false;
    /* A commit of many sets has as many guards, and its journal is read only for the first. */
    char *commit = guard.key ? rec_format("%s//%s//%s", guard.root, guard.key, guard.id) : NULL;
    if (commit && rec_names_insert(&found->seen, commit))
        status = rec_guard_open_area(store, &guard, &area, &belongs, err);
    rec_area_close(&area);
    free(commit);
    if (status == REC_OK && belongs)
        status = add_area(store, guard.root, guard.key, found, err);
    if (status == REC_OK && guard.exists && found->count == 0) {
        status = rec_fail(err, REC_BAD_DATA,
                          "\"%s\" is the guard of a commit whose staging area is gone, so the "
                          "shards beside it may be a mixture",
                          path);
        rec_hint(err, "remove that file, and write the dataset again with --overwrite");
    }
    rec_guard_free(&guard);
    return status;
}

/* A commit of several sets, or a copy, is staged under another name; its guards say which. */
static rec_status follow_guards(rec_store *store, const char *directory, const char *prefix,
                                rec_unfinished *found, rec_error *err)
{
    rec_listing listing;
    rec_status status = rec_store_list(store, directory, prefix, false, &listing, err);
    for (size_t i = 0; status == REC_OK && i < listing.count; i++) {
        if (!rec_is_guard_name(listing.entries[i].name))
            continue;
        char *path = rec_path_join(directory, listing.entries[i].name);
        status = follow_guard(store, path, found, err);
        free(path);
    }
    rec_listing_free(&listing);
    return status;
}

static rec_status find_uploads(rec_store *store, const rec_set_name *set, rec_unfinished *found,
                               rec_error *err)
{
    rec_uploads all;
    REC_TRY(rec_store_list_uploads(store, set->stem, &all, err));
    size_t length = strlen(set->stem);
    for (size_t i = 0; i < all.count; i++) {
        rec_upload *upload = &all.items[i];
        if (set->is_set ? rec_set_owns(set, upload->path)
                        : upload->path[length] == 0 || upload->path[length] == '/') {
            *REC_APPEND(found->uploads.items, found->uploads.count) = *upload;
            *upload = (rec_upload){0};
        }
    }
    rec_uploads_free(&all);
    return REC_OK;
}

static rec_status mark_own_uploads(rec_store *store, const char *directory, rec_unfinished *found,
                                   rec_error *err)
{
    /* No other program uploads into an area. Those in subdirectories are other destinations'. */
    char *areas = rec_path_join(directory, REC_BOOKKEEPING "/");
    found->own_uploads = rec_alloc(found->uploads.count, sizeof *found->own_uploads);
    for (size_t i = 0; i < found->uploads.count; i++) {
        const char *path = found->uploads.items[i].path;
        found->own_uploads[i] =
            rec_starts_with(path, areas) && strstr(path + strlen(areas), REC_AREA_SUFFIX "/");
    }
    free(areas);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < found->count; i++) {
        const rec_unfinished_write *write = &found->writes[i];
        rec_area area;
        status = rec_area_open(store, write->root, write->key, &area, err);
        if (status == REC_OK)
            status = rec_uploads_mark_own(&area, write->staging, &found->uploads,
                                          found->own_uploads, err);
        rec_area_close(&area);
    }
    return status;
}

static rec_status find_by_name(rec_store *store, const rec_set_name *set, bool with_uploads,
                               rec_unfinished *found, rec_error *err)
{
    char *root, *key;
    rec_txn_place(set->stem, &root, &key);
    char *guard = rec_format("%s" REC_GUARD_INFIX, key);
    bool is_bucket = rec_ends_with(root, "://");
    rec_status status =
        is_bucket || !rec_path_is_inside(key) ? REC_OK : add_area(store, root, key, found, err);
    if (status == REC_OK && !set->is_set)
        status = add_areas_in(store, set->stem, found, err);
    if (status == REC_OK)
        status = follow_guards(store, set->is_set ? root : set->stem, set->is_set ? guard : "",
                               found, err);
    if (status == REC_OK && with_uploads)
        status = find_uploads(store, set, found, err);
    if (status == REC_OK)
        status = mark_own_uploads(store, set->stem, found, err);
    free(guard);
    free(root);
    free(key);
    return status;
}

rec_status rec_unfinished_find(rec_store *store, const char *target, bool with_uploads,
                               rec_unfinished *found, rec_error *err)
{
    *found = (rec_unfinished){0};
    char *path = rec_path_trim_slashes(target);
    char *parent = rec_path_directory(path);
    char *root = rec_path_directory(parent);
    rec_set_name set = {0};
    rec_status status;
    if (strcmp(rec_path_base(parent), REC_BOOKKEEPING) == 0)
        status = add_named_area(store, root, rec_path_base(path), found, err);
    else if ((status = rec_set_name_parse(path, &set, err)) == REC_OK)
        status = find_by_name(store, &set, with_uploads, found, err);
    rec_set_name_free(&set);
    free(root);
    free(parent);
    free(path);
    return status;
}

static void free_write(rec_unfinished_write *write)
{
    free(write->root);
    free(write->key);
    free(write->staging);
    rec_plan_free(&write->plan);
    json_object_put(write->writer);
}

rec_status rec_unfinished_find_plan(rec_store *store, const rec_plan *plan, rec_unfinished *found,
                                    rec_error *err)
{
    *found = (rec_unfinished){0};
    bool relative = *plan->root != '/' && !rec_path_is_url(plan->root);
    char *root = rec_path_join(relative ? plan->directory : "", plan->root);
    rec_status status = add_area(store, root, plan->key, found, err);
    free(root);
    size_t kept = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (found->writes[i].plan.id && strcmp(found->writes[i].plan.id, plan->id) == 0)
            found->writes[kept++] = found->writes[i];
        else
            free_write(&found->writes[i]);
    }
    found->count = kept;
    return status;
}

void rec_unfinished_free(rec_unfinished *found)
{
    for (size_t i = 0; i < found->count; i++)
        free_write(&found->writes[i]);
    free(found->writes);
    rec_uploads_free(&found->uploads);
    free(found->own_uploads);
    rec_names_free(&found->seen);
    *found = (rec_unfinished){0};
}

static rec_status take_area(rec_store *store, const rec_unfinished_write *write, rec_area *area,
                            rec_error *err)
{
    REC_TRY(rec_area_open(store, write->root, write->key, area, err));
    return rec_area_lock(area, false, err);
}

rec_status rec_unfinished_commit(rec_store *store, const rec_unfinished_write *write,
                                 bool *finished, rec_error *err)
{
    rec_area area;
    *finished = false;
    rec_status status = take_area(store, write, &area, err);
    if (status == REC_OK)
        status = rec_recover_commit(&area, write->staging, false, finished, err);
    if (status == REC_OK && *finished)
        status = rec_area_sweep(&area, write->staging, true, err);
    rec_area_close(&area);
    return status;
}

rec_status rec_unfinished_abort(rec_store *store, const rec_unfinished_write *write, rec_error *err)
{
    rec_area area;
    rec_status status = take_area(store, write, &area, err);
    if (status == REC_OK)
        status = rec_recover_abort(&area, write->staging, err);
    rec_area_close(&area);
    return status;
}

rec_status rec_unfinished_progress(rec_store *store, const rec_unfinished_write *write,
                                   const char *phase, rec_phase_progress *progress, rec_error *err)
{
    *progress = (rec_phase_progress){0};
    char *units = rec_plan_unit_prefix(phase), *tasks = rec_plan_task_prefix(&write->plan, phase);
    bool *done = rec_alloc(write->plan.tasks, sizeof *done);
    rec_listing listing;
    rec_status status = rec_store_list(store, write->staging, units, false, &listing, err);
    progress->units_done = listing.count;
    if (status == REC_OK)
        status = rec_plan_find_done(store, write->staging, tasks, done, write->plan.tasks, err);
    for (uint64_t task = 0; task < write->plan.tasks; task++)
        progress->tasks_done += done[task];
    rec_plan_list_missing(done, write->plan.tasks, &progress->missing);
    rec_listing_free(&listing);
    free(done);
    free(units);
    free(tasks);
    return status;
}
