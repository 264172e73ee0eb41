#include "base/torn.h"
#include "unit.h"

/* Reads `stream` through the filter, `step` bytes at a time, and expects the first `kept`. */
static rec_status read_through(rec_view stream, size_t step, size_t kept)
{
    rec_source *source = rec_source_from_memory(stream, step);
    rec_source_refuse_torn(&source, "-");
    rec_buf out = {0};
    rec_error err = {0};
    rec_view bytes;
    while (rec_source_next(source, &bytes, &err) == REC_OK && bytes.size > 0)
        rec_buf_add(&out, bytes.data, bytes.size);
    ck_assert(rec_view_equal(rec_buf_view(&out), rec_view_of(stream.data, kept)));
    rec_buf_free(&out);
    rec_source_free(source);
    return err.status;
}

#define DATA "\0\0data\x40\0\0" REC_TORN_RECORD "more\0"

START_TEST(only_a_whole_mark_at_the_end_fails_however_reads_are_cut)
{
    static const char line[] = DATA REC_TORN_LINE, record[] = DATA REC_TORN_RECORD;
    const rec_view streams[] = {rec_view_of(line, sizeof line - 1),
                                rec_view_of(record, sizeof record - 1)};
    rec_view stream = streams[_i];
    for (size_t step = 1; step <= stream.size; step++) {
        ck_assert_int_eq(read_through(stream, step, sizeof DATA - 1), REC_BAD_DATA);
        for (size_t size = sizeof DATA - 1; size < stream.size; size++)
            ck_assert_int_eq(read_through(rec_view_of(stream.data, size), step, size), REC_OK);
    }
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_loop_test(tests, only_a_whole_mark_at_the_end_fails_however_reads_are_cut, 0, 2);
}
