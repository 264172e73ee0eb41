#include "dataset/group.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/glob.h"
#include "dataset/roles.h"
#include "store/path.h"
#include "tfds/info.h"

#include <fnmatch.h>
#include <stdlib.h>

/* Takes over `set`. */
static rec_group *add_group(rec_groups *groups, rec_naming origin, rec_set_name set)
{
    rec_group *group = rec_alloc(1, sizeof *group);
    *group = (rec_group){.dataset = {.set = set, .argument = origin.argument}, .origin = origin};
    return *REC_APPEND(groups->items, groups->count) = group;
}

/* `path` may also be the set's guard. */
static void add_file(rec_group *group, const char *path, const rec_file_info *info)
{
    rec_dataset *dataset = &group->dataset;
    if (dataset->set.is_set && rec_is_guard_name(path)) {
        free(group->guard);
        group->guard = rec_strdup(path);
        return;
    }
    char *own = rec_strdup(path);
    *REC_APPEND(dataset->files, dataset->count) =
        (rec_input){.path = own,
                    .name = rec_path_base(own),
                    .info = *info,
                    .tfds_records = REC_UNKNOWN,
                    .container = rec_name_container(path)};
}

static void add_absent(rec_group *group, const rec_file_list *list, char *path)
{
    rec_strings_take(&group->absent, path);
    if (!group->absent_from)
        group->absent_from = list->path;
}

void rec_group_files(rec_groups *groups, rec_naming origin, rec_set_name set,
                     const rec_listing *files, const rec_listing *members, uint64_t existing)
{
    rec_group *group = add_group(groups, origin, set);
    rec_names distinct = {0};
    for (size_t i = 0; i < members->count; i++)
        if (rec_is_guard_name(members->entries[i].name))
            add_file(group, members->entries[i].name, &members->entries[i].info);
    for (size_t i = 0; i < files->count; i++) {
        add_file(group, files->entries[i].name, &files->entries[i].info);
        rec_names_insert(&distinct, files->entries[i].name);
    }
    /* All the shards that exist are what a shell makes of `name-*`, and that means the set. */
    size_t named = distinct.count;
    if (set.is_set && !origin.pattern)
        group->dataset.partial =
            named < files->count || (named > 1 ? named < existing : set.count > 1);
    rec_names_free(&distinct);
}

rec_status rec_hint_set_of(const char *shard, rec_error *err)
{
    rec_set_name set = rec_set_name_for(shard);
    char *name = rec_set_name_text(&set);
    if (set.is_set)
        rec_hint(err, "did you mean the set \"%s\"?", name);
    free(name);
    rec_set_name_free(&set);
    return err->status;
}

static bool is_generation(const rec_set_name *wanted, const char *path, bool any_extension)
{
    rec_set_name set;
    if (!rec_shard_name_parse(path, &set, NULL))
        return false;
    bool same = (wanted->count == 0 || wanted->count == set.count) &&
                (any_extension || strcmp(wanted->extension, set.extension) == 0);
    rec_set_name_free(&set);
    return same;
}

rec_status rec_group_set(rec_groups *groups, size_t argument, const rec_set_name *set,
                         const rec_listing *members, rec_error *err)
{
    rec_naming origin = {.argument = argument, .has_bookkeeping = true};
    rec_group *group = add_group(groups, origin, rec_set_name_copy(set));
    /* A bare `name@` finds compressed shards too, if there are no others. */
    bool any_extension = set->count == 0 && set->extension[0] == '\0';
    for (size_t i = 0; any_extension && i < members->count; i++)
        any_extension = !is_generation(set, members->entries[i].name, false);
    for (size_t i = 0; i < members->count; i++) {
        const rec_entry *entry = &members->entries[i];
        if (rec_is_guard_name(entry->name) || is_generation(set, entry->name, any_extension))
            add_file(group, entry->name, &entry->info);
        else if (!group->other_generation)
            group->other_generation = rec_strdup(entry->name);
    }
    if (!group->other_generation || group->dataset.count > 0 || group->guard)
        return REC_OK;
    char *name = rec_set_name_text(set);
    rec_error_set(err, REC_NOT_FOUND, "there is no set \"%s\"", name);
    free(name);
    return rec_hint_set_of(group->other_generation, err);
}

