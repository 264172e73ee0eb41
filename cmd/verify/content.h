/* rec-verify as a gate for CI: the options that check content, and the JUnit report. */
#ifndef REC_CMD_VERIFY_CONTENT_H
#define REC_CMD_VERIFY_CONTENT_H

#include "common/cli.h"
#include "tools/verify/verify.h"

extern const cli_option cli_content_options[];

/* Refuses those options that cannot go with --quick, or with --at. */
REC_MUST rec_status cli_content_check_usage(bool quick, bool at, rec_error *err);
/* rec_verify on the operands, with whatever those options add. */
REC_MUST rec_status cli_verify_with_content(cli_run *cli, rec_verify_options options,
                                            rec_verify_summary *summary, rec_error *err);

#endif
