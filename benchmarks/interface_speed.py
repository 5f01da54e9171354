"""CPU time and peak memory of each command and Python call, on a small input and a large one.

python benchmarks/interface_speed.py [--folder DIR] [WORD ...]

It prints the rows of docs/speed.md. With words, it runs only those that hold one of them; a
command then needs the files that the rows above it left in DIR. All data is simulated. Needs Linux.
"""

import argparse
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
import tempfile
import urllib.request
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

TESTS = Path(__file__).resolve().parents[1] / "tests"
OCTAVO = [sys.executable, "-c", "from octavo.cli.main import main; main()"]
MAX_TIMES_PANDAS = 5

Cost = tuple[float, float]  # CPU seconds and peak megabytes


@dataclass(frozen=True)
class Size:
    name: str
    recordings: int  # of Endoworm, a minute each
    fans: int  # recordings like the tutorial's
    capture_minutes: int
    played_minutes: int
    band_hours: int
    rows: int
    scale: int  # of a model's trees or weights


SMALL = Size("small", 12, 6, 1, 1, 1, 200, 1)
LARGE = Size("large", 200, 120, 600, 10, 24, 20_000, 20)

# Those that take no input are run once.
FIXED_COMMANDS = [
    "--help",
    "train --help",
    "doctor",
    "init blank",
    "generate model.json -o library",
    "generate model.json -o measured --board uno",
    "build model.json --board mega2560 -o mega",
    "build model.json --board pic18f4550 -o pic",
    "build project.toml --sniffer --board uno -o sniffer",
]
TRAINING_COMMANDS = [
    "synth endoworm -o data --recordings {recordings}",
    "train endoworm data --jobs 1",
    "evaluate model.json data",
    "init --from fan",
    "train project.toml fan -o project.json --jobs 1",
    "train auto fan -o auto.json --jobs 1",
]
CAPTURE_COMMANDS = [
    "simulate ../small/mega played.csv -o mega.bin",
    "simulate ../small/pic played.csv -o pic.bin",
    "simulate ../small/sniffer/firmware.elf counts.csv --board uno -o own.bin",
    "replay model.json run.bin",
    "replay model.json played.csv -o tables --plot plot.png",
    "validate model.json run.bin",
    "view run.bin --model model.json",
    "synth smartband -o band --recordings 1 --hours {band_hours}",
    "diary band.json band/person01_1.csv --start 2025-03-01T07:00 --timezone UTC",
]


def run_command(folder: Path, command: str) -> Cost:
    """The whole command, which must pass, with the programs that it starts."""
    with tempfile.TemporaryFile("w+") as messages:
        process = subprocess.Popen(
            [*OCTAVO, *command.split()], cwd=folder, stdout=subprocess.PIPE, stderr=messages
        )
        assert process.stdout
        if command.startswith("view"):
            address = process.stdout.readline().decode().strip()
            urllib.request.urlopen(f"{address}samples?end=1e9").read()
            decisions, more = 0, True
            while more:
                state = json.load(urllib.request.urlopen(f"{address}state?decisions={decisions}"))
                decisions, more = decisions + len(state["decisions"]), state["more"]
            process.terminate()
        process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            messages.seek(0)
            sys.exit(f"{command} failed:\n{messages.read()}")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6


