#include "tools/cat/mixing.h"

#include "dataset/agreement.h"

typedef struct {
    const rec_cat_options *options;
    rec_buf clash; /* the first */
} comparison;

static bool is_printed(const rec_cat_options *options, rec_view key)
{
    rec_buf ours = {0}, theirs = {0};
    rec_view stem = rec_label_stem(key, &ours);
    bool printed = options->keys.count == 0;
    for (size_t i = 0; !printed && i < options->keys.count; i++)
        printed = rec_view_equal(stem, rec_label_stem(options->keys.items[i], &theirs));
    rec_buf_free(&theirs);
    rec_buf_free(&ours);
    return printed;
}

/* Other differences, such as a number against text, show in what is printed. */
static void note_clash(void *context, const char *earlier, const char *later,
                       const rec_difference *difference)
{
    comparison *self = context;
    if (difference->has_label && self->clash.size == 0 &&
        is_printed(self->options, rec_view_text(difference->key)))
        rec_difference_describe(difference, earlier, later, &self->clash);
}

static void warn_of_unknown(const rec_context *context, const rec_cat_options *options,
                            const rec_schema *classes, const char *unknown)
{
    for (size_t i = 0; i < classes->keys.count; i++)
        if (is_printed(options, classes->keys.items[i]))
            rec_log(context->observer, REC_LOG_WARNING,
                    "\"%s\" does not name the classes of \"%s\", so its numbers may mean something "
                    "else than the other datasets'",
                    unknown, rec_names_text(&classes->keys, i));
}

rec_status rec_cat_refuse_mixing(const rec_context *context, const rec_datasets *datasets,
                                 const rec_cat_options *options, rec_error *err)
{
    bool several = datasets->count > 1 || (datasets->count == 1 && datasets->items->parts);
    if (!several || options->form == REC_CAT_FILES)
        return REC_OK;
    comparison self = {.options = options};
    rec_agreement agreement = {0};
    const char *unknown = NULL;
    rec_status status = rec_agreement_of_datasets(context->input, datasets, &agreement, &unknown,
                                                  note_clash, &self, err);
    if (status == REC_OK && unknown)
        warn_of_unknown(context, options, &agreement.classes.schema, unknown);
    if (status == REC_OK && self.clash.size > 0) {
        rec_error_set(err, REC_BAD_DATA, "cannot print these datasets as one: %s",
                      rec_buf_text(&self.clash));
        status = rec_hint(err, "print each by itself, leave the key out with --keys, or give them "
                               "one numbering: rec-shard -o - DATASET DATASET | rec-cat -");
    }
    rec_agreement_free(&agreement);
    rec_buf_free(&self.clash);
    return status;
}
