"""An RBF machine in float32, for a processor with an FPU."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.ops.dense_float import MAX_CONSTANT, float_table
from octavo.codegen.model.numeric.ops.pairs import Pairs
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile
from octavo.codegen.model.numeric.reduced_set import gaussian_kernels

ROUNDING = 1.01 * 2.0**-24  # a float's, with room for the products of errors
# A kernel is 2^(-t / STEPS): a table's entry for the whole part of t, times a cubic in the rest.
STEPS, OCTAVES = 8, 26
POWERS = np.exp2(-np.arange(STEPS * OCTAVES) / STEPS)
CUBIC = (
    np.polynomial.Chebyshev.interpolate(lambda t: np.exp2(-t / STEPS), 3, domain=[0, 1])
    .convert(kind=np.polynomial.Polynomial)
    .coef[::-1]
)
KERNEL_ERROR = 5 * ROUNDING  # of the table, the cubic and their product
GAMMA = math.log(2) / STEPS
MIN_CONSTANT = 1 / MAX_CONSTANT


@dataclass(frozen=True)
class FloatGaussians(Op):
    """Writes the sums, and a local `bound` on the error of any one and of any difference."""

    columns: np.ndarray
    centre: np.ndarray  # float32s that are first taken from the inputs
    scale: np.ndarray  # which then makes t a squared distance
    points: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    output: Buffer

    @property
    def writes(self) -> list[Buffer]:
        return [self.output]

    @property
    def profile(self) -> Profile:
        return Profile(f"distances, kernels and scores, {len(self.points)} vectors", 0, None)

    @cached_property
    def errors(self) -> np.ndarray:
        """Of each score, for any row."""
        # A gap errs by three roundings of the input, and one each of the point and of itself. The
        # input is at most the point plus the gap. A kernel moves by at most sqrt(2 gamma / e) times
        # as far as its gap does, and by 1 / e times a relative change in t.
        moved = 4 * np.linalg.norm(self.points, axis=1) * math.sqrt(2 * GAMMA / math.e)
        roundings = moved + (self.points.shape[1] + 9) / math.e
        # Two more are for a weight and its product.
        kernels = (roundings + 2) * ROUNDING + KERNEL_ERROR + 2.0**-OCTAVES
        sums = list(map(self._partial_sums, self.weights, self.bias))
        return np.asarray(np.abs(self.weights) @ kernels + ROUNDING * np.array(sums) + MIN_CONSTANT)

    def _partial_sums(self, weights: np.ndarray, bias: float) -> float:
        """The most that a score's partial sums add up to, by their norms in the kernel's space."""
        points, weights = self.points[weights != 0], weights[weights != 0]
        products = np.tril(gaussian_kernels(points, points, GAMMA), -1)
        squares = np.cumsum(weights * (2 * products @ weights + weights))
        return float(np.sqrt(np.abs(squares)).sum() + (len(weights) + 1) * abs(bias))

    @property
    def is_possible(self) -> bool:
        constants = [self.centre, self.scale, self.points, self.weights, self.bias]
        fits = all(np.abs(each).max() < MAX_CONSTANT for each in constants)
        return fits and bool(np.abs(self.scale).min() > MIN_CONSTANT)

    def emit(self, c: CFile) -> str:
        return self._text(c, "FloatGaussians", self.weights.T)

    def _text(self, c: CFile, block: str, weights: np.ndarray) -> str:
        rows = np.c_[self.points, weights]
        return c.text(
            self,
            block,
            vectors=float_table(c, "float_vectors", rows),
            stride=rows.shape[1],
            powers=float_table(c, "float_powers", POWERS),
            count=len(POWERS),
            cubic=CUBIC,
        )


@dataclass(frozen=True)
class FloatPairGaussians(FloatGaussians):
    """Writes the kernels of a one-against-one machine, whose scores are worked out on demand."""

    packed: np.ndarray  # each vector's weight against each of the other classes
    pairs: Pairs

    def emit(self, c: CFile) -> str:
        return self._text(c, "FloatPairGaussians", self.points[:, :0])

    def score(self, c: CFile, row: object, first: object, second: object) -> str:
        function = c.function(
            self,
            "pair_score32",
            weights=float_table(c, "float_weights", self.packed),
            biases=float_table(c, "float_biases", self.bias),
            starts=self.pairs.starts_table(c),
        )
        return f"{function}(w, {row}, {first}, {second})"
