/* Asks the store what the arguments name, and hands the answers to group.h and check.h. */
#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "dataset/check.h"
#include "dataset/glob.h"
#include "store/directory.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

/*
 * What a run takes for each entry of the lists, beside three copies of its path. These are measured
 * peaks, so they include the listing and the tool's own results. A copy's lists and journal make a
 * file take three times as much.
 */
#define FILE_BYTES 560
#define DATASET_BYTES 400
#define MANIFEST_ENTRY_BYTES 200
#define FINDING_BYTES 300
/* Of what the budget keeps for the program, a run on local files leaves this much unused. */
#define UNUSED_BYTES (11 * REC_MIB)

/* Why an argument is no file or directory. A rec_error for each would take thirty times as much. */
typedef struct {
    rec_status status;
    char *message, *hint;
} absence;

typedef struct {
    rec_store *store;
    const rec_find_options *options;
    rec_listing arguments; /* the names are borrowed */
    absence *absences;     /* in the same order */
    size_t argument;       /* the one at hand */
    unsigned threads;      /* for many small requests */
    rec_catalog *catalog;
    rec_folders *folders;
    rec_file_list *against; /* or NULL */
    rec_strings patterns;   /* globs made from arguments, which groups point to */
    rec_groups groups;
} finder;

/* A directory that is closed to us is an error, unless it can hold no data. */
static bool may_skip(void *context, const char *name, const rec_error *why)
{
    rec_tree *tree = context;
    if (strcmp(rec_path_base(name), REC_BOOKKEEPING) == 0) {
        char *path = rec_path_join(tree->root, name);
        const char *hint =
            "without the manifests, a shard that was swapped or cut between records passes";
        rec_dataset_add_finding(&tree->loose, REC_FINDING_UNREADABLE, true, path, hint, "%s",
                                why->message);
        free(path);
    }
    return rec_find_bookkeeping(name) || strcmp(rec_path_base(name), "lost+found") == 0;
}

static rec_status group_tree(finder *self, rec_tree *tree, rec_strings *metadata, rec_error *err)
{
    rec_list_options local = {.prefix = "",
                              .recursive = true,
                              .observer = rec_store_get_options(self->store)->observer,
                              .may_skip = may_skip,
                              .context = tree};
    bool found = !rec_path_is_url(tree->root);
    REC_TRY(found ? rec_directory_list(tree->root, &local, &tree->files, err)
                  : rec_store_list(self->store, tree->root, "", true, &tree->files, err));
    rec_tree_list_metadata(tree, metadata);
    for (size_t i = 0; !found && i < tree->files.count; i++)
        found = !rec_find_bookkeeping(tree->files.entries[i].name);
    if (!found && metadata->count == 0)
        return REC_OK;
    rec_strings_sort_unique(metadata);
    REC_TRY(rec_catalog_load(self->catalog, self->store, metadata, true, self->threads, err));
    REC_TRY(rec_group_tree(&self->groups, tree, self->catalog, err));
    if (self->options->searched)
        self->options->searched(self->options->context, tree->root, &tree->files);
    return REC_OK;
}

/* Adds nothing for a prefix in a store that has no object below it. */
static rec_status search_tree(finder *self, const char *directory, rec_error *err)
{
    while (rec_starts_with(directory, "./") && directory[1 + strspn(directory + 1, "/")] != '\0')
        directory += 1 + strspn(directory + 1, "/");
    rec_tree tree = {.root = rec_path_trim_slashes(directory),
                     .argument = self->argument,
                     .against = self->against,
                     .read_start = rec_read_file_start,
                     .store = self->store,
                     .threads = self->threads};
    rec_strings metadata = {0};
    rec_status st = group_tree(self, &tree, &metadata, err);
    rec_strings_free(&metadata);
    rec_dataset_free(&tree.loose);
    rec_listing_free(&tree.files);
    free(tree.root);
    return st;
}

