/* Keys for a role, from the Security Token Service. */
#include "net/aws/sources.h"

#include "base/alloc.h"
#include "net/aws/errors.h"
#include "net/aws/sigv4.h"

#include <stdio.h>
#include <stdlib.h>

typedef struct {
    rec_service service;
    rec_endpoint endpoint;
    const char *region;
    const rec_keys *keys; /* NULL for a web identity, which is not signed */
    atomic_long clock_offset;
} sts_service;

static rec_status prepare(rec_call *call, rec_request *request, rec_error *err)
{
    (void)err;
    const sts_service *sts = (const sts_service *)call->service;
    request->url = rec_format("%s/", sts->endpoint.url);
    rec_header_add(&request->headers, "host", "%s", sts->endpoint.host);
    rec_header_add(&request->headers, "content-type", "application/x-www-form-urlencoded");
    if (sts->keys) {
        call->clock_offset = sts->clock_offset;
        rec_sha256_hex hash = rec_sha256_text(call->body);
        rec_signing signing = {.method = call->method,
                               .path = request->url + (sts->endpoint.path - sts->endpoint.url),
                               .query = "",
                               .payload_hash = hash.text,
                               .region = sts->region,
                               .service = "sts",
                               .time = time(NULL) + call->clock_offset};
        rec_sigv4_sign(&signing, sts->keys, &request->headers);
    }
    return REC_OK;
}

static void judge(rec_call *call)
{
    sts_service *sts = (sts_service *)call->service;
    rec_aws_judge(call);
    if (sts->keys && rec_aws_mend_clock(call, &sts->clock_offset))
        call->decision.action = REC_RETRY_NOW;
    else if (call->decision.action == REC_GIVE_UP)
        call->decision.hint =
            "check the role's name, and that its trust policy admits this identity";
}

static void describe(const rec_call *call, rec_buf *text)
{
    const sts_service *sts = (const sts_service *)call->service;
    rec_buf_printf(text, ", region %s, endpoint %s, credentials from %s", sts->region,
                   sts->endpoint.url, sts->keys ? sts->keys->origin : "a web identity token");
}

static rec_status build_form(const rec_aws_role *role, rec_call *call, rec_strings *form,
                             rec_error *err)
{
    rec_query_add(form, "Action", role->keys ? "AssumeRole" : "AssumeRoleWithWebIdentity");
    rec_query_add(form, "Version", "2011-06-15");
    rec_query_add(form, "RoleArn", role->arn);
    rec_query_add(form, "RoleSessionName", rec_either(role->session_name, "reckit"));
    if (role->duration_seconds)
        rec_query_add(form, "DurationSeconds", role->duration_seconds);
    if (role->keys) {
        if (role->external_id)
            rec_query_add(form, "ExternalId", role->external_id);
        rec_call_add_secret(call, role->keys->token);
        return REC_OK;
    }
    char *token;
    if (rec_read_secret_file(role->token_file, &token, err) != REC_OK)
        return rec_error_prefix(err, "the web identity token for the role %s", role->arn);
    rec_query_add(form, "WebIdentityToken", token);
    rec_call_add_secret(call, token);
    free(token);
    return REC_OK;
}

static rec_status ask(sts_service *sts, const rec_aws_role *role, rec_keys *keys, rec_error *err)
{
    rec_call call = {.service = &sts->service,
                     .operation = "assume the role",
                     .name = role->arn,
                     .method = "POST",
                     .expects =
                         role->keys ? "AssumeRoleResponse" : "AssumeRoleWithWebIdentityResponse"};
    rec_strings form = {0};
    rec_status status = build_form(role, &call, &form, err);
    char *body = rec_query_text(&form);
    rec_strings_free(&form);
    call.body = rec_view_text(body);
    if (status == REC_OK)
        status = rec_call_run(&call, err);
    if (status == REC_OK) {
        const char *result = role->keys ? "AssumeRoleResult" : "AssumeRoleWithWebIdentityResult";
        const rec_xml *given = rec_xml_child(rec_xml_child(call.xml, result), "Credentials");
        snprintf(keys->origin, sizeof keys->origin, "the role %s", role->arn);
        status = rec_aws_set_keys(
            keys, rec_xml_text(given, "AccessKeyId"), rec_xml_text(given, "SecretAccessKey"),
            rec_xml_text(given, "SessionToken"), rec_xml_text(given, "Expiration"), err);
        if (keys->expiry)
            keys->expiry -= sts->clock_offset; /* renewal goes by this machine's clock */
    }
    rec_call_free(&call);
    free(body);
    return status;
}

rec_status rec_aws_assume_role(const rec_aws_config *config, const rec_aws_role *role,
                               rec_keys *keys, rec_error *err)
{
    static const rec_service_ops ops = {prepare, judge, describe};
    sts_service sts = {.region = config->region, .keys = role->keys};
    rec_service_init(&sts.service, &ops, config->retry, config->ca_file);
    char *usual = rec_aws_sts_host(config->region, config->variant);
    rec_status status =
        rec_endpoint_parse(rec_either(config->sts_endpoint, usual), "https", &sts.endpoint, err);
    if (status == REC_OK)
        status = ask(&sts, role, keys, err);
    free(usual);
    rec_endpoint_free(&sts.endpoint);
    rec_service_destroy(&sts.service);
    return status;
}
