#include "tools/cat/cat.h"

#include "base/alloc.h"
#include "stream/fan_out.h"
#include "tools/cat/page.h"
#include "tools/cat/save.h"
#include "tools/cat/selection.h"

#include <inttypes.h>
#include <stdlib.h>

typedef struct {
    rec_page page;
    char *quirk; /* the warning about the page's first record that has one */
} cat_slot;

typedef struct {
    const rec_context *context;
    const rec_cat_options *options;
    rec_sink *out;
    rec_selection selection;
    rec_names columns; /* of CSV without --keys */
    const rec_names *keys;
    bool header_due, warned;
    uint64_t records;
    cat_slot *slots;
    size_t slot_count;
} cat_run;

static uint64_t record_index(const cat_run *run, const rec_batch *record)
{
    return run->selection.jumped ? REC_UNKNOWN : record->record;
}

static char *describe_place(const cat_run *run, const rec_batch *record)
{
    const char *path = run->selection.file->path;
    if (run->selection.jumped)
        return rec_format("%s: record at byte %" PRIu64, path, record->offset);
    return rec_format("%s: record %" PRIu64 " at byte %" PRIu64, path, record->record,
                      record->offset);
}

static rec_status blame(const cat_run *run, const rec_batch *record, rec_error *err)
{
    char *place = describe_place(run, record);
    rec_error_prefix(err, "%s", place);
    free(place);
    return err->status;
}

static rec_status parse(const cat_run *run, const rec_batch *record, rec_example *example,
                        rec_error *err)
{
    if (rec_example_parse(example, rec_frame_payload(record->bytes.data)))
        return REC_OK;
    rec_finding finding;
    rec_example_explain(example, run->selection.file->path, &finding);
    finding.record = record_index(run, record);
    finding.offset = record->offset;
    rec_finding_hint(&finding, "--to base64 prints any payload, and --to lines one that is text");
    rec_fail_finding(err, &finding);
    return err->status = example->past_limit ? REC_LIMIT : REC_BAD_DATA;
}

static rec_status add_payload(const cat_run *run, const rec_batch *record, rec_page *page,
                              rec_error *err)
{
    rec_view payload = rec_frame_payload(record->bytes.data);
    if (run->options->form == REC_CAT_BASE64) {
        rec_page_add_encoded(page, payload, false, rec_buf_add_base64);
    } else if (memchr(payload.data, '\n', payload.size)) {
        rec_error_set(err, REC_BAD_DATA, "the payload holds a newline, so it cannot be one line");
        rec_hint(err, "use --to base64, or --to jsonl if the payloads are Examples");
        return blame(run, record, err);
    } else {
        rec_page_add_text(page, payload);
    }
    rec_buf_add_byte(&page->text, '\n');
    return REC_OK;
}

static rec_status add_example(const cat_run *run, const rec_batch *record, cat_slot *slot,
                              rec_error *err)
{
    rec_page *page = &slot->page;
    REC_TRY(parse(run, record, &page->example, err));
    if (page->example.quirk != REC_QUIRK_NONE && !slot->quirk) {
        char *place = describe_place(run, record);
        slot->quirk = rec_format("%s: %s; it is printed as protobuf reads it", place,
                                 rec_quirk_text(page->example.quirk));
        free(place);
    }
    if (run->options->form == REC_CAT_FILES) {
        if (rec_page_save(page, run->context, run->selection.file->path, record->offset, err))
            return blame(run, record, err);
        return REC_OK;
    }
    rec_view key;
    const char *refusal = run->options->form == REC_CAT_CSV ? rec_page_add_csv(page, &key)
                                                            : rec_page_add_json(page, &key);
    if (!refusal)
        return REC_OK;
    rec_error_set(err, REC_UNSUPPORTED, "\"%.*s\": %s", (int)key.size, key.data, refusal);
    return blame(run, record, err);
}

static rec_status fill_page(void *context, const rec_fan_chunk *chunk, rec_error *err)
{
    cat_run *run = context;
    cat_slot *slot = &run->slots[chunk->slot];
    rec_cat_form form = run->options->form;
    slot->page.overflow = chunk->alone ? run->out : NULL;
    slot->page.overflow_err = err;
    for (rec_batch rest = chunk->batch; rest.count > 0 && err->status == REC_OK;) {
        rec_batch record = rec_batch_take_one(&rest);
        REC_TRY(form == REC_CAT_LINES || form == REC_CAT_BASE64
                    ? add_payload(run, &record, &slot->page, err)
                    : add_example(run, &record, slot, err));
    }
    return err->status;
}

static rec_status print_page(void *context, const rec_fan_chunk *chunk, rec_error *err)
{
    cat_run *run = context;
    cat_slot *slot = &run->slots[chunk->slot];
    if (slot->quirk && !run->warned) {
        rec_log(run->context->observer, REC_LOG_WARNING, "%s", slot->quirk);
        run->warned = true;
    }
    run->records += chunk->batch.count;
    rec_status status = rec_sink_write(run->out, rec_buf_view(&slot->page.text), err);
    slot->page.text.size = 0;
    return status;
}

static rec_status add_columns(cat_run *run, const rec_batch *record, rec_error *err)
{
    rec_example *example = &run->slots[0].page.example;
    REC_TRY(parse(run, record, example, err));
    for (size_t i = 0; i < example->features.count; i++)
        rec_names_add(&run->columns, example->features.items[i].key);
    for (size_t i = 0; i < example->lists.count; i++)
        rec_names_add(&run->columns, example->lists.items[i].key);
    if (run->columns.count <= REC_MAX_KEYS)
        return REC_OK;
    rec_error_set(err, REC_LIMIT, "the records have more than %d distinct keys", REC_MAX_KEYS);
    return rec_hint(err, "name the columns with --keys");
}

