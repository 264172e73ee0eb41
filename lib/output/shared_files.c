#include "output/shared_files.h"

#include "base/alloc.h"
#include "dataset/label_files.h"
#include "dataset/neighbours.h"
#include "dataset/side_files.h"
#include "store/path.h"
#include "tfds/features.h"

#include <stdlib.h>
#include <sys/stat.h>

#define HINT_LIKE                                                                                  \
    "rec-write and rec-shard give it the neighbour's numbers with --like and that dataset; or "    \
    "use another folder"

/* The lists of a shared file. */
enum {
    STORED,
    COPIED
};

typedef struct {
    const char *name; /* relative to the root */
    rec_view key;
    const rec_strings *classes; /* what it is to list; NULL for a file of another kind */
    const char *source;         /* if the tool copies it, from there; else NULL */
    bool is_above;              /* it lies above the folders of the splits */
    rec_schema lists;           /* holds the classes that were read from files */
    rec_side_entry old, new;
    mode_t mode;
    bool grows; /* under neighbours */
} shared_file;

struct rec_shared_files {
    const rec_context *context;
    const rec_publication *dataset;
    rec_names names;
    shared_file **files;  /* in the order of the names */
    bool makes_manifests; /* so that copied files may have to be covered */
    rec_names own;
    rec_names folders;
    rec_neighbours *neighbours; /* in the order of the folders */
};

static bool has_classes(const rec_meaning *meaning)
{
    for (size_t i = 0; meaning && i < meaning->schema.keys.count; i++)
        if (meaning->schema.features[i].labels.count > 0)
            return true;
    return false;
}

bool rec_shares_files(const rec_publication *dataset)
{
    const rec_meaning *last = NULL;
    for (size_t i = 0; i < dataset->count; i++) {
        const rec_output *output = &dataset->outputs[i];
        const rec_meaning *meaning = rec_output_meaning(dataset, output);
        if (output->side_source || (meaning != last && has_classes(meaning)))
            return true;
        last = meaning;
    }
    return false;
}

/* How many classes at their start two lists have in common. */
static size_t common_start(const rec_strings *a, const rec_strings *b)
{
    size_t count = a->items == b->items ? a->count : 0;
    while (count < a->count && count < b->count && strcmp(a->items[count], b->items[count]) == 0)
        count++;
    return count;
}

static bool agree(const rec_strings *a, const rec_strings *b)
{
    return common_start(a, b) == REC_MIN(a->count, b->count);
}

static shared_file *file_named(rec_shared_files *self, const char *name)
{
    size_t known = self->names.count, place = rec_names_add(&self->names, rec_view_text(name));
    if (place == known) {
        *REC_APPEND(self->files, known) = rec_alloc(1, sizeof(shared_file));
        self->files[place]->name = rec_names_text(&self->names, place);
    }
    return self->files[place];
}

/* What the outputs want. */

static rec_status refuse_two_lists(const rec_shared_files *self, const shared_file *file,
                                   const rec_strings *other, rec_error *err)
{
    size_t at = common_start(file->classes, other);
    char *path = rec_publication_path(self->dataset, file->name);
    rec_error_set(err, REC_BAD_DATA,
                  "two lists of classes would go to \"%s\": class %zu is \"%s\" in one, and \"%s\" "
                  "in the other",
                  path, at, at < file->classes->count ? file->classes->items[at] : "",
                  at < other->count ? other->items[at] : "");
    free(path);
    return rec_hint(err, "use a folder for each; rec-shard merges datasets and their classes");
}

static rec_status want(rec_shared_files *self, const char *name, rec_view key,
                       const rec_strings *classes, rec_error *err)
{
    shared_file *file = file_named(self, name);
    if (file->classes && !agree(file->classes, classes))
        return refuse_two_lists(self, file, classes, err);
    if (!file->classes || classes->count > file->classes->count)
        file->classes = classes;
    file->key = key;
    return REC_OK;
}

