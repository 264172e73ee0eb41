#include "txn/area.h"

#include "base/alloc.h"
#include "json/json.h"
#include "store/path.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define SCRATCH_PREFIX "reckit-scratch-"
#define RANDOM_ID_DIGITS 32
/* A journal takes some 300 bytes for each of up to a million shards, and more for their parts. */
#define MAX_NOTE_BYTES REC_GIB

rec_status rec_area_open(rec_store *store, const char *root, const char *key, rec_area *area,
                         rec_error *err)
{
    char *inside = rec_format(REC_BOOKKEEPING "/%s" REC_AREA_SUFFIX "/", key);
    char *with_slash = rec_path_join(root, inside);
    *area = (rec_area){.store = store,
                       .root = rec_strdup(root),
                       .key = rec_strdup(key),
                       .path = rec_path_trim_slashes(with_slash)};
    rec_status status = rec_store_get_traits(store, root, &area->traits, err);
    if (status == REC_OK && !area->traits.can_list) {
        status = rec_fail(err, REC_USAGE, "cannot write to %.*s://", (int)strcspn(root, ":"), root);
        rec_hint(err, "write to a local path, s3:// or gs://");
    }
    if (status == REC_OK && (strchr(key, '/') || (area->traits.has_directories &&
                                                  rec_path_crosses_link(root, inside)))) {
        status =
            rec_fail(err, REC_DENIED,
                     "will not stage in \"%s\": a link leads it out of the dataset", area->path);
        rec_hint(err, "remove the link");
    }
    free(with_slash);
    free(inside);
    return status;
}

static rec_status note_missing_directories(rec_area *area, rec_error *err)
{
    char *path = rec_strdup(area->root);
    bool exists = false;
    rec_status status;
    while ((status = rec_store_exists(area->store, path, &exists, err)) == REC_OK && !exists &&
           strcmp(path, ".") != 0) {
        free(area->first_made);
        area->first_made = path;
        path = rec_path_directory(path);
    }
    free(path);
    return status;
}

rec_status rec_area_lock(rec_area *area, bool shared, rec_error *err)
{
    if (!area->traits.has_directories)
        return REC_OK;
    REC_TRY(note_missing_directories(area, err));
    bool made;
    if (area->first_made && area->root_mode != 0)
        REC_TRY(rec_directory_make_as(area->root, area->root_mode | S_IRWXU, &made, err));
    rec_error failure = {0};
    if (rec_lock_directory(area->path, shared, &area->lock, &failure) == REC_DENIED &&
        access(area->root, W_OK) == 0)
        rec_hint(&failure,
                 "the owner of " REC_BOOKKEEPING " there can open it to all who may write "
                 "the directory: chmod --reference=. " REC_BOOKKEEPING);
    if (failure.status != REC_EXISTS)
        return rec_error_copy(err, &failure);
    char *name = rec_path_join(area->root, area->key);
    rec_error_set(err, REC_EXISTS, "another process is writing \"%s\" right now", name);
    free(name);
    return rec_hint(err, "wait for it to end, or write to another name");
}

json_object *rec_describe_process(void)
{
    char host[256] = "", started[32];
    struct tm now;
    gethostname(host, sizeof host - 1);
    strftime(started, sizeof started, "%FT%TZ", gmtime_r(&(time_t){time(NULL)}, &now));
    json_object *writer = rec_json_object();
    rec_json_set_text(writer, "host", host);
    rec_json_set_count(writer, "pid", (uint64_t)getpid());
    rec_json_set_text(writer, "started", started);
    return writer;
}

rec_status rec_area_refuse_foreign(const rec_area *area, const char *staging, rec_error *err)
{
    if (!area->traits.has_directories || !rec_access_is_stranger(area->root, staging))
        return REC_OK;
    rec_error_set(err, REC_DENIED, "\"%s\" is another user's, in a sticky directory", staging);
    return rec_hint(err, "its owner, or root, can clear it with rec-job abort");
}

