#include "common/verify_advice.h"

#include "base/alloc.h"
#include "common/output.h"
#include "ops/verify/tf_trouble.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LINES_PER_GROUP 12

/* Takes over `line`. */
static void join_group(cli_group *group, const char *name, char *line)
{
    if (group->count++ == 0)
        group->first = rec_strdup(name);
    if (group->lines.count < LINES_PER_GROUP)
        rec_strings_take(&group->lines, line);
    else
        free(line);
}

static void add_damage(cli_file_state *file, const rec_finding *finding)
{
    if (file->damages++ == 0)
        snprintf(file->label, sizeof file->label, "%s",
                 finding->cause[0] && finding->id != REC_FINDING_NOT_TFRECORD
                     ? finding->cause
                     : rec_finding_name(finding->id));
    file->in_doubt = file->in_doubt || strcmp(finding->verdict, "open") == 0;
    file->has_constant_crc |= finding->id == REC_FINDING_CONSTANT_CRC;
    file->beyond_repair = file->beyond_repair || finding->id == REC_FINDING_NOT_TFRECORD ||
                          finding->offset == REC_UNKNOWN;
    file->loses_records = file->loses_records ||
                          (finding->bit == REC_UNKNOWN && finding->id != REC_FINDING_CONSTANT_CRC &&
                           strcmp(finding->cause, "header-only") != 0);
}

void cli_advice_add_finding(cli_advice *advice, const rec_place *place, const rec_finding *finding)
{
    cli_file_state *file = &advice->file;
    const char *id = rec_finding_name(finding->id);
    if (finding->warning)
        return;
    if (!place || !place->file) {
        cli_group *group =
            finding->id >= REC_FINDING_NOT_EXAMPLE ? &advice->breaking_rules : &advice->incomplete;
        char *line = rec_format("%s (%s)", finding->file, id);
        if (rec_strings_contain(&group->lines, line))
            free(line);
        else
            join_group(group, finding->file, line);
    } else if (finding->id >= REC_FINDING_NOT_EXAMPLE) {
        file->rule_breaks++;
    } else if (finding->id == REC_FINDING_FILE_CHANGED) {
        file->unread = true;
    } else {
        if (finding->id == REC_FINDING_UNSTABLE_READ) {
            file->misreads++;
            file->misreads_from_cache += strcmp(finding->cause, "cached-page") == 0;
        } else {
            add_damage(file, finding);
        }
        if (finding->offset != REC_UNKNOWN && finding->length != REC_UNKNOWN)
            cli_damage_map_mark(&file->map, finding->offset, finding->length);
    }
}

static char *describe_file(const cli_file_state *file, const char *path,
                           const rec_file_outcome *outcome, const char *label, uint64_t count)
{
    rec_buf line = {0};
    if (file->map.marked)
        rec_buf_printf(&line, "%s ", cli_damage_map_draw(&file->map, outcome->stream_bytes).text);
    rec_buf_printf(&line, "%s (%s", path, label);
    if (count > 1)
        rec_buf_printf(&line, ", and %" PRIu64 " more", count - 1);
    rec_buf_add_byte(&line, ')');
    return rec_buf_take_text(&line);
}

/* The command that is suggested serves the first dataset that it can help, and all its shards. */
static void plan_repair(cli_advice *advice, const rec_place *place)
{
    const cli_file_state *file = &advice->file;
    const rec_dataset *dataset = place->dataset;
    const char *name = dataset->tfds_directory ? dataset->tfds_directory : dataset->name;
    if (!advice->repairable && !file->beyond_repair && place->file->info.kind == REC_FILE) {
        advice->repairable = rec_strdup(name);
        advice->repair_is_tfds = dataset->tfds_directory != NULL;
    }
    if (advice->repairable && strcmp(advice->repairable, name) == 0) {
        advice->repair_loses_records |= file->loses_records;
        advice->repair_rewrites_crcs |= file->has_constant_crc;
    }
}

