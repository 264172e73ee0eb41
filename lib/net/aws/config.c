#include "net/aws/config.h"

#include "base/alloc.h"

#include <ctype.h>

bool rec_aws_is_region(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && size < 64 && !text[size];
}

const char *rec_aws_setting_text(const rec_aws_config *config, const char *variable,
                                 const char *key)
{
    return rec_either(rec_setting(variable),
                      rec_aws_profile_get(&config->profiles, config->profile, key));
}

bool rec_aws_setting_is_true(const rec_aws_config *config, const char *variable, const char *key)
{
    return strcasecmp(rec_either(rec_aws_setting_text(config, variable, key), ""), "true") == 0;
}

rec_status rec_aws_setting_count(const rec_aws_config *config, const char *variable,
                                 const char *key, uint64_t *count, rec_error *err)
{
    const char *text = rec_aws_setting_text(config, variable, key);
    if (!text || (rec_parse_count(text, count) && *count > 0))
        return REC_OK;
    return rec_fail(err, REC_USAGE, "%s or %s is \"%s\", not a count from 1", variable, key, text);
}

static const char *endpoint_of(const rec_aws_config *config, const char *variable, const char *key)
{
    const char *url = rec_either(rec_setting(variable), rec_setting("AWS_ENDPOINT_URL"));
    url = rec_either(url, rec_aws_services_get(&config->profiles, config->profile, key));
    return rec_either(url, rec_aws_profile_get(&config->profiles, config->profile, "endpoint_url"));
}

static rec_status choose_profile(const rec_aws_options *options, rec_aws_config *config,
                                 rec_error *err)
{
    const char *named = rec_either(rec_setting("AWS_PROFILE"), rec_setting("AWS_DEFAULT_PROFILE"));
    named = rec_either(options->profile, named);
    config->profile = rec_either(named, "default");
    config->profile_is_named = named != NULL;
    config->profile_is_option = options->profile != NULL;
    if (strcmp(config->profile, "default") == 0 ||
        rec_aws_profile_exists(&config->profiles, config->profile))
        return REC_OK;
    rec_error_set(err, REC_USAGE, "there is no AWS profile \"%s\"", config->profile);
    return rec_hint(err,
                    "it needs a section [profile %s] in ~/.aws/config, or [%s] in "
                    "~/.aws/credentials",
                    config->profile, config->profile);
}

static rec_status choose_region(const rec_aws_options *options, rec_aws_config *config,
                                rec_error *err)
{
    const char *region = rec_either(options->region, rec_setting("AWS_REGION"));
    region = rec_either(region, rec_aws_setting_text(config, "AWS_DEFAULT_REGION", "region"));
    config->region = rec_either(region, rec_either(rec_setting("S3_REGION"), "us-east-1"));
    if (rec_aws_is_region(config->region))
        return REC_OK;
    return rec_fail(err, REC_USAGE, "\"%s\" is not the name of a region, such as eu-west-1",
                    config->region);
}

static rec_status choose_endpoints(const rec_aws_options *options, rec_aws_config *config,
                                   rec_error *err)
{
    config->variant = (rec_aws_variant){
        .fips = rec_aws_setting_is_true(config, "AWS_USE_FIPS_ENDPOINT", "use_fips_endpoint"),
        .dual_stack = rec_aws_setting_is_true(config, "AWS_USE_DUALSTACK_ENDPOINT",
                                              "use_dualstack_endpoint")};
    const char *url = options->endpoint_url;
    if (!rec_aws_setting_is_true(config, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS",
                                 "ignore_configured_endpoint_urls")) {
        config->sts_endpoint = endpoint_of(config, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url");
        url = rec_either(url, endpoint_of(config, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url"));
        url = rec_either(url, rec_setting("S3_ENDPOINT"));
    }
    const char *style =
        rec_aws_profile_get(&config->profiles, config->profile, "s3.addressing_style");
    style = rec_either(style, "auto");
    config->virtual_host = url ? strcmp(style, "virtual") == 0 : strcmp(style, "path") != 0;
    const char *scheme = rec_setting_is("S3_USE_HTTPS", "0") ? "http" : "https";
    return url ? rec_endpoint_parse(url, scheme, &config->s3_endpoint, err) : REC_OK;
}

rec_status rec_aws_config_load(const rec_aws_options *options, rec_aws_config *config,
                               rec_error *err)
{
    REC_TRY(rec_aws_profiles_load(&config->profiles, err));
    REC_TRY(choose_profile(options, config, err));
    REC_TRY(choose_region(options, config, err));
    REC_TRY(choose_endpoints(options, config, err));
    config->ca_file = rec_either(rec_aws_setting_text(config, "AWS_CA_BUNDLE", "ca_bundle"),
                                 rec_setting("S3_CA_FILE"));
    config->requester_pays = rec_setting_is("AWS_REQUEST_PAYER", "requester");

    /* Google's S3 interface refuses the checksum headers. */
    const char *checksums = rec_aws_setting_text(config, "AWS_REQUEST_CHECKSUM_CALCULATION",
                                                 "request_checksum_calculation");
    config->sends_crc32c =
        strcasecmp(rec_either(checksums, ""), "when_required") != 0 &&
        strcmp(rec_either(config->s3_endpoint.host, ""), "storage.googleapis.com") != 0;

    config->retry = options->retry;
    if (config->retry.retries != REC_UNKNOWN)
        return REC_OK;
    uint64_t attempts = 0;
    REC_TRY(rec_aws_setting_count(config, "AWS_MAX_ATTEMPTS", "max_attempts", &attempts, err));
    if (attempts > 0)
        config->retry.retries = attempts - 1;
    return REC_OK;
}

void rec_aws_config_free(rec_aws_config *config)
{
    rec_aws_profiles_free(&config->profiles);
    rec_endpoint_free(&config->s3_endpoint);
}

rec_status rec_aws_set_keys(rec_keys *keys, const char *key_id, const char *secret,
                            const char *token, const char *expiration, rec_error *err)
{
    if (!key_id || !*key_id || !secret || !*secret)
        return rec_fail(err, REC_IO, "the credentials from %s lack the %s", keys->origin,
                        key_id && *key_id ? "secret access key" : "access key id");
    if (expiration && !rec_parse_iso_time(expiration, &keys->expiry))
        return rec_fail(err, REC_IO, "the credentials from %s expire at no ISO 8601 time",
                        keys->origin);
    keys->key_id = rec_trim(rec_strdup(key_id));
    for (const char *at = keys->key_id; *at; at++)
        if (!isgraph((unsigned char)*at) || *at == '"' || *at == '\'')
            return rec_fail(
                err, REC_USAGE,
                "the access key id from %s holds a space, a quote or a character that is "
                "not ASCII; a comment needs a line of its own",
                keys->origin);
    keys->secret = rec_trim(rec_strdup(secret));
    keys->token = token && *token ? rec_trim(rec_strdup(token)) : NULL;
    return REC_OK;
}

rec_status rec_aws_set_keys_from_json(rec_keys *keys, json_object *json, const char *token_member,
                                      rec_error *err)
{
    return rec_aws_set_keys(
        keys, rec_json_text(json, "AccessKeyId"), rec_json_text(json, "SecretAccessKey"),
        rec_json_text(json, token_member), rec_json_text(json, "Expiration"), err);
}
