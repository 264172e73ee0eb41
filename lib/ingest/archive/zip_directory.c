/*
 * A zip is its members, an entry for each, perhaps a zip64 end record and its locator, and the end
 * record with a comment. The offsets of the fields are those of PKWARE's APPNOTE, section 4.3.
 */
#include "ingest/archive/zip_directory.h"

#include "base/cancel.h"
#include "base/checksum.h"
#include "codec/padding.h"

#include <inttypes.h>
#include <stdlib.h>

#define ENTRY_MARK "PK\1\2"
#define END64_MARK "PK\6\6"
#define LOCATOR_MARK "PK\6\7"
#define END_MARK "PK\5\6"
#define SPLIT_MARK_BYTES 4
#define ENTRY_BYTES 46
#define END64_BYTES 56
#define LOCATOR_BYTES 20
#define END_BYTES 22
#define TAIL_BYTES (END64_BYTES + LOCATOR_BYTES + END_BYTES + UINT16_MAX)
#define ZIP64_FIELD 1
#define UNICODE_NAME_FIELD 0x7075

typedef struct {
    rec_source *source;
    uint64_t offset;
    rec_buf record;
} reader;

static uint16_t load16(const uint8_t *from)
{
    return (uint16_t)(from[0] | from[1] << 8);
}

static rec_status fail_at(uint64_t offset, const char *fault, rec_error *err)
{
    rec_error_set(err, REC_BAD_DATA, "the zip is damaged at byte %" PRIu64 ": %s", offset, fault);
    return rec_hint(err, "fetch it again; if zips were joined, give each as an input of its own");
}

/* A zip that was to be split, and fitted into one piece, keeps a mark before its first member. */
static bool has_split_mark(rec_view head)
{
    return rec_view_starts_with(head, "PK\7\10") || rec_view_starts_with(head, "PK00");
}

bool rec_zip_starts(rec_view head)
{
    if (has_split_mark(head))
        head = rec_view_from(head, SPLIT_MARK_BYTES);
    return rec_view_starts_with(head, "PK\3\4") || rec_view_starts_with(head, END_MARK);
}

/*
 * libarchive turns backslashes into slashes, and ends a directory's name with one. It may normalise
 * a name that is not ASCII, so all of those count as equal.
 */
static uint64_t hash_name(rec_view name)
{
    uint64_t hash = 1;
    if (name.size > 0 && (name.data[name.size - 1] == '/' || name.data[name.size - 1] == '\\'))
        name.size--;
    for (size_t i = 0; i < name.size; i++) {
        if (name.data[i] >= 0x80)
            return 0;
        hash = rec_mix64(hash + 1 + (name.data[i] == '\\' ? '/' : name.data[i]));
    }
    return hash;
}

void rec_zip_members_add(rec_zip_members *members, const char *name, uint64_t data_offset,
                         uint64_t size)
{
    *REC_PUSH(*members) = (rec_zip_member){data_offset, size, hash_name(rec_view_text(name))};
}

static rec_status take(reader *self, size_t size, rec_error *err)
{
    size_t got;
    self->record.size = 0;
    REC_TRY(rec_cancel_check(err));
    REC_TRY(rec_source_read(self->source, rec_buf_reserve(&self->record, size), size, &got, err));
    self->offset += got;
    return got == size ? REC_OK : fail_at(self->offset, "its directory is cut short", err);
}

/* Takes the next record if it starts with `mark`. */
static rec_status take_if(reader *self, const char *mark, size_t size, bool *found, rec_error *err)
{
    rec_view head;
    REC_TRY(rec_source_peek(self->source, 4, &head, err));
    *found = rec_view_starts_with(head, mark);
    return *found ? take(self, size, err) : REC_OK;
}

/* The zip64 field holds, in this order, those numbers that did not fit into the entry. */
static void read_extra_fields(rec_zip_entry *entry, rec_view extra)
{
    uint64_t *numbers[] = {&entry->size, &entry->stored_size, &entry->header_offset};
    while (extra.size >= 4) {
        size_t end = REC_MIN(4 + (size_t)load16(extra.data + 2), extra.size);
        for (size_t i = 0, at = 4; load16(extra.data) == ZIP64_FIELD && i < REC_COUNT(numbers); i++)
            if (*numbers[i] == UINT32_MAX && at + 8 <= end) {
                *numbers[i] = rec_load64(extra.data + at);
                at += 8;
            }
        if (load16(extra.data) == UNICODE_NAME_FIELD)
            entry->name_hash = REC_UNKNOWN;
        extra = rec_view_from(extra, end);
    }
}

static rec_status read_entries(reader *self, rec_zip_directory *directory, rec_error *err)
{
    for (;;) {
        bool found;
        REC_TRY(take_if(self, ENTRY_MARK, ENTRY_BYTES, &found, err));
        if (!found)
            return REC_OK;
        const uint8_t *fields = self->record.data;
        rec_zip_entry entry = {.stored_size = rec_load32(fields + 20),
                               .size = rec_load32(fields + 24),
                               .header_offset = rec_load32(fields + 42)};
        /* libarchive does not look at the checksum of a member that claims to be empty. */
        if (entry.size == 0 && rec_load32(fields + 16) != 0)
            return fail_at(self->offset - ENTRY_BYTES, "an entry has lost its size", err);
        size_t name_size = load16(fields + 28), extra_size = load16(fields + 30);
        REC_TRY(take(self, name_size + extra_size + load16(fields + 32), err));
        entry.name_hash = hash_name(rec_view_of(self->record.data, name_size));
        read_extra_fields(&entry, rec_view_of(self->record.data + name_size, extra_size));
        *REC_APPEND(directory->items, directory->count) = entry;
    }
}