def timed(call: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[Any, Cost]:
    """The call's result, its CPU time with its children's, and how far it raised the memory."""

    def megabytes(key: str) -> float:
        return int(re.findall(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) / 976.6

    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, began = megabytes("VmRSS"), sum(os.times()[:4])
    result = call(*arguments, **options)
    return result, (sum(os.times()[:4]) - began, max(megabytes("VmHWM") - before, 0))


def apart(function: Callable[..., Any], *arguments: Any) -> Any:
    """In a fork, as a process's peak memory starts from its parent's, and freed memory lingers."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as helper:
        return helper.submit(function, *arguments).result()


def write_fans(folder: Path, size: Size) -> None:
    import numpy as np

    def write(path: Path, samples: int, noise: float) -> None:
        steps = np.arange(samples)
        sway = random.uniform(60, 120) * np.sin(steps / 4)
        counts = 512 + sway + random.uniform(-noise, noise, samples)
        table = np.c_[steps / 100, counts]
        np.savetxt(path, table, "%.2f,%d", header="time_s,sensor", comments="")

    random = np.random.default_rng(0)
    for number in range(size.fans):
        label, noise = [("sound", 10), ("worn", 60)][number % 2]
        (folder / "fan" / label).mkdir(parents=True, exist_ok=True)
        write(folder / "fan" / label / f"run{number}.csv", 2000, noise)
    shutil.copy(TESTS / "stored" / "v1" / "smartband" / "model.json", folder / "band.json")
    write(folder / "counts.csv", size.played_minutes * 6000, 10)


def write_captures(folder: Path, size: Size) -> None:
    """The recordings end to end, framed as a board frames them, with the reference's decisions."""
    import numpy as np

    from octavo.host.replay.run import replay
    from octavo.pipeline.capture.encoder import encode_capture
    from octavo.pipeline.capture.frames import DecisionFrame, Layout
    from octavo.pipeline.description import load_description
    from octavo.pipeline.outcome import Fault
    from octavo.pipeline.recording import joined
    from octavo.recordings import format_recording, read_data

    description = load_description(folder / "model.json")
    dataset = read_data(folder.parent / SMALL.name / "data", description)
    data = joined([each.recording for each in dataset.recordings])
    rate_hz, layout = description.rate_hz, replace(Layout.of(description), packed=True)

    def lasting(minutes: int) -> Any:
        assert data.lines is not None
        rows = np.arange(round(minutes * 60 * rate_hz)) % len(data)
        return replace(data, counts=data.counts[rows], lines=data.lines[rows])

    captures = {"run": size.capture_minutes}
    tables = {"played": size.played_minutes}
    if size == LARGE:
        captures["hour"] = tables["hour"] = 60
    for name, minutes in tables.items():
        (folder / f"{name}.csv").write_text(format_recording(description, lasting(minutes)))
    for name, minutes in captures.items():
        recording = lasting(minutes)
        decisions = [
            DecisionFrame(
                round(each.decided_s * rate_hz),
                each.lane,
                Fault[each.fault.upper().replace(" ", "_")]
                if each.fault
                else layout.lanes[each.lane].labels.index(each.label),
                round((each.decided_s - each.time_s) * rate_hz),
                tuple(each.values.values()),
            )
            for each in replay(description, [recording])
        ]
        capture = encode_capture(layout, recording.counts, recording.lines, decisions)
        (folder / f"{name}.bin").write_bytes(capture)


def time_pandas(path: Path) -> float:
    import pandas

    return min(timed(pandas.read_csv, path)[1][0] for _ in range(3))


def pipeline_calls(folder: Path, size: Size) -> dict[str, Cost]:
    import numpy as np

    from octavo.codegen import compile_model
    from octavo.codegen.stream import generate_library
    from octavo.codegen.stream.native import run_library
    from octavo.host.measure import measure
    from octavo.host.validation import validate_capture
    from octavo.pipeline.capture import read_capture
    from octavo.pipeline.description import load_description
    from octavo.recordings import read_data, read_recording
    from octavo.systems import find_project
    from octavo.trainer.training import train

    def call(function: Callable[..., Any], *arguments: Any) -> Any:
        result, costs[function.__name__] = timed(function, *arguments)
        return result

    costs: dict[str, Cost] = {}
    description = call(load_description, folder / "model.json")
    call(validate_capture, description, folder / "run.bin")
    call(read_capture, folder / "run.bin")
    recording = call(read_recording, folder / "played.csv", description)[0]
    call(generate_library, description, "leak")
    model = description.tasks[-1].trained_model
    rows = np.random.default_rng(0).normal(size=(size.rows, model.n_features))
    call(measure, compile_model(model).files, "model_predict", rows)
    project = find_project(str(folder / "project.toml"))
    call(train, project, call(read_data, folder / "fan", project.description))
    with tempfile.TemporaryDirectory() as cache:
        os.environ["OCTAVO_CACHE"] = cache
        call(run_library, description, recording)
    return costs


def models(scale: int) -> dict[str, Any]:
    """Estimators to fit, and ONNX graphs, for rows of 16 inputs in three classes."""
    import numpy as np
    from lightgbm import LGBMClassifier
    from sklearn import ensemble
    from sklearn.calibration import CalibratedClassifierCV
    from sklearn.discriminant_analysis import QuadraticDiscriminantAnalysis
    from sklearn.linear_model import LogisticRegression
    from sklearn.neighbors import KNeighborsClassifier
    from sklearn.neural_network import MLPClassifier
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import PolynomialFeatures, StandardScaler
    from sklearn.svm import SVC
    from sklearn.tree import DecisionTreeClassifier
    from xgboost import XGBClassifier

    sys.path.append(str(TESTS))
    from support.onnx_graphs import Graph

    def weights(*shape: int) -> Any:
        return random.normal(size=shape) / np.sqrt(np.prod(shape[1:]))

    random, width = np.random.default_rng(0), round(8 * scale**0.5)
    forest = ensemble.RandomForestClassifier(10 * scale, max_depth=5, random_state=0)
    boosting = {"n_estimators": 5 * scale, "max_depth": 4, "n_jobs": 1}
    convolution = Graph([1, 1, 16]).then("Conv", weights(width, 1, 3)).then("Relu")
    convolution.then("Conv", weights(width, width, 3)).then("Relu").then("GlobalAveragePool")
    gates = [weights(4 * width, inputs)[None] for inputs in (2, width)]
    lstm = Graph([1, 8, 2]).then("Transpose", perm=[1, 0, 2])
    lstm.then("LSTM", *gates, hidden_size=width).nodes[-1].output.insert(0, "")  # the last step
    lstm.then("Squeeze", [0])
    return {
        "Tree": DecisionTreeClassifier(max_leaf_nodes=20 * scale, random_state=0),
        "Forest": forest,
        "XGBoost": XGBClassifier(**boosting),
        "LightGBM": LGBMClassifier(**boosting, verbose=-1),
        "Isolation forest": ensemble.IsolationForest(n_estimators=5 * scale, random_state=0),
        "Logistic": LogisticRegression(),
        "Polynomial pipeline": make_pipeline(
            StandardScaler(), PolynomialFeatures(), LogisticRegression()
        ),
        "QDA": QuadraticDiscriminantAnalysis(),
        "RBF SVC": SVC(),
        "KNN": KNeighborsClassifier(),
        "MLP": MLPClassifier((width, width), max_iter=20, random_state=0),
        "Voting": ensemble.VotingClassifier(
            [("forest", forest), ("linear", LogisticRegression())], voting="soft"
        ),
        "Calibrated": CalibratedClassifierCV(LogisticRegression(), method="isotonic", cv=3),
        "ONNX convolution": convolution.then("Flatten")
        .then("MatMul", weights(3, width).T)
        .then("Softmax")
        .model(),
        "ONNX LSTM": lstm.then("MatMul", weights(3, width).T).then("Softmax").model(),
    }


def model_calls(estimator: Any, size: Size) -> list[Cost]:
    from sklearn.datasets import make_classification

    from octavo.codegen import compile_model

    X, y = make_classification(
        size.rows, 16, n_informative=8, n_redundant=0, n_classes=3, random_state=0
    )
    X = X.astype("float32")
    if hasattr(estimator, "fit"):
        # Few enough that a kernel machine's vectors fit the largest chip.
        with warnings.catch_warnings(action="ignore"):
            estimator.fit(X[:1000], y[:1000])
    compiled, compiling = timed(compile_model, estimator, X)
    with tempfile.TemporaryDirectory() as folder:
        os.environ["OCTAVO_CACHE"] = folder  # or a second run would find the C already built
        calls = (compiled.predict, X), (compiled.agreement, X), (compiled.save, f"{folder}/c")
        return [compiling, *(timed(*call)[1] for call in calls)]


def print_row(name: str, costs: list[Cost]) -> None:
    cells = (f"{seconds:.{1 + (seconds < 1)}f} s, {peak:.0f} MB" for seconds, peak in costs)
    print(f"| {' | '.join([name, *cells])} |", flush=True)


def print_rows(root: Path, words: list[str]) -> None:
    def chosen(names: Any) -> Iterator[str]:
        return (name for name in names if not words or any(word in name for word in words))

    def commands(lines: list[str], *sizes: Size) -> None:
        for line in chosen(lines):
            costs = [run_command(root / size.name, line.format(**vars(size))) for size in sizes]
            print_row(
                f"`{line.replace('../small/', '').format(recordings='N', band_hours='N')}`", costs
            )

    def prepare(write: Callable[[Path, Size], None], product: str) -> None:
        for size in sizes:
            if not (root / size.name / product).exists():
                apart(write, root / size.name, size)

    sizes = SMALL, LARGE
    prepare(write_fans, "counts.csv")
    commands(TRAINING_COMMANDS, *sizes)
    commands(FIXED_COMMANDS, SMALL)
    if (root / LARGE.name / "model.json").exists():
        prepare(write_captures, "run.bin")
    commands(CAPTURE_COMMANDS, *sizes)
    for _ in chosen(["pandas"]):
        large = root / LARGE.name
        ours = min(run_command(large, "validate model.json hour.bin")[0] for _ in range(3))
        theirs = apart(time_pandas, large / "hour.csv")
        print(f"An hour: validate {ours:.2f} s, pandas.read_csv {theirs:.2f} s")
        print(f"{ours / theirs:.1f} times pandas (target: at most {MAX_TIMES_PANDAS})")

    # From here on this process is large, so no command may follow.
    from octavo.codegen import compile_model

    estimators = {size: models(size.scale) for size in sizes}
    compile_model(estimators[SMALL]["ONNX convolution"])  # so that no row pays for the imports
    for name in chosen(estimators[SMALL]):
        costs = [apart(model_calls, estimators[size][name], size) for size in sizes]
        *pairs, (_, saving) = zip(*costs, strict=True)
        print_row(name, [*(cost for pair in pairs for cost in pair), saving])
    for _ in chosen(["calls"]):
        small, large = (apart(pipeline_calls, root / size.name, size) for size in sizes)
        for name in small:
            print_row(f"`{name}`", [small[name], large[name]])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", metavar="WORD")
    parser.add_argument("--folder", type=Path, help="keep the inputs and results here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        print_rows(options.folder or Path(scratch), options.words)
