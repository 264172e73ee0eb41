#include "stream/split_names.h"

#include "base/alloc.h"
#include "base/split.h"
#include "store/path.h"

#include <ctype.h>
#include <stdlib.h>

char *rec_split_named_by(const rec_context *context, const char *argument)
{
    const char *equals = strchr(argument, '=');
    if (!equals)
        return NULL;
    char *name = rec_strndup(argument, (size_t)(equals - argument));
    char *top = rec_strndup(argument, strcspn(argument, "/"));
    rec_error ignored = {0};
    bool exists = true;
    if (rec_split_check_name(name, &ignored) != REC_OK ||
        rec_store_exists(context->input, top, &exists, &ignored) != REC_OK || exists) {
        free(name);
        name = NULL;
    }
    free(top);
    return name;
}

/* The last usual name of a split that stands as a word of its own in `path`, or NULL. */
static const char *usual_word_in(const char *path)
{
    static const char *const usual[] = {"train", "test", "validation", "valid",
                                        "val",   "dev",  "eval"};
    const char *found = NULL;
    while (*path) {
        size_t length = 0;
        while (isalpha((unsigned char)path[length]))
            length++;
        for (size_t i = 0; i < REC_COUNT(usual); i++)
            if (strlen(usual[i]) == length && strncasecmp(path, usual[i], length) == 0)
                found = usual[i];
        path += REC_MAX(length, 1);
    }
    return found;
}

const char *rec_split_of_path(const char *path)
{
    const char *word = usual_word_in(rec_path_base(path));
    char *directory = rec_path_directory(path);
    const char *folder = rec_path_base(directory);
    folder += rec_starts_with(folder, "Split-") ? strlen("Split-") : 0; /* as TFX names them */
    const char *folder_word = usual_word_in(folder);
    if (!word && folder_word && strcasecmp(folder, folder_word) == 0)
        word = folder_word;
    free(directory);
    return word;
}

static const char *split_by_name(const rec_dataset *dataset)
{
    return dataset->tfds_split ? dataset->tfds_split : rec_split_of_path(dataset->name);
}

rec_status rec_split_number(rec_strings *splits, const char *name, uint8_t *index, rec_error *err)
{
    REC_TRY(rec_split_check_name(name, err));
    for (*index = 0; *index < splits->count; ++*index)
        if (strcmp(splits->items[*index], name) == 0)
            return REC_OK;
    if (splits->count == REC_MAX_SPLITS)
        return rec_fail(err, REC_LIMIT, "the input has more than %d splits", REC_MAX_SPLITS);
    rec_strings_add(splits, name);
    return REC_OK;
}

static rec_status assign(const rec_datasets *datasets, char *const *given, rec_strings *splits,
                         uint8_t *split_of, rec_error *err)
{
    bool any_named = false;
    for (size_t i = 0; i < datasets->count; i++)
        any_named =
            any_named || given[datasets->items[i].argument] || split_by_name(&datasets->items[i]);
    /* Data that speaks of no split is TFDS's "train", but must not be merged by accident. */
    if (!any_named) {
        REC_TRY(rec_datasets_refuse_mixture(datasets, err));
        return rec_split_number(splits, "train", split_of, err);
    }
    const rec_dataset *latest[REC_MAX_SPLITS] = {0};
    for (size_t i = 0; i < datasets->count; i++) {
        const rec_dataset *dataset = &datasets->items[i];
        const char *name =
            given[dataset->argument] ? given[dataset->argument] : split_by_name(dataset);
        if (!name) {
            rec_error_set(err, REC_USAGE, "cannot tell which split \"%s\" is", dataset->name);
            return rec_hint(err, "name each input's split, as in train=DATASET test=DATASET");
        }
        REC_TRY(rec_split_number(splits, name, &split_of[i], err));
        const rec_dataset *before = latest[split_of[i]];
        if (before && before->argument == dataset->argument &&
            (before->set.is_set || dataset->set.is_set)) {
            rec_error_set(err, REC_USAGE, "\"%s\" and \"%s\" would both go into the split \"%s\"",
                          before->name, dataset->name, name);
            return rec_hint(err, "to merge them, name each on the command line");
        }
        latest[split_of[i]] = dataset;
    }
    return REC_OK;
}

rec_status rec_find_split_datasets(const rec_context *context,
                                   const rec_record_feed_options *options, rec_datasets *datasets,
                                   rec_strings *splits, uint8_t **split_of, rec_error *err)
{
    bool apart = options->keep_apart && !options->split;
    char **given = rec_alloc(options->count, sizeof *given);
    const char **paths = rec_alloc(options->count, sizeof *paths);
    for (size_t i = 0; i < options->count; i++) {
        given[i] = apart ? rec_split_named_by(context, options->datasets[i]) : NULL;
        paths[i] = options->datasets[i] + (given[i] ? strlen(given[i]) + 1 : 0);
    }
    rec_status status = rec_datasets_find(
        context->input, paths, options->count,
        &(rec_find_options){.threads = context->jobs, .allow_empty = context->allow_empty},
        datasets, err);
    *split_of = rec_alloc(datasets->count, sizeof **split_of);
    if (status == REC_OK)
        status = rec_datasets_require_whole(datasets, context->observer, err);
    if (status == REC_OK)
        status = apart ? assign(datasets, given, splits, *split_of, err)
                       : rec_datasets_refuse_mixture(datasets, err);
    for (size_t i = 0; i < options->count; i++)
        free(given[i]);
    free(given);
    free(paths);
    return status;
}