static rec_status want_classes(rec_shared_files *self, const rec_output *output,
                               const rec_schema *schema, rec_error *err)
{
    rec_names taken = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < schema->keys.count; i++) {
        const rec_strings *classes = &schema->features[i].labels;
        if (classes->count == 0)
            continue;
        char *base = rec_labels_file_name(schema->keys.items[i]);
        char *name = rec_path_beside(output->set.stem, base);
        status =
            rec_names_insert(&taken, base)
                ? want(self, name, schema->keys.items[i], classes, err)
                : rec_fail(err, REC_BAD_DATA, "two keys would keep their classes in \"%s\"", base);
        file_named(self, name)->mode = output->mode & DEFFILEMODE;
        /* The splits of DIR/{split}/NAME have one list, so DIR gets it too. */
        if (status == REC_OK && output->split && strcmp(name, base) != 0) {
            status = want(self, base, schema->keys.items[i], classes, err);
            file_named(self, base)->is_above = true;
        }
        free(name);
        free(base);
    }
    rec_names_free(&taken);
    return status;
}

static rec_status gather(rec_shared_files *self, rec_error *err)
{
    const rec_publication *dataset = self->dataset;
    for (const rec_output *output = dataset->outputs; output < dataset->outputs + dataset->count;
         output++) {
        const rec_meaning *meaning = rec_output_meaning(dataset, output);
        self->makes_manifests |= meaning != NULL;
        if (output->side_source)
            file_named(self, output->set.stem)->source = output->side_source;
        else if (meaning)
            REC_TRY(want_classes(self, output, &meaning->schema, err));
    }
    return REC_OK;
}

/* What becomes of each file. */

static bool is_label_file(const shared_file *file)
{
    return rec_ends_with(file->name, REC_TFDS_LABELS_SUFFIX);
}

/* A file that is copied stays as it is, so it must do for all who want it. */
static rec_status read_source(const rec_shared_files *self, shared_file *file, rec_error *err)
{
    rec_store *store = self->context->input;
    REC_TRY(rec_side_file_measure(store, file->source, &file->new, err));
    if (!is_label_file(file) || (!file->classes && rec_side_entries_match(&file->old, &file->new)))
        return REC_OK;
    rec_feature_spec *copied = &file->lists.features[COPIED];
    REC_TRY(rec_label_file_read(store, file->source, &file->lists, copied, err));
    if (file->classes && common_start(file->classes, &copied->labels) < file->classes->count)
        return refuse_two_lists(self, file, &copied->labels, err);
    file->classes = &copied->labels;
    return REC_OK;
}

static rec_status neighbours_of(rec_shared_files *self, const shared_file *file,
                                const rec_neighbours **neighbours, rec_error *err)
{
    char *folder = rec_path_directory(file->name);
    size_t count = self->folders.count,
           place = rec_names_find(&self->folders, rec_view_text(folder));
    rec_neighbour_search search = {rec_txn_area(self->dataset->txn)->root, folder,
                                   .own = &self->own};
    rec_neighbours found = {0};
    rec_status status = REC_OK;
    if (place == REC_NAME_ABSENT &&
        (status = rec_neighbours_find(self->context->output, &search, &found, err)) == REC_OK) {
        place = rec_names_add(&self->folders, rec_view_text(folder));
        *REC_APPEND(self->neighbours, count) = found;
    }
    if (status == REC_OK)
        *neighbours = &self->neighbours[place];
    else
        rec_neighbours_free(&found);
    free(folder);
    return status;
}

static rec_status refuse_unsound(const rec_shared_files *self, const shared_file *file,
                                 const rec_neighbour *neighbour, rec_error *err)
{
    char *path = rec_publication_path(self->dataset, file->name);
    bool missing = file->old.size == REC_UNKNOWN;
    rec_finding finding;
    rec_finding_init(&finding, missing ? REC_FINDING_MISSING_FILE : REC_FINDING_CHANGED, path,
                     "\"%s\" needs this file, and it is %s", neighbour->name,
                     missing ? "missing" : "not what its manifest records");
    rec_finding_hint(&finding, "fetch it again, or use another folder");
    free(path);
    return rec_fail_finding(err, &finding);
}

