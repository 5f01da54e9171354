"""Kernel machines with the Gaussian kernel: distances at 8 bits first, then at 16.

A score is an inner product, in the kernel's own space, with a unit vector that moves by at most
sqrt(2 gamma) times as far as the input does. So norms there bound the errors, and as the weights
mostly cancel, those are far smaller than the sum of the weights' sizes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.constants import (
    DECAY_ERROR,
    DECAY_EXCESS,
    LOG2_E,
    NEAREST_DECAY_ERROR,
    SOFTFLOAT_BYTES,
)
from octavo.codegen.model.numeric.decision import UNBOUNDED, DecisionRule
from octavo.codegen.model.numeric.forms.cascade import Cascade, check_size
from octavo.codegen.model.numeric.forms.dual_coefficients import Machine, arranged, scoring
from octavo.codegen.model.numeric.forms.far import far_pass
from octavo.codegen.model.numeric.forms.fpu import rbf_fpu_pass
from octavo.codegen.model.numeric.grid import HALF_COARSE, Grid, check_resolution, extent, lay_grid
from octavo.codegen.model.numeric.layer import Layer
from octavo.codegen.model.numeric.ops.decide import Sums
from octavo.codegen.model.numeric.ops.dense import Dense, RefineLazily
from octavo.codegen.model.numeric.ops.dense24 import Quantise24, Values24
from octavo.codegen.model.numeric.ops.distance import ProjectToGrid, SoftFloatProject
from octavo.codegen.model.numeric.ops.gaussian import (
    Gaussians8,
    Gaussians16,
    Gaussians32,
    LazyReducedScores,
    SoftFloatGaussians,
    ToFixedPoint,
)
from octavo.codegen.model.numeric.ops.gaussian24 import BOUND, Gaussians24, PairGaussians24
from octavo.codegen.model.numeric.ops.pairs import Pairs, PairScores
from octavo.codegen.model.numeric.ops.softfloat import Elements
from octavo.codegen.model.numeric.passes import Pass16, Pass24, Refinement
from octavo.codegen.model.numeric.plan import Buffer, Op, Plan
from octavo.codegen.model.numeric.quantised import Quantised
from octavo.codegen.model.numeric.reduced_set import (
    by_merit,
    gaussian_kernels,
    moved,
    reweighted,
    sizes,
)
from octavo.codegen.model.numeric.samples import blended
from octavo.models.forms.kernel import KernelMachine

# The kernel is 2^-t, and t is the squared distance on the grid times 2^(left_shift - POINT).
POINT = 28
MAX_SHIFT = 31
COARSEST_SHIFT = 11
# Past this, the kernel is under 32 steps wide, and coordinates need four bytes after the point.
NARROW_SHIFT = 18
# Up to this, the kernel is so wide on the grid that 32-bit coordinates are soft-float enough.
FIXED_POINT_SHIFT = 6
FIXED_POINT_BITS = 14  # after the point, in a coordinate
SAMPLES = 300
MAX_REDUCED_SCORES = 3
MAX_REDUCED_VECTORS = 1000
MAX_MOVED = 100
# A moved point needs flash of its own: this share of what a vector has already.
MOVED_FLASH = 0.2
# A vector costs about this many times as much at 16 bits as at 8.
FINE_COST = 3.5
# Past this share of rows left to the fallback, the finer kernel saves more than it costs.
MAX_UNDECIDED = 0.005
HOPELESS, HOPELESS_BEFORE_24_BITS = 0.9, 0.7


@dataclass(frozen=True)
class Approximation:
    """One try at the scores, from these points on the grid."""

    points: np.ndarray
    layer: Layer
    bound: int
    undecided_share: float
    is_moved: bool = False  # whether the points are other than the first few vectors


@dataclass(frozen=True)
class Space:
    """A machine on its grid."""

    decision: DecisionRule
    machine: Machine
    grid: Grid
    gamma: float
    full_product: bool

    def kernels(self, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return gaussian_kernels(a, b, self.gamma)

    def scores_at(self, places: np.ndarray) -> np.ndarray:
        return self.machine.weights @ self.kernels(self.grid.points, places)

    @cached_property
    def squared_norms(self) -> np.ndarray:
        return (self.scores_at(self.grid.points) * self.machine.weights).sum(axis=1)

    def strayed(self, points: np.ndarray, weights: np.ndarray, error: np.ndarray) -> np.ndarray:
        """How far each score can be from the machine's, given the error of each coordinate."""
        own = (weights @ self.kernels(points, points) * weights).sum(axis=1)
        apart = self.squared_norms - 2 * (self.scores_at(points) * weights).sum(axis=1) + own
        noise = (
            1e-13 * (np.abs(weights).sum(axis=1) + np.abs(self.machine.weights).sum(axis=1)) ** 2
        )
        step = math.sqrt(2 * self.gamma) * np.linalg.norm(error)
        return np.sqrt(np.abs(apart) + noise) + np.sqrt(np.abs(own) + noise) * step

    def approximate(self, points: np.ndarray, weights: np.ndarray, coarse: bool) -> Approximation:
        grid, bias, decision = self.grid, self.machine.bias, self.decision
        some = grid.samples[:: math.ceil(len(grid.samples) / SAMPLES)]
        if decision.kind != "value":
            some = np.vstack([some, blended(some)])
        error = NEAREST_DECAY_ERROR if coarse else DECAY_ERROR
        quantised = Quantised.of(self.kernels(some, points), 1 / 65535, DECAY_EXCESS, error)
        # Two approximations may share their tables, so the gain must not depend on which this is.
        gain = decision.gain(Quantised.of(quantised.samples, quantised.scale, 0, 0), weights, bias)
        layer = Layer(
            quantised, weights, bias, gain, full_product=self.full_product, anchored=False
        )

        strayed = self.strayed(points, weights, grid.error + coarse * HALF_COARSE)
        bound = decision.bound(layer.error + gain * strayed)
        return Approximation(points, layer, bound, decision.undecided_share(layer, bound))


