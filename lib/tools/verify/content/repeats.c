/*
 * Two sorts find the repeats. Say that records 0 to 4 hold b, a, b, a, c. Sorted by identity and
 * place they are a1, a3, b0, b2, c4, so 3 repeats 1, and 2 repeats 0. Those two are then sorted by
 * their own places, which is the order of the report.
 *
 * A record that holds files is compared without their names. One photo with two captions is a leak
 * if the two lie on different sides, but is no duplicate. So such a record is noted twice: by its
 * files for --disjoint, and by all but its names for --unique.
 */
#include "tools/verify/content/repeats.h"

#include "base/alloc.h"
#include "base/budget.h"
#include "base/cancel.h"
#include "sort/sorter.h"
#include "stream/file_keys.h"
#include "stream/identity.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#define PENDING_COUNT 512
#define USUALLY_LISTED 100
#define LEAST_SORTER_BYTES (512 * REC_KIB)

/* In the top bits of a location's index: what was compared, and what a match may then be. */
#define BY_FILES (UINT64_C(1) << 63)
#define WITHOUT_NAMES (UINT64_C(1) << 62)
#define NO_DUPLICATE (UINT64_C(1) << 61)
#define NO_LEAK (UINT64_C(1) << 60)
#define INDEX_BITS (NO_LEAK - 1)

/* Members are in the order by which the sorter goes. */
typedef struct {
    uint64_t group_and_file; /* 32 bits each; the group is a side, or a kind of repeat */
    uint64_t offset, index;
} location;

typedef struct {
    rec_identity identity;
    location at;
} occurrence;

typedef struct {
    location again, first;
} repeat;

typedef struct {
    rec_identifier *identifier;
    rec_buf roles;
    size_t count;
    occurrence pending[PENDING_COUNT];
} worker_state;

/* Duplicates, or leaks. */
typedef struct {
    uint64_t total, *by_file;
    uint64_t sorted;
    location latest, cutoff; /* see note_repeat */
} repeat_kind;

struct rec_repeats {
    rec_repeats_options options;
    rec_store *store;
    rec_strings keys;
    rec_lineage lineage; /* of all the datasets, so that equal records are treated alike */
    const rec_input **files;
    size_t file_count;
    rec_sorter *occurrences, *repeats;
    worker_state *workers;
    unsigned worker_count;
    rec_charge charge;
    repeat_kind kinds[2];
};

/* A backslash keeps a comma in a key's name. */
static rec_status parse_keys(const char *text, rec_strings *keys, rec_error *err)
{
    rec_buf key = {0};
    for (const char *at = text; *text; at++) {
        if (*at && *at != ',') {
            at += at[0] == '\\' && at[1] == ',';
            rec_buf_add_byte(&key, (uint8_t)*at);
            continue;
        }
        if (key.size == 0)
            return rec_fail(err, REC_USAGE, "the list of keys \"%s\" has an empty one", text);
        rec_strings_take(keys, rec_buf_take_text(&key));
        if (!*at)
            break;
    }
    return REC_OK;
}

static rec_sorter *new_sorter(rec_repeats *self, size_t item_bytes)
{
    return rec_sorter_new(
        &(rec_sorter_options){item_bytes, LEAST_SORTER_BYTES, self->options.temp, self->store});
}

rec_status rec_repeats_new(rec_store *store, const rec_datasets *datasets,
                           const rec_repeats_options *options, unsigned workers,
                           rec_repeats **repeats, rec_error *err)
{
    rec_repeats *self = *repeats = rec_alloc(1, sizeof *self);
    self->store = store;
    self->options = *options;
    self->options.wanted_findings = REC_MAX(options->wanted_findings, USUALLY_LISTED);
    for (size_t d = 0; d < datasets->count; d++) {
        for (size_t f = 0; f < datasets->items[d].count; f++)
            *REC_APPEND(self->files, self->file_count) = &datasets->items[d].files[f];
    }
    for (size_t i = 0; i < REC_COUNT(self->kinds); i++)
        self->kinds[i] = (repeat_kind){.by_file = rec_alloc(self->file_count, sizeof(uint64_t)),
                                       .cutoff.group_and_file = UINT64_MAX};
    rec_charge_buffer(&self->charge, workers * sizeof *self->workers);
    self->workers = rec_alloc(workers, sizeof *self->workers);
    for (; self->worker_count < workers; self->worker_count++)
        self->workers[self->worker_count].identifier = rec_identifier_new();
    rec_lineage_of_datasets(datasets, &self->lineage);
    self->occurrences = new_sorter(self, sizeof(occurrence));
    return parse_keys(options->key, &self->keys, err);
}

