/* A local copy of local files has their modes, less the umask, as with cp -r. */
#ifndef REC_TOOLS_COPY_MODES_H
#define REC_TOOLS_COPY_MODES_H

#include "tools/copy/layout.h"
#include "txn/txn.h"

/* The mode for the root, should it have to be made; 0 for the default. */
mode_t rec_copy_root_mode(const rec_copy_layout *layout);
/* Before the claims. */
void rec_copy_set_modes(const rec_copy_layout *layout, rec_txn *txn);

#endif
