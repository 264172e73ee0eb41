/* Keeps rec-write from replacing its own input, or from reading what it wrote the last time. */
#include "output/destination.h"
#include "store/path.h"
#include "tfds/info.h"
#include "tools/write/source_feed.h"

#include <stdlib.h>

/* The file itself, a shard of NAME@N, or the info of a TFDS directory. */
static bool is_output(const char *path, const char *destination, bool tfds)
{
    const char *at = tfds ? NULL : strrchr(rec_path_base(destination), '@');
    size_t size = at ? (size_t)(at - destination) : strlen(destination);
    if (strncmp(path, destination, size) != 0)
        return false;
    if (tfds)
        return rec_ends_with(path + size, "/" REC_TFDS_INFO);
    return !path[size] ? !at : at && path[size] == '-' && strstr(path + size, "-of-");
}

static rec_status refuse_output(const rec_source_feed *self, const char *path,
                                const char *destination, rec_error *err)
{
    if (!is_output(path, destination, self->options->tfds))
        return REC_OK;
    char *name = rec_path_printable(path);
    rec_error_set(err, REC_USAGE, "\"%s\" would be both read and replaced", name);
    free(name);
    return rec_hint(err, "give -o a name of its own, outside the folders that are read");
}

static rec_status check_input(const rec_source_feed *self, const char *path,
                              const rec_strings *members, const char *destination, rec_error *err)
{
    if (strcmp(path, "-") == 0)
        return REC_OK;
    char *real = rec_resolve_path(path);
    rec_status status = refuse_output(self, real, destination, err);
    for (size_t i = 0; i < members->count && status == REC_OK && rec_starts_with(destination, real);
         i++) {
        char *member = rec_path_join(real, members->items[i]);
        status = refuse_output(self, member, destination, err);
        free(member);
    }
    free(real);
    return status;
}

rec_status rec_source_feed_refuse_overlap(const rec_source_feed *self, rec_error *err)
{
    const rec_source_options *options = self->options;
    const rec_context *context = self->context;
    if (!options->destination || strcmp(options->destination, "-") == 0 ||
        (context->input != context->output && rec_path_is_url(options->destination)))
        return REC_OK;
    char *destination = rec_resolve_entry(options->destination);
    rec_status status =
        options->schema ? check_input(self, options->schema, &(rec_strings){0}, destination, err)
                        : REC_OK;
    for (size_t i = 0; i < self->input_count && status == REC_OK; i++)
        status =
            check_input(self, self->inputs[i].path, &self->inputs[i].members, destination, err);
    free(destination);
    return status;
}
