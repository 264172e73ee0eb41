/* The lines of a report, for people. */
#include "stat/report.h"

#include "base/alloc.h"

#include <inttypes.h>

#define SHOWN_CLASSES 10

static void end_line(rec_buf *text)
{
    cli_print("%s", rec_buf_text(text));
    text->size = 0;
}

static double real_of(json_object *object, const char *key)
{
    return json_object_get_double(json_object_object_get(object, key));
}

static void add_counted(rec_buf *text, uint64_t count, const char *noun)
{
    rec_buf_printf(text, "%" PRIu64 " %s%s", count, noun, rec_plural(count));
}

static void add_tally(rec_buf *text, json_object *line)
{
    add_counted(text, cli_count_of(line, "records"), "record");
    rec_buf_printf(text, ", %s, digest %s", rec_size_text(cli_count_of(line, "payload_bytes")).text,
                   cli_text_of(line, "digest"));
}

static void add_place(rec_buf *text, json_object *place)
{
    rec_buf_printf(text, "%s record %s at byte %s", cli_text_of(place, "file"),
                   cli_text_of(place, "record"), cli_text_of(place, "offset"));
}

static void describe_total(rec_buf *text, const char *name, json_object *line)
{
    json_object *largest = json_object_object_get(line, "largest_record");
    rec_buf_printf(text, "%s: ", name);
    add_counted(text, cli_count_of(line, "files"), "file");
    rec_buf_add_text(text, ", ");
    add_tally(text, line);
    end_line(text);
    if (!largest)
        return;
    rec_buf_printf(text, "  largest record: %s, ",
                   rec_size_text(cli_count_of(largest, "payload_bytes")).text);
    add_place(text, largest);
    end_line(text);
}

static void describe_dataset(rec_buf *text, json_object *line)
{
    json_object *records = json_object_object_get(line, "shard_records");
    json_object *bytes = json_object_object_get(line, "shard_bytes");
    describe_total(text, cli_text_of(line, "dataset"), line);
    if (cli_count_of(line, "files") < 2)
        return;
    rec_buf_printf(text, "  shards: %s to %s records (skew %.2f), %s to %s (skew %.2f)",
                   cli_text_of(records, "min"), cli_text_of(records, "max"),
                   real_of(records, "skew"), rec_size_text(cli_count_of(bytes, "min")).text,
                   rec_size_text(cli_count_of(bytes, "max")).text, real_of(bytes, "skew"));
    end_line(text);
}

static void describe_file(rec_buf *text, json_object *line)
{
    rec_buf_printf(text, "  %s: ", cli_text_of(line, "file"));
    add_tally(text, line);
    if (strcmp(cli_text_of(line, "compression"), "none") != 0)
        rec_buf_printf(text, ", %s", cli_text_of(line, "compression"));
    if (cli_text_of(line, "index"))
        rec_buf_printf(text, ", index %s", cli_text_of(line, "index"));
    end_line(text);
}

/* A bin with anything in it gets at least the lowest bar, so that outliers show. */
static void add_bars(rec_buf *text, json_object *counts)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    uint64_t most = 1;
    for (size_t i = 0; i < rec_json_length(counts); i++)
        most = REC_MAX(most, json_object_get_uint64(json_object_array_get_idx(counts, i)));
    for (size_t i = 0; i < rec_json_length(counts); i++) {
        uint64_t count = json_object_get_uint64(json_object_array_get_idx(counts, i));
        rec_buf_add_text(text, bars[(count * 8 + most - 1) / most]);
    }
}

static void describe_spread(rec_buf *text, json_object *line, const char *name, const char *label)
{
    json_object *spread = json_object_object_get(line, name);
    if (!spread)
        return;
    rec_buf_printf(text, "  %-8s ", label);
    if (strcmp(cli_text_of(spread, "min"), cli_text_of(spread, "max")) == 0) {
        rec_buf_printf(text, "always %s", cli_text_of(spread, "min"));
    } else if (!json_object_object_get(spread, "mean")) {
        rec_buf_printf(text, "%s to %s", cli_text_of(spread, "min"), cli_text_of(spread, "max"));
    } else {
        rec_buf_printf(text, "%s to %s, mean %.6g  ", cli_text_of(spread, "min"),
                       cli_text_of(spread, "max"), real_of(spread, "mean"));
        add_bars(text,
                 json_object_object_get(json_object_object_get(spread, "histogram"), "counts"));
    }
    end_line(text);
}

/* Only where it says more than the kind of the values. */
static void describe_recorded(rec_buf *text, json_object *line)
{
    const char *type = cli_text_of(line, "recorded_type");
    json_object *names = json_object_object_get(line, "labels");
    if (!type || strcmp(type, cli_text_of(line, "kind")) == 0)
        return;
    rec_buf_printf(text, "  %-8s %s", "type", type);
    uint64_t classes = cli_count_of(line, "class_count");
    if (classes != REC_UNKNOWN)
        rec_buf_printf(text, " of %" PRIu64 " class%s", classes, classes == 1 ? "" : "es");
    for (size_t i = 0; i < REC_MIN(rec_json_length(names), SHOWN_CLASSES); i++)
        rec_buf_printf(text, "%s %zu=%s", i == 0 ? ":" : ",", i,
                       json_object_get_string(json_object_array_get_idx(names, i)));
    rec_buf_add_text(text, rec_json_length(names) > SHOWN_CLASSES ? ", ..." : "");
    end_line(text);
}

