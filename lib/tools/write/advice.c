#include "tools/write/advice.h"

#include "example/near_miss.h"
#include "ingest/archive/members.h"
#include "tools/write/census.h"

#include <stdlib.h>

#define ONLY_IMAGES "--match '*.jpg' --match '*.jpeg' --match '*.png'"

static const rec_evidence *evidence_of(const rec_profile *profile, const char *key)
{
    size_t index = rec_names_find(&profile->names, rec_view_text(key));
    return index == REC_NAME_ABSENT || profile->evidence[index].rows == 0
               ? NULL
               : &profile->evidence[index];
}

static bool reads_only(const rec_write_settings *self, const rec_source_format *format)
{
    for (size_t i = 0; i < self->inputs.count; i++)
        if (self->inputs.items[i].format != format)
            return false;
    return true;
}

/* The file in which a key first appeared. */
static char *first_file_of(const rec_write_settings *self, const rec_evidence *evidence)
{
    const rec_first_value *first = &evidence->firsts[0];
    const rec_strings *members = &self->inputs.items[first->place.piece].members;
    const char *input = self->inputs.names.items[first->place.piece];
    if (first->place.line - 1 < members->count)
        return rec_format("\"%s\" in \"%s\"", members->items[first->place.line - 1], input);
    return rec_format("file number %ju of \"%s\"", (uintmax_t)first->place.line, input);
}

static char *describe_stray_file(const rec_write_settings *self, const rec_profile *seen)
{
    const rec_evidence *images = evidence_of(seen, "image"), *others = evidence_of(seen, "data");
    if (!reads_only(self, &rec_files_format) || !images || !others || others->first_count == 0)
        return NULL;
    char *file = first_file_of(self, others);
    char *text =
        rec_format("%s lies among images, but is not named as a JPEG, PNG, GIF or BMP", file);
    free(file);
    return text;
}

static rec_status refuse_tables_as_files(const rec_write_settings *self, const rec_profile *seen,
                                         rec_error *err)
{
    const rec_evidence *paths = evidence_of(seen, "path");
    if (self->options->from || !reads_only(self, &rec_files_format) || evidence_of(seen, "image") ||
        rec_schema_find(&self->schema, rec_view_text("data")) || !paths || paths->first_count == 0)
        return REC_OK;
    const rec_strings *members = &self->inputs.items[0].members;
    const char *first = members->count > 0 ? members->items[0] : paths->firsts[0].text.text;
    const rec_source_format *format = rec_format_of_name(first);
    if (!format || !(format->traits & REC_FORMAT_TEXT))
        return REC_OK;
    rec_error_set(
        err, REC_USAGE,
        "cannot tell whether files such as \"%s\" in \"%s\" hold rows, or are each one record",
        first, self->inputs.names.items[0]);
    return rec_hint(err,
                    "for rows, %spass --from %s; for a record from each file, pass --from files",
                    members->count > 0 ? "" : "unpack the archive and ", format->name);
}

/* The key that the user probably meant, if no row has the one that was declared. */
static rec_near_miss find_meant_key(const rec_write_settings *self, const rec_profile *seen,
                                    size_t declared, bool *unused)
{
    const rec_names *names = &seen->names;
    rec_near_miss search = {.wanted = self->schema.keys.items[declared]};
    bool implied = self->implied_label && declared + 1 == self->schema.keys.count;
    *unused = !implied && !self->schema.features[declared].optional &&
              !self->schema.features[declared].from_model &&
              !evidence_of(seen, (const char *)search.wanted.data);
    for (size_t i = 0; i < names->count && *unused; i++) {
        rec_view key = rec_name_key(names->items[i]);
        *unused = seen->evidence[i].rows == 0 || !rec_view_equal(key, search.wanted);
        if (!rec_schema_find(&self->schema, key))
            rec_near_miss_offer(&search, key);
    }
    return search;
}

static rec_status refuse_misspelt_types(const rec_write_settings *self, const rec_profile *seen,
                                        rec_error *err)
{
    /* A schema's keys are checked row by row. */
    for (size_t i = self->schema_key_count; i < self->schema.keys.count; i++) {
        bool unused;
        rec_near_miss search = find_meant_key(self, seen, i, &unused);
        const char *key = (const char *)search.wanted.data;
        if (!unused || (!search.found && !strchr(key, '=')))
            continue;
        rec_error_set(err, REC_USAGE, "a type is given for \"%s\", but no row has that key", key);
        rec_near_miss_hint(&search, err);
        return rec_hint(err, "repeat the option for each key, as in --type a=text --type b=float");
    }
    return REC_OK;
}

