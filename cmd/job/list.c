#include "job/list.h"

#include "common/output.h"

static const struct {
    const char *name, *meaning;
} states[] = {
    [REC_WRITE_LIVE] = {"live", "its writer is running"},
    [REC_WRITE_STAGING] =
        {"staging", "it has published nothing; if its writer is dead, rec-job abort clears it"},
    [REC_WRITE_COMMITTING] = {"committing", "if its writer is dead, rec-job commit finishes it"},
    [REC_WRITE_PLANNED] = {"planned", "a job that has published nothing yet"},
};

static void report_write(cli_run *cli, const rec_unfinished_write *write)
{
    const char *host = rec_json_text(write->writer, "host"),
               *started = rec_json_text(write->writer, "started");
    uint64_t pid = 0;
    json_object *line = rec_report_new_line("write");
    rec_json_set_text(line, "staging", write->staging);
    rec_json_set_text(line, "state", states[write->state].name);
    if (write->plan.id)
        rec_json_set_text(line, "tool", write->plan.tool);
    if (host && started && rec_json_count(write->writer, "pid", &pid)) {
        rec_json_set_text(line, "host", host);
        rec_json_set_count(line, "pid", pid);
        rec_json_set_text(line, "started", started);
    }
    cli_report(cli, line);
}

static rec_status report_phase(cli_run *cli, rec_store *store, const rec_unfinished_write *write,
                               const char *phase, rec_error *err)
{
    rec_phase_progress progress;
    rec_status status = rec_unfinished_progress(store, write, phase, &progress, err);
    if (status == REC_OK) {
        json_object *line = rec_report_new_line("phase");
        rec_json_set_text(line, "phase", phase);
        rec_json_set_count(line, "tasks", write->plan.tasks);
        rec_json_set_count(line, "tasks_done", progress.tasks_done);
        rec_json_set_count(line, "units_done", progress.units_done);
        rec_json_set_text(line, "missing", rec_buf_text(&progress.missing));
        cli_report(cli, line);
    }
    rec_buf_free(&progress.missing);
    return status;
}

rec_status cli_list_unfinished(cli_run *cli, rec_store *store, const rec_unfinished *found,
                               bool brief, rec_error *err)
{
    for (size_t i = 0; i < found->count; i++) {
        const rec_unfinished_write *write = &found->writes[i];
        if (!brief)
            report_write(cli, write);
        for (size_t phase = 0; phase < write->plan.phases.count; phase++)
            REC_TRY(report_phase(cli, store, write, write->plan.phases.items[phase], err));
    }
    for (size_t i = 0; !brief && i < found->uploads.count; i++) {
        json_object *line = rec_report_new_line("upload");
        rec_json_set_text(line, "file", found->uploads.items[i].path);
        rec_json_set_bool(line, "own", found->own_uploads[i]);
        cli_report(cli, line);
    }
    json_object *summary = cli_summary(0, NULL, 0, 0, true);
    rec_json_set_count(summary, "writes", found->count);
    rec_json_set_count(summary, "uploads", found->uploads.count);
    return rec_report_end(&cli->report, summary, NULL, err);
}

static void describe_write(json_object *line)
{
    size_t state = 0;
    while (strcmp(states[state].name, cli_text_of(line, "state")) != 0)
        state++;
    cli_print("%s: %s: %s", cli_text_of(line, "staging"), states[state].name,
              states[state].meaning);
    if (cli_text_of(line, "host"))
        cli_print("  begun %s by process %s on %s", cli_text_of(line, "started"),
                  cli_text_of(line, "pid"), cli_text_of(line, "host"));
}

void cli_describe_unfinished(json_object *line, bool brief)
{
    const char *phase = cli_text_of(line, "phase"), *missing = cli_text_of(line, "missing");
    if (cli_line_is(line, "write"))
        describe_write(line);
    else if (cli_line_is(line, "upload"))
        cli_print("%s: an upload that is not complete%s", cli_text_of(line, "file"),
                  rec_json_bool(line, "own") ? "" : "; no write to this destination began it");
    else if (phase && brief)
        cli_print("%s %s %s", phase, cli_text_of(line, "tasks"), *missing ? missing : "-");
    else if (phase)
        cli_print("  phase %-7s %s of %s tasks done, %s unit%s kept%s%s", phase,
                  cli_text_of(line, "tasks_done"), cli_text_of(line, "tasks"),
                  cli_text_of(line, "units_done"), rec_plural(cli_count_of(line, "units_done")),
                  *missing ? "; to run: " : "", missing);
}
