/*
 * Allocation that cannot fail. When memory runs out, the handler that the command installed ends
 * the process; every commit survives that, as it does kill -9. Sizes that come from data must be
 * checked against a limit first. Release with free().
 */
#ifndef REC_BASE_ALLOC_H
#define REC_BASE_ALLOC_H

#include <stddef.h>

#define REC_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define REC_MIN(a, b) ((a) < (b) ? (a) : (b))
#define REC_MAX(a, b) ((a) > (b) ? (a) : (b))
#define REC_KIB ((size_t)1 << 10)
#define REC_MIB ((size_t)1 << 20)
#define REC_GIB ((size_t)1 << 30)
#define REC_PAGE_BYTES ((size_t)4096)
#define REC_RETURNS_MEMORY __attribute__((returns_nonnull, warn_unused_result))

void rec_alloc_set_handler(void (*out_of_memory)(void));
_Noreturn void rec_out_of_memory(void);
/* Passes on what another library allocated, unless that is NULL. */
REC_RETURNS_MEMORY void *rec_allocated(void *memory);

/* Zeroed. */
REC_RETURNS_MEMORY void *rec_alloc(size_t count, size_t size);
REC_RETURNS_MEMORY void *rec_realloc(void *memory, size_t count, size_t size);
/* Page-aligned and not zeroed: reads into it are faster, and O_DIRECT needs it. */
REC_RETURNS_MEMORY void *rec_alloc_pages(size_t bytes);
REC_RETURNS_MEMORY char *rec_strdup(const char *text);
REC_RETURNS_MEMORY char *rec_strndup(const char *text, size_t size);
REC_RETURNS_MEMORY char *rec_format(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Makes room for one more zeroed item in an array that only ever grew through this call. */
REC_RETURNS_MEMORY void *rec_grow(void *items, size_t count, size_t size);
/* Appends a zeroed item and yields a pointer to it. */
#define REC_APPEND(items, count)                                                                   \
    ((items) = rec_grow((items), (count), sizeof *(items)), &(items)[(count)++])

#endif
