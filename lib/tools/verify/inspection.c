#include "tools/verify/inspection.h"

#include "base/alloc.h"
#include "stream/fan_out.h"

#include <inttypes.h>
#include <pthread.h>
#include <stdlib.h>

/* A larger batch is one record, which is inspected where it lies rather than held twice. */
#define COPIED_BYTES (4 * REC_MIB)

struct rec_inspection {
    rec_inspector *inspector;
    uint64_t wanted_findings;
    pthread_mutex_t mutex;
    pthread_cond_t released;
    unsigned *idle_workers;
    unsigned idle_count;
    bool failed;
};

typedef struct {
    rec_inspection *inspection;
    const rec_place *place;
    rec_scan *scan;
    rec_scan_event event; /* the scan's latest */
    bool event_taken;
    rec_findings *slots;
    rec_emit_fn *emit;
    void *context;
    rec_findings account;
} file_run;

rec_inspection *rec_inspection_new(rec_inspector *inspector, unsigned workers,
                                   uint64_t wanted_findings)
{
    rec_inspection *self = rec_alloc(1, sizeof *self);
    self->inspector = inspector;
    self->wanted_findings = wanted_findings;
    pthread_mutex_init(&self->mutex, NULL);
    pthread_cond_init(&self->released, NULL);
    self->idle_workers = rec_alloc(workers, sizeof *self->idle_workers);
    while (workers > 0)
        self->idle_workers[self->idle_count++] = --workers;
    return self;
}

void rec_inspection_free(rec_inspection *inspection)
{
    if (!inspection)
        return;
    pthread_mutex_destroy(&inspection->mutex);
    pthread_cond_destroy(&inspection->released);
    free(inspection->idle_workers);
    free(inspection);
}

bool rec_inspection_failed(rec_inspection *inspection)
{
    pthread_mutex_lock(&inspection->mutex);
    bool failed = inspection->failed;
    pthread_mutex_unlock(&inspection->mutex);
    return failed;
}

/* Files come and go with their own threads, so worker numbers are lent for one call at a time. */
static rec_status inspect(void *context, const rec_fan_chunk *chunk, rec_error *err)
{
    file_run *run = context;
    rec_inspection *self = run->inspection;
    pthread_mutex_lock(&self->mutex);
    while (self->idle_count == 0)
        pthread_cond_wait(&self->released, &self->mutex);
    unsigned worker = self->idle_workers[--self->idle_count];
    pthread_mutex_unlock(&self->mutex);

    rec_status status = self->inspector->inspect(self->inspector, run->place, &chunk->batch, worker,
                                                 &run->slots[chunk->slot], err);

    pthread_mutex_lock(&self->mutex);
    self->idle_workers[self->idle_count++] = worker;
    self->failed = self->failed || status != REC_OK;
    pthread_cond_signal(&self->released);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static rec_status next_batch(void *context, rec_batch *batch, rec_error *err)
{
    file_run *run = context;
    if (run->event_taken)
        REC_TRY(rec_scan_next(run->scan, &run->event, err));
    run->event_taken = true;
    *batch = run->event.batch;
    if (batch->fragment)
        return rec_fail(err, REC_LIMIT,
                        "cannot check the content of record %" PRIu64 " of \"%s\": it passes 2 GiB",
                        batch->record, run->place->file->path);
    return REC_OK;
}

static rec_status pass_on(void *context, const rec_fan_chunk *chunk, rec_error *err)
{
    file_run *run = context;
    (void)err;
    rec_findings_pass_on(&run->account, &run->slots[chunk->slot], run->emit, run->context);
    rec_findings_free(&run->slots[chunk->slot]);
    return REC_OK;
}

/* Damage ends a run of records, so its finding follows all of theirs. */
static rec_status inspect_runs(file_run *run, unsigned threads, rec_error *err)
{
    rec_fan_out_steps steps = {.next = next_batch,
                               .work = inspect,
                               .gather = pass_on,
                               .context = run,
                               .threads = threads,
                               .memory_bytes = rec_fan_out_slots(threads) * COPIED_BYTES};
    for (;;) {
        REC_TRY(rec_scan_next(run->scan, &run->event, err));
        run->event_taken = false;
        if (run->event.batch.bytes.size > 0)
            REC_TRY(rec_fan_out(&steps, err));
        if (!run->event.finding)
            return REC_OK;
        run->emit(run->context, run->event.finding);
    }
}

rec_status rec_inspection_run(rec_inspection *inspection, const rec_place *place, rec_scan *scan,
                              unsigned threads, rec_emit_fn *emit, void *context, rec_error *err)
{
    size_t slot_count = rec_fan_out_slots(threads);
    file_run run = {.inspection = inspection,
                    .place = place,
                    .scan = scan,
                    .slots = rec_alloc(slot_count, sizeof *run.slots),
                    .emit = emit,
                    .context = context,
                    .account.wanted = inspection->wanted_findings};
    for (size_t i = 0; i < slot_count; i++)
        run.slots[i].wanted = inspection->wanted_findings;
    rec_status status = inspect_runs(&run, threads, err);
    rec_findings_sum_up(&run.account, place->file->path, emit, context);
    rec_findings_free(&run.account);
    for (size_t i = 0; i < slot_count; i++)
        rec_findings_free(&run.slots[i]);
    free(run.slots);
    return status;
}
