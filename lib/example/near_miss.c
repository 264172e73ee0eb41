#include "example/near_miss.h"

#include "base/alloc.h"

#include <ctype.h>

#define LONGEST_NAME 64

static bool alike(uint8_t a, uint8_t b)
{
    return tolower(a) == tolower(b) || (ispunct(a) && ispunct(b));
}

/* Insertions, deletions, replacements and swaps of neighbours. Case and punctuation are free. */
static size_t edit_distance(rec_view a, rec_view b)
{
    uint8_t cost[LONGEST_NAME + 1][LONGEST_NAME + 1];
    for (size_t i = 0; i <= a.size; i++) {
        for (size_t j = 0; j <= b.size; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = (uint8_t)(i + j);
                continue;
            }
            int least = REC_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            least = REC_MIN(least, cost[i - 1][j - 1] + !alike(a.data[i - 1], b.data[j - 1]));
            if (i > 1 && j > 1 && a.data[i - 1] == b.data[j - 2] && a.data[i - 2] == b.data[j - 1])
                least = REC_MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)least;
        }
    }
    return cost[a.size][b.size];
}

void rec_near_miss_offer(rec_near_miss *search, rec_view candidate)
{
    size_t longer = REC_MAX(search->wanted.size, candidate.size);
    size_t tolerance = REC_MIN(longer / 3, 3);
    if (longer > LONGEST_NAME || longer - REC_MIN(search->wanted.size, candidate.size) > tolerance)
        return;
    size_t distance = edit_distance(search->wanted, candidate);
    if (distance <= tolerance && (!search->found || distance < search->distance))
        *search = (rec_near_miss){search->wanted, true, candidate, distance};
}

rec_status rec_near_miss_hint(const rec_near_miss *search, rec_error *err)
{
    if (search->found)
        rec_hint(err, "did you mean \"%.*s\"?", (int)search->best.size, search->best.data);
    return err->status;
}
