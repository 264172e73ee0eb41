#include "tools/copy/copy.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "job/job.h"
#include "output/replace_parts.h"
#include "store/path.h"
#include "store/stdout.h"
#include "store/torn.h"
#include "tools/copy/compare.h"
#include "tools/copy/finish.h"
#include "tools/copy/modes.h"
#include "tools/copy/target.h"
#include "json/json.h"

#include <stdio.h>
#include <stdlib.h>

#define READ_BACK "read-back"

typedef struct {
    const rec_context *context;
    const rec_copy_options *options;
    rec_copy_layout layout;
    rec_job *job;
    rec_copy_budget budget;
} copier;

const char *rec_copy_action_name(rec_copy_action action)
{
    static const char *const names[] = {"copied", "copied-on-server", "skipped"};
    return names[action];
}

static rec_status compare_item(void *context, size_t place, unsigned worker, rec_error *err)
{
    copier *self = context;
    rec_copy_item *item = &self->layout.items[place];
    bool same;
    (void)worker;
    if (item->state != REC_TARGET_UNSURE)
        return REC_OK;
    REC_TRY(rec_copy_compare(self->context, &self->layout, &self->budget, item, &same,
                             &item->result, err));
    item->state = same ? REC_TARGET_SAME : REC_TARGET_FREE;
    rec_progress_add(self->context->observer, item->from.info.size);
    return REC_OK;
}

static rec_status refuse_stale_parts(const copier *self, rec_error *err)
{
    const rec_copy_layout *layout = &self->layout;
    rec_landing *files = rec_alloc(layout->count, sizeof *files);
    size_t count = 0;
    for (size_t i = 0; !layout->rename && i < layout->group_count; i++) {
        const rec_copy_group *group = &layout->groups[i];
        for (size_t j = group->first; group->dataset && j < group->first + group->count; j++)
            if (!layout->items[j].is_manifest)
                files[count++] = (rec_landing){layout->items[j].from.path, layout->items[j].name,
                                               group->dataset->is_part};
    }
    rec_status status = rec_refuse_stale_parts(self->context, layout->root, files, count, err);
    free(files);
    return status;
}

/* A durable job leaves the comparing to its units, so that a plan reads no data. */
static rec_status settle_targets(copier *self, rec_error *err)
{
    const rec_context *context = self->context;
    rec_copy_layout *layout = &self->layout;
    REC_TRY(refuse_stale_parts(self, err));
    REC_TRY(rec_copy_find_targets(context, layout, self->budget.workers, err));
    if (context->dry_run) {
        for (size_t i = 0; i < layout->count; i++)
            if (layout->items[i].state == REC_TARGET_UNSURE)
                layout->items[i].state = REC_TARGET_SAME;
    } else if (!rec_job_is_durable(self->job)) {
        rec_progress_phase(context->observer, "compare",
                           rec_copy_bytes_in_state(layout, REC_TARGET_UNSURE));
        REC_TRY(rec_parallel_for(layout->count, self->budget.workers, compare_item, self, err));
    }
    REC_TRY(rec_copy_name_manifests(layout, rec_job_txn(self->job), err));
    return rec_copy_claim(context, layout, rec_job_txn(self->job), err);
}

static rec_status check_space(const copier *self, rec_error *err)
{
    if (!self->budget.to.has_directories || rec_job_was_begun(self->job))
        return REC_OK;
    uint64_t needed = rec_copy_bytes_in_state(&self->layout, REC_TARGET_FREE);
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
    bool unread = false;
    if (!self->budget.to.has_directories)
        REC_TRY(rec_copy_may_go_unread(self->context, item, &unread, result, err));
    if (!unread)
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
                                    .memory_bytes = self->budget.source_bytes,
                                    .want_sums = self->options->manifest,
                                    .count_progress = true};
    REC_TRY(rec_txn_create(rec_job_txn(self->job), item->name,
                           file->info.kind == REC_FILE ? file->info.size : 0,
                           self->budget.sink_bytes, staged, err));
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
        REC_TRY(rec_copy_compare(self->context, &self->layout, &self->budget, item, &same, &result,
                                 err));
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
    if (same) {
        rec_json_set_text(json, "target", item->target.version);
        rec_json_set_text(json, "proof", self->context->read_back ? READ_BACK : "content");
    }
    return rec_job_finish_unit(self->job, unit, json, item->name, staged ? &staged : NULL, err);
}

