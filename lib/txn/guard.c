#include "txn/guard.h"

#include "base/alloc.h"
#include "dataset/shard_name.h"
#include "json/json.h"
#include "store/path.h"

#include <stdlib.h>

#define MAX_DEPTH 64

/* The last line of a guard is this JSON, for programs. */
static json_object *locator(const rec_area *area, const char *name, const char *id)
{
    uint64_t depth = 0;
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        depth++;
    json_object *json = rec_json_object();
    rec_json_set_count(json, REC_GUARD_MEMBER, 1);
    rec_json_set_text(json, "id", id);
    rec_json_set_count(json, "levels_up", depth);
    rec_json_set(json, "key", rec_json_new_path(area->key));
    return json;
}

rec_status rec_guard_place(const rec_area *area, const char *staging, const char *name,
                           const char *id, rec_error *err)
{
    json_object *json = locator(area, name, id);
    char *text = rec_format(
        "This is no TFRecord file. reckit is publishing the shards beside it, or was\n"
        "interrupted while it did. They are not a whole dataset until this file is gone.\n"
        "Run `rec-job list` on this directory to see how to finish or undo that.\n%s\n",
        rec_json_line(json));
    char *path = rec_path_join(area->root, name);
    rec_error failure = {0};
    rec_status status =
        rec_store_put(area->store, path, staging, rec_view_text(text), false, &failure);
    if (status == REC_EXISTS) {
        bool ours = false;
        status = rec_guard_has_id(area, name, id, &ours, err);
        if (status == REC_OK && !ours)
            status = rec_guard_refuse(path, err);
    } else {
        rec_error_copy(err, &failure);
    }
    free(path);
    free(text);
    json_object_put(json);
    return status;
}

static void read_locator(rec_view text, const char *path, rec_guard *guard)
{
    const uint8_t *start = text.size > 0 ? memchr(text.data, '{', text.size) : NULL;
    json_object *json = NULL;
    rec_error ignored = {0};
    uint64_t depth;
    if (start &&
        rec_json_parse(rec_view_of(start, (size_t)(text.data + text.size - start)), path, &json,
                       &ignored) == REC_OK &&
        rec_json_text(json, "id") && rec_json_text(json, "key") &&
        rec_json_count(json, "levels_up", &depth) && depth < MAX_DEPTH) {
        guard->id = rec_strdup(rec_json_text(json, "id"));
        guard->key = rec_strdup(rec_json_text(json, "key"));
        guard->root = rec_path_directory(path);
        for (; depth > 0; depth--) {
            bool nameless = !rec_path_is_inside(rec_path_base(guard->root));
            char *parent =
                nameless ? rec_path_join(guard->root, "..") : rec_path_directory(guard->root);
            free(guard->root);
            guard->root = parent;
        }
    }
    json_object_put(json);
}

rec_status rec_guard_read(rec_store *store, const char *path, rec_guard *guard, rec_error *err)
{
    rec_buf text = {0};
    rec_error failure = {0};
    rec_status status = rec_store_read_all(store, path, REC_GUARD_MAX_BYTES, &text, &failure);
    *guard = (rec_guard){.exists = status == REC_OK};
    if (status == REC_OK)
        read_locator(rec_buf_view(&text), path, guard);
    rec_buf_free(&text);
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
}

rec_status rec_guard_has_id(const rec_area *area, const char *name, const char *id, bool *has,
                            rec_error *err)
{
    char *path = rec_path_join(area->root, name);
    rec_guard guard;
    rec_status status = rec_guard_read(area->store, path, &guard, err);
    *has = guard.id && strcmp(guard.id, id) == 0;
    rec_guard_free(&guard);
    free(path);
    return status;
}

rec_status rec_guard_open_area(rec_store *store, const rec_guard *guard, rec_area *area,
                               bool *belongs, rec_error *err)
{
    rec_strings writers = {0};
    *belongs = false;
    *area = (rec_area){0};
    if (!guard->key)
        return REC_OK;
    REC_TRY(rec_area_open(store, guard->root, guard->key, area, err));
    rec_status status = rec_area_list(area, &writers, err);
    for (size_t i = 0; status == REC_OK && !*belongs && i < writers.count; i++) {
        char *staging = rec_path_join(area->path, writers.items[i]);
        json_object *journal;
        status = rec_area_read_note(area, staging, REC_JOURNAL_FILE, &journal, err);
        const char *id = rec_json_text(journal, "id");
        *belongs = id && strcmp(id, guard->id) == 0;
        json_object_put(journal);
        free(staging);
    }
    rec_strings_free(&writers);
    return status;
}

rec_status rec_guard_refuse(const char *path, rec_error *err)
{
    rec_set_name set = {0};
    char *name = rec_guard_name_parse(path, &set) ? rec_set_name_text(&set) : rec_strdup(path);
    rec_error_set(err, REC_EXISTS,
                  "another writer is committing \"%s\", or died while it did: \"%s\" is there",
                  name, path);
    rec_hint_job_command(err,
                         "if that writer is dead, undo its work with rec-job abort, or finish it",
                         "commit", name);
    rec_set_name_free(&set);
    free(name);
    return REC_EXISTS;
}

void rec_guard_free(rec_guard *guard)
{
    free(guard->root);
    free(guard->key);
    free(guard->id);
    *guard = (rec_guard){0};
}
