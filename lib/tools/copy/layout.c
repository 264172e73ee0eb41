#include "tools/copy/layout.h"

#include "base/alloc.h"
#include "dataset/glob.h"
#include "dataset/likeness.h"
#include "dataset/side_files.h"
#include "output/destination.h"
#include "store/path.h"

#include <stdlib.h>
#include <sys/stat.h>

/* A directory among the sources. */
typedef struct {
    char *root;
    rec_listing files;
} source_tree;

typedef struct {
    const rec_context *context;
    const rec_copy_options *options;
    rec_copy_layout *layout;
    const char *rename; /* the base name that the one source takes, or NULL */
    source_tree *trees;
    size_t tree_count;
    bool has_bad_side_file; /* which --no-verify lets pass */
} planner;

static void keep_tree(void *context, const char *root, const rec_listing *files)
{
    planner *plan = context;
    source_tree *tree = REC_APPEND(plan->trees, plan->tree_count);
    tree->root = rec_strdup(root);
    for (size_t i = 0; i < files->count; i++)
        rec_listing_add(&tree->files, rec_strdup(files->entries[i].name), files->entries[i].info);
}

/* The same command always gets the same key, and so finds what it left unfinished. */
static char *key_of_sources(const rec_copy_options *options)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < options->source_count; i++) {
        char *printable = rec_path_printable(options->sources[i]);
        char *trimmed = rec_path_trim_slashes(printable);
        hash = rec_hash64(rec_view_text(trimmed), hash);
        free(trimmed);
        free(printable);
    }
    return rec_format("copy-%s", rec_hex64_text(hash).text);
}

static rec_status place_renamed(planner *plan, rec_error *err)
{
    rec_set_name set;
    plan->rename = rec_path_base(plan->options->destination);
    plan->layout->root = rec_path_directory(plan->options->destination);
    REC_TRY(rec_set_name_parse(plan->rename, &set, err));
    plan->layout->key = rec_strdup(set.stem);
    rec_set_name_free(&set);
    return REC_OK;
}

/* 0 if it is no local directory. */
static mode_t directory_mode(const char *path)
{
    struct stat status;
    if (rec_path_is_url(path) || stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return 0;
    return status.st_mode & (S_IFDIR | S_ISVTX | ACCESSPERMS);
}

static void place_in_directory(const planner *plan)
{
    rec_copy_layout *layout = plan->layout;
    const rec_dataset *only = layout->datasets.count == 1 ? layout->datasets.items : NULL;
    char *directory = rec_path_trim_slashes(plan->options->destination);
    if (plan->tree_count > 0 && rec_tfds_is_version(rec_path_base(directory))) {
        layout->root = rec_path_directory(directory);
        layout->key = rec_strdup(rec_path_base(directory));
        layout->new_directory = rec_strdup(layout->key);
        free(directory);
        return;
    }
    layout->root = directory;
    if (plan->tree_count == 1 && !layout->gathers)
        layout->root_mode = directory_mode(plan->trees[0].root);
    bool has_own_key =
        only && !only->root && !only->partial && rec_path_is_inside(rec_path_base(only->set.stem));
    layout->key =
        has_own_key ? rec_strdup(rec_path_base(only->set.stem)) : key_of_sources(plan->options);
}

static rec_status choose_root(planner *plan, rec_error *err)
{
    const rec_copy_layout *layout = plan->layout;
    const char *destination = plan->options->destination;
    const rec_dataset *first = layout->datasets.items;
    bool is_directory;
    REC_TRY(rec_names_a_directory(plan->context->output, destination, &is_directory, err));
    bool one_dataset = layout->datasets.count == 1 && plan->tree_count == 0;
    if (!is_directory && one_dataset &&
        (rec_names_a_set(destination) || (!first->set.is_set && !layout->gathers)))
        return place_renamed(plan, err);
    if (!is_directory &&
        (rec_names_a_set(destination) || rec_name_likeness(destination) == REC_LIKE_SHARD)) {
        rec_error_set(err, REC_USAGE, "cannot copy several files to \"%s\"", destination);
        return rec_hint(err, "end it with / for a directory; rec-shard merges datasets");
    }
    place_in_directory(plan);
    return REC_OK;
}

/* Whether the one argument was a pattern, as opposed to a name with such characters in it. */
static bool was_expanded(const rec_copy_layout *layout, const char *source)
{
    const rec_dataset *first = layout->datasets.items;
    if (!rec_is_glob(source))
        return false;
    char *trimmed = rec_path_trim_slashes(source);
    bool literal = first->root ? rec_ends_with(trimmed, first->root)
                               : first->count > 0 && strcmp(first->files[0].path, source) == 0;
    free(trimmed);
    return !literal;
}

/* A destination below a source would take in its own copies on every further run. */
static rec_status refuse_nesting(const planner *plan, rec_error *err)
{
    const char *destination = plan->options->destination;
    if (plan->context->input != plan->context->output && rec_path_is_url(destination))
        return REC_OK;
    rec_status status = REC_OK;
    char *inner = rec_resolve_path(destination);
    for (size_t i = 0; status == REC_OK && i < plan->tree_count; i++) {
        char *resolved = rec_resolve_path(plan->trees[i].root);
        char *outer = rec_path_join(resolved, "");
        if (strcmp(inner, resolved) == 0 || rec_starts_with(inner, outer))
            status = rec_fail(err, REC_USAGE, "cannot copy \"%s\" into itself, as \"%s\"",
                              plan->trees[i].root, destination);
        free(outer);
        free(resolved);
    }
    free(inner);
    return status;
}

static void warn_of(const planner *plan, const rec_finding *finding)
{
    rec_buf text = {0};
    rec_finding_describe(finding, &text);
    rec_log(plan->context->observer, REC_LOG_WARNING, "%s", rec_buf_text(&text));
    rec_buf_free(&text);
    plan->layout->warnings++;
}

static void note_bad_side_file(void *context, const rec_finding *finding)
{
    planner *plan = context;
    plan->has_bad_side_file = true;
    warn_of(plan, finding);
}

static rec_status judge_side_files(planner *plan, rec_error *err)
{
    const rec_datasets *datasets = &plan->layout->datasets;
    if (!plan->options->no_verify)
        return rec_side_files_require(plan->context->input, datasets, err);
    rec_names seen = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < datasets->count; i++)
        status = rec_side_files_check(plan->context->input, &datasets->items[i], &seen,
                                      note_bad_side_file, plan, err);
    rec_names_free(&seen);
    return status;
}

