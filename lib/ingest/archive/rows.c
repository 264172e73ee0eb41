/* The rows of an archive. In a chunk, a row is its members: each a header, a name and content. */
#include "ingest/archive/unpack.h"

#include <stdlib.h>

typedef struct {
    size_t name_size; /* a NUL follows the name */
    size_t content_size;
    bool is_link;
} packed_member;

typedef struct {
    rec_rows rows;
    rec_archive *archive;
    bool samples;
    rec_archive_member member; /* the next, whose content is still unread */
    uint64_t count;
} archive_rows;

static rec_status advance(archive_rows *self, rec_error *err)
{
    rec_archive_member *member = &self->member;
    for (;;) {
        REC_TRY(rec_archive_next(self->archive, member, err));
        if (!member->name)
            return REC_OK;
        bool belongs = !self->samples || rec_sample_key_size(member->name) > 0;
        const rec_rows_options *options = &self->rows.options;
        if (belongs && rec_member_is_wanted(member->name, options->patterns))
            return options->check_member ? options->check_member(member->name, err) : REC_OK;
    }
}

static rec_status pack_member(archive_rows *self, rec_buf *bytes, size_t row_at, rec_error *err)
{
    const rec_archive_member *member = &self->member;
    packed_member packed = {.name_size = strlen(member->name), .is_link = member->is_link};
    size_t at = bytes->size;
    if (member->size + (at - row_at) > REC_MAX_EXAMPLE_BYTES)
        return rec_fail(err, REC_LIMIT, "\"%s\" is past the limit of 2 GiB for an Example",
                        member->name);
    rec_buf_add(bytes, &packed, sizeof packed);
    rec_buf_add(bytes, member->name, packed.name_size + 1);
    size_t content_at = bytes->size;
    if (!member->is_link && (self->samples || self->rows.options.needs_content))
        REC_TRY(rec_archive_read(self->archive, bytes, err));
    packed.content_size = bytes->size - content_at;
    memcpy(bytes->data + at, &packed, sizeof packed);
    return advance(self, err);
}

static bool continues_sample(const archive_rows *self, const char *first)
{
    size_t size = rec_sample_key_size(first);
    const char *next = self->member.name;
    return self->samples && next && rec_sample_key_size(next) == size &&
           memcmp(first, next, size) == 0;
}

static rec_status fill(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    archive_rows *self = (archive_rows *)rows;
    rec_buf *bytes = &chunk->bytes;
    while (self->member.name && bytes->size < 4 * REC_CHUNK_BYTES &&
           chunk->spans.count < REC_CHUNK_ROWS) {
        size_t at = bytes->size;
        do
            REC_TRY(pack_member(self, bytes, at, err));
        while (continues_sample(self, (const char *)bytes->data + at + sizeof(packed_member)));
        *REC_PUSH(chunk->spans) = (rec_span){at, bytes->size - at, ++self->count};
    }
    return REC_OK;
}

static rec_status parse(const rec_rows *rows, rec_view bytes, rec_row *row, rec_error *err)
{
    for (const uint8_t *at = bytes.data; at < bytes.data + bytes.size;) {
        packed_member packed;
        memcpy(&packed, at, sizeof packed);
        rec_view name = rec_view_of(at + sizeof packed, packed.name_size);
        rec_view content = rec_view_of(name.data + name.size + 1, packed.content_size);
        at = content.data + content.size;
        if (packed.is_link) {
            row->member = name;
            rec_error_set(err, REC_BAD_DATA,
                          "it is a link, whose content the archive does not hold there");
            return rec_hint(err, "make the archive with tar --dereference --hard-dereference, or "
                                 "leave links out with " REC_HINT_REJECTS);
        }
        if (((const archive_rows *)rows)->samples)
            REC_TRY(rec_row_read_sample_member(row, name, content, err));
        else
            REC_TRY(rec_row_read_file(row, name, rec_value_of(content, REC_FORM_BINARY), err));
    }
    return REC_OK;
}

static void free_rows(rec_rows *rows)
{
    rec_archive_free(((archive_rows *)rows)->archive);
    free(rows);
}

rec_status rec_archive_rows_open(rec_source **source, const rec_reopener *reopener, bool samples,
                                 const rec_rows_options *options, rec_rows **rows, rec_error *err)
{
    static const rec_rows_ops ops = {.fill = fill, .parse = parse, .free = free_rows};
    archive_rows *self = rec_alloc(1, sizeof *self);
    *self = (archive_rows){.rows = {&ops, *options}, .samples = samples};
    *rows = &self->rows;
    REC_TRY(rec_archive_open(source, reopener, &self->archive, err));
    return advance(self, err);
}
