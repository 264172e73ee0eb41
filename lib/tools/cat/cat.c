#include "tools/cat/cat.h"

#include "base/alloc.h"
#include "example/image.h"
#include "read/scan.h"
#include "store/path.h"
#include "store/staged.h"
#include "stream/file_feed.h"
#include "stream/walk.h"
#include "tools/cat/mixing.h"
#include "tools/cat/page.h"
#include "tools/cat/types.h"

#include <inttypes.h>
#include <stdlib.h>

/* Text can be this many times the size of its records. */
#define TEXT_RATIO 6
/* Beside its name, in rec_names. */
#define COLUMN_BYTES 80

typedef struct {
    rec_page page;
    rec_sink *out;
    /* Of the work that is filling the page. */
    const rec_chunk *chunk;
    rec_error *err;
} cat_slot;

typedef struct {
    const rec_context *context;
    const rec_cat_options *options;
    rec_sink *out;
    rec_feed *feed;
    rec_walk *walk;
    rec_walk_plan plan;
    cat_slot *slots;
    rec_page_format format;
    rec_cat_types *types;
    rec_names columns; /* of CSV without --keys, or the key to save */
    rec_charge column_charge;
    /* What is left of --at, --skip and -n. With any of them, one file is read at a time. */
    uint64_t at, skip, limit;
    bool jumped; /* into the file, so that record indexes are not known */
    /* A worker changes these only when all before its chunk is printed. */
    atomic_bool header_due, warned;
    uint64_t records;
} cat_run;

typedef struct {
    cat_run *run;
    rec_walker *walker;
} file_reading;

static char *describe_place(const cat_run *run, const rec_chunk *chunk, rec_record_place place)
{
    const char *path = run->feed->pieces[chunk->piece].path;
    if (run->jumped)
        return rec_format("%s: record at byte %" PRIu64, path, place.offset);
    return rec_format("%s: record %" PRIu64 " at byte %" PRIu64, path, place.index, place.offset);
}

static rec_status blame(const cat_run *run, const rec_chunk *chunk, rec_record_place place,
                        rec_error *err)
{
    char *text = describe_place(run, chunk, place);
    rec_error_prefix(err, "%s", text);
    free(text);
    return err->status;
}

static rec_status parse(const cat_run *run, const rec_chunk *chunk, const rec_record *record,
                        rec_error *err)
{
    if (rec_example_parse(chunk->example, record->payload))
        return REC_OK;
    rec_finding finding;
    rec_example_explain(chunk->example, run->feed->pieces[chunk->piece].path, &finding);
    finding.record = record->place.index;
    finding.offset = record->place.offset;
    rec_finding_hint(&finding, "--to base64 prints any payload, and --to lines one that is text");
    rec_fail_finding(err, &finding);
    return err->status = chunk->example->past_limit ? REC_LIMIT : REC_BAD_DATA;
}

static rec_status warn_of_quirk(cat_run *run, const rec_chunk *chunk, rec_record_place place,
                                rec_error *err)
{
    REC_TRY(rec_walk_await(chunk, err));
    char *text = describe_place(run, chunk, place);
    if (!atomic_exchange(&run->warned, true))
        rec_log(run->context->observer, REC_LOG_WARNING,
                "%s: %s; it is printed as protobuf reads it", text,
                rec_quirk_text(chunk->example->quirk));
    free(text);
    return REC_OK;
}

static rec_status name_by_key(const rec_features *features, const char *key, rec_buf *path,
                              rec_error *err)
{
    size_t start = path->size;
    REC_TRY(rec_features_key_text(features, key, path, err));
    const char *name = rec_buf_text(path) + start;
    if (strlen(name) == path->size - start && rec_path_is_inside(name))
        return REC_OK;
    rec_error_set(err, REC_BAD_DATA, "\"%s\" holds \"%s\", which is no name below the directory",
                  key, name);
    return rec_hint(err, "leave out --name-key to name the files by shard and offset");
}

static void name_by_place(const char *file, uint64_t offset, rec_buf *path)
{
    char *printable = rec_path_printable(file);
    rec_buf_printf(path, "%s-%" PRIu64, strcmp(file, "-") == 0 ? "stdin" : rec_path_base(printable),
                   offset);
    free(printable);
}

static const char *extension(rec_view bytes)
{
    rec_image_format format = rec_image_sniff(bytes);
    return format == REC_IMAGE_UNKNOWN ? "bin" : rec_image_format_name(format);
}

/*
 * Saves the values of the Example that `chunk` has parsed, and appends a line to `list` for each.
 */
