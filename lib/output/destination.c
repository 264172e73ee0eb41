#include "output/destination.h"

#include "base/alloc.h"
#include "dataset/shard_name.h"
#include "store/path.h"

#include <stdlib.h>

rec_status rec_names_a_directory(rec_store *store, const char *destination, bool *is_directory,
                                 rec_error *err)
{
    rec_store_traits traits;
    rec_file_info info;
    rec_error absent = {0};
    if (destination[0] == '\0')
        return rec_fail(err, REC_USAGE, "the destination is empty");
    REC_TRY(rec_store_get_traits(store, destination, &traits, err));
    if (rec_ends_with(destination, "/"))
        *is_directory = true;
    else if (traits.has_directories)
        *is_directory = rec_store_stat(store, destination, &info, &absent) == REC_OK &&
                        info.kind == REC_DIRECTORY;
    else
        *is_directory = !strchr(strstr(destination, "://") + 3, '/');
    return REC_OK;
}

bool rec_names_a_set(const char *destination)
{
    rec_set_name set;
    rec_error malformed = {0};
    bool is_set = rec_set_name_parse(destination, &set, &malformed) != REC_OK || set.is_set;
    rec_set_name_free(&set);
    return is_set;
}

char *rec_resolve_path(const char *path)
{
    char *whole = rec_path_trim_slashes(path);
    if (rec_path_is_url(whole))
        return whole;
    char *existing = rec_strdup(whole), *real;
    size_t length = strlen(whole);
    while (!(real = realpath(length > 0 ? existing : ".", NULL)) && length > 0) {
        const char *slash = strrchr(existing, '/');
        length = !slash || length == 1 ? 0 : REC_MAX((size_t)(slash - existing), 1);
        existing[length] = '\0';
    }
    const char *rest = whole + length + strspn(whole + length, "/");
    char *resolved = real ? rec_path_join(real, rest[0] != '\0' ? rest : ".") : rec_strdup(whole);
    free(real);
    free(existing);
    free(whole);
    return resolved;
}

char *rec_resolve_entry(const char *path)
{
    char *trimmed = rec_path_trim_slashes(path);
    char *directory = rec_path_directory(trimmed), *place = rec_resolve_path(directory);
    char *entry = rec_path_join(place, rec_path_base(trimmed));
    free(place);
    free(directory);
    free(trimmed);
    return entry;
}
