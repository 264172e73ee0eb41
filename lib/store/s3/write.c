/* The operations that write: PUT, uploads in parts, and copies, as the bucket wants them. */
#include "base/alloc.h"
#include "base/cancel.h"
#include "base/checksum.h"
#include "base/parallel.h"
#include "net/aws/errors.h"
#include "net/aws/sigv4.h"
#include "store/headers.h"
#include "store/s3/s3.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct {
    rec_remote remote;
    atomic_bool sends_crc32c;
    /* What the server has shown of itself. */
    atomic_bool promises_crc32c, checks_crc32c, refuses_conditions, demands_conditions;
    atomic_bool judges_each_part, has_tested_on_note;
    atomic_uint conditional_puts;
} s3_backend;

rec_backend *rec_s3_add_write_state(const rec_remote *remote, bool sends_crc32c)
{
    s3_backend *s3 = rec_alloc(1, sizeof *s3);
    s3->remote = *remote;
    s3->sends_crc32c = sends_crc32c && !remote->needs_equal_parts;
    s3->demands_conditions = remote->backend.traits.creates_only;
    s3->checks_crc32c = remote->is_original && s3->sends_crc32c;
    return &s3->remote.backend;
}

/* Those of --header that suit this object. */
static void add_given_headers(rec_call *call, const rec_object_write *write)
{
    const rec_strings *given = &write->remote->options->headers;
    for (size_t i = 0; i < given->count; i++)
        if (!rec_starts_with(given->items[i], "if-none-match:") &&
            !(write->is_transient && rec_header_is_for_data_alone(given->items[i])))
            rec_strings_add(&call->headers, given->items[i]);
}

/* The same, with its content type and its write id. */
static void add_metadata(rec_call *call, const rec_object_write *write)
{
    const char *type = rec_ends_with(write->name, ".json") ? "json" : "octet-stream";
    add_given_headers(call, write);
    if (!rec_header_get(&call->headers, "content-type"))
        rec_header_add(&call->headers, "content-type", "application/%s", type);
    rec_header_add(&call->headers, "x-amz-meta-write-id", "%s", write->write_id.text);
}

/* Removes every header that starts so. */
static void drop_header(rec_call *call, const char *start)
{
    rec_strings kept = {0};
    for (size_t i = 0; i < call->headers.count; i++)
        if (!rec_starts_with(call->headers.items[i], start))
            rec_strings_add(&kept, call->headers.items[i]);
    rec_strings_free(&call->headers);
    call->headers = kept;
}

static void add_policy_headers(rec_call *call, const s3_backend *s3)
{
    const rec_strings *given = &s3->remote.options->headers;
    for (size_t i = 0; i < given->count; i++)
        if (rec_starts_with(given->items[i], "x-amz-") &&
            !rec_header_is_for_data_alone(given->items[i]))
            rec_strings_add(&call->headers, given->items[i]);
}

/*
 * AWS judges a part, and Complete, by the headers that began the upload, and refuses them a second
 * time. MinIO holds each request to the policy on its own.
 */
static rec_status send_request(rec_call *call, s3_backend *s3, rec_error *err)
{
    const rec_strings *given = &s3->remote.options->headers;
    bool continues_upload = rec_aws_names_upload(call);
    for (size_t i = 0; i < given->count; i++)
        if (rec_starts_with(given->items[i], "x-amz-"))
            continues_upload &= !rec_strings_contain(&call->headers, given->items[i]);
    if (!continues_upload || given->count == 0 || s3->remote.is_original)
        return rec_call_run(call, err);
    rec_error refusal = {0};
    if (!s3->judges_each_part && rec_call_run(call, &refusal) != REC_DENIED)
        return rec_error_copy(err, &refusal);
    size_t count = call->headers.count;
    add_policy_headers(call, s3);
    if (refusal.status == REC_DENIED && count == call->headers.count)
        return rec_error_copy(err, &refusal);
    REC_TRY(rec_call_run(call, err));
    s3->judges_each_part = true;
    return REC_OK;
}

