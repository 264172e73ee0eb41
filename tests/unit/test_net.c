/* Signing and the text forms. test_sigv4_suite.py adds AWS's cases through RECKIT_SIGV4_CASES. */
#include "unit.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "json/json.h"
#include "net/aws/config.h"
#include "net/aws/s3_service.h"
#include "net/aws/sigv4.h"
#include "net/aws/sources.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void expect_signature(const rec_strings *headers, const char *signature)
{
    ck_assert_str_eq(strrchr(rec_header_get(headers, "authorization"), '=') + 1, signature);
}

/* The expected value is botocore's. */
START_TEST(an_awkward_key_is_signed_as_botocore_does)
{
    char key_id[] = "AKIDEXAMPLE", secret[] = "wJalrXUtnFEMI/K7MDENG+bPxRfiCYEXAMPLEKEY";
    rec_buf path = {0};
    rec_strings query = {0}, headers = {0};
    rec_buf_add_url_encoded(&path, "/bkt/a b+c//\xc3\xa9", true);
    rec_query_add(&query, "uploadId", "x/y");
    rec_query_add(&query, "partNumber", "1");
    rec_header_add(&headers, "x-amz-content-sha256", "UNSIGNED-PAYLOAD");
    rec_header_add(&headers, "host", "s3.us-east-1.amazonaws.com");
    char *text = rec_query_text(&query);
    rec_signing signing = {"PUT", rec_buf_text(&path), text, "UNSIGNED-PAYLOAD", "us-east-1",
                           "s3",  1440938160};
    rec_sigv4_sign(&signing, &(rec_keys){.key_id = key_id, .secret = secret}, &headers);
    expect_signature(&headers, "ede09a5bdbde2d422041253cb985522ebdb1aa2bce422fa0ef6b2d8593392ce7");
    free(text);
    rec_strings_free(&headers);
    rec_strings_free(&query);
    rec_buf_free(&path);
}
END_TEST

static const char *text_at(json_object *pairs, size_t pair, size_t side)
{
    return rec_json_as_text(
        json_object_array_get_idx(json_object_array_get_idx(pairs, pair), side));
}

static void sign_case(json_object *item)
{
    rec_buf path = {0};
    rec_strings query = {0}, headers = {0};
    json_object *pairs = rec_json_get(item, "query", json_type_array);
    for (size_t i = 0; i < rec_json_length(pairs); i++)
        rec_query_add(&query, text_at(pairs, i, 0), text_at(pairs, i, 1));
    pairs = rec_json_get(item, "headers", json_type_array);
    for (size_t i = 0; i < rec_json_length(pairs); i++)
        rec_header_add(&headers, text_at(pairs, i, 0), "%s", text_at(pairs, i, 1));
    rec_buf_add_url_encoded(&path, rec_json_text(item, "path"), true);
    rec_sha256_hex hash = rec_sha256_text(rec_view_text(rec_json_text(item, "body")));
    if (rec_json_bool(item, "sign_body"))
        rec_header_add(&headers, "x-amz-content-sha256", "%s", hash.text);
    char *text = rec_query_text(&query);
    rec_signing signing = {.method = rec_json_text(item, "method"),
                           .path = rec_buf_text(&path),
                           .query = text,
                           .payload_hash = hash.text,
                           .region = rec_json_text(item, "region"),
                           .service = rec_json_text(item, "service")};
    ck_assert(rec_parse_iso_time(rec_json_text(item, "timestamp"), &signing.time));
    rec_keys keys = {.key_id = (char *)rec_json_text(item, "access_key_id"),
                     .secret = (char *)rec_json_text(item, "secret_access_key"),
                     .token = (char *)rec_json_text(item, "token")};
    rec_sigv4_sign(&signing, &keys, &headers);
    expect_signature(&headers, rec_json_text(item, "signature"));
    free(text);
    rec_strings_free(&headers);
    rec_strings_free(&query);
    rec_buf_free(&path);
}

START_TEST(the_given_cases_are_signed_right)
{
    json_object *cases = json_object_from_file(getenv("RECKIT_SIGV4_CASES"));
    ck_assert_uint_gt(rec_json_length(cases), 0);
    for (size_t i = 0; i < rec_json_length(cases); i++)
        sign_case(json_object_array_get_idx(cases, i));
    json_object_put(cases);
}
END_TEST

