"""Holds a task's decisions to its limits. The C twin is `codegen.stream.guards`.

A cycle that collapses is an alarm. Any other breach turns its label into a fault, but an alarm
stands unless the cycle started as none in training did.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from octavo.pipeline.limits import Limits, LimitSteps
from octavo.pipeline.outcome import Fault, Floats, Indices, Occurrences, Outcomes
from octavo.pipeline.signals import INPUT, Signals
from octavo.pipeline.task import Task
from octavo.pipeline.triggers import any_between
from octavo.pipeline.triggers.cycle import Cycle, TrackedCycles, defer_silent_valves

Labels = NDArray[np.int8]
BAD_STARTS = (Fault.CUT_OFF, Fault.BASELINE_SHIFTED, Fault.WEAK_RISE)


def guard(task: Task, signals: Signals, outcomes: Outcomes) -> Outcomes:
    """The decisions that the chip sends, from those that it would send without limits."""
    if not task.limits:
        return outcomes
    found, wiring = outcomes.occurrences, signals.wiring
    labels = guarded_labels(task, signals, found, outcomes.labels)
    repeats = task.limits.replace(cycle=None).memory(wiring)
    outcomes = Outcomes(
        replace(found, first=found.first - repeats),
        labels,
        np.where(labels[:, None] < 0, np.nan, outcomes.values),
        np.where(labels < 0, np.nan, outcomes.margins),
    )
    if task.limits.cycle is None or not isinstance(task.trigger, Cycle):
        return outcomes
    limits = task.limits.cycle.steps(task.trigger, wiring)
    return _with_early_decisions(task, task.trigger, limits, signals, outcomes)


def guarded_labels(task: Task, signals: Signals, found: Occurrences, labels: Labels) -> Labels:
    """`found` may be any of the recording's occurrences, and `labels` are their decisions."""
    limits, trigger, wiring = task.limits or Limits(), task.trigger, signals.wiring
    if not isinstance(trigger, Cycle):
        faults = _sensor_faults(limits, signals, found.trigger + wiring.delay, found.decided)
        is_kept = (faults == 0) | (labels == Fault.OUT_OF_RANGE)
        return np.where(is_kept, labels, faults).astype(np.int8)

    tracked = trigger.tracked(signals)
    lag = tracked.steps.lag
    faults = _sensor_faults(limits, signals, found.trigger + lag + 1, found.anchors["end"] + lag)
    collapsed = np.zeros(len(found), dtype=bool)
    stands = np.isin(labels, [task.labels.index(label) for label in task.decision.alarms])
    if limits.cycle:
        steps = limits.cycle.steps(trigger, wiring)
        breaches = cycle_faults(trigger, steps, signals, found)
        faults = np.where(faults == 0, breaches, faults)
        if steps.alarms_start_well:
            stands &= ~np.isin(breaches, BAD_STARTS)
        too_soon = found.anchors["deflation"] - found.trigger < steps.min_deflation
        collapsed = too_soon & found.flags["deflated"] & (labels >= 0)
        collapsed &= np.isin(found.trigger, tracked.swells[_holds(tracked, steps)])
        swells, _ = _collapses(trigger, steps, signals)
        collapsed |= np.isin(found.trigger, swells) & (labels != Fault.NO_RISE)
    is_unusual = (faults != 0) & (labels >= 0) & ~stands
    labels = np.select([collapsed, is_unusual], [collapse_label(task), faults], labels)
    return labels.astype(np.int8)


def collapse_label(task: Task) -> int:
    alarms = task.decision.alarms
    return task.labels.index(alarms[0]) if alarms else int(Fault.COLLAPSED)


def repeats_of(counts: NDArray[np.int16]) -> Indices:
    """For each sample, how many in a row before it had the same count."""
    samples = np.arange(len(counts))
    is_new = np.append(True, counts[1:] != counts[:-1])[: len(counts)]
    return samples - np.maximum.accumulate(samples * is_new)


def first_run(marked: NDArray[np.bool_], length: int) -> int | None:
    """The index that completes the first `length` marks in a row."""
    positions = np.flatnonzero(marked)
    ends = positions[length - 1 :]
    ends = ends[ends - positions[: len(ends)] == length - 1]
    return int(ends[0]) if len(ends) else None


