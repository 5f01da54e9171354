"""Classifiers whose probabilities were calibrated."""

from typing import Any

import numpy as np

from octavo.models.forms.composite import Member
from octavo.models.importers.members import among, averaged, decisions_of, probabilities_of, then
from octavo.models.importers.registry import Composition, importer, labels_of, refuse
from octavo.models.merging import simplest
from octavo.models.model import Model
from octavo.models.score_steps import (
    Gather,
    Isotonic,
    Knots,
    Logarithm,
    ScoreStep,
    ToProbabilities,
    ToShares,
)

BEFORE_LOGARITHM = 1e-12  # what scikit-learn adds to a probability, for temperature scaling


@importer("CalibratedClassifierCV")
def _calibrated(owner: Any) -> Composition:
    folds = owner.calibrated_classifiers_

    def member(fold: Any, model: Model) -> Member:
        decides = hasattr(fold.estimator, "decision_function")
        own = (decisions_of if decides else probabilities_of)(owner, fold.estimator, model)
        if fold.method not in METHODS:
            refuse(owner, f"method={fold.method!r}")
        own = then(own, *METHODS[fold.method](fold.calibrators, own.widths[-1], not decides))
        if fold.method == "temperature":  # which takes every class to be there
            return own
        places = np.searchsorted(owner.classes_, fold.estimator.classes_)
        return among(own, places, len(owner.classes_))

    def combine(models: list[Model]) -> Model:
        members = averaged(list(map(member, folds, models)))
        return simplest(members, classes=labels_of(owner), link="identity")

    return Composition([fold.estimator for fold in folds], combine)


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
