#include "ops/copy/copy.h"

#include "base/alloc.h"
#include "base/json.h"
#include "base/parallel.h"
#include "ops/copy/target.h"
#include "ops/job/job.h"
#include "store/path.h"
#include "store/stdout.h"

#include <stdio.h>
#include <stdlib.h>

/* What checking one file takes: a decoder, and records that straddle two reads. */
#define CHECK_BYTES REC_MIB
/* The size of request that the estimate assumes. */
#define TYPICAL_PART_BYTES (8 * REC_MIB)

typedef struct {
    const rec_context *context;
    const rec_copy_options *options;
    rec_copy_layout layout;
    rec_job *job;
    rec_store_traits from, to;
    uint64_t total_bytes;
    unsigned lanes;
    size_t source_bytes, sink_bytes; /* for each lane */
    size_t hold_bytes;
} copier;

const char *rec_copy_action_name(rec_copy_action action)
{
    static const char *const names[] = {"copied", "copied-on-server", "skipped"};
    return names[action];
}

static rec_status take_stock(copier *self, rec_error *err)
{
    const rec_copy_layout *layout = &self->layout;
    REC_TRY(rec_store_get_traits(self->context->output, layout->root, &self->to, err));
    for (size_t i = 0; i < layout->count; i++) {
        const rec_input *file = &layout->items[i].from;
        rec_store_traits traits;
        REC_TRY(rec_store_get_traits(self->context->input, file->path, &traits, err));
        if (i == 0 || traits.streams > self->from.streams)
            self->from = traits;
        bool known = self->total_bytes != REC_UNKNOWN && file->info.size != REC_UNKNOWN;
        self->total_bytes = known ? self->total_bytes + file->info.size : REC_UNKNOWN;
    }
    return REC_OK;
}

/* Many small files need many lanes; a few large ones need the memory for parts in flight. */
static void share_memory(copier *self)
{
    rec_context context = *self->context;
    size_t files = 0;
    uint64_t largest = 0, small_bytes = 0;
    for (size_t i = 0; i < self->layout.count; i++) {
        uint64_t size = self->layout.items[i].from.info.size;
        files += !self->layout.items[i].is_manifest;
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
    self->lanes = rec_context_lanes(&context, streams, least + CHECK_BYTES);
    self->lanes = (unsigned)REC_MIN(self->lanes, files);
    if (self->lanes == 0)
        return;
    size_t share = REC_MAX(context.memory_bytes / self->lanes, CHECK_BYTES) - CHECK_BYTES;
    size_t spare = REC_MAX(share, least) - least;
    unsigned takers = REC_MAX((self->from.streams > 0) + (self->to.streams > 0), 1);
    self->source_bytes = self->from.min_source_bytes + (self->from.streams ? spare / takers : 0);
    self->sink_bytes = least_sink + spare / takers;
}

static rec_status compare_item(void *context, size_t place, unsigned worker, rec_error *err)
{
    copier *self = context;
    rec_copy_item *item = &self->layout.items[place];
    bool same;
    (void)worker;
    if (item->state != REC_TARGET_UNSURE)
        return REC_OK;
    REC_TRY(rec_copy_compare(self->context, &self->layout, item, self->source_bytes, &same,
                             &item->result, err));
    item->state = same ? REC_TARGET_SAME : REC_TARGET_FREE;
    rec_progress_add(self->context->observer, item->from.info.size);
    return REC_OK;
}

static uint64_t bytes_in_state(const rec_copy_layout *layout, rec_target_state state)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < layout->count; i++)
        if (layout->items[i].state == state && layout->items[i].from.info.kind == REC_FILE)
            bytes += layout->items[i].from.info.size;
    return bytes;
}

/* A durable job leaves the comparing to its units, so that a plan reads no data. */
static rec_status settle_targets(copier *self, rec_error *err)
{
    const rec_context *context = self->context;
    rec_copy_layout *layout = &self->layout;
    REC_TRY(rec_copy_find_targets(context, layout, self->lanes, err));
    if (context->dry_run) {
        for (size_t i = 0; i < layout->count; i++)
            if (layout->items[i].state == REC_TARGET_UNSURE)
                layout->items[i].state = REC_TARGET_SAME;
    } else if (!rec_job_is_durable(self->job)) {
        rec_progress_phase(context->observer, "compare", bytes_in_state(layout, REC_TARGET_UNSURE));
        REC_TRY(rec_parallel_for(layout->count, self->lanes, compare_item, self, err));
    }
    return rec_copy_claim(context, layout, rec_job_txn(self->job), err);
}

