/*
 * Lists a tree in which links may give a directory many names. Each directory is read once:
 *
 *   cats/1.png    cats/other -> ../dogs    kittens -> cats
 *   dogs/2.png    dogs/other -> ../cats
 *
 *   1. Real directories are read first, and then what links lead to. That gives each file its first
 *      name: cats/1.png and dogs/2.png. The three links lead to directories that are known.
 *      Names that start with a dot or an underscore come last of all. Searches pass over some of
 *      those, so a file must not be left with only such a name if it has another.
 *   2. The two links named `other` form a circle. Ten directories that all link to each other would
 *      give each file a million names, so such links are not followed.
 *   3. The other links get copies of their targets' entries: kittens/1.png.
 */
#include "base/alloc.h"
#include "base/cancel.h"
#include "base/names.h"
#include "store/bookkeeping.h"
#include "store/directory.h"
#include "store/path.h"
#include "store/posix/posix.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>

/* Links to directories that hold links multiply the names, even with no circle. */
#define MOST_EXTRA_NAMES 65536

typedef struct directory directory;

/* A subdirectory, or a link to a directory. */
typedef struct {
    char *name;
    uint64_t id[2]; /* device and inode */
    bool is_link;
    directory *target;
    bool is_first; /* the target has its first name from this */
    bool leads_up;
} branch;

struct directory {
    char *name; /* its first, below the top */
    directory *parent;
    uint64_t id[2];
    bool is_read;
    size_t first_file, end_file; /* in the listing */
    branch *branches;
    size_t branch_count;

    size_t order, lowest; /* these and the next are for find_circles */
    directory *stacked_on;
    const directory *circle; /* shared by all that lead to each other */
    bool is_open;            /* it lies on the path that add_names is following */
    size_t names;
};

typedef struct {
    const char *top;
    const rec_list_options *options;
    rec_listing *listing;
    directory **directories;
    size_t count;
    rec_names ids;
    directory **by_id;
    size_t links, visited;
    directory *stack;
    char *circular_link; /* the first that was not followed */
} tree;

void rec_posix_describe(const struct stat *status, rec_file_info *info)
{
    if (S_ISREG(status->st_mode)) {
        *info = (rec_file_info){.kind = REC_FILE,
                                .size = (uint64_t)status->st_size,
                                .mode = status->st_mode & ACCESSPERMS};
        snprintf(info->version, sizeof info->version, "%lld@%lld.%09ld", (long long)status->st_size,
                 (long long)status->st_mtim.tv_sec, status->st_mtim.tv_nsec);
        info->changed_ns =
            (uint64_t)status->st_ctim.tv_sec * 1000000000 + (uint64_t)status->st_ctim.tv_nsec;
    } else if (S_ISDIR(status->st_mode)) {
        *info = (rec_file_info){.kind = REC_DIRECTORY};
    } else {
        *info = (rec_file_info){.kind = REC_STREAM, .size = REC_UNKNOWN};
    }
}

