"""Rows with categories, and generated C against the estimator on them, refusals included."""

import ctypes
import re
import warnings

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from octavo.codegen.c.native import load_library
from support.differential import run

MODES = ["run", "idle", "off */", "boost", "rare", "rarer"]
GEARS = [-2, 0, 1, 3, 40]


def machine_log(classes, rows=240, seed=0):
    """Simulated: text, numbers that are categories, and two readings. All of them matter."""
    random = np.random.default_rng(seed)
    modes = random.choice(len(MODES), rows, p=[0.25, 0.25, 0.2, 0.2, 0.05, 0.05])
    gears = random.integers(len(GEARS), size=rows)
    readings = random.integers(-40, 40, (2, rows)).astype(float)
    value = np.take([3, -2, 4, 0, -4, 2], modes) + np.take([2, -2, 3, -1, 1], gears)
    value = value + readings[0] / 15 + readings.prod(axis=0) / 400 + random.normal(size=rows) / 4
    frame = pd.DataFrame(
        {
            "oil temp": readings[0],
            "mode": pd.Series(np.take(MODES, modes), dtype=object),
            "load": readings[1],
            "gear": np.take(GEARS, gears).astype(float),
        }
    )
    edges = np.quantile(value, np.linspace(0, 1, classes + 1)[1:-1])
    return frame, np.digitize(value, edges) if classes else value + 20


def with_each(frame, cells, copies=2):
    """The first rows, again with each of some values in each named column."""
    parts = []
    for name, values in cells.items():
        for value in values:
            parts.append(frame.iloc[len(parts) :][:copies].copy())
            parts[-1][name] = pd.Series(value, parts[-1].index, frame[name].dtype)
    return pd.concat(parts, ignore_index=True)


def as_the_header_says(compiled, frame):
    """The numbers that a firmware author would pass, going by the header alone."""
    header, table = compiled.files[f"{compiled.name}.h"], frame.astype(object)
    for column, listing in re.findall(r"categories in x\[(\d+)\].*\n((?: \*   .*\n)+)", header):
        codes = {label: float(code) for code, label in re.findall(r'(\S+) for "(.*)"', listing)}
        cells = frame.iloc[:, int(column)]
        if codes:
            labels = (str(cell).replace("*/", "* /") for cell in cells)
            table.iloc[:, int(column)] = [(codes | {"nan": np.nan}).get(own, 99) for own in labels]
    return table.to_numpy(float)


def python_answers(estimator, rows, answer):
    """NaN where the estimator refuses a row."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return list(getattr(estimator, answer)(rows))
    except ValueError:
        if len(rows) == 1:
            return [np.nan]
        halves = rows[: len(rows) // 2], rows[len(rows) // 2 :]
        return [each for half in halves for each in python_answers(estimator, half, answer)]


def assert_same_on(compiled, estimator, rows, board=None):
    """Classes must be 0, 1 and so on. Returns how many of the rows both refuse."""
    numbers = as_the_header_says(compiled, rows) if hasattr(rows, "iloc") else rows
    if compiled.inputs == "int16":
        whole = (numbers == numbers.round()).all(axis=1) & (np.abs(numbers) < 2**15).all(axis=1)
        rows, numbers = rows[whole], numbers[whole]
    expected = np.array(python_answers(estimator, rows, "predict"), float)
    refused, got = np.isnan(expected), run(compiled, numbers, board)
    if is_classifier(estimator):
        np.testing.assert_array_equal(got, np.where(refused, -1, expected))
    else:
        np.testing.assert_allclose(got, expected, 1e-3, 1e-3 * np.nanstd(expected[:20]))
    if board is None:
        np.testing.assert_array_equal(compiled.run(rows), got)
        self_test = (f"{compiled.name}_self_test", load_library(compiled.files))
        assert ctypes.CFUNCTYPE(ctypes.c_int16)(self_test)() == 0
    if board is None and compiled.model.has_probabilities:
        theirs = python_answers(estimator, rows[~refused], "predict_proba")
        np.testing.assert_allclose(compiled.predict_proba(numbers[~refused]), theirs, atol=1e-3)
    return refused.sum()
