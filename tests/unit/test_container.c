/*
 * The contract of container/container.h. Every test runs for each entry of the table and for the
 * fake of chunked.h, with each compression that it will write.
 */
#include "chunked.h"
#include "output/shard_writer.h"
#include "read/scan.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

/* Check's own assertions each cost a system call, which is too much for every record. */
#define REQUIRE(condition) ((condition) ? (void)0 : (void)ck_abort_msg("%s", #condition))
#define REQUIRE_OK(call) REQUIRE((call) == REC_OK)

#define MAX_FORMATS 64
#define MAX_RECORDS 400
#define FEW_RECORDS 8
/* Tests of every byte take bigger steps through a file that is larger than this. */
#define MAX_TRIALS 2000

static struct {
    const rec_container *container;
    rec_codec codec;
} formats[MAX_FORMATS], format;

static rec_error err;
static uint64_t random_state;

/* What was written: no two records are equal, unless they are empty. */
static rec_buf frames, stored;
static size_t starts[MAX_RECORDS + 1], record_count;

static uint64_t draw(uint64_t below)
{
    return rec_mix64(random_state += 0x9e3779b97f4a7c15U) % below;
}

static void add_record(size_t size)
{
    uint8_t *payload = rec_frame_reserve(&frames, size);
    for (size_t i = 0; i < size; i++)
        payload[i] = (uint8_t)draw(256);
    rec_frame_seal(&frames, size);
    starts[++record_count] = frames.size;
}

static rec_view frames_between(size_t first, size_t end)
{
    return rec_view_of(rec_buf_text(&frames) + starts[first], starts[end] - starts[first]);
}

static rec_tally tally_of_all(void)
{
    rec_tally tally = {0};
    ck_assert_uint_eq(rec_frames_check(frames_between(0, record_count), &tally), frames.size);
    return tally;
}

/* Hands over all records at once, or with a `room`, each by itself in fragments of that size. */
static void add_all(rec_shard_writer *writer, size_t room)
{
    rec_batch all = {.bytes = frames_between(0, record_count), .count = record_count};
    if (room == 0)
        REQUIRE_OK(rec_shard_writer_add(writer, &all, &err));
    for (rec_record record; room > 0 && rec_batch_next(&all, &record);) {
        for (rec_batch part = {.frame_bytes = record.frame.size}; part.count == 0;) {
            rec_fragment_advance(&part, record.frame.data + part.fragment_at + part.bytes.size,
                                 room);
            REQUIRE_OK(rec_shard_writer_add(writer, &part, &err));
        }
    }
}

static rec_shard_entry write_file(rec_buf *file, size_t room)
{
    rec_sink *sink = rec_sink_to_memory(file);
    rec_shard_writer *writer;
    rec_shard_entry entry = {0};
    file->size = 0;
    rec_buf_reserve(file, 0);
    REQUIRE_OK(rec_shard_writer_new(format.container, sink, format.codec, 1, &writer, &err));
    add_all(writer, room);
    REQUIRE_OK(rec_shard_writer_finish(writer, &entry, &err));
    rec_shard_writer_free(writer);
    rec_sink_free(sink);
    return entry;
}

static rec_shard_entry start(int which, size_t records, size_t largest)
{
    format = formats[which];
    random_state = record_count = frames.size = 0;
    for (size_t i = 0; i < records; i++)
        add_record(8 + draw(largest));
    return write_file(&stored, 0);
}

static void finish(void)
{
    rec_buf_free(&frames);
    rec_buf_free(&stored);
}

typedef struct {
    rec_file file;
    rec_view bytes;
    size_t step;
    unsigned opened;
} memory_file;

static rec_status open_memory(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                              rec_error *unused)
{
    (void)aside;
    (void)unused;
    memory_file *self = (memory_file *)file;
    REQUIRE(offset <= self->bytes.size);
    REQUIRE(file->size != REC_UNKNOWN || (offset == 0 && self->opened++ == 0));
    *source = rec_source_from_memory(rec_view_from(self->bytes, offset), self->step);
    return REC_OK;
}

