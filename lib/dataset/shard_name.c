#include "dataset/shard_name.h"

#include "base/alloc.h"
#include "base/text.h"
#include "store/path.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"
#define HADOOP_DIGITS 5
#define MOST_DIGITS 6
#define UUID_FORM "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx"

static bool is_extension(const char *text)
{
    return text[0] == '\0' || text[0] == '.';
}

/* Saturates above REC_MAX_SHARDS. */
static uint64_t read_number(const char *digits)
{
    uint64_t value = 0;
    for (; isdigit((unsigned char)*digits) && value <= REC_MAX_SHARDS; digits++)
        value = value * 10 + (uint64_t)(*digits - '0');
    return value;
}

static rec_set_name set_of(const char *path, const char *stem_end, uint64_t count,
                           const char *extension)
{
    return (rec_set_name){.stem = rec_strndup(path, (size_t)(stem_end - path)),
                          .extension = rec_strdup(extension),
                          .is_set = true,
                          .count = count};
}

rec_status rec_set_name_parse(const char *text, rec_set_name *set, rec_error *err)
{
    const char *base = rec_path_base(text);
    const char *at = strrchr(base, '@');
    size_t digits = at ? strspn(at + 1, DIGITS) : 0;
    *set = (rec_set_name){0};
    if (!at || at == base || !is_extension(at + 1 + digits)) {
        *set = rec_set_name_single(text);
        return REC_OK;
    }
    uint64_t count = read_number(at + 1);
    if (digits > 0 && (count == 0 || count > REC_MAX_SHARDS))
        return rec_fail(err, REC_USAGE, "\"%s\": a set has from 1 to %d shards", text,
                        REC_MAX_SHARDS);
    *set = set_of(text, at, count, at + 1 + digits);
    return REC_OK;
}

bool rec_shard_name_parse(const char *path, rec_set_name *set, uint64_t *index)
{
    const char *base = rec_path_base(path);
    /* From the right, since a stem may itself be the name of a shard. */
    for (size_t at = strlen(base); at-- > 1;) {
        if (base[at] != '-')
            continue;
        const char *first = base + at + 1;
        const char *of = first + strspn(first, DIGITS);
        if (of == first || !rec_starts_with(of, "-of-"))
            continue;
        const char *extension = of + 4 + strspn(of + 4, DIGITS);
        uint64_t count = read_number(of + 4);
        if (count == 0 || count > REC_MAX_SHARDS || read_number(first) > count ||
            !is_extension(extension))
            continue;
        *set = set_of(path, base + at, count, extension);
        if (index)
            *index = read_number(first);
        return true;
    }
    return false;
}

bool rec_is_shard_name(const char *path)
{
    rec_set_name set = {0};
    bool numbered = rec_shard_name_parse(path, &set, NULL);
    rec_set_name_free(&set);
    return numbered;
}

char *rec_name_without_numbers(const char *text)
{
    const char *base = rec_path_base(text);
    rec_set_name set = {0};
    rec_part_name part;
    rec_error malformed = {0};
    if (rec_shard_name_parse(base, &set, NULL) ||
        (rec_set_name_parse(base, &set, &malformed) == REC_OK && set.is_set)) {
        char *name = rec_format("%s%s", set.stem, set.extension);
        rec_set_name_free(&set);
        return name;
    }
    rec_set_name_free(&set);
    if (!rec_part_name_parse(base, &part) || part.digits.size < REC_PART_DIGITS ||
        part.prefix.size == 0 || !strchr("-_.", base[part.prefix.size - 1]))
        return rec_strdup(base);
    return rec_format("%.*s%s", (int)part.prefix.size - 1, base, (const char *)part.extension.data);
}

rec_compression rec_named_compression(const char *text)
{
    char *name = rec_name_without_numbers(text);
    rec_compression compression = rec_compression_of_name(name, NULL);
    free(name);
    return compression;
}

bool rec_guard_name_parse(const char *path, rec_set_name *set)
{
    const char *infix = strstr(rec_path_base(path), REC_GUARD_INFIX);
    if (!infix || !is_extension(infix + strlen(REC_GUARD_INFIX)))
        return false;
    *set = set_of(path, infix, 0, infix + strlen(REC_GUARD_INFIX));
    return true;
}

bool rec_is_guard_name(const char *path)
{
    return strstr(rec_path_base(path), REC_GUARD_INFIX) != NULL;
}

