/* The retry table of S3 and STS: by error code, and then by status. */
#ifndef REC_NET_AWS_ERRORS_H
#define REC_NET_AWS_ERRORS_H

#include "net/call.h"

/* What the service might mend, so that an attempt which the table gives up on can succeed. */
typedef enum {
    REC_MEND_NOTHING,
    REC_MEND_CREDENTIALS,
    REC_MEND_REGION,
} rec_aws_mend;

/* Whether its query holds the id of a multipart upload. */
bool rec_aws_names_upload(const rec_call *call);
/* Parses the body into call->xml, and sets the decision. */
rec_aws_mend rec_aws_judge(rec_call *call);
/*
 * After a signed call was refused: if the server's time is far from the one that it was signed
 * with, sets the service's `clock_offset` and returns true.
 */
bool rec_aws_mend_clock(const rec_call *call, atomic_long *clock_offset);

#endif
