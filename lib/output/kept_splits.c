#include "output/kept_splits.h"

#include "base/alloc.h"
#include "dataset/meaning_join.h"
#include "dataset/side_files.h"
#include "output/destination.h"
#include "store/path.h"
#include "tfds/features.h"
#include "tfds/join_features.h"
#include "txn/guard.h"

#include <stdlib.h>

static rec_status read_info(rec_store *store, const char *path, rec_kept_splits *kept,
                            rec_error *err)
{
    rec_buf text = {0};
    rec_status status = rec_store_read_all(store, path, REC_MANIFEST_MAX_BYTES / 4, &text, err);
    kept->info_file = status == REC_OK ? rec_side_entry_of(rec_buf_view(&text))
                                       : (rec_side_entry){.size = REC_UNKNOWN};
    kept->is_hidden = status != REC_OK && status != REC_NOT_FOUND;
    if (status == REC_OK)
        status = rec_json_parse(rec_buf_view(&text), path, &kept->old.info, err);
    if (status == REC_OK)
        status = rec_tfds_splits_read(kept->old.info, path, &kept->old.splits, err);
    rec_buf_free(&text);
    return status;
}

rec_status rec_kept_splits_find(rec_store *store, const char *directory, const rec_strings *written,
                                rec_kept_splits *kept, rec_error *err)
{
    kept->old.path = kept->path = rec_strdup(directory);
    char *path = rec_path_join(directory, REC_TFDS_INFO);
    rec_error why = {0};
    rec_status status = read_info(store, path, kept, &why);
    free(path);
    for (size_t i = 0; i < kept->old.splits.count; i++)
        if (!rec_strings_contain(written, kept->old.splits.items[i].name))
            rec_strings_add(&kept->names, kept->old.splits.items[i].name);
    /* The claims have more to say of a file that is in the way, or of a lack of permission. */
    return status == REC_NOT_FOUND || status == REC_BAD_DATA || status == REC_DENIED
               ? REC_OK
               : rec_error_copy(err, &why);
}

rec_status rec_kept_splits_of(const rec_publication *dataset, rec_kept_splits *kept, rec_error *err)
{
    rec_strings written = {0};
    for (size_t i = 0; i < dataset->count; i++)
        rec_strings_add(&written, dataset->outputs[i].split);
    char *path = rec_publication_path(dataset, dataset->tfds_directory);
    rec_status status =
        rec_kept_splits_find(rec_txn_area(dataset->txn)->store, path, &written, kept, err);
    free(path);
    rec_strings_free(&written);
    return status;
}

bool rec_kept_splits_have(const rec_kept_splits *kept, const rec_dataset *dataset)
{
    if (!dataset->tfds_split || !rec_strings_contain(&kept->names, dataset->tfds_split))
        return false;
    char *top = rec_path_join(dataset->root ? dataset->root : ".", REC_TFDS_INFO);
    char *own = rec_path_join(dataset->tfds_directory, REC_TFDS_INFO);
    bool same = strcmp(top, own) == 0;
    free(own);
    free(top);
    return same;
}

static void keep_first(void *first, const rec_finding *finding)
{
    rec_fail_finding(first, finding);
}

/* A split under a guard is not found as one, so its manifest would not follow the side files. */
static rec_status refuse_guards(const rec_datasets *found, rec_error *err)
{
    for (const rec_dataset *one = found->items; one < found->items + found->count; one++) {
        for (size_t i = 0; i < one->finding_count; i++) {
            rec_finding finding = rec_dataset_finding_expand(&one->findings[i]);
            if (strstr(rec_path_base(finding.file), REC_GUARD_INFIX))
                return rec_guard_refuse(finding.file, err);
        }
    }
    return REC_OK;
}

rec_status rec_kept_splits_describe(rec_store *store, rec_kept_splits *kept, rec_error *err)
{
    char *argument = rec_path_join(kept->path, "");
    rec_status status =
        rec_datasets_find(store, (const char *const *)&argument, 1, NULL, &kept->found, err);
    free(argument);
    REC_TRY(status);
    REC_TRY(refuse_guards(&kept->found, err));
    rec_names seen = {0};
    rec_error unsound = {0};
    for (size_t i = 0; status == REC_OK && i < kept->found.count; i++) {
        const rec_dataset *dataset = &kept->found.items[i];
        if (!rec_kept_splits_have(kept, dataset))
            continue;
        kept->first = kept->first ? kept->first : dataset;
        status = rec_side_files_check(store, dataset, &seen, keep_first, &unsound, err);
    }
    rec_names_free(&seen);
    REC_TRY(status);
    REC_TRY(rec_error_copy(err, &unsound));
    /* A split may have no shards, and the directory still has its features. */
    rec_dataset directory = {.tfds_directory = kept->path};
    return rec_meaning_of_dataset(store, kept->first ? kept->first : &directory, &kept->meaning,
                                  err);
}

static rec_status refuse(const rec_kept_splits *kept, const rec_difference *difference,
                         rec_error *err)
{
    rec_buf word = {0};
    rec_buf_add_shell_word(&word, kept->path);
    rec_error_set(
        err, REC_BAD_DATA, "\"%s\" is %s in the split \"%s\" of \"%s\", but %s in the new records",
        difference->key, difference->first, kept->names.items[0], kept->path, difference->second);
    rec_hint(err,
             "the splits of a version share their features and class numbers: pass --like %s, "
             "write all splits at once with --overwrite, or choose a new version",
             rec_buf_text(&word));
    rec_buf_free(&word);
    return REC_BAD_DATA;
}

