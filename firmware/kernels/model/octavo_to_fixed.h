/* A float in 31-bit fixed point, with no float arithmetic. */
#ifndef OCTAVO_TO_FIXED_H
#define OCTAVO_TO_FIXED_H

#include "octavo_kernel.h"

#define OCTAVO_NOT_FIXED 0x40000000L

/*
 * x * 2^(126 - scale), rounded towards zero. A NaN, an infinity, or a result of 2^30 or more in
 * size gives OCTAVO_NOT_FIXED.
 */
OCTAVO_INLINE int32_t octavo_to_fixed(const float *x, uint8_t scale) {
    const uint16_t high = OCTAVO_UPPER_HALF(*x);
    const uint8_t exponent = (uint8_t)((uint16_t)(high << 1) >> 8);
    const int16_t places = (int16_t)(scale + 32 - exponent);
    if (places < 2 || exponent == 255) {
        return OCTAVO_NOT_FIXED;
    }
    if (places >= 32) {
        return 0;
    }
    uint32_t size = (uint32_t)(uint8_t)(high | 0x80u) << 16 | OCTAVO_LOWER_HALF(*x);
    uint8_t shift = (uint8_t)places;
    if (shift < 8) {
        do {
            size <<= 1;
        } while (++shift != 8);
    } else {
        if (shift >= 16) {
            size = shift >= 24 ? size >> 16 : size >> 8;
        }
        shift = (uint8_t)(places & 7);
        if (shift != 0) {
            do {
                size >>= 1;
            } while (--shift != 0);
        }
    }
    return high & 0x8000u ? -(int32_t)size : (int32_t)size;
}

#endif