static rec_status read_entry(const tree *t, directory *self, const char *path, int fd,
                             const struct dirent *entry, rec_error *err)
{
    const char *name = entry->d_name;
    struct stat status, own;
    if (fstatat(fd, name, &status, 0) != 0) {
        if (errno != ENOENT && errno != ELOOP)
            return rec_fail_errno(err, errno, "could not look at \"%s/%s\"", path, name);
        /* A dangling link stays, as a stream that fails to open; a file just removed does not. */
        if (fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
            return REC_OK;
    }
    if (t->options->recursive && S_ISDIR(status.st_mode)) {
        bool is_link = entry->d_type != DT_DIR &&
                       fstatat(fd, name, &own, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(own.st_mode);
        *REC_APPEND(self->branches, self->branch_count) =
            (branch){rec_strdup(name), {status.st_dev, status.st_ino}, .is_link = is_link};
    } else {
        rec_file_info info;
        rec_posix_describe(&status, &info);
        rec_listing_add(t->listing, rec_path_join(self->name, name), info);
    }
    return REC_OK;
}

static rec_status read_entries(const tree *t, directory *self, const char *path, rec_error *err)
{
    REC_TRY(rec_cancel_check(err));
    DIR *stream = opendir(path);
    /* Another user's staging directory is closed, and holds nothing that is published. */
    bool is_closed = !stream && errno == EACCES && self->parent && rec_path_is_staged(path);
    if (!stream && (errno == ENOENT || errno == ENOTDIR || is_closed))
        return REC_OK;
    if (!stream)
        return rec_fail_errno(err, errno, "could not list \"%s\"", path);
    rec_status status = REC_OK;
    const char *prefix = self->parent ? "" : t->options->prefix;
    for (const struct dirent *entry; status == REC_OK && (errno = 0, entry = readdir(stream));)
        if (rec_path_is_inside(entry->d_name) && rec_starts_with(entry->d_name, prefix) &&
            (!t->options->containing || strstr(entry->d_name, t->options->containing)))
            status = read_entry(t, self, path, dirfd(stream), entry, err);
    if (status == REC_OK && errno != 0)
        status = rec_fail_errno(err, errno, "could not list \"%s\"", path);
    closedir(stream);
    return status;
}

static int compare_branches(const void *a, const void *b)
{
    return strcmp(((const branch *)a)->name, ((const branch *)b)->name);
}

static rec_status read_directory(const tree *t, directory *self, rec_error *err)
{
    const rec_list_options *options = t->options;
    char *path = rec_path_join(t->top, self->parent ? self->name : ".");
    rec_error why = {0};
    self->is_read = true;
    self->first_file = t->listing->count;
    if (read_entries(t, self, path, &why) == REC_DENIED && options->may_skip &&
        options->may_skip(options->context, self->name, &why))
        rec_error_clear(&why);
    self->end_file = t->listing->count;
    if (self->branch_count > 1)
        qsort(self->branches, self->branch_count, sizeof *self->branches, compare_branches);
    free(path);
    return rec_error_copy(err, &why);
}

static directory *add_directory(tree *t, directory *parent, char *name, const uint64_t id[2])
{
    directory *self = rec_alloc(1, sizeof *self);
    *self = (directory){name, parent, .id = {id[0], id[1]}};
    size_t known = t->ids.count;
    if (rec_names_add(&t->ids, rec_view_of(id, sizeof self->id)) == known)
        *REC_APPEND(t->by_id, known) = self;
    return *REC_APPEND(t->directories, t->count) = self;
}

/* Until a link is met no inode number is trusted further, since some file systems repeat them. */
static void find_target(tree *t, directory *self, branch *way)
{
    for (directory *above = self; above && !way->target; above = above->parent)
        if (memcmp(above->id, way->id, sizeof way->id) == 0)
            way->target = above;
    way->leads_up = way->target != NULL;
    t->links += way->is_link;
    size_t known = rec_names_find(&t->ids, rec_view_of(way->id, sizeof way->id));
    if (!way->target && known != REC_NAME_ABSENT && t->links > 0)
        way->target = t->by_id[known];
    way->is_first = !way->target;
    if (way->is_first)
        way->target = add_directory(t, self, rec_path_join(self->name, way->name), way->id);
}

/*
 * Searches pass over dot files and _rec in silence, and over the likes of _temporary with a word.
 */
enum {
    PLAIN,
    UNDERSCORED,
    HIDDEN
};

static void find_targets(tree *t, directory *self, bool of_links, int up_to)
{
    for (size_t i = 0; i < self->branch_count; i++) {
        branch *way = &self->branches[i];
        bool is_hidden = *way->name == '.' || strcmp(way->name, REC_BOOKKEEPING) == 0;
        int kind = is_hidden ? HIDDEN : *way->name == '_' ? UNDERSCORED : PLAIN;
        if (!way->target && way->is_link == of_links && kind <= up_to)
            find_target(t, self, way);
    }
}

/* Links wait until no real directory is left, so that first names are real where they can be. */
static rec_status read_tree(tree *t, int up_to, rec_error *err)
{
    for (size_t read = 0, linked = 0; linked < t->count; linked++) {
        for (; read < t->count; read++) {
            if (!t->directories[read]->is_read)
                REC_TRY(read_directory(t, t->directories[read], err));
            find_targets(t, t->directories[read], false, up_to);
        }
        find_targets(t, t->directories[linked], true, up_to);
    }
    return REC_OK;
}

/* Tarjan's strongly connected components. A link to a directory above it makes no circle here. */
static void find_circles(tree *t, directory *self)
{
    self->order = self->lowest = ++t->visited;
    self->stacked_on = t->stack;
    t->stack = self;
    for (size_t i = 0; i < self->branch_count; i++) {
        directory *target = self->branches[i].target;
        if (target->order == 0)
            find_circles(t, target);
        if (!target->circle && !self->branches[i].leads_up)
            self->lowest = REC_MIN(self->lowest, target->lowest);
    }
    for (; self->lowest == self->order && !self->circle; t->stack = t->stack->stacked_on)
        t->stack->circle = self;
}

/* With `copy` it lists the files below `self` under `name`. Without, it only counts the names. */
static rec_status add_names(tree *t, directory *self, const char *name, bool copy, rec_error *err)
{
    REC_TRY(rec_cancel_check(err));
    if (!copy && ++self->names > t->links + MOST_EXTRA_NAMES) {
        rec_error_set(err, REC_LIMIT, "links below \"%s\" give \"%s\" more than %d names", t->top,
                      self->name, MOST_EXTRA_NAMES);
        return rec_hint(err, "remove some of the links, or name the directories that you mean");
    }
    for (size_t i = self->first_file; copy && i < self->end_file && strcmp(name, self->name) != 0;
         i++) {
        rec_entry file = t->listing->entries[i];
        rec_listing_add(t->listing, rec_path_join(name, rec_path_base(file.name)), file.info);
    }
    rec_status status = REC_OK;
    self->is_open = true;
    for (size_t i = 0; status == REC_OK && i < self->branch_count; i++) {
        const branch *way = &self->branches[i];
        if (way->target->is_open)
            continue;
        char *below = rec_path_join(name, way->name);
        bool is_circular = way->is_link && !way->leads_up && way->target->circle == self->circle;
        if (way->is_first || !is_circular)
            status = add_names(t, way->target, below, copy, err);
        else if (!t->circular_link)
            t->circular_link = rec_path_join(t->top, below);
        free(below);
    }
    self->is_open = false;
    return status;
}

static rec_status list_tree(tree *t, rec_error *err)
{
    struct stat top = {0};
    if (t->options->recursive && stat(t->top, &top) != 0)
        top = (struct stat){0}; /* reading it will tell what is wrong */
    directory *root = add_directory(t, NULL, rec_strdup(""), (uint64_t[]){top.st_dev, top.st_ino});
    for (int kind = PLAIN; kind <= HIDDEN; kind++)
        REC_TRY(read_tree(t, kind, err));
    if (t->links == 0)
        return REC_OK;
    find_circles(t, root);
    REC_TRY(add_names(t, root, "", false, err));
    if (t->circular_link)
        rec_log(t->options->observer, REC_LOG_WARNING,
                "not following links that lead round in a circle, such as \"%s\"; the files behind "
                "them are found under their other names",
                t->circular_link);
    return add_names(t, root, "", true, err);
}

rec_status rec_directory_list(const char *path, const rec_list_options *options,
                              rec_listing *listing, rec_error *err)
{
    tree t = {.top = *path ? path : ".", .options = options, .listing = listing};
    rec_status status = list_tree(&t, err);
    for (size_t i = 0; i < t.count; i++) {
        for (size_t j = 0; j < t.directories[i]->branch_count; j++)
            free(t.directories[i]->branches[j].name);
        free(t.directories[i]->branches);
        free(t.directories[i]->name);
        free(t.directories[i]);
    }
    free(t.directories);
    free(t.by_id);
    rec_names_free(&t.ids);
    free(t.circular_link);
    return status;
}
