/* The Gaussian kernel of 24-bit coordinates. */
#ifndef OCTAVO_GAUSSIAN24_H
#define OCTAVO_GAUSSIAN24_H

#include "octavo_kernel.h"

/* clang-format off */
#if OCTAVO_FAR
#define OCTAVO_DISTANCE24_READ \
    "movw r30, %A[rest]\n out __RAMPZ__, %C[rest]\n elpm r22, Z\n subi r22, 0x80\n" \
    "ldi r23, %[step]\n add %A[rest], r23\n adc %B[rest], r21\n adc %C[rest], r21\n" \
    "movw r30, %A[at]\n out __RAMPZ__, %C[at]\n elpm r23, Z+\n movw %A[at], r30\n" \
    "in r0, __RAMPZ__\n mov %C[at], r0\n ldi r21, %[skip]\n add r30, r21\n ldi r21, 0\n adc r31, r21\n adc r0, r21\n" \
    "out __RAMPZ__, r0\n elpm r0, Z\n"
#else
#define OCTAVO_DISTANCE24_READ \
    "movw r30, %[rest]\n lpm r22, Z\n subi r22, 0x80\n ldi r23, %[step]\n add %A[rest], r23\n adc %B[rest], r21\n" \
    "movw r30, %[at]\n lpm r23, Z+\n movw %[at], r30\n subi r30, lo8(-%[skip])\n sbci r31, hi8(-%[skip])\n lpm r0, Z\n"
#endif
/* clang-format on */

/*
 * Half the sum of n (1 to 255) squared gaps, over 65,536; or, from 3 * 2^30 on, perhaps UINT32_MAX.
 * Each square is up to 3 too low. The point is as for octavo_distance16, plus a signed byte after
 * each coordinate's point; those lie `stride` apart. `place` is in 256ths, plus 128, and may be off
 * the grid. Both `stride` and n must be constants.
 *
 * The squares of a gap's upper two bytes go to `squares`, whose carries are counted. Half of the
 * rest goes to `cross`. A gap of 2^24 + g adds a carry, and 256 g to `cross`, to the square of g.
 */
OCTAVO_INLINE uint32_t octavo_distance24(octavo_far point, octavo_far fractions, uint8_t stride,
                                         const OCTAVO_RAM int32_t *place, uint8_t n) {
#if defined(OCTAVO_AVR_ASSEMBLY)
    /* r18 to r20: gap. r21: zero. r22: its top byte, then spare. */
    register const int32_t *x __asm__("r26") = place;
    register octavo_far rest __asm__("r2") = fractions;
    register octavo_far at __asm__("r6") = point;
    register uint32_t cross __asm__("r10") = 0;
    register uint32_t squares __asm__("r14") = 0;
    register uint8_t carries __asm__("r24") = 0;
    register uint8_t left __asm__("r25") = n;
    /* clang-format off */
    __asm__(
        "clr r21\n rjmp 1f\n"
        "5: add %[c], r22\n brcs 6f\n cpi %[c], 2\n brsh 6f\n cpi r20, 0x40\n brsh 6f\n"
        "add %B[t], r18\n adc %C[t], r19\n adc %D[t], r20\n rjmp 3f\n"
        "6: ldi %[c], 2\n rjmp 4f\n"
        "1: ld r18, X+\n ld r19, X+\n ld r20, X+\n"
        OCTAVO_DISTANCE24_READ
        "sub r18, r22\n sbc r19, r0\n sbc r20, r23\n ld r22, X+\n sbc r22, r21\n brpl 2f\n"
        "com r22\n com r20\n com r19\n neg r18\n sbci r19, -1\n sbci r20, -1\n sbci r22, -1\n"
        "2: tst r22\n brne 5b\n"
        "3: mul r19, r19\n movw r22, r0\n mul r20, r20\n"
        "add %A[s], r22\n adc %B[s], r23\n adc %C[s], r0\n adc %D[s], r1\n adc %[c], r21\n"
        "mul r19, r18\n mov r22, r1\n mul r20, r18\n add r22, r0\n mov r23, r1\n adc r23, r21\n"
        "mul r20, r19\n add r23, r0\n adc r1, r21\n"
        "add %A[t], r22\n adc %B[t], r23\n adc %C[t], r1\n adc %D[t], r21\n"
        "dec %[left]\n brne 1b\n"
        "4: clr r1\n"
        : [s] "+&r"(squares), [c] "+&r"(carries), [t] "+&r"(cross), [at] "+&r"(at),
          [rest] "+&r"(rest), [left] "+&r"(left), "+&r"(x)
        : [step] "M"(stride), [skip] "M"((uint8_t)(n - 1))
        : "r18", "r19", "r20", "r21", "r22", "r23", "r30", "r31", "memory");
    /* clang-format on */
#else
    uint32_t squares = 0, cross = 0;
    uint8_t carries = 0;
    for (uint8_t left = n; left != 0; point++, fractions += stride, left--) {
        const uint16_t stored =
            (uint16_t)((uint16_t)octavo_far_u8(point) << 8 | octavo_far_u8(point + n));
        int32_t gap =
            *place++ - (int32_t)((uint32_t)stored << 8 | (octavo_far_u8(fractions) ^ 0x80u));
        if (gap < 0) {
            gap = -gap;
        }
        if (gap >= 0x1000000L) {
            if (gap >= 0x1400000L || carries != 0) {
                return UINT32_MAX;
            }
            carries = 1;
            cross += (uint32_t)gap << 8;
        }
        const uint8_t high = (uint8_t)(gap >> 16), middle = (uint8_t)(gap >> 8);
        const uint32_t both = (uint32_t)(uint16_t)((uint16_t)high * high) << 16 |
                              (uint16_t)((uint16_t)middle * middle);
        squares += both;
        carries = (uint8_t)(carries + (squares < both));
        cross += (uint32_t)high * (uint16_t)gap;
        cross += (uint16_t)((uint16_t)middle * (uint8_t)gap) >> 8;
    }
#endif
    squares >>= 1;
    if (carries & 1) {
        squares |= 0x80000000UL;
    }
    squares += cross;
    return carries > 1 || squares < cross ? UINT32_MAX : squares;
}

/* From here on the kernel is under one step. */
#define OCTAVO_GAUSSIAN24_FAR (24UL << 24)

/* Apart, or avr-gcc multiplies in 32 bits. */
OCTAVO_OUTLINE uint16_t octavo_upper_product(uint16_t a, uint16_t b) {
    return (uint16_t)((uint32_t)a * b >> 16);
}

/*
 * 65535 * 256 * 2^(-t / 2^24), to within 7. `powers` is a near table of that for each 65,536 of t
 * up to 2^24. In between, 2^-r is 1 - y + y^2 / 2, where y is r ln 2.
 */
OCTAVO_OUTLINE uint32_t octavo_gaussian24(uint32_t t, OCTAVO_FLASH_POINTER(uint32_t) powers) {
    if (t >= OCTAVO_GAUSSIAN24_FAR) {
        return 0;
    }
    uint8_t halvings = (uint8_t)(t >> 24);
    uint32_t size = octavo_read_u32(powers + (uint8_t)(t >> 16));
    const uint16_t y = octavo_upper_product((uint16_t)t, 45426u);
    const uint8_t rough = (uint8_t)(y >> 8);
    const uint16_t fall = (uint16_t)(y - ((uint16_t)((uint16_t)rough * rough) >> 9));
    size -= octavo_upper_product((uint16_t)(size >> 8), fall);
    for (; halvings >= 8; halvings -= 8) {
        size >>= 8;
    }
    OCTAVO_SHIFT(size, >>=, halvings);
    return size;
}

#endif
