/* A convolution's inputs, laid side by side for the kernels of a dense layer. */
#ifndef OCTAVO_PATCH_H
#define OCTAVO_PATCH_H

#include "octavo_kernel.h"

/*
 * Copies one step, or `padding` if `step` is null, in groups of `width` 16-bit halves. The groups'
 * patches are `stride` halves apart.
 */
OCTAVO_INLINE void octavo_patch(OCTAVO_RAM void *patch, const OCTAVO_RAM void *step,
                                uint16_t groups, uint16_t width, uint16_t stride,
                                uint16_t padding) {
    OCTAVO_RAM octavo_half *to = (OCTAVO_RAM octavo_half *)patch;
    const OCTAVO_RAM octavo_half *from = (const OCTAVO_RAM octavo_half *)step;
    for (;;) {
        uint16_t left = width;
        if (from) {
            do {
                *to++ = *from++;
            } while (--left != 0);
        } else {
            do {
                *to++ = padding;
            } while (--left != 0);
        }
        if (--groups == 0) {
            return;
        }
        to += stride - width;
    }
}

#endif