static bool has_only_grown(const rec_shared_files *self, const shared_file *file,
                           const rec_side_entry *covered)
{
    char *path = rec_publication_path(self->dataset, file->name);
    bool grown = rec_label_file_has_grown(self->context->output, path, covered);
    free(path);
    return grown;
}

/* Sets `*user` to a neighbour for which the file would change, if there is one. */
static rec_status find_user(const rec_shared_files *self, const shared_file *file,
                            const rec_neighbours *neighbours, const rec_neighbour **user,
                            rec_error *err)
{
    const char *base = rec_path_base(file->name);
    for (size_t i = neighbours->count; i-- > 0;) {
        const rec_neighbour *one = &neighbours->items[i];
        const rec_side_entry *covered = rec_manifest_side_file(&one->covers, base);
        if (covered ? rec_side_entries_match(covered, &file->new)
                    : file->old.size == REC_UNKNOWN || !rec_neighbour_uses(one, base))
            continue;
        if (covered && !rec_side_entries_match(covered, &file->old) &&
            !has_only_grown(self, file, covered))
            return refuse_unsound(self, file, one, err);
        *user = one;
    }
    return REC_OK;
}

static rec_status refuse_change(const rec_shared_files *self, const shared_file *file,
                                const rec_strings *stored, const char *user, rec_error *err)
{
    char *path = rec_publication_path(self->dataset, file->name);
    size_t at = file->classes ? common_start(stored, file->classes) : 0;
    if (!user) {
        rec_error_set(err, REC_EXISTS, "\"%s\" exists, and numbers the classes otherwise", path);
        rec_hint(err, "no dataset beside it uses it, so --overwrite may replace it");
    } else if (file->classes && !agree(stored, file->classes)) {
        rec_error_set(err, REC_EXISTS,
                      "\"%s\" numbers the classes otherwise, and \"%s\" uses it: class %zu is "
                      "\"%s\" there, but \"%s\" in the new dataset",
                      path, user, at, stored->items[at], file->classes->items[at]);
        rec_hint(err, HINT_LIKE);
    } else {
        rec_error_set(err, REC_EXISTS, "will not replace \"%s\", since \"%s\" depends on it", path,
                      user);
        rec_hint(err, "use another folder, or replace that dataset too; a split joins a TFDS "
                      "directory through rec-shard --tfds");
    }
    free(path);
    return REC_EXISTS;
}

static rec_status settle(rec_shared_files *self, shared_file *file, const rec_strings *stored,
                         const char *user, bool in_tfds, rec_error *err)
{
    if (!user && (file->old.size == REC_UNKNOWN || file->source || self->context->overwrite))
        return REC_OK;
    if (!file->classes || !agree(stored, file->classes))
        return refuse_change(self, file, stored, user, err);
    if (stored->count >= file->classes->count && !file->source) {
        file->classes = stored;
        file->new = file->old;
        return REC_OK;
    }
    /* A features.json says how many classes there are. */
    if (user && (stored->count > file->classes->count || in_tfds))
        return refuse_change(self, file, stored, user, err);
    file->grows = true;
    return REC_OK;
}

static rec_status settle_among_neighbours(rec_shared_files *self, shared_file *file,
                                          const rec_strings *stored, rec_error *err)
{
    const rec_neighbours *neighbours;
    const rec_neighbour *user = NULL;
    rec_neighbours below = {0};
    rec_error why = {0};
    /* Someone who may not look round may still add a file, which takes nothing from anyone. */
    if (neighbours_of(self, file, &neighbours, &why) != REC_OK)
        return why.status == REC_DENIED && file->old.size == REC_UNKNOWN
                   ? REC_OK
                   : rec_error_copy(err, &why);
    rec_status status = find_user(self, file, neighbours, &user, err);
    rec_neighbour_search search = {rec_txn_area(self->dataset->txn)->root, ".", &self->own,
                                   file->name, true};
    if (status == REC_OK && !user && file->is_above && file->old.size != REC_UNKNOWN) {
        status = rec_neighbours_find(self->context->output, &search, &below, err);
        if (status == REC_OK)
            status = find_user(self, file, &below, &user, err);
    }
    if (status == REC_OK)
        status = settle(self, file, stored, user ? user->name : NULL, neighbours->in_tfds, err);
    rec_neighbours_free(&below);
    return status;
}

