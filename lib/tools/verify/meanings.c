#include "tools/verify/meanings.h"

#include "base/alloc.h"
#include "dataset/agreement.h"
#include "dataset/meaning_join.h"
#include "dataset/side_files.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/names.h"
#include "tools/verify/together.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A dataset whose meaning no earlier one of its group has. */
typedef struct {
    size_t group, dataset;
} member;

typedef struct {
    rec_store *store;
    rec_meant_part *datasets;
    size_t count;
    const rec_verify_options *options;
    rec_verify_results *results;
    rec_datasets own; /* with --against: as they are found without it */
    rec_names own_names;
    size_t *own_numbers;  /* for each of those names */
    rec_names bad_files;  /* side files that were reported */
    rec_names told;       /* findings that were made, since datasets share their files */
    size_t dataset;       /* the one that is being checked */
    bool only_warns;      /* of a disagreement */
    size_t disagreements; /* so far */
} checker;

static const rec_dataset *current(const checker *self)
{
    return self->datasets[self->dataset].dataset;
}

static const char *name_of(const rec_dataset *dataset)
{
    return dataset->tfds_directory ? dataset->tfds_directory : dataset->name;
}

static void report(checker *self, const rec_finding *finding)
{
    char *text = rec_format("%d %s %s", finding->id, finding->file, finding->message);
    if (rec_names_insert(&self->told, text))
        rec_verify_results_add_late(self->results, self->datasets[self->dataset].whole, finding);
    free(text);
}

static void report_side_file(void *context, const rec_finding *finding)
{
    checker *self = context;
    if (rec_names_insert(&self->bad_files, finding->file))
        report(self, finding);
}

static void report_difference(checker *self, const rec_difference *difference, const char *first,
                              const char *second, const char *hint)
{
    rec_buf text = {0};
    rec_finding finding;
    rec_difference_describe(difference, first, second, &text);
    rec_finding_init(&finding, REC_FINDING_FEATURES_MISMATCH, name_of(current(self)), "%s",
                     rec_buf_text(&text));
    snprintf(finding.key, sizeof finding.key, "%s", difference->key);
    finding.warning = self->only_warns;
    rec_finding_hint(&finding, "%s", hint);
    report(self, &finding);
    rec_buf_free(&text);
}

/* Side files. */

static rec_status require_features(checker *self, const char *directory, rec_error *err)
{
    char *path = rec_path_join(directory, REC_TFDS_FEATURES);
    bool exists = true;
    rec_error why = {0};
    rec_status status = rec_store_exists(self->store, path, &exists, &why);
    if (status == REC_OK && !exists) {
        rec_finding finding;
        rec_finding_init(&finding, REC_FINDING_MISSING_FILE, path,
                         "this file is missing, so nothing says how to decode the records");
        rec_finding_hint(&finding, "fetch it again; if the dataset is only ever loaded by its own "
                                   "builder class, pass --no-features");
        report_side_file(self, &finding);
    }
    free(path);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
}

void rec_count_side_files_as_checked(rec_datasets *datasets)
{
    rec_names covered = {0};
    for (size_t d = 0; datasets->unchecked_count > 0 && d < datasets->count; d++) {
        const rec_manifest *manifest = datasets->items[d].described_by;
        char *folder = manifest ? rec_dataset_manifest_folder(&datasets->items[d]) : NULL;
        for (size_t i = 0; folder && i < manifest->side_count; i++) {
            char *path = rec_path_join(folder, manifest->side_files[i].name);
            rec_names_insert(&covered, path);
            free(path);
        }
        free(folder);
    }
    size_t kept = 0;
    for (size_t i = 0; i < datasets->unchecked_count; i++) {
        if (rec_names_has(&covered, datasets->unchecked[i].path))
            free(datasets->unchecked[i].path);
        else
            datasets->unchecked[kept++] = datasets->unchecked[i];
    }
    datasets->unchecked_count = kept;
    rec_names_free(&covered);
}

