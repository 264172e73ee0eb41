#include "verify/advice.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/torn.h"
#include "common/output.h"
#include "store/path.h"
#include "tools/verify/tf_trouble.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define LINES_PER_GROUP 12
#define MAP_CELLS 1024
#define MAP_WIDTH 32

/* A one-line picture of where a file is damaged, gathered before its length is known. */
typedef struct {
    unsigned shift; /* a cell covers 1 << shift bytes */
    bool marked;
    bool cells[MAP_CELLS];
} damage_map;

static void mark_damage(damage_map *map, uint64_t offset, uint64_t length)
{
    uint64_t last = offset + REC_MIN(REC_MAX(length, 1) - 1, UINT64_MAX - offset);
    for (; last >> map->shift >= MAP_CELLS; map->shift++) {
        for (size_t i = 0; i < MAP_CELLS; i++)
            map->cells[i] = i < MAP_CELLS / 2 && (map->cells[2 * i] || map->cells[2 * i + 1]);
    }
    for (uint64_t i = offset >> map->shift; i <= last >> map->shift; i++)
        map->cells[i] = true;
    map->marked = true;
}

static size_t column_of(uint64_t offset, uint64_t size)
{
    return offset >= size ? MAP_WIDTH - 1
                          : (size_t)((long double)offset * MAP_WIDTH / (long double)size);
}

/* Such as [....X......XX...], for a file of `size` bytes. */
static rec_short_text draw_damage(const damage_map *map, uint64_t size)
{
    rec_short_text picture = {"["};
    memset(picture.text + 1, '.', MAP_WIDTH);
    picture.text[MAP_WIDTH + 1] = ']';
    for (uint64_t i = 0; i < MAP_CELLS; i++) {
        if (!map->cells[i])
            continue;
        size_t first = column_of(i << map->shift, size);
        uint64_t end = (i + 1) << map->shift;
        size_t last =
            REC_MAX(first, column_of(end, size) - (end < size && first < column_of(end, size)));
        memset(picture.text + 1 + first, 'X', last - first + 1);
    }
    return picture;
}

/*
 * The rec-repair command that is suggested serves the first dataset that it can help, and allows
 * the loss that was seen there. Where that is a guess and too low, rec-repair refuses and names the
 * number.
 */
typedef struct {
    uint64_t records;
    uint64_t whole_shards; /* lost, with nothing to say what they held */
    uint64_t largest_shard;
    bool has_constant_crc;
    bool lacks_parts; /* which rec-repair refuses, since nothing says how many there were */
} source_loss;

/* What the file at hand has lost. */
typedef struct {
    bool damaged, foreign, has_constant_crc;
    uint64_t mendable, lost;        /* single records */
    uint64_t extents, extent_bytes; /* damage to an unknown number of records */
    uint64_t last_end, last_stored_offset;
} file_loss;

typedef struct {
    file_loss file;
    rec_names sources;             /* what rec-repair would be given, for every dataset */
    source_loss *losses;           /* for each of those */
    const rec_dataset *repairable; /* or NULL */
} repair_state;

/* A TFDS directory is repaired with all its splits. */
static const char *source_of(const rec_dataset *dataset)
{
    return dataset->tfds_directory ? dataset->tfds_directory : dataset->name;
}

static source_loss *loss_of(repair_state *repair, const rec_dataset *dataset)
{
    size_t known = repair->sources.count;
    size_t number = rec_names_add(&repair->sources, rec_view_text(source_of(dataset)));
    return number == known ? REC_APPEND(repair->losses, known) : &repair->losses[number];
}

/* What the manifest lists beyond the files that are there. */
static uint64_t records_of_missing_shards(const rec_dataset *dataset)
{
    uint64_t records = 0;
    for (size_t i = 0; i < dataset->manifest->count; i++)
        records += dataset->manifest->shards[i].tally.records;
    for (size_t i = 0; i < dataset->count; i++)
        records -= dataset->files[i].expected->tally.records;
    return records;
}

static void lose_shards(repair_state *repair, const rec_dataset *dataset, uint64_t count)
{
    source_loss *loss = loss_of(repair, dataset);
    loss->lacks_parts |= !dataset->set.is_set && !dataset->tfds_split && dataset->count > 0;
    if (!dataset->manifest)
        loss->whole_shards += count;
}

