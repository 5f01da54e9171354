/* A convolution's inputs, laid side by side for the kernels of a dense layer. */
#ifndef OCTAVO_PATCH_H
#define OCTAVO_PATCH_H

#include "octavo_ring.h"

/* Copies `width` 16-bit halves, from number `first`, of each tap's step. */
OCTAVO_OUTLINE void octavo_patch(OCTAVO_RAM void *patch, octavo_ring_ref ring, int16_t step,
                                 uint16_t taps, int16_t dilation, uint16_t first, uint16_t width,
                                 uint16_t padding) {
    OCTAVO_RAM octavo_half *to = (OCTAVO_RAM octavo_half *)patch;
    do {
        uint16_t left = width;
        if (OCTAVO_RING_HOLDS(ring, step)) {
            const OCTAVO_RAM octavo_half *from =
                (OCTAVO_RAM octavo_half *)(OCTAVO_RAM void *)octavo_ring_step(ring, step) + first;
            do {
                *to++ = *from++;
            } while (--left != 0);
        } else {
            do {
                *to++ = padding;
            } while (--left != 0);
        }
        step = (int16_t)(step + dilation);
    } while (--taps != 0);
}

#endif
