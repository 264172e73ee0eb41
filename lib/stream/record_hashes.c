#include "stream/record_hashes.h"

#include "base/alloc.h"
#include "stream/split_hash.h"

#include <inttypes.h>
#include <stdlib.h>

struct rec_record_hashes {
    const rec_feed *feed;
    const rec_split_options *options;
    size_t piece;
    bool wants_tags;
    rec_split_hasher *hasher;
    rec_buf hashes, tags;
    rec_charge charge;
};

static const rec_feature_spec *find_spec(void *meaning, rec_view key)
{
    return rec_meaning_find(meaning, key);
}

rec_record_hashes *rec_record_hashes_new(rec_feed *feed, const rec_split_options *options,
                                         const rec_feed_request *request)
{
    rec_value_reader reader = {.find = find_spec, .context = &feed->meaning};
    rec_record_hashes *self = rec_alloc(1, sizeof *self);
    *self = (rec_record_hashes){feed, options, request->piece, request->wants_tags,
                                .hasher = rec_split_hasher_new(&feed->lineage, reader, false)};
    return self;
}

/* `tag` is NULL if none is wanted. */
static rec_status hash_record(rec_record_hashes *self, rec_view payload, rec_view stored,
                              uint64_t *hash, uint64_t *tag, rec_error *err)
{
    const rec_split_options *options = self->options;
    bool by_payload = false;
    rec_split_hasher_load(self->hasher, payload);
    if (options->key) {
        REC_TRY(rec_split_hash_key(self->hasher, options->key, hash, err));
    } else if (!rec_split_hash_files(self->hasher, hash)) {
        by_payload = !options->stratify;
        *hash = by_payload ? rec_split_hash(stored) : rec_split_hash_row(self->hasher);
    }
    if (tag && options->stratify)
        return rec_split_hash_key(self->hasher, options->stratify, tag, err);
    if (tag)
        *tag = by_payload ? rec_split_hash_row(self->hasher) : *hash;
    return REC_OK;
}

rec_status rec_record_hashes_add(rec_record_hashes *self, rec_feed_batch *batch, rec_error *err)
{
    size_t bytes = batch->batch.count * sizeof(uint64_t);
    if (bytes << self->wants_tags > self->charge.bytes)
        rec_charge_buffer(&self->charge, bytes << self->wants_tags);
    uint64_t *hashes = (void *)rec_buf_reserve(&self->hashes, bytes);
    uint64_t *tags = self->wants_tags ? (void *)rec_buf_reserve(&self->tags, bytes) : NULL;
    /* A stream allows no search for equal records, but renumbering has made their bytes equal. */
    rec_batch rest = batch->batch,
              stored = batch->unstaged.count > 0 && !self->feed->one_pass ? batch->unstaged : rest;
    rec_record record, as_stored;
    for (size_t i = 0; rec_batch_next(&rest, &record) && rec_batch_next(&stored, &as_stored); i++)
        if (hash_record(self, record.payload, as_stored.payload, &hashes[i], tags ? &tags[i] : NULL,
                        err) != REC_OK)
            return rec_error_prefix(err, "%s: record %" PRIu64 " at byte %" PRIu64,
                                    self->feed->pieces[self->piece].path, record.place.index,
                                    record.place.offset);
    batch->hashes = hashes;
    batch->tags = tags;
    return REC_OK;
}

void rec_record_hashes_free(rec_record_hashes *self)
{
    if (!self)
        return;
    rec_split_hasher_free(self->hasher);
    rec_buf_free(&self->hashes);
    rec_buf_free(&self->tags);
    rec_charge_free(&self->charge);
    free(self);
}
