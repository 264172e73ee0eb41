#include "tools/copy/target.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/folders.h"
#include "output/replace_parts.h"
#include "store/path.h"

#include <stdlib.h>

/* For more files than this, one listing of a store is cheaper than a request for each. */
#define FEW_FILES 8

typedef struct {
    rec_store *store;
    rec_copy_layout *layout;
    bool listed; /* everything but the manifests */
    rec_listing listing;
    char *directory; /* that was listed, relative to the root */
} survey;

static rec_status look_at_target(void *context, size_t place, unsigned worker, rec_error *err)
{
    const survey *self = context;
    rec_copy_item *item = &self->layout->items[place];
    rec_error why = {0};
    rec_status status = REC_NOT_FOUND;
    (void)worker;
    if (self->listed && !item->is_manifest) {
        const rec_entry *entry =
            rec_listing_find(&self->listing, item->name + strlen(self->directory));
        if (entry) {
            item->target = entry->info;
            status = REC_OK;
        }
    } else if (!self->listed || self->listing.count > 0) {
        char *path = rec_path_join(self->layout->root, item->name);
        status = rec_store_stat(self->store, path, &item->target, &why);
        free(path);
    }
    bool may_match = item->target.size == item->from.info.size || item->target.is_gzip_encoded ||
                     item->from.info.is_gzip_encoded;
    if (status == REC_OK && item->target.kind == REC_FILE && may_match)
        item->state = REC_TARGET_UNSURE;
    /* Someone who may only write sees nothing; the commit still replaces nothing unasked. */
    return status == REC_NOT_FOUND || status == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
}

static rec_status list_targets(survey *self, rec_error *err)
{
    const rec_copy_layout *layout = self->layout;
    char *common = rec_strdup(layout->items[0].name);
    for (size_t i = 1; i < layout->count; i++) {
        size_t size = 0;
        while (common[size] != '\0' && common[size] == layout->items[i].name[size])
            size++;
        if (!layout->items[i].is_manifest)
            common[size] = '\0';
    }
    const char *prefix = rec_path_base(common);
    self->directory = rec_strndup(common, (size_t)(prefix - common));
    bool deep = false;
    for (size_t i = 0; i < layout->count; i++)
        deep |=
            !layout->items[i].is_manifest && strchr(layout->items[i].name + strlen(common), '/');
    char *joined = rec_path_join(layout->root, self->directory);
    char *directory = rec_path_trim_slashes(joined);
    rec_error why = {0};
    rec_status status = rec_store_list(self->store, directory, prefix, deep, &self->listing, &why);
    self->listed = status == REC_OK;
    free(directory);
    free(joined);
    free(common);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &why);
}

rec_status rec_copy_find_targets(const rec_context *context, rec_copy_layout *layout,
                                 unsigned workers, rec_error *err)
{
    survey self = {.store = context->output, .layout = layout};
    rec_status status = REC_OK;
    if (rec_path_is_url(layout->root) && layout->count > FEW_FILES)
        status = list_targets(&self, err);
    if (status == REC_OK)
        status = rec_parallel_for(layout->count, workers, look_at_target, &self, err);
    rec_listing_free(&self.listing);
    free(self.directory);
    return status;
}

/* Whether the destination has a guard or a shard of this set beyond the `count` that are right. */
static rec_status has_strangers(rec_folders *folders, const char *root, const rec_set_name *set,
                                size_t count, bool *strangers, rec_error *err)
{
    char *start = rec_path_join(root, set->stem);
    rec_set_name bare = *set;
    rec_listing entries;
    bare.stem = (char *)rec_path_base(set->stem);
    rec_status status = rec_folders_list(folders, start, &entries, err);
    size_t members = 0;
    for (size_t i = 0; status == REC_OK && i < entries.count; i++)
        members += rec_set_owns(&bare, entries.entries[i].name) ||
                   strstr(entries.entries[i].name, REC_GUARD_INFIX);
    *strangers = members != count;
    free(start);
    return status;
}

static rec_status claim_group(const rec_copy_layout *layout, const rec_copy_group *group,
                              rec_folders *folders, rec_txn *txn, rec_error *err)
{
    const rec_copy_item *items = layout->items + group->first;
    size_t shards = 0;
    bool changes = false;
    for (size_t i = 0; i < group->count; i++) {
        shards += !items[i].is_manifest;
        changes |= items[i].state != REC_TARGET_SAME;
        if (items[i].state == REC_TARGET_SAME)
            rec_txn_spare(txn, items[i].name);
    }
    /* A set that is right already gets no guard, which would trip those who are reading it. */
    if (group->set.is_set && !changes)
        REC_TRY(has_strangers(folders, layout->root, &group->set, shards, &changes, err));
    if (group->set.is_set)
        return changes ? rec_txn_claim_set(txn, &group->set, err) : REC_OK;
    for (size_t i = 0; i < group->count; i++)
        if (items[i].state != REC_TARGET_SAME && !items[i].is_manifest)
            REC_TRY(rec_txn_claim_file(txn, items[i].name, err));
    return REC_OK;
}

/* A single part that changes does so in one step, and needs no guard. */
static void guard_parts(const rec_copy_layout *layout, const bool *claims, rec_txn *txn)
{
    rec_landing *claimed = rec_alloc(layout->group_count, sizeof *claimed);
    size_t count = 0, parts = 0;
    for (size_t i = 0; i < layout->group_count; i++) {
        const rec_copy_group *group = &layout->groups[i];
        if (!group->dataset || !group->dataset->is_part || group->count == 0)
            continue;
        const rec_copy_item *item = &layout->items[group->first];
        parts += item->state != REC_TARGET_SAME;
        if (claims[i] && item->state != REC_TARGET_SAME)
            claimed[count++] = (rec_landing){item->from.path, item->name, true};
    }
    if (parts > 1)
        rec_guard_parts(txn, claimed, count);
    free(claimed);
}

rec_status rec_copy_claim(const rec_context *context, rec_copy_layout *layout, rec_txn *txn,
                          rec_error *err)
{
    rec_folders *folders = rec_folders_new(context->output);
    bool *claims = rec_alloc(layout->group_count, sizeof *claims);
    for (size_t i = 0; i < layout->group_count; i++) {
        rec_copy_group *group = &layout->groups[i];
        claims[i] = !group->claimed;
        for (size_t j = 0; claims[i] && j < group->count; j++)
            claims[i] = layout->items[group->first + j].state != REC_TARGET_UNSURE;
        group->claimed |= claims[i];
    }
    guard_parts(layout, claims, txn);
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < layout->group_count; i++)
        if (claims[i])
            status = claim_group(layout, &layout->groups[i], folders, txn, err);
    free(claims);
    rec_folders_free(folders);
    return status;
}
