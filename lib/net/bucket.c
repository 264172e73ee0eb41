#include "net/bucket.h"

#include <stdio.h>

rec_status rec_bucket_parse(const char *url, rec_bucket *bucket, rec_error *err)
{
    const char *scheme_end = strstr(url, "://"), *name = scheme_end ? scheme_end + 3 : "";
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (size == 0 || size >= sizeof bucket->name || strchr("._-", *name) ||
        (name[size] && name[size] != '/')) {
        rec_error_set(err, REC_USAGE, "the URL does not start with the name of a bucket");
        rec_hint(err, "write s3://BUCKET/KEY or gs://BUCKET/KEY; an S3 server is named with "
                      "--endpoint-url");
        return REC_USAGE;
    }
    snprintf(bucket->name, sizeof bucket->name, "%.*s", (int)size, name);
    bucket->key = name + size + (name[size] == '/');
    return REC_OK;
}
