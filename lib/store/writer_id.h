/*
 * A writer names its unfinished files by an id that says which lock it holds and where it runs.
 * From that name alone, whoever gets the same lock later can tell whether the writer is dead.
 *
 * Getting a lock proves that only if the two locks exclude each other. They do not where flock is
 * missing, or where it reaches no further than one machine, as with Lustre's localflock and NFS's
 * nolock. So each lock has a scope, and only locks of one scope count:
 *
 *   a local disk                         every process that has it mounted as one
 *   NFS or Lustre with the server's locks  every client that is mounted so
 *   anything else                        this mount, until the machine restarts
 *
 * A writer from before this machine's last start is dead too, whatever its lock.
 */
#ifndef REC_STORE_WRITER_ID_H
#define REC_STORE_WRITER_ID_H

#include "base/text.h"

#include <sys/types.h>

typedef struct {
    uint32_t tag;      /* 0 if no lock is held */
    bool all_machines; /* that can reach the file */
} rec_lock_scope;

/* Of a lock that is held on this open file, whose st_dev is `device`. */
rec_lock_scope rec_lock_scope_of(int fd, dev_t device);

/* A new id, all hex digits. */
rec_short_text rec_writer_id(rec_lock_scope scope);
bool rec_is_writer_id(const char *text);
/*
 * For a caller that holds, with the scope `ours`, the lock that this writer would have. `path` is
 * something that the writer made. An id that names no scope is taken to have a lock for all
 * machines.
 */
bool rec_writer_is_dead(const char *id, const char *path, rec_lock_scope ours);

#endif
