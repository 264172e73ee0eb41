#include "ingest/archive/names.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <strings.h>

static bool is_any_of(rec_view text, const char *const *words)
{
    for (; *words; words++)
        if (text.size == strlen(*words) &&
            strncasecmp((const char *)text.data, *words, text.size) == 0)
            return true;
    return false;
}

bool rec_member_is_wanted(const char *name, const rec_strings *patterns)
{
    static const char *const litter[] = {"__MACOSX", "Thumbs.db", "desktop.ini",  "ehthumbs.db",
                                         "Icon\r",   "@eaDir",    "$RECYCLE.BIN", "_SUCCESS",
                                         "_rec",     NULL};
    for (const char *part = name; *part; part += *part == '/') {
        size_t size = strcspn(part, "/");
        bool hidden = part[0] == '.' && strspn(part, ".") < size;
        if (hidden || is_any_of(rec_view_of(part, size), litter))
            return false;
        part += size;
    }
    for (size_t i = 0; patterns && i < patterns->count; i++)
        if (fnmatch(patterns->items[i], name, FNM_CASEFOLD) == 0)
            return true;
    return !patterns || patterns->count == 0;
}

/* What follows the last `byte`; all of it if there is none. */
static rec_view after_last(rec_view text, uint8_t byte)
{
    const uint8_t *at = memrchr(text.data, byte, text.size);
    return at ? rec_view_of(at + 1, text.size - (size_t)(at + 1 - text.data)) : text;
}

bool rec_has_extension(rec_view name, const char *const *extensions)
{
    return is_any_of(after_last(name, '.'), extensions);
}

bool rec_is_image_name(rec_view name)
{
    static const char *const extensions[] = {"jpg", "jpeg", "jfif", "png", "gif", "bmp", NULL};
    return rec_has_extension(name, extensions);
}

bool rec_is_media_name(rec_view name)
{
    static const char *const others[] = {"webp", "tif", "tiff", "avif", "wav",
                                         "flac", "mp3", "ogg",  "mp4",  NULL};
    return rec_is_image_name(name) || rec_has_extension(name, others);
}

rec_view rec_class_folder(rec_view path, int level)
{
    rec_view folder = {0};
    int depth = 0;
    if (level == REC_LEVEL_NONE)
        return folder;
    for (const uint8_t *slash; (slash = memchr(path.data, '/', path.size));) {
        folder = rec_view_of(path.data, (size_t)(slash - path.data));
        path = rec_view_from(path, folder.size + 1);
        if (++depth == level)
            return folder;
    }
    return level > 0 ? (rec_view){0} : folder;
}

size_t rec_sample_key_size(const char *name, unsigned traits)
{
    size_t top = strcspn(name, "/");
    bool pairs = traits & REC_FORMAT_PAIRS;
    if (!pairs && top >= 4 && rec_starts_with(name, "__") && strncmp(name + top - 2, "__", 2) == 0)
        return 0;
    const char *base = (const char *)after_last(rec_view_text(name), '/').data;
    const char *dot = pairs ? strrchr(base, '.') : strchr(base, '.');
    return dot && dot[1] ? (size_t)(dot - name) : 0;
}

bool rec_in_one_sample(const char *name, const char *other, unsigned traits)
{
    size_t size = rec_sample_key_size(name, traits);
    return rec_sample_key_size(other, traits) == size && memcmp(name, other, size) == 0;
}

static int compare_by_sample(const void *left, const void *right, void *context)
{
    const char *a = *(char *const *)left, *b = *(char *const *)right;
    unsigned traits = *(const unsigned *)context;
    size_t a_size = traits ? rec_sample_key_size(a, traits) : 0;
    size_t b_size = traits ? rec_sample_key_size(b, traits) : 0;
    int order = memcmp(a, b, REC_MIN(a_size, b_size));
    return order != 0 ? order : a_size == b_size ? strcmp(a, b) : a_size < b_size ? -1 : 1;
}

void rec_sort_by_sample(rec_strings *names, unsigned traits)
{
    if (names->count > 1)
        qsort_r(names->items, names->count, sizeof *names->items, compare_by_sample, &traits);
}
