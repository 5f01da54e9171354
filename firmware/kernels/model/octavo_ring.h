/* The latest few steps of a network's tensor. A step holds a value for each channel. */
#ifndef OCTAVO_RING_H
#define OCTAVO_RING_H

#include "octavo_kernel.h"

/* In a longer ring, more patches can be read in place. The PIC18 cannot spare the RAM. */
#if defined(__SDCC)
#define OCTAVO_RING_LENGTH(least, longer) (least)
#else
#define OCTAVO_RING_LENGTH(least, longer) (longer)
#endif

typedef struct {
    OCTAVO_RAM uint8_t *head; /* where the next step goes */
    int16_t written;          /* steps so far */
    int16_t pooled;           /* sums so far towards the next step */
    int16_t start;            /* the first step that the next sum reads of its sources */
} octavo_ring;

typedef OCTAVO_RAM octavo_ring *octavo_ring_ref;
typedef OCTAVO_RAM void *octavo_address;

OCTAVO_OUTLINE void octavo_ring_open(octavo_ring_ref ring, octavo_address values, int16_t start) {
    ring->head = (OCTAVO_RAM uint8_t *)values;
    ring->written = 0;
    ring->pooled = 0;
    ring->start = start;
}

OCTAVO_INLINE void octavo_ring_advance(octavo_ring_ref ring, octavo_address values, uint16_t bytes,
                                       uint16_t step_bytes) {
    ring->head += step_bytes;
    if (ring->head == (OCTAVO_RAM uint8_t *)values + bytes) {
        ring->head = (OCTAVO_RAM uint8_t *)values;
    }
    ring->written++;
    ring->pooled = 0;
}

/* Whether a step that is asked for lies in the tensor, and not in its padding. */
#define OCTAVO_RING_HOLDS(ring, step) ((uint16_t)(step) < (uint16_t)(ring)->written)

/* How many bytes into the ring's values a step lies. */
OCTAVO_INLINE uint16_t octavo_ring_find(octavo_ring_ref ring, octavo_address values, uint16_t bytes,
                                        uint16_t step_bytes, int16_t step) {
    const uint16_t head = (uint16_t)(ring->head - (OCTAVO_RAM uint8_t *)values);
    const uint16_t back = (uint16_t)((uint16_t)(ring->written - step) * step_bytes);
    return (uint16_t)(back > head ? head + bytes - back : head - back);
}

#endif
