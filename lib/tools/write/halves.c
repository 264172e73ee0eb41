#include "tools/write/halves.h"

#include "base/checksum.h"
#include "ingest/archive/names.h"
#include "sort/sorter.h"

#include <stdio.h>
#include <stdlib.h>

#define MEMBER_BITS 64

typedef struct {
    uint64_t hash;    /* of the key and the split */
    uint64_t tail[6]; /* the end of the key, as text */
    uint64_t piece;
    uint64_t members; /* a bit for each extension */
} sample;

struct rec_halves {
    const rec_write_settings *settings;
    rec_sorter *sorter;
    uint64_t extensions[MEMBER_BITS]; /* their hashes, by bit */
    size_t extension_count;
    rec_buf first; /* member of the sample at hand */
    sample current;
};

rec_halves *rec_halves_new(const rec_write_settings *settings)
{
    rec_halves *self = rec_alloc(1, sizeof *self);
    self->settings = settings;
    self->sorter = rec_sorter_new(&(rec_sorter_options){.item_bytes = sizeof(sample),
                                                        .least_bytes = REC_MIB,
                                                        .temp = settings->options->temp,
                                                        .store = settings->context->output});
    return self;
}

void rec_halves_free(rec_halves *self)
{
    if (!self)
        return;
    rec_sorter_free(self->sorter);
    rec_buf_free(&self->first);
    free(self);
}

static uint64_t bit_of(rec_halves *self, const char *extension)
{
    uint64_t hash = rec_hash64(rec_view_text(extension), 0);
    size_t bit = 0;
    while (bit < self->extension_count && self->extensions[bit] != hash)
        bit++;
    if (bit == self->extension_count && bit < MEMBER_BITS)
        self->extensions[self->extension_count++] = hash;
    return (uint64_t)1 << (bit < MEMBER_BITS ? bit : hash % MEMBER_BITS);
}

static void begin_sample(rec_halves *self, size_t piece, const char *name, size_t key_size)
{
    sample *it = &self->current;
    uint8_t split = self->settings->inputs.items[piece].split;
    size_t from = key_size - REC_MIN(key_size, sizeof it->tail - sizeof "...");
    *it = (sample){.hash = rec_hash64(rec_view_of(name, key_size), split), .piece = piece};
    while (from > 0 && from < key_size && (name[from] & 0xc0) == 0x80)
        from++;
    snprintf((char *)it->tail, sizeof it->tail, "%s%.*s", from > 0 ? "..." : "",
             (int)(key_size - from), name + from);
    self->first.size = 0;
    rec_buf_add_text(&self->first, name);
}

rec_status rec_halves_add(rec_halves *self, size_t piece, const char *name, rec_error *err)
{
    unsigned traits = self->settings->inputs.items[piece].format->traits;
    if (self->current.members != 0 &&
        (!name || !rec_in_one_sample(rec_buf_text(&self->first), name, traits))) {
        REC_TRY(rec_sorter_add(self->sorter, &self->current, 1, err));
        self->current.members = 0;
    }
    if (!name)
        return REC_OK;
    size_t key_size = rec_sample_key_size(name, traits);
    if (self->current.members == 0)
        begin_sample(self, piece, name, key_size);
    self->current.members |= bit_of(self, name + key_size);
    return REC_OK;
}

static bool are_halves(const sample *a, const sample *b)
{
    if (a->hash != b->hash || memcmp(a->tail, b->tail, sizeof a->tail) != 0)
        return false;
    return a->piece == b->piece ? a->members != b->members : (a->members & b->members) == 0;
}

static rec_status refuse(const rec_halves *self, const sample *a, const sample *b, rec_error *err)
{
    char *const *names = self->settings->inputs.names.items;
    if (a->piece == b->piece)
        rec_error_set(err, REC_BAD_DATA,
                      "%s: the key \"%s\" comes again after other keys, so its sample is in parts",
                      names[a->piece], (const char *)a->tail);
    else
        rec_error_set(err, REC_BAD_DATA,
                      "%s: the key \"%s\" comes again in \"%s\", so its sample is in parts",
                      names[a->piece], (const char *)a->tail, names[b->piece]);
    return rec_hint(err, "unpack the files into one folder and name that; or make neighbours of a "
                         "sample's members, as tar --sort=name does");
}

rec_status rec_halves_refuse(rec_halves *self, rec_error *err)
{
    for (sample previous = {0};;) {
        const void *item;
        REC_TRY(rec_sorter_next(self->sorter, &item, err));
        if (!item)
            return REC_OK;
        if (are_halves(&previous, item))
            return refuse(self, &previous, item, err);
        previous = *(const sample *)item;
    }
}
