#include "txn/journal.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/names.h"
#include "base/parallel.h"
#include "json/json.h"
#include "store/headers.h"
#include "store/path.h"

#include <stdio.h>
#include <stdlib.h>

rec_write_options rec_journal_write_options(const rec_journal *journal, const char *name)
{
    const rec_area *area = journal->area;
    return (rec_write_options){.path = rec_path_join(area->root, name ? name : area->key),
                               .provisional = !name,
                               .staging = journal->staging,
                               .uploads = journal->uploads};
}

char *rec_journal_base(const rec_journal *journal)
{
    return journal->new_directory ? rec_path_join(journal->staging, "tree")
                                  : rec_strdup(journal->area->root);
}

json_object *rec_journal_save_file(const char *name, const rec_staged *staged)
{
    json_object *json = rec_json_object();
    rec_json_set(json, "name", rec_json_new_path(name));
    rec_json_set(json, "token", rec_staged_save(staged));
    return json;
}

/* Retired files lie in the area, and may be or hold links. */
static bool lies_in_area(const rec_area *area, const char *name)
{
    char *path = rec_path_join(area->root, name), *prefix = rec_path_join(area->path, "");
    bool inside = rec_starts_with(path, prefix);
    free(prefix);
    free(path);
    return inside;
}

static bool stays_inside(const rec_journal *journal, const char *name)
{
    const rec_area *area = journal->area;
    return name && rec_path_is_inside(name) && !lies_in_area(area, name) &&
           !(area->traits.has_directories && rec_path_crosses_link(area->root, name));
}

static bool all_stay_inside(const rec_journal *journal, const rec_strings *names)
{
    for (size_t i = 0; i < names->count; i++)
        if (!stays_inside(journal, names->items[i]))
            return false;
    return true;
}

static bool lies_below_any(const rec_names *names, const char *name)
{
    for (const char *slash = name; (slash = strchr(slash, '/')); slash++)
        if (rec_names_find(names, rec_view_of(name, (size_t)(slash - name))) != REC_NAME_ABSENT)
            return true;
    return false;
}

/* Links are looked for only once, so no step may put one in the way of a later step. */
static bool paths_stay_put(const rec_journal *journal)
{
    rec_names retired = {0};
    bool crossed = false;
    for (size_t i = 0; i < journal->retired.count; i++)
        rec_names_add(&retired, rec_view_text(journal->retired.items[i]));
    for (size_t i = 0; i < journal->retired.count; i++)
        crossed = crossed || lies_below_any(&retired, journal->retired.items[i]);
    for (size_t i = 0; i < journal->guards.count; i++)
        crossed = crossed || lies_below_any(&retired, journal->guards.items[i]);
    rec_names_free(&retired);
    return !crossed;
}

static bool fits_new_directory(const rec_journal *journal, const char *name)
{
    const char *directory = journal->new_directory;
    return !directory || (rec_starts_with(name, directory) && name[strlen(directory)] == '/');
}

static rec_status refuse(const rec_journal *journal, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA,
                  "a note in \"%s\" is damaged, or names a file outside the dataset",
                  journal->staging);
    rec_hint(err, "if no write of yours is unfinished there, remove that directory");
    return REC_BAD_DATA;
}

rec_status rec_journal_load_file(const rec_journal *journal, json_object *json, const char **name,
                                 rec_staged **staged, rec_error *err)
{
    *name = rec_json_text(json, "name");
    if (!stays_inside(journal, *name) || !fits_new_directory(journal, *name))
        return refuse(journal, err);
    json_object *token = rec_json_get(json, "token", json_type_object);
    rec_write_options options = rec_journal_write_options(journal, *name);
    rec_status status = rec_staged_load(journal->area->store, &options, token, staged, err);
    free((char *)options.path);
    return status;
}

rec_status rec_journal_check_name(const rec_area *area, const char *name, rec_error *err)
{
    if (!area->traits.has_directories || !rec_path_crosses_link(area->root, name))
        return REC_OK;
    char *path = rec_path_join(area->root, name);
    rec_error_set(err, REC_DENIED,
                  "will not write \"%s\" through a link: a crash there could not be undone", path);
    free(path);
    return rec_hint(err, "write to where the link leads, or put a directory in its place");
}

/* What loading would refuse must not be stored, or the retired files could never come back. */
static rec_status check_names(const rec_journal *journal, rec_error *err)
{
    for (size_t i = 0; i < journal->count; i++)
        REC_TRY(rec_journal_check_name(journal->area, journal->files[i].name, err));
    for (size_t i = 0; i < journal->retired.count; i++)
        REC_TRY(rec_journal_check_name(journal->area, journal->retired.items[i], err));
    return REC_OK;
}

