/*
 * A row of a layer with 24-bit weights and values, in the steps of octavo_dot's sums.
 *
 * A weight is the int16 in the row, plus a signed byte after its point. Those bytes lie `stride`
 * apart from `fractions`. The result is the sum of the n products over 65,536, rounded. Each
 * product is off by under a hundredth, as its least part is left out and two more are cut short.
 */
#ifndef OCTAVO_DOT24_H
#define OCTAVO_DOT24_H

#include "octavo_mul16.h"

#if defined(OCTAVO_AVR_ASSEMBLY)

/* clang-format off */
#if OCTAVO_FAR
#define OCTAVO_DOT24_FRACTION \
    "in r21, __RAMPZ__\n out __RAMPZ__, %C[rest]\n elpm r20, Z\n out __RAMPZ__, r21\n" \
    "add %A[rest], %[step]\n adc %B[rest], r17\n adc %C[rest], r17\n"
#else
#define OCTAVO_DOT24_FRACTION "lpm r20, Z\n add %A[rest], %[step]\n adc %B[rest], r17\n"
#endif
#define OCTAVO_DOT24_ADD(to) \
    "add %A[" to "], r0\n adc %B[" to "], r1\n adc %C[" to "], r17\n adc %D[" to "], r17\n"
/* A signed multiplication leaves its product's sign in the carry. */
#define OCTAVO_DOT24_ADD_SIGNED(to) \
    "sbc r21, r21\n add %A[" to "], r0\n adc %B[" to "], r1\n adc %C[" to "], r21\n adc %D[" to "], r21\n"

/* r17: zero. r20, r18, r19: weight. r21 to r23: value. `low` is in 256ths of the sum's steps. */
OCTAVO_OUTLINE int32_t octavo_dot24(octavo_far row, octavo_far fractions, uint8_t stride,
                                   const int32_t *values, uint16_t n) {
    register int32_t sum __asm__("r12") = 0;
    register int32_t low __asm__("r8") = 128;
    register octavo_far rest __asm__("r4") = fractions;
    register uint8_t step __asm__("r16") = stride;
    register uint16_t left __asm__("r24") = n;
    register const int32_t *x __asm__("r26") = values;
    register uint16_t z __asm__("r30") = (uint16_t)(row + 4);
#if OCTAVO_FAR
    RAMPZ = (uint8_t)((row + 4) >> 16);
#endif
    __asm__ volatile(
        "clr r17\n"
        "1:\n" OCTAVO_AVR_READ("r18") OCTAVO_AVR_READ("r19")
        "movw r0, r30\n movw r30, %A[rest]\n" OCTAVO_DOT24_FRACTION "movw r30, r0\n"
        "ld r21, X+\n ld r22, X+\n ld r23, X\n adiw r26, 2\n"
        "cp r21, r17\n cpc r22, r17\n cpc r23, r17\n breq 2f\n"
        "mulsu r19, r21\n sbc %C[low], r17\n sbc %D[low], r17\n" OCTAVO_DOT24_ADD("low")
        "mul r18, r21\n mov r21, r1\n mul r18, r22\n add r0, r21\n adc r1, r17\n" OCTAVO_DOT24_ADD("low")
        "mulsu r20, r22\n sbc r21, r21\n"
        "add %A[low], r1\n adc %B[low], r21\n adc %C[low], r21\n adc %D[low], r21\n"
        "muls r20, r23\n" OCTAVO_DOT24_ADD_SIGNED("low")
        "mulsu r19, r22\n" OCTAVO_DOT24_ADD_SIGNED("sum")
        "mulsu r23, r18\n" OCTAVO_DOT24_ADD_SIGNED("sum")
        "muls r19, r23\n sbc %D[sum], r17\n add %B[sum], r0\n adc %C[sum], r1\n adc %D[sum], r17\n"
        "2: sbiw %[left], 1\n breq 3f\n rjmp 1b\n"
        "3: clr r1\n"
        : [sum] "+&r"(sum), [low] "+&r"(low), [rest] "+&r"(rest), [left] "+&r"(left),
          "+&r"(x), "+&r"(z)
        : [step] "r"(step)
        : "r17", "r18", "r19", "r20", "r21", "r22", "r23", "memory");
    return sum + (low >> 8);
}
/* clang-format on */

#else

OCTAVO_OUTLINE int32_t octavo_dot24(octavo_far row, octavo_far fractions, uint8_t stride,
                                    const OCTAVO_RAM int32_t *values, uint16_t n) {
    int32_t sum = 0, low = 128;
    for (row += 4; n != 0; row += 2, fractions += stride, values++, n--) {
        const int32_t value = *values;
        if (value != 0) {
            const int16_t weight = octavo_far_i16(row), upper = (int16_t)((uint32_t)value >> 8);
            const int32_t product = octavo_mul16(weight, upper);
            sum += product >> 8;
            low += (uint8_t)product;
            low += (int16_t)((int8_t)(weight >> 8) * (int16_t)(uint8_t)value);
            low += (uint16_t)((uint16_t)(uint8_t)weight * (uint8_t)value) >> 8;
            low += octavo_mul16(octavo_far_i8(fractions), upper) >> 8;
        }
    }
    return sum + (low >> 8);
}

#endif
#endif
