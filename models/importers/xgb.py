"""XGBoost's boosters, read from their JSON form."""

import json
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from octavo.models.categories import Categories
from octavo.models.forms.trees import Tree, TreeEnsemble
from octavo.models.importers.nodes import Nodes
from octavo.models.importers.registry import Lowered, importer, refuse
from octavo.models.importers.value_sets import ValueSet
from octavo.models.links import Link

CLASSIFIER_LINKS: dict[str, Link | None] = {
    "binary:logistic": "logistic",
    "binary:hinge": None,
    "multi:softprob": "softmax",
    "multi:softmax": "softmax",
}
REGRESSOR_LINKS: dict[str, Link | None] = {
    "reg:squarederror": None,
    "reg:squaredlogerror": None,
    "reg:absoluteerror": None,
    "reg:pseudohubererror": None,
    "reg:quantileerror": None,
    "reg:logistic": "logistic",
    "binary:logistic": "logistic",
    "count:poisson": "exp",
    "reg:gamma": "exp",
    "reg:tweedie": "exp",
}


@importer("XGBClassifier", "XGBRFClassifier", "XGBRegressor", "XGBRFRegressor", library="xgboost")
def _estimator(estimator: Any) -> Lowered:
    if estimator.missing is not None and not np.isnan(estimator.missing):
        refuse(estimator, f"missing={estimator.missing}")
    if callable(estimator.objective):
        refuse(estimator, "a function as objective")
    # After early stopping, `predict` leaves out the rounds past the best.
    rounds = estimator.best_iteration + 1 if hasattr(estimator, "best_iteration") else None
    links = CLASSIFIER_LINKS if hasattr(estimator, "classes_") else REGRESSOR_LINKS
    return _lower(estimator, estimator.get_booster(), links, rounds)


@importer("Booster", library="xgboost")
def _booster(booster: Any) -> Lowered:
    """A bare booster predicts with all of its rounds, early stopping or not."""
    learner = json.loads(booster.save_config())["learner"]
    if learner["objective"]["name"] not in CLASSIFIER_LINKS or _has_several_outputs(learner):
        return _lower(booster, booster, REGRESSOR_LINKS, None)
    lowered = _lower(booster, booster, CLASSIFIER_LINKS, None)
    return replace(lowered, classes=tuple(range(max(2, lowered.form.n_scores))))


def _lower(owner: Any, booster: Any, links: dict[str, Link | None], rounds: int | None) -> Lowered:
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, kind = learner["objective"]["name"], learner["gradient_booster"]["name"]
    if objective not in links:
        refuse(owner, f"objective={objective!r}")
    if kind not in ("gbtree", "dart"):
        refuse(owner, f"booster={kind!r}")
    forest = _forest(learner)
    count = forest["iteration_indptr"][-1 if rounds is None else rounds]
    if not count:
        refuse(owner, "no trees")
    # Dropout's weights lie beside the trees since XGBoost 3.4, and one level up before it.
    weights = (learner["gradient_booster"] | forest).get("weight_drop") or [1.0] * count
    members = zip(forest["trees"][:count], weights, forest["tree_info"], strict=False)
    trees = tuple(_tree(owner, *member) for member in members)
    form = TreeEnsemble(width=booster.num_features(), trees=trees, base=_base_margin(booster))
    if links is CLASSIFIER_LINKS and _has_several_outputs(learner):
        link, outputs = None, [(0, 1)] * form.n_scores
    else:
        link, outputs = links[objective], None
    return Lowered(
        form,
        link,
        output_classes=outputs,
        splits_on_values=True,
        absent_is_missing=True,
        categories=_categories(learner),
    )


def _categories(learner: dict[str, Any]) -> tuple[Categories, ...]:
    """XGBoost has kept a data frame's categories since 3.1."""
    stored = dict(enumerate(_forest(learner).get("cats", {}).get("enc", [])))
    return tuple(
        Categories.of(column, _labels(stored.get(column, {"values": []})), is_pandas=True)
        for column, kind in enumerate(learner.get("feature_types", []))
        if kind == "c"
    )


def _labels(stored: dict[str, Any]) -> list[Any]:
    if not stored.get("offsets"):
        return stored["values"]
    text = bytes(byte % 256 for byte in stored["values"])
    if not text.isascii():
        return []  # it counts characters for bytes, which garbles the names and cuts them short
    return [text[start:stop].decode() for start, stop in pairwise(stored["offsets"])]


def _left_sets(tree: dict[str, Any]) -> dict[int, ValueSet]:
    """The listed categories go right. A fraction is cut off, and a negative value is in none."""
    places = (tree[f"categories_{name}"] for name in ("nodes", "segments", "sizes"))
    return {
        node: ~ValueSet.whole_parts(np.array(tree["categories"][start : start + size]))
        for node, start, size in zip(*places, strict=True)
    }


def _has_several_outputs(learner: dict[str, Any]) -> bool:
    return int(learner["learner_model_param"]["num_target"]) > 1


def _forest(learner: dict[str, Any]) -> dict[str, Any]:
    booster = learner["gradient_booster"]
    return booster.get("gbtree", booster)["model"]


def _tree(owner: Any, tree: dict[str, Any], weight: float, score: int) -> Tree:
    if int(tree["tree_param"]["size_leaf_vector"]) > 1:
        refuse(owner, "multi_strategy='multi_output_tree'")
    # A split's condition is the smallest value that goes right; a leaf's is its value.
    conditions = np.array(tree["split_conditions"], np.float32)
    thresholds = np.nextafter(conditions, np.float32(-np.inf)).astype(float)
    nodes = Nodes(
        np.array(tree["left_children"]),
        np.array(tree["right_children"]),
        np.array(tree["split_indices"]),
        np.where(tree["split_type"], 0, thresholds),
        np.array(tree["default_left"]),
        _left_sets(tree),
    )
    return nodes.tree(weight * conditions.astype(float), score)


def _base_margin(booster: Any) -> np.ndarray:
    """What a copy with empty leaves predicts.

    How the stored `base_score` maps to a margin depends on the objective and on the release.
    """
    document = json.loads(booster[:1].save_raw("json"))
    for tree in _forest(document["learner"])["trees"]:
        tree["split_conditions"] = [0.0] * len(tree["split_conditions"])
    empty = type(booster)(model_file=bytearray(json.dumps(document).encode()))
    row = np.zeros((1, booster.num_features()))
    return empty.inplace_predict(row, predict_type="margin", validate_features=False).ravel()
