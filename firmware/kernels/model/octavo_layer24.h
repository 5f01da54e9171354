/*
 * octavo_layer with one more byte after the point of each weight and value.
 *
 * A row is a 32-bit bias and n (1 to 63) signed weights of three bytes, lowest first. A value is a
 * uint16 and then another, whose low byte follows its point. Of the nine products of their bytes,
 * the three least are left out. The next three are added up from OCTAVO_LAYER24_START, which keeps
 * their total within 24 unsigned bits, and the bias must allow for that.
 */
#ifndef OCTAVO_LAYER24_H
#define OCTAVO_LAYER24_H

#include "octavo_layer.h"

#define OCTAVO_LAYER24_START 0x280000UL

#if defined(OCTAVO_AVR_ASSEMBLY)

/* As in octavo_dot, with the value's last byte in r17 and the small products in `low`. */
/* clang-format off */
#define OCTAVO_LAYER24_ADD_LOW "add %A[low], r0\n adc %B[low], r1\n adc %C[low], r19\n"
#define OCTAVO_LAYER24_PRODUCT \
    OCTAVO_DOT_VALUE "ld r17, X+\n ld r18, X+\n" \
    OCTAVO_AVR_READ("r18") "mul r18, r21\n" OCTAVO_LAYER24_ADD_LOW \
    OCTAVO_AVR_READ("r18") "mul r18, r20\n" OCTAVO_LAYER24_ADD_LOW \
    "mul r18, r21\n add %A[sum], r0\n adc r22, r1\n adc r23, r19\n" \
    OCTAVO_AVR_READ("r18") "mulsu r18, r17\n sbc %C[low], r19\n" OCTAVO_LAYER24_ADD_LOW \
    "mulsu r18, r20\n sbc r23, r19\n add %A[sum], r0\n adc r22, r1\n adc r23, r19\n" \
    "mulsu r18, r21\n sbc %D[sum], r19\n add %B[sum], r0\n adc %C[sum], r1\n adc %D[sum], r19\n"

OCTAVO_OUTLINE void octavo_layer24(octavo_far rows, const uint16_t *q, uint8_t n, uint8_t count,
                                   int32_t *sums) {
    /* Y is borrowed for the sums, so every operand has its register named. */
    register uint8_t left __asm__("r11") = count;
    register uint8_t bytes __asm__("r16") = (uint8_t)(4 * n);
    register uint8_t end __asm__("r7");
    register int32_t sum __asm__("r12");
    register __uint24 low __asm__("r8");
    register uint8_t page __asm__("r18") = OCTAVO_LAYER_PAGE(rows);
    register int32_t *to __asm__("r24") = sums;
    register const uint16_t *x __asm__("r26") = q;
    register uint16_t z __asm__("r30") = (uint16_t)rows;
    __asm__ volatile(
        OCTAVO_LAYER_OPEN "movw r22, r28\n movw r28, %[to]\n movw %[to], r22\n"
        "clr r19\n mov %[end], r26\n add %[end], %[bytes]\n"
        "0:\n" OCTAVO_DOT_BIAS "movw %A[low], r22\n ldi r18, %[start]\n mov %C[low], r18\n"
        "sbrc %[bytes], 2\n rjmp 2f\n"
        "1:\n" OCTAVO_LAYER24_PRODUCT "2:\n" OCTAVO_LAYER24_PRODUCT "cpse r26, %[end]\n rjmp 1b\n"
        "sub r26, %[bytes]\n sbc r27, r19\n" OCTAVO_DOT_TOTAL
        "add %A[sum], %B[low]\n adc %B[sum], %C[low]\n adc %C[sum], r19\n adc %D[sum], r19\n"
        OCTAVO_LAYER_STORE_SUM "dec %[count]\n cpse %[count], r19\n rjmp 0b\n"
        "movw r28, %[to]\n clr r1\n"
        : [sum] "=&r"(sum), [low] "=&r"(low), [end] "=&r"(end), [count] "+&r"(left),
          [page] "+&r"(page), [to] "+&r"(to), "+&r"(x), "+&r"(z)
        : [bytes] "r"(bytes), [start] "M"(OCTAVO_LAYER24_START >> 16)
        : "r17", "r19", "r20", "r21", "r22", "r23", "memory");
}
/* clang-format on */

#elif defined(OCTAVO_PIC_ASSEMBLY)

