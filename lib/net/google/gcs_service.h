/*
 * The JSON API of Google Cloud Storage as a service. A call's target is an encoded path below the
 * endpoint, or the whole URL of an upload session. That URL is a secret, and stands for the token.
 */
#ifndef REC_NET_GOOGLE_GCS_SERVICE_H
#define REC_NET_GOOGLE_GCS_SERVICE_H

#include "net/call.h"

#define REC_GCS_ENDPOINT "https://storage.googleapis.com"
#define REC_GCS_RESUME_INCOMPLETE 308

REC_MUST rec_status rec_gcs_service_new(bool anonymous, rec_retry_options retry,
                                        rec_service **service, rec_error *err);
void rec_gcs_service_free(rec_service *service);
const char *rec_gcs_service_endpoint(const rec_service *service);

#endif
