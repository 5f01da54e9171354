"""Columns that are worked out from the row, such as encoded categories and products."""

from collections import Counter
from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import ArraySchema, Vector, require, require_indices, require_shape
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms import Form
from octavo.models.forms.trees import as_compared
from octavo.models.inputs import Inputs

MAX_PRODUCT_BITS = 126
FAR_CENTRE = 4  # in spreads from zero


class Term(ArraySchema):
    """A function of one input, in float32.

    `keys[i]` gives `values[i]`, and NaN gives `missing`. Any other number gives `other`, or if
    that is None, itself: clipped, less `centre`, times `scale`.
    """

    column: int = Field(ge=0)
    keys: Vector
    values: Vector
    missing: float | None = None
    other: float | None = None
    lower: float = -FLOAT32_MAX
    upper: float = FLOAT32_MAX
    centre: float = 0.0
    scale: float = 1.0

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        require_shape("values", self.values, len(self.keys))
        require((as_compared(self.keys) == self.keys).all(), "keys must be float32")
        require((np.diff(self.keys) > 0).all(), "keys must ascend")
        return self

    @property
    def centre_parts(self) -> tuple[np.float32, np.float32]:
        """Two float32, since a centre's rounding can be large beside the column's spread."""
        first = np.float32(self.centre)
        is_far = abs(self.centre * self.scale) > FAR_CENTRE
        return first, np.float32(self.centre - float(first) if is_far else 0)

    def apply(self, values: np.ndarray) -> np.ndarray:
        singles, (first, rest) = as_compared(values), self.centre_parts
        if self.other is None:
            clipped = np.clip(singles, np.float32(self.lower), np.float32(self.upper))
            results = (clipped - first - rest) * np.float32(self.scale)
        else:
            results = np.full(len(values), self.other, np.float32)
        is_key = np.isin(singles, self.keys)
        results[is_key] = self.values[np.searchsorted(self.keys, singles[is_key])]
        results[np.isnan(values)] = np.nan if self.missing is None else self.missing
        return results


class Derived(Form):
    """Each derived column is a product of terms, in float32. `inputs`, then `form`, take those."""

    kind: Literal["derived"] = "derived"
    width: int = Field(ge=1)
    terms: tuple[Term, ...]
    products: tuple[tuple[int, ...], ...] = Field(min_length=1)  # indices into `terms`
    inputs: Inputs | None = None
    form: Form

    @model_validator(mode="after")
    def _check_sizes(self) -> Self:
        require_indices("the terms' columns", [term.column for term in self.terms], self.width)
        require_indices("products", sum(self.products, ()), len(self.terms))
        width = len(self.products) if self.inputs is None else self.inputs.n_outputs
        require(self.form.n_inputs == width, f"the form must take {width} inputs")
        if self.inputs is not None:
            require_indices("columns", self.inputs.columns, len(self.products))
        return self

    @property
    def n_inputs(self) -> int:
        return self.width

    @property
    def n_scores(self) -> int:
        return self.form.n_scores

    @property
    def limits(self) -> dict[int, float]:
        """For each term that is multiplied, the size below which no product can overflow."""
        degrees: Counter[int] = Counter()
        for product in self.products:
            degrees |= Counter(dict.fromkeys(product, len(product)))
        return {term: 2.0 ** (MAX_PRODUCT_BITS // n) for term, n in degrees.items() if n > 1}

    def inputs_read(self) -> np.ndarray:
        return np.unique([term.column for term in self.terms]).astype(int)

    def derive(self, rows: np.ndarray) -> np.ndarray:
        """A term that reaches its limit counts as NaN."""
        derived = np.ones((len(self.products), len(rows)), np.float32)
        with np.errstate(all="ignore"):
            values = [term.apply(rows[:, term.column]) for term in self.terms]
            for term, limit in self.limits.items():
                values[term][np.abs(values[term]) >= limit] = np.nan
            for column, product in zip(derived, self.products, strict=True):
                for term in product:
                    column *= values[term]
        return derived.T.astype(float)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        derived = self.derive(rows)
        scores = self.form.scores(derived if self.inputs is None else self.inputs.apply(derived))
        return np.where(np.isnan(derived).any(axis=1, keepdims=True), np.nan, scores)


def final_form(form: Form) -> Form:
    return form.form if isinstance(form, Derived) else form
