"""`replay` on what was read: the export with no model, the board's faults, and running out."""

import errno
import resource
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pytest

from octavo.host.replay.run import SpooledReplay, replay
from octavo.pipeline.capture.encoder import Encoder
from octavo.pipeline.capture.frames import Layout, Trouble
from octavo.pipeline.channels import MISSING
from octavo.recordings import describe_recording, formats, read_source
from support import bench
from support.reading import put, rig_text


def test_the_export_holds_what_was_read(octavo, tmp_path):
    rows = ["0.0,0.0,a", "0.01,0.5,a", "0.02,2500.25,'=b", "0.023,,a", "7.5,-4.160221099853516,a"]
    path = put(tmp_path, "time_s,v,label\ns,mV,\n" + "\n".join(rows) + "\n")
    octavo("replay", path, "-o", tmp_path / "out")
    assert (tmp_path / "out/samples.csv").read_text().splitlines() == ["time_s,v (mV),label", *rows]


def test_the_export_in_blocks_drops_just_the_repeated_rows(octavo, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "BLOCK_CHARACTERS", 500)
    rows = [f"{at / 4},{at % 7 / 2},c{at % 3}" for at in range(400)]
    path = put(tmp_path, "\n".join(["time_s,v,label", *rows[:250], *rows[150:], rows[-1], ""]))
    octavo("replay", path, "-o", tmp_path / "out")
    assert (tmp_path / "out/samples.csv").read_text().splitlines()[1:] == rows


def test_rows_with_no_times_are_given_none(octavo, tmp_path):
    octavo("replay", put(tmp_path, "1,2.5\n3,4\n"), "-o", tmp_path / "out")
    assert (tmp_path / "out/samples.csv").read_text() == "column1,column2\n1.0,2.5\n3.0,4.0\n"


def test_spooled_decisions_are_the_decisions():
    description, recording = bench.shake_detector(), bench.shakes(1400)
    expected = replay(description, [recording])
    assert list(SpooledReplay(description, [recording])) == expected != []


def test_running_out_of_memory_names_the_file(octavo, tmp_path, monkeypatch):
    monkeypatch.setattr(formats, "read_numbers", lambda *_: np.empty(1 << 58))
    path = put(tmp_path, rig_text())
    (line,) = octavo("replay", path, "-o", tmp_path / "out", status=2).stderr.splitlines()
    assert line.startswith(f"octavo: out of memory on {path};")


def test_a_full_disk_names_a_file_that_no_option_named(octavo, tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "No space")))
    said = octavo("init", tmp_path, status=2).stderr
    assert said == f"octavo: cannot write {tmp_path / 'project.toml'}: No space\n"


@pytest.mark.parametrize("output", ["out", "standard output"])
def test_running_out_of_disk_names_the_output(tmp_path, output):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))

    put(tmp_path, rig_text())
    arguments = ["replay", "run.csv", "-o", "out"] if output == "out" else ["--version"]
    command = [sys.executable, "-B", "-c", "from octavo.cli.main import main; main()", *arguments]
    with (tmp_path / "printed").open("w") as printed:
        done = subprocess.run(
            command, cwd=tmp_path, stdout=printed, stderr=subprocess.PIPE, preexec_fn=limit
        )
    (line,) = done.stderr.decode().splitlines()
    assert (done.returncode, line.startswith(f"octavo: cannot write {output}")) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_boards_own_faults_are_shown(octavo, tmp_path):
    description, pressures = bench.leak_detector(), bench.pressures(1)
    encoder = Encoder(Layout.of(description.replace(tasks=())))
    stream = encoder.hello() + encoder.samples(pressures.counts, pressures.lines)
    stream += encoder.status(Trouble.SENSOR_STUCK, 1) + encoder.samples(
        pressures.counts, pressures.lines
    )
    description.save(tmp_path / "model.json")
    command = "replay", tmp_path / "model.json", put(tmp_path, stream, "run.bin")
    assert "sensor stuck" in octavo(*command).stdout
    assert octavo(*command, "--json").json["board_faults"] == [
        {"time_s": 1, "end_s": None, "channel": "fixed", "fault": "sensor stuck"}
    ]


def test_the_wait_for_a_first_label_is_explained(octavo, tmp_path):
    description, pressures = bench.leak_detector(), bench.pressures(1)
    encoder = Encoder(Layout.of(description))
    stream = encoder.hello() + encoder.status(Trouble.NOT_JUDGED)
    capture = put(tmp_path, stream + encoder.samples(pressures.counts, pressures.lines), "run.bin")
    description.save(model := tmp_path / "model.json")
    assert "until its next label" in octavo("replay", model, capture).stdout
    assert "until its next label" in octavo("validate", model, capture, status=1).stdout


@pytest.mark.parametrize(
    ("text", "exported"),
    [
        ("millis,P,S\n-,-,-\n0,1,2\n10,3,4\n", "time_s,P,S\n0.0,1.0,2.0\n0.01,3.0,4.0\n"),
        ("time_s,P\n0,1\n1,1e308\n2,3\n", "time_s,P\n0.0,1.0\n1.0,\n2.0,3.0\n"),
        (
            "10:00:00 -> 0, -1\n10:00:01 -> 0, 100\n10:00:label -,> 14, 9",
            "time_s,column1,column2\n0.0,0.0,-1.0\n1.0,0.0,100.0\n",
        ),
    ],
    ids=[
        "headings that could be units",
        "a number too large to compute with",
        "a garbled last line with more cells than any other",
    ],
)
def test_an_odd_table_is_exported(octavo, tmp_path, text, exported):
    octavo("replay", put(tmp_path, text), "-o", tmp_path / "out")
    assert (tmp_path / "out/samples.csv").read_text("utf-8") == exported


def test_a_column_whose_only_number_is_in_a_skipped_row_is_blank(tmp_path):
    rows = [f"{time},{time}," for time in range(20)]
    path = put(tmp_path, "\n".join(["time_s,a,b", *rows[:9], ",1,2", *rows[9:], ""]))
    [run] = read_source(path, describe_recording(path)).segments
    assert run.counts.T.tolist() == [list(range(20)), [MISSING] * 20]


def test_a_column_too_small_to_scale_is_read_as_zeros(tmp_path):
    path = put(tmp_path, "time_s,a\n0,1e-323\n1,1e-323\n")
    [run] = read_source(path, describe_recording(path)).segments
    assert run.counts.tolist() == [[0], [0]]
