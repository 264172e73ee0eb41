/*
 * Starts a tool of the rescue folder through the loader and libraries that lie beside it. It is
 * linked statically and copied under each tool's name, so it needs neither a shell nor /proc.
 */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    char folder[PATH_MAX];
    if (!realpath((const char *)getauxval(AT_EXECFN), folder)) {
        perror("could not find the rescue folder");
        return 3;
    }
    char *name = strrchr(folder, '/');
    *name++ = '\0';

    char **command = calloc((size_t)argc + 4, sizeof *command);
    if (command && asprintf(&command[0], "%s/lib/ld.so", folder) > 0 &&
        asprintf(&command[2], "%s/lib", folder) > 0 &&
        asprintf(&command[3], "%s/libexec/%s", folder, name) > 0) {
        command[1] = "--library-path";
        memcpy(command + 4, argv + 1, (size_t)argc * sizeof *argv);
        execv(command[0], command);
    }
    fprintf(stderr, "%s: could not start %s/lib/ld.so: %m\nhint: copy the whole rescue folder\n",
            name, folder);
    free(command);
    return 3;
}
