/* A float as a soft-float. */
#ifndef OCTAVO_SOFTFLOAT_FROM_FLOAT_H
#define OCTAVO_SOFTFLOAT_FROM_FLOAT_H

#include "octavo_softfloat.h"

/* r = x * 2^exponent. Returns 0 for a NaN or an infinity. */
OCTAVO_INLINE uint8_t octavo_set_float(octavo_ref r, const float *x, int16_t exponent) {
    const uint16_t high = OCTAVO_UPPER_HALF(*x);
    const uint8_t biased = (uint8_t)((uint16_t)(high << 1) >> 8);
    uint8_t first = (uint8_t)(high & 0x7Fu);
    if (biased != 0) {
        first |= 0x80u;
        exponent = (int16_t)(exponent + biased - 1);
    }
    octavo_set(r, (int32_t)((uint32_t)first << 16 | OCTAVO_LOWER_HALF(*x)),
               (int16_t)(exponent - 149));
#if defined(__AVR__) /* where reading again is cheaper than keeping values across the call */
    const uint16_t again = OCTAVO_UPPER_HALF(*x);
    r->negative = (uint8_t)((uint8_t)(again >> 8) >> 7);
    return (again & 0x7F80u) != 0x7F80u;
#else
    r->negative = (uint8_t)(high >> 8) >> 7;
    return biased != 255;
#endif
}

#endif
