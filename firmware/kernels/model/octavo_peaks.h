/* The largest size that each channel of a tensor has had, for an error bound by row. */
#ifndef OCTAVO_PEAKS_H
#define OCTAVO_PEAKS_H

#include "octavo_kernel.h"

/* A peak of p covers values up to 256 (p + 1) from zero, which is 32,768 if they are signed. */
OCTAVO_INLINE void octavo_peaks(OCTAVO_RAM uint8_t *peaks, const OCTAVO_RAM uint8_t *step,
                                uint16_t channels, uint8_t is_signed) {
    const OCTAVO_RAM uint8_t *const end = peaks + channels;
    do {
        uint8_t size = step[1];
        if (is_signed) {
            size ^= size & 0x80u ? 0x80u : 0x7Fu;
        }
        if (size > *peaks) {
            *peaks = size;
        }
        step += 2;
    } while (++peaks != end);
}

#endif
