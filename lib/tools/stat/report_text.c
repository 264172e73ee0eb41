/* The lines of a report, for people. */
#include "base/alloc.h"
#include "tools/stat/stat.h"
#include "json/json.h"

#include <inttypes.h>

#define SHOWN_CLASSES 10

typedef struct {
    rec_strings *lines;
    rec_buf line;
} writer;

static void end_line(writer *w)
{
    rec_strings_take(w->lines, rec_buf_take_text(&w->line));
}

/* A string or a number, as the JSON has it. */
static const char *text_of(json_object *object, const char *key)
{
    return json_object_get_string(json_object_object_get(object, key));
}

static uint64_t count_of(json_object *object, const char *key)
{
    return json_object_get_uint64(json_object_object_get(object, key));
}

static double real_of(json_object *object, const char *key)
{
    return json_object_get_double(json_object_object_get(object, key));
}

static void add_counted(writer *w, uint64_t count, const char *noun)
{
    rec_buf_printf(&w->line, "%" PRIu64 " %s%s", count, noun, rec_plural(count));
}

static void add_tally(writer *w, json_object *line)
{
    add_counted(w, count_of(line, "records"), "record");
    rec_buf_printf(&w->line, ", %s, digest %s", rec_size_text(count_of(line, "payload_bytes")).text,
                   text_of(line, "digest"));
}

static void add_place(writer *w, json_object *place)
{
    rec_buf_printf(&w->line, "%s record %s at byte %s", text_of(place, "file"),
                   text_of(place, "record"), text_of(place, "offset"));
}

static void describe_total(writer *w, const char *name, json_object *line)
{
    json_object *largest = json_object_object_get(line, "largest_record");
    rec_buf_printf(&w->line, "%s: ", name);
    add_counted(w, count_of(line, "files"), "file");
    rec_buf_add_text(&w->line, ", ");
    add_tally(w, line);
    end_line(w);
    if (!largest)
        return;
    rec_buf_printf(&w->line, "  largest record: %s, ",
                   rec_size_text(count_of(largest, "payload_bytes")).text);
    add_place(w, largest);
    end_line(w);
}

static void describe_dataset(writer *w, json_object *line)
{
    json_object *records = json_object_object_get(line, "shard_records");
    json_object *bytes = json_object_object_get(line, "shard_bytes");
    describe_total(w, text_of(line, "dataset"), line);
    if (count_of(line, "files") < 2)
        return;
    rec_buf_printf(&w->line, "  shards: %s to %s records (skew %.2f), %s to %s (skew %.2f)",
                   text_of(records, "min"), text_of(records, "max"), real_of(records, "skew"),
                   rec_size_text(count_of(bytes, "min")).text,
                   rec_size_text(count_of(bytes, "max")).text, real_of(bytes, "skew"));
    end_line(w);
}

static void describe_file(writer *w, json_object *line)
{
    rec_buf_printf(&w->line, "  %s: ", text_of(line, "file"));
    add_tally(w, line);
    if (strcmp(text_of(line, "compression"), "none") != 0)
        rec_buf_printf(&w->line, ", %s", text_of(line, "compression"));
    if (text_of(line, "index"))
        rec_buf_printf(&w->line, ", index %s", text_of(line, "index"));
    end_line(w);
}

/* A bin with anything in it gets at least the lowest bar, so that outliers show. */
static void add_bars(writer *w, json_object *counts)
{
    static const char *const bars[] = {" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"};
    uint64_t most = 1;
    for (size_t i = 0; i < rec_json_length(counts); i++)
        most = REC_MAX(most, json_object_get_uint64(json_object_array_get_idx(counts, i)));
    for (size_t i = 0; i < rec_json_length(counts); i++) {
        uint64_t count = json_object_get_uint64(json_object_array_get_idx(counts, i));
        rec_buf_add_text(&w->line, bars[(count * 8 + most - 1) / most]);
    }
}

static void describe_spread(writer *w, json_object *line, const char *name, const char *label)
{
    json_object *spread = json_object_object_get(line, name);
    if (!spread)
        return;
    rec_buf_printf(&w->line, "  %-8s ", label);
    if (strcmp(text_of(spread, "min"), text_of(spread, "max")) == 0) {
        rec_buf_printf(&w->line, "always %s", text_of(spread, "min"));
    } else {
        rec_buf_printf(&w->line, "%s to %s, mean %.6g  ", text_of(spread, "min"),
                       text_of(spread, "max"), real_of(spread, "mean"));
        add_bars(w, json_object_object_get(json_object_object_get(spread, "histogram"), "counts"));
    }
    end_line(w);
}

