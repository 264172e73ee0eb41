#include "dataset/dataset.h"

#include "base/alloc.h"
#include "dataset/catalog.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define MIXTURE_NAMED 8

void rec_dataset_add_finding(rec_dataset *dataset, rec_finding_id id, bool warning,
                             const char *file, const char *hint, const char *format, ...)
{
    char message[sizeof((rec_finding *)NULL)->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    *REC_APPEND(dataset->findings, dataset->finding_count) = (rec_dataset_finding){
        id, warning, REC_UNKNOWN, rec_strdup(file), rec_strdup(message), rec_strdup(hint)};
}

void rec_dataset_move_findings(rec_dataset *to, rec_dataset *from)
{
    for (size_t i = 0; i < from->finding_count; i++)
        *REC_APPEND(to->findings, to->finding_count) = from->findings[i];
    from->finding_count = 0;
}

rec_finding rec_dataset_finding_expand(const rec_dataset_finding *finding)
{
    rec_finding whole;
    rec_finding_init(&whole, finding->id, finding->file, "%s", finding->message);
    rec_finding_hint(&whole, "%s", finding->hint);
    whole.warning = finding->warning;
    whole.count = finding->count;
    return whole;
}

void rec_describe_empty_file(const rec_input *file, rec_finding *finding)
{
    rec_finding_init(finding, REC_FINDING_EMPTY, file->path, "it holds no records");
    rec_finding_hint(finding, "a download may have failed, or its writer had no input or was "
                              "never closed; if this is meant, pass --allow-empty");
}

static rec_status refuse_empty_files(const rec_dataset *dataset, rec_error *err)
{
    for (const rec_input *file = dataset->files; file < dataset->files + dataset->count; file++) {
        if (file->if_empty == REC_EMPTY_IS_BAD && file->info.size == 0) {
            rec_finding finding;
            rec_describe_empty_file(file, &finding);
            return rec_fail_finding(err, &finding);
        }
    }
    return REC_OK;
}

rec_status rec_datasets_require_whole(const rec_datasets *datasets, rec_observer *observer,
                                      rec_error *err)
{
    rec_error unchecked = {0}; /* bad data matters more */
    for (size_t i = 0; i < datasets->count; i++) {
        for (size_t j = 0; j < datasets->items[i].finding_count; j++) {
            rec_finding finding = rec_dataset_finding_expand(&datasets->items[i].findings[j]);
            if (!finding.warning && finding.id != REC_FINDING_UNCHECKED)
                return rec_fail_finding(err, &finding);
            if (!finding.warning)
                rec_fail_finding(&unchecked, &finding);
            if (finding.id != REC_FINDING_UNCHECKED)
                rec_log(observer, REC_LOG_WARNING, "%s: %s", finding.file, finding.message);
        }
        REC_TRY(refuse_empty_files(&datasets->items[i], err));
    }
    return rec_error_copy(err, &unchecked);
}

static bool same_search(const rec_dataset *a, const rec_dataset *b)
{
    return a->root && b->root && a->argument == b->argument && strcmp(a->root, b->root) == 0;
}

rec_status rec_datasets_refuse_mixture(const rec_datasets *datasets, bool may_keep_apart,
                                       rec_error *err)
{
    for (size_t first = 0; first < datasets->count; first++) {
        const rec_dataset *items = datasets->items + first;
        size_t count = 1;
        while (first + count < datasets->count && same_search(items, items + count))
            count++;
        if (count == 1)
            continue;
        rec_buf names = {0};
        for (size_t i = 0; i < REC_MIN(count, (size_t)MIXTURE_NAMED); i++)
            rec_buf_printf(&names, "%s%s", i > 0 ? ", " : "", items[i].name);
        rec_error_set(err, REC_USAGE, "\"%s\" holds %zu datasets: %s%s", items->root, count,
                      rec_buf_text(&names), count > MIXTURE_NAMED ? ", ..." : "");
        rec_buf_free(&names);
        return rec_hint(err, items->tfds_split && may_keep_apart
                                 ? "name one of them, or keep the splits apart with --tfds"
                                 : "name those that you mean, one by one or with a quoted glob");
    }
    return REC_OK;
}

rec_meant_part *rec_datasets_by_meaning(const rec_datasets *datasets, size_t *count)
{
    rec_meant_part *list = NULL;
    *count = 0;
    for (size_t d = 0; d < datasets->count; d++) {
        const rec_dataset *whole = &datasets->items[d];
        for (size_t i = 0; i < (whole->parts ? whole->count : 1); i++)
            *REC_APPEND(list, *count) =
                (rec_meant_part){whole->parts ? &whole->parts[i] : whole, d};
    }
    return list;
}

void rec_dataset_free(rec_dataset *dataset)
{
    for (size_t i = 0; dataset->parts && i < dataset->count; i++)
        free(dataset->parts[i].manifest_path);
    free(dataset->parts);
    for (size_t i = 0; i < dataset->count; i++)
        free(dataset->files[i].path);
    free(dataset->files);
    free(dataset->name);
    rec_set_name_free(&dataset->set);
    free(dataset->manifest_path);
    free(dataset->tfds_directory);
    free(dataset->tfds_split);
    free(dataset->root);
    for (size_t i = 0; i < dataset->finding_count; i++) {
        free(dataset->findings[i].file);
        free(dataset->findings[i].message);
        free(dataset->findings[i].hint);
    }
    free(dataset->findings);
}

uint64_t rec_datasets_stored_bytes(const rec_datasets *datasets)
{
    uint64_t total = 0;
    for (size_t d = 0; d < datasets->count; d++) {
        for (size_t f = 0; f < datasets->items[d].count; f++) {
            if (datasets->items[d].files[f].info.size == REC_UNKNOWN)
                return REC_UNKNOWN;
            total += datasets->items[d].files[f].info.size;
        }
    }
    return total;
}

void rec_datasets_free(rec_datasets *datasets)
{
    if (!datasets)
        return;
    for (size_t i = 0; i < datasets->count; i++)
        rec_dataset_free(&datasets->items[i]);
    free(datasets->items);
    for (size_t i = 0; i < datasets->unchecked_count; i++)
        free(datasets->unchecked[i].path);
    free(datasets->unchecked);
    rec_catalog_free(datasets->catalog);
    rec_charge_free(&datasets->charge);
    *datasets = (rec_datasets){0};
}
