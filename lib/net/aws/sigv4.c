#include "net/aws/sigv4.h"

#include "base/alloc.h"
#include "net/wire.h"

#include <ctype.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/sha.h>
#include <stdlib.h>

typedef struct {
    uint8_t bytes[SHA256_DIGEST_LENGTH];
} digest;

static rec_sha256_hex hex_of(const digest *sum)
{
    rec_sha256_hex hex = {0};
    for (size_t i = 0; i < sizeof sum->bytes; i++) {
        hex.text[2 * i] = "0123456789abcdef"[sum->bytes[i] >> 4];
        hex.text[2 * i + 1] = "0123456789abcdef"[sum->bytes[i] & 15];
    }
    return hex;
}

rec_sha256_hex rec_sha256_text(rec_view bytes)
{
    digest sum;
    if (!EVP_Digest(bytes.data, bytes.size, sum.bytes, NULL, EVP_sha256(), NULL))
        rec_out_of_memory();
    return hex_of(&sum);
}

bool rec_buf_add_md5(rec_buf *buf, rec_view bytes)
{
    uint8_t sum[EVP_MAX_MD_SIZE];
    unsigned size;
    if (!EVP_Digest(bytes.data, bytes.size, sum, &size, EVP_md5(), NULL))
        return false;
    rec_buf_add_base64(buf, rec_view_of(sum, size));
    return true;
}

static digest hmac(rec_view key, const char *text)
{
    digest sum;
    if (!HMAC(EVP_sha256(), key.data, (int)key.size, (const uint8_t *)text, strlen(text), sum.bytes,
              NULL))
        rec_out_of_memory();
    return sum;
}

static rec_view name_of(const char *header)
{
    return rec_view_of(header, strcspn(header, ":"));
}

/* Sorts pointers into the list, so that headers of one name keep their order. */
static int by_name(const void *first, const void *second)
{
    char *const *a = *(char *const *const *)first, *const *b = *(char *const *const *)second;
    int order = rec_view_compare(name_of(*a), name_of(*b));
    return order ? order : (a > b) - (a < b);
}

static void add_squeezed(rec_buf *block, const char *value)
{
    while (isspace((unsigned char)*value))
        value++;
    for (; *value; value++) {
        if (!isspace((unsigned char)*value))
            rec_buf_add_byte(block, (uint8_t)*value);
        else if (value[1] && !isspace((unsigned char)value[1]))
            rec_buf_add_byte(block, ' ');
    }
}

/* Each header of the block follows a newline. */
static void add_canonical_headers(const rec_strings *headers, rec_buf *block, rec_buf *names)
{
    char ***order = rec_alloc(headers->count, sizeof *order);
    for (size_t i = 0; i < headers->count; i++)
        order[i] = &headers->items[i];
    qsort(order, headers->count, sizeof *order, by_name);
    for (size_t i = 0; i < headers->count; i++) {
        const char *header = *order[i];
        rec_view name = name_of(header);
        if (i > 0 && rec_view_equal(name, name_of(*order[i - 1]))) {
            rec_buf_add_byte(block, ',');
        } else {
            rec_buf_printf(block, "\n%.*s:", (int)name.size, header);
            rec_buf_printf(names, "%s%.*s", i ? ";" : "", (int)name.size, header);
        }
        add_squeezed(block, header + name.size + 1);
    }
    free(order);
}

void rec_sigv4_sign(const rec_signing *signing, const rec_keys *keys, rec_strings *headers)
{
    struct tm fields;
    char stamp[32], day[16];
    gmtime_r(&signing->time, &fields);
    strftime(stamp, sizeof stamp, "%Y%m%dT%H%M%SZ", &fields);
    strftime(day, sizeof day, "%Y%m%d", &fields);
    rec_header_add(headers, "x-amz-date", "%s", stamp);
    if (keys->token)
        rec_header_add(headers, "x-amz-security-token", "%s", keys->token);

    rec_buf request = {0}, names = {0};
    rec_buf_printf(&request, "%s\n%s\n%s", signing->method, signing->path, signing->query);
    add_canonical_headers(headers, &request, &names);
    rec_buf_printf(&request, "\n\n%s\n%s", rec_buf_text(&names), signing->payload_hash);

    char *scope = rec_format("%s/%s/%s/aws4_request", day, signing->region, signing->service);
    char *text = rec_format("AWS4-HMAC-SHA256\n%s\n%s\n%s", stamp, scope,
                            rec_sha256_text(rec_buf_view(&request)).text);
    char *secret = rec_format("AWS4%s", keys->secret);
    const char *const steps[] = {signing->region, signing->service, "aws4_request", text};
    digest key = hmac(rec_view_text(secret), day);
    for (size_t i = 0; i < REC_COUNT(steps); i++)
        key = hmac(rec_view_of(key.bytes, sizeof key.bytes), steps[i]);
    rec_header_add(headers, "authorization",
                   "AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                   keys->key_id, scope, rec_buf_text(&names), hex_of(&key).text);
    free(secret);
    free(text);
    free(scope);
    rec_buf_free(&names);
    rec_buf_free(&request);
}
