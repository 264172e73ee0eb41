#include "tools/verify/content/content.h"

#include "base/alloc.h"
#include "example/check.h"
#include "store/path.h"
#include "tfds/info.h"
#include "tfds/schema.h"
#include "tools/verify/content/repeats.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_SCHEMA_BYTES (16 * REC_MIB)

typedef struct {
    rec_schema schema;
    rec_finding *fault; /* of features.json itself, or NULL */
} tfds_rules;

typedef struct {
    const rec_schema *tfds_schema; /* of the dataset that it last worked on, or NULL */
    /* The record that is being checked, and a finding on it whose message is being written. */
    const char *path;
    rec_record record;
    rec_findings *findings;
    rec_finding *open;
    const char *rules_name, *open_rules_name; /* the schema's path, if there are several */
    rec_buf message;
    rec_checker *checkers[]; /* for each schema, and then for tfds_schema */
} worker_state;

typedef struct {
    const rec_schema *tfds_schema; /* or NULL */
    _Atomic uint64_t records;
} dataset_state;

typedef struct {
    rec_inspector inspector;
    const rec_context *context;
    rec_content_options options;
    rec_names schema_paths;
    rec_schema *schemas; /* for each of those */
    const rec_datasets *datasets;
    dataset_state *by_dataset;
    rec_names tfds_directories;
    tfds_rules *tfds; /* for each of those */
    rec_sides sides;
    rec_names repeat_keys;
    rec_repeats **repeats; /* for each of those */
    bool compares_keys;
    worker_state **workers;
    unsigned worker_count;
} content;

static void close_finding(worker_state *worker)
{
    if (worker->open && worker->open_rules_name)
        rec_buf_printf(&worker->message, " (by %s)", worker->open_rules_name);
    if (worker->open)
        snprintf(worker->open->message, sizeof worker->open->message, "%s",
                 rec_buf_text(&worker->message));
    worker->open = NULL;
    worker->message.size = 0;
}

static rec_buf *open_finding(void *context, rec_rule rule, rec_view key)
{
    worker_state *worker = context;
    close_finding(worker);
    rec_finding *finding = worker->open =
        rec_findings_add(worker->findings, rec_rule_finding(rule), rec_rule_warns(rule), rule, key);
    if (!finding)
        return NULL;
    rec_finding_init(finding, rec_rule_finding(rule), worker->path, "%s", "");
    worker->open_rules_name = worker->rules_name;
    rec_finding_set_key(finding, key);
    finding->warning = rec_rule_warns(rule);
    finding->record = worker->record.place.index;
    finding->offset = worker->record.place.offset;
    if (rule == REC_RULE_IMAGE || rule == REC_RULE_IMAGE_DAMAGE) {
        rec_buf command = {0};
        rec_buf_printf(&command, "rec-cat --at %" PRIu64 " -o . --save ", finding->offset);
        rec_buf_add_shell_word(&command, finding->key);
        rec_buf_add_byte(&command, ' ');
        rec_buf_add_shell_word(&command, worker->path);
        rec_finding_hint(finding, "to look at it: %s", rec_buf_text(&command));
        rec_buf_free(&command);
    }
    return &worker->message;
}

static void report(worker_state *worker, rec_rule rule, rec_view key, const char *before,
                   const char *text)
{
    rec_buf *message = open_finding(worker, rule, key);
    if (message && key.size > 0)
        rec_buf_printf(message, "\"%s\": ", worker->open->key);
    if (message)
        rec_buf_printf(message, "%s%s", before, text);
}

