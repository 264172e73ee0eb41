/* Text for people and from people: sizes, lists of strings, escaping, base64. */
#ifndef REC_BASE_TEXT_H
#define REC_BASE_TEXT_H

#include "base/bytes.h"

/* A short text returned by value: printf("%s", rec_size_text(n).text). */
typedef struct {
    char text[40];
} rec_short_text;

rec_short_text rec_size_text(uint64_t bytes); /* "1.5 GiB" */
rec_short_text rec_hex64_text(uint64_t value);
/* 32 hex digits from the kernel's random source. */
rec_short_text rec_random_id(void);
static inline const char *rec_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Each takes the whole text, and refuses signs, spaces and overflow. */
bool rec_parse_count(const char *text, uint64_t *count);
bool rec_parse_hex(const char *text, uint64_t *value);
bool rec_parse_size(const char *text, uint64_t *bytes); /* 64, 64K, 1.5G, 2MiB */

bool rec_starts_with(const char *text, const char *prefix);
bool rec_ends_with(const char *text, const char *suffix);
bool rec_is_utf8(rec_view text);

/* Appends text that is safe on a terminal: controls and invalid UTF-8 become \xNN. */
void rec_buf_add_printable(rec_buf *buf, rec_view text);
/* Appends one word for a POSIX shell, quoted if need be. */
void rec_buf_add_shell_word(rec_buf *buf, const char *word);
void rec_buf_add_base64(rec_buf *buf, rec_view bytes);
/* Appends the decoded bytes; false if `text` is not padded standard base64. */
bool rec_buf_add_unbase64(rec_buf *buf, rec_view text);

/* Owned strings; starts zeroed. */
typedef struct {
    char **items;
    size_t count;
} rec_strings;

void rec_strings_add(rec_strings *strings, const char *text);
void rec_strings_take(rec_strings *strings, char *allocated);
bool rec_strings_contain(const rec_strings *strings, const char *text);
/* Byte order, dropping repeats. */
void rec_strings_sort_unique(rec_strings *strings);
void rec_strings_free(rec_strings *strings);

#endif
