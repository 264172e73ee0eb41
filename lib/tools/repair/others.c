/* Pairs the files of other copies with the shards that they are copies of. */
#include "base/alloc.h"
#include "base/names.h"
#include "store/path.h"
#include "tools/repair/shape.h"

#include <inttypes.h>
#include <stdlib.h>

/* Ways to say which shard a file is, from the surest to the loosest. */
typedef enum {
    BY_PATH, /* below a directory argument */
    BY_NAME,
    BY_NUMBER,
    BY_BEING_ALONE,
    WAY_COUNT
} way;

typedef struct {
    rec_names keys;
    const rec_input **files; /* in the order of the keys; NULL where a key fits several */
} file_index;

static char *key_of(const rec_input *file, way by)
{
    char *printable = rec_path_printable(file->path);
    rec_set_name set = {0};
    uint64_t index = 0;
    bool numbered = rec_shard_name_parse(printable, &set, &index);
    char *key = NULL;
    if (by == BY_PATH)
        key = rec_format("path %s", file->name);
    else if (by == BY_NAME)
        key = rec_format("name %s", rec_path_base(printable));
    else if (by == BY_NUMBER && numbered)
        key = rec_format("number %" PRIu64 " of %" PRIu64, index, set.count);
    else if (by == BY_BEING_ALONE)
        key = rec_strdup("alone");
    rec_set_name_free(&set);
    free(printable);
    return key;
}

static void add_to_index(file_index *index, const rec_input *file)
{
    for (int by = 0; by < WAY_COUNT; by++) {
        char *key = key_of(file, (way)by);
        if (!key)
            continue;
        size_t known = index->keys.count, place = rec_names_add(&index->keys, rec_view_text(key));
        if (place == known)
            index->files = rec_grow(index->files, known, sizeof(rec_input *));
        index->files[place] = place == known ? file : NULL;
        free(key);
    }
}

static const rec_input *look_up(const file_index *index, const char *key)
{
    size_t place = key ? rec_names_find(&index->keys, rec_view_text(key)) : REC_NAME_ABSENT;
    return place == REC_NAME_ABSENT ? NULL : index->files[place];
}

/* A key counts only if it fits one file on each side. */
static const rec_input *find_partner(const file_index *ours, const file_index *theirs,
                                     const rec_input *file)
{
    const rec_input *partner = NULL;
    for (int by = 0; !partner && by < WAY_COUNT; by++) {
        char *key = key_of(file, (way)by);
        partner = look_up(ours, key) ? look_up(theirs, key) : NULL;
        free(key);
    }
    return partner;
}

static void free_index(file_index *index)
{
    rec_names_free(&index->keys);
    free(index->files);
}

static rec_status pair_up(const char *argument, const rec_datasets *other, const file_index *ours,
                          rec_repair_shape *shape, rec_error *err)
{
    file_index theirs = {0};
    size_t pairs = 0;
    for (size_t i = 0; i < other->count; i++)
        for (size_t j = 0; j < other->items[i].count; j++)
            if (other->items[i].files[j].info.kind == REC_FILE)
                add_to_index(&theirs, &other->items[i].files[j]);
    for (size_t i = 0; i < shape->count; i++) {
        rec_shard_plan *plan = &shape->plans[i];
        const rec_input *partner = find_partner(ours, &theirs, plan->copies);
        if (partner)
            plan->copies[plan->copy_count++] = *partner;
        pairs += partner != NULL;
    }
    free_index(&theirs);
    if (pairs > 0)
        return REC_OK;
    char *printable = rec_path_printable(argument);
    rec_error_set(err, REC_USAGE, "--other \"%s\" has no file with the name or number of a shard",
                  printable);
    free(printable);
    return rec_hint(err, "give the same dataset in another place; it cannot be a pipe");
}

rec_status rec_repair_find_others(const rec_context *context, const rec_strings *others,
                                  rec_repair_shape *shape, rec_error *err)
{
    rec_find_options finding = {.threads = context->jobs};
    file_index ours = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; others->count > 0 && i < shape->count; i++)
        add_to_index(&ours, shape->plans[i].copies);
    for (size_t i = 0; status == REC_OK && i < others->count; i++) {
        const char *argument = others->items[i];
        rec_datasets *found = REC_APPEND(shape->others, shape->other_count);
        status = rec_datasets_find(context->input, &argument, 1, &finding, found, err);
        if (status == REC_OK)
            status = pair_up(argument, found, &ours, shape, err);
    }
    free_index(&ours);
    return status;
}