/* Repeats a PUT of data until its reply is a receipt for these very bytes. */
static rec_status send_data(rec_call *call, s3_backend *s3, uint32_t crc32c, bool *is_confirmed,
                            rec_error *err)
{
    for (;;) {
        REC_TRY(send_request(call, s3, err));
        uint32_t echo;
        *is_confirmed =
            rec_parse_crc32c(rec_reply_header(&call->reply, "x-amz-checksum-crc32c"), &echo);
        if (!rec_reply_header(&call->reply, "etag"))
            rec_call_reject(call, "the reply has no ETag, so it is not the service's");
        else if (*is_confirmed && echo != crc32c)
            rec_call_reject(call, "the server received bytes with another CRC-32C");
        else
            break;
        REC_TRY(rec_call_recover(call, err));
    }
    if (*is_confirmed && s3->sends_crc32c)
        s3->checks_crc32c = true;
    return REC_OK;
}

static rec_status send_commit(rec_call *call, rec_object_write *write, rec_error *err)
{
    if (call->expects)
        return send_request(call, (s3_backend *)write->remote, err);
    write->stored_crc32c = write->crc32c;
    return send_data(call, (s3_backend *)write->remote, write->crc32c, &write->has_stored_crc32c,
                     err);
}

/* Some lookalikes have no conditions at all, and some none on a copy. */
static rec_status create(rec_call *call, rec_object_write *write, rec_error *err)
{
    s3_backend *s3 = (s3_backend *)write->remote;
    rec_header_add(&call->headers, "if-none-match", "*");
    rec_error failure = {0};
    if (send_commit(call, write, &failure) == REC_OK || call->reply.status != 501 ||
        s3->remote.is_original || s3->demands_conditions)
        return rec_error_copy(err, &failure);
    drop_header(call, "if-none-match:");
    REC_TRY(send_commit(call, write, err));
    if (!rec_header_get(&call->headers, "x-amz-copy-source") &&
        !atomic_exchange(&s3->refuses_conditions, true))
        rec_log(s3->remote.options->observer, REC_LOG_WARNING,
                "the server has no conditional writes, so two writers can overwrite each other");
    return REC_OK;
}

/* A bucket's policy may refuse every write that has no condition, also to a name that is free. */
static rec_status replace(rec_call *call, rec_object_write *write, rec_error *err)
{
    rec_error refusal = {0}, failure = {0};
    if (send_commit(call, write, &refusal) != REC_DENIED)
        return rec_error_copy(err, &refusal);
    rec_header_add(&call->headers, "if-none-match", "*");
    rec_status status = send_commit(call, write, &failure);
    if (status != REC_OK && status != REC_CHANGED)
        return rec_error_copy(err, &refusal);
    if (status == REC_OK)
        ((s3_backend *)write->remote)->demands_conditions = true;
    return rec_error_copy(err, &failure);
}

/* Runs the request that makes the object appear, on condition that none is there if need be. */
static rec_status send_creation(rec_call *call, rec_object_write *write, rec_error *err)
{
    const s3_backend *s3 = (const s3_backend *)write->remote;
    call->lingers = true;
    if (s3->refuses_conditions)
        return send_commit(call, write, err);
    return write->replace && !s3->demands_conditions ? replace(call, write, err)
                                                     : create(call, write, err);
}

#define COPY_PART_BYTES (512 * REC_MIB)
#define COPIES_AT_ONCE 8
#define SMALL_UPLOAD_BYTES (16 * REC_MIB)
#define PUTS_BEFORE_TESTING 16

static rec_call call_for(const rec_object_write *write, const char *operation, const char *method)
{
    rec_call call = rec_s3_call(write->remote, operation, method, write->name);
    call.target = write->path;
    if (write->handle)
        rec_query_add(&call.query, "uploadId", write->handle);
    return call;
}

