#include "ingest/unpack.h"

#include "base/cancel.h"
#include "codec/codec.h"

#include <archive.h>
#include <archive_entry.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>

#define TAR_BLOCK_BYTES 512
#define READ_STEP_BYTES (64 * REC_KIB)

struct rec_archive {
    rec_source decoded; /* only for a compressed stream */
    struct archive *reader;
    rec_source *source;
    rec_reopener reopener;
    uint64_t offset;
    locale_t utf8;     /* libarchive converts names to the locale's encoding */
    rec_error failure; /* of the source, which says more than libarchive can */
    rec_buf name;
};

static la_ssize_t on_read(struct archive *reader, void *context, const void **data)
{
    rec_archive *archive = context;
    rec_view bytes;
    (void)reader;
    if (rec_cancel_check(&archive->failure) != REC_OK)
        return ARCHIVE_FATAL;
    if (!archive->source && archive->offset >= archive->reopener.size)
        return 0;
    if (!archive->source &&
        archive->reopener.open_at(archive->reopener.context, archive->offset, &archive->source,
                                  &archive->failure) != REC_OK)
        return ARCHIVE_FATAL;
    if (rec_source_next(archive->source, &bytes, &archive->failure) != REC_OK)
        return ARCHIVE_FATAL;
    archive->offset += bytes.size;
    *data = bytes.data;
    return (la_ssize_t)bytes.size;
}

