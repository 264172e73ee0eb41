/* Builds drafts, and makes datasets of them. */
#include "base/alloc.h"
#include "dataset/likeness.h"
#include "dataset/search.h"
#include "store/path.h"

#include <stdlib.h>

static bool parse_member(const char *path, rec_set_name *set)
{
    uint64_t index;
    return rec_guard_name_parse(path, set) || rec_shard_name_parse(path, set, &index);
}

rec_draft *rec_search_add_draft(rec_search *search, rec_set_name set)
{
    rec_draft *draft = rec_alloc(1, sizeof *draft);
    draft->dataset.set = set;
    draft->dataset.argument = search->argument;
    search->drafts = rec_grow(search->drafts, search->count, sizeof(rec_draft *));
    search->drafts[search->count++] = draft;
    return draft;
}

rec_draft *rec_search_add_draft_for(rec_search *search, const char *path)
{
    rec_set_name set;
    if (!parse_member(path, &set))
        set = (rec_set_name){.stem = rec_strdup(path), .extension = rec_strdup("")};
    return rec_search_add_draft(search, set);
}

char *rec_draft_key(const char *path)
{
    rec_set_name set;
    if (!parse_member(path, &set))
        return rec_strdup(path);
    char *key = rec_set_key(&set);
    rec_set_name_free(&set);
    return key;
}

void rec_draft_add_file(rec_draft *draft, char *path, const rec_file_info *info)
{
    rec_dataset *dataset = &draft->dataset;
    if (dataset->set.is_set && strstr(rec_path_base(path), REC_GUARD_INFIX)) {
        free(draft->guard);
        draft->guard = path;
        return;
    }
    rec_input *file = REC_APPEND(dataset->files, dataset->count);
    *file = (rec_input){.path = path,
                        .name = rec_path_base(path),
                        .info = *info,
                        .tfds_records = REC_UNKNOWN,
                        .container = rec_name_container(path)};
}

void rec_draft_add_absent(rec_draft *draft, const rec_file_list *file_list, char *path)
{
    rec_strings_take(&draft->absent, path);
    if (!draft->absent_from)
        draft->absent_from = file_list->path;
}

rec_finding *rec_draft_add_finding(rec_draft *draft)
{
    return REC_APPEND(draft->dataset.findings, draft->dataset.finding_count);
}

rec_status rec_hint_set_of(const char *shard, rec_error *err)
{
    rec_set_name set;
    if (!parse_member(shard, &set))
        return err->status;
    char *name = rec_set_name_text(&set);
    rec_hint(err, "did you mean the set \"%s\"?", name);
    free(name);
    rec_set_name_free(&set);
    return err->status;
}

size_t rec_search_find_against(const rec_search *search, const char *path)
{
    for (;;) {
        size_t place = rec_names_find(&search->against->names, rec_view_text(path));
        const char *slash = strchr(path, '/');
        if (place != REC_NAME_ABSENT || !slash)
            return place;
        path = slash + 1;
    }
}

void rec_search_pass_over(rec_search *search, const char *path, uint64_t size)
{
    size_t known = search->passed_over.count;
    if (rec_names_add(&search->passed_over, rec_view_text(path)) == known)
        *REC_APPEND(search->passed_over_bytes, known) = size;
}

static bool is_below_root(const rec_dataset *dataset, const char *path)
{
    const char *root = dataset->root;
    return root &&
           (strcmp(root, ".") == 0 || (rec_starts_with(path, root) && path[strlen(root)] == '/'));
}

bool rec_search_find_side_file(rec_search *search, const rec_draft *draft, const char *path,
                               uint64_t *size)
{
    if (is_below_root(&draft->dataset, path)) {
        size_t place = rec_names_find(&search->passed_over, rec_view_text(path));
        *size = place == REC_NAME_ABSENT ? 0 : search->passed_over_bytes[place];
        return place != REC_NAME_ABSENT;
    }
    rec_file_info info = {0};
    rec_error absent = {0};
    bool found = !rec_folders_rule_out(search->folders, path) &&
                 rec_store_stat(search->store, path, &info, &absent) == REC_OK;
    *size = found && info.kind == REC_FILE ? info.size : 0;
    return found;
}

/* One shard, taken alone, is a single file to whoever reads it. */
static void name_part(rec_draft *draft)
{
    rec_dataset *dataset = &draft->dataset;
    if (!dataset->partial || dataset->count != 1)
        return;
    rec_set_name_free(&dataset->set);
    dataset->set =
        (rec_set_name){.stem = rec_strdup(dataset->files[0].path), .extension = rec_strdup("")};
    free(dataset->name);
    dataset->name = rec_strdup(dataset->files[0].path);
}

/* One argument may pass over what another takes in. */
static void list_unchecked(const rec_search *search, rec_datasets *datasets)
{
    const rec_names *paths = &search->passed_over;
    bool *taken = rec_alloc(paths->count + 1, sizeof *taken);
    for (const rec_dataset *one = datasets->items; one < datasets->items + datasets->count; one++) {
        for (size_t i = 0; i < one->count; i++) {
            size_t place = rec_names_find(paths, rec_view_text(one->files[i].path));
            if (place != REC_NAME_ABSENT)
                taken[place] = true;
        }
    }
    for (size_t i = 0; i < paths->count; i++)
        if (!taken[i])
            *REC_APPEND(datasets->unchecked, datasets->unchecked_count) = (rec_unchecked_file){
                rec_strdup((const char *)paths->items[i].data), search->passed_over_bytes[i]};
    free(taken);
}

void rec_search_conclude(rec_search *search, rec_datasets *datasets)
{
    rec_search_check(search);
    rec_search_judge_empty_files(search);
    rec_search_join_parts(search);
    for (size_t i = 0; i < search->count; i++) {
        if (search->drafts[i]->joined)
            continue;
        name_part(search->drafts[i]);
        *REC_APPEND(datasets->items, datasets->count) = search->drafts[i]->dataset;
        search->drafts[i]->dataset = (rec_dataset){0};
    }
    list_unchecked(search, datasets);
    datasets->catalog = search->catalog;
    search->catalog = NULL;
}

void rec_search_free(rec_search *search)
{
    for (size_t i = 0; i < search->count; i++) {
        rec_draft *draft = search->drafts[i];
        rec_dataset_free(&draft->dataset);
        rec_strings_free(&draft->absent);
        free(draft->guard);
        free(draft->other_generation);
        free(draft);
    }
    free(search->drafts);
    rec_names_free(&search->passed_over);
    free(search->passed_over_bytes);
    rec_strings_free(&search->patterns);
    rec_folders_free(search->folders);
    rec_catalog_free(search->catalog);
}
