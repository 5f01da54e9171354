"""Seeded rows made up from a model, for when there are no example rows."""

import numpy as np

from octavo.models.c_types import nearest_int16
from octavo.models.categories import on_categories
from octavo.models.float_order import from_ordinal, to_ordinal
from octavo.models.forms import Form
from octavo.models.forms.composite import Composite
from octavo.models.forms.derived import Derived
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.neighbours import Neighbours
from octavo.models.forms.network import ChannelAffine, Network, StepAffine
from octavo.models.forms.quadratic import Quadratic
from octavo.models.forms.trees import TreeEnsemble, as_compared
from octavo.models.importers.readings import shortest_decimals
from octavo.models.inputs import Inputs
from octavo.models.model import Model

ROWS = 200
FAR = 1e30  # a threshold beyond this only parts the numbers from infinity or NaN
MAX_MEMBERS = 20  # of a composite, that rows are made up from
FEW_CATEGORIES = 8  # for a column whose model has not recorded them
MIN_THRESHOLDS = 4  # to tell a column's spread by


def made_up_rows(model: Model, integers: bool = False) -> np.ndarray:
    """Rows near the model's thresholds or stored points, or else near a scaler's centre.

    They have no more digits than float32 keeps.
    """
    rows = _typical_rows(model)
    if integers:
        return nearest_int16(rows)
    return shortest_decimals(as_compared(rows))


def with_hard_cases(model: Model, rows: np.ndarray, integers: bool = False) -> np.ndarray:
    """The rows, then copies with a value at a threshold, and copies with gaps."""
    random, parts = np.random.default_rng(0), [rows]
    form = model.form
    if isinstance(form, TreeEnsemble) and model.inputs is None and len(form.comparisons()[0]):
        features, thresholds = form.comparisons()
        splits = random.integers(len(features), size=len(rows))
        limits, after = thresholds[splits].clip(-FAR, FAR), splits % 2
        values = shortest_decimals(from_ordinal(to_ordinal(limits) + after))
        if integers:
            values = nearest_int16(np.floor(limits) + after)
        parts.append(rows.copy())
        parts[-1][np.arange(len(rows)), features[splits]] = values
    if isinstance(form, Derived):
        parts.append(rows.copy())
        for term in form.terms:
            if term.other is None and len(term.keys):
                parts[-1][random.random(len(rows)) < 0.2, term.column] = shortest_decimals(
                    as_compared(term.keys)
                )[0]
    # A data frame cannot hold a code that stands for no label.
    parts = [on_categories(tuple(c for c in model.categories if c.is_pandas), p) for p in parts]
    if model.accepts_nan and not integers:
        allowed = np.isin(np.arange(model.n_features), model.accepts_nan)
        parts.append(np.where(allowed & (random.random(rows.shape) < 0.2), np.nan, rows))
    rows = np.vstack(parts)
    return rows[~model.refuses(rows)]


def rows_past_float32(model: Model) -> np.ndarray:
    """The made-up rows, with all their digits in the columns that must have had more.

    That takes a model that records its columns' spread. Whole numbers get the benefit of the doubt.
    """
    rows, rounded, form = _typical_rows(model), made_up_rows(model), model.form
    large = np.abs(np.median(rows, axis=0)) > 2**24
    if isinstance(form, TreeEnsemble) and model.inputs is None:
        features, thresholds = form.comparisons()
        for column in np.flatnonzero(large):
            large[column] = len(np.unique(thresholds[features == column])) >= MIN_THRESHOLDS
        return np.where(large, rows, rounded)
    known = np.full(model.n_features, isinstance(form, Neighbours | KernelMachine | Quadratic))
    if model.inputs is not None:
        known[model.inputs.columns[model.inputs.scale != 1]] = True
    return np.where(known & (large | (rows.std(axis=0) < 0.5)), rows, rounded)


def _typical_rows(model: Model) -> np.ndarray:
    random = np.random.default_rng(0)
    rows = _rows_before(model.inputs, model.form, model.n_features, random)
    for own in model.categories:
        rows[:, own.column] = random.choice(own.codes or range(FEW_CATEGORIES), ROWS)
    return rows


def _rows_before(
    stage: Inputs | None, form: Form, width: int, random: np.random.Generator
) -> np.ndarray:
    inputs = _form_inputs(form, random)
    if stage is None:
        return inputs
    rows = np.zeros((ROWS, width))
    if stage.projection is not None:
        inputs = (inputs - stage.shift) @ np.linalg.pinv(stage.projection).T
    rows[:, stage.columns] = stage.centre + inputs / np.where(stage.scale, stage.scale, 1)
    return rows


def denormalised(network: Network, rows: np.ndarray) -> np.ndarray:
    """The inputs that become these rows, if the network's first layer normalises them."""
    if not isinstance(first := network.layers[0], ChannelAffine | StepAffine):
        return rows
    scale = np.where(np.abs(first.scale) > 1 / FAR, first.scale, 1)
    tensor = ((network.as_tensor(rows) - first.shift) / scale).clip(-FAR, FAR)
    return (tensor.swapaxes(1, 2) if network.channels_first else tensor).reshape(rows.shape)


def _form_inputs(form: Form, random: np.random.Generator) -> np.ndarray:
    noise = random.normal(size=(ROWS, form.n_inputs))
    if isinstance(form, Network):
        return denormalised(form, noise)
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
        features, thresholds = form.comparisons()
        near = np.abs(thresholds) < FAR
        for feature in np.unique(features[near]):
            own = thresholds[near & (features == feature)]
            noise[:, feature] = np.median(own) + noise[:, feature] * (np.ptp(own) / 2 or 1)
        return noise
    if isinstance(form, Derived):
        for term in form.terms:
            noise[:, term.column] = term.centre + random.normal(size=ROWS) / (term.scale or 1)
        derived = _rows_before(form.inputs, form.form, len(form.products), random)
        for values, product in zip(derived.T, form.products, strict=True):
            if len(product) == 1 and (term := form.terms[product[0]]).other is None:
                noise[:, term.column] = term.centre + values / (term.scale or 1)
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