static rec_status check_record(content *self, const rec_place *place, const rec_chunk *chunk,
                               rec_error *err)
{
    worker_state *worker = self->workers[chunk->worker];
    rec_example *example = chunk->example;
    size_t schemas = self->schema_paths.count, checkers = schemas + (worker->tfds_schema != NULL);
    bool parsed = rec_example_parse(example, worker->record.payload);
    bool must_be_example = checkers > 0 || self->compares_keys;
    if (must_be_example && example->past_limit)
        return rec_fail(err, REC_LIMIT, "cannot check record %" PRIu64 " of \"%s\": %s",
                        worker->record.place.index, worker->path, example->problem);
    if (must_be_example && !parsed)
        report(worker, REC_RULE_EXAMPLE, example->problem_key,
               "the payload is not a tf.train.Example: ", example->problem);
    else if (must_be_example && example->quirk != REC_QUIRK_NONE)
        report(worker,
               example->quirk == REC_QUIRK_EXTRA_FIELD ? REC_RULE_EXTRA_FIELD : REC_RULE_ENCODING,
               example->quirk_key, "", rec_quirk_text(example->quirk));
    for (size_t i = 0; parsed && i < checkers; i++) {
        if (schemas > 1 && i < schemas)
            worker->rules_name = rec_names_text(&self->schema_paths, i);
        REC_TRY(rec_checker_check(worker->checkers[i], example, err));
        worker->rules_name = NULL;
    }
    for (size_t i = 0; i < self->repeat_keys.count; i++) {
        const char *lacked;
        REC_TRY(rec_repeats_add(self->repeats[i], chunk->worker, place->file_index, &worker->record,
                                parsed ? example : NULL, &lacked, err));
        if (parsed && lacked)
            report(worker, REC_RULE_NO_IDENTITY, rec_view_text(lacked), "",
                   "the key is missing, so the record cannot be compared with the others");
    }
    return REC_OK;
}

static rec_status inspect(rec_inspector *inspector, const rec_place *place, const rec_chunk *chunk,
                          rec_findings *findings, rec_error *err)
{
    content *self = (content *)inspector;
    worker_state *worker = self->workers[chunk->worker];
    dataset_state *dataset = &self->by_dataset[place->dataset_index];
    const rec_schema *tfds = dataset->tfds_schema;
    dataset->records += chunk->batch.count;
    if (worker->tfds_schema != tfds) {
        rec_checker **last = &worker->checkers[self->schema_paths.count];
        rec_checker_free(*last);
        *last = tfds ? rec_checker_new(tfds, open_finding, worker) : NULL;
        worker->tfds_schema = tfds;
    }
    if (!tfds && self->schema_paths.count + self->repeat_keys.count == 0)
        return REC_OK;

    worker->path = place->file->path;
    worker->findings = findings;
    rec_status status = REC_OK;
    for (rec_batch rest = chunk->batch; status == REC_OK && rec_batch_next(&rest, &worker->record);)
        status = check_record(self, place, chunk, err);
    close_finding(worker);
    return status;
}

/* Where no feature is left to check, the run has not done what it promises. */
static rec_finding *describe_unchecked(const char *path, const rec_strings *keys, bool any_checked)
{
    rec_finding *finding = rec_alloc(1, sizeof *finding);
    if (!any_checked) {
        rec_finding_init(finding, REC_FINDING_UNREADABLE, path,
                         "none of its features is of a known kind, so no record was held to it");
        rec_finding_hint(finding, "pass --no-features, and give the rules with --schema");
        return finding;
    }
    rec_buf names = {0};
    for (size_t i = 0; i < keys->count; i++)
        rec_buf_printf(&names, "%s\"%s\"", i > 0 ? ", " : "", keys->items[i]);
    rec_finding_init(finding, REC_FINDING_SCHEMA, path,
                     "%zu feature%s of an unknown kind %s not checked: %s", keys->count,
                     rec_plural(keys->count), keys->count == 1 ? "was" : "were",
                     rec_buf_text(&names));
    finding->warning = true;
    rec_buf_free(&names);
    return finding;
}

static rec_status load_tfds(content *self, const char *directory, tfds_rules *rules, rec_error *err)
{
    rec_strings unchecked = {0};
    rec_status status =
        rec_tfds_load_rules(self->context->input, directory, &rules->schema, &unchecked, err);
    char *path = rec_path_join(directory, REC_TFDS_FEATURES);
    if (status != REC_OK)
        rec_schema_free(&rules->schema);
    if (status == REC_OK && unchecked.count > 0)
        rules->fault = describe_unchecked(path, &unchecked, rules->schema.keys.count > 0);
    if (status == REC_BAD_DATA) {
        rules->fault = rec_alloc(1, sizeof *rules->fault);
        rec_finding_init(rules->fault, REC_FINDING_SCHEMA, path, "features were not checked: %s",
                         err->message);
    }
    /* A missing file is reported with the other side files. */
    if (status == REC_BAD_DATA || status == REC_NOT_FOUND)
        rec_error_clear(err);
    free(path);
    rec_strings_free(&unchecked);
    return err->status;
}

