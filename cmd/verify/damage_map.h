/* A one-line picture of where a file is damaged, gathered before its length is known. */
#ifndef REC_CMD_VERIFY_DAMAGE_MAP_H
#define REC_CMD_VERIFY_DAMAGE_MAP_H

#include "base/text.h"

#define CLI_MAP_CELLS 1024

/* Starts zeroed. */
typedef struct {
    unsigned shift; /* a cell covers 1 << shift bytes */
    bool marked;
    bool cells[CLI_MAP_CELLS];
} cli_damage_map;

void cli_damage_map_mark(cli_damage_map *map, uint64_t offset, uint64_t length);
/* Such as [....X......XX...], for a file of `size` bytes. */
rec_short_text cli_damage_map_draw(const cli_damage_map *map, uint64_t size);

#endif
