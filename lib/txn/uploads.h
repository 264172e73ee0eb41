/*
 * Which open uploads a writer began. S3 does not say, and another program may be uploading to the
 * very same key, so a writer keeps notes in its staging directory:
 *
 *   upload-KEY-begun-N   before it begins an upload; KEY is a hash of the path
 *   upload-KEY-ID        once it has the upload's id, also as a hash
 *   small-uploads.json   the names that it claimed, to which it may have begun uploads of one part
 *
 * The last spares a set of small shards two requests for each. Other programs send a file of that
 * size whole, so they have no upload under such a name. The notes have the journal's version.
 */
#ifndef REC_TXN_UPLOADS_H
#define REC_TXN_UPLOADS_H

#include "txn/area.h"

/* In a REC_WRITER_FILE: the names that the writer claimed, and that it keeps these notes. */
#define REC_WRITER_CLAIMS "claims"
#define REC_WRITER_NOTES_UPLOADS "notes_uploads"

typedef struct rec_upload_notes rec_upload_notes;

/* Borrows its arguments. */
rec_upload_notes *rec_upload_notes_new(const rec_area *area, const char *staging);
/* These come before the uploads. `claims` has names of files and keys of sets, or is NULL. */
void rec_upload_notes_set_claims(rec_upload_notes *notes, json_object *claims);
bool rec_upload_notes_have_claims(const rec_upload_notes *notes);
/* The writer has proven that it may delete, which spares a request. */
void rec_upload_notes_allow(rec_upload_notes *notes);
rec_upload_log *rec_upload_notes_log(rec_upload_notes *notes);
/* Removes those that this process wrote. Unlike a sweep, it needs no permission to list or read. */
REC_MUST rec_status rec_upload_notes_erase(rec_upload_notes *notes, rec_error *err);
void rec_upload_notes_free(rec_upload_notes *notes);

/* Sets own[i] for each of the uploads that the writer of `staging` began. */
REC_MUST rec_status rec_uploads_mark_own(const rec_area *area, const char *staging,
                                         const rec_uploads *uploads, bool *own, rec_error *err);
/* Aborts those below `directory` that it began, and all that go into `staging`. */
REC_MUST rec_status rec_uploads_abort_own(const rec_area *area, const char *directory,
                                          const char *staging, rec_error *err);

#endif
