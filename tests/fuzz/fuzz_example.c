/* Any payload: what parses must print, count and be identified, and obey the schema it implies. */
#include "example/check.h"
#include "example/infer.h"
#include "example/stats/stats.h"
#include "stream/identity.h"
#include "stream/split_hash.h"
#include "tools/cat/page.h"

#include <stdlib.h>

/* "a" is a label and "b" is JSON or packed, so that each way to plain values is tried. */
static const rec_feature_spec *find_spec(void *size, rec_view key)
{
    static char *names[] = {"cat", "5"};
    static const rec_feature_spec specs[] = {{.type = REC_TYPE_LABEL, .labels = {names, 2}},
                                             {.type = REC_TYPE_JSON},
                                             {.type = REC_TYPE_PACKED, .dtype = REC_DTYPE_FLOAT64}};
    return rec_view_equal(key, rec_view_text("a")) ? specs : &specs[1 + *(size_t *)size % 2];
}

static void hash_for_splits(rec_view payload)
{
    uint64_t hash;
    rec_lineage lineage = {0};
    rec_value_reader reader = {.find = find_spec, .context = &payload.size};
    rec_split_hasher *hasher = rec_split_hasher_new(&lineage, reader, false);
    rec_split_hasher_load(hasher, payload);
    uint64_t row = rec_split_hash_row(hasher);
    bool has_key = rec_split_hash_key(hasher, "a", &hash, &(rec_error){0}) == REC_OK;
    /* No call may leave anything behind for the next. */
    if ((rec_split_hash_files(hasher, &hash) || has_key) && rec_split_hash_row(hasher) != row)
        abort();
    rec_split_hasher_free(hasher);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static rec_buf *require_no_fault(void *context, rec_rule rule, rec_view key)
{
    (void)context;
    (void)key;
    /* A key with a NUL is in no schema, and can look like a misspelling of one that is. */
    if (rec_rule_finding(rule) != REC_FINDING_BAD_IMAGE && rule != REC_RULE_MISSPELT_KEY)
        abort();
    return NULL;
}

static void infer_and_check(rec_example *example)
{
    rec_error err = {0};
    rec_schema inferred = {0}, reread = {0};
    rec_buf text = {0};
    rec_inference *inference = rec_inference_new(), *copy = rec_inference_new();
    if (rec_inference_add(inference, example, &err) == REC_OK) {
        json_object *json = rec_inference_to_json(inference);
        if (rec_inference_merge_json(copy, json, &err) != REC_OK)
            abort();
        json_object_put(json);
        rec_inference_schema(copy, &inferred);
        rec_schema_format(&inferred, &text);
        if (rec_schema_parse(rec_buf_view(&text), "schema", &reread, &err) != REC_OK)
            abort();
        rec_checker *checker = rec_checker_new(&reread, require_no_fault, NULL);
        if (rec_checker_check(checker, example, &err) != REC_OK)
            abort();
        rec_checker_free(checker);
    }
    rec_buf_free(&text);
    rec_schema_free(&reread);
    rec_schema_free(&inferred);
    rec_inference_free(copy);
    rec_inference_free(inference);
}

static void count(rec_example *example)
{
    rec_error err = {0};
    rec_stats stats = {0}, total = {0};
    if (rec_stats_add(&stats, example, &(rec_location){0}, 1, &err) != REC_OK)
        abort();
    rec_stats_merge(&total, &stats);
    rec_stats_free(&total);
    rec_stats_free(&stats);
}

static void print(rec_example *example, bool scalars)
{
    rec_view key;
    rec_names columns = {0};
    rec_cat_options options = {.scalars = scalars};
    rec_page_format format = {&options, &columns, NULL};
    rec_page page = {.most_bytes = SIZE_MAX};
    rec_page_add_example(&page, &format, example, &key);
    if (!rec_is_utf8(rec_buf_view(&page.text)))
        abort();
    for (size_t i = 0; i < example->features.count; i++)
        rec_names_add(&columns, example->features.items[i].key);
    for (size_t i = 0; i < example->lists.count; i++)
        rec_names_add(&columns, example->lists.items[i].key);
    options.form = REC_CAT_CSV;
    rec_page_add_csv_header(&page, &format);
    rec_page_add_example(&page, &format, example, &key);
    rec_names_free(&columns);
    rec_buf_free(&page.text);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_example example = {0};
    rec_view payload = rec_view_of(data, size);
    hash_for_splits(payload);
    if (rec_example_parse(&example, payload)) {
        rec_identity identity;
        rec_identifier *identifier = rec_identifier_new();
        rec_identify(identifier, payload, &example, &(rec_strings){(char *[]){"a", "b"}, size % 3},
                     &identity);
        rec_identifier_free(identifier);
        infer_and_check(&example);
        count(&example);
        print(&example, size % 2);
    }
    rec_example_free(&example);
    return 0;
}
