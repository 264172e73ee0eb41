#include "dataset/side_files.h"

#include "base/alloc.h"
#include "dataset/label_files.h"
#include "dataset/neighbours.h"
#include "store/path.h"
#include "tfds/info.h"

#include <inttypes.h>
#include <stdlib.h>

char *rec_dataset_manifest_folder(const rec_dataset *dataset)
{
    /* A manifest that was named with --against may lie anywhere, so the files must tell. */
    for (const rec_input *file = dataset->files; file < dataset->files + dataset->count; file++) {
        if (!file->expected || !rec_ends_with(file->path, file->expected->name))
            continue;
        size_t size = strlen(file->path) - strlen(file->expected->name);
        return size == 0 ? rec_strdup(".") : rec_strndup(file->path, size - (size > 1));
    }
    return NULL;
}

/* Of at most the first `limit` bytes. `*has_more` says that there are others. */
static rec_status measure_start(rec_store *store, const char *path, uint64_t limit,
                                rec_side_entry *entry, bool *has_more, rec_error *err)
{
    rec_file_info info;
    /* A pipe or a device may never end. */
    if (!rec_path_is_url(path) && rec_store_stat(store, path, &info, &(rec_error){0}) == REC_OK &&
        info.kind != REC_FILE)
        return rec_fail(err, REC_UNREADABLE, "\"%s\" is not a regular file", path);
    rec_source *source;
    REC_TRY(rec_store_open(store, path, &(rec_read_options){.inflates = true}, &source, err));
    rec_hasher *hasher = rec_hasher_new();
    rec_view bytes;
    rec_status status = REC_OK;
    entry->size = 0;
    *has_more = false;
    while (!*has_more && (status = rec_source_next(source, &bytes, err)) == REC_OK &&
           bytes.size > 0) {
        *has_more = bytes.size > limit - entry->size;
        bytes.size = REC_MIN(bytes.size, limit - entry->size);
        rec_hasher_add(hasher, bytes);
        entry->size += bytes.size;
    }
    entry->hash = rec_hasher_end(hasher);
    rec_source_free(source);
    return status;
}

rec_status rec_side_file_measure(rec_store *store, const char *path, rec_side_entry *entry,
                                 rec_error *err)
{
    bool has_more;
    return measure_start(store, path, UINT64_MAX, entry, &has_more, err);
}

bool rec_label_file_has_grown(rec_store *store, const char *path, const rec_side_entry *covered)
{
    rec_side_entry start;
    bool has_more;
    return rec_ends_with(path, REC_TFDS_LABELS_SUFFIX) &&
           measure_start(store, path, covered->size, &start, &has_more, &(rec_error){0}) ==
               REC_OK &&
           has_more && rec_side_entries_match(&start, covered);
}

static bool neighbour_covers(rec_store *store, const char *path, const rec_side_entry *found)
{
    char *folder = rec_path_directory(path);
    rec_neighbour_search search = {folder, ".", .own = &(rec_names){0}};
    rec_neighbours all = {0};
    bool covers = false;
    /* TFDS takes the number of classes from features.json. */
    bool plain =
        rec_neighbours_find(store, &search, &all, &(rec_error){0}) == REC_OK && !all.in_tfds;
    for (size_t i = 0; plain && !covers && i < all.count; i++) {
        const rec_side_entry *entry =
            rec_manifest_side_file(&all.items[i].covers, rec_path_base(path));
        covers = entry && rec_side_entries_match(entry, found);
    }
    rec_neighbours_free(&all);
    free(folder);
    return covers;
}

static void advise(rec_finding *finding, const char *path, bool exists)
{
    char *folder = rec_path_directory(path);
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, folder);
    if (exists)
        rec_finding_hint(finding,
                         "it says what the records mean, so fetch it again; if it was edited on "
                         "purpose, run: rec-verify --accept-edits %s",
                         rec_buf_text(&word));
    else
        rec_finding_hint(finding, "it says what the records mean, so fetch it again; rec-repair "
                                  "makes label files and features.json from the manifest");
    rec_buf_free(&word);
    free(folder);
}

