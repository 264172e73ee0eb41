#include "tools/verify/findings.h"

#include "base/alloc.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

/* A group's name is these bytes, then its key. */
enum {
    NAME_ID,
    NAME_WARNING,
    NAME_VARIETY,
    NAME_KEY
};

struct rec_finding_group {
    uint64_t total, listed;
    char *last_message;
};

static uint64_t most_listed(const rec_findings *findings)
{
    return REC_MAX(findings->wanted, REC_FINDINGS_PER_GROUP);
}

static size_t find_group(rec_findings *findings, rec_view name)
{
    size_t known = findings->group_names.count;
    size_t number = rec_names_find(&findings->group_names, name);
    if (number != REC_NAME_ABSENT)
        return number;
    if (known >= REC_FINDING_GROUPS)
        name.size = NAME_KEY;
    number = rec_names_add(&findings->group_names, name);
    if (number == known)
        findings->groups = rec_grow(findings->groups, known, sizeof *findings->groups);
    return number;
}

#define TEXT_BYTES(name) sizeof(((rec_finding *)0)->name)
_Static_assert(sizeof(rec_finding) == offsetof(rec_finding, file) + TEXT_BYTES(file) +
                                          TEXT_BYTES(key) + TEXT_BYTES(message) + TEXT_BYTES(hint),
               "pack copies what precedes `file`, and then these four");

/* A finding takes 4 KiB, and with --max-findings a batch may have several for each record. */
static void pack(const rec_finding *finding, rec_buf *packed)
{
    const char *const texts[] = {finding->file, finding->key, finding->message, finding->hint};
    rec_buf_add(packed, finding, offsetof(rec_finding, file));
    for (size_t i = 0; i < REC_COUNT(texts); i++)
        rec_buf_add(packed, texts[i], strlen(texts[i]) + 1);
}

/* Returns where the next one starts. */
static const uint8_t *unpack(const uint8_t *at, rec_finding *finding)
{
    char *const texts[] = {finding->file, finding->key, finding->message, finding->hint};
    memcpy(finding, at, offsetof(rec_finding, file));
    at += offsetof(rec_finding, file);
    for (size_t i = 0; i < REC_COUNT(texts); i++) {
        size_t size = strlen((const char *)at) + 1;
        memcpy(texts[i], at, size);
        at += size;
    }
    return at;
}

rec_finding *rec_findings_add(rec_findings *findings, rec_finding_id id, bool warning,
                              unsigned variety, rec_view key)
{
    uint8_t name[NAME_KEY + sizeof findings->last->key - 1] = {(uint8_t)id, warning,
                                                               (uint8_t)variety};
    size_t size = REC_MIN(NAME_KEY + key.size, sizeof name);
    if (key.size > 0)
        memcpy(name + NAME_KEY, key.data, size - NAME_KEY);
    size_t group = find_group(findings, rec_view_of(name, size));
    if (++findings->groups[group].total > most_listed(findings))
        return NULL;
    findings->item_groups = rec_grow(findings->item_groups, findings->count, sizeof(size_t));
    findings->item_groups[findings->count++] = group;
    if (findings->last)
        pack(findings->last, &findings->packed);
    else
        findings->last = rec_alloc(1, sizeof *findings->last);
    return findings->last;
}

void rec_findings_pass_on(rec_findings *file, const rec_findings *batch, rec_emit_fn *emit,
                          void *context)
{
    for (size_t i = 0; i < batch->group_names.count; i++) {
        size_t number = find_group(file, batch->group_names.items[i]);
        file->groups[number].total += batch->groups[i].total;
    }
    const uint8_t *next = batch->packed.data;
    rec_finding unpacked;
    for (size_t i = 0; i < batch->count; i++) {
        const rec_finding *finding = i + 1 < batch->count ? &unpacked : batch->last;
        if (finding == &unpacked)
            next = unpack(next, &unpacked);
        size_t number = find_group(file, batch->group_names.items[batch->item_groups[i]]);
        struct rec_finding_group *group = &file->groups[number];
        if (group->listed == most_listed(file))
            continue;
        emit(context, finding);
        if (++group->listed == most_listed(file))
            group->last_message = rec_strdup(finding->message);
    }
}

void rec_findings_sum_up(const rec_findings *file, const char *path, rec_emit_fn *emit,
                         void *context)
{
    for (size_t i = 0; i < file->group_names.count; i++) {
        const struct rec_finding_group *group = &file->groups[i];
        const uint8_t *name = file->group_names.items[i].data;
        if (group->total == group->listed)
            continue;
        rec_finding finding;
        rec_finding_init(&finding, (rec_finding_id)name[NAME_ID], path,
                         "%" PRIu64 " more, of %" PRIu64 " in this file, like: %s",
                         group->total - group->listed, group->total,
                         group->last_message ? group->last_message : "those above");
        finding.warning = name[NAME_WARNING];
        finding.count = group->total - group->listed;
        rec_finding_hint(&finding, REC_HINT_LIST_ALL);
        snprintf(finding.key, sizeof finding.key, "%s", (const char *)name + NAME_KEY);
        emit(context, &finding);
    }
}

void rec_findings_free(rec_findings *findings)
{
    for (size_t i = 0; i < findings->group_names.count; i++)
        free(findings->groups[i].last_message);
    free(findings->groups);
    free(findings->item_groups);
    free(findings->last);
    rec_buf_free(&findings->packed);
    rec_names_free(&findings->group_names);
    *findings = (rec_findings){.wanted = findings->wanted};
}
