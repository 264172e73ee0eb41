#include "tools/copy/copy.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "base/torn.h"
#include "job/job.h"
#include "json/json.h"
#include "net/http.h"
#include "store/path.h"
#include "store/stdout.h"
#include "tools/copy/target.h"

#include <stdio.h>
#include <stdlib.h>

#define READ_BACK "read-back"
/* What checking one file takes: a decoder, and records that straddle two reads. */
#define CHECK_BYTES REC_MIB
/* The size of request that the estimate assumes. */
#define TYPICAL_PART_BYTES (8 * REC_MIB)

typedef enum {
    TARGET_FREE,   /* nothing is there, or nothing that could be the same */
    TARGET_UNSURE, /* a file of the same size is there */
    TARGET_SAME,
} target_state;

typedef struct {
    target_state state;
    rec_copy_action action;
    rec_transfer_result result;
} outcome;

typedef struct {
    const rec_context *context;
    const rec_copy_options *options;
    rec_copy_layout layout;
    outcome *outcomes; /* these two have one for each item */
    rec_file_info **targets;
    rec_job *job;
    rec_publication dataset;

    rec_store_traits from, to;
    uint64_t total_bytes;
    unsigned workers;
    size_t memory_bytes;             /* for all that follows */
    size_t source_bytes, sink_bytes; /* for each worker */
    size_t hold_bytes;               /* for all the small files that wait in memory */
    rec_charge charge;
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

/*
 * Workers want their least, and small files want to wait in memory for the commit. If that is too
 * much, both get the same part of what they want. What is over goes to ranges and parts in flight.
 */
static void share_memory(copier *self)
{
    size_t files = 0;
    uint64_t largest = 0, small_bytes = 0;
    bool has_window = false;
    for (size_t i = 0; i < self->layout.count; i++) {
        const rec_copy_item *item = &self->layout.items[i];
        uint64_t size = item->from.info.size;
        files += !item->is_manifest;
        largest = REC_MAX(largest, size);
        small_bytes += !self->to.has_directories && size < self->to.min_sink_bytes ? size + 1 : 0;
        has_window |=
            item->check != REC_CHECK_NOTHING && rec_named_compression(item->from.path) == REC_ZSTD;
    }
    /* A zstd window is known only while reading, so most of the memory is left free for it. */
    size_t left = self->memory_bytes = rec_budget_left() / (has_window ? 3 : 1);
    /* The commit sends the files that wait on all its connections at once. */
    size_t commit_bytes = self->to.streams * REC_HTTP_OVERHEAD_BYTES;
    small_bytes = REC_MIN(small_bytes, left - REC_MIN(left, commit_bytes));
    size_t least_sink = rec_least_sink_bytes(&self->to, largest);
    size_t least = CHECK_BYTES + (size_t)(REC_MIN(self->from.min_source_bytes, largest) +
                                          REC_MIN(least_sink, largest));
    unsigned streams = REC_MAX(self->from.streams, self->to.streams);
    size_t workers = REC_MIN(rec_context_workers(self->context, streams, least), files);
    uint64_t wanted = small_bytes + workers * least;
    if (wanted > left)
        workers = REC_MAX(rec_share_of(workers, left, wanted), 1);
    size_t spare = left - REC_MIN(left, workers * least);
    self->workers = (unsigned)workers;
    self->hold_bytes = (size_t)REC_MIN(small_bytes, spare);
    size_t takers = workers * REC_MAX((self->from.streams > 0) + (self->to.streams > 0), 1);
    size_t extra = (spare - self->hold_bytes) / REC_MAX(takers, 1);
    self->source_bytes = self->from.min_source_bytes + (self->from.streams ? extra : 0);
    self->sink_bytes = least_sink + extra;
    rec_charge_buffer(&self->charge, workers * CHECK_BYTES + self->hold_bytes);
}

/* Streams count for nothing. */
static uint64_t bytes_in_state(const copier *self, target_state state)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < self->layout.count; i++) {
        const rec_file_info *file = &self->layout.items[i].from.info;
        bytes += self->outcomes[i].state == state && file->kind == REC_FILE ? file->size : 0;
    }
    return bytes;
}

