/*
 * TFDS keeps features in nested dictionaries, and joins their names with slashes to make a key. So
 * the key `a/b` is `b` in the dictionary `a`, unless the schema says that the slash is in the name.
 */
#ifndef REC_TFDS_NAMES_H
#define REC_TFDS_NAMES_H

#include "example/schema.h"

#define REC_TFDS_MAX_DEPTH 16

/* The names that lead to a feature, the outermost first. They point into its key. */
typedef struct {
    rec_view names[REC_TFDS_MAX_DEPTH];
    size_t count;
} rec_tfds_path;

/*
 * A schema of stored keys has a ragged label in parts: its values, and row lengths for each level.
 * The number of levels if the key is such a part, else 0. `*is_values` may be set in either case.
 */
unsigned rec_tfds_ragged_levels(const rec_schema *schema, size_t index, bool *is_values);
/*
 * The parts of a ragged label have the path of the whole.
 * A slash also stays in a name where TFDS could not nest: beside an empty name, too deep down, or
 * after what is a feature itself, as `image/filename` is beside `image`.
 */
rec_tfds_path rec_tfds_path_of(const rec_schema *schema, size_t index);
/* `b/c` in the dictionary `a` gives `a-b.c.labels.txt`; the caller frees it. */
char *rec_tfds_labels_file_name(const rec_schema *schema, size_t index);

#endif
