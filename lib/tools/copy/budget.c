#include "tools/copy/budget.h"

#include "base/alloc.h"

/* What checking one file takes: a decoder, and records that straddle two reads. */
#define CHECK_BYTES REC_MIB
/* The size of request that the estimate assumes. */
#define TYPICAL_PART_BYTES (8 * REC_MIB)

static rec_status take_stock(rec_copy_budget *self, const rec_context *context,
                             const rec_copy_layout *layout, rec_error *err)
{
    REC_TRY(rec_store_get_traits(context->output, layout->root, &self->to, err));
    for (size_t i = 0; i < layout->count; i++) {
        const rec_input *file = &layout->items[i].from;
        rec_store_traits traits;
        REC_TRY(rec_store_get_traits(context->input, file->path, &traits, err));
        if (i == 0 || traits.streams > self->from.streams)
            self->from = traits;
        bool known = self->total_bytes != REC_UNKNOWN && file->info.size != REC_UNKNOWN;
        self->total_bytes = known ? self->total_bytes + file->info.size : REC_UNKNOWN;
    }
    return REC_OK;
}

/* Many small files need many workers; a few large ones need the memory for parts in flight. */
static void share_memory(rec_copy_budget *self, rec_context context, const rec_copy_layout *layout)
{
    size_t files = 0;
    uint64_t largest = 0, small_bytes = 0;
    for (size_t i = 0; i < layout->count; i++) {
        uint64_t size = layout->items[i].from.info.size;
        files += !layout->items[i].is_manifest;
        largest = REC_MAX(largest, size);
        small_bytes += size < self->to.min_sink_bytes ? size + 1 : 0;
    }
    if (!self->to.has_directories)
        self->hold_bytes = (size_t)REC_MIN(small_bytes, context.memory_bytes / 3 * 2);
    context.memory_bytes -= self->hold_bytes;
    size_t least_sink = rec_least_sink_bytes(&self->to, largest);
    size_t least =
        (size_t)(REC_MIN(self->from.min_source_bytes, largest) + REC_MIN(least_sink, largest));
    unsigned streams = REC_MAX(self->from.streams, self->to.streams);
    self->workers = rec_context_workers(&context, streams, least + CHECK_BYTES);
    self->workers = (unsigned)REC_MIN(self->workers, files);
    if (self->workers == 0)
        return;
    size_t share = REC_MAX(context.memory_bytes / self->workers, CHECK_BYTES) - CHECK_BYTES;
    size_t spare = REC_MAX(share, least) - least;
    unsigned takers = REC_MAX((self->from.streams > 0) + (self->to.streams > 0), 1);
    self->source_bytes = self->from.min_source_bytes + (self->from.streams ? spare / takers : 0);
    self->sink_bytes = least_sink + spare / takers;
}

rec_status rec_copy_budget_make(const rec_context *context, const rec_copy_layout *layout,
                                rec_copy_budget *budget, rec_error *err)
{
    *budget = (rec_copy_budget){0};
    REC_TRY(take_stock(budget, context, layout, err));
    share_memory(budget, *context, layout);
    return REC_OK;
}

rec_estimate rec_copy_estimate(const rec_copy_budget *budget, const rec_context *context,
                               const rec_copy_layout *layout, unsigned requests_per_file,
                               bool no_verify)
{
    size_t per_worker = CHECK_BYTES + (budget->from.streams ? budget->source_bytes : CHECK_BYTES) +
                        (budget->to.streams ? budget->sink_bytes : CHECK_BYTES);
    rec_estimate sum = {.memory_bytes = REC_MIN(budget->workers * per_worker + budget->hold_bytes,
                                                context->memory_bytes),
                        .approximate = budget->from.streams + budget->to.streams > 0};
    for (size_t i = 0; i < layout->count; i++) {
        const rec_copy_item *item = &layout->items[i];
        sum.approximate |= item->state == REC_TARGET_SAME;
        if (item->state == REC_TARGET_SAME || item->is_manifest)
            continue;
        sum.shards++;
        if (item->from.expected && sum.records != REC_UNKNOWN)
            sum.records += item->from.expected->tally.records;
        else if (item->check != REC_CHECK_NOTHING || no_verify)
            sum.records = REC_UNKNOWN;
        uint64_t parts = item->from.info.size / TYPICAL_PART_BYTES + 1;
        sum.requests += (budget->from.streams ? parts : 0) +
                        (budget->to.streams ? parts + requests_per_file : 0);
    }
    sum.bytes = rec_copy_bytes_in_state(layout, REC_TARGET_FREE);
    if (budget->total_bytes == REC_UNKNOWN)
        sum.bytes = sum.requests = REC_UNKNOWN;
    return sum;
}