rec_set_name rec_set_name_for(const char *path)
{
    rec_set_name set;
    bool is_member = rec_guard_name_parse(path, &set) || rec_shard_name_parse(path, &set, NULL);
    return is_member ? set : rec_set_name_single(path);
}

char *rec_set_name_text(const rec_set_name *set)
{
    if (!set->is_set)
        return rec_strdup(set->stem);
    if (set->count == 0)
        return rec_format("%s@%s", set->stem, set->extension);
    return rec_format("%s@%" PRIu64 "%s", set->stem, set->count, set->extension);
}

rec_set_name rec_set_name_single(const char *path)
{
    return (rec_set_name){.stem = rec_strdup(path), .extension = rec_strdup("")};
}

rec_set_name rec_set_name_copy(const rec_set_name *set)
{
    rec_set_name copy = *set;
    copy.stem = rec_strdup(set->stem);
    copy.extension = rec_strdup(set->extension);
    return copy;
}

void rec_set_name_free(rec_set_name *set)
{
    free(set->stem);
    free(set->extension);
    *set = (rec_set_name){0};
}

/* The extension less its compression: `.tfrecord.gz` and `.tfrecord` are one format. */
static rec_view format_of(const rec_set_name *set)
{
    char *name = rec_format("x%s", set->extension);
    const char *end = NULL;
    bool plain = rec_compression_of_name(name, &end) == REC_PLAIN;
    size_t size = plain ? strlen(set->extension) : (size_t)(end - name) - 1;
    free(name);
    return rec_view_of(set->extension, size);
}

bool rec_set_same(const rec_set_name *a, const rec_set_name *b)
{
    return a->is_set && b->is_set && strcmp(a->stem, b->stem) == 0 &&
           rec_view_equal(format_of(a), format_of(b));
}

char *rec_set_key(const rec_set_name *set)
{
    rec_view format = format_of(set);
    return rec_format("%s//@%.*s", set->stem, (int)format.size, set->extension);
}

char *rec_shard_key(const char *path)
{
    rec_set_name set = {0};
    char *key = rec_shard_name_parse(path, &set, NULL) ? rec_set_key(&set) : NULL;
    rec_set_name_free(&set);
    return key;
}

char *rec_dataset_key(const char *path)
{
    rec_set_name set = rec_set_name_for(path);
    char *key = set.is_set ? rec_set_key(&set) : rec_strdup(path);
    rec_set_name_free(&set);
    return key;
}

bool rec_keys_cover(const rec_names *keys, const char *path)
{
    char *key = rec_shard_key(path);
    bool covered = rec_names_has(keys, path) || (key && rec_names_has(keys, key));
    free(key);
    return covered;
}

bool rec_set_owns(const rec_set_name *set, const char *path)
{
    rec_set_name other;
    if (!rec_starts_with(path, set->stem) || !rec_shard_name_parse(path, &other, NULL))
        return false;
    bool owned = rec_set_same(set, &other);
    rec_set_name_free(&other);
    return owned;
}

int rec_shard_digits(uint64_t count)
{
    int digits = snprintf(NULL, 0, "%" PRIu64, count);
    return REC_MAX(digits, 5);
}

char *rec_shard_path(const rec_set_name *set, uint64_t index, uint64_t count)
{
    if (!set->is_set)
        return rec_strdup(set->stem);
    int digits = rec_shard_digits(count);
    return rec_format("%s-%0*" PRIu64 "-of-%0*" PRIu64 "%s", set->stem, digits, index, digits,
                      count, set->extension);
}

char *rec_guard_path(const rec_set_name *set)
{
    return rec_format("%s" REC_GUARD_INFIX "%s", set->stem, set->extension);
}

char *rec_manifest_path(const char *stem)
{
    const char *base = rec_path_base(stem);
    return rec_format("%.*s" REC_BOOKKEEPING "/%s.json", (int)(base - stem), stem, base);
}

char *rec_second_manifest_path(const rec_set_name *set)
{
    rec_view format = set->is_set ? format_of(set) : rec_view_text("file");
    char *name = rec_format("%s@%.*s", set->stem, (int)format.size, (const char *)format.data);
    char *path = rec_manifest_path(name);
    free(name);
    return path;
}

