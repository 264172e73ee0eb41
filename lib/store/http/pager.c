#include "store/http/pager.h"

#include "base/alloc.h"

#include <stdlib.h>

void rec_pager_init(rec_pager *pager, const char *directory_key, const char *prefix,
                    rec_listing *listing)
{
    bool needs_slash = *directory_key && !rec_ends_with(directory_key, "/");
    *pager =
        (rec_pager){.prefix = rec_format("%s%s%s", directory_key, needs_slash ? "/" : "", prefix),
                    .directory_size = strlen(directory_key) + needs_slash,
                    .listing = listing};
}

void rec_pager_add(rec_pager *pager, const char *key, const rec_file_info *info)
{
    if (!rec_starts_with(key, pager->prefix))
        return;
    const char *name = key + pager->directory_size;
    bool has_slash = rec_ends_with(name, "/");
    size_t size = strlen(name) - has_slash;
    if (size == 0 || (has_slash && info->kind == REC_FILE))
        return;
    *REC_APPEND(pager->listing->entries, pager->listing->count) =
        (rec_entry){rec_strndup(name, size), *info};
}

bool rec_pager_turn_page(rec_pager *pager, const char *token)
{
    if (token && pager->token && strcmp(token, pager->token) == 0)
        return false;
    free(pager->token);
    pager->token = token ? rec_strdup(token) : NULL;
    return true;
}

void rec_pager_free(rec_pager *pager)
{
    free(pager->prefix);
    free(pager->token);
}