static void attach_data(rec_call *call, rec_view bytes, bool with_crc32c, uint32_t crc32c)
{
    call->body = bytes;
    if (with_crc32c)
        rec_header_add(&call->headers, "x-amz-checksum-crc32c", "%s", rec_crc32c_text(crc32c).text);
}

/* Whether a lookalike has refused the form of a request that declares a CRC-32C, not its bytes. */
static bool refuses_crc32c(const rec_call *call, const s3_backend *s3)
{
    const char *code = call->decision.code;
    return !s3->remote.is_original &&
           (rec_header_get(&call->headers, "x-amz-checksum-crc32c") ||
            rec_header_get(&call->headers, "x-amz-checksum-algorithm")) &&
           (strcmp(code, "InvalidRequest") == 0 || strcmp(code, "InvalidArgument") == 0 ||
            strcmp(code, "NotImplemented") == 0);
}

/* R2 behaves so, under whatever name it is reached, and equal parts do no harm elsewhere. */
static void do_without_crc32c(s3_backend *s3)
{
    s3->remote.needs_equal_parts = true;
    s3->promises_crc32c = s3->checks_crc32c = false;
    if (atomic_exchange(&s3->sends_crc32c, false))
        rec_log(s3->remote.options->observer, REC_LOG_DETAIL,
                "the server refuses CRC-32C, or two checksums at once; sending MD5 alone");
}

/* MD5 costs more than all the rest of an upload, so it is only for servers that may need it. */
static rec_status attach_md5(rec_call *call, uint32_t crc32c, rec_error *err)
{
    rec_buf md5 = {0};
    if (rec_buf_add_md5(&md5, call->body))
        rec_header_add(&call->headers, "content-md5", "%s", rec_buf_text(&md5));
    rec_buf_free(&md5);
    /* Or bytes that changed while they waited would get a fresh checksum. */
    if (rec_crc32c(0, call->body.data, call->body.size) == crc32c)
        return REC_OK;
    rec_error_set(err, REC_UNSTABLE, "the bytes of \"%s\" changed in this machine's memory",
                  call->name);
    return rec_hint(err, "test this machine's memory, and run the job on another");
}

/* A set writes a note before its shards. Loose files have none, and are counted. */
static bool is_time_to_test(const rec_object_write *write, s3_backend *s3)
{
    if (s3->remote.is_original || s3->remote.honours_put_conditions)
        return false;
    if (write->replace)
        return write->is_note && !atomic_exchange(&s3->has_tested_on_note, true);
    return ++s3->conditional_puts == PUTS_BEFORE_TESTING;
}

/*
 * Sends a PUT that has just succeeded once more. A refusal shows that the server honours the
 * condition, which saves a HEAD for each further object; otherwise the same bytes are stored again.
 */
static void test_condition(rec_call *call, s3_backend *s3)
{
    rec_error ignored = {0};
    if (!rec_header_get(&call->headers, "if-none-match"))
        rec_header_add(&call->headers, "if-none-match", "*");
    if (rec_call_attempt(call, &ignored) == REC_OK && call->decision.status == REC_CHANGED)
        s3->remote.honours_put_conditions = true;
}

static rec_status put(rec_object_write *write, rec_view bytes, bool with_crc32c, bool *is_refused,
                      rec_error *err)
{
    s3_backend *s3 = (s3_backend *)write->remote;
    rec_call call = call_for(write, "upload", "PUT");
    add_metadata(&call, write);
    attach_data(&call, bytes, with_crc32c, write->crc32c);
    rec_status status =
        with_crc32c && s3->checks_crc32c ? REC_OK : attach_md5(&call, write->crc32c, err);
    if (status == REC_OK)
        status = send_creation(&call, write, err);
    *is_refused = status != REC_OK && refuses_crc32c(&call, s3);
    if (status == REC_OK && is_time_to_test(write, s3))
        test_condition(&call, s3);
    rec_call_free(&call);
    return status;
}

