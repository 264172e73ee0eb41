#include "net/wire.h"

#include "base/alloc.h"
#include "base/late.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void rec_header_add(rec_strings *headers, const char *name, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&value, format, arguments);
    va_end(arguments);
    if (size < 0)
        rec_out_of_memory();
    rec_strings_take(headers, rec_format("%s: %s", name, value));
    free(value);
}

const char *rec_header_get(const rec_strings *headers, const char *name)
{
    size_t size = strlen(name);
    for (size_t i = 0; i < headers->count; i++) {
        const char *header = headers->items[i];
        if (strncmp(header, name, size) == 0 && rec_starts_with(header + size, ": "))
            return header + size + 2;
    }
    return NULL;
}

void rec_headers_extend(rec_strings *headers, const rec_strings *more)
{
    for (size_t i = 0; i < more->count; i++)
        rec_strings_add(headers, more->items[i]);
}

void rec_buf_add_url_encoded(rec_buf *buf, const char *text, bool keep_slashes)
{
    char *escaped = rec_allocated(REC_CURL(curl_easy_escape)(NULL, text, 0));
    for (const char *at = escaped; *at;) {
        bool slash = keep_slashes && rec_starts_with(at, "%2F");
        rec_buf_add_byte(buf, slash ? '/' : (uint8_t)*at);
        at += slash ? 3 : 1;
    }
    REC_CURL(curl_free)(escaped);
}

char *rec_form_decode(const char *text)
{
    char *spaced = rec_strdup(text);
    for (char *plus = spaced; (plus = strchr(plus, '+'));)
        *plus = ' ';
    int size;
    char *decoded = rec_allocated(REC_CURL(curl_easy_unescape)(NULL, spaced, 0, &size));
    char *result = strlen(decoded) == (size_t)size ? rec_strdup(decoded) : NULL;
    REC_CURL(curl_free)(decoded);
    free(spaced);
    return result;
}

char *rec_url_host(const char *url)
{
    if (!rec_starts_with(url, "http://") && !rec_starts_with(url, "https://"))
        return NULL;
    CURLU *parsed = rec_allocated(REC_CURL(curl_url)());
    char *host = NULL, *copy = NULL;
    if (REC_CURL(curl_url_set)(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        REC_CURL(curl_url_get)(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK)
        copy = rec_strdup(host);
    REC_CURL(curl_free)(host);
    REC_CURL(curl_url_cleanup)(parsed);
    return copy;
}

void rec_query_add(rec_strings *query, const char *name, const char *value)
{
    rec_buf item = {0};
    rec_buf_add_url_encoded(&item, name, false);
    rec_buf_add_byte(&item, '=');
    rec_buf_add_url_encoded(&item, value, false);
    rec_strings_take(query, rec_buf_take_text(&item));
}

static int by_name_then_value(const void *first, const void *second)
{
    const char *a = *(char *const *)first, *b = *(char *const *)second;
    int order = rec_view_compare(rec_view_of(a, strcspn(a, "=")), rec_view_of(b, strcspn(b, "=")));
    return order ? order : strcmp(a, b);
}

char *rec_query_text(const rec_strings *query)
{
    rec_strings sorted = {0};
    rec_headers_extend(&sorted, query);
    if (sorted.count > 1)
        qsort(sorted.items, sorted.count, sizeof *sorted.items, by_name_then_value);
    rec_buf text = {0};
    for (size_t i = 0; i < sorted.count; i++)
        rec_buf_printf(&text, "%s%s", i ? "&" : "", sorted.items[i]);
    rec_strings_free(&sorted);
    return rec_buf_take_text(&text);
}

bool rec_parse_content_range(const char *text, rec_content_range *range)
{
    char first[20], last[20], total[20], extra;
    range->total = REC_UNKNOWN;
    return text &&
           sscanf(text, "bytes %19[0-9]-%19[0-9]/%19[0-9*]%c", first, last, total, &extra) == 3 &&
           rec_parse_count(first, &range->first) && rec_parse_count(last, &range->last) &&
           (strcmp(total, "*") == 0 || rec_parse_count(total, &range->total)) &&
           range->first <= range->last && range->last < range->total;
}

bool rec_parse_iso_time(const char *text, time_t *when)
{
    struct tm time = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%dT%H:%M:%S", &time);
    if (!rest)
        return false;
    rest += strspn(rest, ".0123456789");
    if (*rest && strcmp(rest, "UTC") != 0 && !strptime(rest, "%z", &zone))
        return false;
    *when = timegm(&time) - zone.tm_gmtoff;
    return true;
}

rec_short_text rec_crc32c_text(uint32_t crc)
{
    uint32_t stored = htobe32(crc);
    rec_buf text = {0};
    rec_buf_add_base64(&text, rec_view_of(&stored, sizeof stored));
    rec_short_text label;
    snprintf(label.text, sizeof label.text, "%s", rec_buf_text(&text));
    rec_buf_free(&text);
    return label;
}

bool rec_parse_crc32c(const char *text, uint32_t *crc)
{
    rec_buf bytes = {0};
    bool valid = text && rec_buf_add_unbase64(&bytes, rec_view_text(text)) && bytes.size == 4;
    if (valid)
        *crc = __builtin_bswap32(rec_load32(bytes.data));
    rec_buf_free(&bytes);
    return valid;
}

char *rec_trim(char *text)
{
    size_t start = 0, end = strlen(text);
    while (end > 0 && isspace((unsigned char)text[end - 1]))
        end--;
    while (start < end && isspace((unsigned char)text[start]))
        start++;
    memmove(text, text + start, end - start);
    text[end - start] = '\0';
    return text;
}

const char *rec_setting(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool rec_setting_is(const char *name, const char *value)
{
    return strcasecmp(rec_either(rec_setting(name), ""), value) == 0;
}