void cli_advice_add_file(cli_advice *advice, const rec_place *place,
                         const rec_file_outcome *outcome)
{
    const cli_file_state *file = &advice->file;
    const char *path = place->file->path;
    bool cleared = file->in_doubt && outcome->cured;
    if (file->damages > 0 && !cleared) {
        bool as_written = file->has_constant_crc && file->damages == 1;
        join_group(as_written ? &advice->miswritten : &advice->damaged, path,
                   describe_file(file, path, outcome, file->label, file->damages));
        advice->in_doubt = advice->in_doubt || file->in_doubt;
        plan_repair(advice, place);
    }
    if (file->misreads > 0 || cleared) {
        bool cached = file->misreads_from_cache > 0 || cleared;
        const char *label = outcome->cured ? "cured by eviction, for now"
                            : cached       ? "a bad page in the cache"
                                           : "unstable reads";
        join_group(&advice->misread, path,
                   describe_file(file, path, outcome, label, file->misreads));
        advice->cache_needs_evicting =
            advice->cache_needs_evicting || (cached && !outcome->evicted);
    }
    if (file->rule_breaks > 0)
        join_group(&advice->breaking_rules, path, rec_strdup(path));
    if (file->unread || outcome->failure)
        join_group(&advice->unread, path, rec_strdup(path));
    advice->compressions[outcome->compression] |= outcome->tally.records > 0;
    memset(&advice->file, 0, sizeof advice->file);
}

static void print_group(const cli_group *group, const char *heading)
{
    if (group->count == 0)
        return;
    cli_print("%s", heading);
    for (size_t i = 0; i < group->lines.count; i++)
        cli_print("  %s", group->lines.items[i]);
    if (group->count > group->lines.count)
        cli_print("  and %" PRIu64 " more; --json lists them all",
                  group->count - group->lines.count);
}

/* The next command needs the options that say where a store is, and no others. */
static void add_if_store_option(rec_buf *line, const char *word)
{
    static const char *const names[] = {
        "--endpoint-url=", "--region=", "--profile=", "--no-sign-request"};
    for (size_t i = 0; i < REC_COUNT(names); i++) {
        if (!rec_starts_with(word, names[i]))
            continue;
        char *value = rec_path_printable(word + strlen(names[i]));
        rec_buf_printf(line, " %s", names[i]);
        if (*value)
            rec_buf_add_shell_word(line, value);
        free(value);
    }
}

static void print_command(const cli_run *cli, const char *purpose, const char *start,
                          const char *const *words, size_t count)
{
    rec_buf line = {0};
    rec_buf_add_text(&line, start);
    for (size_t i = 0; i < cli->common_options.count; i++)
        add_if_store_option(&line, cli->common_options.items[i]);
    for (size_t i = 0; i < count; i++) {
        /* A URL's query can be a credential. */
        char *word = rec_path_printable(words[i]);
        rec_buf_add_text(&line, word[0] == '-' && word[1] ? " ./" : " ");
        rec_buf_add_shell_word(&line, word);
        free(word);
    }
    cli_print("%s", purpose);
    cli_print("  %s", rec_buf_text(&line));
    rec_buf_free(&line);
}

/* TFDS needs the last two parts of the path, NAME/X.Y.Z. The caller frees the result. */
static char *repair_destination(const cli_advice *advice)
{
    char *source = rec_path_printable(advice->repairable);
    char *parent = rec_path_directory(source);
    const char *name = advice->repair_is_tfds ? rec_path_base(parent) : "";
    char *directory = *name && *name != '.'
                          ? rec_path_join("repaired", name)
                          : rec_strdup(advice->repair_is_tfds ? "repaired/dataset" : "repaired");
    char *destination = rec_path_join(directory, rec_path_base(source));
    free(directory);
    free(parent);
    free(source);
    return destination;
}

static void print_repair(const cli_advice *advice, const cli_run *cli)
{
    char *destination = repair_destination(advice);
    rec_buf start = {0};
    rec_buf_printf(&start, "rec-repair %s%s%s-o ", advice->repair_is_tfds ? "--tfds " : "",
                   advice->repair_rewrites_crcs ? "--rewrite-crcs " : "",
                   advice->repair_loses_records ? "--max-loss 100% " : "");
    rec_buf_add_shell_word(&start, destination);
    print_command(cli,
                  advice->repair_loses_records
                      ? "With no other copy, save the intact records (lower the loss to suit):"
                      : "With no other copy, write a mended one:",
                  rec_buf_text(&start), (const char *[]){advice->repairable}, 1);
    rec_buf_free(&start);
    free(destination);
}

