"""Limits, as any project learns them."""

import numpy as np
import pytest

from octavo.pipeline import reference
from octavo.pipeline.outcome import Fault
from octavo.pipeline.recording import Recording
from octavo.recordings import Dataset, LabelledRecording
from octavo.trainer.project import project_from_tables
from octavo.trainer.reports.summary import task_notes
from octavo.trainer.training import train
from support.streams import assert_stream_agrees

RATE_HZ = 50
WINDOW = {"trigger": {"kind": "window", "length_s": 1}}
CYCLE = {
    "filters": {"slope": {"kind": "derivative"}},
    "trigger": {"kind": "cycle", "swell_slope": 500, "deflation_slope": 300, "shortest_s": 1.5},
}


def trained(task, signals, alarms=()):
    return training(task, signals, alarms).description


def training(task, signals, alarms=(), channels="x"):
    """`signals` are pairs of a label and a recording's counts, which every channel gets."""
    task = task | {
        "name": "state",
        "channels": list(channels),
        "decision": {"kind": "class", "alarms": list(alarms)},
        "features": [{"name": "mean", "value": {"kind": "mean"}}],
        "recipe": {"algorithm": "coarse_tree"},
    }
    inputs = [{"name": name} for name in channels]
    tables = {"system": "own", "rate_hz": RATE_HZ, "channels": inputs, "tasks": [task]}
    recordings = [
        LabelledRecording(
            recorded(counts, f"r{number}", len(channels)),
            RATE_HZ,
            sample_labels=np.full(len(counts), label, object),
        )
        for number, (label, counts) in enumerate(signals)
    ]
    dataset = Dataset(recordings, simulated=True, notes=[])
    return train(project_from_tables(tables), dataset)


def recorded(counts, name="tried", channels=1):
    return Recording(name, np.column_stack([counts] * channels).round().astype(np.int16))


def answers(model, counts):
    [outcomes] = assert_stream_agrees(model, recorded(counts))
    return [model.tasks[0].labels[at] if at >= 0 else Fault(at) for at in outcomes.labels]


def noisy(level, seconds=10, seed=0):
    return np.random.default_rng(seed).normal(level, 3, seconds * RATE_HZ)


def pulses(height=400, hold_s=2.5, count=4, rest=20, period_s=5):
    lengths = [round(seconds * RATE_HZ) for seconds in (1, hold_s, period_s - 1 - hold_s)]
    return np.tile(np.repeat([rest, height, rest], lengths), count)


def levels(**by_label):
    return [(label, noisy(at, seed=n)) for n in range(5) for label, at in by_label.items()]


@pytest.mark.parametrize(
    ("count", "fault"),
    [(300, Fault.SENSOR_STUCK), (0, Fault.SENSOR_STUCK), (1023, Fault.OUT_OF_RANGE)],
)
def test_a_window_model_does_not_judge_a_stuck_or_railed_sensor(count, fault):
    model = trained(WINDOW, levels(low=300, high=600))
    given = answers(model, np.concatenate([noisy(300, 2), np.full(200, count), noisy(300, 2)]))
    assert given[:2] + given[3:6] + given[7:] == ["low", "low", fault, fault, fault, "low"]


@pytest.mark.parametrize("count", [0, 100, 1023])
def test_a_class_in_which_the_sensor_is_still_stays_a_class(count):
    model = trained(WINDOW, levels(on=500) + [("off", np.full(500 + n, count)) for n in range(5)])
    assert set(answers(model, np.full(20_000, count))) == {"off"}


def test_a_project_can_turn_its_limits_off():
    model = trained(WINDOW | {"limits": {}}, levels(low=300, high=600))
    assert set(answers(model, np.full(500, 300))) == {"low"} and not model.unguarded_tasks


@pytest.mark.parametrize(("alarms", "collapse"), [(["weak"], "weak"), ([], Fault.COLLAPSED)])
def test_any_cycle_project_is_guarded(alarms, collapse):
    signals = [
        (label, pulses(at + n)) for n in range(5) for label, at in (("ok", 400), ("weak", 300))
    ]
    model = trained(CYCLE, signals, alarms)
    assert answers(model, pulses()) == ["ok"] * 4
    assert answers(model, pulses(hold_s=2, count=1)) == [collapse]
    assert answers(model, pulses(height=700, count=1)) == [Fault.TOO_HIGH]
    assert answers(model, pulses(height=480, rest=100, count=1)) == [Fault.BASELINE_SHIFTED]
    assert answers(model, np.full(15 * RATE_HZ, 20)) == [Fault.NO_CYCLE]


def test_channels_that_share_a_supply_do_not_narrow_the_limits():
    kinds = ("ok", 400), ("weak", 200)
    signals = [(label, pulses(at + 20 * n)) for n in range(3) for label, at in kinds]
    [alone], [paired] = (training(CYCLE, signals, ["weak"], names).tasks for names in ("x", "xy"))
    one, two = (each.final.task.limits.cycle for each in (alone, paired))
    assert (two.max_peak, two.max_held) == (one.max_peak, one.max_held)
    # The highest, three gaps of 20, and 5% x (1 + 15 / 3).
    assert "s or 632 a fault" in " ".join(task_notes(paired))


