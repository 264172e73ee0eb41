#include "container/tfrecord/explain.h"

#include "base/alloc.h"
#include "base/text.h"

#include <inttypes.h>

#define SALVAGE "rec-repair can salvage the other records"

static const char *const remedies[] = {
    [REC_CAUSE_OVERWRITTEN] =
        "fetch or write the file again, and see that no two writers share it; " SALVAGE,
    [REC_CAUSE_BIT_FLIP] = "fetch the file again, or mend it with rec-repair; test the memory of "
                           "the machine that wrote or copied it",
    [REC_CAUSE_HEADER_ONLY] = "fetch the file again, or rebuild the header with rec-repair",
    [REC_CAUSE_ZEROS] = "blocks were never written, as after a crash or an unfinished download: "
                        "fetch or write the file again; " SALVAGE,
    [REC_CAUSE_CUT] = "a download stopped, a disk filled or the writer was never closed: fetch or "
                      "write the file again; " SALVAGE,
    [REC_CAUSE_INSERTED] = "a download was resumed at the wrong place, or something else wrote to "
                           "the file: fetch or write it again; " SALVAGE,
    [REC_CAUSE_DROPPED] = "a transfer lost bytes (text mode drops CR before LF), or a writer died "
                          "and another appended: fetch or write the file again; " SALVAGE,
    [REC_CAUSE_TWO_WRITERS] = "give each process a file of its own, and write it again; " SALVAGE,
    [REC_CAUSE_FALSE_LENGTH] = "write the file again; " SALVAGE,
    [REC_CAUSE_CRLF] = "it was handled as text: fetch it again in binary mode (in Git, mark it "
                       "`binary` in .gitattributes)",
    [REC_CAUSE_UTF8] = "it was decoded as text, which cannot be undone: fetch it again, and copy "
                       "it as bytes (open it with \"rb\")",
    [REC_CAUSE_CONSTANT_CRC] = "TensorFlow refuses such records, and damage to them cannot be "
                               "detected; rec-repair can write a copy with true checksums",
    [REC_CAUSE_MISCOMPUTED] = "",
    [REC_CAUSE_FOREIGN] = "check the path, and how the file was made; it may be encrypted, or of "
                          "another format",
};

const char *rec_cause_name(rec_cause cause)
{
#define NAME(name, text) text,
    static const char *const names[] = {REC_CAUSES(NAME)};
#undef NAME
    return names[cause];
}

static void start_finding(rec_finding *finding, rec_finding_id id, const char *file,
                          const rec_damage *damage, rec_buf *message)
{
    rec_finding_init(finding, id, file, "%s", rec_buf_text(message));
    rec_buf_free(message);
    finding->record = damage->record;
    finding->offset = damage->offset;
    finding->length = damage->cause == REC_CAUSE_MISCOMPUTED ? damage->seen_bytes : damage->length;
    finding->records = damage->one_record ? 1 : REC_UNKNOWN;
    finding->tf_offset = rec_damage_tf_offset(damage);
}

static rec_finding_id id_of(const rec_damage *damage)
{
    switch (damage->cause) {
    case REC_CAUSE_ZEROS:
        return REC_FINDING_ZERO_FILL;
    case REC_CAUSE_CUT:
        return REC_FINDING_TRUNCATED;
    case REC_CAUSE_FOREIGN:
        return REC_FINDING_NOT_TFRECORD;
    case REC_CAUSE_CONSTANT_CRC:
        return REC_FINDING_CONSTANT_CRC;
    default:
        return damage->failed == REC_FAILED_PAYLOAD ? REC_FINDING_PAYLOAD_CRC
                                                    : REC_FINDING_LENGTH_CRC;
    }
}

static void describe_flip(const rec_damage *damage, rec_buf *text)
{
    uint64_t byte = damage->flip.byte;
    const char *part = "the payload's CRC";
    if (byte < REC_HEADER_BYTES)
        part = byte < 8 ? "the length" : "the length's CRC";
    else if (byte < damage->length - REC_FOOTER_BYTES)
        part = "the payload";
    rec_buf_printf(text,
                   "one flipped bit, in %s: bit %u of byte %" PRIu64
                   " (chance of coincidence 1 in %.0f)",
                   part, damage->flip.bit, damage->offset + byte, 1 / damage->coincidence);
}

