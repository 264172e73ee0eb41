/* AWS Signature Version 4. libcurl's own signs the URL as typed, and knows no clock offset. */
#ifndef REC_NET_AWS_SIGV4_H
#define REC_NET_AWS_SIGV4_H

#include "base/text.h"
#include "net/credentials.h"

typedef struct {
    char text[65];
} rec_sha256_hex;

rec_sha256_hex rec_sha256_text(rec_view bytes);
/* Appends the base64 of the MD5; false where a FIPS policy forbids MD5. */
bool rec_buf_add_md5(rec_buf *buf, rec_view bytes);

typedef struct {
    const char *method;
    const char *path, *query; /* encoded, and just as they are sent */
    const char *payload_hash;
    const char *region, *service;
    time_t time;
} rec_signing;

/* Signs all of `headers`, which must hold host, and adds the date, token and authorization. */
void rec_sigv4_sign(const rec_signing *signing, const rec_keys *keys, rec_strings *headers);

#endif
