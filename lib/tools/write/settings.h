/* What rec-write's options and operands come to. Once made, it is only read, by any thread. */
#ifndef REC_TOOLS_WRITE_SETTINGS_H
#define REC_TOOLS_WRITE_SETTINGS_H

#include "base/split.h"
#include "ingest/format.h"
#include "ingest/typing.h"
#include "tools/write/write.h"

/* Rows that name files are far more work than their text shows. */
#define REC_EMBEDDING_CHUNK_ROWS 32

/* Where the classes of a folder or archive lie; see census.h. */
typedef struct {
    uint64_t depth;                   /* 0 if no file has one */
    uint64_t parent_hash, class_hash; /* of the first */
    bool many, split_named;
} rec_class_summary;

typedef struct rec_halves rec_halves;

/* A file, an archive or a folder: one piece of the feed. */
typedef struct {
    char *path;
    rec_file_info info; /* of a folder: its files' total size, and hashes of their times */
    const rec_source_format *format;
    uint8_t split;
    bool may_hide_splits; /* the destination keeps splits apart, and nothing names this one's */
    rec_strings members;  /* of a folder */
    rec_class_summary classes; /* set once all its paths are seen */
} rec_source_input;

typedef struct {
    rec_source_input *items;
    size_t count;
    rec_strings names;  /* fit to print */
    rec_strings splits; /* that they are named for; or none */
    bool has_stream;
    size_t bytes; /* that all this takes */
    rec_charge charge;
} rec_source_inputs;

typedef struct {
    const rec_context *context;
    const rec_source_options *options;
    rec_schema schema;       /* the types that were declared */
    size_t schema_key_count; /* of those, the first came from --schema */
    bool implied_label;      /* and the last from a folder of classes */
    rec_schema rules;        /* what --schema holds each record to */
    rec_buf schema_text;
    rec_model model;
    rec_fills fills;
    rec_splits splits;
    rec_rows_options rows; /* what all inputs share */
    bool embeds;           /* rows name files */
    rec_source_inputs inputs;
    rec_halves *halves;    /* gets the members of archives while samples are checked; or NULL */
    const rec_gap *sought; /* while the row with that gap is looked for; or NULL */
} rec_write_settings;

/* Set `context` and `options` first. Fills in all but the inputs. Free it whatever the result. */
REC_MUST rec_status rec_write_settings_read(rec_write_settings *self, rec_error *err);
/* Works out again what follows from the declared types. */
REC_MUST rec_status rec_write_settings_refresh(rec_write_settings *self, rec_error *err);
void rec_write_settings_free(rec_write_settings *self);

REC_MUST rec_status rec_source_inputs_find(rec_write_settings *settings, rec_error *err);
/* Folders named `train` and `test` must not become one split unasked. */
REC_MUST rec_status rec_refuse_hidden_split(const char *member, int label_level, rec_error *err);

#endif
