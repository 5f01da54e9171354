"""The error bounds of a network's integer passes, and how many rows they leave undecided."""

import math
from dataclasses import dataclass

import numpy as np

from octavo.codegen.model.numeric.decision import UNBOUNDED, DecisionRule
from octavo.codegen.model.numeric.network.bound import Influence, activation_slopes, by_source
from octavo.codegen.model.numeric.network.lipschitz import lipschitz
from octavo.codegen.model.numeric.network.scaling import TINY
from octavo.codegen.model.numeric.network.stages import NetworkStage
from octavo.codegen.model.numeric.ops.convolution import IntegerStage, Stage16
from octavo.codegen.model.numeric.ops.network import (
    DepthFirst,
    DepthFirst16,
    DepthFirst32,
    RowBound,
)

FEW_UNDECIDED = 0.02  # a share of rows that is not worth the search for a smaller bound


@dataclass(frozen=True)
class Bounds:
    row: RowBound  # of the 16-bit pass
    largest: int  # on that pass's error, for any row
    fine: int  # of the 32-bit pass
    shares: np.ndarray | None = None  # of `row` and `fine` that each margin needs, if not all

    @property
    def usual_share(self) -> float:
        return 1.0 if self.shares is None else float(np.median(self.shares))


def interval_bounds(slopes: Influence, run: DepthFirst16) -> Bounds:
    """A weight's rounding matters in proportion to its value."""
    growths = [0 * each for each in slopes.tensors[:-1]]
    for op, sums in zip(run.stages, slopes.sums, strict=True):
        assert isinstance(op, Stage16)
        for source, growth in zip(
            op.stage.sources, by_source(op.stage, sums, op.rounding), strict=True
        ):
            growths[source] += 256 * growth
    base = _fixed_errors(slopes, run).max()
    row = _row_bound(base, np.hstack(growths).max(axis=0), is_squared=False)
    scales = [run.window.scale, *(each.output for each in run.scaled[:-1])]
    peaks = np.hstack([np.full(len(each.step), 128 if each.zero else 256) for each in scales])
    largest = UNBOUNDED if row.base == UNBOUNDED else base + (np.hstack(growths) @ peaks).max()
    return Bounds(row, _whole(largest), _whole(_fixed_errors(slopes, in_32_bits(run)).max()))


def classifier_bounds(
    decision: DecisionRule,
    contrasts: np.ndarray,
    slopes: Influence,
    run: DepthFirst16,
    tensors: list[np.ndarray],
) -> Bounds:
    """The interval bounds, or those of `lipschitz.py` if the examples need and gain by them."""
    gain = run.scaled[-1].gain[:1]
    slopes, stages = slopes.times(gain), [each.stage for each in run.scaled]
    plain = interval_bounds(slopes, run)
    undecided = undecided_share(decision, plain, run, tensors)
    is_chain = all(each.sources == (at,) for at, each in enumerate(stages))
    if undecided < FEW_UNDECIDED or not is_chain:
        return plain

    from scipy.linalg import block_diag

    # Each output's error is `fixed`, plus `growth` times one more than each peak.
    fixed = _output_errors(run)
    growth = 256 * block_diag(
        *(_by_channel(op.stage, op.rounding) for op in run.stages if isinstance(op, Stage16))
    )
    sizes = np.sqrt(256 * (RowBound.squared(_peaks(run, tensors)) + 1).mean(axis=0))
    usual = fixed + growth @ sizes
    found = lipschitz(stages, gain * contrasts, slopes, usual)
    if found is None:
        return plain
    # The root is at most its tangent at the usual errors, and an error's square is at most
    # usual * (fixed + growth @ ((peaks + 1)^2 / sizes)), by the Cauchy-Schwarz inequality.
    half = found.total(usual).max() / 2
    rates = half * found.weights * usual / (found.weights @ usual**2)
    row = _row_bound(half + rates @ fixed, 256 * rates @ growth / sizes, is_squared=True)
    in32, shares = in_32_bits(run), found.gains / found.gains.max()
    fine = np.minimum(_fixed_errors(slopes, in32), found.total(_output_errors(in32)))
    tighter = Bounds(row, plain.largest, _whole((fine / shares).max()), shares)
    if UNBOUNDED in (tighter.row.base, tighter.fine):  # of which a share would be no bound
        return plain
    return tighter if undecided_share(decision, tighter, run, tensors) < undecided else plain


