#include "net/http.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/late.h"

#include <ctype.h>
#include <curl/curl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#define SOCKET_BUFFER_BYTES (128 * 1024L)
#define MAX_DOCUMENT_BYTES (16 * REC_MIB)
#define MAX_HEADERS 512
/* Slower than this is a trickle, and counts as a stall. */
#define MIN_BYTES_PER_SECOND 1024
#define LINGER_MS 2000
#define POLL_MS 50

typedef struct rec_connection connection;

struct rec_http {
    char *ca_file;
    pthread_mutex_t lock;
    connection *idle;
};

typedef struct {
    rec_reply *reply;
    struct curl_slist *headers;
    rec_view body;
    size_t sent;
    /* Arriving bytes go to the reader's buffer, and what does not fit to the spill. */
    uint8_t *into;
    size_t room;
    rec_buf spill;
    size_t spill_used;
    bool paused;
    uint64_t linger_ms;
    uint64_t stall_seconds, waited_ms, moved_bytes;
    bool ended;
    char error[CURL_ERROR_SIZE];
} exchange;

/* The multi handle owns the socket, which outlives the exchange. */
struct rec_connection {
    rec_http *http;
    connection *next;
    CURLM *multi;
    CURL *easy;
    exchange now;
};

static void start_curl(void)
{
    if (REC_CURL(curl_global_init)(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        rec_out_of_memory();
}

rec_http *rec_http_new(const char *ca_file)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_curl);
    rec_http *http = rec_alloc(1, sizeof *http);
    http->ca_file = ca_file ? rec_strdup(ca_file) : NULL;
    pthread_mutex_init(&http->lock, NULL);
    return http;
}

void rec_http_free(rec_http *http)
{
    if (!http)
        return;
    while (http->idle) {
        connection *link = http->idle;
        http->idle = link->next;
        REC_CURL(curl_easy_cleanup)(link->easy);
        REC_CURL(curl_multi_cleanup)(link->multi);
        free(link);
    }
    pthread_mutex_destroy(&http->lock);
    free(http->ca_file);
    free(http);
}

static connection *take_connection(rec_http *http)
{
    pthread_mutex_lock(&http->lock);
    connection *link = http->idle;
    if (link)
        http->idle = link->next;
    pthread_mutex_unlock(&http->lock);
    if (!link) {
        link = rec_alloc(1, sizeof *link);
        link->http = http;
        link->multi = rec_allocated(REC_CURL(curl_multi_init)());
        link->easy = rec_allocated(REC_CURL(curl_easy_init)());
    }
    return link;
}

static void release_connection(rec_reply *reply)
{
    connection *link = reply->connection;
    if (!link)
        return;
    reply->connection = NULL;
    REC_CURL(curl_multi_remove_handle)(link->multi, link->easy);
    REC_CURL(curl_easy_reset)(link->easy);
    REC_CURL(curl_slist_free_all)(link->now.headers);
    rec_buf_free(&link->now.spill);
    rec_http *http = link->http;
    pthread_mutex_lock(&http->lock);
    link->next = http->idle;
    http->idle = link;
    pthread_mutex_unlock(&http->lock);
}

static size_t on_header(char *line, size_t one, size_t size, void *context)
{
    (void)one;
    rec_strings *headers = &((exchange *)context)->reply->headers;
    char *name = rec_strndup(line, size), *colon = strchr(name, ':');
    if (rec_starts_with(name, "HTTP/")) {
        /* What came before belonged to a redirect, a proxy or a 100 Continue. */
        rec_strings_free(headers);
        *headers = (rec_strings){0};
    } else if (colon) {
        *colon = '\0';
        for (char *at = name; *at; at++)
            *at = (char)tolower((unsigned char)*at);
        rec_header_add(headers, name, "%s", rec_trim(colon + 1));
    }
    free(name);
    return headers->count <= MAX_HEADERS ? size : 0;
}

static size_t on_body(char *bytes, size_t one, size_t size, void *context)
{
    (void)one;
    exchange *now = context;
    /* Left to itself, libcurl reads a hundred buffers in one call if the socket has them. */
    now->paused = now->spill.size >= CURL_MAX_WRITE_SIZE;
    if (now->paused)
        return CURL_WRITEFUNC_PAUSE;
    size_t fits = REC_MIN(size, now->room);
    if (fits > 0) {
        memcpy(now->into, bytes, fits);
        now->into += fits;
        now->room -= fits;
    }
    rec_buf_add(&now->spill, bytes + fits, size - fits);
    now->moved_bytes += size;
    return size;
}

static size_t on_send(char *into, size_t one, size_t room, void *context)
{
    (void)one;
    exchange *now = context;
    size_t size = REC_MIN(room, now->body.size - now->sent);
    if (size > 0)
        memcpy(into, now->body.data + now->sent, size);
    now->sent += size;
    now->moved_bytes += size;
    return size;
}

