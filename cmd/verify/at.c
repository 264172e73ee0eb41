/* What --at found. People get more of it than the lines hold: two excerpts, and advice. */
#include "verify/report.h"

#include "tools/verify/tf_trouble.h"

#include <inttypes.h>

#define ROW_BYTES 16
/* With records of one size every shard has one at the offset; the intact ones look alike. */
#define INTACT_SHOWN 5

static const char *state_of(const rec_located *found)
{
    return found->damaged ? "damaged" : found->misread ? "misread" : "intact";
}

static void print_hex(const rec_byte_excerpt *excerpt, uint64_t marked)
{
    rec_buf line = {0};
    for (size_t row = 0; row < excerpt->size; row += ROW_BYTES) {
        char letters[ROW_BYTES + 1] = "";
        line.size = 0;
        for (size_t i = row; i < row + ROW_BYTES && i < excerpt->size; i++) {
            uint8_t byte = excerpt->bytes[i];
            rec_buf_printf(&line, "%c%02x", excerpt->offset + i == marked ? '>' : ' ', byte);
            letters[i - row] = (char)(byte >= ' ' && byte <= '~' ? byte : '.');
        }
        cli_print("  %12" PRIu64 " %-48s  |%s|", excerpt->offset + row, rec_buf_text(&line),
                  letters);
    }
    rec_buf_free(&line);
}

static void print_text(uint64_t tf_offset, const rec_located *found)
{
    const char *type = rec_tf_compression_type(found->compression);
    cli_print("%s: record %" PRIu64 " at byte %" PRIu64 ", %" PRIu64 " bytes: %s%s", found->path,
              found->record, found->offset, found->length, state_of(found),
              found->damaged_earlier ? ", but TensorFlow would stop at damage before it" : "");
    for (size_t i = 0; i < found->finding_count; i++) {
        cli_print_finding(&found->findings[i]);
        if (found->findings[i].hint[0])
            cli_print("  hint: %s", found->findings[i].hint);
    }
    if (tf_offset == 0 && found->compression != REC_PLAIN && !found->damaged)
        cli_print("  it is compressed with %s, %s%s%s", rec_compression_name(found->compression),
                  type ? "so pass compression_type=\"" : "which TensorFlow cannot read",
                  type ? type : "", type ? "\"" : "");
    uint64_t marked =
        found->finding_count > 0 ? found->findings[found->finding_count - 1].byte : REC_UNKNOWN;
    print_hex(&found->start, marked);
    print_hex(&found->around_fault, marked);
}

static void report_record(cli_run *cli, const rec_located *found)
{
    rec_buf hex = {0};
    for (size_t i = 0; i < found->finding_count; i++)
        rec_report_add(&cli->report, (rec_report_entry){.finding = &found->findings[i]});
    for (size_t i = 0; i < found->start.size; i++)
        rec_buf_printf(&hex, "%02x", found->start.bytes[i]);
    json_object *line = rec_report_new_line("record");
    rec_json_set_text(line, "file", found->path);
    rec_json_set_count(line, "record", found->record);
    rec_json_set_count(line, "offset", found->offset);
    rec_json_set_count(line, "length", found->length);
    rec_json_set_text(line, "state", state_of(found));
    rec_json_set_text(line, "hex", rec_buf_text(&hex));
    cli_report(cli, line);
    rec_buf_free(&hex);
}

void cli_print_located(cli_run *cli, uint64_t tf_offset, const rec_located_list *found)
{
    size_t intact = 0;
    rec_verify_summary found_wrong = {0};
    for (size_t i = 0; i < found->count; i++) {
        const rec_located *item = &found->items[i];
        intact += item->finding_count == 0;
        for (size_t j = 0; j < item->finding_count; j++)
            rec_verify_count(&found_wrong, &item->findings[j]);
        if (cli->json)
            report_record(cli, item);
        else if (item->finding_count > 0 || intact <= INTACT_SHOWN || cli->verbose)
            print_text(tf_offset, item);
    }
    cli->status = cli_exit_status(rec_verify_verdict(&found_wrong, false));
    if (cli->json) {
        cli_end_report(cli, cli_summary(found->files_searched, NULL, found_wrong.errors, 0, false),
                       NULL);
        return;
    }
    cli_print("%zu of %zu file%s ha%s a record at %" PRIu64 ", intact in %zu", found->count,
              found->files_searched, rec_plural(found->files_searched),
              found->count == 1 ? "s" : "ve", tf_offset, intact);
    if (found_wrong.errors == 0 && tf_offset > 0)
        cli_print("It reads well here and now. Run this on the machine where TensorFlow failed, "
                  "before any reboot; if it passes there too, try rec-verify --repeat 10.");
}
