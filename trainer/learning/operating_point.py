"""Moves a two-class model's threshold until it reaches a required recall."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.model import Model
from octavo.pipeline.outcome import Floats, Indices
from octavo.trainer.data.examples import Examples, Mask
from octavo.trainer.data.folds import Split
from octavo.trainer.learning.fitting import ACROSS_GAP, TrainingTable

# A threshold set for exactly the required recall would fall short on half of all new data.
CONFIDENCE = 0.8


@dataclass(frozen=True)
class OperatingPoint:
    model: Model
    label: str
    # Cross-validated inside the training data.
    recall: float
    f1: float


def label_to_catch(examples: Examples) -> str:
    """The label that a required recall is about."""
    task, labels = examples.task, np.unique(examples.labels[examples.usable]).tolist()
    if len(labels) != 2:
        raise OctavoError(f"min_recall needs two classes; task {task.name!r} has {len(labels)}")
    if len(set(task.decision.alarms)) != 1:
        raise OctavoError(
            f"which label of task {task.name!r} must reach the required recall, {labels[0]!r} or "
            f"{labels[1]!r}? Name it with --alarm LABEL, or as the only one in the task's alarms"
        )
    return task.decision.alarms[0]


def operating_point(
    fit: Callable[[Indices], Model], table: TrainingTable, splits: list[Split], min_recall: float
) -> OperatingPoint:
    """`fit` takes rows of the table."""
    label_to_catch(table.examples)
    model, left_out = fit(np.arange(len(table.values))), np.empty(len(table.values))
    for training, test in splits:
        learnable = len(np.unique(table.labels[training])) == 2
        left_out[test] = (fit(training) if learnable else model).margin(table.values[test])
    return moved_threshold(model, table, table.examples, left_out, min_recall)


def moved_threshold(
    model: Model, table: TrainingTable, tested: Examples, margins: Floats, min_recall: float
) -> OperatingPoint:
    """The threshold moves only if it must, and no further.

    The recall must hold both for the model on its table, and for the `margins` that the `tested`
    examples had in folds that left them out. Where only an alarm on every row would do that, the
    point is the last one before it.
    """
    positive = label_to_catch(table.examples)
    sign = 1 if positive == [str(label) for label in model.classes or ()][1] else -1

    def evidence(examples: Examples, margins: Floats) -> tuple[Floats, Mask]:
        collapsed = examples.occurrences.collapsed
        return np.where(collapsed, np.inf, sign * margins), examples.labels == positive

    left_out, is_positive = evidence(tested, margins)
    final = evidence(table.examples, model.margin(table.values))
    cut = min(0.0, _cut(left_out, is_positive, min_recall), _cut(*final, min_recall))
    if cut < final[0].min():
        cut = min(0.0, _cut(*final, 1.0))
    hits = (is_positive & (left_out > cut)).sum()
    f1 = 2 * hits / (is_positive.sum() + (left_out > cut).sum())
    return OperatingPoint(
        model.replace(threshold=sign * cut), positive, hits / is_positive.sum(), f1
    )


def _cut(evidence: Floats, is_positive: Mask, min_recall: float) -> float:
    """A value just below the weakest positive that must be caught, and above the weakest row."""
    from scipy.stats import binom

    catchable = np.sort(evidence[is_positive & (evidence > evidence.min())])[::-1]
    needed = catchable[: int(binom.ppf(CONFIDENCE, is_positive.sum(), min_recall)) + 1]
    if len(needed) == 0 or needed[-1] > 0:
        return 0.0
    below = evidence[evidence < needed[-1]].max()
    return float(below + ACROSS_GAP * (needed[-1] - below))
