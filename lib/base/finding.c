#include "base/finding.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#define NAME(name, text) text,
static const char *const names[] = {REC_FINDING_IDS(NAME)};

void rec_finding_init(rec_finding *finding, rec_finding_id id, const char *file, const char *format,
                      ...)
{
    memset(finding, 0, sizeof *finding);
    finding->id = id;
    finding->record = finding->offset = finding->length = REC_UNKNOWN;
    finding->stored_offset = finding->tf_offset = finding->byte = finding->bit = REC_UNKNOWN;
    finding->records = finding->missing_bytes = finding->count = REC_UNKNOWN;
    finding->differing_bytes = finding->differing_bits = REC_UNKNOWN;
    snprintf(finding->file, sizeof finding->file, "%s", file);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->message, sizeof finding->message, format, arguments);
    va_end(arguments);
}

void rec_finding_hint(rec_finding *finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(finding->hint, sizeof finding->hint, format, arguments);
    va_end(arguments);
}

void rec_finding_set_cause(rec_finding *finding, const char *cause, const char *verdict)
{
    if (cause)
        snprintf(finding->cause, sizeof finding->cause, "%s", cause);
    if (verdict)
        snprintf(finding->verdict, sizeof finding->verdict, "%s", verdict);
}

const char *rec_finding_name(rec_finding_id id)
{
    return names[id];
}

void rec_finding_describe(const rec_finding *finding, rec_buf *text)
{
    rec_buf_printf(text, "%s: %s%s: ", finding->file, finding->warning ? "warning: " : "",
                   names[finding->id]);
    if (finding->record != REC_UNKNOWN)
        rec_buf_printf(text, "record %" PRIu64 "%s", finding->record,
                       finding->offset != REC_UNKNOWN ? " " : ": ");
    if (finding->offset != REC_UNKNOWN)
        rec_buf_printf(text, "at byte %" PRIu64 ": ", finding->offset);
    rec_buf_add_text(text, finding->message);
}
