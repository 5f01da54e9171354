"""Cycles and memory of networks that PyTorch and Keras exported, on a simulated chip.

python benchmarks/network_speed.py DATA [--rows 40] [--board uno] [--peer emx-onnx-cgen] [NET ...]

DATA holds wrist_shoulder_exercises and ucr_series. Each net is compiled with its training rows,
and timed on held-out rows. One more row is forced straight into the soft-float pass. A few of the
rows also time its probabilities, and the same net compiled without examples.

The peer keeps its weights and whole tensors in RAM, which the ATmega2560 lacks. So each of its
nodes runs in a program of its own, on what the last one gave, and their cycles are added up.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np

from octavo.cli.display import print_table
from octavo.codegen import CompiledModel, compile_model
from octavo.host.measure import Measurement, measure, run_program
from octavo.models.importers.onnx import import_onnx
from octavo.models.model import Model

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))
from support.differential import spread
from support.exported import EXPORTED, rows_for

NETS = [
    "torch_wrist_conv",
    "keras_torch_wrist_conv",
    "torchscript_cricket_conv",
    "torch_wrist_residual",
    "torch_wrist_depthwise",
    "torch_ecg_dilated",
    "torch_ecg_regressor",
]
PEER_ROWS, PROBABILITY_ROWS, GUESSED_ROWS = 4, 10, 50
NODE = """#include "simulator.h"
#define idx_t int16_t
#include "peer.h"
{arrays}
int main(void) {{
    while (sim_has_input()) {{
        {reads}
        sim_start();
        {call}
        sim_stop();
        sim_write({output}, sizeof {output});
    }}
    sim_exit();
    return 0;
}}
"""


def peer_source(command: str, path: Path) -> str:
    import onnx

    proto = onnx.load(path)
    batch = proto.graph.input[0].type.tensor_type.shape.dim[0].dim_param
    with tempfile.TemporaryDirectory() as folder:
        path, output = Path(folder, "peer.onnx"), Path(folder, "peer.c")
        onnx.save(proto, path)  # with its weights inside
        options = ["--large-temp-threshold", "0", *["--input-dim", f"{batch}=1"] * bool(batch)]
        subprocess.run(
            [command, "compile", path, output, *options], check=True, capture_output=True
        )
        return output.read_text()


def run_peer(source: str, rows: np.ndarray, board: str) -> tuple[np.ndarray, np.ndarray]:
    """Its outputs and cycles for each row."""
    nodes, _, entry = source.rpartition("\nvoid ")
    shapes = dict(re.findall(r"float (\w+)(\[[^,;)]*\])", entry.replace("restrict ", "")))
    tensors, cycles = {next(iter(shapes)): rows.astype("<f4")}, np.zeros(len(rows))
    for call, arguments in re.findall(r"(node\w+\((.*)\);)", entry):
        *inputs, output = dict.fromkeys(name for name in arguments.split(", ") if name in shapes)
        main = NODE.format(
            arrays="".join(f"float {name}{shapes[name]};\n" for name in (*inputs, output)),
            reads="".join(f"sim_read({name}, sizeof {name});" for name in inputs),
            call=call,
            output=output,
        )
        given = np.hstack([tensors[name] for name in inputs]).tobytes() if inputs else b""
        run = run_program({"main.c": main, "peer.h": nodes}, given, board, strict=False)
        tensors[output] = np.frombuffer(run.output, "<f4").reshape(len(rows), -1)
        cycles += run.times
    return tensors[output], cycles


def timed(compiled: CompiledModel, rows: np.ndarray, board: str) -> Measurement:
    """Also checks the chip's answers."""
    model = compiled.model
    run = measure(compiled.files, "model_predict", rows, board, outputs=model.n_values)
    assert_same(model, model.from_c(run.returned, run.values), rows)
    return run


def assert_same(model: Model, answers: np.ndarray, rows: np.ndarray) -> None:
    np.testing.assert_allclose(answers, model.predict(rows), rtol=1e-3, atol=1e-3)


def probability_cycles(compiled: CompiledModel, rows: np.ndarray, board: str) -> float:
    model = compiled.model
    run = measure(compiled.files, "model_probabilities", rows, board, outputs=model.n_classes)
    np.testing.assert_allclose(run.values, model.probabilities(rows), atol=1e-3)
    return float(run.times.mean())


def figures(name: str, options: argparse.Namespace) -> list[str]:
    path, board = EXPORTED / f"{name}.onnx", options.board
    examples, rows = (rows_for(name, options.data, train)[0] for train in (True, False))
    model = import_onnx(path).model
    compiled = compile_model(model, examples.reshape(len(examples), -1))
    rows = spread(rows.reshape(len(rows), -1), options.rows)
    run = timed(compiled, np.r_[rows, 1e6 * rows[:1]], board)
    guessed = timed(compile_model(model), spread(rows, GUESSED_ROWS), board).times
    cycles, count = run.times[:-1], model.form.n_products
    line = [name, f"{count:,}", f"{len(rows)}", f"{cycles.mean():,.0f}"]
    times = cycles.mean(), cycles.max(), run.times[-1], guessed.mean()
    line += [f"{each / count:,.1f}" for each in times]
    some = spread(rows, PROBABILITY_ROWS)
    line += [f"{probability_cycles(compiled, some, board) / count:.0f}" if model.classes else ""]
    line += [f"{np.mean(cycles < 1.5 * cycles.min()):.1%}"]
    line += [f"{run.flash:,}", f"{run.ram + run.stack:,}"]
    if options.peer:
        some = spread(rows, PEER_ROWS)
        outputs, theirs = run_peer(peer_source(options.peer, path), some, options.board)
        classes = outputs.argmax(axis=1) if outputs.shape[1] > 1 else outputs[:, 0] > 0.5
        assert_same(model, classes if model.classes else outputs[:, 0], some)
        line += [f"{theirs.mean() / count:,.0f}", f"{theirs.mean() / cycles.mean():.1f}"]
    return line


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("nets", nargs="*", default=NETS)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--board", default="mega2560")
    parser.add_argument("--peer", help="the emx-onnx-cgen command")
    options = parser.parse_intermixed_args()
    warnings.filterwarnings("ignore", "the network ends in")
    headings = ["Net", "Products", "Rows", "Mean cycles", "Mean a product", "Worst", "Soft-float"]
    headings += [
        "No examples",
        "Probabilities",
        "First pass",
        "Flash",
        "RAM",
        *["Peer a product", "Times faster"] * bool(options.peer),
    ]
    print_table(headings, [figures(name, options) for name in options.nets])


if __name__ == "__main__":
    main()