bool rec_is_local_link(const char *path)
{
    char *directory = rec_path_directory(path), *below = rec_format("%s/", rec_path_base(path));
    bool link = !rec_path_is_url(path) && rec_path_crosses_link(directory, below);
    free(below);
    free(directory);
    return link;
}

rec_status rec_area_list(const rec_area *area, rec_strings *writers, rec_error *err)
{
    rec_listing listing;
    REC_TRY(rec_store_list(area->store, area->path, "", false, &listing, err));
    for (size_t i = 0; i < listing.count; i++) {
        char *path = rec_path_join(area->path, listing.entries[i].name);
        if (listing.entries[i].info.kind == REC_DIRECTORY && !rec_is_local_link(path))
            rec_strings_add(writers, listing.entries[i].name);
        free(path);
    }
    rec_listing_free(&listing);
    return REC_OK;
}

rec_status rec_area_read_note(const rec_area *area, const char *staging, const char *name,
                              json_object **json, rec_error *err)
{
    char *path = rec_path_join(staging, name);
    rec_buf text = {0};
    rec_error failure = {0};
    *json = NULL;
    rec_status status = rec_store_read_all(area->store, path, MAX_NOTE_BYTES, &text, &failure);
    if (status == REC_OK)
        status = rec_json_parse(rec_buf_view(&text), path, json, &failure);
    rec_buf_free(&text);
    free(path);
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
}

rec_status rec_area_write_note(const rec_area *area, const char *staging, const char *name,
                               json_object *json, bool replace, rec_error *err)
{
    char *path = rec_path_join(staging, name);
    rec_status status = rec_store_put_json(area->store, path, json, replace, err);
    free(path);
    return status;
}

char *rec_scratch_directory(const char *temp)
{
    char *name = rec_format(SCRATCH_PREFIX "%s", rec_random_id().text);
    char *absolute = rec_path_absolute(temp);
    char *directory = rec_path_join(absolute, name);
    free(absolute);
    free(name);
    return directory;
}

bool rec_is_scratch_directory(const char *path)
{
    /* Only its maker knows a random name, so another's note cannot aim at a directory of yours. */
    const char *name = rec_path_base(path);
    if (!rec_starts_with(name, SCRATCH_PREFIX))
        return false;
    name += strlen(SCRATCH_PREFIX);
    return strspn(name, "0123456789abcdef") == RANDOM_ID_DIGITS && !name[RANDOM_ID_DIGITS];
}

rec_status rec_area_remove_note(const rec_area *area, const char *staging, const char *name,
                                rec_error *err)
{
    char *path = rec_path_join(staging, name);
    rec_status status = rec_store_remove(area->store, path, err);
    free(path);
    return status;
}

rec_status rec_area_has_note(const rec_area *area, const char *staging, const char *name, bool *has,
                             rec_error *err)
{
    char *path = rec_path_join(staging, name);
    rec_status status = rec_store_exists(area->store, path, has, err);
    free(path);
    return status;
}

rec_status rec_hint_job_command(rec_error *err, const char *advice, const char *verb,
                                const char *target)
{
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, target);
    rec_status status = rec_hint(err, "%s: rec-job %s %s", advice, verb, rec_buf_text(&word));
    rec_buf_free(&word);
    return status;
}

void rec_area_close(rec_area *area)
{
    bool was_locked = area->lock != NULL;
    rec_lock_free(area->lock);
    char *path = was_locked ? rec_path_directory(area->path) : NULL;
    while (path) {
        rec_directory_remove_if_empty(path);
        bool more = area->first_made && strlen(path) > strlen(area->first_made);
        char *parent = more ? rec_path_directory(path) : NULL;
        free(path);
        path = parent;
    }
    free(area->first_made);
    free(area->path);
    free(area->key);
    free(area->root);
    *area = (rec_area){0};
}
