"""A task's model as its lane's C calls it."""

from typing import Any

import numpy as np

from octavo.codegen.model.compiler import CompiledModel, compile_model
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.model import Model
from octavo.pipeline.decisions.quick_class import QuickClassify
from octavo.pipeline.decisions.regress import VALUE_TOLERANCE, Regress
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
    model = model.replace(link=None) if model.classes else model  # Nothing reads probabilities.
    return window.rescaling(model, zeros, gains), counts.round().clip(-32767, 32767)


def compile_task(lane: Lane, **options: Any) -> CompiledModel:
    model, rows = model_and_rows(lane)
    options.setdefault("optimise", "speed" if _needs_speed(lane) else "size")
    options.setdefault("exact", not isinstance(lane.task.decision, QuickClassify))
    if isinstance(lane.task.decision, Regress):
        # Well inside what is validated, which also has to cover the features' rounding.
        options.setdefault("tolerance", VALUE_TOLERANCE / 4)
    if isinstance(model.form, Linear) and lane.task.trigger.kind == "cycle":
        # The features are rounded floats already, and an exact sum would set the worst period.
        options["soft_float"] = False
    if lane.task.raw_window:
        # A network's soft-float pass takes seconds, which would outlast the watchdog.
        options |= {"inputs": "int16", "soft_float": False, "optimise": "speed"}
    return compile_model(model, rows if len(rows) else None, **options)


def _needs_speed(lane: Lane) -> bool:
    """Decisions are usually rare, so that flash matters more than cycles."""
    match lane.task.trained_model.form:
        case TreeEnsemble(trees=[tree]) if len(tree.feature) <= FEW_SPLITS:
            return True
    return lane.task.trigger.longest(lane.wiring) == lane.wiring.delay
