"""A linear or ReLU model in float32, for a processor with an FPU."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.tables import table
from octavo.codegen.model.numeric.layer import Affine
from octavo.codegen.model.numeric.plan import Op, Profile
from octavo.models.c_types import without_denormals

# Twice a float's rounding, which leaves room for the rounding of the bound itself.
ROUNDING = 2.0**-23
# Sizes count as at least this, so that their rounding covers a flush to zero.
MIN_SIZE = 2.0**-90
# The bound is at least MIN_SHARE of every value on the way. So under MAX_BOUND, none overflowed.
MIN_SHARE, MAX_BOUND = 1e-30, 1e6
MAX_CONSTANT = 1e30
MAX_GROUP_RATIO = 16
# Between these, no square underflows that matters, and no constant made from them does.
USUAL_SIZES = 1e-8, 1e7


@dataclass(frozen=True)
class FloatLayers(Op):
    """Writes `sums`, and a local `bound` on the error of any one and of any difference.

    A layer of n inputs errs by at most n + 3 roundings of the sizes of its terms, in any order and
    with or without fused operations. ReLU enlarges nothing. So the error is a small multiple of
    what the net gives with every weight and input replaced by its size, which is linear in those.
    """

    columns: np.ndarray
    centre: np.ndarray  # float32s that are first taken from the inputs
    sizes: np.ndarray  # the usual ones, of the centred inputs
    maps: list[Affine]  # of those

    @property
    def profile(self) -> Profile:
        widths = [len(self.columns), *(len(bias) for _, bias in self.maps)]
        return Profile("dense, " + " to ".join(map(str, widths)), 0, None)

    @cached_property
    def bound(self) -> np.ndarray:
        """A factor for each input's size, and then a constant."""
        sizes = np.eye(len(self.columns), len(self.columns) + 1)
        largest, growth = np.ones(len(self.columns) + 1), 1.0
        for weights, bias in self.maps:
            magnitudes = np.abs(weights) + MIN_SIZE
            sizes = magnitudes @ sizes
            sizes[:, -1] += np.abs(bias) + MIN_SIZE * (1 + magnitudes.sum(axis=1))
            largest = np.maximum(largest, sizes.max(axis=0))
            growth *= 1 + (weights.shape[1] + 3) * ROUNDING
        return np.maximum(2 * (growth - 1) * sizes.max(axis=0), MIN_SHARE * largest)

    @property
    def groups(self) -> list[tuple[np.ndarray, float, float]]:
        """Inputs whose factors are near enough to share the largest; that; and their usual size.

        A size is at most (usual + square / usual) / 2, and a square takes one instruction to add.
        """
        factors = self.bound[:-1]
        levels = np.log(factors.max() / factors) // np.log(MAX_GROUP_RATIO)
        return [
            (group, factors[group].max(), np.clip(self.sizes[group].mean(), *USUAL_SIZES))
            for group in (np.flatnonzero(levels == level) for level in np.unique(levels))
        ]

    @property
    def least(self) -> float:
        """The bound where every input is zero."""
        return float(self.bound[-1] + sum(len(at) * f * usual / 2 for at, f, usual in self.groups))

    @property
    def is_possible(self) -> bool:
        constants = [self.bound, self.centre, *(part for affine in self.maps for part in affine)]
        fits = all(np.abs(each).max() < MAX_CONSTANT for each in constants)
        return fits and self.least < MAX_BOUND

    def emit(self, c: CFile) -> str:
        for number, (weights, bias) in enumerate(self.maps):
            float_table(c, f"float_layer{number}", np.c_[bias, weights])
        return c.text(self, "FloatLayers", most=MAX_BOUND)


def float_table(c: CFile, name: str, values: np.ndarray) -> str:
    """Not through `c.table`, which counts towards an 8-bit chip's flash."""
    return c.define_as(name, table(name, "float", without_denormals(values)))
