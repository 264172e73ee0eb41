/* Finds what the names and sizes in a draft show to be wrong, and links it to its manifest. */
#include "base/alloc.h"
#include "dataset/missing.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

static void report_guard(rec_draft *draft)
{
    rec_finding *finding = rec_draft_add_finding(draft);
    rec_finding_init(finding, REC_FINDING_UNCOMMITTED, draft->guard,
                     "a commit of this set is in progress or was interrupted, so its shards may "
                     "be incomplete");
    rec_finding_hint(finding,
                     "wait for the writer; if it is dead, run `rec-job list` on this directory");
}

static int compare_indexes(const void *a, const void *b)
{
    uint64_t left = *(const uint64_t *)a, right = *(const uint64_t *)b;
    return (left > right) - (left < right);
}

/* A sibling of the dataset's first file, padded as that is. */
static char *sibling_path(const void *context, uint64_t index)
{
    const rec_dataset *dataset = context;
    const char *number = dataset->files[0].path + strlen(dataset->set.stem) + 1;
    int digits = (int)strspn(number, "0123456789");
    return rec_format("%s-%0*" PRIu64 "%s", dataset->set.stem, number[0] == '0' ? digits : 1, index,
                      number + digits);
}

static void check_gaps(const rec_search *search, rec_draft *draft, uint64_t *indexes)
{
    const rec_dataset *dataset = &draft->dataset;
    rec_missing missing = rec_missing_start(search, draft, NULL);
    qsort(indexes, dataset->count, sizeof *indexes, compare_indexes);
    uint64_t first = indexes[dataset->count - 1] == dataset->set.count; /* counted from 1 */
    uint64_t next = first;
    for (size_t i = 0; i < dataset->count; i++) {
        if (indexes[i] >= next)
            rec_missing_add_range(&missing, sibling_path, dataset, next, indexes[i]);
        next = REC_MAX(next, indexes[i] + 1);
    }
    rec_missing_add_range(&missing, sibling_path, dataset, next, dataset->set.count + first);
    rec_missing_finish(&missing);
}

static void report_mixed(rec_draft *draft, const char *one, const char *other, bool warning)
{
    rec_finding *finding = rec_draft_add_finding(draft);
    rec_finding_init(finding, REC_FINDING_MIXED_SHARDS, other,
                     "this and \"%s\" are of different generations of one set, and a glob would "
                     "read both",
                     rec_path_base(one));
    finding->warning = warning;
    rec_finding_hint(finding, "remove the stale shards%s",
                     warning ? "" : ", or pick one generation as NAME@COUNT");
}

/* Where a manifest or TFDS tells which files are stale, each of them gets a finding. */
static void report_generations(rec_draft *draft, const char *other)
{
    const rec_dataset *dataset = &draft->dataset;
    const rec_file_list *file_list = draft->manifest ? draft->manifest : draft->split;
    const char *listed = NULL;
    for (size_t i = 0; file_list && !listed && i < dataset->count; i++)
        if (rec_file_list_find(file_list, dataset->files[i].path) != REC_NAME_ABSENT)
            listed = dataset->files[i].path;
    size_t known = dataset->finding_count;
    for (size_t i = 0; listed && i < dataset->count; i++)
        if (rec_file_list_find(file_list, dataset->files[i].path) == REC_NAME_ABSENT)
            report_mixed(draft, listed, dataset->files[i].path, false);
    if (dataset->finding_count == known)
        report_mixed(draft, dataset->files[0].path, other, false);
}

/* Gives each file's index. Returns a file of another generation than the first, or NULL. */
static const char *read_indexes(const rec_dataset *dataset, uint64_t *indexes)
{
    const char *first = dataset->files[0].path, *other = NULL;
    const char *zero = NULL, *last = NULL;
    for (size_t i = 0; i < dataset->count && !other; i++) {
        const char *path = dataset->files[i].path;
        rec_set_name set = {0};
        if (!rec_shard_name_parse(path, &set, &indexes[i]) ||
            strcmp(strstr(path + strlen(set.stem), "-of-"),
                   strstr(first + strlen(dataset->set.stem), "-of-")) != 0)
            other = path;
        zero = indexes[i] == 0 ? path : zero;
        last = indexes[i] == set.count ? path : last;
        rec_set_name_free(&set);
    }
    return other ? other : zero ? last : NULL;
}

/* Takes the count and the extension from the shards, or else from those that should be there. */
static void settle_set_name(rec_draft *draft)
{
    rec_dataset *dataset = &draft->dataset;
    const char *model = dataset->count > 0        ? dataset->files[0].path
                        : draft->absent.count > 0 ? draft->absent.items[0]
                                                  : NULL;
    rec_set_name set;
    uint64_t index;
    if (dataset->set.is_set && model && rec_shard_name_parse(model, &set, &index)) {
        rec_set_name_free(&dataset->set);
        dataset->set = set;
    }
    if (!dataset->name)
        dataset->name = rec_set_name_text(&dataset->set);
}

/* Returns false if the shards are of several generations. */
static bool check_numbering(const rec_search *search, rec_draft *draft)
{
    rec_dataset *dataset = &draft->dataset;
    if (!dataset->set.is_set || dataset->count == 0)
        return true;
    uint64_t *indexes = rec_alloc(dataset->count, sizeof *indexes);
    const char *other = read_indexes(dataset, indexes);
    if (other)
        report_generations(draft, other);
    else if (draft->other_generation)
        report_mixed(draft, dataset->files[0].path, draft->other_generation, true);
    if (!other && !dataset->partial && !draft->split && draft->absent.count == 0)
        check_gaps(search, draft, indexes);
    free(indexes);
    return !other;
}

