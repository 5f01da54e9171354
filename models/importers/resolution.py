"""Finds the column whose readings float32 is too coarse for."""

import warnings

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.forms.composite import all_members, simple_models
from octavo.models.forms.derived import Derived
from octavo.models.forms.neighbours import Neighbours
from octavo.models.forms.trees import TreeEnsemble, as_compared
from octavo.models.model import Model
from octavo.models.score_steps import Isotonic, PairwiseVotes, Winners

# A column is coarse if one float32 step exceeds this share of its standard deviation.
MAX_STEP = 1e-3
# Rounding may move a score by this share of its size. At a logit's steepest, that is 0.001.
MAX_SCORE_SHIFT = 4e-3
PROBED_ROWS = 20


def in_float32(table: np.ndarray) -> np.ndarray:
    return np.where(np.isfinite(table), as_compared(table), table)


def float32_steps(table: np.ndarray) -> np.ndarray:
    finite = np.where(np.isfinite(table), np.abs(table), 0)
    return np.spacing(as_compared(finite) / 2).astype(float) * 2  # halved, as the last has no next


def is_smooth(model: Model) -> bool:
    """Whether its scores have no steps."""
    return not any(
        isinstance(each.form, TreeEnsemble | Neighbours) for each in simple_models(model)
    ) and not any(
        (member.gives == "answer" and member.model.classes)
        or any(isinstance(step, Isotonic | PairwiseVotes | Winners) for step in member.steps)
        for member in all_members(model)
    )


def _centres_and_spreads(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    finite = np.where(np.isfinite(table), table, np.nan)
    with warnings.catch_warnings(action="ignore"):  # a column may be empty
        centres = np.nanmedian(finite, axis=0)
        return np.nan_to_num(centres), np.nan_to_num(np.nanstd(finite - centres, axis=0))


def coarse_columns(table: np.ndarray) -> np.ndarray:
    centres, spreads = _centres_and_spreads(table)
    return (spreads > 0) & (float32_steps(centres) > MAX_STEP * spreads)


def rounding_moves_scores(model: Model, table: np.ndarray) -> np.ndarray:
    """Rows whose scores change noticeably when they are rounded to float32."""
    scores = model.scores(table)
    shifts, sizes = np.abs(model.scores(in_float32(table)) - scores), np.abs(scores)
    return (shifts > MAX_SCORE_SHIFT * (sizes + sizes.mean())).any(axis=1)


def worst_column(model: Model, table: np.ndarray, broken: np.ndarray) -> int:
    """The column whose rounding does most to the `broken` rows."""
    rows = table[broken][:PROBED_ROWS]
    steps, blame = float32_steps(rows), np.zeros(model.n_features)
    centres, spreads = _centres_and_spreads(table)
    if is_smooth(model):
        scores = model.scores(rows)
        for column in range(model.n_features):
            nudged = rows + steps * (np.arange(model.n_features) == column)
            blame[column] = np.nansum(np.abs(model.scores(nudged) - scores))
    elif isinstance(model.form, TreeEnsemble) and model.inputs is None:
        # Different readings that share a float32 cannot go different ways.
        for column in model.form.inputs_read():
            singles, counts = np.unique(in_float32(np.unique(table[:, column])), return_counts=True)
            merged = np.isin(in_float32(rows[:, column]), singles[counts > 1]).mean()
            step = float32_steps(centres[column]) / (spreads[column] or np.inf)
            blame[column] = merged + step / (1 + step)
    else:
        columns, _, matrix, _ = model.affine()
        weights = np.abs(matrix).sum(axis=0) * (spreads[columns] > 0)
        np.add.at(blame, columns, steps[:, columns].mean(axis=0) * weights)
    return int(blame.argmax())


def require_products_fit_float32(model: Model, what: str) -> None:
    """For a model that differs from its estimator on rows that float32 holds exactly."""
    if isinstance(model.form, Derived) and model.form.limits:
        raise OctavoError(
            "float32, in which the C multiplies, is too coarse for this model's polynomial "
            f"features: their rounding changes the answer on some {what}. Put a StandardScaler "
            "before PolynomialFeatures or lower the degree, and fit the model again"
        )


def unresolved(model: Model, table: np.ndarray, column: int, rows: str) -> OctavoError:
    """The error that names the column and the remedy. `rows` says how many were affected."""
    name = (
        f"{model.feature_names[column]!r}" if model.feature_names else f"{column} (counting from 0)"
    )
    values = table[:, [column]]
    (centre,), (spread,) = _centres_and_spreads(values)
    if abs(centre) > 100 * spread:
        cause = f"near {centre:.7g} its steps are {float32_steps(centre):.3g} apart"
        cause += f", and the column varies by only {spread:.3g}"
        remedy = f"Subtract an offset such as {centre:.7g} from that column, here and on the chip"
    else:
        cause = "the model depends on digits past the seventh"
        remedy = (
            "Round that column to its real resolution, or drop it if it follows from the others"
        )
    return OctavoError(
        f"float32, which the C takes, is too coarse for column {name}: {cause}. Its rounding "
        f"changes the answer on {rows}. {remedy}, and fit the model again"
    )