static rec_status check_side_files(checker *self, rec_error *err)
{
    rec_names seen = {0}, directories = {0};
    rec_status status = REC_OK;
    for (self->dataset = 0; status == REC_OK && self->dataset < self->count; self->dataset++)
        status =
            rec_side_files_check(self->store, current(self), &seen, report_side_file, self, err);
    for (self->dataset = 0; status == REC_OK && self->dataset < self->count; self->dataset++) {
        const char *directory = current(self)->tfds_directory;
        if (directory && !self->options->no_features && rec_names_insert(&directories, directory))
            status = require_features(self, directory, err);
    }
    rec_names_free(&directories);
    rec_names_free(&seen);
    return status;
}

/* Reading meanings. */

/*
 * What cannot be read is a finding, and leaves the meaning unknown. A features.json is reported by
 * the checks of content.
 */
static rec_status read_meaning(checker *self, const rec_dataset *dataset, rec_meaning *meaning,
                               rec_error *err)
{
    bool from_tfds = dataset->tfds_directory && !rec_meaning_is_recorded(dataset);
    if (dataset->count == 0 || (from_tfds && self->options->no_features))
        return REC_OK;
    rec_error why = {0};
    rec_status status = rec_meaning_of_dataset(self->store, dataset, meaning, &why);
    if (status != REC_BAD_DATA && status != REC_DENIED && status != REC_UNREADABLE)
        return rec_error_copy(err, &why);
    rec_meaning_free(meaning);
    if (from_tfds && strstr(why.message, REC_TFDS_FEATURES))
        return REC_OK;
    rec_finding finding;
    rec_finding_init(
        &finding, status == REC_BAD_DATA ? REC_FINDING_MANIFEST_MISMATCH : REC_FINDING_UNREADABLE,
        name_of(dataset), "what its keys mean was not checked: %s", why.message);
    report(self, &finding);
    return REC_OK;
}

/* With --against, the dataset as its own manifest describes it. */
static const rec_dataset *own_version(const checker *self, const rec_dataset *dataset)
{
    size_t number = dataset->count > 0
                        ? rec_names_find(&self->own_names, rec_view_text(dataset->files[0].path))
                        : REC_NAME_ABSENT;
    return number == REC_NAME_ABSENT ? dataset : &self->own.items[self->own_numbers[number]];
}

static rec_status find_own_versions(checker *self, const char *const *arguments, size_t count,
                                    rec_error *err)
{
    rec_find_options find = {.allow_empty = true};
    rec_error why = {0};
    rec_status status = rec_datasets_find(self->store, arguments, count, &find, &self->own, &why);
    size_t named = 0;
    for (size_t i = 0; status == REC_OK && i < self->own.count; i++)
        for (size_t f = 0; f < self->own.items[i].count; f++)
            if (rec_names_insert(&self->own_names, self->own.items[i].files[f].path))
                *REC_APPEND(self->own_numbers, named) = i;
    /* The other manifest may be all that tells of the data. */
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &why);
}

/* Manifests and schemas against the data's own names. */

static bool names_classes(const rec_schema *schema)
{
    for (size_t i = 0; i < schema->keys.count; i++)
        if (schema->features[i].labels.count > 0)
            return true;
    return false;
}

static bool is_reported(const checker *self, const rec_dataset *dataset, rec_view key)
{
    char *name = rec_labels_file_name(key);
    char *path = dataset->tfds_directory ? rec_path_join(dataset->tfds_directory, name)
                                         : rec_path_beside(dataset->files[0].path, name);
    bool reported = rec_names_has(&self->bad_files, path);
    free(path);
    free(name);
    return reported;
}

/* `theirs` is a schema file's, or a manifest's. */
static void compare_classes(checker *self, const rec_schema *theirs, const char *their_name,
                            const rec_meaning *own, const char *hint)
{
    for (size_t i = 0; i < theirs->keys.count; i++) {
        rec_view key = theirs->keys.items[i];
        const rec_feature_spec *spec = rec_meaning_find_label(own, key);
        rec_difference difference;
        if (spec && rec_classes_differ(key, &theirs->features[i], spec, &difference) &&
            !is_reported(self, current(self), key))
            report_difference(self, &difference, their_name, name_of(current(self)), hint);
    }
}

