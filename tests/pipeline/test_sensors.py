"""Sensor descriptions: what a project file may say, and the transfers that follow from it."""

import re
import tomllib
from pathlib import Path

import pytest

from octavo.codegen.board.configure import board_settings
from octavo.common.errors import OctavoError
from octavo.pipeline.channels import Channel, Line
from octavo.pipeline.description import Description
from octavo.pipeline.sensors import check_sources, sensor_of
from octavo.pipeline.sensors.readout import plan_readout
from octavo.trainer.project import project_from_tables

ROOT = Path(__file__).parents[2]
FIELD = {"names": ["level"], "width": 16, "order": "big", "signed": True}
OWN = {"address": 0x28, "reads": [{"length": 2}], "fields": [FIELD]}


def channel(name, unit="g", gain=1 / 256, **more):
    return Channel(name=name, unit=unit, gain=gain, min_count=-32767, max_count=32767, **more)


def model(source, channels, rate_hz=50, **more):
    hardware = {"uno": {"source": source}}
    return Description(system="s", rate_hz=rate_hz, channels=channels, hardware=hardware, **more)


def readout(source, channels, rate_hz=50):
    return plan_readout(sensor_of(source), model(source, channels, rate_hz))


def written(plan):
    return dict(transfer.sent for transfer in plan.setup if not transfer.length)


def motion(counts_per_g=4096, counts_per_dps=32.8):
    return [channel(f"a{axis}", "g", 1 / counts_per_g) for axis in "xyz"] + [
        channel(f"g{axis}", "deg/s", 1 / counts_per_dps) for axis in "xyz"
    ]


@pytest.mark.parametrize(
    ("counts_per_g", "counts_per_dps", "rate_hz", "config", "code"),
    [
        (16384, 131, 19.9, 6, 0),
        (8192, 65.5, 20, 5, 1),
        (4096, 32.8, 50, 4, 2),
        (2048, 16.4, 200, 2, 3),
    ],
)
def test_the_mpu6050s_ranges_and_filter_follow_the_channels(
    counts_per_g, counts_per_dps, rate_hz, config, code
):
    plan = readout("mpu6050", motion(counts_per_g, counts_per_dps), rate_hz)
    assert written(plan) == {0x6B: 1, 0x1A: config, 0x1D: config, 0x1B: code << 3, 0x1C: code << 3}
    assert [(each.shift, each.offset) for each in plan.fields] == [(0, 0)] * 6


@pytest.mark.parametrize(
    ("in_g", "in_degrees", "first_bytes"),
    [
        ("ay ax az", "gz gy gx", [2, 0, 4, 12, 10, 8]),
        ("", "gx gy gz", [8, 10, 12]),
        ("az ay ax", "roll pitch yaw", [4, 2, 0, 8, 10, 12]),
        ("z_acc", "gyro_y", [4, 10]),
        ("forward left up", "roll pitch yaw", [0, 2, 4, 8, 10, 12]),
        ("gx gy gz", "wx wy wz", [0, 2, 4, 8, 10, 12]),
    ],
)
def test_names_decide_the_mpu6050s_axes_and_then_order_does(in_g, in_degrees, first_bytes):
    channels = [channel(name, "g", 1 / 4096) for name in in_g.split()]
    channels += [channel(name, "deg/s", 1 / 32.8) for name in in_degrees.split()]
    assert [each.byte for each in readout("mpu6050", channels).fields] == first_bytes


def test_a_list_of_fields_overrules_the_names():
    source = {"sensor": "mpu6050", "channels": ["ay", "ax"]}
    assert [each.byte for each in readout(source, motion()[:2]).fields] == [2, 0]


@pytest.mark.parametrize(
    ("source", "names", "positions"),
    [
        ("adxl345", ["AZ", "ax"], [4, 0]),
        ("adxl345", ["left", "up", "forward"], [0, 2, 4]),
        ({"sensor": "adxl345", "channels": ["ay"]}, ["ax"], [2]),
    ],
)
def test_channels_take_fields_by_name_or_order_or_as_listed(source, names, positions):
    assert [each.byte for each in readout(source, [*map(channel, names)]).fields] == positions


