#include "ops/verify/inspection.h"

#include "base/alloc.h"
#include "base/parallel.h"

#include <inttypes.h>
#include <stdlib.h>

/* A larger batch is one record, which is inspected where it lies rather than held twice. */
#define COPIED_BYTES (4 * REC_MIB)

struct rec_inspection {
    rec_inspector *inspector;
    pthread_mutex_t mutex;
    pthread_cond_t released;
    unsigned *idle_workers;
    unsigned idle_count;
    bool failed;
};

typedef struct {
    rec_batch batch; /* empty once inspected */
    rec_buf copy;
    rec_findings findings;
    bool from_scan; /* its one finding is the scan's */
} slot;

typedef struct {
    rec_inspection *inspection;
    const rec_place *place;
    rec_scan *scan;
    bool in_place;
    slot *slots;
    rec_emit_fn *emit;
    void *context;
    rec_findings account;
} file_run;

rec_inspection *rec_inspection_new(rec_inspector *inspector, unsigned workers)
{
    rec_inspection *self = rec_alloc(1, sizeof *self);
    self->inspector = inspector;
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
static rec_status inspect(file_run *run, slot *item, rec_error *err)
{
    rec_inspection *self = run->inspection;
    pthread_mutex_lock(&self->mutex);
    while (self->idle_count == 0)
        pthread_cond_wait(&self->released, &self->mutex);
    unsigned worker = self->idle_workers[--self->idle_count];
    pthread_mutex_unlock(&self->mutex);

    rec_status status = self->inspector->inspect(self->inspector, run->place, &item->batch, worker,
                                                 &item->findings, err);
    item->batch.bytes.size = 0;

    pthread_mutex_lock(&self->mutex);
    self->idle_workers[self->idle_count++] = worker;
    self->failed = self->failed || status != REC_OK;
    pthread_cond_signal(&self->released);
    pthread_mutex_unlock(&self->mutex);
    return status;
}

static rec_status fill_slot(void *context, size_t index, bool *end, rec_error *err)
{
    file_run *run = context;
    slot *item = &run->slots[index];
    rec_scan_event event;
    rec_findings_free(&item->findings);
    REC_TRY(rec_scan_next(run->scan, &event, err));
    item->batch = event.batch;
    item->from_scan = event.finding != NULL;
    *end = !event.finding && event.batch.bytes.size == 0;
    if (event.finding)
        *REC_APPEND(item->findings.items, item->findings.count) = *event.finding;
    if (event.batch.bytes.size == 0)
        return REC_OK;
    if (event.batch.fragment)
        return rec_fail(err, REC_LIMIT,
                        "cannot check the content of record %" PRIu64 " of \"%s\": it passes 2 GiB",
                        event.batch.record, run->place->file->path);
    if (run->in_place || event.batch.bytes.size > COPIED_BYTES)
        return inspect(run, item, err);
    item->copy.size = 0;
    rec_buf_add(&item->copy, event.batch.bytes.data, event.batch.bytes.size);
    item->batch.bytes = rec_buf_view(&item->copy);
    return REC_OK;
}

static rec_status work_on_slot(void *context, size_t index, unsigned worker, rec_error *err)
{
    (void)worker;
    file_run *run = context;
    slot *item = &run->slots[index];
    return item->batch.bytes.size > 0 ? inspect(run, item, err) : REC_OK;
}

static void emit_slot(file_run *run, const slot *item)
{
    if (item->from_scan)
        run->emit(run->context, &item->findings.items[0]);
    else
        rec_findings_pass_on(&run->account, &item->findings, run->emit, run->context);
}

rec_status rec_inspection_run(rec_inspection *inspection, const rec_place *place, rec_scan *scan,
                              unsigned threads, rec_emit_fn *emit, void *context, rec_error *err)
{
    file_run run = {.inspection = inspection,
                    .place = place,
                    .scan = scan,
                    .in_place = threads == 1,
                    .emit = emit,
                    .context = context};
    rec_pipeline_steps steps = {.fill = fill_slot,
                                .work = work_on_slot,
                                .context = &run,
                                .slot_count = 2 * (size_t)threads,
                                .threads = threads};
    run.slots = rec_alloc(steps.slot_count, sizeof *run.slots);
    rec_pipeline *pipeline = NULL;
    size_t index = 0;
    rec_status status = rec_pipeline_start(&steps, &pipeline, err);
    while (status == REC_OK && (status = rec_pipeline_next(pipeline, &index, err)) == REC_OK &&
           index != REC_PIPELINE_END)
        emit_slot(&run, &run.slots[index]);
    rec_pipeline_free(pipeline);
    rec_findings_sum_up(&run.account, place->file->path, emit, context);
    rec_findings_free(&run.account);
    for (size_t i = 0; i < steps.slot_count; i++) {
        rec_buf_free(&run.slots[i].copy);
        rec_findings_free(&run.slots[i].findings);
    }
    free(run.slots);
    return status;
}
