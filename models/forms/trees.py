"""One decision tree, or many."""

from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_serializer, model_validator

from octavo.common.arrays import (
    ArraySchema,
    Flags,
    Indices,
    Matrix,
    Vector,
    require,
    require_indices,
    require_shape,
)
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms import Form


class SplitSet(ArraySchema):
    """The numbers that a split sends left: ranges from `first[i]` to `last[i]`, both included."""

    split: int = Field(ge=0)
    first: Vector
    last: Vector

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        require_shape("last", self.last, len(self.first))
        require(_are_float32(self.first) and _are_float32(self.last), "ranges must be float32")
        in_order = (self.first <= self.last).all() and (self.last[:-1] < self.first[1:]).all()
        require(in_order, "ranges must ascend without overlapping")
        return self

    def holds(self, values: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.first, values, "right") > np.searchsorted(self.last, values)

    @property
    def thresholds(self) -> np.ndarray:
        """Ascending. Each is the last float32 before the side changes."""
        before = np.nextafter(self.first[self.first > -FLOAT32_MAX].astype(np.float32), -np.inf)
        ends = np.concatenate([before, self.last[self.last < FLOAT32_MAX]])
        values, counts = np.unique(ends, return_counts=True)
        return values[counts == 1]  # ranges that touch are one


class Tree(ArraySchema):
    """Split i sends a row left if its float32 `feature[i]` is at most `threshold[i]`.

    A split that is in `sets`, such as one on categories, ignores its threshold. NaN follows
    `missing_left` at either kind of split.

    A child is a later split's index, or `~leaf`. A leaf's values add to the scores from
    `first_score` on. An infinite input counts as the largest finite one.
    """

    feature: Indices
    threshold: Vector
    missing_left: Flags
    left: Indices
    right: Indices
    leaves: Matrix  # [leaves, values]
    first_score: int = Field(default=0, ge=0)
    sets: tuple[SplitSet, ...] = ()

    @model_serializer
    def _as_plain_data(self) -> dict[str, Any]:
        """Leaves out empty `sets`, which must not change the hash of what decides."""
        fields = {name: value for name, value in self if name != "sets" or value}
        return {name: v.tolist() if isinstance(v, np.ndarray) else v for name, v in fields.items()}

    @model_validator(mode="after")
    def _check_structure(self) -> Self:
        splits = len(self.feature)
        for name in ("threshold", "missing_left", "left", "right"):
            require_shape(name, getattr(self, name), splits)
        require(len(self.leaves) == splits + 1, "a tree has one more leaf than splits")
        require(self.leaves.size, "a leaf has at least one value")
        nodes = np.sort(np.concatenate([[self.root], self.left, self.right]))
        require(
            np.array_equal(nodes, np.arange(-splits - 1, splits)),
            "every split and leaf must be reached exactly once",
        )
        for children in (self.left, self.right):
            later = (children < 0) | (children > np.arange(splits))
            require(later.all(), "a split must come before its children")
        require(_are_float32(self.threshold), "thresholds must be float32")
        with_sets = [own.split for own in self.sets]
        require(all(split < splits for split in with_sets), "a set names a split that is not there")
        require(len(set(with_sets)) == len(with_sets), "a split has at most one set")
        return self

    @property
    def root(self) -> int:
        return 0 if len(self.feature) else ~0

    @property
    def outputs(self) -> slice:
        return slice(self.first_score, self.first_score + self.leaves.shape[1])

    @property
    def has_set(self) -> np.ndarray:
        """For each split."""
        flags = np.zeros(len(self.feature), bool)
        flags[[own.split for own in self.sets]] = True
        return flags

    def reach(self, rows: np.ndarray) -> np.ndarray:
        """The leaf that each row reaches. Rows come from `as_compared`."""
        nodes = np.full(len(rows), self.root)
        walking = np.flatnonzero(nodes >= 0)
        sets, has_set = {own.split: own for own in self.sets}, self.has_set
        while len(walking):
            splits = nodes[walking]
            values = rows[walking, self.feature[splits]]
            goes_left = values <= self.threshold[splits]
            for split in np.unique(splits[has_set[splits]]):
                goes_left[splits == split] = sets[split].holds(values[splits == split])
            goes_left = np.where(np.isnan(values), self.missing_left[splits], goes_left)
            nodes[walking] = np.where(goes_left, self.left[splits], self.right[splits])
            walking = walking[nodes[walking] >= 0]
        return ~nodes


class TreeEnsemble(Form):
    """Scores are `base` plus the sum, the mean or the weighted median of the leaves reached."""

    kind: Literal["trees"] = "trees"
    width: int = Field(ge=1)
    trees: tuple[Tree, ...] = Field(min_length=1)
    base: Vector
    combine: Literal["sum", "mean", "median"] = "sum"
    median_weights: Vector | None = None

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        for tree in self.trees:
            require_indices("a tree's features", tree.feature, self.width)
            require(tree.outputs.stop <= self.n_scores, "a leaf has more values than scores")
        weighted = self.median_weights is not None
        require(weighted == (self.combine == "median"), "only a median has weights, and needs them")
        if self.median_weights is not None:
            require_shape("median_weights", self.median_weights, len(self.trees))
            require((self.median_weights >= 0).all(), "median_weights cannot be negative")
            require(self.n_scores == 1, "a median gives one score")
        return self

    @property
    def n_inputs(self) -> int:
        return self.width

    @property
    def n_scores(self) -> int:
        return len(self.base)

    @property
    def split_features(self) -> np.ndarray:
        """Of every split, tree after tree."""
        return np.concatenate([tree.feature for tree in self.trees])

    @property
    def split_thresholds(self) -> np.ndarray:
        return np.concatenate([tree.threshold for tree in self.trees])

    @property
    def split_has_set(self) -> np.ndarray:
        return np.concatenate([tree.has_set for tree in self.trees])

    def comparisons(self) -> tuple[np.ndarray, np.ndarray]:
        """The feature and threshold of every comparison, of which a set may need many."""
        plain = ~self.split_has_set
        features, thresholds = [self.split_features[plain]], [self.split_thresholds[plain]]
        for tree in self.trees:
            for own in tree.sets:
                thresholds.append(own.thresholds)
                features.append(np.full(len(thresholds[-1]), tree.feature[own.split]))
        return np.concatenate(features), np.concatenate(thresholds)

    def inputs_read(self) -> np.ndarray:
        return np.unique(self.split_features)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        rows = as_compared(rows)
        if self.median_weights is not None:
            values = np.hstack([tree.leaves[tree.reach(rows)] for tree in self.trees])
            return self.base + _weighted_median(values, self.median_weights)
        total = np.zeros((len(rows), self.n_scores))
        for tree in self.trees:
            total[:, tree.outputs] += tree.leaves[tree.reach(rows)]
        return self.base + (total / len(self.trees) if self.combine == "mean" else total)


def as_compared(rows: np.ndarray) -> np.ndarray:
    return np.clip(rows, -FLOAT32_MAX, FLOAT32_MAX).astype(np.float32)


def _are_float32(values: np.ndarray) -> bool:
    return bool((as_compared(values) == values).all())


def _weighted_median(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    order = np.argsort(values, axis=1)
    running = np.cumsum(weights[order], axis=1)
    middle = (running >= 0.5 * running[:, -1:]).argmax(axis=1, keepdims=True)
    return np.take_along_axis(values, np.take_along_axis(order, middle, axis=1), axis=1)
