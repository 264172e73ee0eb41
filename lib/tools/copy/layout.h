/* Which files a copy takes, and where each lands. rec-cp(1) gives the rules. */
#ifndef REC_TOOLS_COPY_LAYOUT_H
#define REC_TOOLS_COPY_LAYOUT_H

#include "base/names.h"
#include "tools/copy/copy.h"

typedef enum {
    REC_TARGET_FREE,   /* nothing is there, or nothing that could be the same */
    REC_TARGET_UNSURE, /* a file of the same size is there */
    REC_TARGET_SAME,
} rec_target_state;

typedef struct {
    rec_input from; /* borrows its path */
    char *name;     /* where it lands, relative to the root */
    rec_copy_check check;
    bool is_manifest;
    rec_target_state state;
    rec_file_info target; /* unless FREE */
    rec_copy_action action;
    rec_transfer_result result;
} rec_copy_item;

/* Neighbouring items that are claimed together: a dataset and its manifest, or one other file. */
typedef struct {
    size_t first, count;
    const rec_dataset *dataset; /* or NULL */
    rec_set_name set;           /* where a whole set lands; zeroed for anything else */
    bool makes_manifest;        /* the source has none that could be copied as it is */
    bool claimed;
} rec_copy_group;

typedef struct {
    char *root;
    rec_listing files;
} rec_copy_tree;

typedef struct {
    char *root, *key;
    char *new_directory; /* what every name starts with, or NULL */
    const char *rename;  /* the base name that the one source takes, or NULL */
    bool several;        /* sources, or a glob: each keeps its own name */

    rec_copy_item *items;
    size_t count;
    rec_copy_group *groups;
    size_t group_count;
    uint64_t warnings;

    /* What the items point into. */
    rec_datasets datasets;
    rec_copy_tree *trees;
    size_t tree_count;
    rec_names sources, names;
} rec_copy_layout;

/* For standard output it only finds the datasets. Free it after a failure too. */
REC_MUST rec_status rec_copy_layout_make(const rec_context *context,
                                         const rec_copy_options *options, rec_copy_layout *layout,
                                         rec_error *err);
/* How a file that is to be called `name` is checked on its way. */
rec_copy_check rec_copy_check_for(const rec_dataset *dataset, const rec_input *file,
                                  const char *name);
/* The name of a group's dataset at the target. It borrows from the layout. */
rec_set_name rec_copy_landing_name(const rec_copy_layout *layout, const rec_copy_group *group);
/* Streams count for nothing. */
uint64_t rec_copy_bytes_in_state(const rec_copy_layout *layout, rec_target_state state);
void rec_copy_layout_free(rec_copy_layout *layout);

#endif
