/* Tells a file's compression from its first bytes, even where those are damaged. */
#ifndef REC_READ_SNIFF_H
#define REC_READ_SNIFF_H

#include "codec/codec.h"

/* `head` has at least 16 bytes, unless the file has not; more make it surer. */
rec_compression rec_sniff_compression(rec_view head);

#endif