rec_set_name rec_set_listed_in(const rec_metadata *manifest, const rec_set_name *set)
{
    rec_set_name listed = {0};
    if (manifest->count == 0 || manifest->file_lists->manifest.count == 0)
        return listed;
    char *first = rec_path_beside(set->stem, manifest->file_lists->manifest.shards[0].name);
    if (rec_set_owns(set, first) && is_generation(set, first, set->count == 0))
        rec_shard_name_parse(first, &listed, NULL);
    free(first);
    return listed;
}

/* A set and a single file can share a stem, and so the name of a manifest. */
static bool describes(const rec_file_list *list, const rec_dataset *dataset)
{
    if (!dataset->set.is_set)
        return rec_file_list_find(list, dataset->set.stem) != REC_NAME_ABSENT;
    if (list->names.count == 0)
        return false;
    char *first = rec_path_beside(dataset->set.stem, rec_names_text(&list->names, 0));
    bool owned = rec_set_owns(&dataset->set, first);
    free(first);
    return owned;
}

static void find_absent(rec_group *group, const rec_file_list *list)
{
    rec_dataset *dataset = &group->dataset;
    bool *present = rec_alloc(list->names.count + 1, sizeof *present);
    size_t listed = 0;
    for (size_t i = 0; i < dataset->count; i++) {
        size_t place = rec_file_list_find(list, dataset->files[i].path);
        if (place != REC_NAME_ABSENT) {
            present[place] = true;
            listed++;
        }
    }
    /* A list that shares no file with the set is of another generation, which is the finding. */
    for (size_t i = 0; (listed > 0 || dataset->count == 0) && i < list->names.count; i++) {
        if (present[i] || !rec_file_list_needs(list, i))
            continue;
        char *path = rec_path_beside(dataset->set.stem, rec_names_text(&list->names, i));
        if (!group->origin.pattern || rec_glob_matches(group->origin.pattern, path)) {
            add_absent(group, list, path);
        } else {
            dataset->partial = true;
            free(path);
        }
    }
    free(present);
}

static void report_fault(rec_dataset *dataset, const rec_metadata *file)
{
    rec_finding_id id = file->is_denied ? REC_FINDING_UNREADABLE : REC_FINDING_MANIFEST_MISMATCH;
    const char *hint = file->is_denied
                           ? "without it, a shard that was swapped or cut between records passes"
                           : "fetch this file again, or remove it to use the shards without it";
    rec_dataset_add_finding(dataset, id, file->is_denied, file->path, hint, "%s", file->fault);
}

static void pick_file_list(rec_group *group, const rec_metadata *file)
{
    if (file->fault && strcmp(rec_path_base(file->path), REC_TFDS_INFO) != 0)
        report_fault(&group->dataset, file);
    for (size_t i = 0; i < file->count; i++) {
        rec_file_list *list = &file->file_lists[i];
        rec_file_list **slot = list->split ? &group->split : &group->manifest;
        if (!*slot && describes(list, &group->dataset))
            *slot = list;
    }
}

/* NULL if the group can have none of this kind, or needs none. */
static char *metadata_path(const rec_group *group, rec_metadata_kind kind)
{
    const rec_set_name *set = &group->dataset.set;
    if (!group->origin.has_bookkeeping)
        return NULL;
    if (kind == REC_USUAL_MANIFEST)
        return rec_manifest_path(set->stem);
    /* A finding says that the usual one, which may be its own, could not be used. */
    if (kind == REC_SECOND_MANIFEST)
        return group->manifest || group->dataset.finding_count > 0 ? NULL
                                                                   : rec_second_manifest_path(set);
    bool like_tfds = set->is_set && strchr(rec_path_base(set->stem), '-') &&
                     rec_ends_with(set->stem, ".tfrecord");
    return like_tfds ? rec_path_beside(set->stem, REC_TFDS_INFO) : NULL;
}

void rec_groups_list_metadata(const rec_groups *groups, rec_metadata_kind kind, rec_strings *paths)
{
    for (size_t i = 0; i < groups->count; i++) {
        char *path = metadata_path(groups->items[i], kind);
        if (path)
            rec_strings_take(paths, path);
    }
}