/* libcurl sends a request again by itself when a reused connection turns out to be dead. */
static int on_rewind(void *context, curl_off_t offset, int origin)
{
    (void)origin;
    ((exchange *)context)->sent = (size_t)offset;
    return CURL_SEEKFUNC_OK;
}

static void end_exchange(exchange *now, rec_fault fault, const char *text)
{
    now->ended = true;
    now->reply->fault = fault;
    snprintf(now->reply->fault_text, sizeof now->reply->fault_text, "%s", text);
}

static rec_fault fault_of(CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return REC_FAULT_NONE;
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
        return REC_FAULT_UNREACHABLE;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
        return REC_FAULT_CERTIFICATE;
    case CURLE_URL_MALFORMAT:
    case CURLE_UNSUPPORTED_PROTOCOL:
    case CURLE_TOO_MANY_REDIRECTS:
        return REC_FAULT_PERMANENT;
    default:
        return REC_FAULT_BROKEN;
    }
}

static void add_header(exchange *now, const char *header)
{
    if (strpbrk(header, "\r\n"))
        end_exchange(now, REC_FAULT_PERMANENT, "a credential or setting holds a line break");
    else
        now->headers = rec_allocated(REC_CURL(curl_slist_append)(now->headers, header));
}

static void set_trust(CURL *easy, const char *ca_file)
{
    if (ca_file) {
        REC_CURL(curl_easy_setopt)(easy, CURLOPT_CAINFO, ca_file);
        REC_CURL(curl_easy_setopt)(easy, CURLOPT_CAPATH, NULL);
        return;
    }
#if CURL_AT_LEAST_VERSION(7, 84, 0)
    /* A directory is read on demand, but the bundle is parsed whole for every connection. */
    char *directory = NULL;
    if (REC_CURL(curl_easy_getinfo)(easy, CURLINFO_CAPATH, &directory) == CURLE_OK && directory)
        REC_CURL(curl_easy_setopt)(easy, CURLOPT_CAINFO, NULL);
#endif
}

static void set_method(CURL *easy, exchange *now, const rec_request *request)
{
    if (strcmp(request->method, "HEAD") == 0)
        REC_CURL(curl_easy_setopt)(easy, CURLOPT_NOBODY, 1L);
    else
        REC_CURL(curl_easy_setopt)(easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (strcmp(request->method, "PUT") != 0 && strcmp(request->method, "POST") != 0)
        return;
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_UPLOAD, 1L);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)request->body.size);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_UPLOAD_BUFFERSIZE, SOCKET_BUFFER_BYTES);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_READFUNCTION, on_send);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_READDATA, now);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_SEEKFUNCTION, on_rewind);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_SEEKDATA, now);
    add_header(now, request->asks_first ? "Expect: 100-continue" : "Expect:");
}

static void set_redirects(CURL *easy, const char *url)
{
    bool secure = strncasecmp(url, "https:", 6) == 0;
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_FOLLOWLOCATION, 1L);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_MAXREDIRS, 10L);
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_REDIR_PROTOCOLS_STR, secure ? "https" : "http,https");
#else
    REC_CURL(curl_easy_setopt)
    (easy, CURLOPT_REDIR_PROTOCOLS, (long)(CURLPROTO_HTTPS | (secure ? 0 : CURLPROTO_HTTP)));
#endif
}

static void configure(connection *link, const rec_request *request)
{
    CURL *easy = link->easy;
    exchange *now = &link->now;
    if (strncasecmp(request->url, "http://", 7) != 0 &&
        strncasecmp(request->url, "https://", 8) != 0)
        end_exchange(now, REC_FAULT_PERMANENT, "the address is not an http(s) URL");
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_URL, request->url);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_PATH_AS_IS, 1L);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_USERAGENT, "reckit/" REC_VERSION);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_NOSIGNAL, 1L);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_BUFFERSIZE, SOCKET_BUFFER_BYTES);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_HTTP_CONTENT_DECODING, 0L);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_ERRORBUFFER, now->error);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_HEADERFUNCTION, on_header);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_HEADERDATA, now);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_WRITEFUNCTION, on_body);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_WRITEDATA, now);
    if (request->bypasses_proxy)
        REC_CURL(curl_easy_setopt)(easy, CURLOPT_NOPROXY, "*");
    if (request->follows_redirects)
        set_redirects(easy, request->url);
    set_trust(easy, link->http->ca_file);
    set_method(easy, now, request);
    for (size_t i = 0; i < request->headers.count; i++)
        add_header(now, request->headers.items[i]);
    REC_CURL(curl_easy_setopt)(easy, CURLOPT_HTTPHEADER, now->headers);
}

