#include "base/text.h"

#include "base/alloc.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

#define DIGITS "0123456789"
#define LETTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"

rec_short_text rec_size_text(uint64_t bytes)
{
    rec_short_text label;
    double scaled = (double)bytes / 1024;
    const char *unit = "KMGTPE";
    for (; scaled >= 1024; unit++)
        scaled /= 1024;
    if (bytes < 1024)
        snprintf(label.text, sizeof label.text, "%" PRIu64 " B", bytes);
    else
        snprintf(label.text, sizeof label.text, "%.1f %ciB", scaled, *unit);
    return label;
}

rec_short_text rec_hex64_text(uint64_t value)
{
    rec_short_text label;
    snprintf(label.text, sizeof label.text, "%016" PRIx64, value);
    return label;
}

rec_short_text rec_random_id(void)
{
    uint64_t words[2];
    if (getentropy(words, sizeof words) != 0)
        abort();
    rec_short_text label;
    snprintf(label.text, sizeof label.text, "%016" PRIx64 "%016" PRIx64, words[0], words[1]);
    return label;
}

static bool parse_digits(const char *text, const char *digits, int base, uint64_t *value)
{
    if (!*text || text[strspn(text, digits)] != 0)
        return false;
    errno = 0;
    *value = strtoull(text, NULL, base);
    return errno == 0;
}

bool rec_parse_count(const char *text, uint64_t *count)
{
    return parse_digits(text, DIGITS, 10, count);
}

bool rec_parse_hex(const char *text, uint64_t *value)
{
    return parse_digits(text, DIGITS "abcdefABCDEF", 16, value);
}

bool rec_parse_size(const char *text, uint64_t *bytes)
{
    static const char units[] = "KMGT";
    char *suffix = NULL;
    long double number = strtold(text, &suffix);
    if (!isdigit((unsigned char)*text) || suffix != text + strspn(text, DIGITS "."))
        return false;
    const char *unit = *suffix ? strchr(units, toupper((unsigned char)*suffix)) : NULL;
    if (unit) {
        number *= (long double)((uint64_t)1 << 10 * (unit - units + 1));
        suffix += strcasecmp(suffix + 1, "iB") == 0 ? 2 : 1;
    }
    if ((*suffix && strcasecmp(suffix, "B") != 0) || number >= 0x1p63L ||
        (!unit && strchr(text, '.')))
        return false;
    *bytes = (uint64_t)number;
    return true;
}

bool rec_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool rec_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

/* The length of the well-formed character of several bytes at `at`, or 0. */
static size_t multibyte_length(const uint8_t *at, size_t left)
{
    size_t length = at[0] < 0xc2 || at[0] > 0xf4 ? 0 : at[0] < 0xe0 ? 2 : at[0] < 0xf0 ? 3 : 4;
    if (length == 0 || length > left)
        return 0;
    /* The second byte rules out overlong forms, surrogates and values past U+10FFFF. */
    uint8_t lowest = at[0] == 0xe0 ? 0xa0 : at[0] == 0xf0 ? 0x90 : 0x80;
    uint8_t highest = at[0] == 0xed ? 0x9f : at[0] == 0xf4 ? 0x8f : 0xbf;
    if (at[1] < lowest || at[1] > highest)
        return 0;
    for (size_t i = 2; i < length; i++)
        if ((at[i] & 0xc0) != 0x80)
            return 0;
    return length;
}

/* With no branch on the content, since nearly all text passes. */
static bool is_long_ascii(rec_view text)
{
    if (text.size < 8)
        return false;
    uint64_t bits = rec_load64(text.data + text.size - 8);
    for (size_t at = 0; at + 8 <= text.size; at += 8)
        bits |= rec_load64(text.data + at);
    return (bits & 0x8080808080808080U) == 0;
}

bool rec_is_utf8(rec_view text)
{
    /* Binary data mostly fails in its first bytes, and so must not be read through first. */
    if (text.size <= 4096 && is_long_ascii(text))
        return true;
    for (size_t at = 0, length; at < text.size; at += length) {
        size_t left = text.size - at;
        if (left >= 8 && (rec_load64(text.data + at) & 0x8080808080808080U) == 0)
            length = 8;
        else
            length = text.data[at] < 0x80 ? 1 : multibyte_length(text.data + at, left);
        if (length == 0)
            return false;
    }
    return true;
}

