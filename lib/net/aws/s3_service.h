/* S3 as a service: a call's target is s3://BUCKET/KEY. It learns regions and the clock's error. */
#ifndef REC_NET_AWS_S3_SERVICE_H
#define REC_NET_AWS_S3_SERVICE_H

#include "net/aws/config.h"

REC_MUST rec_status rec_s3_service_new(const rec_aws_options *options, rec_service **service,
                                       rec_error *err);
void rec_s3_service_free(rec_service *service);
const rec_aws_config *rec_s3_service_config(const rec_service *service);

#endif