static rec_view find_uuid(rec_view text)
{
    const size_t size = strlen(UUID_FORM);
    for (size_t at = 0; at + size <= text.size; at++) {
        size_t i = 0;
        while (i < size &&
               (UUID_FORM[i] == '-' ? text.data[at + i] == '-' : isxdigit(text.data[at + i])))
            i++;
        if (i == size)
            return rec_view_of(text.data + at, size);
    }
    return rec_view_text("");
}

/* Spark counts the files of one task as `.c000` below a partition, and as `-c000` elsewhere. */
static size_t partition_counter_bytes(const char *extension)
{
    bool found = rec_starts_with(extension, ".c") && strspn(extension + 2, DIGITS) == 3;
    return found ? strlen(".c000") : 0;
}

static rec_part_name split_at(const char *path, const char *digits)
{
    const char *tail = digits + strspn(digits, DIGITS), *extension = tail + strcspn(tail, ".");
    rec_part_name part = {.prefix = rec_view_of(path, (size_t)(digits - path)),
                          .digits = rec_view_of(digits, (size_t)(tail - digits)),
                          .tail = rec_view_of(tail, (size_t)(extension - tail)),
                          .extension = rec_view_text(extension),
                          .number = strtoull(digits, NULL, 10)};
    part.job = find_uuid(part.tail);
    size_t counter = part.job.size > 0 ? partition_counter_bytes(extension) : 0;
    part.of_partition = counter > 0;
    part.tail.size += counter;
    part.extension = rec_view_from(part.extension, counter);
    return part;
}

static bool has_hadoop_prefix(const char *base, const char *digits)
{
    if (rec_starts_with(base, "part-") && digits == base + strlen("part-"))
        return true;
    return digits - base > 3 &&
           (rec_starts_with(digits - 3, "-r-") || rec_starts_with(digits - 3, "-m-"));
}

bool rec_part_name_parse(const char *path, rec_part_name *part)
{
    const char *base = rec_path_base(path);
    bool found = false;
    for (const char *at = base; *(at += strcspn(at, DIGITS)); at += strspn(at, DIGITS)) {
        size_t width = strspn(at, DIGITS);
        /* In `x_007.v2.tfrecord` the short number belongs to the extension. */
        if (width > MOST_DIGITS || (found && width < REC_PART_DIGITS))
            continue;
        rec_part_name here = split_at(path, at);
        here.of_hadoop = width >= HADOOP_DIGITS && has_hadoop_prefix(base, at) &&
                         (here.tail.size == 0 || here.job.size > 0);
        /* In `v100.2.tfrecord` the digits are not the last number. */
        bool ends_stem =
            here.tail.size == 0 && (at[width] == '\0' || !isdigit((unsigned char)at[width + 1]));
        if (here.of_hadoop || ends_stem) {
            *part = here;
            found = true;
        }
        if (here.of_hadoop)
            break;
    }
    return found && !rec_is_shard_name(path);
}

static char *glob_with(const rec_part_name *part, const char *number, size_t size)
{
    return rec_format("%.*s%.*s%s", (int)part->prefix.size, (const char *)part->prefix.data,
                      (int)size, number, (const char *)part->extension.data);
}

char *rec_part_glob(const rec_part_name *part)
{
    const char *number = part->of_hadoop ? "?????*" : "[0-9]*";
    return glob_with(part, number, strlen(number));
}

char *rec_part_exact_glob(const rec_part_name *part)
{
    return part->tail.size > 0 ? rec_part_glob(part) : glob_with(part, "??????", part->digits.size);
}

bool rec_part_has_glob(const char *path, const char *glob)
{
    rec_part_name part;
    char *own = rec_part_name_parse(path, &part) ? rec_part_glob(&part) : NULL;
    bool same = own && strcmp(own, glob) == 0;
    free(own);
    return same;
}

char *rec_part_path(const rec_part_name *part, uint64_t number)
{
    int padded = part->digits.data[0] == '0' ? (int)part->digits.size : 1;
    int width = part->of_hadoop ? HADOOP_DIGITS : padded;
    return rec_format("%.*s%0*" PRIu64 "%s", (int)part->prefix.size,
                      (const char *)part->prefix.data, width, number,
                      (const char *)part->tail.data);
}

char *rec_hadoop_crc_path(const char *path)
{
    char *name = rec_format(".%s.crc", rec_path_base(path));
    char *crc = rec_path_beside(path, name);
    free(name);
    return crc;
}
