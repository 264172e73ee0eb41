/* Google Cloud Storage, through its JSON API. */
#ifndef REC_STORE_GCS_GCS_H
#define REC_STORE_GCS_GCS_H

#include "store/http/pager.h"
#include "store/http/protocol.h"

rec_backend_new_fn rec_gcs_backend_new;

/* The rest is private to this folder and its tests. */

#define REC_GCS_API "/storage/v1"

/* Adds one page of a listing, and turns to the next; false if it is malformed. */
bool rec_gcs_take_page(json_object *page, rec_pager *pager);

#endif
