#include "tools/repair/shape.h"

#include "base/alloc.h"
#include "base/names.h"
#include "dataset/likeness.h"
#include "dataset/side_files.h"
#include "output/destination.h"
#include "store/path.h"
#include "tfds/names.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    const rec_context *context;
    const rec_repair_options *options;
    rec_repair_shape *shape;
    rec_tfds_splits new_splits;
    rec_error bad_side_file; /* the first that cannot be made again */
} shaper;

/* Only a count or a list gives a missing file its place, and so its share of the loss. */
static bool is_mendable(const rec_dataset *dataset, const rec_finding *finding)
{
    if (finding->id == REC_FINDING_MISSING_SHARD)
        return dataset->set.is_set || dataset->tfds_split || dataset->count == 0;
    return finding->id == REC_FINDING_MANIFEST_MISMATCH;
}

/* Missing and mismatched shards are what a repair is for. An unsettled set is not. */
static rec_status judge_findings(const rec_context *context, const rec_datasets *datasets,
                                 rec_error *err)
{
    for (size_t i = 0; i < datasets->count; i++) {
        for (size_t j = 0; j < datasets->items[i].finding_count; j++) {
            rec_finding finding = rec_dataset_finding_expand(&datasets->items[i].findings[j]);
            bool about_metadata = rec_ends_with(finding.file, ".json");
            if (finding.warning || about_metadata)
                rec_log(context->observer, REC_LOG_WARNING, "%s: %s", finding.file,
                        finding.message);
            else if (!is_mendable(&datasets->items[i], &finding))
                return rec_fail_finding(err, &finding);
        }
    }
    return REC_OK;
}

static void add_plan(shaper *self, const rec_dataset *dataset, const rec_input *file, bool missing)
{
    rec_shard_plan *plan = REC_APPEND(self->shape->plans, self->shape->count);
    plan->copies = rec_alloc(1 + self->options->others.count, sizeof *plan->copies);
    plan->copies[plan->copy_count++] = *file;
    plan->is_missing = missing;
    plan->siblings = dataset->manifest;
}

/* Takes over `path`. Manifests list their shards in order. */
static void add_missing(shaper *self, const rec_dataset *dataset, size_t index, char *path,
                        uint64_t tfds_records)
{
    const rec_manifest *manifest = dataset->manifest;
    rec_input file = {.path = path, .name = rec_path_base(path), .tfds_records = tfds_records};
    if (manifest && index < manifest->count && rec_ends_with(path, manifest->shards[index].name))
        file.expected = &manifest->shards[index];
    rec_strings_take(&self->shape->missing_paths, path);
    add_plan(self, dataset, &file, true);
}

static uint64_t index_of(const rec_input *file)
{
    rec_set_name set = {0};
    uint64_t index = 0;
    rec_shard_name_parse(file->path, &set, &index);
    rec_set_name_free(&set);
    return index;
}

static bool is_whole_set(const rec_dataset *dataset)
{
    return dataset->set.is_set && !dataset->partial;
}

static void add_shards(shaper *self, const rec_dataset *dataset)
{
    if (!is_whole_set(dataset)) {
        for (size_t i = 0; i < dataset->count; i++)
            add_plan(self, dataset, &dataset->files[i], false);
        if (dataset->count == 0)
            add_missing(self, dataset, 0, rec_strdup(dataset->set.stem), REC_UNKNOWN);
        return;
    }
    uint64_t count = dataset->set.count;
    const rec_input **files = rec_alloc(count + 1, sizeof(rec_input *));
    for (size_t i = 0; i < dataset->count; i++)
        files[REC_MIN(index_of(&dataset->files[i]), count)] = &dataset->files[i];
    uint64_t first = files[count] != NULL; /* counted from 1 */
    for (uint64_t i = 0; i < count; i++) {
        if (files[first + i])
            add_plan(self, dataset, files[first + i], false);
        else
            add_missing(self, dataset, i, rec_shard_path(&dataset->set, first + i, count),
                        REC_UNKNOWN);
    }
    free(files);
}

