/* Finds every dataset below a directory, from one listing of it. */
#include "base/alloc.h"
#include "dataset/leftover.h"
#include "dataset/shard_name.h"
#include "dataset/unchecked.h"
#include "store/path.h"
#include "tfds/info.h"

#include <fnmatch.h>
#include <stdlib.h>

typedef struct {
    rec_search *search;
    char *root;
    rec_listing files;    /* named relative to the root, with nothing from _rec/ */
    rec_strings metadata; /* paths of TFDS infos and manifests */
    rec_names keys;
    rec_draft **drafts; /* in the order of the keys */
    rec_finding *loose; /* findings that belong to no one dataset */
    size_t loose_count;
    rec_names unfinished;
    rec_candidate *candidates; /* the files that are not hidden, unfinished or left over */
    size_t candidate_count;
} tree;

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

static bool is_passed_over(tree *t, const char *name)
{
    if (is_hidden(name))
        return true;
    size_t size = unfinished_part(name), known = t->unfinished.count;
    if (size > 0 && rec_names_add(&t->unfinished, rec_view_of(name, size)) == known) {
        char *path = rec_path_join(t->root, (const char *)t->unfinished.items[known].data);
        rec_finding *finding = REC_APPEND(t->loose, t->loose_count);
        rec_finding_init(finding, REC_FINDING_UNCOMMITTED, path,
                         "another program has not finished writing here, so it was left out");
        finding->warning = true;
        free(path);
    }
    return size > 0;
}

static void add_entry(tree *t, const char *below, const rec_entry *entry)
{
    char *name = rec_path_join(below, entry->name);
    const char *bookkeeping = rec_find_bookkeeping(name);
    const char *base = rec_path_base(name);
    bool is_metadata = strcmp(base, REC_TFDS_INFO) == 0;
    if (bookkeeping)
        is_metadata = base == bookkeeping + sizeof REC_BOOKKEEPING &&
                      rec_ends_with(base, ".json") && !t->search->against;
    if (entry->info.kind == REC_FILE && is_metadata && !is_passed_over(t, name))
        rec_strings_take(&t->metadata, rec_path_join(t->root, name));
    if (bookkeeping)
        free(name);
    else
        *REC_APPEND(t->files.entries, t->files.count) = (rec_entry){name, entry->info};
}

/* Lists all below a directory. If part of it is closed to us, leaves its subdirectories to do. */
static rec_status list_directory(tree *t, const char *below, rec_strings *pending, rec_error *err)
{
    rec_store *store = t->search->store;
    char *path = below[0] != '\0' ? rec_path_join(t->root, below) : rec_strdup(t->root);
    rec_listing listing = {0};
    rec_error why = {0};
    rec_status st = rec_store_list(store, path, "", true, &listing, &why);
    if (st == REC_DENIED && !rec_path_is_url(path)) {
        rec_error_clear(&why);
        st = rec_store_list(store, path, "", false, &listing, &why);
    }
    for (size_t i = 0; st == REC_OK && i < listing.count; i++) {
        if (listing.entries[i].info.kind == REC_DIRECTORY)
            rec_strings_take(pending, rec_path_join(below, listing.entries[i].name));
        else
            add_entry(t, below, &listing.entries[i]);
    }
    const char *base = rec_path_base(below);
    if (st == REC_DENIED && strcmp(base, REC_BOOKKEEPING) == 0) {
        rec_finding *finding = REC_APPEND(t->loose, t->loose_count);
        rec_finding_init(finding, REC_FINDING_UNREADABLE, path, "%s", why.message);
        rec_finding_hint(finding, "without the manifests, a shard that was swapped or cut between "
                                  "records passes");
        finding->warning = true;
    }
    if (st == REC_DENIED && (rec_find_bookkeeping(below) || strcmp(base, "lost+found") == 0))
        st = REC_OK;
    rec_listing_free(&listing);
    free(path);
    return st == REC_OK ? st : rec_error_copy(err, &why);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const rec_entry *)a)->name, ((const rec_entry *)b)->name);
}

static rec_status list_tree(tree *t, rec_error *err)
{
    rec_strings pending = {0};
    rec_status st = REC_OK;
    rec_strings_add(&pending, "");
    for (size_t i = 0; st == REC_OK && i < pending.count; i++)
        st = list_directory(t, pending.items[i], &pending, err);
    if (pending.count > 1 && t->files.count > 1)
        qsort(t->files.entries, t->files.count, sizeof *t->files.entries, compare_entries);
    rec_strings_free(&pending);
    return st;
}

static const char *below_root(const tree *t, const char *path)
{
    if (strcmp(t->root, ".") == 0)
        return path;
    path += strlen(t->root);
    return path + strspn(path, "/");
}

static rec_draft *find_draft(const tree *t, const char *path)
{
    char *key = rec_draft_key(path);
    size_t place = rec_names_find(&t->keys, rec_view_text(key));
    free(key);
    return t->drafts && place != REC_NAME_ABSENT ? t->drafts[place] : NULL;
}

