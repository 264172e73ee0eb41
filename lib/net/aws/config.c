#include "net/aws/config.h"

#include "base/alloc.h"

bool rec_aws_is_region(const char *text)
{
    size_t size = strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_");
    return size > 0 && size < 64 && !text[size];
}

char *rec_aws_host(const char *service, const char *region)
{
    return rec_format("%s.%s.amazonaws.com%s", service, region,
                      rec_starts_with(region, "cn-") ? ".cn" : "");
}

static const char *setting(const rec_aws_config *config, const char *variable, const char *key)
{
    return rec_either(rec_setting(variable),
                      rec_aws_profile_get(&config->profiles, config->profile, key));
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
    region = rec_either(region, setting(config, "AWS_DEFAULT_REGION", "region"));
    config->region = rec_either(region, rec_either(rec_setting("S3_REGION"), "us-east-1"));
    if (rec_aws_is_region(config->region))
        return REC_OK;
    return rec_fail(err, REC_USAGE, "\"%s\" is not the name of a region, such as eu-west-1",
                    config->region);
}

static rec_status choose_endpoints(const rec_aws_options *options, rec_aws_config *config,
                                   rec_error *err)
{
    config->sts_endpoint = endpoint_of(config, "AWS_ENDPOINT_URL_STS", "sts.endpoint_url");
    const char *url = endpoint_of(config, "AWS_ENDPOINT_URL_S3", "s3.endpoint_url");
    url = rec_either(options->endpoint_url, rec_either(url, rec_setting("S3_ENDPOINT")));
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
    config->ca_file =
        rec_either(setting(config, "AWS_CA_BUNDLE", "ca_bundle"), rec_setting("S3_CA_FILE"));
    config->requester_pays = rec_setting_is("AWS_REQUEST_PAYER", "requester");

    /* Google's S3 interface refuses the checksum headers. */
    const char *checksums =
        setting(config, "AWS_REQUEST_CHECKSUM_CALCULATION", "request_checksum_calculation");
    config->sends_crc32c =
        strcasecmp(rec_either(checksums, ""), "when_required") != 0 &&
        strcmp(rec_either(config->s3_endpoint.host, ""), "storage.googleapis.com") != 0;

    config->patience = options->patience;
    const char *limit = setting(config, "AWS_MAX_ATTEMPTS", "max_attempts");
    uint64_t attempts;
    if (limit && config->patience.retries == REC_UNKNOWN) {
        if (!rec_parse_count(limit, &attempts) || attempts == 0)
            return rec_fail(err, REC_USAGE,
                            "AWS_MAX_ATTEMPTS or max_attempts is \"%s\", not a count from 1",
                            limit);
        config->patience.retries = attempts - 1;
    }
    return REC_OK;
}

void rec_aws_config_free(rec_aws_config *config)
{
    rec_aws_profiles_free(&config->profiles);
    rec_endpoint_free(&config->s3_endpoint);
}
