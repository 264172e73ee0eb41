#include "base/alloc.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "json/json.h"
#include "store/backend.h"
#include "store/directory.h"
#include "store/path.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

static rec_status staged_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    rec_staged *staged = (rec_staged *)sink;
    assert(!staged->finished);
    uint32_t crc32c = rec_crc32c(staged->crc32c, bytes.data, bytes.size);
    REC_TRY(staged->ops->write(staged, bytes, err));
    staged->crc32c = crc32c;
    staged->size += bytes.size;
    return REC_OK;
}

static rec_status staged_finish(rec_sink *sink, rec_error *err)
{
    rec_staged *staged = (rec_staged *)sink;
    if (!staged->finished)
        REC_TRY(staged->ops->finish(staged, err));
    staged->finished = true;
    return REC_OK;
}

static void adopt(rec_staged *staged, rec_store *store)
{
    static const rec_sink_ops ops = {.write = staged_write, .finish = staged_finish};
    staged->sink.ops = &ops;
    staged->store = store;
}

static void adopt_finished(rec_staged *staged, rec_store *store, uint64_t size, uint32_t crc32c)
{
    adopt(staged, store);
    staged->size = size;
    staged->crc32c = crc32c;
    staged->finished = true;
}

rec_status rec_staged_create(rec_store *store, const rec_write_options *options,
                             rec_staged **staged, rec_error *err)
{
    rec_backend *backend;
    *staged = NULL;
    REC_TRY(rec_store_writable_backend(store, options->path, &backend, err));
    REC_TRY(backend->ops->create(backend, options, staged, err));
    adopt(*staged, store);
    return REC_OK;
}

rec_status rec_staged_copy(rec_store *store, const rec_write_options *options,
                           rec_store *from_store, const char *from, const rec_file_info *from_info,
                           uint32_t crc32c, rec_staged **staged, rec_error *err)
{
    rec_backend *backend, *from_backend;
    *staged = NULL;
    REC_TRY(rec_store_writable_backend(store, options->path, &backend, err));
    REC_TRY(rec_store_backend(from_store, from, &from_backend, err));
    if (!backend->ops->copy || backend->ops != from_backend->ops)
        return REC_UNSUPPORTED;
    REC_TRY(
        backend->ops->copy(backend, options, from_backend, from, from_info, crc32c, staged, err));
    adopt_finished(*staged, store, from_info->size, crc32c);
    return REC_OK;
}

rec_sink *rec_staged_sink(rec_staged *staged)
{
    return &staged->sink;
}

const rec_staged *rec_staged_of_sink(const rec_sink *sink)
{
    return sink->ops->write == staged_write ? (const rec_staged *)sink : NULL;
}

uint32_t rec_staged_crc32c(const rec_staged *staged)
{
    return staged->crc32c;
}

rec_status rec_staged_publish(rec_staged *staged, const char *path, bool replace, rec_error *err)
{
    assert(staged->finished);
    if (!staged->published)
        REC_TRY(staged->ops->publish(staged, path, replace, err));
    staged->published = true;
    return REC_OK;
}

rec_status rec_staged_is_published(rec_staged *staged, const char *path, bool *published,
                                   rec_error *err)
{
    *published = staged->published;
    return *published ? REC_OK : staged->ops->is_published(staged, path, published, err);
}

rec_status rec_staged_withdraw(rec_staged *staged, const char *path, rec_error *err)
{
    bool published;
    REC_TRY(rec_staged_is_published(staged, path, &published, err));
    if (!published)
        return REC_OK;
    if (staged->ops->withdraw)
        REC_TRY(staged->ops->withdraw(staged, path, err));
    else
        REC_TRY(rec_store_remove(staged->store, path, err));
    staged->published = false;
    return REC_OK;
}

bool rec_staged_is_readable(const rec_staged *staged)
{
    return staged->ops->location(staged) != NULL;
}

rec_status rec_staged_fail_changed(const char *path, rec_error *err)
{
    return rec_fail(err, REC_CHANGED,
                    "the staged copy of \"%s\" is gone, or has changed since it was written", path);
}

rec_status rec_staged_confirm(rec_staged *staged, rec_error *err)
{
    assert(staged->finished && rec_staged_is_readable(staged));
    return staged->ops->confirm(staged, err);
}

