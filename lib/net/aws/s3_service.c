#include "net/aws/s3_service.h"

#include "base/alloc.h"
#include "net/aws/errors.h"
#include "net/aws/sigv4.h"
#include "net/aws/sources.h"
#include "net/bucket.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define RENEW_EARLY_SECONDS ((time_t)15 * 60)

typedef struct {
    rec_service service;
    rec_aws_config config;
    rec_credentials *credentials; /* NULL for unsigned requests */
    atomic_long clock_offset;

    pthread_mutex_t lock;
    rec_strings regions; /* "bucket: region", for buckets that were found elsewhere */
} s3_service;

static void choose_region(s3_service *s3, const rec_bucket *bucket, rec_call *call)
{
    pthread_mutex_lock(&s3->lock);
    snprintf(call->region, sizeof call->region, "%s",
             rec_either(rec_header_get(&s3->regions, bucket->name), s3->config.region));
    pthread_mutex_unlock(&s3->lock);
}

static void remember_region(s3_service *s3, const rec_bucket *bucket, const char *region)
{
    rec_strings regions = {0};
    rec_header_add(&regions, bucket->name, "%s", region);
    pthread_mutex_lock(&s3->lock);
    rec_headers_extend(&regions, &s3->regions);
    rec_strings_free(&s3->regions);
    s3->regions = regions;
    pthread_mutex_unlock(&s3->lock);
}

static bool is_dns_label(const char *name)
{
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-");
    return !name[size] && size >= 3 && size <= 63 && name[0] != '-' && name[size - 1] != '-';
}

static void address(const rec_aws_config *config, const rec_bucket *bucket, const char *region,
                    rec_buf *host, rec_buf *path)
{
    const rec_endpoint *endpoint = &config->s3_endpoint;
    bool in_host = config->virtual_host && is_dns_label(bucket->name);
    char *usual = rec_aws_s3_host(region, config->variant);
    if (in_host)
        rec_buf_printf(host, "%s.", bucket->name);
    rec_buf_add_text(host, rec_either(endpoint->host, usual));
    free(usual);
    rec_buf_add_text(path, rec_either(endpoint->path, ""));
    if (!in_host)
        rec_buf_printf(path, "/%s", bucket->name);
    if (in_host || *bucket->key)
        rec_buf_add_byte(path, '/');
    rec_buf_add_url_encoded(path, bucket->key, true);
}

static rec_status check_endpoint(const rec_endpoint *endpoint, const char *bucket, rec_error *err)
{
    if (!endpoint->url || !rec_endpoint_names_bucket(endpoint, bucket))
        return REC_OK;
    rec_error_set(err, REC_USAGE,
                  "the endpoint \"%s\" names the bucket too, so every key would start with \"%s/\"",
                  endpoint->url, bucket);
    return rec_hint(err, "leave the bucket's name out of the endpoint");
}

static rec_status sign(s3_service *s3, rec_call *call, const char *path, const char *query,
                       rec_request *request, rec_error *err)
{
    rec_keys keys;
    REC_TRY(rec_credentials_get(s3->credentials, &keys, err));
    call->credentials_serial = keys.serial;
    rec_call_add_secret(call, keys.secret);
    rec_call_add_secret(call, keys.token);
    call->clock_offset = s3->clock_offset;
    /* Data is covered by its signed checksum header, and needs no pass of SHA-256. */
    rec_sha256_hex hash = {"UNSIGNED-PAYLOAD"};
    if (strcmp(call->method, "PUT") != 0 || call->body.size == 0)
        hash = rec_sha256_text(call->body);
    rec_header_add(&request->headers, "x-amz-content-sha256", "%s", hash.text);
    if (s3->config.requester_pays)
        rec_header_add(&request->headers, "x-amz-request-payer", "requester");
    rec_signing signing = {.method = call->method,
                           .path = path,
                           .query = query,
                           .payload_hash = hash.text,
                           .region = call->region,
                           .service = "s3",
                           .time = time(NULL) + call->clock_offset};
    rec_sigv4_sign(&signing, &keys, &request->headers);
    rec_keys_free(&keys);
    return REC_OK;
}

