#include "txn/uploads.h"

#include "base/alloc.h"
#include "base/checksum.h"
#include "base/names.h"
#include "base/parallel.h"
#include "dataset/shard_name.h"
#include "json/json.h"
#include "store/path.h"

#include <stdlib.h>

#define NOTE_PREFIX "upload-"
#define BEGUN "begun-"
#define SMALL_UPLOADS_FILE "small-uploads.json"

struct rec_upload_notes {
    rec_upload_log log;
    const rec_area *area;
    const char *staging;

    pthread_mutex_t mutex;
    json_object *claims;
    rec_names claimed;
    rec_strings written; /* the names of the notes */
    bool has_tested, is_allowed, has_noted_small;
};

static void add_claims(const rec_area *area, json_object *claims, rec_names *claimed)
{
    for (size_t i = 0; i < rec_json_length(claims); i++) {
        const char *name = rec_json_as_text(json_object_array_get_idx(claims, i));
        char *path = rec_path_join(area->root, name ? name : "");
        rec_names_add(claimed, rec_view_text(path));
        free(path);
    }
}

static rec_short_text hash_of(const char *text)
{
    return rec_hex64_text(rec_hash64(rec_view_text(text), 0));
}

/* A user who may write only the data, or may not delete, gets by without notes. */
static rec_status put_note(const rec_upload_notes *notes, const char *name, const char *member,
                           json_object *value, rec_error *err)
{
    json_object *note = rec_json_object();
    rec_json_set(note, member, value);
    rec_error failure = {0};
    rec_status status =
        rec_area_write_note(notes->area, notes->staging, name, note, true, &failure);
    json_object_put(note);
    return status == REC_DENIED ? REC_OK : rec_error_copy(err, &failure);
}

static rec_status test_permission(rec_upload_notes *notes, rec_error *err)
{
    char *nothing = rec_path_join(notes->staging, "nothing");
    rec_error failure = {0};
    rec_status status = rec_store_remove(notes->area->store, nothing, &failure);
    free(nothing);
    if (status != REC_OK && status != REC_DENIED)
        return rec_error_copy(err, &failure);
    notes->has_tested = true;
    notes->is_allowed = status == REC_OK;
    return REC_OK;
}

/* Under the mutex. Sets *is_covered if the upload needs no note of its own. */
static rec_status note_once(rec_upload_notes *notes, const char *path, bool is_small,
                            bool *is_covered, rec_error *err)
{
    if (!notes->has_tested)
        REC_TRY(test_permission(notes, err));
    *is_covered = !notes->is_allowed || (is_small && rec_keys_cover(&notes->claimed, path));
    if (!*is_covered || !notes->is_allowed || notes->has_noted_small)
        return REC_OK;
    rec_strings_add(&notes->written, SMALL_UPLOADS_FILE);
    REC_TRY(put_note(notes, SMALL_UPLOADS_FILE, REC_WRITER_CLAIMS, json_object_get(notes->claims),
                     err));
    notes->has_noted_small = true;
    return REC_OK;
}

static rec_status note_upload(rec_upload_log *log, const rec_upload *upload, bool is_small,
                              rec_error *err)
{
    rec_upload_notes *notes = (rec_upload_notes *)log;
    bool is_covered = false;
    pthread_mutex_lock(&notes->mutex);
    rec_status status = note_once(notes, upload->path, is_small, &is_covered, err);
    pthread_mutex_unlock(&notes->mutex);
    if (status != REC_OK || is_covered)
        return status;
    char *name =
        rec_format(NOTE_PREFIX "%s-%s%s", hash_of(upload->path).text, upload->id ? "" : BEGUN,
                   upload->id ? hash_of(upload->id).text : rec_random_id().text);
    status = put_note(notes, name, "file", rec_json_new_path(upload->path), err);
    pthread_mutex_lock(&notes->mutex);
    rec_strings_take(&notes->written, name);
    pthread_mutex_unlock(&notes->mutex);
    return status;
}

rec_upload_notes *rec_upload_notes_new(const rec_area *area, const char *staging)
{
    rec_upload_notes *notes = rec_alloc(1, sizeof *notes);
    *notes = (rec_upload_notes){.log.note = note_upload, .area = area, .staging = staging};
    pthread_mutex_init(&notes->mutex, NULL);
    return notes;
}

void rec_upload_notes_set_claims(rec_upload_notes *notes, json_object *claims)
{
    json_object_put(notes->claims);
    rec_names_free(&notes->claimed);
    notes->claims = json_object_get(claims);
    add_claims(notes->area, claims, &notes->claimed);
}

bool rec_upload_notes_have_claims(const rec_upload_notes *notes)
{
    return notes->claims != NULL;
}

void rec_upload_notes_allow(rec_upload_notes *notes)
{
    notes->has_tested = notes->is_allowed = true;
}

rec_upload_log *rec_upload_notes_log(rec_upload_notes *notes)
{
    return &notes->log;
}

static rec_status erase_note(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    const rec_upload_notes *notes = context;
    return rec_area_remove_note(notes->area, notes->staging, notes->written.items[item], err);
}

rec_status rec_upload_notes_erase(rec_upload_notes *notes, rec_error *err)
{
    return rec_parallel_for(notes->written.count, notes->area->traits.streams, erase_note, notes,
                            err);
}

