/*
 * Fills gaps from another copy. What lies there counts only if the intact records on either side
 * of the gap, its anchors, show that it is the same place of the same file, and if nothing that is
 * left in the gap contradicts it.
 *
 * That last test is needed because another version of a dataset has the same anchors round a gap,
 * and only the damaged bytes can tell the two apart:
 *
 *   source     header  some ........row 700  CRC a
 *   borrowed   header  SOME text of row 700  CRC b
 *
 * The bytes agree again after the damage, so it did not reach the CRC, and that CRC is not b.
 */
#include "base/alloc.h"
#include "container/tfrecord/framer.h"
#include "container/tfrecord/members.h"
#include "store/path.h"
#include "tools/repair/copy.h"
#include "tools/repair/recipe.h"

#include <inttypes.h>
#include <stdlib.h>

/* Reading a whole copy for one gap is rationed, so that many gaps take no quadratic time. */
#define MAX_WHOLE_READS 32
/* So many equal bytes in a row are no chance: anywhere in a payload, and at its very end. */
#define TELLING_RUN_BYTES 12
#define TELLING_TAIL_BYTES 3
/* What is compared at the end of a shifted gap: the footer and the bytes before it. */
#define END_BYTES 12
#define STEP_BYTES (4 * REC_KIB)

/* Whole records of another copy, and the damaged bytes of the source that they would replace. */
typedef struct {
    uint64_t offset, length;
    uint64_t source_offset, source_length;
    bool shifted; /* bytes were added or lost, so that only the two ends line up */
} overlay_range;

/* One record, one damaged extent, or the end. */
typedef struct {
    uint64_t offset, end;
    rec_record_signature signature;
    const rec_damage *damage;
    bool is_end;
} item;

typedef struct {
    rec_repair_copy *input;
    const rec_members_state *members; /* of the framer's source, if that is compressed */
    size_t copy;
    bool same_size;
    uint64_t longest; /* of this copy and of what the shard should measure */
    uint64_t shift;   /* added, modulo 2^64, to an offset in the source */
    unsigned whole_reads;
    rec_framer *framer;
    rec_batch batch;
    item current;
    overlay_range *overlays; /* of all that was taken */
    size_t overlay_count;
} lender;

/* Neighbouring gaps, with their anchors. */
typedef struct {
    const rec_repair_segment *gaps;
    size_t count;
    uint64_t start, end;
    rec_record_signature before, after;
    bool may_be_shifted; /* bytes may have been added or lost in it */
} stretch;

/* What the other copy has in a stretch's place. */
typedef struct {
    rec_recipe found;
    uint64_t start, end;
    bool opened, closed; /* by the anchors, or by the ends of the file */
    bool wrong_start, wrong_end;
    size_t faults_seen;
} offer;

static rec_status advance(lender *self, rec_error *err)
{
    item *next = &self->current;
    *next = (item){0};
    while (!rec_batch_take_signature(&self->batch, &next->offset, &next->signature)) {
        REC_TRY(rec_framer_next(self->framer, REC_UNKNOWN, &self->batch, &next->damage, err));
        if (next->damage && next->damage->cause != REC_CAUSE_MISCOMPUTED) {
            next->offset = next->damage->offset;
            next->end = next->offset + next->damage->length;
            return REC_OK;
        }
        if (self->batch.end) {
            next->offset = next->end = self->batch.offset;
            next->is_end = true;
            return REC_OK;
        }
        next->damage = NULL;
    }
    next->end = next->offset + next->signature.frame_bytes;
    return REC_OK;
}

