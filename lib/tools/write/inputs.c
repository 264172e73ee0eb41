/* Turns the operands of rec-write into inputs, each with its format. */
#include "base/checksum.h"
#include "ingest/archive/members.h"
#include "store/path.h"
#include "stream/split_names.h"
#include "tools/write/source_feed.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

typedef struct {
    rec_source_feed *feed;
    rec_from format;     /* from --from */
    bool apart;          /* each input goes to a split of its own naming */
    const char *split;   /* that the operand gave, or NULL */
    rec_strings *splits; /* of each input; "" if nothing says */
} finder;

static rec_source_input *add_input(const finder *find, const char *path, const rec_file_info *info,
                                   rec_from format)
{
    rec_source_feed *self = find->feed;
    rec_source_input *input = REC_APPEND(self->inputs, self->input_count);
    input->path = rec_strdup(path);
    input->info = *info;
    input->format = format;

    rec_strings_take(&self->names, strcmp(path, "-") == 0 ? rec_strdup("standard input")
                                                          : rec_path_printable(path));
    const char *split =
        find->split ? find->split : rec_split_of_path(self->names.items[self->names.count - 1]);
    rec_strings_add(find->splits, split ? split : "");
    /* `train.zip` is all one split, but `train_val.zip` is not. */
    const char *base = rec_path_base(path);
    bool is_split = split && strcspn(base, ".") == strlen(split) &&
                    strncasecmp(base, split, strlen(split)) == 0;
    input->may_hide_splits = find->apart && !find->split && !is_split;
    return input;
}

static rec_status add_file(const finder *find, const char *path, const rec_file_info *info,
                           rec_error *err)
{
    rec_source_input *input = add_input(find, path, info, find->format);
    const char *name = find->feed->names.items[find->feed->names.count - 1];
    if (input->format == REC_FROM_UNKNOWN)
        input->format = rec_format_of_name(name);
    if (input->format == REC_FROM_UNKNOWN && (info->kind == REC_STREAM || strcmp(path, "-") == 0))
        input->format = REC_FROM_JSONL;
    return input->format == REC_FROM_UNKNOWN ? rec_fail_unknown_format(name, err) : REC_OK;
}

rec_status rec_refuse_hidden_split(const char *member, rec_error *err)
{
    for (const char *part = member, *slash; (slash = strchr(part, '/')); part = slash + 1) {
        char *folder = rec_strndup(part, (size_t)(slash - part));
        const char *split = rec_split_of_path(folder);
        bool found = split && strcasecmp(split, folder) == 0;
        free(folder);
        if (found) {
            rec_error_set(err, REC_USAGE, "\"%s\" lies in a folder named like a split, \"%s\"",
                          member, split);
            return rec_hint(err, "name each split's folder as an input; or, to put all of an input "
                                 "in one split, pass train=INPUT, perhaps with --match");
        }
    }
    return REC_OK;
}

static rec_status refuse_hidden_splits(const rec_source_input *input, rec_error *err)
{
    for (size_t i = 0; input->may_hide_splits && i < input->members.count; i++)
        if (rec_refuse_hidden_split(input->members.items[i], err) != REC_OK)
            return rec_error_prefix(err, "%s", input->path);
    return REC_OK;
}

static void add_folder(const finder *find, const char *path, const rec_listing *listing)
{
    rec_source_input *input =
        add_input(find, path, &(rec_file_info){.kind = REC_DIRECTORY}, REC_FROM_FILES);
    uint64_t hash = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const rec_entry *entry = &listing->entries[i];
        /* A dangling link counts, so that it fails by name and is not left out in silence. */
        if (entry->info.kind == REC_DIRECTORY ||
            !rec_member_is_wanted(entry->name, &find->feed->options->patterns))
            continue;
        rec_strings_add(&input->members, entry->name);
        input->info.size += entry->info.kind == REC_FILE ? entry->info.size : 0;
        hash = rec_hash64(rec_view_text(entry->info.version),
                          rec_hash64(rec_view_text(entry->name), hash));
        input->info.changed_ns = rec_mix64(input->info.changed_ns + entry->info.changed_ns);
    }
    snprintf(input->info.version, sizeof input->info.version, "%s", rec_hex64_text(hash).text);
}

/* For any other format, a folder stands for the files in it, as Spark leaves them. */
static rec_status add_each_file(const finder *find, const char *path, const rec_listing *listing,
                                rec_error *err)
{
    const rec_strings *patterns =
        find->format == REC_FROM_WEBDATASET ? NULL : &find->feed->options->patterns;
    for (size_t i = 0; i < listing->count; i++) {
        const rec_entry *entry = &listing->entries[i];
        if (!rec_member_is_wanted(entry->name, patterns) ||
            (find->format == REC_FROM_WEBDATASET &&
             rec_format_of_name(entry->name) != REC_FROM_FILES))
            continue;
        char *file = rec_path_join(path, entry->name);
        rec_status status = add_file(find, file, &entry->info, err);
        free(file);
        REC_TRY(status);
    }
    return REC_OK;
}

