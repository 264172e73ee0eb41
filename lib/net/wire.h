/* The small text forms of HTTP and of the services above it: headers, URLs, dates, checksums. */
#ifndef REC_NET_WIRE_H
#define REC_NET_WIRE_H

#include "base/text.h"

#include <time.h>

/* Headers are kept as "name: value", with the name in lower case. */
void rec_header_add(rec_strings *headers, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
/* The first value, or NULL. */
const char *rec_header_get(const rec_strings *headers, const char *name);
void rec_headers_extend(rec_strings *headers, const rec_strings *more);

/* Escapes all but the unreserved characters of RFC 3986, as SigV4 demands. */
void rec_buf_add_url_encoded(rec_buf *buf, const char *text, bool keep_slashes);
/* Undoes %XX and '+'. The caller frees the result; NULL if it would hold a NUL. */
char *rec_form_decode(const char *text);
/* The host of an http(s) URL, which the caller frees; NULL if it is no such URL. */
char *rec_url_host(const char *url);

/* A query, or a form, is kept as encoded "name=value" items. */
void rec_query_add(rec_strings *query, const char *name, const char *value);
/* Joins the items in SigV4's order. The caller frees the result. */
char *rec_query_text(const rec_strings *query);

typedef struct {
    uint64_t first, last;
    uint64_t total; /* or REC_UNKNOWN */
} rec_content_range;

bool rec_parse_content_range(const char *text, rec_content_range *range);
/* 2015-08-30T12:36:00Z, with or without a fraction, or with a numeric zone. */
bool rec_parse_iso_time(const char *text, time_t *when);

/* Base64 of the four big-endian bytes. */
rec_short_text rec_crc32c_text(uint32_t crc);
/* `text` may be NULL. A composite checksum, which ends in -N, is refused. */
bool rec_parse_crc32c(const char *text, uint32_t *crc);

/* Cuts white space off both ends, in place. */
char *rec_trim(char *text);
/* An environment variable, or NULL if it is unset or empty. */
const char *rec_setting(const char *name);
bool rec_setting_is(const char *name, const char *value);

static inline const char *rec_either(const char *first, const char *second)
{
    return first ? first : second;
}

#endif
