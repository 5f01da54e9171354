/*
 * Adds n (1 to 255) floats times their weights to a fixed-point sum, which is over 2^shift. The
 * sum is halved, and the shift grows from zero, whenever a term might not fit 23 bits.
 *
 * A weight in the near table is a byte `top` (24 to 230), then a sign and a 23-bit size, highest
 * byte first. A term is the float times the weight times 2^(126 - top), to within 2.5. Returns the
 * shift. Past OCTAVO_MAX_SHIFT, where a NaN or an infinity takes it, the sum means nothing.
 */
#ifndef OCTAVO_FLOAT_DOT_H
#define OCTAVO_FLOAT_DOT_H

#include "octavo_kernel.h"

#define OCTAVO_MAX_SHIFT 24

#if defined(OCTAVO_AVR_ASSEMBLY)

/* r18 to r20: significand. r21: exponent, then weight. r22: places. r23: sign. r12 to r15: term. */
OCTAVO_INLINE uint8_t octavo_float_dot(const float *x, const uint8_t *weights, uint8_t n,
                                       int32_t *total) {
    register int32_t sum __asm__("r8") = *total;
    register uint8_t shift __asm__("r24") = 0;
    register uint8_t left __asm__("r25") = n;
    register const float *from __asm__("r26") = x;
    register const uint8_t *at __asm__("r30") = weights;
    /* clang-format off */
    __asm__(
        "clr r17\n rjmp 1f\n"
        "2: inc %[shift]\n cpi %[shift], 25\n brlo 3f\n rjmp 9f\n"
        "3: asr %D[sum]\n ror %C[sum]\n ror %B[sum]\n ror %A[sum]\n inc r22\n brne 2b\n rjmp 4f\n"
        "1: ld r18, X+\n ld r19, X+\n ld r20, X+\n ld r21, X+\n"
        "mov r23, r21\n lsl r20\n rol r21\n sec\n ror r20\n"
        "lpm r22, Z+\n add r22, %[shift]\n sub r22, r21\n brcs 2b\n"
        "4: lpm r21, Z+\n eor r23, r21\n andi r21, 0x7F\n"
        "mul r20, r21\n movw r14, r0\n mul r18, r21\n movw r12, r0\n"
        "mul r19, r21\n sec\n adc r13, r0\n adc r14, r1\n adc r15, r17\n"
        "lpm r21, Z+\n mul r20, r21\n add r13, r0\n adc r14, r1\n adc r15, r17\n"
        "mul r19, r21\n add r12, r0\n adc r13, r1\n adc r14, r17\n adc r15, r17\n"
        "lpm r21, Z+\n mul r20, r21\n add r12, r0\n adc r13, r1\n adc r14, r17\n adc r15, r17\n"
        "cpi r22, 8\n brlo 6f\n cpi r22, 24\n brsh 8f\n"
        "0: mov r13, r14\n mov r14, r15\n clr r15\n subi r22, 8\n cpi r22, 8\n brsh 0b\n rjmp 6f\n"
        "7: sub %A[sum], r13\n sbc %B[sum], r14\n sbc %C[sum], r15\n sbc %D[sum], r17\n"
        "dec %[left]\n breq 9f\n rjmp 1b\n"
        "5: lsr r15\n ror r14\n ror r13\n"
        "6: subi r22, 1\n brcc 5b\n lsl r23\n brcs 7b\n"
        "add %A[sum], r13\n adc %B[sum], r14\n adc %C[sum], r15\n adc %D[sum], r17\n"
        "8: dec %[left]\n breq 9f\n rjmp 1b\n"
        "9: clr r1\n"
        : [sum] "+&r"(sum), [shift] "+&r"(shift), [left] "+&r"(left), "+&r"(from), "+&r"(at)
        :
        : "r12", "r13", "r14", "r15", "r17", "r18", "r19", "r20", "r21", "r22", "r23", "memory");
    /* clang-format on */
    *total = sum;
    return shift;
}

#else

OCTAVO_INLINE uint8_t octavo_float_dot(const float *x, OCTAVO_FLASH_POINTER(uint8_t) weights,
                                       uint8_t n, OCTAVO_RAM int32_t *total) {
    int32_t sum = *total;
    uint8_t shift = 0;
    for (; n != 0; weights += 4, x++, n--) {
        const uint16_t high = OCTAVO_UPPER_HALF(*x), low = OCTAVO_LOWER_HALF(*x);
        const uint8_t exponent = (uint8_t)((uint16_t)(high << 1) >> 8);
        const uint8_t top = octavo_read_u8(weights), head = octavo_read_u8(weights + 1);
        for (; (uint8_t)(top + shift) < exponent; sum >>= 1) {
            if (++shift > OCTAVO_MAX_SHIFT) {
                return shift;
            }
        }
        const uint8_t places = (uint8_t)(top + shift - exponent);
        if (places < 24) {
            const uint8_t first = (uint8_t)(high | 0x80u), size = head & 0x7Fu;
            uint32_t term = (uint32_t)(uint16_t)((uint16_t)first << 8 | low >> 8) *
                            (uint16_t)((uint16_t)size << 8 | octavo_read_u8(weights + 2));
            term += (uint16_t)((uint16_t)(uint8_t)low * size + 256u);
            term += (uint16_t)((uint16_t)first * octavo_read_u8(weights + 3));
            term >>= 8;
            OCTAVO_SHIFT(term, >>=, places);
            sum += ((uint8_t)(high >> 8) ^ head) & 0x80u ? -(int32_t)term : (int32_t)term;
        }
    }
    *total = sum;
    return shift;
}

#endif
#endif
