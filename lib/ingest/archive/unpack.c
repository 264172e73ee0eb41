#include "ingest/archive/unpack.h"

#include "base/cancel.h"
#include "codec/padding.h"
#include "ingest/archive/zip_directory.h"

#include <archive.h>
#include <archive_entry.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define TAR_END_MARK_BYTES (2 * REC_TAR_BLOCK_BYTES)
#define READ_STEP_BYTES (64 * REC_KIB)

struct rec_archive {
    struct archive *reader;
    rec_source *source;
    rec_file *file;    /* of a zip that is read by its directory; else NULL */
    uint64_t offset;   /* after the bytes that libarchive was given */
    uint64_t data_end; /* after the last of them that is not zero */
    locale_t utf8;     /* libarchive converts names to the locale's encoding */
    const char *encoding;
    rec_error failure; /* of the source, which says more than libarchive can */
    rec_buf name;
    uint64_t size; /* that the member at hand claims, or 0 */

    bool is_zip;
    rec_zip_members members;
    rec_zip_directory directory;
    /* Of a zip on a stream: what libarchive has read ahead lies at the end of these two. */
    rec_buf earlier;
    rec_view latest;
    rec_charge window;
};

/* How far libarchive has come. */
static uint64_t position(const rec_archive *archive)
{
    return (uint64_t)REC_MAX(archive_filter_bytes(archive->reader, 0), 0);
}

/* Leaves in `earlier` just the bytes that libarchive was given and has not consumed. */
static void keep_read_ahead(rec_archive *archive)
{
    rec_buf *kept = &archive->earlier;
    size_t ahead = (size_t)(archive->offset - position(archive));
    size_t of_latest = REC_MIN(ahead, archive->latest.size);
    size_t of_earlier = REC_MIN(ahead - of_latest, kept->size);
    if (of_earlier > 0)
        memmove(kept->data, kept->data + kept->size - of_earlier, of_earlier);
    kept->size = of_earlier;
    if (of_latest > 0)
        rec_buf_add(kept, archive->latest.data + archive->latest.size - of_latest, of_latest);
    archive->latest = (rec_view){0};
}

static rec_status take_bytes(rec_archive *archive, rec_view *bytes, rec_error *err)
{
    REC_TRY(rec_source_next(archive->source, bytes, err));
    size_t size = rec_size_before_zeros(*bytes);
    if (size > 0)
        archive->data_end = archive->offset + size;
    archive->offset += bytes->size;
    return REC_OK;
}

static la_ssize_t on_read(struct archive *reader, void *context, const void **data)
{
    rec_archive *archive = context;
    rec_view bytes;
    (void)reader;
    if (rec_cancel_check(&archive->failure) != REC_OK)
        return ARCHIVE_FATAL;
    if (!archive->source && archive->offset >= archive->file->size)
        return 0;
    if (!archive->source && archive->file->open(archive->file, archive->offset, false,
                                                &archive->source, &archive->failure) != REC_OK)
        return ARCHIVE_FATAL;
    if (archive->is_zip && !archive->file)
        keep_read_ahead(archive);
    if (take_bytes(archive, &bytes, &archive->failure) != REC_OK)
        return ARCHIVE_FATAL;
    archive->latest = bytes;
    *data = bytes.data;
    return (la_ssize_t)bytes.size;
}

static la_int64_t on_seek(struct archive *reader, void *context, la_int64_t offset, int whence)
{
    rec_archive *archive = context;
    uint64_t base = whence == SEEK_END   ? archive->file->size
                    : whence == SEEK_CUR ? archive->offset
                                         : 0;
    uint64_t target = base + (uint64_t)offset;
    (void)reader;
    if (target > INT64_MAX)
        return ARCHIVE_FATAL;
    if (target != archive->offset) {
        rec_source_free(archive->source);
        archive->source = NULL;
        archive->latest = (rec_view){0};
        archive->offset = target;
    }
    return (la_int64_t)target;
}

/* A seek may cost a request, so short distances are read. */
static la_int64_t on_skip(struct archive *reader, void *context, la_int64_t size)
{
    return size < (la_int64_t)(4 * REC_MIB) || on_seek(reader, context, size, SEEK_CUR) < 0 ? 0
                                                                                            : size;
}

static rec_status fail(rec_archive *archive, const char *what, rec_error *err)
{
    const char *why = archive_error_string(archive->reader);
    if (archive->failure.status != REC_OK)
        return rec_error_copy(err, &archive->failure);
    /* libarchive gives zstd no window past 128 MiB. */
    rec_status status = why && strstr(why, "too much memory") ? REC_LIMIT : REC_BAD_DATA;
    return rec_fail(err, status, "could not read %s near byte %" PRIu64 "%s%s: %s", what,
                    position(archive), archive->name.size ? ", at or after " : "",
                    rec_buf_text(&archive->name), why ? why : "it is damaged");
}

