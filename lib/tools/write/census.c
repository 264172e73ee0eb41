#include "tools/write/census.h"

#include "base/checksum.h"
#include "ingest/archive/members.h"
#include "store/path.h"
#include "stream/split_names.h"

#include <pthread.h>
#include <stdlib.h>

/* In whatever order pairs come, the partner of one of the first files comes too. */
#define REMEMBERED_STEMS 1024
#define OTHER_LEVELS "`last` is the folder that directly holds a file, and 0 gives no label"
#define ANY_LEVEL                                                                                  \
    "say which folder of a path is the class with --label-level N, from 1; " OTHER_LEVELS

typedef enum {
    OTHER_FILE,
    MEDIUM,
    CAPTION,
} file_role;

struct rec_census {
    const rec_write_settings *settings;
    rec_class_summary *result;
    bool doubts_classes, doubts_pairs;
    char *first; /* path with a class */
    rec_class_summary summary;
    bool plain_class; /* some class is not named like a split */
    rec_buf previous;
    uint64_t stems[4 * REMEMBERED_STEMS]; /* an open hash table; the role is in the hash */
    size_t stem_count;
};

static bool doubts_classes(const rec_write_settings *settings)
{
    /* A wrong folder cannot pass for one of the classes that the user has listed. */
    const rec_feature_spec *spec = rec_schema_find(&settings->schema, rec_view_text(REC_LABEL_KEY));
    return settings->rows.label_level == REC_LEVEL_UNSAID && (!spec || spec->labels.count == 0);
}

rec_census *rec_census_new(const rec_write_settings *settings, size_t piece)
{
    rec_census *self = rec_alloc(1, sizeof *self);
    self->settings = settings;
    self->result = &settings->inputs.items[piece].classes;
    self->doubts_classes = doubts_classes(settings);
    self->doubts_pairs =
        !settings->options->from && !rec_schema_find(&settings->schema, rec_view_text("data"));
    return self;
}

void rec_census_free(rec_census *self)
{
    if (!self)
        return;
    free(self->first);
    rec_buf_free(&self->previous);
    free(self);
}

static file_role role_of(const char *path)
{
    static const char *const captions[] = {"txt",  "text", "caption", "transcript",
                                           "json", "cls",  NULL};
    rec_view name = rec_view_text(path);
    return rec_is_media_name(name)             ? MEDIUM
           : rec_has_extension(name, captions) ? CAPTION
                                               : OTHER_FILE;
}

bool rec_are_captioned_images(rec_strings *names)
{
    static const char *const captions[] = {"txt", "caption", NULL};
    size_t images = 0, texts = 0;
    for (size_t i = 0; i < names->count; i++) {
        rec_view name = rec_view_text(names->items[i]);
        if (strchr(names->items[i], '/'))
            return false;
        images += rec_is_image_name(name);
        texts += rec_has_extension(name, captions);
    }
    if (images == 0 || images != texts || images + texts != names->count)
        return false;
    rec_sort_by_sample(names, REC_FORMAT_PAIRS);
    for (size_t i = 0; i < names->count; i += 2)
        if (!rec_in_one_sample(names->items[i], names->items[i + 1], REC_FORMAT_PAIRS) ||
            role_of(names->items[i]) == role_of(names->items[i + 1])) {
            rec_sort_by_sample(names, 0);
            return false;
        }
    return true;
}

static uint64_t *find_stem(rec_census *self, uint64_t hash)
{
    size_t at = (hash >> 8) % REC_COUNT(self->stems);
    while (self->stems[at] != 0 && self->stems[at] != hash)
        at = (at + 1) % REC_COUNT(self->stems);
    return &self->stems[at];
}

