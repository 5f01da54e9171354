"""The first pass of a linear, ReLU or RBF model where floats are cheap."""

import math

import numpy as np

from octavo.codegen.model.numeric.decision import DecisionRule
from octavo.codegen.model.numeric.forms.cascade import CLASSIFIERS
from octavo.codegen.model.numeric.forms.dual_coefficients import Machine, packed
from octavo.codegen.model.numeric.layer import Affine
from octavo.codegen.model.numeric.ops.decide import ScoreSource, Sums
from octavo.codegen.model.numeric.ops.dense_float import FloatLayers
from octavo.codegen.model.numeric.ops.gaussian_float import (
    GAMMA,
    FloatGaussians,
    FloatPairGaussians,
)
from octavo.codegen.model.numeric.ops.pairs import Pairs
from octavo.codegen.model.numeric.passes import FpuPass
from octavo.codegen.model.numeric.plan import Buffer, Op
from octavo.codegen.model.numeric.samples import fold, is_diagonal

MAX_PRODUCTS = 8192
MAX_WIDTH = 128
MAX_VECTORS = 1000
# Centring costs two instructions, so it is kept for an input this many deviations from zero.
FAR_FROM_ZERO = 30


def fpu_pass(
    decision: DecisionRule, samples: np.ndarray, maps: list[Affine], absolute: float = 0.0
) -> FpuPass | None:
    model = decision.job.model
    if (
        sum(weights.size for weights, _ in maps) > MAX_PRODUCTS
        or max(max(weights.shape) for weights, _ in maps) > MAX_WIDTH
    ):
        return None
    median = np.median(samples, axis=0).clip(-1e38, 1e38)
    centre = np.where(np.abs(median) > FAR_FROM_ZERO * samples.std(axis=0), median, 0)
    centre = centre.astype(np.float32).astype(float)
    (weights, bias), *later = maps
    sizes = np.quantile(np.abs(samples - centre), 0.7, axis=0)
    centred = [(weights, bias + weights @ centre), *later]
    layers = FloatLayers(model.affine().columns, centre, sizes, centred)
    count = len(maps[-1][1])
    sums = Sums(ctype="float", length=count)
    return _finished(decision, layers, sums, sums, count, absolute) if layers.is_possible else None


def rbf_fpu_pass(
    decision: DecisionRule, machine: Machine, gamma: float, pairs: Pairs | None, absolute: float
) -> FpuPass | None:
    """Not behind PCA, whose rounding has no bound that holds for every row."""
    model, (count, width), scores = decision.job.model, machine.vectors.shape, len(machine.bias)
    matrix, shift = fold(model, np.eye(width), np.zeros(width))
    weights = machine.weights
    if machine.owners is not None:
        weights = packed(weights, machine.owners, model.n_classes)
    if (
        count * (width + len(weights)) > MAX_PRODUCTS
        or count > MAX_VECTORS
        or max(width, len(weights)) > MAX_WIDTH
        or not (is_diagonal(matrix) and np.diag(matrix).all())
    ):
        return None
    rows = (machine.vectors - shift) / np.diag(matrix)
    centre = np.median(rows, axis=0).clip(-1e38, 1e38).astype(np.float32).astype(float)
    stretch = math.sqrt(gamma / GAMMA)
    points = stretch * (machine.vectors - (matrix @ centre + shift))
    placed = model.affine().columns, centre, stretch * np.diag(matrix), points
    source: ScoreSource
    if pairs:
        kernels = Buffer("kernels", "float", count)
        source = FloatPairGaussians(*placed, machine.weights, machine.bias, kernels, weights, pairs)
        op: FloatGaussians = source
    else:
        source = Sums(ctype="float", length=scores)
        op = FloatGaussians(*placed, weights, machine.bias, source)
    return _finished(decision, op, op.output, source, scores, absolute) if op.is_possible else None


def _finished(
    decision: DecisionRule, op: Op, output: Buffer, scores: ScoreSource, count: int, absolute: float
) -> FpuPass:
    model = decision.job.model
    if not model.classes:
        return FpuPass(op, output, None, absolute)
    return FpuPass(op, output, CLASSIFIERS[decision.kind][0](scores, model.n_classes, count, 32))
