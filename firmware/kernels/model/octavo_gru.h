/*
 * One step of a GRU.
 *
 * `vector` holds `width` entries: the inputs, the bias input and, last, the hidden values. The rows
 * of weights are those of every reset gate, then each unit's update gate and candidate.
 */
#ifndef OCTAVO_GRU_H
#define OCTAVO_GRU_H

#include "octavo_dot8.h"
#include "octavo_gate.h"

OCTAVO_OUTLINE int32_t octavo_gate_sum(octavo_far row, const OCTAVO_RAM int16_t *vector,
                                       uint8_t inputs, uint8_t n) {
    const int32_t drive = (int32_t)((uint32_t)octavo_dot8(row, vector, inputs) << 3);

    return drive + octavo_dot8(row + inputs, vector + inputs, (uint8_t)(n - inputs));
}

/* `gated` is scratch, as long as the vector. The new hidden values go to `next`. */
static void octavo_gru(octavo_far row, const OCTAVO_RAM int16_t *vector, uint8_t width,
                       OCTAVO_RAM int16_t *gated, OCTAVO_RAM int16_t *next, uint8_t units) {
    const uint8_t first = (uint8_t)(width - units);
    const uint8_t inputs = (uint8_t)(first - 1u);
    uint8_t at;

    for (at = 0; at != first; at++) {
        gated[at] = vector[at];
    }
    for (; at != width; row += width, at++) {
        const int16_t reset = OCTAVO_LOGISTIC(octavo_gate_sum(row, vector, inputs, width));

        gated[at] = octavo_gated(octavo_mul16(reset, vector[at]));
    }
    for (at = first; at != width; at++) {
        const int16_t update = OCTAVO_LOGISTIC(octavo_gate_sum(row, vector, inputs, width));
        const int16_t candidate = OCTAVO_TANH(octavo_gate_sum(row + width, gated, inputs, width));
        const int16_t change = (int16_t)(vector[at] - candidate);

        *next++ = (int16_t)(candidate + octavo_gated(octavo_mul16(update, change)));
        row += width + width;
    }
}

#endif
