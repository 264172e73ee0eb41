/* Services with no signing of their own. A call's target is a whole URL. */
#ifndef REC_NET_WEB_H
#define REC_NET_WEB_H

#include "net/call.h"

/* Any web server. Redirects are followed, without credentials and never from https to http. */
extern const rec_service_ops rec_web_ops;
/* A server that hands out credentials: it may not redirect, and its replies are parsed as JSON. */
extern const rec_service_ops rec_token_server_ops;
/* The same, for a server on this machine or its link, which no proxy can reach. */
extern const rec_service_ops rec_metadata_server_ops;

/* The retry table of the web, which is also Google's: by status alone. */
void rec_web_judge_status(rec_call *call);

#endif
