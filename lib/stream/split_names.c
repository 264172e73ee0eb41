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
    const char *found = NULL;
    while (*path) {
        size_t length = 0;
        while (isalpha((unsigned char)path[length]))
            length++;
        const char *word = rec_split_word(rec_view_of(path, length), false);
        found = word ? word : found;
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