static memory_file file_of(rec_view bytes, size_t step)
{
    return (memory_file){{"memory", bytes.size, open_memory}, bytes, step, 0};
}

/* What a reading gave. Every record in it was one of those written, and came in its turn. */
typedef struct {
    size_t records, next, fragments, findings, misreads;
    rec_record_place places[MAX_RECORDS];
    bool restarts[MAX_RECORDS];
    bool loss_unknown;
    rec_tally tally;
    rec_buf joined;
} reading;

static void take_record(reading *got, rec_view frame, rec_record_place place)
{
    bool no_loss = got->findings == got->misreads;
    /* Damage to a compressed stream can make it copy a whole record from earlier on. */
    if (!no_loss && format.codec.compression != REC_PLAIN)
        got->next = 0;
    while (!no_loss && got->next < record_count &&
           !rec_view_equal(frame, frames_between(got->next, got->next + 1)))
        got->next++;
    REQUIRE(got->next < record_count);
    REQUIRE(rec_view_equal(frame, frames_between(got->next, got->next + 1)));
    REQUIRE(!no_loss || place.index == got->next);
    got->places[got->next++] = place;
    got->records++;
}

static void take_event(reading *got, const rec_container_event *event)
{
    rec_batch batch = event->batch;
    rec_record record;
    if (event->finding) {
        REQUIRE(!batch.end && batch.bytes.size == 0 && event->finding->offset != REC_UNKNOWN);
        REQUIRE(got->findings > 0 || event->finding->record == got->next);
        got->findings++;
        got->loss_unknown |= event->loss_unknown;
        got->misreads += event->finding->id == REC_FINDING_UNSTABLE_READ;
        got->joined.size = 0;
        return;
    }
    REQUIRE(batch.fragment_at == got->joined.size);
    rec_tally_add_batch(&got->tally, &batch);
    if (event->can_restart && batch.bytes.size > 0)
        got->restarts[got->next] = true;
    while (!batch.fragment && rec_batch_next(&batch, &record))
        take_record(got, record.frame, record.place);
    if (!batch.fragment) {
        REQUIRE(batch.bytes.size == 0);
        return;
    }
    got->fragments++;
    rec_buf_add(&got->joined, batch.bytes.data, batch.bytes.size);
    if (batch.count == 0)
        return;
    REQUIRE(got->joined.size == batch.frame_bytes);
    take_record(got, rec_buf_view(&got->joined), (rec_record_place){batch.record, batch.offset});
    got->joined.size = 0;
}

static void read_until(rec_container_reader *reader, uint64_t until, reading *got)
{
    for (rec_container_event event = {0}; !event.batch.end;) {
        REQUIRE_OK(format.container->next(reader, until, &event, &err));
        take_event(got, &event);
        REQUIRE(got->findings > 0 || reader->next.index == got->next);
    }
    REQUIRE(rec_tally_equal(&reader->tally, &got->tally));
    rec_buf_free(&got->joined);
}

static reading read_file(memory_file file, rec_container_options options)
{
    rec_container_reader *reader;
    reading got = {.next = options.from.index};
    REQUIRE_OK(format.container->open(&file.file, &options, &reader, &err));
    read_until(reader, REC_UNKNOWN, &got);
    format.container->close(reader);
    return got;
}

static reading read_stored(void)
{
    return read_file(file_of(rec_buf_view(&stored), 1000), (rec_container_options){0});
}

static bool reads_streams(void)
{
    memory_file file = file_of(rec_buf_view(&stored), 1000);
    rec_container_reader *reader;
    file.file.size = REC_UNKNOWN;
    rec_status status =
        format.container->open(&file.file, &(rec_container_options){0}, &reader, &err);
    format.container->close(reader);
    rec_error_clear(&err);
    REQUIRE(status == REC_OK || status == REC_UNSUPPORTED);
    return status == REC_OK;
}

static void require_all(reading got)
{
    ck_assert_uint_eq(got.findings, 0);
    ck_assert_uint_eq(got.records, record_count);
}