static rec_status prepare_copy(void *context, rec_phase_size *size, rec_error *err)
{
    const copier *self = context;
    (void)err;
    *size = (rec_phase_size){.units = self->layout.count,
                             .workers = self->budget.workers,
                             .total_bytes = self->budget.total_bytes};
    return REC_OK;
}

static rec_status run_copy(void *context, const size_t *units, size_t count, rec_error *err)
{
    for (size_t i = 0; i < count; i++)
        REC_TRY(copy_unit(context, units[i], err));
    return REC_OK;
}

/* A note that names no proof rests on a CRC, and one made without --read-back on no such read. */
static rec_status confirm_skip(const copier *self, rec_copy_item *item, json_object *note,
                               rec_error *err)
{
    const char *target = rec_json_text(note, "target"), *proof = rec_json_text(note, "proof");
    bool same =
        item->state != REC_TARGET_FREE && target && strcmp(target, item->target.version) == 0;
    if (same && (!proof || (self->context->read_back && strcmp(proof, READ_BACK) != 0)))
        REC_TRY(rec_copy_compare(self->context, &self->layout, &self->budget, item, &same,
                                 &item->result, err));
    if (same)
        return REC_OK;
    rec_error_set(err, REC_CHANGED, "\"%s\" changed at the destination since this job saw it",
                  item->name);
    return rec_hint(err, "discard the job with rec-job abort, and copy again");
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
    item->action = (rec_copy_action)action;
    item->result.checked = rec_json_bool(json, "checked") && item->action != REC_COPY_ON_SERVER;
    if (item->action == REC_COPY_SKIPPED)
        REC_TRY(confirm_skip(self, item, json, err));
    item->state = item->action == REC_COPY_SKIPPED ? REC_TARGET_SAME : REC_TARGET_FREE;
    return REC_OK;
}

static rec_status commit(copier *self, rec_error *err)
{
    rec_copy_layout *layout = &self->layout;
    REC_TRY(rec_copy_claim(self->context, layout, rec_job_txn(self->job), err));
    REC_TRY(rec_copy_finish_datasets(self->context, layout, rec_job_txn(self->job), err));
    return rec_job_commit(self->job, err);
}

static rec_status copy_to_store(copier *self, rec_copy_report *report, rec_error *err)
{
    static const rec_phase phase = {"copy", prepare_copy, run_copy, absorb_copy};
    const rec_copy_layout *layout = &self->layout;
    REC_TRY(rec_copy_budget_make(self->context, layout, &self->budget, err));
    rec_txn_options place = {.root = layout->root,
                             .key = layout->key,
                             .new_directory = layout->new_directory,
                             .root_mode = rec_copy_root_mode(layout),
                             .hold_bytes = self->budget.hold_bytes};
    REC_TRY(rec_job_open(self->context, &place, &self->job, err));
    if (!self->job)
        return REC_OK;
    for (size_t i = 0; i < layout->count; i++) {
        rec_job_add_shard(self->job, &layout->items[i].from);
        rec_job_add_input(self->job, layout->items[i].name, NULL);
    }
    rec_copy_set_modes(layout, rec_job_txn(self->job));
    REC_TRY(settle_targets(self, err));
    REC_TRY(check_space(self, err));
    report->estimate = rec_copy_estimate(&self->budget, self->context, layout,
                                         rec_txn_requests_per_file(rec_job_txn(self->job)),
                                         self->options->no_verify);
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
                item->action, item->result,
                item->from.expected && !item->result.checked ? item->from.expected->tally.records
                                                             : 0};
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
        !rec_finding_is_tear(&err->finding)) {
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
