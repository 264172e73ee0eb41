#include "unit.h"

#include "container/tfrecord/framer.h"

#include <stdlib.h>

static uint64_t random_state;

static uint64_t draw(uint64_t below)
{
    return rec_mix64(random_state += 0x9e3779b97f4a7c15U) % below;
}

static void add_noise(rec_buf *file, size_t size)
{
    for (size_t i = 0; i < size; i++)
        rec_buf_add_byte(file, (uint8_t)draw(256));
}

static void add_frame(rec_buf *file, rec_view payload)
{
    size_t begun = rec_frame_begin(file);
    rec_buf_add(file, payload.data, payload.size);
    rec_frame_seal(file, rec_frame_end(file, begun).size);
}

static void add_record(rec_buf *file, size_t size)
{
    rec_buf payload = {0};
    add_noise(&payload, size);
    add_frame(file, rec_buf_view(&payload));
    rec_buf_free(&payload);
}

static void add_header(rec_buf *file, uint64_t length)
{
    uint8_t header[REC_HEADER_BYTES];
    rec_store64(header, length);
    rec_store32(header + 8, rec_crc_mask(rec_crc32c(0, header, 8)));
    rec_buf_add(file, header, sizeof header);
}

typedef struct {
    rec_file file;
    rec_view bytes;
    size_t step;
    uint64_t read_bytes;
} memory_file;

typedef struct {
    rec_source source;
    memory_file *file;
    size_t at;
} counting_source;

static rec_status counting_next(rec_source *source, rec_view *bytes, rec_error *err)
{
    (void)err;
    counting_source *self = (counting_source *)source;
    size_t size = REC_MIN(self->file->step, self->file->bytes.size - self->at);
    *bytes = rec_view_of(self->file->bytes.data + self->at, size);
    self->at += size;
    self->file->read_bytes += size;
    return REC_OK;
}

static void counting_free(rec_source *source)
{
    free(source);
}

static rec_status reopen(rec_file *context, uint64_t offset, bool aside, rec_source **source,
                         rec_error *err)
{
    (void)aside;
    (void)err;
    static const rec_source_ops ops = {.next = counting_next, .free = counting_free};
    counting_source *self = rec_alloc(1, sizeof *self);
    *self =
        (counting_source){.source.ops = &ops, .file = (memory_file *)context, .at = (size_t)offset};
    *source = &self->source;
    return REC_OK;
}

typedef struct {
    uint64_t records, read_bytes;
    size_t damage_count;
    rec_damage first;
} outcome;

/* Also asserts that batches and extents tile the input, and that batches hold its very bytes. */
static outcome frame_all(rec_view bytes, bool seekable, size_t step)
{
    memory_file file = {{"", seekable ? bytes.size : REC_UNKNOWN, reopen}, bytes, step, 0};
    rec_error err = {0};
    rec_source *source;
    ck_assert_int_eq(reopen(&file.file, 0, false, &source, &err), REC_OK);
    rec_framer *framer = rec_framer_new(&file.file, source, &(rec_container_options){0});
    outcome found = {0};
    uint64_t at = 0;
    bool sound = true;
    for (;;) {
        rec_batch batch;
        const rec_damage *damage;
        if (rec_framer_next(framer, REC_UNKNOWN, &batch, &damage, &err) != REC_OK)
            ck_abort_msg("%s", err.message);
        if (damage) {
            sound = sound && damage->offset == at && damage->length > 0;
            at += damage->length;
            found.first = found.damage_count++ == 0 ? *damage : found.first;
        } else if (batch.bytes.size > 0) {
            sound = sound && batch.offset == at &&
                    memcmp(batch.bytes.data, bytes.data + at + batch.fragment_at,
                           batch.bytes.size) == 0;
            at += batch.fragment ? batch.count * batch.frame_bytes : batch.bytes.size;
            found.records += batch.count;
        } else {
            break;
        }
    }
    ck_assert(sound && at == bytes.size &&
              rec_framer_get_state(framer).tally.records == found.records);
    rec_framer_free(framer);
    found.read_bytes = file.read_bytes;
    return found;
}

/* Loop index: bit 0 chooses a file or a stream, and the rest the size of reads. */
static outcome frame_as(int way, const rec_buf *file)
{
    static const size_t steps[] = {1, 7, 4096, 256 * REC_KIB};
    return frame_all(rec_buf_view(file), way % 2 == 0, steps[way / 2]);
}

