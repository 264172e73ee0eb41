#include "tools/write/halves.h"

#include "base/checksum.h"
#include "ingest/archive/names.h"
#include "sort/sorter.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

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
    rec_strings extensions; /* by bit */
    uint64_t media;         /* the bits of jpg, png and so on, which stand in for each other */
    bool joins_media;       /* unless a sample has two, such as an image and its mask */
    uint64_t split_members[UINT8_MAX + 1];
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
    rec_strings_free(&self->extensions);
    rec_buf_free(&self->first);
    free(self);
}

static uint64_t bit_of(rec_halves *self, const char *extension)
{
    rec_strings *known = &self->extensions;
    size_t bit = 0;
    while (bit < known->count && strcasecmp(known->items[bit], extension) != 0)
        bit++;
    if (bit == MEMBER_BITS)
        return (uint64_t)1 << rec_hash64(rec_view_text(extension), 0) % MEMBER_BITS;
    if (bit == known->count) {
        rec_strings_add(known, extension);
        for (char *at = known->items[bit]; *at; at++)
            *at = (char)tolower((uint8_t)*at);
        self->media |= (uint64_t)rec_is_media_name(rec_view_text(extension)) << bit;
    }
    return (uint64_t)1 << bit;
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
    self->current.members |= bit_of(self, name + key_size + 1);
    self->split_members[self->settings->inputs.items[piece].split] |= self->current.members;
    self->joins_media |= __builtin_popcountll(self->current.members & self->media) > 1;
    return REC_OK;
}

rec_status rec_halves_add_folder(rec_halves *self, size_t piece, rec_error *err)
{
    const rec_strings *names = &self->settings->inputs.items[piece].members;
    for (size_t i = 0; i < names->count; i++)
        REC_TRY(rec_halves_add(self, piece, names->items[i], err));
    return rec_halves_add(self, piece, NULL, err);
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
    return rec_hint(
        err, "unpack or move the files into one folder and name that; or make neighbours of a "
             "sample's members, as tar --sort=name does");
}

/* The kinds of member that a sample of one file lacks. None, if the user has provided for that. */
static uint64_t missing_members(const rec_halves *self, const sample *it)
{
    const rec_write_settings *settings = self->settings;
    const rec_source_input *input = &settings->inputs.items[it->piece];
    /* A lone file among pairs is a bad row, and a schema says itself what a sample needs. */
    if (__builtin_popcountll(it->members) > 1 || (input->format->traits & REC_FORMAT_PAIRS) ||
        settings->options->schema)
        return 0;
    uint64_t has = (it->members & self->media) && !self->joins_media ? self->media : it->members;
    uint64_t missing = self->split_members[input->split] & ~has;
    for (size_t bit = 0; bit < self->extensions.count; bit++)
        if ((missing >> bit & 1) &&
            rec_fills_find(&settings->fills, rec_view_text(self->extensions.items[bit])))
            return 0;
    return missing;
}

static rec_status refuse_lone(const rec_halves *self, const sample *lone, rec_error *err)
{
    const char *missing = self->extensions.items[__builtin_ctzll(missing_members(self, lone))];
    char *fill = rec_option_text("--fill", rec_view_text(missing), "VALUE");
    rec_error_set(err, REC_BAD_DATA,
                  "%s: the sample \"%s\" has only its \"%s\", though others have \"%s\", so it may "
                  "be half of one",
                  self->settings->inputs.names.items[lone->piece], (const char *)lone->tail,
                  self->extensions.items[__builtin_ctzll(lone->members)], missing);
    rec_hint(
        err,
        "a sample's files need the same folder and name; to keep such samples, pass %s; to leave "
        "them out, pass --from pairs " REC_HINT_REJECTS,
        fill);
    free(fill);
    return REC_BAD_DATA;
}

rec_status rec_halves_refuse(rec_halves *self, rec_error *err)
{
    for (sample previous = {0}, lone = {0};;) {
        const void *item;
        REC_TRY(rec_sorter_next(self->sorter, &item, err));
        if (!item)
            return lone.members ? refuse_lone(self, &lone, err) : REC_OK;
        if (are_halves(&previous, item))
            return refuse(self, &previous, item, err);
        previous = *(const sample *)item;
        if (!lone.members && missing_members(self, &previous))
            lone = previous;
    }
}
