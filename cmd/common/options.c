#include "common/options.h"

#include "base/alloc.h"
#include "store/secret_url.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_OPTIONS 96
#define FIRST_LONG_CODE 256
#define HELP_COLUMN 26
#define HELP_WIDTH 80

typedef struct {
    const cli_option *rows[MAX_OPTIONS];
    struct option longs[MAX_OPTIONS + 1];
    char letters[2 * MAX_OPTIONS + 2];
    size_t count, own_count;
} option_index;

static bool has_optional_value(const cli_option *row)
{
    return row->kind == CLI_OPTIONAL || row->kind == CLI_CHECKS;
}

static bool is_list(const cli_option *row)
{
    return row->kind == CLI_TEXTS || row->kind == CLI_PATHS || row->kind == CLI_CHECKS;
}

bool cli_takes_path(const cli_option *option)
{
    return option->kind == CLI_PATH || option->kind == CLI_PLACE || option->kind == CLI_DEST ||
           option->kind == CLI_REPORT || option->kind == CLI_PATHS;
}

static void build_index(const cli_tables *tables, option_index *index)
{
    char *letter = index->letters;
    *letter++ = ':';
    for (size_t table = 0; table < tables->count; table++) {
        for (const cli_option *row = tables->tables[table]; row->name; row++) {
            int argument = row->kind == CLI_FLAG     ? no_argument
                           : has_optional_value(row) ? optional_argument
                                                     : required_argument;
            int code = row->letter ? row->letter : FIRST_LONG_CODE + (int)index->count;
            index->longs[index->count] = (struct option){row->name, argument, NULL, code};
            index->rows[index->count++] = row;
            if (row->letter)
                *letter++ = row->letter;
            if (row->letter && argument == required_argument)
                *letter++ = ':';
        }
        if (table < tables->own_count)
            index->own_count = index->count;
    }
}

static size_t find_code(const option_index *index, int code)
{
    size_t at = 0;
    while (at < index->count && index->longs[at].val != code)
        at++;
    return at;
}

static rec_status store_value(const cli_option *row, const char *value, rec_error *err)
{
    uint64_t *number = row->target;
    switch (row->kind) {
    case CLI_FLAG:
        *(bool *)row->target = true;
        break;
    case CLI_TEXT:
    case CLI_PATH:
    case CLI_PLACE:
    case CLI_DEST:
    case CLI_REPORT:
    case CLI_OPTIONAL:
        *(const char **)row->target = value ? value : "";
        break;
    case CLI_TEXTS:
    case CLI_PATHS:
    case CLI_CHECKS:
        rec_strings_add(row->target, value ? value : "");
        break;
    case CLI_COUNT:
        if (!rec_parse_count(value, number))
            return rec_fail(err, REC_USAGE, "--%s takes a whole number, not \"%s\"", row->name,
                            value);
        break;
    case CLI_POSITIVE:
        if (!rec_parse_count(value, number) || *number == 0)
            return rec_fail(err, REC_USAGE, "--%s takes a whole number above 0, not \"%s\"",
                            row->name, value);
        break;
    case CLI_SIZE:
        if (!rec_parse_size(value, number) || *number == 0)
            return rec_fail(err, REC_USAGE, "--%s takes a size such as 512M or 2G, not \"%s\"",
                            row->name, value);
        break;
    }
    return REC_OK;
}

static rec_status refuse_option(const option_index *index, int code, const char *word,
                                rec_error *err)
{
    size_t at = find_code(index, optopt);
    if (at < index->count)
        return rec_fail(err, REC_USAGE, "--%s %s", index->rows[at]->name,
                        code == ':' ? "needs a value" : "takes no value");
    if (optopt != 0)
        return rec_fail(err, REC_USAGE, "unknown option -%c", optopt);
    return rec_fail(err, REC_USAGE, "unknown or ambiguous option %.*s", (int)strcspn(word, "="),
                    word);
}

/*
 * A later setting, such as --compress, overrides an earlier one, as wrapper scripts expect. These
 * options ask for an output, a check or a piece of work instead, and the first must not be dropped.
 */
