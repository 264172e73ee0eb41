/* A plan and a commit's journal, both of which someone else may have written. */
#include "base/alloc.h"
#include "job/plan.h"
#include "json/json.h"
#include "store/path.h"
#include "txn/journal.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void read_plan(json_object *json)
{
    rec_error err = {0};
    rec_plan plan, again = {0};
    if (rec_plan_from_json(json, "plan", &plan, &err) == REC_OK) {
        json_object *written = rec_plan_to_json(&plan);
        if (rec_plan_from_json(written, "plan", &again, &err) != REC_OK ||
            !rec_plan_same(&plan, &again))
            abort();
        json_object_put(written);
    }
    rec_plan_free(&again);
    rec_plan_free(&plan);
}

static void read_journal(json_object *json)
{
    rec_error err = {0};
    rec_store *store = rec_store_new(NULL);
    rec_area area;
    rec_journal journal = {.area = &area, .staging = rec_strdup("/nonexistent/staging")};
    if (rec_area_open(store, "/nonexistent", "key", &area, &err) == REC_OK &&
        rec_journal_from_json(&journal, json, &err) == REC_OK) {
        for (size_t i = 0; i < journal.count; i++)
            if (!rec_path_is_inside(journal.files[i].name))
                abort();
        for (size_t i = 0; i < journal.retired.count; i++)
            if (*journal.retired.items[i] == '/' || strstr(journal.retired.items[i], "/../"))
                abort();
    }
    rec_journal_free(&journal);
    rec_area_close(&area);
    rec_store_free(store);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    rec_error err = {0};
    json_object *json;
    if (rec_json_parse(rec_view_of(data, size), "input", &json, &err) == REC_OK) {
        read_plan(json);
        read_journal(json);
        json_object_put(json);
    }
    return 0;
}
