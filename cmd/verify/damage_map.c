#include "verify/damage_map.h"

#include "base/alloc.h"

#define WIDTH 32

void cli_damage_map_mark(cli_damage_map *map, uint64_t offset, uint64_t length)
{
    uint64_t last = offset + REC_MIN(REC_MAX(length, 1) - 1, UINT64_MAX - offset);
    for (; last >> map->shift >= CLI_MAP_CELLS; map->shift++) {
        for (size_t i = 0; i < CLI_MAP_CELLS; i++)
            map->cells[i] = i < CLI_MAP_CELLS / 2 && (map->cells[2 * i] || map->cells[2 * i + 1]);
    }
    for (uint64_t i = offset >> map->shift; i <= last >> map->shift; i++)
        map->cells[i] = true;
    map->marked = true;
}

static size_t column_of(uint64_t offset, uint64_t size)
{
    return offset >= size ? WIDTH - 1 : (size_t)((long double)offset * WIDTH / (long double)size);
}

rec_short_text cli_damage_map_draw(const cli_damage_map *map, uint64_t size)
{
    rec_short_text picture = {"["};
    memset(picture.text + 1, '.', WIDTH);
    picture.text[WIDTH + 1] = ']';
    for (uint64_t i = 0; i < CLI_MAP_CELLS; i++) {
        if (!map->cells[i])
            continue;
        size_t first = column_of(i << map->shift, size);
        uint64_t end = (i + 1) << map->shift;
        size_t last =
            REC_MAX(first, column_of(end, size) - (end < size && first < column_of(end, size)));
        memset(picture.text + 1 + first, 'X', last - first + 1);
    }
    return picture;
}
