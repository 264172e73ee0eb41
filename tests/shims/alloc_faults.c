/*
 * Preloaded into a tool, fails its allocation number FAULT_AT and says "fault!" on standard error.
 * It stands in for the C library's allocator, so it cannot be used with a sanitizer.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

static atomic_long calls;
static long fault_at;

__attribute__((constructor)) static void read_settings(void)
{
    const char *at = getenv("FAULT_AT");
    fault_at = at ? strtol(at, NULL, 10) : 0;
}

static bool fails(void)
{
    if (fault_at == 0 || ++calls != fault_at)
        return false;
    ssize_t done = write(STDERR_FILENO, "fault!\n", 7);
    (void)done;
    errno = ENOMEM;
    return true;
}

/* glibc's own entry points, which need no look-up that would itself allocate. */
void *real_malloc(size_t size) __asm__("__libc_malloc");
void *real_calloc(size_t count, size_t size) __asm__("__libc_calloc");
void *real_realloc(void *memory, size_t size) __asm__("__libc_realloc");
void *real_memalign(size_t alignment, size_t size) __asm__("__libc_memalign");

void *malloc(size_t size)
{
    return fails() ? NULL : real_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fails() ? NULL : real_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fails() ? NULL : real_realloc(memory, size);
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
    *memory = fails() ? NULL : real_memalign(alignment, size);
    return *memory ? 0 : ENOMEM;
}
