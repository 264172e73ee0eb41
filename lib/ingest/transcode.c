#include "ingest/transcode.h"

#include "ingest/text_rows.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

#define STEP_BYTES (32 * REC_KIB)

typedef struct {
    rec_source decoded;
    rec_source *source;
    const char *encoding;
    iconv_t converter;
    uint64_t line;
    size_t held; /* bytes of `in` that are not yet converted */
    char in[STEP_BYTES], out[4 * STEP_BYTES];
} transcoder;

static rec_status open_converter(const char *encoding, iconv_t *converter, rec_error *err)
{
    *converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)*converter != -1)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "unknown encoding \"%s\"", encoding);
    return rec_hint(err, "common ones are windows-1252, latin1 and UTF-16; iconv -l lists all");
}

rec_status rec_encoding_check(const char *encoding, rec_error *err)
{
    iconv_t converter;
    REC_TRY(open_converter(encoding, &converter, err));
    iconv_close(converter);
    return REC_OK;
}

static rec_status next_text(rec_source *source, rec_view *bytes, rec_error *err)
{
    transcoder *self = (transcoder *)source;
    for (;;) {
        size_t got, room = sizeof self->out;
        char *in = self->in, *out = self->out;
        REC_TRY(rec_source_read(self->source, in + self->held, sizeof self->in - self->held, &got,
                                err));
        self->held += got;
        bool ended = self->held == 0;
        /* At the end, a converter may still hold a letter back for an accent. */
        size_t result = iconv(self->converter, ended ? NULL : &in, &self->held, &out, &room);
        bool invalid = result == (size_t)-1 && (errno == EILSEQ || got == 0);
        memmove(self->in, in, self->held);
        *bytes = rec_view_of(self->out, sizeof self->out - room);
        self->line += rec_count_bytes(*bytes, '\n');
        if (bytes->size > 0 || ended)
            return REC_OK;
        if (invalid) {
            rec_error_set(err, REC_BAD_DATA, "line %" PRIu64 ": the text is not %s", self->line,
                          self->encoding);
            return rec_hint(err, "check the name given to --encoding");
        }
    }
}

static void free_transcoder(rec_source *source)
{
    transcoder *self = (transcoder *)source;
    iconv_close(self->converter);
    rec_source_free(self->source);
    free(self);
}

rec_status rec_source_transcode(rec_source **source, const char *encoding, rec_error *err)
{
    static const rec_source_ops ops = {next_text, free_transcoder};
    iconv_t converter;
    REC_TRY(open_converter(encoding, &converter, err));
    transcoder *self = rec_alloc(1, sizeof *self);
    self->decoded.ops = &ops;
    self->source = *source;
    self->encoding = encoding;
    self->converter = converter;
    self->line = 1;
    *source = &self->decoded;
    return REC_OK;
}