START_TEST(records_come_back_however_the_bytes_arrive)
{
    start(_i, MAX_RECORDS, 300);
    for (size_t step = 1; step < 2 * stored.size; step *= 7) {
        memory_file file = file_of(rec_buf_view(&stored), step);
        require_all(read_file(file, (rec_container_options){0}));
        file.file.size = reads_streams() ? REC_UNKNOWN : stored.size;
        require_all(read_file(file, (rec_container_options){0}));
    }
}
END_TEST

START_TEST(the_stored_bytes_do_not_depend_on_batches)
{
    rec_shard_entry entry = start(_i, MAX_RECORDS, 300);
    rec_tally all = tally_of_all();
    rec_buf again = {0};
    for (size_t room = rec_frame_bytes(0); room < 1000; room *= 3) {
        rec_shard_entry other = write_file(&again, room);
        ck_assert(rec_view_equal(rec_buf_view(&again), rec_buf_view(&stored)));
        ck_assert(rec_tally_equal(&other.tally, &all));
    }
    ck_assert_uint_eq(entry.size, stored.size);
    ck_assert_uint_eq(entry.crc32c, rec_crc32c(0, stored.data, stored.size));
    rec_buf_free(&again);
}
END_TEST

START_TEST(a_file_may_have_no_records)
{
    start(_i, 0, 1);
    require_all(read_stored());
}
END_TEST

START_TEST(records_may_be_empty_or_large)
{
    static const size_t sizes[] = {0, 0, 1, 3 * REC_MIB, 0, 256 * REC_KIB, REC_MIB + 1, 0};
    start(_i, 0, 1);
    for (size_t i = 0; i < REC_COUNT(sizes); i++)
        add_record(sizes[i]);
    write_file(&stored, 100000);
    memory_file file = file_of(rec_buf_view(&stored), 70000);
    require_all(read_file(file, (rec_container_options){0}));
    require_all(read_file(file, (rec_container_options){.never_join = true}));
    reading whole = read_file(file, (rec_container_options){.whole_bytes = 3 * REC_MIB});
    require_all(whole);
    ck_assert_uint_eq(whole.fragments, 0);
}
END_TEST

START_TEST(places_ascend_and_show_frames_only_where_the_trait_says)
{
    start(_i, MAX_RECORDS, 300);
    reading got = read_stored(),
            again = read_file(file_of(rec_buf_view(&stored), 33), (rec_container_options){0});
    ck_assert_mem_eq(got.places, again.places, sizeof got.places);
    for (size_t i = 1; i < record_count; i++)
        REQUIRE(got.places[i].offset >= got.places[i - 1].offset);
    if (!rec_stores_frames(format.container, format.codec.compression))
        return;
    ck_assert(rec_view_equal(rec_buf_view(&stored), rec_buf_view(&frames)));
    for (size_t i = 0; i < record_count; i++)
        REQUIRE(got.places[i].offset == starts[i]);
}
END_TEST

START_TEST(reading_can_start_stop_and_restart_at_each_restart_point)
{
    start(_i, MAX_RECORDS, 300);
    reading all = read_stored();
    size_t points = 0;
    for (size_t i = 1; i < record_count; i++) {
        if (!all.restarts[i])
            continue;
        points++;
        memory_file file = file_of(rec_buf_view(&stored), 5000);
        reading got = read_file(file, (rec_container_options){.from = all.places[i]});
        REQUIRE(got.findings == 0 && got.records == record_count - i);

        rec_container_reader *reader;
        got = (reading){0};
        REQUIRE_OK(format.container->open(&file.file, &(rec_container_options){0}, &reader, &err));
        read_until(reader, all.places[i].offset, &got);
        REQUIRE(got.records == i && reader->next.index == i);
        if (points % 2 == 0)
            REQUIRE_OK(format.container->restart(reader, reader->next, points % 4 == 0, &err));
        read_until(reader, REC_UNKNOWN, &got);
        REQUIRE(got.findings == 0 && got.records == record_count);
        format.container->close(reader);
    }
    ck_assert(points > 0 || format.codec.compression != REC_PLAIN);
}
END_TEST

