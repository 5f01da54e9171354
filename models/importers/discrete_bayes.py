"""Naive Bayes on counts, and on features that are on or off."""

from typing import Any

import numpy as np

from octavo.models.float_order import floor_float32
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import Tree, TreeEnsemble
from octavo.models.importers.registry import Lowered, importer, refuse


@importer("MultinomialNB")
def _multinomial(estimator: Any) -> Lowered:
    return _linear(estimator, estimator.feature_log_prob_, estimator.class_log_prior_)


@importer("ComplementNB")
def _complement(estimator: Any) -> Lowered:
    return _linear(estimator, estimator.feature_log_prob_, np.zeros(len(estimator.classes_)))


@importer("BernoulliNB")
def _bernoulli(estimator: Any) -> Lowered:
    on = estimator.feature_log_prob_.astype(float)
    with np.errstate(divide="ignore", invalid="ignore"):
        off = np.log1p(-np.exp(on))
        gains, base = on - off, estimator.class_log_prior_ + off.sum(axis=1)
    linear = _linear(estimator, gains, base)
    if estimator.binarize is None:
        return linear
    # Each feature is a tree of one split.
    limit = np.array([estimator.binarize], float)
    split = {"threshold": floor_float32(limit), "missing_left": [True], "left": [~0], "right": [~1]}
    trees = [Tree(feature=[j], leaves=[0 * gain, gain], **split) for j, gain in enumerate(gains.T)]
    form = TreeEnsemble(width=len(trees), trees=tuple(trees), base=base)
    return Lowered(form, "softmax", wide_thresholds=[limit] * len(trees))


def _linear(estimator: Any, weights: np.ndarray, bias: np.ndarray) -> Lowered:
    if not (np.isfinite(weights).all() and np.isfinite(bias).all()):
        refuse(estimator, "a probability of zero, from alpha=0 or a class prior,")
    return Lowered(Linear(weights=weights, bias=bias), "softmax")