static rec_estimate estimate(const copier *self)
{
    unsigned requests_per_file = rec_txn_requests_per_file(self->dataset.txn);
    size_t per_worker = CHECK_BYTES + (self->from.streams ? self->source_bytes : CHECK_BYTES) +
                        (self->to.streams ? self->sink_bytes : CHECK_BYTES);
    rec_estimate sum = {
        .memory_bytes = REC_MIN(self->workers * per_worker + self->hold_bytes, self->memory_bytes),
        .approximate = self->from.streams + self->to.streams > 0};
    for (size_t i = 0; i < self->layout.count; i++) {
        const rec_copy_item *item = &self->layout.items[i];
        sum.approximate |= self->outcomes[i].state == TARGET_SAME;
        if (self->outcomes[i].state == TARGET_SAME || item->is_manifest)
            continue;
        sum.shards++;
        if (item->from.expected && sum.records != REC_UNKNOWN)
            sum.records += item->from.expected->tally.records;
        else if (item->check != REC_CHECK_NOTHING || self->options->no_verify)
            sum.records = REC_UNKNOWN;
        uint64_t parts = item->from.info.size / TYPICAL_PART_BYTES + 1;
        sum.requests +=
            (self->from.streams ? parts : 0) + (self->to.streams ? parts + requests_per_file : 0);
    }
    sum.bytes = bytes_in_state(self, TARGET_FREE);
    if (self->total_bytes == REC_UNKNOWN)
        sum.bytes = sum.requests = REC_UNKNOWN;
    return sum;
}

static rec_status compare(const copier *self, size_t place, bool *same, rec_transfer_result *result,
                          rec_error *err)
{
    rec_copy_pair pair = {self->layout.root, &self->layout.items[place], self->targets[place],
                          self->source_bytes, self->sink_bytes};
    return rec_copy_compare(self->context, &pair, same, result, err);
}

static rec_status settle_target(void *context, size_t place, unsigned worker, rec_error *err)
{
    const copier *self = context;
    outcome *own = &self->outcomes[place];
    bool same;
    (void)worker;
    if (own->state != TARGET_UNSURE)
        return REC_OK;
    REC_TRY(compare(self, place, &same, &own->result, err));
    own->state = same ? TARGET_SAME : TARGET_FREE;
    rec_progress_add(self->context->observer, self->layout.items[place].from.info.size);
    return REC_OK;
}

/* Moves a copied manifest aside if another dataset has its name at the destination. */
static rec_status name_manifest(copier *self, size_t place, rec_error *err)
{
    rec_copy_layout *layout = &self->layout;
    rec_copy_item *item = &layout->items[place];
    const rec_set_name *set = &layout->outputs[item->output].set;
    char *usual = rec_manifest_path(set->stem), *name = NULL;
    rec_status status = REC_OK;
    if (strcmp(item->name, usual) == 0)
        status = rec_txn_name_manifest(self->dataset.txn, set, &name, err);
    if (name && strcmp(name, usual) != 0) {
        size_t number = rec_names_add(&layout->names, rec_view_text(name));
        item->name = rec_names_text(&layout->names, number);
        self->outcomes[place].state = TARGET_FREE;
    }
    free(name);
    free(usual);
    return status;
}

/* Tells the publisher what is in place already, and what is still to be compared. */
static rec_status claim(const copier *self, rec_error *err)
{
    const rec_copy_layout *layout = &self->layout;
    for (size_t i = 0, o = 0; o < layout->output_count; o++) {
        rec_output *output = &layout->outputs[o];
        size_t shards = 0;
        bool changes = output->undecided = false;
        for (; i < layout->count && layout->items[i].output == o; i++) {
            const rec_copy_item *item = &layout->items[i];
            target_state state = self->outcomes[i].state;
            shards += !item->is_manifest;
            output->undecided |= state == TARGET_UNSURE;
            changes |= state != TARGET_SAME && (output->set.is_set || !item->is_manifest);
            if (state == TARGET_SAME)
                rec_txn_spare(self->dataset.txn, item->name);
        }
        output->in_place = changes ? 0 : shards;
    }
    return rec_publish_claim(self->context, &self->dataset, err);
}

/* A durable job leaves the comparing to its units, so that a plan reads no data. */
static rec_status settle_targets(copier *self, rec_error *err)
{
    const rec_context *context = self->context;
    const rec_copy_layout *layout = &self->layout;
    self->outcomes = rec_alloc(layout->count, sizeof *self->outcomes);
    self->targets = rec_alloc(layout->count, sizeof(rec_file_info *));
    REC_TRY(rec_publish_check_parts(context, &self->dataset, err));
    REC_TRY(rec_copy_find_targets(context->output, layout, self->workers, self->targets, err));
    for (size_t i = 0; i < layout->count; i++)
        if (self->targets[i])
            self->outcomes[i].state = context->dry_run ? TARGET_SAME : TARGET_UNSURE;
    if (!context->dry_run && !rec_job_is_durable(self->job)) {
        rec_progress_phase(context->observer, "compare", bytes_in_state(self, TARGET_UNSURE));
        REC_TRY(rec_parallel_for(layout->count, self->workers, settle_target, self, err));
    }
    for (size_t i = 0; i < layout->count; i++)
        if (layout->items[i].is_manifest && self->outcomes[i].state != TARGET_SAME)
            REC_TRY(name_manifest(self, i, err));
    return claim(self, err);
}

