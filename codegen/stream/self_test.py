"""A library's self-test: a signal that the chip makes up, stored with what the reference finds."""

import functools
from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.templates import render
from octavo.pipeline.decisions.phases import Phases, PhaseStream
from octavo.pipeline.decisions.quick_class import QuickClassify
from octavo.pipeline.description import Description, Lane
from octavo.pipeline.outcome import Outcomes
from octavo.pipeline.recording import Recording
from octavo.pipeline.reference import measure, run_lane
from octavo.pipeline.triggers.window import Windowed

# A linear congruential generator, whose period is all of its 16 bits.
MULTIPLIER, INCREMENT = 25_173, 13_849
NOISE_SHIFT = 4
MIN_PERIOD = 16
EXPECTED_PER_LANE = 2
MIN_MARGIN = 0.5
# A pulse's peak and plateau, as shares of a channel's range, and its length, as a share of the
# period. A task's limits may refuse some, so they are tried in turn until every lane judges one.
PULSES = (
    (0.55, 0.12, 0.65),
    (0.55, 0.5, 0.65),
    (0.8, 0.3, 0.65),
    (0.3, 0.25, 0.5),
    (0.9, 0.8, 0.5),
    (0.12, 0.1, 0.35),
)


@dataclass(frozen=True)
class Stimulus:
    """Noisy pulses on every channel. Each has a peak, then a plateau to the end of its period."""

    period: int
    peak_from: int
    plateau_from: int
    # For each channel: its count at rest, at the peak and on the plateau.
    levels: list[tuple[int, ...]]
    noise_masks: list[int]

    @property
    def samples(self) -> int:
        return 3 * self.period

    def recording(self) -> Recording:
        stages = np.digitize(
            np.arange(self.samples) % self.period, [self.peak_from, self.plateau_from]
        )
        levels = np.transpose(self.levels)[stages]
        noise = np.resize(_random_words(), levels.shape) >> NOISE_SHIFT & self.noise_masks
        return Recording("self-test", (levels + noise).astype(np.int16))


@dataclass(frozen=True)
class Expected:
    """A decision's features, or a recurrent net's phase with its probability."""

    sample: int
    lane: int
    phase: int | None
    # By place in the decision's values: the lowest and highest allowed.
    bounds: dict[int, tuple[float, float]]
    label: int | None = None


def made_up_signal(description: Description) -> Recording:
    """Pulses that as many of the lanes as possible will judge."""
    return _best_pulses(description)[0].recording()


def _best_pulses(description: Description) -> tuple[Stimulus, list[Expected]]:
    best: tuple[Stimulus, list[Expected]] | None = None
    for shape in PULSES:
        pulses = _pulses(description, *shape)
        recording = pulses.recording()
        with np.errstate(all="ignore"):
            expected = [
                each
                for number, lane in enumerate(description.lanes)
                for each in _expected(number, lane, recording)
            ]
        if best is None or _lanes(expected) > _lanes(best[1]):
            best = pulses, sorted(expected, key=lambda each: each.sample)
        if _lanes(expected) == len(description.lanes):
            break
    assert best is not None
    return best


def self_test_source(description: Description, name: str, models: list[str]) -> str:
    pulses, expected = _best_pulses(description)
    checks = [(place, *bounds) for each in expected for place, bounds in each.bounds.items()]
    places, lowest, highest = np.reshape(checks or [(0, 0, 0)], (-1, 3)).T  # C has no empty array
    return render(
        "stream/self_test.c.j2",
        name=name,
        models=models,
        pulses=pulses,
        expected=expected,
        phases=[-1 if each.phase is None else each.phase for each in expected],
        labels=[-1 if each.label is None else each.label for each in expected],
        places=places,
        lowest=lowest,
        highest=highest,
        generator=(MULTIPLIER, INCREMENT, NOISE_SHIFT),
    )


def _lanes(expected: list[Expected]) -> int:
    return len({each.lane for each in expected})


