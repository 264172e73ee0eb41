/* Preloaded into a tool, says "thread!" on standard error for each thread that it makes. */
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>

int pthread_create(pthread_t *newthread, const pthread_attr_t *attr, void *(*start_routine)(void *),
                   void *arg)
{
    __typeof__(pthread_create) *real = dlsym(RTLD_NEXT, "pthread_create");
    ssize_t done = write(STDERR_FILENO, "thread!\n", 8);
    (void)done;
    return real(newthread, attr, start_routine, arg);
}
