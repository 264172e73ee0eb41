/* The statistics as lines of JSON. */
#include "stat/report.h"

#include "example/value_text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* A length is the usual one if this many tenths of the records have it. */
#define USUAL_TENTHS 9

static json_object *new_real(double value)
{
    char text[32];
    snprintf(text, sizeof text, "%.15g", value);
    return rec_json_new_real(value, text);
}

static json_object *new_float(float value)
{
    return rec_json_new_real(value, rec_float_text(value).text);
}

static json_object *new_place(const rec_stat_report *report, const rec_location *place)
{
    json_object *json = rec_json_object();
    rec_json_set_text(json, "file", report->files[place->file].input->path);
    rec_json_set_count(json, "record", place->record);
    rec_json_set_count(json, "offset", place->offset);
    return json;
}

/* Adds an entry to the line's "odd", and returns it; NULL if there are no such records. */
static json_object *add_odd(const rec_stat_report *report, json_object *line, const char *what,
                            rec_locations places)
{
    if (places.count == 0)
        return NULL;
    json_object *odd = rec_json_push(json_object_object_get(line, "odd"), rec_json_object());
    rec_json_set_text(odd, "what", what);
    rec_json_set_count(odd, "count", places.count);
    json_object *first = rec_json_set(odd, "first", rec_json_array());
    for (size_t i = 0; i < rec_locations_kept(&places); i++)
        rec_json_push(first, new_place(report, &places.first[i]));
    return odd;
}

static void add_sizes(const rec_stat_report *report, size_t first, size_t count, json_object *line)
{
    const rec_file_stat *largest = NULL;
    for (const rec_file_stat *file = &report->files[first]; count-- > 0; file++) {
        if (file->tally.records > 0 && (!largest || file->largest_bytes > largest->largest_bytes))
            largest = file;
    }
    if (largest)
        rec_json_set_count(
            rec_json_set(line, "largest_record", new_place(report, &largest->largest)),
            "payload_bytes", largest->largest_bytes);
}

static json_object *file_line(const rec_stat_report *report, size_t index)
{
    const rec_file_stat *file = &report->files[index];
    json_object *line = rec_report_new_line("file");
    rec_json_set_text(line, "file", file->input->path);
    rec_json_set_text(line, "compression", rec_compression_name(file->compression));
    rec_tally_to_json(&file->tally, line);
    if (file->input->info.size != REC_UNKNOWN)
        rec_json_set_count(line, "stored_bytes", file->input->info.size);
    add_sizes(report, index, 1, line);
    if (file->index_path)
        rec_json_set_text(line, "index", file->index_path);
    rec_json_set_bool(line, "ok", true);
    return line;
}

/* Skew is the greatest over the mean: how much longer the slowest shard takes than it need. */
static json_object *new_skew(const rec_int_spread *shards)
{
    json_object *json = rec_json_object();
    rec_json_set(json, "min", rec_json_new_int(shards->min));
    rec_json_set(json, "max", rec_json_new_int(shards->max));
    rec_json_set(json, "skew",
                 new_real(shards->max > 0 ? (double)shards->max / rec_int_spread_mean(shards) : 1));
    return json;
}

static json_object *dataset_line(const rec_stat_report *report, const rec_dataset *dataset,
                                 size_t first)
{
    json_object *line = rec_report_new_line("dataset");
    rec_tally total = {0};
    rec_int_spread records = {0}, bytes = {0};
    for (size_t i = first; i < first + dataset->count; i++) {
        const rec_tally *tally = &report->files[i].tally;
        rec_tally_merge(&total, tally);
        rec_int_spread_add(&records, (int64_t)tally->records);
        rec_int_spread_add(&bytes, (int64_t)tally->payload_bytes);
    }
    rec_json_set_text(line, "dataset", dataset->name);
    if (dataset->tfds_split)
        rec_json_set_text(line, "split", dataset->tfds_split);
    rec_json_set_count(line, "files", dataset->count);
    rec_tally_to_json(&total, line);
    add_sizes(report, first, dataset->count, line);
    rec_json_set(line, "shard_records", new_skew(&records));
    rec_json_set(line, "shard_bytes", new_skew(&bytes));
    return line;
}

