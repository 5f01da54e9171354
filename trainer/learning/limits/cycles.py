"""Learns the levels and times that sound cycles keep to."""

from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from octavo.pipeline.guards import BAD_STARTS, cycle_faults, first_run, slow_rises
from octavo.pipeline.limits import MAX_SAMPLES, CycleLimits
from octavo.pipeline.outcome import Floats
from octavo.pipeline.signals import INPUT
from octavo.pipeline.task import Task
from octavo.pipeline.triggers.cycle import Cycle, CycleSteps
from octavo.trainer.data.examples import Examples, Mask, take_occurrences
from octavo.trainer.learning.limits.margins import (
    LEVEL_MARGIN,
    OUTLIER_SHARE,
    TIME_MARGIN,
    WIDE_MARGIN,
    Margin,
    highest,
    lowest,
)
from octavo.trainer.learning.limits.runs import signals_of, wiring_of

# A baseline may be zero, so its margin is a share of the usual peak.
BASELINE_MARGIN = 0.05
# The wait for a swell, in periods: one may be skipped, as when a sequence starts or changes,
# unless that would outlast MAX_WAIT_S.
USUAL_WAIT, MIN_WAIT, MAX_WAIT_S = 2.1, 1.2, 14.5
# Of the usual swell and hold.
KNOCK_SHARE = 0.25


class _TrainingCycle(NamedTuple):
    """One training cycle, in the channel's unit and in samples since its swell."""

    run: int
    recording: int
    label: str
    baseline: float
    # Until the deflation.
    slopes: Floats
    # The least of each stretch that is longer than a glitch.
    lasting_slopes: Floats
    sharpness: float
    # Until the decision, which comes a little after `end`.
    level: Floats
    # The same without glitches, which must not be taken for the rise or its overshoot.
    smooth: Floats
    deflation: int
    end: int
    # Smooth, over the last quarter of the hold, and then just before the deflation.
    hold: Floats
    held: float


