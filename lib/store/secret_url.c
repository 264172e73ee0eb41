#include "store/secret_url.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/text.h"
#include "store/path.h"

#include <stdlib.h>

/* Numbered alike. */
static rec_names names, urls;

static bool is_web(const char *path)
{
    return rec_starts_with(path, "http://") || rec_starts_with(path, "https://");
}

static const char *conceal(const char *path)
{
    char *plain = rec_path_printable(path);
    size_t number = rec_names_add(&urls, rec_view_text(path));
    if (number == names.count) {
        /* A fragment keeps apart URLs that differ only in their secrets. */
        bool is_taken = rec_names_find(&names, rec_view_text(plain)) != REC_NAME_ABSENT;
        char *name = is_taken ? rec_format("%s#%zu", plain, number + 1) : rec_strdup(plain);
        rec_names_add(&names, rec_view_text(name));
        free(name);
    }
    free(plain);
    return (const char *)names.items[number].data;
}

const char *rec_url_conceal(const char *path)
{
    static rec_strings labelled;
    if (is_web(path))
        return conceal(path);
    size_t label = strcspn(path, "=/") + 1;
    if (path[label - 1] != '=' || !is_web(path + label))
        return path;
    rec_strings_take(&labelled, rec_format("%.*s%s", (int)label, path, conceal(path + label)));
    return labelled.items[labelled.count - 1];
}

const char *rec_url_reveal(const char *name)
{
    size_t number = rec_names_find(&names, rec_view_text(name));
    return number == REC_NAME_ABSENT ? name : (const char *)urls.items[number].data;
}
