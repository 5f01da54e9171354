/*
 * One unit of a network's LSTM or GRU layer, from its gates' sums.
 *
 * A sum has 20 fraction bits, and is under 2^30 in size. A hidden value is in 32,768ths, plus
 * 32,768, as octavo_dot takes it. A cell has 21 fraction bits, so it cannot overflow in 1,024
 * steps.
 */
#ifndef OCTAVO_UNIT_H
#define OCTAVO_UNIT_H

#include "octavo_gate.h"

#define OCTAVO_HIDDEN_ZERO 0x8000u
#define OCTAVO_SIGNED(hidden) ((int16_t)((hidden) ^ OCTAVO_HIDDEN_ZERO))
#define OCTAVO_HIDDEN(product) ((uint16_t)((uint16_t)octavo_gated(product) ^ OCTAVO_HIDDEN_ZERO))

/* value * 2^shift, saturated at 2^29, where every gate has long been flat. */
OCTAVO_OUTLINE int32_t octavo_widen(int32_t value, uint8_t shift) {
    for (; shift != 0u; shift--) {
        if ((uint8_t)((uint8_t)((uint32_t)value >> 24) + 0x10u) >= 0x20u) {
            return value < 0 ? -0x20000000L : 0x20000000L;
        }
        value += value;
    }
    return value;
}

/* A value times the logistic curve of a sum. */
OCTAVO_OUTLINE int32_t octavo_through_gate(int32_t sum, int32_t value) {
    const int16_t gate = OCTAVO_LOGISTIC(sum);
    int32_t half = octavo_gated(octavo_mul16(gate, (int16_t)((uint16_t)value >> 1)));

    half += octavo_mul16(gate, (int16_t)((uint32_t)value >> 16));
    return half + half;
}

/* The sums are the input gate's, the output gate's, the forget gate's and the candidate's. */
OCTAVO_OUTLINE uint16_t octavo_lstm_unit(const OCTAVO_RAM int32_t *sums, OCTAVO_RAM int32_t *cell) {
    int16_t gate = OCTAVO_LOGISTIC(sums[0]);
    int16_t level = OCTAVO_TANH(sums[3]);
    int32_t state = octavo_mul16(gate, level) >> 8;

    state += octavo_through_gate(sums[2], *cell);
    *cell = state;
    gate = OCTAVO_LOGISTIC(sums[1]);
    level = octavo_half_tanh(state);
    return OCTAVO_HIDDEN(octavo_mul16(gate, (int16_t)(level + level)));
}

OCTAVO_OUTLINE uint16_t octavo_gru_unit(int32_t update, int32_t candidate, uint16_t hidden) {
    const int16_t gate = OCTAVO_LOGISTIC(update);
    const int16_t level = OCTAVO_TANH(candidate);
    int32_t blend = octavo_mul16(gate, OCTAVO_SIGNED(hidden));

    blend += octavo_mul16((int16_t)(0x8000u - (uint16_t)gate), (int16_t)(level + level));
    return OCTAVO_HIDDEN(blend);
}

#endif
