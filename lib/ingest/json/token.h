/* The tokens of JSON. Each function takes where one starts, and returns where it ends. */
#ifndef REC_INGEST_JSON_TOKEN_H
#define REC_INGEST_JSON_TOKEN_H

#include "ingest/value.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

/* The form of `null`, which is no value. */
enum {
    REC_NODE_NULL = 1 << 28
};

/* Finds the next quote, backslash or control character. `ascii` may be false without cause. */
static inline const uint8_t *rec_json_skip_plain(const uint8_t *at, const uint8_t *end, bool *ascii)
{
    uint64_t seen = 0;
#ifdef __SSE2__
    for (; end - at >= 16; at += 16) {
        __m128i bytes = _mm_loadu_si128((const __m128i *)at);
        /* The XOR brings the quote next to the controls, so one comparison finds all those. */
        __m128i near = _mm_xor_si128(bytes, _mm_set1_epi8(2));
        __m128i low = _mm_cmpeq_epi8(_mm_min_epu8(near, _mm_set1_epi8(0x20)), near);
        int found =
            _mm_movemask_epi8(_mm_or_si128(low, _mm_cmpeq_epi8(bytes, _mm_set1_epi8('\\'))));
        seen |= (unsigned)_mm_movemask_epi8(bytes);
        if (found) {
            *ascii = !seen;
            return at + __builtin_ctz((unsigned)found);
        }
    }
#else
    for (; end - at >= 8; at += 8) {
        uint64_t word = rec_load64(at);
        uint64_t low = (word ^ REC_EACH_BYTE(2)) - REC_EACH_BYTE(0x21);
        uint64_t slash = (word ^ REC_EACH_BYTE('\\')) - REC_EACH_BYTE(1);
        if ((low | slash) & ~word & REC_EACH_BYTE(0x80))
            break;
        seen |= word & REC_EACH_BYTE(0x80);
    }
#endif
    for (; at < end && *at >= ' ' && *at != '"' && *at != '\\'; at++)
        seen |= *at >> 7;
    *ascii = !seen;
    return at;
}

/*
 * Reads an integer of up to seven digits, with no branch on their count, which in a list of tokens
 * is random. Returns that count, or 0 for anything else.
 */
static inline unsigned rec_json_read_small(const uint8_t *at, const uint8_t *end, uint32_t *value)
{
    if (end - at < 8)
        return 0;
    uint64_t digits = rec_load64(at) ^ REC_EACH_BYTE('0');
    uint64_t others = ((digits + REC_EACH_BYTE(0x76)) | digits) & REC_EACH_BYTE(0x80);
    unsigned count = others ? (unsigned)__builtin_ctzll(others) / 8 : 0;
    if (count == 0 || at[count] == '.' || (at[count] | 0x20) == 'e' || (at[0] == '0' && count > 1))
        return 0;
    digits <<= 64 - 8 * count;
    digits = (digits * 10 + (digits >> 8)) & 0x00ff00ff00ff00ffU;
    digits = (digits * 100 + (digits >> 16)) & 0x0000ffff0000ffffU;
    *value = (uint32_t)(digits * 10000 + (digits >> 32));
    return count;
}

/* Reads any number, true, false, null, NaN or an infinity; NULL if none starts there. */
const uint8_t *rec_json_read_bare(const uint8_t *at, const uint8_t *end, rec_datum *value);

#endif
