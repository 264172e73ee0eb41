/* The output of rec-job list. */
#ifndef REC_CMD_JOB_LIST_H
#define REC_CMD_JOB_LIST_H

#include "common/cli.h"
#include "tools/job/unfinished.h"

/* With `brief`, only a line for each phase: its name, its tasks, and those that are not done. */
REC_MUST rec_status cli_list_unfinished(cli_run *cli, rec_store *store, const rec_unfinished *found,
                                        bool brief, rec_error *err);
/* One of those lines, for people. */
void cli_describe_unfinished(json_object *line, bool brief);

#endif