static void describe_classes(rec_buf *text, json_object *classes)
{
    size_t count = rec_json_length(classes);
    if (count == 0)
        return;
    rec_buf_printf(text, "  %-8s %zu distinct", "classes", count);
    bool repeats = cli_count_of(json_object_array_get_idx(classes, 0), "count") > 1;
    for (size_t i = 0; repeats && i < REC_MIN(count, SHOWN_CLASSES); i++) {
        json_object *class = json_object_array_get_idx(classes, i);
        rec_buf_printf(text, "%s %s", i == 0 ? ":" : ",",
                       rec_json_line(json_object_object_get(class, "value")));
        if (cli_text_of(class, "name"))
            rec_buf_printf(text, "=%s", cli_text_of(class, "name"));
        rec_buf_printf(text, " (%s)", cli_text_of(class, "count"));
    }
    rec_buf_add_text(text, !repeats ? ", each once" : count > SHOWN_CLASSES ? ", ..." : "");
    end_line(text);
}

static void describe_odd(rec_buf *text, json_object *line, json_object *odd)
{
    static const struct {
        const char *what, *says;
    } phrases[] = {
        {"absent", "is absent from"},
        {"empty", "is empty in"},
        {"nan", "has NaN in"},
        {"infinity", "has an infinity in"},
        {"not-example", "the payload is no Example in"},
        {"encoding", "tf.io.parse_example rejects or misreads the encoding of"},
    };
    const char *what = cli_text_of(odd, "what"), *noun = "record";
    rec_buf_add_text(text, "  ");
    if (cli_text_of(line, "key"))
        rec_buf_printf(text, "`%s` ", cli_text_of(line, "key"));
    for (size_t i = 0; i < REC_COUNT(phrases); i++) {
        if (strcmp(what, phrases[i].what) == 0)
            rec_buf_printf(text, "%s ", phrases[i].says);
    }
    bool of_length = strcmp(what, "length") == 0, of_kind = strcmp(what, "kind") == 0;
    if (of_length)
        rec_buf_printf(text, "has %s value%s in all but ", cli_text_of(odd, "usual"),
                       rec_plural(cli_count_of(odd, "usual")));
    if (of_kind)
        rec_buf_printf(text, "is %s in all but ", cli_text_of(line, "kind"));
    if ((of_length || of_kind) && rec_json_bool(line, "feature_list"))
        noun = "step";
    add_counted(text, cli_count_of(odd, "count"), noun);
    json_object *first = json_object_object_get(odd, "first");
    rec_buf_add_text(text, cli_count_of(odd, "count") > rec_json_length(first) ? ", first:" : ":");
    end_line(text);
    for (size_t i = 0; i < rec_json_length(first); i++) {
        rec_buf_add_text(text, "    ");
        add_place(text, json_object_array_get_idx(first, i));
        end_line(text);
    }
}

static void describe_feature(rec_buf *text, json_object *line)
{
    end_line(text);
    rec_buf_printf(text, "%s: %s%s, in ", cli_text_of(line, "key"), cli_text_of(line, "kind"),
                   rec_json_bool(line, "feature_list") ? " feature list" : "");
    add_counted(text, cli_count_of(line, "present"), "record");
    static const char *const counts[] = {"absent", "empty", "nan", "infinity"};
    for (size_t i = 0; i < REC_COUNT(counts); i++) {
        if (cli_count_of(line, counts[i]) > 0)
            rec_buf_printf(text, ", %s %s", counts[i], cli_text_of(line, counts[i]));
    }
    end_line(text);
    describe_recorded(text, line);
    describe_spread(text, line, "steps", "steps");
    describe_spread(text, line, "lengths", "length");
    describe_spread(text, line, "int64", "values");
    describe_spread(text, line, "float", "values");
    describe_spread(text, line, "packed", "values");
    describe_spread(text, line, "bytes", "bytes");
    describe_classes(text, json_object_object_get(line, "classes"));
}

void cli_stat_describe(const cli_run *cli, const rec_report_entry *entry)
{
    (void)cli;
    json_object *line = entry->line;
    rec_buf text = {0};
    const char *type = cli_text_of(line, "type");
    if (strcmp(type, "dataset") == 0) {
        describe_dataset(&text, line);
    } else if (strcmp(type, "file") == 0) {
        describe_file(&text, line);
    } else if (strcmp(type, "feature") == 0) {
        describe_feature(&text, line);
    } else {
        end_line(&text);
        describe_total(&text, "total", line);
    }
    json_object *odd = json_object_object_get(line, "odd");
    for (size_t i = 0; i < rec_json_length(odd); i++)
        describe_odd(&text, line, json_object_array_get_idx(odd, i));
    rec_buf_free(&text);
}
