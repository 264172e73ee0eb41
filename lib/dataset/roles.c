#include "dataset/roles.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/parallel.h"
#include "dataset/shard_name.h"
#include "store/path.h"

#include <stdlib.h>

typedef struct {
    rec_store *store;
    rec_candidate *files;
} inspection;

static bool name_leaves_doubt(const rec_candidate *file)
{
    return file->likeness == REC_LIKE_ANYTHING || file->likeness == REC_LIKE_PACKED;
}

static rec_status look_inside(void *context, size_t item, unsigned worker, rec_error *err)
{
    const inspection *all = context;
    rec_candidate *file = &all->files[item];
    rec_error why = {0};
    (void)worker;
    if (file->role == REC_ROLE_SHARD || !name_leaves_doubt(file) || file->info->kind != REC_FILE)
        return REC_OK;
    rec_status st = rec_read_file_start(all->store, file->path, file->info, &file->start, &why);
    /* If it cannot be read it may be a shard, and whoever reads it will say what is wrong. */
    if (file->start.records || st == REC_DENIED || st == REC_UNREADABLE)
        file->role = REC_ROLE_SHARD;
    else if (st != REC_OK && st != REC_NOT_FOUND && st != REC_CHANGED)
        return rec_error_copy(err, &why);
    return REC_OK;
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
        found |= rec_names_find(known, rec_view_text(families.items[i])) != REC_NAME_ABSENT;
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

rec_status rec_assign_roles(rec_store *store, rec_candidate *files, size_t count, unsigned threads,
                            rec_error *err)
{
    rec_names shards = {0}, other_parts = {0};
    size_t doubts = 0;
    for (size_t i = 0; i < count; i++)
        doubts += files[i].role != REC_ROLE_SHARD && name_leaves_doubt(&files[i]);
    if (doubts > 0)
        REC_TRY(rec_parallel_for(count, (unsigned)REC_MIN(threads, doubts), look_inside,
                                 &(inspection){store, files}, err));
    for (size_t i = 0; doubts > 0 && i < count; i++) {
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
    return REC_OK;
}
