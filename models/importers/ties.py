"""Rows on which an estimator's own answer hangs on rounding, so that a model may differ."""

import numpy as np

from octavo.models.forms.composite import Composite, Member, through
from octavo.models.forms.derived import Derived
from octavo.models.forms.neighbours import Neighbours
from octavo.models.importers.resolution import float32_steps
from octavo.models.model import Model

# Scores tie within this share of their size. XGBoost adds up hundreds of leaves in float32.
TIE = 1e-5
# A member's value is unsettled if rounding moves it by half of what a probability may be off.
MAX_SHIFT = 5e-4
ROUNDING = 2.0**-20
NUDGES = 4


def class_ties(model: Model, scores: np.ndarray) -> np.ndarray:
    """Rows whose class hangs on scores that are equal but for rounding."""
    if model.classes is None or model.n_classes == 1:
        return np.zeros(len(scores), bool)
    by_sign = model.pairwise or scores.shape[1] == 1
    gaps = np.abs(scores).min(axis=1) if by_sign else _leads(scores)
    sizes = np.abs(scores.max(axis=1))
    ties = gaps < TIE * (sizes + np.median(sizes))
    if isinstance(model.form, Composite) and model.link == "logistic":
        # One against the rest may compare probabilities, and two of those can round to 1.
        ties |= _leads(model.link_probabilities(scores)) < ROUNDING
    return ties


def _leads(scores: np.ndarray) -> np.ndarray:
    return np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)[:, 0]


def unsettled_scores(
    model: Model, table: np.ndarray, steps: np.ndarray, asked: np.ndarray
) -> np.ndarray:
    """For the `asked` rows, whether rounding can make the scores jump.

    `steps` is how closely each value in the table is known.
    """
    if isinstance(model.form, Derived):
        derived = model.form.derive(table)
        return unsettled_scores(model.after_deriving(), derived, float32_steps(derived), asked)
    if isinstance(model.form, Neighbours):
        return _distance_ties(model, table[asked], steps[asked])
    ties = np.zeros(asked.sum(), bool)
    for member in model.form.members if isinstance(model.form, Composite) else ():
        ties |= unsettled_scores(member.model, table, steps, asked)
        if member.gives == "answer":
            ties |= class_ties(member.model, member.model.scores(table))[asked]
        else:
            ties |= _steep_steps(member, member.given(table))[asked]
    return ties


def _steep_steps(member: Member, given: np.ndarray) -> np.ndarray:
    """Rows at an edge of one of the member's steps, such as a rise of an isotonic curve."""
    random, steep = np.random.default_rng(0), np.zeros(len(given), bool)
    exact = through(member.steps, given)
    for _ in range(NUDGES):
        signs = random.choice([-1, 1], max(member.widths))
        for nudge in (ROUNDING * signs, -ROUNDING * signs):
            values = given + nudge[: given.shape[1]] * np.median(np.abs(given)) * (given != 0)
            for step in member.steps:
                values = through((step,), values * (1 + nudge[: values.shape[1]]))
            steep |= (np.abs(values - exact) > MAX_SHIFT * (1 + np.abs(exact)) / 2).any(axis=1)
    return steep & bool(member.steps)


def _distance_ties(model: Model, table: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """Rows whose last neighbour is no nearer than the next point, or that lie on a point."""
    form, (columns, _, matrix, _) = model.form, model.affine()
    assert isinstance(form, Neighbours)
    nearest = form.nearest_distances(table if model.inputs is None else model.inputs.apply(table))
    slack = 4 * (steps[:, columns] @ np.abs(matrix).T).sum(axis=1) + 1e-6 * nearest[:, form.k - 1]
    ties = nearest[:, form.k] - nearest[:, form.k - 1] <= slack
    return ties | ((nearest[:, 0] <= slack) & (form.weighting == "distance"))
