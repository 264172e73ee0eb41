#include "job/list.h"

#include "common/output.h"
#include "json/json.h"

#include <inttypes.h>

static const struct {
    const char *name, *meaning;
} states[] = {
    [REC_WRITE_LIVE] = {"live", "its writer is running"},
    [REC_WRITE_STAGING] =
        {"staging", "it has published nothing; if its writer is dead, rec-job abort clears it"},
    [REC_WRITE_COMMITTING] = {"committing", "if its writer is dead, rec-job commit finishes it"},
    [REC_WRITE_PLANNED] = {"planned", "a job that has published nothing yet"},
};

static void print_write(const cli_run *cli, const rec_unfinished_write *write)
{
    const char *host = rec_json_text(write->writer, "host"),
               *started = rec_json_text(write->writer, "started");
    uint64_t pid = 0;
    bool has_writer = host && started && rec_json_count(write->writer, "pid", &pid);
    if (!cli->json) {
        cli_print("%s: %s: %s", write->staging, states[write->state].name,
                  states[write->state].meaning);
        if (has_writer)
            cli_print("  begun %s by process %" PRIu64 " on %s", started, pid, host);
        return;
    }
    json_object *line = cli_json_line("write");
    rec_json_set_text(line, "staging", write->staging);
    rec_json_set_text(line, "state", states[write->state].name);
    if (write->plan.id)
        rec_json_set_text(line, "tool", write->plan.tool);
    if (has_writer) {
        rec_json_set_text(line, "host", host);
        rec_json_set_count(line, "pid", pid);
        rec_json_set_text(line, "started", started);
    }
    cli_print_json(line);
}

static rec_status print_phase(const cli_run *cli, rec_store *store,
                              const rec_unfinished_write *write, const char *phase, bool brief,
                              rec_error *err)
{
    rec_phase_progress progress;
    uint64_t tasks = write->plan.tasks;
    rec_status status = rec_unfinished_progress(store, write, phase, &progress, err);
    const char *missing = rec_buf_text(&progress.missing);
    if (status == REC_OK && cli->json) {
        json_object *line = cli_json_line("phase");
        rec_json_set_text(line, "phase", phase);
        rec_json_set_count(line, "tasks", tasks);
        rec_json_set_count(line, "tasks_done", progress.tasks_done);
        rec_json_set_count(line, "units_done", progress.units_done);
        rec_json_set_text(line, "missing", missing);
        cli_print_json(line);
    } else if (status == REC_OK && brief) {
        cli_print("%s %" PRIu64 " %s", phase, tasks, *missing ? missing : "-");
    } else if (status == REC_OK) {
        cli_print("  phase %-7s %" PRIu64 " of %" PRIu64 " tasks done, %" PRIu64 " unit%s kept%s%s",
                  phase, progress.tasks_done, tasks, progress.units_done,
                  rec_plural(progress.units_done), *missing ? "; to run: " : "", missing);
    }
    rec_buf_free(&progress.missing);
    return status;
}

static void print_upload(const cli_run *cli, const rec_upload *upload, bool is_own)
{
    if (!cli->json) {
        cli_print("%s: an upload that is not complete%s", upload->path,
                  is_own ? "" : "; no write to this destination began it");
        return;
    }
    json_object *line = cli_json_line("upload");
    rec_json_set_text(line, "file", upload->path);
    rec_json_set_bool(line, "own", is_own);
    cli_print_json(line);
}

rec_status cli_list_unfinished(cli_run *cli, rec_store *store, const rec_unfinished *found,
                               bool brief, rec_error *err)
{
    for (size_t i = 0; i < found->count; i++) {
        const rec_unfinished_write *write = &found->writes[i];
        if (!brief)
            print_write(cli, write);
        for (size_t phase = 0; phase < write->plan.phases.count; phase++)
            REC_TRY(print_phase(cli, store, write, write->plan.phases.items[phase], brief, err));
    }
    for (size_t i = 0; !brief && i < found->uploads.count; i++)
        print_upload(cli, &found->uploads.items[i], found->own_uploads[i]);
    if (cli->json) {
        json_object *summary = cli_summary(cli, 0, NULL, 0, 0, true);
        rec_json_set_count(summary, "writes", found->count);
        rec_json_set_count(summary, "uploads", found->uploads.count);
        cli_print_json(summary);
    }
    return REC_OK;
}
