"""Large tables, long rows, the smallest code, tight tolerances, and models that cannot fit."""

import numpy as np
import pytest
from sklearn.datasets import load_digits
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, SVR

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.host.measure import measure
from octavo.models.importers import import_estimator
from support.differential import BOARDS, assert_agrees, hard_rows, run
from support.estimators import data_set, fitted
from support.numeric import in_float32, large_means

QUICK = {"solver": "lbfgs", "max_iter": 20}


@pytest.mark.parametrize(
    "estimator",
    [
        SVC(),
        SVC(kernel="poly", degree=2, coef0=1),
        KNeighborsClassifier(),
        MLPClassifier((260,), **QUICK),
        GaussianNB(),
    ],
    ids=repr,
)
def test_digits_on_the_mega(estimator):
    """All but naive Bayes have tables past 64 KB; it has pixels that never vary in a class."""
    X, y = load_digits(return_X_y=True)
    compiled = assert_agrees(fitted(estimator, X[:1200], y[:1200]), X[:1200], X[1200:1500])
    rows = np.vstack([X[1200:1206], X[1206] * 9])
    measured = measure(compiled.files, "model_predict", compiled.as_inputs(rows))
    np.testing.assert_array_equal(measured.returned, compiled.run(rows))
    assert measured.ram == 0
    assert measured.flash > 65536 or isinstance(estimator, GaussianNB)


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize(
    ("estimator", "features", "rows"),
    [
        (LogisticRegression(), 170, 40),
        (MLPClassifier((90,), **QUICK), 3, 40),
        (SVC(gamma=3), 2, 300),
        (KNeighborsClassifier(27), 2, 300),
    ],
    ids=repr,
)
def test_arrays_past_256_bytes(estimator, features, rows, board):
    X, y = data_set(4, rows=rows, features=features)
    compiled = assert_agrees(fitted(estimator, X, y), X)
    some = np.vstack([X[:4], X[4] * 40])
    np.testing.assert_array_equal(run(compiled, some, board), compiled.run(some))


@pytest.mark.parametrize(("classes", "optimise"), [(2, "-O0"), *((3, f"-O{n}") for n in range(4))])
@pytest.mark.parametrize(
    "estimator",
    [MLPClassifier((6, 5), **QUICK), SVC(), SVC(kernel="linear"), SVC(kernel="poly", degree=2)],
    ids=repr,
)
def test_assembly_survives_every_optimisation_level(estimator, classes, optimise):
    X, y = data_set(classes, rows=45 if classes == 3 else 200)
    compiled = compile_model(fitted(estimator, X, y), X)
    rows = compiled.as_inputs(hard_rows(compiled.model, X)[::3])
    measured = measure(compiled.files, "model_predict", rows, optimise=optimise)
    np.testing.assert_array_equal(measured.returned, compiled.run(rows))


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("classes", [0, 2])
def test_the_smallest_linear_code(classes, board):
    X, y = data_set(classes, features=3)
    X = large_means(X)
    estimator = LogisticRegression() if classes else LinearRegression()
    model = fitted(make_pipeline(StandardScaler(), estimator), X, y)
    compiled = assert_agrees(model, X, board=board, examples=False, optimise="size")
    bad = compiled.as_inputs([[np.nan, 0, 0], [0, 0, -np.inf]])
    measured = measure(compiled.files, "model_predict", bad, board, outputs=int(not classes))
    assert measured.returned.tolist() == [-1, -1]
    assert measured.flash < {"mega2560": 1000, "pic18f4550": 4200}[board]


@pytest.mark.parametrize("optimise", ["speed", "size"])
def test_a_tight_tolerance_holds_through_cancellation(optimise):
    X = large_means(data_set(0)[0])
    model = LinearRegression().fit(X, (X - X.mean(axis=0)) @ [300, -200, 1, 50, 7])
    got = compile_model(model, tolerance=1e-6, optimise=optimise).predict(X)
    np.testing.assert_allclose(got, model.predict(X), rtol=1e-6, atol=1e-5)


@pytest.mark.parametrize("optimise", ["speed", "size"])
def test_a_value_past_float32_is_an_error(optimise):
    model = LinearRegression().fit([[0], [1]], [0, 1000])
    compiled = compile_model(model, optimise=optimise)
    assert compiled.predict([[1e35]]) == pytest.approx(1e38, rel=1e-3)
    with pytest.raises(OctavoError, match="out of range"):
        compiled.predict([[1e36]])


@pytest.mark.parametrize("classes", [2, 3])
def test_a_tie_with_no_intercept_goes_to_the_first_class(classes):
    X, y = data_set(classes)
    compiled = compile_model(LogisticRegression(fit_intercept=False).fit(X, y), X)
    assert compiled.run(np.zeros((1, 5))) == 0


@pytest.mark.parametrize("board", BOARDS)
def test_an_outlying_vector_gets_a_scale_of_its_own(board):
    X, y = data_set(2, rows=24, features=3)
    X[:2] = [[90, 0, 0], [91, 0, 0]]
    y[:2] = y.min(), y.max()
    model = fitted(SVC(kernel="poly", gamma=0.3, coef0=1, max_iter=2000), X, y)
    compiled = assert_agrees(model, X)
    assert "extra_bits" in compiled.files["model.c"]
    rows = np.vstack([X[:6], X[6] * 1e4])
    np.testing.assert_array_equal(run(compiled, rows, board), compiled.run(rows))


def test_equally_near_points_count_in_order():
    X = in_float32(np.array([[2, 0], [0, 2], [-2, 0], [0, -2], [9, 9]]))
    for labels in ([0, 1, 1, 1, 1], [1, 0, 0, 0, 0]):
        model = KNeighborsClassifier(1, algorithm="brute").fit(X, labels)
        assert compile_model(model, X, inputs="int16").predict([[0, 0]]) == labels[0]


@pytest.mark.parametrize(
    ("estimator", "rows", "features", "message"),
    [
        (KNeighborsClassifier(), 5000, 40, "400,000 bytes of tables"),
        (KNeighborsClassifier(), 20, 800, "bytes of RAM"),
        (SVC(kernel="poly", degree=13), 20, 2, "degree is 13"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(estimator, rows, features, message):
    X, y = data_set(2, rows=rows, features=features)
    with pytest.raises(OctavoError, match=message):
        compile_model(fitted(estimator, X, y), X)


def test_a_larger_board_has_its_own_limit():
    X, y = data_set(2, rows=5000, features=110)
    with pytest.raises(OctavoError, match=r"1,100,000 bytes of tables.* has 1,048,576 bytes"):
        compile_model(fitted(KNeighborsClassifier(), X, y), X[:20], board="cortex-m4f")


@pytest.mark.parametrize("estimator", [SVR(), SVR(kernel="poly"), KNeighborsRegressor()])
def test_a_link_that_the_c_would_leave_out_is_refused(estimator):
    X, y = data_set(0, rows=20)
    model = import_estimator(fitted(estimator, X, y), X)
    with pytest.raises(OctavoError, match="exp link"):
        compile_model(model.replace(link="exp"), X)
