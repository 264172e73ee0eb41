/*
 * Follows the structure of JSON one token at a time, in constant memory, so that text of any size
 * can be passed over. It checks brackets, commas and colons, but not what is inside a token.
 */
#ifndef REC_INGEST_JSON_SCANNER_H
#define REC_INGEST_JSON_SCANNER_H

#include "ingest/row.h"

typedef enum {
    REC_TOKEN_PARTIAL, /* it goes on past the text; the scanner has not moved */
    REC_TOKEN_BAD,
    REC_TOKEN_FILLER, /* spaces, a comma or a colon */
    REC_TOKEN_KEY,
    REC_TOKEN_SCALAR,
    REC_TOKEN_OBJECT, /* the opening bracket, as for an array */
    REC_TOKEN_ARRAY,
    REC_TOKEN_CLOSE,
} rec_token_kind;

typedef struct {
    rec_token_kind kind;
    size_t size;
} rec_token;

/* Starts zeroed. At depth 0, values may follow each other. */
typedef struct {
    unsigned depth;
    uint64_t arrays; /* a bit for each open bracket, the innermost lowest */
    enum {
        REC_EXPECT_VALUE,
        REC_EXPECT_FIRST, /* a member, an element or the closing bracket */
        REC_EXPECT_KEY,
        REC_EXPECT_COLON,
        REC_EXPECT_COMMA, /* or the closing bracket */
    } expects;
} rec_json_scanner;

/* The token that `text` starts with. `last` says that the input ends with the text. */
rec_token rec_json_scan(rec_json_scanner *self, rec_view text, bool last);
/* Puts the text of a key's token in `name`. */
void rec_json_token_name(rec_view token, rec_buf *name);

#endif