static void describe_zeros(const rec_damage *damage, rec_buf *text)
{
    uint64_t start = damage->zeros_at;
    uint64_t end = start + damage->zeros_bytes;
    bool to_end = damage->reaches_end && end == damage->offset + damage->length;
    rec_buf_printf(text, "%" PRIu64 " zero bytes from byte %" PRIu64 "%s", damage->zeros_bytes,
                   start, to_end ? " to the end of the file" : "");
    /* Zeros that the data had anyway can lengthen the run by a few bytes. */
    uint64_t block = REC_MIB;
    while (block >= 512 && (-start % block > 8 || (!to_end && end % block > 8) ||
                            block > damage->zeros_bytes + (to_end ? 4096 : 0)))
        block /= 2;
    if (block >= 512)
        rec_buf_printf(text, ", aligned to blocks of %" PRIu64 " bytes", block);
    else
        rec_buf_add_text(text, ", not aligned to blocks");
}

static void describe_cut(const rec_damage *damage, rec_buf *text)
{
    if (damage->shift_bytes == REC_UNKNOWN)
        rec_buf_printf(text,
                       "the file ends %" PRIu64 " byte%s into a header, so at least %" PRIu64
                       " bytes are missing; TensorFlow would not notice",
                       damage->length, rec_plural(damage->length),
                       REC_FRAMING_BYTES - damage->length);
    else
        rec_buf_printf(text,
                       "the file ends inside a record of %" PRIu64 " bytes, which lacks %" PRIu64
                       " byte%s",
                       damage->payload_bytes, damage->shift_bytes, rec_plural(damage->shift_bytes));
}

static void describe_overwritten(const rec_damage *damage, rec_buf *text)
{
    rec_buf_printf(text, "the %s fails its CRC (stored 0x%08" PRIx32 ", computed 0x%08" PRIx32 ")",
                   damage->failed == REC_FAILED_HEADER ? "header" : "payload", damage->stored_crc,
                   damage->computed_crc);
    if (!damage->one_record)
        rec_buf_printf(text, ", and no record can be trusted in the %" PRIu64 " bytes from here%s",
                       damage->length, damage->reaches_end ? " to the end" : "");
    else if (damage->payload_bytes < REC_SYNDROME_PERIOD_BYTES)
        rec_buf_add_text(text, ", by more than one bit");
}

static void describe_shift(const rec_damage *damage, rec_buf *text)
{
    uint64_t count = damage->shift_bytes;
    if (damage->cause == REC_CAUSE_DROPPED)
        rec_buf_printf(text,
                       "%" PRIu64 " byte%s dropped: the next record starts that much too early",
                       count, rec_plural(count));
    else if (damage->inserted_at == REC_UNKNOWN)
        rec_buf_printf(text, "%" PRIu64 " byte%s inserted into this record", count,
                       rec_plural(count));
    else
        rec_buf_printf(text, "%" PRIu64 " byte%s inserted at byte %" PRIu64, count,
                       rec_plural(count), damage->inserted_at);
}

