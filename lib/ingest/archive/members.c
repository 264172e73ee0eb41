#include "ingest/archive/members.h"

#include "example/value_text.h"
#include "ingest/archive/unpack.h"

#include <ctype.h>
#include <stdlib.h>

static uint32_t image_form(rec_view name)
{
    return rec_is_image_name(name) ? REC_FORM_IMAGE : 0;
}

static rec_datum name_value(rec_view name)
{
    return rec_value_of(name, rec_is_text(name) ? REC_FORM_TEXT : REC_FORM_BINARY);
}

static rec_status add_class(const rec_rows *rows, rec_view path, rec_row *row, rec_error *err)
{
    rec_view folder = rec_class_folder(path, rows->options.label_level),
             key = rec_view_text(REC_LABEL_KEY);
    if (!folder.data)
        return REC_OK;
    const rec_feature_spec *spec = rec_schema_find(row->schema, key);
    if (rec_is_text(folder) || (spec && spec->type == REC_TYPE_BYTES))
        return rec_row_add(row, key, name_value(folder), err);
    (void)rec_row_fail(row, key, err, "the name of its folder is not UTF-8");
    return rec_hint(err, rows->ops->seek ? "rename the folder, as convmv does"
                                         : "name the encoding of the archive's names with "
                                           "--encoding, such as cp437, cp866, cp932 or gbk");
}

/* The row of one file: `content` is BINARY, and perhaps UNLOADED. */
static rec_status read_file(const rec_rows *rows, rec_row *row, rec_view name, rec_datum content,
                            rec_error *err)
{
    rec_view data = rec_view_text("data"), image = rec_view_text("image");
    rec_view key = rec_schema_find(row->schema, data)                        ? data
                   : rec_schema_find(row->schema, image) || image_form(name) ? image
                                                                             : data;
    row->member = name;
    if (key.data == image.data)
        content.forms |= REC_FORM_IMAGE;
    REC_TRY(rec_row_add(row, key, content, err));
    REC_TRY(rec_row_add(row, rec_view_text("path"), name_value(name), err));
    return add_class(rows, name, row, err);
}

/* Puts the content of a folder's file in place of its name. */
static rec_status load(const rec_rows *rows, rec_row *row, rec_datum *value, rec_error *err)
{
    rec_buf content = {0};
    size_t limit = row->limits.of[REC_ROW_FILES];
    bool is_limited = limit < REC_MAX_EXAMPLE_BYTES;
    rec_status status = rows->options.load(
        rows->options.load_context, (const char *)value->data,
        is_limited ? limit - row->file_bytes : REC_MAX_EXAMPLE_BYTES, &content, err);
    if (status == REC_LIMIT && is_limited)
        rec_row_outgrow(row, REC_ROW_FILES, err);
    row->file_bytes += content.size;
    *value = rec_value_of(rec_row_adopt(row, &content), REC_FORM_BINARY);
    return status;
}

/* `value` comes BINARY. It stays UNLOADED unless its content may be a number or text. */
static rec_status type_member(const rec_rows *rows, rec_row *row, rec_view key, rec_view name,
                              rec_datum *value, rec_error *err)
{
    static const char *const numbers[] = {"cls", "cls2", "index", "inx", "id", NULL};
    static const char *const texts[] = {"txt", "text", "transcript", "caption", "json", NULL};
    const rec_feature_spec *spec = rec_schema_find(row->schema, key);
    bool declared = spec && spec->type != REC_TYPE_ANY;
    bool number = declared
                      ? rec_type_kind(spec->type) != REC_KIND_BYTES || spec->type == REC_TYPE_PACKED
                      : rec_has_extension(key, numbers);
    bool text = !declared && rec_has_extension(key, texts);
    if ((number || text) && (value->forms & REC_FORM_UNLOADED))
        REC_TRY(load(rows, row, value, err));
    rec_view content = rec_value_text(value);
    if (number && rec_is_text(content))
        *value = rec_value_of_cell(rec_view_trim(content), REC_DECIMAL_PLAIN);
    else if (text && rec_is_text(content))
        value->forms = REC_FORM_TEXT;
    else if (!declared)
        value->forms |= image_form(name);
    return REC_OK;
}