void rec_upload_notes_free(rec_upload_notes *notes)
{
    if (!notes)
        return;
    pthread_mutex_destroy(&notes->mutex);
    json_object_put(notes->claims);
    rec_names_free(&notes->claimed);
    rec_strings_free(&notes->written);
    free(notes);
}

/* What one writer's notes say. */
typedef struct {
    rec_names claimed;
    rec_listing notes;
    rec_names keys; /* of the notes: NOTE_PREFIX and the hash of a path */
    long *unnamed;  /* for each key, the uploads that were begun but whose id was never noted */
} evidence;

static rec_status read_claims(const rec_area *area, const char *staging, const char *name,
                              evidence *found, rec_error *err)
{
    json_object *note;
    REC_TRY(rec_area_read_note(area, staging, name, &note, err));
    if (!rec_json_bool(note, REC_WRITER_NOTES_UPLOADS))
        add_claims(area, rec_json_get(note, REC_WRITER_CLAIMS, json_type_array), &found->claimed);
    json_object_put(note);
    return REC_OK;
}

static rec_status read_evidence(const rec_area *area, const char *staging, evidence *found,
                                rec_error *err)
{
    REC_TRY(read_claims(area, staging, REC_WRITER_FILE, found, err));
    REC_TRY(read_claims(area, staging, SMALL_UPLOADS_FILE, found, err));
    REC_TRY(rec_store_list(area->store, staging, NOTE_PREFIX, false, &found->notes, err));
    found->unnamed = rec_alloc(found->notes.count, sizeof *found->unnamed);
    for (size_t i = 0; i < found->notes.count; i++) {
        const char *name = found->notes.entries[i].name;
        size_t size = strlen(NOTE_PREFIX) + strcspn(name + strlen(NOTE_PREFIX), "-");
        size_t key = rec_names_add(&found->keys, rec_view_of(name, size));
        found->unnamed[key] += rec_starts_with(name + size, "-" BEGUN) ? 1 : -1;
    }
    return REC_OK;
}

/* The place of its key among the notes, and whether its id is noted. */
static size_t find_notes(const evidence *found, const rec_upload *upload, bool *is_named)
{
    char *key = rec_format(NOTE_PREFIX "%s", hash_of(upload->path).text);
    char *name = rec_format("%s-%s", key, hash_of(upload->id).text);
    size_t place = rec_names_find(&found->keys, rec_view_text(key));
    *is_named = rec_listing_find(&found->notes, name) != NULL;
    free(name);
    free(key);
    return place;
}

/* One whose id was never noted is empty, so it is left if another could be taken for it. */
static void discount_strangers(evidence *found, const rec_uploads *uploads)
{
    for (size_t i = 0; i < uploads->count; i++) {
        bool is_named;
        size_t place = find_notes(found, &uploads->items[i], &is_named);
        if (place != REC_NAME_ABSENT && !is_named)
            found->unnamed[place]--;
    }
}

static bool is_own(const evidence *found, const rec_upload *upload)
{
    bool is_named;
    size_t place = find_notes(found, upload, &is_named);
    return place == REC_NAME_ABSENT ? rec_keys_cover(&found->claimed, upload->path)
                                    : is_named || found->unnamed[place] >= 0;
}

rec_status rec_uploads_mark_own(const rec_area *area, const char *staging,
                                const rec_uploads *uploads, bool *own, rec_error *err)
{
    char *inside = rec_path_join(staging, "");
    evidence found = {0};
    rec_status status = uploads->count > 0 ? read_evidence(area, staging, &found, err) : REC_OK;
    if (status == REC_OK)
        discount_strangers(&found, uploads);
    for (size_t i = 0; status == REC_OK && i < uploads->count; i++)
        own[i] |=
            rec_starts_with(uploads->items[i].path, inside) || is_own(&found, &uploads->items[i]);
    free(found.unnamed);
    rec_names_free(&found.keys);
    rec_listing_free(&found.notes);
    rec_names_free(&found.claimed);
    free(inside);
    return status;
}

typedef struct {
    rec_store *store;
    rec_uploads uploads;
    bool *own;
} upload_sweep;

static rec_status abort_if_own(void *context, size_t item, unsigned worker, rec_error *err)
{
    (void)worker;
    const upload_sweep *sweep = context;
    return sweep->own[item] ? rec_store_abort_upload(sweep->store, &sweep->uploads.items[item], err)
                            : REC_OK;
}

rec_status rec_uploads_abort_own(const rec_area *area, const char *directory, const char *staging,
                                 rec_error *err)
{
    upload_sweep sweep = {.store = area->store};
    char *prefix = rec_path_join(directory, "");
    rec_status status = rec_store_list_uploads(area->store, prefix, &sweep.uploads, err);
    sweep.own = rec_alloc(sweep.uploads.count, sizeof *sweep.own);
    if (status == REC_OK)
        status = rec_uploads_mark_own(area, staging, &sweep.uploads, sweep.own, err);
    if (status == REC_OK)
        status =
            rec_parallel_for(sweep.uploads.count, area->traits.streams, abort_if_own, &sweep, err);
    free(sweep.own);
    rec_uploads_free(&sweep.uploads);
    free(prefix);
    return status;
}