static rec_status decide(rec_shared_files *self, shared_file *file, rec_error *err)
{
    (void)rec_schema_feature(&file->lists, rec_view_text("stored"));
    (void)rec_schema_feature(&file->lists, rec_view_text("copied"));
    rec_feature_spec *stored = &file->lists.features[STORED];
    rec_error why = {0};
    /* Someone who may only write sees nothing; the conditional write then has the last word. */
    bool blind =
        rec_publication_measure(self->dataset, file->name, &file->old, &why) == REC_DENIED &&
        !self->context->overwrite;
    if (blind)
        file->old.size = REC_UNKNOWN;
    else
        REC_TRY(rec_error_copy(err, &why));
    bool exists = file->old.size != REC_UNKNOWN;
    if (file->source && !exists && !self->makes_manifests)
        return REC_OK;
    if (file->source)
        REC_TRY(read_source(self, file, err));
    else
        file->new = rec_label_file_entry(file->classes);
    if (blind || (exists ? rec_side_entries_match(&file->old, &file->new) : file->source != NULL))
        return REC_OK;
    char *path = rec_publication_path(self->dataset, file->name);
    rec_status status = exists && file->classes ? rec_label_file_read(self->context->output, path,
                                                                      &file->lists, stored, err)
                                                : REC_OK;
    free(path);
    return status == REC_OK ? settle_among_neighbours(self, file, &stored->labels, err) : status;
}

rec_status rec_shared_files_plan(const rec_context *context, const rec_publication *dataset,
                                 rec_shared_files **plan, rec_error *err)
{
    rec_shared_files *self = *plan = rec_alloc(1, sizeof *self);
    *self = (rec_shared_files){.context = context, .dataset = dataset};
    REC_TRY(gather(self, err));
    if (self->names.count > 0)
        rec_publication_list_own(dataset, &self->own);
    for (size_t i = 0; i < self->names.count; i++)
        REC_TRY(decide(self, self->files[i], err));
    return REC_OK;
}

/* Staging. */

static const shared_file *file_beside(const rec_shared_files *self, const char *other,
                                      const char *base)
{
    char *name = rec_path_beside(other, base);
    size_t place = rec_names_find(&self->names, rec_view_text(name));
    free(name);
    return place == REC_NAME_ABSENT ? NULL : self->files[place];
}

/* Both the manifest and the text then have the classes of the folder that `beside` lies in. */
static void describe(const rec_shared_files *self, const char *beside, const rec_meaning *meaning,
                     rec_manifest *manifest, rec_buf *text)
{
    size_t count = meaning->schema.keys.count;
    rec_meaning borrowed = *meaning;
    borrowed.schema.features = NULL;
    for (size_t i = 0; i < count; i++) {
        const rec_strings *own = &meaning->schema.features[i].labels;
        char *base = own->count > 0 ? rec_labels_file_name(meaning->schema.keys.items[i]) : NULL;
        const shared_file *file = base ? file_beside(self, beside, base) : NULL;
        if (file)
            rec_manifest_cover(manifest, base, &file->new);
        free(base);
        /* A features.json that goes along says how many there are, so that number must stay. */
        if (!file || !file->classes || file->classes->count <= own->count ||
            meaning->tfds_features.size > 0)
            continue;
        if (!borrowed.schema.features)
            borrowed.schema.features =
                memcpy(rec_alloc(count, sizeof(rec_feature_spec)), meaning->schema.features,
                       count * sizeof(rec_feature_spec));
        borrowed.schema.features[i].labels = *file->classes;
        borrowed.schema.features[i].classes = 0;
    }
    rec_meaning_format(borrowed.schema.features ? &borrowed : meaning, text);
    free(borrowed.schema.features);
}

