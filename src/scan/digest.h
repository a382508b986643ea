#ifndef HSSRECON_SCAN_DIGEST_H
#define HSSRECON_SCAN_DIGEST_H

#include <stdint.h>
#include <string.h>

/* A quick hash, to name files and to notice torn writes. It is no defence against forgery. Pass one
 * digest as the seed of the next to cover several pieces. */
static inline uint64_t hss_digest(uint64_t seed, const void *bytes, size_t length)
{
    uint64_t state = seed + length + 1;
    for (size_t done = 0; done < length; done += sizeof state) {
        uint64_t word = 0;
        if (length - done >= sizeof word)
            memcpy(&word, (const uint8_t *)bytes + done, sizeof word);
        else
            memcpy(&word, (const uint8_t *)bytes + done, length - done);
        state = (state ^ word) * 0x9e3779b97f4a7c15;
        state ^= state >> 32;
    }
    return state;
}

#endif
