/* Borrowed views of bytes, growable buffers, and little-endian loads and stores. */
#ifndef REC_BASE_BYTES_H
#define REC_BASE_BYTES_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Stands for a size, offset or count that is not known. */
#define REC_UNKNOWN UINT64_MAX

/* For working on eight bytes at once. */
#define REC_EACH_BYTE(byte) ((byte)*UINT64_C(0x0101010101010101))

typedef struct {
    const uint8_t *data;
    size_t size;
} rec_view;

/* Starts zeroed. Set size to 0 to reuse it. */
typedef struct {
    uint8_t *data;
    size_t size;
    size_t capacity;
} rec_buf;

static inline rec_view rec_view_of(const void *data, size_t size)
{
    return (rec_view){data, size};
}

static inline rec_view rec_view_text(const char *text)
{
    return rec_view_of(text, strlen(text));
}

static inline rec_view rec_view_from(rec_view text, size_t at)
{
    return rec_view_of(text.data + at, text.size - at);
}

static inline bool rec_view_equal(rec_view a, rec_view b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool rec_view_starts_with(rec_view text, const char *prefix)
{
    return text.size >= strlen(prefix) && memcmp(text.data, prefix, strlen(prefix)) == 0;
}

/* Byte order, a prefix first. */
int rec_view_compare(rec_view a, rec_view b);

void rec_buf_grow(rec_buf *buf, size_t extra);

/* Returns room for `extra` bytes at the end; the caller adds what it used to size. */
static inline uint8_t *rec_buf_reserve(rec_buf *buf, size_t extra)
{
    if (buf->capacity - buf->size <= extra)
        rec_buf_grow(buf, extra);
    return buf->data + buf->size;
}

static inline void rec_buf_add(rec_buf *buf, const void *data, size_t size)
{
    if (size > 0)
        memcpy(rec_buf_reserve(buf, size), data, size);
    buf->size += size;
}

static inline void rec_buf_add_byte(rec_buf *buf, uint8_t byte)
{
    *rec_buf_reserve(buf, 1) = byte;
    buf->size++;
}

static inline void rec_buf_add_text(rec_buf *buf, const char *text)
{
    rec_buf_add(buf, text, strlen(text));
}

static inline rec_view rec_buf_view(const rec_buf *buf)
{
    return rec_view_of(buf->data, buf->size);
}

void rec_buf_printf(rec_buf *buf, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* The content with a NUL after it; valid until the buffer changes. */
const char *rec_buf_text(rec_buf *buf);
/* The same, but the caller frees it, and the buffer is left empty. */
char *rec_buf_take_text(rec_buf *buf);
void rec_buf_free(rec_buf *buf);

static inline uint32_t rec_load32(const void *from)
{
    uint32_t value;
    memcpy(&value, from, sizeof value);
    return le32toh(value);
}

static inline uint64_t rec_load64(const void *from)
{
    uint64_t value;
    memcpy(&value, from, sizeof value);
    return le64toh(value);
}

static inline void rec_store32(void *to, uint32_t value)
{
    value = htole32(value);
    memcpy(to, &value, sizeof value);
}

static inline void rec_store64(void *to, uint64_t value)
{
    value = htole64(value);
    memcpy(to, &value, sizeof value);
}

#endif
