/* What a copy's destination means: a directory, a new name, or a new TFDS version. */
#ifndef REC_TOOLS_COPY_PLACE_H
#define REC_TOOLS_COPY_PLACE_H

#include "tools/copy/layout.h"

/* Sets the layout's first group of fields, once its datasets are found. */
REC_MUST rec_status rec_copy_place(const rec_context *context, const rec_copy_options *options,
                                   rec_copy_layout *layout, rec_error *err);

#endif
