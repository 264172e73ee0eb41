#include "json/digest.h"

#include "base/checksum.h"
#include "json/lexer.h"

#include <stdlib.h>

#define HASH_MARK 0xff

/* An object or an array that is open. */
typedef struct {
    bool is_object;
    uint64_t key, hash; /* of the member at hand, and of the items so far */
} level;

static uint64_t hash_scalar(rec_json_lexer *lexer)
{
    if (lexer->token != REC_JSON_NUMBER)
        return rec_hash64(lexer->token == REC_JSON_NULL ? (rec_view){0}
                                                        : rec_buf_view(&lexer->value),
                          lexer->token == REC_JSON_STRING);
    double number = strtod(rec_buf_text(&lexer->value), NULL) + 0.0; /* which makes -0 into 0 */
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    return rec_mix64(bits);
}

/* A sum does not depend on the order of the members. */
static void add_item(level *to, uint64_t item)
{
    to->hash = to->is_object ? to->hash + rec_mix64(to->key ^ item) : rec_mix64(to->hash + item);
}

/* Of the object or array that the lexer has just opened. */
static uint64_t hash_nested(rec_json_lexer *lexer)
{
    level levels[REC_JSON_MAX_DEPTH + 1];
    levels[0] = (level){0};
    do {
        level *top = &levels[lexer->depth];
        bool is_object = lexer->token == REC_JSON_OBJECT;
        if (is_object || lexer->token == REC_JSON_ARRAY)
            *top = (level){is_object, .hash = 1U + is_object};
        else if (lexer->token == REC_JSON_KEY)
            top->key = rec_hash64(rec_buf_view(&lexer->key), 0);
        else
            add_item(top, lexer->token == REC_JSON_CLOSE ? top[1].hash : hash_scalar(lexer));
    } while (lexer->depth > 0 && rec_json_next(lexer));
    return levels[0].hash;
}

void rec_json_add_digest(rec_buf *digest, rec_view json)
{
    rec_json_lexer lexer = {.text = json};
    size_t start = digest->size;
    if (rec_json_next(&lexer) && lexer.depth > 0) {
        rec_buf_add_byte(digest, HASH_MARK);
        rec_store64(rec_buf_reserve(digest, sizeof(uint64_t)), hash_nested(&lexer));
        digest->size += sizeof(uint64_t);
    } else if (lexer.token != REC_JSON_NULL) {
        rec_buf_add(digest, lexer.value.data, lexer.value.size);
    }
    if (lexer.token > REC_JSON_CLOSE || rec_json_next(&lexer) || lexer.token != REC_JSON_DONE) {
        digest->size = start;
        rec_buf_add(digest, json.data, json.size);
    }
    rec_buf_free(&lexer.key);
    rec_buf_free(&lexer.value);
}
