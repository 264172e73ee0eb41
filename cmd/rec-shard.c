#include "common/shard_options.h"
#include "stream/record_feed.h"

static rec_status run(cli_run *cli, rec_error *err)
{
    const rec_shard_options *shard = &cli_shard.shard;
    if (cli->operand_count == 0)
        return rec_fail(err, REC_USAGE, "no input: name a dataset, or - for standard input");
    rec_record_feed_options options = {
        .datasets = cli->operands,
        .count = cli->operand_count,
        .split = shard->split.shares ? &shard->split : NULL,
        .model = cli_shard.model,
        .tfds = shard->tfds,
        .keep_apart = shard->tfds || (shard->destination && strstr(shard->destination, "{split}")),
    };
    return cli_run_shard(cli, rec_record_feed_new, &options, err);
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-shard",
        .usage = "[OPTION...] -o DEST DATASET...",
        .about = "Reshard, merge, shuffle, split or recompress TFRecord datasets.",
        .examples = "  rec-shard -o big/train.tfrecord@4.gz data/train.tfrecord@\n"
                    "  rec-shard --shuffle --resume -o s3://bucket/v2/train.tfrecord@1024 data/\n",
        .options = {cli_shard_options, cli_dataset_options},
        .traits = CLI_WRITES | CLI_RESUMES | CLI_PLANS,
        .run = run,
    };
    return cli_main(argc, argv, &tool);
}