/* Requests are only prepared here, never sent. */
START_TEST(buckets_on_aws_get_the_right_host)
{
    static const char *const cases[][3] = {
        {"eu-west-1", "s3://bkt/a b", "https://bkt.s3.eu-west-1.amazonaws.com/a%20b"},
        {"eu-west-1", "s3://bkt", "https://bkt.s3.eu-west-1.amazonaws.com/"},
        {"us-east-1", "s3://a.b/k", "https://s3.us-east-1.amazonaws.com/a.b/k"},
        {"us-east-1", "s3://Old_Name/x/../k", "https://s3.us-east-1.amazonaws.com/Old_Name/x/../k"},
        {"eusc-de-east-1", "s3://bkt/k", "https://bkt.s3.eusc-de-east-1.amazonaws.eu/k"},
        {"cn-north-1", "s3://bkt/k", "https://bkt.s3.cn-north-1.amazonaws.com.cn/k"},
    };
    clearenv();
    for (size_t i = 0; i < REC_COUNT(cases); i++) {
        rec_error err = {0};
        rec_aws_options options = {.region = cases[i][0], .anonymous = true};
        rec_call call = {.method = "GET", .target = cases[i][1]};
        rec_request request = {0};
        ck_assert_int_eq(rec_s3_service_new(&options, &call.service, &err), REC_OK);
        ck_assert_int_eq(call.service->ops->prepare(&call, &request, &err), REC_OK);
        ck_assert_str_eq(request.url, cases[i][2]);
        ck_assert_ptr_null(rec_header_get(&request.headers, "authorization"));
        free(request.url);
        rec_strings_free(&request.headers);
        rec_s3_service_free(call.service);
    }
    ck_assert(!rec_aws_is_region("evil.example/") && !rec_aws_is_region(""));
}
END_TEST

/* The expected names follow the endpoint rules in botocore. */
START_TEST(fips_and_dual_stack_have_hosts_of_their_own)
{
    static const struct {
        const char *region;
        rec_aws_variant variant;
        const char *s3, *sts;
    } cases[] = {
        {"us-east-2",
         {true, false},
         "s3-fips.us-east-2.amazonaws.com",
         "sts-fips.us-east-2.amazonaws.com"},
        {"us-east-2",
         {false, true},
         "s3.dualstack.us-east-2.amazonaws.com",
         "sts.us-east-2.api.aws"},
        {"us-east-2",
         {true, true},
         "s3-fips.dualstack.us-east-2.amazonaws.com",
         "sts-fips.us-east-2.api.aws"},
        {"us-gov-west-1",
         {true, false},
         "s3-fips.us-gov-west-1.amazonaws.com",
         "sts.us-gov-west-1.amazonaws.com"},
        {"cn-north-1",
         {false, true},
         "s3.dualstack.cn-north-1.amazonaws.com.cn",
         "sts.cn-north-1.api.amazonwebservices.com.cn"},
        {"eusc-de-east-1",
         {false, false},
         "s3.eusc-de-east-1.amazonaws.eu",
         "sts.eusc-de-east-1.amazonaws.eu"},
    };
    for (size_t i = 0; i < REC_COUNT(cases); i++) {
        char *s3 = rec_aws_s3_host(cases[i].region, cases[i].variant);
        char *sts = rec_aws_sts_host(cases[i].region, cases[i].variant);
        ck_assert_str_eq(s3, cases[i].s3);
        ck_assert_str_eq(sts, cases[i].sts);
        free(s3);
        free(sts);
    }
}
END_TEST

static rec_aws_config loaded(const char *endpoint_url)
{
    rec_error err = {0};
    rec_aws_config config = {0};
    rec_aws_options options = {.endpoint_url = endpoint_url};
    ck_assert_int_eq(rec_aws_config_load(&options, &config, &err), REC_OK);
    return config;
}

