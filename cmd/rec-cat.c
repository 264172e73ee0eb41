#include "base/alloc.h"
#include "common/cli.h"
#include "store/stdout.h"
#include "tools/cat/cat.h"

#include <unistd.h>

static rec_cat_options options = {.at = REC_UNKNOWN, .limit = REC_UNKNOWN};
static const char *form_name;
static rec_strings key_lists;
static bool overwrite;

static const cli_option own_options[] = {
    {"to", 0, CLI_TEXT, &form_name, "FORM", "jsonl (the default), csv, lines, base64 or tfrecord"},
    {"count", 'n', CLI_COUNT, &options.limit, "N", "stop after N records"},
    {"skip", 0, CLI_COUNT, &options.skip, "N", "pass over N records first"},
    {"at", 0, CLI_COUNT, &options.at, "OFFSET", "the record at this byte; with -n, N from there"},
    {"keys", 0, CLI_TEXTS, &key_lists, "A,B", "only these features, in this order"},
    {"scalars", 0, CLI_FLAG, &options.scalars, NULL, "print a single value without its brackets"},
    {"save", 0, CLI_TEXT, &options.save_key, "KEY", "save this feature's bytes as files"},
    {"output", 'o', CLI_PATH, &options.save_directory, "DIR", "where --save puts them"},
    {"name-key", 0, CLI_TEXT, &options.name_key, "KEY", "name them by this feature's value"},
    {"overwrite", 0, CLI_FLAG, &overwrite, NULL, "let --save replace files"},
    {0},
};

static rec_status choose_form(rec_error *err)
{
    static const char *const names[] = {"jsonl", "csv", "lines", "base64", "tfrecord"};
    if (options.save_key) {
        options.form = REC_CAT_FILES;
        if (form_name || !options.save_directory || !*options.save_directory)
            return rec_fail(err, REC_USAGE, "--save needs -o DIR, and takes no --to");
        return REC_OK;
    }
    if (options.save_directory || options.name_key || overwrite)
        return rec_fail(err, REC_USAGE,
                        "-o, --name-key and --overwrite go with --save; records "
                        "are printed on standard output");
    for (options.form = 0; options.form < REC_COUNT(names); options.form++) {
        if (!form_name || strcmp(form_name, names[options.form]) == 0)
            return REC_OK;
    }
    return rec_fail(err, REC_USAGE, "--to takes jsonl, csv, lines, base64 or tfrecord, not \"%s\"",
                    form_name);
}

/* A backslash keeps the next character, for a key that holds a comma. */
static void add_keys(const char *list)
{
    rec_buf key = {0};
    do {
        for (key.size = 0; *list != '\0' && *list != ','; list++) {
            list += list[0] == '\\' && list[1] != '\0';
            rec_buf_add_byte(&key, (uint8_t)*list);
        }
        rec_names_add(&options.keys, rec_view_text(rec_buf_text(&key)));
    } while (*list++ == ',');
    rec_buf_free(&key);
}

static rec_status settle_options(const cli_run *cli, rec_error *err)
{
    REC_TRY(choose_form(err));
    if (cli->operand_count == 0)
        return rec_fail(err, REC_USAGE, "name a dataset, or - for standard input");
    if (cli->json && options.form != REC_CAT_JSONL)
        return rec_fail(err, REC_USAGE, "--json goes only with --to jsonl");
    if ((key_lists.count > 0 || options.scalars) && options.form > REC_CAT_CSV)
        return rec_fail(err, REC_USAGE, "--keys and --scalars go with --to jsonl or csv");
    options.terminal = isatty(STDOUT_FILENO);
    if (options.terminal && options.form == REC_CAT_TFRECORD)
        return rec_fail(err, REC_USAGE, "--to tfrecord is binary: send it to a file or a pipe");
    for (size_t i = 0; i < key_lists.count; i++)
        add_keys(key_lists.items[i]);
    if (options.at != REC_UNKNOWN && options.limit == REC_UNKNOWN)
        options.limit = 1;
    return REC_OK;
}

/* --at is for looking into damaged data, so it does not ask that the set be whole. */
static rec_status check_datasets(const rec_datasets *datasets, rec_observer *observer,
                                 rec_error *err)
{
    if (options.at == REC_UNKNOWN)
        return rec_datasets_require_whole(datasets, observer, err);
    if (datasets->count != 1 || datasets->items[0].count != 1)
        return rec_fail(err, REC_USAGE, "--at is an offset in one file: name one shard");
    return REC_OK;
}

static rec_status run(cli_run *cli, rec_error *err)
{
    rec_datasets datasets = {0};
    rec_find_options finding = {.allow_empty = cli->context.allow_empty};
    rec_sink *out = rec_stdout_sink();
    rec_status status = settle_options(cli, err);
    if (options.form == REC_CAT_TFRECORD)
        rec_stdout_set_tear(REC_TEAR_RECORDS);
    else if (options.form == REC_CAT_FILES)
        rec_stdout_set_tear(REC_TEAR_NOTHING);
    cli->context.overwrite = overwrite;
    if (status == REC_OK)
        status = rec_datasets_find(cli->context.input, cli->operands, cli->operand_count, &finding,
                                   &datasets, err);
    if (status == REC_OK)
        status = check_datasets(&datasets, cli->context.observer, err);
    if (status == REC_OK)
        status = rec_cat(&cli->context, &datasets, &options, out, err);
    if (status == REC_OK)
        status = rec_sink_finish(out, err);
    rec_sink_free(out);
    rec_datasets_free(&datasets);
    rec_names_free(&options.keys);
    return status;
}

int main(int argc, char **argv)
{
    static const cli_tool tool = {
        .name = "rec-cat",
        .usage = "[OPTION...] DATASET...",
        .about = "Print records: Examples as JSON Lines or CSV, other payloads as lines or base64.",
        .examples =
            "  rec-cat -n 3 --scalars data/ | jq .\n"
            "  rec-cat --to csv --keys id,label data/train.tfrecord@ >labels.csv\n"
            "  rec-cat --at 1048576 --save image -o out data/train.tfrecord-00003-of-00016\n",
        .options = {own_options, cli_dataset_options},
        .traits = CLI_OWN_JSON,
        .run = run,
    };
    rec_stdout_set_tear(REC_TEAR_LINES);
    return cli_main(argc, argv, &tool);
}
