#include "tools/repair/repair.h"

#include "base/alloc.h"
#include "base/loss.h"
#include "base/parallel.h"
#include "output/publish.h"
#include "store/path.h"
#include "store/stdout.h"
#include "tools/repair/shape.h"

#include <inttypes.h>
#include <stdlib.h>

/* What a worker always holds: a scan's buffers. */
#define SCAN_BYTES REC_MIB
/* What it may need as well: a damaged record, then a decoder and a request for each copy. */
#define DAMAGE_BYTES (11 * REC_MIB)
#define COPY_BYTES (4 * REC_MIB)

typedef struct {
    const rec_context *context;
    const rec_repair_options *options;
    rec_repair_report *report;
    rec_repair_shape shape;
    rec_txn *txn; /* NULL for standard output */
    rec_publication dataset;
    rec_loss_limit allowed;
    unsigned workers;
    rec_charge charge;
    size_t stream_bytes; /* for each worker's source, and for its sink */
} repairer;

/* Before each phase, since the notes on damage take what the first leaves free. */
static rec_status share_memory(repairer *self, rec_error *err)
{
    const rec_context *context = self->context;
    rec_charge_free(&self->charge);
    const rec_shard_plan *first = self->shape.plans;
    rec_store_traits from, to = {0};
    REC_TRY(rec_store_get_traits(context->input, first->copies->path, &from, err));
    if (self->txn)
        to = rec_txn_area(self->txn)->traits;
    rec_codec codec = first->has_codec ? first->codec : (rec_codec){REC_ZSTD, 0};
    size_t fixed = SCAN_BYTES + DAMAGE_BYTES + COPY_BYTES * self->options->others.count +
                   rec_encoder_memory(codec, 1);
    unsigned workers = rec_context_workers(context, REC_MAX(from.streams, to.streams),
                                           fixed + from.min_source_bytes + to.min_sink_bytes);
    self->workers = (unsigned)REC_MIN(workers, self->shape.count);
    self->stream_bytes = (REC_MAX(rec_budget_left() / self->workers, fixed) - fixed) / 2;
    rec_charge_buffer(&self->charge, self->workers * SCAN_BYTES);
    return REC_OK;
}

/* A set is one output, and any other file is its own. */
static void add_outputs(repairer *self, const rec_repair_group *group)
{
    const rec_repair_shape *shape = &self->shape;
    for (size_t i = 0; i < (group->set.is_set ? 1 : group->count); i++) {
        rec_output *output = REC_APPEND(self->dataset.outputs, self->dataset.count);
        output->set = group->set.is_set ? rec_set_name_copy(&group->set)
                                        : rec_set_name_single(shape->names.items[group->first + i]);
        output->split = shape->tfds_info ? rec_strdup(group->dataset->tfds_split) : NULL;
        output->mode = shape->plans[group->first + i].copies->info.mode;
        if (shape->to_directory && !group->set.is_set) {
            output->source = shape->plans[group->first + i].copies->path;
            output->is_part = group->count > 1 || group->dataset->is_part;
        }
    }
}

/* A repaired shard is a copy. One that was missing takes after its neighbours. */
static void set_modes(const repairer *self, const rec_repair_group *group)
{
    const rec_shard_plan *plans = self->shape.plans + group->first;
    mode_t usual = 0;
    for (size_t i = 0; usual == 0 && i < group->count; i++)
        usual = plans[i].copies->info.mode;
    for (size_t i = 0; usual != 0 && i < group->count; i++)
        rec_txn_set_mode(self->txn, self->shape.names.items[group->first + i],
                         plans[i].copies->info.mode ? plans[i].copies->info.mode : usual);
}

static rec_status begin(repairer *self, rec_error *err)
{
    const rec_context *context = self->context;
    const rec_repair_shape *shape = &self->shape;
    rec_txn_options options = {.root = shape->root,
                               .key = shape->key,
                               .new_directory = shape->new_directory,
                               .overwrite = context->overwrite,
                               .read_back = context->read_back,
                               .dry_run = context->dry_run,
                               .observer = context->observer};
    REC_TRY(rec_txn_begin(context->output, &options, &self->txn, err));
    self->dataset =
        (rec_publication){.txn = self->txn,
                          .origin = REC_SHARDS_MENDED,
                          .meaning = &shape->meaning,
                          .tfds_info = shape->tfds_info,
                          .tfds_directory = shape->new_directory ? shape->new_directory : ""};
    for (size_t i = 0; i < shape->group_count; i++) {
        add_outputs(self, &shape->groups[i]);
        set_modes(self, &shape->groups[i]);
    }
    REC_TRY(rec_publish_check_parts(context, &self->dataset, err));
    REC_TRY(rec_publish_claim(context, &self->dataset, err));
    REC_TRY(rec_publish_check_neighbours(context, &self->dataset, err));
    return rec_txn_announce(self->txn, err);
}

