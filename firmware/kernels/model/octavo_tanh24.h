/* The hyperbolic tangent to 18 bits, from a table and two terms of its Taylor series. */
#ifndef OCTAVO_TANH24_H
#define OCTAVO_TANH24_H

#include "octavo_mul16.h"

/*
 * 256 * 32767 * tanh(value * 2^(left_shift - 21)). Point n of the 257 in `points` is that of
 * n / 32.
 */
OCTAVO_OUTLINE int32_t octavo_tanh24(int32_t value, int16_t left_shift,
                                     OCTAVO_FLASH_POINTER(int32_t) points) {
    uint32_t size = (uint32_t)(value < 0 ? -value : value);
    for (; left_shift < 0; left_shift++) {
        size >>= 1;
    }
    for (; left_shift != 0 && size < 0x1000000UL; left_shift--) {
        size <<= 1;
    }
    if (size > 0x1000000UL) {
        size = 0x1000000UL;
    }
    const int16_t offset = (int16_t)(uint16_t)size;
    points += (uint16_t)((size + 0x8000u) >> 16);
    int32_t result = octavo_read_i32(points);
    const int16_t nearest = (int16_t)(result >> 8);
    const int16_t slope = (int16_t)(32765 - 2 * (int16_t)(octavo_mul16(nearest, nearest) >> 16));
    const int32_t rise = octavo_mul16(slope, offset);
    const int16_t bend = (int16_t)(octavo_mul16(nearest, offset) >> 16);
    result += (rise - (octavo_mul16((int16_t)(rise >> 16), bend) >> 4)) >> 13;
    return value < 0 ? -result : result;
}

#endif
