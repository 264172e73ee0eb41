#include "output/split/hash_sample.h"

#include "base/alloc.h"
#include "base/split.h"
#include "json/numbers.h"

#include <math.h>
#include <stdlib.h>

#define LEAST_SLOTS 64
#define MAX_LEVEL 63

/* The choice must say nothing of where a hash lies in its range, so it goes by other bits. */
static bool is_kept(uint64_t hash, unsigned level)
{
    return hash != 0 && (rec_mix64(hash) & ((UINT64_C(1) << level) - 1)) == 0;
}

static void insert(rec_hash_sample *self, uint64_t hash)
{
    size_t slot = (size_t)hash & (self->slot_count - 1);
    while (self->slots[slot] != 0 && self->slots[slot] != hash)
        slot = (slot + 1) & (self->slot_count - 1);
    self->count += self->slots[slot] == 0;
    self->slots[slot] = hash;
}

static void rebuild(rec_hash_sample *self, unsigned level, size_t slot_count)
{
    rec_hash_sample old = *self;
    rec_charge_buffer(&self->charge, slot_count * sizeof *self->slots);
    self->slots = rec_alloc(slot_count, sizeof *self->slots);
    self->slot_count = slot_count;
    self->level = level;
    self->count = 0;
    for (size_t i = 0; old.slots && i < old.slot_count; i++)
        if (is_kept(old.slots[i], level))
            insert(self, old.slots[i]);
    free(old.slots);
}

void rec_hash_sample_add(rec_hash_sample *self, const uint64_t *hashes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_kept(hashes[i], self->level))
            continue;
        if (2 * self->count > self->slot_count || !self->slots)
            rebuild(self, self->level, REC_MAX(2 * self->slot_count, LEAST_SLOTS));
        insert(self, hashes[i]);
        while (self->count > self->most && self->level < MAX_LEVEL)
            rebuild(self, self->level + 1, self->slot_count);
    }
}

json_object *rec_hash_sample_to_json(const rec_hash_sample *self)
{
    json_object *json = rec_json_object();
    rec_buf numbers = {0};
    for (size_t i = 0; i < self->slot_count; i++)
        if (self->slots[i] != 0)
            rec_numbers_add(&numbers, self->slots[i]);
    rec_json_set_count(json, "level", self->level);
    rec_numbers_save(&numbers, json, "hashes");
    return json;
}

bool rec_hash_sample_merge_json(rec_hash_sample *self, json_object *json)
{
    rec_buf numbers = {0};
    uint64_t level;
    bool sound = rec_json_count(json, "level", &level) && level <= MAX_LEVEL &&
                 rec_numbers_load(json, "hashes", 1, &numbers);
    if (sound && level > self->level)
        rebuild(self, (unsigned)level, REC_MAX(self->slot_count, LEAST_SLOTS));
    for (size_t at = 0; sound && at < numbers.size; at += sizeof(uint64_t))
        rec_hash_sample_add(self, &(uint64_t){rec_load64(numbers.data + at)}, 1);
    rec_buf_free(&numbers);
    return sound;
}

static int compare_places(const void *first, const void *second)
{
    double a = *(const double *)first, b = *(const double *)second;
    return (a > b) - (a < b);
}

/*
 * Bounds the chance that `count` even draws from [0, 1) are as uneven as these, which are sorted.
 * One split leaves a gap, most often at an end. A split that was merged with other data leaves
 * none, but a step in the density, which the Dvoretzky-Kiefer-Wolfowitz inequality finds.
 */
static double chance_of(const double *places, size_t count)
{
    double draws = (double)count, inner_gap = 0, distance = 0;
    for (size_t i = 0; i < count; i++) {
        double below = (double)i / draws;
        inner_gap = fmax(inner_gap, i > 0 ? places[i] - places[i - 1] : 0);
        distance = fmax(distance, fmax(places[i] - below, below + 1 / draws - places[i]));
    }
    double end_gap = fmax(places[0], 1 - places[count - 1]);
    return fmin(fmin(pow(1 - end_gap, draws), draws * pow(1 - inner_gap, draws)),
                2 * exp(-2 * draws * distance * distance));
}

bool rec_hash_sample_is_uneven(const rec_hash_sample *self, uint64_t seed, uint64_t round,
                               double chance)
{
    if (self->count == 0)
        return false;
    double *places = rec_alloc(self->count, sizeof *places);
    uint64_t salt = rec_split_salt(seed, round);
    for (size_t i = 0, count = 0; i < self->slot_count; i++)
        if (self->slots[i] != 0)
            places[count++] = (double)rec_split_place(self->slots[i], salt) * 0x1p-64;
    qsort(places, self->count, sizeof *places, compare_places);
    bool uneven = chance_of(places, self->count) < chance;
    free(places);
    return uneven;
}

void rec_hash_sample_free(rec_hash_sample *self)
{
    free(self->slots);
    rec_charge_free(&self->charge);
    *self = (rec_hash_sample){.most = self->most};
}
