"""The float32 pass that a processor with an FPU starts with."""

import ctypes
import re
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from octavo.codegen import compile_model
from octavo.codegen.c.native import load_library
from octavo.host.measure import measure
from support.differential import assert_agrees, boundary_rows, hard_rows
from support.estimators import as_counts, data_set, fitted
from support.numeric import QUICK, in_float32, large_means, mixed_scales, outlying

CASES = [
    (LogisticRegression(), 2, large_means),
    (LogisticRegression(), 3, as_counts),
    (LogisticRegression(), 5, mixed_scales),
    (SVC(kernel="linear"), 3, in_float32),
    (MLPClassifier((6, 5), **QUICK), 2, mixed_scales),
    (MLPClassifier((6,), **QUICK), 4, large_means),
    (SVC(), 5, mixed_scales),
    (SVC(C=100), 2, large_means),
    (SVC(gamma=3), 3, as_counts),
]
PROBE = "y[1] = bound; if (0) {"


def edited(compiled, pattern, replacement):
    source, found = re.subn(pattern, replacement, compiled.files["model.c"])
    assert found == 1
    return replace(compiled, files=compiled.files | {"model.c": source})


def prepared(estimator, classes, rescale):
    X, y = data_set(classes)
    X, inputs = rescale(X), "int16" if rescale is as_counts else "float32"
    estimator = fitted(make_pipeline(StandardScaler(), estimator), X, y)
    compiled = assert_agrees(estimator, X, inputs=inputs)
    rows = hard_rows(compiled.model, X, inputs == "int16")
    if inputs == "float32":
        extremes = [np.where(np.eye(5), value, X[:5]) for value in (np.nan, np.inf, -3e38, 1e33)]
        rows = np.vstack([rows, boundary_rows(compiled.model, X, 60), *extremes])
    return compiled, X, rows


@pytest.mark.parametrize(("estimator", "classes", "rescale"), CASES)
def test_floats_decide_most_rows_and_change_no_answer(estimator, classes, rescale):
    compiled, X, rows = prepared(estimator, classes, rescale)
    on_fpu = edited(compiled, '#include "model.h"', '#define OCTAVO_FPU 1\n#include "model.h"')
    np.testing.assert_array_equal(on_fpu.run(rows), compiled.run(rows))
    alone = edited(on_fpu, r"(classify32\(x\);\s+return winner)[^;]+", r"\1")
    assert np.mean(alone.run(X) >= 0) > 0.95


def test_without_the_bound_floats_would_be_wrong():
    compiled, X, _ = prepared(LogisticRegression(), 2, mixed_scales)
    rows = boundary_rows(compiled.model, X, 100)
    on_fpu = edited(compiled, '#include "model.h"', '#define OCTAVO_FPU 1\n#include "model.h"')
    unbounded = edited(on_fpu, r"decide32\(w, bound\)", "decide32(w, 0)")
    assert (on_fpu.run(rows) == compiled.run(rows)).all()
    assert (unbounded.run(rows) != compiled.run(rows)).any()


@pytest.mark.parametrize(
    ("rescale", "gamma"), [(in_float32, 0.01), (large_means, 0.2), (mixed_scales, 300)]
)
def test_no_rbf_score_is_further_from_pythons_than_the_bound(rescale, gamma):
    X, y = data_set(0, rows=60)
    X = rescale(X)
    estimator = fitted(make_pipeline(StandardScaler(), SVR(C=30, gamma=gamma)), X, y)
    compiled = edited(compile_model(estimator, X), r"if \(bound > .*__builtin_fabsf.*\{", PROBE)
    compiled = edited(compiled, '#include "model.h"', '#define OCTAVO_FPU 1\n#include "model.h"')
    predict = load_library(compiled.files).model_predict
    nearby = X + np.random.default_rng(0).normal(size=X.shape) * X.std(axis=0) / 50
    rows = compiled.as_inputs(np.vstack([X, nearby, outlying(X, 400, 4)]))
    results = np.zeros((len(rows), 2), np.float32)
    for row, result in zip(rows, results, strict=True):
        assert predict(ctypes.c_void_p(row.ctypes.data), ctypes.c_void_p(result.ctypes.data)) == 0
    errors = np.abs(results[:, 0] - estimator.predict(rows.astype(float)))
    assert 1 / 1000 < (errors / results[:, 1]).max() <= 1 / 2


@pytest.mark.parametrize(("estimator", "classes", "rescale"), CASES[::2])
def test_a_cortex_m4f_uses_its_fpu_and_agrees(estimator, classes, rescale):
    compiled, X, rows = prepared(estimator, classes, rescale)
    rows = compiled.as_inputs(np.vstack([X[:20], rows[-260::13]]))
    off = edited(compiled, '#include "model.h"', '#define OCTAVO_FPU 0\n#include "model.h"')
    measured = measure(compiled.files, "model_predict", rows, "cortex-m4f")
    np.testing.assert_array_equal(measured.returned, compiled.run(rows))
    without = measure(off.files, "model_predict", rows[:20], "cortex-m4f")
    assert 2 * np.median(measured.instructions[:20]) < np.median(without.instructions)


@pytest.mark.parametrize("tolerance", [1e-3, 1e-6])
@pytest.mark.parametrize("estimator", [Ridge(), MLPRegressor(hidden_layer_sizes=6, **QUICK)])
def test_a_value_on_a_cortex_m4f_is_within_its_tolerance(estimator, tolerance):
    X, y = data_set(0)
    X = large_means(X)
    estimator = fitted(make_pipeline(StandardScaler(), estimator), X, y)
    compiled = assert_agrees(estimator, X, board="cortex-m4f", tolerance=tolerance)
    rows = compiled.as_inputs(np.vstack([X[:20], X[0] * np.nan]))
    measured = measure(compiled.files, "model_predict", rows, "cortex-m4f", outputs=1)
    assert measured.returned[-1] == -1
    assert (np.median(measured.instructions) < 300) == (tolerance == 1e-3)
