/* What browsers and download tools leave beside a shard, and a glob then reads along with it. */
#ifndef REC_DATASET_LEFTOVER_H
#define REC_DATASET_LEFTOVER_H

/* If `name` is that of a download under way, the name it is to get; else NULL. Free the result. */
char *rec_name_of_finished(const char *name);
/* If `name` is like `x (1)`, `x copy.gz` or `x.1`, the name of the first copy; else NULL. */
char *rec_name_of_original(const char *name);

#endif
