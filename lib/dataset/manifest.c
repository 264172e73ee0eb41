#include "dataset/manifest.h"

#include "base/alloc.h"
#include "json/json.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdlib.h>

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

/* One shard a line: it reads well in grep and diff, and no tree of all shards is built. */
void rec_manifest_format(const rec_manifest *manifest, rec_buf *text)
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
    rec_buf_add_text(text, "\n  ]\n}\n");
}

void rec_manifest_free(rec_manifest *manifest)
{
    if (!manifest)
        return;
    for (size_t i = 0; i < manifest->count; i++)
        free(manifest->shards[i].name);
    free(manifest->shards);
    *manifest = (rec_manifest){0};
}
