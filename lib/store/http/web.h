/* Single files from http:// and https://, for reading. */
#ifndef REC_STORE_HTTP_WEB_H
#define REC_STORE_HTTP_WEB_H

#include "store/backend.h"

rec_backend_new_fn rec_web_backend_new;

#endif
