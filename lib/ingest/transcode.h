/* --encoding: a source of text in any encoding that iconv knows, as UTF-8. */
#ifndef REC_INGEST_TRANSCODE_H
#define REC_INGEST_TRANSCODE_H

#include "base/stream.h"

REC_MUST rec_status rec_encoding_check(const char *encoding, rec_error *err);
/* Puts the converter in the place of `*source`. Borrows `encoding`. */
REC_MUST rec_status rec_source_transcode(rec_source **source, const char *encoding, rec_error *err);

#endif
