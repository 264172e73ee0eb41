#include "dataset/check.h"

#include "base/alloc.h"
#include "dataset/glob.h"
#include "dataset/side_files.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>

/* Missing files that get a finding each, unless the caller asks for more. */
#define LEAST_NAMED 50
/* More than a compressed stream of nothing takes: by itself, and with a file name in its header. */
#define MOST_EMPTY_BYTES 32
#define MOST_EMPTY_GZIP_BYTES 320
/* Hadoop's checksum file has a header of this size, and more only if there is data. */
#define EMPTY_CRC_BYTES 8

typedef struct {
    const rec_groups *groups;
    const rec_file_list *against;
    rec_folders *folders;
    const rec_find_options *options;
    rec_names directories; /* in which _SUCCESS was looked for */
    bool *has_marker;      /* in the order of those */
} checker;

/* Files that a group lacks. The first get a finding each, and one more finding counts the rest. */
typedef struct {
    rec_group *group;
    const char *listed_in; /* or NULL, if only the numbering calls for them */
    const char *hint;      /* or NULL for the usual one */
    bool warning;
    uint64_t named, count;
} missing_files;

static missing_files missing_start(const checker *self, rec_group *group, const char *listed_in)
{
    return (missing_files){.group = group,
                           .listed_in = listed_in,
                           .named = REC_MAX(self->options->missing_named, LEAST_NAMED)};
}

static const char *hint_for(const missing_files *missing)
{
    if (missing->group->origin.named_on_web)
        return "name them all, or a set as NAME@COUNT; to use only some, name one in each run";
    if (missing->hint)
        return missing->hint;
    if (!missing->listed_in)
        return "fetch it again; to use only the others, give a quoted glob that would not match it";
    if (missing->group->dataset.count > 0)
        return "fetch it again";
    return "fetch it again; if the dataset was removed on purpose, remove the file that lists it "
           "too";
}

static void missing_add(missing_files *missing, const char *path)
{
    if (++missing->count > missing->named)
        return;
    char *detail = missing->group->origin.named_on_web ? rec_strdup(" from those that were named")
                   : missing->listed_in ? rec_format(", though \"%s\" lists it", missing->listed_in)
                                        : rec_strdup("");
    rec_dataset_add_finding(&missing->group->dataset, REC_FINDING_MISSING_SHARD, missing->warning,
                            path, hint_for(missing), "this shard is missing%s", detail);
    free(detail);
}

/* Adds the numbers below `to`, but for those that the group's glob would not have matched. */
static void missing_add_range(missing_files *missing, char *(*path_of)(const void *, uint64_t),
                              const void *model, uint64_t from, uint64_t to)
{
    rec_group *group = missing->group;
    for (; from < to && (group->origin.pattern || missing->count < missing->named); from++) {
        char *path = path_of(model, from);
        if (!group->origin.pattern || rec_glob_matches(group->origin.pattern, path))
            missing_add(missing, path);
        else
            group->dataset.partial |= group->dataset.set.is_set;
        free(path);
    }
    missing->count += to - from;
}

