#include "base/alloc.h"
#include "base/cancel.h"
#include "base/torn.h"
#include "store/posix/posix.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

/* Small enough to be checked while it is still in the core's cache. */
#define CACHED_READ_BYTES (256 * REC_KIB)
/* With no read-ahead by the kernel, only large requests keep a device busy. */
#define DIRECT_READ_BYTES (4 * REC_MIB)
#define HUGE_PAGE_BYTES (2 * REC_MIB)
#define PIPE_BYTES (1 << 20)

typedef struct {
    rec_source source;
    char *path;
    int fd;
    bool direct;
    rec_file_info info; /* when it was opened */
    uint64_t offset, end;
    uint8_t *memory, *buffer; /* the buffer starts at the first page boundary in it */
    size_t step_bytes;
} file_source;

static rec_status fail_changed(const char *path, rec_error *err)
{
    rec_error_set(err, REC_CHANGED, "\"%s\" changed while it was being read", path);
    rec_hint(err, "wait until its writer has finished, then run the command again");
    return REC_CHANGED;
}

static rec_status describe_open_file(int fd, const char *path, const rec_file_info *pinned,
                                     rec_file_info *info, rec_error *err)
{
    struct stat status;
    if (fstat(fd, &status) != 0)
        return rec_fail_errno(err, errno, "could not look at \"%s\"", path);
    rec_posix_describe(&status, info);
    if (info->kind == REC_DIRECTORY)
        return rec_fail_errno(err, EISDIR, "could not read \"%s\"", path);
    if (pinned && pinned->version[0] && strcmp(pinned->version, info->version) != 0)
        return fail_changed(path, err);
    return REC_OK;
}

static rec_status fail_read(const char *path, uint64_t offset, int errnum, rec_error *err)
{
    if (errnum != EIO)
        return rec_fail_errno(err, errnum, "could not read \"%s\" at byte %" PRIu64, path, offset);
    rec_error_set(err, REC_UNREADABLE,
                  "could not read \"%s\" at byte %" PRIu64 ": Input/output error", path, offset);
    rec_hint(err, "the medium may be failing: look at dmesg, and run rec-verify on the file");
    return REC_UNREADABLE;
}

static size_t round_up_to_page(uint64_t bytes)
{
    return (bytes + REC_PAGE_BYTES - 1) / REC_PAGE_BYTES * REC_PAGE_BYTES;
}

static rec_status file_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    file_source *self = (file_source *)source;
    rec_file_info now = {0};
    while (self->offset < self->end) {
        REC_TRY(rec_cancel_check(err));
        size_t lead = self->direct ? self->offset % REC_PAGE_BYTES : 0;
        size_t wanted = REC_MIN(self->step_bytes, self->end - self->offset + lead);
        ssize_t got =
            pread(self->fd, self->buffer, self->direct ? round_up_to_page(wanted) : wanted,
                  (off_t)(self->offset - lead));
        if (got > (ssize_t)lead) {
            *bytes = rec_view_of(self->buffer + lead, REC_MIN((size_t)got, wanted) - lead);
            self->offset += bytes->size;
            return REC_OK;
        }
        if (got >= 0)
            return fail_changed(self->path, err);
        /* Close in on a bad sector, so that all the bytes before it are delivered. */
        if (errno == EIO && self->step_bytes > REC_PAGE_BYTES)
            self->step_bytes = REC_PAGE_BYTES;
        else if (errno != EINTR)
            return fail_read(self->path, self->offset, errno, err);
    }
    return describe_open_file(self->fd, self->path, &self->info, &now, err);
}

static rec_status stream_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    file_source *self = (file_source *)source;
    while (self->offset < self->end) {
        REC_TRY(rec_wait_fd(self->fd, POLLIN, err));
        ssize_t got =
            read(self->fd, self->buffer, REC_MIN(self->step_bytes, self->end - self->offset));
        if (got >= 0) {
            *bytes = rec_view_of(self->buffer, (size_t)got);
            self->offset += bytes->size;
            break;
        }
        if (errno != EINTR && errno != EAGAIN)
            return rec_fail_errno(err, errno, "could not read \"%s\"", self->path);
    }
    return REC_OK;
}

static void file_free(rec_source *source)
{
    file_source *self = (file_source *)source;
    if (self->fd >= 0)
        close(self->fd);
    free(self->memory);
    free(self->path);
    free(self);
}