rec_status rec_journal_store(const rec_journal *journal, rec_error *err)
{
    REC_TRY(check_names(journal, err));
    json_object *json = rec_json_object();
    rec_json_set_count(json, "reckit_journal", REC_JOURNAL_VERSION);
    rec_json_set_text(json, "id", journal->id);
    if (journal->new_directory)
        rec_json_set(json, "new_directory", rec_json_new_path(journal->new_directory));
    rec_json_set_bool(json, "replace", journal->replace);
    rec_json_set_bool(json, "read_back", journal->read_back);
    const rec_strings *headers = &rec_store_get_options(journal->area->store)->headers;
    if (headers->count > 0 && !journal->area->traits.has_directories)
        rec_json_set(json, "headers", rec_json_new_paths(headers));
    rec_json_set(json, "guards", rec_json_new_paths(&journal->guards));
    rec_json_set(json, "retired", rec_json_new_paths(&journal->retired));

    /* The files are written out one by one, since a tree of them all would be ten times larger. */
    rec_buf text = {0};
    rec_buf_add_text(&text, rec_json_line(json));
    json_object_put(json);
    text.size--;
    rec_buf_add_text(&text, ",\"files\":[");
    for (size_t i = 0; i < journal->count; i++) {
        json = rec_journal_save_file(journal->files[i].name, journal->files[i].staged);
        rec_buf_printf(&text, "%s\n%s", i > 0 ? "," : "", rec_json_line(json));
        json_object_put(json);
    }
    rec_buf_add_text(&text, "]}\n");

    char *path = rec_path_join(journal->staging, REC_JOURNAL_FILE);
    rec_status status =
        rec_store_put(journal->area->store, path, NULL, rec_buf_view(&text), true, err);
    free(path);
    rec_buf_free(&text);
    return status;
}

rec_status rec_journal_read_headers(json_object *json, const char *staging, rec_strings *headers,
                                    rec_error *err)
{
    rec_strings stored = {0};
    rec_error ignored = {0};
    bool valid = !rec_json_get(json, "headers", json_type_array) ||
                 (rec_json_texts(json, "headers", &stored) &&
                  rec_headers_parse(&stored, headers, &ignored) == REC_OK);
    rec_strings_free(&stored);
    return valid ? REC_OK : refuse(&(rec_journal){.staging = (char *)staging}, err);
}

rec_status rec_journal_from_json(rec_journal *journal, json_object *json, rec_error *err)
{
    uint64_t version = 0;
    if (rec_json_count(json, "reckit_journal", &version) && version > REC_JOURNAL_VERSION) {
        rec_error_set(err, REC_UNSUPPORTED, "a later release of reckit left the commit in \"%s\"",
                      journal->staging);
        return rec_hint(err, "upgrade reckit on this machine");
    }
    const char *id = rec_json_text(json, "id");
    const char *directory = rec_json_text(json, "new_directory");
    if (version == 0 || !id || (directory && !stays_inside(journal, directory)) ||
        !rec_json_texts(json, "guards", &journal->guards) ||
        !all_stay_inside(journal, &journal->guards) ||
        !rec_json_texts(json, "retired", &journal->retired) ||
        !all_stay_inside(journal, &journal->retired) || !paths_stay_put(journal))
        return refuse(journal, err);
    snprintf(journal->id, sizeof journal->id, "%s", id);
    journal->new_directory = directory ? rec_strdup(directory) : NULL;
    journal->replace = rec_json_bool(json, "replace");
    journal->read_back = rec_json_bool(json, "read_back");

    json_object *files = rec_json_get(json, "files", json_type_array);
    for (size_t i = 0; i < rec_json_length(files); i++) {
        const char *name;
        rec_staged *staged = NULL;
        REC_TRY(rec_journal_load_file(journal, json_object_array_get_idx(files, i), &name, &staged,
                                      err));
        *REC_APPEND(journal->files, journal->count) = (rec_journal_file){rec_strdup(name), staged};
    }
    return directory && journal->count == 0 ? refuse(journal, err) : REC_OK;
}

static rec_status drop_file(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    (void)err;
    rec_journal_file *file = &((rec_journal *)context)->files[item];
    rec_staged_free(file->staged);
    free(file->name);
    *file = (rec_journal_file){0};
    return REC_OK;
}

void rec_journal_drop_files(rec_journal *journal)
{
    if (journal->count == 0)
        return;
    rec_error ignored = {0};
    rec_cleanup_begin();
    if (rec_parallel_for(journal->count, journal->area->traits.streams, drop_file, journal,
                         &ignored) != REC_OK)
        for (size_t i = 0; i < journal->count; i++)
            drop_file(journal, i, 0, &ignored);
    rec_cleanup_end();
    free(journal->files);
    journal->files = NULL;
    journal->count = 0;
}

void rec_journal_keep_files(rec_journal *journal, bool keep)
{
    for (size_t i = 0; i < journal->count; i++)
        rec_staged_keep(journal->files[i].staged, keep);
}

void rec_journal_free(rec_journal *journal)
{
    rec_journal_drop_files(journal);
    rec_strings_free(&journal->guards);
    rec_strings_free(&journal->retired);
    free(journal->new_directory);
    free(journal->staging);
    *journal = (rec_journal){0};
}
