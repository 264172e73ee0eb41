/* Hands one step of a plan to the tool that made the plan, which lies beside this program. */
#ifndef REC_CMD_JOB_STEP_H
#define REC_CMD_JOB_STEP_H

#include "common/cli.h"
#include "job/plan.h"

/* A store with the settings that the plan was made with, where ours give none. */
rec_store *cli_store_of_plan(const cli_run *cli, const rec_plan *plan);
/* `step` is a value for REC_JOB_STEP_OPTION. Returns only if the tool could not be started. */
rec_status cli_exec_step(const cli_run *cli, const rec_plan *plan, const char *plan_path,
                         const char *step, rec_error *err);

#endif
