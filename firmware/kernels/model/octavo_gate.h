/*
 * The gates of a recurrent net. A gate is a row of int8 weights, in 64ths, times a vector of int16
 * values, in 16,384ths. So its sum has 20 fraction bits. The net's inputs come first in the vector,
 * and their weights are in 8ths, since inputs are mostly far below their limits.
 */
#ifndef OCTAVO_GATE_H
#define OCTAVO_GATE_H

#include "octavo_interpolate.h"
#include "octavo_mul16.h"

/* The vector's entry that a bias multiplies: -2, since +2 does not fit. */
#define OCTAVO_BIAS_INPUT INT16_MIN
#define OCTAVO_GATE_ONE 16384

/* 16,384 tanh(x / 2), for x from 0 to 16, raised by what chords and dropped bits lose. */
static const uint16_t octavo_gate_curve[257] OCTAVO_FLASH = {
    1,     513,   1024,  1533,  2039,  2541,  3038,  3530,  4015,  4492,  4962,  5422,  5874,
    6315,  6745,  7165,  7574,  7970,  8355,  8728,  9089,  9437,  9773,  10097, 10408, 10708,
    10995, 11271, 11535, 11787, 12029, 12260, 12480, 12690, 12890, 13080, 13261, 13433, 13597,
    13752, 13900, 14039, 14172, 14297, 14416, 14529, 14635, 14736, 14831, 14921, 15006, 15086,
    15162, 15233, 15301, 15364, 15424, 15481, 15534, 15585, 15632, 15677, 15719, 15758, 15795,
    15830, 15864, 15895, 15924, 15951, 15977, 16002, 16025, 16046, 16067, 16086, 16104, 16120,
    16136, 16151, 16165, 16178, 16191, 16203, 16214, 16224, 16234, 16243, 16251, 16259, 16267,
    16274, 16281, 16287, 16293, 16298, 16304, 16308, 16313, 16317, 16321, 16325, 16329, 16332,
    16335, 16338, 16341, 16344, 16346, 16349, 16351, 16353, 16355, 16356, 16358, 16360, 16361,
    16363, 16364, 16365, 16366, 16367, 16369, 16369, 16370, 16371, 16372, 16373, 16374, 16374,
    16375, 16375, 16376, 16376, 16377, 16377, 16378, 16378, 16379, 16379, 16379, 16380, 16380,
    16380, 16380, 16381, 16381, 16381, 16381, 16382, 16382, 16382, 16382, 16382, 16382, 16382,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383,
    16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383, 16383};

/* tanh(sum / 2), in 16,384ths. */
#if defined(OCTAVO_AVR_ASSEMBLY)

/* r18: the sign. r20, r21: the segment's rise. A sum past the curve takes its flat last segment. */
OCTAVO_INLINE int16_t octavo_half_tanh(int32_t sum) {
    register int16_t level __asm__("r24") = (int16_t)((uint32_t)sum >> 16);
    register uint8_t part __asm__("r19") = (uint8_t)((uint16_t)sum >> 8);
    /* clang-format off */
    __asm__("mov r18, r25\n lsl r18\n sbc r18, r18\n eor r24, r18\n eor r19, r18\n"
            "cpse r25, r18\n ldi r24, 255\n"
            "ldi r20, 2\n mul r24, r20\n movw r30, r0\n"
            "subi r30, lo8(-(%[curve]))\n sbci r31, hi8(-(%[curve]))\n"
            "lpm r24, Z+\n lpm r25, Z+\n lpm r20, Z+\n lpm r21, Z\n sub r20, r24\n sbc r21, r25\n"
            "mul r21, r19\n add r24, r0\n adc r25, r1\n"
            "mul r20, r19\n add r24, r1\n clr r1\n adc r25, r1\n"
            "eor r24, r18\n eor r25, r18\n sub r24, r18\n sbc r25, r18\n"
            : "+r"(level), "+r"(part)
            : [curve] "i"(octavo_gate_curve)
            : "r18", "r20", "r21", "r30", "r31");
    /* clang-format on */
    return level;
}

#else

OCTAVO_OUTLINE int16_t octavo_half_tanh(int32_t sum) {
    const uint32_t size = sum < 0 ? ~(uint32_t)sum : (uint32_t)sum;
    int16_t level = OCTAVO_GATE_ONE - 1;

    if ((uint8_t)(size >> 24) == 0u) {
        level = (int16_t)octavo_interpolate(octavo_gate_curve, (uint8_t)(size >> 16),
                                            (uint8_t)(size >> 8));
    }
    return sum < 0 ? (int16_t)-level : level;
}

#endif

/* The logistic curve of a sum, in 32,768ths, and its tanh, in 16,384ths. */
#define OCTAVO_LOGISTIC(sum) ((int16_t)(OCTAVO_GATE_ONE + octavo_half_tanh(sum)))
#define OCTAVO_TANH(sum) octavo_half_tanh((int32_t)((uint32_t)(sum) << 1))

/* A product over 32,768, rounded. It must fit in 16 bits. */
OCTAVO_INLINE int16_t octavo_gated(int32_t product) {
    return (int16_t)(((uint32_t)product + (uint32_t)product + 0x8000u) >> 16);
}

#endif
