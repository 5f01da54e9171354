"""`compile_model`: a fitted model as a C library."""

import ctypes
import os
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from octavo.codegen.c.native import load_library
from octavo.codegen.c.text import check_name
from octavo.codegen.model.emitter import INPUT_TYPES, MIN_TOLERANCE, Emitted, InputKind, Job
from octavo.codegen.model.front import emit_with_front
from octavo.codegen.model.header import model_files
from octavo.common.arrays import is_sparse
from octavo.common.errors import OctavoError
from octavo.common.output import write_folder
from octavo.models.files import EXPORT_ADVICE, load_estimator
from octavo.models.importers import import_estimator
from octavo.models.importers.answers import answerable, ask, sample, take
from octavo.models.importers.check import check_import, require_absent_cells_are_zeros, same_answers
from octavo.models.importers.onnx import OnnxNetwork, Task, import_onnx, is_onnx
from octavo.models.importers.onnx.signature import as_numbers
from octavo.models.model import REFUSED, Model
from octavo.targets import target_named

MAX_TUNING_ROWS = 2000
ERRORS = {-1: "a NaN, an infinity or a category that the model refuses", -2: "a value out of range"}


@dataclass(frozen=True, repr=False)
class CompiledModel:
    """Generated C, by file name. The predicting methods build it and run it on this computer."""

    name: str
    model: Model
    inputs: InputKind
    files: dict[str, str]
    estimator: Any = None  # unless a Model was compiled
    # The share of the rows checked at compile time on which `model` agreed with the estimator.
    import_agreement: float = 1.0

    def __repr__(self) -> str:
        return f"<CompiledModel {self.name}: {', '.join(self.files)}>"

    def save(self, folder: str | Path, force: bool = False) -> None:
        write_folder(Path(folder), self.files, f"model {self.name}", force)

    def as_inputs(self, rows: Any) -> np.ndarray:
        """The rows in the type that the C takes."""
        return _as_inputs(self.model.as_rows(_flattened(self.estimator, rows)), self.inputs)

    def run(self, rows: Any) -> np.ndarray:
        """Class indices or error codes; from a regressor, values, with NaN for an error."""
        return self.model.from_c(*self._call("predict", rows, self.model.n_values))

    def predict(self, rows: Any) -> np.ndarray:
        """Labels or values, as the estimator's `predict` gives them."""
        self._require_zeros(rows)
        codes, values = self._call("predict", rows, self.model.n_values)
        _raise_errors(codes)
        return self.model.labelled(self.model.from_c(codes, values))

    def predict_proba(self, rows: Any) -> np.ndarray:
        if not self.model.has_probabilities:
            raise OctavoError("this model gives no probabilities in C")
        self._require_zeros(rows)
        codes, probabilities = self._call("probabilities", rows, self.model.n_classes)
        _raise_errors(codes)
        return probabilities

    def decision_function(self, rows: Any) -> np.ndarray:
        """A detector's score, which is negative for an outlier."""
        if self.model.detector is None:
            raise OctavoError("only an outlier detector gives its scores in C")
        codes, values = self._call("decision_function", rows, 1)
        _raise_errors(codes)
        return values[:, 0]

    def score_samples(self, rows: Any) -> np.ndarray:
        scores, detector = self.decision_function(rows), self.model.detector
        assert detector is not None
        return scores + detector.offset

    def agreement(self, rows: Any) -> float:
        """The share of rows on which the C gives the estimator's class, or its value within 0.1%.

        The estimator gets the rows as they are given. A row that both refuse counts as agreeing.
        """
        got = self.run(rows := _flattened(self.estimator, rows))
        if not len(got):
            raise OctavoError("agreement is measured on rows, so it needs some")
        if self.estimator is None:
            expected = self.model.predict(rows)
        else:
            expected = np.full(got.shape, REFUSED if self.model.classes else np.nan)
            if len(usable := answerable(self.model, rows)):
                expected[usable] = ask(self.estimator, self.model, take(rows, usable)).predictions
        return float(same_answers(self.model, got, expected).mean())

    def _require_zeros(self, rows: Any) -> None:
        if self.estimator is not None and is_sparse(rows):
            require_absent_cells_are_zeros(self.estimator, self.model, rows)

    @cached_property
    def _library(self) -> ctypes.CDLL:
        return load_library(self.files)

    def _call(self, suffix: str, rows: Any, outputs: int) -> tuple[np.ndarray, np.ndarray]:
        table = self.as_inputs(rows)
        values = np.zeros((len(table), outputs), np.float32)
        arrays = (table, values) if outputs else (table,)
        signature = ctypes.CFUNCTYPE(ctypes.c_int16, *[ctypes.c_void_p] * len(arrays))
        function = signature((f"{self.name}_{suffix}", self._library))
        addresses = [
            (array.ctypes.data + np.arange(len(array)) * array.strides[0]).tolist()
            for array in arrays
        ]
        return np.fromiter(map(function, *addresses), int, len(table)), values.astype(float)