/* The draft that a file belongs to. If it has none yet, that is `draft`, or else a new one. */
static rec_draft *assign(tree *t, const char *path, rec_draft *draft)
{
    char *key = rec_draft_key(path);
    size_t known = t->keys.count;
    size_t place = rec_names_add(&t->keys, rec_view_text(key));
    free(key);
    if (place == known) {
        t->drafts = rec_grow(t->drafts, known, sizeof(rec_draft *));
        t->drafts[place] = draft ? draft : rec_search_add_draft_for(t->search, path);
    }
    return t->drafts[place];
}

/* A split whose filepathTemplate is not of the -of- kind has no name that a user could type. */
static void name_after_split(rec_draft *draft, const rec_file_list *split)
{
    draft->dataset.set.is_set = false;
    draft->dataset.name = rec_format("%s (split %s)", split->directory, split->split);
}

static void apply_file_list(tree *t, rec_file_list *file_list)
{
    rec_draft *split_draft = NULL;
    for (size_t i = 0; i < file_list->names.count; i++) {
        char *path = rec_file_list_path(file_list, i);
        size_t known = t->keys.count;
        rec_draft *draft = assign(t, path, split_draft);
        if (split_draft && t->keys.count > known && !draft->dataset.name)
            name_after_split(draft, file_list);
        split_draft = file_list->split ? draft : NULL;
        rec_file_list **slot = file_list->split ? &draft->split : &draft->manifest;
        if (!*slot)
            *slot = file_list;
        if (*slot == file_list && rec_file_list_needs(file_list, i) &&
            !rec_listing_find(&t->files, below_root(t, path)))
            rec_draft_add_absent(draft, file_list, path);
        else
            free(path);
    }
}

/* Other programs write a dataset_info.json too, so a broken one counts only where TFDS looks. */
static bool is_ours_to_judge(const tree *t, const char *path)
{
    char *directory = rec_path_directory(path);
    char *features = rec_path_join(directory, REC_TFDS_FEATURES);
    bool ours = rec_find_bookkeeping(below_root(t, path)) ||
                rec_tfds_is_version(rec_path_base(directory)) ||
                rec_listing_find(&t->files, below_root(t, features));
    free(features);
    free(directory);
    return ours;
}

