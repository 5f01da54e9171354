"""Trees' thresholds, restated for the float32 values that the C compares with them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from octavo.models.float_order import MAX_ORDINAL, floor_float32, from_ordinal, to_ordinal
from octavo.models.forms.trees import SplitSet, Tree, TreeEnsemble, as_compared
from octavo.models.importers.columns import Column
from octavo.models.importers.readings import (
    MAX_GAP,
    MIN_GRID_VALUES,
    readings,
    resolution,
    usual_grids,
)
from octavo.models.importers.recoding import Others
from octavo.models.importers.registry import Lowered
from octavo.models.importers.value_sets import ValueSet, with_sets
from octavo.models.inputs import Inputs

# The most that float32 moves a projection, as a share of its terms.
PROJECTION_ROUNDING = 2.0**-20
NO_EXAMPLES = np.empty(0)


def fold_into_trees(lowered: Lowered, columns: list[Column], examples: np.ndarray) -> TreeEnsemble:
    """The same trees on the raw columns. Each threshold becomes the last float32 to go left."""
    ensemble, thresholds = _trees(lowered)
    missing_left = np.concatenate([tree.missing_left for tree in ensemble.trees])
    last_left = np.zeros(len(thresholds), int)
    for splits, places, own in _by_column(lowered, columns):
        last_left[splits] = own.last_left(examples[:, own.column.index])[places]
        if own.column.is_filled:
            missing_left[splits] = own.goes_left(np.array([np.nan]))[places]

    # A split that sends no number left becomes one that sends all left, its children swapped.
    swapped = last_left < -MAX_ORDINAL
    raw_thresholds = from_ordinal(np.where(swapped, MAX_ORDINAL, last_left))
    sources = np.array([column.index for column in columns])
    trees = [
        tree.replace(
            feature=sources[tree.feature],
            threshold=raw_thresholds[own],
            missing_left=missing_left[own] ^ swapped[own],
            left=np.where(swapped[own], tree.right, tree.left),
            right=np.where(swapped[own], tree.left, tree.right),
        )
        for tree, own in _with_splits(ensemble)
    ]
    folded = ensemble.replace(width=examples.shape[1], trees=trees)
    return with_sets(folded, dict(_folded_sets(lowered, columns, examples)))


def _folded_sets(
    lowered: Lowered, columns: list[Column], examples: np.ndarray
) -> Iterator[tuple[int, tuple[ValueSet, bool]]]:
    """For each split that is no plain comparison: the inputs that go left, and whether NaN does."""
    ensemble, thresholds = _trees(lowered)
    features, is_set = ensemble.split_features, ~_compares(ensemble, columns)
    missing_left = np.concatenate([tree.missing_left for tree in ensemble.trees])
    sets = {at.start + own.split: own for t, at in _with_splits(ensemble) for own in t.sets}
    for feature in np.unique(features[is_set]):
        column, splits = columns[feature], np.flatnonzero(is_set & (features == feature)).tolist()
        edges = [_edges(lowered, sets.get(split), thresholds[split]) for split in splits]
        own = _Limits(lowered, column, np.unique(np.concatenate([each for _, each in edges])))
        keys, values, missing, other = column.lookup
        compared = own.compared(np.r_[values, missing, other or 0])
        last_left = None if column.is_table else own.last_left(examples[:, column.index])
        for split, (starts_left, limits) in zip(splits, edges, strict=True):
            left = starts_left ^ (np.searchsorted(limits, compared) % 2 == 1)
            left[np.isnan(compared)] = missing_left[split]
            if last_left is not None:
                inputs = ValueSet.toggling(starts_left, last_left[own.limits.searchsorted(limits)])
            elif column.recoding and column.recoding.other is Others.REFUSED and len(keys):
                # Other numbers never arrive, so they may go with a key, which takes fewer ranges.
                inputs = ValueSet(np.r_[-MAX_ORDINAL, to_ordinal(keys[1:])], left[:-2])
            else:
                inputs = ValueSet.toggling(left[-1], np.empty(0, int))
            yield split, (inputs.with_ranges(keys, keys, left[:-2]), bool(left[-2]))


def _edges(lowered: Lowered, own: SplitSet | None, threshold: float) -> tuple[bool, np.ndarray]:
    """Whether the lowest values go left, and the last value before each change of side."""
    if own is None:
        return True, np.array([threshold])
    values = ValueSet.of(own.first, own.last)
    lasts, firsts = (from_ordinal(values.starts[1:] - less).astype(float) for less in (1, 0))
    if lowered.wide_thresholds:
        is_threshold = (lasts <= threshold) & (threshold < firsts)
        lasts = np.where(is_threshold, threshold, (lasts + firsts) / 2)
    return bool(values.inside[0]), lasts


def _compares(ensemble: TreeEnsemble, columns: list[Column]) -> np.ndarray:
    """For each split, whether it comes down to one threshold on an input."""
    is_recoded = np.array([column.recoding is not None for column in columns])
    return ~ensemble.split_has_set & ~is_recoded[ensemble.split_features]


def was_fitted_in_float32(
    lowered: Lowered, singles: list[Column], doubles: list[Column], examples: np.ndarray
) -> bool:
    """Whether the thresholds show it. The columns are the steps' for rows of each type."""
    if lowered.wide_thresholds:
        # The midpoint of two float32 leaves the last bits of a float64 empty. LightGBM takes the
        # float64 after it.
        bits = np.concatenate(lowered.wide_thresholds).view(np.uint64)
        varies = len(np.unique(bits)) > 1  # a lone one, as in Bernoulli naive Bayes, shows nothing
        return bool(varies and np.mean((bits + 1) % 2**16 <= 2) > 0.99)
    single, double = (
        [own for _, _, own in _by_column(lowered, columns)] for columns in (singles, doubles)
    )
    if lowered.splits_on_values:
        return all(own.meets_values for own in single) and not all(o.meets_values for o in double)
    gain = 0
    for narrow, wide in zip(single, double, strict=True):
        values = examples[:, wide.column.index] if len(examples) else wide.likely_readings
        gain += narrow.reproduced(as_compared(values)) - wide.reproduced(values)
    return gain > 0