static rec_status prepare(rec_call *call, rec_request *request, rec_error *err)
{
    s3_service *s3 = (s3_service *)call->service;
    rec_bucket bucket;
    REC_TRY(rec_bucket_parse(call->target, &bucket, err));
    REC_TRY(check_endpoint(&s3->config.s3_endpoint, bucket.name, err));
    choose_region(s3, &bucket, call);
    rec_buf host = {0}, path = {0};
    address(&s3->config, &bucket, call->region, &host, &path);
    char *query = rec_query_text(&call->query);
    request->url = rec_format("%s://%s%s%s%s", rec_either(s3->config.s3_endpoint.scheme, "https"),
                              rec_buf_text(&host), rec_buf_text(&path), *query ? "?" : "", query);
    rec_header_add(&request->headers, "host", "%s", rec_buf_text(&host));
    rec_status status =
        s3->credentials ? sign(s3, call, rec_buf_text(&path), query, request, err) : REC_OK;
    free(query);
    rec_buf_free(&path);
    rec_buf_free(&host);
    return status;
}

static const char *region_named_in(const rec_call *call)
{
    return rec_either(rec_reply_header(&call->reply, "x-amz-bucket-region"),
                      rec_xml_text(call->xml, "Region"));
}

/* Only the region is taken from a redirect, never its host, so credentials stay with ours. */
static bool mend_region(s3_service *s3, const rec_call *call)
{
    rec_error ignored = {0};
    rec_bucket bucket;
    if (rec_bucket_parse(call->target, &bucket, &ignored) != REC_OK)
        return false;
    char *root = rec_format("s3://%s", bucket.name);
    rec_call probe = {.service = call->service, .operation = "", .name = root, .method = "HEAD"};
    const char *region = region_named_in(call);
    bool is_probe = !*bucket.key && strcmp(call->method, "HEAD") == 0;
    if (!region && !is_probe && rec_call_attempt(&probe, &ignored) == REC_OK)
        region = region_named_in(&probe);
    bool moved = region && rec_aws_is_region(region) && strcmp(region, call->region) != 0;
    if (moved)
        remember_region(s3, &bucket, region);
    rec_call_free(&probe);
    free(root);
    return moved;
}

static void judge(rec_call *call)
{
    s3_service *s3 = (s3_service *)call->service;
    rec_aws_mend mend = rec_aws_judge(call);
    if (call->decision.action == REC_ACCEPT)
        return;
    if (call->decision.status == REC_DENIED && !s3->credentials)
        call->decision.hint =
            "the bucket does not allow this to everyone; leave out --no-sign-request";
    if ((s3->credentials && rec_aws_mend_clock(call, &s3->clock_offset)) ||
        (mend == REC_MEND_REGION && mend_region(s3, call)) ||
        (mend == REC_MEND_CREDENTIALS &&
         rec_credentials_replace(s3->credentials, call->credentials_serial)))
        call->decision.action = REC_RETRY_NOW;
}

static void describe(const rec_call *call, rec_buf *text)
{
    const s3_service *s3 = (const s3_service *)call->service;
    const char *custom = s3->config.s3_endpoint.url;
    char *usual = rec_aws_s3_host(call->region, s3->config.variant);
    rec_buf_printf(text, ", region %s, endpoint %s%s", call->region, custom ? "" : "https://",
                   rec_either(custom, usual));
    free(usual);
    rec_credentials_describe(s3->credentials, text);
}

rec_status rec_s3_service_new(const rec_aws_options *options, rec_service **service, rec_error *err)
{
    static const rec_service_ops ops = {prepare, judge, describe};
    s3_service *s3 = rec_alloc(1, sizeof *s3);
    pthread_mutex_init(&s3->lock, NULL);
    rec_status status = rec_aws_config_load(options, &s3->config, err);
    if (status != REC_OK) {
        rec_s3_service_free(&s3->service);
        return status;
    }
    rec_service_init(&s3->service, &ops, s3->config.retry, s3->config.ca_file);
    if (!options->anonymous)
        s3->credentials = rec_credentials_new(rec_aws_find_keys, &s3->config, RENEW_EARLY_SECONDS,
                                              options->retry.observer);
    *service = &s3->service;
    return REC_OK;
}

void rec_s3_service_free(rec_service *service)
{
    s3_service *s3 = (s3_service *)service;
    rec_service_destroy(service);
    rec_credentials_free(s3->credentials);
    rec_aws_config_free(&s3->config);
    rec_strings_free(&s3->regions);
    pthread_mutex_destroy(&s3->lock);
    free(s3);
}

const rec_aws_config *rec_s3_service_config(const rec_service *service)
{
    return &((const s3_service *)service)->config;
}
