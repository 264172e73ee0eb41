/* A manifest that parses must name nothing outside, and be written as text that parses the same. */
#include "dataset/meaning.h"
#include "store/path.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void check_meaning(rec_view text)
{
    rec_error err = {0};
    rec_meaning meaning = {0}, copy = {0};
    if (rec_meaning_parse(text, &meaning, &err) == REC_OK &&
        (rec_meaning_copy(&copy, &meaning, &err) != REC_OK ||
         strcmp(rec_meaning_fingerprint(&meaning).text, rec_meaning_fingerprint(&copy).text) != 0))
        abort();
    rec_meaning_free(&copy);
    rec_meaning_free(&meaning);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_error err = {0};
    rec_manifest manifest, reread;
    rec_buf text = {0};
    if (rec_manifest_parse(rec_view_of(data, size), "fuzz", &manifest, &err) != REC_OK)
        return 0;
    rec_manifest_format(&manifest, (rec_view){0}, &text);
    if (rec_manifest_parse(rec_buf_view(&text), "written", &reread, &err) != REC_OK ||
        reread.count != manifest.count)
        abort();
    for (size_t i = 0; i < manifest.count; i++) {
        const rec_shard_entry *a = &manifest.shards[i], *b = &reread.shards[i];
        if (!rec_path_is_inside(a->name) || strcmp(a->name, b->name) != 0 || a->size != b->size ||
            a->crc32c != b->crc32c || a->crc64 != b->crc64 ||
            !rec_tally_equal(&a->tally, &b->tally))
            abort();
    }
    for (size_t i = 0; i < manifest.side_count; i++)
        if (!rec_path_is_inside(manifest.side_files[i].name))
            abort();
    check_meaning(rec_view_of(data + manifest.meaning.offset, manifest.meaning.size));
    rec_buf_free(&text);
    rec_manifest_free(&reread);
    rec_manifest_free(&manifest);
    return 0;
}
