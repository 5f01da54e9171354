"""Outlier detectors: their verdicts and their scores, against scikit-learn's."""

import numpy as np
import pytest
from sklearn.covariance import EllipticEnvelope
from sklearn.ensemble import IsolationForest
from sklearn.linear_model import SGDOneClassSVM
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import OneClassSVM

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.host.measure import measure
from support.differential import BOARDS, as_read, assert_agrees, hard_rows, spread, with_optional
from support.estimators import CLASSIFIERS, data_set, fitted

X, Y = data_set(3, rows=50, features=4)
DETECTORS = {
    "forest": IsolationForest(n_estimators=8, max_samples=32, max_features=3, contamination=0.1),
    "svm": make_pipeline(StandardScaler(), OneClassSVM(nu=0.1)),
    "envelope": EllipticEnvelope(),
    "sgd": SGDOneClassSVM(),
}


def assert_close(got, expected, detector):
    allowed = 1e-3 * (np.abs(expected) + detector.decision_function(X).std())
    assert (np.abs(got - expected) <= allowed).all()


@pytest.mark.parametrize("name", DETECTORS)
def test_verdicts_and_scores(name):
    detector = fitted(DETECTORS[name], X, None)
    compiled = assert_agrees(detector, X)
    rows = as_read(hard_rows(compiled.model, X), X)
    assert set(compiled.predict(rows)) == {-1, 1}
    assert_close(compiled.decision_function(rows), detector.decision_function(rows), detector)
    assert_close(compiled.score_samples(X), detector.score_samples(X), detector)
    assert compiled._library.model_self_test() == 0


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("name", ["forest", "svm", "envelope"])
def test_scores_on_each_chip(name, board):
    """The verdict is a plain classifier's, as the other tests run on the chips."""
    detector = fitted(DETECTORS[name], X, None)
    compiled, rows = compile_model(detector, X), np.float32(spread(np.vstack([X, 5 * X]), 8))
    files = with_optional(compiled, "decision_function")
    scores = measure(files, "model_decision_function", rows, board, outputs=1).values[:, 0]
    assert_close(scores, detector.decision_function(rows), detector)


def test_a_refused_row_has_no_score():
    compiled = compile_model(fitted(DETECTORS["envelope"], X, None), X)
    with pytest.raises(OctavoError, match="error -1"):
        compiled.decision_function([[0, np.nan, 0, 0]])


def test_the_check_compares_scores(monkeypatch):
    monkeypatch.setattr(IsolationForest, "decision_function", stretched)
    with pytest.raises(OctavoError, match="differs from the estimator"):
        compile_model(fitted(DETECTORS["forest"], X, None), X)


def stretched(forest, rows):
    return 1.1 * (forest.score_samples(rows) - forest.offset_)


def test_a_classifier_has_no_such_scores():
    with pytest.raises(OctavoError, match="only an outlier detector"):
        compile_model(fitted(CLASSIFIERS["tree"], X, Y), X).decision_function(X)