static rec_status open_descriptor(file_source *self, const rec_read_options *options,
                                  rec_error *err)
{
    if (strcmp(self->path, "-") == 0) {
        self->info.kind = REC_STREAM;
        self->fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
        return self->fd >= 0 ? REC_OK : rec_fail_errno(err, errno, "could not read standard input");
    }
    /* Without O_NONBLOCK, opening a FIFO would wait where no signal can end the wait. */
    self->fd = open(self->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | (self->direct ? O_DIRECT : 0));
    if (self->fd < 0 && self->direct && errno == EINVAL)
        return rec_fail(err, REC_UNSUPPORTED,
                        "cannot read \"%s\" past the cache: its file system has no direct I/O",
                        self->path);
    if (self->fd < 0)
        return rec_fail_errno(err, errno, "could not open \"%s\"", self->path);

    /* tmpfs takes O_DIRECT, but the cache is all it has. */
    struct statfs system;
    if (self->direct && fstatfs(self->fd, &system) == 0 && system.f_type == TMPFS_MAGIC)
        return rec_fail(err, REC_UNSUPPORTED,
                        "cannot read \"%s\" past the cache: it lies only in memory", self->path);
    return describe_open_file(self->fd, self->path, options->pinned, &self->info, err);
}

static void allocate_buffer(file_source *self)
{
    /* A device takes few segments per request, so a direct read wants contiguous memory. */
    bool huge = self->direct && self->step_bytes >= HUGE_PAGE_BYTES;
    size_t alignment = huge ? HUGE_PAGE_BYTES : REC_PAGE_BYTES;
    /* Sources come and go by the thousand, and glibc cannot reuse what posix_memalign gave. */
    self->memory = rec_realloc(NULL, self->step_bytes + alignment, 1);
    self->buffer = self->memory + -(uintptr_t)self->memory % alignment;
    if (huge)
        madvise(self->buffer, self->step_bytes, MADV_HUGEPAGE);
}

rec_status rec_posix_open(rec_backend *backend, const char *path, const rec_read_options *options,
                          rec_source **source, rec_error *err)
{
    (void)backend;
    static const rec_source_ops file_ops = {file_next, file_free};
    static const rec_source_ops stream_ops = {stream_next, file_free};
    file_source *self = rec_alloc(1, sizeof *self);
    self->path = rec_strdup(path);
    self->direct = options->direct;
    rec_status status = open_descriptor(self, options, err);
    bool stream = self->info.kind == REC_STREAM;
    if (status == REC_OK && stream && (options->offset > 0 || options->direct))
        status = rec_fail(err, REC_UNSUPPORTED,
                          "cannot read \"%s\" again or past a cache: it is a stream", path);
    if (status != REC_OK) {
        file_free(&self->source);
        return status;
    }

    uint64_t size = stream ? REC_UNKNOWN : self->info.size;
    self->offset = REC_MIN(options->offset, size);
    uint64_t length = REC_MIN(options->length ? options->length : REC_UNKNOWN, size - self->offset);
    self->end = self->offset + length;
    size_t step = CACHED_READ_BYTES;
    if (self->direct)
        step = REC_MIN(REC_MAX(options->memory_bytes, REC_MIB), DIRECT_READ_BYTES);
    self->step_bytes = round_up_to_page(REC_MIN(step - REC_PAGE_BYTES, length)) + REC_PAGE_BYTES;
    allocate_buffer(self);
    if (stream)
        fcntl(self->fd, F_SETPIPE_SZ, PIPE_BYTES);
    self->source.ops = stream ? &stream_ops : &file_ops;
    *source = &self->source;
    if (stream)
        rec_source_refuse_torn(source, path);
    return REC_OK;
}

rec_status rec_posix_read_range(rec_backend *backend, const char *path,
                                const rec_read_options *options, void *into, rec_error *err)
{
    (void)backend;
    REC_TRY(rec_cancel_check(err));
    file_source file = {.path = (char *)path};
    rec_status status = open_descriptor(&file, options, err);
    for (size_t done = 0; status == REC_OK && done < options->length;) {
        ssize_t got = pread(file.fd, (uint8_t *)into + done, options->length - done,
                            (off_t)(options->offset + done));
        if (got > 0)
            done += (size_t)got;
        else if (got == 0)
            status = fail_changed(path, err);
        else if (errno != EINTR)
            status = fail_read(path, options->offset + done, errno, err);
    }
    if (file.fd >= 0)
        close(file.fd);
    return status;
}