static void apply_metadata(tree *t, bool manifests)
{
    for (size_t i = 0; i < t->metadata.count; i++) {
        const rec_metadata *file = rec_catalog_get(t->search->catalog, t->metadata.items[i]);
        if ((rec_find_bookkeeping(below_root(t, file->path)) != NULL) != manifests)
            continue;
        if (file->fault && is_ours_to_judge(t, file->path))
            *REC_APPEND(t->loose, t->loose_count) = *file->fault;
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
static bool report_leftover(tree *t, const char *name, const char *path)
{
    char *finished = rec_name_of_finished(name), *original = rec_name_of_original(name);
    bool partial = finished && rec_name_likeness(finished) == REC_LIKE_SHARD;
    bool copy = original && is_numbered(original) &&
                rec_name_likeness(original) == REC_LIKE_SHARD &&
                rec_listing_find(&t->files, original);
    bool found = (partial || copy) && !find_draft(t, path);
    rec_finding *finding = found ? REC_APPEND(t->loose, t->loose_count) : NULL;
    if (found && partial) {
        rec_finding_init(finding, REC_FINDING_UNCOMMITTED, path,
                         "this is a download that has not finished, and a glob would read it");
        rec_finding_hint(finding, "let the download finish, or remove this file");
    } else if (found) {
        rec_finding_init(finding, REC_FINDING_MIXED_SHARDS, path,
                         "this is a second copy of \"%s\", and a glob would read both",
                         rec_path_base(original));
        rec_finding_hint(finding, "keep the good one under the first name, and remove the other");
    }
    free(original);
    free(finished);
    return found;
}

/* TFDS writes the two files together, and loads nothing without its info. */
static void require_tfds_info(tree *t, const char *name)
{
    char *below = rec_path_directory(name),
         *directory = rec_path_join(t->root, strcmp(below, ".") ? below : "");
    char *trimmed = rec_path_trim_slashes(directory), *info = rec_path_join(below, REC_TFDS_INFO);
    if (rec_tfds_is_version(rec_path_base(trimmed)) && !rec_listing_find(&t->files, info)) {
        char *path = rec_path_join(t->root, info);
        rec_finding *finding = REC_APPEND(t->loose, t->loose_count);
        rec_finding_init(finding, REC_FINDING_MANIFEST_MISMATCH, path,
                         "this file is missing, so TFDS cannot load the directory");
        rec_finding_hint(finding,
                         "fetch it again; to use the shards without TFDS, name them as NAME@");
        free(path);
    }
    free(info);
    free(trimmed);
    free(directory);
    free(below);
}

static bool is_known_shard(const tree *t, const rec_candidate *file)
{
    const rec_search *search = t->search;
    return file->likeness == REC_LIKE_SHARD || strstr(rec_path_base(file->path), REC_GUARD_INFIX) ||
           (search->against && rec_search_find_against(search, file->path) != REC_NAME_ABSENT) ||
           find_draft(t, file->path);
}

static void add_candidate(tree *t, const rec_entry *entry)
{
    char *path = rec_path_join(t->root, entry->name);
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

static rec_status assign_unlisted(tree *t, rec_error *err)
{
    for (size_t i = 0; i < t->files.count; i++)
        if (!is_passed_over(t, t->files.entries[i].name))
            add_candidate(t, &t->files.entries[i]);
    REC_TRY(rec_assign_roles(t->search->store, t->candidates, t->candidate_count,
                             t->search->threads, err));
    for (size_t i = 0; i < t->candidate_count; i++)
        if (t->candidates[i].role == REC_ROLE_SHARD)
            assign(t, t->candidates[i].path, NULL);
    return REC_OK;
}

/* The info, features and labels of a TFDS directory are read along with its shards. */
static bool is_tfds_metadata(const tree *t, const char *path)
{
    if (!rec_tfds_is_metadata(rec_path_base(path)))
        return false;
    char *info_path = rec_path_beside(path, REC_TFDS_INFO);
    const rec_metadata *info = rec_catalog_get(t->search->catalog, info_path);
    free(info_path);
    return info && info->count > 0;
}

static void deal_files(const tree *t)
{
    rec_search *search = t->search;
    for (size_t i = 0; i < t->files.count; i++) {
        const rec_entry *entry = &t->files.entries[i];
        char *path = rec_path_join(t->root, entry->name);
        rec_draft *draft = find_draft(t, path);
        if (draft) {
            rec_draft_add_file(draft, path, &entry->info);
            continue;
        }
        if (!is_tfds_metadata(t, path))
            rec_search_pass_over(search, path, entry->info.kind == REC_FILE ? entry->info.size : 0);
        free(path);
    }
}

static void report_unchecked(const tree *t, rec_draft *draft, bool found_nothing)
{
    rec_unchecked report = {.draft = draft};
    for (size_t i = 0; i < t->metadata.count; i++)
        rec_unchecked_add_info(&report, rec_catalog_get(t->search->catalog, t->metadata.items[i]));
    rec_unchecked_add_files(&report, t->candidates, t->candidate_count);
    if (found_nothing)
        rec_unchecked_explain_absence(&report, t->candidates, t->candidate_count);
    rec_unchecked_free(&report);
}

static int compare_drafts(const void *a, const void *b)
{
    const rec_set_name *left = &(*(rec_draft *const *)a)->dataset.set;
    const rec_set_name *right = &(*(rec_draft *const *)b)->dataset.set;
    int order = strcmp(left->stem, right->stem);
    if (order == 0)
        order = strcmp(left->extension, right->extension);
    return order != 0 ? order : left->is_set - right->is_set;
}

static void conclude(tree *t, size_t first)
{
    rec_search *search = t->search;
    bool found_nothing = search->count == first;
    if (found_nothing)
        rec_search_add_draft(
            search, (rec_set_name){.stem = rec_strdup(t->root), .extension = rec_strdup("")});
    qsort(search->drafts + first, search->count - first, sizeof(rec_draft *), compare_drafts);
    report_unchecked(t, search->drafts[first], found_nothing);
    for (size_t i = 0; i < t->loose_count; i++)
        *rec_draft_add_finding(search->drafts[first]) = t->loose[i];
    for (size_t i = first; i < search->count; i++) {
        rec_dataset *dataset = &search->drafts[i]->dataset;
        dataset->root = rec_strdup(t->root);
        for (size_t j = 0; j < dataset->count; j++)
            dataset->files[j].name = below_root(t, dataset->files[j].path);
    }
    if (search->options->searched)
        search->options->searched(search->options->context, t->root, &t->files);
}

static rec_status search_listed(tree *t, rec_error *err)
{
    rec_search *search = t->search;
    size_t first = search->count;
    REC_TRY(
        rec_catalog_load(search->catalog, search->store, &t->metadata, true, search->threads, err));
    /* Splits come first, since they may join files whose names do not. */
    apply_metadata(t, false);
    apply_metadata(t, true);
    REC_TRY(assign_unlisted(t, err));
    deal_files(t);
    conclude(t, first);
    return REC_OK;
}

rec_status rec_search_tree(rec_search *search, const char *directory, bool *found, rec_error *err)
{
    while (rec_starts_with(directory, "./") && directory[1 + strspn(directory + 1, "/")] != '\0')
        directory += 1 + strspn(directory + 1, "/");
    tree t = {.search = search, .root = rec_path_trim_slashes(directory)};
    rec_status st = list_tree(&t, err);
    *found = !rec_path_is_url(directory) || t.files.count > 0 || t.metadata.count > 0;
    if (st == REC_OK && *found)
        st = search_listed(&t, err);
    rec_names_free(&t.unfinished);
    for (size_t i = 0; i < t.candidate_count; i++)
        free(t.candidates[i].path);
    free(t.candidates);
    free(t.loose);
    free(t.drafts);
    rec_names_free(&t.keys);
    rec_strings_free(&t.metadata);
    rec_listing_free(&t.files);
    free(t.root);
    return st;
}
