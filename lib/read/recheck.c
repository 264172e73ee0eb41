#include "read/recheck.h"

#include "container/seek_buffer.h"
#include "read/stored_reader.h"
#include "record/syndrome.h"
#include "store/path.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct rec_recheck {
    rec_file *cached_file, *direct_file;
    /* Each keeps its latest read, which serves damage close by. */
    rec_seek_buffer cached, direct;
    bool can_bypass;
};

/* What the second reads showed. */
typedef struct {
    uint32_t cached_crc, stored_crc, portable_crc; /* of the part that was seen */
    rec_read_difference in_cache, in_seen;
} comparison;

rec_recheck *rec_recheck_new(const rec_context *context, const rec_input *file)
{
    static const rec_stored_options cached = {0}, direct = {.direct = true};
    rec_recheck *recheck = rec_alloc(1, sizeof *recheck);
    recheck->cached_file = rec_stored_reader_new(context, file, &cached, NULL);
    recheck->direct_file = rec_stored_reader_new(context, file, &direct, NULL);
    recheck->cached = rec_seek_buffer_of(recheck->cached_file, NULL);
    recheck->direct = rec_seek_buffer_of(recheck->direct_file, NULL);
    recheck->can_bypass = true;
    return recheck;
}

static void forget_reads(rec_recheck *recheck)
{
    rec_seek_buffer_drop(&recheck->cached);
    rec_seek_buffer_drop(&recheck->direct);
}

void rec_recheck_free(rec_recheck *recheck)
{
    if (!recheck)
        return;
    forget_reads(recheck);
    rec_stored_reader_free(recheck->cached_file);
    rec_stored_reader_free(recheck->direct_file);
    free(recheck);
}

static void add_difference(rec_read_difference *difference, uint64_t offset, uint8_t stored,
                           uint8_t read)
{
    if (difference->bytes < REC_DIFFERENCE_SAMPLES) {
        difference->first[difference->bytes].offset = offset;
        difference->first[difference->bytes].stored = stored;
        difference->first[difference->bytes].read = read;
    }
    if (difference->bytes++ == 0 || offset / REC_PAGE_BYTES != difference->last / REC_PAGE_BYTES)
        difference->pages++;
    difference->bits_set += (unsigned)__builtin_popcount(read & ~stored);
    difference->bits_cleared += (unsigned)__builtin_popcount(stored & ~read);
    difference->last = offset;
}

static void compare_bytes(rec_read_difference *difference, uint64_t offset, const uint8_t *stored,
                          const uint8_t *read, size_t size)
{
    if (memcmp(stored, read, size) == 0)
        return;
    for (size_t i = 0; i < size; i++) {
        if (stored[i] != read[i])
            add_difference(difference, offset + i, stored[i], read[i]);
    }
}

static rec_seek_buffer *stored_buffer(rec_recheck *recheck)
{
    return recheck->can_bypass ? &recheck->direct : &recheck->cached;
}

static rec_status compare(rec_recheck *recheck, const rec_suspect *suspect, comparison *found,
                          rec_error *err)
{
    *found = (comparison){0};
    for (uint64_t done = 0; done < suspect->length;) {
        uint64_t offset = suspect->offset + done;
        rec_view cached;
        rec_view stored;
        REC_TRY(rec_seek_buffer_view(&recheck->cached, offset, 1, &cached, err));
        REC_TRY(rec_seek_buffer_view(stored_buffer(recheck), offset, 1, &stored, err));
        size_t size = (size_t)REC_MIN(REC_MIN(cached.size, stored.size), suspect->length - done);
        if (size == 0)
            break;
        compare_bytes(&found->in_cache, offset, stored.data, cached.data, size);

        size_t seen =
            (size_t)REC_MIN(size, suspect->seen_bytes - REC_MIN(done, suspect->seen_bytes));
        found->cached_crc = rec_crc32c(found->cached_crc, cached.data, seen);
        found->stored_crc = rec_crc32c(found->stored_crc, stored.data, seen);
        if (suspect->test_cpu)
            found->portable_crc = rec_crc32c_portable(found->portable_crc, stored.data, seen);
        if (seen > 0 && suspect->seen.size > 0)
            compare_bytes(&found->in_seen, offset, stored.data, suspect->seen.data + done, seen);
        done += size;
    }
    return REC_OK;
}

