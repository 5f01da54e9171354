/* Soft-floats cut to at least 33 significant bits, for storing many. */
#ifndef OCTAVO_SOFTFLOAT_SHORT_H
#define OCTAVO_SOFTFLOAT_SHORT_H

#include "octavo_softfloat.h"

#define OCTAVO_SHORT_DIGITS 5

/* The top digits; then, low byte first, twice the exponent over zero's, plus the sign. */
typedef struct {
    uint8_t byte[OCTAVO_SHORT_DIGITS + 2];
} octavo_short;

OCTAVO_OUTLINE void octavo_shorten(OCTAVO_RAM octavo_short *r, octavo_view value) {
    OCTAVO_RAM uint8_t *to = (OCTAVO_RAM uint8_t *)r;
    const OCTAVO_RAM uint8_t *from =
        (const OCTAVO_RAM uint8_t *)value + (OCTAVO_DIGITS - OCTAVO_SHORT_DIGITS);
    for (uint8_t left = OCTAVO_SHORT_DIGITS; left != 0; left--) {
        *to++ = *from++;
    }
    uint16_t tail = (uint16_t)(value->exponent - OCTAVO_ZERO_EXPONENT);
    tail = (uint16_t)(tail + tail + value->negative);
    to[0] = (uint8_t)tail;
    to[1] = (uint8_t)(tail >> 8);
}

OCTAVO_OUTLINE void octavo_lengthen(octavo_ref r, const OCTAVO_RAM octavo_short *value) {
    OCTAVO_RAM uint8_t *to = (OCTAVO_RAM uint8_t *)r;
    const OCTAVO_RAM uint8_t *from = (const OCTAVO_RAM uint8_t *)value;
    for (uint8_t left = OCTAVO_DIGITS; left != 0; left--) {
        *to++ = left > OCTAVO_SHORT_DIGITS ? 0 : *from++;
    }
    const uint16_t tail = (uint16_t)(from[0] | (uint16_t)from[1] << 8);
    r->negative = tail & 1;
    r->exponent = (int16_t)((int16_t)(tail >> 1) + OCTAVO_ZERO_EXPONENT);
}

#endif
