/*
 * A staged object: it is filled, its bytes wait somewhere, and publishing gives them their name.
 * A token lets another process take it over in between.
 */
#include "base/alloc.h"
#include "base/checksum.h"
#include "store/headers.h"
#include "store/http/parts.h"
#include "store/md5.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* Where the bytes wait, and so what publishing is. */
typedef enum {
    IN_MEMORY,    /* one PUT */
    IN_UPLOAD,    /* completing the upload, which is open on the final key */
    IN_TEMPORARY, /* a copy of an object in the staging directory */
    IN_COPY,      /* the same, but a copy that has kept the write id of its source */
} waiting_place;

typedef struct {
    rec_staged staged;
    waiting_place place;
    char *path, *staging;
    bool provisional;
    bool is_side_file; /* or scratch */
    bool is_relay;     /* of a temporary object, so it goes straight to its final name */
    rec_upload_log *uploads;
    size_t hold_bytes;
    rec_object_write write; /* its path is NULL while the bytes are all in memory */
    rec_parts parts;
    bool may_have_temporary;
    rec_file_info confirmed; /* of the temporary object; its version is "" until then */
} staged_object;

rec_parts *rec_staged_parts(rec_staged *staged)
{
    return &((staged_object *)staged)->parts;
}

static bool is_temporary(const staged_object *self)
{
    return self->place == IN_TEMPORARY || self->place == IN_COPY;
}

/* Settles where the bytes wait, and so the path of the write. */
static void set_place(staged_object *self, waiting_place place)
{
    self->place = place;
    if (place == IN_UPLOAD) {
        self->write.path = rec_strdup(self->path);
        self->write.uploads = self->uploads;
    } else if (place != IN_MEMORY) {
        self->write.path = rec_format("%s/.rec-%s.tmp", self->staging, self->write.write_id.text);
        self->write.replace = self->write.is_transient = true;
    }
}

/* The memory of the run's own streams is free during a commit, but it may have had few of them. */
#define RELAYS_AT_ONCE 2
#define WAIT_MS 5

static rec_status fill(const staged_object *self, rec_staged *twin, rec_error *err)
{
    rec_source *source;
    rec_view bytes;
    rec_status status = rec_store_open(self->staged.store, self->write.path, NULL, &source, err);
    while (status == REC_OK && (status = rec_source_next(source, &bytes, err)) == REC_OK &&
           bytes.size > 0)
        status = rec_sink_write(&twin->sink, bytes, err);
    rec_source_free(source);
    REC_TRY(status);
    if (twin->size != self->staged.size || twin->crc32c != self->staged.crc32c)
        return rec_staged_fail_changed(self->path, err);
    return rec_sink_finish(&twin->sink, err);
}

/*
 * Publishes a temporary object by reading it and uploading it again, where the server will not copy
 * it. AWS copies nothing into a bucket whose policy demands If-None-Match. By then the old data may
 * be gone, so this way needs only the requests that staging has shown to work.
 */
static rec_status relay(const staged_object *self, const char *path, bool replace, rec_error *err)
{
    const rec_store_traits *traits = &self->write.remote->backend.traits;
    rec_write_options options = {.path = path,
                                 .expected_bytes = self->staged.size,
                                 .memory_bytes = rec_least_sink_bytes(traits, self->staged.size),
                                 .hold_bytes = SIZE_MAX,
                                 .uploads = self->uploads};
    rec_staged *staged;
    REC_TRY(rec_staged_create(self->staged.store, &options, &staged, err));
    staged_object *twin = (staged_object *)staged;
    twin->is_relay = true;
    twin->write.write_id = self->write.write_id;
    twin->write.replace = replace;
    rec_status status = fill(self, staged, err);
    if (status == REC_OK)
        status = rec_staged_publish(staged, path, replace, err);
    rec_staged_free(staged);
    return status;
}

static rec_status relay_in_turn(const staged_object *self, const char *path, bool replace,
                                rec_error *err)
{
    rec_remote *remote = self->write.remote;
    while (++remote->relays > RELAYS_AT_ONCE) {
        remote->relays--;
        REC_TRY(rec_sleep_ms(WAIT_MS, err));
    }
    rec_status status = relay(self, path, replace, err);
    remote->relays--;
    return status;
}