/* Makes current the item that starts at `offset`, or else holds it or follows it. */
static rec_status wind_to(lender *self, uint64_t offset, uint64_t needed_until, rec_error *err)
{
    rec_repair_copy *input = self->input;
    rec_file *file = &input->file;
    rec_source *source = NULL;
    input->needed_until = needed_until;
    if (input->is_plain || !self->framer || offset < self->current.offset) {
        rec_framer_free(self->framer);
        self->framer = NULL;
        self->batch = (rec_batch){0};
        self->whole_reads += !input->is_plain;
        if (!input->is_plain) {
            REC_TRY(file->open(file, 0, false, &source, err));
            self->members = rec_members_get_state(source);
        }
        self->framer = rec_framer_new(
            file, source, &(rec_container_options){.whole_bytes = REC_MEND_WHOLE_BYTES});
        if (input->is_plain)
            rec_framer_seek(self->framer,
                            (rec_record_place){offset > 0, REC_MIN(offset, file->size)},
                            (rec_tally){0});
        REC_TRY(advance(self, err));
    }
    while (!self->current.is_end && self->current.end <= offset)
        REC_TRY(advance(self, err));
    return REC_OK;
}

static bool is_record(const item *it)
{
    return it->signature.frame_bytes > 0;
}

static bool is_anchor(const item *it, rec_record_signature anchor)
{
    return is_record(it) && rec_record_signature_equal(it->signature, anchor);
}

/* Passes the anchor before the stretch. A damaged record of its very length counts as it. */
static rec_status open_offer(lender *self, const stretch *place, offer *out, rec_error *err)
{
    const item *it = &self->current;
    uint64_t before = place->before.frame_bytes;
    uint64_t length = place->end - place->start + place->after.frame_bytes;
    *out = (offer){.start = before > 0 ? place->start + self->shift : 0};
    out->wrong_start = out->start < before || out->start > INT64_MAX;
    if (out->wrong_start)
        return REC_OK;
    REC_TRY(wind_to(self, out->start - before,
                    place->after.frame_bytes > 0 ? out->start + length : REC_UNKNOWN, err));
    while (it->offset < out->start && !out->wrong_start) {
        bool in_place = it->end == out->start && it->end - it->offset == before;
        out->opened =
            in_place && (it->damage ? it->damage->one_record
                                    : rec_record_signature_equal(it->signature, place->before));
        out->wrong_start = !it->damage && !out->opened;
        if (it->damage && it->end > out->start)
            rec_recipe_add_gap(&out->found, out->start, it->end - out->start, it->damage->cause)
                ->open_ended = it->damage->cause == REC_CAUSE_CUT;
        if (!it->is_end)
            REC_TRY(advance(self, err));
    }
    return REC_OK;
}

/* A compressed copy can lose data between two records, where its framer sees nothing wrong. */
static void note_faults(const lender *self, offer *out)
{
    const rec_members_state *members = self->members;
    for (; members && out->faults_seen < members->fault_count; out->faults_seen++) {
        const rec_stream_fault *fault = &members->faults[out->faults_seen];
        if (fault->decoded_offset > self->current.offset)
            break;
        if (fault->decoded_offset >= out->start && rec_stream_fault_loses_data(fault))
            rec_recipe_add_gap(&out->found, self->current.offset, 0, REC_CAUSE_CUT)->open_ended =
                true;
    }
}

/* Reads to the anchor after the stretch: where it should be, or with `anywhere` where it is. */
static rec_status read_offer(lender *self, const stretch *place, bool anywhere, offer *out,
                             rec_error *err)
{
    const item *it = &self->current;
    bool to_end = place->after.frame_bytes == 0;
    REC_TRY(open_offer(self, place, out, err));
    uint64_t expected = out->start + (place->end - place->start);
    while (!out->wrong_start && !it->is_end) {
        note_faults(self, out);
        out->closed = is_anchor(it, place->after) && (anywhere || it->offset == expected);
        if (out->closed)
            break;
        if (!to_end && !anywhere && it->end > expected) {
            out->wrong_end = is_record(it);
            break;
        }
        if (it->damage)
            rec_recipe_add_damage(&out->found, self->copy, it->damage);
        else
            rec_recipe_add_record(&out->found, self->copy, it->offset, it->signature);
        REC_TRY(advance(self, err));
    }
    out->end = it->offset;
    if (!out->wrong_start && it->is_end) {
        out->closed = to_end;
        out->wrong_end = !to_end;
        note_faults(self, out);
    }
    return REC_OK;
}

