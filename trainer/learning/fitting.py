"""Steps that recipes share: from examples to a table, and from an estimator to a trained task."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from octavo.models.forms.trees import Tree, TreeEnsemble
from octavo.models.importers import import_estimator
from octavo.models.model import Model
from octavo.pipeline.outcome import Floats
from octavo.pipeline.task import Feature, Task
from octavo.trainer.data.examples import Examples, Texts
from octavo.trainer.learning.algorithms import fit_quietly
from octavo.trainer.learning.context import Contender, Context
from octavo.trainer.learning.templates import with_templates
from octavo.trainer.metrics.predictions import EVIDENCE, Predictions, evidence_label

TYPICAL_ROWS = 64
# Closer than this, relatively, two feature values may swap places in the chip's arithmetic.
NOISE = 2e-5
# Near a half, but far from every simple fraction, so that it misses a lattice's points.
ACROSS_GAP = 0.4775


@dataclass(frozen=True)
class TrainingTable:
    """The usable examples, as an estimator takes them."""

    examples: Examples
    # With their correlation templates, taken from these examples.
    features: tuple[Feature, ...]
    values: Floats

    @property
    def labels(self) -> Texts:
        return self.examples.labels

    @property
    def names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def select(self, columns: Sequence[int]) -> "TrainingTable":
        features = tuple(self.features[column] for column in columns)
        return replace(self, features=features, values=self.values[:, list(columns)])

    def trained_task(self, model: Any) -> Task:
        """The task with only these features, and a Model or an estimator fitted on them."""
        model = model if isinstance(model, Model) else import_estimator(model)
        if isinstance(model.form, TreeEnsemble) and model.inputs is None:
            trees = tuple(_clear_of_ties(tree, self.values) for tree in model.form.trees)
            model = model.replace(form=model.form.replace(trees=trees))
        whole = self.values[np.isfinite(self.values).all(axis=1)]
        typical = whole[:: max(1, -(-len(whole) // TYPICAL_ROWS))]
        return self.examples.task.replace(
            features=self.features,
            model=model,
            typical=tuple(tuple(float(f"{value:.5g}") for value in row) for row in typical),
        )


def training_table(examples: Examples) -> TrainingTable:
    usable = examples.take(examples.usable)
    features = with_templates(usable)
    return TrainingTable(usable, features, usable.values(features))


def estimator_baseline(estimator: Any) -> Contender:
    """Any scikit-learn classifier as a baseline. It need not be one that a chip could run."""
    from sklearn.base import clone

    def contend(training: Examples, test: Examples, context: Context) -> Predictions:
        table = training_table(training)
        classes, targets = np.unique(table.labels, return_inverse=True)
        fitted = fit_quietly(clone(estimator), table.values, targets)
        faults = test.faults(table.features)
        indices, evidence = np.full(len(test), -1), np.full(len(test), np.nan)
        if (sound := faults == 0).any():
            rows = test.values(table.features)[sound]
            indices[sound] = fitted.predict(rows)
            if len(classes) == 2:
                sign = 1 if evidence_label(test.task, classes) == classes[1] else -1
                evidence[sound] = sign * _second_class_score(fitted, rows)
        scores = {EVIDENCE: evidence} if len(classes) == 2 else {}
        return Predictions(np.append(classes, "")[indices], faults, scores)

    return contend


def _second_class_score(estimator: Any, rows: Floats) -> Floats:
    if hasattr(estimator, "decision_function"):
        return estimator.decision_function(rows)
    return estimator.predict_proba(rows)[:, 1] - 0.5


def _clear_of_ties(tree: Tree, values: Floats) -> Tree:
    """Moves each threshold to where no feature value is likely to fall.

    A time or a count lies on a lattice, and a midpoint of two such values may be a third. There
    the chip's last bit would choose the branch.
    """
    thresholds = tree.threshold.copy()
    for column in np.unique(tree.feature):
        seen = np.unique(values[np.isfinite(values[:, column]), column].astype(np.float32))
        seen = seen.astype(float)
        wide = np.diff(seen) > NOISE * np.maximum(np.abs(seen[:-1]), np.abs(seen[1:]))
        if not wide.any():
            continue
        low, high = seen[:-1][wide], seen[1:][wide]
        splits = (tree.feature == column) & (seen[0] <= thresholds) & (thresholds < seen[-1])
        gap = np.minimum(np.searchsorted(high, thresholds[splits], side="right"), len(high) - 1)
        thresholds[splits] = (low + ACROSS_GAP * (high - low))[gap].astype(np.float32)
    return tree.replace(threshold=thresholds)
