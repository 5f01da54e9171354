"""The 24-bit pass of a linear model with one score, which weighs each float as it reads it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.calibration import Calibration
from octavo.codegen.model.numeric.layer import MAX_SUM, Layer
from octavo.codegen.model.numeric.ops.dense24 import MAX_SHIFT, SHIFT
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile

INPUT_CYCLES = 95
TERM_BITS, TERM_ERROR = 23, 2.5
# From this one up, a subnormal float counts for nothing. Up to that, no shift admits an infinity.
MIN_TOP, MAX_TOP = 24, 254 - MAX_SHIFT


@dataclass(frozen=True)
class FloatDot(Op):
    """Writes the 16-bit pass's sum, over 2^shift."""

    calibration: Calibration
    layer: Layer
    output: Buffer

    @property
    def writes(self) -> list[Buffer]:
        return [self.output, SHIFT]

    @property
    def profile(self) -> Profile:
        count = len(self.weights)
        return Profile(f"dense, {count} floats to 1", INPUT_CYCLES * count, self.error)

    @property
    def error(self) -> float:
        """Halving the sum halves its error and adds a half, which leaves it no larger."""
        return TERM_ERROR * len(self.weights) + 1

    @property
    def weights(self) -> np.ndarray:
        return np.asarray(self.layer.gain[0] * self.layer.weights[0])

    @property
    def bias(self) -> int:
        return round(self.layer.gain[0] * self.layer.bias[0])

    @cached_property
    def tops(self) -> np.ndarray:
        """Those that make each weight as long as will fit."""
        sizes = np.maximum(np.abs(self.weights), 1e-100) / (2**TERM_BITS - 1)
        return np.minimum(126 - np.ceil(np.log2(sizes)), MAX_TOP).astype(int)

    @property
    def is_possible(self) -> bool:
        """The inputs must be floats near enough to zero to need no centring."""
        fits = abs(self.bias) + len(self.weights) * 2**TERM_BITS <= MAX_SUM
        is_plain = self.calibration.is_plain and len(self.layer.bias) == 1
        return is_plain and fits and bool(self.tops.min() >= MIN_TOP)

    def emit(self, c: CFile) -> str:
        c.uses("float_dot")
        sizes = np.round(np.abs(self.weights) * np.exp2(self.tops - 126.0)).astype(int)
        words = self.tops << 24 | (self.weights < 0) << TERM_BITS | sizes
        note = "For each input: an exponent, then its weight's sign and size."
        rows = words.astype(">u4").view(np.uint8).reshape(-1, 4)
        return c.text(self, "FloatDot", weights=c.table("weights24", "uint8_t", rows, note))