/* Looks through the whole copy for the record most like the anchor before the stretch. */
static rec_status realign(lender *self, const stretch *place, bool *found, rec_error *err)
{
    const item *it = &self->current;
    uint64_t nearest = REC_UNKNOWN;
    self->whole_reads++;
    REC_TRY(wind_to(self, 0, 0, err));
    while (!it->is_end && (it->end < place->start || it->end - place->start < nearest)) {
        if (is_anchor(it, place->before)) {
            nearest = REC_MAX(it->end, place->start) - REC_MIN(it->end, place->start);
            self->shift = it->end - place->start;
        }
        REC_TRY(advance(self, err));
    }
    *found = nearest != REC_UNKNOWN;
    return REC_OK;
}

static rec_status reread_offer(lender *self, const stretch *place, bool anywhere, offer *out,
                               rec_error *err)
{
    rec_recipe_free(&out->found);
    return read_offer(self, place, anywhere, out, err);
}

static rec_status find_offer(lender *self, const stretch *place, offer *out, rec_error *err)
{
    bool has_before = place->before.frame_bytes > 0, has_after = place->after.frame_bytes > 0;
    REC_TRY(read_offer(self, place, false, out, err));
    bool placed = !out->wrong_start && (out->opened || (has_after && out->closed) ||
                                        (self->same_size && !out->wrong_end));
    bool may_have_more =
        !place->gaps->speculative || !self->input->is_plain || self->longest > place->start;
    if (has_before && !placed && may_have_more && self->whole_reads < MAX_WHOLE_READS) {
        REC_TRY(realign(self, place, &placed, err));
        if (placed)
            REC_TRY(reread_offer(self, place, false, out, err));
    }
    if (out->wrong_end && place->may_be_shifted && (out->opened || !has_before) &&
        self->whole_reads < MAX_WHOLE_READS) {
        REC_TRY(reread_offer(self, place, true, out, err));
        self->whole_reads += !out->closed;
    }
    return REC_OK;
}

/* How many of the offer's segments certainly belong in the stretch. */
static size_t count_trusted(const lender *self, const stretch *place, const offer *out)
{
    bool has_before = place->before.frame_bytes > 0, has_after = place->after.frame_bytes > 0;
    if (out->wrong_start)
        return 0;
    if (out->closed && (has_after || out->opened || !has_before))
        return out->found.count;
    if (!out->wrong_end && (self->same_size || (out->opened && !place->may_be_shifted)))
        return out->found.count;
    /* The anchor after the stretch may be lost in this copy's own damage: stop before that. */
    bool stops_at_damage = out->found.count > 1 || !out->wrong_end;
    return out->opened && stops_at_damage && out->found.count > 0;
}

/* Adds what lies in [from, to) of the source's gaps. Only a whole gap can still be mended. */
static void keep_gaps(const stretch *place, size_t *next, uint64_t from, uint64_t to,
                      rec_recipe *result)
{
    for (; *next < place->count; ++*next) {
        const rec_repair_segment *gap = &place->gaps[*next];
        uint64_t start = REC_MAX(gap->at, from), end = REC_MIN(gap->at + gap->length, to);
        bool goes_on = gap->open_ended && gap->at + gap->length < to && start <= end;
        if (start == gap->at && end == gap->at + gap->length)
            *REC_APPEND(result->segments, result->count) = *gap;
        else if (start + REC_FRAMING_BYTES <= end || goes_on)
            rec_recipe_add_gap(result, start, end - start, gap->cause)->open_ended = goes_on;
        if (gap->at + gap->length > to)
            break;
    }
}

