"""From a model file to a C library in a folder."""

import re
import warnings
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from octavo.codegen import compile_model
from octavo.codegen.c.native import find_compiler
from octavo.codegen.c.text import MAX_NAME_LENGTH, SYSTEM_HEADERS
from octavo.codegen.model.compiler import CompiledModel
from octavo.codegen.packaging import Layout, model_sketch, package, pipeline_sketch
from octavo.common.output import write_folder
from octavo.host.build.model_files import example_shape, load_examples
from octavo.host.measure.library_costs import (
    AnswerCheck,
    LibraryCosts,
    check_pipeline,
    measure_model,
    pipeline_costs,
)
from octavo.host.simulate.session import StackOverflow
from octavo.models.forms.neighbours import Neighbours
from octavo.models.importers.made_up import made_up_rows
from octavo.models.importers.onnx import import_onnx, is_onnx
from octavo.pipeline.decisions.phases import Phases
from octavo.pipeline.description import Description
from octavo.pipeline.recording import Recording
from octavo.targets.program import DoesNotFit

# A recurrent net runs on every sample, so these show its cost, and more would take minutes.
MAX_RECURRENT_SAMPLES = 500


@dataclass(frozen=True)
class Request:
    folder: Path
    name: str
    layout: Layout = "flat"
    examples: Path | None = None
    board: str | None = None
    force: bool = False


@dataclass(frozen=True)
class Generated:
    name: str
    files: list[str]
    costs: LibraryCosts | None
    measured_on: str | None
    agreement: float | None = None  # with the estimator on those rows, where it may fall short
    check: AnswerCheck | None = None  # on the chip that was measured

    def plain(self) -> dict[str, Any]:
        return asdict(self) | {"costs": self.costs.plain() if self.costs else None}


def default_name(text: str) -> str:
    name = re.sub("[^A-Za-z0-9]+", "_", text).strip("_")[: MAX_NAME_LENGTH // 2]
    return name if name[:1].isalpha() and not SYSTEM_HEADERS.fullmatch(name) else f"model_{name}"


def generate_model(estimator: Any, request: Request, **options: Any) -> Generated:
    """`options` are `compile_model`'s."""
    path = request.examples
    if is_onnx(estimator):
        estimator = import_onnx(estimator, example_shape(path), options.pop("task", None))
    rows = load_examples(path, estimator) if path else None
    compiled = compile_model(estimator, rows, request.name, board=request.board, **options)
    source = "made-up rows" if rows is None else "the example rows"
    if rows is None:
        rows = made_up_rows(compiled.model, compiled.inputs == "int16")
    exact, costs, check = options.get("exact", True), None, None
    if request.board:
        promised = exact and not {"backend", "tolerance"} & options.keys()
        try:
            costs, check = measure_model(compiled, rows, request.board, promised)
        except DoesNotFit:
            if {"backend", "optimise"} & options.keys():
                raise
            smaller = generate_model(estimator, request, **options, optimise="size")
            warnings.warn(
                f"the fastest C does not fit the {request.board}, so this is optimised for size",
                stacklevel=2,
            )
            return smaller
    agreement = _agreement(compiled, rows, exact)
    sketch = model_sketch(compiled, np.nan_to_num(compiled.as_inputs(rows[:1])[0]))
    files = _write(compiled.files, sketch, request)
    measured = costs or agreement is not None
    return Generated(request.name, files, costs, source if measured else None, agreement, check)


def _agreement(compiled: CompiledModel, rows: np.ndarray, exact: bool) -> float | None:
    """With the estimator, wherever ties or inexact code can keep it below 100%."""
    if not exact:
        return compiled.agreement(rows)
    if compiled.import_agreement == 1 and not isinstance(compiled.model.form, Neighbours):
        return None
    # Writing C needs no C compiler, and exact C follows the import.
    return compiled.agreement(rows) if find_compiler() else compiled.import_agreement


def generate_pipeline(
    description: Description,
    request: Request,
    simulated_recording: Callable[[], Recording] | None,
    notify: Callable[[str], None],
) -> Generated:
    from octavo.codegen.stream import generate_library
    from octavo.codegen.stream.self_test import made_up_signal
    from octavo.recordings import read_recording

    files = generate_library(description, request.name)
    costs, check, source = None, None, None
    if request.board:
        if request.examples:
            runs = read_recording(request.examples, description, notify)
            recording, source = max(runs, key=lambda run: len(run.counts)), "the recording"
        elif simulated_recording:
            recording, source = simulated_recording(), "a simulated recording"
        else:
            recording, source = made_up_signal(description), "made-up pulses"
        if all(isinstance(task.decision, Phases) for task in description.tasks):
            recording = _first(MAX_RECURRENT_SAMPLES, recording)
        costs = pipeline_costs(files, request.name, recording, request.board)
        try:
            check = check_pipeline(description, files, request.name, recording, request.board)
        except (DoesNotFit, StackOverflow):
            notify(f"The answers were not checked: the trace does not fit the {request.board} too.")
    written = _write(files, pipeline_sketch(description, request.name), request)
    return Generated(request.name, written, costs, source, check=check)


def _first(samples: int, recording: Recording) -> Recording:
    lines = None if recording.lines is None else recording.lines[:samples]
    return Recording(recording.name, recording.counts[:samples], lines)


def _write(files: dict[str, str], sketch: str, request: Request) -> list[str]:
    files = package(files, request.name, sketch, request.layout)
    write_folder(request.folder, files, f"model {request.name}", request.force)
    return sorted(files)
