/* Turns the operands of rec-write into inputs, each with its format. */
#include "base/checksum.h"
#include "ingest/archive/members.h"
#include "output/destination.h"
#include "store/path.h"
#include "stream/split_names.h"
#include "tfds/info.h"
#include "tools/write/census.h"

#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* What a name takes beside its text: the allocator's share, and a pointer in a list. */
#define NAME_BYTES 28
/* An input's piece of the feed, its place in the job, and its split's name. */
#define PIECE_BYTES 96

typedef struct {
    const rec_context *context;
    const rec_source_options *options;
    rec_source_inputs *inputs;
    const rec_source_format *format; /* from --from */
    bool apart;                      /* each input goes to a split of its own naming */
    const char *split;               /* that the operand gave, or NULL */
    rec_strings *splits;             /* of each input; "" if nothing says */
    const rec_write_settings *settings;
} finder;

static rec_source_input *add_input(const finder *find, const char *path, const rec_file_info *info,
                                   const rec_source_format *format)
{
    rec_source_inputs *inputs = find->inputs;
    rec_source_input *input = REC_APPEND(inputs->items, inputs->count);
    input->path = rec_strdup(path);
    input->info = *info;
    input->format = format;
    inputs->has_stream |= info->kind == REC_STREAM;
    inputs->bytes += sizeof *input + PIECE_BYTES + 2 * (NAME_BYTES + strlen(path));

    rec_strings_take(&inputs->names, strcmp(path, "-") == 0 ? rec_strdup("standard input")
                                                            : rec_path_printable(path));
    const char *split =
        find->split ? find->split : rec_split_of_path(inputs->names.items[inputs->names.count - 1]);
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
    const char *name = find->inputs->names.items[find->inputs->names.count - 1];
    if (!input->format)
        input->format = rec_format_of_name(name);
    if (!input->format && (info->kind == REC_STREAM || strcmp(path, "-") == 0))
        input->format = &rec_jsonl_format;
    /* A slip for --split-key must not turn a table's rows into lines of text. */
    if (!find->options->from && find->options->rows.line_key && rec_format_of_name(name)) {
        rec_error_set(err, REC_USAGE, "--key is for plain text, but \"%s\" is named as %s", name,
                      rec_format_of_name(name)->name);
        return rec_hint(err, "to read its lines as text, add --from lines");
    }
    return !input->format ? rec_fail_unknown_format(name, err) : REC_OK;
}

rec_status rec_refuse_hidden_split(const char *member, int label_level, rec_error *err)
{
    rec_view class = label_level == REC_LEVEL_UNSAID
                         ? (rec_view){0}
                         : rec_class_folder(rec_view_text(member), label_level);
    for (const char *part = member, *slash; (slash = strchr(part, '/')); part = slash + 1) {
        char *folder = rec_strndup(part, (size_t)(slash - part));
        const char *split = rec_split_of_path(folder);
        bool found = split && strcasecmp(split, folder) == 0 && part != (const char *)class.data;
        free(folder);
        if (found) {
            rec_error_set(err, REC_USAGE, "\"%s\" lies in a folder named like a split, \"%s\"",
                          member, split);
            return rec_hint(err, "name each split's folder as an input; or, to put all of an input "
                                 "in one split, pass train=INPUT, perhaps with --match; if that "
                                 "folder is a class, say so with --label-level");
        }
    }
    return REC_OK;
}

static bool holds_archives(const rec_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (rec_member_is_wanted(listing->entries[i].name, NULL) &&
            rec_format_of_name(listing->entries[i].name) == &rec_files_format)
            return true;
    return false;
}

/* A type for a key that only single files have says that they are meant. */
static bool may_be_pairs(const finder *find)
{
    static const char *const keys[] = {"data", "path", REC_LABEL_KEY};
    for (size_t i = 0; i < REC_COUNT(keys); i++)
        if (rec_schema_find(&find->settings->schema, rec_view_text(keys[i])))
            return false;
    return !find->format;
}

