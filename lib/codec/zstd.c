/* Reads zstd frames, and writes one with a checksum, on libzstd's own threads. */
#include "base/budget.h"
#include "base/cancel.h"
#include "codec/decoder.h"
#include "codec/encoder.h"

#include <stdlib.h>
#define ZSTD_STATIC_LINKING_ONLY /* for the sizes of its tables */
#include <zstd.h>
#include <zstd_errors.h>

#define JOB_BYTES REC_MIB
#define OUTPUT_BYTES (256 * REC_KIB)

static void *reader_create(void)
{
    ZSTD_DCtx *context = rec_allocated(ZSTD_createDCtx());
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
    return context;
}

static void explain_error(ZSTD_ErrorCode code, rec_decode_step *step)
{
    if (code == ZSTD_error_memory_allocation || code == ZSTD_error_frameParameter_windowTooLarge)
        step->window_too_large = true;
    else if (code == ZSTD_error_checksum_wrong)
        rec_step_fail(step, REC_DECODE_BAD_CHECKSUM,
                      "the checksum in its trailer is not that of its data");
    else
        rec_step_fail(step, REC_DECODE_DAMAGED,
                      code == ZSTD_error_dictionary_wrong ? "it asks for a dictionary"
                                                          : "a block or header is not valid");
}

/*
 * A call that fails does not say how much it had decoded. So the first call here gets no room for
 * output and stops after one block, and the second, with no input to fail on, fetches that block.
 */
static void reader_step(void *reader, rec_decode_step *step)
{
    if (step->input.size == 0) {
        rec_step_fail(step, REC_DECODE_TRUNCATED, "its frame has no end");
        return;
    }
    ZSTD_inBuffer in = {step->input.data, step->input.size, 0};
    ZSTD_outBuffer out = {step->output, 0, 0};
    size_t result = ZSTD_decompressStream(reader, &out, &in);
    if (!ZSTD_isError(result) && result != 0) {
        in.size = in.pos;
        out.size = REC_DECODER_OUTPUT_BYTES;
        result = ZSTD_decompressStream(reader, &out, &in);
    }
    if (ZSTD_isError(result)) {
        explain_error(ZSTD_getErrorCode(result), step);
        return;
    }
    step->consumed = in.pos;
    step->made = out.pos;
    step->member_ended = result == 0;
}

static void reader_free(void *reader)
{
    ZSTD_freeDCtx(reader);
}

static size_t reader_window_bytes(const void *reader)
{
    return ZSTD_sizeof_DCtx(reader);
}

const rec_decoder_format rec_zstd_format = {
    .name = "zstd",
    .magic = "\x28\xb5\x2f\xfd",
    .has_skippable_frames = true,
    .create = reader_create,
    .step = reader_step,
    .free = reader_free,
    .window_bytes = reader_window_bytes,
    .window_per_byte = 1,
};

typedef struct {
    rec_sink sink;
    rec_sink *stored;
    ZSTD_CCtx *context;
    rec_charge charge;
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
    rec_charge_free(&((zstd_sink *)sink)->charge);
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
    rec_charge_buffer(&self->charge, rec_zstd_sink_memory(level, threads));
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
