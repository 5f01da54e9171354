/* The latest few steps of a network's tensor. A step holds a value for each channel. */
#ifndef OCTAVO_RING_H
#define OCTAVO_RING_H

#include "octavo_kernel.h"

typedef struct {
    OCTAVO_RAM uint8_t *values;
    uint16_t step_bytes, bytes;
    uint16_t head;   /* where the next step goes */
    int16_t written; /* steps so far */
    int16_t pooled;  /* sums so far towards the next step */
} octavo_ring;

typedef OCTAVO_RAM octavo_ring *octavo_ring_ref;

#define OCTAVO_RING_HEAD(type, ring) ((OCTAVO_RAM type *)(OCTAVO_RAM void *)((ring)->values + (ring)->head))

OCTAVO_OUTLINE void octavo_ring_open(octavo_ring_ref ring, OCTAVO_RAM void *values,
                                     uint16_t step_bytes, uint16_t bytes) {
    ring->values = (OCTAVO_RAM uint8_t *)values;
    ring->step_bytes = step_bytes;
    ring->bytes = bytes;
    ring->head = 0;
    ring->written = 0;
    ring->pooled = 0;
}

OCTAVO_OUTLINE void octavo_ring_advance(octavo_ring_ref ring) {
    const uint16_t head = (uint16_t)(ring->head + ring->step_bytes);
    ring->head = head == ring->bytes ? 0 : head;
    ring->written++;
    ring->pooled = 0;
}

/* Whether a step that is asked for lies in the tensor, and not in its padding. */
#define OCTAVO_RING_HOLDS(ring, step) ((uint16_t)(step) < (uint16_t)(ring)->written)

OCTAVO_INLINE OCTAVO_RAM uint8_t *octavo_ring_step(octavo_ring_ref ring, int16_t step) {
    const uint16_t back = (uint16_t)((uint16_t)(ring->written - step) * ring->step_bytes);
    uint16_t at = (uint16_t)(ring->head - back);
    if (back > ring->head) {
        at = (uint16_t)(at + ring->bytes);
    }
    return ring->values + at;
}

#endif