/* NULL if nothing but classes is known. */
static rec_status features_of(const rec_meaning *meaning, json_object **features, rec_error *err)
{
    *features = NULL;
    if (meaning->tfds_features.size > 0)
        return rec_json_parse(rec_buf_view(&meaning->tfds_features), REC_TFDS_FEATURES, features,
                              err);
    bool known = rec_meaning_is_known(meaning) && !meaning->only_classes;
    return known ? rec_tfds_features(&meaning->schema, features, err) : REC_OK;
}

/* A join may widen a shape, but then the kept splits would no longer load as they did. */
static rec_status hold_to_features(const rec_kept_splits *kept, const rec_meaning *added,
                                   rec_error *err)
{
    json_object *old = NULL, *new = NULL;
    rec_status status = features_of(&kept->meaning, &old, err);
    if (status == REC_OK)
        status = features_of(added, &new, err);
    rec_difference difference = {0};
    bool widened = false;
    if (status == REC_OK && old && new &&
        (rec_tfds_join_features(old, new, &widened, &difference) != REC_FEATURES_JOINED || widened))
        status = refuse(kept, &difference, err);
    json_object_put(new);
    json_object_put(old);
    return status;
}

rec_status rec_kept_splits_check_classes(const rec_kept_splits *kept, const rec_meaning *added,
                                         rec_error *err)
{
    rec_difference difference;
    return rec_meanings_differ(&kept->meaning, added, &difference) && difference.of_classes
               ? refuse(kept, &difference, err)
               : REC_OK;
}

rec_status rec_kept_splits_admit(rec_kept_splits *kept, const rec_meaning *added, rec_error *err)
{
    rec_difference difference;
    if (rec_meanings_differ(&kept->meaning, added, &difference))
        return refuse(kept, &difference, err);
    REC_TRY(hold_to_features(kept, added, err));
    if (!rec_meaning_is_known(&kept->meaning) || !rec_meaning_is_known(added))
        return REC_OK;
    rec_meaning copy = {0};
    rec_renumbering none = {0};
    rec_status status = rec_meaning_copy(&copy, added, err);
    if (status == REC_OK &&
        rec_meanings_join(&kept->meaning, &copy, &none, &difference) != REC_MEANINGS_JOINED)
        status = refuse(kept, &difference, err);
    rec_renumbering_free(&none);
    rec_meaning_free(&copy);
    return status;
}

/* How many splits lie between these records and their source. */
static uint64_t depth_of(const rec_lineage *lineage)
{
    uint64_t depth = lineage->rounds.used;
    for (size_t i = 0; i < lineage->split_keys.count; i++)
        depth += lineage->rounds_of_keys[i].used;
    return depth;
}

static bool reads_own_splits(const rec_kept_splits *kept, const rec_publication *dataset)
{
    if (!dataset->meaning || !dataset->meaning->tfds.path)
        return false;
    char *from = rec_resolve_path(dataset->meaning->tfds.path);
    char *to = rec_resolve_path(kept->path);
    bool same = strcmp(from, to) == 0;
    free(to);
    free(from);
    return same;
}

/*
 * To divide one of the directory's own splits makes deeper ones than that which is replaced. A
 * split that records no meaning has no lineage either, so it may come from any source.
 */
static bool may_share_source(const rec_kept_splits *kept, const rec_dataset *split,
                             const rec_publication *dataset)
{
    if (!rec_meaning_is_recorded(split))
        return !reads_own_splits(kept, dataset);
    return depth_of(&split->described_by->lineage) >=
           depth_of(&dataset->outputs[0].manifest.lineage);
}

rec_status rec_kept_splits_refuse_stale(const rec_kept_splits *kept, const rec_publication *dataset,
                                        rec_error *err)
{
    const char *stale = NULL;
    bool starts_over = false;
    for (size_t i = 0; dataset->is_split_anew && i < kept->found.count; i++) {
        const rec_dataset *one = &kept->found.items[i];
        if (!one->tfds_split || !may_share_source(kept, one, dataset))
            continue;
        starts_over |= !rec_strings_contain(&kept->names, one->tfds_split);
        stale = !stale && rec_kept_splits_have(kept, one) ? one->tfds_split : stale;
    }
    if (!starts_over || !stale)
        return REC_OK;
    rec_error_set(err, REC_EXISTS,
                  "the split \"%s\" of \"%s\" would stay, and if an earlier --split made it, its "
                  "records may be in the new splits too",
                  stale, kept->path);
    return rec_hint(err, "give it a share in --split, or write a new version; if the records are "
                         "other ones, split them elsewhere and pass them as SPLIT=DATASET");
}

void rec_kept_splits_free(rec_kept_splits *kept)
{
    rec_meaning_free(&kept->meaning);
    rec_datasets_free(&kept->found);
    rec_strings_free(&kept->names);
    rec_tfds_directory_free(&kept->old);
    free(kept->path);
}