rec_status rec_explain_read_back(rec_error *err)
{
    if (err->status == REC_UNSUPPORTED)
        rec_hint(err, "--read-back needs a file system whose cache can be bypassed");
    return err->status;
}

rec_status rec_staged_read_back(rec_staged *staged, const char *published_path, rec_error *err)
{
    const char *path = published_path ? published_path : staged->ops->location(staged);
    uint64_t size;
    uint32_t crc32c;
    rec_status status = rec_store_checksum(staged->store, path, &(rec_read_options){.direct = true},
                                           &size, &crc32c, err);
    if (status != REC_OK)
        return rec_explain_read_back(err);
    if (size == staged->size && crc32c == staged->crc32c)
        return REC_OK;
    rec_error_set(err, REC_IO,
                  "the medium returns other bytes than were written: %" PRIu64
                  " with CRC-32C %08x, not %" PRIu64 " with %08x",
                  size, crc32c, staged->size, staged->crc32c);
    return rec_hint(err, "suspect this machine's disk, controller or memory; write somewhere else");
}

json_object *rec_staged_save(const rec_staged *staged)
{
    assert(staged->finished);
    json_object *token = rec_json_object();
    rec_json_set_count(token, "size", staged->size);
    rec_json_set_count(token, "crc32c", staged->crc32c);
    staged->ops->save(staged, token);
    return token;
}

rec_status rec_staged_load(rec_store *store, const rec_write_options *options, json_object *token,
                           rec_staged **staged, rec_error *err)
{
    rec_backend *backend;
    uint64_t size, crc32c;
    *staged = NULL;
    REC_TRY(rec_store_writable_backend(store, options->path, &backend, err));
    if (!rec_json_count(token, "size", &size) || !rec_json_count(token, "crc32c", &crc32c) ||
        !(*staged = backend->ops->load(backend, options, token)))
        return rec_fail(err, REC_BAD_DATA, "the note of the staged \"%s\" is damaged",
                        options->path);
    adopt_finished(*staged, store, size, (uint32_t)crc32c);
    (*staged)->kept = true;
    return REC_OK;
}

void rec_staged_keep(rec_staged *staged, bool keep)
{
    staged->kept = keep;
}

void rec_staged_free(rec_staged *staged)
{
    if (!staged)
        return;
    rec_cleanup_begin();
    staged->ops->free(staged, !staged->published && !staged->kept);
    rec_cleanup_end();
}

rec_status rec_staged_publish_durably(rec_staged *staged, const char *path, bool replace,
                                      rec_error *err)
{
    rec_store_traits traits;
    REC_TRY(rec_store_get_traits(staged->store, path, &traits, err));
    /* What was written through is published by its finish, and lies in no directory. */
    if (staged->published)
        return REC_OK;
    REC_TRY(rec_staged_publish(staged, path, replace, err));
    char *directory = rec_path_directory(path);
    rec_status status = traits.has_directories ? rec_directory_sync(directory, err) : REC_OK;
    free(directory);
    return status;
}

static rec_status put(rec_store *store, rec_write_options options, rec_view content, bool replace,
                      rec_error *err)
{
    const char *path = options.path;
    options.expected_bytes = content.size;
    options.hold_bytes = content.size + 1;
    options.is_side_file = true;
    rec_staged *staged;
    REC_TRY(rec_staged_create(store, &options, &staged, err));
    rec_status status = rec_sink_write(&staged->sink, content, err);
    if (status == REC_OK)
        status = rec_sink_finish(&staged->sink, err);
    if (status == REC_OK)
        status = rec_staged_publish_durably(staged, path, replace, err);
    rec_staged_free(staged);
    return status;
}

rec_status rec_store_put(rec_store *store, const char *path, const char *staging, rec_view content,
                         bool replace, rec_error *err)
{
    return put(store, (rec_write_options){.path = path, .staging = staging}, content, replace, err);
}

rec_status rec_store_put_json(rec_store *store, const char *path, json_object *json, bool replace,
                              rec_error *err)
{
    char *text = rec_format("%s\n", rec_json_line(json));
    rec_status status = put(store, (rec_write_options){.path = path, .is_note = true},
                            rec_view_text(text), replace, err);
    free(text);
    return status;
}