static void check_absent(const rec_search *search, rec_draft *draft)
{
    rec_missing missing = rec_missing_start(search, draft, draft->absent_from);
    rec_strings_sort_unique(&draft->absent);
    for (size_t i = 0; i < draft->absent.count; i++)
        rec_missing_add(&missing, draft->absent.items[i]);
    rec_missing_finish(&missing);
}

static void report_unlisted(rec_draft *draft, const rec_input *file, const rec_file_list *file_list)
{
    rec_finding *finding = rec_draft_add_finding(draft);
    rec_finding_init(finding, REC_FINDING_MANIFEST_MISMATCH, file->path,
                     "\"%s\" does not list this file", file_list->path);
    rec_finding_hint(finding, "one of the two is left from another generation; remove it");
}

static void expect(rec_draft *draft, rec_input *file, const rec_file_list *file_list, size_t place)
{
    file->expected = &file_list->manifest.shards[place];
    if (!draft->dataset.manifest_path)
        draft->dataset.manifest_path = rec_strdup(file_list->path);
    if (file->info.kind != REC_FILE || file->info.size == file->expected->size)
        return;
    rec_finding *finding = rec_draft_add_finding(draft);
    rec_finding_init(finding, REC_FINDING_MANIFEST_MISMATCH, file->path,
                     "it has %" PRIu64 " bytes, but the manifest says %" PRIu64, file->info.size,
                     file->expected->size);
    rec_finding_hint(finding, "fetch it again; if it was changed on purpose, remove \"%s\"",
                     file_list->path);
}

static void link_file_list(rec_draft *draft, rec_file_list *file_list, bool report)
{
    rec_dataset *dataset = &draft->dataset;
    size_t linked = 0;
    for (size_t i = 0; i < dataset->count; i++) {
        rec_input *file = &dataset->files[i];
        size_t place = rec_file_list_find(file_list, file->path);
        linked += place != REC_NAME_ABSENT;
        if (place == REC_NAME_ABSENT) {
            if (report)
                report_unlisted(draft, file, file_list);
        } else if (file_list->split) {
            file->tfds_records = file_list->lengths[place];
        } else {
            expect(draft, file, file_list, place);
        }
    }
    if (file_list->split) {
        dataset->tfds_directory = rec_strdup(file_list->directory);
        dataset->tfds_split = rec_strdup(file_list->split);
        return;
    }
    if (!dataset->partial && linked == dataset->count &&
        linked + draft->absent.count == file_list->names.count)
        dataset->manifest = &file_list->manifest;
    if (!dataset->manifest_path)
        dataset->manifest_path = rec_strdup(file_list->path);
}

static void check_draft(const rec_search *search, rec_draft *draft)
{
    settle_set_name(draft);
    if (draft->guard) {
        report_guard(draft);
        return;
    }
    bool one_generation = check_numbering(search, draft);
    check_absent(search, draft);
    if (draft->manifest)
        link_file_list(draft, draft->manifest, one_generation);
    if (draft->split)
        link_file_list(draft, draft->split, one_generation);
}

static void link_against(rec_search *search, rec_draft *draft, const char **users,
                         rec_names *accounted)
{
    rec_dataset *dataset = &draft->dataset;
    bool gaps_known = dataset->partial;
    for (size_t i = 0; i < dataset->finding_count; i++)
        gaps_known |= dataset->findings[i].id == REC_FINDING_MISSING_SHARD;
    for (size_t i = 0; i < dataset->count; i++) {
        rec_input *file = &dataset->files[i];
        size_t place = rec_search_find_against(search, file->path);
        if (place == REC_NAME_ABSENT || (users[place] && strcmp(users[place], file->path) != 0)) {
            report_unlisted(draft, file, search->against);
            continue;
        }
        users[place] = file->path;
        expect(draft, file, search->against, place);
        if (gaps_known) {
            char *key = rec_draft_key(file->expected->name);
            rec_names_add(accounted, rec_view_text(key));
            free(key);
        }
    }
}

/* One manifest may cover many datasets, so it is compared with all of them together. */
static void check_against(rec_search *search)
{
    const rec_manifest *manifest = &search->against->manifest;
    const char **users = rec_alloc(manifest->count + 1, sizeof *users);
    rec_names accounted = {0}; /* sets whose gaps are intended, or already reported */
    for (size_t i = 0; i < search->count; i++)
        link_against(search, search->drafts[i], users, &accounted);
    rec_missing missing =
        rec_missing_start(search, search->drafts[search->count - 1], search->against->path);
    for (size_t i = 0; i < manifest->count; i++) {
        char *key = rec_draft_key(manifest->shards[i].name);
        if (!users[i] && rec_names_find(&accounted, rec_view_text(key)) == REC_NAME_ABSENT)
            rec_missing_add(&missing, manifest->shards[i].name);
        free(key);
    }
    rec_missing_finish(&missing);
    rec_names_free(&accounted);
    free(users);
}

void rec_search_check(rec_search *search)
{
    for (size_t i = 0; i < search->count; i++)
        check_draft(search, search->drafts[i]);
    if (search->against && search->count > 0)
        check_against(search);
}
