#include "store/s3/s3.h"

#include "base/alloc.h"
#include "base/names.h"
#include "net/bucket.h"

#include <stdlib.h>

static bool is_truncated(const rec_xml *page)
{
    return strcmp(rec_either(rec_xml_text(page, "IsTruncated"), ""), "true") == 0;
}

/* The caller frees the key; NULL if it is missing or malformed. */
static char *key_in(const rec_xml *page, const rec_xml *parent, const char *name)
{
    const char *text = rec_xml_text(parent, name);
    if (!text)
        return NULL;
    return rec_xml_text(page, "EncodingType") ? rec_form_decode(text) : rec_strdup(text);
}

static bool take_entries(const rec_xml *page, rec_file_kind kind, rec_pager *pager)
{
    const rec_xml *entry = rec_xml_child(page, kind == REC_FILE ? "Contents" : "CommonPrefixes");
    for (; entry; entry = rec_xml_next(entry)) {
        rec_file_info info = {.kind = kind};
        const char *size = kind == REC_FILE ? rec_xml_text(entry, "Size") : "0";
        if (!size || !rec_parse_count(size, &info.size) || info.size == REC_UNKNOWN)
            return false;
        rec_s3_set_version(&info, rec_xml_text(entry, "ETag"));
        char *key = key_in(page, entry, kind == REC_FILE ? "Key" : "Prefix");
        if (!key)
            return false;
        rec_pager_add(pager, key, &info);
        free(key);
    }
    return true;
}

bool rec_s3_take_page(const rec_xml *page, rec_pager *pager)
{
    const char *token = is_truncated(page) ? rec_xml_text(page, "NextContinuationToken") : NULL;
    return take_entries(page, REC_FILE, pager) && take_entries(page, REC_DIRECTORY, pager) &&
           (token || !is_truncated(page)) && rec_pager_turn_page(pager, token);
}

rec_status rec_s3_list(rec_backend *backend, const char *directory, const char *prefix,
                       bool recursive, rec_listing *listing, rec_error *err)
{
    rec_bucket bucket;
    REC_TRY(rec_bucket_parse(directory, &bucket, err));
    char *root = rec_format("s3://%s", bucket.name);
    rec_pager pager;
    rec_pager_init(&pager, bucket.key, prefix, listing);
    rec_status status;
    do {
        rec_call call = rec_s3_call((rec_remote *)backend, "list", "GET", directory);
        call.target = root;
        call.expects = "ListBucketResult";
        rec_query_add(&call.query, "list-type", "2");
        rec_query_add(&call.query, "encoding-type", "url");
        rec_query_add(&call.query, "prefix", pager.prefix);
        if (!recursive)
            rec_query_add(&call.query, "delimiter", "/");
        if (pager.token)
            rec_query_add(&call.query, "continuation-token", pager.token);
        status = rec_call_run(&call, err);
        if (status == REC_OK && !rec_s3_take_page(call.xml, &pager))
            status =
                rec_fail(err, REC_IO, "the server's listing of \"%s\" is malformed", directory);
        rec_call_free(&call);
    } while (status == REC_OK && pager.token);
    rec_pager_free(&pager);
    free(root);
    return status;
}

typedef struct {
    rec_remote *remote;
    const char *prefix;
    rec_bucket bucket;
    char *root;
    rec_names seen; /* some servers repeat entries from one page to the next */
    char *last_key, *last_id;
    rec_uploads *uploads;
} upload_search;

/* Returns whether the page held anything new. */
static bool take_uploads(upload_search *search, const rec_xml *page)
{
    size_t before = search->seen.count;
    for (const rec_xml *item = rec_xml_child(page, "Upload"); item; item = rec_xml_next(item)) {
        const char *id = rec_xml_text(item, "UploadId");
        char *key = key_in(page, item, "Key");
        size_t count = search->seen.count;
        if (!id || !key || rec_names_add(&search->seen, rec_view_text(id)) != count) {
            free(key);
            continue;
        }
        if (rec_starts_with(key, search->bucket.key))
            *REC_APPEND(search->uploads->items, search->uploads->count) =
                (rec_upload){rec_format("%s/%s", search->root, key), rec_strdup(id)};
        free(search->last_key);
        free(search->last_id);
        search->last_key = key;
        search->last_id = rec_strdup(id);
    }
    return search->seen.count > before;
}

/* The markers are taken from the last entry, since SeaweedFS leaves them out. */
static rec_status page_through_uploads(upload_search *search, const char *prefix, rec_error *err)
{
    for (bool is_first = true, more = true; more; is_first = false) {
        rec_call call = rec_s3_call(search->remote, "list the uploads to", "GET", search->prefix);
        call.target = search->root;
        call.expects = "ListMultipartUploadsResult";
        rec_query_add(&call.query, "uploads", "");
        if (*prefix)
            rec_query_add(&call.query, "prefix", prefix);
        if (!is_first) {
            rec_query_add(&call.query, "key-marker", search->last_key);
            rec_query_add(&call.query, "upload-id-marker", search->last_id);
        }
        rec_status status = rec_call_run(&call, err);
        more = status == REC_OK && take_uploads(search, call.xml) && is_truncated(call.xml);
        rec_call_free(&call);
        REC_TRY(status);
    }
    return REC_OK;
}

rec_status rec_s3_list_uploads(rec_backend *backend, const char *prefix, rec_uploads *uploads,
                               rec_error *err)
{
    upload_search search = {.remote = (rec_remote *)backend, .prefix = prefix, .uploads = uploads};
    REC_TRY(rec_bucket_parse(prefix, &search.bucket, err));
    search.root = rec_format("s3://%s", search.bucket.name);
    rec_status status = page_through_uploads(&search, search.bucket.key, err);
    /* MinIO takes a prefix for a whole key, but lists everything if it is given none. */
    if (status == REC_OK && !search.remote->is_original && *search.bucket.key) {
        rec_error failure = {0};
        if (page_through_uploads(&search, "", &failure) != REC_DENIED)
            status = rec_error_copy(err, &failure);
    }
    if (status != REC_OK)
        rec_uploads_free(uploads);
    rec_names_free(&search.seen);
    free(search.last_key);
    free(search.last_id);
    free(search.root);
    return status;
}
