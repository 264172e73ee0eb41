#include "codec/padding.h"

#include "base/alloc.h"

#define DEFAULT_RECORD_BLOCKS 20

static bool fills(uint64_t zeros, uint64_t end, uint64_t record_blocks)
{
    uint64_t record_bytes = record_blocks * REC_TAR_BLOCK_BYTES;
    return end % record_bytes == 0 && zeros < record_bytes;
}

/* Any file is one record of its own size, so of the large sizes only the customary ones count. */
bool rec_fills_tar_record(uint64_t zeros, uint64_t end)
{
    static const uint16_t large[] = {32, 64, 126, 128, 256, 512, 1024, 2048, 4096};
    bool found = false;
    for (uint64_t blocks = 1; blocks <= DEFAULT_RECORD_BLOCKS; blocks++)
        found |= fills(zeros, end, blocks);
    for (size_t i = 0; i < REC_COUNT(large); i++)
        found |= fills(zeros, end, large[i]);
    return found;
}

size_t rec_size_before_zeros(rec_view bytes)
{
    while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    return bytes.size;
}

size_t rec_count_leading_zeros(rec_view bytes)
{
    size_t count = 0;
    while (count < bytes.size && bytes.data[count] == 0)
        count++;
    return count;
}
