/* A store's listing under way: pages of keys in, names below one directory out. */
#ifndef REC_STORE_HTTP_PAGER_H
#define REC_STORE_HTTP_PAGER_H

#include "store/store.h"

typedef struct {
    char *prefix;          /* what keys start with */
    size_t directory_size; /* how much of it is left out of names */
    char *token;           /* of the next page; NULL before the first and after the last */
    rec_listing *listing;
} rec_pager;

void rec_pager_init(rec_pager *pager, const char *directory_key, const char *prefix,
                    rec_listing *listing);
/* Leaves out directory markers. */
void rec_pager_add(rec_pager *pager, const char *key, const rec_file_info *info);
/* Takes the token of the next page, or NULL; false if it leads back to the same page. */
bool rec_pager_turn_page(rec_pager *pager, const char *token);
void rec_pager_free(rec_pager *pager);

#endif
