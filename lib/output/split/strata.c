#include "output/split/strata.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/names.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

/*
 * Each group that is placed first takes a row of a table. One that spans classes must be. Of the
 * others, those past this many go by the cuts, as single records do.
 */
#define MOST_GROUPS_OF_ONE_CLASS 32768
#define NAME_BYTES 80 /* of a class, in rec_names */
#define CLASSES_PER_CHARGE 256
/* Small enough to settle only ties between splits. */
#define TIE_WEIGHT 1e-9

/* The records that one class has in one group. Members are in the order by which the sorter goes.
 */
typedef struct {
    uint64_t rank; /* lower for a larger group */
    uint64_t place, class_number, count;
} member;

typedef struct {
    uint64_t quota, held;
} share;

typedef struct {
    uint64_t total, late; /* records; and of those, the ones that go by the cuts */
    uint64_t passed;      /* of the late ones */
    size_t split;         /* that the next of them may go to */
    uint64_t *cuts;       /* its row of the table */
    share *shares;
} stratum;

typedef struct {
    const rec_splits *splits;
    size_t split_count;
    rec_names classes; /* numbers their hashes */
    stratum *strata;
    rec_charge charge;
    rec_sorter *early, *late;
    uint64_t early_groups_of_one_class;
    uint64_t placed[REC_MAX_SPLITS]; /* records of early groups */
    rec_buf group;                   /* the members of the one at hand */
} deciding;

static member *members_of(const deciding *self, size_t *count)
{
    *count = self->group.size / sizeof(member);
    return (member *)self->group.data;
}

static rec_status number_class(deciding *self, uint64_t hash, uint64_t *number, rec_error *err)
{
    size_t known = self->classes.count;
    *number = rec_names_add(&self->classes, rec_view_of(&hash, sizeof hash));
    if (*number < known)
        return REC_OK;
    stratum *added = REC_APPEND(self->strata, known);
    added->shares = rec_alloc(self->split_count, sizeof *added->shares);
    added->cuts = rec_alloc(self->split_count, sizeof *added->cuts);
    memset(added->cuts, 0xff, self->split_count * sizeof *added->cuts);
    added->cuts[0] = hash;
    size_t class_bytes = NAME_BYTES + 2 * (sizeof(stratum) + sizeof(member)) +
                         (self->split_count + 1) * (sizeof(share) + sizeof(uint64_t));
    if (*number % CLASSES_PER_CHARGE != 0)
        return REC_OK;
    if (rec_charge_table(&self->charge, (known + CLASSES_PER_CHARGE) * class_bytes,
                         "--stratify with this many classes", err) == REC_OK)
        return REC_OK;
    *err->hint = 0;
    return rec_hint(err, "name a key with few values, such as a label; or raise --memory by far "
                         "more, since not all classes were seen yet");
}

/* Sends the group at hand to one of the two sorters. */
static rec_status sort_group(deciding *self, rec_error *err)
{
    size_t count;
    member *members = members_of(self, &count);
    uint64_t records = 0;
    for (size_t i = 0; i < count; i++) {
        records += members[i].count;
        self->strata[members[i].class_number].total += members[i].count;
    }
    self->group.size = 0;
    bool early =
        count > 1 || (records > 1 && self->early_groups_of_one_class++ < MOST_GROUPS_OF_ONE_CLASS);
    /* Groups of about one size come in the order of their places, so that the seed matters. */
    for (size_t i = 0; early && i < count; i++)
        members[i].rank = (uint64_t)__builtin_clzll(records);
    if (!early)
        self->strata[members->class_number].late += records;
    return rec_sorter_add(early ? self->early : self->late, members, count, err);
}

static rec_status form_groups(deciding *self, rec_sorter *records, rec_error *err)
{
    rec_stratum_item last = {0};
    for (;;) {
        const void *item;
        REC_TRY(rec_sorter_next(records, &item, err));
        const rec_stratum_item *next = item;
        if (self->group.size > 0 && (!next || next->place != last.place))
            REC_TRY(sort_group(self, err));
        if (!next)
            return rec_cancel_check(err);
        if (self->group.size == 0 || next->class_hash != last.class_hash) {
            member added = {.place = next->place};
            REC_TRY(number_class(self, next->class_hash, &added.class_number, err));
            rec_buf_add(&self->group, &added, sizeof added);
        }
        size_t count;
        member *members = members_of(self, &count);
        members[count - 1].count++;
        last = *next;
    }
}

/*
 * Each quota is its share rounded down or up. `owed` is what rounding has cost each split so far,
 * in units of a share, so that many small classes do not all favour one split.
 */
static void set_quotas(const deciding *self, stratum *it, __int128 *owed)
{
    const rec_splits *splits = self->splits;
    bool may_round_up[REC_MAX_SPLITS];
    uint64_t left = it->total;
    for (size_t split = 0; split < self->split_count; split++) {
        unsigned __int128 exact = (unsigned __int128)it->total * splits->units[split];
        it->shares[split].quota = (uint64_t)(exact / splits->total_units);
        may_round_up[split] = exact % splits->total_units != 0;
        owed[split] += (uint64_t)(exact % splits->total_units);
        left -= it->shares[split].quota;
    }
    for (; left > 0; left--) {
        size_t best = SIZE_MAX;
        for (size_t split = 0; split < self->split_count; split++)
            if (may_round_up[split] && (best == SIZE_MAX || owed[split] > owed[best]))
                best = split;
        if (best == SIZE_MAX)
            break;
        it->shares[best].quota++;
        may_round_up[best] = false;
        owed[best] -= splits->total_units;
    }
}