/* A value's bytes lie in the order middle, top, lowest. `kept0` follows the sum's point. */
/* clang-format off */
#define OCTAVO_LAYER24_BYTE(at) " movlw " #at "\n movf plusw0, w\n"
#define OCTAVO_LAYER24_TIMES(at) OCTAVO_LAYER24_BYTE(at) " mulwf tablat\n"
#define OCTAVO_LAYER24_ADD_LOW \
    " movf prodl, w\n addwf kept0, f\n movf prodh, w\n addwfc sum0, f\n" \
    " movlw 0\n addwfc sum1, f\n addwfc sum2, f\n addwfc sum3, f\n"

static int32_t octavo_row24(octavo_far row, const OCTAVO_RAM uint16_t *q, uint8_t n) __naked {
    (void)row, (void)q, (void)n;
    __asm__(OCTAVO_PIC_ENTER OCTAVO_PIC_VECTORS " variable plusw0=0xFEB\n clrf kept0\n"
            " tblrd*+\n movff tablat, sum0\n tblrd*+\n movff tablat, sum1\n"
            " tblrd*+\n movff tablat, sum2\n tblrd*+\n movff tablat, sum3\n"
            "octavo_row24_next:\n"
            " tblrd*+\n" OCTAVO_LAYER24_TIMES(1) OCTAVO_LAYER24_ADD_LOW
            " tblrd*+\n" OCTAVO_LAYER24_TIMES(0) OCTAVO_LAYER24_ADD_LOW
            OCTAVO_LAYER24_TIMES(1) OCTAVO_PIC_ADD_LOW
            " tblrd*+\n" OCTAVO_LAYER24_TIMES(2) OCTAVO_LAYER24_ADD_LOW
            OCTAVO_LAYER24_TIMES(0) OCTAVO_PIC_ADD_LOW
            OCTAVO_LAYER24_TIMES(1) OCTAVO_PIC_ADD_HIGH
            /* The multiplier is unsigned, and took a negative top byte as 256 more. */
            " btfss tablat, 7\n bra octavo_row24_count\n"
            OCTAVO_LAYER24_BYTE(2) " subwf sum0, f\n" OCTAVO_LAYER24_BYTE(0) " subwfb sum1, f\n"
            OCTAVO_LAYER24_BYTE(1) " subwfb sum2, f\n movlw 0\n subwfb sum3, f\n"
            "octavo_row24_count:\n"
            " movlw 4\n addwf fsr0l, f\n movlw 0\n addwfc fsr0h, f\n"
            " decfsz turns, f\n bra octavo_row24_next\n"
            OCTAVO_PIC_RETURN_SUM);
}
/* clang-format on */

OCTAVO_OUTLINE void octavo_layer24(octavo_far rows, const OCTAVO_RAM uint16_t *q, uint8_t n,
                                   uint8_t count, OCTAVO_RAM int32_t *sums) {
    for (; count != 0; rows += (uint8_t)(4 + 3 * n), count--) {
        *sums++ = (int32_t)((uint32_t)octavo_row24(rows, q, n) + OCTAVO_LAYER24_START / 256);
    }
}

#else

OCTAVO_OUTLINE void octavo_layer24(octavo_far rows, const OCTAVO_RAM uint16_t *q, uint8_t n,
                                   uint8_t count, OCTAVO_RAM int32_t *sums) {
    for (; count != 0; count--) {
        const OCTAVO_RAM uint16_t *value = q;
        uint32_t sum = 0, low = OCTAVO_LAYER24_START;
        for (uint8_t shift = 0; shift != 32; shift += 8, rows++) {
            sum |= (uint32_t)octavo_far_u8(rows) << shift;
        }
        for (uint8_t left = n; left != 0; rows += 3, value += 2, left--) {
            const uint8_t x2 = (uint8_t)(value[0] >> 8), x1 = (uint8_t)value[0];
            const uint8_t w0 = octavo_far_u8(rows), w1 = octavo_far_u8(rows + 1);
            const int16_t w2 = octavo_far_i8(rows + 2);
            low += (uint16_t)((uint16_t)w0 * x2);
            low += (uint16_t)((uint16_t)w1 * x1);
            low += (uint32_t)(int32_t)(w2 * (uint8_t)value[1]);
            sum += (uint16_t)((uint16_t)w1 * x2);
            sum += (uint32_t)(int32_t)(w2 * x1);
            sum += (uint32_t)(int32_t)(w2 * x2) << 8;
        }
        *sums++ = (int32_t)(sum + (low >> 8));
    }
}

#endif
#endif
