#include "example/check_values.h"

#include "base/alloc.h"
#include "example/image.h"
#include "example/near_miss.h"
#include "example/value_text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define SHOWN_BYTES 60

void rec_subject_fault(rec_subject *subject, rec_rule rule, const char *format, ...)
{
    if (subject->broken & 1U << rule)
        return;
    subject->broken |= 1U << rule;
    rec_buf *message = subject->fault(subject->context, rule, subject->key);
    if (!message)
        return;
    char text[768];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    rec_buf_printf(message, "\"%.*s\"", (int)REC_MIN(subject->key.size, 200), subject->key.data);
    if (subject->step != REC_UNKNOWN)
        rec_buf_printf(message, " in step %" PRIu64, subject->step);
    rec_buf_add_text(message, text);
}

/* Nothing for a feature's only value. */
static rec_short_text index_text(const rec_feature *feature, uint32_t index)
{
    rec_short_text label = {""};
    if (feature->count > 1)
        snprintf(label.text, sizeof label.text, " at index %" PRIu32, index);
    return label;
}

static void fault_integer(rec_subject *subject, int64_t value, const char *at, int64_t min,
                          int64_t max)
{
    rec_type type = subject->spec->type;
    if (type == REC_TYPE_BOOL)
        rec_subject_fault(subject, REC_RULE_RANGE, " is %" PRId64 "%s, but a bool is 0 or 1", value,
                          at);
    else if (type == REC_TYPE_LABEL && max < INT64_MAX)
        rec_subject_fault(subject, REC_RULE_RANGE,
                          " is %" PRId64 "%s, but its classes are 0 to %" PRId64, value, at, max);
    else
        rec_subject_fault(subject, REC_RULE_RANGE, " is %" PRId64 "%s, %s %" PRId64, value, at,
                          value < min ? "below the minimum" : "above the maximum",
                          value < min ? min : max);
}

static void check_integers(rec_subject *subject, const rec_feature *feature)
{
    const rec_feature_spec *spec = subject->spec;
    int64_t min = spec->min.set ? spec->min.integer : INT64_MIN;
    int64_t max = spec->max.set ? spec->max.integer : INT64_MAX;
    if (spec->type != REC_TYPE_INT64) {
        uint64_t classes = spec->type == REC_TYPE_BOOL ? 2 : rec_feature_spec_classes(spec);
        min = spec->allow_unlabeled ? -1 : 0;
        max = (int64_t)REC_MIN(classes - 1, INT64_MAX);
    } else if (!spec->min.set && !spec->max.set && spec->allowed.count == 0) {
        return;
    }
    rec_view values = feature->values;
    int64_t block[REC_INT64_BLOCK];
    for (uint32_t i = 0, next = 0, held = 0; i < feature->count; i++) {
        if (next == held) {
            held = (uint32_t)rec_next_int64s(&values, block);
            next = 0;
        }
        int64_t value = block[next++];
        if (value < min || value > max) {
            fault_integer(subject, value, index_text(feature, i).text, min, max);
            return;
        }
        if (spec->allowed.count > 0 &&
            rec_names_find(&spec->allowed, rec_view_text(rec_int64_text(value).text)) ==
                REC_NAME_ABSENT) {
            rec_subject_fault(subject, REC_RULE_ALLOWED, " is %" PRId64 "%s, which is not allowed",
                              value, index_text(feature, i).text);
            return;
        }
    }
}

