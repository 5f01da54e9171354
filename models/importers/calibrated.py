"""Classifiers whose probabilities were calibrated."""

from typing import Any

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.forms.composite import Member
from octavo.models.importers.members import among, averaged, decisions_of, probabilities_of, then
from octavo.models.importers.registry import Composition, identity, importer, labels_of, refuse
from octavo.models.importers.wrappers import unwrap
from octavo.models.merging import simplest
from octavo.models.model import Model
from octavo.models.score_steps import (
    BayesProbabilities,
    Gather,
    Isotonic,
    Knots,
    Logarithm,
    LogOdds,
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
        decides = (
            not hasattr(fold.estimator, "predict_proba")
            if _takes_logits()
            else hasattr(fold.estimator, "decision_function")
        )
        own = (decisions_of if decides else probabilities_of)(owner, fold.estimator, model)
        if fold.method not in METHODS:
            refuse(owner, f"method={fold.method!r}")
        if fold.method == "isotonic" and _is_naive_bayes(fold.estimator):
            _require_curves_fit_float32(fold, len(folds))
        if (fold.method == "isotonic" or _takes_logits()) and _is_naive_bayes(fold.estimator):
            own = own.replace(steps=(BayesProbabilities(),))
        if not decides:
            own = then(own, *_rescaling(fold))
        own = then(own, *METHODS[fold.method](fold.calibrators, own.widths[-1], not decides))
        if fold.method == "temperature":  # which takes every class to be there
            return own
        places = np.searchsorted(owner.classes_, fold.estimator.classes_)
        return among(own, places, len(owner.classes_))

    def combine(models: list[Model]) -> Model:
        members = averaged(list(map(member, folds, models)))
        return simplest(members, classes=labels_of(owner), link="identity")

    return Composition([fold.estimator for fold in folds], combine)


def _takes_logits() -> bool:
    """From 1.10 on, scikit-learn prefers probabilities to decisions, and takes their logits."""
    import sklearn

    return tuple(map(int, sklearn.__version__.split(".")[:2])) >= (1, 10)


def _rescaling(fold: Any) -> list[ScoreStep]:
    """What scikit-learn does to probabilities before it calibrates them."""
    if not _takes_logits():
        return [Logarithm(added=BEFORE_LOGARITHM)] * (fold.method == "temperature")
    is_float32 = identity(unwrap(fold.estimator)[1])[0] == "xgboost"
    least = float(np.finfo(np.float32 if is_float32 else np.float64).eps)
    if fold.method == "temperature":
        return [Logarithm(added=0, least=least)]
    return [LogOdds(least=least)] * (fold.method == "sigmoid")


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


def _temperature(calibrators: list[Any], count: int, _: bool) -> list[ScoreStep]:
    beta = float(calibrators[0].beta_)
    if count == 1:
        return [Gather.of([0], 2 * beta), ToProbabilities(link="logistic")]
    return [Gather.of(range(count), beta), ToProbabilities(link="softmax")]


METHODS = {"sigmoid": _sigmoid, "isotonic": _isotonic, "temperature": _temperature}
