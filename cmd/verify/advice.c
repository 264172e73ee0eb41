#include "verify/advice.h"

#include "base/alloc.h"
#include "base/torn.h"
#include "common/output.h"
#include "store/path.h"
#include "tools/verify/tf_trouble.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LINES_PER_GROUP 12

/* Takes over `line`. */
static void join_group(cli_advice *advice, cli_group group, char *line)
{
    rec_names_add(&advice->groups[group], rec_view_text(line));
    free(line);
}

static void add_damage(cli_file_state *file, const rec_finding *finding)
{
    bool foreign = finding->id == REC_FINDING_NOT_TFRECORD;
    if (file->damages++ == 0)
        snprintf(file->label, sizeof file->label, "%s",
                 finding->cause[0] && !foreign ? finding->cause : rec_finding_name(finding->id));
    file->in_doubt |= strcmp(finding->verdict, "open") == 0;
    file->has_constant_crc |= finding->id == REC_FINDING_CONSTANT_CRC;
    file->foreign |= foreign;
}

static void add_to_file(cli_advice *advice, const rec_finding *finding)
{
    cli_file_state *file = &advice->file;
    if (rec_finding_is_about_content(finding)) {
        file->breaks_rules = true;
        return;
    }
    if (finding->id == REC_FINDING_TF_UNREADABLE) {
        file->cut_by_tf = true;
        cli_repair_add_damage(&advice->repair, finding);
    } else if (finding->id == REC_FINDING_MANIFEST_MISMATCH) {
        file->mismatched = true;
    } else if (finding->id == REC_FINDING_EMPTY || finding->id == REC_FINDING_MIXED_SHARDS) {
        file->unfit = rec_finding_name(finding->id);
    } else if (finding->id == REC_FINDING_FILE_CHANGED) {
        file->unread = true;
    } else if (finding->id == REC_FINDING_UNSTABLE_READ) {
        file->misreads++;
        file->misreads_from_cache += strcmp(finding->cause, "cached-page") == 0;
    } else {
        add_damage(file, finding);
        cli_repair_add_damage(&advice->repair, finding);
    }
    if (finding->offset != REC_UNKNOWN && finding->length != REC_UNKNOWN)
        cli_damage_map_mark(&file->map, finding->offset, finding->length);
}

static void count_missing(cli_advice *advice, const rec_dataset *dataset, uint64_t count)
{
    if (advice->missing_count == 0 || advice->missing[advice->missing_count - 1].dataset != dataset)
        REC_APPEND(advice->missing, advice->missing_count)->dataset = dataset;
    advice->missing[advice->missing_count - 1].count += count;
}