def lower_rbf(job: Job, form: KernelMachine) -> Plan:
    count = len(form.vectors)
    check_size(job, 2 * form.vectors.size, 2 * count + (SOFTFLOAT_BYTES + 7) * form.n_inputs)
    decision, machine = DecisionRule(job), arranged(job, form)
    reducible = len(machine.bias) <= MAX_REDUCED_SCORES and count <= MAX_REDUCED_VECTORS
    if reducible:
        machine = replace(machine, owners=None)
    tries_8_bits = job.exact and not job.small and decision.kind != "value"
    if reducible and tries_8_bits:
        order = by_merit(math.sqrt(form.gamma) * machine.vectors, machine.weights)
        machine = Machine(machine.vectors[order], machine.weights[:, order], machine.bias, None)
    centre, width = extent(job, machine.vectors)
    rate = form.gamma * LOG2_E
    check_resolution(job, width, rate**-0.5, "its kernel's width")
    left_shift = max(0, math.ceil(POINT + math.log2(rate * (width / 65536) ** 2)))
    unit = math.sqrt(2.0 ** (left_shift - POINT) / rate)
    fraction = 4 if decision.kind == "value" or left_shift > NARROW_SHIFT else 2
    in_fixed_point = left_shift <= FIXED_POINT_SHIFT and _nine_digits_suffice(job, form)
    for full_product in (decision.kind == "value", True):
        grid = lay_grid(
            job, machine.vectors, centre, unit, 2 if in_fixed_point else fraction, full_product
        )
        space = Space(decision, machine, grid, form.gamma * unit**2, full_product)
        fine = space.approximate(grid.fine_points, machine.weights, coarse=False)
        if full_product or fine.undecided_share <= MAX_UNDECIDED:
            break
    bound = fine.bound if left_shift <= MAX_SHIFT else UNBOUNDED
    first = _in_8_bits(space, reducible) if tries_8_bits and left_shift <= COARSEST_SHIFT else None
    last = replace(fine.layer, fraction=fraction)
    shift = min(left_shift, MAX_SHIFT)
    cascade = Cascade(job, len(last.gain), last.gain[0], decision.absolute_tolerance(last.values))
    farthest = math.ceil((POINT + 8 - left_shift) / 8) - 1
    elements: Elements = SoftFloatGaussians(grid, rate * unit**2, farthest)
    if in_fixed_point:
        elements = Gaussians32(grid, shift)
    kernels = Buffer("kernels", "uint16_t", count)
    weigh, scores, in_softfloat = scoring(last, machine, job.model.n_classes, kernels, elements)
    refines = job.exact and not job.small
    pairs = weigh.pairs if isinstance(weigh, PairScores) else None
    pass24 = _in_24_bits(space, cascade, last, pairs, left_shift) if refines else None
    hopeless = HOPELESS_BEFORE_24_BITS if pass24 else HOPELESS
    has_integers = not job.exact or fine.undecided_share < hopeless

    setup: list[Op] = [SoftFloatProject(grid, has_integers, FIXED_POINT_BITS * in_fixed_point)]
    setup += [ToFixedPoint(grid.width)] * in_fixed_point
    fallback = cascade.fallback([*setup, in_softfloat])
    on_fpu = (
        rbf_fpu_pass(decision, machine, form.gamma, pairs, cascade.absolute) if refines else None
    )
    later = [far_pass(decision, machine, form) if refines else None, pass24]
    if not has_integers:
        return cascade.plan(None, fallback, [on_fpu], later=later)

    project = ProjectToGrid(grid, clips=not job.exact, keeps_high_bytes=first is not None)
    in_16_bits = [Gaussians16(grid, shift, kernels), weigh]
    if first is None:
        pass16 = Pass16([project, *in_16_bits], cascade.decision(scores), bound)
        return cascade.plan(pass16, fallback, [on_fpu], later=later)
    points = (first.points // 256).astype(int) if first.is_moved else None
    in_8_bits = [Gaussians8(grid, shift, kernels, len(first.points), points), weigh]
    if reducible and isinstance(weigh, Dense):
        reduced = first.layer.tables("reduced")
        in_8_bits[1] = replace(weigh, tables=reduced)
        if decision.kind == "votes":
            in_8_bits[1] = scores = LazyReducedScores(reduced, weigh.tables)
            in_16_bits[1] = RefineLazily(weigh.profile)
    refinement = Refinement(in_16_bits, bound, inline=True)
    pass16 = Pass16([project, *in_8_bits], cascade.decision(scores), first.bound, refinement)
    return cascade.plan(pass16, fallback, [on_fpu], later=later)


def _in_24_bits(
    space: Space, cascade: Cascade, last: Layer, pairs: Pairs | None, left_shift: int
) -> Pass24 | None:
    grid, decision, sums = space.grid, space.decision, Sums(length=len(last.bias))
    inputs = Values24("inputs", "int32_t", len(grid.calibration.columns))
    quantise = Quantise24(grid.calibration, inputs, "work24")
    common = quantise, grid, left_shift, last
    gaussians = (
        PairGaussians24(*common, pairs.weights, sums, pairs=pairs)
        if pairs
        else Gaussians24(*common, last.tables("last"), sums)
    )
    stack = 2 * len(grid.points) + 4 * (inputs.length or 0) + (SOFTFLOAT_BYTES + 11) * grid.width
    stack += (SOFTFLOAT_BYTES + 4) * len(last.bias)
    if not gaussians.is_possible or stack > cascade.job.max_stack - 500:
        return None
    stored, placed = (
        last.gain * space.strayed(grid.points24, space.machine.weights, error)
        for error in (np.zeros(1), gaussians.place_error)
    )
    bounds = decision.bound(gaussians.error + stored), decision.bound(placed - stored)
    if max(bounds) >= 2**29 or decision.undecided_share(last, sum(bounds)) >= HOPELESS:
        return None
    ops = [quantise, replace(gaussians, bounds=bounds)]
    return Pass24(ops, cascade.decision24(sums), BOUND, sum(bounds), is_large=pairs is not None)


def _nine_digits_suffice(job: Job, form: KernelMachine) -> bool:
    """For a regressor's kernels. A classifier's sign may rest on far smaller differences."""
    if job.model.classes:
        return False
    values = form.scores(form.vectors[:SAMPLES])
    return bool(1e-8 * np.abs(form.weights).sum() <= 0.05 * job.tolerance * np.std(values))


def _in_8_bits(space: Space, reducible: bool) -> Approximation | None:
    """The 8-bit approximation that should cost least in all, if any is worth having."""
    grid, weights, scale = space.grid, space.machine.weights, math.sqrt(space.gamma)

    def cost(tried: Approximation) -> float:
        share = len(tried.points) / len(grid.points)
        return (share + FINE_COST * tried.undecided_share) * (
            1 + MOVED_FLASH * share * tried.is_moved
        )

    def reduced(points: np.ndarray) -> Approximation:
        return space.approximate(points, reweighted(scale * points, vectors, weights), coarse=True)

    best, vectors = space.approximate(grid.coarse_points, weights, coarse=True), scale * grid.points
    for size in sizes(len(vectors), 1.1) if reducible else ():
        if size / len(vectors) < cost(best):
            best = min(best, reduced(grid.coarse_points[:size]), key=cost)
    for size in sizes(min(len(vectors), MAX_MOVED), 1.2) if reducible else ():
        if size / len(vectors) < cost(best):
            ideal = moved(vectors[:size], vectors, weights) / scale
            points = (ideal // 256).clip(0, 255) * 256 + HALF_COARSE
            best = min(best, replace(reduced(points), is_moved=True), key=cost)
    return best if cost(best) < 0.8 * FINE_COST else None
