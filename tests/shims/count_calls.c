/*
 * Counts a process's work without a clock. At exit it writes three numbers to the file that
 * COUNT_CALLS names: the directories opened, the entries read from them, and the strings compared.
 */
#include <dirent.h>
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static atomic_size_t directories, entries, comparisons;

DIR *opendir(const char *name)
{
    DIR *(*real)(const char *) = dlsym(RTLD_NEXT, "opendir");
    directories++;
    return real(name);
}

struct dirent64 *readdir64(DIR *dirp)
{
    static _Thread_local struct dirent64 *(*real)(DIR *);
    if (!real)
        real = dlsym(RTLD_NEXT, "readdir64");
    entries++;
    return real(dirp);
}

static int compare(const char *left, const char *right, size_t most)
{
    comparisons++;
    for (; most > 0 && *left && *left == *right; most--, left++)
        right++;
    return most == 0 ? 0 : (unsigned char)*left - (unsigned char)*right;
}

int strcmp(const char *s1, const char *s2)
{
    return compare(s1, s2, SIZE_MAX);
}

int strncmp(const char *s1, const char *s2, size_t n)
{
    return compare(s1, s2, n);
}

__attribute__((destructor)) static void write_counts(void)
{
    const char *path = getenv("COUNT_CALLS");
    FILE *file = path ? fopen(path, "w") : NULL;
    if (!file)
        return;
    fprintf(file, "%zu %zu %zu\n", directories, entries, comparisons);
    fclose(file);
}
