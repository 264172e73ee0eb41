/*
 * The journal of a commit: everything needed to finish or undo it from another process.
 * It is stored before the first guard is placed. Names are relative to the area's root.
 */
#ifndef REC_TXN_JOURNAL_H
#define REC_TXN_JOURNAL_H

#include "dataset/manifest.h"
#include "txn/area.h"

#define REC_JOURNAL_VERSION 1

typedef struct {
    char *name;
    rec_staged *staged;
} rec_journal_file;

typedef struct {
    const rec_area *area;
    char *staging;
    char id[40];
    char *new_directory; /* set if one rename of a directory publishes everything */
    rec_strings guards;
    rec_strings retired; /* old files that go before any new one comes */
    rec_journal_file *files;
    size_t count;
    bool replace;   /* only with no guards: each file takes an old one's place in one step */
    bool read_back; /* on a store also once they are published, since that makes new objects */
    rec_upload_log *uploads;    /* or NULL; not stored */
    const rec_manifest *shared; /* its side files, as rec_txn_share has them; or NULL; not stored */
} rec_journal;

/* How a file is staged. `name` is NULL if not yet known. The caller frees options.path. */
rec_write_options rec_journal_write_options(const rec_journal *journal, const char *name);
/* The directory below which its files are published: the root, or one that is then renamed. */
char *rec_journal_base(const rec_journal *journal);
json_object *rec_journal_save_file(const char *name, const rec_staged *staged);
/* The reverse; the name is checked, and points into `json`. */
REC_MUST rec_status rec_journal_load_file(const rec_journal *journal, json_object *json,
                                          const char **name, rec_staged **staged, rec_error *err);

/* Fails if a link lies on the way to `name`, since no journal may hold such a name. */
REC_MUST rec_status rec_journal_check_name(const rec_area *area, const char *name, rec_error *err);
REC_MUST rec_status rec_journal_store(const rec_journal *journal, rec_error *err);
/* Fills in a journal that has only its area and staging. Free it even after a failure. */
REC_MUST rec_status rec_journal_from_json(rec_journal *journal, json_object *json, rec_error *err);
/* The headers with which its writer created objects. */
REC_MUST rec_status rec_journal_read_headers(json_object *json, const char *staging,
                                             rec_strings *headers, rec_error *err);
/* Frees the files; those neither published nor kept are discarded. */
void rec_journal_drop_files(rec_journal *journal);
void rec_journal_keep_files(rec_journal *journal, bool keep);
void rec_journal_free(rec_journal *journal);

#endif