/* The shards and guards of any generation, named by whole paths, that start with stem + `more`. */
static rec_status list_members(finder *self, const rec_set_name *set, const char *more,
                               rec_listing *members, rec_error *err)
{
    char *start = rec_format("%s%s", set->stem, more);
    char *wanted = rec_set_key(set);
    rec_listing entries = {0};
    rec_status st = rec_folders_list(self->folders, start, &entries, err);
    for (size_t i = 0; st == REC_OK && i < entries.count; i++) {
        char *path = rec_path_beside(set->stem, entries.entries[i].name);
        char *key = rec_dataset_key(path);
        if (entries.entries[i].info.kind != REC_DIRECTORY && strcmp(key, wanted) == 0)
            rec_listing_add(members, path, entries.entries[i].info);
        else
            free(path);
        free(key);
    }
    free(wanted);
    free(start);
    return st;
}

/* Some web servers answer for any name, so there only the content shows a guard. */
static bool reads_like_guard(rec_store *store, const char *path)
{
    rec_buf text = {0};
    rec_error absent = {0};
    bool like = rec_store_read_all(store, path, REC_GUARD_MAX_BYTES, &text, &absent) == REC_OK &&
                strstr(rec_buf_text(&text), "\"" REC_GUARD_MEMBER "\"");
    rec_buf_free(&text);
    return like;
}

/* For a user who may read but not list. */
static void stat_guard(finder *self, const rec_set_name *set, bool on_web, rec_listing *members)
{
    char *path = rec_guard_path(set);
    rec_file_info info = {0};
    rec_error absent = {0};
    if (on_web ? reads_like_guard(self->store, path)
               : rec_store_stat(self->store, path, &info, &absent) == REC_OK)
        rec_listing_add(members, path, info);
    else
        free(path);
}

/* Files of one dataset that were named or matched. Of a set, the guard is looked for too. */
static rec_status add_files(finder *self, rec_naming origin, rec_set_name set,
                            const rec_listing *files, rec_error *err)
{
    bool counts_shards = false; /* only several named shards can stand for the whole set */
    for (size_t i = 1; !origin.pattern && i < files->count; i++)
        counts_shards |= strcmp(files->entries[i].name, files->entries[0].name) != 0;
    rec_listing members = {0};
    rec_error why = {0};
    rec_status st = REC_OK;
    if (set.is_set && !origin.named_on_web)
        st = list_members(self, &set, counts_shards ? "-" : REC_GUARD_INFIX, &members, &why);
    uint64_t existing = st == REC_OK ? 0 : set.count;
    for (size_t i = 0; i < members.count; i++)
        existing += !rec_is_guard_name(members.entries[i].name);
    if (set.is_set && (origin.named_on_web || st == REC_DENIED))
        stat_guard(self, &set, origin.named_on_web, &members);
    rec_group_files(&self->groups, origin, set, files, &members, existing);
    rec_listing_free(&members);
    return st == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
}

/* Files that were named one by one: a single one, or several of one set. */
static rec_status search_files(finder *self, const rec_listing *files, rec_error *err)
{
    const char *first = files->entries->name;
    rec_store_traits traits = {0};
    if (strcmp(first, "-") != 0)
        REC_TRY(rec_store_get_traits(self->store, first, &traits, err));
    bool on_web = !traits.can_list && rec_path_is_url(first);
    bool lone = on_web ? !rec_is_shard_name(first)
                       : !traits.can_list || files->entries->info.kind == REC_STREAM;
    rec_naming origin = {self->argument, .has_bookkeeping = !lone, .named_on_web = on_web};
    rec_set_name set =
        lone ? (rec_set_name){.stem = rec_path_printable(first), .extension = rec_strdup("")}
             : rec_set_name_for(first);
    return add_files(self, origin, set, files, err);
}

static rec_status search_glob(finder *self, const char *pattern, rec_error *err)
{
    rec_listing matches = {0};
    rec_names keys = {0};
    rec_status st = rec_glob_list(self->store, self->folders, pattern, &matches, err);
    rec_listing *by_key = rec_alloc(matches.count + 1, sizeof *by_key); /* borrow their names */
    for (size_t i = 0; st == REC_OK && i < matches.count; i++) {
        const rec_entry *match = &matches.entries[i];
        char *key = match->info.kind == REC_DIRECTORY ? rec_format("%s/", match->name)
                                                      : rec_dataset_key(match->name);
        rec_listing_add(&by_key[rec_names_add(&keys, rec_view_text(key))], match->name,
                        match->info);
        free(key);
    }
    rec_naming origin = {self->argument, pattern, .has_bookkeeping = true};
    for (size_t i = 0; i < keys.count; i++) {
        const rec_entry *first = by_key[i].entries;
        if (st == REC_OK)
            st = first->info.kind == REC_DIRECTORY
                     ? search_tree(self, first->name, err)
                     : add_files(self, origin, rec_set_name_for(first->name), &by_key[i], err);
        free(by_key[i].entries);
    }
    free(by_key);
    rec_names_free(&keys);
    rec_listing_free(&matches);
    return st;
}