static rec_status add_split(shaper *self, rec_repair_group *group, rec_error *err)
{
    const rec_dataset *dataset = group->dataset;
    rec_repair_shape *shape = self->shape;
    const rec_tfds_directory *from = &shape->meaning.tfds;
    size_t place = 0, next = 0;
    while (place < from->splits.count &&
           strcmp(from->splits.items[place].name, dataset->tfds_split) != 0)
        place++;
    if (place == from->splits.count)
        return rec_fail(err, REC_CHANGED, "the splits of \"%s\" changed", from->path);
    const rec_tfds_split *old = &from->splits.items[place];
    for (size_t i = 0; i < old->files.count; i++) {
        const char *name = old->files.items[i];
        shape->tfds_shards_differ |=
            strcmp(name, self->new_splits.items[place].files.items[i]) != 0;
        if (next < dataset->count && rec_ends_with(dataset->files[next].path, name))
            add_plan(self, dataset, &dataset->files[next++], false);
        else
            add_missing(self, dataset, i, rec_path_join(from->path, name), old->lengths[i]);
        rec_strings_take(&shape->names,
                         rec_path_join(shape->new_directory ? shape->new_directory : "",
                                       self->new_splits.items[place].files.items[i]));
    }
    uint64_t index;
    if (dataset->set.is_set)
        rec_shard_name_parse(shape->names.items[group->first], &group->set, &index);
    if (next == dataset->count)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "\"%s\" is not among the shards that " REC_TFDS_INFO " lists",
                  dataset->files[next].path);
    return rec_hint(err, "remove it, or repair its set alone, as NAME@");
}

static rec_status name_shards(shaper *self, rec_repair_group *group, rec_error *err)
{
    const rec_dataset *dataset = group->dataset;
    const char *destination = self->options->destination;
    rec_repair_shape *shape = self->shape;
    if (shape->to_directory && is_whole_set(dataset)) {
        group->set = (rec_set_name){rec_strdup(rec_path_base(dataset->set.stem)),
                                    rec_strdup(dataset->set.extension), true, dataset->set.count};
    } else if (!shape->to_directory) {
        REC_TRY(rec_set_name_parse(rec_path_base(destination), &group->set, err));
        if (group->set.is_set ? group->set.count > 0 && group->set.count != group->count
                              : group->count > 1) {
            rec_error_set(err, REC_USAGE, "\"%s\" has %zu shard%s, and a repair keeps them apart",
                          dataset->name, group->count, rec_plural(group->count));
            return rec_hint(err, "write to NAME@ or to a directory; rec-shard can then merge them");
        }
        group->set.count = group->count;
    }
    for (size_t i = 0; i < group->count; i++) {
        char *source = rec_path_printable(shape->plans[group->first + i].copies->path);
        rec_strings_take(&shape->names, group->set.stem
                                            ? rec_shard_path(&group->set, i, group->count)
                                            : rec_strdup(rec_path_base(source)));
        free(source);
    }
    return REC_OK;
}

static void warn_of_dropped_splits(shaper *self)
{
    rec_repair_shape *shape = self->shape;
    const rec_tfds_directory *from = &shape->meaning.tfds;
    for (size_t i = 0; i < from->splits.count; i++) {
        const char *split = from->splits.items[i].name;
        bool named = false;
        for (size_t j = 0; j < shape->sources.count; j++)
            named |= strcmp(shape->sources.items[j].tfds_split, split) == 0;
        if (!named)
            rec_log(self->context->observer, REC_LOG_WARNING,
                    "the split \"%s\" is not repaired, so the new " REC_TFDS_INFO " lacks it",
                    split);
        shape->tfds_shards_differ |= !named;
    }
}