static rec_status check_space(const copier *self, rec_error *err)
{
    if (!self->to.has_directories || rec_job_was_begun(self->job))
        return REC_OK;
    uint64_t needed = bytes_in_state(&self->layout, REC_TARGET_FREE);
    uint64_t free_bytes = rec_directory_free_bytes(self->layout.root);
    if (needed <= free_bytes)
        return REC_OK;
    rec_error_set(err, REC_LIMIT, "the copy needs %s in \"%s\", where %s is free",
                  rec_size_text(needed).text, self->layout.root, rec_size_text(free_bytes).text);
    return rec_hint(err, "files that it replaces stay until the copy is whole");
}

/* REC_UNSUPPORTED if the bytes must pass through this machine. */
static rec_status copy_on_server(const copier *self, const rec_copy_item *item,
                                 rec_transfer_result *result, rec_staged **staged, rec_error *err)
{
    bool vouched = false;
    if (!self->to.has_directories && rec_path_is_url(item->from.path))
        REC_TRY(rec_copy_find_voucher(self->context, item, &vouched, result, err));
    if (!vouched)
        return REC_UNSUPPORTED;
    REC_TRY(rec_txn_copy(rec_job_txn(self->job), item->name, self->context->input, item->from.path,
                         &item->from.info, result->entry.crc32c, staged, err));
    rec_progress_add(self->context->observer, item->from.info.size);
    return REC_OK;
}

static rec_status stream_file(const copier *self, const rec_copy_item *item,
                              rec_transfer_result *result, rec_staged **staged, rec_error *err)
{
    const rec_input *file = &item->from;
    rec_transfer_options options = {.check = item->check,
                                    .memory_bytes = self->source_bytes,
                                    .want_sums = self->options->manifest,
                                    .count_progress = true};
    REC_TRY(rec_txn_create(rec_job_txn(self->job), item->name,
                           file->info.kind == REC_FILE ? file->info.size : 0, self->sink_bytes,
                           staged, err));
    REC_TRY(rec_transfer(self->context, file, &options, rec_staged_sink(*staged), result, err));
    result->entry.crc32c = rec_staged_crc32c(*staged);
    /* The reader vouches for the bytes as it saw them, and these are the ones that were written. */
    if (result->checked && file->expected && file->expected->crc32c != result->entry.crc32c)
        return rec_fail(err, REC_UNSTABLE, "the bytes of \"%s\" changed in this machine's memory",
                        file->path);
    return rec_sink_finish(rec_staged_sink(*staged), err);
}

static rec_status copy_unit(copier *self, size_t unit, rec_error *err)
{
    const rec_copy_item *item = &self->layout.items[unit];
    rec_transfer_result result = item->result;
    rec_copy_action action = REC_COPY_SKIPPED;
    rec_staged *staged = NULL;
    bool same = item->state == REC_TARGET_SAME;
    rec_status status = REC_OK;
    if (item->state == REC_TARGET_UNSURE)
        REC_TRY(rec_copy_compare(self->context, &self->layout, item, self->source_bytes, &same,
                                 &result, err));
    if (same) {
        rec_progress_add(self->context->observer, item->from.info.size);
    } else {
        action = REC_COPY_ON_SERVER;
        status = copy_on_server(self, item, &result, &staged, err);
    }
    if (status == REC_UNSUPPORTED && err->status == REC_OK) {
        action = REC_COPY_STREAMED;
        status = stream_file(self, item, &result, &staged, err);
    }
    if (status != REC_OK) {
        rec_staged_free(staged);
        return status;
    }
    json_object *json = rec_shard_entry_to_json(&result.entry);
    rec_json_set_bool(json, "checked", result.checked);
    rec_json_set_count(json, "action", action);
    if (same)
        rec_json_set_text(json, "target", item->target.version);
    return rec_job_finish_unit(self->job, unit, json, item->name, staged ? &staged : NULL, err);
}

static rec_status prepare_copy(void *context, rec_phase_size *size, rec_error *err)
{
    const copier *self = context;
    (void)err;
    *size = (rec_phase_size){
        .units = self->layout.count, .lanes = self->lanes, .total_bytes = self->total_bytes};
    return REC_OK;
}

static rec_status run_copy(void *context, const size_t *units, size_t count, rec_error *err)
{
    for (size_t i = 0; i < count; i++)
        REC_TRY(copy_unit(context, units[i], err));
    return REC_OK;
}