def compile_model(
    estimator: Any,
    X: Any = None,
    name: str = "model",
    inputs: InputKind = "float32",
    exact: bool = True,
    tolerance: float = 1e-3,
    backend: str = "octavo",
    optimise: str = "speed",
    task: Task | None = None,
    soft_float: bool = True,
    board: str | None = None,
) -> CompiledModel:
    """Turns a fitted estimator, an ONNX model, a Model or a file into C that decides as it does.

    `X` holds example rows, as the estimator would be given them. They tune speed and settle
    readings that lie on a tree's threshold. The import is checked against the estimator on them,
    or else on rows made up from the model, and an OctavoError names the cause of any difference.

    `inputs` is "float32" or "int16". `tolerance` bounds a regressor's error.
    `optimise="size"` gives the same answers in less flash, more slowly.
    `exact=False` gives up agreement near class boundaries; `agreement` says what that costs.
    `backend="m2cgen"` gives m2cgen's plain float C, which is only checked on `X`.
    `task`, "classifier" or "regressor", says what an ONNX network is if its last layer does not.
    `soft_float=False` saves time by letting a convolutional network's 32-bit pass settle near ties,
    and a two-class linear model that is optimised for size sum in floats.
    `board`, such as "cortex-m4f", allows a model that is too large for the ATmega2560.
    """
    check_name(name)
    _check_choice("inputs", inputs, *INPUT_TYPES)
    _check_choice("backend", backend, "octavo", "m2cgen")
    _check_choice("optimise", optimise, "speed", "size")
    if not MIN_TOLERANCE <= tolerance <= 0.5:
        raise OctavoError(f"tolerance must lie between {MIN_TOLERANCE:g} and 0.5")
    if isinstance(estimator, str | os.PathLike):
        estimator = load_estimator(Path(estimator))
    estimator = getattr(estimator, "model_proto", estimator)  # what torch.onnx.export returns
    if {"torch", "keras"} & {kind.__module__.partition(".")[0] for kind in type(estimator).__mro__}:
        raise OctavoError(f"{type(estimator).__name__} is from PyTorch or Keras. {EXPORT_ADVICE}")
    if is_onnx(estimator):
        estimator = import_onnx(estimator, None if X is None else as_numbers(X).shape[1:], task)
    elif task is not None:
        raise OctavoError("task is for an ONNX network; other models say what they are")
    if isinstance(estimator, OnnxNetwork):
        if backend == "m2cgen":
            raise OctavoError("m2cgen does not take ONNX networks; the default backend does")
        model, X = estimator.model, None if X is None else _flattened(estimator, X)
    else:
        model = estimator if isinstance(estimator, Model) else import_estimator(estimator, X)
    if backend == "m2cgen":
        return _with_m2cgen(estimator, Job(model, name, inputs), X)

    examples = _examples(model, X, inputs)
    job = Job(model, name, inputs, examples, exact, tolerance, small=optimise == "size")
    chips = job.chip, target_named(board or job.chip.name)
    job = replace(job, soft_float=soft_float, chip=max(chips, key=lambda chip: chip.flash_bytes))
    notes = [estimator.signature.order] if isinstance(estimator, OnnxNetwork) else []
    # Before the check, as it refuses a huge model quickly.
    compiled = _compiled(job, emit_with_front(job), *notes)
    if estimator is model:
        return compiled
    if isinstance(estimator, OnnxNetwork):
        agreement = estimator.check(X)
    else:
        agreement = check_import(estimator, model, X, integers=inputs == "int16")
    return replace(compiled, estimator=estimator, import_agreement=agreement)


def _flattened(estimator: Any, rows: Any) -> Any:
    """A network's rows may come in the shape of its input."""
    return estimator.signature.flattened(rows) if isinstance(estimator, OnnxNetwork) else rows


def _compiled(job: Job, emitted: Emitted, *notes: str) -> CompiledModel:
    return CompiledModel(job.name, job.model, job.inputs, model_files(job, emitted, notes))


def _with_m2cgen(estimator: Any, job: Job, rows: Any) -> CompiledModel:
    from octavo.codegen.model.m2cgen_backend import emit_with_m2cgen

    if rows is None or not (count := len(job.model.as_rows(rows))):
        raise OctavoError("the m2cgen backend is checked on example rows, so it needs some")
    job = replace(job, model=job.model.replace(link=None) if job.model.classes else job.model)
    compiled = _compiled(job, emit_with_m2cgen(estimator, job))
    if not isinstance(estimator, Model):
        compiled = replace(compiled, estimator=estimator)
    if wrong := round((1 - compiled.agreement(rows)) * count):
        raise OctavoError(
            f"m2cgen's C differs from Python on {wrong} of {count} example rows; "
            "the default backend does not"
        )
    return compiled


def _check_choice(option: str, value: str, *choices: str) -> None:
    if value not in choices:
        raise OctavoError(f"{option} is {value!r}, but must be one of {', '.join(choices)}")


def _examples(model: Model, rows: Any, inputs: InputKind) -> np.ndarray | None:
    if rows is None:
        return None
    rows = sample(rows, 10 * MAX_TUNING_ROWS)  # some of them may have gaps
    table = _as_inputs(model.as_rows(rows), inputs)
    table = sample(table[np.isfinite(table).all(axis=1)], MAX_TUNING_ROWS)
    return table.astype(float) if len(table) else None


def _as_inputs(table: np.ndarray, inputs: InputKind) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        converted = table.astype(inputs, order="C")
    if inputs == "int16" and (wrong := table[converted != table]).size:
        raise OctavoError(f"int16 inputs are whole numbers from -32768 to 32767, not {wrong[0]:g}")
    return converted


def _raise_errors(codes: np.ndarray) -> None:
    if (failed := np.flatnonzero(codes < 0)).size:
        code = int(codes[failed[0]])
        raise OctavoError(f"row {failed[0]} gave error {code}: {ERRORS[code]}")
