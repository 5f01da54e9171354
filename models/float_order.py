"""Float32 values numbered in order, with both zeros at 0 and neighbours one apart."""

from typing import Any

import numpy as np

SIGN = 0x8000_0000
MAX_ORDINAL = 0x7F7F_FFFF
FLOAT32_MAX = float(np.finfo(np.float32).max)


def to_ordinal(values: Any) -> np.ndarray:
    bits = np.asarray(values, np.float32).view(np.uint32).astype(np.int64)
    return np.where(bits & SIGN, SIGN - bits, bits)


def from_ordinal(ordinals: Any) -> np.ndarray:
    return np.where(ordinals < 0, SIGN - ordinals, ordinals).astype(np.uint32).view(np.float32)


def floor_float32(values: np.ndarray) -> np.ndarray:
    """The largest finite float32 at or below each value."""
    nearest = np.clip(values, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)
    return from_ordinal(np.maximum(to_ordinal(nearest) - (nearest > values), -MAX_ORDINAL))
