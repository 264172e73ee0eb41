#include "output/split/groups.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "output/split/strata.h"
#include "stream/walk.h"

#define LEAST_SORTER_BYTES (512 * REC_KIB)
#define ITEMS_AT_ONCE 256

/* One record, as the sorter holds it while equal ones are sought. */
typedef struct {
    uint64_t identity, piece_and_split;
} twin;

typedef struct {
    const rec_split_groups *groups;
    rec_feed *feed;
    const rec_feed_request *request;
    rec_sorter *records;
} finding;

static rec_split_table table_of_groups(void)
{
    return (rec_split_table){.columns = 2, .what = "keeping this many groups in their splits"};
}

static rec_split_table table_of_cuts(const rec_split_groups *self)
{
    return (rec_split_table){.columns = self->splits->names.count,
                             .what = "--stratify with this many classes"};
}

static rec_status sort_batch(void *context, size_t piece, rec_feed_batch *batch, rec_error *err)
{
    const finding *self = context;
    const rec_split_groups *groups = self->groups;
    union {
        rec_stratum_item of_class;
        twin of_identity;
    } items[ITEMS_AT_ONCE];
    for (size_t i = 0, count = 0; i < batch->batch.count; i++) {
        uint64_t place = rec_split_place(batch->hashes[i], groups->salt);
        if (groups->stratifies)
            items[count++].of_class = (rec_stratum_item){place, batch->tags[i]};
        else
            items[count++].of_identity = (twin){
                batch->tags[i], (uint64_t)piece << 8 | rec_splits_pick(groups->splits, place)};
        if (count < ITEMS_AT_ONCE && i + 1 < batch->batch.count)
            continue;
        REC_TRY(rec_sorter_add(self->records, items, count, err));
        count = 0;
    }
    return REC_OK;
}

static rec_status sort_piece(void *context, size_t piece, unsigned worker, rec_error *err)
{
    (void)worker;
    const finding *self = context;
    rec_feed_request request = *self->request;
    request.piece = piece;
    request.wants_tags = true;
    return rec_feed_read(self->feed, &request, sort_batch, context, err);
}

/* Lists the identities whose records would land in more than one split. */
static rec_status find_parted_twins(rec_sorter *records, rec_split_table *groups, rec_error *err)
{
    twin first = {0};
    for (bool any = false, listed = false;; any = true) {
        const void *item;
        REC_TRY(rec_sorter_next(records, &item, err));
        const twin *next = item;
        if (!next)
            return rec_cancel_check(err);
        uint8_t split = (uint8_t)first.piece_and_split;
        if (!any || next->identity != first.identity) {
            first = *next;
            listed = false;
        } else if (!listed && (uint8_t)next->piece_and_split != split) {
            REC_TRY(rec_split_table_add(groups, (uint64_t[]){first.identity, split}, err));
            listed = true;
        }
    }
}

rec_status rec_split_groups_find(const rec_split_groups *self, const rec_context *context,
                                 rec_feed *feed, const rec_feed_request *request, unsigned workers,
                                 json_object *result, rec_error *err)
{
    _Static_assert(sizeof(twin) == sizeof(rec_stratum_item), "one sorter takes either");
    rec_sorter_options spill = {sizeof(twin), LEAST_SORTER_BYTES, self->temp, context->output};
    rec_split_table groups = table_of_groups(), cuts = table_of_cuts(self);
    finding pass = {self, feed, request, rec_sorter_new(&spill)};
    rec_status status = rec_parallel_for(feed->piece_count, workers, sort_piece, &pass, err);
    if (status == REC_OK && self->stratifies)
        status = rec_strata_decide(self->splits, pass.records, &spill, &groups, &cuts, err);
    else if (status == REC_OK)
        status = find_parted_twins(pass.records, &groups, err);
    rec_sorter_free(pass.records);
    if (status == REC_OK) {
        rec_split_table_save(&groups, result, "groups");
        rec_split_table_save(&cuts, result, "cuts");
    }
    rec_split_table_free(&groups);
    rec_split_table_free(&cuts);
    return status;
}

rec_status rec_split_groups_load(rec_split_groups *self, json_object *result, bool *sound,
                                 rec_error *err)
{
    rec_split_groups_free(self);
    self->groups = table_of_groups();
    self->cuts = table_of_cuts(self);
    REC_TRY(rec_split_table_load(&self->groups, result, "groups", sound, err));
    const uint64_t *cells = (const void *)self->groups.rows.data;
    for (size_t i = 1; *sound && i < self->groups.rows.size / sizeof *cells; i += 2)
        *sound = cells[i] < self->splits->names.count;
    return *sound ? rec_split_table_load(&self->cuts, result, "cuts", sound, err) : REC_OK;
}

bool rec_split_groups_need_tags(const rec_split_groups *self)
{
    return self->stratifies || self->groups.rows.size > 0;
}

bool rec_split_groups_pick(const rec_split_groups *self, uint64_t hash, uint64_t tag,
                           uint8_t *split)
{
    uint64_t place = rec_split_place(hash, self->salt);
    const uint64_t *group = rec_split_table_find(&self->groups, self->stratifies ? place : tag);
    if (group || !self->stratifies) {
        *split = group ? (uint8_t)*group : rec_splits_pick(self->splits, place);
        return true;
    }
    const uint64_t *cuts = rec_split_table_find(&self->cuts, tag);
    for (*split = 0; cuts && *split + 1U < self->splits->names.count && place >= cuts[*split];)
        ++*split;
    return cuts != NULL;
}

void rec_split_groups_free(rec_split_groups *self)
{
    rec_split_table_free(&self->groups);
    rec_split_table_free(&self->cuts);
}
