/* What a dataset's keys mean, and the side files that say so. Feeds fill it for the publisher. */
#ifndef REC_DATASET_MEANING_H
#define REC_DATASET_MEANING_H

#include "dataset/dataset.h"
#include "example/schema.h"
#include "tfds/directory.h"

/* Starts zeroed, which says that nothing is known. */
typedef struct {
    /* The TFDS directory that the records come from, whose files go along whole. */
    rec_tfds_directory tfds;
    /* Types, shapes and class names. A ragged list is one key with several variable lengths. */
    rec_schema schema;
    /*
     * Only label files were found, so the schema has just those. The records may lack such a key,
     * or spell a `-` in it as `/`: look keys up with rec_meaning_find.
     */
    bool only_classes;
    /* A features.json that the schema cannot stand in for, to be written as it is; or empty. */
    rec_buf tfds_features;
    const char *input_key, *target_key; /* the pair for supervised learning, or NULL */
    rec_strings texts;                  /* owns that pair, unless it is borrowed */
    rec_charge charge;
} rec_meaning;

static inline bool rec_meaning_is_known(const rec_meaning *meaning)
{
    return meaning->schema.keys.count > 0 || meaning->tfds_features.size > 0;
}

/* Whether records would be misread without it, as class numbers would. It may be NULL. */
bool rec_meaning_needs_record(const rec_meaning *meaning);
/* What is known of a key of the records, or NULL. */
const rec_feature_spec *rec_meaning_find(const rec_meaning *meaning, rec_view key);

/*
 * Fills a zeroed meaning, but for `tfds`, from the first that there is of: the dataset's manifest,
 * the features and label files of its TFDS directory, and the label files beside it. It does not
 * check the side files; see dataset/side_files.h. Free it after a failure too.
 */
REC_MUST rec_status rec_meaning_of_dataset(rec_store *store, const rec_dataset *dataset,
                                           rec_meaning *meaning, rec_error *err);
/* Whether that comes from its manifest, and so from no side file. */
bool rec_meaning_is_recorded(const rec_dataset *dataset);
/* Datasets for which this text is equal have one meaning, so it need be read once. Free it. */
char *rec_meaning_source(const rec_dataset *dataset);

/* Appends the "meaning" of a manifest; nothing if nothing is known. Equal meanings give one text.
 */
void rec_meaning_format(const rec_meaning *meaning, rec_buf *text);
/* The hash of that text, on which a job's result depends. */
rec_short_text rec_meaning_fingerprint(const rec_meaning *meaning);
/* Reads the text into a zeroed meaning. Free it after a failure too. */
REC_MUST rec_status rec_meaning_parse(rec_view text, rec_meaning *meaning, rec_error *err);
/* Fills a zeroed meaning with all but `tfds`. Free it after a failure too. */
REC_MUST rec_status rec_meaning_copy(rec_meaning *to, const rec_meaning *from, rec_error *err);
/* Reads that of the manifest at `path` into a zeroed meaning. Free it after a failure too. */
REC_MUST rec_status rec_meaning_of_manifest(rec_store *store, const char *path,
                                            const rec_manifest *manifest, rec_meaning *meaning,
                                            rec_error *err);

void rec_meaning_free(rec_meaning *meaning);

#endif