/* TFDS refuses to load a label whose file has another number of names. */
static void check_class_counts(checker *self, const rec_schema *schema)
{
    for (size_t i = 0; current(self)->tfds_directory && i < schema->keys.count; i++) {
        const rec_feature_spec *spec = &schema->features[i];
        if (spec->classes == 0 || spec->classes == rec_feature_spec_classes(spec))
            continue;
        char *name = rec_tfds_labels_file_name(schema, i);
        char *path = rec_path_join(current(self)->tfds_directory, name);
        rec_finding finding;
        rec_finding_init(&finding, REC_FINDING_FEATURES_MISMATCH, path,
                         "it names %zu class%s, but " REC_TFDS_FEATURES " says %" PRIu64,
                         spec->labels.count, spec->labels.count == 1 ? "" : "es", spec->classes);
        snprintf(finding.key, sizeof finding.key, "%s", rec_names_text(&schema->keys, i));
        report_side_file(self, &finding);
        free(path);
        free(name);
    }
}

/* Holds a manifest to the label files, whether or not it covers them. */
static rec_status check_recorded(checker *self, const rec_dataset *dataset,
                                 const rec_meaning *recorded, rec_error *err)
{
    if (!rec_meaning_is_recorded(dataset) || !names_classes(&recorded->schema))
        return REC_OK;
    rec_dataset bare = *dataset;
    rec_meaning files = {0};
    bare.described_by = NULL;
    rec_status status = read_meaning(self, &bare, &files, err);
    if (status == REC_OK)
        compare_classes(self, &recorded->schema, dataset->manifest_path, &files,
                        "the label file is not the one that these records were written with");
    rec_meaning_free(&files);
    return status;
}

static rec_status check_against(checker *self, const rec_meaning *own, rec_error *err)
{
    const rec_dataset *dataset = current(self);
    if (!self->options->against || !rec_meaning_is_recorded(dataset))
        return REC_OK;
    rec_meaning listed = {0};
    rec_difference difference;
    rec_status status = read_meaning(self, dataset, &listed, err);
    if (status == REC_OK && rec_meanings_differ(&listed, own, &difference) &&
        !is_reported(self, dataset, rec_view_text(difference.key)))
        report_difference(self, &difference, self->options->against, name_of(dataset),
                          "the records mean something else than when that manifest was made");
    rec_meaning_free(&listed);
    return status;
}

static bool schemas_name_classes(const rec_inspector *inspector)
{
    for (size_t i = 0; inspector && i < inspector->schema_paths->count; i++)
        if (names_classes(&inspector->schemas[i]))
            return true;
    return false;
}

static rec_status check_alone(checker *self, const rec_meaning *own, rec_error *err)
{
    const rec_inspector *inspector = self->options->inspector;
    for (size_t i = 0; inspector && i < inspector->schema_paths->count; i++)
        compare_classes(self, &inspector->schemas[i], rec_names_text(inspector->schema_paths, i),
                        own,
                        "to give the data the schema's numbers, write it again with rec-write "
                        "--schema");
    check_class_counts(self, &own->schema);
    REC_TRY(check_against(self, own, err));
    return check_recorded(self, own_version(self, current(self)), own, err);
}

/* Datasets against each other. */

static void report_disagreement(void *context, const char *earlier, const char *later,
                                const rec_difference *difference)
{
    checker *self = context;
    const char *hint =
        self->only_warns ? "if these datasets have nothing to do with each other, verify them apart"
        : difference->of_classes
            ? "rec-shard gives them one numbering, as in: rec-shard -o 'new/{split}.tfrecord@' "
              "train=DATASET test=DATASET; if they are unrelated, verify them apart"
            : "write one again with rec-write --like the other; if they are unrelated, verify "
              "them apart";
    self->disagreements++;
    report_difference(self, difference, earlier, later, hint);
}

/* On a store each look for label files is a request, so none is made in vain. */
static bool is_worth_reading(const checker *self, bool has_company)
{
    const rec_dataset *dataset = current(self);
    return has_company || dataset->tfds_directory || rec_meaning_is_recorded(dataset) ||
           rec_meaning_is_recorded(own_version(self, dataset)) ||
           schemas_name_classes(self->options->inspector);
}

