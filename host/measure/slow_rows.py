"""Rows that force a compiled model down its slowest paths."""

import numpy as np

from octavo.models.c_types import nearest_int16
from octavo.models.categories import on_categories
from octavo.models.model import Model

HALVINGS = 30
TIES = 3
NEIGHBOURS, REACH = 2000, 3
# In spans of the examples: past the 16-bit ranges, past the support vectors, and past 24 bits.
DISTANCES = (0.25, 0.5, 1, 3, 1e4)
EXTREME = 3e38  # from 2^127 on, trees leave their branches for their tables


def near_ties(model: Model, rows: np.ndarray, count: int = TIES) -> np.ndarray:
    """Rows on the boundary between the first row's class and the others.

    A regressor's are where a value crosses zero, as its tolerance is least there.
    """

    def sides(some: np.ndarray) -> np.ndarray:
        answers = model.predict(some).reshape(len(some), -1)
        return answers if model.classes or model.output_classes else answers > 0

    labels = sides(rows)
    far = rows[(labels != labels[0]).any(axis=1)][:count]
    near = np.repeat(rows[:1], len(far), axis=0)
    for _ in range(HALVINGS if len(far) else 0):
        middle = on_categories(model.categories, (near + far) / 2)
        is_same = (sides(middle) == labels[0]).all(axis=1)[:, None]
        near, far = np.where(is_same, [middle, far], [near, middle])
    return near


def _whole_tie(model: Model, tie: np.ndarray) -> np.ndarray:
    """Rounding breaks a tie, so this is the nearest to one of many whole rows around it."""
    steps = np.random.default_rng(0).integers(-REACH, REACH + 1, (NEIGHBOURS, len(tie)))
    rows = on_categories(model.categories, nearest_int16(tie.round() + steps))
    if model.is_binary:
        margins = model.margin(rows) - model.threshold
    elif model.pairwise:
        margins = model.scores(rows)[:, np.abs(model.scores(tie[None])).argmin()]
    else:
        margins = np.ptp(np.sort(model.scores(rows))[:, -2:], axis=1)
    return np.asarray(rows[np.abs(margins).argmin()])


def slow_rows(model: Model, rows: np.ndarray, integers: bool) -> np.ndarray:
    """Near ties, and a row whose last input is ever further out, so that each pass fails late."""
    rows = rows[np.isfinite(rows).all(axis=1)]
    if not len(rows):
        return rows
    # A far value would be no category, and may be refused at once.
    read, coded = model.affine().columns, {own.column for own in model.categories}
    last = next((column for column in read[::-1] if column not in coded), read[-1])
    outliers = np.repeat(rows[:1], len(DISTANCES) + 1, axis=0)
    span = np.ptp(rows[:, last]) or 1
    outliers[:, last] = [*(rows[:, last].max() + span * np.array(DISTANCES)), EXTREME]
    ties = near_ties(model, rows)
    if integers and model.classes:
        ties = np.reshape([_whole_tie(model, tie) for tie in ties], ties.shape)
    forced = np.vstack([ties, outliers]).clip(-EXTREME, EXTREME)
    return nearest_int16(forced) if integers else forced
