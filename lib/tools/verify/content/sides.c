#include "tools/verify/content/sides.h"

#include "base/alloc.h"
#include "base/split.h"
#include "store/path.h"

#include <ctype.h>
#include <stdlib.h>

static size_t count_letters(const char *text)
{
    size_t size = 0;
    while (isalpha((unsigned char)text[size]))
        size++;
    return size;
}

/* The split that a folder stands for: `train`, TFX's `Split-train` or Hive's `split=train`. */
static rec_view split_of_folder(const char *folder, size_t size)
{
    size_t prefix = strlen("split=");
    if (size > prefix &&
        (rec_starts_with(folder, "Split-") || strncasecmp(folder, "split=", prefix) == 0))
        return rec_view_of(folder + prefix, size - prefix);
    return rec_view_of(folder, rec_split_word(rec_view_of(folder, size), false) ? size : 0);
}

/*
 * What precedes the split's word names the dataset, and numbers name a part. Words after it stay,
 * for `test_easy` and `test_hard` are two splits.
 */
static rec_view split_of_file(const char *name)
{
    const char *start = NULL, *end = name;
    for (const char *at = name; *at; at += REC_MAX(count_letters(at), 1)) {
        if (rec_split_word(rec_view_of(at, count_letters(at)), false)) {
            start = start ? start : at;
            end = at + count_letters(at);
        }
    }
    if (!start)
        return rec_view_of(name, 0);
    end += strcspn(end, "0123456789.@");
    while (end[-1] == '-' || end[-1] == '_')
        end--;
    return rec_view_of(start, (size_t)(end - start));
}

static void add_part(rec_buf *side, rec_view part)
{
    if (side->size > 0 && part.size > 0)
        rec_buf_add_byte(side, '/');
    for (size_t i = 0; i < part.size; i++)
        rec_buf_add_byte(side, (uint8_t)tolower(part.data[i]));
}

/* Folders above the argument's own, as in /home/test/data, say nothing about its splits. */
static const char *first_folder(const rec_dataset *dataset, const char *path)
{
    char *top = dataset->root && rec_starts_with(path, dataset->root)
                    ? rec_path_trim_slashes(dataset->root)
                    : rec_path_directory(path);
    bool is_spelt = rec_starts_with(path, top) && path[strlen(top)] == '/';
    size_t skipped = is_spelt ? (size_t)(rec_path_base(top) - top) : 0;
    free(top);
    return path + skipped;
}

/* `train/train_a` is a part of train, but `eval/eval_train` and `eval/eval_test` are two splits. */
static bool repeats_folder(rec_view own, rec_view folder, bool exactly)
{
    if (folder.size == 0 || own.size < folder.size ||
        strncasecmp((const char *)own.data, (const char *)folder.data, folder.size) != 0)
        return false;
    char *rest = rec_strndup((const char *)own.data + folder.size, own.size - folder.size);
    bool repeats = exactly ? *rest == '\0' : split_of_file(rest).size == 0;
    free(rest);
    return repeats;
}

/* Where folder and file name disagree, both count: to merge the wrong files would hide leaks. */
static void name_side(const rec_dataset *dataset, rec_buf *side)
{
    const char *path = dataset->files[0].path, *base = rec_path_base(path);
    rec_view last = rec_view_of(base, 0);
    for (const char *at = first_folder(dataset, path); at < base; at += strcspn(at, "/") + 1) {
        rec_view split = split_of_folder(at, strcspn(at, "/"));
        add_part(side, split);
        last = split.size > 0 ? split : last;
    }
    rec_view own = dataset->tfds_split ? rec_view_text(dataset->tfds_split) : split_of_file(base);
    if (!repeats_folder(own, last, dataset->tfds_split != NULL))
        add_part(side, own);
    if (side->size == 0)
        rec_buf_add_text(side, dataset->name);
}

static rec_status require_two(const rec_names *names, const rec_strings *given, rec_error *err)
{
    for (size_t i = 0; i < given->count; i++) {
        const char *name = given->items[i];
        if (name && !rec_names_has(names, name))
            return rec_fail(err, REC_USAGE, "the side \"%s\" has no dataset of its own", name);
    }
    if (names->count >= 2)
        return REC_OK;
    if (names->count == 0)
        rec_error_set(err, REC_USAGE, "--disjoint compares splits, and found none");
    else
        rec_error_set(err, REC_USAGE, "--disjoint compares splits, and found only one: %s",
                      rec_names_text(names, 0));
    return rec_hint(err, "name the sides, as in old=DATASET new=DATASET, or use --unique to find "
                         "duplicates in one");
}

rec_status rec_sides_choose(const rec_datasets *datasets, const rec_strings *given,
                            rec_sides *sides, rec_error *err)
{
    size_t file_count = 0;
    for (size_t d = 0; d < datasets->count; d++) {
        const rec_dataset *dataset = &datasets->items[d];
        if (dataset->count == 0)
            continue;
        rec_buf name = {0};
        if (given->items[dataset->argument])
            rec_buf_add_text(&name, given->items[dataset->argument]);
        else
            name_side(dataset, &name);
        uint32_t side = (uint32_t)rec_names_add(&sides->names, rec_buf_view(&name));
        for (size_t f = 0; f < dataset->count; f++)
            *REC_APPEND(sides->of_file, file_count) = side;
        rec_buf_free(&name);
    }
    return require_two(&sides->names, given, err);
}

void rec_sides_free(rec_sides *sides)
{
    rec_names_free(&sides->names);
    free(sides->of_file);
}
