#include "base/alloc.h"
#include "net/bucket.h"
#include "store/md5.h"
#include "store/path.h"
#include "store/s3/s3.h"

#include <stdlib.h>

void rec_s3_set_version(rec_file_info *info, const char *etag)
{
    /* A proxy that compresses replies weakens their ETags. */
    if (etag && rec_starts_with(etag, "W/"))
        etag += 2;
    char *quoted = etag && *etag != '"' ? rec_format("\"%s\"", etag) : NULL;
    rec_file_info_set_version(info, rec_either(quoted, etag));
    rec_md5_from_etag(etag, &info->md5);
    free(quoted);
}

bool rec_s3_is_truncated(const rec_xml *page)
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
    const char *token =
        rec_s3_is_truncated(page) ? rec_xml_text(page, "NextContinuationToken") : NULL;
    return take_entries(page, REC_FILE, pager) && take_entries(page, REC_DIRECTORY, pager) &&
           (token || !rec_s3_is_truncated(page)) && rec_pager_turn_page(pager, token);
}

static rec_status list(rec_remote *remote, const char *directory, const char *prefix,
                       bool recursive, bool only_first, rec_listing *listing, rec_error *err)
{
    rec_bucket bucket;
    REC_TRY(rec_bucket_parse(directory, &bucket, err));
    char *root = rec_format("s3://%s", bucket.name);
    rec_pager pager;
    rec_pager_init(&pager, bucket.key, prefix, listing);
    rec_status status;
    do {
        rec_call call = rec_s3_call(remote, "list", "GET", directory);
        call.target = root;
        call.expects = "ListBucketResult";
        rec_query_add(&call.query, "list-type", "2");
        rec_query_add(&call.query, "encoding-type", "url");
        rec_query_add(&call.query, "prefix", pager.prefix);
        if (!recursive)
            rec_query_add(&call.query, "delimiter", "/");
        if (only_first)
            rec_query_add(&call.query, "max-keys", "1");
        if (pager.token)
            rec_query_add(&call.query, "continuation-token", pager.token);
        status = rec_call_run(&call, err);
        if (status == REC_OK && !rec_s3_take_page(call.xml, &pager))
            status =
                rec_fail(err, REC_IO, "the server's listing of \"%s\" is malformed", directory);
        rec_call_free(&call);
    } while (status == REC_OK && pager.token && !(only_first && listing->count > 0));
    rec_pager_free(&pager);
    free(root);
    return status;
}

rec_status rec_s3_list(rec_backend *backend, const char *directory, const char *prefix,
                       bool recursive, rec_listing *listing, rec_error *err)
{
    return list((rec_remote *)backend, directory, prefix, recursive, false, listing, err);
}

/* AWS says 403 for a missing key to a user who may list only below some prefix. */
bool rec_s3_is_absent(rec_remote *remote, const char *path)
{
    char *directory = rec_path_directory(path);
    const char *name = rec_path_base(path);
    rec_listing first = {0};
    rec_error ignored = {0};
    bool absent;
    /* A key comes before all that start with it. */
    if (list(remote, directory, name, false, true, &first, &ignored) == REC_OK)
        absent = first.count == 0 || first.entries->info.kind != REC_FILE ||
                 strcmp(first.entries->name, name) != 0;
    else /* it may be that very prefix */
        absent = list(remote, path, "", false, true, &first, &ignored) == REC_OK;
    rec_listing_free(&first);
    free(directory);
    return absent;
}