/* A directory need hold no dataset to be copied, and data of other formats goes along as it is. */
static rec_status judge_findings(const planner *plan, rec_error *err)
{
    const rec_datasets *datasets = &plan->layout->datasets;
    for (size_t i = 0; i < datasets->count; i++) {
        for (size_t j = 0; j < datasets->items[i].finding_count; j++) {
            rec_finding finding = rec_dataset_finding_expand(&datasets->items[i].findings[j]);
            bool guarded = finding.id == REC_FINDING_UNCOMMITTED;
            if (finding.id == REC_FINDING_EMPTY || finding.id == REC_FINDING_UNCHECKED ||
                (guarded && finding.warning))
                continue;
            if (!finding.warning && (guarded || !plan->options->no_verify))
                return rec_fail_finding(err, &finding);
            warn_of(plan, &finding);
        }
    }
    return REC_OK;
}

/* Adds nothing if the same file is going there already. The item's name is copied. */
static rec_status add_item(const planner *plan, rec_copy_item item, rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    size_t place = rec_names_add(&layout->names, rec_view_text(item.name));
    if (place == layout->count) {
        item.name = rec_names_text(&layout->names, place);
        item.check = plan->options->no_verify ? REC_CHECK_NOTHING : item.check;
        *REC_APPEND(layout->items, layout->count) = item;
    }
    const char *first = layout->items[place].from.path;
    if (strcmp(first, item.from.path) == 0)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "\"%s\" and \"%s\" would both be copied to \"%s\"", first,
                  item.from.path, item.name);
    return rec_hint(err, "copy them to different directories");
}

/* Makes one output of the items from `first` on if they are a set, and else one of each. */
static void add_outputs(const planner *plan, size_t first, const rec_set_name *set)
{
    rec_copy_layout *layout = plan->layout;
    for (size_t i = first; i < layout->count; i++) {
        rec_copy_item *item = &layout->items[i];
        if (!set || i == first)
            *REC_APPEND(layout->outputs, layout->output_count) = (rec_output){
                .set = set ? rec_set_name_copy(set) : rec_set_name_single(item->name),
                .source = item->dataset && !set && !plan->rename ? item->from.path : NULL,
                .is_part = item->dataset && item->dataset->is_part,
                .mode = item->from.info.mode,
                .side_source = !set && item->from.info.kind == REC_FILE &&
                                       rec_tfds_is_metadata(rec_path_base(item->name))
                                   ? item->from.path
                                   : NULL};
        item->output = layout->output_count - 1;
    }
}