#define WAYS 8
#define LARGE_READS 6

START_TEST(fast_and_portable_checks_agree)
{
    for (int round = 0; round < 200; round++) {
        rec_buf file = {0};
        size_t largest = (size_t)1 << draw(12);
        while (file.size < 20000)
            add_record(&file, draw(largest + 1));
        size_t flipped = round % 2 ? draw(file.size) : file.size;
        if (flipped < file.size)
            file.data[flipped] ^= (uint8_t)(1 << draw(8));
        rec_tally fast = {0};
        rec_tally portable = {0};
        size_t size = rec_frames_check(rec_buf_view(&file), &fast);
        ck_assert_uint_eq(size, rec_frames_check_portable(rec_buf_view(&file), &portable));
        ck_assert(rec_tally_equal(&fast, &portable));
        ck_assert(size <= flipped && flipped - size < largest + REC_FRAMING_BYTES);
        rec_buf_free(&file);
    }
}
END_TEST

static const size_t small_sizes[] = {3, 0, 40, 9, 0, 17};

/* Returns the index of the record that holds `byte`, and its start. */
static size_t record_holding(size_t byte, size_t *start)
{
    size_t index = 0;
    for (*start = 0; byte >= *start + small_sizes[index] + REC_FRAMING_BYTES; index++)
        *start += small_sizes[index] + REC_FRAMING_BYTES;
    return index;
}

static rec_buf small_file(void)
{
    rec_buf file = {0};
    for (size_t i = 0; i < REC_COUNT(small_sizes); i++)
        add_record(&file, small_sizes[i]);
    return file;
}

START_TEST(every_flipped_bit_is_located)
{
    rec_buf file = small_file();
    for (size_t bit = 0; bit < 8 * file.size; bit++) {
        size_t start;
        size_t index = record_holding(bit / 8, &start);
        file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        outcome found = frame_as(_i, &file);
        file.data[bit / 8] ^= (uint8_t)(1 << bit % 8);
        const rec_damage *damage = &found.first;
        ck_assert_msg(found.damage_count == 1 && found.records == REC_COUNT(small_sizes) - 1 &&
                          damage->cause == REC_CAUSE_BIT_FLIP && damage->record == index &&
                          damage->offset == start && damage->length == small_sizes[index] + 16 &&
                          start + damage->flip.byte == bit / 8 && damage->flip.bit == bit % 8 &&
                          (damage->failed == REC_FAILED_HEADER) == (bit / 8 < start + 12),
                      "bit %zu", bit);
    }
    rec_buf_free(&file);
}
END_TEST

START_TEST(every_cut_is_measured)
{
    rec_buf file = small_file();
    while (--file.size > 0) {
        size_t start;
        size_t index = record_holding(file.size, &start);
        uint64_t missing = start + small_sizes[index] + REC_FRAMING_BYTES - file.size;
        outcome found = frame_as(_i, &file);
        ck_assert(found.records == index && found.damage_count == (file.size > start));
        ck_assert_msg(
            file.size == start ||
                (found.first.cause == REC_CAUSE_CUT && found.first.offset == start &&
                 found.first.shift_bytes == (file.size - start < 12 ? REC_UNKNOWN : missing)),
            "cut at %zu", file.size);
    }
    rec_buf_free(&file);
}
END_TEST

START_TEST(large_records_come_in_fragments_and_are_diagnosed)
{
    rec_buf file = {0};
    add_record(&file, 10);
    add_record(&file, REC_WHOLE_BYTES + 1);
    add_record(&file, 5 * REC_MIB);
    add_record(&file, 10);
    ck_assert_uint_eq(frame_as(_i, &file).records, 4);
    size_t last_large = 26 + REC_WHOLE_BYTES + 17;
    size_t places[] = {26, 26 + 9, 100, last_large + 2, last_large + 4 * REC_MIB, file.size - 27};
    for (size_t i = 0; i < REC_COUNT(places); i++) {
        file.data[places[i]] ^= 4;
        outcome found = frame_as(_i, &file);
        file.data[places[i]] ^= 4;
        ck_assert(found.records == 3 && found.first.cause == REC_CAUSE_BIT_FLIP);
        ck_assert_uint_eq(found.first.offset + found.first.flip.byte, places[i]);
    }
    rec_buf_free(&file);
}
END_TEST

