"""Asks the estimator itself, with rows in the form and the types that the user has them."""

import contextlib
import functools
import sys
import warnings
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from octavo.common.arrays import is_sparse
from octavo.models.categories import decoded
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.headings import in_order
from octavo.models.importers.registry import identity
from octavo.models.model import Label, Model

MAX_CELLS = 20_000_000  # of a sample of rows; a sparse table may not fit in memory once dense


class Answers(NamedTuple):
    predictions: np.ndarray  # class indices, or values
    probabilities: np.ndarray | None
    decisions: np.ndarray | None = None  # a detector's `decision_function`


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """A verbose estimator prints, and a command's standard output is for its result."""
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stdout(sys.stderr):
        yield


def take(rows: Any, indices: np.ndarray) -> Any:
    if hasattr(rows, "iloc"):
        return rows.iloc[indices]
    return (rows.tocsr() if is_sparse(rows) else np.asarray(rows))[indices]


def sample(rows: Any, limit: int) -> Any:
    """All the rows, or a seeded choice of them if there are too many."""
    shape: tuple[int, ...] = getattr(rows, "shape", ())
    if len(shape) != 2 or shape[0] <= (limit := min(limit, MAX_CELLS // max(shape[1], 1))):
        return rows
    return take(rows, np.sort(np.random.default_rng(0).choice(shape[0], limit, replace=False)))


def answerable(model: Model, rows: Any) -> np.ndarray:
    """Indices of the rows that the model accepts, and that float32 can hold."""
    table = model.as_rows(rows)
    overflows = (np.isfinite(table) & (np.abs(table) > FLOAT32_MAX)).any(axis=1)
    return np.flatnonzero(~model.refuses(table) & ~overflows)


def as_fitted(model: Model, rows: Any) -> Any:
    """A copy of the rows with the estimator's own columns. Their types decide how it rounds."""
    if is_sparse(rows):
        return rows.tocsr(copy=True)
    numbers = _as_numbers(model, rows)
    return (
        decoded(model.categories, numbers, in_order(model.feature_names, rows))
        if model.categories
        else numbers
    )


def _as_numbers(model: Model, rows: Any) -> Any:
    import pandas as pd

    names = model.feature_names
    if isinstance(rows, pd.DataFrame):
        frame = in_order(model.feature_names, rows)
        if all(pd.api.types.is_numeric_dtype(dtype) for dtype in frame.dtypes):
            return frame.set_axis(list(names or range(model.n_features)), axis=1).copy()
        types = [dtype if dtype.kind == "f" else float for dtype in frame.dtypes]
        frame = pd.DataFrame(model.as_rows(rows)).astype(dict(enumerate(types)))
        return frame.set_axis(list(names), axis=1) if names else frame
    table = np.array(rows)
    if table.dtype.kind not in "biuf":
        table = model.as_rows(rows)
    return pd.DataFrame(table, columns=list(names)) if names else table


def ask(estimator: Any, model: Model, rows: Any, probabilities: bool = False) -> Answers:
    """The estimator's own answers, in the terms of the model that was imported from it."""
    with quietly(), np.errstate(all="ignore"):
        given: Callable[[], Any] = functools.partial(_as_asked, estimator, model, rows)
        if type(estimator).__name__ == "Booster":
            predict = getattr(estimator, "inplace_predict", estimator.predict)
            return _from_booster(model, predict(given()))
        try:
            predictions = estimator.predict(given())
        except TypeError:
            if not model.categories or is_sparse(rows):
                raise
            # Beside a bool column, an encoder is fitted on objects, and then fails on floats.
            given = _as_asked(estimator, model, rows).astype(object).copy
            predictions = estimator.predict(given())
        if model.classes is None:
            return _values(model, predictions)
        indices = _indices(model.classes, predictions)
        if probabilities and model.has_probabilities:
            return Answers(indices, estimator.predict_proba(given()))
        if probabilities and model.detector:
            return Answers(indices, None, estimator.decision_function(as_fitted(model, rows)))
        return Answers(indices, None)


def _as_asked(estimator: Any, model: Model, rows: Any) -> Any:
    """XGBoost and LightGBM take codes in an array, even those that stand for no label."""
    takes_codes = model.categories and identity(estimator)[0] in ("xgboost", "lightgbm")
    has_labels = any(dtype == "category" for dtype in getattr(rows, "dtypes", ()))
    if takes_codes and not has_labels and not is_sparse(rows):
        return model.as_rows(rows)
    return as_fitted(model, rows)


def _indices(classes: tuple[Label, ...], labels: Any) -> np.ndarray:
    places = {label: place for place, label in enumerate(classes)}
    return np.array([places.get(label, len(places)) for label in np.ravel(labels).tolist()])


def _values(model: Model, predictions: Any) -> Answers:
    table = predictions.toarray() if is_sparse(predictions) else np.asarray(predictions)
    if model.output_classes:
        table = np.column_stack(list(map(_indices, model.output_classes, table.T)))
    return Answers((table if model.n_values > 1 else table.ravel()).astype(float), None)


def _from_booster(model: Model, outputs: np.ndarray) -> Answers:
    """A bare booster gives probabilities, classes or values, as its objective has it."""
    if model.classes is None:
        return _values(model, outputs)
    if model.link == "logistic":
        outputs = np.column_stack([1 - outputs, outputs])
    if outputs.ndim == 1:
        return Answers(outputs.astype(int), None)
    return Answers(outputs.argmax(axis=1), outputs)
