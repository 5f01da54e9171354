/*
 * A row of a layer with 40-bit weights and 31-bit values, for errors that later layers magnify.
 *
 * A weight is the int16 in the row, plus a signed 24-bit fraction. Those lie `stride` apart from
 * `fractions`. Each product, over 65,536, is added to the sum, and is off by under 3 / 256 as its
 * least parts are left out.
 */
#ifndef OCTAVO_DOT32_H
#define OCTAVO_DOT32_H

#include "octavo_mul16.h"

#define OCTAVO_SATURATED 0x40000000L

/* A 64-bit number, of which three bytes follow the point. */
typedef struct {
    uint32_t low;
    int32_t high;
} octavo_wide;

/* Sets the sum to one in flash, over 2^shift. */
OCTAVO_OUTLINE void octavo_wide_load(OCTAVO_RAM octavo_wide *sum, octavo_far at, uint8_t shift) {
    uint32_t low = (uint32_t)octavo_far_i32(at);
    int32_t high = octavo_far_i32(at + 4);
    for (; shift != 0; shift--) {
        low >>= 1;
        if ((uint8_t)high & 1) {
            low |= 0x80000000UL;
        }
        high >>= 1;
    }
    sum->low = low;
    sum->high = high;
}

/* The sum times 2^(left_shift - 8), rounded down, and saturated. It must start within that. */
OCTAVO_OUTLINE int32_t octavo_wide_total(const OCTAVO_RAM octavo_wide *sum, uint8_t left_shift) {
    uint32_t low = sum->low, high = (uint32_t)sum->high;
    if (left_shift >= 8 && (uint16_t)((uint16_t)(high >> 16) + 0x40u) < 0x80u) {
        high = high << 8 | (uint8_t)(low >> 24);
        low <<= 8;
        left_shift = (uint8_t)(left_shift - 8);
    }
    for (; left_shift != 0; low <<= 1, left_shift--) {
        high <<= 1;
        if (low & 0x80000000UL) {
            high |= 1;
        }
        if ((uint8_t)((uint8_t)(high >> 24) + 0x40u) & 0x80u) {
            return (int32_t)high < 0 ? -OCTAVO_SATURATED : OCTAVO_SATURATED;
        }
    }
    return (int32_t)high;
}

#if defined(OCTAVO_AVR_ASSEMBLY)

/* clang-format off */
#define OCTAVO_DOT32_READ OCTAVO_AVR_READ("r20") OCTAVO_AVR_READ("r21") OCTAVO_AVR_READ("r22")
#if OCTAVO_FAR
#define OCTAVO_DOT32_FRACTION \
    "in r16, __RAMPZ__\n out __RAMPZ__, %C[rest]\n" OCTAVO_DOT32_READ "out __RAMPZ__, r16\n"
#else
#define OCTAVO_DOT32_FRACTION OCTAVO_DOT32_READ
#endif
/*
 * Each adds a product at one byte of the sum. The first three count their carries apart. A signed
 * multiplication leaves its product's sign in the carry.
 */
#define OCTAVO_AT1 "add %B[low], r0\n adc %C[low], r1\n adc %A[low], r23\n"
#define OCTAVO_AT2 "add %C[low], r0\n adc %D[low], r1\n adc r2, r23\n"
#define OCTAVO_AT3 "add %D[low], r0\n adc %A[high], r1\n adc r3, r23\n"
#define OCTAVO_SIGNED_AT1 "sbc %A[low], r23\n" OCTAVO_AT1
#define OCTAVO_SIGNED_AT2 "sbc r2, r23\n" OCTAVO_AT2
#define OCTAVO_SIGNED_AT3 "sbc r3, r23\n" OCTAVO_AT3
#define OCTAVO_SIGNED_AT4 \
    "sbc %C[high], r23\n sbc %D[high], r23\n" \
    "add %A[high], r0\n adc %B[high], r1\n adc %C[high], r23\n adc %D[high], r23\n"
#define OCTAVO_SIGNED_AT5 "sbc %D[high], r23\n add %B[high], r0\n adc %C[high], r1\n adc %D[high], r23\n"

/*
 * r16 to r19: value. r20 to r22: bytes of the weight. r23: zero. The counts of carries start at 96,
 * so that in 32 products they stay within a byte. The top byte of `rest` is the stride.
 */
