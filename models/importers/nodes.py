"""From the node arrays that tree libraries use to a Tree."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.float_order import floor_float32
from octavo.models.forms.trees import Tree
from octavo.models.importers.value_sets import ValueSet

BELOW_INFINITY = float(np.nextafter(np.finfo(np.float32).max, np.float32(0)))


def below_infinity(limits: np.ndarray) -> np.ndarray:
    """A finite threshold past float32 parts infinity from the numbers, and a Tree counts infinity
    as the largest float32."""
    return np.where(np.isfinite(limits), np.minimum(limits, BELOW_INFINITY), limits)


@dataclass(frozen=True)
class Nodes:
    """Splits and leaves in one numbering, with the root at 0. A leaf's `left` is negative."""

    left: np.ndarray
    right: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray  # the largest value that goes left
    missing_left: np.ndarray
    sets: dict[int, ValueSet] = field(default_factory=dict)  # by node: the values that go left

    @cached_property
    def reachable(self) -> np.ndarray:
        """Level by level from the root. Pruning can leave other nodes behind."""
        levels, reached = [np.array([0])], 1
        while len(splits := levels[-1][self.left[levels[-1]] >= 0]):
            levels.append(np.concatenate([self.left[splits], self.right[splits]]))
            if (reached := reached + len(levels[-1])) > len(self.left):
                raise OctavoError("a tree is damaged: its branches form a loop")
        return np.concatenate(levels)

    @property
    def splits(self) -> np.ndarray:
        return self.reachable[self.left[self.reachable] >= 0]

    def tree(self, values: np.ndarray, first_score: int = 0) -> Tree:
        """`values` has a row for every node."""
        splits, leaves = self.splits, self.reachable[self.left[self.reachable] < 0]
        renumbered = np.zeros(len(self.left), int)
        renumbered[splits] = np.arange(len(splits))
        renumbered[leaves] = ~np.arange(len(leaves))
        return Tree(
            feature=self.feature[splits],
            threshold=floor_float32(self.threshold[splits]),
            missing_left=self.missing_left[splits] != 0,
            left=renumbered[self.left[splits]],
            right=renumbered[self.right[splits]],
            leaves=values[leaves].reshape(len(leaves), -1),
            first_score=first_score,
            sets=tuple(
                self.sets[node].at(int(renumbered[node])) for node in splits if node in self.sets
            ),
        )