static void add_histogram(json_object *spread, const rec_histogram *histogram)
{
    json_object *json = rec_json_set(spread, "histogram", rec_json_object());
    rec_json_set(json, "start", new_real(ldexp((double)histogram->first, histogram->shift)));
    rec_json_set(json, "bin_width", new_real(ldexp(1, histogram->shift)));
    json_object *counts = rec_json_set(json, "counts", rec_json_array());
    for (int64_t i = 0; i <= histogram->last - histogram->first; i++)
        rec_json_push(counts,
                      rec_json_new_count(rec_histogram_count(histogram, histogram->first + i)));
}

static void add_spread(json_object *line, const char *name, json_object *min, json_object *max,
                       double mean, const rec_histogram *histogram)
{
    json_object *json = rec_json_set(line, name, rec_json_object());
    rec_json_set_count(json, "count", histogram->total);
    rec_json_set(json, "min", min);
    rec_json_set(json, "max", max);
    rec_json_set(json, "mean", new_real(mean));
    add_histogram(json, histogram);
}

static void add_int_spread(json_object *line, const char *name, const rec_int_spread *spread)
{
    if (spread->histogram.total > 0)
        add_spread(line, name, rec_json_new_int(spread->min), rec_json_new_int(spread->max),
                   rec_int_spread_mean(spread), &spread->histogram);
}

static json_object *new_element(rec_dtype dtype, uint64_t bits)
{
    if (!rec_dtype_is_float(dtype))
        return dtype == REC_DTYPE_UINT64 ? rec_json_new_count(bits)
                                         : rec_json_new_int((int64_t)bits);
    rec_buf text = {0};
    rec_buf_add_element(&text, dtype, bits);
    json_object *json = rec_json_new_real(rec_dtype_real(dtype, bits), rec_buf_text(&text));
    rec_buf_free(&text);
    return json;
}

static void add_packed(json_object *line, const rec_packed_range *range)
{
    if (range->count == 0)
        return;
    json_object *json = rec_json_set(line, "packed", rec_json_object());
    rec_json_set_count(json, "count", range->count);
    rec_json_set(json, "min", new_element(range->dtype, range->min));
    rec_json_set(json, "max", new_element(range->dtype, range->max));
}

static void add_classes(json_object *line, const rec_classes *classes, const rec_feature_spec *spec)
{
    if (classes->count == 0)
        return;
    json_object *list = rec_json_set(line, "classes", rec_json_array());
    rec_class *ranked = rec_classes_ranked(classes);
    for (size_t i = 0; i < classes->count; i++) {
        json_object *class = rec_json_push(list, rec_json_object());
        int64_t value = ranked[i].value;
        bool is_text = classes->texts.count > 0;
        rec_json_set(class, "value",
                     is_text ? rec_json_new_bytes(classes->texts.items[value])
                             : rec_json_new_int(value));
        if (!is_text && (uint64_t)value < spec->labels.count)
            rec_json_set_text(class, "name", spec->labels.items[value]);
        rec_json_set_count(class, "count", ranked[i].count);
    }
    free(ranked);
}

static void add_recorded(json_object *line, const rec_feature_spec *spec)
{
    rec_json_set_text(line, "recorded_type", rec_feature_spec_type_name(spec));
    if (rec_feature_spec_classes(spec) > 0)
        rec_json_set_count(line, "class_count", rec_feature_spec_classes(spec));
    if (spec->labels.count == 0 || spec->labels.count > REC_MAX_CLASSES)
        return;
    json_object *names = rec_json_set(line, "labels", rec_json_array());
    for (size_t i = 0; i < spec->labels.count; i++)
        rec_json_push(names, rec_json_new_text(spec->labels.items[i]));
}

/* Returns the kind that most records have. */
static rec_kind add_kinds(const rec_stat_report *report, const rec_key_stats *key,
                          json_object *line)
{
    rec_kind usual = REC_KIND_NONE;
    uint64_t total = 0;
    json_object *kinds = rec_json_object();
    for (rec_kind kind = REC_KIND_BYTES; kind <= REC_KIND_INT64; kind++) {
        total += key->kinds[kind];
        usual = key->kinds[kind] > key->kinds[usual] ? kind : usual;
        if (key->kinds[kind] > 0)
            rec_json_set_count(kinds, rec_kind_name(kind), key->kinds[kind]);
    }
    rec_json_set_text(line, "kind", rec_kind_name(usual));
    rec_json_set(line, "kinds", kinds);
    add_odd(report, line, "kind",
            rec_variants_other_than(&key->kind_variants, usual, total - key->kinds[usual]));
    return usual;
}

