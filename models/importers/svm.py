"""libsvm's classifiers and regressors."""

import itertools
from typing import Any

import numpy as np

from octavo.common.arrays import dense
from octavo.models.forms import Form
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.linear import Linear
from octavo.models.importers.registry import JUST_BELOW_ZERO, Lowered, importer, refuse


@importer("SVR", "NuSVR")
def _regressor(estimator: Any) -> Lowered:
    return Lowered(machine(estimator, dense(estimator.dual_coef_)))


@importer("SVC", "NuSVC")
def _classifier(estimator: Any) -> Lowered:
    duals = dense(estimator.dual_coef_)
    if len(estimator.classes_) == 2:
        return Lowered(machine(estimator, duals), threshold=JUST_BELOW_ZERO)
    if estimator.break_ties:
        refuse(estimator, "break_ties=True")
    bounds = itertools.pairwise(np.concatenate([[0], np.cumsum(estimator.n_support_)]))
    owned = [slice(*bound) for bound in bounds]
    pairs = list(itertools.combinations(range(len(owned)), 2))
    weights = np.zeros((len(pairs), duals.shape[1]))
    for row, (first, second) in zip(weights, pairs, strict=True):
        row[owned[first]] = duals[second - 1, owned[first]]
        row[owned[second]] = duals[first, owned[second]]
    return Lowered(machine(estimator, weights), pairwise=True)


def machine(estimator: Any, weights: np.ndarray) -> Form:
    vectors = dense(estimator.support_vectors_)
    if estimator.kernel not in ("linear", "poly", "rbf"):
        refuse(estimator, f"kernel={estimator.kernel!r}")
    if estimator.kernel == "linear" or not len(vectors):
        return Linear(weights=weights @ vectors, bias=estimator.intercept_)
    return KernelMachine(
        kernel=estimator.kernel,
        gamma=estimator._gamma,  # what "scale" and "auto" came to
        coef0=estimator.coef0,
        degree=estimator.degree,
        vectors=vectors,
        weights=weights,
        bias=estimator.intercept_,
    )
