/* Joins the numbered parts among the drafts into datasets, and reports the gaps between them. */
#include "base/alloc.h"
#include "dataset/glob.h"
#include "dataset/missing.h"
#include "dataset/shard_name.h"
#include "store/path.h"

#include <stdlib.h>
#include <strings.h>

typedef struct {
    rec_draft *draft; /* NULL if only its checksum file is left */
    rec_part_name name;
} part;

/* The parts that one directory or glob led to, or that were named one by one. */
typedef struct {
    part *parts;
    size_t count;
    rec_draft *first;
    rec_names paths; /* each once; filled when its turn comes */
    char *glob;
} series;

static bool was_named(const rec_draft *draft)
{
    return !draft->dataset.root && !draft->pattern;
}

static const char *path_of(const part *one)
{
    return (const char *)one->name.prefix.data;
}

/* Adds a part that is known by its checksum file, unless it is there itself. */
static void add_lost_part(series *all, const char *path)
{
    size_t known = all->paths.count;
    if (rec_names_add(&all->paths, rec_view_text(path)) == known)
        rec_part_name_parse((const char *)all->paths.items[known].data,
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
static bool has_mixer(rec_search *search, const series *all)
{
    const rec_part_name *name = &all->parts->name;
    if (name->of_hadoop || name->digits.size != strlen("00000") || all->first->named_on_web)
        return false;
    char *mixer = rec_format("%.*smixer.json", (int)name->prefix.size, all->glob);
    uint64_t size;
    bool found = rec_search_find_side_file(search, all->first, mixer, &size);
    free(mixer);
    return found;
}

/*
 * Years, sizes and ids are numbers too, but they do not start low and fill most of the range from
 * 0. Versions and folds do, but they are few, and are not padded from `00`.
 */
static bool counts_parts(rec_search *search, const series *all)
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
           ((dense && (lowest->of_hadoop || all->paths.count > 1)) || has_mixer(search, all));
}

/* The files beside the parts whose names start with `before` and the parts' prefix. */
static bool list_beside(rec_search *search, const series *all, const char *before,
                        rec_listing *entries)
{
    char *prefix = rec_strndup(path_of(all->parts), all->parts->name.prefix.size);
    char *name = rec_format("%s%s", before, rec_path_base(prefix));
    char *start = rec_path_beside(prefix, name);
    rec_error ignored = {0};
    bool listed = rec_folders_list(search->folders, start, entries, &ignored) == REC_OK;
    free(start);
    free(name);
    free(prefix);
    return listed;
}

/* All the parts that exist are what a shell makes of `part-*`, and that means the dataset. */
static bool are_all_named(rec_search *search, const series *all)
{
    rec_listing entries;
    size_t existing = 0;
    if (all->paths.count < 2 || all->first->named_on_web)
        return all->paths.count > 1;
    if (!list_beside(search, all, "", &entries))
        return false;
    for (size_t i = 0; i < entries.count; i++) {
        char *path = rec_path_beside(path_of(all->parts), entries.entries[i].name);
        existing += rec_part_has_glob(path, all->glob);
        free(path);
    }
    return existing == all->paths.count;
}

/* On a file system Hadoop leaves `.NAME.crc` beside each part, which shows a lost last one too. */
static void add_parts_with_checksums(rec_search *search, series *all)
{
    rec_listing entries;
    if (rec_path_is_url(all->glob) || !list_beside(search, all, ".", &entries))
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
static uint64_t first_number(rec_search *search, const series *all)
{
    const rec_part_name *lowest = &all->parts->name;
    if (all->first->named_on_web)
        return lowest->number;
    return lowest->of_hadoop || lowest->number == 0 || has_mixer(search, all) ? 0 : 1;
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

static void report_gaps(rec_search *search, series *all)
{
    const rec_part_name *model = &all->parts->name;
    /* Hadoop writes a file for each task, but Spark's tables have none for an empty partition. */
    bool certain = is_job_output(model) && model->job.size == 0;
    rec_missing gaps = rec_missing_start(search, all->first, NULL), lost = gaps;
    gaps.warning = !certain && search->options->allow_empty;
    if (!certain)
        gaps.hint = "fetch it again; if its writer had no records for it, or it was moved on "
                    "purpose, pass --allow-empty";
    lost.hint = "fetch it again; if it was removed on purpose, remove its hidden .crc file too";
    if (model->of_hadoop)
        add_parts_with_checksums(search, all);
    qsort(all->parts, all->count, sizeof *all->parts, compare_parts);
    uint64_t next = first_number(search, all);
    for (const part *one = all->parts; one < all->parts + all->count; one++) {
        if (one > all->parts && !rec_view_equal(one->name.job, one[-1].name.job))
            next = 0;
        /* Each of Spark's jobs has its own tail. Elsewhere only the lowest shows the padding. */
        const rec_part_name *like = one->name.of_hadoop ? &one->name : &all->parts->name;
        if (one->name.number > next && !one->name.of_partition)
            rec_missing_add_range(&gaps, path_of_part, like, next, one->name.number);
        next = one->name.number + 1;
        const char *pattern = all->first->pattern;
        if (!one->draft && (!pattern || rec_glob_matches(pattern, path_of(one))))
            rec_missing_add(&lost, path_of(one));
    }
    rec_missing_finish(&gaps);
    rec_missing_finish(&lost);
}

/* One manifest for all the parts says which there are better than their numbers do. */
static bool is_listed(const rec_search *search, const series *all)
{
    bool listed = all->count > 1 && all->first->manifest;
    for (size_t i = 0; i < all->count; i++)
        listed = listed && all->parts[i].draft->manifest == all->first->manifest;
    return listed || search->against;
}

static void join(const series *all)
{
    rec_dataset *whole = &all->first->dataset;
    bool one_length = true;
    for (size_t i = 1; i < all->count; i++) {
        rec_dataset *one = &all->parts[i].draft->dataset;
        one_length &= strlen(path_of(&all->parts[i])) == strlen(path_of(all->parts));
        for (size_t j = 0; j < one->count; j++)
            *REC_APPEND(whole->files, whole->count) = one->files[j];
        for (size_t j = 0; j < one->finding_count; j++)
            *rec_draft_add_finding(all->first) = one->findings[j];
        one->count = 0;
        all->parts[i].draft->joined = true;
    }
    free(whole->name);
    whole->name = one_length ? rec_part_exact_glob(&all->parts->name) : rec_strdup(all->glob);
    whole->manifest = NULL;
}

static void mark_as_parts(const rec_search *search, const series *all)
{
    bool hold_data = search->options->keep_parts_apart;
    for (size_t i = 0; i < all->count; i++) {
        const rec_dataset *one = &all->parts[i].draft->dataset;
        hold_data |= all->count > 1 && one->count > 0 && one->files->info.size > 0;
    }
    for (size_t i = 0; i < all->count; i++)
        all->parts[i].draft->dataset.is_part = hold_data;
}

static void settle(rec_search *search, series *all)
{
    for (size_t i = 0; i < all->count; i++)
        rec_names_add(&all->paths, rec_view_text(path_of(&all->parts[i])));
    if (!counts_parts(search, all))
        return;
    bool named = was_named(all->first);
    bool has_gaps_checked = !is_listed(search, all) && (!named || are_all_named(search, all));
    if (named || search->options->keep_parts_apart)
        mark_as_parts(search, all);
    else if (all->count > 1)
        join(all);
    if (has_gaps_checked)
        report_gaps(search, all);
}

void rec_search_join_parts(rec_search *search)
{
    rec_names keys = {0};
    series *found = NULL;
    size_t count = 0;
    for (size_t i = 0; i < search->count; i++) {
        rec_draft *draft = search->drafts[i];
        const rec_dataset *dataset = &draft->dataset;
        rec_part_name name;
        if (dataset->set.is_set || draft->split || (dataset->count == 0 && !draft->manifest) ||
            !rec_part_name_parse(dataset->set.stem, &name))
            continue;
        char *glob = rec_part_glob(&name);
        char *key = rec_format("%zu %s", was_named(draft) ? SIZE_MAX : dataset->argument, glob);
        size_t place = rec_names_add(&keys, rec_view_text(key));
        series *all = place < count ? &found[place] : REC_APPEND(found, count);
        if (all->count == 0)
            *all = (series){.first = draft, .glob = rec_strdup(glob)};
        *REC_APPEND(all->parts, all->count) = (part){draft, name};
        free(key);
        free(glob);
    }
    for (size_t i = 0; i < count; i++) {
        settle(search, &found[i]);
        rec_names_free(&found[i].paths);
        free(found[i].parts);
        free(found[i].glob);
    }
    free(found);
    rec_names_free(&keys);
}