static void reset_found(cat_run *run)
{
    for (size_t i = 0; i < run->slot_count; i++) {
        free(run->slots[i].page.found);
        run->slots[i].page.found = rec_alloc(run->keys->count + 1, sizeof(bool));
    }
}

static rec_status print_header(cat_run *run, rec_error *err)
{
    rec_page *page = &run->slots[0].page;
    run->header_due = false;
    reset_found(run);
    rec_page_add_csv_header(page);
    rec_status status = rec_sink_write(run->out, rec_buf_view(&page->text), err);
    page->text.size = 0;
    return status;
}

static rec_status next_batch(void *context, rec_batch *batch, rec_error *err)
{
    cat_run *run = context;
    REC_TRY(rec_selection_next(&run->selection, batch, err));
    if (!run->header_due || batch->count == 0)
        return REC_OK;
    /* A stream cannot be surveyed, so its first record names the columns. */
    REC_TRY(add_columns(run, batch, err));
    return print_header(run, err);
}

static rec_status print_file(cat_run *run, rec_error *err)
{
    rec_fan_out_steps steps = {
        next_batch,
        fill_page,
        print_page,
        run,
        /* One thread saves, so that of two files with one name it is always the same that stays. */
        .threads = run->options->form == REC_CAT_FILES ? 1 : run->context->jobs,
        /* Text can be six times its payload, in a buffer with room for twice that. */
        .memory_bytes = run->context->memory_bytes / 20,
    };
    return rec_fan_out(&steps, err);
}

static rec_status copy_file(cat_run *run, rec_error *err)
{
    rec_batch batch;
    do {
        REC_TRY(rec_selection_next(&run->selection, &batch, err));
        REC_TRY(rec_sink_write(run->out, batch.bytes, err));
    } while (batch.bytes.size > 0);
    return REC_OK;
}

static rec_status survey_file(cat_run *run, rec_error *err)
{
    for (rec_batch batch = {0};;) {
        if (batch.count == 0)
            REC_TRY(rec_selection_next(&run->selection, &batch, err));
        if (batch.count == 0)
            return REC_OK;
        rec_batch record = rec_batch_take_one(&batch);
        REC_TRY(add_columns(run, &record, err));
    }
}

static rec_status for_each_file(cat_run *run, const rec_datasets *datasets, const char *phase,
                                rec_status (*visit)(cat_run *, rec_error *), rec_error *err)
{
    rec_progress_phase(run->context->observer, phase, rec_datasets_stored_bytes(datasets));
    run->selection = rec_selection_start(run->options);
    for (size_t d = 0; d < datasets->count; d++) {
        const rec_dataset *dataset = &datasets->items[d];
        for (size_t f = 0; f < dataset->count && run->selection.limit > 0; f++) {
            rec_status status = rec_selection_open(&run->selection, run->context,
                                                   &dataset->files[f], visit != copy_file, err);
            if (status == REC_OK)
                status = visit(run, err);
            rec_selection_close(&run->selection);
            REC_TRY(status);
        }
    }
    return REC_OK;
}

static rec_status start_csv(cat_run *run, const rec_datasets *datasets, rec_error *err)
{
    if (run->keys == &run->columns) {
        run->header_due = rec_datasets_stored_bytes(datasets) == REC_UNKNOWN;
        if (run->header_due)
            return REC_OK;
        REC_TRY(for_each_file(run, datasets, "finding columns", survey_file, err));
    }
    return print_header(run, err);
}

static void warn_of_absent_keys(const cat_run *run)
{
    for (size_t k = 0; run->records > 0 && k < run->keys->count; k++) {
        bool found = false;
        for (size_t i = 0; i < run->slot_count; i++)
            found |= run->slots[i].page.found[k];
        if (!found)
            rec_log(run->context->observer, REC_LOG_WARNING,
                    "no record had the key \"%s\"; rec-stat lists the keys",
                    (const char *)run->keys->items[k].data);
    }
}

static rec_status print_all(cat_run *run, const rec_datasets *datasets, rec_error *err)
{
    rec_cat_form form = run->options->form;
    if (form == REC_CAT_CSV)
        REC_TRY(start_csv(run, datasets, err));
    REC_TRY(for_each_file(run, datasets, "reading",
                          form == REC_CAT_TFRECORD ? copy_file : print_file, err));
    warn_of_absent_keys(run);
    return REC_OK;
}

rec_status rec_cat(const rec_context *context, const rec_datasets *datasets,
                   const rec_cat_options *options, rec_sink *out, rec_error *err)
{
    cat_run run = {context, options, out, .slot_count = rec_fan_out_slots(context->jobs)};
    run.keys = options->keys.count > 0 ? &options->keys : &run.columns;
    if (options->form == REC_CAT_FILES)
        rec_names_add(&run.columns, rec_view_text(options->save_key));
    run.slots = rec_alloc(run.slot_count, sizeof *run.slots);
    for (size_t i = 0; i < run.slot_count; i++)
        run.slots[i].page = (rec_page){.options = options, .keys = run.keys};
    reset_found(&run);

    rec_status status = print_all(&run, datasets, err);
    if (status != REC_OK && run.selection.jumped && err->has_finding) {
        rec_finding finding = err->finding;
        finding.record = REC_UNKNOWN;
        rec_error_clear(err);
        rec_fail_finding(err, &finding);
        err->status = status;
    }
    for (size_t i = 0; i < run.slot_count; i++) {
        rec_page *page = &run.slots[i].page;
        rec_example_free(&page->example);
        rec_buf_free(&page->text);
        rec_buf_free(&page->scratch);
        free(page->found);
        free(run.slots[i].quirk);
    }
    free(run.slots);
    rec_names_free(&run.columns);
    return status;
}