static char *below_root(const planner *plan, const char *name)
{
    return rec_path_join(plan->layout->new_directory ? plan->layout->new_directory : "", name);
}

/* The directory, relative to the root, that a searched directory's content lands in. */
static char *landing_of(const planner *plan, const char *root)
{
    const char *base = rec_path_base(root);
    bool keeps_name = plan->layout->gathers && rec_path_is_inside(base);
    return below_root(plan, keeps_name ? base : ".");
}

/* Where a path of the dataset, or its stem, lands when it keeps its name. */
static char *name_of(const planner *plan, const rec_dataset *dataset, const char *path)
{
    if (!dataset->root) {
        char *printable = rec_path_printable(path);
        char *name = below_root(plan, rec_path_base(printable));
        free(printable);
        return name;
    }
    char *landing = landing_of(plan, dataset->root);
    path += strcmp(dataset->root, ".") == 0 ? 0 : strlen(dataset->root);
    char *name = rec_path_join(landing, path + strspn(path, "/"));
    free(landing);
    return name;
}

static bool is_whole_set(const rec_dataset *dataset)
{
    return dataset->set.is_set && !dataset->partial;
}

static rec_status rename_set(const planner *plan, const rec_dataset *dataset, rec_set_name *set,
                             rec_error *err)
{
    REC_TRY(rec_set_name_parse(plan->rename, set, err));
    const rec_set_name *from = &dataset->set;
    if (!is_whole_set(dataset) || dataset->count != from->count ||
        (set->count > 0 && set->count != from->count)) {
        rec_error_set(err, REC_USAGE,
                      "cannot copy \"%s\" to \"%s\": a copy keeps the shards as they are",
                      dataset->name, plan->options->destination);
        return rec_hint(err, "rec-shard changes their number; a set takes a new name as NAME@");
    }
    set->count = from->count;
    if (set->extension[0] == '\0') {
        free(set->extension);
        set->extension = rec_strdup(from->extension);
    }
    rec_compression named = rec_named_compression(plan->rename);
    if (named == REC_PLAIN || named == rec_named_compression(dataset->name))
        return REC_OK;
    rec_error_set(err, REC_USAGE, "cannot copy \"%s\" to \"%s\": a copy keeps the compression",
                  dataset->name, plan->options->destination);
    return rec_hint(err, "rec-shard changes it");
}

rec_copy_check rec_copy_check_for(const rec_dataset *dataset, const rec_input *file,
                                  const char *name)
{
    bool known =
        dataset->root || file->expected || file->tfds_records != REC_UNKNOWN ||
        rec_name_likeness(dataset->set.is_set ? file->path : dataset->name) == REC_LIKE_SHARD;
    if (known || (file->info.kind == REC_STREAM && rec_name_likeness(name) == REC_LIKE_SHARD))
        return REC_CHECK_RECORDS;
    return REC_CHECK_IF_RECORDS;
}

/* Only a directory's copy takes along the _SUCCESS that vouches for an empty shard. */
static bool loses_voucher(const rec_dataset *dataset)
{
    bool numbered = dataset->set.is_set || dataset->is_part;
    for (size_t i = 0; numbered && !dataset->root && i < dataset->count; i++)
        if (dataset->files[i].info.size == 0 && dataset->files[i].if_empty == REC_EMPTY_IS_MEANT)
            return true;
    return false;
}

/* Gives the publisher the meaning of the items from `first` on. */
static rec_status carry_meaning(const planner *plan, const rec_dataset *dataset, size_t first,
                                const rec_meaning **meaning, rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    if (rec_copy_check_for(dataset, dataset->files, "") != REC_CHECK_RECORDS)
        return REC_OK;
    REC_TRY(rec_copy_meanings_get(&layout->meanings, plan->context->input, dataset, meaning, err));
    for (size_t i = first; i < layout->count; i++) {
        rec_output *output = &layout->outputs[layout->items[i].output];
        output->meaning = *meaning;
        output->original = plan->rename ? NULL : dataset;
    }
    return REC_OK;
}

