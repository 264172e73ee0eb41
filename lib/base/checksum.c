#include "base/checksum.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <stdio.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#define POLYNOMIAL 0x82f63b78U

/*
 * CRC-32C on x86 processors with 256-bit carry-less multiplication. ISA-L uses either that unit,
 * with AVX-512, or the CRC instruction. This keeps both busy at once.
 */
#ifdef __x86_64__

#include <immintrin.h>
#include <pthread.h>

#define WIDE __attribute__((target("avx2,vpclmulqdq,pclmul,sse4.2")))
#define UNROLLED _Pragma("GCC unroll 8")

/*
 * A block is a part that is folded, then three for the CRC instruction; a step takes some of each.
 */
#define VECTORS 4
#define STREAMS 3
#define STREAM_WORDS 5
#define FOLD_STEP_BYTES (VECTORS * sizeof(__m256i))
#define STREAM_STEP_BYTES (STREAM_WORDS * sizeof(uint64_t))
#define STEP_BYTES (FOLD_STEP_BYTES + STREAMS * STREAM_STEP_BYTES)
#define LEAST_STEPS 16
#define MOST_STEPS 256

static bool usable;
static uint32_t fold_low, fold_high;
static uint32_t skip_stream[MOST_STEPS + 1]; /* by the number of steps */

/* x^(8 * bytes + 7), modulo the polynomial. A product in this bit order gains one more x. */
static uint32_t power(size_t bytes)
{
    return rec_crc32c_combine(0x80000000U >> 7, 0, bytes);
}

static void prepare(void)
{
    usable = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("vpclmulqdq") &&
             !__builtin_cpu_supports("avx512f");
    fold_low = power(FOLD_STEP_BYTES + 3);
    fold_high = power(FOLD_STEP_BYTES - 5);
    skip_stream[1] = power(STREAM_STEP_BYTES - 5);
    for (size_t steps = 2; steps <= MOST_STEPS; steps++)
        skip_stream[steps] = ~rec_crc32c_portable(
            ~skip_stream[steps - 1], (uint8_t[STREAM_STEP_BYTES]){0}, STREAM_STEP_BYTES);
}

/* What the register would be after one stream's worth of zeros. */
WIDE static uint64_t skip(uint64_t state, size_t steps)
{
    __m128i product = _mm_clmulepi64_si128(_mm_cvtsi64_si128((long long)state),
                                           _mm_cvtsi64_si128(skip_stream[steps]), 0);
    return _mm_crc32_u64(0, (uint64_t)_mm_cvtsi128_si64(product));
}

WIDE static uint32_t run_block(uint32_t state, const uint8_t *data, size_t steps)
{
    const __m256i factors = _mm256_set_epi64x(fold_high, fold_low, fold_high, fold_low);
    const uint8_t *words = data + steps * FOLD_STEP_BYTES;
    const size_t stream_bytes = steps * STREAM_STEP_BYTES;
    __m256i folded[VECTORS];
    uint64_t streams[STREAMS] = {0};

    UNROLLED for (size_t i = 0; i < VECTORS; i++) folded[i] =
        _mm256_loadu_si256((const __m256i *)data + i);
    folded[0] = _mm256_xor_si256(folded[0], _mm256_set_epi64x(0, 0, 0, state));
    for (size_t step = 1;; step++, words += STREAM_STEP_BYTES) {
        UNROLLED for (size_t word = 0; word < STREAM_WORDS; word++)
        {
            UNROLLED for (size_t i = 0; i < STREAMS; i++) streams[i] =
                _mm_crc32_u64(streams[i], rec_load64(words + i * stream_bytes + 8 * word));
        }
        if (step == steps)
            break;
        data += FOLD_STEP_BYTES;
        UNROLLED for (size_t i = 0; i < VECTORS; i++)
        {
            __m256i low = _mm256_clmulepi64_epi128(folded[i], factors, 0x00);
            __m256i high = _mm256_clmulepi64_epi128(folded[i], factors, 0x11);
            folded[i] = _mm256_xor_si256(
                _mm256_xor_si256(low, _mm256_loadu_si256((const __m256i *)data + i)), high);
        }
    }

    uint64_t rest[FOLD_STEP_BYTES / sizeof(uint64_t)], result = 0;
    UNROLLED for (size_t i = 0; i < VECTORS; i++)
        _mm256_storeu_si256((__m256i *)rest + i, folded[i]);
    for (size_t i = 0; i < sizeof rest / sizeof *rest; i++)
        result = _mm_crc32_u64(result, rest[i]);
    for (size_t i = 0; i < STREAMS; i++)
        result = skip(result, steps) ^ streams[i];
    return (uint32_t)result;
}

