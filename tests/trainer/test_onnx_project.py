"""Projects whose model is a file that PyTorch or Keras exported."""

import ctypes
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest

from octavo.codegen.c.native import load_library
from octavo.codegen.stream import generate_library
from octavo.codegen.stream.native import run_library
from octavo.common.errors import OctavoError
from octavo.pipeline.description import load_description
from octavo.pipeline.outcome import Fault
from octavo.pipeline.recording import Recording
from octavo.recordings import read_data
from octavo.systems import find_project
from octavo.trainer.reports.summary import summarise
from octavo.trainer.training import train
from support.exported import DECIMATION, EXPORTED
from support.streams import assert_stream_agrees

CLASSES = ["ABD", "ER", "FEL", "IR", "PEN", "ROW", "TRAP"]
AXES = ["ax", "ay", "az"]
PROJECT = f"""
system = "wrist"
rate_hz = 12.5
channels = [{{ each = ["az", "ax", "ay"], name = "{{}}", unit = "g", gain = 0.01, zero = 512 }}]

[[tasks]]
name = "exercise"
trigger = {{ kind = "window", length_s = 5.12, hop_s = 2.56 }}
features = [{{ name = "window", value = {{ kind = "raw_window", channels = {AXES} }} }}]
recipe = {{ kind = "onnx", file = "torch_wrist_conv.onnx", classes = {CLASSES} }}
"""
WINDOW = "features.window.value"


@pytest.fixture(scope="module")
def folder(shared_data, tmp_path_factory):
    """A project, its network, and one wrist that the network did not learn from."""
    folder = tmp_path_factory.mktemp("wrist")
    (folder / "project.toml").write_text(PROJECT)
    for path in EXPORTED.glob("torch_wrist_conv.*"):
        shutil.copy(path, folder)
    (folder / "data").mkdir()
    for label in CLASSES:
        path = shared_data / "wrist_shoulder_exercises" / f"s08_right_{label}.csv.gz"
        table = pd.read_csv(path)[AXES][::DECIMATION]
        table.assign(time_s=table.index / 50, label=label).to_csv(
            folder / "data" / f"{label}.csv", index=False
        )
    return folder


def trained(folder, **settings):
    project = find_project(str(folder), settings)
    return train(project, read_data(folder / "data", project.description))


def played(training):
    recordings = training.tasks[0].examples.dataset.recordings
    return Recording("all", np.concatenate([each.recording.counts for each in recordings]))


def runtime_outputs(name, windows):
    session = onnxruntime.InferenceSession(EXPORTED / name)
    key = session.get_inputs()[0].name
    return np.vstack([session.run(None, {key: np.float32([each])})[0] for each in windows])


@pytest.mark.parametrize(
    ("name", "hop", "mean", "deviation"),
    [
        ("torch_wrist_conv.onnx", 13, 0, 1),
        ("keras_torch_wrist_conv.onnx", 40, [0.03, -0.05, 0.02], [1.1, 0.9, 1]),
        ("torchscript_wrist_residual.onnx", 70, 0.1, 0.9),
    ],
)
def test_the_c_decides_as_onnx_runtime_does(folder, name, hop, mean, deviation):
    settings = {"file": str(EXPORTED / name), "mean": mean, "deviation": deviation}
    training = trained(folder, **settings, **{"trigger.hop_s": hop / 12.5})
    recording = played(training)
    decisions = run_library(training.description, recording)
    assert_stream_agrees(training.description, recording, decisions)

    values = ((recording.counts[:, [1, 2, 0]] - 512) * 0.01 - mean) / deviation
    windows = [values[start : start + 64] for start in range(0, len(values) - 63, hop)]
    windows = windows if name.startswith("keras") else [each.T for each in windows]
    expected = runtime_outputs(name, windows).argmax(axis=1).tolist()
    assert [each.label for each in decisions] == expected
    assert len(set(expected)) >= 4


def test_a_regressor_reports_onnx_runtimes_value(tmp_path):
    signal = np.sin(np.arange(960) / 7) * np.linspace(0.5, 2, 960)
    table = pd.DataFrame({"time_s": np.arange(960) / 96, "ecg": signal, "label": signal.round(1)})
    table.to_csv(tmp_path / "ecg.csv", index=False)
    (tmp_path / "project.toml").write_text(f"""
        system = "ecg"
        rate_hz = 96
        channels = [{{ name = "ecg", gain = 0.01, zero = 512 }}]
        [[tasks]]
        name = "beat"
        channels = ["ecg"]
        trigger = {{ kind = "window", length_s = 1 }}
        features = [{{ name = "window", value = {{ kind = "raw_window", channels = ["input"] }} }}]
        decision = {{ kind = "value" }}
        recipe = {{ kind = "onnx", file = '{EXPORTED / "torch_ecg_regressor.onnx"}' }}
    """)
    project = find_project(str(tmp_path))
    training = train(project, read_data(tmp_path / "ecg.csv", project.description))
    values = [each.values for each in run_library(training.description, played(training))]
    expected = runtime_outputs("torch_ecg_regressor.onnx", signal.round(2).reshape(-1, 1, 96))
    np.testing.assert_allclose(values, expected, atol=1e-3 * np.abs(expected).max())


