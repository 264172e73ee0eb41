#include "stream/feature_survey.h"

#include "output/features.h"
#include "read/reader.h"

rec_status rec_features_observe(rec_inference *inference, rec_example *example,
                                const rec_input *file, const rec_batch *batch, rec_error *err)
{
    for (size_t i = 0, at = 0; i < batch->count;
         at += rec_frame_size(batch->bytes.data + at), i++) {
        const uint8_t *frame = batch->bytes.data + at;
        if (!rec_example_parse(example, rec_frame_payload(frame))) {
            rec_finding finding;
            rec_example_explain(example, file->path, &finding);
            finding.record = batch->record + i;
            finding.offset = batch->offset + at;
            finding.length = rec_frame_size(frame);
            return rec_fail_finding(err, &finding);
        }
        REC_TRY(rec_inference_add(inference, example, err));
    }
    return REC_OK;
}

rec_status rec_features_survey(const rec_context *context, const rec_input *file,
                               const rec_feed_request *request, json_object **result,
                               rec_error *err)
{
    rec_reader_options options = {.whole_up_to = REC_MAX_EXAMPLE_BYTES,
                                  .memory_bytes = request->memory_bytes,
                                  .count_progress = request->count_progress};
    rec_reader *reader;
    REC_TRY(rec_reader_open(context, file, &options, &reader, err));
    rec_inference *inference = rec_inference_new();
    rec_example example = {0};
    rec_batch batch;
    rec_status status;
    do {
        status = rec_reader_next(reader, &batch, err);
        if (status == REC_OK)
            status = rec_features_observe(inference, &example, file, &batch, err);
    } while (status == REC_OK && batch.bytes.size > 0);
    if (status == REC_OK)
        *result = rec_inference_to_json(inference);
    rec_example_free(&example);
    rec_inference_free(inference);
    rec_reader_free(reader);
    return status;
}

rec_status rec_features_write_inferred(const rec_context *context, const rec_inference *inference,
                                       const rec_feed_outputs *outputs, rec_error *err)
{
    const char *conflict = rec_inference_conflict(inference);
    if (conflict) {
        rec_error_set(err, REC_BAD_DATA, "TFDS needs one type for each key, but \"%s\" has several",
                      conflict);
        return rec_hint(err, "rec-stat names the records that differ");
    }
    rec_schema schema = {0};
    rec_inference_schema(inference, &schema);
    for (size_t i = 0; i < schema.keys.count; i++) {
        rec_feature_spec *spec = &schema.features[i];
        if (spec->optional) {
            spec->rank = 1;
            spec->shape[0] = REC_ANY_LENGTH;
        }
        /* TFDS cannot decode grey with alpha as such. */
        if (spec->channels == 2)
            spec->channels = 0;
    }
    rec_status status = rec_features_write(context, &schema, outputs, err);
    rec_schema_free(&schema);
    return status;
}
