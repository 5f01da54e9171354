"""scikit-learn's two kinds of gradient boosting."""

import math
from typing import Any

import numpy as np

from octavo.models.categories import Categories, as_label
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.forests import nodes_of, values_of
from octavo.models.importers.nodes import Nodes, below_infinity
from octavo.models.importers.registry import (
    JUST_BELOW_ZERO,
    Lowered,
    identity,
    importer,
    refuse,
)
from octavo.models.importers.value_sets import ValueSet, set_bits
from octavo.models.links import Link

LINKS: dict[str, Link | None] = {
    "IdentityLink": None,
    "LogLink": "exp",
    "LogitLink": "logistic",
    "HalfLogitLink": "logistic",
    "MultinomialLogit": "softmax",
}


@importer("GradientBoostingClassifier", "GradientBoostingRegressor")
def _gradient(estimator: Any) -> Lowered:
    if estimator.init not in (None, "zero") and not _is_constant(estimator.init):
        refuse(estimator, f"init={type(estimator.init).__name__}")
    factor = 2 if estimator.loss == "exponential" else 1
    trees = tuple(
        nodes_of(member).tree(factor * estimator.learning_rate * values_of(member), score)
        for stage in estimator.estimators_
        for score, member in enumerate(stage)
    )
    width = estimator.n_features_in_
    base = factor * estimator._raw_predict_init(np.zeros((1, width), np.float32))[0]
    link = _link(estimator)
    return Lowered(
        TreeEnsemble(width=width, trees=trees, base=base),
        link,
        threshold=JUST_BELOW_ZERO if link == "logistic" else 0.0,
    )


def _is_constant(init: Any) -> bool:
    dummies = {("sklearn", "DummyClassifier"), ("sklearn", "DummyRegressor")}
    return identity(init) in dummies and init.strategy != "stratified"


@importer("HistGradientBoostingClassifier", "HistGradientBoostingRegressor")
def _histogram(estimator: Any) -> Lowered:
    categories = _categories(estimator)
    # Its own encoder moves the categorical columns to the front.
    width = estimator.n_features_in_
    columns = np.r_[list(categories), np.delete(np.arange(width), list(categories))].astype(int)
    trees, thresholds = [], []
    for stage in estimator._predictors:
        for score, predictor in enumerate(stage):
            records = predictor.nodes
            limits = records["num_threshold"]
            nodes = Nodes(
                np.where(records["is_leaf"], -1, records["left"].astype(int)),
                records["right"].astype(int),
                columns[records["feature_idx"]],
                np.where(records["is_categorical"], -np.inf, below_infinity(limits)),
                records["missing_go_to_left"],
                {
                    node: _left_of(predictor, record, categories[columns[record["feature_idx"]]])
                    for node in np.flatnonzero(records["is_categorical"]).tolist()
                    if not (record := records[node])["is_leaf"]
                },
            )
            trees.append(nodes.tree(records["value"], score))
            thresholds.append(nodes.threshold[nodes.splits])
    base = estimator._baseline_prediction.ravel()
    form = TreeEnsemble(width=width, trees=tuple(trees), base=base)
    link = _link(estimator)
    return Lowered(form, link, wide_thresholds=thresholds, categories=tuple(categories.values()))


def _categories(estimator: Any) -> dict[int, Categories]:
    if estimator.is_categorical_ is None:
        return {}
    known = estimator._preprocessor.named_transformers_["encoder"].categories_
    return {
        column: Categories.of(column, [each for each in labels if as_label(each) is not math.nan])
        for column, labels in zip(
            np.flatnonzero(estimator.is_categorical_).tolist(), known, strict=True
        )
    }


def _left_of(predictor: Any, record: Any, categories: Categories) -> ValueSet:
    """A value that is not exactly a category goes where a missing one does."""
    words, codes = predictor.raw_left_cat_bitsets[record["bitset_idx"]], np.array(categories.codes)
    others = ValueSet.toggling(bool(record["missing_go_to_left"]), np.empty(0, int))
    return others.with_ranges(codes, codes, np.isin(np.arange(len(codes)), set_bits(words)))


def _link(estimator: Any) -> Link | None:
    name = type(estimator._loss.link).__name__
    if name not in LINKS:
        refuse(estimator, f"loss={estimator.loss!r}")
    return LINKS[name]
