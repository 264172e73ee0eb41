/*
 * The side files that plain datasets in one folder share: label files above all. No write may
 * change what a neighbour's numbers mean, so a list that a neighbour uses can only grow at its end.
 *
 * Say that kind.labels.txt has cat and dog, and that train uses it. Then a new dataset test with
 *
 *   cat             leaves the file as it is, and records cat and dog in its own manifest;
 *   cat, dog, fox   replaces the file and train's manifest, in the same commit;
 *   dog, fox        is refused.
 *
 * Local writers decide and commit one at a time. On a store the file is guarded while it changes,
 * and a commit fails if the file is no longer what the decision rested on. A neighbour that arrives
 * meanwhile keeps its manifest; dataset/side_files.h says why that does no harm.
 */
#ifndef REC_OUTPUT_SHARED_FILES_H
#define REC_OUTPUT_SHARED_FILES_H

#include "output/publication.h"

typedef struct rec_shared_files rec_shared_files;

/* Decides what becomes of each, and changes nothing. Free the result after a failure too. */
REC_MUST rec_status rec_shared_files_plan(const rec_context *context,
                                          const rec_publication *dataset, rec_shared_files **plan,
                                          rec_error *err);
/* Whether there is anything to decide, which takes no look at the destination. */
bool rec_shares_files(const rec_publication *dataset);
/* Stages the files that change, and the neighbours' manifests that cover them. */
REC_MUST rec_status rec_shared_files_stage(const rec_shared_files *plan, rec_error *err);
/* Has the output's manifest cover its label files, and appends the text of its meaning. */
REC_MUST rec_status rec_shared_files_describe(const rec_shared_files *plan, rec_output *output,
                                              rec_buf *meaning, rec_error *err);
void rec_shared_files_free(rec_shared_files *plan);

/*
 * For a writer that has yet to number the classes of `key`: if a neighbour of the outputs has
 * classes for it, adds the key and those to `classes`. `*neighbour` is then its name, to be freed.
 */
REC_MUST rec_status rec_neighbours_classes(const rec_publication *dataset, rec_view key,
                                           rec_schema *classes, char **neighbour, rec_error *err);

#endif
