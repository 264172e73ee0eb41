/* Unicode normalisation, by ICU, which is loaded only for text that is not ASCII. */
#ifndef REC_BASE_UNICODE_H
#define REC_BASE_UNICODE_H

#include "base/bytes.h"
#include "base/error.h"

/* Appends a short UTF-8 text in its composed form, NFC. */
REC_MUST rec_status rec_buf_add_nfc(rec_buf *buf, rec_view text, rec_error *err);

#endif
