/* Keys that only some rows have, which TFDS cannot batch. */
#ifndef REC_TOOLS_WRITE_GAPS_H
#define REC_TOOLS_WRITE_GAPS_H

#include "tools/write/settings.h"

/* Once all rows were seen. Unless they came from a pipe, the refusal names the first such row. */
REC_MUST rec_status rec_refuse_gaps(rec_write_settings *settings, rec_typing *typing,
                                    rec_error *err);

#endif
