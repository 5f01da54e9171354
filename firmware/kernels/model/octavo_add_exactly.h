/* A float times a weight, added without rounding to an integer that spans the floats' range. */
#ifndef OCTAVO_ADD_EXACTLY_H
#define OCTAVO_ADD_EXACTLY_H

#include "octavo_kernel.h"

/*
 * Adds x * 2^150 * weight * 2^places to `length` bytes in two's complement, lowest first. `term` is
 * near. Its first byte is twice `places`, plus 1 if the weight is negative, and then come six
 * bytes of the weight's size, lowest first. Returns 0 for a NaN or an infinity.
 */
OCTAVO_INLINE uint8_t octavo_add_exactly(OCTAVO_RAM uint8_t *sum, uint8_t length, const float *x,
                                         OCTAVO_FLASH_POINTER(uint8_t) term) {
    const uint16_t high = OCTAVO_UPPER_HALF(*x);
    const uint8_t head = octavo_read_u8(term);
    uint8_t exponent = (uint8_t)((uint16_t)(high << 1) >> 8), first = (uint8_t)(high | 0x80u);
    if (exponent == 255) {
        return 0;
    }
    if (exponent == 0) {
        exponent = 1;
        first &= 0x7Fu;
    }
    /* To subtract is to add to the complement. */
    const uint8_t flip = (uint8_t)(0 - (((uint8_t)(high >> 8) >> 7 ^ head) & 1));
    const uint16_t places = (uint16_t)(exponent + (head >> 1));
    uint32_t digits = (uint32_t)first << 16 | OCTAVO_LOWER_HALF(*x);
    OCTAVO_SHIFT(digits, <<=, places & 7);
    for (uint8_t start = (uint8_t)(places >> 3); digits != 0; digits >>= 8, start++) {
        uint16_t carry = 0;
        for (uint8_t at = start, next = 1; at != length && (next < 7 || carry != 0); at++, next++) {
            if (next < 7) {
                carry += (uint16_t)((uint16_t)(uint8_t)digits * octavo_read_u8(term + next));
            }
            carry += (uint8_t)(sum[at] ^ flip);
            sum[at] = (uint8_t)((uint8_t)carry ^ flip);
            carry >>= 8;
        }
    }
    return 1;
}

#endif
