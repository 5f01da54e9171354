"""Trees as linked nodes, without the splits that cannot matter."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.models.c_types import INT16
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms.trees import Tree, as_compared


@dataclass(eq=False)
class Leaf:
    value: int  # an index into the distinct leaves, or a class
    rows: int = 0  # example rows that end here
    share: float = 1.0  # of all rows, how many are expected here
    size: int = 0


@dataclass(eq=False)
class Split:
    feature: int
    threshold: float
    missing_left: bool
    left: "Node"
    right: "Node"
    rows: int
    size: int  # comparisons in this subtree
    share: float = 1.0
    depth: int = 0
    # For a split on a set, which has no threshold: a tree whose leaves are 1 for left, 0 for right.
    search: "Split | None" = None

    @property
    def comparisons(self) -> list["Split"]:
        return list(splits_of(self.search)) if self.search else [self]


Node = Leaf | Split


def link(tree: Tree, leaf_values: np.ndarray, job: Job) -> Node:
    """The tree's root, its leaves holding `leaf_values`."""
    counts = np.zeros(len(tree.leaves), int)
    if job.examples is not None:
        counts = np.bincount(tree.reach(as_compared(job.examples)), minlength=len(counts))
    leaves = zip(leaf_values.tolist(), counts.tolist(), strict=True)
    nodes: dict[int, Node] = {~index: Leaf(*leaf) for index, leaf in enumerate(leaves)}
    sets = {own.split: own for own in tree.sets}
    for index in reversed(range(len(tree.feature))):
        left, right = nodes[tree.left[index]], nodes[tree.right[index]]
        feature, missing_left = int(tree.feature[index]), bool(tree.missing_left[index])
        thresholds, starts_left = [float(tree.threshold[index])], True
        if own := sets.get(index):
            thresholds = own.thresholds.tolist() or [FLOAT32_MAX]
            starts_left = -FLOAT32_MAX in own.first
        if job.inputs == "int16":
            thresholds, starts_left = _between_integers(thresholds, starts_left)
        if not starts_left:
            left, right, missing_left = right, left, not missing_left
        rows = left.rows + right.rows
        if isinstance(left, Leaf) and isinstance(right, Leaf) and left.value == right.value:
            nodes[index] = Leaf(left.value, rows)
        elif not thresholds:
            nodes[index] = left
        else:
            size = len(thresholds) + left.size + right.size
            split = Split(feature, thresholds[0], missing_left, left, right, rows, size)
            if len(thresholds) > 1:
                split.search = _search(split, thresholds, starts_left=True)
            nodes[index] = split
    _spread_shares(nodes[tree.root])
    return nodes[tree.root]


def _between_integers(thresholds: list[float], starts_left: bool) -> tuple[list[float], bool]:
    """The thresholds at which an int16 changes sides, and whether the least goes left."""
    floors = Counter(map(math.floor, thresholds))
    changes = [floor for floor, count in floors.items() if count % 2]
    below = sum(floor < INT16.min for floor in changes)
    within = [float(floor) for floor in changes if INT16.min <= floor < INT16.max]
    return within, starts_left != bool(below % 2)


def _search(split: Split, thresholds: list[float], starts_left: bool) -> Split:
    """Bisects thresholds at each of which the side changes."""
    middle = len(thresholds) // 2
    ends_left = starts_left != bool(middle % 2)
    below, above = (
        _search(split, part, side) if part else Leaf(int(side))
        for part, side in (
            (thresholds[:middle], starts_left),
            (thresholds[middle + 1 :], not ends_left),
        )
    )
    # NaN takes the half that is sure to hold its side.
    missing_left = ends_left == split.missing_left
    return Split(split.feature, thresholds[middle], missing_left, below, above, 0, len(thresholds))


def splits_of(*roots: Node) -> Iterator[Split]:
    """Parents come before their children."""
    pending = list(reversed(roots))
    while pending:
        if isinstance(node := pending.pop(), Split):
            yield node
            pending += [node.right, node.left]


def comparisons_of(splits: Iterable[Split]) -> list[Split]:
    return [comparison for split in splits for comparison in split.comparisons]


def leaves_of(*roots: Node) -> Iterator[Leaf]:
    children = (child for split in splits_of(*roots) for child in (split.left, split.right))
    return (node for node in (*roots, *children) if isinstance(node, Leaf))


def expected_depth(root: Node) -> float:
    return sum(split.share for split in comparisons_of(splits_of(root)))


def _spread_shares(root: Node) -> None:
    for split in splits_of(root):
        if split.search:
            split.search.share = split.share
            _spread_shares(split.search)
        for child in (split.left, split.right):
            child.share = split.share * (child.rows + 1) / (split.rows + 2)
            if isinstance(child, Split):
                child.depth = split.depth + 1