/* The wrong bytes are gone, but their CRC still tells if just one bit was wrong. */
static rec_status infer_flip(rec_recheck *recheck, const rec_suspect *suspect, uint32_t stored_crc,
                             rec_read_difference *difference, rec_error *err)
{
    rec_flip flip;
    rec_view byte;
    if (!rec_locate_flip(stored_crc ^ suspect->seen_crc, suspect->seen_bytes, &flip))
        return REC_OK;
    uint64_t offset = suspect->offset + flip.byte;
    REC_TRY(rec_seek_buffer_view(stored_buffer(recheck), offset, 1, &byte, err));
    if (byte.size > 0)
        add_difference(difference, offset, byte.data[0], (uint8_t)(byte.data[0] ^ 1U << flip.bit));
    return REC_OK;
}

static rec_status weigh(rec_recheck *recheck, const rec_suspect *suspect, bool was_direct,
                        const comparison *found, rec_verdict *verdict, rec_error *err)
{
    bool read_was_true = found->stored_crc == suspect->seen_crc && found->in_seen.bytes == 0;
    bool cache_repeats_it = found->cached_crc == suspect->seen_crc;
    verdict->bypassed = recheck->can_bypass;
    verdict->stored_crc = found->stored_crc;
    verdict->difference = found->in_cache;
    if (suspect->test_cpu && found->portable_crc != found->stored_crc) {
        verdict->kind = REC_VERDICT_CPU;
    } else if (read_was_true && (found->in_cache.bytes == 0 || was_direct)) {
        verdict->kind = recheck->can_bypass ? REC_VERDICT_STORED : REC_VERDICT_OPEN;
    } else if (cache_repeats_it && found->in_cache.bytes > 0 && !was_direct) {
        verdict->kind = REC_VERDICT_CACHE;
    } else {
        verdict->kind = REC_VERDICT_VARYING;
        if (!read_was_true)
            verdict->difference = found->in_seen;
        if (verdict->difference.bytes == 0)
            return infer_flip(recheck, suspect, found->stored_crc, &verdict->difference, err);
    }
    return REC_OK;
}

rec_status rec_recheck_judge(rec_recheck *recheck, const rec_suspect *suspect, bool was_direct,
                             rec_verdict *verdict, rec_error *err)
{
    comparison found;
    *verdict = (rec_verdict){.kind = REC_VERDICT_OPEN};
    if (!recheck->cached.file)
        return REC_OK;
    rec_status status = compare(recheck, suspect, &found, err);
    if (status == REC_UNSUPPORTED && recheck->can_bypass) {
        rec_error_clear(err);
        recheck->can_bypass = false;
        status = compare(recheck, suspect, &found, err);
    }
    if (status == REC_OK)
        status = weigh(recheck, suspect, was_direct, &found, verdict, err);
    if (status != REC_OK || rec_verdict_blames_machine(verdict))
        forget_reads(recheck);
    if (status != REC_UNREADABLE)
        return status;
    rec_error_clear(err);
    return REC_OK;
}

void rec_explain_stored(const rec_verdict *verdict, rec_finding *finding)
{
    bool stored = verdict->kind == REC_VERDICT_STORED;
    size_t used = strlen(finding->message);
    const char *words = "; the cache cannot be bypassed here, so whether the file or this machine "
                        "is at fault is an open question";
    if (stored && verdict->difference.bytes > 0) {
        words = "; the medium is damaged, while the page cache holds other bytes";
        rec_finding_hint(finding, "copy the file now with rec-cp, while the cache may still hold "
                                  "it intact, and do not evict it; then check the disk");
    } else if (stored) {
        words = "; a read past the cache agrees, so the stored data is damaged";
    }
    bool obvious = finding->id == REC_FINDING_CONSTANT_CRC ||
                   finding->id == REC_FINDING_TRUNCATED || finding->id == REC_FINDING_NOT_TFRECORD;
    if (!obvious || verdict->difference.bytes > 0)
        snprintf(finding->message + used, sizeof finding->message - used, "%s", words);
    rec_finding_set_cause(finding, NULL, stored ? "stored" : "open");
}

