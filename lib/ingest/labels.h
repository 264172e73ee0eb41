/*
 * What the values of a label mean. If all are whole numbers, the label is *numbered*: each keeps
 * its value, so 0, 1 and 3 make four classes. Otherwise they are names. Either way -1 is no class.
 */
#ifndef REC_INGEST_LABELS_H
#define REC_INGEST_LABELS_H

#include "base/error.h"
#include "ingest/value.h"

#define REC_MAX_LABELS 1000000
#define REC_UNLABELED (-1)

/* Whether a row that lacks this key may be given -1. */
bool rec_spec_may_lack_label(const rec_feature_spec *spec);
/* Without spaces round it. A whole number with a decimal comma is respelt, in `room`. */
rec_view rec_label_name(const rec_datum *value, rec_short_text *room);
/* True for 7 and 7.0; not for 007 and +7, which are names. */
bool rec_label_number(rec_view name, int64_t *number);
/* How many classes a numbered label with these values has. */
size_t rec_labels_span(const rec_names *labels);
/* If all names are whole numbers but some like NA and NaN, the first of those; else NULL. */
const char *rec_labels_find_missing(const rec_names *labels);
/* Whether the classes are 0, 1, 2 and so on, in that order. */
bool rec_labels_are_own_numbers(const rec_names *labels);
/*
 * Adds to `labels` those of `seen`, which were values of these forms, that are new classes beside
 * the `known` ones. A number is none if it respells a known name, or may be a class's index.
 */
void rec_labels_add_new(rec_names *labels, const rec_names *known, const rec_names *seen,
                        uint32_t forms);

/*
 * Refuses names that would be two classes, but read as one: 1 and 1.0, or an accent that is
 * composed in one and not in the other. The message names no place.
 */
REC_MUST rec_status rec_labels_check_distinct(const rec_names *labels, rec_error *err);
/* `label:A,B,C`, with the names themselves if they are few. The caller frees it. */
char *rec_labels_as_type(const rec_names *labels, bool with_unlabeled);

#endif
