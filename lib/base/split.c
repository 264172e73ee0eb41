#include "base/split.h"

#include "base/alloc.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

/* Shares become integers, so that no rounding mode can move a row. */
#define SHARE_UNITS 1e6
/* The first of the usual words. */
#define LOOSE_WORDS 2

rec_status rec_split_check_name(const char *name, rec_error *err)
{
    const char *end = name;
    while (isalnum((unsigned char)*end) || *end == '_' || *end == '-')
        end++;
    if (end != name && *end == 0 && strcmp(name, "all") != 0)
        return REC_OK;
    rec_error_set(err, REC_USAGE, "\"%s\" cannot name a split", name);
    return rec_hint(err, "use letters, digits, _ and -; \"all\" is reserved");
}

const char *rec_split_word(rec_view word, bool loosely)
{
    static const char *const words[] = {"training", "testing", "train", "test", "validation",
                                        "valid",    "val",     "dev",   "eval"};
    for (size_t i = loosely ? 0 : LOOSE_WORDS; i < REC_COUNT(words); i++)
        if (strlen(words[i]) == word.size &&
            strncasecmp(words[i], (const char *)word.data, word.size) == 0)
            return words[i];
    return NULL;
}

static rec_status parse_share(char *item, rec_splits *splits, rec_error *err)
{
    char *equals = strchr(item, '=');
    char *end = NULL;
    double share = equals ? strtod(equals + 1, &end) : 0;
    if (!equals || !(share * SHARE_UNITS >= 1 && share <= 1e9) || (*end && strcmp(end, "%") != 0)) {
        rec_error_set(err, REC_USAGE, "--split: \"%s\" is not NAME=SHARE with a share above 0",
                      item);
        return rec_hint(err, "write it like --split train=80,test=20");
    }
    *equals = 0;
    REC_TRY(rec_split_check_name(item, err));
    if (rec_strings_contain(&splits->names, item))
        return rec_fail(err, REC_USAGE, "--split names \"%s\" twice", item);
    if (splits->names.count == REC_MAX_SPLITS)
        return rec_fail(err, REC_USAGE, "--split takes at most %d splits", REC_MAX_SPLITS);
    splits->units[splits->names.count] = (uint64_t)llround(share * SHARE_UNITS);
    splits->total_units += splits->units[splits->names.count];
    rec_strings_add(&splits->names, item);
    return REC_OK;
}

rec_status rec_splits_parse(const char *text, rec_splits *splits, rec_error *err)
{
    *splits = (rec_splits){0};
    char *copy = rec_strdup(text);
    rec_status status = REC_OK;
    for (char *rest = copy, *item; status == REC_OK && (item = strsep(&rest, ","));)
        status = parse_share(item + strspn(item, " "), splits, err);
    free(copy);
    if (status != REC_OK) {
        rec_splits_free(splits);
        return status;
    }

    uint64_t so_far = 0, total = splits->total_units;
    for (size_t i = 0; i < splits->names.count && total > 0; i++) {
        so_far += splits->units[i];
        splits->last_place[i] = (uint64_t)((unsigned __int128)UINT64_MAX * so_far / total);
    }
    return REC_OK;
}

void rec_splits_free(rec_splits *splits)
{
    rec_strings_free(&splits->names);
}
