#include "read/listed.h"

#include "read/explain.h"

#include <inttypes.h>

rec_status rec_scan_find_misread(const rec_context *context, const rec_input *file, bool was_direct,
                                 rec_scan_result *result, bool *misread, rec_finding *finding,
                                 rec_error *err)
{
    const rec_shard_entry *entry = file->expected;
    const rec_sums *sums = &result->sums;
    *misread = false;
    if (!entry || !result->sums_are_true || sums->from != 0 || sums->at != entry->size ||
        sums->crc32c == entry->crc32c)
        return REC_OK;
    rec_suspect suspect = {.length = sums->at,
                           .seen_bytes = sums->at,
                           .seen_crc = sums->crc32c,
                           .was_direct = was_direct};
    rec_verdict verdict;
    rec_recheck *recheck = rec_recheck_new(context, file);
    rec_status status = rec_recheck_judge(recheck, &suspect, &verdict, err);
    rec_recheck_free(recheck);
    *misread = status == REC_OK && rec_verdict_blames_machine(&verdict) &&
               verdict.stored_crc == entry->crc32c;
    if (*misread) {
        rec_explain_machine(file->path, result->compression != REC_PLAIN, NULL, &verdict, finding);
        result->tally = entry->tally;
        result->sums_are_true = false;
    }
    return status;
}

static bool differs_from_entry(const rec_input *file, const rec_scan_result *result,
                               rec_finding *finding)
{
    const rec_shard_entry *entry = file->expected;
    const rec_finding_id id = REC_FINDING_MANIFEST_MISMATCH;
    bool summed = result->sums_are_true && result->sums.from == 0;
    if (result->tally.records != entry->tally.records)
        rec_finding_init(finding, id, file->path,
                         "it holds %" PRIu64 " record%s, but the manifest lists %" PRIu64,
                         result->tally.records, rec_plural(result->tally.records),
                         entry->tally.records);
    else if (!rec_tally_equal(&result->tally, &entry->tally))
        rec_finding_init(finding, id, file->path,
                         "its records are intact, but not those that the manifest lists (digest "
                         "%s, not %s)",
                         rec_digest_text(result->tally.digest).text,
                         rec_digest_text(entry->tally.digest).text);
    else if (summed && (result->sums.at != entry->size || result->sums.crc32c != entry->crc32c))
        rec_finding_init(finding, id, file->path,
                         "it holds the records that the manifest lists, but in another order or "
                         "compression (CRC-32C 0x%08" PRIx32 ", not 0x%08" PRIx32 ")",
                         result->sums.crc32c, entry->crc32c);
    else
        return false;
    rec_finding_hint(finding, "it was cut between records, swapped or rewritten: fetch it again");
    return true;
}

bool rec_scan_is_as_listed(const rec_input *file, const rec_scan_result *result,
                           rec_finding *finding)
{
    if (file->expected && differs_from_entry(file, result, finding))
        return false;
    if (file->tfds_records == REC_UNKNOWN || file->tfds_records == result->tally.records)
        return true;
    rec_finding_init(finding, REC_FINDING_MANIFEST_MISMATCH, file->path,
                     "it holds %" PRIu64 " record%s, but shardLengths in dataset_info.json says "
                     "%" PRIu64,
                     result->tally.records, rec_plural(result->tally.records), file->tfds_records);
    rec_finding_hint(finding, "TFDS would fail, or slice the wrong records: fetch the shard and "
                              "dataset_info.json again");
    return false;
}
