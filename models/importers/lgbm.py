"""LightGBM's boosters, read from their text form."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.categories import Categories
from octavo.models.float_order import floor_float32
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.lightgbm_text import CATEGORICAL, LINKS, TextModel, TextTree, read_text
from octavo.models.importers.nodes import Nodes, below_infinity
from octavo.models.importers.registry import Lowered, importer, refuse
from octavo.models.importers.value_sets import ValueSet, set_bits

# The rest of a split's decision type: a flag, and then what counts as missing.
DEFAULT_LEFT = 2
NOTHING_MISSING, ZERO_MISSING = 0, 1
ZERO = float(np.float32(1e-35))  # up to this size, LightGBM reads a value as 0
MAX_CATEGORY = 2**24 - 1  # past this, float32 skips whole numbers
CLASSIFYING = ("binary", "multiclass", "multiclassova")


@importer("LGBMClassifier", "LGBMRegressor", "LGBMRanker", library="lightgbm")
def _estimator(estimator: Any) -> Lowered:
    if estimator.get_params().get("pred_early_stop"):
        refuse(estimator, "pred_early_stop=True")
    model = _read(estimator.booster_)
    name = model.objective_name
    if hasattr(estimator, "classes_"):
        if name not in (*CLASSIFYING, "cross_entropy"):
            refuse(estimator, f"objective={name!r}" if name else "a function as objective")
    elif model.n_scores > 1:
        refuse(estimator, f"{model.n_scores} classes")
    return _lower(model)


@importer("Booster", library="lightgbm")
def _booster(booster: Any) -> Lowered:
    model = _read(booster)
    if model.objective_name not in CLASSIFYING:
        return _lower(model)
    return replace(_lower(model), classes=tuple(range(max(2, model.n_scores))))


def _read(booster: Any) -> TextModel:
    """Like `predict`, the text stops at the best round after early stopping."""
    try:
        return read_text(booster.model_to_string())
    except ValueError as error:
        raise OctavoError(f"this LightGBM model cannot be imported: {error}") from error


def _lower(model: TextModel) -> Lowered:
    factor = model.setting("sigmoid", 1)
    if model.averages:
        factor /= len(model.trees) // model.n_scores
    trees, thresholds = [], []
    for number, text in enumerate(model.trees):
        nodes = _nodes(text)
        values = np.r_[np.zeros(len(text["leaf_value"]) - 1), factor * text["leaf_value"]]
        trees.append(nodes.tree(values, number % model.n_scores))
        thresholds.append(nodes.threshold[nodes.splits])
    names = model.feature_names
    form = TreeEnsemble(width=len(names), trees=tuple(trees), base=np.zeros(model.n_scores))
    are_named = names != [f"Column_{index}" for index in range(len(names))]
    are_named &= names != [str(index) for index in range(len(names))]
    lowered = Lowered(form, LINKS.get(model.objective_name), wide_thresholds=thresholds)
    return replace(lowered, feature_names=tuple(names) if are_named else (), **_categories(model))


def _nodes(tree: TextTree) -> Nodes:
    splits = len(tree["leaf_value"]) - 1
    if not splits:
        none = np.array([-1])
        return Nodes(none, none, none, np.zeros(1), none)
    kinds, limits = tree["decision_type"], below_infinity(tree["threshold"])
    is_categorical, missing = kinds & CATEGORICAL != 0, kinds >> 2
    # Values that are read as 0 all go the way of 0.
    limits = np.where((limits >= -ZERO) & (limits < 0), np.nextafter(-ZERO, -1), limits)
    limits = np.where((limits >= 0) & (limits < ZERO), ZERO, limits)
    # Where nothing counts as missing, NaN is read as 0 too. It is in no set of categories.
    missing_left = np.where(missing == NOTHING_MISSING, limits >= 0, kinds & DEFAULT_LEFT != 0)
    missing_left &= ~is_categorical
    sets = {}
    for node in np.flatnonzero(is_categorical).tolist():
        sets[node] = _left_categories(tree, int(tree["threshold"][node]))
    for node in np.flatnonzero(~is_categorical & (missing == ZERO_MISSING)).tolist():
        if missing_left[node] != (limits[node] >= 0):
            below = ValueSet.at_most(float(floor_float32(limits[node])))
            sets[node] = below.with_ranges([-ZERO], [ZERO], missing_left[node])

    def with_leaves(values: np.ndarray, filler: int = 0) -> np.ndarray:
        return np.r_[values, np.full(splits + 1, filler)]

    left, right = (
        with_leaves(np.where(children < 0, splits + ~children, children), -1)
        for children in (tree["left_child"], tree["right_child"])
    )
    limits = np.where(is_categorical, -np.inf, limits)
    features, limits, missing_left = map(with_leaves, (tree["split_feature"], limits, missing_left))
    return Nodes(left, right, features, limits, missing_left, sets)


def _left_categories(tree: TextTree, index: int) -> ValueSet:
    """A value is cut to a whole number towards zero, so -0.5 is category 0."""
    start, stop = tree["cat_boundaries"][index : index + 2]
    members = set_bits(tree["cat_threshold"][start:stop])
    if (members > MAX_CATEGORY).any():
        raise OctavoError(f"LightGBM with categories past {MAX_CATEGORY:,} is not supported")
    above_minus_one = np.nextafter(np.float32(-1), np.float32(0))
    return ValueSet.whole_parts(members).with_ranges([above_minus_one], [0], 0 in members)


def _categories(model: TextModel) -> dict[str, Any]:
    """LightGBM keeps the labels of a data frame's category columns, but not which those were."""
    lists, ranges = model.pandas_categories, model.feature_ranges
    listed = [i for i, text in enumerate(ranges) if text != "none" and not text.startswith("[")]
    if not lists:
        return {"categories": tuple(Categories.of(i, (), is_pandas=True) for i in listed)}
    tops = [_top_code(text) for text in ranges]
    # From the surest sign to the weakest: an ordered or a constant column is not categorical to it.
    signs: list[Callable[[int, int], bool]] = [
        lambda column, count: column in listed and 0 <= tops[column] < count,
        lambda column, count: (
            0 <= tops[column] < count and (column in listed or tops[column] == count - 1)
        ),
        lambda column, count: 0 <= tops[column] < count or ranges[column] == "none",
    ]
    for fits in signs:
        first = _in_order(fits, map(len, lists), range(len(ranges)))
        if len(first) == len(lists):
            if first != _in_order(fits, map(len, lists[::-1]), range(len(ranges))[::-1])[::-1]:
                break
            own = (Categories.of(*pair, is_pandas=True) for pair in zip(first, lists, strict=True))
            return {"categories": tuple(own)}
    return {"unplaced_categories": lists}


def _top_code(text: str) -> int:
    """The largest value of a column that could hold codes, or else -1."""
    found = re.fullmatch(r"\[[0-9]{1,9}:[0-9]{1,9}\]|(-1:)?[0-9]{1,9}(:(-1|[0-9]{1,9}))*", text)
    return max(map(int, text.strip("[]").split(":"))) if found else -1


def _in_order(
    fits: Callable[[int, int], bool], counts: Iterable[int], columns: Iterable[int]
) -> list[int]:
    """For each count of categories, the next column that it fits."""
    remaining = iter(columns)
    found = [next((column for column in remaining if fits(column, n)), None) for n in counts]
    return [column for column in found if column is not None]
