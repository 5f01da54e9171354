"""Categorical splits, encoders, markers of missing values and polynomial features."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MinMaxScaler,
    OneHotEncoder,
    OrdinalEncoder,
    PolynomialFeatures,
    StandardScaler,
    TargetEncoder,
)

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.host.measure.slow_rows import slow_rows
from octavo.models.importers import import_estimator
from octavo.models.importers.estimator import in_fitted_type
from octavo.models.model import Model
from support.categories import assert_same_on, machine_log, with_each
from support.differential import BOARDS
from support.estimators import CLASSIFIERS, REGRESSORS, XGB, data_set, fitted

CATEGORICAL, READINGS = ["mode", "gear"], ["oil temp", "load"]
ODD = {
    "mode": ["new", np.nan, "rare"],
    "gear": [2, -1, 0.5, -0.0, 1e9, np.nan, np.inf],
    "load": [np.nan, 0, -999, 3000],
}
LGBM = {"n_estimators": 6, "num_leaves": 6, "min_data_per_group": 3, "cat_smooth": 1, "verbose": -1}
NATIVE = {
    "lightgbm": lightgbm.LGBMRegressor(**LGBM, n_jobs=1),
    "xgboost": xgboost.XGBRegressor(**XGB, enable_categorical=True),
    "histogram boosting": HistGradientBoostingRegressor(max_iter=6, max_leaf_nodes=6),
}


def by_kind(for_categories, for_readings="passthrough", **options):
    pairs = (for_categories, CATEGORICAL), (for_readings, READINGS)
    return make_column_transformer(*pairs, **options)


def one_hot(**options):
    return OneHotEncoder(sparse_output=False, **options)


def ordinal(unknown):
    return OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=unknown)


SCALED = StandardScaler()
MARKED = make_pipeline(SimpleImputer(missing_values=-999, add_indicator=True), SCALED)
IMPUTED = make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot(drop="first"))
RARE = one_hot(min_frequency=20, handle_unknown="infrequent_if_exist")
SPARSE = by_kind(OneHotEncoder(handle_unknown="ignore"), sparse_threshold=1)
SQUARED = PolynomialFeatures(2)
PIPELINES = {
    "one-hot, linear": (by_kind(one_hot(), SCALED), CLASSIFIERS["logistic"]),
    "one-hot, tree": (by_kind(one_hot(drop="first"), SCALED), CLASSIFIERS["tree"]),
    "ignored, net": (by_kind(one_hot(handle_unknown="ignore"), SCALED), CLASSIFIERS["mlp"]),
    "infrequent, forest": (by_kind(RARE, MARKED), REGRESSORS["forest"]),
    "imputed, linear": (by_kind(IMPUTED, SimpleImputer()), REGRESSORS["ridge"]),
    "sparse, xgboost": (SPARSE, REGRESSORS["xgboost"]),
    "ordinal, boosting": (by_kind(OrdinalEncoder()), SCALED, REGRESSORS["boosting"]),
    "ordinal NaN, boosting": (by_kind(ordinal(np.nan)), REGRESSORS["boosting"]),
    "ordinal NaN, linear": (by_kind(ordinal(np.nan)), REGRESSORS["linear"]),
    "ordinal, categorical splits": (
        by_kind(ordinal(-1), MARKED),
        HistGradientBoostingClassifier(max_iter=4, categorical_features=[0, 1]),
    ),
    "target, linear": (by_kind(TargetEncoder()), REGRESSORS["ridge"]),
    "one-hot, projected trees": (by_kind(RARE, MARKED), PCA(4), CLASSIFIERS["tree"]),
    "products, linear": (by_kind(ordinal(-1), MARKED), SQUARED, REGRESSORS["ridge"]),
    "clipped products": (
        by_kind(one_hot(), make_pipeline(MinMaxScaler(clip=True), PolynomialFeatures((3, 3)))),
        CLASSIFIERS["logistic"],
    ),
    "vote": (
        by_kind(ordinal(-1), MARKED),
        SQUARED,
        VotingClassifier([(name, CLASSIFIERS[name]) for name in ("tree", "lda")], voting="soft"),
    ),
    "products, xgboost": (by_kind(ordinal(-1), MARKED), SQUARED, SCALED, REGRESSORS["xgboost"]),
}


def fitted_pipeline(name):
    pipeline = make_pipeline(*PIPELINES[name])
    frame, y = machine_log(3 if hasattr(pipeline, "predict_proba") else 0)
    frame.loc[::9, "load"] = -999
    return fitted(pipeline, frame, y), frame


def with_odd_rows(frame, usual=60):
    return pd.concat([frame[:usual], with_each(frame, ODD)], ignore_index=True)


@pytest.mark.parametrize("name", PIPELINES)
def test_a_pipeline_answers_and_refuses_as_in_python(name):
    estimator, frame = fitted_pipeline(name)
    compiled = compile_model(estimator, frame)
    assert 0 < assert_same_on(compiled, estimator, with_odd_rows(frame)) < 30
    stored = Model.model_validate(json.loads(json.dumps(compiled.model.plain())))
    assert stored == compiled.model


@pytest.mark.parametrize("name", ["imputed, linear", "infrequent, forest", "products, linear"])
def test_int16_inputs_need_no_example_rows(name):
    estimator, frame = fitted_pipeline(name)
    assert_same_on(compile_model(estimator, inputs="int16"), estimator, with_odd_rows(frame))


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize(
    ("name", "inputs"), [("one-hot, tree", "int16"), ("clipped products", "float32")]
)
def test_a_pipeline_on_a_chip(name, inputs, board):
    estimator, frame = fitted_pipeline(name)
    compiled = compile_model(estimator, frame, inputs=inputs)
    assert assert_same_on(compiled, estimator, with_odd_rows(frame, 12), board)


def fitted_on_pandas_categories(library):
    frame, y = machine_log(0)
    frame.loc[::11, "mode"] = np.nan
    frame = frame.astype({"gear": int}).astype(dict.fromkeys(CATEGORICAL, "category"))
    return fitted(NATIVE[library], frame, y), frame


@pytest.mark.parametrize("library", NATIVE)
def test_pandas_categories_are_listed_in_the_header(library):
    estimator, frame = fitted_on_pandas_categories(library)
    knows_labels = library != "xgboost" or hasattr(xgboost.Booster, "get_categories")
    compiled = compile_model(estimator, None if knows_labels else frame)
    assert compiled.model.form.split_has_set.any()
    assert_same_on(compiled, estimator, frame)
    reordered = frame.assign(
        mode=frame["mode"].cat.reorder_categories(frame["mode"].cat.categories[::-1])
    )
    assert (compiled.predict(reordered) == compiled.predict(frame)).all()


def test_members_that_saw_different_categories_number_them_alike():
    frame, y = machine_log(2)
    frame.loc[0, "mode"] = "alone"
    pipelines = (make_pipeline(by_kind(one_hot(), SCALED), CLASSIFIERS[n]) for n in ("lda", "tree"))
    members = [fitted(own, frame[first:], y[first:]) for first, own in enumerate(pipelines)]
    frozen = [(str(i), FrozenEstimator(member)) for i, member in enumerate(members)]
    voter = VotingClassifier(frozen, voting="soft").fit(frame[1:], y[1:])
    assert assert_same_on(compile_model(voter, frame), voter, frame[:32]) == 1


def test_the_slowest_path_is_sought_on_rows_that_are_not_refused():
    estimator, frame = fitted_pipeline("one-hot, linear")
    model = import_estimator(estimator)
    assert not model.refuses(slow_rows(model, model.as_rows(frame), integers=False)).any()


def test_a_linear_model_looks_up_its_weights_even_if_the_bias_cancels_them():
    X = np.arange(300)[:, None]
    estimator = make_pipeline(one_hot(), LinearRegression()).fit(X, 2 + np.sin(X[:, 0]))
    estimator[-1].coef_ += 1e9
    estimator[-1].intercept_ -= 1e9
    compiled = compile_model(estimator, inputs="int16")
    assert "float row[1];" in compiled.files["model.c"]
    assert compiled.predict(X) == pytest.approx(estimator.predict(X), rel=1e-3)


def test_a_search_over_pandas_categories_needs_no_example_rows():
    estimator, frame = fitted_on_pandas_categories("lightgbm")
    search = GridSearchCV(estimator, {}, cv=2).fit(frame, estimator.predict(frame))
    assert_same_on(compile_model(search), search, frame)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_fraction_that_is_a_category_is_found_by_its_float32(dtype):
    X = (np.arange(30)[:, None] % 5 / 3).astype(dtype)
    estimator = make_pipeline(one_hot(), LinearRegression()).fit(X, np.cos(9 * X[:, 0]) + 2)
    assert compile_model(estimator).predict(X) == pytest.approx(estimator.predict(X), rel=1e-3)


@pytest.mark.parametrize("board", [None, *BOARDS])
@pytest.mark.parametrize("library", NATIVE)
def test_odd_categories_go_where_the_library_sends_them(library, board):
    frame, y = machine_log(0)
    frame = frame.drop(columns="mode").assign(gear=frame["gear"].abs())
    frame.loc[::11, "gear"] = np.nan
    options = {
        "lightgbm": {},
        "xgboost": {"feature_types": ["q", "q", "c"]},
        "histogram boosting": {"categorical_features": [2]},
    }[library]
    estimator = type(NATIVE[library])(**NATIVE[library].get_params() | options)
    X = frame.to_numpy()
    estimator.fit(X, y, **({"categorical_feature": [2]} if library == "lightgbm" else {}))
    odd = [-1, -0.99, -0.0, -1e-40, 0.5, 0.999, 1.5, 3.999, 4, 39.9, 40.5, 64, 3e9, np.nan, np.inf]
    rows = with_each(frame, {"gear": [0, 1, 2, 3, 40, *odd]}, 1 if board else 12).to_numpy()
    assert_same_on(compile_model(estimator, X), estimator, rows, board)


def test_the_oracle_notices_swapped_categories():
    estimator, frame = fitted_pipeline("one-hot, linear")
    compiled = compile_model(estimator, frame)
    header = compiled.files["model.h"]
    compiled.files["model.h"] = header.replace('"run"', '"idle"').replace(
        '1 for "idle"', '1 for "run"'
    )
    with pytest.raises(AssertionError, match="Mismatched"):
        assert_same_on(compiled, estimator, frame)


def test_arrays_and_lists_of_text_are_taken():
    frame, y = machine_log(0)
    cells = frame.to_numpy()
    encoder = make_column_transformer((one_hot(), [1, 3]), remainder="passthrough")
    estimator = fitted(make_pipeline(encoder, REGRESSORS["ridge"]), cells, y)
    for examples in (cells, None):
        got = compile_model(estimator, examples).predict(cells.tolist())
        assert got == pytest.approx(estimator.predict(cells), rel=1e-3)


@pytest.mark.parametrize("with_examples", [True, False])
def test_a_polynomial_of_readings_far_from_zero_keeps_its_digits(with_examples):
    X = np.linspace(990, 1030, 81)[:, None]
    estimator = make_pipeline(PolynomialFeatures(3), StandardScaler(), LinearRegression())
    estimator.fit(X, np.sin(X[:, 0] / 8))
    compiled = compile_model(estimator, X if with_examples else None, tolerance=1e-5)
    assert compiled.predict(X) == pytest.approx(estimator.predict(X), abs=2e-5)


def test_xgboost_keeps_products_of_its_training_rows_on_their_side_without_examples():
    X, y = data_set(0)
    X = (X + 10).round(1)
    estimator = fitted(
        make_pipeline(SCALED, SQUARED, REGRESSORS["xgboost"]), X, y - X[:, 1] * X[:, 2]
    )
    assert compile_model(estimator).predict(X) == pytest.approx(estimator.predict(X), rel=1e-4)


def test_products_that_float32_cannot_tell_apart_are_refused():
    X = 2000 + np.arange(40.0)[:, None] / 4
    steps = PolynomialFeatures(3), StandardScaler(), PCA(3, whiten=True, svd_solver="full")
    estimator = fitted(make_pipeline(*steps, REGRESSORS["svr rbf"]), X, np.sin(X[:, 0]))
    with pytest.raises(OctavoError, match="StandardScaler before PolynomialFeatures"):
        compile_model(estimator, X)


def test_a_product_that_would_overflow_is_an_error():
    X = np.linspace(-2, 2, 30)[:, None]
    compiled = compile_model(
        make_pipeline(PolynomialFeatures(4), LinearRegression()).fit(X, X[:, 0] ** 4)
    )
    assert compiled.predict([[1e8]]) == pytest.approx(1e32, rel=1e-3)
    with pytest.raises(OctavoError, match="out of range"):
        compiled.predict([[1e10]])


@pytest.mark.parametrize(
    ("steps", "X", "named"),
    [
        ([SCALED, one_hot()], np.arange(40) % 3, "OneHotEncoder is not supported after a scaler"),
        ([PCA(), SQUARED], np.arange(40), "PolynomialFeatures with a projection"),
        ([one_hot()], 2**24 + np.arange(40) % 3, "the same number in float32"),
    ],
)
def test_what_cannot_be_exact_is_refused(steps, X, named):
    estimator = fitted(
        make_pipeline(*steps, LinearRegression()), X[:, None], np.sin(np.arange(40) / 5)
    )
    with pytest.raises(OctavoError, match=named):
        compile_model(estimator, X[:, None])


@pytest.mark.parametrize("has_examples", [True, False])
def test_a_bool_column_may_pass_beside_encoded_ones(has_examples):
    frame, y = machine_log(2)
    frame["load"] = frame["load"] > 0
    boosting = HistGradientBoostingClassifier(max_iter=3, categorical_features=[0, 1])
    estimator = make_pipeline(by_kind(OrdinalEncoder()), boosting).fit(frame, y)
    assert estimator[0].transform(frame).dtype == object
    assert_same_on(compile_model(estimator, frame if has_examples else None), estimator, frame)


@pytest.mark.parametrize("handle_unknown", ["error", "ignore"])
def test_an_encoder_and_lightgbm_share_a_pandas_category(handle_unknown):
    frame, y = machine_log(2)
    frame.loc[::9, "load"] = np.nan
    frame = frame.astype({"mode": "category"})
    encoded = make_column_transformer((one_hot(handle_unknown=handle_unknown), ["mode"]))
    members = make_pipeline(encoded, CLASSIFIERS["logistic"]), lightgbm.LGBMClassifier(**LGBM)
    estimator = VotingClassifier(list(zip("ab", members, strict=True)), voting="soft").fit(frame, y)
    compiled = compile_model(estimator)
    assert not assert_same_on(compiled, estimator, frame)
    unseen = compiled.run(np.array([[0, 99, 0, 1]]))
    assert (unseen < 0) == (handle_unknown == "error")


def test_a_bernoulli_threshold_is_no_sign_of_float32():
    rows, y = data_set(2)
    rows = rows.round(2)
    estimator = make_pipeline(StandardScaler(), BernoulliNB()).fit(rows, y)
    assert in_fitted_type(estimator, rows).dtype == np.float64


def test_calibrated_linear_folds_encode_the_row_once():
    frame, y = machine_log(3)
    steps = by_kind(
        one_hot(handle_unknown="ignore"), make_pipeline(SimpleImputer(), StandardScaler())
    )
    calibrated = CalibratedClassifierCV(CLASSIFIERS["logistic"], cv=3)
    estimator = make_pipeline(steps, calibrated).fit(frame, y)
    compiled = compile_model(estimator, frame)
    assert "_m0_" in compiled.files["model.c"] and "_m1_" not in compiled.files["model.c"]
    assert_same_on(compiled, estimator, pd.concat([frame, with_each(frame, ODD)]))
