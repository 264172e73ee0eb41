/* KEY.labels.txt: the names of a key's classes, one a line, in the order of their numbers. */
#ifndef REC_DATASET_LABEL_FILES_H
#define REC_DATASET_LABEL_FILES_H

#include "dataset/manifest.h"
#include "example/schema.h"

/*
 * Appends the classes in the file at `path` to one of the schema's features, and charges them. A
 * missing file has none.
 */
REC_MUST rec_status rec_label_file_read(rec_store *store, const char *path, rec_schema *schema,
                                        rec_feature_spec *spec, rec_error *err);
/* Whether it has these classes, and no others. */
REC_MUST rec_status rec_label_file_lists(rec_store *store, const char *path,
                                         const rec_strings *classes, bool *same, rec_error *err);
/* The size and hash of the file that we write for them. */
rec_side_entry rec_label_file_entry(const rec_strings *classes);
/* The finding for the guard of a side file, which lies at `path`. */
void rec_describe_side_guard(const char *path, rec_finding *finding);
/*
 * Fails if a folder's listing has the guard of a side file. That file may then be absent, and so
 * may the manifests that cover it.
 */
REC_MUST rec_status rec_side_files_refuse_guard(const char *folder, const rec_listing *files,
                                                rec_error *err);
/* Adds the names of the label files in a folder. One that cannot be listed has none. */
REC_MUST rec_status rec_label_files_list(rec_store *store, const char *folder, rec_listing *files,
                                         rec_error *err);

#endif
