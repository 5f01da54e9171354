/* Probabilities from integer scores, by two interpolated tables. */
#ifndef OCTAVO_SOFTMAX_H
#define OCTAVO_SOFTMAX_H

#include "octavo_interpolate.h"

/* gap * 2^-right_shift * rate, for a rate of 2^15 or more. From 2^31 on, it saturates. */
OCTAVO_INLINE uint32_t octavo_scaled_gap(uint32_t gap, int8_t right_shift, uint16_t rate) {
    for (; right_shift >= 8; right_shift -= 8) {
        gap >>= 8;
    }
    for (; right_shift > 0; right_shift--) {
        gap >>= 1;
    }
    for (; right_shift < 0 && gap <= UINT16_MAX; right_shift++) {
        gap <<= 1;
    }
    return gap > UINT16_MAX ? UINT32_MAX : (uint32_t)(uint16_t)gap * rate;
}

/*
 * 65535 * 2^-t, where t is the scaled gap over 2^27. `decay` is a table of 65535 (1 - 2^-t) for t
 * from 0 to 1.
 */
OCTAVO_INLINE uint16_t octavo_share(uint32_t gap, int8_t right_shift, uint16_t rate,
                                    OCTAVO_FLASH_POINTER(uint16_t) decay) {
    if (gap == 0) {
        return UINT16_MAX;
    }
    uint32_t t = octavo_scaled_gap(gap, right_shift, rate);
    if (t & 0x80000000UL) {
        return 0;
    }
    t <<= 1;
    const uint8_t high = (uint8_t)(t >> 24), middle = (uint8_t)(t >> 16), low = (uint8_t)(t >> 8);
    uint16_t share =
        (uint16_t)~octavo_interpolate(decay, (uint8_t)((uint8_t)(high << 4) | middle >> 4),
                                      (uint8_t)((uint8_t)(middle << 4) | low >> 4));
    if (high & 0x80u) {
        share >>= 8;
    }
    OCTAVO_SHIFT(share, >>=, high >> 4 & 7);
    return share;
}

/* Writes part * 2^(exponent - 142). */
OCTAVO_INLINE void octavo_write_part(uint16_t part, uint8_t exponent, float *p) {
    if (part == 0) {
        exponent = 0;
    } else {
        if (part < 0x100u) {
            part <<= 8;
            exponent -= 8;
        }
        for (; part < 0x8000u; exponent--) {
            part <<= 1;
        }
    }
    octavo_half *const halves = (octavo_half *)(void *)p;
    halves[0] = (uint16_t)(part << 8);
    halves[1] = (uint16_t)((uint16_t)((uint16_t)exponent << 8 | (uint8_t)(part >> 7)) >> 1);
}

/*
 * Writes the probabilities of two classes that score 0 and `sum`, and returns the larger in
 * 65536ths. `sigmoid` is a table of 65535 / (1 + 2^-t) for t from 0 to 16.
 */
OCTAVO_INLINE uint16_t octavo_sigmoid(int32_t sum, int8_t right_shift, uint16_t rate,
                                      OCTAVO_FLASH_POINTER(uint16_t) sigmoid, float *p) {
    const uint8_t is_first = sum < 0;
    const uint32_t t = octavo_scaled_gap((uint32_t)(is_first ? -sum : sum), right_shift, rate);
    uint16_t larger = UINT16_MAX;
    if (!(t & 0x80000000UL)) {
        const uint16_t place = (uint16_t)((t << 1) >> 16);
        larger = octavo_interpolate(sigmoid, (uint8_t)(place >> 8), (uint8_t)place);
    }
    octavo_write_part(larger, 126, is_first ? p : p + 1);
    octavo_write_part((uint16_t)(0u - larger), 126, is_first ? p + 1 : p);
    return larger;
}

/*
 * Writes each of n shares over their total, which is 65,536 or more, and returns the largest in
 * 65536ths. `reciprocals` is a table of 65535 (1 - 1 / (1 + f)) for f from 0 to 1.
 */
OCTAVO_INLINE uint16_t octavo_divide_shares(const OCTAVO_RAM uint16_t *shares, uint8_t n,
                                            uint32_t total,
                                            OCTAVO_FLASH_POINTER(uint16_t) reciprocals, float *p) {
    uint8_t halvings = 0;
    for (; total >= 0x20000UL; total >>= 1) {
        halvings++;
    }
    uint16_t inverse =
        (uint16_t)~octavo_interpolate(reciprocals, (uint8_t)(total >> 8), (uint8_t)total);
    do {
        const uint16_t share = *shares++;
        const uint16_t part = share == UINT16_MAX ? inverse
                              : share == 0        ? 0
                                                  : (uint16_t)((uint32_t)share * inverse >> 16);
        octavo_write_part(part, (uint8_t)(126 - halvings), p++);
    } while (--n != 0);
    OCTAVO_SHIFT(inverse, >>=, halvings);
    return inverse;
}

#endif