static rec_status absorb_copy(void *context, size_t unit, json_object *json, rec_error *err)
{
    copier *self = context;
    rec_copy_item *item = &self->layout.items[unit];
    uint64_t action;
    bool valid = rec_shard_entry_from_json(json, &item->result.entry) &&
                 rec_json_count(json, "action", &action) && action <= REC_COPY_SKIPPED;
    free(item->result.entry.name);
    item->result.entry.name = NULL;
    if (!valid)
        return rec_fail(err, REC_BAD_DATA, "the job's note on \"%s\" is damaged", item->name);
    item->result.checked = rec_json_bool(json, "checked");
    item->action = (rec_copy_action)action;
    const char *target = rec_json_text(json, "target");
    if (item->action == REC_COPY_SKIPPED &&
        (item->state == REC_TARGET_FREE || !target || strcmp(target, item->target.version) != 0)) {
        rec_error_set(err, REC_CHANGED, "\"%s\" changed at the destination since this job saw it",
                      item->name);
        return rec_hint(err, "discard the job with rec-job abort, and copy again");
    }
    item->state = item->action == REC_COPY_SKIPPED ? REC_TARGET_SAME : REC_TARGET_FREE;
    return REC_OK;
}

/* Each shard may be sound, and still the dataset have nothing in it. */
static rec_status refuse_empty(const rec_copy_layout *layout, const rec_copy_group *group,
                               rec_error *err)
{
    for (size_t i = 0; i < group->count; i++) {
        const rec_copy_item *item = &layout->items[group->first + i];
        if (!item->is_manifest && (!item->result.checked || item->result.entry.tally.records > 0))
            return REC_OK;
    }
    if (group->count == 0 || group->dataset->partial)
        return REC_OK;
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_EMPTY, group->dataset->name, "it holds no records");
    rec_finding_hint(&finding, "--no-verify copies it all the same");
    return rec_fail_finding(err, &finding);
}

static bool is_stored(const copier *self, const char *name, rec_view content)
{
    char *path = rec_path_join(self->layout.root, name);
    rec_buf old = {0};
    rec_error absent = {0};
    bool same =
        rec_store_read_all(self->context->output, path, content.size, &old, &absent) == REC_OK &&
        rec_view_equal(rec_buf_view(&old), content);
    rec_buf_free(&old);
    free(path);
    return same;
}

static rec_status put_manifest(copier *self, const rec_copy_group *group, rec_error *err)
{
    const rec_copy_item *items = self->layout.items + group->first;
    rec_manifest manifest = {0};
    bool known = true, unchanged = true;
    if (group->dataset->manifest)
        snprintf(manifest.job, sizeof manifest.job, "%s", group->dataset->manifest->job);
    for (size_t i = 0; i < group->count; i++) {
        rec_shard_entry *entry = REC_APPEND(manifest.shards, manifest.count);
        *entry = items[i].from.expected ? *items[i].from.expected : items[i].result.entry;
        entry->name = rec_strdup(rec_path_base(items[i].name));
        known &= items[i].from.expected || items[i].result.checked;
        unchanged &= items[i].state == REC_TARGET_SAME;
    }
    char *name = rec_manifest_path(group->set.is_set ? group->set.stem : items[0].name);
    rec_buf text = {0};
    rec_manifest_format(&manifest, &text);
    rec_status status = REC_OK;
    if (unchanged && is_stored(self, name, rec_buf_view(&text))) {
        rec_txn_spare(rec_job_txn(self->job), name);
    } else if (known && (group->set.is_set || group->count == 1)) {
        if (unchanged)
            rec_txn_retire(rec_job_txn(self->job), name);
        status = rec_txn_put(rec_job_txn(self->job), name, rec_buf_view(&text), err);
    }
    rec_buf_free(&text);
    free(name);
    rec_manifest_free(&manifest);
    return status;
}

static rec_status commit(copier *self, rec_error *err)
{
    rec_copy_layout *layout = &self->layout;
    REC_TRY(rec_copy_claim(self->context, layout, rec_job_txn(self->job), err));
    for (size_t i = 0; i < layout->group_count; i++) {
        REC_TRY(refuse_empty(layout, &layout->groups[i], err));
        if (layout->groups[i].makes_manifest)
            REC_TRY(put_manifest(self, &layout->groups[i], err));
    }
    return rec_job_commit(self->job, err);
}

static rec_estimate estimate(const copier *self)
{
    size_t per_lane = CHECK_BYTES + (self->from.streams ? self->source_bytes : CHECK_BYTES) +
                      (self->to.streams ? self->sink_bytes : CHECK_BYTES);
    rec_estimate sum = {.memory_bytes = REC_MIN(self->lanes * per_lane + self->hold_bytes,
                                                self->context->memory_bytes),
                        .approximate = self->from.streams + self->to.streams > 0};
    for (size_t i = 0; i < self->layout.count; i++) {
        const rec_copy_item *item = &self->layout.items[i];
        sum.approximate |= item->state == REC_TARGET_SAME;
        if (item->state == REC_TARGET_SAME || item->is_manifest)
            continue;
        sum.shards++;
        if (item->from.expected && sum.records != REC_UNKNOWN)
            sum.records += item->from.expected->tally.records;
        else if (item->check != REC_CHECK_NOTHING || self->options->no_verify)
            sum.records = REC_UNKNOWN;
        uint64_t parts = item->from.info.size / TYPICAL_PART_BYTES + 1;
        sum.requests += (self->from.streams ? parts : 0) + (self->to.streams ? parts + 2 : 0);
    }
    sum.bytes = bytes_in_state(&self->layout, REC_TARGET_FREE);
    if (self->total_bytes == REC_UNKNOWN)
        sum.bytes = sum.requests = REC_UNKNOWN;
    return sum;
}

