#include "dataset/leftover.h"

#include "base/alloc.h"
#include "base/text.h"
#include "store/path.h"

#define DIGITS "0123456789"

static char *without_suffix(const char *name, const char *const *suffixes)
{
    for (; *suffixes; suffixes++)
        if (rec_ends_with(name, *suffixes))
            return rec_strndup(name, strlen(name) - strlen(*suffixes));
    return NULL;
}

char *rec_name_of_finished(const char *name)
{
    static const char *const suffixes[] = {".part",  ".partial", ".crdownload", ".download",
                                           ".aria2", "_.gstmp",  NULL};
    return without_suffix(name, suffixes);
}

/* The length of the ` (2)`, `(2)` or ` copy` that `text` starts with, or 0. */
static size_t copy_mark_bytes(const char *text)
{
    if (rec_starts_with(text, " copy"))
        return strlen(" copy");
    size_t open = *text == ' ';
    size_t digits = text[open] == '(' ? strspn(text + open + 1, DIGITS) : 0;
    return digits > 0 && text[open + 1 + digits] == ')' ? open + digits + 2 : 0;
}

char *rec_name_of_original(const char *name)
{
    static const char *const suffixes[] = {".bak", ".orig", "~", NULL};
    const char *base = rec_path_base(name), *dot = strrchr(base, '.');
    for (const char *at = base; *at; at++) {
        size_t size = copy_mark_bytes(at);
        if (size > 0)
            return rec_format("%.*s%s", (int)(at - name), name, at + size);
    }
    if (dot && dot[1] && dot[1 + strspn(dot + 1, DIGITS)] == '\0')
        return rec_strndup(name, (size_t)(dot - name));
    return without_suffix(name, suffixes);
}