rec_status rec_s3_put(rec_object_write *write, rec_view bytes, rec_error *err)
{
    s3_backend *s3 = (s3_backend *)write->remote;
    rec_error failure = {0};
    bool is_refused;
    if (put(write, bytes, s3->sends_crc32c, &is_refused, &failure) == REC_OK || !is_refused)
        return rec_error_copy(err, &failure);
    REC_TRY(put(write, bytes, false, &is_refused, err));
    do_without_crc32c(s3);
    return REC_OK;
}

static rec_status note_upload(const rec_object_write *write, rec_error *err)
{
    /* The size is known at the start only of an object that has one part, or is copied. */
    bool is_small = write->size > 0 && write->size <= SMALL_UPLOAD_BYTES;
    rec_upload upload = {write->path, write->handle};
    return write->uploads ? write->uploads->note(write->uploads, &upload, is_small, err) : REC_OK;
}

static rec_status send_begin(rec_call *call, rec_object_write *write, rec_error *err)
{
    s3_backend *s3 = (s3_backend *)write->remote;
    rec_error failure = {0};
    if (rec_call_run(call, &failure) == REC_OK || !refuses_crc32c(call, s3))
        return rec_error_copy(err, &failure);
    drop_header(call, "x-amz-checksum-");
    write->declares_crc32c = false;
    REC_TRY(rec_call_run(call, err));
    do_without_crc32c(s3);
    return REC_OK;
}

static rec_status begin(rec_object_write *write, bool declares_crc32c, rec_error *err)
{
    REC_TRY(note_upload(write, err));
    rec_call call = call_for(write, "start the upload of", "POST");
    call.expects = "InitiateMultipartUploadResult";
    call.lingers = true;
    rec_query_add(&call.query, "uploads", "");
    add_metadata(&call, write);
    write->declares_crc32c = declares_crc32c;
    if (declares_crc32c) {
        rec_header_add(&call.headers, "x-amz-checksum-algorithm", "CRC32C");
        rec_header_add(&call.headers, "x-amz-checksum-type", "FULL_OBJECT");
    }
    rec_status status = send_begin(&call, write, err);
    const char *id = rec_xml_text(call.xml, "UploadId");
    if (write->declares_crc32c && rec_reply_header(&call.reply, "x-amz-checksum-algorithm"))
        ((s3_backend *)write->remote)->promises_crc32c = true;
    if (status == REC_OK && id)
        write->handle = rec_strdup(id);
    else if (status == REC_OK)
        status =
            rec_fail(err, REC_IO, "the server gave no id to the upload of \"%s\"", write->name);
    rec_call_free(&call);
    return status == REC_OK ? note_upload(write, err) : status;
}

rec_status rec_s3_begin(rec_object_write *write, rec_error *err)
{
    return begin(write, ((s3_backend *)write->remote)->sends_crc32c, err);
}

static rec_call call_for_part(const rec_object_write *write, const char *verb, size_t number,
                              rec_short_text *operation)
{
    rec_short_text digits;
    snprintf(digits.text, sizeof digits.text, "%zu", number);
    snprintf(operation->text, sizeof operation->text, "%s part %zu of", verb, number);
    rec_call call = call_for(write, operation->text, "PUT");
    rec_query_add(&call.query, "partNumber", digits.text);
    return call;
}

static rec_status send_with_md5(rec_call *call, s3_backend *s3, uint32_t crc32c, rec_error *err)
{
    bool is_confirmed;
    rec_error failure = {0};
    REC_TRY(attach_md5(call, crc32c, err));
    if (send_data(call, s3, crc32c, &is_confirmed, &failure) == REC_OK || !refuses_crc32c(call, s3))
        return rec_error_copy(err, &failure);
    /* The upload has declared a CRC-32C. A server that minds a second checksum reads that one. */
    drop_header(call, "content-md5:");
    REC_TRY(send_data(call, s3, crc32c, &is_confirmed, err));
    do_without_crc32c(s3);
    return REC_OK;
}

