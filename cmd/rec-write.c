#include "common/shard_options.h"
#include "tools/write/write.h"

#include <unistd.h>

static rec_source_options source = {.rows.skip_lines = REC_UNKNOWN};

static const cli_option options[] = {
    {"from", 0, CLI_TEXT, &source.from, "FORMAT",
     "jsonl, csv, tsv, lines, raw, files, webdataset or pairs"},
    {"type", 0, CLI_TEXTS, &source.types, "KEY=TYPE",
     "int64, float, float64, uint8, text, json, label, image..."},
    {"fill", 0, CLI_TEXTS, &source.fills, "KEY=VALUE", "the value where a row lacks the key"},
    {"schema", 0, CLI_PATH, &source.schema, "FILE", "take types and rules from a schema"},
    {"rejects", 0, CLI_REPORT, &source.rejects, "FILE", "set bad rows aside there, and go on"},
    {"max-loss", 0, CLI_TEXT, &source.max_loss, "N|P%", "rows that --rejects may set aside"},
    {"encoding", 0, CLI_TEXT, &source.rows.encoding, "NAME",
     "of text and names that are not UTF-8"},
    {"null", 0, CLI_TEXTS, &source.rows.nulls, "WORD", "a cell that means no value, such as NA"},
    {"no-header", 0, CLI_FLAG, &source.rows.no_header, NULL, "the table's first row is data"},
    {"match", 0, CLI_TEXTS, &source.rows.patterns, "GLOB",
     "take only such files from folders and archives"},
    {"label-level", 0, CLI_TEXT, &source.label_level, "N", "the class is a path's Nth folder"},
    {"key", 0, CLI_TEXT, &source.rows.line_key, "KEY", "each line of text becomes this feature"},
    {"rows", 0, CLI_TEXT, &source.rows.rows_key, "KEY", "the array of rows in a JSON document"},
    {"one-record", 0, CLI_FLAG, &source.rows.one_record, NULL, "a JSON document is one row"},
    {"base", 0, CLI_PATH, &source.base, "DIR", "where the files that rows name lie"},
    {"columns", 0, CLI_TEXT, &source.rows.columns, "A,B", "names for a table's columns"},
    {"decimal", 0, CLI_TEXT, &source.decimal, "MARK", "a table's decimal mark"},
    {"delimiter", 0, CLI_TEXT, &source.delimiter, "CHAR", "a table's separator"},
    {"no-quotes", 0, CLI_FLAG, &source.rows.no_quotes, NULL, "quotes in a table are ordinary text"},
    {"escape", 0, CLI_TEXT, &source.escape, "CHAR", "what escapes a quote in a table"},
    {"skip-lines", 0, CLI_COUNT, &source.rows.skip_lines, "N", "lines above a table's header"},
    {0},
};

static rec_status run(cli_run *cli, rec_error *err)
{
    const char *destination = cli_shard.shard.destination;
    source.inputs = cli->operands;
    source.input_count = cli->operand_count;
    source.destination = destination;
    source.split = cli_shard.shard.split.shares ? &cli_shard.shard.split : NULL;
    source.model = cli_shard.model;
    source.supervised = cli_shard.shard.supervised;
    source.temp = cli_shard.shard.temp;
    source.tfds = cli_shard.shard.tfds;
    source.keep_apart = source.tfds || (destination && strstr(destination, "{split}"));
    if (source.input_count == 0 && isatty(STDIN_FILENO)) {
        rec_error_set(err, REC_USAGE, "no input is named, and standard input is a terminal");
        return rec_hint(err, "name a file, as in: rec-write -o data/train.tfrecord@ rows.jsonl");
    }
    return cli_run_shard(cli, rec_source_feed_new, &source, err);
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-write",
        .usage = "[OPTION...] -o DEST [INPUT...]",
        .about = "Convert JSON Lines, tables, folders and archives to TFRecord.",
        .examples = "  rec-write -o data/train.tfrecord@16 rows.jsonl\n"
                    "  rec-write -o 'data/{split}.tfrecord@' --split train=80,test=20 table.csv\n"
                    "  rec-write --tfds -o data/pets/1.0.0 train=photos/ test=more.zip\n",
        .options = {cli_shard_options, options},
        .traits = CLI_WRITES | CLI_RESUMES | CLI_PLANS,
        .run = run,
    };
    return cli_main(argc, argv, &tool);
}