static rec_status load_tfds(shaper *self, rec_error *err)
{
    rec_repair_shape *shape = self->shape;
    const char *directory = shape->sources.items->tfds_directory;
    for (size_t i = 0; i < shape->sources.count; i++) {
        const rec_dataset *dataset = &shape->sources.items[i];
        if (!dataset->tfds_directory || dataset->partial ||
            strcmp(dataset->tfds_directory, directory) != 0)
            return rec_fail(err, REC_USAGE,
                            "--tfds takes whole splits of one TFDS version directory, and \"%s\" "
                            "is not among them",
                            dataset->name);
    }
    REC_TRY(rec_tfds_directory_read(self->context->input, directory, rec_is_shard_name,
                                    &shape->meaning.tfds, err));
    shape->tfds_info = json_object_get(shape->meaning.tfds.info);
    warn_of_dropped_splits(self);
    /* A directory that TFDS could not find by name still loads by path, under its old name. */
    rec_error keeps_name = {0};
    if (rec_tfds_info_move(shape->tfds_info, self->options->destination, &keeps_name) != REC_OK)
        rec_log(self->context->observer, REC_LOG_DETAIL, "the dataset keeps its name and version");
    return rec_tfds_splits_read(shape->tfds_info, directory, &self->new_splits, err);
}

/* Whether the publisher writes this file of a TFDS directory from the meaning alone. */
static bool follows_from(const rec_meaning *meaning, const char *name)
{
    bool follows = strcmp(name, REC_TFDS_FEATURES) == 0 && !meaning->only_classes;
    for (size_t i = 0; !follows && i < meaning->schema.keys.count; i++) {
        if (meaning->schema.features[i].labels.count == 0)
            continue;
        char *own = rec_tfds_labels_file_name(&meaning->schema, i);
        follows = strcmp(own, name) == 0;
        free(own);
    }
    return follows;
}

static void leave_out(rec_listing *files, const char *name)
{
    rec_entry *entry = (rec_entry *)rec_listing_find(files, name);
    if (!entry)
        return;
    free(entry->name);
    memmove(entry, entry + 1, (size_t)(files->entries + --files->count - entry) * sizeof *entry);
}

/* The new info gets its counts from the shards, so it is sound if nothing else has changed. */
static bool only_counts_differ(const shaper *self, const char *path)
{
    const rec_datasets *sources = &self->shape->sources;
    const rec_side_entry *covered =
        rec_manifest_side_file(sources->items->described_by, REC_TFDS_INFO);
    json_object *info;
    rec_error ignored = {0};
    if (!covered || rec_store_read_json(self->context->input, path, &info, &ignored) != REC_OK)
        return false;
    for (const rec_dataset *one = sources->items; one < sources->items + sources->count; one++) {
        const rec_manifest *listed = one->manifest;
        uint64_t *lengths = listed ? rec_alloc(listed->count + 1, sizeof *lengths) : NULL;
        for (size_t i = 0; listed && i < listed->count; i++)
            lengths[i] = listed->shards[i].tally.records;
        if (listed)
            rec_tfds_info_set_split(info, one->tfds_split, lengths, listed->count,
                                    rec_manifest_total(listed).payload_bytes);
        free(lengths);
    }
    char *text = rec_format("%s\n", rec_json_pretty(info));
    rec_side_entry restored = rec_side_entry_of(rec_view_text(text));
    free(text);
    json_object_put(info);
    return rec_side_entries_match(&restored, covered);
}

static bool can_restore(const shaper *self, const char *path)
{
    const rec_repair_shape *shape = self->shape;
    if (!rec_meaning_is_recorded(shape->sources.items))
        return false;
    if (!shape->tfds_info)
        return true;
    return strcmp(rec_path_base(path), REC_TFDS_INFO) == 0
               ? only_counts_differ(self, path)
               : follows_from(&shape->meaning, rec_path_base(path));
}

static void mend_side_file(void *context, const rec_finding *finding)
{
    shaper *self = context;
    rec_repair_shape *shape = self->shape;
    if (!can_restore(self, finding->file)) {
        rec_fail_finding(&self->bad_side_file, finding);
        return;
    }
    leave_out(&shape->meaning.tfds.side_files, rec_path_base(finding->file));
    rec_log(self->context->observer, REC_LOG_WARNING, "%s: %s, so the repair goes by the manifest",
            finding->file, finding->message);
}