static uint64_t room_in(const share *it)
{
    return it->quota - REC_MIN(it->held, it->quota);
}

/* The split whose quotas the group at hand passes least, and of those the least full. */
static size_t choose_split(const deciding *self)
{
    size_t count, best = 0;
    const member *members = members_of(self, &count);
    double least_excess = INFINITY, least_fill = INFINITY;
    for (size_t split = 0; split < self->split_count; split++) {
        double excess = 0,
               fill = TIE_WEIGHT * (double)self->placed[split] / (double)self->splits->units[split];
        for (const member *it = members; it < members + count; it++) {
            const stratum *of = &self->strata[it->class_number];
            const share *has = &of->shares[split];
            excess += (double)(it->count - REC_MIN(it->count, room_in(has)));
            fill += (double)it->count / (double)of->total * (double)(2 * has->held + it->count) /
                    (double)(2 * has->quota + 1);
        }
        if (excess < least_excess || (excess == least_excess && fill < least_fill)) {
            least_excess = excess;
            least_fill = fill;
            best = split;
        }
    }
    return best;
}

static rec_status place_group(deciding *self, rec_split_table *groups, rec_error *err)
{
    size_t count, split = choose_split(self);
    const member *members = members_of(self, &count);
    for (const member *it = members; it < members + count; it++) {
        self->strata[it->class_number].shares[split].held += it->count;
        self->placed[split] += it->count;
    }
    self->group.size = 0;
    return rec_split_table_add(groups, (uint64_t[]){members->place, split}, err);
}

static rec_status place_early(deciding *self, rec_split_table *groups, rec_error *err)
{
    for (uint64_t place = 0;;) {
        const void *item;
        REC_TRY(rec_sorter_next(self->early, &item, err));
        const member *next = item;
        if (self->group.size > 0 && (!next || next->place != place))
            REC_TRY(place_group(self, groups, err));
        if (!next)
            return rec_cancel_check(err);
        rec_buf_add(&self->group, next, sizeof *next);
        place = next->place;
    }
}

/* Makes each quota the count of late records up to the end of its split. They share the room. */
static void share_out_room(const deciding *self, stratum *it)
{
    uint64_t room = 0, so_far = 0;
    for (size_t split = 0; split < self->split_count; split++)
        room += room_in(&it->shares[split]);
    for (size_t split = 0; split < self->split_count && room > 0; split++) {
        so_far += room_in(&it->shares[split]);
        it->shares[split].quota = (uint64_t)((unsigned __int128)it->late * so_far / room);
    }
}

static rec_status find_cuts(deciding *self, rec_error *err)
{
    for (;;) {
        const void *item;
        REC_TRY(rec_sorter_next(self->late, &item, err));
        const member *next = item;
        if (!next)
            return rec_cancel_check(err);
        assert(self->strata && next->class_number < self->classes.count);
        stratum *it = &self->strata[next->class_number];
        while (it->split + 1 < self->split_count &&
               it->passed + next->count / 2 >= it->shares[it->split].quota)
            it->cuts[++it->split] = next->place;
        it->passed += next->count;
    }
}

static rec_status decide(deciding *self, rec_sorter *records, rec_split_table *groups,
                         rec_split_table *cuts, rec_error *err)
{
    __int128 owed[REC_MAX_SPLITS] = {0};
    REC_TRY(form_groups(self, records, err));
    for (size_t i = 0; i < self->classes.count; i++)
        set_quotas(self, &self->strata[i], owed);
    REC_TRY(place_early(self, groups, err));
    for (size_t i = 0; i < self->classes.count; i++)
        share_out_room(self, &self->strata[i]);
    REC_TRY(find_cuts(self, err));
    for (size_t i = 0; i < self->classes.count; i++)
        REC_TRY(rec_split_table_add(cuts, self->strata[i].cuts, err));
    return REC_OK;
}

rec_status rec_strata_decide(const rec_splits *splits, rec_sorter *records,
                             const rec_sorter_options *spill, rec_split_table *groups,
                             rec_split_table *cuts, rec_error *err)
{
    rec_sorter_options options = *spill;
    options.item_bytes = sizeof(member);
    deciding self = {splits, splits->names.count, .early = rec_sorter_new(&options),
                     .late = rec_sorter_new(&options)};
    rec_status status = decide(&self, records, groups, cuts, err);
    for (size_t i = 0; i < self.classes.count; i++) {
        free(self.strata[i].shares);
        free(self.strata[i].cuts);
    }
    free(self.strata);
    rec_names_free(&self.classes);
    rec_charge_free(&self.charge);
    rec_sorter_free(self.early);
    rec_sorter_free(self.late);
    rec_buf_free(&self.group);
    return status;
}