def _cycles(task: Task, trigger: Cycle, examples: Examples) -> Iterator[_TrainingCycle]:
    """All but those with the label of a collapse: other alarms must keep their own labels."""
    from scipy.ndimage import median_filter, minimum_filter1d

    found, alarms = examples.occurrences, task.decision.alarms
    wanted = examples.usable & ~np.isin(examples.labels, alarms[:1])
    if alarms:
        wanted &= ~found.collapsed
    for run, signals in signals_of(examples):
        if not wanted[run].any():
            continue
        steps, info = trigger.tracked(signals).steps, signals.wiring.signals
        level = (signals.steps(INPUT) - steps.rest) * info[INPUT].gain
        smooth = median_filter(level, 2 * steps.confirm - 1, mode="nearest")
        slope_gain = info[trigger.slope].gain
        slope = signals.steps(trigger.slope) * slope_gain
        lasting = minimum_filter1d(slope, steps.surge)
        rows = np.flatnonzero(wanted[run]) + run.start
        edges = trigger.tracked(signals).sharpness_of(found.trigger[rows])
        for row, sharpness in zip(rows.tolist(), edges.tolist(), strict=True):
            swell = int(found.trigger[row])
            deflation, end = (int(found.anchors[at][row]) - swell for at in ("deflation", "end"))
            own = slice(swell, swell + end + steps.lag + 1)
            last = max(deflation - steps.baseline_lead, 0)
            yield _TrainingCycle(
                run=run.start,
                recording=int(examples.recording[row]),
                label=examples.labels[row],
                baseline=level[swell - steps.baseline_lead],
                slopes=slope[swell : swell + last + 1],
                lasting_slopes=lasting[swell : swell + last + 1],
                sharpness=sharpness * slope_gain,
                level=level[own],
                smooth=smooth[own],
                deflation=deflation,
                end=end,
                hold=smooth[own][3 * last // 4 : last + 1],
                held=level[swell + deflation - steps.radius],
            )


def _without_knocks(cycles: list[_TrainingCycle]) -> list[_TrainingCycle]:
    """A knock between cycles gets their label, but has neither their swell nor their hold."""
    sizes = np.array([(each.slopes[0], each.hold.min() - each.baseline) for each in cycles])
    labels, is_knock = np.array([each.label for each in cycles]), np.zeros(len(cycles), dtype=bool)
    for own in (labels == label for label in np.unique(labels)):
        is_knock[own] = (sizes[own] < KNOCK_SHARE * np.median(sizes[own], axis=0)).all(axis=1)
    return list(compress(cycles, ~is_knock))


def cycle_limits(task: Task, trigger: Cycle, examples: Examples) -> CycleLimits | None:
    cycles = _without_knocks(list(_cycles(task, trigger, examples)))
    sound = [cycle for cycle in cycles if cycle.label not in task.decision.alarms]
    if not sound:
        return None
    runs, sound_runs = ([cycle.run for cycle in each] for each in (cycles, sound))
    wiring = wiring_of(examples)
    steps, rate_hz = trigger.steps(wiring), wiring.rate_hz

    # The channels of one recording share a supply, so their levels are one draw and not several.
    recordings = [cycle.recording for cycle in sound]
    peaks = [cycle.level[: cycle.end + 1].max() for cycle in sound]
    baselines = [cycle.baseline for cycle in sound]
    drift = BASELINE_MARGIN * abs(np.median([c.level.max() - c.baseline for c in sound]))
    max_held = highest([cycle.hold.max() for cycle in sound], recordings, LEVEL_MARGIN)
    settled = [_settled(cycle, max_held) for cycle in sound]
    settle = highest(settled, sound_runs, WIDE_MARGIN) + steps.radius
    # A second rise must be steep enough to be a swell, and steeper than any in a sound hold.
    calmed = [int(np.argmax(cycle.slopes < trigger.swell_slope)) for cycle in sound]
    steady = highest(calmed, sound_runs, WIDE_MARGIN) + steps.radius
    later = [cycle.lasting_slopes[round(steady) :].max(initial=0) for cycle in sound]
    deflated = [2 * cycle.level[cycle.end] <= cycle.held + cycle.baseline for cycle in sound]
    latest = highest([cycle.deflation for cycle in sound], sound_runs, LEVEL_MARGIN)

    min_held = lowest([c.hold.min() - c.baseline for c in cycles], runs, WIDE_MARGIN)
    risen, gave_way = np.transpose([_hold(cycle, min_held, steps) for cycle in cycles]).tolist()
    earliest = lowest([cycle.deflation for cycle in cycles], runs, TIME_MARGIN)
    # An edge falls on a sample to either side of its true time.
    jitter = 2
    limits = {
        "min_baseline": -highest([-each for each in baselines], sound_runs, Margin(0)) - drift,
        "max_baseline": highest(baselines, sound_runs, Margin(0)) + drift,
        "min_swell_slope": lowest([cycle.slopes[0] for cycle in sound], sound_runs, WIDE_MARGIN),
        "max_peak": highest(peaks, recordings, LEVEL_MARGIN),
        "max_held": max_held,
        "settle_s": settle / rate_hz,
        "max_later_slope": max(highest(later, sound_runs, WIDE_MARGIN), trigger.swell_slope),
        "steady_s": steady / rate_hz,
        "min_held": min_held,
        "rise_s": (highest(risen, runs, WIDE_MARGIN) + steps.radius) / rate_hz,
        "min_hold_s": max(lowest(gave_way, runs, TIME_MARGIN) - jitter, 0) / rate_hz,
        "min_deflation_s": max(earliest - jitter, 0) / rate_hz,
        "max_deflation_s": (latest + jitter) / rate_hz,
        "min_deflation_slope": lowest([c.sharpness for c in sound], sound_runs, WIDE_MARGIN),
    }
    limits["max_idle"] = limits["max_baseline"] + min_held / 2
    learned = CycleLimits(
        **{name: float(f"{value:.6g}") for name, value in limits.items()},
        deflates=bool(np.mean(deflated) >= 1 - OUTLIER_SHARE),
        max_period_s=_max_period_s(examples),
    )
    return _as_they_hold(learned, trigger, examples)


def _as_they_hold(limits: CycleLimits, trigger: Cycle, examples: Examples) -> CycleLimits:
    """Tries the two rules that some devices break as a matter of course."""
    is_alarm = np.isin(examples.labels, examples.task.decision.alarms)
    is_sound, is_alarm = examples.usable & ~is_alarm, examples.usable & is_alarm
    creeps = bad_starts = 0
    for run, signals in signals_of(examples):
        steps = limits.steps(trigger, signals.wiring)
        found = take_occurrences(examples.occurrences, run)
        before = np.searchsorted(found.decided, slow_rises(trigger, steps, signals)) - 1
        creeps += int(is_sound[run][before[before >= 0]].sum())
        if is_alarm[run].any():
            faults = cycle_faults(trigger, steps, signals, found)
            bad_starts += int(np.isin(faults[is_alarm[run]], BAD_STARTS).sum())
    max_idle = None if creeps > OUTLIER_SHARE * is_sound.sum() else limits.max_idle
    return limits.replace(max_idle=max_idle, alarms_start_well=bad_starts == 0)


def _after_last(marked: Mask) -> int:
    return int(np.flatnonzero(marked).max(initial=-1)) + 1


def _settled(cycle: _TrainingCycle, max_held: float) -> int:
    """When any overshoot is over. One that stayed under `max_held` may not on another rig."""
    near_hold = cycle.hold.max() + WIDE_MARGIN.share * abs(cycle.hold.max() - cycle.baseline)
    return _after_last(cycle.smooth[: cycle.end + 1] > min(near_hold, max_held))


def _hold(cycle: _TrainingCycle, min_held: float, steps: CycleSteps) -> tuple[int, int]:
    """From when the level stays `min_held` above the baseline, and when it is seen not to."""
    is_low = cycle.level - cycle.baseline < min_held
    early = cycle.smooth[: 3 * max(cycle.deflation - steps.baseline_lead, 0) // 4]
    risen = _after_last(early - cycle.baseline < min_held)
    gave_way = first_run(is_low[risen:], steps.confirm)
    return risen, len(is_low) if gave_way is None else risen + gave_way


def _max_period_s(examples: Examples) -> float | None:
    """From each recording's median period, which pauses do not sway."""
    found = examples.occurrences
    swells = (found.trigger[run][found.fault[run] == 0] for run in examples.runs)
    periods = [np.median(np.diff(each)) for each in swells if len(each) > 1]
    if not periods:
        return None
    rate_hz = examples.description.rate_hz
    period_s = float(np.quantile(periods, 0.95, method="higher")) / rate_hz
    wait_s = max(MIN_WAIT * period_s, min(USUAL_WAIT * period_s, MAX_WAIT_S))
    return round(wait_s, 6) if wait_s * rate_hz < MAX_SAMPLES else None