static rec_status read_meaning(shaper *self, rec_error *err)
{
    rec_store *store = self->context->input;
    rec_repair_shape *shape = self->shape;
    rec_tfds_directory directory = shape->meaning.tfds;
    rec_names seen = {0};
    shape->meaning = (rec_meaning){0};
    rec_status status = rec_meaning_of_dataset(store, shape->sources.items, &shape->meaning, err);
    shape->meaning.tfds = directory;
    for (size_t i = 0; status == REC_OK && i < shape->sources.count; i++)
        status =
            rec_side_files_check(store, &shape->sources.items[i], &seen, mend_side_file, self, err);
    rec_names_free(&seen);
    return status == REC_OK ? rec_error_copy(err, &self->bad_side_file) : status;
}

static rec_status choose_place(shaper *self, rec_error *err)
{
    rec_repair_shape *shape = self->shape;
    const rec_dataset *first = shape->sources.items;
    const char *destination = self->options->destination;
    bool several = first->root || first->count > 1 || first->set.is_set;
    if (strcmp(destination, "-") != 0)
        REC_TRY(
            rec_names_a_directory(self->context->output, destination, &shape->to_directory, err));
    shape->to_directory |=
        self->options->tfds ||
        (several && strcmp(destination, "-") != 0 && !rec_names_a_set(destination) &&
         rec_named_compression(destination) == REC_PLAIN &&
         rec_name_likeness(destination) != REC_LIKE_SHARD);
    if (self->options->tfds || (shape->to_directory && first->root && first->tfds_split))
        REC_TRY(load_tfds(self, err));

    char *path = rec_path_trim_slashes(destination);
    bool is_version = shape->tfds_info && rec_tfds_is_version(rec_path_base(path));
    shape->root = shape->to_directory && !is_version ? rec_strdup(path) : rec_path_directory(path);
    shape->new_directory = is_version ? rec_strdup(rec_path_base(path)) : NULL;
    free(path);
    return REC_OK;
}

static rec_status choose_codecs(shaper *self, rec_error *err)
{
    const rec_repair_options *options = self->options;
    rec_codec codec = {rec_named_compression(options->destination), 0};
    if (options->compress && self->shape->to_directory)
        return rec_fail(err, REC_USAGE,
                        "--compress needs a destination that names the file or the set");
    if (options->compress)
        REC_TRY(rec_codec_parse(options->compress, &codec, err));
    if (!self->shape->to_directory)
        REC_TRY(rec_check_output_name(options->destination, codec.compression, err));
    if (!self->shape->to_directory && codec.compression == REC_ZSTD)
        rec_log(self->context->observer, REC_LOG_WARNING, "TensorFlow cannot read zstd");
    for (size_t i = 0; i < self->shape->count; i++) {
        self->shape->plans[i].has_codec = !self->shape->to_directory;
        self->shape->plans[i].codec = codec;
    }
    return REC_OK;
}

/* The place of the file's set, or else of the file: replacing a set removes all its generations. */
static char *identity_of(const char *path, bool follow_link)
{
    char *whole = follow_link ? rec_resolve_path(path) : rec_resolve_entry(path);
    rec_set_name set = {0};
    uint64_t index;
    char *identity =
        rec_shard_name_parse(whole, &set, &index) ? rec_set_key(&set) : rec_strdup(whole);
    rec_set_name_free(&set);
    free(whole);
    return identity;
}

static rec_status refuse_to_touch_sources(const shaper *self, rec_error *err)
{
    const rec_repair_shape *shape = self->shape;
    rec_names read = {0}, written = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; i < shape->count; i++) {
        for (size_t j = 0; j < 2 * shape->plans[i].copy_count; j++) {
            char *identity = identity_of(shape->plans[i].copies[j / 2].path, j % 2);
            rec_names_add(&read, rec_view_text(identity));
            free(identity);
        }
    }
    for (size_t i = 0; status == REC_OK && i < shape->count; i++) {
        char *path = rec_path_join(shape->root, shape->names.items[i]);
        char *identity = identity_of(path, false);
        bool same_store = self->context->input == self->context->output || !rec_path_is_url(path);
        if (same_store && rec_names_has(&read, identity)) {
            status =
                rec_fail(err, REC_USAGE, "writing \"%s\" would touch what is being read", path);
            rec_hint(err, "a repair is never made in place: write to another directory");
        } else if (!rec_names_insert(&written, path)) {
            status = rec_fail(err, REC_USAGE, "two shards would be written to \"%s\"", path);
        }
        free(identity);
        free(path);
    }
    rec_names_free(&written);
    rec_names_free(&read);
    return status;
}

