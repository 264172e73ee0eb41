#include "read/recheck.h"

#include "container/seek_buffer.h"
#include "container/tfrecord/syndrome.h"

#include <stdlib.h>

/* One way of reading the file. Its buffer keeps the latest read, which serves damage close by. */
typedef struct {
    rec_stored_reader medium;
    rec_seek_buffer buffer;
} route;

struct rec_recheck {
    route cached, direct;
    bool can_bypass;
};

/* What the second reads showed. */
typedef struct {
    uint32_t cached_crc, stored_crc, portable_crc; /* of the part that was seen */
    rec_difference in_cache, in_seen;
} comparison;

static void route_init(route *way, const rec_context *context, const rec_input *file, bool direct)
{
    way->medium = (rec_stored_reader){.context = context, .file = file, .direct = direct};
    way->buffer = (rec_seek_buffer){.reopen = rec_stored_reader_open,
                                    .context = &way->medium,
                                    .size = file->info.size,
                                    .keep_from = REC_UNKNOWN};
}

rec_recheck *rec_recheck_new(const rec_context *context, const rec_input *file)
{
    rec_recheck *recheck = rec_alloc(1, sizeof *recheck);
    route_init(&recheck->cached, context, file, false);
    route_init(&recheck->direct, context, file, true);
    recheck->can_bypass = true;
    return recheck;
}

static void forget_reads(rec_recheck *recheck)
{
    rec_seek_buffer_drop(&recheck->cached.buffer);
    rec_seek_buffer_drop(&recheck->direct.buffer);
}

void rec_recheck_free(rec_recheck *recheck)
{
    if (recheck)
        forget_reads(recheck);
    free(recheck);
}

static void add_difference(rec_difference *difference, uint64_t offset, uint8_t stored,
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

static void compare_bytes(rec_difference *difference, uint64_t offset, const uint8_t *stored,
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
    return recheck->can_bypass ? &recheck->direct.buffer : &recheck->cached.buffer;
}

static rec_status compare(rec_recheck *recheck, const rec_suspect *suspect, comparison *found,
                          rec_error *err)
{
    *found = (comparison){0};
    for (uint64_t done = 0; done < suspect->length;) {
        uint64_t offset = suspect->offset + done;
        rec_view cached;
        rec_view stored;
        REC_TRY(rec_seek_buffer_view(&recheck->cached.buffer, offset, 1, &cached, err));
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
                             rec_difference *difference, rec_error *err)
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

static rec_status weigh(rec_recheck *recheck, const rec_suspect *suspect, const comparison *found,
                        rec_verdict *verdict, rec_error *err)
{
    bool read_was_true = found->stored_crc == suspect->seen_crc && found->in_seen.bytes == 0;
    bool cache_repeats_it = found->cached_crc == suspect->seen_crc;
    verdict->bypassed = recheck->can_bypass;
    verdict->stored_crc = found->stored_crc;
    verdict->difference = found->in_cache;
    if (suspect->test_cpu && found->portable_crc != found->stored_crc) {
        verdict->kind = REC_VERDICT_CPU;
    } else if (read_was_true && (found->in_cache.bytes == 0 || suspect->was_direct)) {
        verdict->kind = recheck->can_bypass ? REC_VERDICT_STORED : REC_VERDICT_OPEN;
    } else if (cache_repeats_it && found->in_cache.bytes > 0 && !suspect->was_direct) {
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

rec_status rec_recheck_judge(rec_recheck *recheck, const rec_suspect *suspect, rec_verdict *verdict,
                             rec_error *err)
{
    comparison found;
    *verdict = (rec_verdict){.kind = REC_VERDICT_OPEN};
    if (recheck->cached.medium.file->info.kind != REC_FILE)
        return REC_OK;
    rec_status status = compare(recheck, suspect, &found, err);
    if (status == REC_UNSUPPORTED && recheck->can_bypass) {
        rec_error_clear(err);
        recheck->can_bypass = false;
        status = compare(recheck, suspect, &found, err);
    }
    if (status == REC_OK)
        status = weigh(recheck, suspect, &found, verdict, err);
    if (status != REC_OK || rec_verdict_blames_machine(verdict))
        forget_reads(recheck);
    if (status != REC_UNREADABLE)
        return status;
    rec_error_clear(err);
    return REC_OK;
}
