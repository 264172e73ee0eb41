#include "base/alloc.h"
#include "base/checksum.h"
#include "base/late.h"
#include "base/parallel.h"
#include "json/json.h"
#include "store/backend.h"
#include "store/directory.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_JSON_BYTES (64 * REC_MIB)

typedef struct {
    rec_backend_new_fn *make;
    rec_backend *backend;
} made_backend;

struct rec_store {
    rec_store_options options;

    pthread_mutex_t mutex;
    made_backend *backends;
    size_t count;
};

rec_store *rec_store_new(const rec_store_options *options)
{
    rec_store *store = rec_alloc(1, sizeof *store);
    store->options = options ? *options : (rec_store_options){.retries = REC_UNKNOWN};
    pthread_mutex_init(&store->mutex, NULL);
    return store;
}

const rec_store_options *rec_store_get_options(const rec_store *store)
{
    return &store->options;
}

void rec_store_free(rec_store *store)
{
    if (!store)
        return;
    for (size_t i = 0; i < store->count; i++)
        store->backends[i].backend->ops->free(store->backends[i].backend);
    pthread_mutex_destroy(&store->mutex);
    free(store->backends);
    free(store);
}

static rec_status make_backend(rec_store *store, rec_backend_new_fn *make, rec_backend **backend,
                               rec_error *err)
{
    if (make != rec_posix_backend_new) {
        REC_TRY(rec_late_load(REC_LIBCURL, err));
        REC_TRY(rec_late_load(REC_LIBXML, err));
    }
    return make(&store->options, backend, err);
}

rec_status rec_store_backend(rec_store *store, const char *path, rec_backend **backend,
                             rec_error *err)
{
    *backend = NULL;
    rec_backend_new_fn *make =
        rec_path_is_url(path) ? rec_remote_backend_for(path) : rec_posix_backend_new;
    if (!make) {
        rec_error_set(err, REC_USAGE, "cannot use a URL that starts with %.*s://",
                      (int)strcspn(path, ":"), path);
        rec_hint(err, "the tools take local paths, s3://, gs:// and, to read, http(s)://");
        return REC_USAGE;
    }

    rec_status status = REC_OK;
    pthread_mutex_lock(&store->mutex);
    for (size_t i = 0; i < store->count; i++)
        if (store->backends[i].make == make)
            *backend = store->backends[i].backend;
    if (!*backend && (status = make_backend(store, make, backend, err)) == REC_OK)
        *REC_APPEND(store->backends, store->count) = (made_backend){make, *backend};
    pthread_mutex_unlock(&store->mutex);
    return status;
}

rec_status rec_store_writable_backend(rec_store *store, const char *path, rec_backend **backend,
                                      rec_error *err)
{
    REC_TRY(rec_store_backend(store, path, backend, err));
    if ((*backend)->ops->create)
        return REC_OK;
    return rec_fail(err, REC_USAGE,
                    "cannot write to or list %.*s://; it serves single files for reading",
                    (int)strcspn(path, ":"), path);
}

rec_status rec_store_get_traits(rec_store *store, const char *path, rec_store_traits *traits,
                                rec_error *err)
{
    rec_backend *backend;
    REC_TRY(rec_store_backend(store, path, &backend, err));
    *traits = backend->traits;
    return REC_OK;
}

rec_status rec_store_stat(rec_store *store, const char *path, rec_file_info *info, rec_error *err)
{
    rec_backend *backend;
    *info = (rec_file_info){0};
    REC_TRY(rec_store_backend(store, path, &backend, err));
    return backend->ops->stat(backend, path, info, err);
}

rec_status rec_store_exists(rec_store *store, const char *path, bool *exists, rec_error *err)
{
    rec_file_info info;
    rec_error failure = {0};
    rec_status status = rec_store_stat(store, path, &info, &failure);
    *exists = status == REC_OK;
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
}

static int compare_entries(const void *a, const void *b)
{
    return strcmp(((const rec_entry *)a)->name, ((const rec_entry *)b)->name);
}

rec_status rec_store_list(rec_store *store, const char *directory, const char *prefix,
                          bool recursive, rec_listing *listing, rec_error *err)
{
    rec_backend *backend;
    *listing = (rec_listing){0};
    REC_TRY(rec_store_writable_backend(store, directory, &backend, err));
    rec_status status = backend->ops->list(backend, directory, prefix, recursive, listing, err);
    if (status != REC_OK)
        rec_listing_free(listing);
    rec_listing_sort(listing);
    return status;
}

void rec_listing_add(rec_listing *listing, char *name, rec_file_info info)
{
    *REC_APPEND(listing->entries, listing->count) = (rec_entry){name, info};
}

void rec_listing_sort(rec_listing *listing)
{
    if (listing->count > 1)
        qsort(listing->entries, listing->count, sizeof *listing->entries, compare_entries);
}

rec_listing rec_listing_with_prefix(const rec_listing *listing, const char *prefix)
{
    size_t first = 0;
    for (size_t past = listing->count; first < past;) {
        size_t middle = first + (past - first) / 2;
        if (strcmp(listing->entries[middle].name, prefix) < 0)
            first = middle + 1;
        else
            past = middle;
    }
    size_t end = first;
    while (end < listing->count && rec_starts_with(listing->entries[end].name, prefix))
        end++;
    return (rec_listing){end > first ? listing->entries + first : NULL, end - first};
}

const rec_entry *rec_listing_find(const rec_listing *listing, const char *name)
{
    if (listing->count == 0)
        return NULL;
    rec_entry wanted = {.name = (char *)name};
    return bsearch(&wanted, listing->entries, listing->count, sizeof wanted, compare_entries);
}

