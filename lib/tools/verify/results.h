/*
 * Puts the results of files that are checked at once into order, counts them, and passes them to
 * the listener. The first unfinished file reports as it goes. The others' findings are held, and
 * their threads wait once too many are, so files must be started in order.
 */
#ifndef REC_TOOLS_VERIFY_RESULTS_H
#define REC_TOOLS_VERIFY_RESULTS_H

#include "tools/verify/verify.h"

typedef struct rec_verify_results rec_verify_results;

/* Both must outlive it. It reports nothing before a file does, or rec_verify_results_close. */
rec_verify_results *rec_verify_results_new(const rec_datasets *datasets,
                                           const rec_verify_options *options);
size_t rec_verify_results_file_count(const rec_verify_results *results);
const rec_place *rec_verify_results_place(const rec_verify_results *results, size_t file);

/* These two are for any thread. One that is cancelled may lose findings, so it must not finish. */
rec_file_emit_fn rec_verify_results_add; /* its context is the results */
/* Takes over what `outcome` owns. */
void rec_verify_results_finish(rec_verify_results *results, size_t file,
                               const rec_file_outcome *outcome);

/* Once all files are finished: a finding on a dataset as a whole. */
void rec_verify_results_add_late(rec_verify_results *results, size_t dataset,
                                 const rec_finding *finding);
/* After those: reports the findings that span files, and the verdicts still due. */
REC_MUST rec_status rec_verify_results_close(rec_verify_results *results, rec_error *err);
const rec_file_outcome *rec_verify_results_outcome(const rec_verify_results *results, size_t file);
const rec_verify_summary *rec_verify_results_summary(const rec_verify_results *results);
void rec_verify_results_free(rec_verify_results *results);

#endif