static void describe_difference(const rec_read_difference *difference, rec_buf *text)
{
    uint64_t first = difference->first[0].offset;
    uint64_t bits = difference->bits_set + difference->bits_cleared;
    rec_buf_printf(text,
                   ": %" PRIu64 " bit%s wrong (%" PRIu64 " set, %" PRIu64 " cleared) in %" PRIu64
                   " byte%s of %" PRIu64 " page%s, starting %" PRIu64 " bytes into page %" PRIu64,
                   bits, rec_plural(bits), difference->bits_set, difference->bits_cleared,
                   difference->bytes, rec_plural(difference->bytes), difference->pages,
                   rec_plural(difference->pages), first % REC_PAGE_BYTES, first / REC_PAGE_BYTES);
    if (difference->bytes > difference->pages * REC_PAGE_BYTES * 3 / 4)
        rec_buf_add_text(text, ", which is whole pages");
    for (size_t i = 0; i < REC_MIN(difference->bytes, REC_DIFFERENCE_SAMPLES); i++)
        rec_buf_printf(text, "%s byte %" PRIu64 " is 0x%02x but read as 0x%02x", i == 0 ? ";" : ",",
                       difference->first[i].offset, difference->first[i].stored,
                       difference->first[i].read);
    if (difference->bytes > REC_DIFFERENCE_SAMPLES)
        rec_buf_printf(text, ", and so on up to byte %" PRIu64, difference->last);
}

void rec_explain_machine(const char *file, bool compressed, const rec_verdict *verdict,
                         rec_finding *finding)
{
    static const struct {
        const char *cause, *what, *remedy;
    } layers[] = {
        [REC_VERDICT_CACHE] = {"cached-page",
                               "this machine's page cache holds other bytes than the medium",
                               "copying the file again will not help; rec-verify --evict drops the "
                               "bad page, but it can come back: test this machine's memory"},
        [REC_VERDICT_VARYING] = {"varying-reads", "two reads of the same stored bytes differ",
                                 "copying the file again will not help: test this machine's "
                                 "memory, then its cables, controller or network"},
        [REC_VERDICT_CPU] = {"cpu",
                             "this machine's CPU computed two different sums of the same bytes",
                             "trust no result from this machine: check its cooling, clock "
                             "settings, microcode and memory"},
    };
    /* A store has no page cache here: two of its replies differed. */
    rec_verdict_kind kind = verdict->kind == REC_VERDICT_CACHE && rec_path_is_url(file)
                                ? REC_VERDICT_VARYING
                                : verdict->kind;
    const rec_read_difference *difference = &verdict->difference;
    rec_buf text = {0};
    rec_buf_printf(&text, "%s", layers[kind].what);
    if (difference->bytes > 0)
        describe_difference(difference, &text);
    rec_finding_init(finding, REC_FINDING_UNSTABLE_READ, file, "%s", rec_buf_text(&text));
    rec_buf_free(&text);
    rec_finding_hint(finding, "%s", layers[kind].remedy);
    rec_finding_set_cause(finding, layers[kind].cause, "machine");
    if (difference->bytes == 0)
        return;
    finding->differing_bytes = difference->bytes;
    finding->differing_bits = difference->bits_set + difference->bits_cleared;
    finding->byte = difference->first[0].offset;
    if (compressed)
        finding->stored_offset = finding->byte;
    if (finding->differing_bits == 1)
        finding->bit =
            (unsigned)__builtin_ctz(difference->first[0].stored ^ difference->first[0].read);
}
