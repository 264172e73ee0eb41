/* Which files a copy takes, and where each lands. rec-cp(1) gives the rules. */
#ifndef REC_TOOLS_COPY_LAYOUT_H
#define REC_TOOLS_COPY_LAYOUT_H

#include "base/names.h"
#include "output/publish.h"
#include "tools/copy/copy.h"
#include "tools/copy/meanings.h"

typedef struct {
    rec_input from;             /* borrows its path */
    const rec_dataset *dataset; /* or NULL; the items of one are neighbours */
    const char *name;           /* where it lands, relative to the root */
    size_t output;              /* the set or file that it is part of, or is the manifest of */
    rec_copy_check check;
    bool is_manifest;
    bool needs_entry; /* in a manifest that is made anew, since none can be copied as it is */
} rec_copy_item;

typedef struct {
    char *root, *key;
    char *new_directory; /* what every name starts with, or NULL */
    mode_t root_mode;    /* should the root have to be made; 0 for the default */
    bool gathers;        /* several sources, or a glob: each keeps its own name */
    rec_copy_item *items;
    size_t count;
    rec_output *outputs;
    size_t output_count;
    uint64_t warnings;

    /* What the items point into. */
    rec_datasets datasets;
    rec_copy_meanings meanings;
    rec_strings other_paths;
    rec_names names;
} rec_copy_layout;

/* For standard output it only finds the datasets. Free it after a failure too. */
REC_MUST rec_status rec_copy_layout_make(const rec_context *context,
                                         const rec_copy_options *options, rec_copy_layout *layout,
                                         rec_error *err);
/* How a file that is to be called `name` is checked on its way. */
rec_copy_check rec_copy_check_for(const rec_dataset *dataset, const rec_input *file,
                                  const char *name);
/* Before the claims: a local copy of local files has their modes, less the umask, as with cp -r. */
void rec_copy_set_modes(const rec_copy_layout *layout, rec_txn *txn);
void rec_copy_layout_free(rec_copy_layout *layout);

#endif
