"""What a composite does to one member's scores before it adds them to its own."""

import itertools
import math
from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import (
    ArraySchema,
    Indices,
    Vector,
    require,
    require_indices,
    require_shape,
)
from octavo.common.schema import Family
from octavo.models.links import to_probabilities


class ScoreStep(ArraySchema, Family):
    package: ClassVar[str] = "octavo.models.forms"

    def n_outputs(self, n_inputs: int) -> int:
        """Raises a ValueError if the step cannot take that many."""
        return n_inputs

    def apply(self, values: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Gather(ScoreStep):
    """Output i is `values[sources[i]] * scale[i] + shift[i]`."""

    kind: Literal["gather"] = "gather"
    sources: Indices
    scale: Vector
    shift: Vector

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        require_shape("scale", self.scale, len(self.sources))
        require_shape("shift", self.shift, len(self.sources))
        return self

    @classmethod
    def of(cls, sources: object, scale: object = 1.0, shift: object = 0.0) -> "Gather":
        places, scales, shifts = np.broadcast_arrays(*map(np.asarray, (sources, scale, shift)))
        return cls(sources=places, scale=scales, shift=shifts)

    def n_outputs(self, n_inputs: int) -> int:
        require_indices("sources", self.sources, n_inputs)
        return len(self.sources)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values[:, self.sources] * self.scale + self.shift


class ScoreMargin(ScoreStep):
    """The second of two scores, less the first."""

    kind: Literal["difference"] = "difference"

    def n_outputs(self, n_inputs: int) -> int:
        require(n_inputs == 2, "a difference takes two scores")
        return 1

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values[:, 1:] - values[:, :1]


class ToProbabilities(ScoreStep):
    kind: Literal["probabilities"] = "probabilities"
    link: Literal["softmax", "logistic", "huber"]

    def n_outputs(self, n_inputs: int) -> int:
        return max(n_inputs, 2)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return to_probabilities(self.link, values)


class BayesProbabilities(ScoreStep):
    """A softmax that rounds as naive Bayes does, which subtracts the logarithm of the sum.

    A probability near 1 then moves in steps of the top score's last digit, and an isotonic curve
    can have a knot on each.
    """

    kind: Literal["bayes_probabilities"] = "bayes_probabilities"

    def apply(self, values: np.ndarray) -> np.ndarray:
        ascending = np.sort(values, axis=1)
        others, top = ascending[:, :-1], ascending[:, -1:]
        return np.exp(values - (top + np.log1p(np.exp(others - top).sum(axis=1, keepdims=True))))


class ToShares(ScoreStep):
    """Each value over their sum. If that is zero, they are all equal, or with `zeros` stay zero."""

    kind: Literal["shares"] = "shares"
    zeros: bool = False

    def apply(self, values: np.ndarray) -> np.ndarray:
        total = values.sum(axis=1, keepdims=True)
        return np.where(total == 0, (not self.zeros) / values.shape[1], values / total)


class Logarithm(ScoreStep):
    kind: Literal["logarithm"] = "logarithm"
    added: float = Field(ge=0)  # to each value first
    least: float = Field(default=0, ge=0)  # which a smaller sum is raised to

    @model_validator(mode="after")
    def _check_finite(self) -> Self:
        require(self.added + self.least > 0, "a logarithm needs a positive argument")
        return self

    def apply(self, values: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(values + self.added, self.least))


class LogOdds(ScoreStep):
    """The logit of each probability, which is first kept `least` away from 0 and from 1."""

    kind: Literal["log_odds"] = "log_odds"
    least: float = Field(gt=0, lt=0.5)

    def apply(self, values: np.ndarray) -> np.ndarray:
        # A unanimous forest's share is 1, however its sum was rounded.
        is_alone = (values > 0) & (np.count_nonzero(values, axis=1, keepdims=True) == 1)
        kept = np.where(is_alone, 1, values).clip(self.least, 1 - self.least)
        return np.log(kept) - np.log1p(-kept)


class Knots(ArraySchema):
    """Straight lines between these points, and level beyond them. It never falls."""

    x: Vector
    y: Vector

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        require_shape("y", self.y, len(self.x))
        rises = (np.diff(self.x) > 0).all() and (np.diff(self.y) >= 0).all()
        require(len(self.x) and rises, "knots must ascend")
        return self


class Isotonic(ScoreStep):
    """A curve for each of the last values. Of two probabilities, only the second has one."""

    kind: Literal["isotonic"] = "isotonic"
    curves: tuple[Knots, ...] = Field(min_length=1)
    of_probabilities: bool = False  # whether the values add up to 1

    def n_outputs(self, n_inputs: int) -> int:
        require(len(self.curves) <= n_inputs, "there are more curves than values")
        return len(self.curves)

    def apply(self, values: np.ndarray) -> np.ndarray:
        columns = zip(values.T[-len(self.curves) :], self.curves, strict=True)
        return np.column_stack([np.interp(column, own.x, own.y) for column, own in columns])


class PairwiseVotes(ScoreStep):
    """From a score for each pair of classes: each class's votes, plus under 1/3 for its leads."""

    kind: Literal["pairwise"] = "pairwise"
    n_classes: int = Field(ge=3)

    def n_outputs(self, n_inputs: int) -> int:
        require(n_inputs == math.comb(self.n_classes, 2), "each pair of classes needs a score")
        return self.n_classes

    def apply(self, values: np.ndarray) -> np.ndarray:
        pairs = np.array(list(itertools.combinations(range(self.n_classes), 2)))
        first, second = np.eye(self.n_classes)[pairs.T]
        leads = values @ (first - second)
        return (values >= 0) @ first + (values < 0) @ second + leads / (3 * (np.abs(leads) + 1))


class OneHot(ScoreStep):
    """From a class's index: 1 for that class, and 0 for the others."""

    kind: Literal["one_hot"] = "one_hot"
    n_classes: int = Field(ge=1)

    def n_outputs(self, n_inputs: int) -> int:
        require(n_inputs == 1, "one_hot takes one index")
        return self.n_classes

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values == np.arange(self.n_classes)).astype(float)


class Winners(ScoreStep):
    """The place of the first top score in each group. A group of one gives 1 if it is positive."""

    kind: Literal["winners"] = "winners"
    sizes: tuple[int, ...] = Field(min_length=1)

    def n_outputs(self, n_inputs: int) -> int:
        require(min(self.sizes) > 0 and sum(self.sizes) == n_inputs, "the groups do not fit")
        return len(self.sizes)

    def apply(self, values: np.ndarray) -> np.ndarray:
        groups = np.split(values, np.cumsum(self.sizes)[:-1], axis=1)
        winners = [own.argmax(axis=1) if own.shape[1] > 1 else own[:, 0] > 0 for own in groups]
        return np.column_stack(winners).astype(float)