static rec_status read_end_records(reader *self, uint64_t start, rec_error *err)
{
    bool is_zip64, found;
    REC_TRY(take_if(self, END64_MARK, END64_BYTES + LOCATOR_BYTES, &is_zip64, err));
    uint64_t claimed = is_zip64 ? rec_load64(self->record.data + 48) : 0;
    REC_TRY(take_if(self, END_MARK, END_BYTES, &found, err));
    if (!found)
        return fail_at(self->offset, "its directory does not go on there", err);
    if ((is_zip64 ? claimed : rec_load32(self->record.data + 16)) != start)
        return fail_at(start, "its directory is not where it says, so bytes were added or lost",
                       err);
    return take(self, load16(self->record.data + 20), err);
}

static rec_status read_padding(reader *self, rec_error *err)
{
    uint64_t end = self->offset;
    rec_view bytes;
    do {
        REC_TRY(rec_cancel_check(err));
        REC_TRY(rec_source_next(self->source, &bytes, err));
        self->offset += bytes.size;
    } while (bytes.size > 0 && rec_size_before_zeros(bytes) == 0);
    bool is_padding = self->offset == end || rec_fills_tar_record(self->offset - end, self->offset);
    return bytes.size == 0 && is_padding ? REC_OK : fail_at(end, "other bytes follow its end", err);
}

static int by_offset(const void *a, const void *b)
{
    const rec_zip_entry *left = a, *right = b;
    return (left->header_offset > right->header_offset) -
           (left->header_offset < right->header_offset);
}

rec_status rec_zip_directory_read(rec_source *source, uint64_t offset, rec_zip_directory *directory,
                                  rec_error *err)
{
    reader self = {.source = source, .offset = offset};
    directory->offset = offset;
    rec_status status = read_entries(&self, directory, err);
    if (status == REC_OK)
        status = read_end_records(&self, offset, err);
    if (status == REC_OK)
        status = read_padding(&self, err);
    if (directory->count > 0)
        qsort(directory->items, directory->count, sizeof *directory->items, by_offset);
    rec_buf_free(&self.record);
    return status;
}

/* Goes by the directory's size, since its stated offset is wrong in a zip that follows another. */
static bool locate(rec_view tail, uint64_t tail_offset, uint64_t *offset)
{
    for (size_t after = tail.size; after >= END_BYTES; after--) {
        size_t at = after - END_BYTES;
        if (!rec_view_starts_with(rec_view_from(tail, at), END_MARK))
            continue;
        uint64_t size = rec_load32(tail.data + at + 12);
        if (at >= END64_BYTES + LOCATOR_BYTES &&
            rec_view_starts_with(rec_view_from(tail, at - LOCATOR_BYTES), LOCATOR_MARK)) {
            at -= END64_BYTES + LOCATOR_BYTES;
            size = rec_load64(tail.data + at + 40);
        }
        *offset = tail_offset + at - size;
        return size <= tail_offset + at;
    }
    return false;
}

static rec_status read_from(rec_file *file, uint64_t tail_offset, rec_view tail,
                            rec_zip_directory *directory, rec_error *err)
{
    uint64_t offset;
    rec_source *source;
    if (!locate(tail, tail_offset, &offset))
        return fail_at(file->size, "it has no directory at its end, so its tail is lost", err);
    if (offset >= tail_offset)
        source = rec_source_from_memory(rec_view_from(tail, offset - tail_offset), 0);
    else
        REC_TRY(file->open(file, offset, true, &source, err));
    rec_status status = rec_zip_directory_read(source, offset, directory, err);
    rec_source_free(source);
    return status;
}

rec_status rec_zip_directory_load(rec_file *file, rec_zip_directory *directory, rec_error *err)
{
    uint64_t offset = file->size - REC_MIN(file->size, TAIL_BYTES);
    rec_source *source;
    size_t got;
    REC_TRY(file->open(file, offset, true, &source, err));
    uint8_t *tail = rec_alloc(TAIL_BYTES, 1);
    rec_status status = rec_source_read(source, tail, TAIL_BYTES, &got, err);
    rec_source_free(source);
    if (status == REC_OK)
        status = read_from(file, offset, rec_view_of(tail, got), directory, err);
    free(tail);
    return status;
}

static bool agree(const rec_zip_entry *entry, const rec_zip_member *member)
{
    return (member->size == REC_UNKNOWN || member->size == entry->size) &&
           (entry->name_hash == REC_UNKNOWN || member->name_hash == entry->name_hash);
}

/* Only a data descriptor, with a checksum and two sizes, may follow a member's data. */
static bool is_gap(uint64_t end, uint64_t next)
{
    return next > end && (next - end < 12 || next - end > 24 || (next - end) % 4 != 0);
}

rec_status rec_zip_directory_compare(const rec_zip_directory *directory,
                                     const rec_zip_members *members, rec_error *err)
{
    static const char unlisted[] = "its directory does not list what lies there";
    bool follows_mark = directory->count > 0 && directory->items->header_offset == SPLIT_MARK_BYTES;
    uint64_t end = follows_mark ? SPLIT_MARK_BYTES : 0;
    for (size_t i = 0; i < directory->count; i++) {
        const rec_zip_entry *entry = &directory->items[i];
        if (is_gap(end, entry->header_offset))
            return fail_at(end, unlisted, err);
        if (i >= members->count || !agree(entry, &members->items[i]))
            return fail_at(entry->header_offset, "the member that its directory lists is not there",
                           err);
        end = members->items[i].data_offset + entry->stored_size;
    }
    if (members->count > directory->count || is_gap(end, directory->offset))
        return fail_at(end, unlisted, err);
    return REC_OK;
}
