/*
 * The tokens of JSON, for all that reckit reads. Rows of source data use the functions for single
 * tokens, each of which takes where one starts and returns where it ends. Schemas, manifests, plans
 * and replies use rec_json_lexer, which is made of the same functions.
 *
 * No library serves. json-c clamps large integers, and misreads when memory runs out. yajl alone
 * would take most of the time of a conversion; the fuzzer holds us to its judgement.
 */
#ifndef REC_JSON_LEXER_H
#define REC_JSON_LEXER_H

#include "base/bytes.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

static inline const uint8_t *rec_json_skip_space(const uint8_t *at, const uint8_t *end)
{
    while (at < end && *at <= ' ' && (*at == ' ' || *at == '\n' || *at == '\r' || *at == '\t'))
        at++;
    return at;
}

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

/* NULL unless a number, true, false or null starts there. */
const uint8_t *rec_json_skip_bare(const uint8_t *at, const uint8_t *end);

typedef enum {
    REC_STRING_WHOLE,
    REC_STRING_CONTROL, /* a control character, or the end of the text */
    REC_STRING_BAD_ESCAPE,
    REC_STRING_HALF_PAIR,
} rec_json_string_end;

/* Appends what a string means from *at on, and leaves *at at its closing quote or its fault. */
rec_json_string_end rec_json_unescape(const uint8_t **at, const uint8_t *end, rec_buf *text);

#define REC_JSON_MAX_DEPTH 256

/* {"a": [1]} gives OBJECT, KEY, ARRAY, NUMBER, CLOSE, CLOSE, DONE. */
typedef enum {
    REC_JSON_START,
    REC_JSON_OBJECT,
    REC_JSON_ARRAY,
    REC_JSON_KEY,
    REC_JSON_STRING,
    REC_JSON_NUMBER,
    REC_JSON_BOOL,
    REC_JSON_NULL,
    REC_JSON_CLOSE,
    /* Each of these is the last. */
    REC_JSON_DONE,
    REC_JSON_INVALID,
    REC_JSON_CUT_SHORT,
    REC_JSON_TOO_DEEP,
} rec_json_token;

/*
 * Reads a document one token at a time, and holds it to the grammar. Set the first two members and
 * zero the rest; at the end, free `key` and `value`. A byte order mark is passed over.
 */
typedef struct {
    rec_view text;
    /* Allows comments, which people write, and strings that are not UTF-8, as file names may be. */
    bool lenient;

    rec_json_token token;
    rec_buf key, value; /* the last of each, unescaped */
    size_t offset;      /* past the token, or at the fault */
    size_t depth;       /* the number of brackets that are open */
    char closers[REC_JSON_MAX_DEPTH];
} rec_json_lexer;

/* Sets `token`. False if that is the last. */
bool rec_json_next(rec_json_lexer *lexer);
/* Whether the text is one value, and no more. */
bool rec_json_is_value(rec_view text);
/* The line of `offset`, from 1. */
size_t rec_json_line_number(const rec_json_lexer *lexer);

#endif