/* Compares the checksum of a finished write with the server's, and logs what was compared. */
static rec_status check_stored_sum(const rec_object_write *write, rec_error *err)
{
    rec_observer *observer = write->remote->options->observer;
    if (!write->has_stored_crc32c) {
        rec_log(observer, REC_LOG_DETAIL,
                "stored \"%s\": the server reports no CRC-32C of the whole; each part was uploaded "
                "with its MD5, or a CRC-32C that the server confirmed",
                write->path);
    } else if (write->stored_crc32c == write->crc32c) {
        rec_log(observer, REC_LOG_DETAIL, "stored \"%s\": CRC-32C %08x matches the server's",
                write->path, write->crc32c);
    } else {
        rec_error_set(err, REC_IO,
                      "could not store \"%s\" intact: its CRC-32C is %08x, but the server has %08x",
                      write->name, write->crc32c, write->stored_crc32c);
        return rec_hint(err, "suspect a proxy, the server or this machine's memory, and try again");
    }
    return REC_OK;
}

static bool has_our_bytes(const staged_object *self, const rec_file_info *info)
{
    return info->size == self->staged.size &&
           (!info->has_crc32c || info->crc32c == self->staged.crc32c);
}

static bool has_our_id(const staged_object *self, const rec_object *object)
{
    return strcmp(object->write_id.text, self->write.write_id.text) == 0;
}

static bool is_ours(const staged_object *self, const rec_object *object)
{
    return has_our_bytes(self, &object->info) &&
           (has_our_id(self, object) || (self->place == IN_COPY && object->info.has_crc32c));
}

static rec_status confirm_object(rec_staged *staged, rec_error *err)
{
    staged_object *self = (staged_object *)staged;
    rec_remote *remote = self->write.remote;
    rec_object object = {0};
    rec_error failure = {0};
    rec_status status = remote->protocol->stat(remote, self->write.path, &object, &failure);
    if (status != REC_OK && status != REC_NOT_FOUND)
        return rec_error_copy(err, &failure);
    if (status == REC_NOT_FOUND || !has_our_bytes(self, &object.info) ||
        !(self->place == IN_COPY ? object.info.has_crc32c : has_our_id(self, &object)))
        return rec_staged_fail_changed(self->path, err);
    self->confirmed = object.info;
    return REC_OK;
}

/*
 * An older object may have a copy's size and CRC. So while the temporary is there, which is until
 * the copy is published, the object must share its MD5, or the write id that a copy inherits.
 */
static rec_status match_temporary(const staged_object *self, const rec_object *object,
                                  rec_error *err)
{
    rec_remote *remote = self->write.remote;
    rec_object temporary = {0};
    rec_error failure = {0};
    rec_status status = remote->protocol->stat(remote, self->write.path, &temporary, &failure);
    if (status != REC_OK)
        return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
    const char *id = object->write_id.text;
    bool same = rec_md5_equal(&object->info.md5, &temporary.info.md5) ||
                (*id && strcmp(id, temporary.write_id.text) == 0);
    return same ? REC_OK : REC_EXISTS;
}

/* REC_OK if the object at `path` is ours, REC_EXISTS if it is another's, or why it is neither. */
static rec_status identify(staged_object *self, const char *path, rec_error *err)
{
    rec_remote *remote = self->write.remote;
    rec_object object = {0};
    REC_TRY(remote->protocol->stat(remote, path, &object, err));
    if (!is_ours(self, &object))
        return REC_EXISTS;
    if (!has_our_id(self, &object))
        REC_TRY(match_temporary(self, &object, err));
    self->write.has_stored_crc32c = object.info.has_crc32c;
    self->write.stored_crc32c = object.info.crc32c;
    return REC_OK;
}