def test_holds_longer_than_the_default_window_are_guarded_to_their_end():
    kinds, slow = (("ok", 400), ("weak", 300)), {"hold_s": 6, "period_s": 9}
    signals = [(label, pulses(at + n, **slow)) for n in range(5) for label, at in kinds]
    model = trained(CYCLE, signals, ["weak"])
    assert answers(model, pulses(**slow)) == ["ok"] * 4
    assert answers(model, pulses(hold_s=5.5, period_s=9, count=1)) == ["weak"]
    assert answers(model, pulses(hold_s=8, period_s=9, count=1)) == [Fault.NO_DEFLATION]


def test_an_alarm_that_starts_badly_in_training_stays_an_alarm():
    kinds = {"ok": {}, "raised": {"height": 700, "rest": 300}}
    signals = [(label, pulses(**shape) + n) for n in range(5) for label, shape in kinds.items()]
    model = trained(CYCLE, signals, ["raised"])
    assert set(answers(model, pulses(**kinds["raised"]))) == {"raised"}


def test_a_second_alarm_keeps_its_own_label():
    kinds = {"ok": {}, "leak": {"height": 300}, "blocked": {"height": 120}}
    signals = [(label, pulses(**shape) + n) for n in range(5) for label, shape in kinds.items()]
    model = trained(CYCLE, signals, ["leak", "blocked"])
    assert set(answers(model, pulses(height=120))) == {"blocked"}


def test_pauses_in_training_do_not_lengthen_the_wait_for_a_cycle():
    def paused(height):
        return np.concatenate([pulses(height), np.full(60 * RATE_HZ, 20), pulses(height)])

    kinds = ("ok", 400), ("weak", 300)
    model = trained(CYCLE, [(label, paused(at + n)) for n in range(5) for label, at in kinds])
    [outcomes] = reference.run(model, recorded(np.full(60 * RATE_HZ, 20)))
    assert outcomes.occurrences.decided.tolist() == [round(2.1 * 5 * RATE_HZ) - 1]


@pytest.fixture(scope="module")
def of_many_heights():
    """Sound cycles are 300 to 900 high, and a few have a glitch of one sample, up or down."""
    signals = []
    for number, height in enumerate(range(300, 901, 100)):
        counts = pulses(height)
        counts[[110, 360]] = height - 240, height + 240
        signals += [("ok", counts), ("weak", pulses(150 + number))]
    return trained(CYCLE, signals, ["weak"])


def test_glitches_in_training_do_not_put_off_the_alarm(of_many_heights):
    [outcomes] = reference.run(of_many_heights, recorded(pulses(hold_s=0.4, count=1)))
    assert outcomes.occurrences.decided[0] / RATE_HZ < 1 + 0.4 + 0.3
    assert of_many_heights.tasks[0].limits.cycle.settle_s < 0.5


def test_a_second_rise_is_a_fault_even_among_sound_levels(of_many_heights):
    counts = pulses(count=1).astype(float)
    counts[100:175] += np.minimum(30 * np.arange(75), 300)
    assert answers(of_many_heights, counts) == [Fault.TOO_HIGH]
    assert answers(of_many_heights, pulses(700, count=1)) == ["ok"]


def test_a_glitch_is_no_second_rise(of_many_heights):
    counts = pulses(count=1)
    counts[100] += 300
    assert answers(of_many_heights, counts) == ["ok"]


def test_a_sluggish_deflation_is_a_fault(of_many_heights):
    counts = pulses(count=1).astype(float)
    counts[175:] += 380 * np.exp(-np.arange(75) / 20)
    assert answers(of_many_heights, counts) == [Fault.NO_DEFLATION]


def test_a_floating_input_that_looks_like_collapses_ends_in_faults(of_many_heights):
    counts = np.append(np.full(50, 20), np.tile(np.repeat([500, 20], [10, 70]), 6))
    assert answers(of_many_heights, counts)[:5] == ["weak"] + [Fault.CUT_OFF] * 4


def test_knocks_between_cycles_do_not_loosen_the_limits():
    def knocked(height):
        counts = pulses(height, period_s=10, rest=100)
        counts[240:245] += 50
        return counts

    kinds = ("ok", 900), ("weak", 700)
    model = trained(
        CYCLE, [(label, knocked(at + n)) for n in range(5) for label, at in kinds], ["weak"]
    )
    assert answers(model, pulses(900, hold_s=1, rest=100, count=1)) == ["weak"]
    assert answers(model, knocked(900))[:3] == ["ok", Fault.WEAK_RISE, "ok"]


def test_holds_shorter_than_the_default_earliest_deflation_are_learned():
    kinds = ("ok", 400), ("weak", 300)
    signals = [(label, pulses(at + n, hold_s=1.2)) for n in range(5) for label, at in kinds]
    model = trained(CYCLE, signals, ["weak"])
    assert answers(model, pulses(hold_s=1.2)) == ["ok"] * 4
    assert answers(model, pulses(hold_s=0.9, count=1)) == ["weak"]
    assert answers(model, pulses(hold_s=2, count=1)) == [Fault.NO_DEFLATION]