/* A NUL follows the name. */
static rec_status read_sample_member(const rec_rows *rows, rec_row *row, rec_view name,
                                     rec_datum content, rec_error *err)
{
    const rec_rows_options *options = &rows->options;
    size_t size = rec_sample_key_size((const char *)name.data, options->traits);
    if (row->present.count == 0) {
        row->member = rec_view_of(name.data, size);
        REC_TRY(rec_row_add(row, rec_view_text("__key__"), name_value(row->member), err));
        if (options->label_level != REC_LEVEL_UNSAID)
            REC_TRY(add_class(rows, name, row, err));
    }
    uint8_t *lower = rec_row_reserve(row, name.size - size - 1);
    rec_view key = rec_view_of(lower, name.size - size - 1);
    for (size_t i = 0; i < key.size; i++)
        lower[i] = (uint8_t)tolower(name.data[size + 1 + i]);
    if (!rec_is_text(key))
        return rec_fail(err, REC_BAD_DATA, "the extension of a member is not UTF-8");
    if ((options->traits & REC_FORMAT_PAIRS) && rec_is_image_name(key))
        key = rec_view_text("image");
    REC_TRY(type_member(rows, row, key, name, &content, err));
    return rec_row_add(row, key, content, err);
}

static rec_status refuse_lone_file(const rec_rows *rows, size_t members, rec_error *err)
{
    if (members > 1 || !(rows->options.traits & REC_FORMAT_PAIRS))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "the file has no partner%s",
                  rows->ops->seek ? "" : " next to it");
    return rec_hint(err, "%sadd or remove files, or leave such ones out with " REC_HINT_REJECTS,
                    rows->ops->seek ? "" : "unpack the archive and name its folder; or ");
}

typedef struct {
    rec_rows rows;
    const rec_strings *names;
    uint64_t next;
} folder_rows;

/* In a chunk, a row of a folder is the names of its files, each with a NUL. */
static rec_status fill_names(rec_rows *rows, rec_row_chunk *chunk, rec_error *err)
{
    folder_rows *folder = (folder_rows *)rows;
    char *const *names = folder->names->items;
    unsigned traits = rows->options.traits;
    (void)err;
    chunk->start = (rec_text_position){folder->next, folder->next + 1};
    while (folder->next < folder->names->count &&
           chunk->spans.count < rows->options.max_chunk_rows) {
        size_t at = chunk->bytes.size;
        uint64_t first = folder->next;
        do
            rec_buf_add(&chunk->bytes, names[folder->next], strlen(names[folder->next]) + 1);
        while (++folder->next < folder->names->count && (traits & REC_FORMAT_SAMPLES) &&
               rec_in_one_sample(names[first], names[folder->next], traits));
        *REC_PUSH(chunk->spans) = (rec_span){at, chunk->bytes.size - at, first + 1};
    }
    return REC_OK;
}

static rec_status parse_names(const rec_rows *rows, rec_view names, rec_row *row, rec_error *err)
{
    size_t count = 0;
    for (; names.size > 0; count++) {
        rec_view name = rec_view_text((const char *)names.data);
        rec_datum content = rec_value_of(name, REC_FORM_BINARY | REC_FORM_UNLOADED);
        if (!(rows->options.traits & REC_FORMAT_SAMPLES))
            return read_file(rows, row, name, content, err);
        REC_TRY(read_sample_member(rows, row, name, content, err));
        names = rec_view_from(names, name.size + 1);
    }
    return refuse_lone_file(rows, count, err);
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
        .fill = fill_names, .parse = parse_names, .seek = seek_name, .free = free_folder};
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
    const rec_rows_options *options = &self->rows.options;
    rec_archive_member *member = &self->member;
    do
        REC_TRY(rec_archive_next(self->archive, member, err));
    while (member->name &&
           ((self->samples && rec_sample_key_size(member->name, options->traits) == 0) ||
            !rec_member_is_wanted(member->name, &options->patterns)));
    return options->check_member ? options->check_member(options->check_context, member->name, err)
                                 : REC_OK;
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
    const char *next = self->member.name;
    return self->samples && next && rec_in_one_sample(first, next, self->rows.options.traits);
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
    size_t count = 0;
    for (const uint8_t *at = bytes.data; at < bytes.data + bytes.size; count++) {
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
            REC_TRY(
                read_sample_member(rows, row, name, rec_value_of(content, REC_FORM_BINARY), err));
        else
            REC_TRY(read_file(rows, row, name, rec_value_of(content, REC_FORM_BINARY), err));
    }
    return refuse_lone_file(rows, count, err);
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
    REC_TRY(rec_archive_open(source, options->file, options->encoding, &self->archive, err));
    return advance(self, err);
}

#define TRAITS (REC_FORMAT_KEYS | REC_FORMAT_ARCHIVE)
const rec_source_format rec_files_format = {
    "files", {".tar", ".tgz", ".zip"}, TRAITS, open_archive};
const rec_source_format rec_webdataset_format = {
    "webdataset", {NULL}, TRAITS | REC_FORMAT_SAMPLES, open_archive};
const rec_source_format rec_pairs_format = {
    "pairs", {NULL}, TRAITS | REC_FORMAT_SAMPLES | REC_FORMAT_PAIRS, open_archive};
