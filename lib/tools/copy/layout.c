#include "tools/copy/layout.h"

#include "base/alloc.h"
#include "dataset/likeness.h"
#include "output/destination.h"
#include "store/path.h"
#include "tools/copy/place.h"

#include <stdlib.h>

typedef struct {
    const rec_context *context;
    const rec_copy_options *options;
    rec_copy_layout *layout;
} planner;

static void keep_tree(void *context, const char *root, const rec_listing *files)
{
    rec_copy_layout *layout = context;
    rec_copy_tree *tree = REC_APPEND(layout->trees, layout->tree_count);
    tree->root = rec_strdup(root);
    for (size_t i = 0; i < files->count; i++)
        *REC_APPEND(tree->files.entries, tree->files.count) =
            (rec_entry){rec_strdup(files->entries[i].name), files->entries[i].info};
}

/* A directory need hold no dataset to be copied, and data of other formats goes along as it is. */
static rec_status judge_findings(const planner *plan, rec_error *err)
{
    const rec_datasets *datasets = &plan->layout->datasets;
    for (size_t i = 0; i < datasets->count; i++) {
        for (size_t j = 0; j < datasets->items[i].finding_count; j++) {
            const rec_finding *finding = &datasets->items[i].findings[j];
            bool guarded = finding->id == REC_FINDING_UNCOMMITTED;
            if (finding->id == REC_FINDING_EMPTY || finding->id == REC_FINDING_UNCHECKED ||
                (guarded && finding->warning))
                continue;
            if (!finding->warning && (guarded || !plan->options->no_verify))
                return rec_fail_finding(err, finding);
            rec_buf text = {0};
            rec_finding_describe(finding, &text);
            rec_log(plan->context->observer, REC_LOG_WARNING, "%s", rec_buf_text(&text));
            rec_buf_free(&text);
            plan->layout->warnings++;
        }
    }
    return REC_OK;
}

static rec_copy_group *add_group(rec_copy_layout *layout, const rec_dataset *dataset)
{
    rec_copy_group *group = REC_APPEND(layout->groups, layout->group_count);
    group->first = layout->count;
    group->dataset = dataset;
    return group;
}

/* Adds to the last group, unless the same file is going there already. Takes over `name`. */
static rec_status add_item(planner *plan, rec_input from, char *name, rec_copy_check check,
                           rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    size_t place = rec_names_add(&layout->names, rec_view_text(name));
    if (place < layout->count) {
        const char *other = layout->items[place].from.path;
        bool clash = strcmp(other, from.path) != 0;
        if (clash)
            rec_error_set(err, REC_USAGE, "\"%s\" and \"%s\" would both be copied to \"%s\"", other,
                          from.path, name);
        free(name);
        return clash ? rec_hint(err, "copy them to different directories") : REC_OK;
    }
    size_t source = rec_names_add(&layout->sources, rec_view_text(from.path));
    from.path = (char *)layout->sources.items[source].data;
    *REC_APPEND(layout->items, layout->count) = (rec_copy_item){
        .from = from, .name = name, .check = plan->options->no_verify ? REC_CHECK_NOTHING : check};
    layout->groups[layout->group_count - 1].count++;
    return REC_OK;
}

static char *below_root(const planner *plan, const char *name)
{
    return rec_path_join(plan->layout->new_directory ? plan->layout->new_directory : "", name);
}

