"""`octavo generate` on an ONNX file."""

import numpy as np
import pytest

from octavo.codegen import compile_model
from support.exported import EXPORTED

NET = EXPORTED / "torch_ecg_regressor.onnx"
ROWS = np.random.default_rng(0).normal(size=(20, 1, 96)).round(3)


@pytest.mark.parametrize("examples", ["rows.npy", "rows.csv"])
def test_it_gives_the_c_that_python_gives(octavo, tmp_path, examples):
    np.save(tmp_path / "rows.npy", ROWS)
    np.savetxt(tmp_path / "rows.csv", ROWS[:, 0], "%.3f", ",")
    out, options = tmp_path / "out", ("--task", "classifier", "--name", "beat")
    octavo("generate", NET, "-o", out, "--examples", tmp_path / examples, *options)
    written = {path.name: path.read_text() for path in out.glob("*.[ch]")}
    assert written == compile_model(NET, ROWS, "beat", task="classifier").files
    assert "BEAT_CLASSES 2" in written["beat.h"]
