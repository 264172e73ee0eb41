/* Keys from the agent of a container (ECS, SageMaker, EKS) or of an EC2 instance. */
#include "net/aws/sources.h"

#include "base/alloc.h"
#include "net/web.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>

#define ECS_AGENT "169.254.170.2"

static void start_service(rec_service *service, const rec_aws_config *config, uint64_t retries,
                          uint64_t stall_seconds)
{
    rec_retry_options retry = {retries, stall_seconds, config->retry.observer};
    rec_service_init(service, &rec_metadata_server_ops, retry, config->ca_file);
}

static rec_call call_to(rec_service *service, const char *url, const rec_strings *headers)
{
    rec_call call = {
        .service = service, .operation = "get credentials from", .name = url, .method = "GET"};
    rec_headers_extend(&call.headers, headers);
    rec_call_add_secret(&call, rec_header_get(headers, "authorization"));
    rec_call_add_secret(&call, rec_header_get(headers, "x-aws-ec2-metadata-token"));
    return call;
}

static rec_status fetch_keys(rec_service *service, const char *url, const rec_strings *headers,
                             rec_keys *keys, rec_error *err)
{
    rec_call call = call_to(service, url, headers);
    /* The path of a container's URL is what entitles it to the keys. */
    char *host = rec_url_host(url);
    call.target = url;
    call.name = rec_either(host, "a malformed URL");
    call.expects = "AccessKeyId";
    rec_status status = rec_call_run(&call, err);
    if (status == REC_OK)
        status = rec_aws_set_keys_from_json(keys, call.json, "Token", err);
    rec_call_free(&call);
    free(host);
    return status;
}

bool rec_aws_in_container(void)
{
    return rec_setting("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI") ||
           rec_setting("AWS_CONTAINER_CREDENTIALS_FULL_URI");
}

static bool may_carry_keys(const char *url)
{
    static const char *const agents[] = {"localhost", "[::1]", ECS_AGENT, "169.254.170.23",
                                         "[fd00:ec2::23]"};
    char *host = rec_url_host(url);
    if (!host)
        return false;
    struct in_addr address;
    bool safe = rec_starts_with(url, "https://") ||
                (inet_pton(AF_INET, host, &address) == 1 && ntohl(address.s_addr) >> 24 == 127);
    for (size_t i = 0; i < REC_COUNT(agents); i++)
        safe |= strcmp(host, agents[i]) == 0;
    free(host);
    return safe;
}

static rec_status add_authorization(rec_strings *headers, rec_error *err)
{
    const char *file = rec_setting("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE");
    char *stored = NULL;
    if (file)
        REC_TRY(rec_read_secret_file(file, &stored, err));
    const char *token = rec_either(stored, rec_setting("AWS_CONTAINER_AUTHORIZATION_TOKEN"));
    if (token)
        rec_header_add(headers, "authorization", "%s", token);
    free(stored);
    return REC_OK;
}

rec_status rec_aws_container_url(char **url, rec_error *err)
{
    const char *relative = rec_setting("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI");
    const char *full = rec_either(rec_setting("AWS_CONTAINER_CREDENTIALS_FULL_URI"), "");
    *url = NULL;
    /* Anything else would run on into the agent's address, and name another host. */
    if (relative && *relative != '/')
        return rec_fail(err, REC_USAGE,
                        "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI must start with a slash");
    if (!relative && !may_carry_keys(full))
        return rec_fail(err, REC_USAGE,
                        "AWS_CONTAINER_CREDENTIALS_FULL_URI must be an https URL, "
                        "or name loopback or the container's agent");
    *url = relative ? rec_format("http://" ECS_AGENT "%s", relative) : rec_strdup(full);
    return REC_OK;
}

rec_status rec_aws_container_keys(const rec_aws_config *config, rec_keys *keys, rec_error *err)
{
    char *url;
    REC_TRY(rec_aws_container_url(&url, err));
    snprintf(keys->origin, sizeof keys->origin, "the container's agent");
    rec_strings headers = {0};
    rec_status status = add_authorization(&headers, err);
    if (status == REC_OK) {
        rec_service service;
        start_service(&service, config, 2, 2);
        status = fetch_keys(&service, url, &headers, keys, err);
        rec_service_destroy(&service);
    }
    rec_strings_free(&headers);
    free(url);
    return status;
}