static rec_status begin_tfds(content *self, rec_error *err)
{
    self->tfds = rec_alloc(self->datasets->count, sizeof *self->tfds);
    for (size_t d = 0; d < self->datasets->count && !self->options.skip_tfds; d++) {
        const char *directory = self->datasets->items[d].tfds_directory;
        if (!directory)
            continue;
        size_t known = self->tfds_directories.count;
        size_t number = rec_names_add(&self->tfds_directories, rec_view_text(directory));
        tfds_rules *rules = &self->tfds[number];
        if (number == known)
            REC_TRY(load_tfds(self, directory, rules, err));
        if (rules->schema.keys.count > 0) {
            self->by_dataset[d].tfds_schema = &rules->schema;
            self->inspector.idle = false;
        }
    }
    return REC_OK;
}

/* --unique and --disjoint by one key share a sorter. */
static rec_status begin_repeats(content *self, rec_error *err)
{
    const rec_content_options *options = &self->options;
    if (options->disjoint.count > 0) {
        REC_TRY(rec_sides_choose(self->datasets, &options->side_names, &self->sides, err));
        self->inspector.sides = &self->sides.names;
        self->inspector.side_of_file = self->sides.of_file;
    }
    for (size_t i = 0; i < self->repeat_keys.count; i++) {
        const char *key = rec_names_text(&self->repeat_keys, i);
        rec_repeats_options wanted = {
            .key = key,
            .unique = rec_strings_contain(&options->unique, key),
            .sides = rec_strings_contain(&options->disjoint, key) ? &self->sides : NULL,
            .wanted_findings = options->wanted_findings,
            .temp = options->temp};
        self->compares_keys |= *key != '\0';
        REC_TRY(rec_repeats_new(self->context->output, self->datasets, &wanted, self->worker_count,
                                &self->repeats[i], err));
    }
    return REC_OK;
}

static rec_status begin(rec_inspector *inspector, const rec_datasets *datasets, unsigned workers,
                        rec_error *err)
{
    content *self = (content *)inspector;
    self->datasets = datasets;
    self->by_dataset = rec_alloc(datasets->count, sizeof *self->by_dataset);
    self->workers = rec_alloc(workers, sizeof(worker_state *));
    for (; self->worker_count < workers; self->worker_count++) {
        worker_state *worker = self->workers[self->worker_count] =
            rec_alloc(1, sizeof *worker + (self->schema_paths.count + 1) * sizeof(rec_checker *));
        for (size_t i = 0; i < self->schema_paths.count; i++)
            worker->checkers[i] = rec_checker_new(&self->schemas[i], open_finding, worker);
    }
    REC_TRY(begin_repeats(self, err));
    inspector->idle = self->schema_paths.count + self->repeat_keys.count == 0;
    return begin_tfds(self, err);
}

static void check_record_counts(const content *self, rec_file_emit_fn *emit, void *context)
{
    rec_finding finding;
    for (size_t d = 0, file = 0; d < self->datasets->count; d++) {
        const rec_dataset *dataset = &self->datasets->items[d];
        uint64_t count = self->by_dataset[d].records;
        for (size_t i = 0; i < self->schema_paths.count; i++) {
            const rec_count_range *range = &self->schemas[i].records;
            bool few = count < range->min;
            if (rec_count_in_range(range, count))
                continue;
            rec_finding_init(&finding, REC_FINDING_SCHEMA, dataset->name,
                             "it has %" PRIu64 " record%s, and the schema asks for at %s %" PRIu64,
                             count, rec_plural(count), few ? "least" : "most",
                             few ? range->min : range->max);
            emit(context, dataset->count == 1 ? file : REC_NO_FILE, &finding);
        }
        file += dataset->count;
    }
}