/* A manifest that is copied as it is needs the files that it covers, as they are too. */
static rec_status add_covered_files(const planner *plan, const rec_dataset *dataset, rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    const rec_manifest *manifest = dataset->described_by;
    char *folder = rec_dataset_manifest_folder(dataset);
    rec_error why = {0};
    for (size_t i = 0; folder && why.status == REC_OK && i < manifest->side_count; i++) {
        /* A stranger's manifest must not bring along, say, a .profile. */
        if (!rec_tfds_is_metadata(rec_path_base(manifest->side_files[i].name)))
            continue;
        char *path = rec_path_join(folder, manifest->side_files[i].name);
        char *name = below_root(plan, manifest->side_files[i].name);
        rec_copy_item item = {.from = {.path = path, .tfds_records = REC_UNKNOWN}, .name = name};
        size_t first = layout->count;
        rec_strings_take(&layout->other_paths, path);
        if (rec_store_stat(plan->context->input, path, &item.from.info, &why) == REC_NOT_FOUND)
            rec_error_clear(&why);
        else if (why.status == REC_OK && add_item(plan, item, &why) == REC_OK)
            add_outputs(plan, first, NULL);
        free(name);
    }
    free(folder);
    return rec_error_copy(err, &why);
}

static rec_status add_manifest_file(const planner *plan, const rec_dataset *dataset, rec_error *err)
{
    size_t output = plan->layout->output_count - 1;
    char *beside = rec_path_join(REC_BOOKKEEPING, rec_path_base(dataset->manifest_path));
    char *name =
        dataset->root ? name_of(plan, dataset, dataset->manifest_path) : below_root(plan, beside);
    rec_copy_item item = {.from = {.path = dataset->manifest_path, .tfds_records = REC_UNKNOWN},
                          .dataset = dataset,
                          .name = name,
                          .output = output,
                          .is_manifest = true};
    rec_status status = rec_store_stat(plan->context->input, item.from.path, &item.from.info, err);
    if (status == REC_OK)
        status = add_item(plan, item, err);
    free(name);
    free(beside);
    return status;
}

/* Damage that --no-verify lets pass must still show, so its manifest cannot be made anew. */
static bool is_listed_exactly(const planner *plan, const rec_dataset *dataset)
{
    bool exact = dataset->manifest && !plan->has_bad_side_file;
    for (size_t i = 0; i < dataset->finding_count; i++)
        exact &= dataset->findings[i].warning;
    return exact;
}

/* The set's manifest lists the others too, and copies of single shards may run side by side. */
static void warn_of_lost_types(const planner *plan, const rec_dataset *dataset,
                               const rec_meaning *meaning)
{
    for (size_t i = 0; meaning && i < meaning->schema.keys.count; i++) {
        const rec_feature_spec *spec = &meaning->schema.features[i];
        if (spec->type != REC_TYPE_PACKED && spec->type != REC_TYPE_JSON)
            continue;
        rec_log(
            plan->context->observer, REC_LOG_WARNING,
            "shards picked from \"%s\" go without its manifest, and without one \"%s\" reads as "
            "plain bytes; rec-shard makes a dataset of them that keeps its types",
            dataset->name, rec_names_text(&meaning->schema.keys, i));
        plan->layout->warnings++;
        return;
    }
}

/*
 * For the items from `first` on. A directory's copy takes manifests and side files like any file.
 * Otherwise the publisher writes the label files, and with them a manifest that covers them.
 */
static rec_status add_description(const planner *plan, const rec_dataset *dataset, size_t first,
                                  rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    const rec_manifest *listed = dataset->described_by;
    const rec_meaning *meaning = NULL;
    if (first == layout->count)
        return REC_OK;
    bool takes_one = !plan->options->no_manifest && (!dataset->partial || plan->rename);
    bool may_copy = takes_one && listed && !plan->rename;
    bool covers = may_copy && listed->side_count > 0;
    if (may_copy && (dataset->root ||
                     (covers ? !is_listed_exactly(plan, dataset) : listed->meaning.size > 0))) {
        REC_TRY(add_manifest_file(plan, dataset, err));
        return dataset->root ? REC_OK : add_covered_files(plan, dataset, err);
    }
    bool wanted = takes_one && !dataset->partial &&
                  (plan->options->manifest || dataset->manifest || loses_voucher(dataset));
    if (wanted || !dataset->root)
        REC_TRY(carry_meaning(plan, dataset, first, &meaning, err));
    if (!takes_one && !plan->options->no_manifest)
        warn_of_lost_types(plan, dataset, meaning);
    if (may_copy && (!meaning || !is_listed_exactly(plan, dataset)))
        return add_manifest_file(plan, dataset, err);
    wanted |= takes_one && rec_meaning_needs_record(meaning);
    for (size_t i = first; i < layout->count; i++)
        layout->items[i].needs_entry =
            wanted && layout->items[first].output + 1 == layout->output_count;
    return REC_OK;
}