void cli_advice_add_finding(cli_advice *advice, const rec_place *place, const rec_finding *finding)
{
    /* No other copy, and no repair, makes up for a writer that failed. */
    if (finding->warning || rec_finding_is_tear(finding))
        return;
    if (place && place->file) {
        add_to_file(advice, finding);
        return;
    }
    bool missing = finding->id == REC_FINDING_MISSING_SHARD;
    cli_group group = rec_finding_is_about_content(finding) ? CLI_BREAKING_RULES : CLI_UNFIT;
    if (missing || finding->id == REC_FINDING_MANIFEST_MISMATCH)
        group = CLI_INCOMPLETE;
    else if (finding->id == REC_FINDING_UNREADABLE || finding->id == REC_FINDING_UNCHECKED)
        group = CLI_UNREAD;
    if (missing && finding->count != REC_UNKNOWN)
        advice->unnamed[group] += finding->count;
    else
        join_group(advice, group,
                   rec_format("%s (%s)", finding->file, rec_finding_name(finding->id)));
    /* A part that was named by itself only carries the finding for all of them. */
    if (missing && place && !place->dataset->is_part) {
        count_missing(advice, place->dataset, rec_finding_count(finding));
        cli_repair_add_missing(&advice->repair, place->dataset, rec_finding_count(finding));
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

static cli_group group_of_damage(const cli_file_state *file, const rec_input *input)
{
    /* Only its metadata shows that a file of another kind stands for a TFRecord file. */
    if (file->foreign && !input->expected && input->tfds_records == REC_UNKNOWN)
        return CLI_UNFIT;
    return file->has_constant_crc && file->damages == 1 ? CLI_MISWRITTEN : CLI_DAMAGED;
}

static void add_misread_file(cli_advice *advice, const char *path, const rec_file_outcome *outcome,
                             bool cleared)
{
    const cli_file_state *file = &advice->file;
    bool cached = file->misreads_from_cache > 0 || cleared;
    const char *label = outcome->cured ? "cured by eviction, for now"
                        : cached       ? "a bad page in the cache"
                                       : "unstable reads";
    join_group(advice, CLI_MISREAD, describe_file(file, path, outcome, label, file->misreads));
    if (!advice->first_misread)
        advice->first_misread = rec_strdup(path);
    advice->cache_needs_evicting |= cached && !outcome->evicted;
}

void cli_advice_add_file(cli_advice *advice, const rec_place *place,
                         const rec_file_outcome *outcome)
{
    const cli_file_state *file = &advice->file;
    const char *path = place->file->path;
    bool cleared = file->in_doubt && outcome->cured;
    if (file->damages > 0 && !cleared) {
        cli_group group = group_of_damage(file, place->file);
        join_group(advice, group, describe_file(file, path, outcome, file->label, file->damages));
        advice->in_doubt |= file->in_doubt && group == CLI_DAMAGED;
    } else if (file->mismatched) {
        join_group(advice, CLI_INCOMPLETE, rec_format("%s (manifest-mismatch)", path));
    } else if (file->unfit) {
        join_group(advice, CLI_UNFIT, rec_format("%s (%s)", path, file->unfit));
    }
    if (file->cut_by_tf)
        join_group(advice, CLI_CUT_BY_TF, describe_file(file, path, outcome, "tf-unreadable", 1));
    cli_repair_add_file(&advice->repair, place, outcome, cleared);
    if (file->misreads > 0 || cleared)
        add_misread_file(advice, path, outcome, cleared);
    if (file->breaks_rules)
        join_group(advice, CLI_BREAKING_RULES, rec_strdup(path));
    if (file->unread || outcome->failure)
        join_group(advice, CLI_UNREAD, rec_strdup(path));
    advice->compressions[outcome->compression] |= outcome->tally.records > 0;
    memset(&advice->file, 0, sizeof advice->file);
}

static void print_group(const rec_names *lines, uint64_t unnamed, const char *heading)
{
    if (lines->count > 0)
        cli_print("%s", heading);
    for (size_t i = 0; i < REC_MIN(lines->count, LINES_PER_GROUP); i++)
        cli_print("  %s", (const char *)lines->items[i].data);
    if (lines->count > LINES_PER_GROUP)
        cli_print("  and %" PRIu64 " more; " REC_HINT_LIST_ALL,
                  lines->count - LINES_PER_GROUP + unnamed);
}

static void print_missing(const cli_advice *advice)
{
    for (size_t i = 0; i < REC_MIN(advice->missing_count, LINES_PER_GROUP); i++) {
        const cli_missing_shards *missing = &advice->missing[i];
        cli_print("%s: %" PRIu64 " of %" PRIu64 " shards %s missing", missing->dataset->name,
                  missing->count, missing->count + missing->dataset->count,
                  missing->count == 1 ? "is" : "are");
    }
    if (advice->missing_count > LINES_PER_GROUP)
        cli_print("and %zu more datasets lack shards", advice->missing_count - LINES_PER_GROUP);
}

/* Appends those of the `given` options, each --NAME or --NAME=VALUE, that are among `names`. */
static void add_options(const cli_run *cli, rec_buf *line, const rec_strings *given,
                        const char *const *names)
{
    for (size_t i = 0; i < given->count; i++) {
        const char *word = given->items[i];
        size_t size = strcspn(word, "=");
        const char *const *name = names;
        while (*name && !rec_view_equal(rec_view_text(*name), rec_view_of(word, size)))
            name++;
        if (*name)
            rec_buf_printf(line, " %s", *name);
        if (*name && word[size] == '=') {
            bool is_text = rec_strings_contain(&cli->context.job.texts, word);
            char *value =
                is_text ? rec_strdup(word + size + 1) : rec_path_printable(word + size + 1);
            rec_buf_add_byte(line, '=');
            rec_buf_add_shell_word(line, value);
            free(value);
        }
    }
}

static void print_command(const cli_run *cli, const char *purpose, const char *start,
                          const char *const *words, size_t count)
{
    static const char *const store_options[] = {"--endpoint-url", "--region", "--profile",
                                                "--no-sign-request", NULL};
    rec_buf line = {0};
    rec_buf_add_text(&line, start);
    add_options(cli, &line, &cli->common_options, store_options);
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

/* With fewer checks than this run had, the next could pass data that is still bad. */
static void print_check_again(const cli_run *cli, const char *purpose, const char *start)
{
    static const char *const checks[] = {"--against",     "--direct",      "--strict",
                                         "--schema",      "--unique",      "--disjoint",
                                         "--allow-empty", "--no-features", NULL};
    rec_buf command = {0};
    rec_buf_add_text(&command, start);
    add_options(cli, &command, &cli->context.job.recipe, checks);
    print_command(cli, purpose, rec_buf_text(&command), cli->operands, cli->operand_count);
    rec_buf_free(&command);
}

static void print_repair(const cli_advice *advice, const cli_run *cli)
{
    rec_buf start = {0};
    uint64_t lost = 0;
    const char *source = cli_repair_command(&advice->repair, &start, &lost);
    const char *purpose =
        lost > 0 ? "With no other copy, save the intact records:"
        : advice->groups[CLI_DAMAGED].count + advice->groups[CLI_MISWRITTEN].count > 0
            ? "With no other copy, write a mended one:"
            : "Write a copy that TensorFlow reads whole:";
    if (source)
        print_command(cli, purpose, rec_buf_text(&start), &source, 1);
    rec_buf_free(&start);
}

static void print_next_step(const cli_advice *advice, const cli_run *cli)
{
    if (advice->cache_needs_evicting)
        print_check_again(cli, "Next, drop the bad pages; then test the memory (memtest86+):",
                          "rec-verify --evict");
    else if (advice->first_misread)
        print_command(cli, "Next, test the memory (memtest86+), and see whether faults come back:",
                      "rec-verify --repeat 10", (const char *[]){advice->first_misread}, 1);
    else if (advice->groups[CLI_DAMAGED].count + advice->groups[CLI_INCOMPLETE].count > 0)
        print_check_again(cli,
                          advice->in_doubt ? "Next, on another machine or after fetching them:"
                                           : "Next, after fetching them:",
                          "rec-verify");
    print_repair(advice, cli);
}

static void print_totals(const rec_verify_options *options, const rec_verify_summary *summary)
{
    rec_buf line = {0};
    bool too_strict = options->strict && summary->warnings > 0;
    const char *state = summary->damaged      ? "bad"
                        : too_strict          ? "bad by --strict"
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
    if (summary->unchecked_files > 0)
        rec_buf_printf(&line, "; %" PRIu64 " other file%s (%s) passed over",
                       summary->unchecked_files, rec_plural(summary->unchecked_files),
                       rec_size_text(summary->unchecked_bytes).text);
    cli_print("%s", rec_buf_text(&line));
    rec_buf_free(&line);
}

void cli_advice_print(const cli_advice *advice, const cli_run *cli,
                      const rec_verify_options *options, const rec_verify_summary *summary)
{
    if (summary->errors + summary->warnings > 0)
        cli_print("%s", "");
    print_totals(options, summary);
    print_missing(advice);
    for (rec_compression kind = REC_GZIP; kind <= REC_ZLIB && summary->errors == 0; kind++) {
        if (advice->compressions[kind])
            cli_print("TensorFlow needs compression_type=\"%s\" for the %s files.",
                      rec_tf_compression_type(kind), rec_compression_name(kind));
    }
    const char *const headings[CLI_GROUP_COUNT] = {
        [CLI_MISREAD] = summary->damaged
                            ? "THIS MACHINE returned wrong bytes for:"
                            : "The stored data is good, but THIS MACHINE returned wrong bytes. "
                              "Copying these again will not help:",
        [CLI_DAMAGED] = advice->in_doubt ? "These read as damaged, though it is open whether the "
                                           "file or this machine is at fault:"
                                         : "The stored data is bad. Fetch these again:",
        [CLI_MISWRITTEN] = "These were written without checksums:",
        [CLI_CUT_BY_TF] = "These are intact, but TensorFlow silently drops records from them:",
        [CLI_INCOMPLETE] = "These are missing or do not match. Fetch them again:",
        [CLI_UNFIT] = "These cannot be read as a dataset; the lines above say why:",
        [CLI_BREAKING_RULES] = "Records break the content rules in:",
        [CLI_UNREAD] = "These could not be checked:",
    };
    for (size_t i = 0; i < CLI_GROUP_COUNT; i++)
        print_group(&advice->groups[i], advice->unnamed[i], headings[i]);
    print_next_step(advice, cli);
}

void cli_advice_free(cli_advice *advice)
{
    for (size_t i = 0; i < CLI_GROUP_COUNT; i++)
        rec_names_free(&advice->groups[i]);
    cli_repair_free(&advice->repair);
    free(advice->missing);
    free(advice->first_misread);
}