static bool asks_for_work(const cli_option *row)
{
    static const char *const names[] = {
        "against",  "at",        "base",     "columns", "expect-records", "index",
        "max-loss", "name-key",  "output",   "phase",   "plan",           "save",
        "split",    "split-key", "stratify", "task",    "schema"};
    bool asks = row->kind == CLI_REPORT;
    for (size_t i = 0; i < REC_COUNT(names); i++)
        asks |= strcmp(row->name, names[i]) == 0;
    return asks && !is_list(row);
}

/* `*earlier` is the value that the option had so far, or NULL. */
static rec_status refuse_repeat(const cli_option *row, const char **earlier, const char *value,
                                rec_error *err)
{
    bool differs = *earlier && value && strcmp(*earlier, value) != 0;
    *earlier = value;
    if (!differs || !asks_for_work(row) || err->status != REC_OK)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "--%s is given twice, and only one of its values could count",
                  row->name);
    if (strcmp(row->name, "schema") == 0)
        return rec_hint(err, "take the types from one; rec-verify holds the result to any number");
    bool takes_commas = strcmp(row->name, "split") == 0 || strcmp(row->name, "columns") == 0;
    return rec_hint(err, takes_commas ? "join the values with a comma"
                                      : "keep one, or run the command once for each");
}

rec_status cli_parse(int argc, char **argv, const cli_tables *tables, cli_option_seen *seen,
                     void *context, int *first_operand, rec_error *err)
{
    option_index index = {0};
    const char *values[MAX_OPTIONS] = {0};
    build_index(tables, &index);
    for (int code; (code = getopt_long(argc, argv, index.letters, index.longs, NULL)) != -1;) {
        size_t at = find_code(&index, code);
        if (at == index.count) {
            refuse_option(&index, code, argv[optind - 1], err);
            continue;
        }
        const cli_option *row = index.rows[at];
        bool own = at < index.own_count;
        if (refuse_repeat(row, &values[at], optarg, err) == REC_OK)
            store_value(row, cli_takes_path(row) ? rec_url_conceal(optarg) : optarg, err);
        char *word = rec_format("--%s%s%s", row->name, optarg ? "=" : "", optarg ? optarg : "");
        seen(context, row, own, word);
        free(word);
    }
    *first_operand = optind;
    return err->status;
}

static void add_form(rec_buf *text, const cli_option *row)
{
    if (row->letter)
        rec_buf_printf(text, "-%c, ", row->letter);
    rec_buf_printf(text, "--%s", row->name);
    if (row->value)
        rec_buf_printf(text, has_optional_value(row) ? "[=%s]" : " %s", row->value);
}

void cli_print_help(const cli_tool *tool, const cli_tables *tables)
{
    option_index index = {0};
    build_index(tables, &index);
    rec_buf form = {0};
    printf("Usage: %s %s\n%s\n\n", tool->name, tool->usage, tool->about);
    for (size_t i = 0; i < index.count; i++, form.size = 0) {
        add_form(&form, index.rows[i]);
        if (index.rows[i]->help)
            printf("  %-*s  %s\n", HELP_COLUMN - 4, rec_buf_text(&form), index.rows[i]->help);
    }

    printf("\nCommon options; see reckit(7):");
    size_t column = HELP_WIDTH;
    for (size_t i = 0; i < index.count; i++, form.size = 0) {
        if (index.rows[i]->help || strcmp(index.rows[i]->name, REC_JOB_STEP_OPTION) == 0)
            continue;
        add_form(&form, index.rows[i]);
        if (column + 2 + form.size > HELP_WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += (size_t)printf("  %s", rec_buf_text(&form));
    }
    printf("\n\nExamples:\n%s", tool->examples);
    rec_buf_free(&form);
}

void cli_free_values(const cli_tables *tables)
{
    for (size_t table = 0; table < tables->count; table++)
        for (const cli_option *row = tables->tables[table]; row->name; row++)
            if (is_list(row))
                rec_strings_free(row->target);
}