static rec_status save_feature(const cat_run *run, const rec_chunk *chunk, uint64_t offset,
                               rec_buf *list, rec_error *err)
{
    const rec_cat_options *options = run->options;
    const rec_features *features = &chunk->example->features;
    const rec_feature *feature = rec_features_find(features, rec_view_text(options->save_key));
    if (!feature || feature->count == 0)
        return REC_OK;
    if (feature->kind != REC_KIND_BYTES)
        return rec_fail(err, REC_USAGE, "cannot save \"%s\": it holds %s values, not bytes",
                        options->save_key, rec_kind_name(feature->kind));

    /* The directory always leads, even ".", so that no name is taken for a URL or for "-". */
    rec_buf path = {0};
    rec_buf_printf(&path, rec_ends_with(options->save_directory, "/") ? "%s" : "%s/",
                   options->save_directory);
    rec_status status = REC_OK;
    if (options->name_key)
        status = name_by_key(features, options->name_key, &path, err);
    else
        name_by_place(run->feed->pieces[chunk->piece].path, offset, &path);
    size_t stem = path.size;
    rec_view values = feature->values;
    for (uint32_t i = 0; status == REC_OK && i < feature->count; i++) {
        rec_view bytes = rec_next_bytes(&values);
        path.size = stem;
        if (feature->count > 1)
            rec_buf_printf(&path, "-%" PRIu32, i);
        if (!options->name_key)
            rec_buf_printf(&path, ".%s", extension(bytes));
        status = rec_store_put(run->context->output, rec_buf_text(&path), NULL, bytes,
                               run->context->overwrite, err);
        if (status != REC_OK)
            break;
        rec_buf_add_printable(list, rec_buf_view(&path));
        rec_buf_add_byte(list, '\n');
    }
    rec_buf_free(&path);
    return status;
}

static rec_status add_record(cat_run *run, const rec_chunk *chunk, const rec_record *record,
                             rec_error *err)
{
    rec_page *page = &run->slots[chunk->slot].page;
    rec_cat_form form = run->options->form;
    if (form == REC_CAT_LINES && memchr(record->payload.data, '\n', record->payload.size)) {
        rec_error_set(err, REC_BAD_DATA, "the payload holds a newline, so it cannot be one line");
        rec_hint(err, "use --to base64, or --to jsonl if the payloads are Examples");
        return blame(run, chunk, record->place, err);
    }
    if (form == REC_CAT_LINES || form == REC_CAT_BASE64) {
        rec_page_add_payload(page, &run->format, record->payload);
        return REC_OK;
    }
    REC_TRY(parse(run, chunk, record, err));
    if (chunk->example->quirk != REC_QUIRK_NONE && !run->warned)
        REC_TRY(warn_of_quirk(run, chunk, record->place, err));
    if (form == REC_CAT_FILES) {
        size_t listed = page->text.size;
        if (save_feature(run, chunk, record->place.offset, &page->text, err) != REC_OK)
            return blame(run, chunk, record->place, err);
        if (page->text.size > listed)
            run->format.found[0] = true;
        if (page->text.size > page->most_bytes)
            page->empty(page);
        return REC_OK;
    }
    rec_view key;
    const char *refusal = rec_page_add_example(page, &run->format, chunk->example, &key);
    if (!refusal)
        return REC_OK;
    rec_error_set(err, REC_UNSUPPORTED, "\"%.*s\": %s", (int)key.size, key.data, refusal);
    return blame(run, chunk, record->place, err);
}

static rec_status add_keys(cat_run *run, const rec_features *features, rec_error *err)
{
    size_t bytes = 0;
    for (size_t i = 0; i < features->count; i++) {
        size_t known = run->columns.count;
        if (rec_names_add(&run->columns, features->items[i].key) == known)
            bytes += features->items[i].key.size + COLUMN_BYTES;
    }
    if (run->columns.count > REC_MAX_KEYS)
        rec_error_set(err, REC_LIMIT, "the records have more than %d distinct keys", REC_MAX_KEYS);
    else if (bytes == 0 || rec_charge_table(&run->column_charge, run->column_charge.bytes + bytes,
                                            "the list of columns", err) == REC_OK)
        return REC_OK;
    return rec_hint(err, "name the columns with --keys");
}

/* Columns are in the order in which their keys first appear. */
static rec_status add_columns(cat_run *run, const rec_chunk *chunk, rec_batch batch, rec_error *err)
{
    for (rec_record record; rec_batch_next(&batch, &record);) {
        REC_TRY(parse(run, chunk, &record, err));
        REC_TRY(add_keys(run, &chunk->example->features, err));
        REC_TRY(add_keys(run, &chunk->example->lists, err));
    }
    return REC_OK;
}

