/*
 * The rec-repair command that rec-verify suggests. It serves the first dataset that it can help,
 * and allows the loss that was seen there. Where that is a guess and too low, rec-repair refuses
 * and names the number.
 */
#ifndef REC_CMD_VERIFY_REPAIR_H
#define REC_CMD_VERIFY_REPAIR_H

#include "tools/verify/verify.h"

/* What the findings on the file at hand came to. */
typedef struct {
    bool damaged, foreign, has_constant_crc;
    uint64_t mendable, lost;        /* single records */
    uint64_t extents, extent_bytes; /* damage to an unknown number of records */
    uint64_t last_end, last_stored_offset;
} cli_file_loss;

/* Starts zeroed. Gets each error and file in the order of the report. */
typedef struct {
    cli_file_loss file;
    rec_names sources;              /* what rec-repair would be given, for every dataset */
    struct cli_source_loss *losses; /* for each of those */
    const rec_dataset *repairable;  /* or NULL */
} cli_repair;

void cli_repair_add_missing(cli_repair *repair, const rec_dataset *dataset, uint64_t count);
void cli_repair_add_damage(cli_repair *repair, const rec_finding *finding);
/* With `cleared`, the damage was the machine's. */
void cli_repair_add_file(cli_repair *repair, const rec_place *place,
                         const rec_file_outcome *outcome, bool cleared);
/* Appends the command up to its last word, and returns that word; NULL if there is no command. */
const char *cli_repair_command(const cli_repair *repair, rec_buf *start, uint64_t *lost);
void cli_repair_free(cli_repair *repair);

#endif
