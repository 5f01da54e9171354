"""Endoworm's built images, in the chip simulators."""

from itertools import pairwise

import numpy as np
import pytest

from octavo.host.demo import run_on_board
from octavo.pipeline import reference
from octavo.pipeline.recording import Recording, joined
from octavo.recordings import read_data
from octavo.systems import system_named
from octavo.systems.endoworm.simulator import simulate
from octavo.trainer.training import train
from support.pressures import with_all_features

BUDGETS = {
    "mega2560": {"mean_load": 0.045, "worst_load": 0.10, "ram_bytes": 1260, "flash_bytes": 9900},
    "pic18f4550": {"mean_load": 0.108, "worst_load": 0.35, "ram_bytes": 1480, "flash_bytes": 18300},
}


def quietly(done, total):
    pass


@pytest.fixture(scope="module")
def trained(endoworm_synthetic):
    project = system_named("endoworm").project()
    dataset = read_data(endoworm_synthetic / "recordings", project.description)
    return train(project, dataset).description, [each.recording for each in dataset.recordings]


def deciding_at_once(model, recording):
    """Each cavity's channel is shifted, so that its second cycle ends with the others'."""
    ends = [lane.occurrences.decided[1] for lane in reference.run(model, recording)]
    spans = [slice(end - min(ends), end + 40) for end in (min(ends), *ends)]
    counts = np.column_stack([recording.counts[span, at] for at, span in enumerate(spans)])
    return Recording(recording.name, counts)


@pytest.mark.parametrize("board", BUDGETS)
def test_the_papers_models_agree_on_300_cycles_within_budget(trained, board, tmp_path):
    model, recordings = trained
    shifted = [deciding_at_once(model, recording) for recording in recordings[:3]]
    played = joined([*recordings[:12], *shifted])
    judged = [lane.occurrences.decided[lane.labels >= 0] for lane in reference.run(model, played)]
    assert len(set.intersection(*map(set, judged))) == len(shifted)

    trial = run_on_board(model, played, board, tmp_path, quietly)
    assert trial.passed, trial.validation.failures
    assert trial.validation.agreeing >= 300
    over = {
        name: trial.figures[name]
        for name, most in BUDGETS[board].items()
        if trial.figures[name] > most
    }
    assert not over


@pytest.mark.parametrize(
    ("board", "features"),
    # The PIC's RAM cannot hold all 25 at once.
    [
        ("mega2560", slice(None)),
        *(("pic18f4550", slice(*ends)) for ends in pairwise([0, 6, 9, 13])),
    ],
)
def test_every_feature_works_on_the_chip(board, features, tmp_path):
    [recording], _ = simulate(0, recordings=1)
    model = with_all_features(recording, features)
    trial = run_on_board(model, recording, board, tmp_path, quietly)
    assert trial.passed, trial.validation.failures
    assert trial.validation.agreeing >= 24
