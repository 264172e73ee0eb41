#include "tools/verify/tf_trouble.h"

#include "container/tfrecord/tfrecord.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

const char *rec_tf_compression_type(rec_compression compression)
{
    static const char *const types[] = {
        [REC_PLAIN] = "", [REC_GZIP] = "GZIP", [REC_ZLIB] = "ZLIB", [REC_ZSTD] = NULL};
    return types[compression];
}

/* rec-repair keeps the shards' names and compression, but cannot read a pipe. */
static void hint_rewrite(const rec_place *place, rec_finding *finding)
{
    const char *tfds = place->dataset->tfds_directory;
    bool stream = place->file->info.kind == REC_STREAM;
    char *source = rec_path_printable(tfds ? tfds : place->dataset->name);
    rec_buf command = {0};
    rec_buf_add_text(&command, stream ? "rec-shard -o repaired.tfrecord.gz"
                               : tfds ? "rec-repair --tfds -o repaired/"
                                      : "rec-repair -o repaired/");
    rec_buf_add_text(&command, source[0] == '-' && source[1] ? " ./" : " ");
    rec_buf_add_shell_word(&command, source);
    rec_finding_hint(finding, "every record is intact; rewrite it as one stream: %s",
                     rec_buf_text(&command));
    rec_buf_free(&command);
    free(source);
}

static void explain_early_stop(const rec_place *place, const rec_scan_result *result,
                               rec_finding *finding)
{
    uint64_t lost = result->offset - result->tf_stops_at;
    bool zlib = result->compression == REC_ZLIB;
    rec_finding_init(finding, REC_FINDING_TF_UNREADABLE, place->file->path,
                     "TensorFlow stops here and drops the last %" PRIu64 " bytes of records: %s",
                     lost,
                     zlib ? "it ignores a second zlib stream"
                          : "it takes this end of a gzip member for the end of the file");
    finding->offset = result->tf_stops_at;
    finding->length = lost;
    rec_finding_set_cause(finding, zlib ? "second-stream" : "gzip-members", NULL);
    hint_rewrite(place, finding);
}

/* TensorFlow never looks at the content, so people go by the name. */
static bool name_misleads(const rec_input *file, const rec_scan_result *result)
{
    return file->info.kind == REC_FILE && result->offset > 0 &&
           rec_named_compression(file->path) != result->compression;
}

bool rec_tf_has_trouble(const rec_place *place, const rec_scan_result *result, rec_finding *finding)
{
    const char *path = place->file->path;
    const char *type = rec_tf_compression_type(result->compression);
    const char *name = rec_compression_name(result->compression);
    if (rec_container_or_default(place->file->container) != &rec_tfrecord)
        return false;
    if (!type) {
        rec_finding_init(finding, REC_FINDING_TF_UNREADABLE, path, "TensorFlow cannot read zstd");
        rec_finding_set_cause(finding, "zstd", NULL);
        rec_finding_hint(finding, "for TensorFlow, rewrite it with: rec-shard --compress gzip");
    } else if (result->tf_stops_at != REC_UNKNOWN) {
        explain_early_stop(place, result, finding);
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
        if (*type && rec_named_compression(path) == REC_PLAIN)
            finding->tf_offset = 0;
        rec_finding_set_cause(finding, "compression-type", NULL);
        rec_finding_hint(finding, "pass that to TFRecordDataset, or rename the file to match");
    } else {
        return false;
    }
    /*
     * TensorFlow refuses the others loudly, so no training goes on with less data than it thinks.
     */
    finding->warning = result->tf_stops_at == REC_UNKNOWN;
    return true;
}
