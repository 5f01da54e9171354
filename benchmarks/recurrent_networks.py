"""The exported LSTM and GRU networks: their error against ONNX Runtime, and their cost on chips.

python benchmarks/recurrent_networks.py DATA

Each is compiled with its training rows as examples, and scored on held-out rows.
"""

import re
import sys
import warnings
from pathlib import Path

import numpy as np
from scipy.special import softmax

from octavo.cli.display import print_table
from octavo.codegen import compile_model
from octavo.codegen.model.compiler import CompiledModel
from octavo.host.measure import measure
from octavo.targets.program import DoesNotFit

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))
from support.exported import EXPORTED, rows_for
from support.onnx_graphs import runtime_outputs

NAMES = (
    "torch_wrist_lstm",
    "torch_wrist_gru",
    "torch_wrist_stacked_lstm",
    "torch_wrist_conv_gru",
    "keras_tensorflow_wrist_lstm",
    "keras_tensorflow_wrist_gru",
    "keras_tensorflow_wrist_stacked_gru",
    "keras_tensorflow_wrist_bidirectional_lstm",
)
BOARDS = "mega2560", "uno", "pic18f4550"


def cost(compiled: CompiledModel, rows: np.ndarray, board: str) -> str:
    try:
        run = measure(compiled.files, "model_predict", compiled.as_inputs(rows), board)
    except DoesNotFit:
        return "does not fit"
    assert (run.returned == compiled.run(rows)).all()
    return f"{run.times.max() / 1e6:.1f}M, {run.flash:,}, {run.ram + run.stack:,}"


def main(data: Path) -> None:
    errors, costs = [], []
    for name in NAMES:
        path = EXPORTED / f"{name}.onnx"
        examples, rows = (rows_for(name, data, train)[0] for train in (True, False))
        with warnings.catch_warnings(action="ignore"):
            compiled = compile_model(path, examples)
        expected = runtime_outputs(path, rows)
        expected = expected if name.startswith("keras") else softmax(expected, axis=1)
        error = np.abs(compiled.predict_proba(rows) - expected).max(axis=1)
        same = (compiled.predict(rows) == expected.argmax(axis=1)).sum()
        stated = re.findall(r"more[\s*]+than[\s*]+(\S+)\.\s", compiled.files["model.h"])[0]
        figures = (f"{each:.4f}" for each in np.quantile(error, [0.99, 1]))
        errors.append((name, stated, *figures, f"{same} of {len(rows)}"))
        costs.append((name, *(cost(compiled, rows[:1], board) for board in BOARDS)))
    header = "", "stated", "99% of rows", "worst", "same class"
    print_table(header, errors, "Error in a probability, against ONNX Runtime")
    print_table(("", *BOARDS), costs, "Cycles, bytes of flash, and bytes of RAM beside the row")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
