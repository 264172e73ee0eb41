#include "tools/verify/findings.h"

#include "base/alloc.h"
#include "base/names.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LISTED_PER_GROUP 10
/* Past this many groups, keys no longer make new ones. */
#define MOST_GROUPS 64

/* A group's name is these bytes, then its key. */
enum {
    NAME_ID,
    NAME_WARNING,
    NAME_VARIETY,
    NAME_KEY
};

typedef struct {
    uint64_t total;
    uint64_t passed_on; /* of a file's, those listed; of a chunk's, those counted for the file */
    char *last_message;
} group;

struct rec_findings {
    uint64_t most_listed;
    rec_names group_names;
    group *groups;
    /* Of a file. */
    rec_emit_fn *emit;
    void *context;
    /* Of a chunk. */
    rec_findings *file;
    const rec_chunk *chunk;
    rec_buf packed;    /* all but the last, without the unused room in their texts */
    rec_finding *last; /* which the caller may still be filling; or NULL */
    size_t last_group;
};

rec_findings *rec_findings_of_file(uint64_t wanted, rec_emit_fn *emit, void *context)
{
    rec_findings *self = rec_alloc(1, sizeof *self);
    *self = (rec_findings){REC_MAX(wanted, LISTED_PER_GROUP), .emit = emit, .context = context};
    return self;
}

rec_findings *rec_findings_of_chunk(rec_findings *file, const rec_chunk *chunk)
{
    rec_findings *self = rec_alloc(1, sizeof *self);
    *self = (rec_findings){file->most_listed, .file = file, .chunk = chunk};
    return self;
}

static size_t find_group(rec_findings *findings, rec_view name)
{
    size_t known = findings->group_names.count;
    size_t number = rec_names_find(&findings->group_names, name);
    if (number != REC_NAME_ABSENT)
        return number;
    if (known >= MOST_GROUPS)
        name.size = NAME_KEY;
    number = rec_names_add(&findings->group_names, name);
    if (number == known)
        findings->groups = rec_grow(findings->groups, known, sizeof *findings->groups);
    return number;
}

#define TEXT_BYTES(name) sizeof(((rec_finding *)0)->name)
_Static_assert(sizeof(rec_finding) == offsetof(rec_finding, file) + TEXT_BYTES(file) +
                                          TEXT_BYTES(key) + TEXT_BYTES(message) + TEXT_BYTES(hint),
               "pack_last copies what precedes `file`, and then these four");

/* A finding takes 4 KiB, and with --max-findings a batch may have several for each record. */
static void pack_last(rec_findings *self)
{
    const rec_finding *finding = self->last;
    if (!finding)
        return;
    const char *const texts[] = {finding->file, finding->key, finding->message, finding->hint};
    rec_buf_add(&self->packed, &self->last_group, sizeof self->last_group);
    rec_buf_add(&self->packed, finding, offsetof(rec_finding, file));
    for (size_t i = 0; i < REC_COUNT(texts); i++)
        rec_buf_add(&self->packed, texts[i], strlen(texts[i]) + 1);
    free(self->last);
    self->last = NULL;
}

/* Returns where the next one starts. */
static const uint8_t *unpack(const uint8_t *at, size_t *number, rec_finding *finding)
{
    char *const texts[] = {finding->file, finding->key, finding->message, finding->hint};
    memcpy(number, at, sizeof *number);
    memcpy(finding, at + sizeof *number, offsetof(rec_finding, file));
    at += sizeof *number + offsetof(rec_finding, file);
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
    pack_last(findings);
    if (findings->packed.size > findings->chunk->result_bytes) {
        /* If the wait fails, so has the walk, and the findings are not wanted. */
        if (rec_walk_await(findings->chunk, &(rec_error){0}) == REC_OK)
            rec_findings_pass_on(findings);
        findings->packed.size = 0;
    }
    findings->last_group = find_group(findings, rec_view_of(name, size));
    if (++findings->groups[findings->last_group].total <= findings->most_listed)
        findings->last = rec_realloc(NULL, 1, sizeof *findings->last);
    return findings->last;
}

void rec_findings_pass_on(rec_findings *chunk)
{
    rec_findings *file = chunk->file;
    pack_last(chunk);
    for (size_t i = 0; i < chunk->group_names.count; i++) {
        size_t number = find_group(file, chunk->group_names.items[i]);
        file->groups[number].total += chunk->groups[i].total - chunk->groups[i].passed_on;
        chunk->groups[i].passed_on = chunk->groups[i].total;
    }
    for (size_t at = 0, number; at < chunk->packed.size;) {
        rec_finding finding;
        at = (size_t)(unpack(chunk->packed.data + at, &number, &finding) - chunk->packed.data);
        number = find_group(file, chunk->group_names.items[number]);
        group *its = &file->groups[number];
        if (its->passed_on == file->most_listed)
            continue;
        file->emit(file->context, &finding);
        if (++its->passed_on == file->most_listed)
            its->last_message = rec_strdup(finding.message);
    }
}

void rec_findings_sum_up(const rec_findings *file, const char *path)
{
    for (size_t i = 0; i < file->group_names.count; i++) {
        const group *its = &file->groups[i];
        const uint8_t *name = file->group_names.items[i].data;
        if (its->total == its->passed_on)
            continue;
        rec_finding finding;
        rec_finding_init(&finding, (rec_finding_id)name[NAME_ID], path,
                         "%" PRIu64 " more, of %" PRIu64 " in this file, like: %s",
                         its->total - its->passed_on, its->total,
                         its->last_message ? its->last_message : "those above");
        finding.warning = name[NAME_WARNING];
        finding.count = its->total - its->passed_on;
        rec_finding_hint(&finding, REC_HINT_LIST_ALL);
        snprintf(finding.key, sizeof finding.key, "%s", (const char *)name + NAME_KEY);
        file->emit(file->context, &finding);
    }
}

void rec_findings_free(rec_findings *findings)
{
    if (!findings)
        return;
    for (size_t i = 0; i < findings->group_names.count; i++)
        free(findings->groups[i].last_message);
    free(findings->groups);
    free(findings->last);
    rec_buf_free(&findings->packed);
    rec_names_free(&findings->group_names);
    free(findings);
}