static void missing_finish(const missing_files *missing)
{
    if (missing->count <= missing->named)
        return;
    uint64_t rest = missing->count - missing->named;
    rec_dataset *dataset = &missing->group->dataset;
    rec_dataset_add_finding(dataset, REC_FINDING_MISSING_SHARD, missing->warning, dataset->name, "",
                            "%" PRIu64 " more shard(s) are missing", rest);
    dataset->findings[dataset->finding_count - 1].count = rest;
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

static void check_gaps(const checker *self, rec_group *group, uint64_t *indexes)
{
    const rec_dataset *dataset = &group->dataset;
    missing_files missing = missing_start(self, group, NULL);
    qsort(indexes, dataset->count, sizeof *indexes, compare_indexes);
    uint64_t first = indexes[dataset->count - 1] == dataset->set.count; /* counted from 1 */
    uint64_t next = first;
    for (size_t i = 0; i < dataset->count; i++) {
        if (indexes[i] >= next)
            missing_add_range(&missing, sibling_path, dataset, next, indexes[i]);
        next = REC_MAX(next, indexes[i] + 1);
    }
    missing_add_range(&missing, sibling_path, dataset, next, dataset->set.count + first);
    missing_finish(&missing);
}

static void report_mixed(rec_group *group, const char *one, const char *other, bool warning)
{
    const char *hint = warning ? "remove the stale shards"
                               : "remove the stale shards, or pick one generation as NAME@COUNT";
    rec_dataset_add_finding(
        &group->dataset, REC_FINDING_MIXED_SHARDS, warning, other, hint,
        "this and \"%s\" are of different generations of one set, and a glob would read both",
        rec_path_base(one));
}

/* Where a manifest or TFDS tells which files are stale, each of them gets a finding. */
static void report_generations(rec_group *group, const char *other)
{
    const rec_dataset *dataset = &group->dataset;
    const rec_file_list *list = group->manifest ? group->manifest : group->split;
    const char *listed = NULL;
    for (size_t i = 0; list && !listed && i < dataset->count; i++)
        if (rec_file_list_find(list, dataset->files[i].path) != REC_NAME_ABSENT)
            listed = dataset->files[i].path;
    size_t known = dataset->finding_count;
    for (size_t i = 0; listed && i < dataset->count; i++)
        if (rec_file_list_find(list, dataset->files[i].path) == REC_NAME_ABSENT)
            report_mixed(group, listed, dataset->files[i].path, false);
    if (dataset->finding_count == known)
        report_mixed(group, dataset->files[0].path, other, false);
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
static void settle_set_name(rec_group *group)
{
    rec_dataset *dataset = &group->dataset;
    const char *model = dataset->count > 0        ? dataset->files[0].path
                        : group->absent.count > 0 ? group->absent.items[0]
                                                  : NULL;
    rec_set_name set;
    if (dataset->set.is_set && model && rec_shard_name_parse(model, &set, NULL)) {
        rec_set_name_free(&dataset->set);
        dataset->set = set;
    }
    if (!dataset->name)
        dataset->name = rec_set_name_text(&dataset->set);
}

/* Returns false if the shards are of several generations. */
static bool check_numbering(const checker *self, rec_group *group)
{
    rec_dataset *dataset = &group->dataset;
    if (!dataset->set.is_set || dataset->count == 0)
        return true;
    uint64_t *indexes = rec_alloc(dataset->count, sizeof *indexes);
    const char *other = read_indexes(dataset, indexes);
    if (other)
        report_generations(group, other);
    else if (group->other_generation)
        report_mixed(group, dataset->files[0].path, group->other_generation, true);
    if (!other && !dataset->partial && !group->split && group->absent.count == 0)
        check_gaps(self, group, indexes);
    free(indexes);
    return !other;
}

static void check_absent(const checker *self, rec_group *group)
{
    missing_files missing = missing_start(self, group, group->absent_from);
    rec_strings_sort_unique(&group->absent);
    for (size_t i = 0; i < group->absent.count; i++)
        missing_add(&missing, group->absent.items[i]);
    missing_finish(&missing);
}

static void report_unlisted(rec_group *group, const rec_input *file, const rec_file_list *list)
{
    rec_dataset_add_finding(&group->dataset, REC_FINDING_MANIFEST_MISMATCH, false, file->path,
                            "one of the two is left from another generation; remove it",
                            "\"%s\" does not list this file", list->path);
}

static void name_manifest(rec_dataset *dataset, const rec_file_list *list)
{
    if (dataset->manifest_path)
        return;
    dataset->manifest_path = rec_strdup(list->path);
    dataset->described_by = &list->manifest;
}

static void expect(rec_group *group, rec_input *file, const rec_file_list *list, size_t place)
{
    file->expected = &list->manifest.shards[place];
    name_manifest(&group->dataset, list);
    if (file->info.kind != REC_FILE || file->info.size == file->expected->size)
        return;
    char *hint =
        rec_format("fetch it again; if it was changed on purpose, remove \"%s\"", list->path);
    rec_dataset_add_finding(&group->dataset, REC_FINDING_MANIFEST_MISMATCH, false, file->path, hint,
                            "it has %" PRIu64 " bytes, but the manifest says %" PRIu64,
                            file->info.size, file->expected->size);
    free(hint);
}

static void link_file_list(rec_group *group, rec_file_list *list, bool report)
{
    rec_dataset *dataset = &group->dataset;
    size_t linked = 0;
    for (size_t i = 0; i < dataset->count; i++) {
        rec_input *file = &dataset->files[i];
        size_t place = rec_file_list_find(list, file->path);
        linked += place != REC_NAME_ABSENT;
        if (place == REC_NAME_ABSENT) {
            if (report)
                report_unlisted(group, file, list);
        } else if (list->split) {
            file->tfds_records = list->lengths[place];
        } else {
            expect(group, file, list, place);
        }
    }
    if (list->split) {
        dataset->tfds_directory = rec_strdup(list->directory);
        dataset->tfds_split = rec_strdup(list->split);
        return;
    }
    if (!dataset->partial && linked == dataset->count &&
        linked + group->absent.count == list->names.count)
        dataset->manifest = &list->manifest;
    name_manifest(dataset, list);
}

static void check_group(const checker *self, rec_group *group)
{
    settle_set_name(group);
    if (group->guard) {
        rec_dataset_add_finding(
            &group->dataset, REC_FINDING_UNCOMMITTED, false, group->guard,
            "wait for the writer; if it is dead, run `rec-job list` on this directory",
            "a commit of this set is in progress or was interrupted, so its shards may be "
            "incomplete");
        return;
    }
    bool one_generation = check_numbering(self, group);
    check_absent(self, group);
    if (group->manifest)
        link_file_list(group, group->manifest, one_generation);
    if (group->split)
        link_file_list(group, group->split, one_generation);
}

static void link_against(checker *self, rec_group *group, const char **users, rec_names *accounted)
{
    rec_dataset *dataset = &group->dataset;
    bool gaps_known = dataset->partial;
    for (size_t i = 0; i < dataset->finding_count; i++)
        gaps_known |= dataset->findings[i].id == REC_FINDING_MISSING_SHARD;
    for (size_t i = 0; i < dataset->count; i++) {
        rec_input *file = &dataset->files[i];
        size_t place = rec_file_list_find_end(self->against, file->path);
        if (place == REC_NAME_ABSENT || (users[place] && strcmp(users[place], file->path) != 0)) {
            report_unlisted(group, file, self->against);
            continue;
        }
        users[place] = file->path;
        expect(group, file, self->against, place);
        if (gaps_known) {
            char *key = rec_dataset_key(file->expected->name);
            rec_names_add(accounted, rec_view_text(key));
            free(key);
        }
    }
}

/* One manifest may cover many datasets, so it is compared with all of them together. */
static void check_against(checker *self)
{
    const rec_manifest *manifest = &self->against->manifest;
    const char **users = rec_alloc(manifest->count + 1, sizeof *users);
    rec_names accounted = {0}; /* sets whose gaps are intended, or already reported */
    for (size_t i = 0; i < self->groups->count; i++)
        link_against(self, self->groups->items[i], users, &accounted);
    missing_files missing =
        missing_start(self, self->groups->items[self->groups->count - 1], self->against->path);
    for (size_t i = 0; i < manifest->count; i++) {
        char *key = rec_dataset_key(manifest->shards[i].name);
        if (!users[i] && !rec_names_has(&accounted, key))
            missing_add(&missing, manifest->shards[i].name);
        free(key);
    }
    missing_finish(&missing);
    rec_names_free(&accounted);
    free(users);
}

/* Whether a file that is no shard lies at `path`. Below the group's directory that is known. */
static bool find_side_file(const checker *self, const rec_group *group, const char *path,
                           uint64_t *size)
{
    const char *root = group->dataset.root;
    if (!root ||
        (strcmp(root, ".") != 0 && !(rec_starts_with(path, root) && path[strlen(root)] == '/')))
        return rec_folders_find(self->folders, path, size);
    size_t place = rec_names_find(&self->groups->passed_over, rec_view_text(path));
    *size = place == REC_NAME_ABSENT ? 0 : self->groups->passed_over_bytes[place];
    return place != REC_NAME_ABSENT;
}

static bool has_marker(checker *self, const rec_group *group, const char *directory)
{
    size_t count = self->directories.count;
    size_t place = rec_names_add(&self->directories, rec_view_text(directory));
    if (place == count) {
        char *path = rec_path_join(directory, REC_SUCCESS_MARKER);
        uint64_t size;
        self->has_marker = rec_grow(self->has_marker, count, sizeof(bool));
        self->has_marker[place] = find_side_file(self, group, path, &size);
        free(path);
    }
    return self->has_marker[place];
}

/* A partitioned table has its marker above the `KEY=VALUE` directories. */
static bool job_succeeded(checker *self, const rec_group *group, const char *path)
{
    char *directory = rec_path_directory(path);
    bool found = has_marker(self, group, directory) ||
                 (strchr(rec_path_base(directory), '=') && job_succeeded(self, group, directory));
    free(directory);
    return found;
}

static bool checksums_show_data(checker *self, const rec_group *group, const rec_input *file)
{
    char *path = rec_hadoop_crc_path(file->path);
    uint64_t size;
    bool shown =
        file->info.size == 0 && find_side_file(self, group, path, &size) && size > EMPTY_CRC_BYTES;
    free(path);
    return shown;
}

/* Looking for a marker may take a request on a store, so it is done only where it can matter. */
static bool may_be_empty(const rec_group *group, const rec_input *file)
{
    rec_part_name part;
    uint64_t size = file->info.size;
    if (file->info.kind != REC_FILE)
        return rec_path_is_url(file->path) &&
               (group->dataset.set.is_set || rec_part_name_parse(file->path, &part));
    return size <= MOST_EMPTY_BYTES ||
           (size <= MOST_EMPTY_GZIP_BYTES && rec_named_compression(file->path) == REC_GZIP);
}

static bool is_vouched_for(checker *self, const rec_group *group, const rec_input *file)
{
    /* If these say that it has records, the finding is theirs. */
    if (self->options->allow_empty || file->expected || file->tfds_records != REC_UNKNOWN)
        return true;
    return may_be_empty(group, file) && job_succeeded(self, group, file->path) &&
           !checksums_show_data(self, group, file);
}

/* A failed download or a crash leaves an empty file, which is a sound TFRecord file too. */
static void judge_empty_files(checker *self, const rec_group *group)
{
    const rec_dataset *dataset = &group->dataset;
    if (self->groups->count == 1 && !dataset->set.is_set && !dataset->root &&
        !group->origin.pattern)
        return;
    for (size_t i = 0; i < dataset->count; i++)
        dataset->files[i].if_empty =
            is_vouched_for(self, group, &dataset->files[i]) ? REC_EMPTY_IS_MEANT : REC_EMPTY_IS_BAD;
}

typedef struct {
    rec_group *group; /* NULL if only its checksum file is left */
    rec_part_name name;
} part;

/* The parts that one directory or glob led to, or that were named one by one. */
typedef struct {
    part *parts;
    size_t count;
    rec_group *first;
    rec_names paths; /* each once; filled when its turn comes */
    char *glob;
} series;

static bool was_named(const rec_group *group)
{
    return !group->dataset.root && !group->origin.pattern;
}

static const char *path_of(const part *one)
{
    return (const char *)one->name.prefix.data;
}

/* Adds a part that is known by its checksum file, unless it is there itself. */
static void add_lost_part(series *all, const char *path)
{
    if (rec_names_insert(&all->paths, path))
        rec_part_name_parse(rec_names_text(&all->paths, all->paths.count - 1),
                            &REC_APPEND(all->parts, all->count)->name);
}

/* Whether the number directly follows `word`, or that and one separator. */
static bool follows_word(const rec_part_name *name, const char *word)
{
    const char *prefix = (const char *)name->prefix.data;
    size_t end = name->prefix.size, size = strlen(word);
    end -= end > 0 && strchr("-_.", prefix[end - 1]);
    return end >= size && strncasecmp(prefix + end - size, word, size) == 0;
}

/* A job's own output has a file for each task; a named one, as `cats-r-00007`, only for some. */
static bool is_job_output(const rec_part_name *name)
{
    return name->of_hadoop &&
           rec_starts_with(rec_path_base((const char *)name->prefix.data), "part-");
}

/* Earth Engine counts from 0, with five digits, and writes this file beside its parts. */
static bool has_mixer(checker *self, const series *all)
{
    const rec_part_name *name = &all->parts->name;
    if (name->of_hadoop || name->digits.size != strlen("00000") || all->first->origin.named_on_web)
        return false;
    char *mixer = rec_format("%.*smixer.json", (int)name->prefix.size, all->glob);
    uint64_t size;
    bool found = find_side_file(self, all->first, mixer, &size);
    free(mixer);
    return found;
}

/*
 * Years, sizes and ids are numbers too, but they do not start low and fill most of the range from
 * 0. Versions and folds do, but they are few, and are not padded from `00`.
 */
static bool counts_parts(checker *self, const series *all)
{
    const rec_part_name *lowest = &all->parts->name, *highest = lowest;
    for (const part *one = all->parts; one < all->parts + all->count; one++) {
        lowest = one->name.number < lowest->number ? &one->name : lowest;
        highest = one->name.number > highest->number ? &one->name : highest;
    }
    bool starts_low = lowest->digits.size == 1 || lowest->digits.data[0] == '0';
    bool dense = 2 * all->paths.count > highest->number;
    bool is_counter = highest->digits.size >= REC_PART_DIGITS ||
                      (lowest->number == 0 && lowest->digits.size > 1) ||
                      follows_word(lowest, "shard") || follows_word(lowest, "part");
    if (is_job_output(lowest))
        return true;
    return starts_low && is_counter &&
           ((dense && (lowest->of_hadoop || all->paths.count > 1)) || has_mixer(self, all));
}

/* The files beside the parts whose names start with `before` and the parts' prefix. */
static bool list_beside(checker *self, const series *all, const char *before, rec_listing *entries)
{
    char *prefix = rec_strndup(path_of(all->parts), all->parts->name.prefix.size);
    char *name = rec_format("%s%s", before, rec_path_base(prefix));
    char *start = rec_path_beside(prefix, name);
    rec_error ignored = {0};
    bool listed = rec_folders_list(self->folders, start, entries, &ignored) == REC_OK;
    free(start);
    free(name);
    free(prefix);
    return listed;
}

/* All the parts that exist are what a shell makes of `part-*`, and that means the dataset. */
static bool are_all_named(checker *self, const series *all)
{
    rec_listing entries;
    size_t existing = 0;
    if (all->paths.count < 2 || all->first->origin.named_on_web)
        return all->paths.count > 1;
    if (!list_beside(self, all, "", &entries))
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        char *path = rec_path_beside(path_of(all->parts), entries.entries[i].name);
        existing += rec_part_has_glob(path, all->glob);
        free(path);
    }
    return existing == all->paths.count;
}

/* On a file system Hadoop leaves `.NAME.crc` beside each part, which shows a lost last one too. */
static void add_parts_with_checksums(checker *self, series *all)
{
    rec_listing entries;
    if (rec_path_is_url(all->glob) || !list_beside(self, all, ".", &entries))
        return;
    for (size_t i = 0; i < entries.count; i++) {
        const char *crc = entries.entries[i].name;
        if (!rec_ends_with(crc, ".crc"))
            continue;
        char *name = rec_strndup(crc + 1, strlen(crc) - strlen("..crc"));
        char *path = rec_path_beside(path_of(all->parts), name);
        if (rec_part_has_glob(path, all->glob))
            add_lost_part(all, path);
        free(path);
        free(name);
    }
}

/* Of parts in order. Where nothing can be listed, they may have been picked from the middle. */
static uint64_t first_number(checker *self, const series *all)
{
    const rec_part_name *lowest = &all->parts->name;
    if (all->first->origin.named_on_web)
        return lowest->number;
    return lowest->of_hadoop || lowest->number == 0 || has_mixer(self, all) ? 0 : 1;
}

static int compare_parts(const void *a, const void *b)
{
    const rec_part_name *left = &((const part *)a)->name, *right = &((const part *)b)->name;
    if (left->job.size != right->job.size)
        return left->job.size < right->job.size ? -1 : 1;
    int order = memcmp(left->job.data, right->job.data, left->job.size);
    return order != 0 ? order : (left->number > right->number) - (left->number < right->number);
}

static char *path_of_part(const void *model, uint64_t number)
{
    return rec_part_path(model, number);
}

static void report_gaps(checker *self, series *all)
{
    const rec_part_name *model = &all->parts->name;
    /* Hadoop writes a file for each task, but Spark's tables have none for an empty partition. */
    bool certain = is_job_output(model) && model->job.size == 0;
    missing_files gaps = missing_start(self, all->first, NULL), lost = gaps;
    gaps.warning = !certain && self->options->allow_empty;
    if (!certain)
        gaps.hint = "fetch it again; if its writer had no records for it, or it was moved on "
                    "purpose, pass --allow-empty";
    lost.hint = "fetch it again; if it was removed on purpose, remove its hidden .crc file too";
    if (model->of_hadoop)
        add_parts_with_checksums(self, all);
    qsort(all->parts, all->count, sizeof *all->parts, compare_parts);
    uint64_t next = first_number(self, all);
    for (const part *one = all->parts; one < all->parts + all->count; one++) {
        if (one > all->parts && !rec_view_equal(one->name.job, one[-1].name.job))
            next = 0;
        /* Each of Spark's jobs has its own tail. Elsewhere only the lowest shows the padding. */
        const rec_part_name *like = one->name.of_hadoop ? &one->name : &all->parts->name;
        if (one->name.number > next && !one->name.of_partition)
            missing_add_range(&gaps, path_of_part, like, next, one->name.number);
        next = one->name.number + 1;
        const char *pattern = all->first->origin.pattern;
        if (!one->group && (!pattern || rec_glob_matches(pattern, path_of(one))))
            missing_add(&lost, path_of(one));
    }
    missing_finish(&gaps);
    missing_finish(&lost);
}

/* One manifest for all the parts says which there are better than their numbers do. */
static bool is_listed(const checker *self, const series *all)
{
    bool listed = all->count > 1 && all->first->manifest;
    for (size_t i = 0; i < all->count; i++)
        listed = listed && all->parts[i].group->manifest == all->first->manifest;
    return listed || self->against;
}

/* Once the first part has all the files. The others still have their manifests. */
static void keep_meanings_apart(const series *all, rec_dataset *whole)
{
    bool any_recorded = false;
    for (size_t i = 0; i < all->count; i++) {
        const rec_manifest *manifest = all->parts[i].group->dataset.described_by;
        any_recorded |= manifest && manifest->meaning.size > 0;
    }
    /* A part that is missing is an error, and the meanings then do not matter. */
    if (!whole->parts_differ || !any_recorded || whole->count != all->count)
        return;
    whole->parts = rec_alloc(whole->count, sizeof *whole->parts);
    for (size_t i = 0; i < all->count; i++) {
        const rec_dataset *one = &all->parts[i].group->dataset;
        whole->parts[i] = (rec_dataset){
            .name = whole->files[i].path,
            .files = &whole->files[i],
            .count = 1,
            .manifest_path = one->manifest_path ? rec_strdup(one->manifest_path) : NULL,
            .described_by = one->described_by,
            .root = whole->root};
    }
}

/* The first part takes the files and findings. The others lose their names, and are dropped. */
static void join(const series *all)
{
    rec_dataset *whole = &all->first->dataset;
    bool one_length = true;
    for (size_t i = 1; i < all->count; i++) {
        rec_dataset *one = &all->parts[i].group->dataset;
        one_length &= strlen(path_of(&all->parts[i])) == strlen(path_of(all->parts));
        for (size_t j = 0; j < one->count; j++)
            *REC_APPEND(whole->files, whole->count) = one->files[j];
        whole->parts_differ |=
            !one->described_by || !whole->described_by ||
            !rec_hash128_equal(one->described_by->meaning.hash, whole->described_by->meaning.hash);
        rec_dataset_move_findings(whole, one);
        one->count = 0;
        free(one->name);
        one->name = NULL;
    }
    free(whole->name);
    whole->name = one_length ? rec_part_exact_glob(&all->parts->name) : rec_strdup(all->glob);
    whole->manifest = NULL;
    keep_meanings_apart(all, whole);
}

static void mark_as_parts(const checker *self, const series *all)
{
    bool hold_data = self->options->keep_parts_apart;
    for (size_t i = 0; i < all->count; i++) {
        const rec_dataset *one = &all->parts[i].group->dataset;
        hold_data |= all->count > 1 && one->count > 0 && one->files->info.size > 0;
    }
    for (size_t i = 0; i < all->count; i++)
        all->parts[i].group->dataset.is_part = hold_data;
}

static void settle(checker *self, series *all)
{
    for (size_t i = 0; i < all->count; i++)
        rec_names_add(&all->paths, rec_view_text(path_of(&all->parts[i])));
    if (!counts_parts(self, all))
        return;
    bool named = was_named(all->first);
    bool has_gaps_checked = !is_listed(self, all) && (!named || are_all_named(self, all));
    if (named || self->options->keep_parts_apart)
        mark_as_parts(self, all);
    else if (all->count > 1)
        join(all);
    if (has_gaps_checked)
        report_gaps(self, all);
}

static void join_parts(checker *self)
{
    rec_names keys = {0};
    series *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < self->groups->count; i++) {
        rec_group *group = self->groups->items[i];
        const rec_dataset *dataset = &group->dataset;
        rec_part_name name;
        if (dataset->set.is_set || group->split || (dataset->count == 0 && !group->manifest) ||
            !rec_part_name_parse(dataset->set.stem, &name))
            continue;
        char *glob = rec_part_glob(&name);
        char *key = rec_format("%zu %s", was_named(group) ? SIZE_MAX : dataset->argument, glob);
        size_t place = rec_names_add(&keys, rec_view_text(key));
        series *all = place < count ? &found[place] : REC_APPEND(found, count);
        if (all->count == 0)
            *all = (series){.first = group, .glob = rec_strdup(glob)};
        *REC_APPEND(all->parts, all->count) = (part){group, name};
        free(key);
        free(glob);
    }
    for (size_t i = 0; i < count; i++) {
        settle(self, &found[i]);
        rec_names_free(&found[i].paths);
        free(found[i].parts);
        free(found[i].glob);
    }
    free(found);
    rec_names_free(&keys);
}