static rec_status survey_chunk(void *state, const rec_chunk *chunk, rec_error *err)
{
    REC_TRY(rec_walk_await(chunk, err));
    return add_columns(state, chunk, chunk->batch, err);
}

static rec_status write_page(cat_slot *slot, rec_error *err)
{
    rec_view text = rec_buf_view(&slot->page.text);
    slot->page.text.size = 0;
    return rec_sink_write(slot->out, text, err);
}

static void write_page_early(rec_page *page)
{
    cat_slot *slot = (cat_slot *)page;
    if (slot->err->status == REC_OK &&
        (!slot->chunk || rec_walk_await(slot->chunk, slot->err) == REC_OK))
        slot->err->status = write_page(slot, slot->err);
    page->text.size = 0;
}

static rec_status fill_page(void *state, const rec_chunk *chunk, rec_error *err)
{
    cat_run *run = state;
    cat_slot *slot = &run->slots[chunk->slot];
    *slot = (cat_slot){{slot->page.text, chunk->result_bytes, write_page_early,
                        rec_cat_types_of(run->types, chunk->piece)},
                       run->out,
                       chunk,
                       err};
    rec_batch rest = chunk->batch;
    /* Files are saved in order, so that of two with one name it is always the same that stays. */
    if (run->header_due || run->options->form == REC_CAT_FILES)
        REC_TRY(rec_walk_await(chunk, err));
    /* A stream cannot be surveyed, so its first record names the columns. */
    if (run->header_due) {
        rec_batch front = rest;
        REC_TRY(add_columns(run, chunk, rec_batch_take(&front, 1, REC_UNKNOWN), err));
        rec_page_add_csv_header(&slot->page, &run->format);
        run->header_due = false;
    }
    for (rec_record record; err->status == REC_OK && rec_batch_next(&rest, &record);)
        REC_TRY(add_record(run, chunk, &record, err));
    return err->status;
}

static rec_status print_page(void *state, const rec_chunk *chunk, rec_error *err)
{
    cat_run *run = state;
    run->records += chunk->batch.count;
    return write_page(&run->slots[chunk->slot], err);
}

static rec_status fail_offset(const cat_run *run, uint64_t inside, rec_error *err)
{
    rec_error_set(err, REC_USAGE, "%s: no record starts at offset %" PRIu64,
                  run->feed->pieces[0].path, run->at);
    if (inside == REC_UNKNOWN)
        return rec_hint(err, "the records end before it; offsets count uncompressed bytes");
    return rec_hint(err, "it lies inside the record at offset %" PRIu64, inside);
}

/* Drops what --at, --skip and -n leave out. */
static rec_status select_records(cat_run *run, rec_batch *batch, rec_error *err)
{
    while (run->at != REC_UNKNOWN && batch->bytes.size > 0) {
        rec_record record = {.frame.size = batch->frame_bytes, .place.offset = batch->offset};
        if (batch->offset >= run->at)
            run->at = REC_UNKNOWN;
        else if (batch->fragment || !rec_batch_next(batch, &record))
            *batch = (rec_batch){0};
        if (record.place.offset + record.frame.size > run->at)
            return fail_offset(run, record.place.offset, err);
    }
    if (!batch->fragment) {
        run->skip -= rec_batch_take(batch, run->skip, REC_UNKNOWN).count;
        *batch = rec_batch_take(batch, run->limit, REC_UNKNOWN);
    } else if (run->skip > 0) {
        run->skip -= batch->count;
        *batch = (rec_batch){0};
    }
    run->limit -= batch->count;
    return REC_OK;
}

static bool selects(const rec_cat_options *options)
{
    return options->at != REC_UNKNOWN || options->skip > 0 || options->limit != REC_UNKNOWN;
}

static rec_status take_batch(void *context, size_t piece, rec_feed_batch *read, rec_error *err)
{
    const file_reading *file = context;
    cat_run *run = file->run;
    (void)piece;
    if (selects(run->options))
        REC_TRY(select_records(run, &read->batch, err));
    read->end = run->limit == 0;
    if (run->options->form != REC_CAT_TFRECORD)
        return rec_walk_add(file->walker, &read->batch, run, err);
    REC_TRY(rec_walk_flush(file->walker, err));
    return rec_sink_write(run->out, read->batch.bytes, err);
}