@functools.cache
def _random_words() -> np.ndarray:
    words = [INCREMENT]
    while len(words) < 1 << 16:
        words.append((words[-1] * MULTIPLIER + INCREMENT) & 0xFFFF)
    return np.array(words)


def _pulses(description: Description, peak: float, plateau: float, duty: float) -> Stimulus:
    lanes = description.lanes
    longest = max(lane.task.trigger.longest(lane.wiring) + _delay(lane) for lane in lanes)
    period = max(MIN_PERIOD, longest * 5 // 4)
    # Noise would hide a cycle's edges, but it is all that most of a window's features measure.
    has_cycles = any(lane.task.trigger.watches_valve for lane in lanes)
    levels, masks = [], []
    for channel in description.channels:
        bottom, top = channel.valid_counts
        rest = min(max(round(channel.zero), bottom), (bottom + top) // 2)
        room = top - rest
        mask = (1 << max(room.bit_length() - (8 if has_cycles else 4), 0)) - 1
        masks.append(min(mask, 0xFFFF >> NOISE_SHIFT))
        counts = (min(rest + int(room * share), top - masks[-1]) for share in (0.01, peak, plateau))
        levels.append(tuple(counts))
    start = round(period * (1 - duty))
    return Stimulus(period, start, start + period // 16, levels, masks)


def _delay(lane: Lane) -> int:
    task = lane.task
    if isinstance(task.decision, Phases):
        return task.decision.delay
    return lane.wiring.history + lane.wiring.settling if isinstance(task.trigger, Windowed) else 0


def _expected(number: int, lane: Lane, recording: Recording) -> list[Expected]:
    task = lane.task
    if isinstance(task.decision, Phases):
        return _expected_phases(number, lane, task.decision, recording)
    outcomes = run_lane(lane, recording)
    if task.raw_window:
        return _expected_of_network(number, lane, outcomes)
    # Labels and scores may jump on a feature's rounding, so the models have tests of their own.
    features = outcomes.values[:, : len(task.carried_features)]
    slack = 2 * task.tolerances(outcomes.values)
    usable = np.abs(features) < 1e30
    rows = np.flatnonzero((outcomes.labels >= 0) & usable.any(axis=1))
    return [
        Expected(
            int(outcomes.occurrences.decided[row]),
            number,
            None,
            {
                at: (features[row, at] - slack[row, at], features[row, at] + slack[row, at])
                for at in np.flatnonzero(usable[row]).tolist()
            },
        )
        for row in rows[:EXPECTED_PER_LANE]
    ]


def _expected_of_network(number: int, lane: Lane, outcomes: Outcomes) -> list[Expected]:
    """A raw window is not reported, so only the answer can show that it was gathered rightly."""
    if isinstance(lane.task.decision, QuickClassify):
        return []  # It would clip the made-up signal.
    values, slack = outcomes.values, 2 * lane.task.tolerances(outcomes.values)
    rows = np.flatnonzero((outcomes.labels >= 0) & ~(outcomes.margins < MIN_MARGIN))
    return [
        Expected(
            int(outcomes.occurrences.decided[row]),
            number,
            None,
            dict(enumerate(zip(values[row] - slack[row], values[row] + slack[row], strict=True))),
            int(outcomes.labels[row]),
        )
        for row in rows[:EXPECTED_PER_LANE]
    ]


def _expected_phases(
    number: int, lane: Lane, decision: Phases, recording: Recording
) -> list[Expected]:
    """The clearest phase shows a gross error, and the least clear a small one."""
    judged = PhaseStream(decision, lane.task.trained_model).feed(measure(lane, recording).features)
    by_margin = np.argsort(judged.margins)
    clear = by_margin[judged.margins[by_margin] > MIN_MARGIN].tolist()
    slack = decision.probability_tolerance
    return [
        Expected(
            row + decision.delay,
            number,
            int(judged.phases[row]),
            {0: (judged.probabilities[row] - slack, judged.probabilities[row] + slack)},
        )
        for row in sorted({*clear[: 2 * EXPECTED_PER_LANE], *clear[-EXPECTED_PER_LANE:]})
    ]