static rec_status refuse_pair(rec_census *self, const char *path, rec_error *err)
{
    file_role role = role_of(path), partner = role == MEDIUM ? CAPTION : MEDIUM;
    size_t size = rec_sample_key_size(path, REC_FORMAT_PAIRS);
    if (role == OTHER_FILE || size == 0)
        return REC_OK;
    /* Partners may lie apart, as images/1.jpg and captions/1.txt do. */
    const char *base = rec_path_base(path);
    size -= (size_t)(base - path);
    uint64_t hash = rec_hash64(rec_view_of(base, size), 0) << 2;
    const char *previous = rec_buf_text(&self->previous);
    if (*find_stem(self, hash | partner) != 0 ||
        (role_of(previous) == partner && rec_in_one_sample(path, previous, REC_FORMAT_PAIRS))) {
        rec_error_set(
            err, REC_BAD_DATA,
            "cannot tell whether \"%s\" is a record of its own, or belongs with the other "
            "file named \"%.*s\"",
            path, (int)size, base);
        return rec_hint(err, "for a record from each pair that lies side by side, pass --from "
                             "pairs or --from webdataset; "
                             "for one from each file, --from files; or take only some files, as "
                             "with --match '*.jpg'");
    }
    if (self->stem_count++ < REMEMBERED_STEMS)
        *find_stem(self, hash | role) = hash | role;
    self->previous.size = 0;
    rec_buf_add_text(&self->previous, path);
    return REC_OK;
}

/* Folders named like splits are no parents: train/cat and test/cat are one class. */
static rec_class_summary summarise(const char *path, rec_view class)
{
    rec_class_summary summary = {.depth = 1, .class_hash = rec_hash64(class, 0)};
    for (const char *part = path; part < (const char *)class.data; part = strchr(part, '/') + 1) {
        rec_view folder = rec_view_of(part, strcspn(part, "/"));
        summary.depth += folder.size > 0;
        if (folder.size > 0 && !rec_split_word(folder, true))
            summary.parent_hash = rec_hash64(folder, summary.parent_hash);
    }
    return summary;
}

/* As are train2017, test1 and test_images. */
static bool is_named_like_split(rec_view folder)
{
    char *name = rec_strndup((const char *)folder.data, folder.size);
    bool found = rec_split_word(folder, true) || rec_split_of_path(name);
    free(name);
    return found;
}

static rec_status hint_at_levels(const char *path, rec_error *err)
{
    rec_buf levels = {0};
    rec_view folder;
    for (int level = 1; level <= 4 && (folder = rec_class_folder(rec_view_text(path), level)).data;
         level++)
        rec_buf_printf(&levels, "--label-level %d for \"%s\", ", level, rec_excerpt(folder).text);
    rec_hint(err, "say which folder is the class: %swhere " OTHER_LEVELS, rec_buf_text(&levels));
    rec_buf_free(&levels);
    return REC_BAD_DATA;
}

static size_t count_folders(const char *path)
{
    size_t count = 0;
    for (; *path; path++)
        count += *path == '/';
    return count;
}

static rec_status note_class(rec_census *self, const char *path, rec_view class, rec_error *err)
{
    rec_class_summary summary = summarise(path, class);
    if (!self->plain_class) {
        summary.split_named = is_named_like_split(class);
        self->plain_class = !summary.split_named;
    }
    if (!self->first) {
        self->first = rec_strdup(path);
        self->summary = summary;
    }
    self->summary.many |= summary.class_hash != self->summary.class_hash;
    size_t folders = count_folders(path), first_folders = count_folders(self->first);
    if (summary.parent_hash == self->summary.parent_hash && folders == first_folders)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA,
                  "cannot tell which folders are the classes of \"%s\" and \"%s\"", self->first,
                  path);
    return hint_at_levels(folders > first_folders ? path : self->first, err);
}

static rec_status finish(rec_census *self, rec_error *err)
{
    if (self->summary.many && !self->plain_class) {
        rec_error_set(err, REC_BAD_DATA,
                      "cannot tell whether the folder of \"%s\" is a class or a split",
                      self->first);
        return hint_at_levels(self->first, err);
    }
    /* Several threads may read one archive, and all find the same. */
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&lock);
    *self->result = self->summary;
    pthread_mutex_unlock(&lock);
    return REC_OK;
}

rec_status rec_census_add(rec_census *self, const char *path, rec_error *err)
{
    if (!path)
        return finish(self, err);
    if (self->doubts_pairs)
        REC_TRY(refuse_pair(self, path, err));
    rec_view class = rec_class_folder(rec_view_text(path), self->settings->rows.label_level);
    return class.data && self->doubts_classes ? note_class(self, path, class, err) : REC_OK;
}

