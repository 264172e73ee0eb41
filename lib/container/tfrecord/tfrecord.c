/*
 * TFRecord's entry in the table. Reading has two layers that can each fail:
 *
 *   stored bytes -> members (only if compressed) -> framer -> batches and damage
 *
 * Members lists its faults and goes on, and runs ahead of the framer. This file puts the two kinds
 * in order. Say that a gzip file is cut inside record 7. The framer finds a record that breaks off,
 * and members has listed a fault at that very place: they make one finding. If only the gzip
 * trailer is cut off, the framer finds nothing wrong, and the fault is a finding by itself.
 */
#include "container/tfrecord/tfrecord.h"

#include "base/torn.h"
#include "container/tfrecord/explain.h"
#include "container/tfrecord/framer.h"
#include "container/tfrecord/sniff.h"

#include <assert.h>
#include <stdlib.h>

/* Small writes are joined, because checksums run best over long stretches. */
#define GATHER_BYTES (32 * REC_KIB)

typedef struct {
    rec_container_reader base;
    rec_file *file;
    rec_container_options options;
    rec_framer *framer;
    rec_source *members; /* the framer's, or NULL if the file is plain */
    bool can_seek;

    size_t faults_reported;
    bool fault_is_latest; /* the latest event reported one, which a restart takes back */
    rec_batch waiting;    /* read on the way to a fault that lies before it */
    rec_finding finding;
    rec_suspect suspect;
} reader;

/* A file that is read from its start may prove to be compressed. */
static rec_status start_framer(reader *self, bool from_start, rec_error *err)
{
    rec_file *file = self->file;
    rec_source *source = NULL;
    rec_framer_free(self->framer);
    self->framer = NULL;
    self->members = NULL;
    if (from_start) {
        rec_view head;
        REC_TRY(file->open(file, 0, false, &source, err));
        if (rec_source_peek(source, REC_SNIFF_BYTES, &head, err) != REC_OK) {
            rec_source_free(source);
            return err->status;
        }
        self->base.compression = rec_sniff_compression(head);
    }
    bool is_stream = file->size == REC_UNKNOWN;
    if (self->base.compression != REC_PLAIN)
        source = self->members =
            rec_members_new(self->base.compression,
                            is_stream || self->options.first_damage_only ? NULL : file, &source);
    self->can_seek = !is_stream && !self->members;
    self->framer = rec_framer_new(self->can_seek ? file : NULL, source, &self->options);
    return REC_OK;
}

static void note_progress(reader *self)
{
    rec_framer_state state = rec_framer_get_state(self->framer);
    const rec_members_state *members = self->members ? rec_members_get_state(self->members) : NULL;
    self->base.tally = state.tally;
    self->base.next = state.next;
    self->base.stored_offset = members ? members->stored_offset : 0;
    self->base.tf_stops_at = members ? members->tf_stops_at : REC_UNKNOWN;
}

static rec_status open_reader(rec_file *file, const rec_container_options *options,
                              rec_container_reader **opened, rec_error *err)
{
    reader *self = rec_alloc(1, sizeof *self);
    self->file = file;
    self->options = *options;
    *opened = &self->base;
    uint64_t offset = options->from.offset;
    REC_TRY(start_framer(self, offset == 0, err));
    assert(offset == 0 || self->can_seek);
    if (offset > 0 && options->guess_until > 0)
        REC_TRY(rec_framer_guess(self->framer, offset, options->guess_until, err));
    else if (offset > 0)
        rec_framer_seek(self->framer, options->from, (rec_tally){0});
    note_progress(self);
    return REC_OK;
}