/* `set` is where a whole set lands; it is zeroed for anything else. */
static rec_status add_shard(const planner *plan, const rec_dataset *dataset, size_t index,
                            const rec_set_name *set, rec_error *err)
{
    const rec_input *file = &dataset->files[index];
    char *name = !plan->rename ? name_of(plan, dataset, file->path)
                 : set->is_set ? rec_shard_path(set, index, set->count)
                               : rec_strdup(plan->rename);
    rec_copy_item item = {*file, dataset, name, .check = rec_copy_check_for(dataset, file, name)};
    rec_status status;
    if (rec_path_is_inside(name) && (plan->rename || strcmp(file->path, "-") != 0)) {
        status = add_item(plan, item, err);
    } else {
        rec_error_set(err, REC_USAGE, "\"%s\" has no name that it could keep", dataset->name);
        status = rec_hint(err, "give the copy's whole name as the destination");
    }
    free(name);
    return status;
}

static rec_status add_dataset(const planner *plan, const rec_dataset *dataset, rec_error *err)
{
    const char *new_name = plan->rename;
    if (new_name && rec_copy_check_for(dataset, dataset->files, "") == REC_CHECK_RECORDS)
        REC_TRY(rec_check_output_name(new_name, rec_named_compression(new_name), err));
    size_t first = plan->layout->count;
    rec_set_name set = {0};
    rec_status status = REC_OK;
    if (new_name && rec_names_a_set(new_name))
        status = rename_set(plan, dataset, &set, err);
    else if (is_whole_set(dataset) && !new_name)
        set = (rec_set_name){name_of(plan, dataset, dataset->set.stem),
                             rec_strdup(dataset->set.extension), true, dataset->set.count};
    for (size_t i = 0; status == REC_OK && i < dataset->count; i++)
        status = add_shard(plan, dataset, i, &set, err);
    /* An earlier argument may have named some of its shards. */
    bool is_whole = set.is_set && plan->layout->count - first == dataset->count;
    add_outputs(plan, first, is_whole ? &set : NULL);
    rec_set_name_free(&set);
    return status == REC_OK ? add_description(plan, dataset, first, err) : status;
}

static rec_status add_other_file(const planner *plan, const char *root, const rec_entry *entry,
                                 rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    char *path = rec_path_join(root, entry->name), *landing = landing_of(plan, root);
    char *name = rec_path_join(landing, entry->name);
    rec_input file = {.path = path, .info = entry->info, .tfds_records = REC_UNKNOWN};
    size_t first = layout->count;
    rec_status status = REC_OK;
    if (!rec_path_is_inside(entry->name)) {
        status = rec_fail(err, REC_UNSUPPORTED,
                          "cannot copy \"%s\": its name has an empty, \".\" or \"..\" part, and "
                          "could lead outside the destination",
                          path);
    } else if (entry->info.kind == REC_FILE) {
        status = add_item(plan, (rec_copy_item){.from = file, .name = name}, err);
    } else if (!rec_names_has(&layout->names, name)) {
        rec_log(plan->context->observer, REC_LOG_WARNING,
                "left out \"%s\": it is a pipe, a device or a dangling link", path);
        layout->warnings++;
    }
    add_outputs(plan, first, NULL);
    if (layout->count > first)
        rec_strings_take(&layout->other_paths, path);
    else
        free(path);
    free(name);
    free(landing);
    return status;
}

static rec_status add_everything(const planner *plan, rec_error *err)
{
    const rec_copy_layout *layout = plan->layout;
    for (size_t i = 0; i < layout->datasets.count; i++)
        if (layout->datasets.items[i].count > 0)
            REC_TRY(add_dataset(plan, &layout->datasets.items[i], err));
    for (size_t i = 0; i < plan->tree_count; i++)
        for (size_t j = 0; j < plan->trees[i].files.count; j++)
            REC_TRY(
                add_other_file(plan, plan->trees[i].root, &plan->trees[i].files.entries[j], err));
    if (layout->count == 0)
        return rec_fail(err, REC_NOT_FOUND, "there is no file to copy in \"%s\"",
                        plan->options->sources[0]);
    return REC_OK;
}