static rec_status plan_shard(void *context, size_t item, unsigned worker, rec_error *err)
{
    repairer *self = context;
    (void)worker;
    return rec_shard_plan_make(self->context, self->options->rewrite_crcs, self->stream_bytes,
                               &self->shape.plans[item], err);
}

static void count_steps(rec_repair_report *report, const rec_shard_plan *plan,
                        const rec_repaired_shard *shard)
{
    for (size_t i = 0; i < shard->step_count; i++) {
        const rec_repair_step *step = &shard->steps[i];
        if (step->action == REC_REPAIR_LOST) {
            report->lost += step->records;
            report->loss_is_estimate |=
                !step->certain && rec_shard_plan_listed_records(plan) == REC_UNKNOWN;
        } else {
            report->mended += step->records;
            report->unconfirmed += step->certain ? 0 : step->records;
        }
    }
}

static void draw_up_report(repairer *self)
{
    const rec_repair_shape *shape = &self->shape;
    rec_repair_report *report = self->report;
    uint64_t filled = 0;
    for (size_t i = 0; i < shape->count; i++) {
        report->kept += shape->plans[i].kept;
        filled += shape->plans[i].kept > 0;
    }
    for (size_t i = 0; i < shape->count; i++) {
        rec_repaired_shard *shard = REC_APPEND(report->shards, report->count);
        shard->from = rec_path_printable(shape->plans[i].copies->path);
        shard->to = self->txn ? rec_path_join(shape->root, shape->names.items[i]) : rec_strdup("-");
        rec_shard_plan_describe(&shape->plans[i], report->kept / REC_MAX(filled, 1), shard);
        count_steps(report, &shape->plans[i], shard);
        shard->old_length = shape->plans[i].copies->tfds_records;
        shard->changes_length = shape->tfds_info && shard->old_length != shard->entry.tally.records;
        report->changed_lengths += shard->changes_length;
    }
}

static rec_status judge_loss(const repairer *self, rec_error *err)
{
    const rec_repair_report *report = self->report;
    for (size_t i = 0; i < self->shape.group_count; i++) {
        const rec_repair_group *group = &self->shape.groups[i];
        uint64_t kept = 0;
        for (size_t j = 0; j < group->count; j++)
            kept += self->shape.plans[group->first + j].kept;
        if (kept == 0) {
            rec_error_set(err, REC_BAD_DATA, "no record of \"%s\" can be saved",
                          group->dataset->name);
            return rec_hint(err, "rec-verify says what it is; --other takes a second copy");
        }
    }
    double total = (double)report->kept + (double)report->lost;
    if (rec_loss_is_allowed(self->allowed, report->lost, report->kept))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "%s%" PRIu64 " of %.0f records would be lost, which is more than --max-loss "
                  "allows, so nothing was written",
                  report->loss_is_estimate ? "about " : "", report->lost, total);
    return rec_hint(err, "give another copy with --other, or accept the loss: --max-loss %" PRIu64,
                    report->lost);
}

static rec_status write_shard(void *context, size_t item, unsigned worker, rec_error *err)
{
    const repairer *self = context;
    const rec_shard_plan *plan = &self->shape.plans[item];
    rec_shard_entry *entry = &self->report->shards[item].entry;
    rec_staged *staged = NULL;
    (void)worker;
    if (self->txn)
        REC_TRY(rec_txn_create(self->txn, self->shape.names.items[item], plan->copies->info.size,
                               self->stream_bytes, &staged, err));
    rec_status status =
        rec_shard_plan_write(self->context, plan, self->stream_bytes,
                             staged ? rec_staged_sink(staged) : rec_stdout_sink(), entry, err);
    if (status == REC_OK && entry->tally.records != plan->kept)
        status = rec_fail_second_reading(plan->copies, REC_UNKNOWN, err);
    if (status == REC_OK && staged)
        status = rec_txn_add(self->txn, self->shape.names.items[item], &staged, err);
    rec_staged_free(staged);
    return status;
}

