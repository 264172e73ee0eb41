#include "dataset/roles.h"

#include "base/alloc.h"
#include "store/path.h"

#include <stdlib.h>

#define NAME_THE_OTHERS "to use only the TFRecord data, name it as NAME@ or with a quoted glob"

static bool name_leaves_doubt(const rec_candidate *file)
{
    return file->likeness == REC_LIKE_ANYTHING || file->likeness == REC_LIKE_PACKED;
}

bool rec_candidate_needs_look(const rec_candidate *file)
{
    return file->role != REC_ROLE_SHARD && name_leaves_doubt(file) && file->info->kind == REC_FILE;
}

/* Nothing that is sound looks like this, whatever its format. */
static bool looks_broken(const rec_candidate *file)
{
    return file->start.zeros ||
           (rec_named_compression(file->name) != REC_PLAIN && !file->start.decodes);
}

/*
 * The families of a file are the shape of its path and, in one directory, its extension. To have
 * none is to be like a README too, so that counts only between records and a broken file.
 */
static void list_families(const rec_candidate *file, rec_strings *families)
{
    char *format = rec_name_format(file->name);
    rec_strings_take(families, rec_name_shape(file->name));
    if (format[strspn(format, "0123456789")] != '\0' || file->start.records || looks_broken(file)) {
        char *any = rec_format("/*.%s", format);
        rec_strings_take(families, rec_path_beside(file->name, any));
        free(any);
    }
    free(format);
}

static void add_families(rec_names *known, const rec_candidate *file)
{
    rec_strings families = {0};
    list_families(file, &families);
    for (size_t i = 0; i < families.count; i++)
        rec_names_add(known, rec_view_text(families.items[i]));
    rec_strings_free(&families);
}

static bool has_sibling(const rec_names *known, const rec_candidate *file)
{
    rec_strings families = {0};
    bool found = false;
    if (known->count > 0)
        list_families(file, &families);
    for (size_t i = 0; i < families.count; i++)
        found |= rec_names_has(known, families.items[i]);
    rec_strings_free(&families);
    return found;
}

static bool is_hadoop_part(const rec_candidate *file)
{
    rec_part_name part;
    return rec_part_name_parse(file->name, &part) && part.of_hadoop;
}

static bool is_blank(const rec_candidate *file)
{
    return file->info->size == 0 || file->start.zeros;
}

/* One file is enough to report a series, and its first cannot be a year, as in `VOC2012.tar`. */
static bool shows_series(const rec_candidate *file)
{
    rec_part_name part;
    return rec_is_shard_name(file->name) ||
           (rec_part_name_parse(file->name, &part) &&
            (part.of_hadoop || (part.digits.size >= REC_PART_DIGITS && part.number <= 1)));
}

static rec_role role_by_name(const rec_candidate *file)
{
    if (file->likeness == REC_LIKE_SIDE_FILE)
        return REC_ROLE_NOTE;
    bool foreign = file->likeness == REC_LIKE_CONTAINER && shows_series(file);
    return foreign ? REC_ROLE_FOREIGN : REC_ROLE_DATA;
}

/* For a file that has no records at its start, and no sibling with any. */
static rec_role role_by_content(const rec_candidate *file, const rec_names *other_parts)
{
    const rec_foreign *foreign = file->start.foreign;
    bool is_text = foreign && foreign->is_text;
    if (file->likeness == REC_LIKE_PACKED)
        return REC_ROLE_FOREIGN;
    if (!is_hadoop_part(file))
        return is_text || file->info->size == 0 ? REC_ROLE_NOTE : REC_ROLE_DATA;
    if (is_blank(file))
        return has_sibling(other_parts, file) ? REC_ROLE_DATA : REC_ROLE_SHARD;
    return is_text ? REC_ROLE_DATA : REC_ROLE_FOREIGN;
}