static void describe_classes(writer *w, json_object *classes)
{
    size_t count = rec_json_length(classes);
    if (count == 0)
        return;
    rec_buf_printf(&w->line, "  %-8s %zu distinct", "classes", count);
    bool repeats = count_of(json_object_array_get_idx(classes, 0), "count") > 1;
    for (size_t i = 0; repeats && i < REC_MIN(count, SHOWN_CLASSES); i++) {
        json_object *class = json_object_array_get_idx(classes, i);
        rec_buf_printf(&w->line, "%s %s", i == 0 ? ":" : ",",
                       rec_json_line(json_object_object_get(class, "value")));
        if (text_of(class, "name"))
            rec_buf_printf(&w->line, "=%s", text_of(class, "name"));
        rec_buf_printf(&w->line, " (%s)", text_of(class, "count"));
    }
    rec_buf_add_text(&w->line, !repeats ? ", each once" : count > SHOWN_CLASSES ? ", ..." : "");
    end_line(w);
}

static void describe_odd(writer *w, json_object *line, json_object *odd)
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
    const char *what = text_of(odd, "what"), *noun = "record";
    rec_buf_add_text(&w->line, "  ");
    if (text_of(line, "key"))
        rec_buf_printf(&w->line, "`%s` ", text_of(line, "key"));
    for (size_t i = 0; i < REC_COUNT(phrases); i++) {
        if (strcmp(what, phrases[i].what) == 0)
            rec_buf_printf(&w->line, "%s ", phrases[i].says);
    }
    bool of_length = strcmp(what, "length") == 0, of_kind = strcmp(what, "kind") == 0;
    if (of_length)
        rec_buf_printf(&w->line, "has %s value%s in all but ", text_of(odd, "usual"),
                       rec_plural(count_of(odd, "usual")));
    if (of_kind)
        rec_buf_printf(&w->line, "is %s in all but ", text_of(line, "kind"));
    if ((of_length || of_kind) && rec_json_bool(line, "feature_list"))
        noun = "step";
    add_counted(w, count_of(odd, "count"), noun);
    json_object *first = json_object_object_get(odd, "first");
    rec_buf_add_text(&w->line, count_of(odd, "count") > rec_json_length(first) ? ", first:" : ":");
    end_line(w);
    for (size_t i = 0; i < rec_json_length(first); i++) {
        rec_buf_add_text(&w->line, "    ");
        add_place(w, json_object_array_get_idx(first, i));
        end_line(w);
    }
}

static void describe_feature(writer *w, json_object *line)
{
    end_line(w);
    rec_buf_printf(&w->line, "%s: %s%s, in ", text_of(line, "key"), text_of(line, "kind"),
                   rec_json_bool(line, "feature_list") ? " feature list" : "");
    add_counted(w, count_of(line, "present"), "record");
    static const char *const counts[] = {"absent", "empty", "nan", "infinity"};
    for (size_t i = 0; i < REC_COUNT(counts); i++) {
        if (count_of(line, counts[i]) > 0)
            rec_buf_printf(&w->line, ", %s %s", counts[i], text_of(line, counts[i]));
    }
    end_line(w);
    describe_spread(w, line, "steps", "steps");
    describe_spread(w, line, "lengths", "length");
    describe_spread(w, line, "int64", "values");
    describe_spread(w, line, "float", "values");
    describe_spread(w, line, "bytes", "bytes");
    describe_classes(w, json_object_object_get(line, "classes"));
}

void rec_stat_describe(json_object *line, rec_strings *text)
{
    writer w = {.lines = text};
    const char *type = text_of(line, "type");
    if (strcmp(type, "dataset") == 0) {
        describe_dataset(&w, line);
    } else if (strcmp(type, "file") == 0) {
        describe_file(&w, line);
    } else if (strcmp(type, "feature") == 0) {
        describe_feature(&w, line);
    } else {
        end_line(&w);
        describe_total(&w, "total", line);
    }
    json_object *odd = json_object_object_get(line, "odd");
    for (size_t i = 0; i < rec_json_length(odd); i++)
        describe_odd(&w, line, json_object_array_get_idx(odd, i));
}
