#include "base/crc32c_wide.h"

#ifdef __x86_64__

#include "base/checksum.h"

#include <immintrin.h>
#include <pthread.h>

#define WIDE __attribute__((target("avx2,vpclmulqdq,pclmul,sse4.2")))
#define UNROLLED _Pragma("GCC unroll 8")

/* A block is a part that is folded, then three for the CRC instruction; a step takes some of each.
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

size_t rec_crc32c_wide(uint32_t *state, const uint8_t *data, size_t size)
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

size_t rec_crc32c_wide(uint32_t *state, const uint8_t *data, size_t size)
{
    (void)state;
    (void)data;
    (void)size;
    return 0;
}

#endif
