/* A first signal cancels the work, which then cleans up. A second kills at once. */
#ifndef REC_COMMON_SIGNALS_H
#define REC_COMMON_SIGNALS_H

void cli_catch_signals(void);
/* The signal that cancelled the work, or 0. */
int cli_caught_signal(void);
/* Ends the process as that signal would have, so that a shell sees why. */
void cli_die_by(int signal_number);

#endif
