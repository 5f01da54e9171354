"""What a trained task decides on examples, by the same rules as the chip."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from octavo.pipeline.decisions.anomaly import SCORE, Anomaly
from octavo.pipeline.decisions.classify import Classify
from octavo.pipeline.guards import guarded_labels
from octavo.pipeline.outcome import Floats, Indices
from octavo.pipeline.task import Task
from octavo.trainer.data.examples import Examples, Texts, take_occurrences
from octavo.trainer.learning.limits.runs import signals_of

EVIDENCE = "evidence"
"""Of two classes, the score that rises with `evidence_label` and is 0 at the operating point."""


@dataclass(frozen=True)
class Predictions:
    # "" where nothing could be decided.
    labels: Texts
    # 0, or the Fault that is the reason.
    faults: NDArray[np.int8]
    # The decision's own scores by name, and EVIDENCE.
    scores: dict[str, Floats] = field(default_factory=dict)


def evidence_label(task: Task, labels: Iterable[str]) -> str:
    """The alarm. With none, either class would give the same AUC, so it is the last in order."""
    return task.decision.alarms[0] if task.decision.alarms else max(labels)


def predict(task: Task, examples: Examples) -> Predictions:
    """`task` is trained, and its features are among those that `examples` measured."""
    model, features = task.trained_model, examples.values(task.features)
    occurrences = replace(examples.occurrences, fault=examples.faults(task.features))
    is_stateless = isinstance(task.decision, Classify)
    outcomes = [
        task.decision.decide(model, take_occurrences(occurrences, run), features[run])
        for run in (examples.runs if len(examples) and not is_stateless else [slice(None)])
    ]
    indices = np.concatenate([outcome.labels for outcome in outcomes])
    values = np.concatenate([outcome.values for outcome in outcomes])
    unguarded = indices.copy()
    for run, signals in signals_of(examples) if task.limits else ():
        found = take_occurrences(occurrences, run)
        indices[run] = guarded_labels(task, signals, found, indices[run])
    values[indices < 0] = np.nan
    labels = np.array([*task.labels, ""])[np.maximum(indices, -1)]
    scores = dict(
        zip(task.decision.score_tolerances(), values[:, features.shape[1] :].T, strict=True)
    )
    if is_stateless and model.is_binary:
        is_positive = labels == evidence_label(task, task.labels)
        evidence = np.where(is_positive, 1, -1) * outcomes[0].margins
        # A collapse raises the alarm at any operating point.
        collapsed = occurrences.collapsed | (indices != unguarded)
        evidence = np.where(indices < 0, np.nan, evidence)
        scores[EVIDENCE] = np.where(collapsed & is_positive, np.inf, evidence)
    elif isinstance(task.decision, Anomaly):
        scores[EVIDENCE] = scores[SCORE] - 1
    return Predictions(labels, np.minimum(indices, 0), scores)


def gather(parts: Sequence[Predictions], rows: Sequence[Indices]) -> Predictions:
    """Puts the folds' predictions back into the examples' order."""
    order = np.argsort(np.concatenate(rows))
    shared = [name for name in parts[0].scores if all(name in part.scores for part in parts)]
    return Predictions(
        np.concatenate([part.labels for part in parts])[order],
        np.concatenate([part.faults for part in parts])[order],
        {name: np.concatenate([part.scores[name] for part in parts])[order] for name in shared},
    )
