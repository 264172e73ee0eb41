#include "common/cli.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "common/options.h"
#include "common/output.h"
#include "common/progress.h"
#include "job/plan.h"
#include "store/headers.h"
#include "store/secret_url.h"
#include "store/stdout.h"
#include "store/through.h"

#include <errno.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_JOBS 1024
#define DEFAULT_PROGRESS_SECONDS 10

static cli_run cli;
static rec_store_options store = {.retries = REC_UNKNOWN}, source;
static uint64_t jobs, memory_limit = 512 * REC_MIB;
static const char *progress, *job_step;
static rec_strings headers;
static bool help, version, resume;
static atomic_int caught_signal;

const cli_option cli_dataset_options[] = {
    {"allow-empty", 0, CLI_FLAG, &cli.context.allow_empty, NULL, "accept files without records"},
    {0},
};

static const cli_option general_options[] = {
    {"jobs", 'j', CLI_POSITIVE, &jobs, "N", NULL},
    {"memory", 0, CLI_SIZE, &memory_limit, "SIZE", NULL},
    {"progress", 0, CLI_OPTIONAL, &progress, "SECONDS", NULL},
    {"json", 0, CLI_FLAG, &cli.json, NULL, NULL},
    {"quiet", 'q', CLI_FLAG, &cli.quiet, NULL, NULL},
    {"verbose", 'v', CLI_FLAG, &cli.verbose, NULL, NULL},
    {"help", 'h', CLI_FLAG, &help, NULL, NULL},
    {"version", 0, CLI_FLAG, &version, NULL, NULL},
    {"endpoint-url", 0, CLI_TEXT, &store.endpoint_url, "URL", NULL},
    {"region", 0, CLI_TEXT, &store.region, "NAME", NULL},
    {"profile", 0, CLI_TEXT, &store.profile, "NAME", NULL},
    {"no-sign-request", 0, CLI_FLAG, &store.no_sign_request, NULL, NULL},
    {"retries", 0, CLI_COUNT, &store.retries, "N", NULL},
    {"part-size", 0, CLI_SIZE, &store.part_bytes, "SIZE", NULL},
    {"header", 0, CLI_TEXTS, &headers, "HEADER", NULL},
    {"stall-timeout", 0, CLI_POSITIVE, &store.stall_seconds, "SECONDS", NULL},
    {0},
};

static const cli_option write_options[] = {
    {"source-endpoint-url", 0, CLI_TEXT, &source.endpoint_url, "URL", NULL},
    {"source-region", 0, CLI_TEXT, &source.region, "NAME", NULL},
    {"source-profile", 0, CLI_TEXT, &source.profile, "NAME", NULL},
    {"source-no-sign-request", 0, CLI_FLAG, &source.no_sign_request, NULL, NULL},
    {"overwrite", 0, CLI_FLAG, &cli.context.overwrite, NULL, NULL},
    {"dry-run", 0, CLI_FLAG, &cli.context.dry_run, NULL, NULL},
    {"read-back", 0, CLI_FLAG, &cli.context.read_back, NULL, NULL},
    {0},
};

static const cli_option resume_options[] = {
    {"resume", 0, CLI_FLAG, &resume, NULL, NULL},
    {0},
};

static const cli_option plan_options[] = {
    {"plan", 0, CLI_PATH, &cli.context.job.plan, "PLAN", NULL},
    {"tasks", 0, CLI_POSITIVE, &cli.context.job.tasks, "N", NULL},
    {REC_JOB_STEP_OPTION, 0, CLI_TEXT, &job_step, "STEP", NULL},
    {0},
};

/* Ends the process as that signal would have, so that a shell sees why. */
static void die_by(int signal_number)
{
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}

/* A first signal cancels the work, which then cleans up. A second kills at once. */
static void on_signal(int signal_number)
{
    if (atomic_exchange(&caught_signal, signal_number) != 0)
        die_by(signal_number);
    rec_cancel_request();
}

static void only_wake(int signal_number)
{
    (void)signal_number;
}