/* libarchive passes such names through iconv. */
static rec_status set_encoding(rec_archive *self, rec_error *err)
{
    locale_t before = uselocale(self->utf8);
    int result = archive_read_set_format_option(self->reader, NULL, "hdrcharset", self->encoding);
    uselocale(before);
    if (result == ARCHIVE_OK)
        return REC_OK;
    return rec_fail(err, REC_USAGE, "cannot read the names in an archive as %s", self->encoding);
}

rec_status rec_archive_open(rec_source **source, rec_file *file, const char *encoding,
                            rec_archive **archive, rec_error *err)
{
    rec_archive *self = *archive = rec_alloc(1, sizeof *self);
    rec_view head;
    self->source = *source;
    *source = NULL;
    self->reader = rec_allocated(archive_read_new());
    self->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    archive_read_set_callback_data(self->reader, self);
    archive_read_set_read_callback(self->reader, on_read);
    REC_TRY(rec_source_peek(self->source, 8, &head, err));
    self->is_zip = rec_zip_starts(head);
    if (file && rec_view_starts_with(head, "PK\3\4")) {
        self->file = file;
        REC_TRY(rec_zip_directory_load(file, &self->directory, err));
        archive_read_set_seek_callback(self->reader, on_seek);
        archive_read_set_skip_callback(self->reader, on_skip);
        archive_read_support_format_zip_seekable(self->reader);
    } else if (self->is_zip) {
        archive_read_support_format_zip_streamable(self->reader);
    } else {
        archive_read_support_format_tar(self->reader);
    }
    self->encoding = encoding;
    if (encoding)
        REC_TRY(set_encoding(self, err));
    if (archive_read_open1(self->reader) == ARCHIVE_OK)
        return REC_OK;
    rec_status status = fail(self, "it as a whole tar or zip", err);
    return status == REC_BAD_DATA
               ? rec_hint(err,
                          "if it is no archive, name the folder that holds it; else fetch it again")
               : status;
}

/*
 * A tar ends with two blocks of zeros, and more zeros up to the end of a record. libarchive stops
 * at the first such block, so a hole, a zeroed tail and a cut between members all look like the
 * end.
 */
static rec_status check_tar_end(rec_archive *archive, rec_error *err)
{
    uint64_t end = (uint64_t)archive_read_header_position(archive->reader);
    /* A decoder checks its trailer, and a pipe shows its writer's failure, only at the very end. */
    for (rec_view rest = {.size = 1}; rest.size > 0 && archive->data_end <= end;) {
        REC_TRY(rec_cancel_check(err));
        REC_TRY(take_bytes(archive, &rest, err));
    }
    uint64_t zeros = archive->offset - end;
    const char *fault = NULL, *other_cause = "";
    if (archive->data_end > end) {
        fault = "zeros stand for a header there, and data follows, so it has a hole";
        other_cause = "; if tars were joined, give each as an input of its own";
    } else if (zeros < REC_TAR_BLOCK_BYTES || zeros % REC_TAR_BLOCK_BYTES != 0) {
        fault = "it has no whole end mark, so it was cut short";
    } else if (zeros > TAR_END_MARK_BYTES &&
               !rec_fills_tar_record(zeros - TAR_END_MARK_BYTES, archive->offset)) {
        fault = "the zeros that follow are no end mark with its padding, so its tail is lost";
        other_cause = "; if it was written with an unusual tar -b, see reckit-input(5)";
    } else {
        return REC_OK;
    }
    rec_error_set(err, REC_BAD_DATA, "the tar stops at byte %" PRIu64 "%s%s: %s", end,
                  archive->name.size ? ", after " : "", rec_buf_text(&archive->name), fault);
    return rec_hint(err, "fetch it again%s", other_cause);
}

static rec_status check_zip_end(rec_archive *archive, rec_error *err)
{
    if (!archive->file) {
        keep_read_ahead(archive);
        rec_source_unread(archive->source, rec_buf_view(&archive->earlier));
        REC_TRY(
            rec_zip_directory_read(archive->source, position(archive), &archive->directory, err));
    }
    return rec_zip_directory_compare(&archive->directory, &archive->members, err);
}

static void note_zip_member(rec_archive *archive, struct archive_entry *entry, const char *name)
{
    mode_t type = archive_entry_filetype(entry);
    uint64_t size = type == AE_IFREG ? (uint64_t)archive_entry_size(entry) : 0;
    bool has_size = type != AE_IFLNK && archive_entry_size_is_set(entry);
    rec_zip_members_add(&archive->members, name, position(archive), has_size ? size : REC_UNKNOWN);
}

/* libarchive only warns of a damaged pax header, and of a zip's two headers that disagree. */
static bool is_sound_header(rec_archive *archive, int result)
{
    const char *why = archive_error_string(archive->reader);
    return result == ARCHIVE_OK ||
           (result == ARCHIVE_WARN && why && (strstr(why, "convert") || strstr(why, "SCHILY")));
}

