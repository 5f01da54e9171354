/* Leaky ReLU on a 32-bit sum. */
#ifndef OCTAVO_LEAKY_H
#define OCTAVO_LEAKY_H

#include "octavo_kernel.h"

/* A negative value is multiplied by (high + low / 65536) / 65536, to within 3. */
OCTAVO_OUTLINE int32_t octavo_leaky(int32_t value, uint16_t high, uint16_t low) {
    if (value >= 0) {
        return value;
    }
    const uint32_t size = (uint32_t)-value;
    const uint16_t upper = (uint16_t)(size >> 16), lower = (uint16_t)size;
    return -(int32_t)((uint32_t)upper * high + ((uint32_t)upper * low >> 16) +
                      ((uint32_t)lower * high >> 16));
}

#endif
