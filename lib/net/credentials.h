/* Credentials that are found on first use, renewed before they expire, and shared by threads. */
#ifndef REC_NET_CREDENTIALS_H
#define REC_NET_CREDENTIALS_H

#include "base/error.h"
#include "base/observer.h"

#include <time.h>

/* Starts zeroed, and owns its strings. A source leaves NULL those it has no use for. */
typedef struct {
    char *key_id, *secret; /* AWS */
    char *token;           /* AWS's session token, or Google's bearer token */
    char *project;         /* Google: who pays */
    time_t expiry;         /* 0 for never */
    char origin[200];      /* for messages: "the environment" */
    uint64_t serial;       /* changes whenever the keys do */
} rec_keys;

void rec_keys_free(rec_keys *keys);

typedef struct rec_credentials rec_credentials;
typedef rec_status rec_keys_fn(const void *context, rec_keys *keys, rec_error *err);

/* `context` is borrowed. */
rec_credentials *rec_credentials_new(rec_keys_fn *find, const void *context,
                                     time_t renew_early_seconds, rec_observer *observer);
void rec_credentials_free(rec_credentials *credentials);
/* Gives a copy of the current keys. */
REC_MUST rec_status rec_credentials_get(rec_credentials *credentials, rec_keys *keys,
                                        rec_error *err);
/* After a server refused the keys with this serial: whether there are other ones now. */
bool rec_credentials_replace(rec_credentials *credentials, uint64_t serial);
/* Appends ", credentials from ...". NULL stands for unsigned requests. */
void rec_credentials_describe(rec_credentials *credentials, rec_buf *text);

/* Reads a token or a settings file, less the white space around it. The caller frees *text. */
REC_MUST rec_status rec_read_secret_file(const char *path, char **text, rec_error *err);
/* Runs a command line without a shell, and appends what it prints. */
REC_MUST rec_status rec_run_secret_command(const char *line, rec_buf *output, rec_error *err);

#endif
