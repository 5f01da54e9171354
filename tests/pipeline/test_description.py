import json
from pathlib import Path

import pytest

from octavo.common.errors import OctavoError
from octavo.pipeline.channels import Channel
from octavo.pipeline.description import Description, load_description
from support.pressures import with_features

DESCRIPTION = with_features("a4", "a7", "b1")


def changed(path, value):
    stored = node = DESCRIPTION.plain()
    *parents, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in parents:
        node = node[key]
    node[last] = value
    return stored


def test_a_saved_model_opens_the_same(tmp_path):
    DESCRIPTION.save(tmp_path / "model.json")
    opened = load_description(tmp_path / "model.json")
    assert opened.to_json() == DESCRIPTION.to_json()
    assert opened.model_hash == DESCRIPTION.model_hash


@pytest.mark.parametrize(
    ("path", "value", "decides"),
    [
        ("tasks.0.trigger.swell_slope", 99.0, True),
        ("tasks.0.features.1.value.kind", "deviation", True),
        ("tasks.1.features.0.value.of.0.kind", "minimum", True),
        ("tasks.1.features.0.value.of.0.end", "swell+0.5", True),
        ("tasks.0.filters.slope.reach_s", 0.02, True),
        ("tasks.0.model.threshold", 0.25, True),
        ("channels.1.gain", 0.3, True),
        ("channels.1.valve", "pump", True),
        ("channels.0.gain", 0.3, False),
        ("tasks.0.features.0.name", "held", False),
        ("tasks.0.features.0.tolerance", 0.5, False),
        ("system", "other", False),
        ("hardware", {"mega2560": {"baud": 500000}}, False),
    ],
)
def test_the_hash_covers_what_decides_and_nothing_else(path, value, decides):
    other = Description.model_validate(changed(path, value))
    assert (other.model_hash != DESCRIPTION.model_hash) == decides


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("version", 99, "upgrade Octavo"),
        ("format", "other", "not a model.json"),
        ("rate_hz", "fast", "rate_hz"),
        ("tasks.0.model", None, "has no model"),
        ("tasks.0.trigger.kind", "tide", "must be one of"),
        ("tasks.0.channels", ["fixed", "lost"], "'lost'"),
        ("tasks.0.features.1.value.signal", "lost", "'lost'"),
        ("tasks.0.features.1.value.start", "noon", "not an instant"),
        ("tasks.0.features.1.value.start", "end", "must run forwards"),
        ("tasks.0.decision.alarms", ["fire"], "'fire'"),
        ("tasks.0.trigger.window_s", 1e6, "may last"),
        ("channels.1.name", "mobile", "taken"),
    ],
)
def test_a_damaged_model_is_refused_with_the_cause(tmp_path, path, value, cause):
    (tmp_path / "model.json").write_text(json.dumps(changed(path, value)))
    with pytest.raises(OctavoError, match=cause):
        load_description(tmp_path / "model.json")


@pytest.mark.parametrize("content", [b"", b"\xff\xfe\x00", DESCRIPTION.to_json().encode()[:500]])
def test_a_file_that_is_not_json_is_refused(tmp_path, content):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(OctavoError, match="damaged"):
        load_description(tmp_path / "model.json")


def test_a_valid_range_far_beyond_the_counts_is_all_of_them():
    assert Channel(name="x", gain=0.1, valid_min=-1e308, valid_max=1e308).valid_counts == (0, 1023)
    with pytest.raises(ValueError, match="no range"):
        Channel(name="x", gain=0.1, valid_min=1e308)


@pytest.mark.filterwarnings("error")
def test_an_index_too_large_for_its_array_gets_one_line(tmp_path):
    stored = json.loads((Path(__file__).parents[1] / "stored/v1/urine/model.json").read_bytes())
    stored["tasks"][0]["model"]["form"]["trees"][0]["left"][0] = 1e308
    (tmp_path / "model.json").write_text(json.dumps(stored), "utf-8")
    with pytest.raises(OctavoError, match="must hold values of type"):
        load_description(tmp_path / "model.json")