/* Whether the stretch's length says how much is missing, so that a shorter offer leaves a gap. */
static bool length_is_telling(const stretch *place, bool source_is_plain)
{
    rec_cause cause = place->gaps[place->count - 1].cause;
    return source_is_plain && cause != REC_CAUSE_INSERTED && cause != REC_CAUSE_CRLF &&
           cause != REC_CAUSE_UTF8 && cause != REC_CAUSE_FOREIGN;
}

/* Notes which bytes of the source a borrowed run replaces. */
static void note_overlay(lender *self, const stretch *place, const offer *out,
                         const rec_repair_segment *run)
{
    rec_cause cause = place->gaps->cause;
    bool is_whole_offer = run->offset == out->start && run->length == out->end - out->start;
    bool shifted = out->closed && out->end - out->start != place->end - place->start &&
                   place->gaps[place->count - 1].cause != REC_CAUSE_CUT && cause != REC_CAUSE_ZEROS;
    /* These causes leave no byte in its place, or a length that is known to be wrong. */
    bool has_remains = cause != REC_CAUSE_CRLF && cause != REC_CAUSE_UTF8 &&
                       cause != REC_CAUSE_FOREIGN && cause != REC_CAUSE_FALSE_LENGTH;
    if (has_remains && place->gaps->copy == 0 && run->at < place->end &&
        (!shifted || is_whole_offer))
        *REC_APPEND(self->overlays, self->overlay_count) =
            (overlay_range){run->offset, run->length, run->at, place->end - run->at, shifted};
}

static void take_offer(lender *self, const stretch *place, const offer *out, bool source_is_plain,
                       rec_recipe *result)
{
    size_t trusted = count_trusted(self, place, out), next_gap = 0;
    bool to_end = place->after.frame_bytes == 0;
    uint64_t length = out->end - out->start, own_length = place->end - place->start;
    bool accepted =
        out->closed && trusted == out->found.count && (trusted > 0 || out->opened || !to_end);
    bool overlays = to_end ? length <= own_length && length_is_telling(place, source_is_plain)
                           : length == own_length && length > 0;
    bool replaces = accepted && !overlays;
    uint64_t done = place->start;
    for (size_t i = 0; i < trusted; i++) {
        rec_repair_segment segment = out->found.segments[i];
        segment.at = segment.offset - out->start + place->start;
        if (!replaces && !segment.intact)
            continue;
        if (!replaces)
            keep_gaps(place, &next_gap, done, segment.at, result);
        if (segment.intact)
            note_overlay(self, place, out, &segment);
        *REC_APPEND(result->segments, result->count) = segment;
        done = segment.at + segment.length;
    }
    /* A sound copy that ends just where the stretch does shows that nothing follows. */
    bool complete = accepted && to_end && length == own_length && done == place->end &&
                    (trusted == 0 || out->found.segments[trusted - 1].intact) &&
                    place->gaps[place->count - 1].cause != REC_CAUSE_CUT;
    if (!replaces && !complete)
        keep_gaps(place, &next_gap, done, REC_UNKNOWN, result);
    if (accepted && !to_end)
        self->shift = out->end - place->end;
}

static stretch stretch_at(const rec_recipe *recipe, size_t first)
{
    stretch place = {.gaps = recipe->segments + first, .start = recipe->segments[first].at};
    size_t end = first;
    for (; end < recipe->count && !recipe->segments[end].intact; end++) {
        place.may_be_shifted |= !recipe->segments[end].one_record;
        place.end = recipe->segments[end].at + recipe->segments[end].length;
    }
    place.end = REC_MAX(place.end, place.start);
    place.count = end - first;
    if (first > 0)
        place.before = recipe->segments[first - 1].last;
    if (end < recipe->count)
        place.after = recipe->segments[end].first;
    return place;
}

/* A place in the uncompressed stream of one copy. */
typedef struct {
    rec_repair_copy *input;
    rec_source *source;
    uint64_t offset, end;
} cursor;