/* A TFDS split that lands beside its directory's info or features goes on vouching for them. */
static rec_status cover_tfds_file(const rec_shared_files *self, rec_output *output,
                                  const char *base, rec_error *err)
{
    const rec_manifest *listed = output->original->described_by;
    const rec_side_entry *covered = listed ? rec_manifest_side_file(listed, base) : NULL;
    const shared_file *copied = file_beside(self, output->set.stem, base);
    if (copied)
        rec_manifest_cover(&output->manifest, base, &copied->new);
    if (copied || !covered)
        return REC_OK;
    char *name = rec_path_beside(output->set.stem, base);
    rec_side_entry present;
    rec_status status = rec_publication_measure(self->dataset, name, &present, err);
    if (status == REC_OK && rec_side_entries_match(&present, covered))
        rec_manifest_cover(&output->manifest, base, covered);
    free(name);
    return status;
}

rec_status rec_shared_files_describe(const rec_shared_files *plan, rec_output *output,
                                     rec_buf *meaning, rec_error *err)
{
    const rec_meaning *own = rec_output_meaning(plan->dataset, output);
    if (own)
        describe(plan, output->set.stem, own, &output->manifest, meaning);
    if (!own || !output->original || !output->original->tfds_directory)
        return REC_OK;
    REC_TRY(cover_tfds_file(plan, output, REC_TFDS_INFO, err));
    return cover_tfds_file(plan, output, REC_TFDS_FEATURES, err);
}

/* `beside` is the name of any file in the neighbour's folder. */
static rec_status rewrite_manifest(const rec_shared_files *self, const char *beside,
                                   const rec_neighbour *neighbour, rec_error *err)
{
    char *name = rec_path_beside(beside, neighbour->manifest_name);
    char *path = rec_publication_path(self->dataset, name);
    rec_manifest manifest;
    rec_side_entry stored;
    rec_meaning meaning = {0};
    rec_buf text = {0}, whole = {0};
    rec_status status = rec_manifest_read(self->context->output, path, &manifest, &stored, err);
    if (status == REC_OK)
        status = rec_meaning_of_manifest(self->context->output, path, &manifest, &meaning, err);
    for (size_t i = 0; status == REC_OK && i < manifest.side_count; i++) {
        const shared_file *file = file_beside(self, beside, manifest.side_files[i].name);
        if (file && file->grows)
            rec_manifest_cover(&manifest, manifest.side_files[i].name, &file->new);
    }
    if (status == REC_OK) {
        describe(self, beside, &meaning, &manifest, &text);
        rec_meaning_free(&meaning);
        rec_manifest_format(&manifest, rec_buf_view(&text), &whole);
        rec_txn_expect(self->dataset->txn, name, &stored);
        status = rec_publication_replace(self->dataset, name, rec_buf_view(&whole), err);
    }
    rec_buf_free(&whole);
    rec_buf_free(&text);
    rec_meaning_free(&meaning);
    rec_manifest_free(&manifest);
    free(path);
    free(name);
    return status;
}

static rec_status update_neighbours(const rec_shared_files *self, size_t folder, rec_error *err)
{
    const rec_neighbours *neighbours = &self->neighbours[folder];
    char *beside = rec_path_join(rec_names_text(&self->folders, folder), "*");
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < neighbours->count; i++) {
        const rec_manifest *covers = &neighbours->items[i].covers;
        bool outdated = false;
        for (size_t j = 0; j < covers->side_count; j++) {
            const shared_file *file = file_beside(self, beside, covers->side_files[j].name);
            outdated |=
                file && file->grows && !rec_side_entries_match(&covers->side_files[j], &file->new);
        }
        if (outdated)
            status = rewrite_manifest(self, beside, &neighbours->items[i], err);
    }
    free(beside);
    return status;
}

