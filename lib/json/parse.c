/* Builds json-c's trees with yajl: out of memory, json-c's own parser misreads or crashes. */
#include "base/alloc.h"
#include "json/json.h"

#include <errno.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#define MAX_DEPTH 256

typedef struct {
    json_object *root;
    json_object *open[MAX_DEPTH];
    size_t depth;
    rec_buf key, number;
    char *refusal;
} builder;

static void *allocate(void *unused, size_t size)
{
    (void)unused;
    return rec_realloc(NULL, size, 1);
}

static void *reallocate(void *unused, void *memory, size_t size)
{
    (void)unused;
    return rec_realloc(memory, size, 1);
}

static void release(void *unused, void *memory)
{
    (void)unused;
    free(memory);
}

struct yajl_handle_t *rec_json_parser_new(const void *callbacks, void *context)
{
    return yajl_alloc(callbacks, &(yajl_alloc_funcs){allocate, reallocate, release, NULL}, context);
}

static int add(builder *self, json_object *value)
{
    if (self->depth == 0)
        self->root = value;
    else if (json_object_is_type(self->open[self->depth - 1], json_type_array))
        rec_json_push(self->open[self->depth - 1], value);
    else
        rec_json_set(self->open[self->depth - 1], rec_buf_text(&self->key), value);
    return true;
}

static int on_null(void *context)
{
    return add(context, NULL);
}

static int on_boolean(void *context, int value)
{
    return add(context, rec_allocated(json_object_new_boolean(value)));
}

static int on_number(void *context, const char *digits, size_t size)
{
    builder *self = context;
    self->number.size = 0;
    rec_buf_add(&self->number, digits, size);
    const char *text = rec_buf_text(&self->number);
    uint64_t count;
    if (rec_parse_count(text, &count))
        return add(self, rec_allocated(count > INT64_MAX ? json_object_new_uint64(count)
                                                         : json_object_new_int64((int64_t)count)));
    char *end = NULL;
    errno = 0;
    int64_t negative = strtoll(text, &end, 10);
    bool whole = *end == 0 && errno == 0;
    return add(self, rec_allocated(whole ? json_object_new_int64(negative)
                                         : json_object_new_double_s(strtod(text, NULL), text)));
}

static int on_string(void *context, const unsigned char *text, size_t size)
{
    return add(context, rec_allocated(json_object_new_string_len((const char *)text, (int)size)));
}

static int on_key(void *context, const unsigned char *text, size_t size)
{
    builder *self = context;
    self->key.size = 0;
    rec_buf_add(&self->key, text, size);
    /* In both cases json-c would drop something in silence. */
    const char *key = rec_buf_text(&self->key);
    if (strlen(key) != size)
        self->refusal = rec_strdup("a key holds a NUL");
    else if (json_object_object_get_ex(self->open[self->depth - 1], key, NULL))
        self->refusal = rec_format("\"%.200s\" is given twice", key);
    return !self->refusal;
}

static int enter(builder *self, json_object *container)
{
    add(self, container);
    if (self->depth == MAX_DEPTH) {
        self->refusal = rec_strdup("it is nested too deep");
        return false;
    }
    self->open[self->depth++] = container;
    return true;
}

static int on_object(void *context)
{
    return enter(context, rec_json_object());
}

static int on_array(void *context)
{
    return enter(context, rec_json_array());
}

static int on_end(void *context)
{
    ((builder *)context)->depth--;
    return true;
}

rec_status rec_json_parse(rec_view text, const char *name, json_object **json, rec_error *err)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    *json = NULL;
    if (text.size >= INT32_MAX)
        return rec_fail(err, REC_LIMIT, "\"%s\" is too large to read as JSON", name);
    if (text.size >= 3 && memcmp(text.data, "\xef\xbb\xbf", 3) == 0)
        text = rec_view_of(text.data + 3, text.size - 3);

    builder self = {0};
    yajl_handle parser = rec_json_parser_new(&callbacks, &self);
    yajl_config(parser, yajl_allow_comments, 1);
    /* Our notes keep file names byte for byte. */
    yajl_config(parser, yajl_dont_validate_strings, 1);
    bool so_far = text.size == 0 || yajl_parse(parser, text.data, text.size) == yajl_status_ok;
    size_t end = REC_MIN(yajl_get_bytes_consumed(parser), text.size), line = 1;
    bool valid = so_far && yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    rec_buf_free(&self.key);
    rec_buf_free(&self.number);
    if (valid && json_object_is_type(self.root, json_type_object)) {
        *json = self.root;
        return REC_OK;
    }

    json_object_put(self.root);
    for (size_t i = 0; i + 1 < end; i++)
        line += text.data[i] == '\n';
    const char *why = self.refusal         ? self.refusal
                      : valid              ? "expected an object"
                      : !rec_is_utf8(text) ? "it is not UTF-8 text"
                      : so_far             ? "it ends too early"
                                           : "look for a spare comma or a wrong quote";
    rec_error_set(err, REC_BAD_DATA, "\"%s\", line %zu: invalid JSON: %s", name, line, why);
    free(self.refusal);
    return REC_BAD_DATA;
}
