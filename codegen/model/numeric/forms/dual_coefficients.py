"""A kernel machine's last layer. A one-against-one machine stores no weights that must be zero."""

import itertools
from dataclasses import dataclass, replace

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.decision import DecisionRule
from octavo.codegen.model.numeric.layer import Layer, pack
from octavo.codegen.model.numeric.ops.decide import ScoreSource, Sums
from octavo.codegen.model.numeric.ops.dense import Dense
from octavo.codegen.model.numeric.ops.pairs import Pairs, PairScores, SoftFloatPairScores
from octavo.codegen.model.numeric.ops.softfloat import Elements, SoftFloatScores
from octavo.codegen.model.numeric.plan import Buffer, Op
from octavo.models.forms.kernel import KernelMachine


@dataclass(frozen=True)
class Machine:
    """The vectors and the arranged scores; with `owners`, in order of the class of each vector."""

    vectors: np.ndarray
    weights: np.ndarray
    bias: np.ndarray
    owners: np.ndarray | None


def arranged(job: Job, form: KernelMachine) -> Machine:
    weights, bias = DecisionRule(job).arrange(form.weights, form.bias)
    if job.model.pairwise:
        pairs = np.array(list(itertools.combinations(range(job.model.n_classes), 2)))
        outside = (pairs[:, :, None] != np.arange(job.model.n_classes)).all(axis=1)
        may_own = (weights != 0).T.astype(float) @ outside == 0
        if may_own.any(axis=1).all():
            owners = may_own.argmax(axis=1)
            order = np.argsort(owners, kind="stable")
            return Machine(form.vectors[order], weights[:, order], bias, owners[order])
    return Machine(form.vectors, weights, bias, None)


def packed(weights: np.ndarray, owners: np.ndarray, classes: int) -> np.ndarray:
    """Row r holds each vector's weight against the r-th of the other classes."""
    rows = np.zeros((classes - 1, len(owners)))
    pairs = itertools.combinations(range(classes), 2)
    for (first, second), row in zip(pairs, weights, strict=True):
        rows[second - 1, owners == first] = row[owners == first]
        rows[first, owners == second] = row[owners == second]
    return rows


def scoring(
    layer: Layer, machine: Machine, classes: int, kernels: Buffer, source: Elements
) -> tuple[Op, ScoreSource, Op]:
    """The integer operation, the scores that it gives, and its soft-float twin."""
    if (owners := machine.owners) is None:
        tables, sums = layer.tables("last"), Sums(length=len(layer.bias))
        return Dense(tables, kernels, sums), sums, SoftFloatScores(source, tables)
    unused = np.zeros(classes - 1)
    weights = pack(
        "last", list(packed(layer.stored, owners, classes)), unused, unused, layer.fraction
    )
    pairs = Pairs(
        replace(weights, full_product=layer.full_product, error=float(layer.error.max())),
        pack("bias", list(layer.stored[:, :0]), layer.integer_bias, layer.softfloat_bias, 0),
        np.searchsorted(owners, np.arange(classes + 1)),
    )
    lazy = PairScores(pairs, kernels)
    return lazy, lazy, SoftFloatPairScores(source, weights, pairs)