def undecided_share(
    decision: DecisionRule, bounds: Bounds, run: DepthFirst16, tensors: list[np.ndarray]
) -> float:
    """Of new rows, by a classifier's 16-bit pass. It is over 1 where the bound is far too large.

    Training pushes the examples away from the boundaries, but not new rows. So half of those are
    taken to have margins spread evenly up to the examples' median.
    """
    errors = example_bounds(bounds.row, run, tensors) * bounds.usual_share
    margins = decision.margins(tensors[-1][:, 0] * run.scaled[-1].gain)
    return float(max(np.mean(errors > margins), errors.mean() / (2 * np.median(margins) + TINY)))


def example_bounds(row: RowBound, run: DepthFirst16, tensors: list[np.ndarray]) -> np.ndarray:
    peaks = _peaks(run, tensors)
    return row.base + (row.squared(peaks) if row.is_squared else peaks) @ row.rates * 2**row.shift


def in_32_bits(run: DepthFirst) -> DepthFirst32:
    return DepthFirst32(run.window, run.scaled, run.schedule)


def _peaks(run: DepthFirst16, tensors: list[np.ndarray]) -> np.ndarray:
    """[rows, channels], as the chip finds them."""
    scales = [run.window.scale, *(each.output for each in run.scaled[:-1])]
    peaks = [
        np.abs(own).max(axis=1) / 256 // each.step
        for own, each in zip(tensors, scales, strict=False)
    ]
    return np.hstack(peaks).clip(max=255)


def _whole(error: float) -> int:
    return math.ceil(error) if error < UNBOUNDED else UNBOUNDED


def _row_bound(base: float, rates: np.ndarray, is_squared: bool) -> RowBound:
    rates = rates.clip(max=UNBOUNDED)
    shift = max(0, math.ceil(math.log2(max(rates.max(), 1) / 65535)))
    rates = np.ceil(rates / 2**shift).astype(int)
    total = int(rates.sum()) << shift
    if _whole(base) + 256 * total >= UNBOUNDED:
        return RowBound(UNBOUNDED, 0 * rates, 0)
    return RowBound(_whole(base) + total, rates, shift, is_squared)


def _fixed_errors(slopes: Influence, run: DepthFirst) -> np.ndarray:
    """The part of each margin's error that is the same for every row."""
    stages = [op for op in run.stages if isinstance(op, IntegerStage)]
    tensors = [run.input_errors * run.window.scale.step / 256, *(op.output_errors for op in stages)]
    return slopes.total(tensors, [op.sum_errors for op in stages])


def _output_errors(run: DepthFirst) -> np.ndarray:
    """The same for what each stage adds to its own outputs. The first takes in the input's."""
    stages = [op for op in run.stages if isinstance(op, IntegerStage)]
    errors = [op.output_errors + _at_outputs(op.stage, op.sum_errors) for op in stages]
    first, inputs = stages[0].stage, run.input_errors * run.window.scale.step / 256
    errors[0] += _by_channel(first, np.abs(first.weights)) @ inputs
    return np.hstack(errors)


def _at_outputs(stage: NetworkStage, errors: np.ndarray) -> np.ndarray:
    """The most that errors in the sums of each kernel move the outputs."""
    errors = errors.sum(axis=0) if stage.pooling == "sum" else errors.max(axis=0)
    return errors * activation_slopes(stage)[1] * (stage.pool if stage.averages else 1)


def _by_channel(stage: NetworkStage, errors: np.ndarray) -> np.ndarray:
    """[outputs, channels of its one source]: the same, from an error for each weight."""
    from scipy.linalg import block_diag

    by_group = _at_outputs(stage, errors.reshape(stage.weights.shape).sum(axis=(2, 3)))
    return block_diag(*np.split(by_group, stage.groups))