/* Runs the CRC's register over a prefix of the data, and returns its size. */
static size_t crc32c_wide(uint32_t *state, const uint8_t *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (size < LEAST_STEPS * STEP_BYTES)
        return 0;
    pthread_once(&once, prepare);
    size_t done = 0;
    for (size_t steps; usable && (steps = (size - done) / STEP_BYTES) >= LEAST_STEPS;
         done += steps * STEP_BYTES) {
        steps = steps < MOST_STEPS ? steps : MOST_STEPS;
        *state = run_block(*state, data + done, steps);
    }
    return done;
}

#else

static size_t crc32c_wide(uint32_t *state, const uint8_t *data, size_t size)
{
    (void)state;
    (void)data;
    (void)size;
    return 0;
}

#endif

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
    size_t done = crc32c_wide(&state, data, size);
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

struct rec_hash_stream {
    XXH3_state_t *state;
    uint64_t seed;
};

rec_hash_stream *rec_hash_stream_new(uint64_t seed)
{
    rec_hash_stream *stream = rec_alloc(1, sizeof *stream);
    *stream = (rec_hash_stream){rec_allocated(XXH3_createState()), seed};
    XXH3_64bits_reset_withSeed(stream->state, seed);
    return stream;
}

void rec_hash_stream_add(rec_hash_stream *stream, rec_view bytes)
{
    if (bytes.size > 0)
        XXH3_64bits_update(stream->state, bytes.data, bytes.size);
}

uint64_t rec_hash_stream_take(rec_hash_stream *stream)
{
    uint64_t hash = XXH3_64bits_digest(stream->state);
    XXH3_64bits_reset_withSeed(stream->state, stream->seed);
    return hash;
}

void rec_hash_stream_free(rec_hash_stream *stream)
{
    if (stream)
        XXH3_freeState(stream->state);
    free(stream);
}

rec_hash128 rec_hash128_of(rec_view bytes)
{
    XXH128_hash_t hash =
        XXH3_128bits(bytes.size > 0 ? bytes.data : (const uint8_t *)"", bytes.size);
    return (rec_hash128){hash.high64, hash.low64};
}

rec_hasher *rec_hasher_new(void)
{
    XXH3_state_t *state = rec_allocated(XXH3_createState());
    XXH3_128bits_reset(state);
    return (rec_hasher *)state;
}

void rec_hasher_add(rec_hasher *hasher, rec_view bytes)
{
    XXH3_128bits_update((XXH3_state_t *)hasher, bytes.data, bytes.size);
}

rec_hash128 rec_hasher_end(rec_hasher *hasher)
{
    XXH128_hash_t hash = XXH3_128bits_digest((XXH3_state_t *)hasher);
    XXH3_freeState((XXH3_state_t *)hasher);
    return (rec_hash128){hash.high64, hash.low64};
}

rec_short_text rec_hash128_text(rec_hash128 hash)
{
    rec_short_text text;
    snprintf(text.text, sizeof text.text, "%016" PRIx64 "%016" PRIx64, hash.high, hash.low);
    return text;
}

bool rec_hash128_parse(const char *text, rec_hash128 *hash)
{
    char high[17] = {0};
    if (strlen(text) != 32)
        return false;
    memcpy(high, text, 16);
    return rec_parse_hex(high, &hash->high) && rec_parse_hex(text + 16, &hash->low);
}
