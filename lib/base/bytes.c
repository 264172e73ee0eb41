#include "base/bytes.h"

#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

int rec_view_compare(rec_view a, rec_view b)
{
    size_t common = REC_MIN(a.size, b.size);
    int order = common > 0 ? memcmp(a.data, b.data, common) : 0;
    return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

void rec_buf_grow(rec_buf *buf, size_t extra)
{
    if (extra > SIZE_MAX / 2 - buf->size)
        rec_out_of_memory();
    buf->capacity = REC_MAX(buf->size + extra + 1, buf->capacity + buf->capacity / 2 + 64);
    buf->data = rec_realloc(buf->data, buf->capacity, 1);
}

void rec_buf_printf(rec_buf *buf, const char *format, ...)
{
    for (size_t room = 64;;) {
        char *end = (char *)rec_buf_reserve(buf, room);
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf(end, buf->capacity - buf->size, format, arguments);
        va_end(arguments);
        if (length < 0)
            rec_out_of_memory();
        room = (size_t)length;
        if (room < buf->capacity - buf->size) {
            buf->size += room;
            return;
        }
    }
}

const char *rec_buf_text(rec_buf *buf)
{
    *rec_buf_reserve(buf, 0) = 0;
    return (const char *)buf->data;
}

char *rec_buf_take_text(rec_buf *buf)
{
    char *text = (char *)rec_buf_text(buf);
    *buf = (rec_buf){0};
    return text;
}

void rec_buf_free(rec_buf *buf)
{
    free(buf->data);
    *buf = (rec_buf){0};
}
