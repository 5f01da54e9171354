/* A row of a layer with 32-bit weights and 24-bit values, for errors that later layers magnify. */
#ifndef OCTAVO_DOT32_H
#define OCTAVO_DOT32_H

#include "octavo_mul16.h"

/*
 * A weight is the int16 in the row, plus a signed 16-bit fraction. Those lie `stride` apart from
 * `fractions`, at any alignment. The result is the sum of the n products, over 65,536 and times
 * 2^left_shift (0 to 8), rounded down. Before that shift, each product may lose up to 1/128.
 */
OCTAVO_OUTLINE int32_t octavo_dot32(octavo_far row, octavo_far fractions, uint8_t stride,
                                    const OCTAVO_RAM int32_t *values, uint16_t n,
                                    uint8_t left_shift) {
    int32_t sum = 0, low = 0; /* `low` is in 256ths */
    for (row += 4; n != 0; row += 2, fractions += stride, values++, n--) {
        const int32_t value = *values;
        if (value != 0) {
            const int16_t weight = octavo_far_i16(row), upper = (int16_t)((uint32_t)value >> 8);
            const int32_t product = octavo_mul16(weight, upper);
            sum += product >> 8;
            low += (uint8_t)product;
            low += (int16_t)((uint32_t)octavo_mul16(weight, (int16_t)(uint8_t)value) >> 8);
            const uint16_t fraction =
                (uint16_t)(octavo_far_u8(fractions) | (uint16_t)octavo_far_u8(fractions + 1) << 8);
            low += (int16_t)((uint32_t)octavo_mul16((int16_t)fraction, upper) >> 16);
        }
    }
    uint32_t total = (uint32_t)(sum + (low >> 8));
    uint16_t rest = (uint8_t)low;
    for (; left_shift != 0; left_shift--) {
        total <<= 1;
        rest = (uint16_t)(rest << 1);
    }
    return (int32_t)(total + (rest >> 8));
}

#endif
