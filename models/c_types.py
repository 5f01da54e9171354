"""Values as the C's number types hold them."""

import numpy as np

INT16 = np.iinfo(np.int16)


def nearest_int16(values: np.ndarray) -> np.ndarray:
    """They stay floats."""
    return values.round().clip(INT16.min, INT16.max)


def without_denormals(values: np.ndarray) -> np.ndarray:
    """SDCC's floats have none, and an FPU may flush them to zero."""
    return np.where(np.abs(values) < np.finfo(np.float32).tiny, 0, values).astype(float)