static rec_status make(planner *plan, rec_error *err)
{
    const rec_context *context = plan->context;
    const rec_copy_options *options = plan->options;
    rec_copy_layout *layout = plan->layout;
    rec_find_options finding = {.threads = context->jobs,
                                .allow_empty = context->allow_empty,
                                .keep_parts_apart = true,
                                .copies_files = true,
                                .searched = keep_tree,
                                .context = plan};
    REC_TRY(rec_datasets_find(context->input, options->sources, options->source_count, &finding,
                              &layout->datasets, err));
    if (layout->datasets.count == 0)
        return rec_fail(err, REC_NOT_FOUND, "there is nothing to copy but bookkeeping");
    if (plan->tree_count > 0 && strcmp(options->destination, "-") == 0)
        return rec_fail(err, REC_USAGE, "cannot copy the directory \"%s\" to standard output",
                        plan->trees[0].root);
    if (plan->tree_count > 0 && !options->recursive) {
        rec_error_set(err, REC_USAGE, "\"%s\" is a directory", plan->trees[0].root);
        return rec_hint(err, "pass -r to copy all that is below it");
    }
    REC_TRY(judge_findings(plan, err));
    if (strcmp(options->destination, "-") == 0)
        return REC_OK;
    REC_TRY(judge_side_files(plan, err));
    layout->gathers = options->source_count > 1 || was_expanded(layout, options->sources[0]);
    REC_TRY(refuse_nesting(plan, err));
    REC_TRY(choose_root(plan, err));
    return add_everything(plan, err);
}

rec_status rec_copy_layout_make(const rec_context *context, const rec_copy_options *options,
                                rec_copy_layout *layout, rec_error *err)
{
    planner plan = {.context = context, .options = options, .layout = layout};
    *layout = (rec_copy_layout){0};
    rec_status status = make(&plan, err);
    for (size_t i = 0; i < plan.tree_count; i++) {
        free(plan.trees[i].root);
        rec_listing_free(&plan.trees[i].files);
    }
    free(plan.trees);
    return status;
}

/* Goes up from a file and from its copy in step, and names the highest directory first. */
static void set_directory_modes(const rec_copy_layout *layout, const char *from, const char *name,
                                rec_names *seen, rec_txn *txn)
{
    if (!strchr(name, '/'))
        return;
    char *source = rec_path_directory(from), *copy = rec_path_directory(name);
    bool holds_all = layout->gathers && layout->new_directory && !strchr(copy, '/');
    if (!holds_all && rec_names_insert(seen, copy)) {
        set_directory_modes(layout, source, copy, seen, txn);
        mode_t mode = directory_mode(source);
        if (mode != 0)
            rec_txn_set_mode(txn, copy, mode);
    }
    free(copy);
    free(source);
}

/* A manifest that is made anew is as private as its shards. */
static void set_manifest_modes(const rec_set_name *set, mode_t shard_mode, rec_txn *txn)
{
    char *names[] = {rec_manifest_path(set->stem), rec_second_manifest_path(set)};
    for (size_t i = 0; i < REC_COUNT(names); i++) {
        rec_txn_set_mode(txn, names[i], shard_mode & DEFFILEMODE);
        free(names[i]);
    }
}

void rec_copy_set_modes(const rec_copy_layout *layout, rec_txn *txn)
{
    if (rec_path_is_url(layout->root))
        return;
    rec_names seen = {0};
    for (const rec_copy_item *item = layout->items; item < layout->items + layout->count; item++) {
        rec_txn_set_mode(txn, item->name, item->from.info.mode);
        set_directory_modes(layout, item->from.path, item->name, &seen, txn);
    }
    for (const rec_copy_item *item = layout->items; item < layout->items + layout->count; item++)
        if (item->dataset && (item == layout->items || item[-1].output != item->output))
            set_manifest_modes(&layout->outputs[item->output].set, item->from.info.mode, txn);
    rec_names_free(&seen);
}

void rec_copy_layout_free(rec_copy_layout *layout)
{
    rec_outputs_free(layout->outputs, layout->output_count);
    free(layout->items);
    free(layout->new_directory);
    free(layout->key);
    free(layout->root);
    rec_names_free(&layout->names);
    rec_copy_meanings_free(&layout->meanings);
    rec_strings_free(&layout->other_paths);
    rec_datasets_free(&layout->datasets);
}