static void check_floats(rec_subject *subject, const rec_feature *feature)
{
    const rec_feature_spec *spec = subject->spec;
    bool bounded = spec->min.set || spec->max.set;
    float min = spec->min.set ? spec->min.real : -INFINITY;
    float max = spec->max.set ? spec->max.real : INFINITY;
    rec_view values = feature->values;
    for (uint32_t i = 0; (bounded || spec->finite) && i < feature->count; i++) {
        float value = rec_next_float(&values);
        if (isnan(value) || (spec->finite && isinf(value))) {
            rec_subject_fault(subject, REC_RULE_FINITE, " is %s%s, %s", rec_float_text(value).text,
                              index_text(feature, i).text,
                              spec->finite ? "but must be finite" : "which is in no range");
            return;
        }
        if (value < min || value > max) {
            rec_subject_fault(subject, REC_RULE_RANGE, " is %s%s, %s %s",
                              rec_float_text(value).text, index_text(feature, i).text,
                              value < min ? "below the minimum" : "above the maximum",
                              rec_float_text(value < min ? min : max).text);
            return;
        }
    }
}

static void check_image(rec_subject *subject, rec_view bytes, const char *at)
{
    const rec_feature_spec *spec = subject->spec;
    rec_image image;
    if (!rec_image_decode(bytes, &image)) {
        rec_subject_fault(subject, REC_RULE_IMAGE, "%s: %s", at, image.problem);
        return;
    }
    if (spec->no_gif && image.format == REC_IMAGE_GIF)
        rec_subject_fault(subject, REC_RULE_IMAGE, "%s is a GIF, " REC_GIF_IN_TFDS, at);
    if (image.problem[0])
        rec_subject_fault(subject, REC_RULE_IMAGE_DAMAGE, "%s: %s", at, image.problem);
    const struct {
        const char *name;
        uint64_t wanted, found;
    } sizes[] = {{"height", spec->height, image.height},
                 {"width", spec->width, image.width},
                 {"channel count", spec->channels, image.channels}};
    for (size_t i = 0; i < REC_COUNT(sizes); i++) {
        if (sizes[i].wanted > 0 && sizes[i].wanted != sizes[i].found)
            rec_subject_fault(subject, REC_RULE_IMAGE_SIZE,
                              "%s has a %s of %" PRIu64 ", not %" PRIu64, at, sizes[i].name,
                              sizes[i].found, sizes[i].wanted);
    }
}

static void fault_not_allowed(rec_subject *subject, rec_view value, const char *at)
{
    const rec_names *allowed = &subject->spec->allowed;
    rec_near_miss search = {.wanted = value};
    for (size_t i = 0; i < REC_MIN(allowed->count, 100); i++)
        rec_near_miss_offer(&search, allowed->items[i]);
    rec_buf shown = {0};
    rec_buf_add_printable(&shown, rec_view_of(value.data, REC_MIN(value.size, SHOWN_BYTES)));
    rec_buf_printf(&shown, "%s\"%s, which is not allowed", value.size > SHOWN_BYTES ? "..." : "",
                   at);
    if (search.found)
        rec_buf_printf(&shown, "; \"%s\" is", (const char *)search.best.data);
    rec_subject_fault(subject, REC_RULE_ALLOWED, " is \"%s", rec_buf_text(&shown));
    rec_buf_free(&shown);
}

static void check_bytes(rec_subject *subject, const rec_feature *feature)
{
    const rec_feature_spec *spec = subject->spec;
    rec_view values = feature->values;
    for (uint32_t i = 0; i < feature->count; i++) {
        rec_view value = rec_next_bytes(&values);
        if (spec->type == REC_TYPE_IMAGE) {
            check_image(subject, value, index_text(feature, i).text);
        } else if (spec->type == REC_TYPE_TEXT && !rec_is_utf8(value)) {
            rec_subject_fault(subject, REC_RULE_TEXT, "%s is not UTF-8 text",
                              index_text(feature, i).text);
            return;
        } else if (spec->allowed.count > 0 &&
                   rec_names_find(&spec->allowed, value) == REC_NAME_ABSENT) {
            fault_not_allowed(subject, value, index_text(feature, i).text);
            return;
        }
    }
}

void rec_check_values(rec_subject *subject, const rec_feature *feature)
{
    if (feature->kind == REC_KIND_INT64)
        check_integers(subject, feature);
    else if (feature->kind == REC_KIND_FLOAT)
        check_floats(subject, feature);
    else
        check_bytes(subject, feature);
}
