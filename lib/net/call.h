/*
 * The one layer that retries. A call is a request as its maker means it. For each attempt the
 * service addresses and signs it afresh, and then judges the reply by its own table.
 *
 *   fill in a rec_call -> rec_call_run -> look at the reply -> rec_call_free
 *
 * A caller that must change the request between attempts, or that finds fault with a reply which
 * the service accepted, loops over rec_call_attempt, rec_call_reject and rec_call_recover itself.
 */
#ifndef REC_NET_CALL_H
#define REC_NET_CALL_H

#include "base/observer.h"
#include "json/json.h"
#include "net/http.h"
#include "net/xml.h"

#include <stdatomic.h>

typedef enum {
    REC_ACCEPT,
    REC_GIVE_UP,
    REC_RETRY,
    REC_RETRY_SLOWLY, /* the server is throttling */
    REC_RETRY_TWICE,
    REC_RETRY_NOW, /* the cause is mended: a region, the clock, credentials */
} rec_action;

typedef struct {
    rec_action action;
    rec_status status; /* of the error, if this attempt is the last */
    const char *hint;  /* a literal, or NULL */
    char code[64], message[320], request_id[128];
} rec_retry_decision;

typedef struct rec_service rec_service;

typedef struct {
    rec_service *service;
    /* The message of a failure starts: could not OPERATION "NAME". */
    const char *operation, *name;
    const char *method;
    const char *target; /* what it means is up to the service; NULL for `name` */
    rec_strings query, headers;
    rec_view body;
    /* The root element, or JSON member, without which a reply is taken to be cut or foreign. */
    const char *expects;
    bool streams;          /* the body of a good reply is left to be read */
    bool lingers;          /* see rec_request */
    bool tidies;           /* undoes something after a failure, and so must not take long */
    uint64_t server_bytes; /* how much the server must join or copy before it answers */

    /* Of the latest attempt. */
    rec_reply reply;
    rec_xml *xml;
    json_object *json;
    rec_retry_decision decision;

    unsigned failures, mends;
    rec_strings secrets;
    /* What the service signed the latest attempt with. */
    uint64_t credentials_serial;
    long clock_offset;
    char region[64];
} rec_call;

typedef struct {
    /* Sets the URL, and adds to the headers, which start as the call's. */
    rec_status (*prepare)(rec_call *call, rec_request *request, rec_error *err);
    /* Sets the decision on a reply that arrived whole. It starts as REC_ACCEPT. */
    void (*judge)(rec_call *call);
    /* Optional: appends ", region ..., endpoint ..." for a final error. */
    void (*describe)(const rec_call *call, rec_buf *text);
} rec_service_ops;

typedef struct {
    uint64_t retries;       /* REC_UNKNOWN for the default */
    uint64_t stall_seconds; /* 0 for the default */
    rec_observer *observer;
} rec_retry_options;

/* The first member of a service. It may be shared by threads. */
struct rec_service {
    const rec_service_ops *ops;
    rec_http *http;
    rec_retry_options retry;
    atomic_bool has_answered, is_down;
};

void rec_service_init(rec_service *service, const rec_service_ops *ops, rec_retry_options retry,
                      const char *ca_file);
void rec_service_destroy(rec_service *service);

/* Has `secret`, which may be NULL, blanked out wherever a server's error echoes it. */
void rec_call_add_secret(rec_call *call, const char *secret);
REC_MUST rec_status rec_call_run(rec_call *call, rec_error *err);
/* Sends it once and sets the decision. Fails only if it could not be sent. */
REC_MUST rec_status rec_call_attempt(rec_call *call, rec_error *err);
/* Turns the decision into a retry, because of the reply's fault if it has one, else of `why`. */
void rec_call_reject(rec_call *call, const char *why);
/* After a bad decision: waits for the next attempt, or gives the final error. */
REC_MUST rec_status rec_call_recover(rec_call *call, rec_error *err);
void rec_call_free(rec_call *call);

/* For services: the error that a status stands for, with the decision REC_GIVE_UP. */
void rec_retry_decision_for_status(rec_retry_decision *decision, long status);
/* Each text may be NULL. */
void rec_verdict_quote(rec_retry_decision *decision, const char *code, const char *message,
                       const char *request_id);
/* Parses the body into call->json, if it is a JSON object. */
void rec_call_parse_json(rec_call *call);

#endif
