"""A linear model's one score, summed in a long integer, which takes the least flash."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.plan import Op, Profile

WEIGHT_BITS, MAX_PLACES, MAX_LENGTH = 48, 127, 80
# Every float is a whole number of 2^-150, and under 2^128.
FLOAT_POINT, FLOAT_RANGE = 150, 128


@dataclass(frozen=True)
class ExactSum(Op):
    """Returns the answer. Only the weights are rounded, and the bias makes that up at `centre`."""

    columns: np.ndarray
    centre: np.ndarray
    weights: np.ndarray
    bias: float  # the score at the centre

    @property
    def profile(self) -> Profile:
        return Profile(f"dense, {len(self.columns)} to 1", 1200 * len(self.columns))

    @cached_property
    def exponent(self) -> int:
        """Of the sum's lowest bit."""
        least = np.abs(self.weights[self.weights != 0]).min(initial=1)
        return math.frexp(least)[1] - WEIGHT_BITS - FLOAT_POINT

    @cached_property
    def terms(self) -> list[tuple[int, int]]:
        """Each weight as a whole number, and the places by which that is shifted."""
        lowest = self.exponent + FLOAT_POINT + WEIGHT_BITS
        return [
            (int(fraction * 2**WEIGHT_BITS), exponent - lowest if fraction else 0)
            for fraction, exponent in map(math.frexp, self.weights)
        ]

    @cached_property
    def start(self) -> bytes:
        """The sum where every input is zero, in enough bytes for any row."""
        weights = [whole << places + FLOAT_POINT for whole, places in self.terms]
        at_centre = sum(w * Fraction(at) for w, at in zip(weights, self.centre, strict=True))
        start = round(Fraction(self.bias) / Fraction(2) ** self.exponent - at_centre)
        most = abs(start) + (sum(map(abs, weights)) << FLOAT_RANGE)
        length = max(most.bit_length(), FLOAT_POINT + FLOAT_RANGE + WEIGHT_BITS) // 8 + 1
        return start.to_bytes(length, "little", signed=True)

    @property
    def is_possible(self) -> bool:
        if not np.isfinite([*self.weights, self.bias]).all():
            return False
        is_narrow = max(places for _, places in self.terms) <= MAX_PLACES
        return is_narrow and len(self.start) <= MAX_LENGTH

    def emit(self, c: CFile) -> str:
        c.uses("add_exactly")
        note = "For each input: its weight's places and sign, then its size."
        rows = [
            [2 * places + (whole < 0), *abs(whole).to_bytes(WEIGHT_BITS // 8, "little")]
            for whole, places in self.terms
        ]
        address = "x++"
        if not np.array_equal(self.columns, np.arange(len(self.columns))):
            address = f"x + octavo_read_u16({c.table('columns', 'uint16_t', self.columns)} + j)"
        return c.text(
            self,
            "ExactSum",
            terms=c.table("terms", "uint8_t", rows, note),
            start=c.table("bias_bytes", "uint8_t", list(self.start)),
            address=address,
        )
