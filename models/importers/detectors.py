"""Outlier detectors, as models of two classes: -1 for an outlier, and 1 for any other row."""

import math
from typing import Any

import numpy as np

from octavo.common.arrays import dense
from octavo.models.forms.linear import Linear
from octavo.models.forms.quadratic import Quadratic
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.forests import nodes_of
from octavo.models.importers.registry import JUST_BELOW_ZERO, Lowered, importer, refuse
from octavo.models.importers.svm import machine
from octavo.models.model import Detector

CLASSES = (-1, 1)


@importer("IsolationForest")
def _isolation_forest(forest: Any) -> Lowered:
    """Its score is -2^-depth, for the mean depth over a usual one. So the margin is a sum."""
    from sklearn.ensemble._iforest import _average_path_length

    (usual_depth,) = _average_path_length([forest._max_samples])
    if not usual_depth:
        refuse(forest, "one row for each tree")
    trees = []
    for member, features in zip(forest.estimators_, forest.estimators_features_, strict=True):
        nodes = member.tree_
        depths = nodes.compute_node_depths() - 1 + _average_path_length(nodes.n_node_samples)
        tree = nodes_of(member).tree(depths * math.log(2) / usual_depth)
        is_subset = len(features) != forest.n_features_in_
        trees.append(tree.replace(feature=features[tree.feature]) if is_subset else tree)
    base = [math.log(-forest.offset_)]
    form = TreeEnsemble(width=forest.n_features_in_, trees=tuple(trees), base=base, combine="mean")
    detector = Detector(offset=forest.offset_, is_exponential=True)
    return Lowered(form, threshold=JUST_BELOW_ZERO, classes=CLASSES, detector=detector)


@importer("OneClassSVM")
def _one_class(svm: Any) -> Lowered:
    form = machine(svm, dense(svm.dual_coef_))
    return Lowered(form, classes=CLASSES, detector=Detector(offset=svm.offset_.item()))


@importer("SGDOneClassSVM")
def _linear_one_class(svm: Any) -> Lowered:
    form = Linear(weights=np.atleast_2d(dense(svm.coef_)), bias=-svm.offset_)
    detector = Detector(offset=svm.offset_.item())
    return Lowered(form, threshold=JUST_BELOW_ZERO, classes=CLASSES, detector=detector)


@importer("EllipticEnvelope")
def _envelope(envelope: Any) -> Lowered:
    """Outliers score a constant, and the rest fall with the squared Mahalanobis distance."""
    precision = envelope.get_precision().astype(float)
    # The columns' units may differ widely, and would swamp the small eigenvalues.
    units = np.sqrt(np.diag(precision)) + (np.diag(precision) == 0)
    strengths, axes = np.linalg.eigh(precision / np.outer(units, units))
    whitener = np.sqrt(2 * strengths.clip(0))[:, None] * axes.T * units
    form = Quadratic(
        means=[envelope.location_] * 2,
        whiteners=[0 * whitener, whitener],
        bias=[envelope.offset_, 0],
    )
    detector = Detector(offset=envelope.offset_)
    return Lowered(form, threshold=JUST_BELOW_ZERO, classes=CLASSES, detector=detector)
