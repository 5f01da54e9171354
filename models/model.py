"""A fitted model as plain data, and what it predicts."""

import itertools
import math
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import dense, require, require_indices
from octavo.common.errors import OctavoError
from octavo.common.schema import Schema
from octavo.models.categories import Categories, encoded
from octavo.models.forms import Form
from octavo.models.forms.derived import Derived
from octavo.models.headings import has_headings, in_order
from octavo.models.inputs import Inputs
from octavo.models.links import Link, to_probabilities, to_value

REFUSED = -1
Label = bool | int | float | str


class Affine(NamedTuple):
    """The form's inputs are `(x[columns] - centre) @ matrix.T + shift`."""

    columns: np.ndarray
    centre: np.ndarray
    matrix: np.ndarray
    shift: np.ndarray


class Detector(Schema):
    """How a two-class model's margin gives scikit-learn's scores for outliers."""

    offset: float  # `score_samples` less `decision_function`
    # If so, `score_samples` is `offset * exp(-margin)`. If not, the margin is `decision_function`.
    is_exponential: bool = False


class Model(Schema):
    """Rows go through `inputs`, then `form`, whose scores decide.

    Of two classes, the second wins when the margin exceeds `threshold`. Of more, the first with
    the top score wins. With `pairwise`, the scores belong to the pairs (0, 1), (0, 2) ... (1, 2)
    ..., a positive score votes for its pair's first class, and the first with most votes wins.

    Without classes, each score gives one value. With `output_classes`, that is an index into them.
    """

    n_features: int = Field(ge=1)
    classes: tuple[Label, ...] | None = Field(default=None, min_length=1)
    feature_names: tuple[str, ...] | None = None
    inputs: Inputs | None = None
    form: Form
    link: Link | None = None
    pairwise: bool = False
    threshold: float = 0.0
    # The columns in which such a value is accepted. Elsewhere it makes the row refused.
    accepts_nan: tuple[int, ...] = ()
    accepts_infinity: tuple[int, ...] = ()
    output_classes: tuple[tuple[Label, ...], ...] | None = None
    detector: Detector | None = None
    categories: tuple[Categories, ...] = ()

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        width = self.n_features if self.inputs is None else self.inputs.n_outputs
        require(self.form.n_inputs == width, f"the form must take {width} inputs")
        if self.inputs is not None:
            require_indices("columns", self.inputs.columns, self.n_features)
        require_indices("accepts_nan", self.accepts_nan, self.n_features)
        require_indices("accepts_infinity", self.accepts_infinity, self.n_features)
        require_indices("categories", [own.column for own in self.categories], self.n_features)
        if self.feature_names is not None:
            require(len(self.feature_names) == self.n_features, "each feature needs one name")
        require(self.is_binary or not self.threshold, "a threshold needs two classes")
        require(self.is_binary or not self.detector, "a detector needs two classes")
        if self.output_classes is not None:
            suits = len(self.output_classes) == self.n_values > 1 and all(self.output_classes)
            require(suits, "output_classes needs several outputs, and classes for each")
        require(self.n_classes > 2 or not self.pairwise, "votes need three classes or more")
        require(
            self.form.n_scores in self._score_counts(),
            f"{self.form.n_scores} scores do not suit {self.n_classes} classes, link {self.link}",
        )
        return self

    def _score_counts(self) -> tuple[int, ...]:
        if self.classes is None:
            return (self.form.n_scores,) if self.link in (None, "logistic", "exp") else ()
        if self.pairwise:
            return () if self.link else (math.comb(self.n_classes, 2),)
        if self.is_binary and self.link in (None, "logistic", "huber"):
            return (1,) if self.link else (1, 2)
        return () if self.link == "exp" else (self.n_classes,)

    @property
    def n_classes(self) -> int:
        return len(self.classes or ())

    @property
    def n_values(self) -> int:
        """How many the C writes to `y`. None, from a classifier of one output."""
        return 0 if self.classes else self.form.n_scores

    @property
    def is_binary(self) -> bool:
        return self.n_classes == 2

    @property
    def has_probabilities(self) -> bool:
        return self.classes is not None and self.link is not None

    def affine(self) -> Affine:
        """The inputs stage after its filling and clipping."""
        inputs = self.inputs or Inputs.unchanged(self.n_features)
        if inputs.projection is None or inputs.shift is None:
            shift = np.zeros(inputs.n_outputs)
            return Affine(inputs.columns, inputs.centre, np.diag(inputs.scale), shift)
        return Affine(inputs.columns, inputs.centre, inputs.projection * inputs.scale, inputs.shift)

    def after_deriving(self) -> "Model":
        """The rest of a model with derived columns, which takes those as its row."""
        assert isinstance(self.form, Derived)
        return self.replace(
            n_features=len(self.form.products),
            inputs=self.form.inputs,
            form=self.form.form,
            **{"feature_names": None, "accepts_nan": (), "accepts_infinity": (), "categories": ()},
        )

    def as_rows(self, rows: Any) -> np.ndarray:
        """A float64 table of `n_features` columns, with codes for categories."""
        rows = encoded(self.categories, in_order(self.feature_names, rows))
        if self.feature_names and has_headings(rows):
            # Text or dates can only be in a column that the pipeline drops.
            ignored = (self.feature_names[column] for column in self._ignored_columns())
            rows = rows.assign(**{name: 0 for name in ignored if rows[name].dtype.kind in "OMm"})
        try:
            table = dense(rows)
        except (TypeError, ValueError) as error:
            raise OctavoError(f"the rows must be a table of numbers: {error}") from error
        if table.ndim != 2 or table.shape[1] != self.n_features:
            raise OctavoError(
                f"the model takes rows of {self.n_features} features, not shape {table.shape}"
            )
        return table

    def _ignored_columns(self) -> set[int]:
        """Those that are neither read nor checked."""
        unchecked = set(self.accepts_nan) & set(self.accepts_infinity)
        return unchecked - set(self.columns_read().tolist())

    def columns_read(self) -> np.ndarray:
        return self.form.inputs_read() if self.inputs is None else self.inputs.columns

    def refuses(self, rows: Any) -> np.ndarray:
        """Which rows hold a NaN, an infinity or a category that the estimator did not accept."""
        table = self.as_rows(rows)
        nan = np.delete(np.isnan(table), self.accepts_nan, axis=1)
        infinite = np.delete(np.isinf(table), self.accepts_infinity, axis=1)
        unseen = [c.is_other(table[:, c.column]) for c in self.categories if c.refuses_others]
        return np.logical_or.reduce([nan.any(axis=1), infinite.any(axis=1), *unseen])

    def scores(self, rows: Any) -> np.ndarray:
        """The form's scores; NaN for a refused row."""
        table = self.as_rows(rows)
        with np.errstate(all="ignore"):
            scores = self.form.scores(table if self.inputs is None else self.inputs.apply(table))
        return np.where(self.refuses(table)[:, None], np.nan, scores)

    def margin(self, rows: Any) -> np.ndarray:
        """How strongly a two-class model favours its second class."""
        if not self.is_binary:
            raise OctavoError("only a model of two classes has a margin")
        return _margin(self.scores(rows))

    def decision_function(self, rows: Any) -> np.ndarray:
        """A detector's score, which is negative for an outlier."""
        if self.detector is None:
            raise OctavoError("only an outlier detector has a decision_function")
        margins = self.margin(rows)
        return (
            self.detector.offset * np.expm1(-margins) if self.detector.is_exponential else margins
        )

    def predict(self, rows: Any) -> np.ndarray:
        """Indices into `classes`, or a regressor's values. A refused row gives -1, or NaN.

        Several outputs give a column each.
        """
        return self.decide(self.scores(rows))

    def decide(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None:
            return to_value(self.link, scores if self.n_values > 1 else scores[:, 0])
        if self.is_binary:
            winners = (_margin(scores) > self.threshold).astype(int)
        else:
            winners = (self._votes(scores) if self.pairwise else scores).argmax(axis=1)
        return np.where(np.isnan(scores).any(axis=1), REFUSED, winners)

    def labelled(self, answers: np.ndarray) -> np.ndarray:
        """What `predict` gave for accepted rows, with labels in place of class indices."""
        if self.output_classes:
            columns = zip(self.output_classes, answers.T.astype(int), strict=True)
            return np.column_stack([np.array(labels)[indices] for labels, indices in columns])
        return np.array(self.classes)[answers] if self.classes else answers

    def from_c(self, codes: np.ndarray, values: np.ndarray) -> np.ndarray:
        """What `NAME_predict` returned and wrote for each row, in the shape that `predict` has."""
        if self.classes:
            return codes
        values = np.where(codes[:, None] < 0, np.nan, values)
        return values if self.n_values > 1 else values[:, 0]

    def probabilities(self, rows: Any) -> np.ndarray:
        return self.link_probabilities(self.scores(rows))

    def link_probabilities(self, scores: np.ndarray) -> np.ndarray:
        if self.classes is None or self.link is None:
            raise OctavoError("this model gives no probabilities")
        with np.errstate(invalid="ignore"):
            return to_probabilities(self.link, scores)

    def _votes(self, scores: np.ndarray) -> np.ndarray:
        votes = np.zeros((len(scores), self.n_classes), int)
        pairs = itertools.combinations(range(self.n_classes), 2)
        for (first, second), for_first in zip(pairs, scores.T > 0, strict=True):
            votes[:, first] += for_first
            votes[:, second] += ~for_first
        return votes


def _margin(scores: np.ndarray) -> np.ndarray:
    return scores[:, 0] if scores.shape[1] == 1 else scores[:, 1] - scores[:, 0]