/* `all` has the plain datasets of the groups before, and is NULL if there is only one such group.
 */
static rec_status check_member(checker *self, rec_agreement *group, rec_agreement *all,
                               rec_error *err)
{
    const char *name = name_of(current(self));
    size_t before = self->disagreements;
    rec_meaning own = {0};
    rec_status status = read_meaning(self, own_version(self, current(self)), &own, err);
    if (status == REC_OK)
        status = check_alone(self, &own, err);
    if (status == REC_OK && group)
        status = rec_agreement_add(group, &own, name, report_disagreement, self, err);
    self->only_warns = true;
    if (status == REC_OK && all && !current(self)->tfds_directory && self->disagreements == before)
        status = rec_agreement_add(all, &own, name, report_disagreement, self, err);
    self->only_warns = false;
    rec_meaning_free(&own);
    return status;
}

static int compare_members(const void *first, const void *second)
{
    const member *a = first, *b = second;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->dataset > b->dataset) - (a->dataset < b->dataset);
}

/* With --disjoint, the user has said that all are splits of one dataset. */
static member *list_members(const checker *self, size_t *count)
{
    const rec_inspector *inspector = self->options->inspector;
    rec_names groups = {0}, seen = {0};
    member *members = rec_alloc(self->count, sizeof *members);
    for (size_t d = 0; d < self->count; d++) {
        const rec_dataset *dataset = self->datasets[d].dataset;
        if (dataset->count == 0)
            continue;
        char *group =
            inspector && inspector->sides ? rec_strdup("") : rec_group_of_dataset(dataset);
        char *source = rec_meaning_source(own_version(self, dataset));
        char *folder = rec_path_directory(dataset->files[0].path);
        char *key = rec_format("%s\n%s\n%s", group, source, folder);
        if (rec_names_insert(&seen, key))
            members[(*count)++] = (member){rec_names_add(&groups, rec_view_text(group)), d};
        free(key);
        free(folder);
        free(source);
        free(group);
    }
    rec_names_free(&seen);
    rec_names_free(&groups);
    qsort(members, *count, sizeof *members, compare_members);
    return members;
}

static bool has_several_plain_groups(const checker *self, const member *members, size_t count)
{
    const member *first = NULL;
    for (const member *at = members; at < members + count; at++) {
        if (self->datasets[at->dataset].dataset->tfds_directory)
            continue;
        if (first && first->group != at->group)
            return true;
        first = at;
    }
    return false;
}

static rec_status check_groups(checker *self, rec_error *err)
{
    size_t count = 0;
    member *members = list_members(self, &count);
    bool several = has_several_plain_groups(self, members, count);
    rec_agreement group = {0}, all = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < count; i++) {
        bool is_first = i == 0 || members[i - 1].group != members[i].group;
        bool is_last = i + 1 == count || members[i + 1].group != members[i].group;
        bool alone = is_first && is_last;
        self->dataset = members[i].dataset;
        if (is_worth_reading(self, several || !alone))
            status = check_member(self, alone ? NULL : &group, several ? &all : NULL, err);
        if (is_last)
            rec_agreement_free(&group);
    }
    rec_agreement_free(&group);
    rec_agreement_free(&all);
    free(members);
    return status;
}

rec_status rec_verify_meanings(const rec_context *context, const rec_datasets *datasets,
                               const char *const *arguments, size_t count,
                               const rec_verify_options *options, rec_verify_results *results,
                               rec_error *err)
{
    checker self = {context->input, .options = options, .results = results};
    self.datasets = rec_datasets_by_meaning(datasets, &self.count);
    rec_status status = check_side_files(&self, err);
    if (status == REC_OK && options->against)
        status = find_own_versions(&self, arguments, count, err);
    if (status == REC_OK)
        status = check_groups(&self, err);
    rec_names_free(&self.told);
    rec_names_free(&self.bad_files);
    rec_names_free(&self.own_names);
    free(self.own_numbers);
    free(self.datasets);
    rec_datasets_free(&self.own);
    return status;
}