void rec_groups_attach(rec_groups *groups, rec_metadata_kind kind, const rec_catalog *catalog)
{
    for (size_t i = 0; i < groups->count; i++) {
        rec_group *group = groups->items[i];
        char *path = metadata_path(group, kind);
        const rec_metadata *file = path ? rec_catalog_get(catalog, path) : NULL;
        if (file)
            pick_file_list(group, file);
        free(path);
        if (kind != REC_TFDS_INFO_BESIDE || !group->origin.has_bookkeeping ||
            !group->dataset.set.is_set || group->dataset.partial)
            continue;
        if (group->manifest)
            find_absent(group, group->manifest);
        if (group->split)
            find_absent(group, group->split);
    }
}

/* The state of one rec_group_tree. */
typedef struct {
    rec_tree *tree;
    rec_groups *groups;
    size_t first; /* of the groups that are this tree's */
    rec_names keys;
    rec_group **by_key;
    const rec_catalog *catalog;
    const rec_metadata **metadata;
    size_t metadata_count;
    rec_names unfinished;
    rec_candidate *candidates; /* the files that are not hidden, unfinished or left over */
    size_t candidate_count;
} grouping;

/* What Spark, Beam and TFDS write into before they publish. */
static const char *const UNFINISHED[] = {"_temporary", "beam-temp-*", "*.incomplete??????",
                                         "incomplete.??????_*"};

static bool is_hidden(const char *name)
{
    return name[0] == '.' || strstr(name, "/.") != NULL;
}

/* The length of the part of `name` that is an unfinished directory, or 0. */
static size_t unfinished_part(const char *name)
{
    for (const char *at = name, *slash; (slash = strchr(at, '/')) != NULL; at = slash + 1) {
        char *directory = rec_strndup(at, (size_t)(slash - at));
        bool unfinished = false;
        for (size_t i = 0; i < REC_COUNT(UNFINISHED); i++)
            unfinished |= fnmatch(UNFINISHED[i], directory, 0) == 0;
        free(directory);
        if (unfinished)
            return (size_t)(slash - name);
    }
    return 0;
}

static bool is_passed_over(grouping *t, const char *name)
{
    if (is_hidden(name))
        return true;
    size_t size = unfinished_part(name), known = t->unfinished.count;
    if (size > 0 && rec_names_add(&t->unfinished, rec_view_of(name, size)) == known) {
        char *path = rec_path_join(t->tree->root, rec_names_text(&t->unfinished, known));
        rec_dataset_add_finding(
            &t->tree->loose, REC_FINDING_UNCOMMITTED, true, path, "",
            "another program has not finished writing here, so it was left out");
        free(path);
    }
    return size > 0;
}

static bool is_metadata(const rec_tree *tree, const rec_entry *entry)
{
    const char *bookkeeping = rec_find_bookkeeping(entry->name), *base = rec_path_base(entry->name);
    if (entry->info.kind != REC_FILE)
        return false;
    if (!bookkeeping)
        return strcmp(base, REC_TFDS_INFO) == 0;
    return base == bookkeeping + sizeof REC_BOOKKEEPING && rec_ends_with(base, ".json") &&
           !tree->against;
}

void rec_tree_list_metadata(const rec_tree *tree, rec_strings *paths)
{
    for (size_t i = 0; i < tree->files.count; i++) {
        const rec_entry *entry = &tree->files.entries[i];
        if (is_metadata(tree, entry) && !is_hidden(entry->name) && !unfinished_part(entry->name))
            rec_strings_take(paths, rec_path_join(tree->root, entry->name));
    }
}

/* Notes the metadata, and drops what lies in _rec/ from the listing. */
static void set_metadata_apart(grouping *t)
{
    rec_listing *files = &t->tree->files;
    size_t kept = 0;
    rec_listing_sort(files);
    for (size_t i = 0; i < files->count; i++) {
        rec_entry entry = files->entries[i];
        if (is_metadata(t->tree, &entry) && !is_passed_over(t, entry.name)) {
            char *path = rec_path_join(t->tree->root, entry.name);
            *REC_APPEND(t->metadata, t->metadata_count) = rec_catalog_get(t->catalog, path);
            free(path);
        }
        if (rec_find_bookkeeping(entry.name))
            free(entry.name);
        else
            files->entries[kept++] = entry;
    }
    files->count = kept;
}

