"""Statistics as integer sums, which become a float once, at the end."""

from functools import singledispatch

import numpy as np

from octavo.codegen.c.text import float_literal
from octavo.codegen.stream.lane import Accumulator, LaneCode, emit_primitive
from octavo.codegen.stream.source import plus
from octavo.pipeline.primitives import Primitive
from octavo.pipeline.primitives.statistics import (
    Deviation,
    Maximum,
    Mean,
    MeanStep,
    Minimum,
    PeakToPeak,
)

LOWEST = Accumulator(
    "lowest", "int16_t", "if ({value} < {state}) { {state} = {value}; }", "INT16_MAX"
)
HIGHEST = Accumulator(
    "highest", "int16_t", "if ({value} > {state}) { {state} = {value}; }", "INT16_MIN"
)
SPREAD = Accumulator("spread", "octavo_spread", "octavo_spread_add(&{state}, {value});")
STEPS = Accumulator("steps", "octavo_steps", "octavo_steps_add(&{state}, {value});")


def whole_zero(lane: LaneCode, signal: str) -> int:
    """The part of a signal's zero that is taken off in integers, where it loses nothing."""
    return int(np.clip(round(lane.wiring.signals[signal].zero), -(1 << 24), 1 << 24))


def sample_in_units(lane: LaneCode, signal: str, sample: str) -> str:
    zero = whole_zero(lane, signal)
    steps = plus(f"(int32_t){sample}", -zero)
    return lane.in_units(signal, f"(float){steps}", centred=zero)


@singledispatch
def picked_sample(primitive: Primitive, lane: LaneCode) -> str | None:
    """An int16_t expression, if the primitive's value is one of its signal's samples."""
    return None


@emit_primitive.register(Mean)
def _mean(mean: Mean, lane: LaneCode) -> str:
    info, zero = lane.wiring.signals[mean.signal], whole_zero(lane, mean.signal)
    addend = plus("(int32_t){value}", -zero) if zero else "{value}"
    if lane.most(mean) * max(info.high - zero, zero - info.low) <= np.iinfo(np.int32).max:
        # Unsigned, since counts that are out of range may overflow it before they are refused.
        narrow = Accumulator("sum", "uint32_t", f"{{state}} = {{state}} + (uint32_t){addend};", "0")
        total = f"(float)(int32_t){lane.accumulate(narrow, mean.signal, mean)}"
    else:
        lane.source.kernel("octavo_wide.h")
        add = f"octavo_wide_add(&{{state}}, (uint32_t){addend}, {addend} < 0);"
        wide = lane.accumulate(Accumulator("sum", "octavo_wide", add), mean.signal, mean)
        total = f"octavo_wide_value(&{wide})"
    return lane.in_units(mean.signal, total, lane.length(mean), centred=zero)


@emit_primitive.register(Deviation)
def _deviation(deviation: Deviation, lane: LaneCode) -> str:
    lane.source.kernel("octavo_spread.h")
    spread = lane.accumulate(SPREAD, deviation.signal, deviation)
    count, gain = lane.length(deviation), lane.wiring.signals[deviation.signal].gain
    share = float_literal(1 / count) if isinstance(count, int) else f"1.0f / (float){count}"
    return f"(octavo_spread_deviation(&{spread}, {share}) * {float_literal(gain)})"


@picked_sample.register(Minimum)
@picked_sample.register(Maximum)
def _extreme_sample(extreme: Minimum | Maximum, lane: LaneCode) -> str:
    accumulator = LOWEST if isinstance(extreme, Minimum) else HIGHEST
    return lane.accumulate(accumulator, extreme.signal, extreme)


@emit_primitive.register(Minimum)
@emit_primitive.register(Maximum)
def _extreme(extreme: Minimum | Maximum, lane: LaneCode) -> str:
    return sample_in_units(lane, extreme.signal, _extreme_sample(extreme, lane))


@emit_primitive.register(PeakToPeak)
def _range(span: PeakToPeak, lane: LaneCode) -> str:
    high, low = (lane.accumulate(each, span.signal, span) for each in (HIGHEST, LOWEST))
    gain = float_literal(lane.wiring.signals[span.signal].gain)
    return f"((float)(uint16_t)((uint16_t){high} - (uint16_t){low}) * {gain})"


@emit_primitive.register(MeanStep)
def _mean_step(step: MeanStep, lane: LaneCode) -> str:
    lane.source.kernel("octavo_steps.h")
    total = f"octavo_wide_value(&{lane.accumulate(STEPS, step.signal, step)}.sum)"
    count, gain = lane.length(step, -1), lane.wiring.signals[step.signal].gain
    if isinstance(count, int):
        return f"({total} * {float_literal(gain / max(count, 1))})"
    return f"({count} > 0 ? {total} * {float_literal(gain)} / (float){count} : 0.0f)"
