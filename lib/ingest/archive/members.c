#include "ingest/archive/members.h"

#include "example/value_text.h"
#include "ingest/archive/unpack.h"

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

static bool is_any_of(rec_view text, const char *const *words)
{
    for (; *words; words++)
        if (text.size == strlen(*words) &&
            strncasecmp((const char *)text.data, *words, text.size) == 0)
            return true;
    return false;
}

bool rec_member_is_wanted(const char *name, const rec_strings *patterns)
{
    static const char *const litter[] = {"__MACOSX", "Thumbs.db", "desktop.ini",  "ehthumbs.db",
                                         "Icon\r",   "@eaDir",    "$RECYCLE.BIN", "_SUCCESS",
                                         "_rec",     NULL};
    for (const char *part = name; *part; part += *part == '/') {
        size_t size = strcspn(part, "/");
        bool hidden = part[0] == '.' && strspn(part, ".") < size;
        if (hidden || is_any_of(rec_view_of(part, size), litter))
            return false;
        part += size;
    }
    for (size_t i = 0; patterns && i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, FNM_CASEFOLD) == 0)
            return true;
    return !patterns || patterns->count == 0;
}

/* What follows the last `byte`; all of it if there is none. */
static rec_view after_last(rec_view text, uint8_t byte)
{
    const uint8_t *at = memrchr(text.data, byte, text.size);
    return at ? rec_view_of(at + 1, text.size - (size_t)(at + 1 - text.data)) : text;
}

static uint32_t image_form(rec_view name)
{
    static const char *const extensions[] = {"jpg", "jpeg", "jfif", "png", "gif", "bmp", NULL};
    return is_any_of(after_last(name, '.'), extensions) ? REC_FORM_IMAGE : 0;
}

static rec_datum name_value(rec_view name)
{
    return rec_value_of(name, rec_is_text(name) ? REC_FORM_TEXT : REC_FORM_BINARY);
}

/* The row of one file: `content` is BINARY, and perhaps UNLOADED. */
static rec_status read_file(rec_row *row, rec_view name, rec_datum content, rec_error *err)
{
    rec_view data = rec_view_text("data"), image = rec_view_text("image");
    rec_view key = rec_schema_find(row->schema, data)                        ? data
                   : rec_schema_find(row->schema, image) || image_form(name) ? image
                                                                             : data;
    row->member = row->identity = name;
    if (key.data == image.data)
        content.forms |= REC_FORM_IMAGE;
    REC_TRY(rec_row_add(row, key, content, err));
    REC_TRY(rec_row_add(row, rec_view_text("path"), name_value(name), err));
    size_t base = after_last(name, '/').size;
    if (base == name.size)
        return REC_OK;
    rec_view folder = after_last(rec_view_of(name.data, name.size - base - 1), '/');
    /* An archive often has one more folder on top, which must not change a file's split. */
    row->identity = rec_view_from(name, (size_t)(folder.data - name.data));
    return rec_row_add(row, rec_view_text(REC_LABEL_KEY), name_value(folder), err);
}

/* The size of the sample's key at the start of a member's name; 0 if it belongs to none. */
static size_t sample_key_size(const char *name)
{
    size_t top = strcspn(name, "/");
    if (top >= 4 && rec_starts_with(name, "__") && strncmp(name + top - 2, "__", 2) == 0)
        return 0;
    const char *dot = strchr((const char *)after_last(rec_view_text(name), '/').data, '.');
    return dot && dot[1] ? (size_t)(dot - name) : 0;
}

static rec_datum sample_value(const rec_feature_spec *spec, rec_view key, rec_view content)
{
    static const char *const numbers[] = {"cls", "cls2", "index", "inx", "id", NULL};
    static const char *const texts[] = {"txt", "text", "transcript", "json", NULL};
    rec_view extension = after_last(key, '.');
    bool declared = spec && spec->type != REC_TYPE_ANY;
    bool number =
        declared ? rec_type_kind(spec->type) != REC_KIND_BYTES : is_any_of(extension, numbers);
    if (number && rec_is_text(content))
        return rec_value_of_cell(rec_view_trim(content), REC_DECIMAL_PLAIN);
    if (!declared && is_any_of(extension, texts) && rec_is_text(content))
        return rec_value_of(content, REC_FORM_TEXT);
    return rec_value_of(content, REC_FORM_BINARY | (declared ? 0 : image_form(key)));
}

