#include "stream/identity.h"

#include "base/alloc.h"
#include "example/encode.h"
#include "stream/file_keys.h"

#include <openssl/evp.h>
#include <stdlib.h>

#define LONGEST_VARINT 10

/* What is hashed comes first, so that one kind never equals another. */
enum {
    OF_BYTES,
    OF_EXAMPLE,
    OF_FILES
};

struct rec_identifier {
    EVP_MD *sha256;
    EVP_MD_CTX *digest;
    size_t size;
    uint8_t pending[4096]; /* small pieces are hashed together */
};

/* With the algorithm at hand, OpenSSL can fail only for lack of memory. */
static void require(int succeeded)
{
    if (!succeeded)
        rec_out_of_memory();
}

rec_identifier *rec_identifier_new(void)
{
    rec_identifier *self = rec_alloc(1, sizeof *self);
    self->sha256 = rec_allocated(EVP_MD_fetch(NULL, "SHA256", NULL));
    self->digest = rec_allocated(EVP_MD_CTX_new());
    return self;
}

static void flush(rec_identifier *self)
{
    require(EVP_DigestUpdate(self->digest, self->pending, self->size));
    self->size = 0;
}

static inline void add_number(rec_identifier *self, uint64_t number)
{
    if (self->size + LONGEST_VARINT > sizeof self->pending)
        flush(self);
    self->size = (size_t)(rec_put_varint(self->pending + self->size, number) - self->pending);
}

static void add_bytes(rec_identifier *self, rec_view bytes)
{
    add_number(self, bytes.size);
    if (bytes.size > sizeof self->pending - self->size) {
        flush(self);
        require(EVP_DigestUpdate(self->digest, bytes.data, bytes.size));
    } else if (bytes.size > 0) {
        memcpy(self->pending + self->size, bytes.data, bytes.size);
        self->size += bytes.size;
    }
}

/* Every piece has its count before it, so no two contents give the same bytes. */
static void add_feature(rec_identifier *self, const rec_feature *feature)
{
    rec_view values = feature->values;
    add_number(self, (uint64_t)feature->count << 2 | feature->kind);
    if (feature->kind == REC_KIND_FLOAT)
        add_bytes(self, values);
    while (feature->kind == REC_KIND_INT64 && values.size > 0)
        add_number(self, (uint64_t)rec_next_int64(&values));
    while (feature->kind == REC_KIND_BYTES && values.size > 0)
        add_bytes(self, rec_next_bytes(&values));
}

static void add_list(rec_identifier *self, rec_example *example, const rec_feature *list)
{
    add_number(self, list->count);
    for (rec_view steps = list->values; steps.size > 0;) {
        rec_feature step = rec_next_step(example, &steps);
        add_feature(self, &step);
    }
}

/* With no `roles`, no key is a name. */
static void add_example(rec_identifier *self, rec_example *example, rec_view roles)
{
    size_t names = 0;
    for (size_t i = 0; i < roles.size; i++)
        names += roles.data[i] == REC_ROLE_NAME;
    add_number(self, example->features.count - names);
    for (size_t i = 0; i < example->features.count; i++) {
        if (names > 0 && roles.data[i] == REC_ROLE_NAME)
            continue;
        add_bytes(self, example->features.items[i].key);
        add_feature(self, &example->features.items[i]);
    }
    for (size_t i = 0; i < example->lists.count; i++) {
        add_bytes(self, example->lists.items[i].key);
        add_list(self, example, &example->lists.items[i]);
    }
}

static bool add_key(rec_identifier *self, rec_example *example, rec_view key)
{
    const rec_feature *feature = rec_features_find(&example->features, key);
    const rec_feature *list = rec_features_find(&example->lists, key);
    bool is_feature = feature && feature->kind != REC_KIND_NONE;
    add_number(self, is_feature);
    if (is_feature)
        add_feature(self, feature);
    else if (list)
        add_list(self, example, list);
    return is_feature || list;
}

static void begin(rec_identifier *self)
{
    require(EVP_DigestInit_ex2(self->digest, self->sha256, NULL));
    self->size = 0;
}

static rec_identity end(rec_identifier *self)
{
    uint8_t digest[EVP_MAX_MD_SIZE];
    flush(self);
    require(EVP_DigestFinal_ex(self->digest, digest, NULL));
    return (rec_identity){rec_load64(digest), rec_load64(digest + 8)};
}

rec_identity rec_identify_files(rec_identifier *self, const rec_example *example, rec_view roles)
{
    begin(self);
    add_number(self, OF_FILES);
    for (size_t i = 0; i < roles.size; i++)
        if (roles.data[i] == REC_ROLE_CONTENT)
            add_feature(self, &example->features.items[i]);
    return end(self);
}

rec_identity rec_identify_unnamed(rec_identifier *self, rec_example *example, rec_view roles)
{
    begin(self);
    add_number(self, OF_EXAMPLE);
    add_example(self, example, roles);
    return end(self);
}

const char *rec_identify(rec_identifier *self, rec_view payload, rec_example *example,
                         const rec_strings *keys, rec_identity *identity)
{
    /* Fields that the parser skips could be all that tells two records apart. */
    bool understood = example && !example->skipped_fields;
    begin(self);
    for (size_t i = 0; i < keys->count; i++) {
        if (!example || !add_key(self, example, rec_view_text(keys->items[i])))
            return keys->items[i];
    }
    if (keys->count == 0) {
        add_number(self, understood ? OF_EXAMPLE : OF_BYTES);
        if (understood)
            add_example(self, example, (rec_view){0});
        else
            add_bytes(self, payload);
    }
    *identity = end(self);
    return NULL;
}

void rec_identifier_free(rec_identifier *self)
{
    if (!self)
        return;
    EVP_MD_CTX_free(self->digest);
    EVP_MD_free(self->sha256);
    free(self);
}
