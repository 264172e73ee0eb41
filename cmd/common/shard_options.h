/* What rec-write and rec-shard share: the options that shape the output, and the report. */
#ifndef REC_COMMON_SHARD_OPTIONS_H
#define REC_COMMON_SHARD_OPTIONS_H

#include "common/cli.h"
#include "output/shard/shard.h"
#include "stream/model.h"

extern const cli_option cli_shard_options[];

/* What those options set. */
typedef struct {
    rec_shard_options shard;
    const char *balance;
    rec_model_options model;
} cli_shard_settings;

extern cli_shard_settings cli_shard;

/* Checks the options, runs the job and prints its report. */
REC_MUST rec_status cli_run_shard(cli_run *cli, rec_feed_maker *make_feed, const void *argument,
                                  rec_error *err);

#endif
