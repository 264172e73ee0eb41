#include "tfds/info.h"

#include "base/alloc.h"
#include "base/names.h"
#include "store/bookkeeping.h"
#include "store/path.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#define DEFAULT_TEMPLATE "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
#define LEAST_DIGITS 5
#define MAX_SPLIT_SHARDS 1000000
/* Of all file names together, since a long template times many shards could fill memory. */
#define MAX_NAME_BYTES (128 * REC_MIB)

/* Protobuf's JSON allows two spellings of each field. */
typedef struct {
    const char *camel, *snake;
} field;

static const field NAME = {"name", "name"};
static const field CONFIG_NAME = {"configName", "config_name"};
static const field CONFIG_DESCRIPTION = {"configDescription", "config_description"};
static const field CONFIG_TAGS = {"configTags", "config_tags"};
static const field FILE_FORMAT = {"fileFormat", "file_format"};
static const field OTHER_FORMATS = {"alternativeFileFormats", "alternative_file_formats"};
static const field TEMPLATE = {"filepathTemplate", "filepath_template"};
static const field SHARD_LENGTHS = {"shardLengths", "shard_lengths"};
static const field SUPERVISED_KEYS = {"supervisedKeys", "supervised_keys"};
static const field NUM_BYTES = {"numBytes", "num_bytes"};
static const field NUM_SHARDS = {"numShards", "num_shards"};

static json_object *get(json_object *object, field name, json_type type)
{
    json_object *value = rec_json_get(object, name.camel, type);
    return value ? value : rec_json_get(object, name.snake, type);
}

/* An empty string is protobuf's way to leave a field out. */
static const char *get_text(json_object *object, field name, const char *fallback)
{
    const char *text = rec_json_as_text(get(object, name, json_type_string));
    return text && text[0] != '\0' ? text : fallback;
}

static void drop(json_object *object, field name)
{
    json_object_object_del(object, name.camel);
    json_object_object_del(object, name.snake);
}

static void put(json_object *object, field name, json_object *value)
{
    json_object_object_del(object, name.snake);
    rec_json_set(object, name.camel, value);
}

static json_object *new_int64(uint64_t value)
{
    char text[24];
    snprintf(text, sizeof text, "%" PRIu64, value);
    return rec_json_new_text(text);
}

bool rec_tfds_is_metadata(const char *name)
{
    return strcmp(name, REC_TFDS_INFO) == 0 || strcmp(name, REC_TFDS_FEATURES) == 0 ||
           rec_ends_with(name, REC_TFDS_LABELS_SUFFIX);
}

bool rec_tfds_is_version(const char *name)
{
    for (int part = 0; part < 3; part++) {
        size_t digits = strspn(name, "0123456789");
        if (digits == 0 || (digits > 1 && name[0] == '0') || name[digits] != (part < 2 ? '.' : 0))
            return false;
        name += digits + 1;
    }
    return true;
}

static bool is_dataset_name(const char *name)
{
    return islower((unsigned char)name[0]) &&
           name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_")] == '\0';
}

rec_status rec_tfds_info_move(json_object *info, const char *directory, rec_error *err)
{
    char *path = rec_path_trim_slashes(directory);
    char *parent = rec_path_directory(path);
    char *grandparent = rec_path_directory(parent);
    const char *config = get_text(info, CONFIG_NAME, NULL);
    bool keeps_config = config && strcmp(config, rec_path_base(parent)) == 0;
    const char *name = rec_path_base(keeps_config ? grandparent : parent);
    rec_status st = REC_OK;
    if (!rec_tfds_is_version(rec_path_base(path)) || !is_dataset_name(name)) {
        st = rec_fail(err, REC_USAGE, "TFDS cannot load a dataset from \"%s\"", directory);
        rec_hint(err, "name it DATA_DIR/NAME/X.Y.Z, such as data/my_set/1.0.0; NAME starts with a "
                      "letter and has only lower-case letters, digits and _");
    } else {
        rec_json_set_text(info, "name", name);
        rec_json_set_text(info, "version", rec_path_base(path));
        if (!keeps_config) {
            drop(info, CONFIG_NAME);
            drop(info, CONFIG_DESCRIPTION);
            drop(info, CONFIG_TAGS);
        }
    }
    free(grandparent);
    free(parent);
    free(path);
    return st;
}

rec_status rec_tfds_info_new(const char *directory, json_object **info, rec_error *err)
{
    *info = rec_json_object();
    rec_status st = rec_tfds_info_move(*info, directory, err);
    if (st == REC_OK) {
        put(*info, FILE_FORMAT, rec_json_new_text(REC_TFDS_FORMAT));
    } else {
        json_object_put(*info);
        *info = NULL;
    }
    return st;
}

