/* Checksums and hashes. Start a CRC from 0, and pass each result on to continue it. */
#ifndef REC_BASE_CHECKSUM_H
#define REC_BASE_CHECKSUM_H

#include "base/text.h"

uint32_t rec_crc32c(uint32_t crc, const void *data, size_t size);
/* Uses no special instruction: a second opinion on a suspect CPU. */
uint32_t rec_crc32c_portable(uint32_t crc, const void *data, size_t size);
/* The CRC of two byte strings joined, from the CRC of each. */
uint32_t rec_crc32c_combine(uint32_t first, uint32_t second, uint64_t second_bytes);
/* CRC-64/XZ. */
uint64_t rec_crc64(uint64_t crc, const void *data, size_t size);
/* XXH3, 64 bits. */
uint64_t rec_hash64(rec_view bytes, uint64_t seed);

/* The same, piece by piece. Taking the hash starts the stream afresh. */
typedef struct rec_hash_stream rec_hash_stream;

rec_hash_stream *rec_hash_stream_new(uint64_t seed);
void rec_hash_stream_add(rec_hash_stream *stream, rec_view bytes);
uint64_t rec_hash_stream_take(rec_hash_stream *stream);
void rec_hash_stream_free(rec_hash_stream *stream);

/* XXH3, 128 bits, which unlike a CRC may stand for a file. */
typedef struct {
    uint64_t high, low;
} rec_hash128;

typedef struct rec_hasher rec_hasher;

rec_hash128 rec_hash128_of(rec_view bytes);
/* The same, piece by piece. rec_hasher_end frees the hasher. */
rec_hasher *rec_hasher_new(void);
void rec_hasher_add(rec_hasher *hasher, rec_view bytes);
rec_hash128 rec_hasher_end(rec_hasher *hasher);
/* 32 hex digits, as xxh128sum prints them. */
rec_short_text rec_hash128_text(rec_hash128 hash);
bool rec_hash128_parse(const char *text, rec_hash128 *hash);

static inline bool rec_hash128_equal(rec_hash128 a, rec_hash128 b)
{
    return a.high == b.high && a.low == b.low;
}

/* SplitMix64's finaliser, a bijection. Digests and shuffles depend on it, so it never changes. */
static inline uint64_t rec_mix64(uint64_t value)
{
    value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9U;
    value = (value ^ value >> 27) * 0x94d049bb133111ebU;
    return value ^ value >> 31;
}

#endif
