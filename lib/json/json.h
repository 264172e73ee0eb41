/*
 * Documents as trees: schemas, plans, replies and reports. json-c holds the trees, but neither
 * reads nor writes their text: when it cannot allocate, it drops some and goes on.
 */
#ifndef REC_JSON_JSON_H
#define REC_JSON_JSON_H

#include "base/error.h"
#include "base/text.h"

#include <json.h>

/* One whole JSON object, or REC_BAD_DATA with a message that names `name` and the line. */
REC_MUST rec_status rec_json_parse(rec_view text, const char *name, json_object **json,
                                   rec_error *err);
/* Appends one line for people and scripts; see rec_buf_add_json_string. */
void rec_buf_add_json(rec_buf *buf, json_object *json);
/* The forms that are stored. The text lives until `json` is freed, or is given to either again. */
const char *rec_json_line(json_object *json);
const char *rec_json_pretty(json_object *json);
/* The object again, from the text that one of those gave. */
json_object *rec_json_revive(const char *rendered);

json_object *rec_json_object(void);
json_object *rec_json_array(void);
json_object *rec_json_new_count(uint64_t value);
json_object *rec_json_new_int(int64_t value);
/* `text` is how it is written. Make no real number in any other way. */
json_object *rec_json_new_real(double value, const char *text);
json_object *rec_json_new_bytes(rec_view bytes);
/* Bytes that are not UTF-8 become \xNN, so that the document stays valid. */
json_object *rec_json_new_text(const char *text);
/* Keeps every byte, for our own notes, which must give a file name back as it was. */
json_object *rec_json_new_path(const char *path);
json_object *rec_json_new_paths(const rec_strings *paths);
/* These take over `value` and return it. */
json_object *rec_json_set(json_object *object, const char *key, json_object *value);
json_object *rec_json_push(json_object *array, json_object *value);
void rec_json_set_text(json_object *object, const char *key, const char *text);
void rec_json_set_count(json_object *object, const char *key, uint64_t value);
void rec_json_set_bool(json_object *object, const char *key, bool value);

/* Getters accept any `object`, NULL too. They give NULL or false for a missing or mistyped key. */
json_object *rec_json_get(json_object *object, const char *key, json_type type);
const char *rec_json_text(json_object *object, const char *key);
bool rec_json_count(json_object *object, const char *key, uint64_t *value);
bool rec_json_bool(json_object *object, const char *key);
/* Appends an array of strings. */
bool rec_json_texts(json_object *object, const char *key, rec_strings *texts);
/* The bytes of a string; for anything else, `data` is NULL. */
rec_view rec_json_as_bytes(json_object *value);
/* A string with no NUL inside, or NULL. */
const char *rec_json_as_text(json_object *value);
/* A non-negative integer, as a number or, as Google writes them, a string. */
bool rec_json_as_count(json_object *value, uint64_t *count);
/* 0 for anything but an array. */
size_t rec_json_length(json_object *array);

json_object *rec_finding_to_json(const rec_finding *finding);
bool rec_finding_from_json(json_object *json, rec_finding *finding);

#endif