static void add_odd_lengths(const rec_stat_report *report, const rec_key_stats *key,
                            json_object *line)
{
    uint64_t total = key->lengths.histogram.total;
    rec_class *ranked = rec_classes_ranked(&key->length_classes);
    rec_class usual = ranked[0];
    free(ranked);
    if (usual.count <= total / 2 ||
        (total - usual.count > REC_FIRST_LOCATIONS && usual.count < total / 10 * USUAL_TENTHS))
        return;
    json_object *odd =
        add_odd(report, line, "length",
                rec_variants_other_than(&key->length_variants, usual.value, total - usual.count));
    if (odd)
        rec_json_set(odd, "usual", rec_json_new_int(usual.value));
}

static json_object *feature_line(const rec_stat_report *report, rec_view name,
                                 const rec_key_stats *key, bool is_list)
{
    json_object *line = rec_report_new_line("feature");
    rec_locations absent = rec_stats_absent(&report->stats, key);
    rec_json_set(line, "key", rec_json_new_bytes(name));
    rec_json_set_bool(line, "feature_list", is_list);
    rec_json_set_count(line, "present", key->present);
    rec_json_set_count(line, "absent", absent.count);
    rec_json_set_count(line, "empty", key->empty.count);
    rec_json_set(line, "odd", rec_json_array());
    rec_kind kind = add_kinds(report, key, line);
    rec_feature_spec recorded = {0};
    if (rec_recorded_find(&report->recorded, name, kind, &recorded))
        add_recorded(line, &recorded);
    add_int_spread(line, "steps", &key->steps);
    add_int_spread(line, "lengths", &key->lengths);
    add_int_spread(line, "int64", &key->integers);
    add_int_spread(line, "bytes", &key->sizes);
    if (key->floats.histogram.total > 0)
        add_spread(line, "float", new_float(key->floats.min), new_float(key->floats.max),
                   rec_float_spread_mean(&key->floats), &key->floats.histogram);
    add_packed(line, &key->packed);
    rec_json_set_count(line, "nan", key->nans);
    rec_json_set_count(line, "infinity", key->infinities);
    if (kind == REC_KIND_INT64 || kind == REC_KIND_BYTES)
        add_classes(line, kind == REC_KIND_INT64 ? &key->integer_classes : &key->text_classes,
                    &recorded);
    add_odd(report, line, "absent", absent);
    add_odd(report, line, "empty", key->empty);
    add_odd_lengths(report, key, line);
    add_odd(report, line, "nan", key->with_nan);
    add_odd(report, line, "infinity", key->with_infinity);
    return line;
}

static void report_features(cli_run *cli, const rec_stat_report *report, bool lists)
{
    const rec_stats_table *table = lists ? &report->stats.lists : &report->stats.features;
    size_t *order = rec_keys_in_order(&table->keys);
    for (size_t i = 0; i < table->keys.count; i++)
        cli_report(
            cli, feature_line(report, table->keys.items[order[i]], table->items[order[i]], lists));
    free(order);
}

void cli_stat_report(cli_run *cli, const rec_stat_report *report)
{
    for (size_t d = 0, first = 0; d < report->datasets->count; d++) {
        const rec_dataset *dataset = &report->datasets->items[d];
        cli_report(cli, dataset_line(report, dataset, first));
        for (size_t f = 0; f < dataset->count; f++)
            cli_report(cli, file_line(report, first++));
    }
    report_features(cli, report, false);
    report_features(cli, report, true);
    json_object *summary = cli_summary(report->file_count, &report->total, 0, 0, true);
    add_sizes(report, 0, report->file_count, summary);
    rec_json_set(summary, "odd", rec_json_array());
    add_odd(report, summary, "not-example", report->not_examples);
    add_odd(report, summary, "encoding", report->ambiguous);
    cli_end_report(cli, summary, NULL);
}