rec_status rec_census_take_folders(const rec_write_settings *settings, rec_error *err)
{
    for (size_t i = 0; i < settings->inputs.count; i++) {
        const rec_source_input *input = &settings->inputs.items[i];
        const rec_strings *paths = &input->members;
        if (input->info.kind != REC_DIRECTORY || input->format != &rec_files_format)
            continue;
        rec_census *census = rec_census_new(settings, i);
        rec_status status = REC_OK;
        for (size_t j = 0; j <= paths->count && status == REC_OK; j++)
            status = rec_census_add(census, j < paths->count ? paths->items[j] : NULL, err);
        rec_census_free(census);
        if (status != REC_OK)
            return rec_error_prefix(err, "%s", settings->inputs.names.items[i]);
    }
    return REC_OK;
}

void rec_class_summary_store(const rec_class_summary *summary, json_object *survey)
{
    if (summary->depth == 0)
        return;
    json_object *json = rec_json_set(survey, "folders", rec_json_object());
    rec_json_set_count(json, "depth", summary->depth);
    rec_json_set_count(json, "parent", summary->parent_hash);
    rec_json_set_count(json, "class", summary->class_hash);
    rec_json_set_bool(json, "many", summary->many);
    rec_json_set_bool(json, "split_named", summary->split_named);
}

void rec_class_summary_load(json_object *survey, rec_class_summary *summary)
{
    json_object *json = rec_json_get(survey, "folders", json_type_object);
    if (!json)
        return;
    rec_json_count(json, "depth", &summary->depth);
    rec_json_count(json, "parent", &summary->parent_hash);
    rec_json_count(json, "class", &summary->class_hash);
    summary->many = rec_json_bool(json, "many");
    summary->split_named = rec_json_bool(json, "split_named");
}

/*
 * An input with several class folders shows where its classes are. One with a single folder does
 * not: that may be "test" beside the classes of train.zip, or the "images" of cat.zip.
 */
static bool fits(const rec_class_summary *single, const rec_class_summary *model)
{
    if (model->many)
        return single->depth >= model->depth && !single->split_named &&
               (single->parent_hash != 0 || model->parent_hash == 0);
    return single->parent_hash == model->parent_hash &&
           !(single->split_named && model->split_named);
}

/* The only class of a run may be the "images" of cat/images/1.jpg, or a split. */
static rec_status doubt_only_class(const rec_source_inputs *inputs, size_t at, rec_error *err)
{
    const rec_class_summary *only = &inputs->items[at].classes;
    for (size_t i = 0; i < inputs->count; i++) {
        const rec_class_summary *it = &inputs->items[i].classes;
        if (it->depth > 0 && (it->many || it->class_hash != only->class_hash))
            return REC_OK;
    }
    if (!only->split_named && only->parent_hash == 0)
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "the files of \"%s\" all lie in one folder, which %s",
                  inputs->names.items[at],
                  only->split_named ? "is named like a split"
                                    : "lies in another that may be their class");
    return rec_hint(err, ANY_LEVEL);
}

rec_status rec_refuse_unlike_classes(const rec_write_settings *settings, rec_error *err)
{
    const rec_source_inputs *inputs = &settings->inputs;
    const rec_class_summary *model = NULL;
    size_t model_at = 0;
    for (size_t i = 0; i < inputs->count; i++) {
        const rec_class_summary *it = &inputs->items[i].classes;
        if (it->depth > 0 && (!model || (it->many && !model->many))) {
            model = it;
            model_at = i;
        }
    }
    for (size_t i = 0; i < inputs->count && model; i++) {
        const rec_class_summary *it = &inputs->items[i].classes;
        if (it->depth == 0 || it->many || it == model || fits(it, model))
            continue;
        rec_error_set(err, REC_BAD_DATA,
                      "the files of \"%s\" all lie in one folder, which beside those of \"%s\" may "
                      "be no class",
                      inputs->names.items[i], inputs->names.items[model_at]);
        return rec_hint(err, ANY_LEVEL);
    }
    return model ? doubt_only_class(inputs, model_at, err) : REC_OK;
}
