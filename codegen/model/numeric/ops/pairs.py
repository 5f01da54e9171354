"""The scores of a one-against-one kernel machine, each from the vectors of two classes alone."""

from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.numeric.layer import LayerTables
from octavo.codegen.model.numeric.ops.dense import layer_profile
from octavo.codegen.model.numeric.ops.softfloat import SoftFloatScores
from octavo.codegen.model.numeric.plan import Buffer, Op, Profile


@dataclass(frozen=True)
class Pairs:
    """Dual coefficients as libsvm keeps them: each vector has one against each other class."""

    weights: LayerTables
    biases: LayerTables
    starts: np.ndarray

    def starts_table(self, c: CFile) -> str:
        note = "Where each class's vectors start. Row r weighs them against the r-th other class."
        return c.table("class_starts", "uint16_t", self.starts, note)


@dataclass(frozen=True)
class PairScores(Op):
    """A score is worked out only when the vote asks for it."""

    pairs: Pairs
    kernels: Buffer

    @property
    def profile(self) -> Profile:
        return layer_profile(self.pairs.weights, "dual coefficients, at most")

    def emit(self, c: CFile) -> str:
        return ""

    def score(self, c: CFile, row: object, first: object, second: object) -> str:
        return f"{c.function(self, 'pair_score')}(w, {row}, {first}, {second})"


@dataclass(frozen=True)
class SoftFloatPairScores(SoftFloatScores):
    pairs: Pairs
