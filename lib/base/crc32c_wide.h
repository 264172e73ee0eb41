/*
 * CRC-32C on x86 processors with 256-bit carry-less multiplication. ISA-L uses either that unit,
 * with AVX-512, or the CRC instruction. This keeps both busy at once.
 */
#ifndef REC_BASE_CRC32C_WIDE_H
#define REC_BASE_CRC32C_WIDE_H

#include "base/bytes.h"

/* Runs the CRC's register over a prefix of the data, and returns its size; 0 on other processors.
 */
size_t rec_crc32c_wide(uint32_t *state, const uint8_t *data, size_t size);

#endif