START_TEST(frames_in_a_damaged_payload_are_not_records)
{
    for (size_t suffix = 0; suffix <= 30; suffix += 10) {
        for (int harm = 1; harm < 4; harm++) {
            rec_buf inner = {0};
            rec_buf file = {0};
            add_noise(&inner, 5);
            for (int i = 0; i < 20; i++)
                add_record(&inner, 30);
            add_noise(&inner, suffix);
            add_record(&file, 20);
            add_frame(&file, rec_buf_view(&inner));
            add_record(&file, 20);
            add_record(&file, 20);
            if (harm & 1)
                memset(file.data + 36, 0xee, REC_HEADER_BYTES);
            if (harm & 2)
                file.data[36 + 13] ^= 0x77;
            outcome found = frame_as(_i, &file);
            ck_assert(found.records == 3 && found.damage_count == 1);
            ck_assert_uint_eq(found.first.length, inner.size + REC_FRAMING_BYTES);
            ck_assert(found.first.payload_intact == (harm == 1));
            rec_buf_free(&inner);
            rec_buf_free(&file);
        }
    }
}
END_TEST

/* Each false header invites a search to check a megabyte in vain. */
START_TEST(false_headers_cost_linear_work)
{
    rec_buf file = {0};
    add_record(&file, 20);
    while (file.size < 6 * REC_MIB)
        add_header(&file, REC_MIB + draw(1000) * 12 + 1);
    for (int i = 0; i < 20000; i++)
        add_record(&file, 100);
    outcome found = frame_as(_i, &file);
    ck_assert_uint_eq(found.records, 20001);
    ck_assert_uint_le(found.read_bytes, 64 * REC_MIB + 8 * file.size);
    rec_buf_free(&file);
}
END_TEST

START_TEST(frames_in_a_cut_payload_are_not_records)
{
    static const uint64_t claims[] = {5000, 100 * REC_MIB};
    for (size_t i = 0; i < REC_COUNT(claims); i++) {
        rec_buf file = {0};
        add_record(&file, 20);
        add_header(&file, claims[i]);
        for (int inner = 0; inner < 10; inner++)
            add_record(&file, 30);
        /* Only frames that end with the file tell that so long a length was false. */
        ck_assert_uint_eq(frame_as(_i, &file).records, i == 0 ? 1 : 11);
        for (int cut = 1; cut < 46; cut++) {
            file.size--;
            outcome found = frame_as(_i, &file);
            ck_assert(found.records == 1 && found.first.cause == REC_CAUSE_CUT);
        }
        rec_buf_free(&file);
    }
}
END_TEST

START_TEST(a_length_is_never_allocated)
{
    rec_buf file = {0};
    add_header(&file, UINT64_MAX - 3);
    add_noise(&file, 100);
    outcome found = frame_as(_i, &file);
    ck_assert(found.first.cause == REC_CAUSE_CUT && found.first.length == file.size);
    rec_buf_free(&file);
}
END_TEST

START_TEST(syndromes_stop_where_they_repeat)
{
    rec_flip flip;
    uint32_t syndrome = rec_crc32c(0, "\x10", 1) ^ rec_crc32c(0, "\0", 1);
    ck_assert(rec_locate_flip(syndrome, REC_SYNDROME_PERIOD_BYTES - 1, &flip));
    ck_assert(flip.byte == REC_SYNDROME_PERIOD_BYTES - 2 && flip.bit == 4);
    ck_assert(!rec_locate_flip(syndrome, REC_SYNDROME_PERIOD_BYTES, &flip));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, fast_and_portable_checks_agree);
    tcase_add_loop_test(tests, every_flipped_bit_is_located, 0, WAYS);
    tcase_add_loop_test(tests, every_cut_is_measured, 0, WAYS);
    tcase_add_loop_test(tests, large_records_come_in_fragments_and_are_diagnosed, LARGE_READS,
                        WAYS);
    tcase_add_loop_test(tests, frames_in_a_damaged_payload_are_not_records, 0, WAYS);
    tcase_add_loop_test(tests, false_headers_cost_linear_work, LARGE_READS, WAYS);
    tcase_add_loop_test(tests, a_length_is_never_allocated, 0, WAYS);
    tcase_add_loop_test(tests, frames_in_a_cut_payload_are_not_records, 0, WAYS);
    tcase_add_test(tests, syndromes_stop_where_they_repeat);
}
