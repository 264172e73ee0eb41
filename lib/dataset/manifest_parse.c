/* Reads a manifest one shard at a time: a tree of all its JSON would take 2 KiB for each. */
#include "base/alloc.h"
#include "base/names.h"
#include "dataset/manifest.h"
#include "dataset/shard_name.h"
#include "json/json.h"

#include <inttypes.h>
#include <stdio.h>
#include <yajl/yajl_parse.h>

/* How deep the members of the manifest lie, the items of "shards", and their members. */
enum {
    HEAD_DEPTH = 1,
    LIST_DEPTH,
    SHARD_DEPTH,
    MAX_DEPTH = 64
};

#define MAX_MEMBERS 256

typedef struct {
    rec_manifest *manifest;
    json_object *head, *shard; /* their numbers and strings, all as strings */
    rec_buf key;
    size_t depth;
    bool in_shards, has_shards;
    rec_names names;
    const char *fault; /* of the last shard; a later version may explain it */
} parser;

static void add_shard(parser *self)
{
    if (self->fault)
        return;
    rec_shard_entry *entry = REC_APPEND(self->manifest->shards, self->manifest->count);
    if (!rec_shard_entry_from_json(self->shard, entry) || !entry->name ||
        rec_find_bookkeeping(entry->name))
        self->fault = "has a missing or malformed field, or a name outside the dataset";
    else if (rec_names_add(&self->names, rec_view_text(entry->name)) + 1 != self->manifest->count)
        self->fault = "repeats a name";
}

static int on_number(void *context, const char *text, size_t size)
{
    parser *self = context;
    json_object *owner = self->depth == HEAD_DEPTH    ? self->head
                         : self->depth == SHARD_DEPTH ? self->shard
                                                      : NULL;
    if (owner && json_object_object_length(owner) < MAX_MEMBERS)
        rec_json_set(owner, rec_buf_text(&self->key),
                     rec_allocated(json_object_new_string_len(text, (int)size)));
    return 1;
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return on_number(context, (const char *)text, size);
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    parser *self = context;
    self->key.size = 0;
    rec_buf_add(&self->key, text, size);
    return 1;
}

static int on_object(void *context)
{
    parser *self = context;
    if (self->in_shards && self->depth == LIST_DEPTH)
        self->shard = rec_json_object();
    return ++self->depth < MAX_DEPTH;
}

static int on_array(void *context)
{
    parser *self = context;
    if (self->depth == HEAD_DEPTH && strcmp(rec_buf_text(&self->key), "shards") == 0)
        self->in_shards = self->has_shards = true;
    return ++self->depth < MAX_DEPTH;
}

static int on_end(void *context)
{
    parser *self = context;
    if (self->shard && self->depth == SHARD_DEPTH) {
        add_shard(self);
        json_object_put(self->shard);
        self->shard = NULL;
    }
    self->in_shards &= --self->depth > HEAD_DEPTH;
    return 1;
}

static rec_status read_json(parser *self, rec_view text, const char *path, rec_error *err)
{
    static const yajl_callbacks callbacks = {.yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_map_key = on_key,
                                             .yajl_start_map = on_object,
                                             .yajl_start_array = on_array,
                                             .yajl_end_map = on_end,
                                             .yajl_end_array = on_end};
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = rec_view_of(text.data + 3, text.size - 3);
    yajl_handle handle = rec_json_parser_new(&callbacks, self);
    bool so_far = yajl_parse(handle, text.data, text.size) == yajl_status_ok;
    size_t end = REC_MIN(yajl_get_bytes_consumed(handle), text.size), line = 1;
    bool valid = so_far && yajl_complete_parse(handle) == yajl_status_ok;
    yajl_free(handle);
    if (valid)
        return REC_OK;
    for (size_t i = 0; i < end; i++)
        line += text.data[i] == '\n';
    return rec_fail(err, REC_BAD_DATA, "manifest \"%s\", line %zu: %s", path, line,
                    so_far ? "it ends too early" : "this is not JSON in UTF-8");
}

static rec_status check_version(json_object *json, const char *path, rec_error *err)
{
    const char *format = rec_json_text(json, "format");
    uint64_t version = 0;
    if (!format || strcmp(format, REC_MANIFEST_FORMAT) != 0 ||
        !rec_json_count(json, "version", &version) || version == 0)
        return rec_fail(err, REC_BAD_DATA, "\"%s\" is not a reckit manifest", path);
    if (version <= REC_MANIFEST_VERSION)
        return REC_OK;
    rec_error_set(err, REC_UNSUPPORTED,
                  "\"%s\" is a version %" PRIu64 " manifest; this release reads up to version %d",
                  path, version, REC_MANIFEST_VERSION);
    return rec_hint(err, "upgrade reckit");
}

static rec_status read_manifest(parser *self, rec_view text, const char *path, rec_error *err)
{
    rec_manifest *manifest = self->manifest;
    rec_tally stated = {0};
    REC_TRY(read_json(self, text, path, err));
    REC_TRY(check_version(self->head, path, err));
    if (self->fault)
        return rec_fail(err, REC_BAD_DATA, "manifest \"%s\": shard %zu %s", path,
                        manifest->count - 1, self->fault);
    if (!self->has_shards || !rec_tally_from_json(self->head, &stated))
        return rec_fail(err, REC_BAD_DATA, "manifest \"%s\" lacks its shards or its totals", path);
    rec_tally total = rec_manifest_total(manifest);
    if (!rec_tally_equal(&stated, &total))
        return rec_fail(err, REC_BAD_DATA,
                        "manifest \"%s\": its totals are not the sum of its shards", path);
    const char *job = rec_json_text(self->head, "job");
    if (job && strlen(job) < sizeof manifest->job)
        snprintf(manifest->job, sizeof manifest->job, "%s", job);
    return REC_OK;
}

rec_status rec_manifest_parse(rec_view text, const char *path, rec_manifest *manifest,
                              rec_error *err)
{
    parser self = {.manifest = manifest, .head = rec_json_object()};
    *manifest = (rec_manifest){0};
    rec_status status = read_manifest(&self, text, path, err);
    json_object_put(self.shard);
    json_object_put(self.head);
    rec_names_free(&self.names);
    rec_buf_free(&self.key);
    if (status != REC_OK)
        rec_manifest_free(manifest);
    return status;
}
