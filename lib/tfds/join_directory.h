/* The metadata of a TFDS directory that is merged from several: citations, licences and so on. */
#ifndef REC_TFDS_JOIN_DIRECTORY_H
#define REC_TFDS_JOIN_DIRECTORY_H

#include "example/schema.h"
#include "tfds/directory.h"

/*
 * Adds what the info of `from` has and that of `into` lacks. Texts such as the citation are put one
 * after the other, and lists are united. Of anything else the first's stays, and its name is added
 * to `conflicts`.
 */
void rec_tfds_join_infos(json_object *into, json_object *from, rec_strings *conflicts);

/*
 * Joins the infos, and adds the side files of `from` to those that go along. Where two of one name
 * differ the later becomes NAME.2, with a warning. If such a file belongs to a feature, as a
 * vocabulary does, the records mean different things: REC_BAD_DATA. `schema` is the joined one,
 * from which the features and the label files are written.
 */
REC_MUST rec_status rec_tfds_join_directories(rec_store *store, rec_observer *observer,
                                              const rec_schema *schema, rec_tfds_directory *into,
                                              const rec_tfds_directory *from, rec_error *err);

#endif