static const char *below_root(const grouping *t, const char *path)
{
    if (strcmp(t->tree->root, ".") == 0)
        return path;
    path += strlen(t->tree->root);
    return path + strspn(path, "/");
}

static rec_group *find_group(const grouping *t, const char *path)
{
    char *key = rec_dataset_key(path);
    size_t place = rec_names_find(&t->keys, rec_view_text(key));
    free(key);
    return t->by_key && place != REC_NAME_ABSENT ? t->by_key[place] : NULL;
}

/* The group that a file belongs to. If it has none yet, that is `group`, or else a new one. */
static rec_group *assign(grouping *t, const char *path, rec_group *group)
{
    char *key = rec_dataset_key(path);
    size_t known = t->keys.count;
    size_t place = rec_names_add(&t->keys, rec_view_text(key));
    free(key);
    if (place == known)
        *REC_APPEND(t->by_key, known) =
            group ? group
                  : add_group(t->groups, (rec_naming){.argument = t->tree->argument},
                              rec_set_name_for(path));
    return t->by_key[place];
}

/* A split whose filepathTemplate is not of the -of- kind has no name that a user could type. */
static void name_after_split(rec_group *group, const rec_file_list *split)
{
    group->dataset.set.is_set = false;
    group->dataset.name = rec_format("%s (split %s)", split->directory, split->split);
}

static void apply_file_list(grouping *t, rec_file_list *list)
{
    rec_group *split_group = NULL;
    for (size_t i = 0; i < list->names.count; i++) {
        char *path = rec_file_list_path(list, i);
        size_t known = t->keys.count;
        rec_group *group = assign(t, path, split_group);
        if (split_group && t->keys.count > known && !group->dataset.name)
            name_after_split(group, list);
        split_group = list->split ? group : NULL;
        rec_file_list **slot = list->split ? &group->split : &group->manifest;
        if (!*slot)
            *slot = list;
        if (*slot == list && rec_file_list_needs(list, i) &&
            !rec_listing_find(&t->tree->files, below_root(t, path)))
            add_absent(group, list, path);
        else
            free(path);
    }
}

/* Other programs write a dataset_info.json too, so a broken one counts only where TFDS looks. */
static bool is_ours_to_judge(const grouping *t, const char *path)
{
    char *directory = rec_path_directory(path);
    char *features = rec_path_join(directory, REC_TFDS_FEATURES);
    bool ours = rec_find_bookkeeping(below_root(t, path)) ||
                rec_tfds_is_version(rec_path_base(directory)) ||
                rec_listing_find(&t->tree->files, below_root(t, features));
    free(features);
    free(directory);
    return ours;
}

static void apply_metadata(grouping *t, bool manifests)
{
    for (size_t i = 0; i < t->metadata_count; i++) {
        const rec_metadata *file = t->metadata[i];
        if ((rec_find_bookkeeping(below_root(t, file->path)) != NULL) != manifests)
            continue;
        if (file->fault && is_ours_to_judge(t, file->path))
            report_fault(&t->tree->loose, file);
        for (size_t j = 0; j < file->count; j++)
            apply_file_list(t, &file->file_lists[j]);
    }
}

static bool is_numbered(const char *name)
{
    rec_part_name part;
    return rec_is_shard_name(name) ||
           (rec_part_name_parse(name, &part) && part.digits.size >= REC_PART_DIGITS &&
            *part.digits.data == '0');
}