static rec_status read_sample_member(rec_row *row, rec_view name, rec_view content, rec_error *err)
{
    size_t size = sample_key_size((const char *)name.data);
    if (row->present.count == 0) {
        row->member = row->identity = rec_view_of(name.data, size);
        REC_TRY(rec_row_add(row, rec_view_text("__key__"), name_value(row->member), err));
    }
    uint8_t *lower = rec_row_reserve(row, name.size - size - 1);
    rec_view key = rec_view_of(lower, name.size - size - 1);
    for (size_t i = 0; i < key.size; i++)
        lower[i] = (uint8_t)tolower(name.data[size + 1 + i]);
    if (!rec_is_text(key))
        return rec_fail(err, REC_BAD_DATA, "the extension of a member is not UTF-8");
    return rec_row_add(row, key, sample_value(rec_schema_find(row->schema, key), key, content),
                       err);
}

typedef struct {
    rec_rows rows;
    const rec_strings *names;
    uint64_t next;
} folder_rows;

static rec_status fill_names(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    folder_rows *folder = (folder_rows *)rows;
    (void)err;
    chunk->start = (rec_text_position){folder->next, folder->next + 1};
    while (folder->next < folder->names->count &&
           chunk->spans.count < rows->options.max_chunk_rows) {
        const char *name = folder->names->items[folder->next++];
        *REC_PUSH(chunk->spans) = (rec_span){chunk->bytes.size, strlen(name), folder->next};
        rec_buf_add_text(&chunk->bytes, name);
    }
    return REC_OK;
}

static rec_status parse_name(const rec_rows *rows, rec_view name, rec_row *row, rec_error *err)
{
    (void)rows;
    return read_file(row, name, rec_value_of(name, REC_FORM_BINARY | REC_FORM_UNLOADED), err);
}

static void seek_name(rec_rows *rows, rec_text_position position, rec_source **source)
{
    (void)source;
    ((folder_rows *)rows)->next = position.offset;
}

static void free_folder(rec_rows *rows)
{
    free(rows);
}

rec_rows *rec_folder_rows_new(const rec_strings *names, const rec_rows_options *options)
{
    static const rec_rows_ops ops = {
        .fill = fill_names, .parse = parse_name, .seek = seek_name, .free = free_folder};
    folder_rows *folder = rec_alloc(1, sizeof *folder);
    *folder = (folder_rows){.rows = {&ops, *options}, .names = names};
    return &folder->rows;
}

/* In a chunk, a row of an archive is its members: each this header, a name and content. */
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
        bool belongs = !self->samples || sample_key_size(member->name) > 0;
        const rec_rows_options *options = &self->rows.options;
        if (belongs && rec_member_is_wanted(member->name, &options->patterns))
            return options->check_member ? options->check_member(member->name, err) : REC_OK;
    }
}

static rec_status pack_member(archive_rows *self, rec_row_chunk *chunk, size_t row_at,
                              rec_error *err)
{
    rec_buf *bytes = &chunk->bytes;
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
        REC_TRY(rec_archive_read(self->archive, chunk, err));
    packed.content_size = bytes->size - content_at;
    memcpy(bytes->data + at, &packed, sizeof packed);
    return advance(self, err);
}

static bool continues_sample(const archive_rows *self, const char *first)
{
    size_t size = sample_key_size(first);
    const char *next = self->member.name;
    return self->samples && next && sample_key_size(next) == size && memcmp(first, next, size) == 0;
}

static rec_status fill(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    archive_rows *self = (archive_rows *)rows;
    rec_buf *bytes = &chunk->bytes;
    while (self->member.name && bytes->size < 4 * REC_CHUNK_BYTES &&
           chunk->spans.count < REC_CHUNK_ROWS) {
        size_t at = bytes->size;
        do
            REC_TRY(pack_member(self, chunk, at, err));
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
            REC_TRY(read_sample_member(row, name, content, err));
        else
            REC_TRY(read_file(row, name, rec_value_of(content, REC_FORM_BINARY), err));
    }
    return REC_OK;
}

static void free_rows(rec_rows *rows)
{
    rec_archive_free(((archive_rows *)rows)->archive);
    free(rows);
}

static rec_status open_archive(rec_source **source, const rec_rows_options *options,
                               rec_rows **rows, rec_error *err)
{
    static const rec_rows_ops ops = {.fill = fill, .parse = parse, .free = free_rows};
    archive_rows *self = rec_alloc(1, sizeof *self);
    *self =
        (archive_rows){.rows = {&ops, *options}, .samples = options->traits & REC_FORMAT_SAMPLES};
    *rows = &self->rows;
    REC_TRY(rec_archive_open(source, options->file, &self->archive, err));
    return advance(self, err);
}

#define TRAITS (REC_FORMAT_KEYS | REC_FORMAT_ARCHIVE)
const rec_source_format rec_files_format = {
    "files", {".tar", ".tgz", ".zip"}, TRAITS, open_archive};
const rec_source_format rec_webdataset_format = {
    "webdataset", {NULL}, TRAITS | REC_FORMAT_SAMPLES, open_archive};
