/* A verification as a JUnit report: a suite for each dataset, and a test case for each file. */
#ifndef REC_CMD_VERIFY_JUNIT_H
#define REC_CMD_VERIFY_JUNIT_H

#include "common/cli.h"
#include "tools/verify/verify.h"

/* It replaces `path` when the verification ends. With `strict`, warnings are failures. */
rec_reporter *cli_junit_new(const cli_run *cli, const char *path,
                            const rec_verify_options *options);
/* For a verification that could not end: writes what there is, so that no old report stays. */
void cli_junit_abandon(rec_reporter *reporter, const rec_error *cause);

#endif
