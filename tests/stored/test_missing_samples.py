"""A capture may mark any sample as missing, whatever the model's features."""

from pathlib import Path

import pytest

from octavo.pipeline import reference
from octavo.pipeline.capture import read_capture
from octavo.pipeline.channels import MISSING
from octavo.pipeline.description import load_description
from octavo.pipeline.recording import Recording

V1 = Path(__file__).parent / "v1"


@pytest.mark.parametrize("system", ["endoworm", "bowel"])
def test_a_missing_sample_turns_its_decision_into_a_fault(system):
    model = load_description(V1 / system / "model.json")
    counts = read_capture(V1 / system / "run.bin").runs[0].counts.copy()
    [sound, *_] = reference.run(model, Recording("sound", counts))
    judged = sound.occurrences.decided[sound.labels >= 0][0]

    counts[judged - 100] = MISSING
    [spoiled, *_] = reference.run(model, Recording("spoiled", counts))
    assert judged not in spoiled.occurrences.decided[spoiled.labels >= 0]
    assert (spoiled.labels < 0).sum() > (sound.labels < 0).sum()
