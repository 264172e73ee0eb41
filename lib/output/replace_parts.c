#include "output/replace_parts.h"

#include "base/alloc.h"
#include "base/names.h"
#include "dataset/folders.h"
#include "dataset/shard_name.h"
#include "store/path.h"

#include <stdlib.h>

typedef struct {
    const rec_context *context;
    const char *root;
    rec_names written;
    rec_folders *folders;
} search;

/* A lone part has no neighbours to show what it is, but its padding does. Some count from 1. */
static bool is_first_part(const rec_landing *file, rec_part_name *part)
{
    if (strcmp(rec_path_base(file->source), rec_path_base(file->name)) != 0 ||
        !rec_part_name_parse(file->name, part))
        return false;
    return (file->is_part || part->digits.size >= REC_PART_DIGITS) &&
           part->number <= (part->of_hadoop ? 0 : 1);
}

/* Someone who may only write sees none. */
static rec_status list_stale(search *self, const rec_part_name *first, const char *glob,
                             rec_strings *stale, rec_error *err)
{
    char *start = rec_path_join(self->root, glob);
    start[strlen(start) - strlen(glob + first->prefix.size)] = '\0';
    rec_listing entries;
    rec_error failure = {0};
    rec_status status = rec_folders_list(self->folders, start, &entries, &failure);
    for (size_t i = 0; status == REC_OK && i < entries.count; i++) {
        char *name = rec_path_beside(glob, entries.entries[i].name);
        if (entries.entries[i].info.kind == REC_FILE && rec_part_has_glob(name, glob) &&
            rec_names_find(&self->written, rec_view_text(name)) == REC_NAME_ABSENT)
            rec_strings_take(stale, rec_path_join(self->root, name));
        free(name);
    }
    free(start);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

/* Parts were picked if the source has the next one too. */
static rec_status judge(const search *self, const char *source, const rec_strings *stale,
                        rec_error *err)
{
    char *next = rec_path_beside(source, rec_path_base(stale->items[0]));
    bool picked;
    rec_status status = rec_store_exists(self->context->input, next, &picked, err);
    free(next);
    if (status != REC_OK || picked)
        return status;
    if (stale->count == 1)
        rec_error_set(err, REC_EXISTS, "the old part \"%s\" would stay among the new ones",
                      stale->items[0]);
    else
        rec_error_set(err, REC_EXISTS,
                      "%zu old parts would stay among the new ones: \"%s\" to \"%s\"", stale->count,
                      stale->items[0], stale->items[stale->count - 1]);
    return rec_hint(err, "write to another directory, or first remove what the source lacks; to "
                         "replace one part, give its whole name as the destination");
}

rec_status rec_refuse_stale_parts(const rec_context *context, const char *root,
                                  const rec_landing *files, size_t count, rec_error *err)
{
    if (!context->overwrite)
        return REC_OK;
    search self = {.context = context, .root = root, .folders = rec_folders_new(context->output)};
    for (size_t i = 0; i < count; i++)
        rec_names_add(&self.written, rec_view_text(files[i].name));
    rec_names globs = {0};
    rec_status status = REC_OK;
    for (size_t i = 0; status == REC_OK && i < count; i++) {
        rec_part_name part;
        if (!is_first_part(&files[i], &part))
            continue;
        char *glob = rec_part_glob(&part);
        rec_strings stale = {0};
        size_t known = globs.count;
        if (rec_names_add(&globs, rec_view_text(glob)) == known)
            status = list_stale(&self, &part, glob, &stale, err);
        if (status == REC_OK && stale.count > 0)
            status = judge(&self, files[i].source, &stale, err);
        rec_strings_free(&stale);
        free(glob);
    }
    rec_names_free(&globs);
    rec_names_free(&self.written);
    rec_folders_free(self.folders);
    return status;
}

void rec_guard_parts(rec_txn *txn, const rec_landing *files, size_t count)
{
    rec_names globs = {0};
    for (size_t i = 0; i < count; i++) {
        rec_part_name part;
        if (!files[i].is_part || !rec_part_name_parse(files[i].name, &part))
            continue;
        char *glob = rec_part_glob(&part);
        size_t known = globs.count;
        if (rec_names_add(&globs, rec_view_text(glob)) == known)
            rec_txn_bind(txn, files[i].name);
        free(glob);
    }
    rec_names_free(&globs);
}
