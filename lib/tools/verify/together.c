#include "tools/verify/together.h"

#include "base/alloc.h"
#include "base/split.h"
#include "store/path.h"

#include <ctype.h>
#include <stdlib.h>

/* As in `train`, `val2017`, `test_hard`, TFX's `Split-eval` or Hive's `split=train`. */
static bool names_split(const char *folder, size_t size)
{
    size_t letters = 0;
    while (letters < size && isalpha((unsigned char)folder[letters]))
        letters++;
    return rec_starts_with(folder, "Split-") || strncasecmp(folder, "split=", 6) == 0 ||
           rec_split_word(rec_view_of(folder, letters), true);
}

/* The folders between the argument and the dataset, less those that only tell its parts apart. */
static void add_folders(const char *name, rec_buf *group)
{
    for (const char *at = name; at < rec_path_base(name); at += strcspn(at, "/") + 1) {
        size_t size = strcspn(at, "/");
        if (!names_split(at, size) && !memchr(at, '=', size))
            rec_buf_printf(group, "/%.*s", (int)size, at);
    }
}

char *rec_group_of_dataset(const rec_dataset *dataset)
{
    rec_buf group = {0};
    if (!dataset->root || dataset->count == 0)
        return rec_strdup("");
    if (dataset->tfds_directory) {
        char *root = rec_path_trim_slashes(dataset->root);
        char *own = rec_path_trim_slashes(dataset->tfds_directory);
        if (strcmp(root, own) != 0)
            rec_buf_printf(&group, "tfds %s", own);
        free(own);
        free(root);
    } else {
        add_folders(dataset->files[0].name, &group);
        if (group.size > 0)
            rec_buf_printf(&group, " in %s", dataset->root);
    }
    return rec_buf_take_text(&group);
}