static rec_status finish(rec_inspector *inspector, rec_file_emit_fn *emit, void *context,
                         rec_error *err)
{
    content *self = (content *)inspector;
    for (size_t i = 0; i < self->tfds_directories.count; i++) {
        if (self->tfds[i].fault)
            emit(context, REC_NO_FILE, self->tfds[i].fault);
    }
    check_record_counts(self, emit, context);
    for (size_t i = 0; i < self->repeat_keys.count; i++)
        REC_TRY(rec_repeats_finish(self->repeats[i], emit, context, err));
    return REC_OK;
}

/* The first check that has its answer only after the last file, or NULL. */
static const char *check_that_spans_files(const content *self)
{
    if (self->repeat_keys.count > 0)
        return self->options.unique.count > 0 ? "--unique" : "--disjoint";
    for (size_t i = 0; i < self->schema_paths.count; i++) {
        const rec_count_range *records = &self->schemas[i].records;
        if (records->min > 0 || records->has_max)
            return records->min > 0 ? "the schema's min_records" : "the schema's max_records";
    }
    return NULL;
}

static void add_each_once(rec_names *names, const rec_strings *texts)
{
    for (size_t i = 0; i < texts->count; i++)
        rec_names_add(names, rec_view_text(texts->items[i]));
}

static rec_status load_schema(content *self, const char *path, rec_schema *schema, rec_error *err)
{
    rec_buf text = {0};
    rec_status status =
        rec_store_read_all(self->context->input, path, MAX_SCHEMA_BYTES, &text, err);
    self->inspector.rules_hash = rec_hash64(rec_buf_view(&text), self->inspector.rules_hash);
    if (status == REC_OK)
        status = rec_schema_parse(rec_buf_view(&text), path, schema, err);
    rec_buf_free(&text);
    return status;
}

rec_status rec_content_new(const rec_context *context, const rec_content_options *options,
                           rec_inspector **inspector, rec_error *err)
{
    content *self = rec_alloc(1, sizeof *self);
    *inspector = &self->inspector;
    self->inspector = (rec_inspector){.begin = begin, .inspect = inspect, .finish = finish};
    self->context = context;
    self->options = *options;
    add_each_once(&self->schema_paths, &options->schemas);
    add_each_once(&self->repeat_keys, &options->unique);
    add_each_once(&self->repeat_keys, &options->disjoint);
    self->schemas = rec_alloc(self->schema_paths.count, sizeof *self->schemas);
    self->inspector.schema_paths = &self->schema_paths;
    self->inspector.schemas = self->schemas;
    self->repeats = rec_alloc(self->repeat_keys.count, sizeof(rec_repeats *));
    for (size_t i = 0; i < self->schema_paths.count; i++)
        REC_TRY(load_schema(self, rec_names_text(&self->schema_paths, i), &self->schemas[i], err));

    const char *spanning = check_that_spans_files(self);
    self->inspector.blames_late = spanning != NULL;
    if (!spanning || context->job.mode == REC_JOB_ONCE)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "%s spans files, so it cannot be split into tasks", spanning);
    return rec_hint(err, "check it in a command of its own, without --plan");
}

void rec_content_free(rec_inspector *inspector)
{
    content *self = (content *)inspector;
    if (!self)
        return;
    for (unsigned i = 0; i < self->worker_count; i++) {
        worker_state *worker = self->workers[i];
        for (size_t j = 0; j <= self->schema_paths.count; j++)
            rec_checker_free(worker->checkers[j]);
        rec_buf_free(&worker->message);
        free(worker);
    }
    for (size_t i = 0; i < self->repeat_keys.count; i++)
        rec_repeats_free(self->repeats[i]);
    for (size_t i = 0; i < self->schema_paths.count; i++)
        rec_schema_free(&self->schemas[i]);
    for (size_t i = 0; i < self->tfds_directories.count; i++) {
        rec_schema_free(&self->tfds[i].schema);
        free(self->tfds[i].fault);
    }
    rec_names_free(&self->tfds_directories);
    rec_names_free(&self->schema_paths);
    rec_names_free(&self->repeat_keys);
    rec_sides_free(&self->sides);
    free(self->schemas);
    free(self->repeats);
    free(self->tfds);
    free(self->workers);
    free(self->by_dataset);
    free(self);
}