typedef struct {
    rec_store *store;
    rec_listing *members;
} computed_names;

/* A shard that is absent loses its name. */
static rec_status stat_member(void *context, size_t item, unsigned worker, rec_error *err)
{
    const computed_names *names = context;
    rec_entry *entry = &names->members->entries[item];
    rec_error why = {0};
    (void)worker;
    if (rec_store_stat(names->store, entry->name, &entry->info, &why) != REC_NOT_FOUND)
        return rec_error_copy(err, &why);
    free(entry->name);
    entry->name = NULL;
    return REC_OK;
}

static rec_status stat_members(finder *self, const rec_set_name *set, rec_listing *members,
                               rec_error *err)
{
    for (uint64_t i = 0; i < set->count; i++)
        REC_APPEND(members->entries, members->count)->name = rec_shard_path(set, i, set->count);
    computed_names names = {self->store, members};
    rec_status st = rec_parallel_for(members->count, self->threads, stat_member, &names, err);
    size_t found = 0;
    for (size_t i = 0; i < members->count; i++)
        if (members->entries[i].name)
            members->entries[found++] = members->entries[i];
    members->count = found;
    return st;
}

/* The set with the count and extension that its manifest gives; zeroed if it has none. */
static rec_status recall_set(finder *self, const rec_set_name *set, rec_set_name *recalled,
                             rec_error *err)
{
    rec_strings paths = {0};
    rec_strings_take(&paths, rec_manifest_path(set->stem));
    rec_strings_take(&paths, rec_second_manifest_path(set));
    rec_status st = rec_catalog_load(self->catalog, self->store, &paths, false, 1, err);
    *recalled = (rec_set_name){0};
    for (size_t i = 0; st == REC_OK && !recalled->is_set && i < paths.count; i++)
        *recalled = rec_set_listed_in(rec_catalog_get(self->catalog, paths.items[i]), set);
    rec_strings_free(&paths);
    return st;
}

typedef enum {
    LISTED,
    COUNTED, /* nothing can be listed, so the names of the shards are worked out from their count */
    COUNTED_ON_WEB,
} member_source;

/* Adds a group if a shard, a guard or a manifest of the set is there. */
static rec_status add_set(finder *self, const rec_set_name *set, member_source source,
                          rec_listing *members, rec_error *err)
{
    if (source != LISTED)
        REC_TRY(stat_members(self, set, members, err));
    rec_set_name recalled = {0};
    if (members->count == 0 && !self->against)
        REC_TRY(recall_set(self, set, &recalled, err));
    bool exists = members->count > 0 || recalled.is_set;
    rec_set_name_free(&recalled);
    if (exists && source != LISTED)
        stat_guard(self, set, source == COUNTED_ON_WEB, members);
    return exists ? rec_group_set(&self->groups, self->argument, set, members, err) : REC_OK;
}

static rec_status add_web_set(finder *self, const rec_set_name *set, rec_listing *members,
                              rec_error *err)
{
    rec_set_name recalled;
    if (set->count > 0)
        return add_set(self, set, COUNTED_ON_WEB, members, err);
    REC_TRY(recall_set(self, set, &recalled, err));
    if (!recalled.is_set) {
        rec_error_set(err, REC_NOT_FOUND,
                      "cannot count the shards of \"%s@\": a web server lists nothing, and has no "
                      "manifest for them",
                      set->stem);
        return rec_hint(err, "give the count, as in NAME@16");
    }
    rec_status st = add_set(self, &recalled, COUNTED_ON_WEB, members, err);
    rec_set_name_free(&recalled);
    return st;
}