def _sensor_faults(limits: Limits, signals: Signals, first: Indices, last: Indices) -> Labels:
    railed, stuck = np.zeros((2, len(signals.recording)), dtype=bool)
    for signal, steps in limits.sensor_steps(signals.wiring).items():
        counts = signals.recording.counts[:, signals.wiring.inputs[signal][0]]
        repeats = repeats_of(counts)
        if steps.railed:
            railed |= (repeats >= steps.railed) & np.isin(counts, steps.rails)
        if steps.stuck:
            stuck |= (repeats >= steps.stuck) & (counts != steps.rest)
    causes = [any_between(marked, first, last) for marked in (railed, stuck)]
    return np.select(causes, [Fault.OUT_OF_RANGE, Fault.SENSOR_STUCK]).astype(np.int8)


def _levels(trigger: Cycle, signals: Signals) -> Floats:
    return signals.steps(INPUT) - trigger.tracked(signals).steps.rest


def cycle_faults(
    trigger: Cycle, limits: LimitSteps, signals: Signals, found: Occurrences
) -> Labels:
    level, slope = _levels(trigger, signals), signals.steps(trigger.slope)
    tracked = trigger.tracked(signals)
    swell, deflation, end = found.trigger, found.anchors["deflation"], found.anchors["end"]
    baseline = level[swell - limits.baseline_lead]
    held = level[deflation - tracked.steps.radius]
    causes = {
        Fault.CUT_OFF: np.isin(swell, tracked.swells[_interrupts(tracked, limits)]),
        Fault.BASELINE_SHIFTED: (baseline < limits.min_baseline) | (baseline > limits.max_baseline),
        Fault.WEAK_RISE: slope[swell] < limits.min_swell_slope,
        Fault.TOO_HIGH: any_between(level > limits.max_peak, swell + 1, end)
        | _surges(trigger, limits, signals, swell, end),
        Fault.NO_DEFLATION: (deflation - swell > limits.max_deflation)
        | (tracked.sharpness_of(swell) < limits.min_sharpness)
        | (limits.deflates & (2 * level[end] > held + baseline)),
    }
    return np.select(list(causes.values()), list(causes)).astype(np.int8)


def _surges(
    trigger: Cycle, limits: LimitSteps, signals: Signals, swells: Indices, ends: Indices
) -> NDArray[np.bool_]:
    """Whether each cycle held too high a level, or rose again, for longer than a glitch."""
    steps = trigger.tracked(signals).steps
    is_high = _levels(trigger, signals) > limits.max_held
    # The chip knows the slope a radius ahead of the cycle's age.
    slope = np.roll(signals.steps(trigger.slope), -steps.radius)
    is_rising = slope > (limits.max_later_slope or np.inf)
    last_rising = np.minimum(swells + limits.min_hold - steps.lag, ends)
    surges = any_between(is_high, swells + limits.settle, ends)
    surges |= any_between(is_rising, swells + limits.steady, last_rising)
    for row in np.flatnonzero(surges).tolist():
        at = np.arange(swells[row], ends[row] + 1)
        marked = is_high[at] & (at >= swells[row] + limits.settle)
        marked |= is_rising[at] & (at >= swells[row] + limits.steady) & (at <= last_rising[row])
        surges[row] = first_run(marked, limits.surge) is not None
    return surges


def _interrupts(tracked: TrackedCycles, limits: LimitSteps) -> NDArray[np.bool_]:
    """Whether each swell ends a steep one's cycle before its shortest hold, as noise does."""
    swells, ends = tracked.swells, tracked.ends
    is_cut = (tracked.swell_slopes >= limits.min_swell_slope) & (ends - swells < limits.min_hold)
    return np.append(False, is_cut[:-1] & (ends[:-1] == swells[1:]))[: len(swells)]


def _holds(tracked: TrackedCycles, limits: LimitSteps) -> NDArray[np.bool_]:
    """Whether each swell's fall would be a collapse. A weak one may be only a bump."""
    return (tracked.swell_slopes >= limits.min_swell_slope) & ~_interrupts(tracked, limits)


def _collapses(trigger: Cycle, limits: LimitSteps, signals: Signals) -> tuple[Indices, Indices]:
    """The swells whose level gave way too soon, and the sample at which each did."""
    return signals.shared((trigger, limits), lambda: _find_collapses(trigger, limits, signals))