static rec_status find_sources(shaper *self, rec_error *err)
{
    const rec_repair_options *options = self->options;
    rec_datasets *sources = &self->shape->sources;
    REC_TRY(rec_datasets_find(self->context->input, options->sources, options->source_count,
                              &(rec_find_options){.threads = self->context->jobs,
                                                  .allow_empty = self->context->allow_empty,
                                                  .copies_files = true},
                              sources, err));
    REC_TRY(judge_findings(self->context, sources, err));
    if (!options->tfds)
        REC_TRY(rec_datasets_refuse_mixture(sources, true, err));
    if (sources->count == 0 || (sources->count > 1 && !options->tfds))
        return rec_fail(err, REC_USAGE, "a repair takes one dataset, and this names %zu",
                        sources->count);
    for (size_t i = 0; i < sources->items->count; i++)
        if (sources->items->files[i].info.kind != REC_FILE)
            return rec_fail(err, REC_USAGE,
                            "a repair reads its source twice, so save \"%s\" to a file first",
                            sources->items->name);
    return REC_OK;
}

/* Ways to say which shard a file is, from the surest to the loosest. */
typedef enum {
    BY_PATH, /* below a directory argument */
    BY_NAME,
    BY_NUMBER,
    BY_BEING_ALONE,
    WAY_COUNT
} way;

typedef struct {
    rec_names keys;
    const rec_input **files; /* in the order of the keys; NULL where a key fits several */
} file_index;

static char *key_of(const rec_input *file, way by)
{
    char *printable = rec_path_printable(file->path);
    rec_set_name set = {0};
    uint64_t index = 0;
    bool numbered = rec_shard_name_parse(printable, &set, &index);
    char *key = NULL;
    if (by == BY_PATH)
        key = rec_format("path %s", file->name);
    else if (by == BY_NAME)
        key = rec_format("name %s", rec_path_base(printable));
    else if (by == BY_NUMBER && numbered)
        key = rec_format("number %" PRIu64 " of %" PRIu64, index, set.count);
    else if (by == BY_BEING_ALONE)
        key = rec_strdup("alone");
    rec_set_name_free(&set);
    free(printable);
    return key;
}

static void add_to_index(file_index *index, const rec_input *file)
{
    for (int by = 0; by < WAY_COUNT; by++) {
        char *key = key_of(file, (way)by);
        if (!key)
            continue;
        size_t known = index->keys.count, place = rec_names_add(&index->keys, rec_view_text(key));
        if (place == known)
            index->files = rec_grow(index->files, known, sizeof(rec_input *));
        index->files[place] = place == known ? file : NULL;
        free(key);
    }
}

static const rec_input *look_up(const file_index *index, const char *key)
{
    size_t place = key ? rec_names_find(&index->keys, rec_view_text(key)) : REC_NAME_ABSENT;
    return place == REC_NAME_ABSENT ? NULL : index->files[place];
}

/* A key counts only if it fits one file on each side. */
static const rec_input *find_partner(const file_index *ours, const file_index *theirs,
                                     const rec_input *file)
{
    const rec_input *partner = NULL;
    for (int by = 0; !partner && by < WAY_COUNT; by++) {
        char *key = key_of(file, (way)by);
        partner = look_up(ours, key) ? look_up(theirs, key) : NULL;
        free(key);
    }
    return partner;
}

static void free_index(file_index *index)
{
    rec_names_free(&index->keys);
    free(index->files);
}

