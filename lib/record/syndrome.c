#include "record/syndrome.h"

#include <pthread.h>

#define POLYNOMIAL 0x82f63b78U

static uint32_t rewind_table[256];

static void fill_rewind_table(void)
{
    for (uint32_t top = 0; top < 256; top++) {
        uint32_t crc = top << 24;
        for (int bit = 0; bit < 8; bit++)
            crc = crc >> 31 ? (crc ^ POLYNOMIAL) << 1 | 1 : crc << 1;
        rewind_table[top] = crc;
    }
}

static void prepare_rewind(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_rewind_table);
}

/* Runs the CRC register back over one zero byte. */
static inline uint32_t rewind_byte(uint32_t crc)
{
    return crc << 8 ^ rewind_table[crc >> 24];
}

static bool is_one_bit(uint32_t value)
{
    return value != 0 && (value & (value - 1)) == 0;
}

bool rec_locate_flip(uint32_t syndrome, uint64_t size, rec_flip *flip)
{
    if (size >= REC_SYNDROME_PERIOD_BYTES)
        return false;
    prepare_rewind();
    /* A CRC is linear: rewound to the flipped byte, the syndrome is just that byte's error. */
    for (uint64_t byte = size; byte-- > 0;) {
        syndrome = rewind_byte(syndrome);
        if (syndrome < 256 && is_one_bit(syndrome)) {
            *flip = (rec_flip){byte, (unsigned)__builtin_ctz(syndrome)};
            return true;
        }
    }
    return false;
}

bool rec_locate_checked_flip(uint32_t computed_crc, uint32_t stored_masked, uint64_t size,
                             rec_flip *flip)
{
    uint32_t difference = rec_crc_mask(computed_crc) ^ stored_masked;
    if (size < REC_SYNDROME_PERIOD_BYTES && is_one_bit(difference)) {
        unsigned position = (unsigned)__builtin_ctz(difference);
        *flip = (rec_flip){size + position / 8, position % 8};
        return true;
    }
    return rec_locate_flip(computed_crc ^ rec_crc_unmask(stored_masked), size, flip);
}

bool rec_locate_header_flip(const uint8_t *header, rec_flip *flip, uint64_t *length)
{
    if (!rec_locate_checked_flip(rec_crc32c(0, header, 8), rec_load32(header + 8), 8, flip))
        return false;
    *length = rec_load64(header);
    if (flip->byte < 8)
        *length ^= (uint64_t)1 << (8 * flip->byte + flip->bit);
    return true;
}

double rec_flip_coincidence(uint64_t size)
{
    return 8.0 * (double)(size + REC_FOOTER_BYTES) / 4294967296.0;
}

bool rec_locate_insertion(rec_view payload, size_t extra, uint32_t stored_masked, size_t *at)
{
    size_t place = payload.size - extra;
    uint32_t syndrome = rec_crc32c(0, payload.data, place) ^ rec_crc_unmask(stored_masked);
    prepare_rewind();
    /* Moving the gap one byte to the left swaps one byte of the mended payload for another. */
    while (syndrome != 0 && place > 0) {
        place--;
        syndrome = rewind_byte(syndrome) ^ payload.data[place] ^ payload.data[place + extra];
    }
    *at = place;
    return syndrome == 0;
}
