#include "codec/tf_gzip.h"

#include "base/alloc.h"

#define TF_BUFFER_BYTES (256 * REC_KIB)

static size_t stop_count(const rec_tf_gzip *tf)
{
    return tf->stops.size / sizeof(rec_tf_gzip_stop);
}

static rec_tf_gzip_stop stop_at(const rec_tf_gzip *tf, size_t index)
{
    rec_tf_gzip_stop stop;
    memcpy(&stop, tf->stops.data + index * sizeof stop, sizeof stop);
    return stop;
}

/* By halves, so that a file of many empty members costs linear time and bounded memory. */
static void forget_passed_stops(rec_tf_gzip *tf, uint64_t stored_offset)
{
    size_t half = stop_count(tf) / 2;
    if (half == 0 || stop_at(tf, half).loaded_end >= stored_offset)
        return;
    size_t passed_bytes = half * sizeof(rec_tf_gzip_stop);
    tf->stops.size -= passed_bytes;
    memmove(tf->stops.data, tf->stops.data + passed_bytes, tf->stops.size);
}

size_t rec_tf_gzip_load(rec_tf_gzip *tf, uint64_t stored_offset, uint64_t decoded_offset)
{
    while (tf->loaded_end <= stored_offset) {
        tf->loaded_end += TF_BUFFER_BYTES;
        tf->quiet_since = decoded_offset;
    }
    return (size_t)(tf->loaded_end - stored_offset);
}

void rec_tf_gzip_end_member(rec_tf_gzip *tf, uint64_t stored_offset, uint64_t decoded_offset)
{
    rec_tf_gzip_load(tf, stored_offset - 1, decoded_offset);
    if (tf->quiet_since == decoded_offset) {
        rec_tf_gzip_stop stop = {tf->loaded_end, decoded_offset};
        forget_passed_stops(tf, stored_offset);
        rec_buf_add(&tf->stops, &stop, sizeof stop);
        tf->loaded_end = stored_offset + TF_BUFFER_BYTES;
    }
    tf->quiet_since = decoded_offset;
}

uint64_t rec_tf_gzip_stops_at(const rec_tf_gzip *tf, uint64_t stored_bytes)
{
    for (size_t i = 0; i < stop_count(tf); i++)
        if (stop_at(tf, i).loaded_end >= stored_bytes)
            return stop_at(tf, i).decoded_offset;
    return REC_UNKNOWN;
}

void rec_tf_gzip_free(rec_tf_gzip *tf)
{
    rec_buf_free(&tf->stops);
}
