/* One input while it is read: the sources that lead to its rows, and the files that they name. */
#ifndef REC_TOOLS_WRITE_OPEN_INPUT_H
#define REC_TOOLS_WRITE_OPEN_INPUT_H

#include "tools/write/settings.h"

typedef struct rec_open_input rec_open_input;

rec_open_input *rec_open_input_new(const rec_write_settings *settings,
                                   const rec_feed_request *request);
/* The stored bytes, with progress counted and a torn stream refused. */
REC_MUST rec_status rec_open_input_source(rec_open_input *open, rec_source **source,
                                          rec_error *err);
/*
 * Starts reading rows at the request's mark; they last as long as `open`. Notes on the layout go to
 * `observer`, unless that is NULL.
 */
REC_MUST rec_status rec_open_input_rows(rec_open_input *open, bool needs_content,
                                        rec_observer *observer, rec_rows **rows, rec_error *err);
/* Whether reading those rows could start at any chunk. */
bool rec_open_input_has_marks(const rec_open_input *open);
/* Names the input in an error of its reader. */
rec_status rec_open_input_blame(const rec_open_input *open, rec_error *err);
/* A rec_loader's function. */
rec_status rec_open_input_load(const void *context, const char *name, size_t max_bytes,
                               rec_buf *content, rec_error *err);
/* How many threads should look at files like the one named, given that `threads` may compute. */
unsigned rec_open_input_file_threads(const rec_open_input *open, const char *name,
                                     unsigned threads);
void rec_open_input_free(rec_open_input *open);

/* Reads an archive only for the sake of the checks on its members' names. */
REC_MUST rec_status rec_pass_over_input(const rec_write_settings *settings, size_t piece,
                                        rec_error *err);
/* Holds the job to the versions of the files that the rows of all inputs name. */
REC_MUST rec_status rec_add_named_files(const rec_write_settings *settings, rec_job *job,
                                        rec_error *err);

#endif