START_TEST(a_cut_yields_no_wrong_record_and_is_reported)
{
    start(_i, FEW_RECORDS, 40);
    bool streams = reads_streams();
    for (size_t size = 1; size < stored.size; size += stored.size / MAX_TRIALS + 1) {
        memory_file file = file_of(rec_view_of(stored.data, size), 50);
        for (int pass = 0; pass <= streams; pass++, file.file.size = REC_UNKNOWN) {
            reading got = read_file(file, (rec_container_options){0});
            /* Bare frames have no end mark, so only a manifest shows a cut between two of them. */
            bool traceless = rec_stores_frames(format.container, format.codec.compression) &&
                             size == starts[got.records];
            REQUIRE(got.records == got.next && (got.findings > 0 || traceless));
        }
    }
}
END_TEST

START_TEST(a_flipped_bit_yields_no_wrong_record_and_no_silent_loss)
{
    start(_i, FEW_RECORDS, 40);
    size_t noticed = 0, trials = 0;
    for (size_t at = 0; at < stored.size; at += stored.size / MAX_TRIALS + 1, trials++) {
        uint8_t bit = (uint8_t)(1U << draw(8));
        stored.data[at] ^= bit;
        reading got = read_stored();
        stored.data[at] ^= bit;
        REQUIRE(got.findings > 0 || got.records == record_count);
        noticed += got.findings > 0;
    }
    ck_assert_uint_gt(noticed, trials / 2);
}
END_TEST

START_TEST(a_flipped_bit_in_a_large_record_is_noticed_however_it_is_read)
{
    const rec_container_options ways[] = {
        {.whole_bytes = REC_MIB}, {.never_join = true}, {.first_damage_only = true}};
    start(_i, 0, 1);
    add_record(600 * REC_KIB);
    write_file(&stored, 0);
    stored.data[stored.size / 2] ^= 1;
    for (size_t i = 0; i < REC_COUNT(ways); i++) {
        reading got = read_file(file_of(rec_buf_view(&stored), 70000), ways[i]);
        ck_assert(got.findings > 0 && got.records == 0);
    }
}
END_TEST

START_TEST(reading_goes_on_after_damage_or_says_that_it_cannot)
{
    start(_i, MAX_RECORDS, 300);
    reading all = read_stored();
    size_t last_restart = record_count - 1;
    while (last_restart > 0 && !all.restarts[last_restart])
        last_restart--;
    for (size_t at = stored.size / 8; at < stored.size / 4; at += stored.size / 100) {
        stored.data[at] ^= 1;
        reading got = read_stored();
        stored.data[at] ^= 1;
        REQUIRE(last_restart < record_count / 2 || got.loss_unknown || got.next == record_count);
    }
}
END_TEST

/* Fails where the file's `bytes` end, short of its size. */
typedef struct {
    rec_source source;
    rec_view rest;
} failing_source;

static rec_status next_or_fail(rec_source *source, rec_view *bytes, rec_error *failure)
{
    failing_source *self = (failing_source *)source;
    *bytes = self->rest;
    self->rest.size = 0;
    return bytes->size > 0 ? REC_OK : rec_fail(failure, REC_IO, "the connection is lost");
}

static void free_failing(rec_source *source)
{
    free(source);
}

static rec_status open_failing(rec_file *file, uint64_t offset, bool aside, rec_source **source,
                               rec_error *unused)
{
    (void)aside;
    (void)unused;
    static const rec_source_ops ops = {.next = next_or_fail, .free = free_failing};
    rec_view bytes = ((memory_file *)file)->bytes;
    failing_source *self = rec_alloc(1, sizeof *self);
    *self = (failing_source){{.ops = &ops}, rec_view_from(bytes, REC_MIN(offset, bytes.size))};
    *source = &self->source;
    return REC_OK;
}

