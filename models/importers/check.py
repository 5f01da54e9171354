"""Holds an imported model to its estimator's own answers. It needs no C compiler."""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from octavo.common.arrays import is_sparse
from octavo.common.errors import OctavoError
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms.composite import simple_models
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.answers import answerable, ask, sample, take
from octavo.models.importers.estimator import MAX_EXAMPLES, import_estimator, too_finely_split
from octavo.models.importers.made_up import made_up_rows, rows_past_float32, with_hard_cases
from octavo.models.importers.resolution import (
    coarse_columns,
    float32_steps,
    in_float32,
    is_smooth,
    require_products_fit_float32,
    rounding_moves_scores,
    unresolved,
    worst_column,
)
from octavo.models.importers.ties import class_ties, unsettled_scores
from octavo.models.links import SIGMOID_UNDERFLOW
from octavo.models.model import Model

MAX_SLOW_ROWS = 2000  # for forms other than trees, which may visit every stored point
TOLERANCE = 1e-3  # of a probability, and of a value beside its size plus the values' spread
# Trees and neighbours answer in steps, so any float64 data has a rare row that rounding moves.
MAX_ROUNDED_SHARE, MAX_ROUNDED_ROWS = 0.005, 2
MADE_UP = "rows made up from the model"


@dataclass(frozen=True)
class Comparison:
    """The model on rows rounded to float32, as the C gets them, against the estimator."""

    estimator: Any
    model: Model
    rows: Any

    @cached_property
    def table(self) -> np.ndarray:
        return self.model.as_rows(self.rows)

    @cached_property
    def scores(self) -> np.ndarray:
        return self.model.scores(in_float32(self.table))

    @cached_property
    def _gaps(self) -> tuple[np.ndarray, np.ndarray]:
        """Where the class or the value differs, and where a probability or a score does."""
        model, name = self.model, type(self.estimator).__name__
        try:
            theirs = ask(self.estimator, model, self.rows, probabilities=True)
        except (AttributeError, TypeError, ValueError) as error:
            raise OctavoError(
                f"this {name} cannot be checked, as its own predict fails: {error}"
            ) from error
        ours, off = model.decide(self.scores), np.zeros(len(self.table), bool)
        if theirs.probabilities is not None:
            gaps = np.abs(model.link_probabilities(self.scores) - theirs.probabilities).max(axis=1)
            # An estimator that works in float32 loses this much of a score that is huge.
            off = gaps > TOLERANCE + 2.0**-22 * np.abs(self.scores).min(axis=1)
            if model.link == "logistic":  # one against the rest, whose shares may all underflow
                off &= model.is_binary | (self.scores.max(axis=1) > SIGMOID_UNDERFLOW)
        if theirs.decisions is not None:
            off = ~_same_values(model.decision_function(in_float32(self.table)), theirs.decisions)
        return ~same_answers(model, ours, theirs.predictions), off

    @property
    def agreement(self) -> float:
        return float(1 - self._gaps[0].mean())

    def broken(self, steps: np.ndarray) -> np.ndarray:
        """Rows whose difference is no tie. `steps` is how closely each value is known."""
        differs, off = self._gaps
        broken = off | (differs & ~class_ties(self.model, self.scores))
        if broken.any():
            broken[broken] = ~unsettled_scores(self.model, self.table, steps, broken)
        return broken


def check_import(estimator: Any, model: Model, rows: Any = None, integers: bool = False) -> float:
    """Raises an OctavoError that names the cause, if the model's answers are not the estimator's.

    Returns the share of rows that agree, which ties can keep below 1. Without example rows that
    the model accepts, it makes some up.
    """
    if rows is not None:
        is_quick = all(isinstance(each.form, TreeEnsemble) for each in simple_models(model))
        rows = sample(rows, MAX_EXAMPLES if is_quick else MAX_SLOW_ROWS)
        if len(usable := answerable(model, rows)):
            require_absent_cells_are_zeros(estimator, model, rows := take(rows, usable))
            return _check(Comparison(estimator, model, rows), "example rows")
    agreement = check_made_up_rows(estimator, model, integers)
    rows = made_up_rows(model, integers)
    finer = rows if integers else rows_past_float32(model)
    finer = np.where(coarse_columns(finer), finer, rows)
    if (finer != rows).any():
        _check(Comparison(estimator, model, finer), f"{MADE_UP} (example rows would settle it)")
    if not integers and (column := too_finely_split(estimator, model.n_features)) is not None:
        raise unresolved(model, finer, column, "rows that lie between two of its thresholds")
    return agreement


