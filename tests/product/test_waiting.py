"""Short commands start quickly, and long ones say how far they are."""

import subprocess
import sys

import pytest

from octavo.common import progress
from support import bench

LIST_IMPORTS = """
import atexit, sys
from octavo.cli.main import main
atexit.register(lambda: print(*sys.modules))
main()
"""
HEAVY = {"sklearn", "pandas", "scipy.optimize", "scipy.stats", "onnx", "lightgbm", "xgboost"}


@pytest.mark.parametrize(
    ("command", "unwanted"),
    [("--help", HEAVY | {"numpy"}), ("init", HEAVY), ("generate model.json -o library", HEAVY)],
)
def test_a_short_command_imports_no_heavy_library(tmp_path, command, unwanted):
    bench.leak_detector().save(tmp_path / "model.json")
    arguments = [sys.executable, "-c", LIST_IMPORTS, *command.split()]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = set(done.stdout.splitlines()[-1].split())
    assert "typer" in imported
    assert not imported & unwanted


def test_only_long_work_reports_its_progress(octavo, tmp_path, monkeypatch):
    model, capture = bench.leak_detector(), tmp_path / "run.bin"
    model.save(tmp_path / "model.json")
    capture.write_bytes(bench.capture_of(model, bench.pressures(20)))
    arguments = "validate", tmp_path / "model.json", capture, "--json"
    short = octavo(*arguments)
    monkeypatch.setattr(progress, "INTERVAL_S", 0)
    long = octavo(*arguments)
    assert f"Reading {capture}" in long.stderr
    assert "Reading" not in short.stderr
    assert long.json == short.json
