#include "ingest/images.h"

#include "example/png_indexes.h"

static bool needs_tally(const rec_field *field)
{
    const rec_feature_spec *spec = field->spec;
    if (!spec || spec->type == REC_TYPE_ANY)
        return field->forms & REC_FORM_IMAGE;
    return spec->type == REC_TYPE_IMAGE && !(spec->pixels && spec->dtype);
}

rec_status rec_field_tally_images(rec_coercion *coercion, rec_field *field, rec_origin place,
                                  rec_evidence *evidence, rec_error *err)
{
    if (!needs_tally(field))
        return REC_OK;
    if (!evidence->images)
        evidence->images = rec_alloc(1, sizeof *evidence->images);
    for (size_t i = 0; i < field->values.count; i++) {
        rec_datum *value = &field->values.items[i];
        bool is_loaded = (value->forms & REC_FORM_BINARY) && !(value->forms & REC_FORM_UNLOADED);
        /* A row that names no file is at fault when it is written, and not before. */
        if (!is_loaded && rec_coerce_load(coercion, field, value, err) == REC_BAD_DATA)
            rec_error_clear(err);
        REC_TRY(err->status);
        REC_TRY(rec_image_tally_add(evidence->images, rec_value_text(value), place.piece,
                                    place.line, err));
    }
    return REC_OK;
}

void rec_field_expose_indexes(rec_row *row, rec_field *field)
{
    bool unstretched = field->spec && field->spec->pixels == REC_PIXELS_INDEXES;
    for (size_t i = 0; i < field->values.count; i++) {
        rec_datum *value = &field->values.items[i];
        rec_buf changed = {0};
        if (rec_png_expose_indexes(rec_value_text(value), unstretched, &changed))
            *value = rec_value_of(rec_row_adopt(row, &changed), value->forms);
        rec_buf_free(&changed);
    }
}