static rec_status check_encoding(rec_archive *archive, int result, rec_error *err)
{
    const char *why = archive_error_string(archive->reader);
    if (!archive->encoding || result != ARCHIVE_WARN || !why || !strstr(why, "Pathname"))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "the name of the member near byte %" PRIu64 " is not %s",
                  position(archive), archive->encoding);
    return rec_hint(err, "check the name given to --encoding");
}

rec_status rec_archive_next(rec_archive *archive, rec_archive_member *member, rec_error *err)
{
    for (;;) {
        struct archive_entry *entry;
        locale_t before = uselocale(archive->utf8);
        int result = archive_read_next_header(archive->reader, &entry);
        const char *name = is_sound_header(archive, result) ? archive_entry_pathname(entry) : NULL;
        uselocale(before);
        *member = (rec_archive_member){0};
        if (result == ARCHIVE_EOF)
            return archive->is_zip ? check_zip_end(archive, err) : check_tar_end(archive, err);
        REC_TRY(check_encoding(archive, result, err));
        if (!name || !*name)
            return fail(archive, "the archive", err);
        if (archive->is_zip)
            note_zip_member(archive, entry, name);
        while (name[0] == '/' || rec_starts_with(name, "./"))
            name++;
        archive->name.size = 0;
        rec_buf_add_text(&archive->name, name);
        member->name = rec_buf_text(&archive->name);
        member->is_link =
            archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK;
        member->size = archive->size = (uint64_t)REC_MAX(archive_entry_size(entry), 0);
        if (member->is_link || archive_entry_filetype(entry) == AE_IFREG)
            return REC_OK;
    }
}

/*
 * What libarchive allocates to decode the zip member at hand. It does not tell, so this reads the
 * start of the member's data, and assumes the worst if that is not in view.
 */
static size_t window_bytes(const rec_archive *archive, const char *method)
{
    const size_t head_bytes = 40, ahead = (size_t)(archive->offset - position(archive));
    if (strstr(method, "(bzip)"))
        return 4 * REC_MIB;
    if (!strstr(method, "(lzma)") && !strstr(method, "(xz)") && !strstr(method, "(zstd)") &&
        !strstr(method, "(ppmd"))
        return 0;
    if (ahead < head_bytes || ahead > archive->latest.size)
        return REC_MAX_EXAMPLE_BYTES;
    const uint8_t *head = archive->latest.data + archive->latest.size - ahead;
    if (strstr(method, "(lzma)"))
        return rec_load32(head + 5);
    if (strstr(method, "(ppmd"))
        return ((rec_load32(head) >> 4 & 0xff) + 1) * REC_MIB;
    /* A frame of one segment has no window but its content. */
    if (strstr(method, "(zstd)"))
        return head[4] & 0x20 ? REC_MAX_EXAMPLE_BYTES
                              : (size_t)(8 + (head[5] & 7)) << (7 + (head[5] >> 3));
    const uint8_t *lzma2 = memmem(head + 14, head_bytes - 15, "\x21\x01", 2);
    return lzma2 && lzma2[2] < 40 ? (size_t)(2 | (lzma2[2] & 1)) << (11 + lzma2[2] / 2)
                                  : REC_MAX_EXAMPLE_BYTES;
}

rec_status rec_archive_read(rec_archive *archive, rec_row_chunk *chunk, rec_error *err)
{
    rec_buf *content = &chunk->bytes;
    const char *method = archive_format_name(archive->reader);
    /* PPMd's model grows many times as fast as its output. */
    size_t per_byte = strstr(method, "(ppmd") ? 32 : 1, window = window_bytes(archive, method);
    if (archive->size > 0)
        window = REC_MIN(window, archive->size * per_byte);
    for (size_t start = content->size; content->size - start <= REC_MAX_EXAMPLE_BYTES;) {
        size_t filled = (content->size - start + READ_STEP_BYTES) * per_byte;
        if (window > 0)
            REC_TRY(rec_charge_window(&archive->window, REC_MIN(filled, window), window,
                                      "the window of a zip member", err));
        REC_TRY(rec_row_chunk_charge(chunk, content->size + READ_STEP_BYTES, err));
        uint8_t *room = rec_buf_reserve(content, READ_STEP_BYTES);
        la_ssize_t size = archive_read_data(archive->reader, room, READ_STEP_BYTES);
        if (size == 0 && archive->is_zip)
            archive->members.items[archive->members.count - 1].size = content->size - start;
        if (size <= 0)
            return size == 0 ? REC_OK : fail(archive, "the archive", err);
        content->size += (size_t)size;
    }
    return rec_fail(err, REC_LIMIT, "\"%s\" is past the limit of 2 GiB for an Example",
                    rec_buf_text(&archive->name));
}

void rec_archive_free(rec_archive *archive)
{
    if (!archive)
        return;
    archive_read_free(archive->reader);
    if (archive->utf8)
        freelocale(archive->utf8);
    rec_source_free(archive->source);
    rec_charge_free(&archive->window);
    rec_buf_free(&archive->name);
    rec_buf_free(&archive->earlier);
    free(archive->members.items);
    free(archive->directory.items);
    free(archive);
}