def test_a_rounded_gain_does_not_move_a_pressure_far_from_zero():
    # 1 / 1024 hPa, written to three figures, with 1000 hPa at count 0.
    gain = 0.000977
    [field] = readout("lps22hb", [channel("pressure", "hPa", gain, zero=-1000 / gain)]).fields
    assert (field.shift, field.offset) == (2, 1000 * 1024)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("mpu6500", "no source 'mpu6500'; choose adc, serial, adxl345, lps22hb, mpu6050"),
        ("../sensors/adxl345", "no source"),
        (5, "no source 5"),
        ([], "no source"),
        ({"sensor": "adxl345", "adress": 0x1D}, "adress: no such key"),
        ({"sensor": "adxl345", "address": 0xA6}, "must have 7 bits"),
        ("adxl345", "`channels`, with a different one for each of level"),
        ({"sensor": "adxl345", "channels": ["q"]}, "has the fields ax, ay, az"),
        ({"sensor": "adxl345", "channels": ["ax"]}, 'the nearest is unit = "g", gain = 0.0078125'),
        ({"sensor": "lps22hb", "channels": ["pressure"]}, "the unit must be 'hPa' or"),
        (OWN | {"max_rate_hz": 10}, "up to 10 Hz, not 50 Hz"),
        (OWN | {"reads": [{"length": 64}], "bus_hz": 40_000}, "bus_hz of 40000 reads"),
        (OWN | {"reads": [{"length": 1}]}, "needs 2 bytes to be read"),
        (OWN | {"setup": [[1, 2]]}, "needs a check"),
        (OWN | {"setup": [[1, 256]], "check": False}, "setup.0.1"),
        (OWN | {"setup": [[1, 2]] * 60, "check": False}, "the limit is 255"),
        (OWN | {"fields": [FIELD | {"shift": 16}]}, "shift must be from 0 to 15"),
        (OWN | {"fields": [FIELD | {"offset": 70_000}]}, "never gives a count"),
        (
            OWN | {"fields": [FIELD | {"unit": "g", "counts_per_unit": 100, "offset": 500}]},
            "needs zero = -500",
        ),
    ],
)
def test_a_source_that_cannot_work_is_refused_with_its_cause(source, cause):
    with pytest.raises(OctavoError, match=r"hardware\.uno\.source: ") as refusal:
        check_sources(model(source, [channel("level", gain=0.01)]))
    assert cause in str(refusal.value)


def test_a_sensor_gives_no_lines():
    check_sources(model(OWN, [channel("level")]))
    with pytest.raises(OctavoError, match="no digital lines"):
        check_sources(model(OWN, [channel("level")], lines=[Line(name="pump")]))


EXAMPLES = re.findall(r"(?s)```toml\n(.*?)```", (ROOT / "docs" / "sensors.md").read_text("utf-8"))
TASK = """
[[tasks]]
name = "state"
trigger = {{ kind = "window", length_s = 1, hop_s = 1 }}
features = [{{ name = "mean", value = {{ kind = "mean", signal = "{}" }} }}]
"""


def project_text(example):
    first = tomllib.loads(example)["channels"][0]
    return 'system = "rig"\n' + example + TASK.format(first.get("each", [first["name"]])[0])


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_the_manuals_examples_are_accepted(example):
    description = project_from_tables(tomllib.loads(project_text(example))).description
    [board] = description.hardware
    assert board_settings(description.replace(tasks=()), board).source.kind == "i2c"


def test_train_refuses_an_unknown_source_before_it_reads_any_data(octavo, tmp_path):
    project = tmp_path / "project.toml"
    project.write_text(project_text(EXAMPLES[0].replace("adxl345", "adxl354")))
    refusal = octavo("train", project, tmp_path, "-o", tmp_path / "model.json", status=2)
    assert "hardware.uno.source: there is no source 'adxl354'" in " ".join(refusal.stderr.split())
