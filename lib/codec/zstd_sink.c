/* Writes one zstd frame with a checksum, on libzstd's own threads. */
#include "base/alloc.h"
#include "base/cancel.h"
#include "codec/encoder.h"

#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the sizes of its tables */
#include <zstd.h>
#include <zstd_errors.h>

#define JOB_BYTES REC_MIB
#define OUTPUT_BYTES (256 * REC_KIB)

typedef struct {
    rec_sink sink;
    rec_sink *stored;
    ZSTD_CCtx *context;
    uint8_t output[OUTPUT_BYTES];
} zstd_sink;

static rec_status compress(zstd_sink *self, rec_view bytes, ZSTD_EndDirective directive,
                           rec_error *err)
{
    ZSTD_inBuffer in = {bytes.data, bytes.size, 0};
    size_t left = 0;
    do {
        REC_TRY(rec_cancel_check(err));
        ZSTD_outBuffer out = {self->output, sizeof self->output, 0};
        left = ZSTD_compressStream2(self->context, &out, &in, directive);
        if (ZSTD_getErrorCode(left) == ZSTD_error_memory_allocation)
            rec_out_of_memory();
        if (ZSTD_isError(left))
            return rec_fail(err, REC_IO, "could not compress: %s", ZSTD_getErrorName(left));
        if (out.pos > 0)
            REC_TRY(rec_sink_write(self->stored, rec_view_of(self->output, out.pos), err));
    } while (directive == ZSTD_e_end ? left > 0 : in.pos < in.size);
    return REC_OK;
}

static rec_status zstd_write(rec_sink *sink, rec_view bytes, rec_error *err)
{
    return bytes.size > 0 ? compress((zstd_sink *)sink, bytes, ZSTD_e_continue, err) : REC_OK;
}

static rec_status zstd_finish(rec_sink *sink, rec_error *err)
{
    return compress((zstd_sink *)sink, rec_view_text(""), ZSTD_e_end, err);
}

static void zstd_free(rec_sink *sink)
{
    ZSTD_freeCCtx(((zstd_sink *)sink)->context);
    free(sink);
}

/* Left alone, a high level sizes its tables for an endless input. */
static ZSTD_compressionParameters tables_for_one_job(int level)
{
    return ZSTD_getCParams(level, JOB_BYTES, 0);
}

rec_sink *rec_zstd_sink_new(int level, unsigned threads, rec_sink *stored)
{
    static const rec_sink_ops ops = {zstd_write, zstd_finish, zstd_free};
    zstd_sink *self = rec_alloc(1, sizeof *self);
    self->sink.ops = &ops;
    self->stored = stored;
    self->context = rec_allocated(ZSTD_createCCtx());
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_compressionLevel, level);
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_checksumFlag, 1);
    ZSTD_compressionParameters tables = tables_for_one_job(level);
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_windowLog, (int)tables.windowLog);
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_hashLog, (int)tables.hashLog);
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_chainLog, (int)tables.chainLog);
    /* Any number of workers gives the same bytes, but none gives others: so even one is started. */
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_nbWorkers, (int)threads);
    ZSTD_CCtx_setParameter(self->context, ZSTD_c_jobSize, (int)JOB_BYTES);
    return &self->sink;
}

size_t rec_zstd_sink_memory(int level, unsigned threads)
{
    size_t context_bytes = ZSTD_estimateCCtxSize_usingCParams(tables_for_one_job(level));
    /* libzstd keeps threads + 3 jobs of input, and at most twice as many of output. */
    return sizeof(zstd_sink) + threads * context_bytes + 3 * (threads + 3) * JOB_BYTES;
}