char *rec_tfds_stem(json_object *info, const char *split)
{
    const char *name = rec_json_text(info, "name");
    return rec_format("%s-%s." REC_TFDS_FORMAT, name ? name : "", split);
}

static json_object *find_or_add_split(json_object *info, const char *name)
{
    json_object *splits = rec_json_get(info, "splits", json_type_array);
    if (!splits)
        splits = rec_json_set(info, "splits", rec_json_array());
    for (size_t i = 0; i < rec_json_length(splits); i++) {
        json_object *split = json_object_array_get_idx(splits, i);
        const char *other = rec_json_text(split, "name");
        if (other && strcmp(other, name) == 0)
            return split;
    }
    json_object *split = rec_json_push(splits, rec_json_object());
    rec_json_set_text(split, "name", name);
    return split;
}

void rec_tfds_info_set_split(json_object *info, const char *split, const uint64_t *lengths,
                             size_t count, uint64_t payload_bytes)
{
    json_object *entry = find_or_add_split(info, split), *list = rec_json_array();
    for (size_t i = 0; i < count; i++)
        rec_json_push(list, new_int64(lengths[i]));
    put(entry, NUM_BYTES, new_int64(payload_bytes));
    put(entry, SHARD_LENGTHS, list);
    drop(entry, NUM_SHARDS);
}

void rec_tfds_info_name_shards(json_object *info, const char *split)
{
    put(find_or_add_split(info, split), TEMPLATE, rec_json_new_text(DEFAULT_TEMPLATE));
}

void rec_tfds_info_take_split(json_object *info, json_object *from, const char *split)
{
    json_object *old = find_or_add_split(info, split);
    json_object *splits = rec_json_get(info, "splits", json_type_array);
    size_t at = 0;
    while (json_object_array_get_idx(splits, at) != old)
        at++;
    if (json_object_array_put_idx(splits, at, json_object_get(find_or_add_split(from, split))) != 0)
        rec_out_of_memory();
}

void rec_tfds_info_drop_formats(json_object *info)
{
    drop(info, OTHER_FORMATS);
}

void rec_tfds_info_keep_splits(json_object *info, const rec_strings *splits)
{
    json_object *all = rec_json_get(info, "splits", json_type_array);
    for (size_t i = rec_json_length(all); i-- > 0;) {
        const char *name = rec_json_text(json_object_array_get_idx(all, i), "name");
        if (!name || !rec_strings_contain(splits, name))
            json_object_array_del_idx(all, i, 1);
    }
}

uint64_t rec_tfds_shard_count(uint64_t records, uint64_t bytes)
{
    uint64_t gibibytes = bytes / REC_GIB;
    if (gibibytes > 1024 && records > gibibytes)
        return REC_MIN((gibibytes + 1023) / 1024 * 1024, records);
    uint64_t most = REC_MIN(bytes / (64 * REC_MIB), records);
    uint64_t count = 1024;
    while (count > 1 && count > most)
        count /= 2;
    return count;
}

typedef struct {
    const char *dataset, *split;
    uint64_t index, count;
} shard_facts;

static bool skip(const char **text, const char *word)
{
    bool found = rec_starts_with(*text, word);
    if (found)
        *text += strlen(word);
    return found;
}

static bool fill_template(const char *pattern, const shard_facts *shard, rec_buf *name)
{
    int digits = REC_MAX(snprintf(NULL, 0, "%" PRIu64, shard->count), LEAST_DIGITS);
    name->size = 0;
    while (*pattern != '\0' && name->size < PATH_MAX) {
        if (*pattern != '{')
            rec_buf_add_byte(name, (uint8_t)*pattern++);
        else if (shard->dataset && skip(&pattern, "{DATASET}"))
            rec_buf_add_text(name, shard->dataset);
        else if (skip(&pattern, "{SPLIT}"))
            rec_buf_add_text(name, shard->split);
        else if (skip(&pattern, "{FILEFORMAT}"))
            rec_buf_add_text(name, REC_TFDS_FORMAT);
        else if (skip(&pattern, "{SHARD_INDEX}"))
            rec_buf_printf(name, "%0*" PRIu64, digits, shard->index);
        else if (skip(&pattern, "{NUM_SHARDS}"))
            rec_buf_printf(name, "%0*" PRIu64, digits, shard->count);
        else if (skip(&pattern, "{SHARD_X_OF_Y}"))
            rec_buf_printf(name, "%0*" PRIu64 "-of-%0*" PRIu64, digits, shard->index, digits,
                           shard->count);
        else
            return false;
    }
    return name->size < PATH_MAX;
}

typedef struct {
    const char *dataset;
    rec_names files;
    size_t name_bytes;
    rec_buf name;
} split_reader;

