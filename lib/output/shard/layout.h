/* What DEST means: the files to write for each split, and how they are compressed. */
#ifndef REC_OUTPUT_SHARD_LAYOUT_H
#define REC_OUTPUT_SHARD_LAYOUT_H

#include "output/shard/shard.h"

typedef struct {
    bool to_stdout;
    bool has_manifest;
    const rec_container *container; /* NULL if the name does not tell */
    rec_codec codec;
    uint64_t shard_bytes; /* for a set whose name gives no count */
    char *root, *key;
    rec_set_name pattern;   /* relative to the root, perhaps with {split} */
    json_object *tfds_info; /* the key is then the version directory */
    char *tfds_name; /* the dataset's, if it is not to follow from the directory's; or NULL */
    rec_output *outputs;
    size_t count;
} rec_layout;

/* Free the layout even after a failure. */
REC_MUST rec_status rec_layout_parse(const rec_shard_options *options, rec_layout *layout,
                                     rec_error *err);
REC_MUST rec_status rec_layout_add_outputs(rec_layout *layout, const rec_shard_options *options,
                                           const rec_feed *feed, rec_error *err);
/* The number of shards for an output with these records; never one that leaves a shard empty. */
REC_MUST rec_status rec_layout_count_shards(const rec_layout *layout,
                                            const rec_shard_options *options, size_t output,
                                            const rec_tally *total, uint64_t *count,
                                            rec_error *err);
void rec_layout_free(rec_layout *layout);

#endif
