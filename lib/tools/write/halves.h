/*
 * Finds samples whose members do not lie together, so that each part would become a record:
 *
 *   a.tar: 1.jpg 2.jpg 1.txt            a key comes again, with other members
 *   a.tar: 1.jpg    b.tar: 1.txt        or in another archive, with none of the same
 *   a.tar: 1.jpg 1.txt 2.jpg            a member is alone, though its split has other kinds
 *
 * Whole samples may share a key, as where each shard counts from 0. Keys go through the sorter, so
 * any number of them fits in memory.
 */
#ifndef REC_TOOLS_WRITE_HALVES_H
#define REC_TOOLS_WRITE_HALVES_H

#include "tools/write/settings.h"

rec_halves *rec_halves_new(const rec_write_settings *settings);
/* Gets the members of one input in order and then NULL, before those of the next. */
REC_MUST rec_status rec_halves_add(rec_halves *self, size_t piece, const char *name,
                                   rec_error *err);
/* All of that for an input that is a folder. */
REC_MUST rec_status rec_halves_add_folder(rec_halves *self, size_t piece, rec_error *err);
REC_MUST rec_status rec_halves_refuse(rec_halves *self, rec_error *err);
void rec_halves_free(rec_halves *self);

#endif
