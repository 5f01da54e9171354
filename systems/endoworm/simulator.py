"""Labelled Endoworm recordings from random rigs, sequences, leaks and handling."""

from dataclasses import dataclass

import numpy as np

from octavo.common.progress import tracked
from octavo.pipeline.outcome import Floats
from octavo.pipeline.recording import Recording
from octavo.recordings.labels import Interval
from octavo.systems.endoworm.declaration import CAVITIES, DECLARATION, LEAK, RATE_HZ, RIGHT
from octavo.systems.endoworm.pneumatics import Drive, PneumaticRig, run_rig

DURATION_S = 60.0
# Nothing inflates so late that its cycle would be cut off.
LAST_OPENING_S = DURATION_S - 4.5
RECORDINGS_PER_BATCH = 64

# The sequence's period at its low, medium and high speed, and each cavity's place in it.
PERIODS_S = (6.4, 5.7, 5.0)
PHASES = (0.0, 0.5, 0.15)
LEAKING_SHARE = 0.3

Ranges = tuple[tuple[float, float], ...]


def _by_cavity(balloon: tuple[float, float], bellows: tuple[float, float]) -> Ranges:
    return balloon, balloon, bellows


# The supply and the valve times are the paper's. The rest are plausible, not measured.
SUPPLY_KPA = (200.0, 300.0)
VALVE_OPEN_S = _by_cavity((0.05, 0.125), (0.8, 1.4))
HELD_S = _by_cavity((3.2, 3.8), (2.3, 3.0))
INLET = _by_cavity((17, 24), (24, 32))
TUBE = _by_cavity((7.5, 10.5), (12, 16))
VENT = _by_cavity((30, 45), (35, 50))
KNEE_KPA = _by_cavity((20, 32), (4, 10))
KNEE_AIR = _by_cavity((35, 50), (80, 120))
STIFFNESS = _by_cavity((0.06, 0.1), (0.08, 0.105))
SEEPAGE = _by_cavity((0, 0.03), (0, 0.08))
PINHOLE_TO_BURST = _by_cavity((0.4, 60), (0.5, 150))


@dataclass(frozen=True)
class Conditions:
    """Factors on the usual rig, to try the detector on others."""

    pressure: float = 1.0
    tubing: float = 1.0
    noise: float = 1.0
    period: float = 1.0


def simulate(
    seed: int, recordings: int = 60, conditions: Conditions | None = None
) -> tuple[list[Recording], list[Interval]]:
    random = np.random.default_rng(seed)
    made: list[Recording] = []
    intervals: list[Interval] = []
    for first in tracked("Simulating", range(0, recordings, RECORDINGS_PER_BATCH)):
        numbers = range(first, min(first + RECORDINGS_PER_BATCH, recordings))
        names = [f"simulated{number:03}" for number in numbers]
        batch, labels = _simulate_batch(random, names, conditions or Conditions())
        made += batch
        intervals += labels
    return made, intervals


def _simulate_batch(
    random: np.random.Generator, names: list[str], conditions: Conditions
) -> tuple[list[Recording], list[Interval]]:
    def draw(ranges: Ranges | Floats) -> Floats:
        low, high = np.transpose(ranges)
        return random.uniform(low, high, (len(names), len(ranges)))

    rig = PneumaticRig(
        supply_kpa=draw((SUPPLY_KPA,)) * conditions.pressure,
        inlet=draw(INLET) * conditions.tubing,
        tube=draw(TUBE) * conditions.tubing,
        vent=draw(VENT) * conditions.tubing,
        knee_kpa=draw(KNEE_KPA) * conditions.pressure,
        knee_air=draw(KNEE_AIR) * conditions.pressure,
        stiffness=draw(STIFFNESS),
    )
    time_s = np.arange(round(DURATION_S * RATE_HZ))[:, None, None] / RATE_HZ
    period_s = random.choice(PERIODS_S, (len(names), 1)) * conditions.period
    first_opening_s = draw(((0.8, 1.5),)) + period_s * PHASES
    cycle, into_cycle_s = np.divmod(time_s - first_opening_s, period_s)
    cycles = (LAST_OPENING_S - first_opening_s) // period_s + 1
    running = (cycle >= 0) & (cycle < cycles)
    inflating = running & (into_cycle_s < draw(VALVE_OPEN_S))
    venting = ~running | (into_cycle_s >= draw(HELD_S))

    # A leak starts while its cavity is empty, so that each cycle has one label.
    leaks = random.random(cycles.shape) < LEAKING_SHARE
    onset_s = np.where(leaks, first_opening_s + random.integers(cycles) * period_s - 0.3, np.inf)
    leak = draw(SEEPAGE) + (time_s >= onset_s) * np.exp(draw(np.log(PINHOLE_TO_BURST)))
    drive = Drive(inflating, venting, leak, _handling(random, leak.shape))
    pressures, pump = run_rig(rig, drive, RATE_HZ)

    noise_kpa = draw(((0.1, 0.35),)) * conditions.noise
    counts = DECLARATION.channels[0].to_counts(random.normal(pressures, noise_kpa))
    lines = _line_words(inflating, venting, pump)
    recordings = [Recording(name, counts[:, row], lines[:, row]) for row, name in enumerate(names)]
    return recordings, _intervals(names, onset_s)


def _handling(random: np.random.Generator, shape: tuple[int, ...]) -> Floats:
    """Half of the recordings are squeezed slowly and at random, as by an endoscopist."""
    from scipy.ndimage import gaussian_filter1d

    wander = gaussian_filter1d(random.normal(size=shape), 0.2 * RATE_HZ, axis=0)
    handled = random.random((shape[1], 1)) < 0.5
    return wander / wander.std(axis=0) * handled * random.uniform(0.005, 0.03, shape[1:])


def _line_words(inflating: np.ndarray, venting: np.ndarray, pump: np.ndarray) -> np.ndarray:
    """The controller's state has a bit for each cavity that it keeps inflated."""
    shift = DECLARATION.line_shift
    words = pump.astype(np.uint16) << shift("pump")
    for column, cavity in enumerate(CAVITIES):
        words |= inflating[..., column].astype(np.uint16) << shift(f"{cavity}_valve")
        words |= (~venting[..., column]).astype(np.uint16) << shift("state") + column
    return words


def _intervals(names: list[str], onset_s: Floats) -> list[Interval]:
    intervals = []
    for name, onsets in zip(names, np.minimum(onset_s, DURATION_S).round(3).tolist(), strict=True):
        for cavity, onset in zip(CAVITIES, onsets, strict=True):
            intervals.append(Interval(name, RIGHT, cavity, 0.0, onset))
            if onset < DURATION_S:
                intervals.append(Interval(name, LEAK, cavity, onset, DURATION_S))
    return intervals