START_TEST(a_failed_read_is_neither_damage_nor_the_end)
{
    start(_i, FEW_RECORDS, 40);
    for (size_t size = 0; size < stored.size; size += stored.size / MAX_TRIALS + 1) {
        memory_file file = {{"memory", stored.size, open_failing}, .bytes = {stored.data, size}};
        rec_container_reader *reader;
        rec_status status =
            format.container->open(&file.file, &(rec_container_options){0}, &reader, &err);
        for (rec_container_event event = {0}; status == REC_OK;) {
            REQUIRE(!event.finding && !event.batch.end);
            status = format.container->next(reader, REC_UNKNOWN, &event, &err);
        }
        REQUIRE(status == REC_IO);
        format.container->close(reader);
        rec_error_clear(&err);
    }
}
END_TEST

START_TEST(its_files_are_detected_as_its_own)
{
    start(_i, FEW_RECORDS, 40);
    const rec_container *detected;
    rec_source *source = rec_source_from_memory(rec_buf_view(&stored), 5);
    REQUIRE_OK(rec_container_detect(source, &detected, &err));
    ck_assert_ptr_eq(detected, format.container == &chunked ? NULL : format.container);
    rec_view unread;
    REQUIRE_OK(rec_source_peek(source, stored.size, &unread, &err));
    ck_assert(rec_view_equal(unread, rec_buf_view(&stored)));
    rec_source_free(source);

    if (format.codec.compression == REC_PLAIN)
        ck_assert_uint_gt(format.container->bid(rec_view_of(stored.data, REC_BID_BYTES)), 0);
    ck_assert_uint_eq(format.container->bid(rec_view_text("")), 0);
    ck_assert_uint_eq(format.container->bid(rec_view_text("{\"text\": \"no records\"}\n")), 0);
}
END_TEST

typedef struct {
    rec_sink sink;
    size_t size, room;
} counting_sink;

static rec_status count_bytes(rec_sink *sink, rec_view bytes, rec_error *failure)
{
    counting_sink *self = (counting_sink *)sink;
    self->size += bytes.size;
    return self->size <= self->room ? REC_OK : rec_fail(failure, REC_IO, "the disk is full");
}

static rec_status refuse_finish(rec_sink *sink, rec_error *failure)
{
    (void)sink;
    (void)failure;
    ck_abort_msg("a container finished its sink");
}

/* Returns the first failure. */
static rec_status write_to(counting_sink *sink, bool finishes)
{
    static const rec_sink_ops ops = {.write = count_bytes, .finish = refuse_finish};
    rec_container_writer *writer;
    rec_batch all = {.bytes = frames_between(0, record_count), .count = record_count};
    sink->sink.ops = &ops;
    rec_status status = format.container->create(&sink->sink, format.codec, 1, &writer, &err);
    if (status == REC_OK)
        status = format.container->add(writer, &all, &err);
    if (status == REC_OK && finishes)
        status = format.container->finish(writer, &err);
    size_t size = sink->size;
    format.container->free(writer);
    ck_assert_uint_eq(sink->size, size);
    rec_error_clear(&err);
    return status;
}

START_TEST(freeing_never_finishes_and_no_failed_write_is_lost)
{
    start(_i, FEW_RECORDS, 40);
    ck_assert_int_eq(write_to(&(counting_sink){.room = SIZE_MAX}, false), REC_OK);
    ck_assert_int_eq(write_to(&(counting_sink){.room = stored.size}, true), REC_OK);
    for (size_t room = stored.size - 1; room > 0; room /= 2)
        ck_assert_int_eq(write_to(&(counting_sink){.room = room}, true), REC_IO);
}
END_TEST

/* The rest goes through lib/read, and so needs a real file. */

typedef struct {
    char path[64];
    rec_context context;
    rec_input input;
} disk_file;