static void lose_records(repair_state *repair, const rec_finding *finding)
{
    file_loss *file = &repair->file;
    file->damaged = true;
    file->foreign |= finding->id == REC_FINDING_NOT_TFRECORD;
    if (finding->id == REC_FINDING_TF_UNREADABLE)
        return;
    if (finding->id == REC_FINDING_CONSTANT_CRC) {
        file->has_constant_crc = true;
    } else if (finding->bit != REC_UNKNOWN || strcmp(finding->cause, "header-only") == 0) {
        file->mendable++;
    } else if (finding->records == 1 || finding->length == REC_UNKNOWN) {
        file->lost += rec_finding_count(finding);
    } else {
        file->extents++;
        file->extent_bytes += finding->length;
        file->last_end = finding->offset + finding->length;
        file->last_stored_offset = finding->stored_offset;
    }
}

/* By the size of the intact records. Each extent rounds up. */
static uint64_t guess_records(const file_loss *file, const rec_input *input,
                              const rec_file_outcome *outcome)
{
    if (file->extents == 0)
        return 0;
    double framed = (double)rec_tally_framed_bytes(&outcome->tally);
    double bytes = (double)file->extent_bytes;
    uint64_t decoded_to = file->last_stored_offset;
    if (file->last_end >= outcome->stream_bytes && decoded_to > 0 && decoded_to < input->info.size)
        bytes += framed * (double)(input->info.size - decoded_to) / (double)decoded_to;
    double records = ceil(bytes * (double)outcome->tally.records / framed);
    return (uint64_t)fmin(fmax(records, 1), 1e18) + file->extents - 1;
}

static void count_loss(source_loss *loss, const file_loss *file, const rec_input *input,
                       const rec_file_outcome *outcome)
{
    uint64_t listed = input->expected ? input->expected->tally.records : input->tfds_records;
    uint64_t kept = outcome->tally.records + file->mendable;
    loss->largest_shard = REC_MAX(loss->largest_shard, kept);
    loss->has_constant_crc |= file->has_constant_crc;
    /* Records with a constant CRC are kept, and not among the intact ones. */
    if (listed != REC_UNKNOWN && outcome->scanned && !file->has_constant_crc)
        loss->records += listed - REC_MIN(kept, listed);
    else if (outcome->tally.records > 0)
        loss->records += file->lost + guess_records(file, input, outcome);
    else if (file->extents > 0 ||
             (outcome->stream_bytes == 0 && input->if_empty == REC_EMPTY_IS_BAD))
        loss->whole_shards += REC_MAX(file->extents, 1);
    else
        loss->records += file->lost;
}

/* With `cleared`, the damage was the machine's. */
static void add_file_loss(repair_state *repair, const rec_place *place,
                          const rec_file_outcome *outcome, bool cleared)
{
    const rec_dataset *dataset = place->dataset;
    const file_loss *file = &repair->file;
    source_loss *loss = loss_of(repair, dataset);
    if (dataset->manifest && place->file == dataset->files)
        loss->records += records_of_missing_shards(dataset);
    if (!cleared)
        count_loss(loss, file, place->file, outcome);
    if (!repair->repairable && !cleared && file->damaged && !file->foreign &&
        place->file->info.kind == REC_FILE)
        repair->repairable = dataset;
    repair->file = (file_loss){0};
}

/* TFDS needs the last two parts of the path, NAME/X.Y.Z. The caller frees the result. */
static char *destination_of(const rec_dataset *dataset)
{
    bool tfds = dataset->tfds_directory != NULL;
    if (!tfds && !dataset->set.is_set && dataset->count > 1)
        return rec_strdup("repaired/"); /* numbered parts */
    char *source = rec_path_printable(source_of(dataset));
    char *parent = rec_path_directory(source);
    const char *name = tfds ? rec_path_base(parent) : "";
    char *directory = *name && *name != '.' ? rec_path_join("repaired", name)
                                            : rec_strdup(tfds ? "repaired/dataset" : "repaired");
    char *destination = rec_path_join(directory, rec_path_base(source));
    free(directory);
    free(parent);
    free(source);
    return destination;
}

/* Appends the command up to its last word, and returns that word; NULL if there is no command. */
static const char *repair_command(const repair_state *repair, rec_buf *start, uint64_t *lost)
{
    const rec_dataset *dataset = repair->repairable;
    if (!dataset)
        return NULL;
    const source_loss *loss =
        &repair->losses[rec_names_find(&repair->sources, rec_view_text(source_of(dataset)))];
    if (loss->lacks_parts)
        return NULL;
    *lost = loss->records + loss->whole_shards * REC_MAX(loss->largest_shard, 1);
    rec_buf_printf(start, "rec-repair %s%s", dataset->tfds_directory ? "--tfds " : "",
                   loss->has_constant_crc ? "--rewrite-crcs " : "");
    if (*lost > 0)
        rec_buf_printf(start, "--max-loss %" PRIu64 " ", *lost);
    char *destination = destination_of(dataset);
    rec_buf_add_text(start, "-o ");
    rec_buf_add_shell_word(start, destination);
    free(destination);
    return source_of(dataset);
}