static rec_status refuse_idle_level(const rec_write_settings *self, const rec_profile *seen,
                                    rec_error *err)
{
    int level = self->rows.label_level;
    if (level <= 0 || seen->rows == 0 || evidence_of(seen, REC_LABEL_KEY))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "no file lies in %d folder%s, as --label-level needs", level,
                  rec_plural((uint64_t)level));
    return rec_hint(err, "folders are counted from 1, below the input");
}

rec_status rec_refuse_mistakes(const rec_write_settings *self, const rec_profile *seen,
                               rec_error *err)
{
    char *stray = self->options->tfds ? describe_stray_file(self, seen) : NULL;
    if (stray) {
        rec_error_set(err, REC_BAD_DATA, "%s", stray);
        free(stray);
        return rec_hint(err, "remove it, or take only images with " ONLY_IMAGES
                             ", or store all files alike with --type data=file");
    }
    REC_TRY(refuse_idle_level(self, seen, err));
    REC_TRY(rec_refuse_unlike_classes(self, err));
    REC_TRY(refuse_tables_as_files(self, seen, err));
    return refuse_misspelt_types(self, seen, err);
}

#define warn(self, ...) rec_log((self)->context->observer, REC_LOG_WARNING, __VA_ARGS__)

static void warn_of_files(const rec_write_settings *self, const rec_profile *seen)
{
    char *stray = describe_stray_file(self, seen);
    if (stray)
        warn(self, "%s, so it is stored as \"data\"; to take only images, pass " ONLY_IMAGES,
             stray);
    free(stray);
    bool one_for_each_split =
        !self->options->split && self->inputs.splits.count == self->inputs.count;
    if (self->inputs.count > 1 && !one_for_each_split && !self->options->label_level &&
        !evidence_of(seen, REC_LABEL_KEY))
        warn(self,
             "the records get no label; if \"%s\" and \"%s\" are classes, name only the folder "
             "that holds them",
             self->inputs.names.items[0], self->inputs.names.items[1]);
    const rec_evidence *labels = evidence_of(seen, REC_LABEL_KEY);
    if (labels && labels->labels.count == 1 && !self->options->label_level &&
        (self->inputs.count > 1 || self->inputs.items[0].members.count == 0))
        warn(self,
             "all files get the class \"%s\", after their folder; --label-level picks another "
             "folder, or with 0 none",
             (const char *)labels->labels.items[0].data);
}

static void warn_of_absent_members(const rec_write_settings *self, const rec_schema *written)
{
    for (size_t i = 0; i < written->keys.count; i++) {
        if (!written->features[i].optional)
            continue;
        warn(self, "some samples have no \"%s\"", (const char *)written->keys.items[i].data);
        return;
    }
}

/* The key held objects, and so became others. */
static bool warn_of_flattened_key(const rec_write_settings *self, const rec_profile *seen,
                                  rec_view key)
{
    for (size_t i = 0; i < seen->names.count; i++) {
        if (!rec_key_is_below(seen->names.items[i], key))
            continue;
        char *option = rec_option_text("--type", key, "json");
        warn(self,
             "a type is given for \"%s\", but its objects became keys such as \"%s\"; to keep them "
             "as text, pass %s",
             (const char *)key.data, rec_names_text(&seen->names, i), option);
        free(option);
        return true;
    }
    return false;
}

void rec_warn_of_mistakes(const rec_write_settings *self, const rec_profile *seen,
                          const rec_schema *written)
{
    for (size_t i = 0; i < self->schema.keys.count; i++) {
        bool unused;
        rec_near_miss search = find_meant_key(self, seen, i, &unused);
        if (unused && !warn_of_flattened_key(self, seen, search.wanted))
            warn(self, "a type is given for \"%s\", but no row has that key%s%s%s",
                 (const char *)search.wanted.data, search.found ? "; did you mean \"" : "",
                 search.found ? (const char *)search.best.data : "", search.found ? "\"?" : "");
    }
    if (reads_only(self, &rec_files_format))
        warn_of_files(self, seen);
    if (reads_only(self, &rec_webdataset_format))
        warn_of_absent_members(self, written);
}