rec_status rec_s3_send_part(const rec_object_write *write, rec_part *part, rec_error *err)
{
    s3_backend *s3 = (s3_backend *)write->remote;
    rec_short_text operation;
    rec_call call = call_for_part(write, "upload", part->number, &operation);
    attach_data(&call, part->bytes, write->declares_crc32c, part->receipt.crc32c);
    /* Unlike a whole object, a part can be sent again unseen, so a promise will do at first. */
    bool is_confirmed = false;
    rec_status status = REC_OK;
    if (write->declares_crc32c && (s3->checks_crc32c || s3->promises_crc32c))
        status = send_data(&call, s3, part->receipt.crc32c, &is_confirmed, err);
    if (status == REC_OK && !is_confirmed) {
        s3->promises_crc32c = false;
        status = send_with_md5(&call, s3, part->receipt.crc32c, err);
    }
    if (status == REC_OK)
        part->receipt.etag = rec_strdup(rec_reply_header(&call.reply, "etag"));
    rec_call_free(&call);
    return status;
}

static void list_parts(const rec_object_write *write, rec_buf *xml)
{
    rec_buf_add_text(xml,
                     "<CompleteMultipartUpload xmlns=\"http://s3.amazonaws.com/doc/2006-03-01/\">");
    for (size_t i = 0; i < write->part_count; i++) {
        const rec_receipt *receipt = &write->receipts[i];
        rec_buf_printf(xml, "<Part><PartNumber>%zu</PartNumber>", i + 1);
        rec_buf_add_xml_element(xml, "ETag", receipt->etag);
        if (write->declares_crc32c)
            rec_buf_add_xml_element(xml, "ChecksumCRC32C", rec_crc32c_text(receipt->crc32c).text);
        rec_buf_add_text(xml, "</Part>");
    }
    rec_buf_add_text(xml, "</CompleteMultipartUpload>");
}

static void note_stored_crc32c(rec_object_write *write, const rec_call *call)
{
    const char *text = rec_either(rec_xml_text(call->xml, "ChecksumCRC32C"),
                                  rec_reply_header(&call->reply, "x-amz-checksum-crc32c"));
    write->has_stored_crc32c = rec_parse_crc32c(text, &write->stored_crc32c);
}

rec_status rec_s3_complete(rec_object_write *write, rec_view tail, rec_error *err)
{
    (void)tail;
    rec_buf xml = {0};
    list_parts(write, &xml);
    rec_call call = call_for(write, "complete the upload of", "POST");
    call.expects = "CompleteMultipartUploadResult";
    call.body = rec_buf_view(&xml);
    call.server_bytes = write->size;
    rec_header_add(&call.headers, "content-type", "application/xml");
    if (write->declares_crc32c) {
        rec_header_add(&call.headers, "x-amz-checksum-crc32c", "%s",
                       rec_crc32c_text(write->crc32c).text);
        rec_header_add(&call.headers, "x-amz-checksum-type", "FULL_OBJECT");
        rec_header_add(&call.headers, "x-amz-mp-object-size", "%" PRIu64, write->size);
    }
    rec_status status = send_creation(&call, write, err);
    if (status == REC_OK)
        note_stored_crc32c(write, &call);
    rec_call_free(&call);
    rec_buf_free(&xml);
    return status;
}

rec_status rec_s3_abort(const rec_object_write *write, rec_error *err)
{
    rec_call call = call_for(write, "abort the upload of", "DELETE");
    call.name = write->path;
    call.tidies = true;
    return rec_call_run_removal(&call, err);
}

typedef struct {
    rec_object_write write;
    const char *from, *version;
    uint64_t part_bytes;
} copy_job;