static rec_status add_directory(const finder *find, const char *path, const rec_listing *listing,
                                rec_error *err)
{
    rec_source_feed *self = find->feed;
    size_t before = self->input_count;
    bool whole = find->format == REC_FROM_FILES || find->format == REC_FROM_UNKNOWN;
    if (whole)
        add_folder(find, path, listing);
    else
        REC_TRY(add_each_file(find, path, listing, err));
    if (whole)
        REC_TRY(refuse_hidden_splits(&self->inputs[before], err));
    if (whole ? self->inputs[before].members.count > 0 : self->input_count > before)
        return REC_OK;
    bool matches = self->options->patterns.count > 0;
    rec_error_set(err, REC_BAD_DATA, "the folder \"%s\" has no files to read%s", path,
                  matches ? " that --match allows" : "");
    if (matches)
        return rec_hint(
            err, "give each pattern a --match of its own, as in --match '*.jpg' --match '*.png'");
    return rec_hint(err,
                    "check its name; files and folders whose names start with a dot are skipped");
}

/* REC_NOT_FOUND if it is neither a file nor a folder. On a store, a folder is a prefix. */
static rec_status add_path(const finder *find, const char *path, rec_error *err)
{
    rec_store *store = find->feed->context->input;
    rec_file_info info;
    rec_store_traits traits;
    rec_listing listing = {0};
    rec_error absence = {0};
    REC_TRY(rec_store_get_traits(store, path, &traits, err));
    rec_status status = rec_store_stat(store, path, &info, &absence);
    if (status == REC_OK && info.kind != REC_DIRECTORY)
        return add_file(find, path, &info, err);
    if (status != REC_OK && (status != REC_NOT_FOUND || traits.has_directories || !traits.can_list))
        return rec_error_copy(err, &absence);
    char *folder = rec_path_trim_slashes(path);
    status = rec_store_list(store, folder, "", true, &listing, err);
    if (status == REC_OK)
        status = listing.count == 0 && absence.status != REC_OK
                     ? rec_error_copy(err, &absence)
                     : add_directory(find, folder, &listing, err);
    rec_listing_free(&listing);
    free(folder);
    return status;
}

static rec_status add_operand(const finder *find, const char *operand, rec_error *err)
{
    rec_strings paths = {0};
    rec_status status = rec_glob_expand(find->feed->context->input, operand, &paths, err);
    for (size_t i = 0; i < paths.count && status == REC_OK; i++)
        status = add_path(find, paths.items[i], err);
    rec_strings_free(&paths);
    return status;
}

static rec_status add_named_operand(finder *find, const char *operand, rec_error *err)
{
    char *split = find->apart ? rec_split_named_by(find->feed->context, operand) : NULL;
    find->split = split;
    rec_status status = add_operand(find, operand + (split ? strlen(split) + 1 : 0), err);
    find->split = NULL;
    free(split);
    return status;
}

/* Where one input speaks of a split, all must, or test rows could slip into train. */
static rec_status number_splits(rec_source_feed *self, const rec_strings *names, rec_error *err)
{
    bool any = false;
    for (size_t i = 0; i < names->count; i++)
        any |= names->items[i][0] != 0;
    for (size_t i = 0; i < names->count && any; i++) {
        if (!names->items[i][0]) {
            rec_error_set(err, REC_USAGE, "cannot tell which split \"%s\" is",
                          self->names.items[i]);
            return rec_hint(err, "name each input's split, as in train=INPUT test=INPUT");
        }
        REC_TRY(rec_split_number(&self->feed.splits, names->items[i], &self->inputs[i].split, err));
    }
    return REC_OK;
}

static rec_status refuse_idle_options(const rec_source_feed *self, rec_error *err)
{
    const rec_source_options *options = self->options;
    bool table = false, opaque = false, text = false;
    for (size_t i = 0; i < self->input_count; i++) {
        rec_from format = self->inputs[i].format;
        table |= format == REC_FROM_CSV || format == REC_FROM_TSV;
        opaque |= format == REC_FROM_LINES || format == REC_FROM_RAW;
        text |= format <= REC_FROM_LINES;
    }
    if (!table &&
        (options->delimiter || options->decimal || options->columns || options->nulls.count ||
         options->no_header || options->no_quotes || options->skip_lines != REC_UNKNOWN)) {
        rec_error_set(err, REC_USAGE,
                      "--null, --no-header and the other options for tables need CSV or TSV input");
        return rec_hint(err, "if that is what the input is, pass --from csv");
    }
    if (opaque && (options->types.count || options->schema || options->split_key || options->tfds))
        return rec_fail(err, REC_USAGE,
                        "--from %s makes records without keys, so --type, --schema, "
                        "--split-key and --tfds do not apply",
                        options->from);
    if (!text && options->encoding)
        return rec_fail(err, REC_USAGE, "--encoding applies only to jsonl, csv, tsv and lines");
    return REC_OK;
}

rec_status rec_source_feed_find_inputs(rec_source_feed *self, rec_error *err)
{
    const rec_source_options *options = self->options;
    rec_strings splits = {0};
    finder find = {
        .feed = self, .apart = options->keep_apart && !options->split, .splits = &splits};
    rec_status status = rec_format_parse(options->from, &find.format, err);
    for (size_t i = 0; i < options->input_count && status == REC_OK; i++)
        status = add_named_operand(&find, options->inputs[i], err);
    if (status == REC_OK && options->input_count == 0)
        status = add_path(&find, "-", err);
    if (status == REC_OK && find.apart)
        status = number_splits(self, &splits, err);
    rec_strings_free(&splits);
    REC_TRY(status);
    REC_TRY(rec_source_feed_refuse_overlap(self, err));
    return refuse_idle_options(self, err);
}
