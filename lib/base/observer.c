#include "base/observer.h"

#include <stdarg.h>
#include <stdio.h>

void rec_log(rec_observer *observer, rec_log_level level, const char *format, ...)
{
    if (!observer)
        return;
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    observer->log(observer, level, message);
}

void rec_progress_phase(rec_observer *observer, const char *name, uint64_t total_bytes)
{
    if (observer)
        observer->phase(observer, name, total_bytes);
}

void rec_progress_add(rec_observer *observer, uint64_t bytes)
{
    if (observer)
        observer->advance(observer, bytes);
}
