#include "tools/copy/finish.h"

#include "base/alloc.h"
#include "store/path.h"

#include <stdio.h>
#include <stdlib.h>

/* Each shard may be sound, and still the dataset have nothing in it. */
static rec_status refuse_empty(const rec_context *context, const rec_copy_layout *layout,
                               const rec_copy_group *group, rec_error *err)
{
    for (size_t i = 0; i < group->count; i++) {
        const rec_copy_item *item = &layout->items[group->first + i];
        const rec_shard_entry *listed =
            item->check == REC_CHECK_RECORDS ? item->from.expected : NULL;
        const rec_shard_entry *known = item->result.checked ? &item->result.entry : listed;
        if (!item->is_manifest && (!known || known->tally.records > 0))
            return REC_OK;
    }
    if (group->count == 0 || group->dataset->partial || group->dataset->is_part ||
        context->allow_empty)
        return REC_OK;
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_EMPTY, group->dataset->name, "it holds no records");
    rec_finding_hint(&finding, "if this is meant, pass --allow-empty");
    return rec_fail_finding(err, &finding);
}

static bool is_stored(rec_store *store, const char *root, const char *name, rec_view content)
{
    char *path = rec_path_join(root, name);
    rec_buf old = {0};
    rec_error absent = {0};
    bool same = rec_store_read_all(store, path, content.size, &old, &absent) == REC_OK &&
                rec_view_equal(rec_buf_view(&old), content);
    rec_buf_free(&old);
    free(path);
    return same;
}

rec_status rec_copy_name_manifests(rec_copy_layout *layout, rec_txn *txn, rec_error *err)
{
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < layout->group_count; i++) {
        const rec_copy_group *group = &layout->groups[i];
        rec_copy_item *item = group->count ? &layout->items[group->first + group->count - 1] : NULL;
        if (!item || !item->is_manifest || item->state == REC_TARGET_SAME)
            continue;
        rec_set_name set = rec_copy_landing_name(layout, group);
        char *usual = rec_manifest_path(set.stem);
        if (strcmp(item->name, usual) == 0) {
            free(item->name);
            status = rec_txn_name_manifest(txn, &set, &item->name, err);
            item->state = strcmp(item->name, usual) == 0 ? item->state : REC_TARGET_FREE;
        }
        free(usual);
    }
    return status;
}

static rec_status put_manifest(rec_store *store, const rec_copy_layout *layout,
                               const rec_copy_group *group, rec_txn *txn, rec_error *err)
{
    const rec_copy_item *items = layout->items + group->first;
    rec_manifest manifest = {0};
    bool known = true, unchanged = true;
    if (group->dataset->manifest)
        snprintf(manifest.job, sizeof manifest.job, "%s", group->dataset->manifest->job);
    for (size_t i = 0; i < group->count; i++) {
        rec_shard_entry *entry = REC_APPEND(manifest.shards, manifest.count);
        *entry = items[i].from.expected ? *items[i].from.expected : items[i].result.entry;
        entry->name = rec_strdup(rec_path_base(items[i].name));
        known &= items[i].from.expected || items[i].result.checked;
        unchanged &= items[i].state == REC_TARGET_SAME;
    }
    rec_set_name set = rec_copy_landing_name(layout, group);
    char *name;
    rec_buf text = {0};
    rec_manifest_format(&manifest, &text);
    rec_status status = rec_txn_name_manifest(txn, &set, &name, err);
    if (status == REC_OK && unchanged &&
        is_stored(store, layout->root, name, rec_buf_view(&text))) {
        rec_txn_spare(txn, name);
    } else if (status == REC_OK && known && (group->set.is_set || group->count == 1)) {
        if (unchanged)
            rec_txn_retire(txn, name);
        status = rec_txn_put(txn, name, rec_buf_view(&text), err);
    }
    rec_buf_free(&text);
    free(name);
    rec_manifest_free(&manifest);
    return status;
}

rec_status rec_copy_finish_datasets(const rec_context *context, const rec_copy_layout *layout,
                                    rec_txn *txn, rec_error *err)
{
    for (size_t i = 0; i < layout->group_count; i++) {
        REC_TRY(refuse_empty(context, layout, &layout->groups[i], err));
        if (layout->groups[i].makes_manifest)
            REC_TRY(put_manifest(context->output, layout, &layout->groups[i], txn, err));
    }
    return REC_OK;
}
