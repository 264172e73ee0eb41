#include "net/aws/sources.h"

#include <stdio.h>

#define MAX_ROLE_CHAIN 8

typedef struct {
    const rec_aws_config *config;
    rec_aws_profiles profiles; /* read afresh, since other programs rotate the keys in them */
} search;

static rec_status from_environment(rec_keys *keys, rec_error *err)
{
    snprintf(keys->origin, sizeof keys->origin, "the environment");
    if (rec_aws_set_keys(keys, rec_setting("AWS_ACCESS_KEY_ID"),
                         rec_setting("AWS_SECRET_ACCESS_KEY"), rec_setting("AWS_SESSION_TOKEN"),
                         NULL, err) != REC_OK)
        return rec_hint(err, "check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
    return REC_OK;
}

static const char *get(const search *within, const char *profile, const char *key)
{
    return rec_aws_profile_get(&within->profiles, profile, key);
}

static rec_status from_stored_keys(const search *within, const char *profile, rec_keys *keys,
                                   rec_error *err)
{
    snprintf(keys->origin, sizeof keys->origin, "profile \"%s\"", profile);
    return rec_aws_set_keys(keys, get(within, profile, "aws_access_key_id"),
                            get(within, profile, "aws_secret_access_key"),
                            get(within, profile, "aws_session_token"), NULL, err);
}

static rec_status from_process(const char *command, const char *profile, rec_keys *keys,
                               rec_error *err)
{
    snprintf(keys->origin, sizeof keys->origin, "the credential_process of profile \"%s\"",
             profile);
    rec_buf output = {0};
    json_object *json = NULL;
    rec_error unquoted = {0}; /* a parser's message might show a secret */
    uint64_t version;
    rec_status status = rec_run_secret_command(command, &output, err);
    if (status != REC_OK)
        rec_error_prefix(err, "%s", keys->origin);
    else if (rec_json_parse(rec_buf_view(&output), "", &json, &unquoted) != REC_OK ||
             !rec_json_count(json, "Version", &version) || version != 1)
        status = rec_fail(err, REC_IO, "%s did not print JSON with \"Version\": 1", keys->origin);
    else
        status = rec_aws_set_keys_from_json(keys, json, "SessionToken", err);
    json_object_put(json);
    rec_buf_free(&output);
    return status;
}

static rec_status from_named_source(const search *within, const char *source, rec_keys *keys,
                                    rec_error *err)
{
    if (strcasecmp(source, "Environment") == 0)
        return from_environment(keys, err);
    if (strcasecmp(source, "EcsContainer") == 0)
        return rec_aws_container_keys(within->config, keys, err);
    if (strcasecmp(source, "Ec2InstanceMetadata") == 0)
        return rec_aws_instance_keys(within->config, keys, err);
    return rec_fail(err, REC_USAGE,
                    "credential_source \"%s\" is none of Environment, EcsContainer and "
                    "Ec2InstanceMetadata",
                    source);
}

static bool uses_sso(const search *within, const char *profile)
{
    return get(within, profile, "sso_session") || get(within, profile, "sso_start_url") ||
           get(within, profile, "login_session");
}

/* Any source in a profile but a role. */
static rec_status from_plain_profile(const search *within, const char *profile, rec_keys *keys,
                                     rec_error *err)
{
    const char *command = get(within, profile, "credential_process");
    if (get(within, profile, "aws_access_key_id") || (!command && !uses_sso(within, profile)))
        return from_stored_keys(within, profile, keys, err);
    if (command)
        return from_process(command, profile, keys, err);
    rec_error_set(err, REC_UNSUPPORTED, "profile \"%s\" uses %s, which is not built in", profile,
                  get(within, profile, "login_session") ? "aws login" : "SSO");
    return rec_hint(err,
                    "use another profile that says: credential_process = aws configure "
                    "export-credentials --profile %s --format process",
                    profile);
}

static rec_status assume_profile_role(const search *within, const char *profile,
                                      const rec_keys *with, rec_keys *keys, rec_error *err)
{
    if (get(within, profile, "mfa_serial")) {
        rec_error_set(err, REC_UNSUPPORTED, "profile \"%s\" needs an MFA code", profile);
        return rec_hint(err,
                        "first run: eval \"$(aws configure export-credentials --profile %s "
                        "--format env)\"",
                        profile);
    }
    rec_aws_role role = {.arn = get(within, profile, "role_arn"),
                         .session_name = get(within, profile, "role_session_name"),
                         .external_id = get(within, profile, "external_id"),
                         .duration_seconds = get(within, profile, "duration_seconds"),
                         .keys = with,
                         .token_file = get(within, profile, "web_identity_token_file")};
    return rec_aws_assume_role(within->config, &role, keys, err);
}

/* Follows source_profile down to keys, then assumes each role on the way back. */
static rec_status from_role_profile(const search *within, const char *profile, rec_keys *keys,
                                    rec_error *err)
{
    const char *chain[MAX_ROLE_CHAIN], *source;
    size_t count = 0;
    for (;; profile = source) {
        if (count == MAX_ROLE_CHAIN)
            return rec_fail(err, REC_USAGE, "the source_profile of \"%s\" leads in a circle",
                            chain[0]);
        chain[count++] = profile;
        source = get(within, profile, "source_profile");
        if (!source || !get(within, source, "role_arn") || get(within, source, "aws_access_key_id"))
            break;
    }
    const char *named_source = get(within, profile, "credential_source");
    if (get(within, profile, "web_identity_token_file"))
        REC_TRY(assume_profile_role(within, chain[--count], NULL, keys, err));
    else if (source)
        REC_TRY(from_plain_profile(within, source, keys, err));
    else if (named_source)
        REC_TRY(from_named_source(within, named_source, keys, err));
    else
        return rec_fail(err, REC_USAGE,
                        "profile \"%s\" has a role_arn, but no source_profile, credential_source "
                        "or web_identity_token_file",
                        profile);
    while (count > 0) {
        rec_keys with = *keys;
        *keys = (rec_keys){0};
        rec_status status = assume_profile_role(within, chain[--count], &with, keys, err);
        rec_keys_free(&with);
        REC_TRY(status);
    }
    return REC_OK;
}

static rec_status from_machine(const rec_aws_config *config, rec_keys *keys, rec_error *err)
{
    if (rec_aws_in_container())
        return rec_aws_container_keys(config, keys, err);
    rec_status status = rec_aws_instance_keys(config, keys, err);
    if (status == REC_OK || status == REC_CANCELLED)
        return status;
    rec_error_prefix(err,
                     "found no AWS credentials in the environment, profile \"%s\" or a "
                     "container, nor on an EC2 instance",
                     config->profile);
    *err->hint = '\0';
    return rec_hint(err, "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or give --profile; for "
                         "a public bucket, give --no-sign-request");
}

/* The machine's role is another identity, with other rights, so it takes the user's word. */
static rec_status from_keyless_profile(const search *within, const char *profile, rec_keys *keys,
                                       rec_error *err)
{
    const char *source = get(within, profile, "credential_source");
    if (source)
        return from_named_source(within, source, keys, err);
    rec_error_set(err, REC_IO, "profile \"%s\" was asked for, but has no credentials", profile);
    return rec_hint(err, "give it keys, a role_arn or a credential_process; to use this machine's "
                         "role, name no profile, or give it credential_source = "
                         "Ec2InstanceMetadata or EcsContainer");
}

static rec_status find_first(const search *within, rec_keys *keys, rec_error *err)
{
    const rec_aws_config *config = within->config;
    const char *profile = config->profile;
    rec_aws_role pod = {.arn = rec_setting("AWS_ROLE_ARN"),
                        .session_name = rec_setting("AWS_ROLE_SESSION_NAME"),
                        .token_file = rec_setting("AWS_WEB_IDENTITY_TOKEN_FILE")};
    if (!config->profile_is_option && rec_setting("AWS_ACCESS_KEY_ID"))
        return from_environment(keys, err);
    if (get(within, profile, "role_arn"))
        return from_role_profile(within, profile, keys, err);
    if (!config->profile_is_named && pod.arn && pod.token_file)
        return rec_aws_assume_role(config, &pod, keys, err);
    if (get(within, profile, "aws_access_key_id") ||
        get(within, profile, "aws_secret_access_key") ||
        get(within, profile, "credential_process") || uses_sso(within, profile))
        return from_plain_profile(within, profile, keys, err);
    return config->profile_is_named ? from_keyless_profile(within, profile, keys, err)
                                    : from_machine(config, keys, err);
}

rec_status rec_aws_find_keys(const void *context, rec_keys *keys, rec_error *err)
{
    search within = {.config = context};
    rec_status status = rec_aws_profiles_load(&within.profiles, err);
    if (status == REC_OK)
        status = find_first(&within, keys, err);
    rec_aws_profiles_free(&within.profiles);
    return status;
}