static rec_status add_listed_set(finder *self, const rec_set_name *set, rec_listing *members,
                                 rec_error *err)
{
    rec_error why = {0};
    rec_status st = list_members(self, set, "-", members, &why);
    if (st == REC_OK || (st == REC_DENIED && set->count > 0))
        return add_set(self, set, st == REC_OK ? LISTED : COUNTED, members, err);
    rec_error_copy(err, &why);
    return st == REC_DENIED ? rec_hint(err, "NAME@COUNT needs no permission to list") : st;
}

/* As a set and then, where names can be listed, as a glob. It adds nothing if nothing matches. */
static rec_status search_pattern(finder *self, const char *text, bool can_list, rec_error *err)
{
    size_t known = self->groups.count;
    rec_listing members = {0};
    rec_set_name set;
    REC_TRY(rec_set_name_parse(text, &set, err));
    bool on_web = !can_list && rec_path_is_url(text);
    rec_status st =
        set.is_set ? (on_web ? add_web_set : add_listed_set)(self, &set, &members, err) : REC_OK;
    rec_listing_free(&members);
    if (st == REC_OK && can_list && self->groups.count == known && rec_is_glob(text)) {
        if (set.is_set) {
            rec_strings_take(&self->patterns,
                             set.count > 0
                                 ? rec_format("%s-[0-9]*-of-%0*" PRIu64 "%s", set.stem,
                                              rec_shard_digits(set.count), set.count, set.extension)
                                 : rec_format("%s-[0-9]*-of-*[0-9]%s", set.stem, set.extension));
            text = self->patterns.items[self->patterns.count - 1];
        }
        st = search_glob(self, text, err);
    }
    rec_set_name_free(&set);
    return st;
}

/* For a name that lacks its `@`, or has another extension than the set's. */
static void suggest_set(finder *self, const char *text, rec_error *err)
{
    rec_set_name typed;
    rec_listing shards = {0};
    rec_error ignored = {0};
    if (rec_is_glob(text) || rec_set_name_parse(text, &typed, &ignored) != REC_OK)
        return;
    char *pattern = rec_format("%s-[0-9]*-of-*", typed.stem);
    if (rec_glob_list(self->store, NULL, pattern, &shards, &ignored) == REC_OK && shards.count > 0)
        rec_hint_set_of(shards.entries[0].name, err);
    rec_listing_free(&shards);
    free(pattern);
    rec_set_name_free(&typed);
}

static rec_status fail_absent(const absence *absent, rec_error *err)
{
    rec_error_set(err, absent->status, "%s", absent->message);
    return rec_hint(err, "%s", absent->hint);
}

/* An argument that names no file may be a set, a glob, or a prefix in a store. */
static rec_status search_absent(finder *self, const char *text, const absence *absent,
                                rec_error *err)
{
    size_t known = self->groups.count;
    rec_store_traits traits;
    REC_TRY(rec_store_get_traits(self->store, text, &traits, err));
    REC_TRY(search_pattern(self, text, traits.can_list, err));
    rec_error why = {0};
    if (self->groups.count == known && traits.can_list && !traits.has_directories &&
        search_tree(self, text, &why) != REC_OK)
        return why.status == REC_DENIED ? fail_absent(absent, err) : rec_error_copy(err, &why);
    if (self->groups.count > known)
        return REC_OK;
    if (!traits.can_list || absent->status != REC_NOT_FOUND)
        return fail_absent(absent, err);
    bool is_pattern = rec_is_glob(text) || strchr(rec_path_base(text), '@');
    if (is_pattern)
        rec_error_set(err, REC_NOT_FOUND, "nothing matches \"%s\"", text);
    else
        fail_absent(absent, err);
    suggest_set(self, text, err);
    if (is_pattern)
        rec_hint(err, "check the name, or give its directory; NAME@ stands for files like "
                      "NAME-00000-of-00016");
    return REC_NOT_FOUND;
}

static rec_status search_directory(finder *self, const char *text, rec_error *err)
{
    size_t known = self->groups.count;
    REC_TRY(search_tree(self, text, err));
    if (self->groups.count == known && rec_is_glob(text))
        REC_TRY(search_glob(self, text, err));
    if (self->groups.count == known)
        return rec_fail(err, REC_NOT_FOUND, "there is nothing below \"%s\"", text);
    return REC_OK;
}

