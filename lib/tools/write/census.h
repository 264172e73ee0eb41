/*
 * Looks at the paths in folders and archives, and refuses those that do not mean one file, one
 * record, and the folder that holds it, its class:
 *
 *   cat/images/1.jpg, dog/images/2.jpg     the class may be another folder
 *   1.jpg, 1.txt                           two files may be one record
 *
 * Each input has its census, in constant memory. Their summaries are then held against each other.
 */
#ifndef REC_TOOLS_WRITE_CENSUS_H
#define REC_TOOLS_WRITE_CENSUS_H

#include "json/json.h"
#include "tools/write/settings.h"

typedef struct rec_census rec_census;

/* For an input whose format is `files`. Its summary goes to the input's `classes`. */
rec_census *rec_census_new(const rec_write_settings *settings, size_t piece);
/* Gets each path in order, and then NULL. */
REC_MUST rec_status rec_census_add(rec_census *self, const char *path, rec_error *err);
void rec_census_free(rec_census *self);
/* All of that for each such input that is a folder. */
REC_MUST rec_status rec_census_take_folders(const rec_write_settings *settings, rec_error *err);

/* Whether a folder holds only images, side by side, each with one caption. Sorts the names. */
bool rec_are_captioned_images(rec_strings *names);

/* An archive's summary reaches other processes as a member of its survey. */
void rec_class_summary_store(const rec_class_summary *summary, json_object *survey);
void rec_class_summary_load(json_object *survey, rec_class_summary *summary);
/* Once each input has its summary. */
REC_MUST rec_status rec_refuse_unlike_classes(const rec_write_settings *settings, rec_error *err);

#endif
