#include "container/container.h"

#include "container/tfrecord/tfrecord.h"

const rec_container *const rec_containers[] = {&rec_tfrecord, NULL};

rec_view rec_decode_start(rec_view stored, uint8_t *into, size_t size)
{
    rec_source *source = rec_source_from_memory(stored, stored.size);
    rec_source *decoder = rec_decoder_new(rec_compression_of_content(stored), &source);
    rec_error damage = {0};
    size_t got = 0;
    /* What bidders need is read by itself, lest a fault that comes later hide it. */
    rec_status status = rec_source_read(decoder, into, REC_BID_BYTES, &got, &damage);
    size_t known = status == REC_OK ? got : 0;
    if (known == REC_BID_BYTES && size > known &&
        rec_source_read(decoder, into + known, size - known, &got, &damage) == REC_OK)
        known += got;
    rec_source_free(decoder);
    return rec_view_of(into, known);
}

static const rec_container *highest_bidder(rec_view head)
{
    const rec_container *best = NULL;
    unsigned highest = 0;
    for (const rec_container *const *each = rec_containers; *each; each++) {
        unsigned bid = (*each)->bid(head);
        if (bid > highest) {
            best = *each;
            highest = bid;
        }
    }
    return best;
}

rec_status rec_container_detect(rec_source *stored, const rec_container **container, rec_error *err)
{
    rec_view head;
    uint8_t decoded[REC_BID_BYTES];
    REC_TRY(rec_source_peek(stored, REC_BID_BYTES, &head, err));
    *container = highest_bidder(head);
    if (!*container && rec_compression_of_content(head) != REC_PLAIN) {
        REC_TRY(rec_source_peek(stored, REC_DETECT_BYTES, &head, err));
        *container = highest_bidder(rec_decode_start(head, decoded, sizeof decoded));
    }
    return REC_OK;
}