/* libcurl's own speed limit would also count the time in which the reader was busy elsewhere. */
static void watch(exchange *now, uint64_t elapsed_ms)
{
    now->waited_ms += elapsed_ms;
    if (now->moved_bytes / MIN_BYTES_PER_SECOND >= now->stall_seconds)
        now->moved_bytes = now->waited_ms = 0;
    if (rec_cancelled()) {
        if (now->linger_ms <= elapsed_ms)
            end_exchange(now, REC_FAULT_CANCELLED, "cancelled");
        else
            now->linger_ms -= elapsed_ms;
    } else if (now->waited_ms / 1000 >= now->stall_seconds) {
        char text[80];
        snprintf(text, sizeof text, "the connection stalled for %" PRIu64 " s", now->stall_seconds);
        end_exchange(now, REC_FAULT_BROKEN, text);
    }
}

static void end_by_curl(connection *link, CURLcode code)
{
    exchange *now = &link->now;
    const char *text = *now->error ? now->error : REC_CURL(curl_easy_strerror)(code);
    long tunnel_status = 0;
    REC_CURL(curl_easy_getinfo)(link->easy, CURLINFO_HTTP_CONNECTCODE, &tunnel_status);
    /* libcurl quotes such a setting whole, password included, and has no code of its own for it. */
    if (rec_starts_with(text, "Unsupported proxy"))
        end_exchange(now, REC_FAULT_PERMANENT,
                     "the proxy's URL is malformed or of an unknown scheme; punctuation in its "
                     "password must be percent-encoded");
    else if (code != CURLE_OK && (tunnel_status == 403 || tunnel_status == 407))
        end_exchange(now, REC_FAULT_PERMANENT,
                     tunnel_status == 403 ? "the proxy forbids this server"
                                          : "the proxy wants a valid user name and password");
    else
        end_exchange(now, fault_of(code), text);
}

/* Moves what bytes can be moved, or else waits a little. */
static void pump(connection *link)
{
    exchange *now = &link->now;
    uint64_t started_ms = rec_now_ms(), moved_before = now->moved_bytes;
    int count;
    CURLMcode code = REC_CURL(curl_multi_perform)(link->multi, &count);
    const CURLMsg *done = REC_CURL(curl_multi_info_read)(link->multi, &count);
    if (code == CURLM_OK && !done && now->moved_bytes == moved_before)
        code = REC_CURL(curl_multi_poll)(link->multi, NULL, 0, POLL_MS, NULL);
    if (done)
        end_by_curl(link, done->data.result);
    else if (code != CURLM_OK)
        end_exchange(now, REC_FAULT_BROKEN, REC_CURL(curl_multi_strerror)(code));
    else
        watch(now, rec_now_ms() - started_ms);
}

void rec_http_start(rec_http *http, const rec_request *request, rec_reply *reply)
{
    connection *link = reply->connection = take_connection(http);
    exchange *now = &link->now;
    *now = (exchange){.reply = reply,
                      .body = request->body,
                      .linger_ms = request->lingers ? LINGER_MS : 0,
                      .stall_seconds = request->stall_seconds};
    configure(link, request);
    if (REC_CURL(curl_multi_add_handle)(link->multi, link->easy) != CURLM_OK)
        rec_out_of_memory();
    while (!now->ended && now->spill.size == 0)
        pump(link);
    REC_CURL(curl_easy_getinfo)(link->easy, CURLINFO_RESPONSE_CODE, &reply->status);
}

size_t rec_reply_read(rec_reply *reply, void *into, size_t size)
{
    connection *link = reply->connection;
    if (!link)
        return 0;
    exchange *now = &link->now;
    size_t spilled = REC_MIN(size, now->spill.size - now->spill_used);
    if (spilled > 0)
        memcpy(into, now->spill.data + now->spill_used, spilled);
    now->spill_used += spilled;
    if (now->spill_used == now->spill.size)
        now->spill.size = now->spill_used = 0;
    now->into = (uint8_t *)into + spilled;
    now->room = size - spilled;
    if (now->paused && now->room > 0 && !now->ended) {
        now->paused = false;
        CURLcode code = REC_CURL(curl_easy_pause)(link->easy, CURLPAUSE_CONT);
        if (code != CURLE_OK)
            end_by_curl(link, code);
    }
    while (!now->ended && now->room > 0)
        pump(link);
    size_t got = size - now->room;
    if (now->ended && now->spill.size == 0)
        release_connection(reply);
    return got;
}

void rec_reply_read_all(rec_reply *reply)
{
    const size_t step = 16 * REC_KIB;
    while (reply->connection) {
        if (reply->body.size > MAX_DOCUMENT_BYTES) {
            end_exchange(&reply->connection->now, REC_FAULT_PERMANENT, "the reply is too long");
            release_connection(reply);
        }
        uint8_t *room = rec_buf_reserve(&reply->body, step);
        reply->body.size += rec_reply_read(reply, room, step);
    }
}

void rec_reply_free(rec_reply *reply)
{
    release_connection(reply);
    rec_strings_free(&reply->headers);
    rec_buf_free(&reply->body);
    *reply = (rec_reply){0};
}

bool rec_reply_date(const rec_reply *reply, time_t *when)
{
    const char *date = rec_reply_header(reply, "date");
    *when = date ? REC_CURL(curl_getdate)(date, NULL) : -1;
    return *when > 0;
}
