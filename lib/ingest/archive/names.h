/* What the path of a file in a folder or archive says: its kind, its class and its sample. */
#ifndef REC_INGEST_ARCHIVE_NAMES_H
#define REC_INGEST_ARCHIVE_NAMES_H

#include "ingest/format.h"

/* False for what desktops and archivers leave behind, and for names that match no pattern. */
bool rec_member_is_wanted(const char *name, const rec_strings *patterns);
/* Whether what follows the last dot, or else all of `name`, is one of a list that ends in NULL. */
bool rec_has_extension(rec_view name, const char *const *extensions);
bool rec_is_image_name(rec_view name);
/* An image of any kind, a sound or a film. */
bool rec_is_media_name(rec_view name);
/* The folder that is the class, by a rec_rows_options' label_level. Its data is NULL if none is. */
rec_view rec_class_folder(rec_view path, int level);
/* The size of the sample's key at the start of `name`; 0 if it belongs to none. */
size_t rec_sample_key_size(const char *name, unsigned traits);
bool rec_in_one_sample(const char *name, const char *other, unsigned traits);
/* Makes neighbours of each sample's files. With no traits, the order is that of the bytes. */
void rec_sort_by_sample(rec_strings *names, unsigned traits);

#endif
