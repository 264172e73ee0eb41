/*
 * Makes reads of files whose names contain MISREAD_FILE go wrong, as a faulty machine would.
 * MISREAD says how, and MISREAD_AT lists the offsets:
 *
 *   cache    bit 3 is flipped in cached reads, until the file is evicted
 *   sticky   the same, but eviction does not help
 *   medium   bit 3 is flipped in direct reads
 *   once     bit 3 is flipped in the first read of each offset
 *   page     cached reads give zeros for the whole page
 *   sector   the page cannot be read
 *   grow     the file gets one more byte when that offset is read
 *   cpu      the library's CRC of more than 2000 bytes is wrong
 *
 * With MISREAD_NO_DIRECT the file system refuses O_DIRECT.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PAGE 4096
#define MAX_OFFSETS 16

static atomic_bool evicted;
static atomic_bool was_read[MAX_OFFSETS];

static bool mode_is(const char *name)
{
    const char *mode = getenv("MISREAD");
    return mode && strcmp(mode, name) == 0;
}

static bool is_target(int fd, char *path)
{
    const char *name = getenv("MISREAD_FILE");
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, PATH_MAX - 1);
    path[size > 0 ? size : 0] = '\0';
    const char *base = strrchr(path, '/');
    return name && base && strstr(base, name);
}

static void grow(const char *path)
{
    FILE *file = fopen(path, "ab");
    if (!file || fputc(0, file) == EOF || fclose(file) != 0)
        abort();
}

/* `place` is the faulty offset within the `size` bytes that were read from `offset`. */
static void spoil(int fd, const char *path, char *bytes, size_t size, off64_t offset, size_t place,
                  bool first)
{
    bool direct = fcntl(fd, F_GETFL) & O_DIRECT;
    bool cached = !direct && (mode_is("sticky") || (mode_is("cache") && !evicted));
    if (cached || (direct && mode_is("medium")) || (first && mode_is("once")))
        bytes[place] ^= 8;
    if (first && mode_is("grow"))
        grow(path);
    size_t lead = ((size_t)offset + place) % PAGE;
    size_t from = lead < place ? place - lead : 0;
    size_t to = place - lead + PAGE < size ? place - lead + PAGE : size;
    if (!direct && mode_is("page"))
        memset(bytes + from, 0, to - from);
}

ssize_t pread64(int fd, void *buf, size_t nbytes, off64_t offset)
{
    char path[PATH_MAX];
    ssize_t got = syscall(SYS_pread64, fd, buf, nbytes, offset);
    char *list = getenv("MISREAD_AT");
    if (got <= 0 || !list || !is_target(fd, path))
        return got;
    for (size_t i = 0; *list && i < MAX_OFFSETS; i++) {
        off64_t at = strtoll(list, &list, 10);
        off64_t page = at - at % PAGE;
        if (mode_is("sector") && page < offset + got && offset < page + PAGE) {
            errno = EIO;
            return -1;
        }
        if (at >= offset && at < offset + got)
            spoil(fd, path, buf, (size_t)got, offset, (size_t)(at - offset),
                  !atomic_exchange(&was_read[i], true));
    }
    return got;
}

int posix_fadvise64(int fd, off64_t offset, off64_t len, int advise)
{
    char path[PATH_MAX];
    (void)offset;
    (void)len;
    if (advise == POSIX_FADV_DONTNEED && is_target(fd, path))
        evicted = true;
    return 0;
}

int open64(const char *file, int oflag, ...)
{
    va_list arguments;
    va_start(arguments, oflag);
    int mode = oflag & O_CREAT ? va_arg(arguments, int) : 0;
    va_end(arguments);
    if ((oflag & O_DIRECT) && getenv("MISREAD_NO_DIRECT")) {
        errno = EINVAL;
        return -1;
    }
    return (int)syscall(SYS_openat, AT_FDCWD, file, oflag, mode);
}

unsigned crc32_iscsi(unsigned char *buffer, int size, unsigned crc);

unsigned crc32_iscsi(unsigned char *buffer, int size, unsigned crc)
{
    unsigned (*real)(unsigned char *, int, unsigned);
    *(void **)&real = dlsym(RTLD_NEXT, "crc32_iscsi");
    return real(buffer, size, crc) ^ (size > 16 && mode_is("cpu"));
}