/* Only beside numbered shards: single files may well be named `x.tfrecord` and `x.tfrecord.1`. */
static bool report_leftover(grouping *t, const char *name, const char *path)
{
    char *finished = rec_name_of_finished(name), *original = rec_name_of_original(name);
    bool partial = finished && rec_name_likeness(finished) == REC_LIKE_SHARD;
    bool copy = original && is_numbered(original) &&
                rec_name_likeness(original) == REC_LIKE_SHARD &&
                rec_listing_find(&t->tree->files, original);
    bool found = (partial || copy) && !find_group(t, path);
    if (found && partial)
        rec_dataset_add_finding(
            &t->tree->loose, REC_FINDING_UNCOMMITTED, false, path,
            "let the download finish, or remove this file",
            "this is a download that has not finished, and a glob would read it");
    else if (found)
        rec_dataset_add_finding(&t->tree->loose, REC_FINDING_MIXED_SHARDS, false, path,
                                "keep the good one under the first name, and remove the other",
                                "this is a second copy of \"%s\", and a glob would read both",
                                rec_path_base(original));
    free(original);
    free(finished);
    return found;
}

/* TFDS writes the two files together, and loads nothing without its info. */
static void require_tfds_info(grouping *t, const char *name)
{
    char *below = rec_path_directory(name),
         *directory = rec_path_join(t->tree->root, strcmp(below, ".") ? below : "");
    char *trimmed = rec_path_trim_slashes(directory), *info = rec_path_join(below, REC_TFDS_INFO);
    if (rec_tfds_is_version(rec_path_base(trimmed)) && !rec_listing_find(&t->tree->files, info)) {
        char *path = rec_path_join(t->tree->root, info);
        rec_dataset_add_finding(
            &t->tree->loose, REC_FINDING_MANIFEST_MISMATCH, false, path,
            "fetch it again; to use the shards without TFDS, name them as NAME@",
            "this file is missing, so TFDS cannot load the directory");
        free(path);
    }
    free(info);
    free(trimmed);
    free(directory);
    free(below);
}

static bool is_known_shard(const grouping *t, const rec_candidate *file)
{
    const rec_file_list *against = t->tree->against;
    return file->likeness == REC_LIKE_SHARD || rec_is_guard_name(file->path) ||
           (against && rec_file_list_find_end(against, file->path) != REC_NAME_ABSENT) ||
           find_group(t, file->path);
}

static void add_candidate(grouping *t, const rec_entry *entry)
{
    char *path = rec_path_join(t->tree->root, entry->name);
    if (strcmp(rec_path_base(path), REC_TFDS_FEATURES) == 0)
        require_tfds_info(t, entry->name);
    if (report_leftover(t, entry->name, path)) {
        free(path);
        return;
    }
    rec_candidate *file = REC_APPEND(t->candidates, t->candidate_count);
    *file = (rec_candidate){path, entry->name, &entry->info, .likeness = rec_name_likeness(path)};
    if (is_known_shard(t, file)) {
        file->role = REC_ROLE_SHARD;
        assign(t, path, NULL);
    }
}

static rec_status look_inside(void *context, size_t item, unsigned worker, rec_error *err)
{
    const grouping *t = context;
    rec_candidate *file = &t->candidates[item];
    rec_error why = {0};
    (void)worker;
    if (!rec_candidate_needs_look(file))
        return REC_OK;
    rec_status st = t->tree->read_start(t->tree->store, file->path, file->info, &file->start, &why);
    /* If it cannot be read it may be a shard, and whoever reads it will say what is wrong. */
    if (file->start.records || st == REC_DENIED || st == REC_UNREADABLE)
        file->role = REC_ROLE_SHARD;
    else if (st != REC_OK && st != REC_NOT_FOUND && st != REC_CHANGED)
        return rec_error_copy(err, &why);
    return REC_OK;
}

static rec_status assign_unlisted(grouping *t, rec_error *err)
{
    for (size_t i = 0; i < t->tree->files.count; i++)
        if (!is_passed_over(t, t->tree->files.entries[i].name))
            add_candidate(t, &t->tree->files.entries[i]);
    size_t looks = 0;
    for (size_t i = 0; i < t->candidate_count; i++)
        looks += rec_candidate_needs_look(&t->candidates[i]);
    if (looks > 0)
        REC_TRY(rec_parallel_for(t->candidate_count, (unsigned)REC_MIN(t->tree->threads, looks),
                                 look_inside, t, err));
    rec_assign_roles(t->candidates, t->candidate_count);
    for (size_t i = 0; i < t->candidate_count; i++)
        if (t->candidates[i].role == REC_ROLE_SHARD)
            assign(t, t->candidates[i].path, NULL);
    return REC_OK;
}