static bool is_store_prefix(const char *text)
{
    const char *bucket = rec_path_is_url(text) ? strstr(text, "://") + 3 : NULL;
    return bucket && (!strchr(bucket, '/') || rec_ends_with(bucket, "/"));
}

static rec_status stat_argument(void *context, size_t item, unsigned worker, rec_error *err)
{
    const finder *self = context;
    rec_entry *argument = &self->arguments.entries[item];
    rec_store_traits traits = {0};
    rec_error why = {0};
    (void)worker;
    if (is_store_prefix(argument->name))
        REC_TRY(rec_store_get_traits(self->store, argument->name, &traits, err));
    if (traits.can_list) {
        argument->info.kind = REC_DIRECTORY;
        return REC_OK;
    }
    rec_status st = rec_store_stat(self->store, argument->name, &argument->info, &why);
    if (st != REC_NOT_FOUND && st != REC_DENIED)
        return rec_error_copy(err, &why);
    self->absences[item] = (absence){st, rec_strdup(why.message), rec_strdup(why.hint)};
    return REC_OK;
}

/* A web server without ranges gives its files as streams. */
static bool is_stored_file(const finder *self, size_t place)
{
    const rec_entry *argument = &self->arguments.entries[place];
    return self->absences[place].status == REC_OK &&
           (argument->info.kind == REC_FILE ||
            (argument->info.kind == REC_STREAM && rec_path_is_url(argument->name)));
}

/* How many arguments from `first` on are files of one set. */
static size_t count_siblings(const finder *self, size_t first)
{
    char *key = rec_dataset_key(self->arguments.entries[first].name);
    bool same =
        strcmp(key, self->arguments.entries[first].name) != 0 && is_stored_file(self, first);
    size_t end = first + 1;
    for (; same && end < self->arguments.count; end += same) {
        char *other = rec_dataset_key(self->arguments.entries[end].name);
        same = is_stored_file(self, end) && strcmp(key, other) == 0;
        free(other);
    }
    free(key);
    return end - first;
}

/* A shell's `*` takes in _rec along with the shards. */
static bool is_swept_in(const finder *self, size_t place)
{
    char *path = rec_path_trim_slashes(self->arguments.entries[place].name);
    bool swept = self->arguments.count > 1 && strcmp(rec_path_base(path), REC_BOOKKEEPING) == 0;
    free(path);
    return swept;
}

/* A second manifest is rare, so it is looked up first, unless that would make many wait in turn. */
static bool is_ruled_out(finder *self, const char *path, rec_metadata_kind kind)
{
    rec_file_info info;
    rec_error absent = {0};
    if (kind != REC_TFDS_INFO_BESIDE && rec_folders_rule_out(self->folders, path))
        return true;
    return kind == REC_SECOND_MANIFEST && self->groups.count == 1 &&
           rec_store_stat(self->store, path, &info, &absent) == REC_NOT_FOUND;
}

/* Reads one kind of file for all the groups at once. */
static rec_status attach(finder *self, rec_metadata_kind kind, rec_error *err)
{
    rec_strings paths = {0}, wanted = {0};
    rec_groups_list_metadata(&self->groups, kind, &paths);
    for (size_t i = 0; i < paths.count; i++)
        if (!is_ruled_out(self, paths.items[i], kind))
            rec_strings_add(&wanted, paths.items[i]);
    rec_status st =
        rec_catalog_load(self->catalog, self->store, &wanted, false, self->threads, err);
    if (st == REC_OK)
        rec_groups_attach(&self->groups, kind, self->catalog);
    rec_strings_free(&wanted);
    rec_strings_free(&paths);
    return st;
}

static rec_status search_arguments(finder *self, rec_error *err)
{
    size_t count = self->arguments.count;
    unsigned threads = (unsigned)REC_MIN(self->threads, count);
    REC_TRY(rec_parallel_for(count, REC_MAX(threads, 1U), stat_argument, self, err));
    for (size_t i = 0, used; i < count; i += used) {
        rec_entry *argument = &self->arguments.entries[i];
        REC_TRY(rec_cancel_check(err));
        self->argument = i;
        used = 1;
        if (self->absences[i].status != REC_OK) {
            REC_TRY(search_absent(self, argument->name, &self->absences[i], err));
        } else if (argument->info.kind != REC_DIRECTORY) {
            used = count_siblings(self, i);
            REC_TRY(search_files(self, &(rec_listing){argument, used}, err));
        } else if (!is_swept_in(self, i)) {
            REC_TRY(search_directory(self, argument->name, err));
        }
    }
    return REC_OK;
}