static rec_status read_file(void *context, rec_walker *walker, size_t piece, rec_error *err)
{
    cat_run *run = context;
    const rec_input *frames = run->feed->pieces[piece].frames;
    if (run->limit == 0)
        return REC_OK;
    if (frames && run->at != REC_UNKNOWN && run->at > 0)
        REC_TRY(rec_scan_can_start_at(run->context, frames, run->at, &run->jumped, err));
    rec_feed_request request = {.piece = piece,
                                .from = run->jumped ? &(rec_mark){.offset = run->at} : NULL,
                                .purpose = REC_READ_WRITE,
                                /* Reading far ahead would only delay a look at a few records. */
                                .memory_bytes = run->limit <= 1000 ? 0 : run->plan.read_ahead_bytes,
                                .count_progress = true,
                                .whole = run->options->form != REC_CAT_TFRECORD};
    REC_TRY(rec_feed_read(run->feed, &request, take_batch, &(file_reading){run, walker}, err));
    return run->at == REC_UNKNOWN ? REC_OK : fail_offset(run, REC_UNKNOWN, err);
}

static rec_status walk_files(cat_run *run, const char *phase, uint64_t bytes,
                             const rec_walk_steps *steps, rec_error *err)
{
    run->at = run->options->at;
    run->skip = run->options->skip;
    run->limit = run->options->limit;
    rec_progress_phase(run->context->observer, phase, bytes);
    return rec_walk_run(run->walk, run->feed->piece_count, steps, err);
}

static rec_status start_csv(cat_run *run, uint64_t bytes, rec_error *err)
{
    bool has_columns = run->options->keys.count > 0;
    run->header_due = !has_columns && bytes == REC_UNKNOWN;
    if (!has_columns && !run->header_due)
        REC_TRY(walk_files(run, "finding columns", bytes,
                           &(rec_walk_steps){read_file, survey_chunk, NULL, run}, err));
    run->slots[0] =
        (cat_slot){{.most_bytes = REC_MIB, .empty = write_page_early}, run->out, NULL, err};
    rec_page_add_csv_header(&run->slots[0].page, &run->format);
    return err->status == REC_OK ? write_page(&run->slots[0], err) : err->status;
}

static rec_status print_all(cat_run *run, const rec_datasets *datasets, rec_error *err)
{
    const rec_names *keys = run->format.keys;
    if (run->options->form <= REC_CAT_CSV)
        REC_TRY(rec_cat_types_read(run->context->input, datasets, &run->types, err));
    rec_walk_options walking = {.parses = run->options->form != REC_CAT_TFRECORD,
                                .result_ratio = TEXT_RATIO,
                                .in_order = true,
                                .one_at_a_time = selects(run->options) || run->feed->one_pass,
                                .read_ahead_bytes = rec_budget_left() / 4};
    REC_TRY(rec_walk_new(run->context, datasets, &walking, &run->plan, &run->walk, err));
    run->slots = rec_alloc(run->plan.slots, sizeof *run->slots);
    uint64_t bytes = rec_datasets_stored_bytes(datasets);
    if (run->options->form == REC_CAT_CSV)
        REC_TRY(start_csv(run, bytes, err));
    REC_TRY(walk_files(run, "reading", bytes,
                       &(rec_walk_steps){read_file, fill_page, print_page, run}, err));
    for (size_t i = 0; run->format.found && run->records > 0 && i < keys->count; i++)
        if (!run->format.found[i])
            rec_log(run->context->observer, REC_LOG_WARNING,
                    "no record had the key \"%s\"; rec-stat lists the keys",
                    rec_names_text(keys, i));
    return REC_OK;
}

rec_status rec_cat(const rec_context *context, const rec_datasets *datasets,
                   const rec_cat_options *options, rec_sink *out, rec_error *err)
{
    REC_TRY(rec_cat_refuse_mixing(context, datasets, options, err));
    cat_run run = {context, options, out, .feed = rec_feed_of_datasets(context, datasets, NULL)};
    if (options->form == REC_CAT_FILES)
        rec_names_add(&run.columns, rec_view_text(options->save_key));
    const rec_names *keys = options->keys.count > 0 ? &options->keys : &run.columns;
    run.format = (rec_page_format){
        options, keys, keys->count > 0 ? rec_alloc(keys->count, sizeof(atomic_bool)) : NULL};

    rec_status status = print_all(&run, datasets, err);
    if (status != REC_OK && run.jumped && err->has_finding) {
        rec_finding finding = err->finding;
        finding.record = REC_UNKNOWN;
        rec_error_clear(err);
        rec_fail_finding(err, &finding);
        err->status = status;
    }
    for (size_t i = 0; i < run.plan.slots; i++)
        rec_buf_free(&run.slots[i].page.text);
    free(run.slots);
    rec_cat_types_free(run.types);
    free(run.format.found);
    rec_names_free(&run.columns);
    rec_charge_free(&run.column_charge);
    rec_walk_free(run.walk);
    run.feed->ops->free(run.feed);
    return status;
}
