"""An RBF machine's scores in 24 bits. Its kernels are weighed a few at a time, and not kept."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.grid import Grid
from octavo.codegen.model.numeric.layer import Layer, LayerTables
from octavo.codegen.model.numeric.ops.dense24 import (
    VALUE_ERROR,
    Quantise24,
    biases24,
    errors24,
    fractions_at,
)
from octavo.codegen.model.numeric.ops.pairs import Pairs
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile
from octavo.codegen.model.numeric.quantised import MIDDLE

# Within these, the 32-bit sums of a distance cannot overflow.
MAX_WIDTH, MAX_LEFT_SHIFT, MAX_GRID_SHIFT = 255, 12, 8
FULL_SCALE = 65535 * 256
POWERS = np.round(FULL_SCALE * np.exp2(-np.arange(256) / 256)).astype(int)
KERNEL_ERROR = 7  # of `octavo_gaussian24`
BOUND = Buffer("bound", "int32_t")


@dataclass(frozen=True)
class Gaussians24(Op):
    """Each kernel is 2^-t, where t is a squared distance on the grid times 2^(left_shift - 28)."""

    quantise: Quantise24
    grid: Grid
    left_shift: int
    layer: Layer
    tables: LayerTables
    output: Buffer
    # The error bound is the first, plus the second times 2^shift for a row out of range.
    bounds: tuple[int, int] = (0, 0)
    batch: ClassVar[int] = 12
    fractions_at = staticmethod(fractions_at)

    @property
    def writes(self) -> list[Buffer]:
        return [self.output, BOUND]

    @property
    def profile(self) -> Profile:
        count, width = self.grid.points.shape
        cycles = count * (65 * width + 350 + 95 * len(self.tables.rows))
        summary = f"24-bit distances, kernels and scores, {count} vectors"
        return Profile(summary, cycles, float(self.error.max()))

    @property
    def is_possible(self) -> bool:
        grid = self.grid
        fits = grid.width <= MAX_WIDTH and grid.left_shift <= MAX_GRID_SHIFT
        return fits and self.left_shift <= MAX_LEFT_SHIFT and self.quantise.is_possible

    @property
    def max_shift(self) -> int:
        """Past this the bound would overflow."""
        return 29 - self.bounds[1].bit_length()

    @property
    def place_error(self) -> np.ndarray:
        """Of each of the input's coordinates, in steps of the grid, times 2^shift."""
        sums = errors24(self.grid.projection, VALUE_ERROR / 256).each
        return sums * 2.0**self.grid.left_shift / 256

    @property
    def error(self) -> np.ndarray:
        """Of each sum, given the input's place."""
        # Each square is up to 3 too low, and their sum is halved and shifted.
        in_t = (3 * self.grid.width + 1) * 2.0 ** (self.left_shift - 28) + 2.0**-24
        kernel = KERNEL_ERROR + FULL_SCALE * math.expm1(in_t * math.log(2))
        # Each batch is rounded by itself. A pair's vectors lie in two runs.
        batches = len(self.grid.points) // self.batch + 2
        return errors24(self.layer, kernel / 256).each + batches / 2

    def emit(self, c: CFile) -> str:
        c.uses("dot24", "gaussian24")
        return super().emit(c)

    def place_biases(self, c: CFile) -> str:
        biases = biases24(self.grid.projection, self.quantise.origin)
        return c.rows("grid_biases24", "int32_t", biases)

    def biases(self, c: CFile) -> str:
        middle = np.full(len(self.grid.points), MIDDLE / 65535)
        return c.rows("last_biases24", "int32_t", biases24(self.layer, middle))

    def powers(self, c: CFile) -> str:
        return c.table("powers24", "uint32_t", POWERS)


@dataclass(frozen=True, kw_only=True)
class PairGaussians24(Gaussians24):
    """For a one-against-one machine, whose `tables` hold each vector's weights in its own pairs."""

    pairs: Pairs