/*
 * Adds the header of an IMDSv2 session. Without one, IMDSv1 is left: the instance may have nothing
 * else, or its hop limit may keep the token from reaching a container, so that the request stalls.
 */
static rec_status open_session(rec_service *service, const char *base, bool allows_v1,
                               rec_strings *headers, rec_error *err)
{
    char *url = rec_format("%s/latest/api/token", base);
    rec_call call = call_to(service, url, headers);
    call.method = "PUT";
    rec_header_add(&call.headers, "x-aws-ec2-metadata-token-ttl-seconds", "21600");
    rec_status status = rec_call_run(&call, err);
    long answer = call.reply.status;
    if (status == REC_OK) {
        rec_header_add(headers, "x-aws-ec2-metadata-token", "%s", rec_buf_text(&call.reply.body));
    } else if (status != REC_CANCELLED && (answer == 403 || answer == 404 || answer == 405 ||
                                           call.reply.fault == REC_FAULT_BROKEN)) {
        if (allows_v1)
            rec_error_clear(err);
        status = allows_v1 ? REC_OK : rec_error_prefix(err, "IMDSv1 is disabled");
    }
    rec_call_free(&call);
    free(url);
    return status;
}

static rec_status fetch_role_keys(rec_service *service, const char *base,
                                  const rec_strings *headers, rec_keys *keys, rec_error *err)
{
    char *roles = rec_format("%s/latest/meta-data/iam/security-credentials/", base);
    rec_call call = call_to(service, roles, headers);
    rec_status status = rec_call_run(&call, err);
    if (call.reply.status == 401 && headers->count == 0)
        rec_error_prefix(err, "the instance demands an IMDSv2 token, which reaches a container "
                              "only with a hop limit of 2 or more");
    if (status == REC_OK) {
        const char *role = rec_buf_text(&call.reply.body);
        int size = (int)strcspn(role, "\r\n");
        snprintf(keys->origin, sizeof keys->origin, "the instance's role %.*s", size, role);
        char *url = rec_format("%s%.*s", roles, size, role);
        status = fetch_keys(service, url, headers, keys, err);
        free(url);
    }
    rec_call_free(&call);
    free(roles);
    return status;
}

rec_status rec_aws_instance_keys(const rec_aws_config *config, rec_keys *keys, rec_error *err)
{
    if (rec_setting_is("AWS_EC2_METADATA_DISABLED", "true"))
        return rec_fail(err, REC_IO, "AWS_EC2_METADATA_DISABLED is set");
    const char *address = rec_setting("AWS_EC2_METADATA_SERVICE_ENDPOINT");
    bool allows_v1 = !rec_aws_setting_is_true(config, "AWS_EC2_METADATA_V1_DISABLED",
                                              "ec2_metadata_v1_disabled");
    uint64_t seconds = 1, attempts = 0;
    REC_TRY(rec_aws_setting_count(config, "AWS_METADATA_SERVICE_TIMEOUT",
                                  "metadata_service_timeout", &seconds, err));
    REC_TRY(rec_aws_setting_count(config, "AWS_METADATA_SERVICE_NUM_ATTEMPTS",
                                  "metadata_service_num_attempts", &attempts, err));
    rec_endpoint base;
    REC_TRY(rec_endpoint_parse(rec_either(address, "169.254.169.254"), "http", &base, err));
    rec_service service;
    start_service(&service, config, attempts ? attempts - 1 : 1, seconds);
    rec_strings headers = {0};
    rec_status status = open_session(&service, base.url, allows_v1, &headers, err);
    /* Once it is known to be there, it deserves more attempts. */
    if (attempts == 0 && service.has_answered)
        service.retry.retries = 5;
    if (status == REC_OK)
        status = fetch_role_keys(&service, base.url, &headers, keys, err);
    rec_strings_free(&headers);
    rec_service_destroy(&service);
    rec_endpoint_free(&base);
    return status;
}
