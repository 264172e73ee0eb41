#include "net/credentials.h"

#include "base/alloc.h"
#include "net/wire.h"

#include <pthread.h>
#include <stdlib.h>

/* For this long a failed search is not repeated, or every waiting thread would repeat it. */
#define FAILURE_SECONDS 5

struct rec_credentials {
    rec_keys_fn *find;
    const void *context;
    time_t renew_early_seconds;
    rec_observer *observer;

    /* Held during a search, on purpose: the other threads need its result. */
    pthread_mutex_t lock;
    rec_keys keys;
    time_t renew_at, failed_at;
    rec_error failure;
};

void rec_keys_free(rec_keys *keys)
{
    free(keys->key_id);
    free(keys->secret);
    free(keys->token);
    free(keys->project);
    *keys = (rec_keys){0};
}

rec_credentials *rec_credentials_new(rec_keys_fn *find, const void *context,
                                     time_t renew_early_seconds, rec_observer *observer)
{
    rec_credentials *credentials = rec_alloc(1, sizeof *credentials);
    credentials->find = find;
    credentials->context = context;
    credentials->renew_early_seconds = renew_early_seconds;
    credentials->observer = observer;
    pthread_mutex_init(&credentials->lock, NULL);
    return credentials;
}

void rec_credentials_free(rec_credentials *credentials)
{
    if (!credentials)
        return;
    pthread_mutex_destroy(&credentials->lock);
    rec_keys_free(&credentials->keys);
    free(credentials);
}

static bool same_text(const char *a, const char *b)
{
    return strcmp(rec_either(a, ""), rec_either(b, "")) == 0;
}

static void adopt(rec_credentials *credentials, rec_keys *found)
{
    rec_keys *old = &credentials->keys;
    bool same = same_text(found->key_id, old->key_id) && same_text(found->secret, old->secret) &&
                same_text(found->token, old->token);
    found->serial = old->serial + !same;
    if (!same)
        rec_log(credentials->observer, REC_LOG_DETAIL, "%s credentials from %s",
                old->serial ? "renewed the" : "using", found->origin);
    rec_keys_free(old);
    *old = *found;
}

static rec_status search(rec_credentials *credentials)
{
    rec_error *failure = &credentials->failure;
    if (failure->status != REC_OK && failure->status != REC_CANCELLED &&
        time(NULL) - credentials->failed_at < FAILURE_SECONDS)
        return failure->status;
    rec_error_clear(failure);
    rec_keys found = {0};
    rec_status status = credentials->find(credentials->context, &found, failure);
    time_t now = time(NULL);
    if (status == REC_OK) {
        adopt(credentials, &found);
    } else {
        rec_keys_free(&found);
        credentials->failed_at = now;
        /* Or a missing token file would pass for a missing object. */
        if (status != REC_CANCELLED && status != REC_USAGE)
            failure->status = REC_IO;
        if (status != REC_CANCELLED)
            rec_hint(failure, "CREDENTIALS in reckit-stores(7) has the sources and their settings");
        if (status != REC_CANCELLED && credentials->keys.serial)
            rec_log(credentials->observer, REC_LOG_WARNING, "could not renew the credentials: %s",
                    failure->message);
    }
    /* Keys that are born nearly expired must not be renewed for every request. */
    time_t expiry = credentials->keys.expiry;
    credentials->renew_at =
        REC_MAX(expiry - credentials->renew_early_seconds, now + REC_MAX((expiry - now) / 2, 1));
    return failure->status;
}

static char *copy_text(const char *text)
{
    return text ? rec_strdup(text) : NULL;
}

rec_status rec_credentials_get(rec_credentials *credentials, rec_keys *keys, rec_error *err)
{
    pthread_mutex_lock(&credentials->lock);
    const rec_keys *held = &credentials->keys;
    bool is_due = !held->serial || (held->expiry && time(NULL) >= credentials->renew_at);
    rec_status status = is_due ? search(credentials) : REC_OK;
    if (status != REC_OK && held->serial && time(NULL) < held->expiry)
        status = REC_OK;
    if (status == REC_OK) {
        *keys = *held;
        keys->key_id = copy_text(held->key_id);
        keys->secret = copy_text(held->secret);
        keys->token = copy_text(held->token);
        keys->project = copy_text(held->project);
    } else {
        rec_error_copy(err, &credentials->failure);
    }
    pthread_mutex_unlock(&credentials->lock);
    return status;
}

bool rec_credentials_replace(rec_credentials *credentials, uint64_t serial)
{
    if (!credentials)
        return false;
    pthread_mutex_lock(&credentials->lock);
    if (credentials->keys.serial == serial)
        search(credentials);
    bool changed = credentials->keys.serial != serial;
    pthread_mutex_unlock(&credentials->lock);
    return changed;
}

void rec_credentials_describe(rec_credentials *credentials, rec_buf *text)
{
    if (!credentials) {
        rec_buf_add_text(text, ", no credentials");
        return;
    }
    pthread_mutex_lock(&credentials->lock);
    rec_buf_printf(text, ", credentials from %s", credentials->keys.origin);
    pthread_mutex_unlock(&credentials->lock);
}