static rec_status pair_up(const char *argument, const rec_datasets *other, const file_index *ours,
                          rec_repair_shape *shape, rec_error *err)
{
    file_index theirs = {0};
    size_t pairs = 0;
    for (size_t i = 0; i < other->count; i++)
        for (size_t j = 0; j < other->items[i].count; j++)
            if (other->items[i].files[j].info.kind == REC_FILE)
                add_to_index(&theirs, &other->items[i].files[j]);
    for (size_t i = 0; i < shape->count; i++) {
        rec_shard_plan *plan = &shape->plans[i];
        const rec_input *partner = find_partner(ours, &theirs, plan->copies);
        if (partner)
            plan->copies[plan->copy_count++] = *partner;
        pairs += partner != NULL;
    }
    free_index(&theirs);
    if (pairs > 0)
        return REC_OK;
    char *printable = rec_path_printable(argument);
    rec_error_set(err, REC_USAGE, "--other \"%s\" has no file with the name or number of a shard",
                  printable);
    free(printable);
    return rec_hint(err, "give the same dataset in another place; it cannot be a pipe");
}

/* Adds to each plan its copies from the --other arguments. */
static rec_status find_others(const rec_context *context, const rec_strings *others,
                              rec_repair_shape *shape, rec_error *err)
{
    rec_find_options finding = {.threads = context->jobs};
    file_index ours = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; others->count > 0 && i < shape->count; i++)
        add_to_index(&ours, shape->plans[i].copies);
    for (size_t i = 0; status == REC_OK && i < others->count; i++) {
        const char *argument = others->items[i];
        rec_datasets *found = REC_APPEND(shape->others, shape->other_count);
        status = rec_datasets_find(context->input, &argument, 1, &finding, found, err);
        if (status == REC_OK)
            status = pair_up(argument, found, &ours, shape, err);
    }
    free_index(&ours);
    return status;
}

static rec_status make(shaper *self, rec_error *err)
{
    rec_repair_shape *shape = self->shape;
    bool to_stdout = strcmp(self->options->destination, "-") == 0;
    REC_TRY(find_sources(self, err));
    REC_TRY(choose_place(self, err));
    if (!to_stdout)
        REC_TRY(read_meaning(self, err));
    for (size_t i = 0; i < shape->sources.count; i++) {
        rec_repair_group *group = REC_APPEND(shape->groups, shape->group_count);
        *group = (rec_repair_group){.dataset = &shape->sources.items[i], .first = shape->count};
        if (shape->tfds_info)
            REC_TRY(add_split(self, group, err));
        else
            add_shards(self, group->dataset);
        group->count = shape->count - group->first;
        if (!shape->tfds_info && !to_stdout)
            REC_TRY(name_shards(self, group, err));
    }
    REC_TRY(choose_codecs(self, err));
    REC_TRY(find_others(self->context, &self->options->others, shape, err));
    if (to_stdout)
        return REC_OK;
    const char *stem = shape->groups->set.stem ? shape->groups->set.stem : shape->names.items[0];
    shape->key = rec_strdup(shape->new_directory ? shape->new_directory : rec_path_base(stem));
    return refuse_to_touch_sources(self, err);
}

rec_status rec_repair_shape_make(const rec_context *context, const rec_repair_options *options,
                                 rec_repair_shape *shape, rec_error *err)
{
    shaper self = {.context = context, .options = options, .shape = shape};
    *shape = (rec_repair_shape){0};
    rec_status status = make(&self, err);
    rec_tfds_splits_free(&self.new_splits);
    return status;
}

void rec_repair_shape_free(rec_repair_shape *shape)
{
    for (size_t i = 0; i < shape->count; i++)
        rec_shard_plan_free(&shape->plans[i]);
    for (size_t i = 0; i < shape->group_count; i++)
        rec_set_name_free(&shape->groups[i].set);
    for (size_t i = 0; i < shape->other_count; i++)
        rec_datasets_free(&shape->others[i]);
    free(shape->plans);
    free(shape->groups);
    free(shape->others);
    free(shape->root);
    free(shape->key);
    free(shape->new_directory);
    json_object_put(shape->tfds_info);
    rec_meaning_free(&shape->meaning);
    rec_strings_free(&shape->names);
    rec_strings_free(&shape->missing_paths);
    rec_datasets_free(&shape->sources);
}
