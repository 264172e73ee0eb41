#include "store/temp_file.h"

#include "base/alloc.h"
#include "base/names.h"
#include "store/bookkeeping.h"
#include "store/directory.h"
#include "store/lock.h"
#include "store/path.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define CREATE_ATTEMPTS 20
#define RANDOM_ID_DIGITS 32

static bool remove_if_dead(const char *path, const char *id, bool unproven)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0)
        return false;
    rec_lock_scope scope;
    rec_error ignored = {0};
    bool removed = rec_lock_file(fd, path, true, &scope, &ignored) == REC_OK &&
                   (unproven || rec_writer_is_dead(id, path, scope)) && unlink(path) == 0;
    close(fd);
    return removed;
}

/* A file with a plain random name was never locked, so nothing can prove its writer dead. */
static bool may_be_cleared(const char *id, bool unproven)
{
    return rec_is_writer_id(id) || (unproven && strlen(id) == RANDOM_ID_DIGITS &&
                                    strspn(id, "0123456789abcdef") == RANDOM_ID_DIGITS);
}

size_t rec_temp_files_clear(const char *directory, bool unproven)
{
    DIR *listing =
        rec_path_is_url(directory) || rec_path_is_staged(directory) ? NULL : opendir(directory);
    size_t removed = 0;
    for (const struct dirent *entry; listing && (entry = readdir(listing));) {
        if (!rec_starts_with(entry->d_name, REC_TEMP_PREFIX))
            continue;
        const char *id = entry->d_name + strlen(REC_TEMP_PREFIX);
        char *path = rec_path_join(directory, entry->d_name);
        removed += may_be_cleared(id, unproven) && remove_if_dead(path, id, unproven);
        free(path);
    }
    if (listing)
        closedir(listing);
    return removed;
}

static rec_lock_scope expected_scope(const char *directory)
{
    struct stat status;
    int fd = open(directory, O_PATH | O_CLOEXEC);
    if (fd < 0)
        return (rec_lock_scope){0};
    rec_lock_scope scope =
        fstat(fd, &status) == 0 ? rec_lock_scope_of(fd, status.st_dev) : (rec_lock_scope){0};
    close(fd);
    return scope;
}

/* A tool may save a million files in one directory, and must not list it for each. */
static bool is_first_visit(const char *directory)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static rec_names visited;
    pthread_mutex_lock(&mutex);
    size_t known = visited.count;
    bool is_new = rec_names_add(&visited, rec_view_text(directory)) == known;
    pthread_mutex_unlock(&mutex);
    return is_new;
}

/*
 * False if another name must be tried: the lock is not of the scope that this name claims, or
 * someone who was clearing the directory got the lock first.
 */
static bool lock_as_named(int fd, const char *path, rec_lock_scope *scope, rec_error *failure)
{
    uint32_t claimed = scope->tag;
    return rec_lock_file(fd, path, false, scope, failure) == REC_OK && scope->tag == claimed;
}

rec_status rec_temp_file_create(const char *directory, const char *name, mode_t mode, char **path,
                                int *fd, rec_error *err)
{
    REC_TRY(rec_directory_make(directory, err));
    /* That of the last file is mostly right, and a wrong one only costs another attempt. */
    static _Thread_local rec_lock_scope scope;
    bool is_new = is_first_visit(directory);
    if (is_new)
        rec_temp_files_clear(directory, false);
    if (is_new || scope.tag == 0)
        scope = expected_scope(directory);
    int errnum = 0;
    for (int attempt = 0; errnum == 0 && attempt < CREATE_ATTEMPTS; attempt++) {
        char *base = rec_format(REC_TEMP_PREFIX "%s", rec_writer_id(scope).text);
        char *tried = rec_path_join(directory, base);
        rec_error failure = {0};
        free(base);
        *fd = open(tried, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (*fd < 0) {
            errnum = errno;
        } else if (lock_as_named(*fd, tried, &scope, &failure)) {
            *path = tried;
            return REC_OK;
        } else {
            close(*fd);
            unlink(tried);
        }
        free(tried);
    }
    *fd = -1;
    return rec_fail_errno(err, errnum ? errnum : ENOLCK, "could not start writing \"%s\"", name);
}
