#include "verify/repair.h"

#include "base/alloc.h"
#include "store/path.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct cli_source_loss {
    uint64_t records;
    uint64_t whole_shards; /* lost, with nothing to say what they held */
    uint64_t largest_shard;
    bool has_constant_crc;
    bool lacks_parts; /* which rec-repair refuses, since nothing says how many there were */
};

/* A TFDS directory is repaired with all its splits. */
static const char *source_of(const rec_dataset *dataset)
{
    return dataset->tfds_directory ? dataset->tfds_directory : dataset->name;
}

static struct cli_source_loss *loss_of(cli_repair *repair, const rec_dataset *dataset)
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

void cli_repair_add_missing(cli_repair *repair, const rec_dataset *dataset, uint64_t count)
{
    struct cli_source_loss *loss = loss_of(repair, dataset);
    loss->lacks_parts |= !dataset->set.is_set && !dataset->tfds_split && dataset->count > 0;
    if (!dataset->manifest)
        loss->whole_shards += count;
}

void cli_repair_add_damage(cli_repair *repair, const rec_finding *finding)
{
    cli_file_loss *file = &repair->file;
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
static uint64_t guess_records(const cli_file_loss *file, const rec_input *input,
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

static void count_loss(struct cli_source_loss *loss, const cli_file_loss *file,
                       const rec_input *input, const rec_file_outcome *outcome)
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

void cli_repair_add_file(cli_repair *repair, const rec_place *place,
                         const rec_file_outcome *outcome, bool cleared)
{
    const rec_dataset *dataset = place->dataset;
    const cli_file_loss *file = &repair->file;
    struct cli_source_loss *loss = loss_of(repair, dataset);
    if (dataset->manifest && place->file == dataset->files)
        loss->records += records_of_missing_shards(dataset);
    if (!cleared)
        count_loss(loss, file, place->file, outcome);
    if (!repair->repairable && !cleared && file->damaged && !file->foreign &&
        place->file->info.kind == REC_FILE)
        repair->repairable = dataset;
    repair->file = (cli_file_loss){0};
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

const char *cli_repair_command(const cli_repair *repair, rec_buf *start, uint64_t *lost)
{
    const rec_dataset *dataset = repair->repairable;
    if (!dataset)
        return NULL;
    const struct cli_source_loss *loss =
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

void cli_repair_free(cli_repair *repair)
{
    rec_names_free(&repair->sources);
    free(repair->losses);
}