static rec_status stage_file(const rec_shared_files *self, const shared_file *file, rec_error *err)
{
    rec_txn *txn = self->dataset->txn;
    bool exists = file->old.size != REC_UNKNOWN;
    bool changes = !rec_side_entries_match(&file->old, &file->new);
    if (exists || (self->context->overwrite && !file->source))
        rec_txn_expect(txn, file->name, &file->old);
    if (changes && exists && (file->grows || !file->source))
        rec_txn_bind(txn, file->name);
    if (!changes || file->source)
        return REC_OK;
    if (!exists)
        rec_txn_share(txn, file->name, &file->new);
    if (!exists && file->mode != 0)
        rec_txn_set_mode(txn, file->name, file->mode);
    rec_buf text = {0};
    rec_labels_format(file->classes, &text);
    rec_status status =
        exists ? rec_publication_replace(self->dataset, file->name, rec_buf_view(&text), err)
               : rec_txn_put(txn, file->name, rec_buf_view(&text), err);
    rec_buf_free(&text);
    return status;
}

rec_status rec_shared_files_stage(const rec_shared_files *plan, rec_error *err)
{
    for (size_t i = 0; i < plan->names.count; i++) {
        const shared_file *file = plan->files[i];
        if (plan->dataset->origin == REC_SHARDS_NEW && !strchr(file->name, '/'))
            rec_show_classes(plan->context, file->key, file->classes);
        REC_TRY(stage_file(plan, file, err));
    }
    for (size_t i = 0; i < plan->folders.count; i++)
        REC_TRY(update_neighbours(plan, i, err));
    return REC_OK;
}

void rec_shared_files_free(rec_shared_files *plan)
{
    if (!plan)
        return;
    for (size_t i = 0; i < plan->names.count; i++) {
        rec_schema_free(&plan->files[i]->lists);
        free(plan->files[i]);
    }
    for (size_t i = 0; i < plan->folders.count; i++)
        rec_neighbours_free(&plan->neighbours[i]);
    free(plan->files);
    free(plan->neighbours);
    rec_names_free(&plan->names);
    rec_names_free(&plan->folders);
    rec_names_free(&plan->own);
    free(plan);
}

/* Taking a neighbour's numbers. */

static rec_status read_if_used(const rec_publication *dataset, const rec_neighbour_search *search,
                               rec_view key, rec_schema *classes, char **neighbour, rec_error *err)
{
    rec_store *store = rec_txn_area(dataset->txn)->store;
    char *name = rec_path_join(search->folder, search->first_user_of);
    char *path = rec_publication_path(dataset, name);
    rec_neighbours found = {0};
    rec_error why = {0};
    bool exists = false;
    rec_status status = rec_store_exists(store, path, &exists, &why);
    if (status == REC_OK && exists)
        status = rec_neighbours_find(store, search, &found, &why);
    const rec_neighbour *last = found.count > 0 ? &found.items[found.count - 1] : NULL;
    if (status == REC_OK && last && rec_neighbour_uses(last, search->first_user_of)) {
        rec_feature_spec *spec = rec_schema_feature(classes, key);
        *spec = (rec_feature_spec){.type = REC_TYPE_LABEL, .optional = true};
        *neighbour = rec_strdup(last->name);
        status = rec_label_file_read(store, path, classes, spec, &why);
    }
    rec_neighbours_free(&found);
    free(path);
    free(name);
    /* The publisher will refuse what it cannot see to be safe. */
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
}

rec_status rec_neighbours_classes(const rec_publication *dataset, rec_view key, rec_schema *classes,
                                  char **neighbour, rec_error *err)
{
    rec_names own = {0}, folders = {0};
    char *base = rec_labels_file_name(key);
    rec_publication_list_own(dataset, &own);
    rec_names_insert(&folders, ".");
    for (size_t i = 0; i < dataset->count; i++) {
        char *folder = rec_path_directory(dataset->outputs[i].set.stem);
        rec_names_insert(&folders, folder);
        free(folder);
    }
    rec_status status = REC_OK;
    *neighbour = NULL;
    for (size_t i = 0; status == REC_OK && !*neighbour && i < folders.count; i++) {
        rec_neighbour_search search = {rec_txn_area(dataset->txn)->root,
                                       rec_names_text(&folders, i), &own, base,
                                       i == 0 && folders.count > 1};
        status = read_if_used(dataset, &search, key, classes, neighbour, err);
    }
    rec_names_free(&folders);
    rec_names_free(&own);
    free(base);
    return status;
}
