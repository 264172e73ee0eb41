#include "common/signals.h"

#include "base/alloc.h"
#include "base/cancel.h"

#include <signal.h>

static atomic_int caught;

static void on_signal(int signal_number)
{
    if (atomic_exchange(&caught, signal_number) != 0)
        cli_die_by(signal_number);
    rec_cancel_request();
}

static void only_wake(int signal_number)
{
    (void)signal_number;
}

void cli_catch_signals(void)
{
    static const int stopping[] = {SIGINT, SIGTERM, SIGHUP};
    for (size_t i = 0; i < REC_COUNT(stopping); i++) {
        struct sigaction before, action = {.sa_handler = on_signal};
        if (sigaction(stopping[i], NULL, &before) == 0 && before.sa_handler != SIG_IGN)
            sigaction(stopping[i], &action, NULL);
    }
    sigaction(SIGURG, &(struct sigaction){.sa_handler = only_wake}, NULL);
    /* As errors, these two leave time to discard what was staged. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
}

int cli_caught_signal(void)
{
    return caught;
}

void cli_die_by(int signal_number)
{
    signal(signal_number, SIG_DFL);
    raise(signal_number);
}
