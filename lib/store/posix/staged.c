#include "base/alloc.h"
#include "base/cancel.h"
#include "json/json.h"
#include "store/bookkeeping.h"
#include "store/directory.h"
#include "store/path.h"
#include "store/posix/posix.h"
#include "store/temp_file.h"
#include "store/through.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Stands in for a staged file where the output is written through: publishing has nothing to do. */
typedef struct {
    rec_staged staged;
    char *path;
    int fd;
} through_file;

static rec_status through_write(rec_staged *staged, rec_view bytes, rec_error *err)
{
    const through_file *self = (through_file *)staged;
    return rec_through_write(self->fd, self->path, bytes, err);
}

static rec_status through_finish(rec_staged *staged, rec_error *err)
{
    (void)err;
    staged->published = true;
    return REC_OK;
}

static void through_free(rec_staged *staged, bool discard)
{
    through_file *self = (through_file *)staged;
    (void)discard;
    close(self->fd);
    free(self->path);
    free(self);
}

static rec_status create_through(const char *path, rec_staged **staged, rec_error *err)
{
    static const rec_staged_ops ops = {
        .write = through_write, .finish = through_finish, .free = through_free};
    int fd;
    REC_TRY(rec_through_open(path, &fd, err));
    through_file *self = rec_alloc(1, sizeof *self);
    *self = (through_file){.staged.ops = &ops, .path = rec_strdup(path), .fd = fd};
    *staged = &self->staged;
    return REC_OK;
}

#define MAX_BUFFER_BYTES (256 * REC_KIB)
#define LONG_PIECE_BYTES (96 * REC_KIB)
/* The device starts on each stretch while we fill the next, so the final sync has little to do. */
#define WRITE_BEHIND_BYTES (4 * REC_MIB)

typedef struct {
    rec_staged staged;
    char *path; /* for messages */
    char *temp;
    rec_file_info info; /* once finished; a rename keeps it */
    rec_file_info old;  /* what had its name at first; the version is "" if nothing did */
    bool scratch;
    int fd;
    int lock_fd; /* keeps a file that lies beside its final name locked, past finish */
    uint8_t *buffer;
    size_t buffered, buffer_bytes;
    uint64_t written, submitted;
} staged_file;

static rec_status write_all(staged_file *self, const uint8_t *data, size_t size, rec_error *err)
{
    while (size > 0) {
        REC_TRY(rec_cancel_check(err));
        ssize_t done = write(self->fd, data, REC_MIN(size, WRITE_BEHIND_BYTES));
        if (done < 0 && errno == EINTR)
            continue;
        if (done < 0)
            return rec_fail_errno(err, errno, "could not write \"%s\"", self->path);
        data += done;
        size -= (size_t)done;
        self->written += (size_t)done;

        uint64_t whole = self->written / WRITE_BEHIND_BYTES * WRITE_BEHIND_BYTES;
        if (!self->scratch && whole > self->submitted) {
            /* Only a hint: fsync reports any failure. */
            sync_file_range(self->fd, (off_t)self->submitted, (off_t)(whole - self->submitted),
                            SYNC_FILE_RANGE_WRITE);
            self->submitted = whole;
        }
    }
    return REC_OK;
}

static rec_status file_write(rec_staged *staged, rec_view bytes, rec_error *err)
{
    staged_file *self = (staged_file *)staged;
    /* Only whole pages are written, and a long piece is copied only up to the next. */
    while (bytes.size > 0) {
        bool is_long = bytes.size >= REC_MIN(LONG_PIECE_BYTES, self->buffer_bytes);
        size_t taken = bytes.size / REC_PAGE_BYTES * REC_PAGE_BYTES;
        if (is_long && self->buffered == 0) {
            REC_TRY(write_all(self, bytes.data, taken, err));
        } else {
            if (!self->buffer)
                self->buffer = rec_alloc_pages(self->buffer_bytes);
            size_t full = is_long ? (self->buffered / REC_PAGE_BYTES + 1) * REC_PAGE_BYTES
                                  : self->buffer_bytes;
            taken = REC_MIN(bytes.size, full - self->buffered);
            memcpy(self->buffer + self->buffered, bytes.data, taken);
            self->buffered = (self->buffered + taken) % full;
            if (self->buffered == 0)
                REC_TRY(write_all(self, self->buffer, full, err));
        }
        bytes = rec_view_of(bytes.data + taken, bytes.size - taken);
    }
    return REC_OK;
}

