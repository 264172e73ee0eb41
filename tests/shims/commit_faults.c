/*
 * Preloaded into a tool, counts the calls that change a file system.
 *
 *   FAULT_AT=N      the Nth call meets the fault, and "fault!" goes to standard error
 *   FAULT=kill|term|int   that signal comes before the call
 *   FAULT=fail|fail-on    that call fails, or it and all after it
 *   FAULT_LOG=FILE  each change that succeeds is appended, for a model of a power failure
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static atomic_long calls;
static long fault_at;
static const char *fault = "";
static int log_fd = -1;

__attribute__((constructor)) static void read_settings(void)
{
    const char *at = getenv("FAULT_AT"), *kind = getenv("FAULT"), *log = getenv("FAULT_LOG");
    fault_at = at ? strtol(at, NULL, 10) : 0;
    fault = kind ? kind : "";
    if (log)
        log_fd = (int)syscall(SYS_openat, AT_FDCWD, log, O_WRONLY | O_CREAT | O_APPEND, 0666);
}

static bool is(const char *kind)
{
    return strcmp(fault, kind) == 0;
}

static bool is_due(void)
{
    long call = ++calls;
    if (call == fault_at)
        syscall(SYS_write, STDERR_FILENO, "fault!\n", 7);
    return call == fault_at || (call > fault_at && is("fail-on"));
}

static bool fails(int errnum)
{
    if (fault_at == 0 || !is_due())
        return false;
    if (is("kill") || is("term") || is("int")) {
        kill(getpid(), is("kill") ? SIGKILL : is("term") ? SIGTERM : SIGINT);
        return false;
    }
    errno = errnum;
    return true;
}

static int logged(long result, const char *call, const char *first, const char *second)
{
    if (result >= 0 && log_fd >= 0)
        dprintf(log_fd, "%s\t%ld\t%s\t%s\n", call, result, first, second);
    return (int)result;
}

static int logged_on(long result, const char *call, int fd, const void *data, size_t size)
{
    if (result < 0 || log_fd < 0)
        return (int)result;
    char *hex = calloc(2 * size + 1, 1);
    for (size_t i = 0; hex && i < size; i++)
        snprintf(hex + 2 * i, 3, "%02x", ((const unsigned char *)data)[i]);
    logged(fd, call, hex ? hex : "", "");
    free(hex);
    return (int)result;
}

int open64(const char *path, int flags, ...)
{
    va_list arguments;
    va_start(arguments, flags);
    int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if ((flags & (O_CREAT | O_DIRECTORY)) && fails(ENOSPC))
        return -1;
    return logged(syscall(SYS_openat, AT_FDCWD, path, flags, mode),
                  flags & O_CREAT ? "create" : "open", path, "");
}

ssize_t write(int fd, const void *data, size_t size)
{
    if (fd <= STDERR_FILENO || !(fcntl(fd, F_GETFD) & FD_CLOEXEC))
        return syscall(SYS_write, fd, data, size);
    return fails(ENOSPC) ? -1
                         : logged_on(syscall(SYS_write, fd, data, size), "write", fd, data, size);
}

/* No test here cuts the real power, so the real sync would only cost time. */
int fsync(int fd)
{
    return fails(EIO) ? -1 : logged_on(0, "fsync", fd, NULL, 0);
}

int flock(int fd, int operation)
{
    return fails(ENOLCK) ? -1 : (int)syscall(SYS_flock, fd, operation);
}

int renameat2(int from_fd, const char *from, int to_fd, const char *to, unsigned flags)
{
    return fails(EIO) ? -1
                      : logged(syscall(SYS_renameat2, from_fd, from, to_fd, to, flags), "rename",
                               from, to);
}

int rename(const char *from, const char *to)
{
    return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0);
}

int mkdir(const char *path, mode_t mode)
{
    return fails(ENOSPC) ? -1
                         : logged(syscall(SYS_mkdirat, AT_FDCWD, path, mode), "mkdir", path, "");
}

int unlink(const char *path)
{
    return fails(EIO) ? -1 : logged(syscall(SYS_unlinkat, AT_FDCWD, path, 0), "remove", path, "");
}

int rmdir(const char *path)
{
    return logged(syscall(SYS_unlinkat, AT_FDCWD, path, AT_REMOVEDIR), "remove", path, "");
}

int remove(const char *path)
{
    int result = unlink(path);
    return result != 0 && errno == EISDIR ? rmdir(path) : result;
}