static rec_status is_object_published(rec_staged *staged, const char *path, bool *published,
                                      rec_error *err)
{
    rec_error failure = {0};
    rec_status status = identify((staged_object *)staged, path, &failure);
    *published = status == REC_OK;
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status fail_exists(const char *path, bool is_certain, rec_error *err)
{
    if (is_certain) {
        rec_error_set(err, REC_EXISTS, "\"%s\" already exists", path);
        return rec_hint(err, "give --overwrite to replace it");
    }
    rec_error_set(err, REC_EXISTS,
                  "\"%s\" already exists; these credentials cannot read it, to tell whether it is "
                  "this very write after a lost reply",
                  path);
    return rec_hint(err, "replacing it takes --overwrite, and on GCS the right to read and delete");
}

static rec_status fail_creates_only(const char *path, rec_error *err)
{
    rec_error_set(err, REC_EXISTS,
                  "could not replace \"%s\": the bucket lets objects only be created", path);
    return rec_hint(err, "delete it first; a dataset is deleted safely if you pass --header "
                         "'If-None-Match: *'");
}

static rec_status send_commit(staged_object *self, rec_object_write *final, rec_error *err)
{
    const rec_protocol *protocol = final->remote->protocol;
    rec_view rest = rec_buf_view(&self->parts.filling);
    if (is_temporary(self))
        return protocol->copy(final, self->write.path, self->confirmed.version, err);
    if (self->place == IN_MEMORY && rest.size == final->size)
        return protocol->put(final, rest, err);
    if (!self->write.handle)
        return rec_fail(err, REC_NOT_FOUND,
                        "the data of \"%s\" was only in its writer's memory, and is gone",
                        final->path);
    if (strcmp(final->path, self->write.path) != 0)
        return rec_fail(err, REC_UNSUPPORTED, "cannot publish the upload of \"%s\" as \"%s\"",
                        self->write.path, final->path);
    final->handle = self->write.handle;
    final->receipts = self->write.receipts;
    final->part_count = self->write.part_count;
    final->declares_crc32c = self->write.declares_crc32c;
    return protocol->complete(final, rest, err);
}

/* A commit that failed may have succeeded on an earlier attempt, or in another process. */
static rec_status settle_failure(staged_object *self, rec_object_write *final,
                                 const rec_error *failure, rec_error *err)
{
    rec_error ignored = {0};
    if (failure->status == REC_CANCELLED || failure->status == REC_DENIED)
        return rec_error_copy(err, failure);
    rec_status found = identify(self, final->path, &ignored);
    if (found == REC_OK) {
        final->has_stored_crc32c = self->write.has_stored_crc32c;
        final->stored_crc32c = self->write.stored_crc32c;
        return REC_OK;
    }
    bool is_taken = failure->status == REC_CHANGED && (found == REC_EXISTS || found == REC_DENIED);
    if (is_taken && !final->replace)
        return fail_exists(final->path, found == REC_EXISTS, err);
    if (is_taken && !is_temporary(self))
        return fail_creates_only(final->path, err);
    rec_error_copy(err, failure);
    if (found != REC_EXISTS && found != REC_NOT_FOUND)
        rec_error_prefix(err, "it is not known whether the object was published");
    return failure->status;
}

static rec_status remove_damaged(const rec_object_write *final, rec_error *err)
{
    if (final->remote->protocol->remove(final->remote, final->path, true, err) != REC_OK)
        rec_error_prefix(err, "a damaged object is left");
    return err->status;
}

/* On AWS a deletion outranks an upload that began before it, though completing that gives 200. */
static rec_status look_for_result(const staged_object *self, rec_object_write *final,
                                  rec_error *err)
{
    rec_object object = {0};
    rec_error failure = {0};
    rec_status status =
        final->remote->protocol->stat(final->remote, final->path, &object, &failure);
    if (status == REC_DENIED)
        return REC_OK;
    if (status != REC_OK && status != REC_NOT_FOUND) {
        rec_error_copy(err, &failure);
        return rec_error_prefix(err, "it is not known whether the object was published");
    }
    if (status == REC_NOT_FOUND || !(has_our_id(self, &object) || self->place == IN_COPY)) {
        rec_error_set(err, REC_IO, "the server accepted \"%s\", but %s", final->path,
                      status == REC_OK ? "another object is there" : "no object is there");
        return rec_hint(err, "another program has deleted or replaced it; write it again");
    }
    if (object.info.size != final->size) {
        rec_error_set(err, REC_IO, "the server stored %" PRIu64 " bytes of \"%s\", not %" PRIu64,
                      object.info.size, final->path, final->size);
        return remove_damaged(final, err);
    }
    if (!final->has_stored_crc32c) {
        final->has_stored_crc32c = object.info.has_crc32c;
        final->stored_crc32c = object.info.crc32c;
    }
    return REC_OK;
}

/* The commit of one object. Its reply can be lost, so in doubt the object's write id decides. */
static rec_status commit(staged_object *self, rec_object_write *final, rec_error *err)
{
    rec_remote *remote = final->remote;
    rec_error failure = {0};
    /* Some lookalikes ignore the condition. A user who may not look can still write. */
    bool is_put = self->place == IN_MEMORY;
    if (!final->replace && !remote->is_original && !(is_put && remote->honours_put_conditions)) {
        rec_status found = identify(self, final->path, &failure);
        if (found == REC_EXISTS)
            return fail_exists(final->path, true, err);
        if (found != REC_NOT_FOUND && found != REC_DENIED)
            return rec_error_copy(err, &failure);
        rec_error_clear(&failure);
    }
    if (send_commit(self, final, &failure) != REC_OK)
        REC_TRY(settle_failure(self, final, &failure, err));
    else if (!is_put && remote->protocol->may_drop_commits)
        REC_TRY(look_for_result(self, final, err));
    return check_stored_sum(final, err) == REC_OK ? REC_OK : remove_damaged(final, err);
}

static rec_status copy_or_relay(staged_object *self, rec_object_write *final, rec_error *err)
{
    rec_remote *remote = final->remote;
    if (remote->refuses_copies)
        return relay_in_turn(self, final->path, final->replace, err);
    rec_error failure = {0};
    rec_status status = commit(self, final, &failure);
    if (status == REC_OK || status == REC_EXISTS || status == REC_CANCELLED)
        return rec_error_copy(err, &failure);
    rec_log(remote->options->observer, REC_LOG_DETAIL, "%s; sending it through this machine",
            failure.message);
    rec_error second = {0};
    if (relay_in_turn(self, final->path, final->replace, &second) != REC_OK) {
        rec_error_copy(err, &second);
        return rec_error_prefix(err, "%s; and through this machine", failure.message);
    }
    if (status == REC_DENIED)
        remote->refuses_copies = true;
    return REC_OK;
}

/* A side file is all in memory, so where nothing can be replaced it is deleted and sent again. */
static rec_status put_side_file(staged_object *self, rec_object_write *final, rec_error *err)
{
    rec_error failure = {0};
    if (commit(self, final, &failure) != REC_EXISTS || !final->replace)
        return rec_error_copy(err, &failure);
    REC_TRY(final->remote->protocol->remove(final->remote, final->path, false, err));
    return commit(self, final, err);
}

static rec_status publish_object(rec_staged *staged, const char *path, bool replace, rec_error *err)
{
    staged_object *self = (staged_object *)staged;
    REC_TRY(rec_remote_need_key(path, REC_USAGE, err));
    rec_object_write final = {.remote = self->write.remote,
                              .name = path,
                              .path = rec_strdup(path),
                              .write_id = self->write.write_id,
                              .replace = replace,
                              .is_note = self->write.is_note,
                              .is_transient = self->is_side_file,
                              .uploads = self->uploads,
                              .size = staged->size,
                              .crc32c = staged->crc32c};
    rec_status status;
    if (is_temporary(self))
        status = copy_or_relay(self, &final, err);
    else if (self->is_side_file && self->place == IN_MEMORY)
        status = put_side_file(self, &final, err);
    else
        status = commit(self, &final, err);
    free(final.path);
    if (status == REC_OK)
        rec_parts_release(&self->parts);
    return status;
}

/*
 * A staged object as JSON: "id" is the write id, "in" where the bytes wait, and for an S3 upload
 * "upload" and "parts" are what completing it takes. No path comes from a token.
 *
 * Its version is that of the journal or plan that holds it, and covers the temporary object's name
 * and the write id in an object's metadata too.
 */
#define WRITE_ID_DIGITS 32

static const char *const places[] = {
    [IN_MEMORY] = "memory",
    [IN_UPLOAD] = "upload",
    [IN_TEMPORARY] = "temporary",
    [IN_COPY] = "copy",
};

static void save_token(const rec_staged *staged, json_object *token)
{
    const staged_object *self = (const staged_object *)staged;
    const rec_object_write *write = &self->write;
    /* This keeps the URL of a session, which is a secret, out of the token. */
    waiting_place place = staged->held ? IN_MEMORY : self->place;
    rec_json_set_text(token, "id", write->write_id.text);
    rec_json_set_text(token, "in", places[place]);
    if (place != IN_UPLOAD)
        return;
    rec_json_set_text(token, "upload", write->handle);
    json_object *parts = rec_json_set(token, "parts", rec_json_array());
    for (size_t i = 0; i < write->part_count; i++) {
        json_object *part = rec_json_push(parts, rec_json_object());
        rec_json_set_text(part, "etag", write->receipts[i].etag);
        if (write->declares_crc32c)
            rec_json_set_count(part, "crc32c", write->receipts[i].crc32c);
    }
}

static bool cannot_read(const staged_object *self)
{
    rec_remote *remote = self->write.remote;
    rec_object object = {0};
    rec_error ignored = {0};
    return remote->protocol->stat(remote, self->path, &object, &ignored) == REC_DENIED;
}

/*
 * A session dies with this process, so a temporary object is safer; but a user who may only write
 * could never copy that to its name.
 */
static void choose_place(staged_object *self)
{
    bool has_sessions = self->write.remote->protocol->session_step_bytes > 0;
    bool is_direct = !self->provisional && (!has_sessions || self->is_relay || cannot_read(self));
    set_place(self, is_direct ? IN_UPLOAD : IN_TEMPORARY);
}

static rec_status open_upload(staged_object *self, rec_error *err)
{
    if (self->place == IN_MEMORY)
        choose_place(self);
    if (self->write.handle)
        return REC_OK;
    return self->write.remote->protocol->begin(&self->write, err);
}

static rec_status write_bytes(rec_staged *staged, rec_view bytes, rec_error *err)
{
    staged_object *self = (staged_object *)staged;
    REC_TRY(rec_cancel_check(err));
    /* A full part waits for more data, so that the last one is never empty. */
    for (uint32_t crc32c = staged->crc32c;;) {
        rec_view before = bytes;
        REC_TRY(rec_parts_fill(&self->parts, &bytes, err));
        if (bytes.size == 0)
            return REC_OK;
        crc32c = rec_crc32c(crc32c, before.data, before.size - bytes.size);
        REC_TRY(open_upload(self, err));
        REC_TRY(rec_parts_send(&self->parts, 0, crc32c, err));
    }
}

static rec_status finish_upload(staged_object *self, rec_error *err)
{
    size_t step = self->write.remote->protocol->session_step_bytes;
    size_t size = self->parts.filling.size, tail = step ? (size - 1) % step + 1 : 0;
    if (step && self->place == IN_TEMPORARY)
        tail = size;
    REC_TRY(open_upload(self, err));
    if (size > tail)
        REC_TRY(rec_parts_send(&self->parts, tail, self->staged.crc32c, err));
    return rec_parts_wait(&self->parts, err);
}

static rec_status finish_temporary(staged_object *self, rec_error *err)
{
    rec_object_write *write = &self->write;
    const rec_protocol *protocol = write->remote->protocol;
    if (write->handle)
        REC_TRY(finish_upload(self, err));
    self->may_have_temporary = true;
    rec_view rest = rec_buf_view(&self->parts.filling);
    rec_error failure = {0};
    bool is_stored = (write->handle ? protocol->complete(write, rest, &failure)
                                    : protocol->put(write, rest, &failure)) == REC_OK;
    /* After a lost reply the upload is gone, and the object there. */
    if (!is_stored && (failure.status == REC_NOT_FOUND || failure.status == REC_CHANGED) &&
        is_object_published(&self->staged, write->path, &is_stored, &failure) != REC_OK)
        is_stored = false;
    if (!is_stored)
        return rec_error_copy(err, &failure);
    rec_parts_release(&self->parts);
    rec_object_write_reset(write);
    return check_stored_sum(write, err);
}

static rec_status finish_writing(rec_staged *staged, rec_error *err)
{
    staged_object *self = (staged_object *)staged;
    self->write.size = staged->size;
    self->write.crc32c = staged->crc32c;
    /* An empty file that may not be held needs its temporary object like any other. */
    if (self->place == IN_MEMORY &&
        (staged->size > self->hold_bytes || (self->provisional && self->hold_bytes == 0)))
        choose_place(self);
    if (self->place == IN_TEMPORARY)
        return finish_temporary(self, err);
    REC_TRY(self->place == IN_UPLOAD ? finish_upload(self, err)
                                     : rec_parts_wait(&self->parts, err));
    staged->held = self->parts.filling.size > 0;
    return REC_OK;
}

static void warn_left_behind(const staged_object *self, const rec_error *failure)
{
    rec_log(self->write.remote->options->observer, REC_LOG_WARNING,
            "%s; \"rec-job abort\" clears what is left", failure->message);
}

static const char *temporary_path(const rec_staged *staged)
{
    const staged_object *self = (const staged_object *)staged;
    return is_temporary(self) ? self->write.path : NULL;
}

static void free_object(rec_staged *staged, bool discard)
{
    staged_object *self = (staged_object *)staged;
    rec_object_write *write = &self->write;
    rec_error failure = {0};
    rec_parts_release(&self->parts);
    if (discard && write->handle && write->remote->protocol->abort(write, &failure) != REC_OK) {
        warn_left_behind(self, &failure);
        if (write->uploads)
            write->uploads->has_left_one = true;
    }
    /* Not before now: until its commit is over, a published object may have to be made again. */
    if ((discard || (staged->published && !staged->kept)) && self->may_have_temporary &&
        write->remote->protocol->remove(write->remote, write->path, true, &failure) != REC_OK)
        warn_left_behind(self, &failure);
    rec_object_write_reset(write);
    free(write->path);
    free(self->staging);
    free(self->path);
    free(self);
}

static staged_object *new_object(rec_remote *remote, const rec_write_options *options)
{
    static const rec_staged_ops ops = {.write = write_bytes,
                                       .finish = finish_writing,
                                       .publish = publish_object,
                                       .is_published = is_object_published,
                                       .location = temporary_path,
                                       .confirm = confirm_object,
                                       .save = save_token,
                                       .free = free_object};
    staged_object *self = rec_alloc(1, sizeof *self);
    self->staged.ops = &ops;
    self->path = rec_strdup(options->path);
    self->staging = options->staging ? rec_path_trim_slashes(options->staging)
                                     : rec_path_directory(options->path);
    self->provisional = options->provisional;
    self->hold_bytes = options->hold_bytes;
    self->uploads = options->uploads;
    self->is_side_file = options->is_side_file || options->scratch;
    self->write = (rec_object_write){.remote = remote,
                                     .name = self->path,
                                     .is_note = options->is_note,
                                     .is_transient = self->is_side_file};
    self->write.write_id = rec_random_id();
    self->parts.write = &self->write;
    self->parts.memory_bytes = options->memory_bytes;
    self->parts.expected_bytes =
        options->expected_bytes == REC_UNKNOWN ? 0 : options->expected_bytes;
    return self;
}

/*
 * A header that temporary objects go without would first be sent, and perhaps refused, when the old
 * data is gone. An upload that is begun and aborted asks the server about it, and stores nothing.
 */
static rec_status try_headers(rec_remote *remote, const rec_write_options *options, rec_error *err)
{
    if (!rec_headers_any(&remote->options->headers, rec_header_is_for_data_alone) ||
        atomic_exchange(&remote->has_tried_headers, true))
        return REC_OK;
    staged_object *trial = new_object(remote, options);
    set_place(trial, IN_TEMPORARY);
    trial->write.is_transient = false;
    rec_status status = remote->protocol->begin(&trial->write, err);
    free_object(&trial->staged, true);
    if (status != REC_OK)
        remote->has_tried_headers = false;
    return status;
}

rec_status rec_remote_create(rec_backend *backend, const rec_write_options *options,
                             rec_staged **staged, rec_error *err)
{
    rec_remote *remote = (rec_remote *)backend;
    if (!options->provisional)
        REC_TRY(rec_remote_need_key(options->path, REC_USAGE, err));
    else
        REC_TRY(try_headers(remote, options, err));
    staged_object *self = new_object(remote, options);
    if (rec_part_plan_make(remote->protocol, remote->options->part_bytes,
                           self->parts.expected_bytes, options->memory_bytes, &self->parts.plan,
                           err) != REC_OK) {
        free_object(&self->staged, true);
        return rec_error_prefix(err, "cannot upload \"%s\"", options->path);
    }
    if (remote->needs_equal_parts)
        rec_part_plan_level(&self->parts.plan, self->parts.expected_bytes);
    *staged = &self->staged;
    return REC_OK;
}

/* A lookalike reports a copy's CRC-32C only if its source has one, and not past a single copy. */
static bool may_prove_copy(rec_remote *remote, const char *from, const rec_file_info *info,
                           uint32_t crc32c)
{
    if (remote->cannot_prove_copies || remote->refuses_copies || info->size == 0)
        return false;
    if (remote->is_original)
        return true;
    rec_object source = {.info = *info};
    rec_error ignored = {0};
    return info->size <= remote->max_single_copy_bytes &&
           (info->has_crc32c ||
            remote->protocol->stat(remote, from, &source, &ignored) == REC_OK) &&
           source.info.has_crc32c && source.info.crc32c == crc32c;
}

rec_status rec_remote_copy(rec_backend *backend, const rec_write_options *options,
                           rec_backend *from_backend, const char *from,
                           const rec_file_info *from_info, uint32_t crc32c, rec_staged **staged,
                           rec_error *err)
{
    rec_remote *remote = (rec_remote *)backend;
    if (strcmp(remote->endpoint, ((rec_remote *)from_backend)->endpoint) != 0 ||
        rec_headers_set_metadata(&remote->options->headers) ||
        !may_prove_copy(remote, from, from_info, crc32c))
        return REC_UNSUPPORTED;
    REC_TRY(try_headers(remote, options, err));
    staged_object *self = new_object(remote, options);
    rec_object_write *write = &self->write;
    set_place(self, IN_TEMPORARY);
    write->size = from_info->size;
    write->crc32c = crc32c;

    rec_object made = {0};
    rec_error failure = {0};
    rec_status status = remote->protocol->copy(write, from, from_info->version, &failure);
    self->may_have_temporary = status != REC_DENIED;
    if (status == REC_OK)
        status = remote->protocol->stat(remote, write->path, &made, &failure);
    if (status == REC_OK && made.info.has_crc32c && made.info.crc32c == crc32c &&
        made.info.size == write->size) {
        if (strcmp(made.write_id.text, write->write_id.text) != 0)
            self->place = IN_COPY;
        rec_log(remote->options->observer, REC_LOG_DETAIL,
                "copied \"%s\" on the server: CRC-32C %08x matches the copy's", from, crc32c);
        *staged = &self->staged;
        return REC_OK;
    }
    /* Streaming either works, or meets the same fault and reports it. */
    if (!made.info.has_crc32c)
        remote->cannot_prove_copies = true;
    rec_log(remote->options->observer, REC_LOG_DETAIL, "streaming \"%s\": %s", from,
            status == REC_OK ? "no checksum proves the server's copy" : failure.message);
    rec_cleanup_begin();
    free_object(&self->staged, true);
    rec_cleanup_end();
    REC_TRY(rec_cancel_check(err));
    return REC_UNSUPPORTED;
}

static bool load_upload(rec_object_write *write, json_object *token)
{
    const rec_protocol *protocol = write->remote->protocol;
    const char *handle = rec_json_text(token, "upload");
    json_object *parts = rec_json_get(token, "parts", json_type_array);
    size_t count = rec_json_length(parts);
    /* With an empty id, aborting the upload could be taken for deleting the object. */
    if (protocol->session_step_bytes || !handle || !*handle || count == 0 ||
        count > protocol->max_parts)
        return false;
    write->handle = rec_strdup(handle);
    for (size_t i = 0; i < count; i++) {
        json_object *part = json_object_array_get_idx(parts, i);
        const char *etag = rec_json_text(part, "etag");
        uint64_t crc32c = 0;
        write->declares_crc32c = rec_json_count(part, "crc32c", &crc32c);
        if (!etag)
            return false;
        *REC_APPEND(write->receipts, write->part_count) =
            (rec_receipt){rec_strdup(etag), (uint32_t)crc32c};
    }
    return true;
}

static bool load_fields(staged_object *self, json_object *token)
{
    const char *id = rec_either(rec_json_text(token, "id"), "");
    const char *in = rec_either(rec_json_text(token, "in"), "");
    size_t place = 0;
    while (place < REC_COUNT(places) && strcmp(in, places[place]) != 0)
        place++;
    if (place == REC_COUNT(places) || strspn(id, "0123456789abcdef") != WRITE_ID_DIGITS ||
        id[WRITE_ID_DIGITS])
        return false;
    snprintf(self->write.write_id.text, sizeof self->write.write_id.text, "%s", id);
    set_place(self, (waiting_place)place);
    self->may_have_temporary = is_temporary(self);
    uint64_t size = 0;
    self->staged.held = place == IN_MEMORY && rec_json_count(token, "size", &size) && size > 0;
    return place != IN_UPLOAD || load_upload(&self->write, token);
}

rec_staged *rec_remote_load(rec_backend *backend, const rec_write_options *options,
                            json_object *token)
{
    staged_object *self = new_object((rec_remote *)backend, options);
    if (load_fields(self, token))
        return &self->staged;
    self->staged.ops->free(&self->staged, false);
    return NULL;
}
