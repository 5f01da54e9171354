"""Hazards that no training cycle showed, on models with the default training."""

from functools import partial

import numpy as np
import pytest

from octavo.host.build.builder import build
from octavo.host.simulate.run import simulate as run_image
from octavo.host.validation import validate_capture
from octavo.pipeline import reference
from octavo.pipeline.outcome import Fault
from octavo.pipeline.recording import Recording
from octavo.recordings import format_recording, read_data
from octavo.systems import system_named
from octavo.systems.endoworm import hazards
from octavo.systems.endoworm.declaration import LEAK, RATE_HZ, RIGHT
from octavo.systems.endoworm.simulator import Conditions, simulate
from octavo.trainer.training import train
from support.streams import assert_stream_agrees

# Unlike the demo's in every way, so that no limit can have been written for it.
RIG = Conditions(pressure=0.6, tubing=0.8, noise=2, period=1.3)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rig") / "data"
    system = system_named("endoworm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("octavo.systems.endoworm.simulator.Conditions", lambda: RIG)
        system.synthesize(folder, 0, 24)
    project = system.project()
    return train(project, read_data(folder, project.description)).description


@pytest.fixture(scope="module")
def unseen():
    return simulate(1, 12, RIG)[0]


@pytest.fixture(scope="module", params=["fixed", "bellows"])
def site(request, model, unseen):
    sites = (site for recording in unseen for site in hazards.sites_in(model, recording))
    return next(site for site in sites if site.lane.channel == request.param)


def decisions(site, kpa, with_lines):
    """From the spoiled cycle on: each label, and when it is given."""
    outcomes = site.outcomes(kpa, with_lines)
    times_s = (outcomes.occurrences.decided - site.swell) / RATE_HZ
    names = [
        site.lane.task.labels[label] if label >= 0 else Fault(label) for label in outcomes.labels
    ]
    return [pair for pair in zip(names, times_s, strict=True) if pair[1] > -0.5]


@pytest.mark.parametrize("with_lines", [True, False])
@pytest.mark.parametrize("offset_kpa", [0, 40])
def test_a_burst_is_a_leak_within_300_ms(site, with_lines, offset_kpa):
    latest_s = 3.0 if site.lane.task.name == "balloon" else 2.05
    for onset_s in np.linspace(0.1, latest_s, 12):
        kpa = hazards.burst(site, onset_s, 0.05) + offset_kpa
        after = [pair for pair in decisions(site, kpa, with_lines) if pair[1] > 0]
        (label, time_s), (_, next_s) = after[:2]
        assert label == LEAK and onset_s < time_s < onset_s + 0.3
        assert next_s > site.next_swell_s


@pytest.mark.parametrize("with_lines", [True, False])
@pytest.mark.parametrize(
    "hazard",
    [
        hazards.no_deflation,
        partial(hazards.slow_deflation, time_constant_s=0.5),
        partial(hazards.overpressure, onset_s=0.6, kpa=50),
        partial(hazards.drift, kpa=20),
        partial(hazards.slow_inflation, time_constant_s=1),
    ],
)
def test_a_cycle_unlike_any_in_training_is_not_right(site, hazard, with_lines):
    labels = [label for label, at in decisions(site, hazard(site), with_lines) if 0 < at < 4.5]
    assert labels and RIGHT not in labels


@pytest.mark.parametrize("with_lines", [True, False])
@pytest.mark.parametrize(
    "hazard",
    [
        hazards.dead,
        hazards.frozen,
        hazards.hung,
        partial(hazards.floating, kpa=60),
        partial(hazards.floating, kpa=100, noise_kpa=20),
    ],
)
def test_a_cavity_that_is_not_judged_is_a_fault_within_15_s(site, hazard, with_lines):
    for onset_s in (-0.3, 0.2, 2, 4.5):
        made = decisions(site, hazard(site, onset_s), with_lines)
        labels = [label for label, at in made if onset_s <= at < onset_s + 15]
        assert RIGHT not in labels and any(isinstance(label, Fault) for label in labels)


def test_replay_says_why_a_burst_has_no_features(octavo, model, site, tmp_path):
    model.save(tmp_path / "model.json")
    burst = site.spoiled(hazards.burst(site, 1), with_lines=False)
    (tmp_path / "run.csv").write_text(format_recording(model, burst), "utf-8")
    printed = octavo("replay", tmp_path / "model.json", tmp_path / "run.csv").stdout
    assert "collapsed at" in printed and "nan" not in printed


def test_sound_recordings_keep_their_labels(model, unseen):
    free = model.replace(tasks=[task.replace(limits=None) for task in model.tasks])
    kept = total = 0
    for recording in unseen:
        pairs = zip(reference.run(model, recording), reference.run(free, recording), strict=True)
        for guarded, plain in pairs:
            given = dict(zip(guarded.occurrences.trigger, guarded.labels, strict=True))
            same = np.array([given[at] for at in plain.occurrences.trigger]) == plain.labels
            assert same[plain.labels == model.tasks[0].labels.index(LEAK)].all()
            kept, total = kept + same.sum(), total + len(same)
    assert total > 200 and kept >= 0.99 * total


@pytest.mark.parametrize("board", ["mega2560", "pic18f4550"])
def test_the_images_drive_their_pins(model, unseen, board, tmp_path):
    everywhere = (list(hazards.sites_in(model, recording)) for recording in unseen)
    site = next(sites[0] for sites in everywhere if len(sites) == len(model.lanes))
    paused = site.spoiled(hazards.dead(site, 4.5), with_lines=False)
    resumed = site.spoiled(hazards.burst(site, 2), with_lines=False)
    # The others stop while they are at rest, lest that be a burst.
    for column in (2, 3):
        at_rest = np.flatnonzero(paused.counts[:, column] == 0)
        paused.counts[at_rest[-1] :, column] = 0
    counts = np.concatenate([paused.counts, resumed.counts[: site.swell + 500]])
    recording = Recording("paused", counts)
    assert_stream_agrees(model, recording)

    run = run_image(build(model, board, tmp_path / "firmware"), recording)
    assert validate_capture(model, run.capture).passed
    swell_s, resumed_s = site.swell / RATE_HZ, len(paused) / RATE_HZ
    healthy = [run.level("fault", at) for at in (1, swell_s + 4.5, swell_s + 4.5 + 15)]
    assert healthy == [0, 1, 0]
    assert run.level("fault", resumed_s + swell_s + 1.9) == 1
    alarm = [run.level("alarm", resumed_s + swell_s + at) for at in (2, 2.3)]
    assert alarm == [0, 1]
