/* Gives the labels of an Example other numbers, and leaves every other byte of it as it is. */
#ifndef REC_EXAMPLE_RENUMBER_H
#define REC_EXAMPLE_RENUMBER_H

#include "base/error.h"
#include "base/names.h"

typedef struct {
    uint64_t *numbers; /* the new number of each class */
    size_t count;
} rec_class_map;

/* Starts zeroed, which changes nothing. maps[i] belongs to keys.items[i]. */
typedef struct {
    rec_names keys;
    rec_class_map *maps;
    bool by_file_name; /* the keys are as rec_label_stem gives them */
} rec_renumbering;

/* The key under which the records hold the values of a ragged list ends in this. */
#define REC_RAGGED_VALUES "/ragged_flat_values"

rec_view rec_without_ragged_suffix(rec_view key);
/* What a key's label file is named after: `a/b` gives `a-b`. The result may lie in `room`. */
rec_view rec_label_stem(rec_view key, rec_buf *room);

/* Takes over `map`. The key must be new. */
void rec_renumbering_add(rec_renumbering *renumbering, rec_view key, rec_class_map map);
void rec_renumbering_free(rec_renumbering *renumbering);

/*
 * Appends the new payload to `out`, and says whether any number changed. Lists and feature lists
 * are renumbered too, and -1 stays. REC_BAD_DATA, with a message that names no place, if the
 * payload is no Example, or a label holds something other than one of its classes.
 */
REC_MUST rec_status rec_renumber(const rec_renumbering *renumbering, rec_view payload, rec_buf *out,
                                 bool *changed, rec_error *err);

#endif