START_TEST(the_environment_and_then_the_profile_choose_the_host)
{
    char path[] = "aws-config-XXXXXX";
    int file = mkstemp(path);
    dprintf(file, "[default]\nuse_fips_endpoint = True\nuse_dualstack_endpoint = true\n"
                  "ignore_configured_endpoint_urls = true\nendpoint_url = http://127.0.0.1:9\n");
    close(file);
    clearenv();
    setenv("AWS_CONFIG_FILE", path, 1);
    setenv("AWS_ENDPOINT_URL_S3", "http://127.0.0.1:8", 1);
    rec_aws_config ignoring = loaded(NULL), given = loaded("http://127.0.0.1:7");
    setenv("AWS_USE_FIPS_ENDPOINT", "false", 1);
    setenv("AWS_USE_DUALSTACK_ENDPOINT", "false", 1);
    setenv("AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "false", 1);
    rec_aws_config heeding = loaded(NULL);
    unlink(path);

    ck_assert(ignoring.variant.fips && ignoring.variant.dual_stack);
    ck_assert(!ignoring.s3_endpoint.url && !ignoring.sts_endpoint);
    ck_assert_str_eq(given.s3_endpoint.url, "http://127.0.0.1:7");
    ck_assert(!heeding.variant.fips && !heeding.variant.dual_stack);
    ck_assert_str_eq(heeding.s3_endpoint.url, "http://127.0.0.1:8");
    ck_assert_str_eq(heeding.sts_endpoint, "http://127.0.0.1:9");
    rec_aws_config_free(&ignoring);
    rec_aws_config_free(&given);
    rec_aws_config_free(&heeding);
}
END_TEST

START_TEST(a_buckets_own_url_is_told_from_an_endpoint)
{
    static const struct {
        const char *url;
        bool names_it;
    } cases[] = {{"host.example/bkt/", true},    {"host.example/s3/bkt", true},
                 {"host.example/bkt/dir", true}, {"bkt.s3.example", true},
                 {"host.example/bkt2", false},   {"host.example/my-bkt", false},
                 {"bkt.example", false},         {"bkt:9000", false}};
    for (size_t i = 0; i < REC_COUNT(cases); i++) {
        rec_error err = {0};
        rec_endpoint endpoint;
        ck_assert_int_eq(rec_endpoint_parse(cases[i].url, "https", &endpoint, &err), REC_OK);
        ck_assert_msg(rec_endpoint_names_bucket(&endpoint, "bkt") == cases[i].names_it, "%s",
                      cases[i].url);
        rec_endpoint_free(&endpoint);
    }
}
END_TEST

/* Only the URL is built: nothing is sent to it. */
START_TEST(a_containers_relative_uri_stays_with_its_agent)
{
    rec_error err = {0};
    char *url;
    clearenv();
    ck_assert(!rec_aws_in_container());
    setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "/v2/credentials/a-b?c=d", 1);
    ck_assert(rec_aws_in_container());
    setenv("AWS_CONTAINER_CREDENTIALS_FULL_URI", "http://127.0.0.1:9/comes-second", 1);
    ck_assert_int_eq(rec_aws_container_url(&url, &err), REC_OK);
    ck_assert_str_eq(url, "http://169.254.170.2/v2/credentials/a-b?c=d");
    free(url);

    static const char *const others[] = {"3/v1", "@localhost/v2", ":81/v2", "v2"};
    for (size_t i = 0; i < REC_COUNT(others); i++) {
        setenv("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", others[i], 1);
        ck_assert_int_eq(rec_aws_container_url(&url, &err), REC_USAGE);
        ck_assert_ptr_nonnull(strstr(err.message, "RELATIVE_URI"));
        rec_error_clear(&err);
    }
}
END_TEST

START_TEST(checksums_and_times_have_their_wire_forms)
{
    uint32_t crc;
    ck_assert_str_eq(rec_crc32c_text(rec_crc32c(0, "123456789", 9)).text, "4waSgw==");
    ck_assert(rec_parse_crc32c("4waSgw==", &crc) && crc == 0xe3069283);
    ck_assert(!rec_parse_crc32c("4waSgw==-2", &crc));

    static const char *const times[] = {"2015-08-30T12:36:00Z", "2015-08-30T12:36:00.123456+00:00",
                                        "2015-08-30T14:36:00+02:00", "2015-08-30T12:36:00UTC"};
    time_t when;
    for (size_t i = 0; i < REC_COUNT(times); i++)
        ck_assert_msg(rec_parse_iso_time(times[i], &when) && when == 1440938160, "%s", times[i]);
    ck_assert(!rec_parse_iso_time("tomorrow", &when));

    rec_content_range range;
    ck_assert(rec_parse_content_range("bytes 4294967296-4294967297/5000000000", &range));
    ck_assert(range.first == 4294967296 && range.total == 5000000000);
    ck_assert(!rec_parse_content_range("bytes 5-9/9", &range));
}
END_TEST

void add_tests(TCase *tests)
{
    tcase_add_test(tests, an_awkward_key_is_signed_as_botocore_does);
    tcase_add_test(tests, checksums_and_times_have_their_wire_forms);
    tcase_add_test(tests, fips_and_dual_stack_have_hosts_of_their_own);
    tcase_add_test(tests, a_buckets_own_url_is_told_from_an_endpoint);
    if (getenv("RECKIT_SIGV4_CASES")) {
        tcase_add_test(tests, the_given_cases_are_signed_right);
        return;
    }
    /* These clear the environment. */
    tcase_add_test(tests, buckets_on_aws_get_the_right_host);
    tcase_add_test(tests, the_environment_and_then_the_profile_choose_the_host);
    tcase_add_test(tests, a_containers_relative_uri_stays_with_its_agent);
}
