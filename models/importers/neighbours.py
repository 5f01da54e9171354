"""k nearest neighbours."""

import copy
from typing import Any

from octavo.common.arrays import dense
from octavo.models.forms.neighbours import Neighbours
from octavo.models.importers.ensembles import one_for_each_output
from octavo.models.importers.registry import Composition, Lowered, importer, refuse

METRICS = {
    **dict.fromkeys(["euclidean", "l2"], "euclidean"),
    **dict.fromkeys(["manhattan", "cityblock", "l1"], "manhattan"),
    **dict.fromkeys(["chebyshev", "infinity"], "chebyshev"),
}


@importer("KNeighborsClassifier", "KNeighborsRegressor")
def _neighbours(estimator: Any) -> Lowered | Composition:
    points = dense(estimator._fit_X)
    targets = dense(estimator._y).reshape(len(points), -1)
    if targets.shape[1] > 1:
        outputs = [_one_output(estimator, output) for output in range(targets.shape[1])]
        return Composition(outputs, one_for_each_output)
    if estimator.effective_metric_ not in METRICS:
        refuse(estimator, f"metric={estimator.metric!r}, p={estimator.p}")
    if callable(estimator.weights):
        refuse(estimator, "a function as weights")
    n_classes = len(getattr(estimator, "classes_", ()))
    form = Neighbours(
        points=points,
        targets=targets[:, 0],
        n_classes=n_classes,
        k=estimator.n_neighbors,
        weighting=estimator.weights or "uniform",
        metric=METRICS[estimator.effective_metric_],
    )
    return Lowered(form, "identity" if n_classes else None)


def _one_output(estimator: Any, output: int) -> Any:
    single = copy.copy(estimator)
    single._y = estimator._y[:, output]
    if hasattr(estimator, "classes_"):
        single.classes_ = estimator.classes_[output]
    return single
