"""The slowest path that `generate --board` reports."""

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from octavo.codegen import compile_model
from octavo.host.measure import measure
from octavo.host.measure.library_costs import measure_model
from octavo.host.measure.slow_rows import slow_rows
from support.differential import hard_rows, spread
from support.estimators import as_counts, data_set, fitted
from support.numeric import CLASSIFIERS, REGRESSORS, without_softfloat


@pytest.mark.parametrize(
    ("estimator", "classes"), [(CLASSIFIERS["logistic"], 3), (REGRESSORS["linear"], 0)]
)
def test_the_slowest_path_is_forced(estimator, classes):
    X, y = data_set(classes, rows=60)
    compiled = compile_model(fitted(estimator, X, y), X)
    costs, _ = measure_model(compiled, X, "mega2560", exact=True)
    rows = compiled.as_inputs(spread(hard_rows(compiled.model, X), 150))
    others = measure(compiled.files, "model_predict", rows, outputs=int(not classes)).cycles
    assert costs.calls == len(X) and costs.slowest > 2 * costs.worst
    assert costs.plain()["slowest_cycles"] > 0.85 * np.max(others)


@pytest.mark.parametrize("inputs", ["float32", "int16"])
@pytest.mark.parametrize(
    ("kind", "classes"), [("logistic", 2), ("relu", 3), ("svc rbf", 2), ("svc rbf", 4)]
)
def test_a_forced_row_reaches_the_last_pass(kind, classes, inputs):
    X, y = data_set(classes, rows=60)
    X = as_counts(X)
    estimator = fitted(make_pipeline(StandardScaler(), CLASSIFIERS[kind]), X, y)
    compiled = without_softfloat(compile_model(estimator, X, inputs=inputs))
    assert (compiled.run(X) >= 0).all()
    assert (compiled.run(slow_rows(compiled.model, X, inputs == "int16")) < 0).any()
