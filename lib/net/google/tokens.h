/* Google's application default credentials. */
#ifndef REC_NET_GOOGLE_TOKENS_H
#define REC_NET_GOOGLE_TOKENS_H

#include "json/json.h"
#include "net/credentials.h"

/* Takes a bearer token from the first source that is configured. The context is a
 * rec_retry_options. */
rec_keys_fn rec_google_find_token;

/* Appends the signed JWT with which a service account's key file asks for a token. */
REC_MUST rec_status rec_google_add_assertion(rec_buf *jwt, json_object *key_file, time_t now,
                                             rec_error *err);

#define REC_GOOGLE_TOKEN_URL "https://oauth2.googleapis.com/token"

#endif
