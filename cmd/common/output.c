#include "common/output.h"

#include "base/alloc.h"
#include "base/cancel.h"

#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const char *tool_name = "reckit";
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static bool bar_shown, results_to_stderr;
static int stdout_errno;

void cli_set_tool_name(const char *name)
{
    tool_name = name;
}

void cli_print_to_stderr(void)
{
    results_to_stderr = true;
}

static void wipe_bar(void)
{
    if (bar_shown)
        fputs("\r\033[K", stderr);
    bar_shown = false;
}

void cli_show_bar(const char *text)
{
    struct winsize window = {0};
    ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
    pthread_mutex_lock(&mutex);
    if (text) {
        fprintf(stderr, "\r%.*s\033[K", window.ws_col > 0 ? window.ws_col - 1 : 79, text);
        bar_shown = true;
    } else {
        wipe_bar();
    }
    pthread_mutex_unlock(&mutex);
}

static void note_stdout_failure(void)
{
    if (stdout_errno != 0 || !ferror(stdout))
        return;
    stdout_errno = errno ? errno : EIO;
    if (stdout_errno == EPIPE)
        rec_cancel_request();
}

int cli_flush_output(void)
{
    pthread_mutex_lock(&mutex);
    fflush(stdout);
    note_stdout_failure();
    int failure = stdout_errno;
    pthread_mutex_unlock(&mutex);
    return failure;
}

static void put_line(FILE *stream, const char *line)
{
    /* Where both streams go to one log, lines keep their order. */
    if (stream == stderr)
        cli_flush_output();
    pthread_mutex_lock(&mutex);
    wipe_bar();
    fprintf(results_to_stderr ? stderr : stream, "%s\n", line);
    note_stdout_failure();
    pthread_mutex_unlock(&mutex);
}

__attribute__((format(printf, 2, 0))) static void put_escaped(FILE *stream, const char *format,
                                                              va_list arguments)
{
    char *raw = NULL;
    if (vasprintf(&raw, format, arguments) < 0)
        rec_out_of_memory();
    rec_buf line = {0};
    if (stream == stderr)
        rec_buf_printf(&line, "%s: ", tool_name);
    rec_buf_add_printable(&line, rec_view_text(raw));
    put_line(stream, rec_buf_text(&line));
    rec_buf_free(&line);
    free(raw);
}

void cli_print(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_escaped(stdout, format, arguments);
    va_end(arguments);
}

void cli_say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_escaped(stderr, format, arguments);
    va_end(arguments);
}

void cli_print_error(const rec_error *err)
{
    cli_say("%s", err->message);
    if (err->hint[0])
        cli_say("hint: %s", err->hint);
    else if (err->status == REC_USAGE)
        cli_say("hint: see %s --help", tool_name);
}

void cli_print_raw(const char *line)
{
    put_line(stdout, line);
}

void cli_print_finding(const rec_finding *finding)
{
    rec_buf text = {0};
    rec_finding_describe(finding, &text);
    cli_print("%s", rec_buf_text(&text));
    rec_buf_free(&text);
}

void cli_report(cli_run *cli, json_object *line)
{
    rec_report_add(&cli->report, (rec_report_entry){.line = line});
}

json_object *cli_summary(uint64_t files, const rec_tally *total, uint64_t errors, uint64_t warnings,
                         bool complete)
{
    json_object *line = rec_report_new_line("summary");
    rec_json_set_count(line, "files", files);
    rec_tally_to_json(total ? total : &(rec_tally){0}, line);
    rec_json_set_count(line, "errors", errors);
    rec_json_set_count(line, "warnings", warnings);
    rec_json_set_bool(line, "complete", complete);
    return line;
}

void cli_end_report(cli_run *cli, json_object *summary, const rec_error *failure)
{
    rec_error err = {0};
    if (rec_report_end(&cli->report, summary, failure, &err) != REC_OK)
        cli_print_error(&err);
}

void cli_abandon_report(cli_run *cli, json_object *summary, const rec_error *failure)
{
    /* People get it as the error. */
    if (cli->json && failure->has_finding)
        rec_report_add(&cli->report, (rec_report_entry){.finding = &failure->finding,
                                                        .role = REC_ENTRY_STAND_IN});
    cli_end_report(cli, summary, failure);
}

void cli_report_estimate(cli_run *cli, const rec_estimate *estimate)
{
    const struct {
        const char *key, *label;
        uint64_t value;
        bool is_size;
    } rows[] = {
        {"shards", "shards", estimate->shards, false},
        {"records", "records", estimate->records, false},
        {"bytes", "bytes", estimate->bytes, true},
        {"memory_bytes", "memory", estimate->memory_bytes, true},
        {"scratch_bytes", "scratch space", estimate->scratch_bytes, true},
        {"requests", "requests", estimate->requests, false},
    };
    if (!cli->json)
        cli_print("dry run: nothing was written%s",
                  estimate->approximate ? "; these are estimates" : "");
    for (size_t i = 0; !cli->json && i < REC_COUNT(rows); i++) {
        if (rows[i].value == REC_UNKNOWN)
            cli_print("  %-14s not known before the input is read", rows[i].label);
        else if (rows[i].is_size)
            cli_print("  %-14s %s", rows[i].label, rec_size_text(rows[i].value).text);
        else
            cli_print("  %-14s %" PRIu64, rows[i].label, rows[i].value);
    }
    if (!cli->json)
        return;
    json_object *line = rec_report_new_line("estimate"),
                *summary = cli_summary(0, NULL, 0, 0, true);
    for (size_t i = 0; i < REC_COUNT(rows); i++)
        rec_json_set(line, rows[i].key,
                     rows[i].value == REC_UNKNOWN ? NULL : rec_json_new_count(rows[i].value));
    rec_json_set_bool(line, "approximate", estimate->approximate);
    rec_json_set_bool(summary, "dry_run", true);
    cli_report(cli, line);
    cli_end_report(cli, summary, NULL);
}

const char *cli_text_of(json_object *line, const char *key)
{
    json_object *value = json_object_object_get(line, key);
    return !value || json_object_is_type(value, json_type_string) ? json_object_get_string(value)
                                                                  : rec_json_line(value);
}

uint64_t cli_count_of(json_object *line, const char *key)
{
    uint64_t count = REC_UNKNOWN;
    rec_json_count(line, key, &count);
    return count;
}

bool cli_line_is(json_object *line, const char *type)
{
    return line && strcmp(rec_json_text(line, "type"), type) == 0;
}