static rec_status check_space(const copier *self, rec_error *err)
{
    if (!self->to.has_directories || rec_job_was_begun(self->job))
        return REC_OK;
    uint64_t needed = bytes_in_state(self, TARGET_FREE);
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
    if (!self->to.has_directories)
        REC_TRY(rec_copy_may_go_unread(self->context, item, &unread, result, err));
    if (!unread)
        return REC_UNSUPPORTED;
    REC_TRY(rec_txn_copy(self->dataset.txn, item->name, self->context->input, item->from.path,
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
    REC_TRY(rec_txn_create(self->dataset.txn, item->name,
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
    const outcome *known = &self->outcomes[unit];
    rec_transfer_result result = known->result;
    rec_copy_action action = REC_COPY_SKIPPED;
    rec_staged *staged = NULL;
    bool same = known->state == TARGET_SAME;
    rec_status status = REC_OK;
    if (known->state == TARGET_UNSURE)
        REC_TRY(compare(self, unit, &same, &result, err));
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
        rec_json_set_text(json, "target", self->targets[unit]->version);
        rec_json_set_text(json, "proof", self->context->read_back ? READ_BACK : "content");
    }
    return rec_job_finish_unit(self->job, unit, json, item->name, staged ? &staged : NULL, err);
}

static rec_status prepare_copy(void *context, rec_phase_size *size, rec_error *err)
{
    const copier *self = context;
    (void)err;
    *size = (rec_phase_size){
        .units = self->layout.count, .workers = self->workers, .total_bytes = self->total_bytes};
    return REC_OK;
}

static rec_status run_copy(void *context, const size_t *units, size_t count, rec_error *err)
{
    for (size_t i = 0; i < count; i++)
        REC_TRY(copy_unit(context, units[i], err));
    return REC_OK;
}

/* A note that names no proof rests on a CRC, and one made without --read-back on no such read. */
static rec_status confirm_skip(const copier *self, size_t unit, json_object *note, rec_error *err)
{
    const char *target = rec_json_text(note, "target"), *proof = rec_json_text(note, "proof");
    outcome *own = &self->outcomes[unit];
    bool same =
        own->state != TARGET_FREE && target && strcmp(target, self->targets[unit]->version) == 0;
    if (same && (!proof || (self->context->read_back && strcmp(proof, READ_BACK) != 0)))
        REC_TRY(compare(self, unit, &same, &own->result, err));
    if (same)
        return REC_OK;
    rec_error_set(err, REC_CHANGED, "\"%s\" changed at the destination since this job saw it",
                  self->layout.items[unit].name);
    return rec_hint(err, "discard the job with rec-job abort, and copy again");
}

static rec_status absorb_copy(void *context, size_t unit, json_object *json, rec_error *err)
{
    const copier *self = context;
    outcome *own = &self->outcomes[unit];
    uint64_t action;
    bool valid = rec_shard_entry_from_json(json, &own->result.entry) &&
                 rec_json_count(json, "action", &action) && action <= REC_COPY_SKIPPED;
    free(own->result.entry.name);
    own->result.entry.name = NULL;
    if (!valid)
        return rec_fail(err, REC_BAD_DATA, "the job's note on \"%s\" is damaged",
                        self->layout.items[unit].name);
    own->action = (rec_copy_action)action;
    own->result.checked = rec_json_bool(json, "checked") && own->action != REC_COPY_ON_SERVER;
    if (own->action == REC_COPY_SKIPPED)
        REC_TRY(confirm_skip(self, unit, json, err));
    own->state = own->action == REC_COPY_SKIPPED ? TARGET_SAME : TARGET_FREE;
    return REC_OK;
}

static bool is_known_empty(const rec_copy_item *item, const rec_transfer_result *result)
{
    const rec_shard_entry *listed = item->check == REC_CHECK_RECORDS ? item->from.expected : NULL;
    const rec_shard_entry *known = result->checked ? &result->entry : listed;
    return item->is_manifest || (known && known->tally.records == 0);
}

/* Each shard may be sound, and still the dataset have nothing in it. */
static rec_status refuse_empty_datasets(const copier *self, rec_error *err)
{
    const rec_copy_layout *layout = &self->layout;
    for (size_t i = 0; i < layout->count && !self->context->allow_empty;) {
        const rec_dataset *dataset = layout->items[i].dataset;
        bool empty = true;
        for (; i < layout->count && layout->items[i].dataset == dataset; i++)
            empty &= is_known_empty(&layout->items[i], &self->outcomes[i].result);
        if (!empty || !dataset || dataset->partial || dataset->is_part)
            continue;
        rec_finding finding;
        rec_finding_init(&finding, REC_FINDING_EMPTY, dataset->name, "it holds no records");
        rec_finding_hint(&finding, "if this is meant, pass --allow-empty");
        return rec_fail_finding(err, &finding);
    }
    return REC_OK;
}

/* A manifest is made only if each shard was checked, or was listed at the source. */
static void add_entry(const rec_copy_item *item, const rec_transfer_result *result,
                      rec_output *output)
{
    const rec_shard_entry *listed = item->from.expected;
    output->has_manifest =
        (output->has_manifest || output->manifest.count == 0) && (listed || result->checked);
    rec_output_add_shard(output, item->name, listed ? listed : &result->entry);
    if (item->dataset->manifest)
        memcpy(output->manifest.job, item->dataset->manifest->job, sizeof output->manifest.job);
    if (item->dataset->described_by)
        rec_lineage_join(&output->manifest.lineage, &item->dataset->described_by->lineage);
}

static rec_status publish(const copier *self, rec_copy_report *report, rec_error *err)
{
    const rec_copy_layout *layout = &self->layout;
    REC_TRY(claim(self, err));
    REC_TRY(refuse_empty_datasets(self, err));
    for (size_t i = 0; i < layout->count; i++)
        if (layout->items[i].needs_entry)
            add_entry(&layout->items[i], &self->outcomes[i].result,
                      &layout->outputs[layout->items[i].output]);
    REC_TRY(rec_publish_stage(self->context, &self->dataset, err));
    REC_TRY(rec_job_commit(self->job, err));
    report->committed = true;
    return REC_OK;
}

static void report_files(const copier *self)
{
    const rec_copy_layout *layout = &self->layout;
    for (size_t i = 0; i < layout->count; i++) {
        const rec_copy_item *item = &layout->items[i];
        const outcome *own = &self->outcomes[i];
        const rec_shard_entry *unchecked = own->result.checked ? NULL : item->from.expected;
        char *from = rec_path_printable(item->from.path),
             *to = rec_path_join(layout->root, item->name);
        rec_copied_file file = {from, to, own->action, own->result,
                                unchecked ? unchecked->tally.records : 0};
        if (!item->is_manifest)
            self->options->copied(self->options->context, &file);
        free(to);
        free(from);
    }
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
                             .root_mode = layout->root_mode,
                             .hold_bytes = self->hold_bytes};
    REC_TRY(rec_job_open(self->context, &place, &self->job, err));
    if (!self->job)
        return REC_OK;
    for (size_t i = 0; i < layout->count; i++) {
        rec_job_add_shard(self->job, &layout->items[i].from);
        rec_job_add_input(self->job, layout->items[i].name, NULL);
    }
    for (size_t i = 0; i < layout->meanings.sources.count; i++) {
        if (!rec_meaning_is_known(layout->meanings.items[i]))
            continue;
        rec_job_add_rule(self->job, "the meaning is carried");
        rec_job_add_side_input(self->job, rec_meaning_fingerprint(layout->meanings.items[i]).text,
                               NULL);
    }
    self->dataset = (rec_publication){.txn = rec_job_txn(self->job),
                                      .outputs = layout->outputs,
                                      .count = layout->output_count,
                                      .origin = REC_SHARDS_SAME};
    rec_copy_set_modes(layout, self->dataset.txn);
    REC_TRY(settle_targets(self, err));
    REC_TRY(rec_publish_check_neighbours(self->context, &self->dataset, err));
    REC_TRY(check_space(self, err));
    report->estimate = estimate(self);
    bool ready;
    REC_TRY(rec_job_run(self->job, &phase, 1, self, &ready, err));
    return ready ? publish(self, report, err) : REC_OK;
}

static rec_status copy_to_stdout(const copier *self, rec_sink *sink, rec_error *err)
{
    const rec_context *context = self->context;
    const rec_datasets *datasets = &self->layout.datasets;
    rec_progress_phase(context->observer, "copy", REC_UNKNOWN);
    for (size_t i = 0; i < datasets->count; i++) {
        const rec_dataset *dataset = &datasets->items[i];
        for (size_t j = 0; j < dataset->count; j++) {
            rec_transfer_options options = {.memory_bytes = rec_budget_left(),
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
    /* Not before the lock is free, since standard output may block. */
    if (report->committed)
        report_files(&self);
    for (size_t i = 0; self.targets && i < self.layout.count; i++)
        free(self.targets[i]);
    free(self.targets);
    free(self.outcomes);
    rec_charge_free(&self.charge);
    rec_copy_layout_free(&self.layout);
    return status;
}
