"""An RBF machine's 24-bit pass."""

import ctypes

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from octavo.codegen import compile_model
from octavo.codegen.c.kernels import kernel_files
from octavo.codegen.c.native import load_library
from octavo.codegen.c.tables import table
from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.forms.rbf import lower_rbf
from octavo.codegen.model.numeric.ops.gaussian24 import FULL_SCALE, KERNEL_ERROR, POWERS
from support.differential import BOARDS, assert_agrees, boundary_rows, run, spread
from support.estimators import data_set, fitted
from support.numeric import in_float32, large_means, mixed_scales, outlying, without_softfloat

EACH_KERNEL = """
void kernels(uint32_t *out, uint32_t step, uint32_t n) {
    for (uint32_t i = 0; i < n; i++) out[i] = octavo_gaussian24(i * step, powers);
}
"""
PROBE = """
void probe(const float *x, int32_t *out) {
    work24 w;
    out[0] = compute24(x, &w);
    out[1] = w.sums[0];
    out[2] = w.bound;
}
"""


@pytest.mark.parametrize("step", [1, 25])
def test_the_kernel_is_within_its_error(step):
    source = '#include "octavo_gaussian24.h"\n' + table("powers", "uint32_t", POWERS) + EACH_KERNEL
    library = load_library({"main.c": source, **kernel_files("octavo_gaussian24.h")})
    got = np.zeros(2**24, np.uint32)
    library.kernels(ctypes.c_void_p(got.ctypes.data), step, len(got))
    for start in range(0, len(got), 2**20):
        at = np.arange(start, start + 2**20)
        assert np.abs(got[at] - FULL_SCALE * np.exp2(-at * step / 2**24)).max() <= KERNEL_ERROR


@pytest.mark.parametrize("gamma", [0.01, 0.2, 30])
@pytest.mark.parametrize(
    ("rescale", "steps"), [(in_float32, []), (large_means, [PCA(3)]), (mixed_scales, [])]
)
def test_no_sum_is_further_from_pythons_than_the_bound(rescale, steps, gamma):
    X, y = data_set(0, rows=60)
    X = rescale(X)
    estimator = fitted(make_pipeline(StandardScaler(), *steps, SVR(C=30, gamma=gamma)), X, y)
    compiled = compile_model(estimator, X)
    job = Job(compiled.model, "model", examples=in_float32(X))
    pass24 = lower_rbf(job, job.model.form).passes[-2]
    probe = load_library(compiled.files | {"model.c": compiled.files["model.c"] + PROBE}).probe
    nearby = X + np.random.default_rng(0).normal(size=X.shape) * X.std(axis=0) / 20
    rows = compiled.as_inputs(np.vstack([X, nearby, outlying(X, 800, 40)]))
    results = np.zeros((len(rows), 3), np.int32)
    for row, result in zip(rows, results, strict=True):
        probe(ctypes.c_void_p(row.ctypes.data), ctypes.c_void_p(result.ctypes.data))
    taken = results[:, 0] == 1
    assert taken.mean() > 0.95
    sums = estimator.predict(rows[taken].astype(float)) * pass24.ops[-1].layer.gain[0]
    assert (np.abs(results[taken, 1] - sums) <= results[taken, 2]).all()


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("classes", [0, 3, 4])
def test_it_answers_on_the_chips_where_16_bits_cannot(classes, board):
    X, y = data_set(classes, rows=24, features=3)
    estimator = fitted(SVC() if classes else SVR(C=300), X, y)
    compiled = assert_agrees(estimator, X, tolerance=2e-4)
    rows = spread(boundary_rows(compiled.model, X) if classes else X, 8)
    rows = np.vstack([rows, rows[0] + np.outer(np.arange(-9, 10, 2), [X[:, 0].std(), 0, 0])])
    np.testing.assert_array_equal(run(compiled, rows, board), compiled.run(rows))
    assert classes or np.isfinite(without_softfloat(compiled).run(X)).mean() > 0.9


@pytest.mark.parametrize("classes", [4, 7])
def test_only_the_closest_votes_need_softfloat(classes):
    X, y = data_set(classes)
    estimator = fitted(SVC(), X, np.random.default_rng(0).permutation(y))  # so that votes tie
    rows = in_float32(boundary_rows(compile_model(estimator, X).model, X, 60))
    mixed = in_float32(np.vstack([(X + np.roll(X, turn, axis=0)) / 2 for turn in range(1, 9)]))
    compiled = assert_agrees(estimator, X, np.vstack([rows, mixed]))
    in_integers = without_softfloat(compiled)
    assert np.mean(in_integers.run(mixed) < 0) < 0.005
    assert (in_integers.run(rows) < 0).any()
    far = outlying(X, 400, 25)
    assert np.mean(without_softfloat(assert_agrees(estimator, X, far)).run(far) < 0) < 0.01