/* One shard, taken alone, is a single file to whoever reads it. */
static void name_lone_shard(rec_group *group)
{
    rec_dataset *dataset = &group->dataset;
    if (!dataset->partial || dataset->count != 1)
        return;
    rec_set_name_free(&dataset->set);
    dataset->set = rec_set_name_single(dataset->files[0].path);
    free(dataset->name);
    dataset->name = rec_strdup(dataset->files[0].path);
}

static void mark_taken(const rec_names *paths, const char *path, bool *taken)
{
    size_t place = rec_names_find(paths, rec_view_text(path));
    if (place != REC_NAME_ABSENT)
        taken[place] = true;
}

/* Those that a manifest covers are checked with its dataset. */
static void mark_side_files(const rec_names *paths, const rec_dataset *dataset, bool *taken)
{
    const rec_manifest *manifest = dataset->described_by;
    char *folder =
        manifest && manifest->side_count > 0 ? rec_dataset_manifest_folder(dataset) : NULL;
    for (size_t i = 0; folder && i < manifest->side_count; i++) {
        char *path = rec_path_join(folder, manifest->side_files[i].name);
        mark_taken(paths, path, taken);
        free(path);
    }
    free(folder);
}

/* One argument may pass over what another takes in. */
static void list_unchecked(const rec_groups *groups, rec_datasets *datasets)
{
    const rec_names *paths = &groups->passed_over;
    bool *taken = rec_alloc(paths->count + 1, sizeof *taken);
    for (const rec_dataset *one = datasets->items; one < datasets->items + datasets->count; one++) {
        for (size_t i = 0; i < one->count; i++)
            mark_taken(paths, one->files[i].path, taken);
        mark_side_files(paths, one, taken);
    }
    for (size_t i = 0; i < paths->count; i++)
        if (!taken[i])
            *REC_APPEND(datasets->unchecked, datasets->unchecked_count) = (rec_unchecked_file){
                rec_strdup(rec_names_text(paths, i)), groups->passed_over_bytes[i]};
    free(taken);
}

void rec_groups_check(rec_groups *groups, const rec_file_list *against, rec_folders *folders,
                      const rec_find_options *options, rec_datasets *datasets)
{
    checker self = {groups, against, folders, .options = options};
    for (size_t i = 0; i < groups->count; i++)
        check_group(&self, groups->items[i]);
    if (against && groups->count > 0)
        check_against(&self);
    for (size_t i = 0; i < groups->count; i++)
        judge_empty_files(&self, groups->items[i]);
    join_parts(&self);
    for (size_t i = 0; i < groups->count; i++) {
        rec_group *group = groups->items[i];
        if (!group->dataset.name)
            continue;
        name_lone_shard(group);
        *REC_APPEND(datasets->items, datasets->count) = group->dataset;
        group->dataset = (rec_dataset){0};
    }
    list_unchecked(groups, datasets);
    free(self.has_marker);
    rec_names_free(&self.directories);
}
