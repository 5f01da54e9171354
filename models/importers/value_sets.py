"""Sets of float32 values, from which the importers make a tree's splits on sets."""

from typing import Any, NamedTuple

import numpy as np

from octavo.models.float_order import FLOAT32_MAX, MAX_ORDINAL, from_ordinal, to_ordinal
from octavo.models.forms.trees import SplitSet, Tree, TreeEnsemble


class ValueSet(NamedTuple):
    """The number line in pieces. Piece i begins at the ordinal `starts[i]`."""

    starts: np.ndarray
    inside: np.ndarray

    @classmethod
    def toggling(cls, starts_inside: bool, lasts: np.ndarray) -> "ValueSet":
        """Membership changes after each of these ascending ordinals."""
        starts = np.unique(np.r_[-MAX_ORDINAL, lasts[lasts < MAX_ORDINAL] + 1])
        return cls(starts, starts_inside ^ (np.searchsorted(lasts, starts) % 2 == 1))

    @classmethod
    def of(cls, first: Any, last: Any) -> "ValueSet":
        """Ranges that include both ends."""
        return cls.toggling(False, np.empty(0, int)).with_ranges(first, last, True)

    @classmethod
    def at_most(cls, threshold: float) -> "ValueSet":
        return cls.of([-FLOAT32_MAX], [threshold])

    @classmethod
    def whole_parts(cls, numbers: np.ndarray) -> "ValueSet":
        """The values that round down to one of the numbers."""
        return cls.of(numbers, from_ordinal(to_ordinal(numbers + 1) - 1))

    def __invert__(self) -> "ValueSet":
        return ValueSet(self.starts, ~self.inside)

    def with_ranges(self, first: Any, last: Any, inside: Any) -> "ValueSet":
        """Puts each of some separate ranges inside or outside, and joins like pieces."""
        order = np.argsort(first)
        first, last = to_ordinal(first)[order], to_ordinal(last)[order]
        starts = np.unique(np.r_[self.starts, first, last[last < MAX_ORDINAL] + 1])
        flags = self.inside[np.searchsorted(self.starts, starts, "right") - 1]
        ranges = np.searchsorted(last, starts)
        within = np.searchsorted(first, starts, "right") > ranges
        flags[within] = np.broadcast_to(inside, len(order))[order][ranges[within]]
        changes = np.r_[True, flags[1:] != flags[:-1]]
        return ValueSet(starts[changes], flags[changes])

    def at(self, split: int) -> SplitSet:
        lasts = np.r_[self.starts[1:] - 1, MAX_ORDINAL]
        first, last = (from_ordinal(ends[self.inside]) for ends in (self.starts, lasts))
        return SplitSet(split=split, first=first, last=last)


def set_bits(words: np.ndarray) -> np.ndarray:
    """The places of the ones in a bit set of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def with_sets(ensemble: TreeEnsemble, changes: dict[int, tuple[ValueSet, bool]]) -> TreeEnsemble:
    """`changes` gives splits, counted over all trees, the values that go left and NaN's side."""
    if not changes:
        return ensemble
    trees, start = [], 0
    for tree in ensemble.trees:
        own = {i: changes[start + i] for i in range(len(tree.feature)) if start + i in changes}
        trees.append(_with_sets(tree, own) if own else tree)
        start += len(tree.feature)
    return ensemble.replace(trees=trees)


def _with_sets(tree: Tree, changes: dict[int, tuple[ValueSet, bool]]) -> Tree:
    """A set with one edge becomes a threshold, which is faster."""
    threshold, missing_left = tree.threshold.copy(), tree.missing_left.copy()
    swapped = np.zeros(len(threshold), bool)
    sets = [own for own in tree.sets if own.split not in changes]
    for split, (values, missing_left[split]) in changes.items():
        if len(values.starts) > 2:
            sets.append(values.at(split))
        else:
            threshold[split] = from_ordinal(np.r_[values.starts - 1, MAX_ORDINAL][1])
            swapped[split] = not values.inside[0]
    return tree.replace(
        threshold=threshold,
        missing_left=missing_left ^ swapped,
        left=np.where(swapped, tree.right, tree.left),
        right=np.where(swapped, tree.left, tree.right),
        sets=sorted(sets, key=lambda own: own.split),
    )


def with_zero_as_missing(ensemble: TreeEnsemble) -> TreeEnsemble:
    changes: dict[int, tuple[ValueSet, bool]] = {}
    for tree in ensemble.trees:
        sets = {own.split: ValueSet.of(own.first, own.last) for own in tree.sets}
        for split, missing_left in enumerate(tree.missing_left.tolist()):
            values = sets.get(split) or ValueSet.at_most(tree.threshold[split])
            changes[len(changes)] = values.with_ranges([0], [0], missing_left), missing_left
    return with_sets(ensemble, changes)
