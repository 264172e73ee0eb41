#include "report/report.h"

#include "base/alloc.h"

#include <assert.h>
#include <stdlib.h>

void rec_report_add_sink(rec_report *report, rec_report_sink *sink)
{
    sink->next = report->sinks;
    report->sinks = sink;
}

json_object *rec_report_new_line(const char *type)
{
    json_object *line = rec_json_object();
    rec_json_set_text(line, "type", type);
    return line;
}

void rec_report_add(rec_report *report, rec_report_entry entry)
{
    assert(!entry.line != !entry.finding);
    for (rec_report_sink *sink = report->sinks; sink; sink = sink->next)
        sink->add(sink, &entry);
    json_object_put(entry.line);
}

rec_status rec_report_end(rec_report *report, json_object *summary, const rec_error *failure,
                          rec_error *err)
{
    rec_status status = REC_OK;
    for (rec_report_sink *sink; (sink = report->sinks);) {
        report->sinks = sink->next;
        if (failure)
            rec_json_set_text(summary, "message", failure->message);
        if (failure && failure->hint[0])
            rec_json_set_text(summary, "hint", failure->hint);
        if (sink->end(sink, summary, failure, err) != REC_OK)
            status = err->status;
        if (status != REC_OK && !failure) {
            uint64_t errors = 0;
            rec_json_count(summary, "errors", &errors);
            rec_json_set_count(summary, "errors", errors + 1);
            rec_json_set_bool(summary, "complete", false);
            failure = err;
        }
    }
    json_object_put(summary);
    return status;
}

typedef struct {
    rec_report_sink sink;
    void (*print)(const char *line);
} jsonl_sink;

static void print_entry(rec_report_sink *sink, const rec_report_entry *entry)
{
    if (entry->role > REC_ENTRY_STAND_IN)
        return;
    json_object *made = entry->finding ? rec_finding_to_json(entry->finding) : NULL;
    rec_buf text = {0};
    rec_buf_add_json(&text, made ? made : entry->line);
    ((jsonl_sink *)sink)->print(rec_buf_text(&text));
    rec_buf_free(&text);
    json_object_put(made);
}

static rec_status print_summary(rec_report_sink *sink, json_object *summary,
                                const rec_error *failure, rec_error *err)
{
    (void)failure;
    (void)err;
    print_entry(sink, &(rec_report_entry){.line = summary});
    free(sink);
    return REC_OK;
}

rec_report_sink *rec_jsonl_sink_new(void (*print)(const char *line))
{
    jsonl_sink *self = rec_alloc(1, sizeof *self);
    *self = (jsonl_sink){{print_entry, print_summary, NULL}, print};
    return &self->sink;
}