void rec_assign_roles(rec_candidate *files, size_t count)
{
    rec_names shards = {0}, other_parts = {0};
    bool has_doubts = false;
    for (size_t i = 0; i < count; i++)
        has_doubts |= files[i].role != REC_ROLE_SHARD && name_leaves_doubt(&files[i]);
    for (size_t i = 0; has_doubts && i < count; i++) {
        if (files[i].role == REC_ROLE_SHARD && name_leaves_doubt(&files[i]))
            add_families(&shards, &files[i]);
        else if (name_leaves_doubt(&files[i]) && !is_blank(&files[i]) && is_hadoop_part(&files[i]))
            add_families(&other_parts, &files[i]);
    }
    for (size_t i = 0; i < count; i++) {
        rec_candidate *file = &files[i];
        if (file->role != REC_ROLE_SHARD)
            file->role = !name_leaves_doubt(file)     ? role_by_name(file)
                         : has_sibling(&shards, file) ? REC_ROLE_SHARD
                                                      : role_by_content(file, &other_parts);
    }
    rec_names_free(&other_parts);
    rec_names_free(&shards);
}

/* Whether the pair was known. With `add`, it is from then on. */
static bool is_reported(rec_names *reported, const char *directory, const char *format, bool add)
{
    char *key = rec_format("%s//%s", directory, format);
    bool known = add ? !rec_names_insert(reported, key) : rec_names_has(reported, key);
    free(key);
    return known;
}

static void report_formats(rec_dataset *dataset, rec_names *reported, const rec_metadata *info)
{
    char *directory = rec_path_directory(info->path);
    for (size_t i = 0; i < info->formats.count; i++) {
        const char *format = info->formats.items[i];
        if (strcmp(format, "tfrecord") == 0 || is_reported(reported, directory, format, true))
            continue;
        /* A second format repeats the records of the first, so readers lose nothing by it. */
        rec_dataset_add_finding(dataset, REC_FINDING_UNCHECKED, i > 0, directory, NAME_THE_OTHERS,
                                "this TFDS dataset is %sstored as %s, which reckit cannot read",
                                i > 0 ? "also " : "", format);
    }
    free(directory);
}

/* A TFDS dataset may keep its shards in a subdirectory. */
static bool is_reported_above(rec_names *reported, const char *path, const char *format)
{
    char *directory = rec_path_directory(path);
    bool known = is_reported(reported, directory, format, false) ||
                 (strcmp(directory, path) != 0 && is_reported_above(reported, directory, format));
    free(directory);
    return known;
}

static void report_file(rec_dataset *dataset, const rec_candidate *file, const char *format)
{
    const rec_foreign *type = file->start.foreign;
    char *hint = rec_format("%s%s" NAME_THE_OTHERS, type ? type->remedy : "", type ? "; " : "");
    char *what = type      ? rec_strdup(type->what)
                 : *format ? rec_format("a .%s file", format)
                           : rec_strdup("of an unknown format, or damaged");
    rec_dataset_add_finding(dataset, REC_FINDING_UNCHECKED, false, file->path, hint,
                            "this is %s, so reckit cannot read the dataset that it belongs to",
                            what);
    free(hint);
    free(what);
}

static void explain_absence(rec_dataset *dataset, const rec_candidate *files, size_t count)
{
    const char *root = dataset->set.stem;
    size_t data = 0;
    while (data < count && files[data].role != REC_ROLE_DATA)
        data++;
    const char *hint = "check the path; rec-write makes such files from tables, JSON and images";
    if (data < count)
        rec_dataset_add_finding(dataset, REC_FINDING_UNCHECKED, false, root, hint,
                                "there are no TFRecord files here, and reckit cannot check the "
                                "other data, such as \"%s\"",
                                files[data].name);
    else
        rec_dataset_add_finding(dataset, REC_FINDING_EMPTY, false, root, hint,
                                "there are no TFRecord files here");
}

void rec_report_unchecked(rec_dataset *dataset, const rec_metadata *const *metadata,
                          size_t metadata_count, const rec_candidate *files, size_t count,
                          bool found_nothing)
{
    rec_names reported = {0};
    for (size_t i = 0; i < metadata_count; i++)
        report_formats(dataset, &reported, metadata[i]);
    for (size_t i = 0; i < count; i++) {
        const rec_candidate *file = &files[i];
        if (file->role != REC_ROLE_FOREIGN)
            continue;
        char *directory = rec_path_directory(file->path), *format = rec_name_format(file->path);
        if (!is_reported_above(&reported, file->path, format)) {
            is_reported(&reported, directory, format, true);
            report_file(dataset, file, format);
        }
        free(format);
        free(directory);
    }
    if (found_nothing && reported.count == 0)
        explain_absence(dataset, files, count);
    rec_names_free(&reported);
}
