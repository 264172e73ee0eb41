#include "ops/verify/tf_trouble.h"

#include <inttypes.h>

const char *rec_tf_compression_type(rec_compression compression)
{
    static const char *const types[] = {
        [REC_PLAIN] = "", [REC_GZIP] = "GZIP", [REC_ZLIB] = "ZLIB", [REC_ZSTD] = NULL};
    return types[compression];
}

static void explain_early_stop(const char *path, const rec_scan_result *result,
                               rec_finding *finding)
{
    uint64_t lost = result->offset - result->tf_stops_at;
    bool zlib = result->compression == REC_ZLIB;
    rec_finding_init(finding, REC_FINDING_TF_UNREADABLE, path,
                     "TensorFlow stops here and drops the last %" PRIu64 " bytes of records: %s",
                     lost,
                     zlib ? "it ignores a second zlib stream"
                          : "it takes this end of a gzip member for the end of the file");
    finding->offset = result->tf_stops_at;
    finding->length = lost;
    rec_finding_set_cause(finding, zlib ? "second-stream" : "gzip-members", NULL);
    rec_finding_hint(finding, "rewrite it as one stream with rec-shard");
}

/* TensorFlow never looks at the content, so people go by the name. */
static bool name_misleads(const rec_input *file, const rec_scan_result *result)
{
    return file->info.kind == REC_FILE && result->offset > 0 &&
           rec_compression_of_name(file->path, NULL) != result->compression;
}

bool rec_tf_has_trouble(const rec_place *place, const rec_scan_result *result, rec_finding *finding)
{
    const char *path = place->file->path;
    const char *type = rec_tf_compression_type(result->compression);
    const char *name = rec_compression_name(result->compression);
    if (!type) {
        rec_finding_init(finding, REC_FINDING_TF_UNREADABLE, path, "TensorFlow cannot read zstd");
        rec_finding_set_cause(finding, "zstd", NULL);
        rec_finding_hint(finding, "for TensorFlow, rewrite it with: rec-shard --compress gzip");
    } else if (result->tf_stops_at != REC_UNKNOWN) {
        explain_early_stop(path, result, finding);
    } else if (place->dataset->tfds_directory && result->compression != REC_PLAIN) {
        rec_finding_init(finding, REC_FINDING_TF_UNREADABLE, path,
                         "it is compressed with %s, and TFDS reads only plain shards", name);
        finding->tf_offset = 0;
        rec_finding_set_cause(finding, "compression-type", NULL);
        rec_finding_hint(finding, "rewrite it with: rec-shard --tfds --compress none");
    } else if (name_misleads(place->file, result)) {
        rec_finding_init(finding, REC_FINDING_TF_UNREADABLE, path,
                         "%s%s, whatever its name suggests: TensorFlow needs "
                         "compression_type=\"%s\"",
                         *type ? "it is compressed with " : "it is not compressed",
                         *type ? name : "", type);
        if (*type && rec_compression_of_name(path, NULL) == REC_PLAIN)
            finding->tf_offset = 0;
        rec_finding_set_cause(finding, "compression-type", NULL);
        rec_finding_hint(finding, "pass that to TFRecordDataset, or rename the file to match");
    } else {
        return false;
    }
    finding->warning = true;
    return true;
}