def split_finer_than_float32(lowered: Lowered, columns: list[Column]) -> int | None:
    """The first input on which histogram boosting has several bins within one float32 step."""
    if lowered.wide_thresholds and all(column.is_plain for column in columns):
        for _, _, own in _by_column(lowered, columns):
            inside = np.abs(own.crossing) < MAX_ORDINAL - 1
            # LightGBM gives zero a bin of its own, which says nothing about the readings.
            are_apart = np.diff(own.limits[inside]) > 1e-34
            if (are_apart & (np.diff(own.crossing[inside]) == 0)).any():
                return own.column.index
    return None


@dataclass(frozen=True)
class _Limits:
    """The distinct thresholds of one column, as the estimator has them."""

    lowered: Lowered
    column: Column
    limits: np.ndarray

    def compared(self, raw: np.ndarray) -> np.ndarray:
        """What the estimator's trees hold against their thresholds."""
        values = self.column.evaluate(raw.astype(float))
        return values if self.lowered.wide_thresholds else as_compared(values)

    def goes_left(self, raw: np.ndarray) -> np.ndarray:
        return self.compared(raw) <= self.limits

    @cached_property
    def crossing(self) -> np.ndarray:
        """For each limit, the ordinal of the last float32 that goes left at face value."""
        low = np.full(len(self.limits), -MAX_ORDINAL - 1)
        high = np.full(len(self.limits), MAX_ORDINAL + 1)
        while (high - low > 1).any():
            middle = (low + high + 1) // 2
            left = (middle < high) & self.goes_left(from_ordinal(middle))
            low, high = np.where(left, middle, low), np.where(left, high, middle)
        return low

    def beside(self, *steps: int) -> np.ndarray:
        ordinals = self.crossing + np.array(steps)[:, None]
        return from_ordinal(ordinals.clip(-MAX_ORDINAL, MAX_ORDINAL))

    def read(self, singles: np.ndarray, examples: np.ndarray = NO_EXAMPLES) -> np.ndarray:
        return singles if self.column.starts_in_float32 else readings(singles, examples)

    @property
    def inner(self) -> slice:
        """Leaves out the ends, where a limit may only part the readings from missing values."""
        return slice(1, -1) if len(self.limits) > MIN_GRID_VALUES else slice(None)

    @property
    def meets_values(self) -> bool:
        """Whether at each limit a reading gives exactly the first value to go right."""
        values = self.compared(self.read(self.beside(0, 1, 2)))
        met = np.any(to_ordinal(values) == to_ordinal(self.limits) + 1, axis=0)
        return bool(met[self.inner].all())

    def reproduced(self, raw: np.ndarray) -> int:
        """How many of the limits could have come from fitting on these readings."""
        values = np.unique(self.compared(raw[np.isfinite(raw)])).astype(float)
        if not len(values):
            return 0
        if self.lowered.splits_on_values:
            return int(np.isin(to_ordinal(self.limits) + 1, to_ordinal(as_compared(values))).sum())
        places = np.searchsorted(values, self.limits)[:, None] + np.arange(-MAX_GAP, MAX_GAP + 1)
        near = values[places.clip(0, len(values) - 1)]
        midpoints = (near[:, :, None] + near[:, None, :]) / 2
        if not self.lowered.wide_thresholds:
            midpoints = floor_float32(midpoints)
        return int((midpoints == self.limits[:, None, None]).any(axis=(1, 2)).sum())

    @cached_property
    def likely_readings(self) -> np.ndarray:
        """For want of examples: the usual grid of readings that best reproduces the limits."""
        grids = usual_grids(self.beside(0)[0], self.inner)
        # A data frame may hold a column in float32, and have it scaled in float64.
        grids += [as_compared(grid).astype(float) for grid in grids]
        return max(grids, key=self.reproduced, default=NO_EXAMPLES)

    def last_left(self, examples: np.ndarray) -> np.ndarray:
        """For each limit, the ordinal of the last float32 whose reading goes left."""
        # A reading lies within half a step of its float32, so only these two can change sides.
        pair = self.beside(0, 1)
        examples = examples if len(examples) else self.likely_readings
        left = self.goes_left(self.read(pair, examples))
        if not len(examples) and self._sit_on_adc_readings():
            # Each limit's own reading goes right, whichever of the two it rounds to.
            left = np.array(
                [self.goes_left(pair.mean(axis=0, dtype=float)), np.zeros_like(left[1])]
            )
        inside = (self.crossing >= -MAX_ORDINAL) & (self.crossing < MAX_ORDINAL)
        return np.where(inside, self.crossing - 1 + left.sum(axis=0), self.crossing)

    def _sit_on_adc_readings(self) -> bool:
        """Whether the training values at the limits lie on a grid, yet are not short decimals."""
        if not self.lowered.splits_on_values or self.meets_values:
            return False
        values = np.unique(self.beside(1)[0, self.inner]).astype(float)
        return resolution(values, tolerance=0.01) is not None


