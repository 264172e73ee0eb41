#include "base/checksum.h"

#include "base/alloc.h"
#include "base/crc32c_wide.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define POLYNOMIAL 0x82f63b78U

typedef unsigned crc32c_fn(unsigned char *data, int size, unsigned state);

static uint32_t crc32c_with(crc32c_fn *step, uint32_t crc, const uint8_t *data, size_t size)
{
    uint32_t state = ~crc;
    /* ISA-L counts in int. */
    for (size_t at = 0; at < size; at += REC_GIB)
        state = step((unsigned char *)data + at, (int)REC_MIN(size - at, REC_GIB), state);
    return ~state;
}

uint32_t rec_crc32c(uint32_t crc, const void *data, size_t size)
{
    uint32_t state = ~crc;
    size_t done = rec_crc32c_wide(&state, data, size);
    return done == size
               ? ~state
               : crc32c_with(crc32_iscsi, ~state, (const uint8_t *)data + done, size - done);
}

uint32_t rec_crc32c_portable(uint32_t crc, const void *data, size_t size)
{
    return crc32c_with(crc32_iscsi_base, crc, data, size);
}

/* Multiplies two polynomials modulo the CRC's; the top bit is the coefficient of x^0. */
static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a != 0; a <<= 1) {
        if (a & 0x80000000U)
            product ^= b;
        b = b >> 1 ^ (b & 1 ? POLYNOMIAL : 0);
    }
    return product;
}

uint32_t rec_crc32c_combine(uint32_t first, uint32_t second, uint64_t second_bytes)
{
    /* Each byte that follows multiplies the first CRC by x^8. */
    for (uint32_t power = 0x80000000U >> 8; second_bytes != 0; second_bytes >>= 1) {
        if (second_bytes & 1)
            first = multiply(first, power);
        power = multiply(power, power);
    }
    return first ^ second;
}

uint64_t rec_crc64(uint64_t crc, const void *data, size_t size)
{
    return size > 0 ? crc64_ecma_refl(crc, data, size) : crc;
}

uint64_t rec_hash64(rec_view bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.size > 0 ? bytes.data : (const uint8_t *)"", bytes.size,
                                seed);
}
