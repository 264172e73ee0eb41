/* rec-cat prints numbers as they are stored, so it must not run two numberings together. */
#ifndef REC_TOOLS_CAT_MIXING_H
#define REC_TOOLS_CAT_MIXING_H

#include "tools/cat/cat.h"

/* REC_BAD_DATA if a label that is printed means different things in two of the datasets. */
REC_MUST rec_status rec_cat_refuse_mixing(const rec_context *context, const rec_datasets *datasets,
                                          const rec_cat_options *options, rec_error *err);

#endif
