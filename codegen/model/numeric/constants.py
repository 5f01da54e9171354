"""Numbers in the formats of `octavo_softfloat.h`, and the tables for exponentials."""

import math
from typing import Any

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.common.errors import OctavoError

DIGITS = 7
SOFTFLOAT_BYTES = DIGITS + 3
ZERO_EXPONENT = -8000
SOFTFLOAT_CYCLES = 1700  # of the ATmega2560, for a product and a sum
LOG2_E = math.log2(math.e)

# 65535 (1 - 2^-t) for t from 0 to 1. Its complement, interpolated and shifted, is
# 65535 * 2^-t + DECAY_EXCESS, to within DECAY_ERROR.
DECAY_TABLE = np.round(65535 * (1 - np.exp2(-np.arange(257) / 256))).astype(int)
DECAY_EXCESS, DECAY_ERROR = 0.5, 1.7
NEAREST_DECAY_ERROR = 93.5  # taking the nearest point, with no interpolation
# 65535 (1 - 1 / (1 + f)) for f from 0 to 1.
RECIPROCAL_TABLE = np.round(65535 * (1 - 256 / np.arange(256, 513))).astype(int)
# 65535 / (1 + 2^-t) for t from 0 to 16.
SIGMOID_TABLE = np.round(65535 / (1 + np.exp2(-np.arange(257) / 16))).astype(int)


def _exp2_series(degree: int, low: float, high: float) -> np.ndarray:
    fit = np.polynomial.Chebyshev.interpolate(np.exp2, degree, domain=[low, high])
    return fit.convert(kind=np.polynomial.Polynomial).coef[::-1]


EXP2_SERIES = _exp2_series(8, -0.51, 0.51)
GAUSSIAN_SERIES = np.round(65535 * 65536 * _exp2_series(7, -1, 0))


def softfloat_rows(c: CFile, name: str, values: Any, note: str = "") -> str:
    """Defines constants for `octavo_load`, and returns the function that finds one."""
    return c.rows(name, "uint8_t", softfloats(values), note)


def softfloats(values: Any) -> np.ndarray:
    """One row of bytes for each value, as an `octavo_softfloat` lies in memory."""
    return np.array([list(_softfloat(float(value))) for value in np.ravel(values)], np.uint8)


def _softfloat(value: float) -> bytes:
    if not math.isfinite(value):
        raise OctavoError("the model's constants are too large to compile: scale its inputs")
    exponent = -(-math.frexp(value)[1] // 8) - DIGITS if value else ZERO_EXPONENT
    digits = int(math.ldexp(abs(value), -8 * exponent)).to_bytes(DIGITS, "little")
    return digits + bytes([value < 0]) + exponent.to_bytes(2, "little", signed=True)