static rec_status file_finish(rec_staged *staged, rec_error *err)
{
    staged_file *self = (staged_file *)staged;
    REC_TRY(write_all(self, self->buffer, self->buffered, err));
    free(self->buffer);
    self->buffer = NULL;
    if (!self->scratch && fsync(self->fd) != 0)
        return rec_fail_errno(err, errno, "could not sync \"%s\"", self->path);

    int fd = self->fd;
    self->fd = -1;
    struct stat status;
    /* NFS settles the time of modification only at the close. */
    if (close(fd) != 0 || stat(self->temp, &status) != 0)
        return rec_fail_errno(err, errno, "could not close \"%s\"", self->path);
    rec_posix_describe(&status, &self->info);
    return REC_OK;
}

static rec_status look_at(const char *path, struct stat *status, bool *exists, rec_error *err)
{
    *exists = lstat(path, status) == 0;
    if (!*exists && errno != ENOENT && errno != ENOTDIR)
        return rec_fail_errno(err, errno, "could not look at \"%s\"", path);
    return REC_OK;
}

static rec_status file_is_published(rec_staged *staged, const char *path, bool *published,
                                    rec_error *err)
{
    staged_file *self = (staged_file *)staged;
    struct stat final, temp;
    bool has_temp;
    REC_TRY(look_at(path, &final, published, err));
    if (!*published)
        return REC_OK;
    REC_TRY(look_at(self->temp, &temp, &has_temp, err));
    rec_file_info info;
    rec_posix_describe(&final, &info);
    /* Both names exist where a rename had to be a link and an unlink. */
    *published =
        has_temp ? temp.st_ino == final.st_ino : strcmp(info.version, self->info.version) == 0;
    if (*published || has_temp || info.size != staged->size)
        return REC_OK;
    /* The file that it is to replace may have its CRC, as all that end in their own do. */
    if (strcmp(info.version, self->old.version) == 0)
        return REC_OK;
    /* A copy of an interrupted commit has the same files with other times. */
    uint64_t size;
    uint32_t crc32c;
    REC_TRY(rec_store_checksum(staged->store, path, NULL, &size, &crc32c, err));
    *published = crc32c == staged->crc32c;
    return REC_OK;
}

/* Another time alone is no change: a copy of an interrupted job has the same bytes. */
static rec_status file_confirm(rec_staged *staged, rec_error *err)
{
    staged_file *self = (staged_file *)staged;
    struct stat status;
    bool exists;
    REC_TRY(look_at(self->temp, &status, &exists, err));
    if (!exists || !S_ISREG(status.st_mode) || (uint64_t)status.st_size != staged->size)
        return rec_staged_fail_changed(self->path, err);
    rec_file_info info;
    rec_posix_describe(&status, &info);
    if (strcmp(info.version, self->info.version) == 0)
        return REC_OK;
    uint64_t size;
    uint32_t crc32c;
    REC_TRY(rec_store_checksum(staged->store, self->temp, NULL, &size, &crc32c, err));
    if (crc32c != staged->crc32c)
        return rec_staged_fail_changed(self->path, err);
    self->info = info;
    return REC_OK;
}

static rec_status file_publish(rec_staged *staged, const char *path, bool replace, rec_error *err)
{
    staged_file *self = (staged_file *)staged;
    bool published;
    REC_TRY(file_is_published(staged, path, &published, err));
    if (published)
        return REC_OK;
    REC_TRY(file_confirm(staged, err));
    return rec_file_rename(self->temp, path, replace, err);
}

static const char *file_location(const rec_staged *staged)
{
    return ((const staged_file *)staged)->temp;
}

static rec_status file_withdraw(rec_staged *staged, const char *path, rec_error *err)
{
    const char *temp = file_location(staged);
    unlink(temp);
    return rec_file_rename(path, temp, true, err);
}

static void file_save(const rec_staged *staged, json_object *token)
{
    const staged_file *self = (const staged_file *)staged;
    rec_json_set_text(token, "temp", rec_path_base(self->temp));
    rec_json_set_text(token, "version", self->info.version);
    if (self->old.version[0])
        rec_json_set_text(token, "replaces", self->old.version);
}

static void file_free(rec_staged *staged, bool discard)
{
    staged_file *self = (staged_file *)staged;
    if (self->fd >= 0)
        close(self->fd);
    if (discard)
        unlink(self->temp);
    if (self->lock_fd >= 0)
        close(self->lock_fd);
    free(self->buffer);
    free(self->temp);
    free(self->path);
    free(self);
}

