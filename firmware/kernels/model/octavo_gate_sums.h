/*
 * The exact sums of an LSTM unit's four gates, which share each value that is loaded.
 *
 * `columns` holds four int8 weights for each entry of `vector`. The first `inputs` entries count
 * eightfold, and `rest` more follow them. Both counts are at least 1.
 */
#ifndef OCTAVO_GATE_SUMS_H
#define OCTAVO_GATE_SUMS_H

#include "octavo_kernel.h"

#if defined(OCTAVO_AVR_ASSEMBLY)

/* r2 to r17: the sums. r18: weight. r19: zero. r20, r21: value. r22: a product's sign. */
/* clang-format off */
#define OCTAVO_EACH_SUM(step) \
    step("r2", "r3", "r4", "r5") step("r6", "r7", "r8", "r9") \
    step("r10", "r11", "r12", "r13") step("r14", "r15", "r16", "r17")
#define OCTAVO_SUM_CLEAR(a, b, c, d) "movw " a ", r18\n movw " c ", r18\n"
#define OCTAVO_SUM_PRODUCT(a, b, c, d) \
    OCTAVO_AVR_READ("r18") "mulsu r18, r20\n sbc r22, r22\n" \
    "add " a ", r0\n adc " b ", r1\n adc " c ", r22\n adc " d ", r22\n" \
    "muls r18, r21\n sbc " d ", r19\n add " b ", r0\n adc " c ", r1\n adc " d ", r19\n"
#define OCTAVO_SUM_DOUBLE(a, b, c, d) "lsl " a "\n rol " b "\n rol " c "\n rol " d "\n"
#define OCTAVO_SUM_STORE(a, b, c, d) "st X+, " a "\n st X+, " b "\n st X+, " c "\n st X+, " d "\n"

OCTAVO_INLINE void octavo_gate_sums(octavo_far columns, const int16_t *vector, uint8_t inputs,
                                    uint8_t rest, int32_t *sums) {
    register int32_t *to __asm__("r18") = sums;
    register uint8_t left __asm__("r23") = inputs;
    register uint8_t later __asm__("r24") = rest;
    register const int16_t *x __asm__("r26") = vector;
    register uint16_t z __asm__("r30") = (uint16_t)columns;
#if OCTAVO_FAR
    RAMPZ = (uint8_t)(columns >> 16);
#endif
    __asm__ volatile(
        "push r18\n push r19\n clr r18\n clr r19\n" OCTAVO_EACH_SUM(OCTAVO_SUM_CLEAR)
        "1: ld r20, X+\n ld r21, X+\n" OCTAVO_EACH_SUM(OCTAVO_SUM_PRODUCT)
        "dec r23\n brne 1b\n"
        "tst r24\n breq 2f\n"
        OCTAVO_EACH_SUM(OCTAVO_SUM_DOUBLE) OCTAVO_EACH_SUM(OCTAVO_SUM_DOUBLE)
        OCTAVO_EACH_SUM(OCTAVO_SUM_DOUBLE) "mov r23, r24\n clr r24\n rjmp 1b\n"
        "2: pop r27\n pop r26\n" OCTAVO_EACH_SUM(OCTAVO_SUM_STORE) "clr r1\n"
        : "+r"(to), "+r"(left), "+r"(later), "+r"(x), "+r"(z)
        :
        : "r2", "r3", "r4", "r5", "r6", "r7", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
          "r16", "r17", "r20", "r21", "r22", "memory");
}
/* clang-format on */

#else
#if defined(OCTAVO_PIC_ASSEMBLY)

/* With no registers to hold four sums, this takes one gate at a time. kept1 holds `rest`. */
static int32_t octavo_column_sum(octavo_far weights, const OCTAVO_RAM int16_t *vector,
                                 uint8_t inputs, uint8_t rest) __naked {
    (void)weights, (void)vector, (void)inputs, (void)rest;
    /* clang-format off */
    __asm__(OCTAVO_PIC_ENTER OCTAVO_PIC_VECTORS OCTAVO_PIC_ARGUMENT(6, kept1)
            " clrf sum0\n clrf sum1\n clrf sum2\n clrf sum3\n"
            "octavo_column_next:\n"
            " tblrd*+\n movf postinc0, w\n movwf kept0\n mulwf tablat\n" OCTAVO_PIC_ADD_LOW
            " movf indf0, w\n mulwf tablat\n"
            /* The multiplier is unsigned: undo what that adds for each negative factor. */
            " btfss tablat, 7\n bra octavo_column_value\n"
            " subwf prodh, f\n movf kept0, w\n subwf sum1, f\n"
            " movlw 0\n subwfb sum2, f\n subwfb sum3, f\n"
            "octavo_column_value:\n"
            " movf tablat, w\n btfsc postinc0, 7\n subwf prodh, f\n"
            " movf prodl, w\n addwf sum1, f\n movf prodh, w\n addwfc sum2, f\n"
            " movlw 0\n btfsc prodh, 7\n movlw 255\n addwfc sum3, f\n"
            " tblrd*+\n tblrd*+\n tblrd*+\n decfsz turns, f\n bra octavo_column_next\n"
            " movf kept1, w\n bz octavo_column_end\n movwf turns\n movlw 3\n movwf kept1\n"
            "octavo_column_double:\n"
            " movf sum0, w\n addwf sum0, f\n rlcf sum1, f\n rlcf sum2, f\n rlcf sum3, f\n"
            " decfsz kept1, f\n bra octavo_column_double\n bra octavo_column_next\n"
            "octavo_column_end:\n"
            OCTAVO_PIC_RETURN_SUM);
    /* clang-format on */
}

#else

OCTAVO_INLINE int32_t octavo_column_sum(octavo_far weights, const OCTAVO_RAM int16_t *vector,
                                        uint8_t inputs, uint8_t rest) {
    int32_t sum = 0;

    for (uint8_t left = (uint8_t)(inputs + rest); left != 0u; weights += 4, left--) {
        if (left == rest) {
            sum = (int32_t)((uint32_t)sum << 3);
        }
        sum += (int32_t)octavo_far_i8(weights) * *vector++;
    }
    return sum;
}

#endif

OCTAVO_INLINE void octavo_gate_sums(octavo_far columns, const OCTAVO_RAM int16_t *vector,
                                    uint8_t inputs, uint8_t rest, OCTAVO_RAM int32_t *sums) {
    for (uint8_t gate = 0; gate != 4u; gate++) {
        *sums++ = octavo_column_sum(columns + gate, vector, inputs, rest);
    }
}

#endif
#endif
