#include "common/progress.h"

#include "base/alloc.h"
#include "base/cancel.h"
#include "base/parallel.h"
#include "common/output.h"

#include <inttypes.h>
#include <time.h>

#define BAR_EVERY_MS 250
#define BAR_CELLS 16

static cli_progress_options settings;
static rec_thread *ticker;
static bool ticking;
static _Atomic uint64_t done_bytes;

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t woken = PTHREAD_COND_INITIALIZER;
static bool stopping;
static const char *phase_name = "starting";
static uint64_t total_bytes = REC_UNKNOWN;
static uint64_t started_ms;

static void add_duration(rec_buf *text, uint64_t seconds)
{
    if (seconds >= 3600)
        rec_buf_printf(text, "%" PRIu64 ":%02" PRIu64, seconds / 3600, seconds / 60 % 60);
    else
        rec_buf_printf(text, "%" PRIu64, seconds / 60);
    rec_buf_printf(text, ":%02" PRIu64, seconds % 60);
}

static void show(void)
{
    uint64_t done = done_bytes;
    double seconds = (double)REC_MAX(rec_now_ms() - started_ms, 1) / 1000;
    bool has_total = total_bytes != REC_UNKNOWN && total_bytes > 0;
    double share = has_total ? (double)REC_MIN(done, total_bytes) / (double)total_bytes : 0;

    rec_buf text = {0};
    rec_buf_printf(&text, "%s: ", phase_name);
    if (has_total && settings.bar)
        rec_buf_printf(&text, "[%-*.*s] ", BAR_CELLS, (int)(share * BAR_CELLS), "################");
    if (has_total)
        rec_buf_printf(&text, "%.0f%% of %s, ", 100 * share, rec_size_text(total_bytes).text);
    else if (done > 0)
        rec_buf_printf(&text, "%s, ", rec_size_text(done).text);
    if (done > 0)
        rec_buf_printf(&text, "%s/s, ", rec_size_text((uint64_t)((double)done / seconds)).text);
    add_duration(&text, (uint64_t)(share > 0 ? seconds / share - seconds : seconds));
    rec_buf_add_text(&text, share > 0 ? " left" : " so far");

    if (settings.bar)
        cli_show_bar(rec_buf_text(&text));
    else
        cli_say("%s", rec_buf_text(&text));
    rec_buf_free(&text);
}

static void *tick(void *unused)
{
    pthread_mutex_lock(&mutex);
    while (!stopping) {
        uint64_t due_ms = rec_now_ms() + (settings.bar ? BAR_EVERY_MS : settings.line_every_ms);
        struct timespec due = {(time_t)(due_ms / 1000), (long)(due_ms % 1000) * 1000000};
        while (!stopping && pthread_cond_clockwait(&woken, &mutex, CLOCK_MONOTONIC, &due) == 0)
            continue;
        if (!stopping)
            show();
    }
    pthread_mutex_unlock(&mutex);
    return unused;
}

static void on_log(rec_observer *observer, rec_log_level level, const char *message)
{
    (void)observer;
    if (level <= settings.most)
        cli_say("%s%s", level == REC_LOG_WARNING ? "warning: " : "", message);
}

/* A log gets one line at the end of each phase, however short. */
static void end_phase(void)
{
    if (settings.line_every_ms > 0 && (done_bytes > 0 || total_bytes != REC_UNKNOWN))
        show();
}

static void on_phase(rec_observer *observer, const char *name, uint64_t total)
{
    (void)observer;
    pthread_mutex_lock(&mutex);
    end_phase();
    phase_name = name;
    total_bytes = total;
    done_bytes = 0;
    started_ms = rec_now_ms();
    if (settings.line_every_ms > 0)
        show();
    pthread_mutex_unlock(&mutex);
}

static void on_advance(rec_observer *observer, uint64_t bytes)
{
    (void)observer;
    atomic_fetch_add_explicit(&done_bytes, bytes, memory_order_relaxed);
}

rec_observer *cli_progress_start(const cli_progress_options *options)
{
    static rec_observer observer = {on_log, on_phase, on_advance};
    rec_error ignored = {0};
    settings = *options;
    started_ms = rec_now_ms();
    if (settings.bar || settings.line_every_ms > 0)
        ticking = rec_thread_start(&ticker, tick, NULL, &ignored) == REC_OK;
    return &observer;
}

void cli_progress_stop(void)
{
    if (!ticking)
        return;
    pthread_mutex_lock(&mutex);
    stopping = true;
    end_phase();
    pthread_cond_signal(&woken);
    pthread_mutex_unlock(&mutex);
    rec_thread_join(ticker);
    ticking = false;
    cli_show_bar(NULL);
}