static rec_status restart(rec_container_reader *base, rec_record_place place, bool distrust_cpu,
                          rec_error *err)
{
    reader *self = (reader *)base;
    self->faults_reported -= self->fault_is_latest;
    self->fault_is_latest = false;
    self->waiting = (rec_batch){0};
    /* A wrong first read can also have hidden, or faked, a codec's magic. */
    if (!self->can_seek || place.offset == 0)
        REC_TRY(start_framer(self, true, err));
    if (self->can_seek && place.offset > 0)
        rec_framer_seek(self->framer, place, base->tally);
    /* A compressed file is decoded from its start again, up to the place. */
    for (rec_batch batch = {0}; !batch.end;) {
        const rec_damage *damage;
        REC_TRY(rec_framer_next(self->framer, place.offset, &batch, &damage, err));
    }
    rec_framer_distrust_cpu(self->framer, distrust_cpu);
    note_progress(self);
    return REC_OK;
}

/* The first fault of the compressed stream that is not yet reported, if it lies before `end`. */
static const rec_stream_fault *pending_fault(const reader *self, uint64_t end)
{
    const rec_members_state *members = self->members ? rec_members_get_state(self->members) : NULL;
    if (!members || self->faults_reported >= members->fault_count)
        return NULL;
    const rec_stream_fault *fault = &members->faults[self->faults_reported];
    return fault->decoded_offset <= end ? fault : NULL;
}

static rec_suspect suspect_of(const rec_damage *damage)
{
    bool has_bytes = damage->head.size >= damage->seen_bytes;
    bool known_constant = damage->cause == REC_CAUSE_CONSTANT_CRC && damage->record > 0;
    /* Where nothing after the header was believed, the rest has no bearing on the finding. */
    bool header_decides = damage->cause == REC_CAUSE_CUT || damage->foreign;
    return (rec_suspect){
        .offset = damage->offset,
        .length = REC_MAX(header_decides ? damage->head.size : damage->length, damage->seen_bytes),
        .seen_bytes = damage->seen_bytes,
        .seen_crc = damage->seen_crc,
        .seen = has_bytes ? damage->head : rec_view_of("", 0),
        .test_cpu = !has_bytes && !known_constant,
    };
}

/* `fault` is the fault of the compressed stream that goes with the damage, or NULL. */
static void report(reader *self, const rec_damage *damage, const rec_stream_fault *fault,
                   rec_container_event *event)
{
    *event = (rec_container_event){.finding = &self->finding,
                                   .loss_unknown = damage->cause == REC_CAUSE_CUT ||
                                                   (fault && rec_stream_fault_loses_data(fault)),
                                   .of_compression = fault != NULL,
                                   .miscomputed = damage->cause == REC_CAUSE_MISCOMPUTED,
                                   .suspects = &self->suspect,
                                   .suspect_count = 1,
                                   .damage = damage->length > 0 ? damage : NULL};
    if (fault)
        rec_explain_stream_fault(self->file->path, self->base.compression, fault, damage,
                                 &self->finding);
    else
        rec_explain_damage(self->file->path, damage, &self->finding);
    self->faults_reported += self->fault_is_latest = fault != NULL;
    /*
     * A wrong stored byte spoils what is decoded any time later, so all that was read is suspect.
     */
    if (!self->members)
        self->suspect = suspect_of(damage);
    else if (!event->miscomputed)
        event->suspects = rec_members_take_reads(self->members, &event->suspect_count);
}

static void report_damage(reader *self, const rec_damage *damage, rec_container_event *event)
{
    if (damage->cause == REC_CAUSE_MISCOMPUTED) {
        report(self, damage, NULL, event);
    } else if (rec_shows_tear(damage->head)) {
        /* This mark does not end a pipe: the stream was saved, compressed or joined to another. */
        rec_explain_tear(self->file->path, &self->finding);
        self->finding.record = damage->record;
        self->finding.offset = damage->offset;
        self->finding.length = damage->length;
        *event = (rec_container_event){
            .finding = &self->finding, .loss_unknown = true, .damage = damage};
    } else {
        const rec_stream_fault *fault = pending_fault(self, damage->offset + damage->length);
        bool explains =
            fault && rec_stream_fault_loses_data(fault) && !damage->one_record && !damage->foreign;
        report(self, damage, explains ? fault : NULL, event);
    }
}

