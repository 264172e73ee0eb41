/* The index files of NVIDIA DALI and of PyPI's tfrecord: a line `OFFSET SIZE` for each record. */
#ifndef REC_TOOLS_STAT_INDEX_H
#define REC_TOOLS_STAT_INDEX_H

#include "store/staged.h"
#include "tools/stat/stat.h"

/* Sets each file's index_path; refuses, before any work, names that clash or exist. */
REC_MUST rec_status rec_index_choose_paths(const rec_context *context, const char *directory,
                                           rec_stat_report *report, rec_error *err);
void rec_index_add_line(rec_buf *lines, uint64_t offset, uint64_t size);
REC_MUST rec_status rec_index_publish(const rec_context *context, const rec_stat_report *report,
                                      rec_staged **indexes, rec_error *err);

#endif
