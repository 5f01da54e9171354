"""LightGBM's text format. Its own reader trusts the file, and damage can end the process there."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from octavo.common.arrays import require, require_indices
from octavo.common.errors import OctavoError, import_extra
from octavo.models.links import Link

LIGHTGBM_START = re.compile(rb"tree\r?\nversion=")
MAX_FILE_BYTES = 16 * 2**20  # a model that fills the largest chip takes about 3 MB
MAX_TREES, MAX_LEAVES = 10_000, 65_536
MAX_SCORES = 10_000
CATEGORICAL = 1  # a flag in a split's decision type
INTEGERS = re.compile(r"(-?[0-9]{1,10}( |$))*+")
REALS = re.compile(r"(-?(inf|[0-9]{1,40}(\.[0-9]{1,40})?(e[-+]?[0-9]{1,3})?)( |$))*+")
OBJECTIVE = re.compile(r"[a-z_0-9]+( sqrt)?( num_class:[0-9]{1,5})?( sigmoid:[-+.e0-9]{1,30})?")
PANDAS = "pandas_categorical:"
LINKS: dict[str, Link | None] = {
    **dict.fromkeys(["regression", "regression_l1", "huber", "fair", "quantile", "mape"]),
    **dict.fromkeys(["lambdarank", "rank_xendcg"]),
    "poisson": "exp",
    "gamma": "exp",
    "tweedie": "exp",
    "binary": "logistic",
    "cross_entropy": "logistic",
    "multiclass": "softmax",
    "multiclassova": None,  # its probabilities do not add up to 1, as those in C do
}

TextTree = dict[str, np.ndarray]


@dataclass(frozen=True)
class TextModel:
    objective: str  # with its settings; empty for a user's own function
    n_scores: int
    averages: bool
    feature_names: list[str]
    feature_ranges: list[str]  # "[low:high]", a list of categories, or "none"
    trees: list[TextTree]
    pandas_categories: list[list[Any]]

    @property
    def objective_name(self) -> str:
        return self.objective.partition(" ")[0]

    def setting(self, name: str, default: float) -> float:
        found = re.search(f" {name}:([^ ]+)", self.objective)
        return float(found[1]) if found else default

    def text(self) -> str:
        """Only what was checked."""
        lines = [
            "tree\nversion=v4\nlabel_index=0",
            f"num_class={self.n_scores}\nnum_tree_per_iteration={self.n_scores}",
            f"max_feature_idx={len(self.feature_names) - 1}",
            *[f"objective={self.objective}"] * bool(self.objective),
            *["average_output"] * self.averages,
            f"feature_names={' '.join(self.feature_names)}",
            f"feature_infos={' '.join(self.feature_ranges)}",
        ]
        for number, tree in enumerate(self.trees):
            lines.append(f"\nTree={number}")
            lines += [f"{key}={' '.join(map(repr, row.tolist()))}" for key, row in tree.items()]
        return "\n".join([*lines, "\n\nend of trees\n", f"{PANDAS}null\n"])


def load_booster(path: Path) -> Any:
    lightgbm = import_extra("lightgbm", "lightgbm", f"opening {path}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise OctavoError(f"{path} is over {MAX_FILE_BYTES >> 20} MB, far more than a chip holds")
    model = read_text(path.read_text("utf-8-sig"))
    booster = lightgbm.Booster(model_str=model.text())
    booster.pandas_categorical = model.pandas_categories
    return booster


def checking_boosters(path: Path) -> AbstractContextManager[Any]:
    """While a file of Python objects is opened: each Booster in it is made from checked text."""
    from unittest.mock import patch

    booster = import_extra("lightgbm", "lightgbm", f"opening {path}").Booster
    restore = booster.__setstate__

    def restore_checked(self: Any, state: dict[str, Any]) -> None:
        text = read_text(state.get("_handle", state.get("handle", ""))).text()
        restore(self, state | {"_handle": text})

    return patch.object(booster, "__setstate__", restore_checked)


def read_text(text: str) -> TextModel:
    """Raises a ValueError that says what is damaged."""
    body, end, tail = text.partition("\nend of trees")
    require(
        end and ("\nend of parameters" in tail or "\nparameters:" not in tail), "it is cut short"
    )
    _require_few_leaves(body)
    head, *blocks = map(_fields, body.split("\nTree="))
    require(head.get("version") in ("v2", "v3", "v4"), "its version is not v2, v3 or v4")
    width = int(_numbers(head, "max_feature_idx", 1)[0]) + 1
    scores = int(_numbers(head, "num_tree_per_iteration", 1)[0])
    require(1 <= scores <= MAX_SCORES, "num_tree_per_iteration is out of range")
    require(_numbers(head, "num_class", 1)[0] == scores, "num_class does not suit its trees")
    listed = len(head["tree_sizes"].split()) if "tree_sizes" in head else len(blocks)
    require(len(blocks) == listed and not listed % scores, "some of its trees are missing")
    require(blocks, "it has no trees")
    model = TextModel(
        head.get("objective", "").strip().removeprefix("custom"),
        scores,
        "average_output" in head,
        _words(head, "feature_names", width),
        _words(head, "feature_infos", width),
        list(_trees(blocks, width)),
        _pandas_categories(tail),
    )
    require("=" not in head["feature_infos"], "feature_infos is garbled")
    _check_objective(model)
    return model


def _require_few_leaves(body: str) -> None:
    """Counts them first, since reading so many would take many seconds."""
    trees = body.count("\nTree=")
    leaves = sum(line.count(" ") + 1 for line in re.findall(r"\nleaf_value=.*", body))
    if trees > MAX_TREES or leaves > MAX_LEAVES:
        raise OctavoError(
            f"this LightGBM model has {trees:,} trees and {leaves:,} leaves, and the most are "
            f"{MAX_TREES:,} and {MAX_LEAVES:,}; train a smaller model"
        )


def _check_objective(model: TextModel) -> None:
    require(not model.objective or OBJECTIVE.fullmatch(model.objective), "its objective is garbled")
    name = model.objective_name
    if name:
        count = model.setting("num_class", 0) if name.startswith("multiclass") else 1
        require(count == model.n_scores, "its objective does not suit its trees")
    if name in ("binary", "multiclassova"):
        require(0 < model.setting("sigmoid", 0) < math.inf, "its sigmoid is not a positive number")
    if name and name not in LINKS:
        raise OctavoError(f"LightGBM with objective={name!r} is not supported")
    if "sqrt" in model.objective:
        raise OctavoError("LightGBM with reg_sqrt=True is not supported")


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _words(fields: dict[str, str], key: str, count: int) -> list[str]:
    words = fields.get(key, "").split(" ")
    readable = all(word and not re.search("[\0\r]", word) for word in words)
    require(len(words) == count and readable, f"{key} must have {count} entries")
    return words


def _numbers(fields: dict[str, str], key: str, count: int, kind: type = int) -> np.ndarray:
    text = fields.get(key, "").strip()
    require((INTEGERS if kind is int else REALS).fullmatch(text), f"{key} must hold numbers")
    numbers: np.ndarray = np.array(text.split(), float).astype(kind)
    require(len(numbers) == count, f"{key} has {len(numbers)} entries, but must have {count}")
    return numbers


def _trees(blocks: list[dict[str, str]], width: int) -> Iterator[TextTree]:
    for number, fields in enumerate(blocks):
        if fields.get("is_linear", "0") != "0":
            raise OctavoError("LightGBM with linear_tree=True is not supported")
        try:
            yield _tree(fields, width)
        except ValueError as error:
            raise ValueError(f"in tree {number}, {error}") from error


def _tree(fields: dict[str, str], width: int) -> TextTree:
    tree = {key: _numbers(fields, key, 1) for key in ("num_leaves", "num_cat")}
    splits, sets = int(tree["num_leaves"][0]) - 1, int(tree["num_cat"][0])
    require(0 <= sets <= splits, "num_leaves or num_cat is out of range")
    tree["leaf_value"] = _numbers(fields, "leaf_value", splits + 1, float)
    require((np.abs(tree["leaf_value"]) < 1e38).all(), "a leaf's value is past float32")
    if not splits:
        return tree
    for key in ("split_feature", "decision_type", "left_child", "right_child"):
        tree[key] = _numbers(fields, key, splits)
    tree["threshold"] = _numbers(fields, "threshold", splits, float)
    require_indices("split_feature", tree["split_feature"], width)
    require_indices("decision_type", tree["decision_type"], 12)
    children = np.array([tree["left_child"], tree["right_child"]])
    reached = np.sort(np.append(children, 0))
    descends = ((children < 0) | (children > np.arange(splits))).all()
    is_tree = descends and np.array_equal(reached, np.arange(-splits - 1, splits))
    require(is_tree, "the branches do not form a tree")
    named = np.sort(tree["threshold"][tree["decision_type"] & CATEGORICAL != 0])
    require(np.array_equal(named, np.arange(sets)), "the sets of categories do not suit the splits")
    if sets:
        bounds = tree["cat_boundaries"] = _numbers(fields, "cat_boundaries", sets + 1)
        require(bounds[0] == 0 and (np.diff(bounds) >= 0).all(), "cat_boundaries must ascend")
        tree["cat_threshold"] = _numbers(fields, "cat_threshold", bounds[-1])
        require_indices("cat_threshold", tree["cat_threshold"], 2**32)
    return tree


def _pandas_categories(tail: str) -> list[list[Any]]:
    lists = json.loads(tail.partition(f"\n{PANDAS}")[2] or "null") or []
    are_lists = isinstance(lists, list) and all(isinstance(each, list) for each in lists)
    require(are_lists, "pandas_categorical must hold lists")
    return lists