def _find_collapses(
    trigger: Cycle, limits: LimitSteps, signals: Signals
) -> tuple[Indices, Indices]:
    level, tracked = _levels(trigger, signals), trigger.tracked(signals)
    lag, holds = tracked.steps.lag, _holds(tracked, limits)
    collapses = []
    for swell, end in zip(
        tracked.swells[holds].tolist(), tracked.ends[holds].tolist(), strict=True
    ):
        first = swell + limits.rise
        hold = level[first : min(swell + limits.min_hold, end + lag) + 1]
        floor = level[swell - limits.baseline_lead] + limits.min_held
        if (at := first_run(hold < floor, limits.confirm)) is not None:
            collapses.append((swell, first + at))
    swells, decided = np.array(collapses, dtype=np.int64).reshape(-1, 2).T
    is_valid = ~trigger.is_spoiled(signals, swells, decided)
    return swells[is_valid], decided[is_valid]


def _timeouts(trigger: Cycle, limits: LimitSteps, signals: Signals) -> Indices:
    """The samples at which the wait for a swell runs out, once in each pause."""
    tracked = trigger.tracked(signals)
    confirmed = tracked.swells + tracked.steps.lag
    deadlines = np.append(-1, confirmed) + limits.max_period
    is_missed = deadlines < np.append(confirmed, len(signals.recording))
    return deadlines[is_missed & (limits.max_period > 0)]


def slow_rises(trigger: Cycle, limits: LimitSteps, signals: Signals) -> Indices:
    """Where the level has been over `max_idle` for `rise_timeout`, with no swell to explain it."""
    if limits.max_idle is None:
        return np.empty(0, dtype=np.int64)
    tracked = trigger.tracked(signals)
    steps = tracked.steps
    is_high = _levels(trigger, signals) > limits.max_idle
    is_idle = np.ones(len(is_high), dtype=bool)
    is_idle[_timeouts(trigger, limits, signals)] = False
    for swell, end in (np.column_stack([tracked.swells, tracked.ends]) + steps.lag).tolist():
        is_idle[swell : end + 1] = False
    last_low = np.flatnonzero((is_idle & ~is_high)[:-1] & is_high[1:])
    due = last_low + steps.rise_timeout
    return due[~any_between(~(is_idle & is_high), last_low + 1, due) & (due < len(is_high))]


def _with_early_decisions(
    task: Task, trigger: Cycle, limits: LimitSteps, signals: Signals, outcomes: Outcomes
) -> Outcomes:
    """Adds what happens between cycles, and moves each collapse up. None of these has features."""
    found, wiring = outcomes.occurrences, signals.wiring
    swells, collapses = _collapses(trigger, limits, signals)
    timeouts = _timeouts(trigger, limits, signals)
    rises, rise_timeout = slow_rises(trigger, limits, signals), trigger.steps(wiring).rise_timeout
    is_silent = found.fault == Fault.NO_RISE
    kept = is_silent | ~np.isin(found.trigger, swells)
    count = len(swells) + len(timeouts) + len(rises)

    def joined(old: NDArray, *new: NDArray) -> NDArray:
        return np.concatenate([old[kept], *new]).astype(old.dtype)

    labels = joined(
        outcomes.labels,
        np.full(len(swells), collapse_label(task)),
        np.full(len(timeouts), Fault.NO_CYCLE),
        np.full(len(rises), Fault.WEAK_RISE),
    )
    triggers = joined(found.trigger, swells, timeouts, rises - rise_timeout)
    first = joined(
        found.first,
        swells - trigger.lead_in(wiring),
        timeouts - limits.max_period - trigger.memory(wiring),
        rises - rise_timeout - trigger.memory(wiring),
    )
    due = np.where(is_silent, found.trigger + rise_timeout, found.decided)
    decided = defer_silent_valves(joined(due, collapses, timeouts, rises), labels == Fault.NO_RISE)
    values = joined(outcomes.values, np.full((count, outcomes.values.shape[1]), np.nan))
    margins = joined(outcomes.margins, np.full(count, np.nan))
    collapsed = joined(found.collapsed, np.arange(count) < len(swells))

    order = np.argsort(decided, kind="stable")
    order = order[decided[order] < len(signals.recording)]
    faults = np.minimum(labels[order], 0)
    occurrences = Occurrences(
        triggers[order], first[order], decided[order], faults, collapsed[order]
    )
    return Outcomes(occurrences, labels[order], values[order], margins[order])