static bool wants_manifest(const repairer *self, const rec_repair_group *group,
                           const rec_shard_plan *plan)
{
    const rec_dataset *source = group->dataset;
    if (self->options->no_manifest)
        return false;
    /* A shard that keeps its name is still one of a set, and can have no manifest of its own. */
    bool keeps_set = source->partial && self->shape.to_directory;
    bool asked =
        self->options->manifest || (!keeps_set && rec_meaning_needs_record(&self->shape.meaning));
    if (group->set.is_set || group->count == 1)
        return group->set.is_set || asked || source->manifest;
    /* Numbered parts have one each, if they had one or need it to vouch for being empty. */
    return !source->set.is_set && !source->tfds_split &&
           (asked || plan->copies->expected || plan->kept == 0);
}

static rec_status publish(repairer *self, rec_error *err)
{
    const rec_repair_shape *shape = &self->shape;
    rec_output *output = self->dataset.outputs;
    for (size_t i = 0; i < shape->group_count; i++) {
        const rec_repair_group *group = &shape->groups[i];
        for (size_t j = group->first, end = j + group->count; j < end; j++) {
            rec_output_add_shard(output, shape->names.items[j], &self->report->shards[j].entry);
            output->has_manifest = wants_manifest(self, group, &shape->plans[j]);
            if (group->dataset->described_by)
                rec_lineage_join(&output->manifest.lineage, &group->dataset->described_by->lineage);
            output += !group->set.is_set || j + 1 == end;
        }
    }
    if (!shape->tfds_shards_differ && self->report->lost == 0 && self->report->changed_lengths == 0)
        self->dataset.origin = REC_SHARDS_SAME;
    REC_TRY(rec_publish_stage(self->context, &self->dataset, err));
    return rec_txn_commit(self->txn, err);
}

static rec_status repair(repairer *self, rec_error *err)
{
    const rec_context *context = self->context;
    rec_repair_shape *shape = &self->shape;
    const char *max_loss = self->options->max_loss;
    REC_TRY(rec_loss_limit_parse(max_loss ? max_loss : "0", &self->allowed, err));
    REC_TRY(rec_repair_shape_make(context, self->options, shape, err));
    if (strcmp(self->options->destination, "-") != 0)
        REC_TRY(begin(self, err));
    REC_TRY(share_memory(self, err));
    rec_progress_phase(context->observer, "examine", rec_datasets_stored_bytes(&shape->sources));
    REC_TRY(rec_parallel_for(shape->count, self->workers, plan_shard, self, err));
    draw_up_report(self);
    REC_TRY(judge_loss(self, err));
    if (context->dry_run)
        return REC_OK;

    REC_TRY(share_memory(self, err));
    rec_progress_phase(context->observer, "write", REC_UNKNOWN);
    REC_TRY(rec_parallel_for(shape->count, self->txn ? self->workers : 1, write_shard, self, err));
    if (self->txn)
        REC_TRY(publish(self, err));
    self->report->committed = true;
    return REC_OK;
}

rec_status rec_repair_run(const rec_context *context, const rec_repair_options *options,
                          rec_repair_report *report, rec_error *err)
{
    repairer self = {.context = context, .options = options, .report = report};
    *report = (rec_repair_report){0};
    if (options->tfds && strcmp(options->destination, "-") == 0)
        return rec_fail(err, REC_USAGE, "--tfds writes a directory, not standard output");
    rec_status status = repair(&self, err);
    rec_txn_free(self.txn);
    rec_charge_free(&self.charge);
    rec_outputs_free(self.dataset.outputs, self.dataset.count);
    rec_repair_shape_free(&self.shape);
    return status;
}

void rec_repair_report_free(rec_repair_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        rec_repaired_shard *shard = &report->shards[i];
        for (size_t j = 0; j < shard->step_count; j++)
            free(shard->steps[j].message);
        free(shard->steps);
        free(shard->from);
        free(shard->to);
    }
    free(report->shards);
}