/* Returns what is wrong with the split, or NULL. */
static const char *read_split(split_reader *reader, json_object *json, rec_tfds_split *split)
{
    json_object *lengths = get(json, SHARD_LENGTHS, json_type_array);
    const char *pattern = get_text(json, TEMPLATE, DEFAULT_TEMPLATE);
    shard_facts shard = {reader->dataset, split->name, 0, rec_json_length(lengths)};
    if (shard.count > MAX_SPLIT_SHARDS)
        return "has too many shards";
    split->lengths = rec_alloc(shard.count + 1, sizeof *split->lengths);
    for (; shard.index < shard.count; shard.index++) {
        uint64_t *length = &split->lengths[shard.index];
        if (!rec_json_as_count(json_object_array_get_idx(lengths, shard.index), length) ||
            *length > INT64_MAX)
            return "has a shard length that is not a count";
        if (!fill_template(pattern, &shard, &reader->name))
            return "has a filepathTemplate that cannot be filled in";
        const char *name = rec_buf_text(&reader->name);
        if (!rec_path_is_inside(name) || rec_find_bookkeeping(name))
            return "names a file outside the dataset";
        if (!rec_names_insert(&reader->files, name))
            return "gives two shards one name";
        reader->name_bytes += reader->name.size;
        if (reader->name_bytes > MAX_NAME_BYTES)
            return "has too many shards";
        rec_strings_add(&split->files, name);
    }
    return NULL;
}

rec_status rec_tfds_splits_read(json_object *info, const char *path, rec_tfds_splits *splits,
                                rec_error *err)
{
    *splits = (rec_tfds_splits){0};
    if (strcmp(get_text(info, FILE_FORMAT, REC_TFDS_FORMAT), REC_TFDS_FORMAT) != 0)
        return REC_OK;
    /* Hugging Face writes a file of the same name, whose splits are an object. */
    json_object *all = rec_json_get(info, "splits", json_type_array);
    split_reader reader = {.dataset = get_text(info, NAME, NULL)};
    rec_status st = REC_OK;
    for (size_t i = 0; st == REC_OK && i < rec_json_length(all); i++) {
        json_object *json = json_object_array_get_idx(all, i);
        const char *name = get_text(json, NAME, NULL);
        if (!name) {
            st = rec_fail(err, REC_BAD_DATA, "\"%s\": split %zu has no name", path, i);
            break;
        }
        rec_tfds_split *split = REC_APPEND(splits->items, splits->count);
        split->name = rec_strdup(name);
        const char *fault = read_split(&reader, json, split);
        if (fault)
            st = rec_fail(err, REC_BAD_DATA, "\"%s\": split \"%s\" %s", path, name, fault);
    }
    rec_buf_free(&reader.name);
    rec_names_free(&reader.files);
    if (st != REC_OK)
        rec_tfds_splits_free(splits);
    return st;
}

void rec_tfds_list_formats(json_object *info, rec_strings *formats)
{
    json_object *others = get(info, OTHER_FORMATS, json_type_array);
    rec_strings_add(formats, get_text(info, FILE_FORMAT, REC_TFDS_FORMAT));
    for (size_t i = 0; i < rec_json_length(others); i++) {
        const char *format = rec_json_as_text(json_object_array_get_idx(others, i));
        if (format)
            rec_strings_add(formats, format);
    }
}

void rec_tfds_splits_free(rec_tfds_splits *splits)
{
    for (size_t i = 0; i < splits->count; i++) {
        free(splits->items[i].name);
        rec_strings_free(&splits->items[i].files);
        free(splits->items[i].lengths);
    }
    free(splits->items);
    *splits = (rec_tfds_splits){0};
}

/* Returns the node of the input, which is left empty. */
static json_object *start_supervised(json_object *info, const char *target)
{
    json_object *keys = rec_json_object();
    put(info, SUPERVISED_KEYS, keys);
    json_object *items =
        rec_json_set(rec_json_set(keys, "tuple", rec_json_object()), "items", rec_json_array());
    json_object *input = rec_json_push(items, rec_json_object());
    rec_json_set_text(rec_json_push(items, rec_json_object()), "featureKey", target);
    return input;
}

void rec_tfds_info_set_supervised(json_object *info, const char *input, const char *target)
{
    rec_json_set_text(start_supervised(info, target), "featureKey", input);
}

void rec_tfds_info_set_supervised_dict(json_object *info, const rec_names *names,
                                       const char *target)
{
    json_object *input = rec_json_set(start_supervised(info, target), "dict", rec_json_object());
    json_object *dict = rec_json_set(input, "dict", rec_json_object());
    for (size_t i = 0; i < names->count; i++) {
        const char *name = rec_names_text(names, i);
        if (strcmp(name, target) != 0)
            rec_json_set_text(rec_json_set(dict, name, rec_json_object()), "featureKey", name);
    }
}
