#include "job/plan.h"

#include "base/alloc.h"
#include "json/json.h"
#include "store/staged.h"

#include <inttypes.h>
#include <stdlib.h>

json_object *rec_plan_to_json(const rec_plan *plan)
{
    json_object *json = rec_json_object();
    rec_json_set_count(json, "reckit_plan", plan->rules ? REC_PLAN_VERSION : 1);
    rec_json_set_text(json, "id", plan->id);
    rec_json_set_text(json, "tool", plan->tool);
    rec_json_set(json, "arguments", rec_json_new_paths(&plan->arguments));
    rec_json_set(json, "directory", rec_json_new_path(plan->directory));
    rec_json_set(json, "root", rec_json_new_path(plan->root));
    rec_json_set(json, "key", rec_json_new_path(plan->key));
    rec_json_set_text(json, "recipe", plan->recipe);
    rec_json_set_text(json, "fingerprint", plan->fingerprint);
    if (plan->side_inputs)
        rec_json_set_text(json, "side_inputs", plan->side_inputs);
    if (plan->named_files)
        rec_json_set_text(json, "named_files", plan->named_files);
    if (plan->rules)
        rec_json_set_text(json, "rules", plan->rules);
    rec_json_set_count(json, "tasks", plan->tasks);
    rec_json_set(json, "phases", rec_json_new_paths(&plan->phases));
    return json;
}

bool rec_json_is_plan(json_object *json)
{
    uint64_t version;
    return rec_json_count(json, "reckit_plan", &version);
}

static bool copy_text(json_object *json, const char *key, char **copy)
{
    const char *text = rec_json_text(json, key);
    *copy = text ? rec_strdup(text) : NULL;
    return text != NULL;
}

static bool can_plan(const char *tool)
{
    static const char *const tools[] = {"rec-write", "rec-shard", "rec-cp", "rec-verify"};
    for (size_t i = 0; i < REC_COUNT(tools); i++)
        if (strcmp(tool, tools[i]) == 0)
            return true;
    return false;
}

/* They become file names, and words in the drivers' commands. */
static bool are_plain_words(const rec_strings *phases)
{
    for (size_t i = 0; i < phases->count; i++)
        if (!*phases->items[i] ||
            phases->items[i][strspn(phases->items[i], "abcdefghijklmnopqrstuvwxyz")])
            return false;
    return phases->count > 0;
}

rec_status rec_plan_from_json(json_object *json, const char *path, rec_plan *plan, rec_error *err)
{
    *plan = (rec_plan){0};
    uint64_t version = 0;
    if (rec_json_count(json, "reckit_plan", &version) && version > REC_PLAN_VERSION) {
        rec_error_set(err, REC_UNSUPPORTED,
                      "\"%s\" is a plan of version %" PRIu64 ", from a later release", path,
                      version);
        rec_hint(err, "upgrade reckit on this machine");
        return REC_UNSUPPORTED;
    }
    copy_text(json, "side_inputs", &plan->side_inputs);
    copy_text(json, "named_files", &plan->named_files);
    copy_text(json, "rules", &plan->rules);
    if (version > 0 && copy_text(json, "id", &plan->id) && copy_text(json, "tool", &plan->tool) &&
        copy_text(json, "directory", &plan->directory) && copy_text(json, "root", &plan->root) &&
        copy_text(json, "key", &plan->key) && copy_text(json, "recipe", &plan->recipe) &&
        copy_text(json, "fingerprint", &plan->fingerprint) &&
        rec_json_texts(json, "arguments", &plan->arguments) &&
        rec_strings_contain(&plan->arguments, "--") &&
        rec_json_texts(json, "phases", &plan->phases) &&
        rec_json_count(json, "tasks", &plan->tasks) && plan->tasks >= 1 &&
        plan->tasks <= REC_MAX_TASKS && can_plan(plan->tool) && are_plain_words(&plan->phases))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "\"%s\" is no plan, or a damaged one", path);
    rec_hint(err, "make one with --plan PLAN --tasks N");
    return REC_BAD_DATA;
}

rec_status rec_plan_read(rec_store *store, const char *path, rec_plan *plan, rec_error *err)
{
    json_object *json;
    *plan = (rec_plan){0};
    REC_TRY(rec_store_read_json(store, path, &json, err));
    rec_status status = rec_plan_from_json(json, path, plan, err);
    json_object_put(json);
    return status;
}

bool rec_plan_same(const rec_plan *a, const rec_plan *b)
{
    json_object *first = rec_plan_to_json(a), *second = rec_plan_to_json(b);
    bool same = json_object_equal(first, second);
    json_object_put(first);
    json_object_put(second);
    return same;
}

void rec_plan_free(rec_plan *plan)
{
    free(plan->id);
    free(plan->tool);
    free(plan->directory);
    free(plan->root);
    free(plan->key);
    free(plan->recipe);
    free(plan->fingerprint);
    free(plan->side_inputs);
    free(plan->named_files);
    free(plan->rules);
    rec_strings_free(&plan->arguments);
    rec_strings_free(&plan->phases);
    *plan = (rec_plan){0};
}

rec_status rec_plan_write_receipt(rec_store *store, const char *path, const rec_plan *plan,
                                  rec_error *err)
{
    char *receipt = rec_format("%s.done", path);
    json_object *json = rec_json_object();
    rec_json_set_text(json, "committed", plan->id);
    rec_status status = rec_store_put_json(store, receipt, json, true, err);
    json_object_put(json);
    free(receipt);
    return status;
}

rec_status rec_plan_has_receipt(rec_store *store, const char *path, const rec_plan *plan, bool *has,
                                rec_error *err)
{
    char *receipt = rec_format("%s.done", path);
    json_object *json;
    rec_error failure = {0};
    rec_status status = rec_store_read_json(store, receipt, &json, &failure);
    const char *id = rec_json_text(json, "committed");
    *has = id && strcmp(id, plan->id) == 0;
    json_object_put(json);
    free(receipt);
    return status == REC_NOT_FOUND ? REC_OK : rec_error_copy(err, &failure);
}

char *rec_plan_unit_prefix(const char *phase)
{
    return rec_format("unit-%s-", phase);
}

char *rec_plan_task_prefix(const rec_plan *plan, const char *phase)
{
    return rec_format("task-%s-of-%" PRIu64 "-", phase, plan->tasks);
}

rec_status rec_plan_find_done(rec_store *store, const char *staging, const char *prefix, bool *done,
                              size_t count, rec_error *err)
{
    rec_listing listing;
    REC_TRY(rec_store_list(store, staging, prefix, false, &listing, err));
    for (size_t i = 0; i < listing.count; i++) {
        uint64_t number;
        if (rec_parse_count(listing.entries[i].name + strlen(prefix), &number) && number < count)
            done[number] = true;
    }
    rec_listing_free(&listing);
    return REC_OK;
}

void rec_plan_list_missing(const bool *done, size_t count, rec_buf *text)
{
    const char *comma = "";
    for (size_t first = 0; first < count; first++) {
        if (done[first])
            continue;
        size_t last = first;
        while (last + 1 < count && !done[last + 1])
            last++;
        rec_buf_printf(text, "%s%zu", comma, first);
        if (last > first)
            rec_buf_printf(text, "-%zu", last);
        comma = ",";
        first = last;
    }
}
