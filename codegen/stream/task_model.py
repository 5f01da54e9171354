"""A task's model as its lane's C calls it."""

from typing import Any

import numpy as np

from octavo.codegen.model.compiler import CompiledModel, compile_model
from octavo.codegen.model.emitter import InputKind
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.model import Model
from octavo.pipeline.description import Lane

# As branches, these take a few hundred bytes more than a table.
FEW_SPLITS = 8


def model_and_rows(lane: Lane) -> tuple[Model, np.ndarray]:
    """The model and its typical rows. A raw window stays in counts, which halves its RAM."""
    model, window = lane.task.trained_model, lane.task.raw_window
    rows = np.reshape(lane.task.typical, (-1, model.n_features))
    if window is None:
        return model, rows
    signals = [lane.wiring.signals[name] for name in window.channels]
    zeros, gains = np.transpose([(signal.zero, signal.gain) for signal in signals])
    counts = rows / window.per_value(gains, model.n_features)
    counts += window.per_value(zeros, model.n_features)
    return window.rescaling(model, zeros, gains), counts.round().clip(-32767, 32767)


def compile_task(lane: Lane, **options: Any) -> CompiledModel:
    model, rows = model_and_rows(lane)
    options.setdefault("optimise", "speed" if _needs_speed(lane) else "size")
    inputs: InputKind = "int16" if lane.task.raw_window else "float32"
    return compile_model(model, rows if len(rows) else None, inputs=inputs, **options)


def _needs_speed(lane: Lane) -> bool:
    """Decisions are usually rare, so that flash matters more than cycles."""
    match lane.task.trained_model.form:
        case TreeEnsemble(trees=[tree]) if len(tree.feature) <= FEW_SPLITS:
            return True
    # Samples queue up while a network runs, so its time costs RAM.
    return bool(lane.task.raw_window) or lane.task.trigger.longest(lane.wiring) == lane.wiring.delay