static rec_status flush(rec_repeats *self, worker_state *worker, rec_error *err)
{
    size_t count = worker->count;
    worker->count = 0;
    return rec_sorter_add(self->occurrences, worker->pending, count, err);
}

static void note(worker_state *worker, rec_identity identity, location at, uint64_t flags)
{
    at.index |= flags;
    worker->pending[worker->count++] = (occurrence){identity, at};
}

/* Returns false, having noted nothing, if the record holds no files. */
static bool note_files(const rec_repeats *self, worker_state *worker, const rec_record *record,
                       rec_example *example, location at)
{
    if (self->keys.count > 0 || !example || !rec_may_hold_files(&self->lineage, record->payload) ||
        example->skipped_fields || rec_find_key_roles(&self->lineage, example, &worker->roles) == 0)
        return false;
    rec_view roles = rec_buf_view(&worker->roles);
    bool has_more = example->lists.count > 0 || memchr(roles.data, REC_ROLE_OTHER, roles.size);
    bool has_names = memchr(roles.data, REC_ROLE_NAME, roles.size);
    if (!has_more || self->options.sides)
        note(worker, rec_identify_files(worker->identifier, example, roles), at,
             BY_FILES | (has_more ? NO_DUPLICATE : 0));
    if (has_more && self->options.unique)
        note(worker, rec_identify_unnamed(worker->identifier, example, roles), at,
             NO_LEAK | (has_names ? WITHOUT_NAMES : 0));
    return true;
}

rec_status rec_repeats_add(rec_repeats *self, unsigned worker, size_t file,
                           const rec_record *record, rec_example *example, const char **lacked,
                           rec_error *err)
{
    worker_state *state = &self->workers[worker];
    uint64_t side = self->options.sides ? self->options.sides->of_file[file] : 0;
    location at = {side << 32 | file, record->place.offset, record->place.index};
    rec_identity identity;
    *lacked = NULL;
    if (!note_files(self, state, record, example, at)) {
        *lacked = rec_identify(state->identifier, record->payload, example, &self->keys, &identity);
        if (!*lacked)
            note(state, identity, at, 0);
    }
    return state->count + 2 > PENDING_COUNT ? flush(self, state, err) : REC_OK;
}

static uint32_t file_of(const location *at)
{
    return (uint32_t)at->group_and_file;
}

static bool is_after(const location *a, const location *b)
{
    return a->group_and_file != b->group_and_file ? a->group_and_file > b->group_and_file
                                                  : a->offset > b->offset;
}

/*
 * Counts a repeat, and sorts it if it may be listed. If 100 are wanted, none that lies after the
 * latest of any 100 can be. So of 100 million repeats, only about 100,000 are sorted.
 */
static rec_status note_repeat(rec_repeats *self, bool is_leak, repeat found, rec_error *err)
{
    repeat_kind *kind = &self->kinds[is_leak];
    found.again.group_and_file = (uint64_t)is_leak << 32 | file_of(&found.again);
    kind->by_file[file_of(&found.again)]++;
    kind->total++;
    if (is_after(&found.again, &kind->cutoff))
        return REC_OK;
    if (is_after(&found.again, &kind->latest))
        kind->latest = found.again;
    if (++kind->sorted % self->options.wanted_findings == 0) {
        kind->cutoff = kind->latest;
        kind->latest = (location){0};
    }
    return rec_sorter_add(self->repeats, &found, 1, err);
}

static rec_status find_repeats(rec_repeats *self, rec_error *err)
{
    occurrence first = {0};
    for (bool any = false;; any = true) {
        const void *item;
        REC_TRY(rec_sorter_next(self->occurrences, &item, err));
        const occurrence *next = item;
        if (!next)
            return rec_cancel_check(err);
        bool is_leak = next->at.group_and_file >> 32 != first.at.group_and_file >> 32;
        uint64_t flags = next->at.index | first.at.index;
        if (!any || memcmp(&next->identity, &first.identity, sizeof first.identity) != 0)
            first = *next;
        else if (is_leak ? !(flags & NO_LEAK) : self->options.unique && !(flags & NO_DUPLICATE))
            REC_TRY(note_repeat(self, is_leak, (repeat){next->at, first.at}, err));
    }
}

