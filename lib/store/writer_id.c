#include "store/writer_id.h"

#include "base/alloc.h"
#include "base/checksum.h"

#include <inttypes.h>
#include <linux/magic.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>
#include <time.h>
#include <unistd.h>

/* An id is three tags and then random digits, and fills a rec_short_text. */
#define TAG_DIGITS ((size_t)8)
#define ID_DIGITS (sizeof(rec_short_text) - 1)

enum {
    SCOPE_TAG,
    MACHINE_TAG,
    BOOT_TAG
};

/* Scopes that are the same on every machine. */
enum {
    SCOPE_DISK = 1,
    SCOPE_NFS,
    SCOPE_LUSTRE,
    FIRST_HASHED_TAG
};

/* Not in every linux/magic.h. */
#define BCACHEFS_TYPE 0xca451a4e
#define EXFAT_TYPE 0x2011bab0
#define LUSTRE_TYPE 0x0bd00bd0
#define ZFS_TYPE 0x2fc12fc1

static uint32_t machine_tag, boot_tag; /* the boot's is 0 if it is unknown */

static uint32_t tag_of(const char *text, uint64_t seed)
{
    return REC_MAX((uint32_t)rec_hash64(rec_view_text(text), seed), FIRST_HASHED_TAG);
}

static uint32_t tag_of_file(const char *path)
{
    char line[64];
    FILE *file = fopen(path, "re");
    uint32_t tag = file && fgets(line, sizeof line, file) ? tag_of(line, 0) : 0;
    if (file)
        fclose(file);
    return tag;
}

static void read_tags(void)
{
    /* Nodes that start from one image share its machine-id, and differ in name. */
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    machine_tag = tag_of(host, tag_of_file("/etc/machine-id"));
    boot_tag = tag_of_file("/proc/sys/kernel/random/boot_id");
}

static void know_this_machine(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_tags);
}

/* The file system's own options are the last field of a line of mountinfo. */
static bool is_mounted_with(dev_t device, const char *option)
{
    char *number = rec_format(" %u:%u ", major(device), minor(device));
    FILE *mounts = fopen("/proc/self/mountinfo", "re");
    char *line = NULL;
    size_t capacity = 0;
    bool found = false;
    while (mounts && !found && getline(&line, &capacity, mounts) > 0) {
        char *options = strstr(line, number) ? strrchr(line, ' ') + 1 : NULL;
        while (options && !found)
            found = strcmp(strsep(&options, ",\n"), option) == 0;
    }
    if (mounts)
        fclose(mounts);
    free(line);
    free(number);
    return found;
}

/* 0 unless locks on this file system are known to reach all who use it. */
static uint32_t scope_for_all(uint32_t type, dev_t device)
{
    static const uint32_t disks[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,   BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC,       OVERLAYFS_SUPER_MAGIC,
                                     RAMFS_MAGIC,      MSDOS_SUPER_MAGIC, BCACHEFS_TYPE,
                                     EXFAT_TYPE,       ZFS_TYPE};
    for (size_t i = 0; i < REC_COUNT(disks); i++)
        if (type == disks[i])
            return SCOPE_DISK;
    if (type == NFS_SUPER_MAGIC &&
        (is_mounted_with(device, "local_lock=none") || is_mounted_with(device, "local_lock=posix")))
        return SCOPE_NFS;
    return type == LUSTRE_TYPE && is_mounted_with(device, "flock") ? SCOPE_LUSTRE : 0;
}

static rec_lock_scope find_scope(int fd, dev_t device)
{
    struct statfs system;
    if (fstatfs(fd, &system) != 0)
        return (rec_lock_scope){0};
    uint32_t tag = scope_for_all((uint32_t)system.f_type, device);
    if (tag != 0)
        return (rec_lock_scope){tag, true};
    know_this_machine();
    tag = boot_tag != 0 ? tag_of(rec_hex64_text(device).text, boot_tag) : 0;
    return (rec_lock_scope){tag, false};
}

/* A tool may lock a million files on NFS, and must not read the table of mounts for each. */
rec_lock_scope rec_lock_scope_of(int fd, dev_t device)
{
    static _Thread_local dev_t last_device;
    static _Thread_local rec_lock_scope last;
    if (last.tag == 0 || last_device != device)
        last = find_scope(fd, device);
    last_device = device;
    return last;
}

rec_short_text rec_writer_id(rec_lock_scope scope)
{
    rec_short_text id;
    know_this_machine();
    snprintf(id.text, sizeof id.text, "%08" PRIx32 "%08" PRIx32 "%08" PRIx32 "%.*s", scope.tag,
             machine_tag, boot_tag, (int)(ID_DIGITS - 3 * TAG_DIGITS), rec_random_id().text);
    return id;
}

bool rec_is_writer_id(const char *text)
{
    return strspn(text, "0123456789abcdef") == ID_DIGITS && !text[ID_DIGITS];
}

static uint32_t tag_in(const char *id, size_t which)
{
    char digits[TAG_DIGITS + 1] = "";
    memcpy(digits, id + which * TAG_DIGITS, TAG_DIGITS);
    return (uint32_t)strtoul(digits, NULL, 16);
}

static bool is_older_than_boot(const char *path)
{
    struct stat status;
    struct timespec up;
    return lstat(path, &status) == 0 && clock_gettime(CLOCK_BOOTTIME, &up) == 0 &&
           status.st_mtime < time(NULL) - up.tv_sec;
}

bool rec_writer_is_dead(const char *id, const char *path, rec_lock_scope ours)
{
    if (!rec_is_writer_id(id))
        return ours.all_machines;
    if (ours.tag != 0 && tag_in(id, SCOPE_TAG) == ours.tag)
        return true;
    know_this_machine();
    uint32_t their_boot = tag_in(id, BOOT_TAG);
    bool other_boot = their_boot != boot_tag && their_boot != 0 && boot_tag != 0;
    /* The time tells a restart from a container elsewhere that has the same name and image. */
    return tag_in(id, MACHINE_TAG) == machine_tag && other_boot && is_older_than_boot(path);
}
