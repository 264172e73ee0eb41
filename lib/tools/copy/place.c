#include "tools/copy/place.h"

#include "base/alloc.h"
#include "dataset/glob.h"
#include "dataset/likeness.h"
#include "output/destination.h"
#include "store/path.h"
#include "tfds/info.h"

#include <stdlib.h>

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

static rec_status place_renamed(const char *destination, rec_copy_layout *layout, rec_error *err)
{
    rec_set_name set;
    layout->rename = rec_path_base(destination);
    layout->root = rec_path_directory(destination);
    REC_TRY(rec_set_name_parse(layout->rename, &set, err));
    layout->key = rec_strdup(set.stem);
    rec_set_name_free(&set);
    return REC_OK;
}

static void place_in_directory(const rec_copy_options *options, rec_copy_layout *layout)
{
    const rec_dataset *only = layout->datasets.count == 1 ? layout->datasets.items : NULL;
    char *directory = rec_path_trim_slashes(options->destination);
    bool is_version = layout->tree_count > 0 && rec_tfds_is_version(rec_path_base(directory));
    if (is_version) {
        layout->root = rec_path_directory(directory);
        layout->key = rec_strdup(rec_path_base(directory));
        layout->new_directory = rec_strdup(layout->key);
        free(directory);
        return;
    }
    layout->root = directory;
    bool has_own_key =
        only && !only->root && !only->partial && rec_path_is_inside(rec_path_base(only->set.stem));
    layout->key = has_own_key ? rec_strdup(rec_path_base(only->set.stem)) : key_of_sources(options);
}

static rec_status choose_root(const rec_context *context, const rec_copy_options *options,
                              rec_copy_layout *layout, rec_error *err)
{
    const char *destination = options->destination;
    const rec_dataset *first = layout->datasets.items;
    bool is_directory;
    REC_TRY(rec_names_a_directory(context->output, destination, &is_directory, err));
    bool one_dataset = layout->datasets.count == 1 && layout->tree_count == 0;
    if (!is_directory && one_dataset &&
        (rec_names_a_set(destination) || (!first->set.is_set && !layout->several)))
        return place_renamed(destination, layout, err);
    if (!is_directory &&
        (rec_names_a_set(destination) || rec_name_likeness(destination) == REC_LIKE_SHARD)) {
        rec_error_set(err, REC_USAGE, "cannot copy several files to \"%s\"", destination);
        return rec_hint(err, "end it with / for a directory; rec-shard merges datasets");
    }
    place_in_directory(options, layout);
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
static rec_status refuse_nesting(const rec_context *context, const char *destination,
                                 const rec_copy_layout *layout, rec_error *err)
{
    if (context->input != context->output && rec_path_is_url(destination))
        return REC_OK;
    rec_status status = REC_OK;
    char *inner = rec_resolve_path(destination);
    for (size_t i = 0; status == REC_OK && i < layout->tree_count; i++) {
        char *resolved = rec_resolve_path(layout->trees[i].root);
        char *outer = rec_path_join(resolved, "");
        if (strcmp(inner, resolved) == 0 || rec_starts_with(inner, outer))
            status = rec_fail(err, REC_USAGE, "cannot copy \"%s\" into itself, as \"%s\"",
                              layout->trees[i].root, destination);
        free(outer);
        free(resolved);
    }
    free(inner);
    return status;
}

rec_status rec_copy_place(const rec_context *context, const rec_copy_options *options,
                          rec_copy_layout *layout, rec_error *err)
{
    layout->several = options->source_count > 1 || was_expanded(layout, options->sources[0]);
    REC_TRY(refuse_nesting(context, options->destination, layout, err));
    return choose_root(context, options, layout, err);
}