static void save(disk_file *file, const rec_shard_entry *listed)
{
    *file = (disk_file){"/tmp/container-XXXXXX", {.input = rec_store_new(NULL), .jobs = 1}, {0}};
    int descriptor = mkstemp(file->path);
    ck_assert_int_eq(write(descriptor, stored.data, stored.size), stored.size);
    close(descriptor);
    file->input = (rec_input){.path = file->path,
                              .expected = listed,
                              .tfds_records = REC_UNKNOWN,
                              .container = format.container};
    REQUIRE_OK(rec_store_stat(file->context.input, file->path, &file->input.info, &err));
}

static void discard(disk_file *file)
{
    unlink(file->path);
    rec_store_free(file->context.input);
}

/* Reads strictly, and returns how that ends. */
static rec_status read_listed(const rec_shard_entry *listed)
{
    disk_file file;
    rec_scan *scan;
    reading got = {0};
    save(&file, listed);
    rec_error_clear(&err);
    rec_scan_options strict = {.first_damage_only = true};
    rec_status status = rec_scan_open(&file.context, &file.input, &strict, NULL, &scan, &err);
    for (rec_scan_event event = {0}; status == REC_OK && !event.batch.end;)
        if ((status = rec_scan_next_intact(scan, &event, &err)) == REC_OK)
            take_event(&got, &event);
    ck_assert(status != REC_OK || got.records == record_count);
    rec_scan_free(scan);
    discard(&file);
    return status;
}

START_TEST(the_reader_holds_it_to_its_manifest)
{
    rec_shard_entry listed = start(_i, MAX_RECORDS, 300);
    ck_assert_int_eq(read_listed(&listed), REC_OK);
    listed.crc32c ^= 3;
    ck_assert_int_eq(read_listed(&listed), REC_BAD_DATA);
    ck_assert_int_eq(err.finding.id, REC_FINDING_MANIFEST_MISMATCH);
    stored.size -= 30;
    ck_assert_int_eq(read_listed(NULL), REC_BAD_DATA);
}
END_TEST

START_TEST(the_manifest_covers_bytes_that_a_container_passes_over)
{
    rec_shard_entry listed = start(0, FEW_RECORDS, 40);
    ck_assert_ptr_eq(format.container, &chunked);
    memset(rec_buf_reserve(&stored, 4 * REC_MIB), 0, 4 * REC_MIB);
    listed.size = stored.size += 4 * REC_MIB;
    listed.crc32c = rec_crc32c(0, stored.data, stored.size);
    ck_assert_int_eq(read_listed(&listed), REC_OK);
    stored.data[stored.size - 1] = 1;
    ck_assert_int_eq(read_listed(&listed), REC_BAD_DATA);
}
END_TEST

/* Scans the file on disk, but with `stored` as what the first read returns. */
static reading scan_file(const disk_file *file)
{
    rec_source *first = rec_source_from_memory(rec_buf_view(&stored), 100);
    rec_scan *scan;
    reading got = {0};
    REQUIRE_OK(rec_scan_open(&file->context, &file->input, &(rec_scan_options){0},
                             reads_streams() ? &first : NULL, &scan, &err));
    for (rec_scan_event event = {0}; !event.batch.end;) {
        REQUIRE_OK(rec_scan_next(scan, &event, &err));
        take_event(&got, &event);
    }
    REQUIRE(rec_tally_equal(&rec_scan_get_result(scan)->tally, &got.tally));
    rec_scan_free(scan);
    rec_source_free(first);
    rec_buf_free(&got.joined);
    return got;
}

START_TEST(the_scan_tells_the_file_from_the_machine)
{
    start(_i, FEW_RECORDS, 40);
    size_t step = stored.size / 60 + 1, misreads = 0, damaged = 0;
    disk_file sound, spoilt;
    save(&sound, NULL);
    for (size_t at = 0; at < stored.size; at += step) {
        stored.data[at] ^= 4;
        reading got = scan_file(&sound);
        REQUIRE(got.findings == got.misreads && got.records == record_count);
        misreads += got.misreads;
        save(&spoilt, NULL);
        got = scan_file(&spoilt);
        REQUIRE(got.misreads == 0);
        damaged += got.findings > 0;
        discard(&spoilt);
        stored.data[at] ^= 4;
    }
    discard(&sound);
    ck_assert_uint_gt(damaged, 0);
    ck_assert_uint_eq(misreads, reads_streams() ? damaged : 0);
}
END_TEST

