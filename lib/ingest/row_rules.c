#include "ingest/row_rules.h"

#include "example/check.h"

#include <stdlib.h>

struct rec_row_rules {
    rec_checker *checker;
    rec_example example;
    bool broken;
    rec_view key;
    rec_buf message;
    rec_error failure;
};

static rec_buf *on_fault(void *context, rec_rule rule, rec_view key)
{
    rec_row_rules *rules = context;
    if (rules->broken || rec_rule_warns(rule))
        return NULL;
    rules->broken = true;
    rules->key = key;
    rules->message.size = 0;
    return &rules->message;
}

rec_row_rules *rec_row_rules_new(const rec_schema *schema)
{
    rec_row_rules *rules = rec_alloc(1, sizeof *rules);
    rules->checker = rec_checker_new(schema, on_fault, rules);
    return rules;
}

bool rec_row_rules_hold(rec_row_rules *rules, rec_view payload)
{
    rules->broken = false;
    rec_error_clear(&rules->failure);
    if (!rec_example_parse(&rules->example, payload))
        return false;
    return rec_checker_check(rules->checker, &rules->example, &rules->failure) == REC_OK &&
           !rules->broken;
}

rec_status rec_row_rules_check(rec_row_rules *rules, rec_row *row, rec_view payload, rec_error *err)
{
    if (rec_row_rules_hold(rules, payload))
        return REC_OK;
    REC_TRY(rec_error_copy(err, &rules->failure));
    if (!rules->broken)
        return rec_fail(err, REC_LIMIT, "%s", rules->example.problem);
    return rec_row_fail(row, rules->key, err, "against the schema, %s",
                        rec_buf_text(&rules->message));
}

void rec_row_rules_free(rec_row_rules *rules)
{
    if (!rules)
        return;
    rec_checker_free(rules->checker);
    rec_example_free(&rules->example);
    rec_buf_free(&rules->message);
    free(rules);
}
