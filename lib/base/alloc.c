#include "base/alloc.h"

#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void (*handler)(void);

void rec_alloc_set_handler(void (*out_of_memory)(void))
{
    handler = out_of_memory;
}

void rec_out_of_memory(void)
{
    if (handler)
        handler();
    abort();
}

void *rec_allocated(void *memory)
{
    if (!memory)
        rec_out_of_memory();
    return memory;
}

void *rec_alloc(size_t count, size_t size)
{
    return rec_allocated(calloc(REC_MAX(count, 1), REC_MAX(size, 1)));
}

void *rec_realloc(void *memory, size_t count, size_t size)
{
    return rec_allocated(reallocarray(memory, REC_MAX(count, 1), REC_MAX(size, 1)));
}

void *rec_alloc_pages(size_t bytes)
{
    void *memory = NULL;
    if (posix_memalign(&memory, REC_PAGE_BYTES, REC_MAX(bytes, 1)) != 0)
        rec_out_of_memory();
    return memory;
}

char *rec_strdup(const char *text)
{
    return rec_allocated(strdup(text));
}

char *rec_strndup(const char *text, size_t size)
{
    return rec_allocated(strndup(text, size));
}

char *rec_format(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return rec_allocated(length < 0 ? NULL : text);
}

void *rec_grow(void *items, size_t count, size_t size)
{
    /* The capacity is implied: the count rounded up to a power of two. */
    if ((count & (count - 1)) == 0)
        items = rec_realloc(items, REC_MAX(2 * count, 1), size);
    memset((uint8_t *)items + count * size, 0, size);
    return items;
}
