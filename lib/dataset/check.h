/*
 * Finds what names and sizes show to be wrong, and makes datasets of groups. It opens no file.
 * Private to lib/dataset. The steps, with what each may find:
 *
 *   1. Each group alone: t-00000-of-00003 and t-00002-of-00003 lack the shard between them.
 *   2. All groups together, against the manifest of --against.
 *   3. Empty files: an empty part-00001 is meant if _SUCCESS lies beside it, and else is bad.
 *   4. Numbered parts: part-00000 and part-00002 become one dataset, which lacks part-00001.
 */
#ifndef REC_DATASET_CHECK_H
#define REC_DATASET_CHECK_H

#include "dataset/folders.h"
#include "dataset/group.h"

/*
 * Moves the groups' datasets into `datasets`. `against` may be NULL. `folders` is asked for markers
 * and checksum files that no listing has shown.
 */
void rec_groups_check(rec_groups *groups, const rec_file_list *against, rec_folders *folders,
                      const rec_find_options *options, rec_datasets *datasets);

#endif