static rec_status add_folder(const finder *find, const char *path, const rec_listing *listing,
                             rec_error *err)
{
    rec_source_input *input = add_input(find, path, &(rec_file_info){.kind = REC_DIRECTORY},
                                        find->format ? find->format : &rec_files_format);
    unsigned traits = input->format->traits;
    uint64_t hash = 0;
    for (size_t i = 0; i < listing->count; i++) {
        const rec_entry *entry = &listing->entries[i];
        /* A dangling link counts, so that it fails by name and is not left out in silence. */
        if (entry->info.kind == REC_DIRECTORY ||
            ((traits & REC_FORMAT_SAMPLES) && rec_sample_key_size(entry->name, traits) == 0) ||
            !rec_member_is_wanted(entry->name, &find->options->rows.patterns))
            continue;
        rec_strings_add(&input->members, entry->name);
        find->inputs->bytes += NAME_BYTES + strlen(entry->name);
        input->info.size += entry->info.kind == REC_FILE ? entry->info.size : 0;
        hash = rec_hash64(rec_view_text(entry->info.version),
                          rec_hash64(rec_view_text(entry->name), hash));
        input->info.changed_ns = rec_mix64(input->info.changed_ns + entry->info.changed_ns);
    }
    snprintf(input->info.version, sizeof input->info.version, "%s", rec_hex64_text(hash).text);
    if (traits & REC_FORMAT_SAMPLES)
        rec_sort_by_sample(&input->members, traits);
    else if (may_be_pairs(find) && rec_are_captioned_images(&input->members))
        input->format = &rec_pairs_format;
    for (size_t i = 0; input->may_hide_splits && i < input->members.count; i++)
        if (rec_refuse_hidden_split(input->members.items[i], find->settings->rows.label_level,
                                    err) != REC_OK)
            return rec_error_prefix(err, "%s", input->path);
    return REC_OK;
}

