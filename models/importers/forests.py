"""Decision trees, and forests that average them."""

from typing import Any

import numpy as np

from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.nodes import Nodes
from octavo.models.importers.registry import Lowered, importer, refuse

TREES = (
    *("DecisionTreeClassifier", "DecisionTreeRegressor"),
    *("ExtraTreeClassifier", "ExtraTreeRegressor"),
)


def nodes_of(estimator: Any) -> Nodes:
    _require_numeric_splits(estimator)
    tree = estimator.tree_
    return Nodes(
        tree.children_left,
        tree.children_right,
        tree.feature,
        tree.threshold,
        tree.missing_go_to_left,
    )


def values_of(estimator: Any) -> np.ndarray:
    """Each node's class shares, or its value, for one output after another."""
    tree = estimator.tree_
    return np.hstack([tree.value[:, output, :count] for output, count in enumerate(tree.n_classes)])


@importer(
    *TREES,
    *("RandomForestClassifier", "RandomForestRegressor"),
    *("ExtraTreesClassifier", "ExtraTreesRegressor"),
)
def _forest(estimator: Any) -> Lowered:
    _require_numeric_splits(estimator)
    members = getattr(estimator, "estimators_", [estimator])
    trees = tuple(nodes_of(member).tree(values_of(member)) for member in members)
    base = np.zeros(trees[0].leaves.shape[1])
    form = TreeEnsemble(width=estimator.n_features_in_, trees=trees, base=base, combine="mean")
    if hasattr(estimator, "classes_") and estimator.n_outputs_ > 1:
        return Lowered(form, output_classes=estimator.classes_)
    return Lowered(form, "identity" if hasattr(estimator, "classes_") else None)


def _require_numeric_splits(estimator: Any) -> None:
    if np.any(getattr(estimator, "is_categorical_", None)):
        refuse(estimator, "categorical features")