/* Files and datasets are grouped by their remedy. */
typedef enum {
    MISREAD,
    DAMAGED,
    MISWRITTEN,
    CUT_BY_TF,
    INCOMPLETE,
    UNFIT, /* another copy of it would be no better */
    DISAGREEING,
    BREAKING_RULES,
    UNREAD,
    GROUP_COUNT
} remedy;

/* What the findings on the file at hand came to. */
typedef struct {
    damage_map map;
    uint64_t damages, misreads, misreads_from_cache;
    bool in_doubt, foreign, has_constant_crc;
    bool mismatched, cut_by_tf, breaks_rules, unread;
    const char *unfit; /* the id that tells why it does not belong in a dataset, or NULL */
    char label[32];    /* the first damage's cause, or its id */
} file_state;

typedef struct {
    const rec_dataset *dataset;
    uint64_t count;
} missing_shards;

struct cli_advice {
    file_state file;
    rec_names groups[GROUP_COUNT]; /* the lines of each */
    uint64_t unnamed[GROUP_COUNT]; /* members that came only as a count */
    missing_shards *missing;
    size_t missing_count;
    char *first_misread;
    bool in_doubt, cache_needs_evicting;
    repair_state repair;
    bool compressions[REC_ZSTD + 1];
};

cli_advice *cli_advice_new(void)
{
    return rec_alloc(1, sizeof(cli_advice));
}

/* Takes over `line`. */
static void join_group(cli_advice *advice, remedy group, char *line)
{
    rec_names_add(&advice->groups[group], rec_view_text(line));
    free(line);
}

static void add_damage(file_state *file, const rec_finding *finding)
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
    file_state *file = &advice->file;
    if (rec_finding_is_about_content(finding)) {
        file->breaks_rules = true;
        return;
    }
    if (finding->id == REC_FINDING_TF_UNREADABLE) {
        file->cut_by_tf = true;
        lose_records(&advice->repair, finding);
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
        lose_records(&advice->repair, finding);
    }
    if (finding->offset != REC_UNKNOWN && finding->length != REC_UNKNOWN)
        mark_damage(&file->map, finding->offset, finding->length);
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
    remedy group = rec_finding_is_about_content(finding) ? BREAKING_RULES : UNFIT;
    if (missing || finding->id == REC_FINDING_MANIFEST_MISMATCH ||
        finding->id == REC_FINDING_CHANGED || finding->id == REC_FINDING_MISSING_FILE)
        group = INCOMPLETE;
    else if (finding->id == REC_FINDING_FEATURES_MISMATCH)
        group = DISAGREEING;
    else if (finding->id == REC_FINDING_UNREADABLE || finding->id == REC_FINDING_UNCHECKED)
        group = UNREAD;
    if (missing && finding->count != REC_UNKNOWN)
        advice->unnamed[group] += finding->count;
    else
        join_group(advice, group,
                   rec_format("%s (%s)", finding->file, rec_finding_name(finding->id)));
    /* A part that was named by itself only carries the finding for all of them. */
    if (missing && place && !place->dataset->is_part) {
        count_missing(advice, place->dataset, rec_finding_count(finding));
        lose_shards(&advice->repair, place->dataset, rec_finding_count(finding));
    }
}

static char *describe_file(const file_state *file, const char *path,
                           const rec_file_outcome *outcome, const char *label, uint64_t count)
{
    rec_buf line = {0};
    if (file->map.marked)
        rec_buf_printf(&line, "%s ", draw_damage(&file->map, outcome->stream_bytes).text);
    rec_buf_printf(&line, "%s (%s", path, label);
    if (count > 1)
        rec_buf_printf(&line, ", and %" PRIu64 " more", count - 1);
    rec_buf_add_byte(&line, ')');
    return rec_buf_take_text(&line);
}

static remedy group_of_damage(const file_state *file, const rec_input *input)
{
    /* Only its metadata shows that a file of another kind stands for a TFRecord file. */
    if (file->foreign && !input->expected && input->tfds_records == REC_UNKNOWN)
        return UNFIT;
    return file->has_constant_crc && file->damages == 1 ? MISWRITTEN : DAMAGED;
}

static void add_misread_file(cli_advice *advice, const char *path, const rec_file_outcome *outcome,
                             bool cleared)
{
    const file_state *file = &advice->file;
    bool cached = file->misreads_from_cache > 0 || cleared;
    const char *label = outcome->cured ? "cured by eviction, for now"
                        : cached       ? "a bad page in the cache"
                                       : "unstable reads";
    join_group(advice, MISREAD, describe_file(file, path, outcome, label, file->misreads));
    if (!advice->first_misread)
        advice->first_misread = rec_strdup(path);
    advice->cache_needs_evicting |= cached && !outcome->evicted;
}