/* For any other format, a folder stands for the files in it, as Spark leaves them. */
static rec_status add_each_file(const finder *find, const char *path, const rec_listing *listing,
                                rec_error *err)
{
    bool samples = find->format->traits & REC_FORMAT_SAMPLES;
    const rec_strings *patterns = samples ? NULL : &find->options->rows.patterns;
    for (size_t i = 0; i < listing->count; i++) {
        const rec_entry *entry = &listing->entries[i];
        if (!rec_member_is_wanted(entry->name, patterns) ||
            (samples && rec_format_of_name(entry->name) != &rec_files_format))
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
    rec_source_inputs *inputs = find->inputs;
    size_t before = inputs->count;
    bool whole = find->format == &rec_files_format || !find->format ||
                 ((find->format->traits & REC_FORMAT_SAMPLES) && !holds_archives(listing));
    REC_TRY((whole ? add_folder : add_each_file)(find, path, listing, err));
    if (whole ? inputs->items[before].members.count > 0 : inputs->count > before)
        return REC_OK;
    bool matches = find->options->rows.patterns.count > 0;
    rec_error_set(err, REC_BAD_DATA, "the folder \"%s\" has no files to read%s", path,
                  matches ? " that --match allows" : "");
    if (matches)
        return rec_hint(
            err, "give each pattern a --match of its own, as in --match '*.jpg' --match '*.png'");
    return rec_hint(err,
                    "check its name; files and folders whose names start with a dot are skipped");
}

/* The inputs so far, and the listing that the last of them came from. */
static rec_status charge_lists(rec_source_inputs *inputs, const rec_listing *listing,
                               rec_error *err)
{
    size_t bytes = inputs->bytes;
    for (size_t i = 0; i < listing->count; i++)
        bytes += sizeof(rec_entry) + NAME_BYTES + strlen(listing->entries[i].name);
    return rec_charge_table(&inputs->charge, bytes, "the list of files", err);
}

/* REC_NOT_FOUND if it is neither a file nor a folder. On a store, a folder is a prefix. */
static rec_status add_path(const finder *find, const char *path, rec_error *err)
{
    rec_store *store = find->context->input;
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
    if (status == REC_OK)
        status = charge_lists(find->inputs, &listing, err);
    rec_listing_free(&listing);
    free(folder);
    return status;
}

static rec_status add_operand(finder *find, const char *operand, rec_error *err)
{
    rec_strings paths = {0};
    char *split = find->apart ? rec_split_named_by(find->context, operand) : NULL;
    find->split = split;
    rec_status status = rec_glob_expand(find->context->input,
                                        operand + (split ? strlen(split) + 1 : 0), &paths, err);
    for (size_t i = 0; i < paths.count && status == REC_OK; i++)
        status = add_path(find, paths.items[i], err);
    find->split = NULL;
    free(split);
    rec_strings_free(&paths);
    return status;
}

/* Where one input speaks of a split, all must, or test rows could slip into train. */
static rec_status number_splits(rec_source_inputs *inputs, const rec_strings *names, rec_error *err)
{
    bool any = false;
    for (size_t i = 0; i < names->count; i++)
        any |= names->items[i][0] != 0;
    for (size_t i = 0; i < names->count && any; i++) {
        if (!names->items[i][0]) {
            rec_error_set(err, REC_USAGE, "cannot tell which split \"%s\" is",
                          inputs->names.items[i]);
            return rec_hint(err, "name each input's split, as in train=INPUT test=INPUT");
        }
        REC_TRY(rec_split_number(&inputs->splits, names->items[i], &inputs->items[i].split, err));
    }
    return REC_OK;
}

static rec_status refuse_idle_options(const finder *find, rec_error *err)
{
    const rec_source_options *options = find->options;
    unsigned some = 0, all = ~0U;
    bool all_folders = true;
    for (size_t i = 0; i < find->inputs->count; i++) {
        some |= find->inputs->items[i].format->traits;
        all &= find->inputs->items[i].format->traits;
        all_folders &= find->inputs->items[i].info.kind == REC_DIRECTORY;
    }
    if (!(some & REC_FORMAT_TABLE) &&
        (options->delimiter || options->decimal || options->escape || options->rows.columns ||
         options->rows.nulls.count || options->rows.no_header || options->rows.no_quotes ||
         options->rows.skip_lines != REC_UNKNOWN)) {
        rec_error_set(err, REC_USAGE,
                      "--null, --no-header and the other options for tables need CSV or TSV input");
        return rec_hint(err, "if that is what the input is, pass --from csv");
    }
    if (!(all & REC_FORMAT_KEYS) &&
        (options->types.count || options->fills.count || options->schema ||
         (options->split && (options->split->key || options->split->stratify)) || options->tfds)) {
        rec_error_set(err, REC_USAGE,
                      "--from %s makes records without keys, so --type, --fill, --schema, "
                      "--split-key, --stratify and --tfds do not apply",
                      options->from);
        return some & REC_FORMAT_TEXT
                   ? rec_hint(err, "to make each line an Example, add --key text")
                   : REC_USAGE;
    }
    if (!(some & REC_FORMAT_JSON) && (options->rows.rows_key || options->rows.one_record))
        return rec_fail(err, REC_USAGE, "--rows and --one-record apply only to JSON");
    if (!(some & REC_FORMAT_ARCHIVE) && options->label_level)
        return rec_fail(err, REC_USAGE, "--label-level applies only to folders and archives");
    if ((all_folders || !(some & (REC_FORMAT_TEXT | REC_FORMAT_ARCHIVE))) && options->rows.encoding)
        return rec_fail(
            err, REC_USAGE,
            "--encoding applies only to jsonl, csv, tsv, lines and the names in archives");
    return REC_OK;
}

static rec_status choose_format(finder *find, rec_error *err)
{
    const rec_source_options *options = find->options;
    if (options->from)
        REC_TRY(rec_format_parse(options->from, &find->format, err));
    if (!options->rows.line_key)
        return REC_OK;
    if (find->format && find->format != &rec_lines_format)
        return rec_fail(err, REC_USAGE, "--key goes with --from lines, not %s", options->from);
    find->format = &rec_keyed_lines_format;
    return REC_OK;
}

/* The file itself, a shard of NAME@N, or the info of a TFDS directory. */
static bool is_output(const char *path, const char *destination, bool tfds)
{
    const char *at = tfds ? NULL : strrchr(rec_path_base(destination), '@');
    size_t size = at ? (size_t)(at - destination) : strlen(destination);
    if (strncmp(path, destination, size) != 0)
        return false;
    if (tfds)
        return rec_ends_with(path + size, "/" REC_TFDS_INFO);
    return !path[size] ? !at : at && path[size] == '-' && strstr(path + size, "-of-");
}

static rec_status refuse_output(const finder *find, const char *path, const char *destination,
                                rec_error *err)
{
    if (!is_output(path, destination, find->options->tfds))
        return REC_OK;
    char *name = rec_path_printable(path);
    rec_error_set(err, REC_USAGE, "\"%s\" would be both read and replaced", name);
    free(name);
    return rec_hint(err, "give -o a name of its own, outside the folders that are read");
}

static rec_status check_input(const finder *find, const char *path, const rec_strings *members,
                              const char *destination, rec_error *err)
{
    if (strcmp(path, "-") == 0)
        return REC_OK;
    char *real = rec_resolve_path(path);
    rec_status status = refuse_output(find, real, destination, err);
    for (size_t i = 0; i < members->count && status == REC_OK && rec_starts_with(destination, real);
         i++) {
        char *member = rec_path_join(real, members->items[i]);
        status = refuse_output(find, member, destination, err);
        free(member);
    }
    free(real);
    return status;
}

/* rec-write must not replace its own input, nor read what it wrote the last time. */
static rec_status refuse_overlap(const finder *find, rec_error *err)
{
    const rec_source_options *options = find->options;
    const rec_context *context = find->context;
    const rec_source_inputs *inputs = find->inputs;
    if (!options->destination || strcmp(options->destination, "-") == 0 ||
        (context->input != context->output && rec_path_is_url(options->destination)))
        return REC_OK;
    char *destination = rec_resolve_entry(options->destination);
    rec_status status =
        options->schema ? check_input(find, options->schema, &(rec_strings){0}, destination, err)
                        : REC_OK;
    for (size_t i = 0; i < inputs->count && status == REC_OK; i++)
        status =
            check_input(find, inputs->items[i].path, &inputs->items[i].members, destination, err);
    free(destination);
    return status;
}

rec_status rec_source_inputs_find(rec_write_settings *settings, rec_error *err)
{
    const rec_source_options *options = settings->options;
    rec_source_inputs *inputs = &settings->inputs;
    rec_strings splits = {0};
    finder find = {settings->context,
                   options,
                   inputs,
                   .apart = options->keep_apart && !options->split,
                   .splits = &splits,
                   .settings = settings};
    rec_status status = choose_format(&find, err);
    for (size_t i = 0; i < options->input_count && status == REC_OK; i++)
        status = add_operand(&find, options->inputs[i], err);
    if (status == REC_OK && options->input_count == 0)
        status = add_path(&find, "-", err);
    if (status == REC_OK && find.apart)
        status = number_splits(inputs, &splits, err);
    rec_strings_free(&splits);
    REC_TRY(status);
    REC_TRY(charge_lists(inputs, &(rec_listing){0}, err));
    REC_TRY(refuse_overlap(&find, err));
    REC_TRY(refuse_idle_options(&find, err));
    return rec_census_take_folders(settings, err);
}