/* What the source's bytes of one payload have shown so far. */
typedef struct {
    bool differs;
    bool differs_beyond_zeros;
    uint8_t fill;  /* the source's last differing byte, which proves nothing where it agrees */
    size_t filled; /* how often in a row the source has had that byte */
    size_t run;    /* bytes that have agreed since, but for the fill and for repeats */
    uint8_t previous;
    bool recovers, recovers_beyond_zeros; /* a telling run followed such a difference */
} remains;

/* Copies fewer bytes only at the cursor's end, or at a sector that cannot be read. */
static rec_status take(cursor *self, uint8_t *into, size_t size, size_t *got, rec_error *err)
{
    rec_error failure = {0};
    size = (size_t)REC_MIN(size, self->end - REC_MIN(self->end, self->offset));
    *got = 0;
    rec_status status = size ? rec_source_read(self->source, into, size, got, &failure) : REC_OK;
    self->offset += *got;
    if (*got < size)
        self->end = self->offset;
    return status == REC_UNREADABLE ? REC_OK : rec_error_copy(err, &failure);
}

/* A compressed copy is read only once, so what lies behind the cursor gives no bytes. */
static rec_status aim(cursor *self, uint64_t offset, uint64_t length, rec_error *err)
{
    uint8_t skipped[STEP_BYTES];
    size_t got;
    if (self->input->is_plain || !self->source) {
        rec_source_free(self->source);
        self->source = NULL;
        self->offset = self->input->is_plain ? offset : 0;
        self->input->needed_until = offset + length;
        REC_TRY(
            self->input->file.open(&self->input->file, self->offset, false, &self->source, err));
    }
    for (self->end = offset; self->offset < self->end;)
        REC_TRY(take(self, skipped, sizeof skipped, &got, err));
    self->end = self->offset == offset ? offset + length : self->offset;
    return REC_OK;
}

static void observe(remains *self, uint8_t left, uint8_t borrowed)
{
    /* Foreign bytes often have a run of zeros just where a sparse payload has one. */
    bool tells = left != self->fill && left != self->previous;
    self->previous = left;
    self->filled = left == self->fill ? self->filled + 1 : 0;
    if (left != borrowed) {
        self->differs = true;
        self->differs_beyond_zeros |= left != 0;
        self->filled = REC_MAX(self->filled, 1);
        self->fill = left;
        self->run = 0;
    } else if (self->differs && tells && ++self->run >= TELLING_RUN_BYTES) {
        self->recovers = true;
        self->recovers_beyond_zeros |= self->differs_beyond_zeros;
    }
}

static bool is_one_byte_repeated(const uint8_t *bytes, size_t size)
{
    return memcmp(bytes, bytes + 1, size - 1) == 0;
}

/* Two right bytes of four show a damaged CRC of this very payload. */
static bool footers_agree(const uint8_t *left, const uint8_t *borrowed)
{
    size_t equal = 0;
    for (size_t i = 0; i < REC_FOOTER_BYTES; i++)
        equal += left[i] == borrowed[i];
    return equal >= 2;
}

/* `left` is NULL if the source ends before the footer does. */
static bool contradicts(const remains *payload, const uint8_t *left, const uint8_t *borrowed)
{
    if (!payload->differs || (left && footers_agree(left, borrowed)))
        return false;
    bool ends_well = payload->run >= TELLING_TAIL_BYTES;
    /* The CRC is lost, and bytes that were not zeroed are all that can speak. */
    if (!left || is_one_byte_repeated(left, REC_FOOTER_BYTES))
        return payload->recovers_beyond_zeros || (ends_well && payload->differs_beyond_zeros);
    bool fill_stops_short = payload->filled >= REC_FOOTER_BYTES && left[0] != payload->fill;
    return payload->recovers || ends_well || fill_stops_short;
}

