/*
 * A row of a layer with 32-bit weights and 24-bit values, for errors that later layers magnify.
 *
 * A weight is the int16 in the row, plus a signed 16-bit fraction. Those lie `stride` apart from
 * `fractions`, at any alignment. The result is the sum of the n products, over 65,536 and times
 * 2^left_shift (0 to 8), rounded down. Before that shift, each product is off by up to 4.5 / 256.
 */
#ifndef OCTAVO_DOT32_H
#define OCTAVO_DOT32_H

#include "octavo_mul16.h"

/* `low` is in 256ths of the sum's steps. */
OCTAVO_INLINE int32_t octavo_dot32_total(int32_t sum, int32_t low, uint8_t left_shift) {
    uint32_t total = (uint32_t)(sum + (low >> 8));
    uint16_t rest = (uint8_t)low;
    for (; left_shift != 0; left_shift--) {
        total <<= 1;
        rest = (uint16_t)(rest << 1);
    }
    return (int32_t)(total + (rest >> 8));
}

#if defined(OCTAVO_AVR_ASSEMBLY)

/* clang-format off */
#if OCTAVO_FAR
#define OCTAVO_DOT32_FRACTION \
    "in r2, __RAMPZ__\n out __RAMPZ__, %C[rest]\n elpm r16, Z+\n elpm r20, Z\n out __RAMPZ__, r2\n"
#define OCTAVO_DOT32_NEXT "add %A[rest], %[step]\n adc %B[rest], r17\n adc %C[rest], r17\n"
#else
#define OCTAVO_DOT32_FRACTION "lpm r16, Z+\n lpm r20, Z\n"
#define OCTAVO_DOT32_NEXT "add %A[rest], %[step]\n adc %B[rest], r17\n"
#endif
#define OCTAVO_DOT32_ADD(to) \
    "add %A[" to "], r0\n adc %B[" to "], r1\n adc %C[" to "], r21\n adc %D[" to "], r21\n"
/* A signed multiplication leaves its product's sign in the carry. */
#define OCTAVO_DOT32_ADD_SIGNED(to) "sbc r21, r21\n" OCTAVO_DOT32_ADD(to)
#define OCTAVO_DOT32_ADD_HIGH \
    "sbc r21, r21\n add %A[low], r1\n adc %B[low], r21\n adc %C[low], r21\n adc %D[low], r21\n"

/* r17: zero. r16, r20, r18, r19: weight. r21 to r23: value. */
OCTAVO_OUTLINE int32_t octavo_dot32(octavo_far row, octavo_far fractions, uint8_t stride,
                                    const int32_t *values, uint16_t n, uint8_t left_shift) {
    register int32_t sum __asm__("r12") = 0;
    register int32_t low __asm__("r8") = 0;
    register octavo_far rest __asm__("r4") = fractions;
    register uint8_t step __asm__("r3") = stride;
    register uint16_t left __asm__("r24") = n;
    register const int32_t *x __asm__("r26") = values;
    register uint16_t z __asm__("r30") = (uint16_t)(row + 4);
#if OCTAVO_FAR
    RAMPZ = (uint8_t)((row + 4) >> 16);
#endif
    __asm__ volatile(
        "clr r17\n"
        "1:\n" OCTAVO_AVR_READ("r18") OCTAVO_AVR_READ("r19")
        "ld r21, X+\n ld r22, X+\n ld r23, X\n adiw r26, 2\n"
        "cp r21, r17\n cpc r22, r17\n cpc r23, r17\n brne 4f\n rjmp 2f\n"
        "4: movw r0, r30\n movw r30, %A[rest]\n" OCTAVO_DOT32_FRACTION "movw r30, r0\n"
        "mul r18, r21\n mov r2, r1\n mulsu r19, r21\n" OCTAVO_DOT32_ADD_SIGNED("low")
        "mul r18, r22\n add r0, r2\n adc r1, r17\n clr r21\n" OCTAVO_DOT32_ADD("low")
        "mulsu r20, r22\n" OCTAVO_DOT32_ADD_HIGH
        "mulsu r23, r16\n" OCTAVO_DOT32_ADD_HIGH
        "muls r20, r23\n" OCTAVO_DOT32_ADD_SIGNED("low")
        "mulsu r19, r22\n" OCTAVO_DOT32_ADD_SIGNED("sum")
        "mulsu r23, r18\n" OCTAVO_DOT32_ADD_SIGNED("sum")
        "muls r19, r23\n sbc %D[sum], r17\n add %B[sum], r0\n adc %C[sum], r1\n adc %D[sum], r17\n"
        "2:\n" OCTAVO_DOT32_NEXT "sbiw %[left], 1\n breq 3f\n rjmp 1b\n"
        "3: clr r1\n"
        : [sum] "+&r"(sum), [low] "+&r"(low), [rest] "+&r"(rest), [left] "+&r"(left),
          "+&r"(x), "+&r"(z)
        : [step] "r"(step)
        : "r2", "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "memory");
    return octavo_dot32_total(sum, low, left_shift);
}
/* clang-format on */

#else

OCTAVO_OUTLINE int32_t octavo_dot32(octavo_far row, octavo_far fractions, uint8_t stride,
                                    const OCTAVO_RAM int32_t *values, uint16_t n,
                                    uint8_t left_shift) {
    int32_t sum = 0, low = 0;
    for (row += 4; n != 0; row += 2, fractions += stride, values++, n--) {
        const int32_t value = *values;
        if (value != 0) {
            const int16_t weight = octavo_far_i16(row), upper = (int16_t)((uint32_t)value >> 8);
            const int32_t product = octavo_mul16(weight, upper);
            sum += product >> 8;
            low += (uint8_t)product;
            low += octavo_mul16(weight, (int16_t)(uint8_t)value) >> 8;
            low += octavo_mul16(octavo_far_i8(fractions + 1), upper) >> 8;
            low += octavo_mul16((int16_t)octavo_far_u8(fractions), (int8_t)(upper >> 8)) >> 8;
        }
    }
    return octavo_dot32_total(sum, low, left_shift);
}

#endif
#endif
