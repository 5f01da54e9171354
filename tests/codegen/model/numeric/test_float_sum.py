"""A small linear classifier that is compiled without soft-float."""

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from octavo.codegen import compile_model
from support.differential import boundary_rows, run


@pytest.mark.parametrize("board", [None, "mega2560", "pic18f4550"])
def test_only_float_rounding_can_change_the_class(board):
    X, y = load_breast_cancer(return_X_y=True)
    X = X[:, :4] + [0, 1000, 0, 0]
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    compiled = compile_model(estimator, X, optimise="size", soft_float=False)
    assert "summed in floats" in compiled.files["model.h"]

    rows = np.vstack([X[:20], X[:4] * 1e9, boundary_rows(compiled.model, X, pairs=1)])
    rows = rows.astype(np.float32).astype(float)
    scores = estimator.decision_function(rows)
    clear = np.abs(scores) > 1e-5
    assert np.abs(scores[clear]).min() < 1e-3
    assert (run(compiled, rows[clear], board) == (scores[clear] > 0)).all()

    spoiled = np.tile(X[0], (3, 1))
    spoiled[:, 2] = np.nan, -np.inf, 1e30
    not_a_number, infinite, huge = run(compiled, spoiled, board)
    assert not_a_number == infinite != huge
    assert max(infinite, huge) < 0
