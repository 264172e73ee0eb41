/* The settings in ~/.aws/config and ~/.aws/credentials. */
#ifndef REC_NET_AWS_PROFILE_H
#define REC_NET_AWS_PROFILE_H

#include "base/error.h"

typedef struct {
    char *section; /* "profile NAME" or "services NAME" */
    char *key;     /* a nested one is "outer.inner" */
    char *value;
} rec_aws_setting;

/* Starts zeroed. Of two equal keys the later wins. */
typedef struct {
    rec_aws_setting *items;
    size_t count;
} rec_aws_profiles;

/* Reads both files. One that is missing is empty. */
REC_MUST rec_status rec_aws_profiles_load(rec_aws_profiles *profiles, rec_error *err);
/* Adds the settings of one file, destroying `text`. Its sections differ if `is_config`. */
REC_MUST rec_status rec_aws_profiles_parse(rec_aws_profiles *profiles, char *text, bool is_config,
                                           const char *name, rec_error *err);
void rec_aws_profiles_free(rec_aws_profiles *profiles);

bool rec_aws_profile_exists(const rec_aws_profiles *profiles, const char *profile);
/* NULL if it is missing or empty. */
const char *rec_aws_profile_get(const rec_aws_profiles *profiles, const char *profile,
                                const char *key);
/* The same, in the services section that the profile names. */
const char *rec_aws_services_get(const rec_aws_profiles *profiles, const char *profile,
                                 const char *key);

#endif