void rec_buf_add_printable(rec_buf *buf, rec_view text)
{
    for (size_t at = 0; at < text.size;) {
        const uint8_t *next = text.data + at;
        size_t length = *next < 0x80 ? 1 : multibyte_length(next, text.size - at);
        bool control =
            *next < 0x20 || *next == 0x7f || (length == 2 && *next == 0xc2 && next[1] < 0xa0);
        if (length == 0 || control) {
            rec_buf_printf(buf, "\\x%02x", *next);
            at++;
        } else {
            rec_buf_add(buf, next, length);
            at += length;
        }
    }
}

void rec_buf_add_shell_word(rec_buf *buf, const char *word)
{
    if (*word && word[strspn(word, LETTERS DIGITS "@%+=:,./_-")] == 0) {
        rec_buf_add_text(buf, word);
        return;
    }
    /* Printing would escape some bytes, and only $'...' reads those escapes back. */
    rec_buf printed = {0};
    rec_buf_add_printable(&printed, rec_view_text(word));
    bool escapes = printed.size != strlen(word);
    rec_buf_free(&printed);
    rec_buf_add_text(buf, escapes ? "$'" : "'");
    for (; *word; word++) {
        uint8_t byte = (uint8_t)*word;
        if (escapes && (byte < ' ' || byte > '~' || byte == '\'' || byte == '\\'))
            rec_buf_printf(buf, "\\%03o", byte);
        else if (byte == '\'')
            rec_buf_add_text(buf, "'\\''");
        else
            rec_buf_add_byte(buf, byte);
    }
    rec_buf_add_byte(buf, '\'');
}

/* OpenSSL counts in int. This is a multiple of both 3 and 4. */
#define BASE64_STEP (12 * REC_MIB)

void rec_buf_add_base64(rec_buf *buf, rec_view bytes)
{
    for (size_t at = 0; at < bytes.size; at += BASE64_STEP) {
        size_t size = REC_MIN(bytes.size - at, BASE64_STEP);
        uint8_t *to = rec_buf_reserve(buf, size / 3 * 4 + 5);
        buf->size += (size_t)EVP_EncodeBlock(to, bytes.data + at, (int)size);
    }
}

bool rec_buf_add_unbase64(rec_buf *buf, rec_view text)
{
    if (text.size % 4 != 0)
        return false;
    if (text.size == 0)
        return true;
    size_t padding = text.data[text.size - 1] != '=' ? 0 : text.data[text.size - 2] != '=' ? 1 : 2;
    /* OpenSSL would take padding in the middle for zeros, and trim white space. */
    if (memchr(text.data, '=', text.size - padding))
        return false;
    uint8_t *to = rec_buf_reserve(buf, text.size / 4 * 3);
    for (size_t at = 0; at < text.size; at += BASE64_STEP) {
        int size = (int)REC_MIN(text.size - at, BASE64_STEP);
        if (EVP_DecodeBlock(to + at / 4 * 3, text.data + at, size) != size / 4 * 3)
            return false;
    }
    buf->size += text.size / 4 * 3 - padding;
    return true;
}

void rec_strings_take(rec_strings *strings, char *allocated)
{
    *REC_APPEND(strings->items, strings->count) = allocated;
}

void rec_strings_add(rec_strings *strings, const char *text)
{
    rec_strings_take(strings, rec_strdup(text));
}

bool rec_strings_contain(const rec_strings *strings, const char *text)
{
    for (size_t i = 0; i < strings->count; i++)
        if (strcmp(strings->items[i], text) == 0)
            return true;
    return false;
}

static int compare_strings(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void rec_strings_sort_unique(rec_strings *strings)
{
    if (strings->count == 0)
        return;
    qsort(strings->items, strings->count, sizeof *strings->items, compare_strings);
    size_t kept = 1;
    for (size_t i = 1; i < strings->count; i++) {
        if (strcmp(strings->items[i], strings->items[kept - 1]) == 0)
            free(strings->items[i]);
        else
            strings->items[kept++] = strings->items[i];
    }
    strings->count = kept;
}

void rec_strings_free(rec_strings *strings)
{
    for (size_t i = 0; i < strings->count; i++)
        free(strings->items[i]);
    free(strings->items);
    *strings = (rec_strings){0};
}