static la_int64_t on_seek(struct archive *reader, void *context, la_int64_t offset, int whence)
{
    rec_archive *archive = context;
    uint64_t base = whence == SEEK_END   ? archive->reopener.size
                    : whence == SEEK_CUR ? archive->offset
                                         : 0;
    uint64_t target = base + (uint64_t)offset;
    (void)reader;
    if (target > INT64_MAX)
        return ARCHIVE_FATAL;
    if (target != archive->offset) {
        rec_source_free(archive->source);
        archive->source = NULL;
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
    return rec_fail(err, REC_BAD_DATA, "could not read %s%s%s: %s", what,
                    archive->name.size ? " at or after " : "", rec_buf_text(&archive->name),
                    why ? why : "it is damaged");
}

static rec_archive *new_archive(rec_source **source)
{
    rec_archive *archive = rec_alloc(1, sizeof *archive);
    archive->source = *source;
    *source = NULL;
    archive->reader = rec_allocated(archive_read_new());
    archive->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    archive_read_set_callback_data(archive->reader, archive);
    archive_read_set_read_callback(archive->reader, on_read);
    return archive;
}

rec_status rec_archive_open(rec_source **source, const rec_reopener *reopener,
                            rec_archive **archive, rec_error *err)
{
    rec_archive *self = *archive = new_archive(source);
    rec_view head;
    REC_TRY(rec_source_peek(self->source, 4, &head, err));
    if (reopener && rec_view_starts_with(head, "PK\3\4")) {
        self->reopener = *reopener;
        archive_read_set_seek_callback(self->reader, on_seek);
        archive_read_set_skip_callback(self->reader, on_skip);
        archive_read_support_format_zip_seekable(self->reader);
    } else {
        archive_read_support_format_zip_streamable(self->reader);
        archive_read_support_format_tar(self->reader);
        /* Tars that were joined with cat have their end marks in the middle. */
        archive_read_set_format_option(self->reader, "tar", "read_concatenated_archives", "1");
    }
    if (archive_read_open1(self->reader) == ARCHIVE_OK)
        return REC_OK;
    rec_status status = fail(self, "it as a whole tar or zip", err);
    return status == REC_BAD_DATA
               ? rec_hint(err,
                          "if it is no archive, name the folder that holds it; else fetch it again")
               : status;
}

static rec_status check_end(rec_archive *archive, rec_error *err)
{
    struct archive *reader = archive->reader;
    if ((archive_format(reader) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
        archive_filter_bytes(reader, 0) - archive_read_header_position(reader) < TAR_BLOCK_BYTES)
        return rec_fail(err, REC_BAD_DATA,
                        "the archive has no end mark after \"%s\", so it was cut short",
                        rec_buf_text(&archive->name));
    /* A decoder checks its trailer, and a pipe shows its writer's failure, only at the very end. */
    for (rec_view rest = {.size = 1}; rest.size > 0 && !archive->reopener.open_at;)
        REC_TRY(rec_source_next(archive->source, &rest, err));
    return REC_OK;
}

rec_status rec_archive_next(rec_archive *archive, rec_archive_member *member, rec_error *err)
{
    for (;;) {
        struct archive_entry *entry;
        locale_t before = uselocale(archive->utf8);
        int result = archive_read_next_header(archive->reader, &entry);
        bool found = result == ARCHIVE_OK || result == ARCHIVE_WARN;
        const char *name = found ? archive_entry_pathname(entry) : NULL;
        uselocale(before);
        *member = (rec_archive_member){0};
        if (result == ARCHIVE_EOF)
            return check_end(archive, err);
        if (!name)
            return fail(archive, "the archive", err);
        while (name[0] == '/' || rec_starts_with(name, "./"))
            name++;
        archive->name.size = 0;
        rec_buf_add_text(&archive->name, name);
        member->name = rec_buf_text(&archive->name);
        member->is_link =
            archive_entry_hardlink(entry) || archive_entry_filetype(entry) == AE_IFLNK;
        member->size = (uint64_t)REC_MAX(archive_entry_size(entry), 0);
        if (member->is_link || archive_entry_filetype(entry) == AE_IFREG)
            return REC_OK;
    }
}

rec_status rec_archive_read(rec_archive *archive, rec_buf *content, rec_error *err)
{
    for (size_t start = content->size; content->size - start <= REC_MAX_EXAMPLE_BYTES;) {
        uint8_t *room = rec_buf_reserve(content, READ_STEP_BYTES);
        la_ssize_t size = archive_read_data(archive->reader, room, READ_STEP_BYTES);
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
    rec_buf_free(&archive->name);
    free(archive);
}

static rec_status next_decoded(rec_source *source, rec_view *bytes, rec_error *err)
{
    rec_archive *archive = (rec_archive *)source;
    const void *data = NULL;
    size_t size = 0;
    la_int64_t offset;
    int result = archive_read_data_block(archive->reader, &data, &size, &offset);
    *bytes = rec_view_of(data, size);
    return result == ARCHIVE_OK || result == ARCHIVE_EOF
               ? REC_OK
               : fail(archive, "the compressed stream", err);
}

static void free_decoded(rec_source *source)
{
    rec_archive_free((rec_archive *)source);
}

static rec_status decode_with(int (*support)(struct archive *), rec_source **source, rec_error *err)
{
    static const rec_source_ops ops = {next_decoded, free_decoded};
    rec_archive *archive = new_archive(source);
    struct archive_entry *entry;
    archive->decoded.ops = &ops;
    *source = &archive->decoded;
    support(archive->reader);
    archive_read_support_format_raw(archive->reader);
    if (archive_read_open1(archive->reader) != ARCHIVE_OK ||
        archive_read_next_header(archive->reader, &entry) != ARCHIVE_OK)
        return fail(archive, "the compressed stream", err);
    return REC_OK;
}

rec_status rec_source_decompress(rec_source **source, bool *compressed, rec_error *err)
{
    rec_view head;
    REC_TRY(rec_source_peek(*source, 10, &head, err));
    rec_compression compression = rec_compression_of_content(head);
    /* Many pairs of letters are a valid zlib header, such as "x^" and "HK". */
    if (compression == REC_ZLIB &&
        (head.data[0] != 'x' || (head.data[1] >= ' ' && head.data[1] < 0x80)))
        compression = REC_PLAIN;
    *compressed = true;
    if (compression != REC_PLAIN) {
        *source = rec_decoder_new(compression, source);
        return REC_OK;
    }
    if (rec_view_starts_with(head, "\3757zXZ"))
        return decode_with(archive_read_support_filter_xz, source, err);
    if (head.size >= 10 && rec_view_starts_with(head, "BZh") &&
        memcmp(head.data + 4, "1AY&SY", 6) == 0)
        return decode_with(archive_read_support_filter_bzip2, source, err);
    if (rec_view_starts_with(head, "\x04\x22\x4d\x18"))
        return decode_with(archive_read_support_filter_lz4, source, err);
    *compressed = false;
    return REC_OK;
}
