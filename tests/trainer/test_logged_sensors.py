"""From a folder of a sketch's logs, which are simulated, to an Uno that reads the same sensor."""

import tomllib

import numpy as np
import pytest

from octavo.codegen.packaging import pipeline_sketch
from octavo.codegen.stream import generate_library
from octavo.common.errors import OctavoError
from octavo.host.simulate.own_image import simulate_image
from octavo.host.validation import validate_capture
from octavo.pipeline.sensors import shipped_sensors
from octavo.recordings import read_data, read_recording
from octavo.trainer.auto import auto_project
from octavo.trainer.project import project_from_tables
from octavo.trainer.project.starter import starter_project
from octavo.trainer.training import train
from support.arduino import build_sketch

ROWS = 100
FOLDERS = [f"{label}/take{at}.txt" for label in ("still", "shake") for at in (1, 2)]
ACCELERATION = "AccelX", "AccelY", "AccelZ"


def in_g(name):
    size = 0.3 if "shake" in name else 0.05
    return np.random.default_rng(list(name.encode())).normal([0.1, -0.2, 0.97], size, (ROWS, 3))


def logs(folder, headings=ACCELERATION, values=in_g, names=FOLDERS):
    for name in names:
        lines = [
            ",".join(f"{key}:{value:.10g}" for key, value in zip(headings, row, strict=True))
            for row in values(name)
        ]
        rows = "".join(f"millis:{20 * at},{line}\r\n" for at, line in enumerate(lines))
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("Sensor found!\r\n" + rows)
    return folder


def with_gyroscope(name):
    return np.hstack([9.80665 * in_g(name), 3 * in_g(name), np.full((ROWS, 1), 21.5)])


def as_read(folder, description):
    [recording] = read_recording(folder / FOLDERS[-1], description, lambda note: None)
    pairs = zip(description.channels, recording.counts.T, strict=True)
    return np.column_stack([channel.to_values(counts) for channel, counts in pairs])


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        (FOLDERS, ["shake", "still"]),
        (["ann/shake/1.txt", "ann/still/1.txt", "bo/shake/1.txt"], ["shake", "still"]),
        (["shake_1.txt", "shake (2).txt", "still.a7.txt", "still3.txt"], ["shake", "still"]),
        (["rig1/a.txt", "rig2/b.txt"], []),
        (["train/a.txt", "test/b.txt"], []),
        (["monday.txt", "tuesday.txt"], []),
    ],
)
def test_names_give_the_labels_only_where_they_look_like_classes(names, labels, tmp_path):
    _, dataset = auto_project(logs(tmp_path, names=names))
    assert dataset.labels == labels
    assert any("labels_from=nothing" in note for note in dataset.notes) == bool(labels)
    assert sum("skipped line" in note for note in dataset.notes) == 1


def test_written_labels_and_the_users_word_overrule_the_names(tmp_path):
    project, _ = auto_project(logs(tmp_path))
    assert auto_project(tmp_path, settings={"reading.labels_from": "nothing"})[1].labels == []
    (tmp_path / "labels.csv").write_text("recording,label\nstill/take1,idle\n")
    assert read_data(tmp_path, project.description).labels == ["idle"]


@pytest.mark.parametrize(
    ("sensor", "headings", "logged"),
    [
        ("mpu6050", ACCELERATION, lambda g: 9.80665 * g),
        ("mpu6050", ("AcX", "AcY", "AcZ"), lambda g: np.rint(8192 * g)),
        ("adxl345", ("x", "y", "z"), lambda g: np.rint(256 * g)),
        ("adxl345", ("acc_x", "acc_y", "acc_z"), lambda g: np.rint(1000 * g)),
    ],
)
def test_gravity_shows_the_unit_of_a_log(sensor, headings, logged, tmp_path):
    data = logs(tmp_path, headings, lambda name: logged(in_g(name)))
    description = auto_project(data, sensor=sensor)[0].description
    assert description.hardware["mega2560"]["source"]["sensor"] == sensor
    assert as_read(data, description) == pytest.approx(in_g(FOLDERS[-1]), abs=0.01)


def test_a_unit_or_a_column_that_could_be_either_is_asked_for(tmp_path):
    data = logs(
        tmp_path / "six", (*ACCELERATION, "GyroX", "GyroY", "GyroZ", "Temp"), with_gyroscope
    )
    with pytest.raises(OctavoError, match=r"deg/s or rad/s.*units\.gx="):
        auto_project(data, sensor="mpu6050")
    project, dataset = auto_project(data, settings={"reading.units.gx": "rad/s"}, sensor="mpu6050")
    turning = np.degrees(3 * in_g(FOLDERS[-1]))
    assert as_read(data, project.description)[:, 3:] == pytest.approx(turning, abs=1)
    assert "Left out, as no field of the MPU-6050: Temp." in dataset.notes
    with pytest.raises(OctavoError, match="which of AccelX, AngleX is"):
        auto_project(logs(tmp_path / "two", ("AccelX", "AngleX", "AccelZ")), sensor="mpu6050")
    with pytest.raises(OctavoError, match="in what unit"):
        auto_project(logs(tmp_path / "odd", values=lambda at: 3 * in_g(at)), sensor="mpu6050")


@pytest.mark.parametrize("sensor", shipped_sensors())
def test_a_project_for_a_sensor_needs_no_recordings(sensor):
    project = project_from_tables(tomllib.loads(starter_project(sensor_name=sensor).text))
    assert project.description.hardware["mega2560"]["source"]["sensor"] == sensor


@pytest.mark.parametrize(
    ("sensor", "headings", "values", "names"),
    [
        ("mpu6050", ACCELERATION, in_g, FOLDERS),
        ("lps22hb", ("P",), lambda name: 101_325 + 100 * in_g(name)[:, :1], FOLDERS[2:]),
    ],
    ids=["classes", "anomalies"],
)
def test_the_librarys_example_reads_the_sensor(sensor, headings, values, names, tmp_path):
    data = logs(tmp_path / "logs", headings, values, names)
    project, dataset = auto_project(data, 0.4, settings={"validation.folds": 2}, sensor=sensor)
    model, recording = train(project, dataset, time_budget_s=0).description, dataset.recordings[0]
    files = generate_library(model, "moves") | {"sketch.ino": pipeline_sketch(model, "moves")}
    image = build_sketch(files, "uno", tmp_path / "sketch")
    (tmp_path / "run.bin").write_bytes(
        capture := simulate_image(image, "uno", model, recording.recording).capture
    )
    result = validate_capture(model, capture)
    assert result.failures == [] and result.agreeing >= 4
    [traced] = read_recording(tmp_path / "run.bin", model)
    assert traced.counts[:90].tolist() == recording.recording.counts[:90].tolist()
