/* What TensorFlow would make of a sound file. */
#ifndef REC_TOOLS_VERIFY_TF_TROUBLE_H
#define REC_TOOLS_VERIFY_TF_TROUBLE_H

#include "read/scan.h"
#include "tools/verify/inspector.h"

/* The compression_type that TensorFlow needs: "", "GZIP" or "ZLIB"; NULL if none will do. */
const char *rec_tf_compression_type(rec_compression compression);
/* True if TensorFlow would refuse the file, a warning, or silently cut it short, an error. */
bool rec_tf_has_trouble(const rec_place *place, const rec_scan_result *result,
                        rec_finding *finding);

#endif