static void describe_repeat(const rec_repeats *self, const repeat *found, rec_finding_id id,
                            rec_finding *finding)
{
    const location *again = &found->again, *first = &found->first;
    const rec_sides *sides = self->options.sides;
    rec_buf text = {0};
    if (self->keys.count > 0)
        rec_buf_printf(&text, "it has the same \"%s\" as", self->options.key);
    else if (again->index & BY_FILES)
        rec_buf_add_text(&text, "it holds the same file as");
    else
        rec_buf_add_text(&text,
                         again->index & WITHOUT_NAMES ? "names aside, it equals" : "it equals");
    rec_buf_printf(&text, " record %" PRIu64 " at byte %" PRIu64 " of \"%s\"",
                   first->index & INDEX_BITS, first->offset, self->files[file_of(first)]->path);
    if (id == REC_FINDING_LEAK)
        rec_buf_printf(&text, ", so it is in both %s and %s",
                       rec_names_text(&sides->names, sides->of_file[file_of(first)]),
                       rec_names_text(&sides->names, sides->of_file[file_of(again)]));
    rec_finding_init(finding, id, self->files[file_of(again)]->path, "%s", rec_buf_text(&text));
    rec_finding_set_key(finding, rec_view_text(self->options.key));
    finding->record = again->index & INDEX_BITS;
    finding->offset = again->offset;
    rec_buf_free(&text);
}

static void describe_rest(const rec_repeats *self, size_t file, rec_finding_id id, uint64_t count,
                          uint64_t total, rec_finding *finding)
{
    rec_finding_init(finding, id, self->files[file]->path,
                     "%" PRIu64 " more in this file %s not listed, of %" PRIu64 " in all", count,
                     count == 1 ? "is" : "are", total);
    rec_finding_set_key(finding, rec_view_text(self->options.key));
    rec_finding_hint(finding, REC_HINT_LIST_ALL);
    finding->count = count;
}

/* Takes all of one kind from the sorter. */
static rec_status emit_kind(rec_repeats *self, rec_finding_id id, rec_file_emit_fn *emit,
                            void *context, rec_error *err)
{
    const repeat_kind *kind = &self->kinds[id == REC_FINDING_LEAK];
    uint64_t taken = 0;
    const void *item;
    rec_finding finding;
    for (size_t file = 0; file < self->file_count; file++) {
        uint64_t rest = kind->by_file[file];
        for (; rest > 0 && taken < self->options.wanted_findings; taken++, rest--) {
            REC_TRY(rec_sorter_next(self->repeats, &item, err));
            assert(item && file_of(&((const repeat *)item)->again) == file);
            describe_repeat(self, item, id, &finding);
            emit(context, file, &finding);
            REC_TRY(rec_cancel_check(err));
        }
        if (rest > 0) {
            describe_rest(self, file, id, rest, kind->total, &finding);
            emit(context, file, &finding);
        }
    }
    for (; taken < kind->sorted; taken++)
        REC_TRY(rec_sorter_next(self->repeats, &item, err));
    return REC_OK;
}

rec_status rec_repeats_finish(rec_repeats *self, rec_file_emit_fn *emit, void *context,
                              rec_error *err)
{
    for (unsigned i = 0; i < self->worker_count; i++)
        REC_TRY(flush(self, &self->workers[i], err));
    self->repeats = new_sorter(self, sizeof(repeat));
    REC_TRY(find_repeats(self, err));
    rec_sorter_free(self->occurrences); /* the next key can use its memory and disk */
    self->occurrences = NULL;
    REC_TRY(emit_kind(self, REC_FINDING_DUPLICATE, emit, context, err));
    return emit_kind(self, REC_FINDING_LEAK, emit, context, err);
}

void rec_repeats_free(rec_repeats *self)
{
    if (!self)
        return;
    for (unsigned i = 0; i < self->worker_count; i++) {
        rec_identifier_free(self->workers[i].identifier);
        rec_buf_free(&self->workers[i].roles);
    }
    rec_lineage_free(&self->lineage);
    rec_sorter_free(self->occurrences);
    rec_sorter_free(self->repeats);
    rec_charge_free(&self->charge);
    rec_strings_free(&self->keys);
    free(self->kinds[0].by_file);
    free(self->kinds[1].by_file);
    free(self->workers);
    free(self->files);
    free(self);
}