def _trees(lowered: Lowered) -> tuple[TreeEnsemble, np.ndarray]:
    """The ensemble, and every split's threshold in full."""
    ensemble, wide = lowered.form, lowered.wide_thresholds
    assert isinstance(ensemble, TreeEnsemble)
    return ensemble, np.concatenate(wide) if wide else ensemble.split_thresholds


def _by_column(
    lowered: Lowered, columns: list[Column]
) -> Iterator[tuple[np.ndarray, np.ndarray, _Limits]]:
    """For each column that is read: its splits, their places among its limits, and those."""
    ensemble, thresholds = _trees(lowered)
    features = np.where(_compares(ensemble, columns), ensemble.split_features, -1)
    for feature in np.unique(features[features >= 0]):
        limits, places = np.unique(thresholds[features == feature], return_inverse=True)
        yield features == feature, places, _Limits(lowered, columns[feature], limits)


def after_projection(
    lowered: Lowered, inputs: Inputs, examples: np.ndarray, projected: np.ndarray
) -> TreeEnsemble:
    """Thresholds moved, by no more than rounding, so that each example takes the estimator's side.

    `projected` is what the estimator's own steps make of the examples. Boosting puts thresholds on
    those very values, and a projection of the rows in float32 lands on either side of them.
    """
    ensemble, thresholds = _trees(lowered)
    # Rounded as a projected value is, so that a value equal to a threshold still goes left.
    moved = as_compared(thresholds)
    ensemble = ensemble.replace(
        trees=[tree.replace(threshold=moved[own]) for tree, own in _with_splits(ensemble)]
    )
    if not len(examples):
        return ensemble
    assert inputs.projection is not None
    ours = as_compared(inputs.apply(as_compared(examples).astype(float)))
    sizes = np.abs(inputs.cleaned(examples)).mean(axis=0) + np.abs(inputs.centre)
    reach = PROJECTION_ROUNDING * (np.abs(inputs.projection * inputs.scale) @ sizes)
    return keeping_sides(lowered, ensemble, projected, ours, reach)


def keeping_sides(
    lowered: Lowered,
    ensemble: TreeEnsemble,
    theirs: np.ndarray,
    ours: np.ndarray,
    reach: np.ndarray,
) -> TreeEnsemble:
    """`ensemble`, its thresholds moved to part `ours` as the estimator's trees part `theirs`.

    Both tables, and `reach`, which limits the moves, have a column for each input of those trees.
    """
    original, thresholds = _trees(lowered)
    features, moved = original.split_features, as_compared(ensemble.split_thresholds)
    theirs = theirs if lowered.wide_thresholds else as_compared(theirs)
    for feature in np.unique(features):
        splits = features == feature
        wanted = _parting(moved[splits], thresholds[splits], theirs[:, feature], ours[:, feature])
        with np.errstate(over="ignore"):
            near = np.abs(wanted - moved[splits]) <= reach[feature] + np.abs(np.spacing(wanted))
        moved[splits] = np.where(near, wanted, moved[splits])
    trees = [tree.replace(threshold=moved[own]) for tree, own in _with_splits(ensemble)]
    return ensemble.replace(trees=trees)


def _parting(
    start: np.ndarray, limits: np.ndarray, theirs: np.ndarray, ours: np.ndarray
) -> np.ndarray:
    """The float32 nearest to `start` that parts `ours` as each limit parts `theirs`."""
    order = np.argsort(theirs)
    ordinals = to_ordinal(ours[order])
    lefts = np.searchsorted(theirs[order].astype(float), limits, side="right")
    lowest = np.r_[-MAX_ORDINAL, np.maximum.accumulate(ordinals)][lefts]
    highest = np.r_[np.minimum.accumulate(ordinals[::-1])[::-1] - 1, MAX_ORDINAL][lefts]
    return from_ordinal(np.clip(to_ordinal(start), lowest, highest))


def _with_splits(ensemble: TreeEnsemble) -> Iterator[tuple[Tree, slice]]:
    """Each tree, and where its splits lie among the ensemble's."""
    start = 0
    for tree in ensemble.trees:
        yield tree, slice(start, start := start + len(tree.feature))