/* Reports a fault up to `end` that has no damaged record to it, if there is one. */
static bool report_fault(reader *self, rec_record_place place, uint64_t end,
                         rec_container_event *event)
{
    const rec_stream_fault *fault = pending_fault(self, end);
    rec_damage nothing = {.failed = REC_FAILED_END,
                          .record = place.index,
                          .offset = place.offset,
                          .payload_bytes = REC_UNKNOWN};
    if (fault)
        report(self, &nothing, fault, event);
    return fault != NULL;
}

static rec_status next_event(rec_container_reader *base, uint64_t until, rec_container_event *event,
                             rec_error *err)
{
    reader *self = (reader *)base;
    rec_batch *batch = &self->waiting;
    self->fault_is_latest = false;
    if (batch->bytes.size == 0) {
        const rec_damage *damage;
        if (rec_framer_get_state(self->framer).done_bytes == 0 &&
            report_fault(self, base->next, base->next.offset, event))
            return REC_OK;
        rec_status status = rec_framer_next(self->framer, until, batch, &damage, err);
        note_progress(self);
        REC_TRY(status);
        if (damage) {
            report_damage(self, damage, event);
            return REC_OK;
        }
    }
    /* A member that is lost whole comes to light only with the first records of the next one. */
    rec_record_place place = {batch->record, batch->offset};
    if (batch->fragment_at > 0 ||
        !report_fault(self, place, batch->end ? REC_UNKNOWN : place.offset, event)) {
        *event = (rec_container_event){.batch = *batch,
                                       .can_restart = !self->members && batch->fragment_at == 0};
        *batch = (rec_batch){0};
    }
    return REC_OK;
}

static void close_reader(rec_container_reader *base)
{
    rec_framer_free(((reader *)base)->framer);
    free(base);
}

typedef struct {
    rec_sink *stored, *encoder;
    size_t gathered;
    uint8_t gather[GATHER_BYTES];
} writer;

static rec_status create(rec_sink *stored, rec_codec codec, unsigned threads,
                         rec_container_writer **created, rec_error *err)
{
    writer *self = rec_alloc(1, sizeof *self);
    self->stored = stored;
    *created = (rec_container_writer *)self;
    (void)err;
    if (codec.compression != REC_PLAIN)
        self->encoder = rec_encoder_new(codec, threads, stored);
    return REC_OK;
}

static rec_status pass_on(writer *self, rec_view bytes, rec_error *err)
{
    return rec_sink_write(self->encoder ? self->encoder : self->stored, bytes, err);
}

static rec_status flush(writer *self, rec_error *err)
{
    size_t size = self->gathered;
    self->gathered = 0;
    return pass_on(self, rec_view_of(self->gather, size), err);
}

static rec_status add(rec_container_writer *base, const rec_batch *batch, rec_error *err)
{
    writer *self = (writer *)base;
    rec_view bytes = batch->bytes;
    if (bytes.size > GATHER_BYTES - self->gathered)
        REC_TRY(flush(self, err));
    if (bytes.size >= GATHER_BYTES)
        return pass_on(self, bytes, err);
    if (bytes.size > 0)
        memcpy(self->gather + self->gathered, bytes.data, bytes.size);
    self->gathered += bytes.size;
    return REC_OK;
}

static rec_status finish(rec_container_writer *base, rec_error *err)
{
    writer *self = (writer *)base;
    REC_TRY(flush(self, err));
    return self->encoder ? rec_sink_finish(self->encoder, err) : REC_OK;
}

static void free_writer(rec_container_writer *base)
{
    rec_sink_free(((writer *)base)->encoder);
    free(base);
}

const rec_container rec_tfrecord = {
    .extensions = "tfrecord tfrecords tfrec tfrecs tfr tf_record tf_records record records",
    .traits = REC_STORES_FRAMES,
    .bid = rec_sniff_bid,
    .open = open_reader,
    .next = next_event,
    .restart = restart,
    .close = close_reader,
    .create = create,
    .add = add,
    .finish = finish,
    .free = free_writer,
};