def test_a_stuck_sensor_and_a_wrongly_gathered_window_are_caught(folder):
    training = trained(folder)
    counts = played(training).counts[:600].copy()
    counts[200:, 1] = 530
    [outcomes] = assert_stream_agrees(training.description, Recording("stuck", counts))
    assert outcomes.labels[0] >= 0 and outcomes.labels[-1] == Fault.SENSOR_STUCK

    files = generate_library(training.description, "m")
    swapped = files["m.c"].replace("place[0] = ", "place[0] = 600 - ")
    results = [
        ctypes.CFUNCTYPE(ctypes.c_int16)(("m_self_test", load_library(files | {"m.c": text})))()
        for text in (files["m.c"], swapped)
    ]
    assert results == [0, 2]


def test_a_net_runs_on_an_uno_without_its_file_and_loses_no_sample(folder, octavo, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    model, image, capture = tmp_path / "model.json", tmp_path / "uno", tmp_path / "run.cap"
    scores = octavo("train", copy, copy / "data", "-o", model, "--json").json
    shutil.rmtree(copy)
    again = octavo("evaluate", model, folder / "data", "--json").json
    assert again["accuracy"] == scores["accuracy"] > 0.7

    # Four times as fast, and ending in swings that need the slowest pass.
    stored = load_description(model)
    [task] = stored.tasks
    task = task.replace(trigger=task.trigger.replace(length_s=1.28, hop_s=0.64))
    stored.replace(rate_hz=50, tasks=[task]).save(model)
    real = pd.concat(pd.read_csv(folder / "data" / f"{name}.csv")[:96] for name in CLASSES)
    swings = np.random.default_rng(0).uniform(-5, 5, (320, 3))
    table = pd.DataFrame(np.vstack([real[AXES], swings]), columns=AXES)
    table.assign(time_s=table.index / 50).to_csv(tmp_path / "run.csv", index=False)
    octavo("build", model, "--board", "uno", "-o", image)
    run = octavo("simulate", image, tmp_path / "run.csv", "-o", capture, "--json").json
    assert (run["samples_lost"], run["decisions"]) == (0, 30)
    octavo("validate", model, capture)

    refused = octavo("build", model, "--board", "uno", "-o", image, "--queue-ms", 100, status=2)
    assert "Set queue_ms" in " ".join(refused.stderr.split())


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        ({"classes": CLASSES[::-1]}, 'classes = ["ABD", "ER", "FEL", "IR", "PEN", "ROW", "TRAP"]'),
        ({"deviation": 1000}, "units"),
        ({"classes": [*CLASSES[:-1], "rest"]}, "no class TRAP"),
    ],
)
def test_likely_mistakes_are_pointed_out(folder, settings, note):
    assert note in " ".join(summarise(trained(folder, **settings)).notes)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"file": "absent.onnx"}, "there is no file"),
        ({"trigger.length_s": 4}, "set length_s = 5.12"),
        ({f"{WINDOW}.channels": ["ax", "ay"]}, "takes 3 x 64 values, but the window has 2"),
        ({f"{WINDOW}.channels_first": False}, "contradicts channels_first"),
        ({"classes": []}, "has 7 classes.*'ABD', 'ER'"),
        ({"classes": list(range(7))}, "none of its classes is in the data"),
        ({"decision.alarms": ["fall"]}, "'fall' is not one of its classes"),
        ({"mean": [0, 1]}, "2 numbers, for 3 channels"),
        ({"recipe.kind": "estimator"}, "need each other"),
        (
            {
                "file": str(EXPORTED / "torch_ecg_mlp.onnx"),
                "trigger.length_s": 2.56,
                "classes": CLASSES[:2],
            },
            "does not show the order",
        ),
    ],
)
def test_a_project_that_does_not_suit_its_network_is_refused(folder, settings, cause):
    with pytest.raises(OctavoError, match=cause):
        trained(folder, **settings)
