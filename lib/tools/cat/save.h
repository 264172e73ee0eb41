/* Saves the values of one bytes feature as files below a directory. */
#ifndef REC_TOOLS_CAT_SAVE_H
#define REC_TOOLS_CAT_SAVE_H

#include "tools/cat/page.h"

/* For the page's parsed Example, which lies at `offset` in `file`. Lists the files on the page. */
REC_MUST rec_status rec_page_save(rec_page *page, const rec_context *context, const char *file,
                                  uint64_t offset, rec_error *err);

#endif
