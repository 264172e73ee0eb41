#include "store/through.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/text.h"
#include "store/path.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define MAX_LINKS 40
#define NULL_DEVICE makedev(1, 3)

enum {
    NO_DESCRIPTOR = -1,
    OTHER_PROCESS = -2
};

static int descriptor_numbered(const char *text)
{
    uint64_t number;
    return rec_parse_count(text, &number) && number <= INT_MAX ? (int)number : NO_DESCRIPTOR;
}

/* These names count even where /dev or /proc lacks them, or the descriptor is closed. */
static int descriptor_by_name(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    static const char *const directories[] = {"/dev/fd/", "/proc/self/fd/"};
    for (size_t i = 0; i < REC_COUNT(standard); i++)
        if (strcmp(path, standard[i]) == 0)
            return (int)i;
    for (size_t i = 0; i < REC_COUNT(directories); i++)
        if (rec_starts_with(path, directories[i]))
            return descriptor_numbered(path + strlen(directories[i]));
    return NO_DESCRIPTOR;
}

bool rec_is_descriptor_name(const char *path)
{
    return descriptor_by_name(path) >= 0;
}

/* In /proc, only descriptors are links with a number for a name. */
static int descriptor_of_link(const char *directory, const char *name)
{
    struct statfs system;
    int number = descriptor_numbered(name);
    if (number < 0 || statfs(directory, &system) != 0 || system.f_type != PROC_SUPER_MAGIC)
        return NO_DESCRIPTOR;
    char *real = realpath(directory, NULL), *self = realpath("/proc/self", NULL);
    bool ours = real && self && rec_starts_with(real, self) && real[strlen(self)] == '/';
    free(self);
    free(real);
    return ours ? number : OTHER_PROCESS;
}

/* Goes one link at a time, since the last would lead on to the file that is open. */
static int descriptor_behind(const char *path, int links_left)
{
    char target[PATH_MAX];
    int number = descriptor_by_name(path);
    ssize_t size = number < 0 && links_left > 0 ? readlink(path, target, sizeof target - 1) : -1;
    if (size < 0)
        return number;
    target[size] = '\0';
    char *directory = rec_path_directory(path);
    char *next = rec_path_join(*target == '/' ? "" : directory, target);
    number = descriptor_of_link(directory, rec_path_base(path));
    if (number == NO_DESCRIPTOR)
        number = descriptor_behind(next, links_left - 1);
    free(next);
    free(directory);
    return number;
}

static int descriptor_of(const char *path)
{
    return rec_path_is_url(path) ? NO_DESCRIPTOR : descriptor_behind(path, MAX_LINKS);
}

bool rec_is_written_through(const char *path)
{
    struct stat status;
    if (rec_path_is_url(path) || stat(path, &status) != 0)
        return descriptor_of(path) >= 0;
    if (S_ISCHR(status.st_mode) && status.st_rdev == NULL_DEVICE)
        return true;
    return !S_ISDIR(status.st_mode) && descriptor_of(path) >= 0;
}

bool rec_names_stdout(const char *path)
{
    return descriptor_of(path) == STDOUT_FILENO;
}

static int duplicate_inherited(int number)
{
    /* One that closes on exec is our own, and may be a staged shard. */
    if (fcntl(number, F_GETFD) == 0 && (fcntl(number, F_GETFL) & O_ACCMODE) != O_RDONLY)
        return fcntl(number, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    errno = EBADF;
    return -1;
}

rec_status rec_through_open(const char *path, int *fd, rec_error *err)
{
    int number = descriptor_of(path);
    *fd = number >= 0 ? duplicate_inherited(number) : open(path, O_WRONLY | O_CLOEXEC);
    return *fd < 0 ? rec_fail_errno(err, errno, "could not write to \"%s\"", path) : REC_OK;
}

rec_status rec_through_write(int fd, const char *name, rec_view bytes, rec_error *err)
{
    while (bytes.size > 0) {
        REC_TRY(rec_wait_fd(fd, POLLOUT, err));
        ssize_t done = rec_write_fd(fd, bytes);
        if (done >= 0)
            bytes = rec_view_of(bytes.data + done, bytes.size - (size_t)done);
        else if (errno != EINTR && errno != EAGAIN)
            return name ? rec_fail_errno(err, errno, "could not write to \"%s\"", name)
                        : rec_fail_errno(err, errno, "could not write to standard output");
    }
    return REC_OK;
}

rec_status rec_refuse_special_file(const char *path, rec_error *err)
{
    struct stat status;
    bool special = !rec_path_is_url(path) && stat(path, &status) == 0 && !S_ISREG(status.st_mode) &&
                   !S_ISDIR(status.st_mode);
    if (!special && descriptor_of(path) == NO_DESCRIPTOR)
        return REC_OK;
    rec_error_set(err, REC_EXISTS, "cannot write \"%s\": it is %s", path,
                  special ? "a device or a pipe" : "a link to an open descriptor");
    return rec_hint(err, "write to /dev/stdout or /dev/fd/N, and redirect that");
}
