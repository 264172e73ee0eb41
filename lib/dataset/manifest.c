#include "dataset/manifest.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "dataset/shard_name.h"
#include "json/json.h"
#include "json/lexer.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define KEPT_MEANING_BYTES (16 * REC_KIB)
#define UNCHARGED_BYTES REC_MIB

rec_tally rec_manifest_total(const rec_manifest *manifest)
{
    rec_tally total = {0};
    for (size_t i = 0; i < manifest->count; i++)
        rec_tally_merge(&total, &manifest->shards[i].tally);
    return total;
}

/* JSON has no way to spell a file name that is not UTF-8. */
static void set_name(json_object *json, const char *name)
{
    rec_json_set_text(json, "name", name);
    if (rec_is_utf8(rec_view_text(name)))
        return;
    rec_buf encoded = {0};
    rec_buf_add_base64(&encoded, rec_view_text(name));
    rec_json_set_text(json, "name_base64", rec_buf_text(&encoded));
    rec_buf_free(&encoded);
}

static bool get_name(json_object *json, char **name)
{
    const char *plain = rec_json_text(json, "name");
    const char *encoded = rec_json_text(json, "name_base64");
    rec_buf bytes = {0};
    if (!plain && !encoded)
        return true;
    if (!encoded)
        rec_buf_add_text(&bytes, plain);
    bool valid = (!encoded || rec_buf_add_unbase64(&bytes, rec_view_text(encoded))) &&
                 strlen(rec_buf_text(&bytes)) == bytes.size &&
                 rec_path_is_inside(rec_buf_text(&bytes));
    if (valid)
        *name = rec_buf_take_text(&bytes);
    rec_buf_free(&bytes);
    return valid;
}

json_object *rec_shard_entry_to_json(const rec_shard_entry *entry)
{
    json_object *json = rec_json_object();
    if (entry->name)
        set_name(json, entry->name);
    rec_json_set_text(json, "compression", rec_compression_name(entry->compression));
    rec_json_set_count(json, "size", entry->size);
    rec_json_set_text(json, "crc32c", rec_hex64_text(entry->crc32c).text + 8);
    rec_json_set_text(json, "crc64", rec_hex64_text(entry->crc64).text);
    rec_tally_to_json(&entry->tally, json);
    return json;
}

static bool get_hex(json_object *json, const char *key, size_t digits, uint64_t *value)
{
    const char *text = rec_json_text(json, key);
    return text && strlen(text) == digits && rec_parse_hex(text, value);
}

static bool get_compression(json_object *json, rec_compression *compression)
{
    const char *text = rec_json_text(json, "compression");
    for (int kind = REC_PLAIN; text && kind <= REC_ZSTD; kind++) {
        *compression = (rec_compression)kind;
        if (strcmp(text, rec_compression_name(*compression)) == 0)
            return true;
    }
    return false;
}

bool rec_shard_entry_from_json(json_object *json, rec_shard_entry *entry)
{
    uint64_t crc32c = 0;
    *entry = (rec_shard_entry){0};
    bool valid = get_compression(json, &entry->compression) &&
                 rec_json_count(json, "size", &entry->size) &&
                 get_hex(json, "crc32c", 8, &crc32c) && get_hex(json, "crc64", 16, &entry->crc64) &&
                 rec_tally_from_json(json, &entry->tally) && get_name(json, &entry->name);
    entry->crc32c = (uint32_t)crc32c;
    return valid;
}

static int compare_side_files(const void *a, const void *b)
{
    return strcmp(((const rec_side_entry *)a)->name, ((const rec_side_entry *)b)->name);
}