void rec_listing_free(rec_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    *listing = (rec_listing){0};
}

rec_status rec_store_open(rec_store *store, const char *path, const rec_read_options *options,
                          rec_source **source, rec_error *err)
{
    static const rec_read_options whole = {0};
    rec_backend *backend;
    *source = NULL;
    REC_TRY(rec_store_backend(store, path, &backend, err));
    return backend->ops->open(backend, path, options ? options : &whole, source, err);
}

static rec_status fail_about(rec_error *err, rec_status status, const char *path, const char *what,
                             uint64_t bytes)
{
    char *name = rec_path_printable(path);
    rec_error_set(err, status, "\"%s\" %s %" PRIu64 " bytes", name, what, bytes);
    free(name);
    return status;
}

rec_status rec_store_read_range(rec_store *store, const char *path, const rec_read_options *options,
                                void *into, rec_error *err)
{
    rec_backend *backend;
    if (options->length == 0)
        return REC_OK;
    REC_TRY(rec_store_backend(store, path, &backend, err));
    if (backend->ops->read_range && !options->direct)
        return backend->ops->read_range(backend, path, options, into, err);

    rec_source *source = NULL;
    size_t got = 0;
    rec_status status = backend->ops->open(backend, path, options, &source, err);
    if (status == REC_OK)
        status = rec_source_read(source, into, options->length, &got, err);
    rec_source_free(source);
    if (status == REC_OK && got < options->length)
        return fail_about(err, REC_CHANGED, path, "has changed: it no longer has",
                          options->offset + options->length);
    return status;
}

rec_status rec_store_read_all(rec_store *store, const char *path, size_t max_bytes,
                              rec_buf *content, rec_error *err)
{
    rec_source *source;
    REC_TRY(rec_store_open(store, path, &(rec_read_options){.inflates = true}, &source, err));
    rec_status status;
    rec_view bytes;
    for (size_t room = max_bytes;
         (status = rec_source_next(source, &bytes, err)) == REC_OK && bytes.size > 0;
         room -= bytes.size) {
        if (bytes.size > room) {
            status = fail_about(err, REC_LIMIT, path, "is larger than the limit of", max_bytes);
            break;
        }
        rec_buf_add(content, bytes.data, bytes.size);
    }
    rec_source_free(source);
    return status;
}

rec_status rec_store_checksum(rec_store *store, const char *path, const rec_read_options *options,
                              uint64_t *size, uint32_t *crc32c, rec_error *err)
{
    rec_source *source;
    rec_view bytes;
    *size = *crc32c = 0;
    rec_status status = rec_store_open(store, path, options, &source, err);
    while (status == REC_OK && (status = rec_source_next(source, &bytes, err)) == REC_OK &&
           bytes.size > 0) {
        *crc32c = rec_crc32c(*crc32c, bytes.data, bytes.size);
        *size += bytes.size;
    }
    rec_source_free(source);
    return status;
}

rec_status rec_store_read_json(rec_store *store, const char *path, json_object **json,
                               rec_error *err)
{
    rec_buf text = {0};
    char *name = rec_path_printable(path);
    *json = NULL;
    rec_status status = rec_store_read_all(store, path, MAX_JSON_BYTES, &text, err);
    if (status == REC_OK)
        status = rec_json_parse(rec_buf_view(&text), name, json, err);
    free(name);
    rec_buf_free(&text);
    return status;
}

rec_status rec_store_remove(rec_store *store, const char *path, rec_error *err)
{
    rec_backend *backend;
    REC_TRY(rec_store_writable_backend(store, path, &backend, err));
    return backend->ops->remove(backend, path, err);
}

typedef struct {
    rec_store *store;
    const char *directory;
    rec_listing listing;
} removal;

static rec_status remove_entry(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    removal *self = context;
    char *path = rec_path_join(self->directory, self->listing.entries[item].name);
    rec_status status = rec_store_remove(self->store, path, err);
    free(path);
    return status;
}

rec_status rec_store_remove_tree(rec_store *store, const char *directory, rec_error *err)
{
    rec_store_traits traits;
    REC_TRY(rec_store_get_traits(store, directory, &traits, err));
    if (traits.has_directories)
        return rec_directory_remove_tree(directory, err);
    removal self = {store, directory, {0}};
    REC_TRY(rec_store_list(store, directory, "", true, &self.listing, err));
    rec_status status =
        rec_parallel_for(self.listing.count, traits.streams, remove_entry, &self, err);
    rec_listing_free(&self.listing);
    return status;
}

rec_status rec_store_list_uploads(rec_store *store, const char *prefix, rec_uploads *uploads,
                                  rec_error *err)
{
    rec_backend *backend;
    *uploads = (rec_uploads){0};
    REC_TRY(rec_store_backend(store, prefix, &backend, err));
    return backend->ops->list_uploads ? backend->ops->list_uploads(backend, prefix, uploads, err)
                                      : REC_OK;
}

rec_status rec_store_abort_upload(rec_store *store, const rec_upload *upload, rec_error *err)
{
    rec_backend *backend;
    REC_TRY(rec_store_backend(store, upload->path, &backend, err));
    return backend->ops->abort_upload(backend, upload, err);
}

void rec_uploads_free(rec_uploads *uploads)
{
    for (size_t i = 0; i < uploads->count; i++) {
        free(uploads->items[i].path);
        free(uploads->items[i].id);
    }
    free(uploads->items);
    *uploads = (rec_uploads){0};
}