/* Fills the finding if a commit that may have taken or replaced the file is under way. */
static bool is_under_guard(rec_store *store, const char *path, rec_finding *finding)
{
    char *guards[] = {rec_format("%s" REC_GUARD_INFIX, path),
                      rec_path_beside(path, REC_TFDS_INFO REC_GUARD_INFIX)};
    bool found = false;
    for (size_t i = 0; i < REC_COUNT(guards); i++) {
        if (!found && rec_store_exists(store, guards[i], &found, &(rec_error){0}) == REC_OK &&
            found)
            rec_describe_side_guard(guards[i], finding);
        free(guards[i]);
    }
    return found;
}

/* Sets `*sound`, or else fills the finding. */
static rec_status check_file(rec_store *store, const char *path, const rec_side_entry *listed,
                             const char *manifest, bool *sound, rec_finding *finding,
                             rec_error *err)
{
    rec_side_entry found = {0};
    rec_error why = {0};
    rec_status status = rec_side_file_measure(store, path, &found, &why);
    *sound =
        status == REC_OK &&
        (rec_side_entries_match(&found, listed) ||
         (rec_label_file_has_grown(store, path, listed) && neighbour_covers(store, path, &found)));
    if (*sound || is_under_guard(store, path, finding))
        return REC_OK;
    if (status == REC_DENIED || status == REC_UNREADABLE) {
        rec_finding_init(finding, REC_FINDING_UNREADABLE, path, "%s", why.message);
        return REC_OK;
    }
    if (status == REC_NOT_FOUND)
        rec_finding_init(finding, REC_FINDING_MISSING_FILE, path,
                         "this file is missing, though \"%s\" lists it", manifest);
    else if (status != REC_OK)
        return rec_error_copy(err, &why);
    else if (found.size != listed->size)
        rec_finding_init(finding, REC_FINDING_CHANGED, path,
                         "it has %" PRIu64 " bytes, but \"%s\" says %" PRIu64, found.size, manifest,
                         listed->size);
    else
        rec_finding_init(finding, REC_FINDING_CHANGED, path,
                         "its content is not what \"%s\" records", manifest);
    advise(finding, path, status == REC_OK);
    return REC_OK;
}

static bool is_new(rec_names *seen, const char *path, const rec_side_entry *listed)
{
    char *key = rec_format("%s %s", rec_hash128_text(listed->hash).text, path);
    bool added = rec_names_insert(seen, key);
    free(key);
    return added;
}

rec_status rec_side_files_check(rec_store *store, const rec_dataset *dataset, rec_names *seen,
                                rec_side_finding_fn *report, void *context, rec_error *err)
{
    const rec_manifest *manifest = dataset->described_by;
    char *folder = manifest ? rec_dataset_manifest_folder(dataset) : NULL;
    rec_status status = REC_OK;
    for (size_t i = 0; folder && status == REC_OK && i < manifest->side_count; i++) {
        const rec_side_entry *listed = &manifest->side_files[i];
        char *path = rec_path_join(folder, listed->name);
        rec_finding finding;
        bool sound = true;
        if (is_new(seen, path, listed))
            status = check_file(store, path, listed, dataset->manifest_path, &sound, &finding, err);
        if (status == REC_OK && !sound)
            report(context, &finding);
        free(path);
    }
    free(folder);
    return status;
}

static void keep_first(void *first, const rec_finding *finding)
{
    rec_fail_finding(first, finding);
}

rec_status rec_side_files_require(rec_store *store, const rec_datasets *datasets, rec_error *err)
{
    rec_names seen = {0};
    rec_error first = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && first.status == REC_OK && i < datasets->count; i++)
        status = rec_side_files_check(store, &datasets->items[i], &seen, keep_first, &first, err);
    rec_names_free(&seen);
    return status == REC_OK ? rec_error_copy(err, &first) : status;
}