static void print_next_step(const cli_advice *advice, const cli_run *cli)
{
    const char *const *misread = (const char *const *)&advice->misread.first;
    if (advice->cache_needs_evicting)
        print_command(cli, "Next, drop the bad pages; then test the memory (memtest86+):",
                      "rec-verify --evict", cli->operands, cli->operand_count);
    else if (advice->misread.count > 0)
        print_command(cli, "Next, test the memory (memtest86+), and see whether faults come back:",
                      "rec-verify --repeat 10", misread, 1);
    else if (advice->damaged.count + advice->incomplete.count > 0)
        print_command(cli,
                      advice->in_doubt ? "Next, on another machine or after fetching them:"
                                       : "Next, after fetching them:",
                      "rec-verify", cli->operands, cli->operand_count);
    if (advice->repairable)
        print_repair(advice, cli);
}

static void print_totals(const rec_verify_options *options, const rec_verify_summary *summary)
{
    rec_buf line = {0};
    const char *state = summary->damaged      ? "bad"
                        : summary->unfinished ? "not fully checked"
                        : summary->unstable   ? "data good, machine faulty"
                                              : "ok";
    rec_buf_printf(&line, "%s: %" PRIu64 " file%s, ", state, summary->files,
                   rec_plural(summary->files));
    if (options->quick)
        rec_buf_add_text(&line, "by names and sizes only");
    else
        rec_buf_printf(&line, "%" PRIu64 " %srecord%s, %s of payload, digest %s",
                       summary->tally.records, summary->damaged ? "intact " : "",
                       rec_plural(summary->tally.records),
                       rec_size_text(summary->tally.payload_bytes).text,
                       rec_digest_text(summary->tally.digest).text);
    if (summary->errors > 0)
        rec_buf_printf(&line, ", %" PRIu64 " error%s", summary->errors,
                       rec_plural(summary->errors));
    if (summary->warnings > 0)
        rec_buf_printf(&line, ", %" PRIu64 " warning%s", summary->warnings,
                       rec_plural(summary->warnings));
    cli_print("%s", rec_buf_text(&line));
    rec_buf_free(&line);
}

void cli_advice_print(const cli_advice *advice, const cli_run *cli,
                      const rec_verify_options *options, const rec_verify_summary *summary)
{
    if (summary->errors + summary->warnings > 0)
        cli_print("%s", "");
    print_totals(options, summary);
    for (rec_compression kind = REC_GZIP; kind <= REC_ZLIB && summary->errors == 0; kind++) {
        if (advice->compressions[kind])
            cli_print("TensorFlow needs compression_type=\"%s\" for the %s files.",
                      rec_tf_compression_type(kind), rec_compression_name(kind));
    }
    print_group(&advice->misread,
                summary->damaged
                    ? "THIS MACHINE returned wrong bytes for:"
                    : "The stored data is good, but THIS MACHINE returned wrong bytes. Copying "
                      "these again will not help:");
    print_group(&advice->damaged, advice->in_doubt
                                      ? "These read as damaged, though it is open whether the file "
                                        "or this machine is at fault:"
                                      : "The stored data is bad. Fetch these again:");
    print_group(&advice->miswritten, "These were written without checksums:");
    print_group(&advice->incomplete, "These are missing or do not match. Fetch them again:");
    print_group(&advice->breaking_rules, "Records break the content rules in:");
    print_group(&advice->unread, "These could not be checked:");
    print_next_step(advice, cli);
}

void cli_advice_free(cli_advice *advice)
{
    cli_group *groups[] = {&advice->damaged,    &advice->miswritten,     &advice->misread,
                           &advice->incomplete, &advice->breaking_rules, &advice->unread};
    for (size_t i = 0; i < REC_COUNT(groups); i++) {
        rec_strings_free(&groups[i]->lines);
        free(groups[i]->first);
    }
    free(advice->repairable);
}