/* The info, features and labels of a TFDS directory are read along with its shards. */
static bool is_tfds_metadata(const grouping *t, const char *path)
{
    if (!rec_tfds_is_metadata(rec_path_base(path)))
        return false;
    char *info_path = rec_path_beside(path, REC_TFDS_INFO);
    const rec_metadata *info = rec_catalog_get(t->catalog, info_path);
    free(info_path);
    return info && info->count > 0;
}

static void deal_files(const grouping *t)
{
    rec_groups *groups = t->groups;
    for (size_t i = 0; i < t->tree->files.count; i++) {
        const rec_entry *entry = &t->tree->files.entries[i];
        char *path = rec_path_join(t->tree->root, entry->name);
        rec_group *group = find_group(t, path);
        size_t known = groups->passed_over.count;
        if (group)
            add_file(group, path, &entry->info);
        else if (!is_tfds_metadata(t, path) && rec_names_insert(&groups->passed_over, path))
            *REC_APPEND(groups->passed_over_bytes, known) =
                entry->info.kind == REC_FILE ? entry->info.size : 0;
        free(path);
    }
}

/* Spares those who look for them a listing of each folder, which on a store is a request. */
static bool has_label_files(const rec_listing *files)
{
    for (size_t i = 0; i < files->count; i++)
        if (rec_ends_with(files->entries[i].name, REC_TFDS_LABELS_SUFFIX))
            return true;
    return false;
}

static int compare_groups(const void *a, const void *b)
{
    const rec_set_name *left = &(*(rec_group *const *)a)->dataset.set;
    const rec_set_name *right = &(*(rec_group *const *)b)->dataset.set;
    int order = strcmp(left->stem, right->stem);
    if (order == 0)
        order = strcmp(left->extension, right->extension);
    return order != 0 ? order : left->is_set - right->is_set;
}

/* The first group carries the findings about the directory, so there is one even with no file. */
static void conclude(grouping *t)
{
    rec_groups *groups = t->groups;
    bool found_nothing = groups->count == t->first;
    if (found_nothing)
        add_group(groups, (rec_naming){.argument = t->tree->argument},
                  rec_set_name_single(t->tree->root));
    qsort(groups->items + t->first, groups->count - t->first, sizeof(rec_group *), compare_groups);
    rec_dataset *first = &groups->items[t->first]->dataset;
    rec_report_unchecked(first, t->metadata, t->metadata_count, t->candidates, t->candidate_count,
                         found_nothing);
    rec_dataset_move_findings(first, &t->tree->loose);
    bool labelled = has_label_files(&t->tree->files);
    for (size_t i = t->first; i < groups->count; i++) {
        rec_dataset *dataset = &groups->items[i]->dataset;
        dataset->root = rec_strdup(t->tree->root);
        dataset->no_label_files = !labelled;
        for (size_t j = 0; j < dataset->count; j++)
            dataset->files[j].name = below_root(t, dataset->files[j].path);
    }
}

rec_status rec_group_tree(rec_groups *groups, rec_tree *tree, const rec_catalog *catalog,
                          rec_error *err)
{
    grouping t = {.tree = tree, .groups = groups, .first = groups->count, .catalog = catalog};
    set_metadata_apart(&t);
    /* Splits come first, since they may join files whose names do not. */
    apply_metadata(&t, false);
    apply_metadata(&t, true);
    rec_status st = assign_unlisted(&t, err);
    if (st == REC_OK) {
        deal_files(&t);
        conclude(&t);
    }
    for (size_t i = 0; i < t.candidate_count; i++)
        free(t.candidates[i].path);
    free(t.candidates);
    free(t.metadata);
    free(t.by_key);
    rec_names_free(&t.keys);
    rec_names_free(&t.unfinished);
    return st;
}

void rec_groups_free(rec_groups *groups)
{
    for (size_t i = 0; i < groups->count; i++) {
        rec_group *group = groups->items[i];
        rec_dataset_free(&group->dataset);
        rec_strings_free(&group->absent);
        free(group->guard);
        free(group->other_generation);
        free(group);
    }
    free(groups->items);
    rec_names_free(&groups->passed_over);
    free(groups->passed_over_bytes);
}