/* Leaves the payloads to be read. `*payload_bytes` is REC_UNKNOWN if either copy has ended. */
static rec_status check_header(cursor *source, cursor *other, uint64_t *payload_bytes, bool *wrong,
                               rec_error *err)
{
    uint8_t left[REC_HEADER_BYTES], borrowed[REC_HEADER_BYTES];
    size_t got_left, got;
    REC_TRY(take(source, left, sizeof left, &got_left, err));
    REC_TRY(take(other, borrowed, got_left, &got, err));
    *payload_bytes = got == sizeof borrowed ? rec_load64(borrowed) : REC_UNKNOWN;
    *wrong =
        got == sizeof borrowed && rec_header_is_valid(left) && rec_load64(left) != *payload_bytes;
    return REC_OK;
}

static rec_status check_payload(cursor *source, cursor *other, uint64_t size, remains *payload,
                                bool *wrong, rec_error *err)
{
    uint8_t left[STEP_BYTES], borrowed[STEP_BYTES];
    *payload = (remains){0};
    size_t got = 1;
    uint32_t crc = 0;
    for (; size > 0 && got > 0; size -= got) {
        REC_TRY(take(source, left, (size_t)REC_MIN(size, sizeof left), &got, err));
        REC_TRY(take(other, borrowed, got, &got, err));
        crc = rec_crc32c(crc, left, got);
        for (size_t i = 0; i < got; i++)
            observe(payload, left[i], borrowed[i]);
    }
    REC_TRY(take(source, left, REC_FOOTER_BYTES, &got, err));
    REC_TRY(take(other, borrowed, got, &got, err));
    bool has_footer = got == REC_FOOTER_BYTES;
    bool is_intact = has_footer && rec_crc_mask(crc) == rec_load32(left);
    *wrong =
        is_intact ? payload->differs : contradicts(payload, has_footer ? left : NULL, borrowed);
    return REC_OK;
}

static rec_status check_end(cursor *source, cursor *other, const overlay_range *overlay,
                            bool *wrong, rec_error *err)
{
    const size_t tail = END_BYTES - REC_FOOTER_BYTES;
    uint8_t left[END_BYTES], borrowed[END_BYTES];
    size_t got;
    if (overlay->source_length < END_BYTES)
        return REC_OK;
    REC_TRY(
        aim(source, overlay->source_offset + overlay->source_length - END_BYTES, END_BYTES, err));
    REC_TRY(aim(other, overlay->offset + overlay->length - END_BYTES, END_BYTES, err));
    REC_TRY(take(source, left, END_BYTES, &got, err));
    REC_TRY(take(other, borrowed, got, &got, err));
    *wrong = got == END_BYTES && memcmp(left, borrowed, tail) == 0 &&
             !is_one_byte_repeated(left, tail) &&
             !is_one_byte_repeated(left + tail, REC_FOOTER_BYTES) &&
             !footers_agree(left + tail, borrowed + tail);
    return REC_OK;
}

static rec_status check_overlay(cursor *source, cursor *other, const overlay_range *overlay,
                                uint64_t *contradicted, rec_error *err)
{
    uint64_t length = REC_MIN(overlay->length, overlay->source_length), payload_bytes = 0, at = 0;
    remains payload = {0};
    bool wrong = false;
    if (overlay->shifted)
        length = REC_MIN(length, REC_HEADER_BYTES);
    REC_TRY(aim(source, overlay->source_offset, length, err));
    REC_TRY(aim(other, overlay->offset, length, err));
    while (!wrong && source->offset < source->end && payload_bytes != REC_UNKNOWN) {
        at = source->offset;
        REC_TRY(check_header(source, other, &payload_bytes, &wrong, err));
        if (!wrong && payload_bytes != REC_UNKNOWN)
            REC_TRY(check_payload(source, other, payload_bytes, &payload, &wrong, err));
    }
    /* Bytes dropped from a file's last record look like a cut, until they are compared. */
    bool lost_bytes = payload.differs && overlay->source_length < overlay->length &&
                      overlay->length == payload_bytes + REC_FRAMING_BYTES;
    if (!wrong && (overlay->shifted || lost_bytes))
        REC_TRY(check_end(source, other, overlay, &wrong, err));
    *contradicted = wrong ? REC_MAX(at, overlay->source_offset) : REC_UNKNOWN;
    return REC_OK;
}

