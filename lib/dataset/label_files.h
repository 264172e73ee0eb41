/* KEY.labels.txt: the names of a key's classes, one a line, in the order of their numbers. */
#ifndef REC_DATASET_LABEL_FILES_H
#define REC_DATASET_LABEL_FILES_H

#include "example/schema.h"
#include "store/store.h"

/*
 * Appends the classes in the file at `path` to one of the schema's features, and charges them. A
 * missing file has none.
 */
REC_MUST rec_status rec_label_file_read(rec_store *store, const char *path, rec_schema *schema,
                                        rec_feature_spec *spec, rec_error *err);
/* Adds the names of the label files in a folder. One that cannot be listed has none. */
REC_MUST rec_status rec_label_files_list(rec_store *store, const char *folder, rec_listing *files,
                                         rec_error *err);

#endif