def check_made_up_rows(estimator: Any, model: Model, integers: bool = False) -> float:
    """Checks the import alone, whatever float32 would do to real rows."""
    rows = with_hard_cases(model, made_up_rows(model, integers), integers)
    given = Comparison(estimator, model, rows)
    if given.broken(float32_steps(rows)).any():
        _require_faithful_import(given, MADE_UP)
    return given.agreement


def _check(given: Comparison, what: str) -> float:
    model, table = given.model, given.table
    coarse = coarse_columns(table)
    broken = given.broken(float32_steps(table) * ~coarse)
    if broken.any():
        _require_faithful_import(given, what)
    if is_smooth(model) and model.classes and not model.has_probabilities:
        # A class alone changes too rarely to show on a few rows.
        moved = rounding_moves_scores(model, table)
        common, broken = bool(moved.any()), broken | moved
    else:
        common = is_smooth(model)
    if broken.any():
        column = worst_column(model, table, broken)
        rare = broken.sum() <= max(MAX_ROUNDED_ROWS, MAX_ROUNDED_SHARE * len(table))
        if common or coarse[column] or not rare:
            raise unresolved(model, table, column, f"{broken.sum():,} of {len(table):,} {what}")
    return given.agreement


def _require_faithful_import(given: Comparison, what: str) -> None:
    """Compares again with rounding ruled out: on float32 values, worked on in float64."""
    estimator, rows = given.estimator, in_float32(given.table)
    exact = Comparison(estimator, import_estimator(estimator, rows), rows)
    if (broken := exact.broken(float32_steps(rows))).any():
        require_products_fit_float32(exact.model, what)
        libraries = [name for name in ("sklearn", "xgboost", "lightgbm") if name in sys.modules]
        releases = ", ".join(f"{name} {sys.modules[name].__version__}" for name in libraries)
        raise OctavoError(
            f"Octavo's import of this {type(estimator).__name__} differs from the estimator's own "
            f"answers on {broken.sum():,} of {len(rows):,} {what}, such as "
            f"{np.array2string(rows[broken][0], threshold=12, max_line_width=999)}, and rounding "
            "does not explain it. Either the estimator was changed after fitting, or it has a "
            f"setting that Octavo does not know in these releases: {releases}"
        )


def require_absent_cells_are_zeros(estimator: Any, model: Model, rows: Any) -> None:
    """To the C, a sparse matrix's absent cell is a zero. To XGBoost it is a missing value."""
    if not (is_sparse(rows) and rows.shape[0] and model.accepts_nan):
        return
    try:
        sparse = ask(estimator, model, rows, probabilities=True)
    except (TypeError, ValueError):
        return  # it takes no sparse rows, so they can only mean their dense form
    dense = ask(estimator, model, rows.toarray(), probabilities=True)
    differs = ~same_answers(model, dense.predictions, sparse.predictions)
    if sparse.probabilities is not None:
        differs |= np.abs(sparse.probabilities - dense.probabilities).max(axis=1) > TOLERANCE
    if differs.any():
        raise OctavoError(
            f"this {type(estimator).__name__} takes a sparse matrix's absent cells for missing "
            f"values, where the C would get zeros, and that changes {differs.sum():,} of "
            f"{len(differs):,} answers. Fit it on dense rows (X.toarray()); or keep it, and put "
            "NaN for each absent cell, both in dense example rows and on the chip"
        )


def same_answers(model: Model, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Where classes are equal, or values within the tolerance. The C refuses one past float32."""
    if model.classes:
        return ours == theirs
    if model.output_classes:
        return ((ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all(axis=1)
    if ours.ndim == 2:
        columns = zip(ours.T, theirs.T, strict=True)
        return np.logical_and.reduce([_same_values(*pair) for pair in columns])
    return _same_values(ours, theirs)


def _same_values(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    ours, theirs = (np.where(np.abs(each) <= FLOAT32_MAX, each, np.nan) for each in (ours, theirs))
    finite = theirs[np.isfinite(theirs)]
    return np.isclose(ours, theirs, TOLERANCE, TOLERANCE * finite.std() if len(finite) else 0, True)
