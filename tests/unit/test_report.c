#include "base/alloc.h"
#include "report/report.h"
#include "unit.h"

#include <stdlib.h>
#include <unistd.h>

static rec_buf printed;

static void print(const char *line)
{
    rec_buf_printf(&printed, "%s\n", line);
}

static void add_file(rec_report *report, const char *path, rec_entry_role role)
{
    json_object *line = rec_report_new_line("file");
    rec_json_set_text(line, "file", path);
    rec_report_add(report, (rec_report_entry){.line = line, .dataset = "d", .role = role});
}

static void add_finding(rec_report *report, const char *path, const char *message,
                        rec_entry_role role)
{
    rec_finding finding;
    rec_finding_init(&finding, REC_FINDING_EMPTY, path, "%s", message);
    rec_report_add(report, (rec_report_entry){.finding = &finding, .dataset = "d", .role = role});
}

static void open_report(rec_report *report, rec_store *store, const char *path)
{
    printed.size = 0;
    rec_report_add_sink(report, rec_jsonl_sink_new(print));
    rec_report_add_sink(report,
                        rec_junit_sink_new(&(rec_junit_options){
                            .store = store, .path = path, .tool = "t", .lines_per_case = 1}));
}

START_TEST(each_sink_takes_its_roles)
{
    char directory[] = "/tmp/reckit-report-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(directory));
    char *path = rec_format("%s/r.xml", directory);
    rec_store *store = rec_store_new(&(rec_store_options){0});
    rec_report report = {0};
    rec_error err = {0};
    rec_buf xml = {0};
    open_report(&report, store, path);
    add_finding(&report, "a\xff", "<&\">\xef\xbf\xbf", REC_ENTRY_UNLISTED);
    add_finding(&report, "a\xff", "second", REC_ENTRY_UNLISTED);
    add_file(&report, "a\xff", REC_ENTRY_UNLISTED);
    add_file(&report, "b", REC_ENTRY_DRAFT);
    add_file(&report, "c", REC_ENTRY_DRAFT);
    add_file(&report, "b", REC_ENTRY_LISTED);
    add_finding(&report, "b", "2 more", REC_ENTRY_STAND_IN);
    ck_assert_int_eq(rec_report_end(&report, rec_report_new_line("summary"), NULL, &err), REC_OK);

    ck_assert_str_eq(rec_buf_text(&printed),
                     "{\"type\":\"file\",\"file\":\"b\"}\n"
                     "{\"type\":\"finding\",\"id\":\"empty\",\"severity\":\"error\","
                     "\"file\":\"b\",\"message\":\"2 more\"}\n"
                     "{\"type\":\"summary\"}\n");
    ck_assert_int_eq(rec_store_read_all(store, path, REC_MIB, &xml, &err), REC_OK);
    ck_assert_str_eq(
        rec_buf_text(&xml),
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
        "<testsuites name=\"t\" tests=\"3\" failures=\"1\" errors=\"1\">\n"
        "  <testsuite name=\"d\" tests=\"3\" failures=\"1\" errors=\"1\">\n"
        "    <testcase classname=\"d\" name=\"a\\xff\">\n"
        "      <failure type=\"empty\" message=\"a\\xff: empty: &lt;&amp;&quot;&gt;\xef\xbf\xbd\">"
        "a\\xff: empty: &lt;&amp;\"&gt;\xef\xbf\xbd\nand 1 more\n</failure>\n"
        "    </testcase>\n"
        "    <testcase classname=\"d\" name=\"b\"/>\n"
        "    <testcase classname=\"d\" name=\"c\">\n"
        "      <error message=\"the run ended before all its checks were done\"/>\n"
        "    </testcase>\n"
        "  </testsuite>\n"
        "</testsuites>\n");
    ck_assert(unlink(path) == 0 && rmdir(directory) == 0);
    rec_buf_free(&xml);
    rec_store_free(store);
    free(path);
}
END_TEST

START_TEST(the_summary_tells_of_a_sink_that_failed)
{
    rec_store *store = rec_store_new(&(rec_store_options){0});
    rec_report report = {0};
    rec_error err = {0};
    open_report(&report, store, "/dev/null/r.xml");
    ck_assert_int_ne(rec_report_end(&report, rec_report_new_line("summary"), NULL, &err), REC_OK);
    json_object *summary = rec_json_revive(rec_buf_text(&printed));
    ck_assert_str_eq(rec_json_text(summary, "message"), err.message);
    ck_assert_ptr_nonnull(strstr(rec_buf_text(&printed), "\"errors\":1,\"complete\":false"));
    ck_assert_ptr_null(report.sinks);
    json_object_put(summary);
    rec_store_free(store);
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, each_sink_takes_its_roles);
    tcase_add_test(tests, the_summary_tells_of_a_sink_that_failed);
}
