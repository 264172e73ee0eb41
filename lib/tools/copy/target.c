#include "tools/copy/target.h"

#include "base/alloc.h"
#include "base/parallel.h"
#include "dataset/likeness.h"
#include "store/md5.h"
#include "store/path.h"
#include "store/staged.h"

#include <stdlib.h>

/* For more files than this, one listing of a store is cheaper than a request for each. */
#define FEW_FILES 8

typedef struct {
    rec_store *store;
    const rec_copy_layout *layout;
    rec_file_info **targets;
    bool listed; /* everything but the manifests */
    rec_listing listing;
    char *directory; /* that was listed, relative to the root */
} survey;

static rec_status look_at_target(void *context, size_t place, unsigned worker, rec_error *err)
{
    const survey *self = context;
    const rec_copy_item *item = &self->layout->items[place];
    rec_file_info target = {0};
    rec_error why = {0};
    rec_status status = REC_NOT_FOUND;
    (void)worker;
    if (self->listed && !item->is_manifest) {
        const rec_entry *entry =
            rec_listing_find(&self->listing, item->name + strlen(self->directory));
        if (entry) {
            target = entry->info;
            status = REC_OK;
        }
    } else if (!self->listed || self->listing.count > 0) {
        char *path = rec_path_join(self->layout->root, item->name);
        status = rec_store_stat(self->store, path, &target, &why);
        free(path);
    }
    bool may_match = target.size == item->from.info.size || target.is_gzip_encoded ||
                     item->from.info.is_gzip_encoded;
    if (status == REC_OK && target.kind == REC_FILE && may_match) {
        self->targets[place] = rec_alloc(1, sizeof target);
        *self->targets[place] = target;
    }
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

rec_status rec_copy_find_targets(rec_store *store, const rec_copy_layout *layout, unsigned workers,
                                 rec_file_info **targets, rec_error *err)
{
    survey self = {.store = store, .layout = layout, .targets = targets};
    rec_status status = REC_OK;
    if (rec_path_is_url(layout->root) && layout->count > FEW_FILES)
        status = list_targets(&self, err);
    if (status == REC_OK)
        status = rec_parallel_for(layout->count, workers, look_at_target, &self, err);
    rec_listing_free(&self.listing);
    free(self.directory);
    return status;
}

typedef enum {
    UNDECIDED,
    SAME,
    DIFFERENT
} verdict;

typedef struct {
    const rec_context *context;
    const rec_copy_pair *pair;
    rec_input source, target;
    rec_transfer_result *result;
    bool source_was_read;
    verdict verdict;
} comparison;

/* A listing may lack the checksum that the store tells when it is asked about the one object. */
static rec_status ask_for_checksum(rec_store *store, rec_input *file, rec_error *err)
{
    rec_file_info now;
    if (file->info.has_crc32c || !rec_path_is_url(file->path))
        return REC_OK;
    REC_TRY(rec_store_stat(store, file->path, &now, err));
    if (strcmp(now.version, file->info.version) == 0)
        file->info = now;
    return REC_OK;
}

static bool may_be_as_listed(const rec_input *file)
{
    const rec_shard_entry *listed = file->expected;
    return listed && (!file->info.has_crc32c || file->info.crc32c == listed->crc32c) &&
           (file->tfds_records == REC_UNKNOWN || file->tfds_records == listed->tally.records);
}

rec_status rec_copy_may_go_unread(const rec_context *context, const rec_copy_item *item, bool *may,
                                  rec_transfer_result *result, rec_error *err)
{
    rec_input file = item->from;
    rec_file_start start = {0};
    *may = false;
    *result = (rec_transfer_result){.entry.size = file.info.size};
    /* Without a version, the server could take other bytes than those that were looked at. */
    if (!rec_path_is_url(file.path) || file.info.kind != REC_FILE || !file.info.version[0])
        return REC_OK;
    if (rec_needs_inflating(file.path, &file.info))
        return REC_OK;
    if (item->check == REC_CHECK_RECORDS) {
        *may = may_be_as_listed(&file);
        result->entry.crc32c = *may ? file.expected->crc32c : 0;
        return REC_OK;
    }
    REC_TRY(ask_for_checksum(context->input, &file, err));
    if (file.info.has_crc32c && item->check == REC_CHECK_IF_RECORDS)
        REC_TRY(rec_read_file_start(context->input, file.path, &file.info, &start, err));
    *may = file.info.has_crc32c && !start.records;
    result->entry.crc32c = file.info.crc32c;
    return REC_OK;
}

/* `sink` may be NULL. */
static rec_status read_source(comparison *self, rec_sink *sink, rec_error *err)
{
    rec_transfer_options options = {.check = self->pair->item->check,
                                    .memory_bytes = self->pair->source_bytes,
                                    .want_sums = true};
    REC_TRY(rec_transfer(self->context, &self->source, &options, sink, self->result, err));
    self->source_was_read = true;
    self->source.info.has_crc32c = true;
    self->source.info.crc32c = self->result->entry.crc32c;
    return sink ? rec_sink_finish(sink, err) : REC_OK;
}

/* An identical copy of bad data is still bad data, so records that nothing lists are read. */
static rec_status accept_by_stored_md5(comparison *self, rec_error *err)
{
    rec_copy_item item = *self->pair->item;
    bool unread = item.check == REC_CHECK_NOTHING;
    self->verdict = SAME;
    *self->result = (rec_transfer_result){.entry.size = item.from.info.size};
    if (!unread)
        REC_TRY(ask_for_checksum(self->context->input, &item.from, err));
    if (!unread && item.from.info.has_crc32c)
        REC_TRY(rec_copy_may_go_unread(self->context, &item, &unread, self->result, err));
    return unread ? REC_OK : read_source(self, NULL, err);
}

static rec_status sum_source(comparison *self, rec_error *err)
{
    const rec_input *target = &self->target;
    rec_md5 md5;
    rec_sink *sink = rec_md5_sink_like(self->context->output, target->path, &target->info, &md5);
    rec_status status = read_source(self, sink, err);
    rec_sink_free(sink);
    self->verdict = rec_md5_equal(&md5, &target->info.md5) ? SAME : UNDECIDED;
    return status;
}

/* Saves a download: the local file's records are checked in place of the source's. */
static rec_status sum_target(comparison *self, rec_error *err)
{
    const rec_input *source = &self->source;
    rec_input *target = &self->target;
    rec_context backwards = *self->context;
    rec_transfer_options options = {.check = self->pair->item->check, .want_sums = true};
    rec_md5 md5;
    rec_error failure = {0};
    backwards.input = self->context->output;
    target->expected = source->expected;
    target->tfds_records = source->tfds_records;
    rec_sink *sink = rec_md5_sink_like(self->context->input, source->path, &source->info, &md5);
    rec_status status = rec_transfer(&backwards, target, &options, sink, self->result, &failure);
    if (status == REC_OK)
        status = rec_sink_finish(sink, &failure);
    rec_sink_free(sink);
    target->info.has_crc32c = status == REC_OK;
    target->info.crc32c = self->result->entry.crc32c;
    self->verdict = rec_md5_equal(&md5, &source->info.md5) ? SAME : UNDECIDED;
    /* Whether the source has the same fault shows when the bytes are compared. */
    return status == REC_UNSTABLE || status == REC_CANCELLED ? rec_error_copy(err, &failure)
                                                             : REC_OK;
}

static rec_status compare_crcs(comparison *self, rec_error *err)
{
    const rec_file_info *source = &self->source.info, *target = &self->target.info;
    REC_TRY(ask_for_checksum(self->context->input, &self->source, err));
    if (source->has_crc32c)
        REC_TRY(ask_for_checksum(self->context->output, &self->target, err));
    if (source->has_crc32c && target->has_crc32c && source->crc32c != target->crc32c)
        self->verdict = DIFFERENT;
    return REC_OK;
}

static rec_status compare_sums(comparison *self, rec_error *err)
{
    const rec_md5 *source = &self->source.info.md5, *target = &self->target.info.md5;
    if (rec_md5_equal(source, target))
        return accept_by_stored_md5(self, err);
    if (source->known && target->known)
        REC_TRY(compare_crcs(self, err));
    if (self->verdict == UNDECIDED && target->known)
        REC_TRY(sum_source(self, err));
    else if (source->known && !rec_path_is_url(self->target.path))
        REC_TRY(sum_target(self, err));
    return self->verdict == UNDECIDED ? compare_crcs(self, err) : REC_OK;
}

/* Holds what is written to it against the target, and ends the reading at the first difference. */
typedef struct {
    rec_sink sink;
    rec_source *target;
    rec_error failure; /* kept apart, or the source would get the blame */
    bool stopped;
} matcher;

static rec_status stop(matcher *self, rec_error *err)
{
    self->stopped = true;
    return rec_fail(err, REC_EXISTS, "the files differ");
}

static rec_status match_bytes(rec_sink *sink, rec_view bytes, rec_error *err)
{
    matcher *self = (matcher *)sink;
    while (bytes.size > 0) {
        rec_view there;
        if (rec_source_next(self->target, &there, &self->failure) != REC_OK)
            return stop(self, err);
        size_t size = REC_MIN(bytes.size, there.size);
        if (size == 0 || memcmp(bytes.data, there.data, size) != 0)
            return stop(self, err);
        rec_source_unread(self->target, rec_view_from(there, size));
        bytes = rec_view_from(bytes, size);
    }
    return REC_OK;
}

static rec_status match_end(rec_sink *sink, rec_error *err)
{
    matcher *self = (matcher *)sink;
    rec_view there;
    bool ends = rec_source_next(self->target, &there, &self->failure) == REC_OK && there.size == 0;
    return ends ? REC_OK : stop(self, err);
}

static rec_status compare_bytes(comparison *self, rec_error *err)
{
    static const rec_sink_ops ops = {.write = match_bytes, .finish = match_end};
    const rec_context *context = self->context;
    rec_read_options reading = {.pinned = &self->target.info,
                                .direct = context->read_back,
                                .inflates = true,
                                .memory_bytes = self->pair->target_bytes};
    matcher match = {.sink.ops = &ops};
    rec_error failure = {0};
    match.stopped = rec_store_open(context->output, self->target.path, &reading, &match.target,
                                   &match.failure) != REC_OK;
    rec_status status = match.stopped ? REC_OK : read_source(self, &match.sink, &failure);
    rec_source_free(match.target);
    self->verdict = match.stopped ? DIFFERENT : SAME;
    if (!match.stopped)
        return status == REC_OK ? REC_OK : rec_error_copy(err, &failure);
    rec_explain_read_back(&match.failure);
    /* A target that cannot be read is not known to be the copy, and may be replaced. */
    bool unreadable = match.failure.status == REC_DENIED || match.failure.status == REC_UNREADABLE;
    return unreadable && context->overwrite ? REC_OK : rec_error_copy(err, &match.failure);
}

static rec_status compare(comparison *self, rec_error *err)
{
    bool has_sums = !rec_needs_inflating(self->source.path, &self->source.info) &&
                    !rec_needs_inflating(self->target.path, &self->target.info);
    /* --read-back vouches only for bytes that it has read from the medium. */
    if (has_sums && !self->context->read_back)
        REC_TRY(compare_sums(self, err));
    if (self->verdict == UNDECIDED)
        REC_TRY(compare_bytes(self, err));
    if (self->verdict == SAME || self->context->overwrite || self->pair->item->is_manifest)
        return REC_OK;
    /* Before --overwrite is suggested: the source may itself be the one that is wrong. */
    if (!self->source_was_read && self->pair->item->check != REC_CHECK_NOTHING)
        REC_TRY(read_source(self, NULL, err));
    rec_error_set(err, REC_EXISTS, "\"%s\" already exists, and differs from its source",
                  self->target.path);
    return rec_hint(err, "pass --overwrite to replace it, or copy to another place");
}

rec_status rec_copy_compare(const rec_context *context, const rec_copy_pair *pair, bool *same,
                            rec_transfer_result *result, rec_error *err)
{
    comparison self = {.context = context,
                       .pair = pair,
                       .source = pair->item->from,
                       .target = {.path = rec_path_join(pair->root, pair->item->name),
                                  .info = *pair->target,
                                  .tfds_records = REC_UNKNOWN},
                       .result = result};
    rec_status status = compare(&self, err);
    *same = status == REC_OK && self.verdict == SAME;
    free(self.target.path);
    return status;
}
