/*
 * One step of a peephole LSTM.
 *
 * `vector` holds the inputs, the bias input, the hidden values and one spare entry, through which
 * each gate sees its own cell. `width` counts all but the spare. For each entry, a unit has
 * the weights of its input gate, forget gate, candidate and output gate. The output gate sees the
 * new cell, so its peephole comes after all those. Cells are in 8,192ths, and saturate at 4.
 */
#ifndef OCTAVO_LSTM_H
#define OCTAVO_LSTM_H

#include "octavo_gate.h"
#include "octavo_gate_sums.h"

/* The new hidden values go to `next`, since every unit reads the old ones. */
static void octavo_lstm(octavo_far row, OCTAVO_RAM int16_t *vector, uint8_t width,
                        OCTAVO_RAM int16_t *cell, OCTAVO_RAM int16_t *next, uint8_t units) {
    OCTAVO_RAM int16_t *const peephole = vector + width;
    const uint8_t inputs = (uint8_t)(width - 1u - units);
    const uint8_t rest = (uint8_t)(units + 2u);
    const uint16_t stride = (uint16_t)(4u * (width + 1u));

    for (; units != 0u; units--) {
        int32_t sums[4], sum;
        int16_t state, gate;

        *peephole = *cell;
        octavo_gate_sums(row, vector, inputs, rest, (OCTAVO_RAM int32_t *)sums);
        row += stride;
        gate = OCTAVO_LOGISTIC(sums[0]);
        sum = octavo_mul16(gate, OCTAVO_TANH(sums[2])) >> 1;
        gate = OCTAVO_LOGISTIC(sums[1]);
        sum += octavo_mul16(gate, *cell);
        if (sum >= INT16_MAX * 32768L) {
            state = INT16_MAX;
        } else if (sum <= INT16_MIN * 32768L) {
            state = INT16_MIN;
        } else {
            state = octavo_gated(sum);
        }
        *cell++ = state;
        sum = octavo_mul16(octavo_far_i8(row), state);
        row++;
        gate = OCTAVO_LOGISTIC(sums[3] + sum);
        state = octavo_half_tanh((int32_t)((uint32_t)state << 8));
        *next++ = octavo_gated(octavo_mul16(gate, state));
    }
}

#endif