static void catch_signals(void)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < REC_COUNT(stopping); i++) {
        struct sigaction before, action = {.sa_handler = on_signal};
        if (sigaction(stopping[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(stopping[i], &action, NULL);
    }
    sigaction(SIGURG, &(struct sigaction){.sa_handler = only_wake}, NULL);
    /* As errors, these two leave time to discard what was staged. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

static cli_tables tables_of(const cli_tool *tool)
{
    cli_tables tables = {0};
    for (size_t i = 0; i < REC_COUNT(tool->options) && tool->options[i]; i++)
        tables.tables[tables.count++] = tool->options[i];
    tables.own_count = tables.count;
    tables.tables[tables.count++] = general_options;
    if (tool->traits & CLI_WRITES)
        tables.tables[tables.count++] = write_options;
    if (tool->traits & CLI_RESUMES)
        tables.tables[tables.count++] = resume_options;
    if (tool->traits & CLI_PLANS)
        tables.tables[tables.count++] = plan_options;
    return tables;
}

static void note_option(void *context, const cli_option *option, bool own, const char *word)
{
    rec_job_options *job = context;
    bool planning =
        option->target == &job->plan || option->target == &job->tasks || option->target == &resume;
    if (!planning)
        rec_strings_add(&job->arguments, word);
    if (own && option->kind != CLI_PLACE && option->kind != CLI_DEST)
        rec_strings_add(&job->recipe, word);
    /* Or a job that is resumed could leave half of its shards without their encryption. */
    if (option->target == &headers && !rec_strings_contain(&job->recipe, word))
        rec_strings_add(&job->recipe, word);
    if (own && !cli_takes_path(option))
        rec_strings_add(&job->texts, word);
    if (option->kind == CLI_REPORT)
        rec_strings_take(&job->reports,
                         rec_format("--%s=%s", option->name, *(const char **)option->target));
    if (!own)
        rec_strings_add(&cli.common_options, word);
}

static rec_status choose_job_mode(rec_job_options *job, rec_error *err)
{
    if (job_step && job->plan) {
        char *phase = NULL;
        job->mode = strcmp(job_step, "commit") == 0 ? REC_JOB_COMMIT : REC_JOB_TASK;
        job->task = strtoull(job_step, &phase, 10);
        job->phase = *phase == ':' ? phase + 1 : "";
        return REC_OK;
    }
    if (!job->plan != (job->tasks == 0))
        return rec_fail(err, REC_USAGE, "--plan and --tasks go together");
    if (job->tasks > REC_MAX_TASKS)
        return rec_fail(err, REC_USAGE, "--tasks takes at most %d", REC_MAX_TASKS);
    job->mode = job->plan ? REC_JOB_PLAN : resume ? REC_JOB_RESUME : REC_JOB_ONCE;
    return REC_OK;
}

static rec_status start_observer(const cli_tool *tool, rec_error *err)
{
    char *end = NULL;
    double seconds = progress && *progress ? strtod(progress, &end) : DEFAULT_PROGRESS_SECONDS;
    if ((end && *end) || !(seconds >= 0.001 && seconds <= 1e6))
        return rec_fail(err, REC_USAGE, "--progress takes a number of seconds, not \"%s\"",
                        progress);
    /* Records on their way to a terminal or a pager would tear the bar. */
    bool streams_records = tool->traits & CLI_OWN_JSON;
    cli.context.observer = cli_progress_start(&(cli_progress_options){
        .most = cli.verbose ? REC_LOG_DETAIL
                : cli.quiet ? REC_LOG_WARNING
                            : REC_LOG_NOTE,
        .bar = !progress && !cli.quiet && isatty(STDERR_FILENO) &&
               !(streams_records && lseek(STDOUT_FILENO, 0, SEEK_CUR) < 0),
        .line_every_ms = progress ? (uint64_t)(seconds * 1000) : 0,
    });
    return REC_OK;
}

static void open_stores(rec_context *context)
{
    store.observer = context->observer;
    cli.store_options = store;
    context->input = context->output = rec_store_new(&store);
    if (!source.endpoint_url && !source.region && !source.profile && !source.no_sign_request)
        return;
    rec_store_options input = store;
    input.endpoint_url = source.endpoint_url ? source.endpoint_url : store.endpoint_url;
    input.region = source.region ? source.region : store.region;
    input.profile = source.profile ? source.profile : store.profile;
    input.no_sign_request = source.no_sign_request || (store.no_sign_request && !source.profile);
    context->input = rec_store_new(&input);
}

static rec_status take_stdout(const char *path, rec_error *err)
{
    static const char *taken_by;
    if (cli.json || taken_by)
        return rec_fail(err, REC_USAGE, "%s and the output to %s cannot share standard output",
                        cli.json ? "--json" : taken_by, path);
    taken_by = path;
    cli_print_to_stderr();
    return REC_OK;
}

rec_status cli_route_destination(const char **destination, rec_error *err)
{
    const char *path = *destination;
    if (rec_names_stdout(path)) {
        *destination = "-";
    } else if (rec_is_written_through(path)) {
        *destination = "-";
        return rec_stdout_redirect(path, err);
    }
    bool streams = strcmp(*destination, "-") == 0 && !cli.context.dry_run;
    return streams ? take_stdout(path, err) : REC_OK;
}

/*
 * For any other output. Fails at once for a descriptor that cannot be written, a pipe or a device.
 * If it is standard output, the tool's own text goes to standard error.
 */
static rec_status route_report(const char *path, rec_error *err)
{
    int fd;
    if (!rec_is_written_through(path))
        return rec_refuse_special_file(path, err);
    /* Now, before the number of a closed descriptor goes to a socket of ours. */
    REC_TRY(rec_through_open(path, &fd, err));
    close(fd);
    return rec_names_stdout(path) && !cli.context.dry_run ? take_stdout(path, err) : REC_OK;
}

static rec_status route_outputs(const cli_tables *tables, rec_error *err)
{
    for (size_t table = 0; table < tables->count; table++) {
        for (const cli_option *row = tables->tables[table]; row->name; row++) {
            const char **path = row->target;
            if (row->kind == CLI_DEST && *path)
                REC_TRY(cli_route_destination(path, err));
            if (row->kind == CLI_REPORT && *path)
                REC_TRY(route_report(*path, err));
        }
    }
    const rec_job_options *job = &cli.context.job;
    return job->mode == REC_JOB_PLAN ? route_report(job->plan, err) : REC_OK;
}

static rec_status run_tool(const cli_tool *tool, const cli_tables *tables, rec_error *err)
{
    rec_context *context = &cli.context;
    rec_strings_add(&context->job.arguments, "--");
    for (size_t i = 0; i < cli.operand_count; i++) {
        rec_strings_add(&context->job.arguments, cli.operands[i]);
        ((const char **)cli.operands)[i] = rec_url_conceal(cli.operands[i]);
    }
    context->job.tool = tool->name;
    REC_TRY(choose_job_mode(&context->job, err));
    REC_TRY(route_outputs(tables, err));

    context->jobs = jobs ? (unsigned)REC_MIN(jobs, MAX_JOBS) : rec_cpu_count();
    rec_budget_set(memory_limit);
    REC_TRY(rec_headers_parse(&headers, &store.headers, err));
    REC_TRY(start_observer(tool, err));
    open_stores(context);

    catch_signals();
    rec_status status = tool->run(&cli, err);
    cli_progress_stop();
    if (context->input != context->output)
        rec_store_free(context->input);
    rec_store_free(context->output);
    return status;
}

int cli_exit_status(rec_status status)
{
    switch (status) {
    case REC_OK:
        return 0;
    case REC_BAD_DATA:
        return 1;
    case REC_USAGE:
        return 2;
    case REC_UNSTABLE:
        return 4;
    default:
        return 3;
    }
}

typedef struct {
    rec_report_sink sink;
    const cli_tool *tool;
} text_sink;

static void describe_entry(rec_report_sink *sink, const rec_report_entry *entry)
{
    const cli_tool *tool = ((text_sink *)sink)->tool;
    if (tool->describe && entry->role <= REC_ENTRY_STAND_IN)
        tool->describe(&cli, entry);
}

static rec_status describe_summary(rec_report_sink *sink, json_object *summary,
                                   const rec_error *failure, rec_error *err)
{
    (void)err;
    if (!failure)
        describe_entry(sink, &(rec_report_entry){.line = summary});
    return REC_OK;
}

static void open_report(const cli_tool *tool)
{
    static text_sink text = {.sink = {describe_entry, describe_summary, NULL}};
    text.tool = tool;
    if (!help && !version && !(tool->traits & CLI_OWN_JSON))
        rec_report_add_sink(&cli.report, cli.json ? rec_jsonl_sink_new(cli_print_raw) : &text.sink);
}

static int conclude(rec_status status, rec_error *err)
{
    if (status != REC_OK)
        rec_error_set(err, status, "failed");
    else
        rec_error_clear(err);
    /* With --json the last line is always a summary. This does nothing if the tool gave its own. */
    if (cli.json && status != REC_OK)
        cli_abandon_report(&cli, cli_summary(0, NULL, 1, 0, false), err);
    else if (cli.json)
        cli_end_report(&cli, cli_summary(0, NULL, 0, 0, true), NULL);
    int output_errno = cli_flush_output();
    if (output_errno != 0 && status == REC_OK)
        status = rec_fail_errno(err, output_errno, "could not write to standard output");
    if (status == REC_OK)
        return cli.status;

    if (status == REC_CLOSED || (status == REC_CANCELLED && output_errno == EPIPE))
        die_by(SIGPIPE);
    cli_print_error(err);
    rec_stdout_tear();
    if (caught_signal != 0)
        die_by(caught_signal);
    /* Confirmed damage outranks a later failure to finish. */
    return cli.status == 1 ? 1 : cli_exit_status(status);
}

static void out_of_memory(void)
{
    static const char message[] = "reckit: out of memory; lower --memory or -j\n";
    ssize_t done = write(STDERR_FILENO, message, sizeof message - 1);
    (void)done;
    rec_stdout_tear();
    _exit(cli_exit_status(REC_LIMIT));
}

/* Even a mistyped option must not leave the reader of a pipe an empty stream that looks whole. */
static void prepare_tear(const cli_tool *tool)
{
    bool to_stdout =
        tool->traits & CLI_ENDS_IN_DEST
            ? cli.operand_count > 1 && strcmp(cli.operands[cli.operand_count - 1], "-") == 0
            : rec_strings_contain(&cli.context.job.arguments, "--output=-");
    if (to_stdout && tool->traits & CLI_WRITES && !cli.json && !cli.context.dry_run)
        rec_stdout_set_tear(REC_TEAR_LINES);
}

int cli_main(int argc, char **argv, const cli_tool *tool)
{
    /* Large buffers go back to the system when freed, so that --memory bounds what it sees. */
    mallopt(M_MMAP_THRESHOLD, 2 * REC_MIB);
    mallopt(M_TRIM_THRESHOLD, 4 * REC_MIB);
    mallopt(M_ARENA_MAX, 4);
    rec_raise_descriptor_limit();
    rec_alloc_set_handler(out_of_memory);
    cli_set_tool_name(tool->name);

    rec_error err = {0};
    cli_tables tables = tables_of(tool);
    int first_operand = argc;
    rec_status status =
        cli_parse(argc, argv, &tables, note_option, &cli.context.job, &first_operand, &err);
    cli.operands = (const char *const *)argv + first_operand;
    cli.operand_count = (size_t)(argc - first_operand);
    prepare_tear(tool);
    open_report(tool);
    if (status == REC_OK && help)
        cli_print_help(tool, &tables);
    else if (status == REC_OK && version)
        cli_print("%s (reckit) %s", tool->name, REC_VERSION);
    else if (status == REC_OK)
        status = run_tool(tool, &tables, &err);

    cli_free_values(&tables);
    rec_strings_free(&cli.context.job.arguments);
    rec_strings_free(&cli.context.job.recipe);
    rec_strings_free(&cli.context.job.reports);
    rec_strings_free(&cli.context.job.texts);
    rec_strings_free(&cli.common_options);
    rec_strings_free(&store.headers);
    return conclude(status, &err);
}