static void close_cursor(cursor *self)
{
    rec_source_free(self->source);
    rec_repair_copy_close(self->input);
}

/*
 * The overlays ascend. `*contradicted` is where in the source a record starts whose remains are
 * not those of the borrowed one, or REC_UNKNOWN.
 */
static rec_status check_overlays(const rec_context *context, const rec_input *source,
                                 const rec_input *other, const overlay_range *overlays,
                                 size_t count, uint64_t *contradicted, rec_error *err)
{
    cursor ours = {0}, theirs = {0};
    rec_error failure = {0};
    *contradicted = REC_UNKNOWN;
    if (count == 0)
        return REC_OK;
    rec_status status = rec_repair_copy_open(context, source, &ours.input, &failure);
    if (status == REC_OK)
        status = rec_repair_copy_open(context, other, &theirs.input, &failure);
    for (size_t i = 0; status == REC_OK && i < count && *contradicted == REC_UNKNOWN; i++)
        status = check_overlay(&ours, &theirs, &overlays[i], contradicted, &failure);
    close_cursor(&ours);
    close_cursor(&theirs);
    return status == REC_UNREADABLE ? REC_OK : rec_error_copy(err, &failure);
}

static void warn_of_other_version(const rec_context *context, const rec_input *source,
                                  const rec_input *other, uint64_t offset)
{
    char *ours = rec_path_printable(source->path), *theirs = rec_path_printable(other->path);
    rec_log(context->observer, REC_LOG_WARNING,
            "took nothing from \"%s\", which seems to be another version: what is left of the "
            "record at byte %" PRIu64 " of \"%s\" contradicts it",
            theirs, offset, ours);
    free(theirs);
    free(ours);
}

rec_status rec_borrow(const rec_context *context, const rec_input *copies, size_t copy,
                      uint64_t plain_size, rec_recipe *recipe, rec_error *err)
{
    const rec_input *other = &copies[copy];
    lender self = {.copy = copy};
    rec_recipe result = {0};
    rec_status status = REC_OK;
    REC_TRY(rec_repair_copy_open(context, other, &self.input, err));
    self.same_size = self.input->is_plain && other->info.size == plain_size;
    self.longest = REC_MAX(other->info.size, plain_size);
    for (size_t i = 0; status == REC_OK && i < recipe->count;) {
        if (recipe->segments[i].intact) {
            *REC_APPEND(result.segments, result.count) = recipe->segments[i++];
            continue;
        }
        stretch place = stretch_at(recipe, i);
        offer out = {.wrong_start = true};
        if (self.input->is_plain || self.whole_reads <= 2 * MAX_WHOLE_READS)
            status = find_offer(&self, &place, &out, err);
        if (status == REC_OK)
            take_offer(&self, &place, &out, plain_size != REC_UNKNOWN, &result);
        rec_recipe_free(&out.found);
        i += place.count;
    }
    rec_framer_free(self.framer);
    rec_repair_copy_close(self.input);
    uint64_t contradicted = REC_UNKNOWN;
    if (status == REC_OK)
        status = check_overlays(context, copies, other, self.overlays, self.overlay_count,
                                &contradicted, err);
    free(self.overlays);
    rec_recipe_free(contradicted == REC_UNKNOWN ? recipe : &result);
    if (contradicted == REC_UNKNOWN)
        *recipe = result;
    else
        warn_of_other_version(context, copies, other, contradicted);
    return status;
}
