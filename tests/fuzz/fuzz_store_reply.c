/* What a store, a credential file or another process's token says. The first line is a header. */
#include "base/alloc.h"
#include "net/aws/errors.h"
#include "net/aws/profile.h"
#include "net/bucket.h"
#include "net/web.h"
#include "store/gcs/gcs.h"
#include "store/s3/s3.h"

#include <assert.h>
#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_header(const char *text)
{
    rec_content_range range;
    if (rec_parse_content_range(text, &range))
        assert(range.first <= range.last && range.last < range.total);
    time_t when;
    uint32_t crc32c;
    rec_file_info info;
    rec_bucket bucket;
    rec_error err = {0};
    rec_parse_iso_time(text, &when);
    rec_parse_crc32c(text, &crc32c);
    rec_s3_set_version(&info, text);
    if (rec_bucket_parse(text, &bucket, &err) == REC_OK)
        assert(!strpbrk(bucket.name, "/@:?#"));

    rec_buf encoded = {0};
    rec_buf_add_url_encoded(&encoded, text, true);
    char *decoded = rec_form_decode(rec_buf_text(&encoded));
    assert(strcmp(decoded, text) == 0);
    free(decoded);
    rec_buf_free(&encoded);
}

static void read_listing(const rec_call *call)
{
    rec_listing listing = {0};
    rec_pager pager;
    rec_pager_init(&pager, "d", "", &listing);
    rec_s3_take_page(call->xml, &pager);
    rec_gcs_take_page(call->json, &pager);
    for (size_t i = 0; i < listing.count; i++)
        assert(*listing.entries[i].name);
    rec_pager_free(&pager);
    rec_listing_free(&listing);
}

static void read_token(json_object *token)
{
    static const rec_protocol protocol = {.max_parts = REC_S3_MAX_PARTS};
    rec_remote remote = {.protocol = &protocol};
    rec_write_options options = {.path = "s3://b/k"};
    rec_staged *staged = rec_remote_load(&remote.backend, &options, token);
    if (staged)
        staged->ops->free(staged, false);
}

static void read_reply(long status, rec_view body)
{
    rec_call call = {.method = "GET", .expects = "ListBucketResult", .reply.status = status};
    rec_buf_add(&call.reply.body, body.data, body.size);
    rec_aws_judge(&call);
    if (call.decision.action == REC_ACCEPT)
        assert(status == 200 && rec_xml_is(call.xml, call.expects));
    else
        assert(call.decision.status != REC_OK && call.decision.status != REC_BAD_DATA);
    rec_token_server_ops.judge(&call);
    if (status == 200) {
        read_listing(&call);
        read_token(call.json);
    }
    rec_call_free(&call);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = size ? memchr(data, '\n', size) : NULL;
    if (!newline)
        return 0;
    size_t header_size = (size_t)(newline - data);
    char *header = rec_strndup((const char *)data, header_size);
    read_header(header);
    free(header);
    rec_view body = rec_view_of(newline + 1, size - header_size - 1);
    read_reply(200, body);
    read_reply(300 + (long)header_size % 300, body);

    rec_aws_profiles profiles = {0};
    rec_error err = {0};
    char *text = rec_strndup((const char *)body.data, body.size);
    if (rec_aws_profiles_parse(&profiles, text, header_size % 2, "config", &err) == REC_OK)
        rec_aws_services_get(&profiles, "default", "s3.endpoint_url");
    rec_aws_profiles_free(&profiles);
    free(text);
    return 0;
}
