/*
 * The password and the query of an http(s) URL may be credentials, and names end up in messages,
 * reports and files. So a command swaps such a URL for a harmless name as it starts, and only the
 * web back end swaps it back.
 */
#ifndef REC_STORE_SECRET_URL_H
#define REC_STORE_SECRET_URL_H

/*
 * Takes `SPLIT=URL` too. Call it before any thread starts. A new name lasts as long as the process.
 */
const char *rec_url_conceal(const char *path);
/*
 * A name that was worked out, such as a shard's or a manifest's, gets the password and query of a
 * URL that was given in or above its directory. Any other comes back as it is. The caller frees it.
 */
char *rec_url_reveal(const char *name);

#endif