static void add_source(rec_call *call, const copy_job *job)
{
    rec_buf source = {0};
    rec_buf_add_url_encoded(&source, job->from + strlen("s3:/"), true);
    rec_header_add(&call->headers, "x-amz-copy-source", "%s", rec_buf_text(&source));
    if (*job->version == '"')
        rec_header_add(&call->headers, "x-amz-copy-source-if-match", "%s", job->version);
    rec_buf_free(&source);
}

static rec_status copy_part(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    const copy_job *job = context;
    const rec_object_write *write = &job->write;
    uint64_t first = item * job->part_bytes, end = REC_MIN(first + job->part_bytes, write->size);
    rec_short_text operation;
    rec_call call = call_for_part(write, "copy", item + 1, &operation);
    call.expects = "CopyPartResult";
    call.server_bytes = job->part_bytes;
    add_source(&call, job);
    rec_header_add(&call.headers, "x-amz-copy-source-range", "bytes=%" PRIu64 "-%" PRIu64, first,
                   end - 1);
    rec_status status = send_request(&call, (s3_backend *)write->remote, err);
    rec_receipt *receipt = &write->receipts[item];
    receipt->etag = rec_strdup(rec_either(rec_xml_text(call.xml, "ETag"), ""));
    /* If it is missing though it was declared, the server refuses to complete. */
    rec_parse_crc32c(rec_xml_text(call.xml, "ChecksumCRC32C"), &receipt->crc32c);
    rec_call_free(&call);
    return status;
}

static rec_status copy_in_parts(copy_job *job, rec_error *err)
{
    rec_object_write *write = &job->write;
    const s3_backend *s3 = (const s3_backend *)write->remote;
    /* MinIO refuses to copy parts into an upload that declares a checksum. */
    rec_status status = begin(write, s3->remote.is_original && s3->sends_crc32c, err);
    job->part_bytes = REC_MAX(REC_MIN(COPY_PART_BYTES, s3->remote.max_single_copy_bytes),
                              write->size / REC_S3_MAX_PARTS + 1);
    write->part_count = (write->size - 1) / job->part_bytes + 1;
    write->receipts = rec_alloc(write->part_count, sizeof *write->receipts);
    unsigned extra = rec_remote_borrow(write->remote, COPIES_AT_ONCE - 1);
    if (status == REC_OK)
        status = rec_parallel_for(write->part_count, 1 + extra, copy_part, job, err);
    rec_remote_give_back(write->remote, extra);
    if (status == REC_OK)
        status = rec_s3_complete(write, (rec_view){0}, err);
    if (status != REC_OK && write->handle) {
        rec_cleanup_begin();
        rec_s3_abort(write, err);
        rec_cleanup_end();
    }
    rec_object_write_reset(write);
    return status;
}

static rec_status copy_whole(copy_job *job, rec_error *err)
{
    rec_object_write *write = &job->write;
    rec_call call = call_for(write, "copy on the server to", "PUT");
    call.expects = "CopyObjectResult";
    call.server_bytes = write->size;
    add_source(&call, job);
    /* The metadata is the source's: asked to replace that, MinIO drops the checksum with it. */
    add_given_headers(&call, write);
    if (((const s3_backend *)write->remote)->sends_crc32c)
        rec_header_add(&call.headers, "x-amz-checksum-algorithm", "CRC32C");
    rec_status status = send_creation(&call, write, err);
    /* A lookalike may only repeat its source's checksum, which can be one of checksums. */
    if (status == REC_OK && write->remote->is_original)
        note_stored_crc32c(write, &call);
    rec_call_free(&call);
    return status;
}

rec_status rec_s3_copy(rec_object_write *write, const char *from, const char *version,
                       rec_error *err)
{
    copy_job job = {.write = *write, .from = from, .version = version};
    REC_TRY(write->size > write->remote->max_single_copy_bytes ? copy_in_parts(&job, err)
                                                               : copy_whole(&job, err));
    write->has_stored_crc32c = job.write.has_stored_crc32c;
    write->stored_crc32c = job.write.stored_crc32c;
    return REC_OK;
}
