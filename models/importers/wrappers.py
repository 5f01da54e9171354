"""Finds the estimator inside a pipeline, a search or a freezer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from octavo.common.arrays import is_sparse
from octavo.models.importers.registry import identity, refuse
from octavo.models.importers.transformers import PIPELINES, Columns, flat_steps, transformer

SEARCHES = {"GridSearchCV", "RandomizedSearchCV", "HalvingGridSearchCV", "HalvingRandomSearchCV"}


@dataclass(frozen=True)
class FeatureSubset:
    """The step that a bag puts in front of each of its members."""

    features: np.ndarray

    def transform(self, rows: Any) -> Any:
        return (rows.tocsr() if is_sparse(rows) else np.asarray(rows))[:, self.features]


@transformer("FeatureSubset", library="octavo")
def _subset(subset: FeatureSubset, columns: Columns) -> Columns:
    return [columns[index] for index in subset.features]


def unwrap(estimator: Any) -> tuple[list[Any], Any]:
    """The preprocessing steps, and the estimator that they feed."""
    library, name = identity(estimator)
    if library == "sklearn" and name in SEARCHES:
        if not hasattr(estimator, "best_estimator_"):
            refuse(estimator, "no best_estimator_ (not fitted, or refit=False)")
        return unwrap(estimator.best_estimator_)
    if (library, name) == ("sklearn", "FrozenEstimator"):
        return unwrap(estimator.estimator)
    if (library, name) in PIPELINES:
        *earlier, last = (step for _, step in estimator.steps)
        if last in (None, "passthrough"):
            refuse(estimator, "no model as its last step")
        later_steps, final = unwrap(last)
        return flat_steps(*earlier) + later_steps, final
    return [], estimator
