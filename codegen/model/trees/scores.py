"""An ensemble's leaves as unsigned integers, whose sums order the classes as Python's do."""

import math
from dataclasses import dataclass

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.models.forms.trees import TreeEnsemble

BYTE = 255
MAX_SUM = 2**32 - 2**20  # leaves room for rounding up, and for the tie allowance
MIN_SUM = 1e-20  # that is scaled up in full; the step must stay a normal float32


@dataclass(frozen=True)
class LeafScores:
    """Score k is `offset + (start[k] + the sum of leaves) / scale`. Two classes have one score."""

    ctype: str
    leaves: np.ndarray  # the distinct ones, [leaves, values]
    indices: list[np.ndarray]  # for each tree, its leaves' rows in `leaves`
    first_scores: list[int]
    start: np.ndarray
    offset: float = 0.0
    scale: float = 1.0
    error: float = 0.0  # the most that rounding moves one sum, in its own units
    are_shares: bool = False  # whether every leaf is a set of class shares that adds up to 1

    @property
    def count(self) -> int:
        return len(self.start)

    @property
    def top_shift(self) -> int:
        """Shifting a sum down by this leaves its top byte."""
        return 8 * np.dtype(self.ctype.removesuffix("_t")).itemsize - 8

    @property
    def tie_allowance(self) -> int:
        """Class shares often tie exactly, and rounding must not then favour the later class."""
        return math.ceil(2 * self.error) if self.are_shares else 0

    @property
    def share_factor(self) -> int:
        """In 65536ths, what takes the top 16 bits of a forest's sum to its share in 32768ths."""
        all_votes = self.scale * (2 if self.count == 1 else 1) * 2.0 ** (8 - self.top_shift)
        return math.ceil(2**31 / all_votes)

    @property
    def zero(self) -> int:
        """The 32-bit sum whose score is nearest to zero. Narrower sums fit a float, and give 0."""
        return min(max(round(-self.offset * self.scale), 0), MAX_SUM) * (self.ctype == "uint32_t")

    def cut(self, threshold: float) -> int:
        """The second of two classes wins with a sum above this."""
        exact = min(max((threshold - self.offset) * self.scale, -1), 2**32)
        # A threshold too small to survive that subtraction still decides a tie.
        cut = math.ceil(exact) - 1 if threshold < 0 else math.floor(exact)
        return cut + self.tie_allowance

    def largest(self, tree: int) -> int:
        return int(self.leaves[self.indices[tree]].max())

    def literal(self, value: float) -> str:
        return f"0x{int(value):X}u" if self.ctype == "uint32_t" else f"{int(value)}u"


def plan_scores(job: Job, ensemble: TreeEnsemble) -> LeafScores:
    values, first_scores, base = _leaf_values(job, ensemble)
    divisor = len(values) if ensemble.combine == "mean" else 1
    if ensemble.combine == "median":
        return _as_floats([leaves + base for leaves in values], first_scores, np.zeros(1))
    are_shares = (
        divisor > 1
        and not ensemble.base.any()
        and all(
            (tree.leaves >= 0).all() and np.allclose(tree.leaves.sum(axis=1), 1, rtol=0, atol=1e-12)
            for tree in ensemble.trees
        )
    )
    scores = _as_integers(values, first_scores, base, divisor, are_shares)
    if job.model.classes is None:
        # A fixed step is too coarse for a forest whose targets span many orders of size.
        sizes = np.abs(np.concatenate(values))
        small = np.quantile(sizes[sizes > 0], 0.01) if sizes.any() else np.inf
        coarse = regression_error(scores) > job.tolerance * small and sizes.max() > 1e3 * small
        if (coarse and divisor > 1) or 0 < sizes.max() < MIN_SUM:
            return _as_floats([leaves / divisor for leaves in values], first_scores, base)
    return scores


def regression_error(scores: LeafScores) -> float:
    """The absolute error of a regressor's score: its leaves' rounding, then float32's."""
    return scores.error / scores.scale + abs(scores.offset) * 2.0**-22


def _leaf_values(
    job: Job, ensemble: TreeEnsemble
) -> tuple[list[np.ndarray], list[int], np.ndarray]:
    """Leaves of one width. Two scores become their difference."""
    trees, count = ensemble.trees, ensemble.n_scores
    if count != 2 and all(tree.leaves.shape[1] == 1 for tree in trees):
        return [t.leaves for t in trees], [t.first_score for t in trees], ensemble.base
    mixing = np.array([[-1.0], [1.0]]) if job.model.is_binary else np.eye(count)
    values = [tree.leaves @ mixing[tree.outputs] for tree in trees]
    return values, [0] * len(trees), ensemble.base @ mixing


def _as_floats(values: list[np.ndarray], first_scores: list[int], base: np.ndarray) -> LeafScores:
    return LeafScores("float", *_distinct(values), first_scores, start=base)


def _as_integers(
    values: list[np.ndarray],
    first_scores: list[int],
    base: np.ndarray,
    divisor: int,
    are_shares: bool,
) -> LeafScores:
    # Each tree's least value moves into the start, which makes its leaves unsigned.
    start, span, lifted = base * divisor, np.zeros(len(base)), []
    for leaves, first in zip(values, first_scores, strict=True):
        least = (-1.0 if len(base) == 1 else 0.0) if are_shares else leaves.min(axis=0)
        lifted.append(leaves - least)
        own = slice(first, first + leaves.shape[1])
        start[own] += least
        span[own] += 1 - least if are_shares else lifted[-1].max(axis=0)
    offset = start.min()
    start -= offset
    ctype, scale = _precision(np.concatenate([start, *map(np.ravel, lifted)]), max(start + span))
    if are_shares and ctype == "uint32_t" and divisor <= BYTE:
        # Whole votes then touch the top byte alone.
        scale = BYTE // divisor * (2.0**24 if len(base) > 1 else 2.0**23)

    rounded = [np.rint(leaves * scale) for leaves in lifted]
    errors = np.abs(np.rint(start * scale) - start * scale)
    for leaves, whole, first in zip(lifted, rounded, first_scores, strict=True):
        errors[first : first + leaves.shape[1]] += np.abs(whole - leaves * scale).max(axis=0)
    return LeafScores(
        ctype,
        *_distinct([leaves.astype(np.int64) for leaves in rounded]),
        first_scores,
        start=np.rint(start * scale).astype(np.int64),
        offset=float(offset / divisor),
        scale=scale * divisor,
        error=float(errors.max()),
        are_shares=are_shares,
    )


def _precision(values: np.ndarray, largest: float) -> tuple[str, float]:
    """The narrowest type that holds every sum exactly, or else 32 bits; and its scale."""
    for ctype, limit in (("uint8_t", 254), ("uint16_t", 65_534), ("uint32_t", MAX_SUM)):
        scale = 2.0 ** math.floor(math.log2(limit / max(largest, MIN_SUM)))
        if ctype == "uint32_t" or not (values * scale % 1).any():
            break
    return ctype, scale


def _distinct(values: list[np.ndarray]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct rows in ascending order, and where each tree's leaves are among them."""
    rows, indices = np.unique(np.concatenate(values), axis=0, return_inverse=True)
    return rows, np.split(indices.ravel(), np.cumsum([len(leaves) for leaves in values])[:-1])
