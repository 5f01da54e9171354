/* A convolution's inputs, laid side by side for the kernels of a dense layer. */
#ifndef OCTAVO_PATCH_H
#define OCTAVO_PATCH_H

#include "octavo_kernel.h"

/* Copies one step, in groups of `width` 16-bit halves, to patches `stride` halves apart. */
OCTAVO_INLINE void octavo_patch(OCTAVO_RAM void *patch, const OCTAVO_RAM void *step,
                                uint16_t groups, uint16_t width, uint16_t stride) {
    OCTAVO_RAM octavo_half *to = (OCTAVO_RAM octavo_half *)patch;
    const OCTAVO_RAM octavo_half *from = (const OCTAVO_RAM octavo_half *)step;
    for (;;) {
        uint16_t left = width;
        do {
            *to++ = *from++;
        } while (--left != 0);
        if (--groups == 0) {
            return;
        }
        to += stride - width;
    }
}

/* The same for a step in the padding. */
OCTAVO_OUTLINE void octavo_pad(OCTAVO_RAM void *patch, uint16_t padding, uint16_t groups,
                               uint16_t width, uint16_t stride) {
    OCTAVO_RAM octavo_half *to = (OCTAVO_RAM octavo_half *)patch;
    for (; groups != 0; to += stride, groups--) {
        for (uint16_t at = 0; at != width; at++) {
            to[at] = padding;
        }
    }
}

#endif
