"""Runs the recurrent layers' own C on this computer, and words its error for the header."""

import ctypes
import math
from dataclasses import dataclass

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.kernels import RUNTIME, runtime
from octavo.codegen.c.native import load_library
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.forms.cascade import PROBABILITY_ERROR
from octavo.codegen.model.numeric.ops.sweep import RecurrentLayers
from octavo.common.errors import OctavoError
from octavo.models.model import Model

# The tolerance is this multiple of the worst error found. The usual error is that of this share.
MARGIN, USUAL_SHARE = 2, 0.99
# A network is refused past this: in a probability, or as a share of its values' spread.
MAX_USUAL_ERROR = 0.05
MIN_SHARE_IN_RANGE = 0.9


@dataclass(frozen=True)
class MeasuredError:
    """Of the rows that were in range."""

    source: str
    rows: np.ndarray
    hidden: np.ndarray  # what the C gives the rest of the network
    errors: np.ndarray  # each row's largest
    worst: float  # the most that any row's error in the scores could have moved an output
    scale: float  # of what they are errors in
    changed: int  # rows with another class
    share_in_range: float

    @property
    def usual_error(self) -> float:
        return float(np.quantile(self.errors, USUAL_SHARE, method="higher"))

    def require_faithful(self) -> None:
        if self.share_in_range < MIN_SHARE_IN_RANGE:
            raise OctavoError(
                f"{1 - self.share_in_range:.0%} of the {self.source} overflow the layers before "
                "this network's LSTM or GRU; normalise its inputs, and train it again"
            )
        if self.usual_error > MAX_USUAL_ERROR * self.scale:
            raise OctavoError(
                "this network's LSTM or GRU magnifies rounding too much for 16 bits: on 1 in 100 "
                f"{self.source}, an output is off by {self.usual_error:.2g} or more. Normalise its "
                "inputs, or train it with weight decay or a shorter window"
            )


def measure(
    job: Job, layers: RecurrentLayers, rest: Model, rows: np.ndarray, source: str
) -> MeasuredError:
    c, model = CFile(job=job, T=job.input_type), job.model
    layers.emit(c)
    text = c.text(layers, "measured", runtime=RUNTIME, width=rest.n_features)
    run = load_library({"measured.c": text, RUNTIME: runtime()}).run
    run.argtypes = ctypes.c_void_p, ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p
    given = np.ascontiguousarray(rows, job.inputs)
    hidden, in_range = np.zeros((len(rows), rest.n_features), np.int16), np.zeros(len(rows), bool)
    run(given.ctypes.data, len(rows), hidden.ctypes.data, in_range.ctypes.data)
    if not in_range.any():
        raise OctavoError(f"all the {source} overflow the layers before this network's LSTM or GRU")
    rows, taken = rows[in_range], hidden[in_range].astype(float)
    scores = model.scores(rows), rest.scores(taken)
    expected, got = (_outputs(model, each) for each in scores)
    changed = np.not_equal(*map(model.decide, scores)).sum() if model.classes else 0
    scale = 1 if model.has_probabilities else max(np.ptp(expected), 0.1 * np.abs(expected).max())
    errors = np.abs(got - expected).max(axis=1)
    worst = _at_a_close_call(scores[1] - scores[0]) if model.has_probabilities else errors.max()
    return MeasuredError(source, rows, taken, errors, worst, scale, int(changed), in_range.mean())


def _at_a_close_call(errors: np.ndarray) -> float:
    """A sure row's probabilities hide its scores' errors. At most, a quarter of them shows."""
    margins = np.ptp(errors, axis=1) if errors.shape[1] > 1 else np.abs(errors)
    return float(margins.max() / 4)


def _outputs(model: Model, scores: np.ndarray) -> np.ndarray:
    if model.has_probabilities:
        return model.link_probabilities(scores)
    return scores if model.classes else model.decide(scores).reshape(len(scores), -1)


def tolerance(model: Model, measurements: list[MeasuredError]) -> float:
    """A probability's includes that of the layers that follow."""
    measured = MARGIN * max(each.worst for each in measurements)
    return _rounded_up(
        min(measured + PROBABILITY_ERROR, 1) if model.has_probabilities else measured
    )


def sentences(model: Model, measurements: list[MeasuredError]) -> list[str]:
    output = "probability" if model.has_probabilities else "score" if model.classes else "value"
    largest = [
        f"{_rounded_up(each.errors.max()):g} on {len(each.rows):,} {each.source}"
        + f" ({each.changed:,} changed class)" * bool(model.classes)
        for each in measurements
    ]
    usual = _rounded_up(max(each.usual_error for each in measurements))
    return [
        "The LSTM or GRU works in integers, and its rounding feeds back from step to step. So its "
        "tolerance is measured, and is not a bound. The reference is the network in float64, which "
        "is ONNX Runtime's answer but for float32 rounding.",
        f"Tolerance: it moves no {output} by more than {tolerance(model, measurements):g}. "
        f"That allows for {MARGIN} times the worst error found, but a row that leaves the network "
        "poised between two states can exceed it."
        + " A closer call may change class."
        * bool(model.classes),
        f"The largest error of this C was {', and '.join(largest)}. "
        f"In each set, 99 rows in 100 were within {usual:g}.",
    ]


def _rounded_up(value: float) -> float:
    """To two digits."""
    step = 10.0 ** (math.floor(math.log10(max(value, 1e-30))) - 1)
    return float(f"{math.ceil(value / step) * step:.2g}")
