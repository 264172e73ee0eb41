/* Stands in for libFuzzer, so that any build can run a fuzz target on the files that are named. */
#include "base/alloc.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
__attribute__((weak)) int LLVMFuzzerInitialize(int *argc, char ***argv);

static int replay(const char *path)
{
    struct stat status;
    FILE *file = stat(path, &status) == 0 ? fopen(path, "rb") : NULL;
    if (!file) {
        perror(path);
        return 1;
    }
    /* No byte to spare, so that AddressSanitizer sees a read past the end. */
    uint8_t *data = rec_alloc(REC_MAX((size_t)status.st_size, 1), 1);
    size_t size = fread(data, 1, (size_t)status.st_size, file);
    fclose(file);
    fprintf(stderr, "replaying %s\n", path);
    LLVMFuzzerTestOneInput(data, size);
    free(data);
    return 0;
}

int main(int argc, char **argv)
{
    if (LLVMFuzzerInitialize)
        LLVMFuzzerInitialize(&argc, &argv);
    int failed = 0;
    for (int i = 1; i < argc; i++)
        failed |= replay(argv[i]);
    return failed;
}