static rec_status search(finder *self, rec_error *err)
{
    for (size_t i = 0; i < self->arguments.count; i++) {
        const char *text = self->arguments.entries[i].name;
        rec_store_traits traits = {0};
        if (rec_path_is_url(text))
            REC_TRY(rec_store_get_traits(self->store, text, &traits, err));
        self->threads = REC_MAX(self->threads, traits.streams);
    }
    if (self->options->against)
        REC_TRY(rec_catalog_load_named(self->catalog, self->store, self->options->against,
                                       &self->against, err));
    REC_TRY(search_arguments(self, err));
    if (!self->against) {
        REC_TRY(attach(self, REC_USUAL_MANIFEST, err));
        REC_TRY(attach(self, REC_SECOND_MANIFEST, err));
    }
    return attach(self, REC_TFDS_INFO_BESIDE, err);
}

static size_t list_bytes(const rec_datasets *datasets, bool copies_files)
{
    size_t files = 0, rest = 0;
    for (size_t i = 0; i < datasets->unchecked_count; i++)
        files += FILE_BYTES + 3 * strlen(datasets->unchecked[i].path);
    for (const rec_dataset *one = datasets->items; one < datasets->items + datasets->count; one++) {
        size_t path_bytes = 3 * strlen(one->name);
        files += one->count * (FILE_BYTES + path_bytes);
        rest += DATASET_BYTES + path_bytes + one->finding_count * (FINDING_BYTES + path_bytes) +
                (one->manifest_path ? one->count * MANIFEST_ENTRY_BYTES : 0);
    }
    return files * (copies_files ? 3 : 1) + rest;
}

/* The budget's sixteenth for bookkeeping is spent first, and the program's unused room last. */
static rec_status charge_lists(rec_datasets *datasets, bool copies_files, rec_error *err)
{
    const char *what = "the list of files";
    size_t left = rec_budget_left(), bytes = list_bytes(datasets, copies_files);
    size_t wanted = bytes - REC_MIN(bytes, left / 16);
    size_t room = left - REC_MIN(left, REC_LEAST_BUDGET_BYTES);
    if (wanted > room)
        wanted = REC_MAX(room, wanted - REC_MIN(wanted, UNUSED_BYTES));
    return rec_charge_table(&datasets->charge, wanted, what, err) == REC_OK
               ? REC_OK
               : rec_budget_advise(what, bytes, err);
}

rec_status rec_datasets_find(rec_store *store, const char *const *texts, size_t count,
                             const rec_find_options *options, rec_datasets *datasets,
                             rec_error *err)
{
    static const rec_find_options defaults = {0};
    finder self = {.store = store,
                   .options = options ? options : &defaults,
                   .absences = rec_alloc(count + 1, sizeof(absence)),
                   .threads = options ? REC_MAX(options->threads, 1U) : 1,
                   .catalog = rec_catalog_new(),
                   .folders = rec_folders_new(store)};
    for (size_t i = 0; i < count; i++)
        rec_listing_add(&self.arguments, (char *)texts[i], (rec_file_info){0});
    *datasets = (rec_datasets){.catalog = self.catalog};
    rec_status st = search(&self, err);
    if (st == REC_OK) {
        rec_groups_check(&self.groups, self.against, self.folders, self.options, datasets);
        st = options ? charge_lists(datasets, options->copies_files, err) : REC_OK;
    }
    if (st != REC_OK)
        rec_datasets_free(datasets);
    for (size_t i = 0; i < count; i++) {
        free(self.absences[i].message);
        free(self.absences[i].hint);
    }
    free(self.absences);
    free(self.arguments.entries);
    rec_groups_free(&self.groups);
    rec_strings_free(&self.patterns);
    rec_folders_free(self.folders);
    return st;
}