static rec_status copy_to_store(copier *self, rec_copy_report *report, rec_error *err)
{
    static const rec_phase phase = {"copy", prepare_copy, run_copy, absorb_copy};
    const rec_copy_layout *layout = &self->layout;
    REC_TRY(take_stock(self, err));
    share_memory(self);
    rec_txn_options place = {.root = layout->root,
                             .key = layout->key,
                             .new_directory = layout->new_directory,
                             .hold_bytes = self->hold_bytes};
    REC_TRY(rec_job_open(self->context, &place, &self->job, err));
    if (!self->job)
        return REC_OK;
    for (size_t i = 0; i < layout->count; i++) {
        rec_job_add_input(self->job, layout->items[i].from.path, &layout->items[i].from.info);
        rec_job_add_input(self->job, layout->items[i].name, NULL);
    }
    REC_TRY(settle_targets(self, err));
    REC_TRY(check_space(self, err));
    report->estimate = estimate(self);
    bool ready;
    REC_TRY(rec_job_run(self->job, &phase, 1, self, &ready, err));
    if (!ready)
        return REC_OK;
    REC_TRY(commit(self, err));
    report->committed = true;
    for (size_t i = 0; i < layout->count; i++) {
        const rec_copy_item *item = &layout->items[i];
        if (!item->is_manifest)
            *REC_APPEND(report->files, report->count) = (rec_copied_file){
                rec_path_printable(item->from.path), rec_path_join(layout->root, item->name),
                item->action, item->result};
    }
    return REC_OK;
}

static rec_status copy_to_stdout(const copier *self, rec_sink *sink, rec_error *err)
{
    const rec_context *context = self->context;
    const rec_datasets *datasets = &self->layout.datasets;
    rec_progress_phase(context->observer, "copy", REC_UNKNOWN);
    for (size_t i = 0; i < datasets->count; i++) {
        const rec_dataset *dataset = &datasets->items[i];
        for (size_t j = 0; j < dataset->count; j++) {
            rec_transfer_options options = {.memory_bytes = context->memory_bytes,
                                            .count_progress = true};
            rec_transfer_result result;
            if (!self->options->no_verify)
                options.check = rec_copy_check_for(dataset, &dataset->files[j], "-");
            REC_TRY(rec_transfer(context, &dataset->files[j], &options, sink, &result, err));
        }
    }
    return rec_sink_finish(sink, err);
}

static rec_status check_options(const rec_context *context, const rec_copy_options *options,
                                rec_error *err)
{
    if (options->manifest && (options->no_manifest || options->no_verify))
        return rec_fail(err, REC_USAGE,
                        "--manifest goes with neither --no-manifest nor --no-verify");
    if (strcmp(options->destination, "-") == 0 &&
        (context->job.mode != REC_JOB_ONCE || context->dry_run || context->read_back))
        return rec_fail(err, REC_USAGE,
                        "--resume, --plan, --dry-run and --read-back need a destination that is "
                        "not standard output");
    return REC_OK;
}

rec_status rec_copy_run(const rec_context *context, const rec_copy_options *options,
                        rec_copy_report *report, rec_error *err)
{
    copier self = {.context = context, .options = options};
    *report = (rec_copy_report){0};
    REC_TRY(check_options(context, options, err));
    rec_status status = rec_copy_layout_make(context, options, &self.layout, err);
    report->warnings = self.layout.warnings;
    if (status == REC_OK && strcmp(options->destination, "-") == 0) {
        rec_sink *sink = rec_stdout_sink();
        status = copy_to_stdout(&self, sink, err);
        rec_sink_free(sink);
    } else if (status == REC_OK) {
        status = copy_to_store(&self, report, err);
    }
    if (status == REC_BAD_DATA && err->has_finding && err->finding.id != REC_FINDING_UNCOMMITTED &&
        err->finding.id != REC_FINDING_EMPTY) {
        size_t used = strlen(err->hint);
        snprintf(err->hint + used, sizeof err->hint - used, "%s--no-verify copies it as it is",
                 used > 0 ? "; " : "");
    }
    rec_job_free(self.job);
    rec_copy_layout_free(&self.layout);
    return status;
}

void rec_copy_report_free(rec_copy_report *report)
{
    for (size_t i = 0; i < report->count; i++) {
        free(report->files[i].from);
        free(report->files[i].to);
    }
    free(report->files);
}
