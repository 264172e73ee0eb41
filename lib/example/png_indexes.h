/*
 * TensorFlow always looks a PNG's indexes up in its palette. To get the indexes of a mask out of
 * it, the header is changed so that each index reads as the grey of that value. The compressed
 * pixels stay as they are, and so do the chunks that told their colours, under private names that
 * decoders pass over: PLTE becomes plTE, and tRNS trNS.
 */
#ifndef REC_EXAMPLE_PNG_INDEXES_H
#define REC_EXAMPLE_PNG_INDEXES_H

#include "base/bytes.h"

/* The colours of the indexes, three bytes each, also after the change. No data if it has none. */
rec_view rec_png_palette(rec_view bytes);
/* Whether it has a palette by which some index is not the grey of that value. */
bool rec_png_hides_indexes(rec_view bytes);
/*
 * Appends the changed file, or returns false if `bytes` need no change or are no whole PNG.
 * Decoders stretch greys of 1, 2 or 4 bits to 0..255; `unstretched` takes those for indexes too.
 */
bool rec_png_expose_indexes(rec_view bytes, bool unstretched, rec_buf *changed);

#endif
