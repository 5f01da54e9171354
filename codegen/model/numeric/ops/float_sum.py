"""A linear classifier's one score in plain floats, for a program that links them anyway."""

from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.plan import Op, Profile

# Each input is printed as a statement of its own.
MAX_INPUTS = 32
# Inputs are refused from 2^64 on, so that with these weights no sum overflows.
MIN_WEIGHT, MAX_WEIGHT, MAX_CENTRE = 2.0**-48, 2.0**48, 2.0**64


@dataclass(frozen=True)
class FloatSum(Op):
    """Returns the class."""

    columns: np.ndarray
    centre: np.ndarray  # in float32
    weights: np.ndarray
    bias: float  # the score at the centre

    @property
    def profile(self) -> Profile:
        return Profile(f"dense, {len(self.columns)} to 1", 400 * len(self.columns))

    @property
    def is_possible(self) -> bool:
        sizes = np.abs(self.weights[self.weights != 0])
        return (
            len(self.columns) <= MAX_INPUTS
            and bool(((sizes >= MIN_WEIGHT) & (sizes <= MAX_WEIGHT)).all())
            and bool((np.abs([*self.centre, self.bias]) < MAX_CENTRE).all())
        )

    def emit(self, c: CFile) -> str:
        c.uses("kernel")
        return c.text(self, "FloatSum")