static void describe_cause(const rec_damage *damage, rec_buf *text)
{
    switch (damage->cause) {
    case REC_CAUSE_BIT_FLIP:
        describe_flip(damage, text);
        break;
    case REC_CAUSE_HEADER_ONLY:
        rec_buf_printf(text,
                       "the header is damaged, but its payload of %" PRIu64 " bytes is intact",
                       damage->payload_bytes);
        break;
    case REC_CAUSE_ZEROS:
        describe_zeros(damage, text);
        break;
    case REC_CAUSE_CUT:
        describe_cut(damage, text);
        break;
    case REC_CAUSE_INSERTED:
    case REC_CAUSE_DROPPED:
        describe_shift(damage, text);
        break;
    case REC_CAUSE_TWO_WRITERS:
        rec_buf_printf(text,
                       "two writers seem to have shared the file: this record breaks off at byte "
                       "%" PRIu64 ", where a block ends and other records start",
                       damage->offset + damage->length);
        break;
    case REC_CAUSE_FALSE_LENGTH:
        rec_buf_printf(text,
                       "the header has a valid CRC but claims %" PRIu64 " bytes, far past the end",
                       damage->payload_bytes);
        break;
    case REC_CAUSE_CRLF:
        rec_buf_add_text(text, "each LF byte was turned into CRLF");
        break;
    case REC_CAUSE_UTF8:
        rec_buf_add_text(text, "bytes that are not UTF-8 became the replacement character U+FFFD");
        break;
    case REC_CAUSE_CONSTANT_CRC:
        rec_buf_printf(text,
                       "the writer stored the constant 0x%08" PRIx32 " in place of payload CRCs",
                       damage->stored_crc);
        break;
    case REC_CAUSE_FOREIGN:
        if (damage->foreign)
            rec_buf_printf(text, "this is %s, not a TFRecord file", damage->foreign->what);
        else
            rec_buf_add_text(text, "this is not a TFRecord file: it holds no intact record");
        break;
    default:
        describe_overwritten(damage, text);
    }
}

void rec_explain_damage(const char *file, const rec_damage *damage, rec_finding *finding)
{
    rec_buf text = {0};
    describe_cause(damage, &text);
    if (damage->doubtful_frames > 0)
        rec_buf_printf(&text, "; %" PRIu64 " frame%s in the extent may be part of a payload",
                       damage->doubtful_frames, rec_plural(damage->doubtful_frames));
    start_finding(finding, id_of(damage), file, damage, &text);
    rec_finding_hint(finding, "%s",
                     damage->foreign ? damage->foreign->remedy : remedies[damage->cause]);
    rec_finding_set_cause(finding, rec_cause_name(damage->cause), NULL);
    if (damage->cause == REC_CAUSE_BIT_FLIP) {
        finding->byte = damage->offset + damage->flip.byte;
        finding->bit = damage->flip.bit;
        finding->coincidence = damage->coincidence;
    } else if (damage->cause == REC_CAUSE_INSERTED) {
        finding->byte = damage->inserted_at;
    } else if (damage->cause == REC_CAUSE_CUT || damage->cause == REC_CAUSE_DROPPED) {
        finding->missing_bytes = damage->shift_bytes;
    }
}

void rec_explain_stream_fault(const char *file, rec_compression compression,
                              const rec_stream_fault *fault, const rec_damage *damage,
                              rec_finding *finding)
{
    static const char *const states[] = {
        [REC_DECODE_TRUNCATED] = "is cut short",
        [REC_DECODE_DAMAGED] = "is damaged",
        [REC_DECODE_BAD_CHECKSUM] = "fails its check",
        [REC_DECODE_TRAILING_BYTES] = "ends",
    };
    bool cut = fault->kind == REC_DECODE_TRUNCATED && fault->resumed_at == REC_UNKNOWN;
    rec_buf text = {0};
    rec_buf_printf(&text, "the %s stream %s at stored byte %" PRIu64 ": %s",
                   rec_compression_name(compression), states[fault->kind], fault->stored_offset,
                   fault->message);
    if (fault->resumed_at != REC_UNKNOWN)
        rec_buf_printf(&text, "; decoding goes on at stored byte %" PRIu64, fault->resumed_at);
    else if (fault->kind == REC_DECODE_DAMAGED)
        rec_buf_add_text(&text, "; nothing after it can be decoded");
    start_finding(finding, cut ? REC_FINDING_TRUNCATED : REC_FINDING_BAD_COMPRESSION, file, damage,
                  &text);
    finding->stored_offset = fault->stored_offset;
    /* TensorFlow gives no offset when the decoder is the first to fail. */
    if (!cut && damage->failed == REC_FAILED_END)
        finding->tf_offset = REC_UNKNOWN;
    rec_finding_hint(finding, "%s", remedies[cut ? REC_CAUSE_CUT : REC_CAUSE_OVERWRITTEN]);
    rec_finding_set_cause(finding, cut ? rec_cause_name(REC_CAUSE_CUT) : NULL, NULL);
}
