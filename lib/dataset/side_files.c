#include "dataset/side_files.h"

#include "base/alloc.h"
#include "store/path.h"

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

rec_status rec_side_file_measure(rec_store *store, const char *path, rec_side_entry *entry,
                                 rec_error *err)
{
    rec_source *source;
    REC_TRY(rec_store_open(store, path, &(rec_read_options){.inflates = true}, &source, err));
    rec_hasher *hasher = rec_hasher_new();
    rec_view bytes;
    rec_status status;
    entry->size = 0;
    while ((status = rec_source_next(source, &bytes, err)) == REC_OK && bytes.size > 0) {
        rec_hasher_add(hasher, bytes);
        entry->size += bytes.size;
    }
    entry->hash = rec_hasher_end(hasher);
    rec_source_free(source);
    return status;
}

/* Sets `*sound`, or else fills the finding. */
static rec_status check_file(rec_store *store, const char *path, const rec_side_entry *listed,
                             const char *manifest, bool *sound, rec_finding *finding,
                             rec_error *err)
{
    rec_side_entry found = {0};
    rec_error why = {0};
    rec_status status = rec_side_file_measure(store, path, &found, &why);
    *sound = status == REC_OK && rec_side_entries_match(&found, listed);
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
    rec_finding_hint(finding,
                     "it says what the records mean, so fetch it again; if it was changed on "
                     "purpose, remove the manifests that list it");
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
