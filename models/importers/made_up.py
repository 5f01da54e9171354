"""Seeded rows made up from a model, for when there are no example rows."""

import numpy as np

from octavo.models.float_order import from_ordinal, to_ordinal
from octavo.models.forms.composite import Composite
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.neighbours import Neighbours
from octavo.models.forms.quadratic import Quadratic
from octavo.models.forms.trees import TreeEnsemble, as_compared
from octavo.models.importers.readings import shortest_decimals
from octavo.models.model import Model

ROWS = 200
INT16 = np.iinfo(np.int16)
FAR = 1e30  # a threshold beyond this only parts the numbers from infinity or NaN
MAX_MEMBERS = 20  # of a composite, that rows are made up from
MIN_THRESHOLDS = 4  # to tell a column's spread by


def made_up_rows(model: Model, integers: bool = False) -> np.ndarray:
    """Rows near the model's thresholds or stored points, or else near a scaler's centre.

    They have no more digits than float32 keeps.
    """
    rows = _typical_rows(model)
    if integers:
        return np.clip(rows.round(), INT16.min, INT16.max)
    return shortest_decimals(as_compared(rows))


def with_hard_cases(model: Model, rows: np.ndarray, integers: bool = False) -> np.ndarray:
    """The rows, then copies with a value at a threshold, and copies with gaps."""
    random, parts = np.random.default_rng(0), [rows]
    form = model.form
    if isinstance(form, TreeEnsemble) and model.inputs is None and len(form.split_features):
        splits = random.integers(len(form.split_features), size=len(rows))
        limits, after = form.split_thresholds[splits].clip(-FAR, FAR), splits % 2
        values = shortest_decimals(from_ordinal(to_ordinal(limits) + after))
        if integers:
            values = np.clip(np.floor(limits) + after, INT16.min, INT16.max)
        parts.append(rows.copy())
        parts[-1][np.arange(len(rows)), form.split_features[splits]] = values
    if model.accepts_nan and not integers:
        allowed = np.isin(np.arange(model.n_features), model.accepts_nan)
        parts.append(np.where(allowed & (random.random(rows.shape) < 0.2), np.nan, rows))
    return np.vstack(parts)


def rows_past_float32(model: Model) -> np.ndarray:
    """The made-up rows, with all their digits in the columns that must have had more.

    That takes a model that records its columns' spread. Whole numbers get the benefit of the doubt.
    """
    rows, rounded, form = _typical_rows(model), made_up_rows(model), model.form
    large = np.abs(np.median(rows, axis=0)) > 2**24
    if isinstance(form, TreeEnsemble) and model.inputs is None:
        features, thresholds = form.split_features, form.split_thresholds
        for column in np.flatnonzero(large):
            large[column] = len(np.unique(thresholds[features == column])) >= MIN_THRESHOLDS
        return np.where(large, rows, rounded)
    known = np.full(model.n_features, isinstance(form, Neighbours | KernelMachine | Quadratic))
    if model.inputs is not None:
        known[model.inputs.columns[model.inputs.scale != 1]] = True
    return np.where(known & (large | (rows.std(axis=0) < 0.5)), rows, rounded)


def _typical_rows(model: Model) -> np.ndarray:
    inputs = _form_inputs(model, np.random.default_rng(0))
    if model.inputs is None:
        return inputs
    stage, rows = model.inputs, np.zeros((ROWS, model.n_features))
    if stage.projection is not None:
        inputs = (inputs - stage.shift) @ np.linalg.pinv(stage.projection).T
    rows[:, stage.columns] = stage.centre + inputs / np.where(stage.scale, stage.scale, 1)
    return rows


def _form_inputs(model: Model, random: np.random.Generator) -> np.ndarray:
    form = model.form
    noise = random.normal(size=(ROWS, form.n_inputs))
    if isinstance(form, Composite):
        # Each column comes from a member that reads it, and they take turns at that.
        readers = np.zeros(form.n_inputs, int)
        for member in form.members[:MAX_MEMBERS]:
            read = member.model.columns_read()
            readers[read] += 1
            turns = np.arange(ROWS)[:, None] % readers[read] == 0
            noise[:, read] = np.where(turns, _typical_rows(member.model)[:, read], noise[:, read])
        return noise
    if isinstance(form, TreeEnsemble):
        features, thresholds = form.split_features, form.split_thresholds
        near = np.abs(thresholds) < FAR
        for feature in np.unique(features[near]):
            own = thresholds[near & (features == feature)]
            noise[:, feature] = np.median(own) + noise[:, feature] * (np.ptp(own) / 2 or 1)
        return noise
    if isinstance(form, Quadratic):
        classes = np.arange(ROWS) % form.n_scores
        if form.scales is not None:
            return form.means[classes] + noise / form.scales[classes]
        assert form.whiteners is not None
        spreads = np.linalg.norm(np.linalg.pinv(form.whiteners), axis=2)
        return form.means[classes] + noise * spreads[classes]
    if isinstance(form, Neighbours | KernelMachine):
        # Crossing two points keeps to the values that each column really takes, ties included.
        points = form.points if isinstance(form, Neighbours) else form.vectors
        pairs = points[random.integers(len(points), size=(2, ROWS))]
        return np.where(noise > 0, pairs[0], pairs[1])
    return noise
