/* Options, environment and profile, settled into what S3 and STS requests need. */
#ifndef REC_NET_AWS_CONFIG_H
#define REC_NET_AWS_CONFIG_H

#include "net/aws/hosts.h"
#include "net/aws/profile.h"
#include "net/call.h"
#include "net/credentials.h"
#include "net/endpoint.h"

/* What the command line says. Strings are borrowed, and NULL if not given. */
typedef struct {
    const char *endpoint_url, *region, *profile;
    bool anonymous;
    rec_retry_options retry;
} rec_aws_options;

typedef struct {
    rec_aws_profiles profiles; /* as at the start; the strings below may point into them */
    const char *profile;
    bool profile_is_named;  /* and so no role of the machine may stand in for it */
    bool profile_is_option; /* and so beats keys in the environment */
    const char *region;
    const char *ca_file;
    rec_endpoint s3_endpoint; /* none for AWS itself */
    const char *sts_endpoint; /* NULL for AWS itself */
    rec_aws_variant variant;  /* of AWS's own hosts */
    bool virtual_host;        /* the bucket goes into the host name, where it can */
    bool sends_crc32c;
    bool requester_pays;
    rec_retry_options retry;
} rec_aws_config;

/* `config` starts zeroed, and must be freed after a failure too. */
REC_MUST rec_status rec_aws_config_load(const rec_aws_options *options, rec_aws_config *config,
                                        rec_error *err);
void rec_aws_config_free(rec_aws_config *config);

/* Whether it is safe to put into a host name and a signature. */
bool rec_aws_is_region(const char *text);

/* The environment's `variable`, else the profile's `key`, else NULL. */
const char *rec_aws_setting_text(const rec_aws_config *config, const char *variable,
                                 const char *key);
bool rec_aws_setting_is_true(const rec_aws_config *config, const char *variable, const char *key);
/* A count from 1. Leaves *count as it is if neither is set. */
REC_MUST rec_status rec_aws_setting_count(const rec_aws_config *config, const char *variable,
                                          const char *key, uint64_t *count, rec_error *err);

/* For the sources of credentials, which set keys->origin first. The token and the expiration may be
 * NULL. */
REC_MUST rec_status rec_aws_set_keys(rec_keys *keys, const char *key_id, const char *secret,
                                     const char *token, const char *expiration, rec_error *err);
REC_MUST rec_status rec_aws_set_keys_from_json(rec_keys *keys, json_object *json,
                                               const char *token_member, rec_error *err);

#endif
