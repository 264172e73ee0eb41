/* Finding the multipart uploads that were neither completed nor aborted. */
#include "store/s3/s3.h"

#include "base/alloc.h"
#include "base/names.h"
#include "base/parallel.h"
#include "net/bucket.h"

#include <stdlib.h>

typedef struct {
    rec_names ids; /* some servers repeat entries from one page to the next */
    rec_strings keys;
} upload_list;

typedef struct {
    rec_remote *remote;
    const char *name;
    rec_bucket bucket;
    char *root;
    upload_list found;
    rec_strings doubtful_keys;
    upload_list *by_doubtful_key;
} search;

/* Returns whether it is new. */
static bool add_upload(upload_list *list, const char *key, rec_view id)
{
    if (rec_names_add(&list->ids, id) < list->keys.count)
        return false;
    rec_strings_add(&list->keys, key);
    return true;
}

static void free_list(upload_list *list)
{
    rec_names_free(&list->ids);
    rec_strings_free(&list->keys);
}

/* Returns whether another page is worth asking for. */
static bool take_page(const rec_xml *page, upload_list *list)
{
    bool grew = false;
    for (const rec_xml *item = rec_xml_child(page, "Upload"); item; item = rec_xml_next(item)) {
        const char *id = rec_xml_text(item, "UploadId"), *key = rec_xml_text(item, "Key");
        grew |= id && key && add_upload(list, key, rec_view_text(id));
    }
    return grew && rec_s3_is_truncated(page);
}

/* The markers are taken from the last entry, since SeaweedFS leaves them out. */
static rec_status ask(const search *self, const char *prefix, upload_list *list, rec_error *err)
{
    for (bool more = true; more;) {
        rec_call call = rec_s3_call(self->remote, "list the uploads to", "GET", self->name);
        call.target = self->root;
        call.expects = "ListMultipartUploadsResult";
        rec_query_add(&call.query, "uploads", "");
        if (*prefix)
            rec_query_add(&call.query, "prefix", prefix);
        if (list->keys.count > 0) {
            size_t last = list->keys.count - 1;
            rec_query_add(&call.query, "key-marker", list->keys.items[last]);
            rec_query_add(&call.query, "upload-id-marker",
                          (const char *)list->ids.items[last].data);
        }
        rec_status status = rec_call_run(&call, err);
        more = status == REC_OK && take_page(call.xml, list);
        rec_call_free(&call);
        REC_TRY(status);
    }
    return REC_OK;
}

static rec_status ask_about_key(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    const search *self = context;
    return ask(self, self->doubtful_keys.items[item], &self->by_doubtful_key[item], err);
}

/*
 * MinIO takes a prefix for a whole key. Given none it lists everything, but in all its buckets, so
 * each key found that way is then asked about.
 */
static rec_status search_lookalike(search *self, rec_error *err)
{
    upload_list all = {0};
    rec_error failure = {0};
    rec_status status = ask(self, "", &all, &failure);
    for (size_t i = 0; i < all.keys.count; i++)
        if (rec_starts_with(all.keys.items[i], self->bucket.key) &&
            rec_names_find(&self->found.ids, all.ids.items[i]) == REC_NAME_ABSENT)
            rec_strings_add(&self->doubtful_keys, all.keys.items[i]);
    free_list(&all);
    if (status != REC_OK)
        return status == REC_DENIED && *self->bucket.key ? REC_OK : rec_error_copy(err, &failure);

    rec_strings_sort_unique(&self->doubtful_keys);
    size_t count = self->doubtful_keys.count;
    self->by_doubtful_key = rec_alloc(count, sizeof *self->by_doubtful_key);
    status =
        rec_parallel_for(count, self->remote->backend.traits.streams, ask_about_key, self, err);
    for (size_t i = 0; i < count; i++) {
        upload_list *list = &self->by_doubtful_key[i];
        for (size_t j = 0; j < list->keys.count; j++)
            add_upload(&self->found, list->keys.items[j], list->ids.items[j]);
        free_list(list);
    }
    free(self->by_doubtful_key);
    return status;
}

rec_status rec_s3_list_uploads(rec_backend *backend, const char *prefix, rec_uploads *uploads,
                               rec_error *err)
{
    search self = {.remote = (rec_remote *)backend, .name = prefix};
    REC_TRY(rec_bucket_parse(prefix, &self.bucket, err));
    self.root = rec_format("s3://%s", self.bucket.name);
    rec_status status = REC_OK;
    if (self.remote->is_original || *self.bucket.key)
        status = ask(&self, self.bucket.key, &self.found, err);
    if (status == REC_OK && !self.remote->is_original)
        status = search_lookalike(&self, err);
    for (size_t i = 0; status == REC_OK && i < self.found.keys.count; i++)
        if (rec_starts_with(self.found.keys.items[i], self.bucket.key))
            *REC_APPEND(uploads->items, uploads->count) =
                (rec_upload){rec_format("%s/%s", self.root, self.found.keys.items[i]),
                             rec_strdup((const char *)self.found.ids.items[i].data)};
    free_list(&self.found);
    rec_strings_free(&self.doubtful_keys);
    free(self.root);
    return status;
}