/* Where it is, or would be. */
static size_t place_of_side_file(const rec_manifest *manifest, const char *name)
{
    size_t low = 0, high = manifest->side_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(manifest->side_files[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

const rec_side_entry *rec_manifest_side_file(const rec_manifest *manifest, const char *name)
{
    size_t at = place_of_side_file(manifest, name);
    return at < manifest->side_count && strcmp(manifest->side_files[at].name, name) == 0
               ? &manifest->side_files[at]
               : NULL;
}

void rec_manifest_cover(rec_manifest *manifest, const char *name, const rec_side_entry *entry)
{
    size_t at = place_of_side_file(manifest, name);
    if (!rec_manifest_side_file(manifest, name)) {
        size_t later = manifest->side_count - at;
        manifest->side_files =
            rec_grow(manifest->side_files, manifest->side_count++, sizeof *entry);
        memmove(manifest->side_files + at + 1, manifest->side_files + at, later * sizeof *entry);
        manifest->side_files[at].name = rec_strdup(name);
    }
    manifest->side_files[at].size = entry->size;
    manifest->side_files[at].hash = entry->hash;
}

static void add_side_files(const rec_manifest *manifest, rec_buf *text)
{
    rec_buf_add_text(text, ",\n  \"side_files\": [");
    for (size_t i = 0; i < manifest->side_count; i++) {
        const rec_side_entry *entry = &manifest->side_files[i];
        json_object *json = rec_json_object();
        set_name(json, entry->name);
        rec_json_set_count(json, "size", entry->size);
        rec_json_set_text(json, "xxh128", rec_hash128_text(entry->hash).text);
        rec_buf_printf(text, "%s\n    %s", i > 0 ? "," : "", rec_json_line(json));
        json_object_put(json);
    }
    rec_buf_add_text(text, "\n  ]");
}

/* One shard a line: it reads well in grep and diff, and no tree of all shards is built. */
void rec_manifest_format(const rec_manifest *manifest, rec_view meaning, rec_buf *text)
{
    rec_tally total = rec_manifest_total(manifest);
    rec_buf_printf(text, "{\n  \"format\": \"" REC_MANIFEST_FORMAT "\",\n  \"version\": %d,\n",
                   REC_MANIFEST_VERSION);
    if (manifest->job[0] != '\0') {
        json_object *job = rec_json_new_text(manifest->job);
        rec_buf_printf(text, "  \"job\": %s,\n", rec_json_line(job));
        json_object_put(job);
    }
    rec_buf_printf(text,
                   "  \"records\": %" PRIu64 ",\n  \"payload_bytes\": %" PRIu64 ",\n"
                   "  \"digest\": \"%s\",\n  \"shards\": [",
                   total.records, total.payload_bytes, rec_digest_text(total.digest).text);
    for (size_t i = 0; i < manifest->count; i++) {
        json_object *shard = rec_shard_entry_to_json(&manifest->shards[i]);
        rec_buf_printf(text, "%s\n    %s", i > 0 ? "," : "", rec_json_line(shard));
        json_object_put(shard);
    }
    rec_buf_add_text(text, "\n  ]");
    json_object *lineage = rec_lineage_to_json(&manifest->lineage);
    if (lineage)
        rec_buf_printf(text, ",\n  \"lineage\": %s", rec_json_line(lineage));
    json_object_put(lineage);
    if (manifest->side_count > 0)
        add_side_files(manifest, text);
    if (meaning.size > 0) {
        rec_buf_add_text(text, ",\n  \"meaning\": ");
        rec_buf_add(text, meaning.data, meaning.size);
    }
    rec_buf_add_text(text, "\n}\n");
}

rec_status rec_manifest_fetch_meaning(rec_store *store, const char *path,
                                      const rec_manifest *manifest, rec_buf *text, rec_error *err)
{
    const rec_meaning_place *place = &manifest->meaning;
    if (place->text || place->size == 0) {
        rec_buf_add(text, place->text, place->size);
        return REC_OK;
    }
    /* Not as a range, which a web server may refuse, and a gzip encoding would shift. */
    rec_source *source;
    rec_view bytes;
    rec_status status;
    size_t start = text->size, skip = place->offset, left = place->size;
    REC_TRY(rec_store_open(store, path, &(rec_read_options){.inflates = true}, &source, err));
    rec_buf_reserve(text, place->size);
    while ((status = rec_source_next(source, &bytes, err)) == REC_OK && bytes.size > 0) {
        size_t skipped = REC_MIN(skip, bytes.size), taken = REC_MIN(left, bytes.size - skipped);
        rec_buf_add(text, bytes.data + skipped, taken);
        skip -= skipped;
        left -= taken;
    }
    rec_source_free(source);
    REC_TRY(status);
    if (rec_hash128_equal(rec_hash128_of(rec_view_from(rec_buf_view(text), start)), place->hash))
        return REC_OK;
    return rec_fail(err, REC_CHANGED, "\"%s\" changed while it was being read", path);
}

/*
 * A manifest is read one shard at a time: a tree of all its JSON would take 2 KiB for each.
 * This is how deep its members lie, the items of "shards", and their members.
 */
enum {
    HEAD_DEPTH = 1,
    LIST_DEPTH,
    SHARD_DEPTH,
    MAX_DEPTH = 64
};

#define MAX_MEMBERS 256
#define MAX_LINEAGE_BYTES (4 * REC_MIB)

typedef struct {
    rec_manifest *manifest;
    json_object *head, *shard; /* their numbers and strings, all as strings */
    rec_json_lexer lexer;
    bool in_shards, in_side_files, in_meaning, has_shards, bad_side_file;
    size_t lineage_at; /* where it starts, while it is being passed over; else 0 */
    bool bad_lineage;
    rec_names names;
    const char *fault; /* of the last shard; a later version may explain it */
} parser;

static void add_shard(parser *self)
{
    if (self->fault)
        return;
    rec_shard_entry *entry = REC_APPEND(self->manifest->shards, self->manifest->count);
    if (!rec_shard_entry_from_json(self->shard, entry) || !entry->name ||
        rec_find_bookkeeping(entry->name))
        self->fault = "has a missing or malformed field, or a name outside the dataset";
    else if (rec_names_add(&self->names, rec_view_text(entry->name)) + 1 != self->manifest->count)
        self->fault = "repeats a name";
}

static void add_side_file(parser *self)
{
    if (self->bad_side_file)
        return;
    rec_side_entry *entry = REC_APPEND(self->manifest->side_files, self->manifest->side_count);
    const char *hash = rec_json_text(self->shard, "xxh128");
    self->bad_side_file = !hash || !rec_hash128_parse(hash, &entry->hash) ||
                          !rec_json_count(self->shard, "size", &entry->size) ||
                          !get_name(self->shard, &entry->name) || !entry->name ||
                          rec_find_bookkeeping(entry->name);
}

static void end_meaning(parser *self)
{
    rec_meaning_place *place = &self->manifest->meaning;
    place->size = self->lexer.offset - place->offset;
    rec_view text = rec_view_of(self->lexer.text.data + place->offset, place->size);
    place->hash = rec_hash128_of(text);
    free(place->text);
    place->text =
        text.size <= KEPT_MEANING_BYTES ? rec_strndup((const char *)text.data, text.size) : NULL;
    self->in_meaning = false;
}

static void end_lineage(parser *self)
{
    rec_view text = rec_view_of(self->lexer.text.data + self->lineage_at,
                                self->lexer.offset - self->lineage_at);
    json_object *json = NULL;
    rec_lineage_free(&self->manifest->lineage);
    self->bad_lineage |= text.size > MAX_LINEAGE_BYTES ||
                         rec_json_parse(text, "", &json, &(rec_error){0}) != REC_OK ||
                         !rec_lineage_from_json(json, &self->manifest->lineage);
    json_object_put(json);
    self->lineage_at = 0;
}

static void take_token(parser *self)
{
    rec_json_token token = self->lexer.token;
    size_t depth = self->lexer.depth;
    const char *key = rec_buf_text(&self->lexer.key);
    json_object *owner = depth == HEAD_DEPTH    ? self->head
                         : depth == SHARD_DEPTH ? self->shard
                                                : NULL;
    if (self->in_meaning) {
        if (depth == HEAD_DEPTH)
            end_meaning(self);
    } else if (self->lineage_at > 0) {
        if (depth == HEAD_DEPTH)
            end_lineage(self);
    } else if (token == REC_JSON_OBJECT && depth == LIST_DEPTH && strcmp(key, "lineage") == 0) {
        self->lineage_at = self->lexer.offset - 1;
    } else if (token == REC_JSON_OBJECT && depth == LIST_DEPTH && strcmp(key, "meaning") == 0) {
        self->in_meaning = true;
        self->manifest->meaning.offset = self->lexer.offset - 1;
    } else if (token == REC_JSON_NUMBER || token == REC_JSON_STRING) {
        if (owner && json_object_object_length(owner) < MAX_MEMBERS)
            rec_json_set(owner, key, rec_json_new_bytes(rec_buf_view(&self->lexer.value)));
    } else if (token == REC_JSON_ARRAY && depth == LIST_DEPTH && strcmp(key, "shards") == 0) {
        self->in_shards = self->has_shards = true;
    } else if (token == REC_JSON_ARRAY && depth == LIST_DEPTH && strcmp(key, "side_files") == 0) {
        self->in_side_files = true;
    } else if (token == REC_JSON_OBJECT && depth == SHARD_DEPTH &&
               (self->in_shards || self->in_side_files)) {
        self->shard = rec_json_object();
    } else if (depth == LIST_DEPTH && self->shard) {
        (self->in_shards ? add_shard : add_side_file)(self);
        json_object_put(self->shard);
        self->shard = NULL;
    }
    self->in_shards &= depth >= LIST_DEPTH;
    self->in_side_files &= depth >= LIST_DEPTH;
}

static rec_status read_json(parser *self, const char *path, rec_error *err)
{
    rec_json_lexer *lexer = &self->lexer;
    while (rec_json_next(lexer) && lexer->depth < MAX_DEPTH)
        take_token(self);
    if (lexer->token == REC_JSON_DONE)
        return REC_OK;
    return rec_fail(
        err, REC_BAD_DATA, "manifest \"%s\", line %zu: %s", path, rec_json_line_number(lexer),
        lexer->token == REC_JSON_CUT_SHORT ? "it ends too early" : "this is not JSON in UTF-8");
}

static rec_status check_version(json_object *json, const char *path, rec_error *err)
{
    const char *format = rec_json_text(json, "format");
    uint64_t version = 0;
    if (!format || strcmp(format, REC_MANIFEST_FORMAT) != 0 ||
        !rec_json_count(json, "version", &version) || version == 0)
        return rec_fail(err, REC_BAD_DATA, "\"%s\" is not a reckit manifest", path);
    if (version <= REC_MANIFEST_VERSION)
        return REC_OK;
    rec_error_set(err, REC_UNSUPPORTED,
                  "\"%s\" is a version %" PRIu64 " manifest; this release reads up to version %d",
                  path, version, REC_MANIFEST_VERSION);
    return rec_hint(err, "upgrade reckit");
}

static rec_status read_manifest(parser *self, const char *path, rec_error *err)
{
    rec_manifest *manifest = self->manifest;
    rec_tally stated = {0};
    REC_TRY(read_json(self, path, err));
    REC_TRY(check_version(self->head, path, err));
    if (self->fault)
        return rec_fail(err, REC_BAD_DATA, "manifest \"%s\": shard %zu %s", path,
                        manifest->count - 1, self->fault);
    if (self->bad_side_file)
        return rec_fail(err, REC_BAD_DATA,
                        "manifest \"%s\": side file %zu has a missing or malformed field, or a "
                        "name outside the dataset",
                        path, manifest->side_count - 1);
    if (manifest->side_count > 1)
        qsort(manifest->side_files, manifest->side_count, sizeof(rec_side_entry),
              compare_side_files);
    for (size_t i = 1; i < manifest->side_count; i++)
        if (compare_side_files(&manifest->side_files[i - 1], &manifest->side_files[i]) == 0)
            return rec_fail(err, REC_BAD_DATA, "manifest \"%s\" lists the side file \"%s\" twice",
                            path, manifest->side_files[i].name);
    if (self->bad_lineage)
        return rec_fail(err, REC_BAD_DATA, "manifest \"%s\": its lineage is malformed", path);
    if (!self->has_shards || !rec_tally_from_json(self->head, &stated))
        return rec_fail(err, REC_BAD_DATA, "manifest \"%s\" lacks its shards or its totals", path);
    rec_tally total = rec_manifest_total(manifest);
    if (!rec_tally_equal(&stated, &total))
        return rec_fail(err, REC_BAD_DATA,
                        "manifest \"%s\": its totals are not the sum of its shards", path);
    const char *job = rec_json_text(self->head, "job");
    if (job && strlen(job) < sizeof manifest->job)
        snprintf(manifest->job, sizeof manifest->job, "%s", job);
    return REC_OK;
}

static void free_parser(parser *self)
{
    json_object_put(self->shard);
    json_object_put(self->head);
    rec_names_free(&self->names);
    rec_buf_free(&self->lexer.key);
    rec_buf_free(&self->lexer.value);
}

rec_status rec_manifest_parse(rec_view text, const char *path, rec_manifest *manifest,
                              rec_error *err)
{
    parser self = {.manifest = manifest, .head = rec_json_object(), .lexer.text = text};
    *manifest = (rec_manifest){0};
    rec_status status = read_manifest(&self, path, err);
    free_parser(&self);
    if (status != REC_OK)
        rec_manifest_free(manifest);
    return status;
}

rec_status rec_manifest_read_text(rec_store *store, const char *path, rec_buf *text,
                                  rec_charge *charge, rec_error *err)
{
    rec_error why = {0};
    if (rec_store_read_all(store, path, UNCHARGED_BYTES, text, &why) != REC_LIMIT)
        return rec_error_copy(err, &why);
    rec_file_info info;
    REC_TRY(rec_store_stat(store, path, &info, err));
    text->size = 0;
    if (info.size <= REC_MANIFEST_MAX_BYTES) {
        REC_TRY(rec_charge_window(charge, info.size, info.size, "reading a manifest", err));
        rec_buf_reserve(text, info.size);
    }
    return rec_store_read_all(store, path, REC_MANIFEST_MAX_BYTES, text, err);
}

rec_status rec_manifest_read(rec_store *store, const char *path, rec_manifest *manifest,
                             rec_side_entry *stored, rec_error *err)
{
    rec_buf text = {0};
    *manifest = (rec_manifest){0};
    rec_charge charge = {0};
    rec_status status = rec_manifest_read_text(store, path, &text, &charge, err);
    if (status == REC_OK)
        status = rec_manifest_parse(rec_buf_view(&text), path, manifest, err);
    if (stored)
        *stored = rec_side_entry_of(rec_buf_view(&text));
    rec_buf_free(&text);
    rec_charge_free(&charge);
    return status;
}

rec_status rec_manifest_read_names(rec_store *store, const char *path, rec_strings *names,
                                   rec_error *err)
{
    rec_buf text = {0};
    rec_manifest manifest = {0};
    rec_error ignored = {0};
    rec_charge charge = {0};
    rec_status status = rec_manifest_read_text(store, path, &text, &charge, err);
    parser self = {
        .manifest = &manifest, .head = rec_json_object(), .lexer.text = rec_buf_view(&text)};
    if (status == REC_OK && read_json(&self, path, &ignored) == REC_OK)
        for (size_t i = 0; i < self.names.count; i++)
            rec_strings_add(names, rec_names_text(&self.names, i));
    free_parser(&self);
    rec_manifest_free(&manifest);
    rec_buf_free(&text);
    rec_charge_free(&charge);
    return status;
}

void rec_manifest_free(rec_manifest *manifest)
{
    if (!manifest)
        return;
    for (size_t i = 0; i < manifest->count; i++)
        free(manifest->shards[i].name);
    free(manifest->shards);
    for (size_t i = 0; i < manifest->side_count; i++)
        free(manifest->side_files[i].name);
    free(manifest->side_files);
    rec_lineage_free(&manifest->lineage);
    free(manifest->meaning.text);
    *manifest = (rec_manifest){0};
}
