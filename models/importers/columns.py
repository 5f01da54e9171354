"""Follows each column through a pipeline's steps, then folds those steps away."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Literal, NamedTuple

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.importers.recoding import Others, Recoding, Vocabulary
from octavo.models.inputs import Inputs

FLOAT64 = np.dtype(np.float64)
Action = Literal["subtract", "divide", "multiply", "maximum", "minimum", "fill"]


class ColumnOperation(NamedTuple):
    action: Action  # a NumPy function's name, or "fill" for NaN
    value: float
    dtype: np.dtype  # that the result is rounded to


class Lookup(NamedTuple):
    """A recoding, on the numbers that the C takes. What Python refuses becomes 0."""

    keys: np.ndarray  # ascending float32 values
    values: np.ndarray
    missing: float
    other: float | None  # None if other numbers are kept


@dataclass(frozen=True, eq=False)
class Column:
    """An input, a weighted `mix` of columns or a product of `factors`, and what was done to it.

    An input's `recoding` comes before its `operations`.
    """

    index: int = -1
    mix: tuple[tuple["Column", float], ...] = ()
    factors: tuple["Column", ...] | None = None
    recoding: Recoding | None = None
    vocabulary: Vocabulary = field(default_factory=Vocabulary)  # shared by all from one input
    operations: tuple[ColumnOperation, ...] = ()
    route: tuple[str, ...] = ()
    # scikit-learn rounds according to the type of the table that a step is given.
    dtype: np.dtype = FLOAT64
    is_sparse: bool = False

    @property
    def is_plain(self) -> bool:
        return not self.mix and self.factors is None

    @property
    def is_unchanged(self) -> bool:
        return self.is_plain and not self.operations and self.recoding is None

    @property
    def is_table(self) -> bool:
        """Whether it takes only the few values that an encoder gives."""
        return self.recoding is not None and self.recoding.other is not Others.KEPT

    @cached_property
    def lookup(self) -> Lookup:
        """To be asked once every step has been applied, since they number the labels together."""
        recoding = self.recoding or Recoding({})
        labels = [label for label in recoding.table if label is not math.nan]
        codes = self.vocabulary.codes
        labels.sort(key=codes.__getitem__)
        results = [*map(recoding, [*labels, math.nan]), recoding.other if self.is_table else 0]
        if any(isinstance(result, str | None) for result in results):
            raise OctavoError(f"text in column {self.index} must go through an encoder")
        *values, missing, other = (0.0 if r is Others.REFUSED else float(r) for r in results)
        keys = np.array([codes[label] for label in labels])
        return Lookup(keys, np.array(values), missing, other if self.is_table else None)

    @property
    def missing(self) -> float:
        """What NaN becomes."""
        recoded = self.recoding(math.nan) if self.recoding else math.nan
        return float(self.evaluate(np.array([recoded if isinstance(recoded, Real) else 0.0]))[0])

    @property
    def is_filled(self) -> bool:
        return not math.isnan(self.missing)

    @property
    def starts_in_float32(self) -> bool:
        return (self.operations[0].dtype if self.operations else self.dtype) == np.float32

    def then(self, action: Action, value: float, narrowed: bool = False) -> "Column":
        """`narrowed` if the step rounds `value` to the rows' type first."""
        dtype = self.dtype if self.dtype.kind == "f" else FLOAT64
        operation = ColumnOperation(action, float(dtype.type(value) if narrowed else value), dtype)
        return replace(self, operations=(*self.operations, operation), dtype=dtype)

    def recoded(self, recoding: Recoding, step: str) -> "Column":
        if not self.is_plain or any(action != "fill" for action, _, _ in self.operations):
            raise OctavoError(f"{step} is not supported after a scaler, a projection or a product")
        earlier = self.recoding or Recoding({})
        for _, value, _ in self.operations:
            earlier = earlier.then(Recoding({math.nan: value}))
        if earlier.other is Others.KEPT:
            is_marker = step == "SimpleImputer"
            noted = self.vocabulary.markers if is_marker else self.vocabulary.known
            noted.update(dict.fromkeys(recoding.table))
        whole = earlier.then(recoding)
        if recoding.other is Others.REFUSED:
            self.vocabulary.strict.append(whole)
        return replace(self, recoding=whole, operations=())

    def through(self, step: str, dtype: np.dtype) -> "Column":
        return replace(self, route=(*self.route, step), dtype=dtype)

    def parts(self) -> Iterator["Column"]:
        """The inputs and products that it is a weighted sum of."""
        if not self.mix:
            yield self
        for part, _ in self.mix:
            yield from part.parts()

    def sources(self) -> Iterator["Column"]:
        for part in self.parts():
            yield from [part] if part.factors is None else part.factors

    def with_parts(self, change: Callable[["Column"], "Column"]) -> "Column":
        if not self.mix:
            return change(self)
        return replace(self, mix=tuple((part.with_parts(change), w) for part, w in self.mix))

    def evaluate(self, values: np.ndarray) -> np.ndarray:
        """The operations on float64 values, each result rounded as scikit-learn rounds it."""
        with np.errstate(over="ignore"):
            for action, value, dtype in self.operations:
                if action == "fill":
                    values = np.where(np.isnan(values), value, values)
                else:
                    values = getattr(np, action)(values, value)
                values = values.astype(dtype).astype(float)
        return values


