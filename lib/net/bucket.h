/* scheme://BUCKET/KEY, taken apart. */
#ifndef REC_NET_BUCKET_H
#define REC_NET_BUCKET_H

#include "base/error.h"

typedef struct {
    char name[256];
    const char *key; /* points into the URL; "" for the bucket itself */
} rec_bucket;

REC_MUST rec_status rec_bucket_parse(const char *url, rec_bucket *bucket, rec_error *err);

#endif