START_TEST(the_room_for_a_large_record_is_charged_and_given_back)
{
    memset(rec_buf_reserve(&stored, 8 * REC_MIB), 1, 8 * REC_MIB);
    memory_file file = file_of(rec_view_of(stored.data, 8 * REC_MIB), 100000);
    rec_seek_buffer buffer = rec_seek_buffer_of(&file.file, NULL);
    rec_view bytes;
    REQUIRE_OK(rec_seek_buffer_view(&buffer, 10, 2 * REC_MIB, &bytes, &err));
    ck_assert_uint_eq(buffer.charge.bytes, 2 * REC_MIB);
    for (size_t offset = 2 * REC_MIB; offset < 5 * REC_MIB; offset += 1000)
        REQUIRE_OK(rec_seek_buffer_view(&buffer, offset, 100, &bytes, &err));
    ck_assert_uint_eq(buffer.charge.bytes, 0);
    ck_assert_uint_lt(buffer.held.capacity, REC_LARGE_COPY_BYTES);
    rec_seek_buffer_drop(&buffer);
}
END_TEST

static int add_formats(const rec_container *container, int count)
{
    for (rec_codec codec = {REC_PLAIN, 0}; codec.compression <= REC_ZSTD; codec.compression++) {
        rec_sink *sink = rec_sink_to_memory(&stored);
        rec_container_writer *writer;
        if (container->create(sink, codec, 1, &writer, &err) != REC_UNSUPPORTED ||
            codec.compression == REC_PLAIN) {
            formats[count].container = container;
            formats[count++].codec = codec;
        }
        container->free(writer);
        rec_sink_free(sink);
        rec_error_clear(&err);
    }
    finish();
    return count;
}

void add_tests(TCase *tests)
{
    int count = add_formats(&chunked, 0);
    for (const rec_container *const *each = rec_containers; *each; each++)
        count = add_formats(*each, count);
    tcase_add_checked_fixture(tests, NULL, finish);
    tcase_add_loop_test(tests, records_come_back_however_the_bytes_arrive, 0, count);
    tcase_add_loop_test(tests, the_stored_bytes_do_not_depend_on_batches, 0, count);
    tcase_add_loop_test(tests, a_file_may_have_no_records, 0, count);
    tcase_add_loop_test(tests, records_may_be_empty_or_large, 0, count);
    tcase_add_loop_test(tests, places_ascend_and_show_frames_only_where_the_trait_says, 0, count);
    tcase_add_loop_test(tests, reading_can_start_stop_and_restart_at_each_restart_point, 0, count);
    tcase_add_loop_test(tests, a_cut_yields_no_wrong_record_and_is_reported, 0, count);
    tcase_add_loop_test(tests, a_flipped_bit_yields_no_wrong_record_and_no_silent_loss, 0, count);
    tcase_add_loop_test(tests, a_flipped_bit_in_a_large_record_is_noticed_however_it_is_read, 0,
                        count);
    tcase_add_loop_test(tests, reading_goes_on_after_damage_or_says_that_it_cannot, 0, count);
    tcase_add_loop_test(tests, a_failed_read_is_neither_damage_nor_the_end, 0, count);
    tcase_add_loop_test(tests, its_files_are_detected_as_its_own, 0, count);
    tcase_add_loop_test(tests, freeing_never_finishes_and_no_failed_write_is_lost, 0, count);
    tcase_add_loop_test(tests, the_reader_holds_it_to_its_manifest, 0, count);
    tcase_add_loop_test(tests, the_scan_tells_the_file_from_the_machine, 0, count);
    tcase_add_test(tests, the_manifest_covers_bytes_that_a_container_passes_over);
    tcase_add_test(tests, the_room_for_a_large_record_is_charged_and_given_back);
}