class Scaling(NamedTuple):
    """A column's operations as `(clip(fill(x)) - centre) * scale`."""

    centre: float
    scale: float
    fill: float | None
    lower: float
    upper: float


def scaling_of(column: Column) -> Scaling:
    centre, scale, fill, lower, upper = 0.0, 1.0, None, -FLOAT32_MAX, FLOAT32_MAX
    for action, value, _ in column.operations:
        raw = centre + value / scale
        if action == "subtract":
            centre = raw
        elif action in ("divide", "multiply"):
            scale = scale / value if action == "divide" else scale * value
        elif action == "maximum":
            lower = max(lower, raw)
        elif action == "minimum":
            upper = min(upper, raw)
        elif fill is None:
            if not lower <= raw <= upper and not np.isclose(raw, [lower, upper]).any():
                raise OctavoError("imputing a value outside an earlier clip is not supported")
            fill = raw
    return Scaling(centre, scale, fill, lower, upper)


def as_inputs(columns: list[Column]) -> Inputs:
    sources = list(dict.fromkeys(source for column in columns for source in column.sources()))
    if plain := all(column.is_plain for column in columns):
        sources = columns
    centre, scale, fill, lower, upper = zip(*map(scaling_of, sources), strict=True)
    inputs = Inputs(columns=[source.index for source in sources], centre=centre, scale=scale)
    if any(value is not None for value in fill):
        inputs = inputs.replace(fill=[value or 0.0 for value in fill])
    if max(lower) > -FLOAT32_MAX or min(upper) < FLOAT32_MAX:
        inputs = inputs.replace(lower=lower, upper=upper)
    if plain:
        return inputs
    places = {source: place for place, source in enumerate(sources)}
    rows = np.array([_weights(column, places) for column in columns])
    return inputs.replace(projection=rows[:, :-1], shift=rows[:, -1])


def _weights(column: Column, places: dict[Column, int]) -> np.ndarray:
    """The column as weights on the scaled sources, then a constant."""
    weights = np.zeros(len(places) + 1)
    if column.is_plain:
        weights[places[column]] = 1
        return weights
    scaling = scaling_of(column)
    if (scaling.lower, scaling.upper) != (-FLOAT32_MAX, FLOAT32_MAX):
        raise OctavoError("a scaler with clip=True after a projection is not supported")
    for part, weight in column.mix:
        weights += weight * _weights(part, places)
    weights[-1] -= scaling.centre
    return weights * scaling.scale
