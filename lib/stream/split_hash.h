/*
 * The hash that decides a record's split. It is of the first of these that there is:
 *
 *   key      the text of its --split-key: bytes as they are, a class by its name, a whole number in
 *            decimal, another float as rec-cat prints it, and several joined by commas
 *   files    the bytes of the files that it holds (file_keys.h)
 *   row      the Example that it would be with plain values (plain_values.h), sorted keys, and no
 *            key that is empty. For most rows of integers and text, that is the very payload
 *
 * rec-shard takes the payload as it is stored in place of the row. No hash ever changes between
 * releases. One thread uses a hasher at a time.
 */
#ifndef REC_STREAM_SPLIT_HASH_H
#define REC_STREAM_SPLIT_HASH_H

#include "base/split.h"
#include "dataset/lineage.h"
#include "example/encode.h"
#include "stream/plain_values.h"

typedef struct rec_split_hasher rec_split_hasher;

/* Borrows the lineage. `is_own`: all payloads have sorted keys and the shortest encoding. */
rec_split_hasher *rec_split_hasher_new(const rec_lineage *lineage, rec_value_reader reader,
                                       bool is_own);
/* Takes the record that the calls below are about. It is borrowed until the next. */
void rec_split_hasher_load(rec_split_hasher *self, rec_view payload);
/* REC_BAD_DATA, with a message that names no place, if it is no Example or the key has no value. */
REC_MUST rec_status rec_split_hash_key(rec_split_hasher *self, const char *key, uint64_t *hash,
                                       rec_error *err);
/* False if it holds no files. */
bool rec_split_hash_files(rec_split_hasher *self, uint64_t *hash);
/* A payload that is no Example counts as its bytes. */
uint64_t rec_split_hash_row(rec_split_hasher *self);
/* Whether an own payload of these features is plain already, and so is its row's hash unparsed. */
bool rec_split_hasher_is_plain(rec_split_hasher *self, const rec_packed_feature *features,
                               size_t count);
void rec_split_hasher_free(rec_split_hasher *self);

#endif