static staged_file *file_new(const rec_write_options *options)
{
    static const rec_staged_ops ops = {
        .write = file_write,
        .finish = file_finish,
        .publish = file_publish,
        .is_published = file_is_published,
        .location = file_location,
        .confirm = file_confirm,
        .withdraw = file_withdraw,
        .save = file_save,
        .free = file_free,
    };
    staged_file *self = rec_alloc(1, sizeof *self);
    self->staged.ops = &ops;
    self->path = rec_strdup(options->path);
    self->fd = self->lock_fd = -1;
    return self;
}

static rec_status open_in_staging(staged_file *self, const char *directory, mode_t mode,
                                  rec_error *err)
{
    char *name = rec_format(REC_TEMP_PREFIX "%s", rec_random_id().text);
    self->temp = rec_path_join(directory, name);
    free(name);
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC;
    self->fd = open(self->temp, flags, mode);
    if (self->fd < 0 && errno == ENOENT) {
        REC_TRY(rec_directory_make(directory, err));
        self->fd = open(self->temp, flags, mode);
    }
    return self->fd < 0 ? rec_fail_errno(err, errno, "could not start writing \"%s\"", self->path)
                        : REC_OK;
}

static rec_status open_beside(staged_file *self, const char *directory, mode_t mode, rec_error *err)
{
    REC_TRY(rec_temp_file_create(directory, self->path, mode, &self->temp, &self->fd, err));
    self->lock_fd = fcntl(self->fd, F_DUPFD_CLOEXEC, 0);
    return self->lock_fd < 0
               ? rec_fail_errno(err, errno, "could not start writing \"%s\"", self->path)
               : REC_OK;
}

/* Whether it lies in a directory that is cleared as a whole. */
static bool is_internal(const rec_write_options *options)
{
    return options->scratch || rec_path_is_staged(options->path);
}

static rec_status open_temp(staged_file *self, const rec_write_options *options, bool exists,
                            rec_error *err)
{
    rec_access *replaced = exists && !options->provisional ? rec_access_read(options->path) : NULL;
    mode_t mode = replaced || options->scratch ? S_IRUSR | S_IWUSR
                  : options->mode              ? options->mode
                                               : DEFFILEMODE;
    char *beside = rec_path_directory(options->path);
    rec_status status = options->staging       ? open_in_staging(self, options->staging, mode, err)
                        : is_internal(options) ? open_in_staging(self, beside, mode, err)
                                               : open_beside(self, beside, mode, err);
    if (status == REC_OK && replaced)
        status = rec_access_give(replaced, self->fd, self->path, err);
    rec_access_free(replaced);
    free(beside);
    return status;
}

rec_status rec_posix_create(rec_backend *backend, const rec_write_options *options,
                            rec_staged **staged, rec_error *err)
{
    struct stat old;
    bool exists = !is_internal(options) && lstat(options->path, &old) == 0;
    bool may_be_special = exists ? !S_ISREG(old.st_mode) : rec_is_descriptor_name(options->path);
    if (may_be_special && !options->staging) {
        if (rec_is_written_through(options->path))
            return create_through(options->path, staged, err);
        REC_TRY(rec_refuse_special_file(options->path, err));
    }
    staged_file *self = file_new(options);
    if (exists)
        rec_posix_describe(&old, &self->old);
    self->scratch = options->scratch;
    self->buffer_bytes = MAX_BUFFER_BYTES;
    while (self->buffer_bytes > REC_MAX(options->memory_bytes, backend->traits.min_sink_bytes))
        self->buffer_bytes /= 2;

    rec_status status = open_temp(self, options, exists, err);
    if (status != REC_OK)
        file_free(&self->staged, self->fd >= 0);
    else
        *staged = &self->staged;
    return status;
}

rec_status rec_staged_give_access(const rec_staged *staged, const rec_access *access,
                                  rec_error *err)
{
    rec_error failure = {0};
    if (rec_access_give_to(access, file_location(staged), &failure) == REC_NOT_FOUND)
        return REC_OK;
    return rec_error_copy(err, &failure);
}

rec_staged *rec_posix_load(rec_backend *backend, const rec_write_options *options,
                           json_object *token)
{
    (void)backend;
    const char *name = rec_json_text(token, "temp");
    const char *version = rec_json_text(token, "version");
    if (!name || !version || !*version || !rec_starts_with(name, REC_TEMP_PREFIX) ||
        strchr(name, '/'))
        return NULL;
    staged_file *self = file_new(options);
    char *beside = rec_path_directory(options->path);
    self->temp = rec_path_join(options->staging ? options->staging : beside, name);
    free(beside);
    snprintf(self->info.version, sizeof self->info.version, "%s", version);
    const char *old = rec_json_text(token, "replaces");
    snprintf(self->old.version, sizeof self->old.version, "%s", old ? old : "");
    return &self->staged;
}
