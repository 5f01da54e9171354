"""Which number the C takes for each category of a column."""

import math
from collections.abc import Callable
from itertools import compress
from numbers import Real
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from octavo.common.arrays import is_sparse, require
from octavo.common.schema import Schema

Category = bool | int | float | str | None


class Categories(Schema):
    """`codes[i]`, a float32, stands for `labels[i]`."""

    column: int = Field(ge=0)
    labels: tuple[Category, ...]
    codes: tuple[float, ...]
    refuses_others: bool = False  # any other number, that is; NaN is the model's to accept
    # Whether these are the codes of a pandas category type. Without labels, the model has not
    # recorded them, and a data frame's own codes are taken.
    is_pandas: bool = False

    @model_validator(mode="after")
    def _check_codes(self) -> Self:
        require(len(self.labels) == len(self.codes), "each category needs one code")
        require(
            len(set(self.codes)) == len(self.codes),
            f"two categories of column {self.column} are the same number in float32",
        )
        require(np.array_equal(_singles(self.codes), self.codes), "codes must be float32")
        return self

    @classmethod
    def of(cls, column: int, labels: Any, is_pandas: bool = False) -> "Categories":
        labels = [as_label(label) for label in labels]
        codes = range(len(labels)) if is_pandas else codes_of(labels)
        return cls(column=column, labels=tuple(labels), codes=tuple(codes), is_pandas=is_pandas)

    @property
    def are_numbers(self) -> bool:
        return all(isinstance(label, Real) for label in self.labels)

    @property
    def unseen(self) -> float:
        """The code for a text that is no category."""
        return math.nan if self.is_pandas else -1.0

    def only(self, is_kept: Callable[[Category], bool]) -> "Categories":
        kept = [is_kept(label) for label in self.labels]
        return self.replace(labels=compress(self.labels, kept), codes=compress(self.codes, kept))

    def is_other(self, values: np.ndarray) -> np.ndarray:
        return ~np.isin(_singles(values), self.codes) & ~np.isnan(values)

    def encode(self, cells: Any) -> Any:
        """A pandas series as numbers. Numbers that are not labels are codes already."""
        is_category = cells.dtype == "category"
        if self.is_pandas and is_category and not self.labels:
            return cells.cat.codes.where(cells.notna())
        if self.are_numbers and not (self.is_pandas and is_category):
            return cells
        if cells.dtype.kind in "biuf":
            return cells
        codes = dict(zip(self.labels, self.codes, strict=True))

        def code(label: Any) -> Any:
            is_code = isinstance(label, Real) and not (is_category and label == label)
            return codes.get(label, label if is_code else self.unseen)

        return np.array([code(as_label(cell)) for cell in cells.tolist()], float)

    def decode(self, values: np.ndarray) -> Any:
        """Codes as the estimator takes them."""
        import pandas as pd

        places = pd.Index(self.codes, dtype=float).get_indexer(_singles(values))
        if self.is_pandas:
            return pd.Categorical.from_codes(places, self.labels) if self.labels else values
        if self.are_numbers:
            return np.where(places < 0, values, np.array([*self.labels, 0], float)[places])
        cells = np.array([*self.labels, unseen_label(self.labels)], object)[places]
        return pd.Series(np.where(np.isnan(values), np.nan, cells), dtype=object)


def codes_of(labels: list[Category]) -> list[float]:
    """Numbers stand for themselves. Anything else is numbered in order."""
    are_numbers = all(isinstance(label, Real) for label in labels)
    return _singles(labels if are_numbers else range(len(labels))).tolist()


def as_label(cell: Any) -> Category:
    """A plain Python value. Every kind of NaN gives `math.nan`, which a dict can look up."""
    cell = cell.item() if isinstance(cell, np.generic) else cell
    if cell is None or isinstance(cell, str | int):
        return cell
    if isinstance(cell, float):
        return math.nan if math.isnan(cell) else cell
    return math.nan if str(cell) in ("<NA>", "NaT") else str(cell)


def unseen_label(labels: Any) -> Category:
    if texts := [label for label in labels if isinstance(label, str)]:
        return f"{max(texts)}?"
    numbers = {label for label in labels if label is not None}
    return next(number for number in range(len(numbers) + 1) if number not in numbers)


def encoded(categories: tuple[Categories, ...], rows: Any) -> Any:
    """Rows in the model's own column order, with codes in place of labels."""
    if not categories or is_sparse(rows):
        return rows
    if isinstance(rows, np.ndarray) and rows.dtype.kind in "biuf":
        return rows
    import pandas as pd

    frame = rows.copy() if hasattr(rows, "iloc") else pd.DataFrame(np.array(rows, object))
    for own in categories:
        if frame.ndim == 2 and own.column < frame.shape[1]:
            frame.isetitem(own.column, own.encode(frame.iloc[:, own.column]))
    return frame


def decoded(categories: tuple[Categories, ...], numbers: Any, given: Any) -> Any:
    """`numbers` with labels in place of codes. Labels that were `given` are taken as they are."""
    import pandas as pd

    frame = pd.DataFrame(numbers).reset_index(drop=True)
    for own in categories:
        cells = frame.iloc[:, own.column]
        if hasattr(given, "iloc") and given.dtypes.iloc[own.column].kind == "O":
            frame.isetitem(own.column, given.iloc[:, own.column].reset_index(drop=True))
        elif own.is_pandas or own.labels != own.codes or cells.dtype == float:
            frame.isetitem(own.column, own.decode(cells.to_numpy(float, na_value=np.nan)))
    is_named = any(isinstance(name, str) for name in frame.columns)
    return frame if is_named or any(own.is_pandas for own in categories) else frame.to_numpy()


def on_categories(categories: tuple[Categories, ...], rows: np.ndarray) -> np.ndarray:
    """The rows, with the nearest code in each column that has categories."""
    rows = rows.copy()
    for own in categories:
        if own.codes:
            codes = np.sort(own.codes)
            rows[:, own.column] = codes[
                np.searchsorted((codes[1:] + codes[:-1]) / 2, rows[:, own.column])
            ]
    return rows


def _singles(values: Any) -> np.ndarray:
    with np.errstate(over="ignore"):
        return np.array(values, float).astype(np.float32).astype(float)
