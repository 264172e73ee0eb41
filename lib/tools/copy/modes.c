#include "tools/copy/modes.h"

#include "base/alloc.h"
#include "store/path.h"

#include <stdlib.h>
#include <sys/stat.h>

/* 0 if it is no local directory. */
static mode_t directory_mode(const char *path)
{
    struct stat status;
    if (rec_path_is_url(path) || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return 0;
    return status.st_mode & (S_IFDIR | S_ISVTX | ACCESSPERMS);
}

mode_t rec_copy_root_mode(const rec_copy_layout *layout)
{
    bool stands_for_source = layout->tree_count == 1 && !layout->several && !layout->new_directory;
    return stands_for_source ? directory_mode(layout->trees[0].root) : 0;
}

/* Goes up from a file and from its copy in step, and names the highest directory first. */
static void set_directory_modes(const rec_copy_layout *layout, const char *from, const char *name,
                                rec_names *seen, rec_txn *txn)
{
    if (!strchr(name, '/'))
        return;
    char *source = rec_path_directory(from), *copy = rec_path_directory(name);
    bool gathers = layout->several && layout->new_directory && !strchr(copy, '/');
    size_t known = seen->count;
    if (!gathers && rec_names_add(seen, rec_view_text(copy)) == known) {
        set_directory_modes(layout, source, copy, seen, txn);
        mode_t mode = directory_mode(source);
        if (mode != 0)
            rec_txn_set_mode(txn, copy, mode);
    }
    free(copy);
    free(source);
}

/* A manifest that is made anew is as private as its shards. */
static void set_manifest_modes(const rec_copy_layout *layout, const rec_copy_group *group,
                               rec_txn *txn)
{
    const rec_copy_item *first = &layout->items[group->first];
    rec_set_name set = rec_copy_landing_name(layout, group);
    char *names[] = {rec_manifest_path(set.stem), rec_second_manifest_path(&set)};
    mode_t mode = first->from.info.mode & DEFFILEMODE;
    for (size_t i = 0; i < REC_COUNT(names); i++) {
        rec_txn_set_mode(txn, names[i], mode);
        free(names[i]);
    }
}

void rec_copy_set_modes(const rec_copy_layout *layout, rec_txn *txn)
{
    if (rec_path_is_url(layout->root))
        return;
    rec_names seen = {0};
    for (const rec_copy_item *item = layout->items; item < layout->items + layout->count; item++) {
        rec_txn_set_mode(txn, item->name, item->from.info.mode);
        set_directory_modes(layout, item->from.path, item->name, &seen, txn);
    }
    for (size_t i = 0; i < layout->group_count; i++)
        if (layout->groups[i].count > 0 && layout->groups[i].dataset)
            set_manifest_modes(layout, &layout->groups[i], txn);
    rec_names_free(&seen);
}
