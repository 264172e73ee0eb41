/* The end of rec-verify's text: whose fault it is, which files to fetch again, what to run next. */
#ifndef REC_CMD_VERIFY_ADVICE_H
#define REC_CMD_VERIFY_ADVICE_H

#include "common/cli.h"
#include "tools/verify/verify.h"

typedef struct cli_advice cli_advice;

cli_advice *cli_advice_new(void);
void cli_advice_add_finding(cli_advice *advice, const rec_place *place, const rec_finding *finding);
void cli_advice_add_file(cli_advice *advice, const rec_place *place,
                         const rec_file_outcome *outcome);
void cli_advice_print(const cli_advice *advice, const cli_run *cli,
                      const rec_verify_summary *summary, bool quick, bool strict);
void cli_advice_free(cli_advice *advice);

#endif
