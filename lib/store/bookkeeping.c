#include "store/bookkeeping.h"

#include "base/text.h"
#include "store/path.h"

const char *rec_find_bookkeeping(const char *path)
{
    for (const char *at = path; (at = strstr(at, REC_BOOKKEEPING)) != NULL; at++) {
        char next = at[strlen(REC_BOOKKEEPING)];
        if ((at == path || at[-1] == '/') && (next == '/' || next == '\0'))
            return at;
    }
    return NULL;
}

/* Where the area's name ends in `path`, or NULL. */
static const char *after_area(const char *path)
{
    const size_t suffix = strlen(REC_AREA_SUFFIX);
    for (const char *at = path; (at = strstr(at, REC_BOOKKEEPING "/")); at++) {
        const char *name = at + strlen(REC_BOOKKEEPING "/");
        size_t size = strcspn(name, "/");
        if ((at == path || at[-1] == '/') && size >= suffix &&
            rec_starts_with(name + size - suffix, REC_AREA_SUFFIX))
            return name + size;
    }
    return NULL;
}

rec_bookkeeping_level rec_bookkeeping_level_of(const char *directory)
{
    const char *rest = after_area(directory);
    if (strcmp(rec_path_base(directory), REC_BOOKKEEPING) == 0)
        return REC_BOOKKEEPING_TOP;
    if (rest && !*rest)
        return REC_BOOKKEEPING_AREA;
    return rest && !strchr(rest + 1, '/') ? REC_BOOKKEEPING_STAGING : REC_NOT_BOOKKEEPING;
}

bool rec_path_is_staged(const char *path)
{
    const char *rest = after_area(path);
    return rest && *rest;
}
