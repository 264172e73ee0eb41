/* Where AWS credentials come from. Each function fills zeroed keys, which the caller frees. */
#ifndef REC_NET_AWS_SOURCES_H
#define REC_NET_AWS_SOURCES_H

#include "net/aws/config.h"

/* Takes the first source that is configured. `config` is a rec_aws_config. */
rec_keys_fn rec_aws_find_keys;

typedef struct {
    const char *arn;
    const char *session_name, *external_id, *duration_seconds; /* each may be NULL */
    /* What proves the right to it: one of these. */
    const rec_keys *keys;
    const char *token_file;
} rec_aws_role;

REC_MUST rec_status rec_aws_assume_role(const rec_aws_config *config, const rec_aws_role *role,
                                        rec_keys *keys, rec_error *err);
bool rec_aws_in_container(void);
/* Where the environment says that the container's agent is. The caller frees it. */
REC_MUST rec_status rec_aws_container_url(char **url, rec_error *err);
REC_MUST rec_status rec_aws_container_keys(const rec_aws_config *config, rec_keys *keys,
                                           rec_error *err);
REC_MUST rec_status rec_aws_instance_keys(const rec_aws_config *config, rec_keys *keys,
                                          rec_error *err);

#endif