/* The directory, relative to the root, that a searched directory's content lands in. */
static char *landing_of(const planner *plan, const char *root)
{
    const char *base = rec_path_base(root);
    bool keeps_name = plan->layout->several && rec_path_is_inside(base);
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
    REC_TRY(rec_set_name_parse(plan->layout->rename, set, err));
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
    rec_compression named = rec_named_compression(plan->layout->rename);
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

/* A manifest is copied like any file where its names hold, and else made anew. */
static rec_status add_manifest(planner *plan, const rec_dataset *dataset, rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    rec_copy_group *group = &layout->groups[layout->group_count - 1];
    if (plan->options->no_manifest || dataset->partial || group->count == 0)
        return REC_OK;
    if (!dataset->manifest_path || plan->layout->rename) {
        group->makes_manifest =
            plan->options->manifest || dataset->manifest || loses_voucher(dataset);
        return REC_OK;
    }
    char *beside = rec_path_join(REC_BOOKKEEPING, rec_path_base(dataset->manifest_path));
    char *name =
        dataset->root ? name_of(plan, dataset, dataset->manifest_path) : below_root(plan, beside);
    free(beside);
    rec_input manifest = {.path = dataset->manifest_path, .tfds_records = REC_UNKNOWN};
    rec_status status = rec_store_stat(plan->context->input, manifest.path, &manifest.info, err);
    size_t place = layout->count;
    if (status == REC_OK)
        status = add_item(plan, manifest, rec_strdup(name), REC_CHECK_NOTHING, err);
    if (layout->count > place)
        layout->items[place].is_manifest = true;
    free(name);
    return status;
}

static rec_status add_dataset(planner *plan, const rec_dataset *dataset, rec_error *err)
{
    if (dataset->count == 0)
        return REC_OK;
    const char *new_name = plan->layout->rename;
    if (new_name && rec_copy_check_for(dataset, dataset->files, "") == REC_CHECK_RECORDS)
        REC_TRY(rec_check_output_name(new_name, rec_named_compression(new_name), err));
    rec_copy_group *group = add_group(plan->layout, dataset);
    if (new_name && rec_names_a_set(new_name)) {
        REC_TRY(rename_set(plan, dataset, &group->set, err));
    } else if (is_whole_set(dataset) && !new_name) {
        group->set = dataset->set;
        group->set.stem = name_of(plan, dataset, dataset->set.stem);
        group->set.extension = rec_strdup(dataset->set.extension);
    }
    for (size_t i = 0; i < dataset->count; i++) {
        const rec_input *file = &dataset->files[i];
        char *name = !new_name           ? name_of(plan, dataset, file->path)
                     : group->set.is_set ? rec_shard_path(&group->set, i, group->set.count)
                                         : rec_strdup(new_name);
        if (!rec_path_is_inside(name) || (!new_name && strcmp(file->path, "-") == 0)) {
            free(name);
            rec_error_set(err, REC_USAGE, "\"%s\" has no name that it could keep", dataset->name);
            return rec_hint(err, "give the copy's whole name as the destination");
        }
        REC_TRY(add_item(plan, *file, name, rec_copy_check_for(dataset, file, name), err));
    }
    /* A set that was named twice is one group's. */
    if (group->count < dataset->count)
        rec_set_name_free(&group->set);
    return add_manifest(plan, dataset, err);
}

static rec_status add_other_file(planner *plan, const rec_copy_tree *tree, const rec_entry *entry,
                                 rec_error *err)
{
    rec_input file = {.path = rec_path_join(tree->root, entry->name),
                      .info = entry->info,
                      .tfds_records = REC_UNKNOWN};
    char *landing = landing_of(plan, tree->root);
    char *name = rec_path_join(landing, entry->name);
    size_t place = rec_names_find(&plan->layout->names, rec_view_text(name));
    rec_status status = REC_OK;
    if (!rec_path_is_inside(entry->name)) {
        status = rec_fail(err, REC_UNSUPPORTED,
                          "cannot copy \"%s\": its name has an empty, \".\" or \"..\" part, and "
                          "could lead outside the destination",
                          file.path);
    } else if (entry->info.kind == REC_FILE) {
        if (place == REC_NAME_ABSENT)
            add_group(plan->layout, NULL);
        status = add_item(plan, file, rec_strdup(name), REC_CHECK_NOTHING, err);
    } else if (place == REC_NAME_ABSENT) {
        rec_log(plan->context->observer, REC_LOG_WARNING,
                "left out \"%s\": it is a pipe, a device or a dangling link", file.path);
        plan->layout->warnings++;
    }
    free(name);
    free(landing);
    free(file.path);
    return status;
}

static rec_status add_everything(planner *plan, rec_error *err)
{
    rec_copy_layout *layout = plan->layout;
    for (size_t i = 0; i < layout->datasets.count; i++)
        REC_TRY(add_dataset(plan, &layout->datasets.items[i], err));
    for (size_t i = 0; i < layout->tree_count; i++)
        for (size_t j = 0; j < layout->trees[i].files.count; j++)
            REC_TRY(
                add_other_file(plan, &layout->trees[i], &layout->trees[i].files.entries[j], err));
    if (layout->count == 0)
        return rec_fail(err, REC_NOT_FOUND, "there is no file to copy in \"%s\"",
                        plan->options->sources[0]);
    return REC_OK;
}

rec_status rec_copy_layout_make(const rec_context *context, const rec_copy_options *options,
                                rec_copy_layout *layout, rec_error *err)
{
    planner plan = {context, options, layout};
    rec_find_options finding = {.threads = context->jobs,
                                .allow_empty = context->allow_empty,
                                .keep_parts_apart = true,
                                .searched = keep_tree,
                                .context = layout};
    *layout = (rec_copy_layout){0};
    REC_TRY(rec_datasets_find(context->input, options->sources, options->source_count, &finding,
                              &layout->datasets, err));
    if (layout->datasets.count == 0)
        return rec_fail(err, REC_NOT_FOUND, "there is nothing to copy but bookkeeping");
    if (layout->tree_count > 0 && strcmp(options->destination, "-") == 0)
        return rec_fail(err, REC_USAGE, "cannot copy the directory \"%s\" to standard output",
                        layout->trees[0].root);
    if (layout->tree_count > 0 && !options->recursive) {
        rec_error_set(err, REC_USAGE, "\"%s\" is a directory", layout->trees[0].root);
        return rec_hint(err, "pass -r to copy all that is below it");
    }
    REC_TRY(judge_findings(&plan, err));
    if (strcmp(options->destination, "-") == 0)
        return REC_OK;
    REC_TRY(rec_copy_place(context, options, layout, err));
    return add_everything(&plan, err);
}

rec_set_name rec_copy_landing_name(const rec_copy_layout *layout, const rec_copy_group *group)
{
    return group->set.is_set ? group->set : rec_set_name_of_file(layout->items[group->first].name);
}

uint64_t rec_copy_bytes_in_state(const rec_copy_layout *layout, rec_target_state state)
{
    uint64_t bytes = 0;
    for (size_t i = 0; i < layout->count; i++)
        if (layout->items[i].state == state && layout->items[i].from.info.kind == REC_FILE)
            bytes += layout->items[i].from.info.size;
    return bytes;
}

void rec_copy_layout_free(rec_copy_layout *layout)
{
    for (size_t i = 0; i < layout->count; i++)
        free(layout->items[i].name);
    for (size_t i = 0; i < layout->group_count; i++)
        rec_set_name_free(&layout->groups[i].set);
    for (size_t i = 0; i < layout->tree_count; i++) {
        free(layout->trees[i].root);
        rec_listing_free(&layout->trees[i].files);
    }
    free(layout->trees);
    free(layout->groups);
    free(layout->items);
    free(layout->new_directory);
    free(layout->key);
    free(layout->root);
    rec_names_free(&layout->names);
    rec_names_free(&layout->sources);
    rec_datasets_free(&layout->datasets);
}