void cli_advice_add_file(cli_advice *advice, const rec_place *place,
                         const rec_file_outcome *outcome)
{
    const file_state *file = &advice->file;
    const char *path = place->file->path;
    bool cleared = file->in_doubt && outcome->cured;
    if (file->damages > 0 && !cleared) {
        remedy group = group_of_damage(file, place->file);
        join_group(advice, group, describe_file(file, path, outcome, file->label, file->damages));
        advice->in_doubt |= file->in_doubt && group == DAMAGED;
    } else if (file->mismatched) {
        join_group(advice, INCOMPLETE, rec_format("%s (manifest-mismatch)", path));
    } else if (file->unfit) {
        join_group(advice, UNFIT, rec_format("%s (%s)", path, file->unfit));
    }
    if (file->cut_by_tf)
        join_group(advice, CUT_BY_TF, describe_file(file, path, outcome, "tf-unreadable", 1));
    add_file_loss(&advice->repair, place, outcome, cleared);
    if (file->misreads > 0 || cleared)
        add_misread_file(advice, path, outcome, cleared);
    if (file->breaks_rules)
        join_group(advice, BREAKING_RULES, rec_strdup(path));
    if (file->unread || outcome->failure)
        join_group(advice, UNREAD, rec_strdup(path));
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
        const missing_shards *missing = &advice->missing[i];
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
    const char *source = repair_command(&advice->repair, &start, &lost);
    const char *purpose = lost > 0 ? "With no other copy, save the intact records:"
                          : advice->groups[DAMAGED].count + advice->groups[MISWRITTEN].count > 0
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
    else if (advice->groups[DAMAGED].count + advice->groups[INCOMPLETE].count > 0)
        print_check_again(cli,
                          advice->in_doubt ? "Next, on another machine or after fetching them:"
                                           : "Next, after fetching them:",
                          "rec-verify");
    print_repair(advice, cli);
}

static void print_totals(const rec_verify_summary *summary, bool quick, bool strict)
{
    rec_buf line = {0};
    bool too_strict = strict && summary->warnings > 0;
    const char *state = summary->damaged      ? "bad"
                        : too_strict          ? "bad by --strict"
                        : summary->unfinished ? "not fully checked"
                        : summary->unstable   ? "data good, machine faulty"
                                              : "ok";
    rec_buf_printf(&line, "%s: %" PRIu64 " file%s, ", state, summary->files,
                   rec_plural(summary->files));
    if (quick)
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
                      const rec_verify_summary *summary, bool quick, bool strict)
{
    if (summary->errors + summary->warnings > 0)
        cli_print("%s", "");
    print_totals(summary, quick, strict);
    print_missing(advice);
    for (rec_compression kind = REC_GZIP; kind <= REC_ZLIB && summary->errors == 0; kind++) {
        if (advice->compressions[kind])
            cli_print("TensorFlow needs compression_type=\"%s\" for the %s files.",
                      rec_tf_compression_type(kind), rec_compression_name(kind));
    }
    const char *const headings[GROUP_COUNT] = {
        [MISREAD] = summary->damaged
                        ? "THIS MACHINE returned wrong bytes for:"
                        : "The stored data is good, but THIS MACHINE returned wrong bytes. "
                          "Copying these again will not help:",
        [DAMAGED] = advice->in_doubt ? "These read as damaged, though it is open whether the "
                                       "file or this machine is at fault:"
                                     : "The stored data is bad. Fetch these again:",
        [MISWRITTEN] = "These were written without checksums:",
        [CUT_BY_TF] = "These are intact, but TensorFlow silently drops records from them:",
        [INCOMPLETE] = "These are missing or do not match. Fetch them again:",
        [UNFIT] = "These cannot be read as a dataset; the lines above say why:",
        [DISAGREEING] = "The types or the class names of these are in dispute:",
        [BREAKING_RULES] = "Records break the content rules in:",
        [UNREAD] = "These could not be checked:",
    };
    for (size_t i = 0; i < GROUP_COUNT; i++)
        print_group(&advice->groups[i], advice->unnamed[i], headings[i]);
    print_next_step(advice, cli);
}

void cli_advice_free(cli_advice *advice)
{
    for (size_t i = 0; i < GROUP_COUNT; i++)
        rec_names_free(&advice->groups[i]);
    rec_names_free(&advice->repair.sources);
    free(advice->repair.losses);
    free(advice->missing);
    free(advice->first_misread);
    free(advice);
}