OCTAVO_OUTLINE void octavo_dot32(octavo_wide *sum, const int32_t *values, uint16_t n,
                                 octavo_far row, octavo_far fractions, uint8_t stride) {
#if OCTAVO_FAR
    RAMPZ = (uint8_t)((row + 4) >> 16);
    const uint32_t address = fractions;
#else
    const uint32_t address = (uint16_t)fractions;
#endif
    const uint32_t first = sum->low, start = address | (uint32_t)stride << 24;
    register int32_t high __asm__("r12") = sum->high;
    register uint32_t low __asm__("r8") = first;
    register uint32_t rest __asm__("r4") = start;
    register uint16_t left __asm__("r24") = n;
    register const int32_t *x __asm__("r26") = values;
    register uint16_t z __asm__("r30") = (uint16_t)(row + 4);
    __asm__ volatile(
        "clr r23\n"
        "0: ldi r16, 96\n mov %A[low], r16\n mov r2, r16\n mov r3, r16\n"
        "1:\n" OCTAVO_AVR_READ("r20") OCTAVO_AVR_READ("r21")
        "ld r16, X+\n ld r17, X+\n ld r18, X+\n ld r19, X+\n"
        "cp r16, r23\n cpc r17, r23\n cpc r18, r23\n cpc r19, r23\n brne 4f\n rjmp 2f\n"
        "4: mul r20, r16\n" OCTAVO_AT1 "mul r20, r17\n" OCTAVO_AT2
        "mul r20, r18\n" OCTAVO_AT3 "mulsu r19, r20\n" OCTAVO_SIGNED_AT4
        "mulsu r21, r16\n" OCTAVO_SIGNED_AT2 "mulsu r21, r17\n" OCTAVO_SIGNED_AT3
        "mulsu r21, r18\n" OCTAVO_SIGNED_AT4 "muls r21, r19\n" OCTAVO_SIGNED_AT5
        "movw r0, r30\n movw r30, %A[rest]\n" OCTAVO_DOT32_FRACTION "movw r30, r0\n"
        "mulsu r19, r20\n" OCTAVO_SIGNED_AT1
        "mul r21, r18\n" OCTAVO_AT1 "mulsu r19, r21\n" OCTAVO_SIGNED_AT2
        "mulsu r22, r17\n" OCTAVO_SIGNED_AT1 "mulsu r22, r18\n" OCTAVO_SIGNED_AT2
        "muls r22, r19\n" OCTAVO_SIGNED_AT3
        "2: add %A[rest], %D[rest]\n adc %B[rest], r23\n adc %C[rest], r23\n"
        "sbiw %[left], 1\n ldi r16, 31\n and r16, %A[left]\n breq 3f\n rjmp 1b\n"
        "3: add %D[low], %A[low]\n adc %A[high], r2\n adc %B[high], r3\n"
        "adc %C[high], r23\n adc %D[high], r23\n"
        "ldi r16, 96\n sub %D[low], r16\n sbc %A[high], r16\n sbc %B[high], r16\n"
        "sbc %C[high], r23\n sbc %D[high], r23\n"
        "sbiw %[left], 0\n breq 5f\n rjmp 0b\n"
        "5: clr %A[low]\n clr r1\n"
        : [high] "+&r"(high), [low] "+&r"(low), [rest] "+&r"(rest), [left] "+&r"(left),
          "+&r"(x), "+&r"(z)
        :
        : "r2", "r3", "r16", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "memory");
    sum->low = low;
    sum->high = high;
}
/* clang-format on */

#else

OCTAVO_OUTLINE void octavo_dot32(OCTAVO_RAM octavo_wide *sum, const OCTAVO_RAM int32_t *values,
                                 uint16_t n, octavo_far row, octavo_far fractions, uint8_t stride) {
    int32_t whole = (uint8_t)(sum->low >> 24);
    uint32_t part = (uint16_t)(sum->low >> 8); /* in 65,536ths */
    for (row += 4; n != 0; row += 2, fractions += stride, values++, n--) {
        if (*values != 0) {
            const int16_t weight = octavo_far_i16(row);
            const int16_t upper = (int16_t)((uint32_t)*values >> 16), lower = (int16_t)*values;
            const int8_t top = octavo_far_i8(fractions + 2);
            int32_t product = octavo_mul16(weight, upper);
            sum->high += product >> 8;
            whole += (uint8_t)product;
            if (lower < 0) {
                whole += weight;
            }
            product = octavo_mul16(weight, lower);
            product += octavo_mul16((int16_t)(256 * top + octavo_far_u8(fractions + 1)), upper);
            product += octavo_mul16(top, (int16_t)((uint16_t)lower >> 8));
            product += octavo_mul16(octavo_far_u8(fractions), (int8_t)(upper >> 8));
            whole += product >> 16;
            part += (uint16_t)product;
        }
    }
    whole += (int32_t)(part >> 16);
    sum->high += whole >> 8;
    sum->low = (uint32_t)whole << 24 | (uint32_t)(uint16_t)part << 8;
}

#endif
#endif
