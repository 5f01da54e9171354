"""Classifiers whose probabilities were calibrated."""

from typing import Any

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.forms.composite import Member
from octavo.models.importers.members import among, averaged, decisions_of, probabilities_of, then
from octavo.models.importers.registry import Composition, importer, labels_of, refuse
from octavo.models.importers.wrappers import unwrap
from octavo.models.merging import simplest
from octavo.models.model import Model
from octavo.models.score_steps import (
    BayesProbabilities,
    Gather,
    Isotonic,
    Knots,
    Logarithm,
    ScoreStep,
    ToProbabilities,
    ToShares,
)

BEFORE_LOGARITHM = 1e-12  # what scikit-learn adds to a probability, for temperature scaling
TYPICAL_LOG_LIKELIHOOD = 100.0
MAX_PROBABILITY_ERROR = 1e-3


@importer("CalibratedClassifierCV")
def _calibrated(owner: Any) -> Composition:
    folds = owner.calibrated_classifiers_

    def member(fold: Any, model: Model) -> Member:
        decides = hasattr(fold.estimator, "decision_function")
        own = (decisions_of if decides else probabilities_of)(owner, fold.estimator, model)
        if fold.method not in METHODS:
            refuse(owner, f"method={fold.method!r}")
        if fold.method == "isotonic" and _is_naive_bayes(fold.estimator):
            _require_curves_fit_float32(fold, len(folds))
            own = own.replace(steps=(BayesProbabilities(),))
        own = then(own, *METHODS[fold.method](fold.calibrators, own.widths[-1], not decides))
        if fold.method == "temperature":  # which takes every class to be there
            return own
        places = np.searchsorted(owner.classes_, fold.estimator.classes_)
        return among(own, places, len(owner.classes_))

    def combine(models: list[Model]) -> Model:
        members = averaged(list(map(member, folds, models)))
        return simplest(members, classes=labels_of(owner), link="identity")

    return Composition([fold.estimator for fold in folds], combine)


def _is_naive_bayes(estimator: Any) -> bool:
    return hasattr(unwrap(estimator)[1], "predict_joint_log_proba")


def _require_curves_fit_float32(fold: Any, n_folds: int) -> None:
    """On such a curve the estimator gives one row two answers, in float32 and in float64."""
    variances = getattr(unwrap(fold.estimator)[1], "var_", None)
    size = TYPICAL_LOG_LIKELIHOOD
    if variances is not None:
        size = (np.abs(np.log(2 * np.pi * variances)) + 1).sum(axis=1).max() / 2
    for curve in fold.calibrators:
        x, y = curve.X_thresholds_, curve.y_thresholds_
        if x.dtype != np.float32:
            continue
        nudged = np.interp(x.astype(float) * (1 + size * 2.0**-24), x, y)
        if (nudged - y).max() / n_folds > MAX_PROBABILITY_ERROR:
            raise OctavoError(
                "this naive Bayes was fitted on float32 rows, and its isotonic curves are so steep "
                "that its own rounding moves a probability by more than 0.001. Fit it on "
                'X.astype(float), or calibrate it with method="sigmoid"'
            )


def _sigmoid(calibrators: list[Any], count: int, _: bool) -> list[ScoreStep]:
    slopes, offsets = np.array([(each.a_, each.b_) for each in calibrators], float).T
    sources = np.arange(count)[-len(calibrators) :]
    return [Gather.of(sources, -slopes, -offsets), ToProbabilities(link="logistic")]


def _isotonic(calibrators: list[Any], _: int, of_probabilities: bool) -> list[ScoreStep]:
    curves = [Knots(x=each.X_thresholds_, y=each.y_thresholds_) for each in calibrators]
    last = Gather.of([0, 0], [-1, 1], [1, 0]) if len(curves) == 1 else ToShares()
    return [Isotonic(curves=tuple(curves), of_probabilities=of_probabilities), last]


def _temperature(calibrators: list[Any], count: int, of_probabilities: bool) -> list[ScoreStep]:
    beta = float(calibrators[0].beta_)
    if count == 1:
        return [Gather.of([0], 2 * beta), ToProbabilities(link="logistic")]
    logarithm = [Logarithm(added=BEFORE_LOGARITHM)] * of_probabilities
    return [*logarithm, Gather.of(range(count), beta), ToProbabilities(link="softmax")]


METHODS = {"sigmoid": _sigmoid, "isotonic": _isotonic, "temperature": _temperature}
