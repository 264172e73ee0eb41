/*
 * The keys that rec-cat prints by their type, not as the bytes that are stored: packed numbers and
 * JSON. Only a manifest says which they are.
 */
#ifndef REC_TOOLS_CAT_TYPES_H
#define REC_TOOLS_CAT_TYPES_H

#include "dataset/dataset.h"
#include "example/schema.h"

typedef struct rec_cat_types rec_cat_types;

/* Free *types on failure too. */
REC_MUST rec_status rec_cat_types_read(rec_store *store, const rec_datasets *datasets,
                                       rec_cat_types **types, rec_error *err);
/* For the file with this index among those of all the datasets; NULL if it has no such key. */
const rec_schema *rec_cat_types_of(const rec_cat_types *types, size_t file);
void rec_cat_types_free(rec_cat_types *types);

#endif
