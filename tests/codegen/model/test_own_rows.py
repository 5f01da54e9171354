"""The C against `estimator.predict`, on rows as people really have them. All are simulated."""

import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.sparse import csr_matrix
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, MinMaxScaler, RobustScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.host.build.model_files import load_examples
from support.estimators import CLASSIFIERS, REGRESSORS, XGB, fitted

RANDOM = np.random.default_rng(0)
Z = RANDOM.normal(size=(2400, 3))
Y = (Z.sum(axis=1) + 0.7 * RANDOM.normal(size=len(Z)) > 0).astype(int)
TRAINING = slice(400)
DECIMALS = np.column_stack(
    [(22 + 3 * Z[:, 0]).round(1), (50 + 15 * Z[:, 1]).round(1), (3.3 + 0.1 * Z[:, 2]).round(2)]
)
VOLTS = (512 + 150 * Z).round() * 5 / 1023
SECONDS = Z * [3, 300, 3] + [22, 1.7e9, 22]
DEGREES = Z * [3, 2e-4, 3] + [22, 48.1, 22]
COUNTS = RANDOM.poisson(np.exp(Z / 2 - 0.5)).astype(float)
TREES = {
    "tree": DecisionTreeClassifier(),
    "forest": RandomForestClassifier(4),
    "histogram": HistGradientBoostingClassifier(max_iter=10, min_samples_leaf=3),
    "xgboost": xgboost.XGBClassifier(n_estimators=10, n_jobs=1),
}


def trained(rows, *steps):
    return fitted(make_pipeline(*steps) if steps[1:] else steps[0], rows[TRAINING], Y[TRAINING])


def assert_matches(estimator, rows, examples=True, **options):
    compiled = compile_model(estimator, rows[TRAINING] if examples else None, **options)
    assert np.array_equal(compiled.predict(rows), estimator.predict(rows))
    assert np.abs(compiled.predict_proba(rows) - estimator.predict_proba(rows)).max() <= 1e-3
    assert compiled.agreement(rows) == 1


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("examples", [True, False])
def test_decimal_readings_take_the_estimators_path(name, examples):
    assert_matches(trained(DECIMALS, StandardScaler(), TREES[name]), DECIMALS, examples)


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler()])
def test_adc_readings_take_the_estimators_path_though_the_examples_lack_some(name, scaler):
    assert_matches(trained(VOLTS, scaler, TREES[name]), VOLTS)


@pytest.mark.parametrize("name", ["forest", "histogram", "xgboost"])
@pytest.mark.parametrize(
    "rows", [VOLTS, np.float32(VOLTS), np.float32(DECIMALS)], ids=["ADC", "float32 ADC", "float32"]
)
def test_without_examples_the_thresholds_show_what_the_readings_were(name, rows):
    assert_matches(trained(rows, StandardScaler(), TREES[name]), rows, examples=False)


@pytest.mark.parametrize("name", ["forest", "histogram", "xgboost"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_table_of_examples_gets_the_type_that_the_model_was_fitted_on(name, dtype, tmp_path):
    frame = pd.DataFrame(DECIMALS.astype(dtype), columns=list("abc"))
    estimator = trained(frame, StandardScaler(), TREES[name])
    frame[TRAINING].to_csv(tmp_path / "rows.csv", index=False)
    examples = load_examples(tmp_path / "rows.csv", estimator)
    assert examples.dtype == dtype
    got = compile_model(estimator, examples).predict_proba(frame)
    assert np.abs(got - estimator.predict_proba(frame)).max() <= 1e-3


def test_a_table_of_examples_keeps_digits_that_float32_lacks(tmp_path):
    rows = SECONDS.round()
    np.savetxt(tmp_path / "rows.csv", rows, "%d", ",")
    examples = load_examples(tmp_path / "rows.csv", trained(rows, TREES["histogram"]))
    assert np.array_equal(examples, rows)


def test_histogram_boosting_needs_no_scaler_to_tell_a_reading_from_its_float32():
    assert_matches(trained(DECIMALS, TREES["histogram"]), DECIMALS)
    assert_matches(trained(VOLTS, TREES["histogram"]), VOLTS)


@pytest.mark.parametrize(
    "convert", [lambda n: n * 5 / 1023, lambda n: n / 4095 * 3.3, lambda n: n * 0.1]
)
def test_histogram_boosting_gets_unseen_readings_to_the_last_bit(convert):
    rows = convert((512 + 60 * Z).round())
    assert_matches(trained(rows, TREES["histogram"]), rows)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
@pytest.mark.parametrize("scaler", [StandardScaler(), MinMaxScaler(), RobustScaler()])
def test_scalers_round_as_they_do_on_float32_rows(name, scaler):
    rows = DECIMALS.astype(np.float32)
    assert_matches(trained(rows, scaler, TREES[name]), rows)


def test_each_step_rounds_by_the_types_of_its_own_columns():
    frame = pd.DataFrame(DECIMALS, columns=list("abc")).astype({"a": np.float32})
    steps = make_column_transformer((StandardScaler(), ["a"]), (StandardScaler(), ["b", "c"]))
    assert_matches(trained(frame, steps, TREES["xgboost"]), frame)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", ["histogram", "xgboost"])
def test_training_rows_keep_their_side_of_a_threshold_after_a_projection(name, dtype):
    rows = DECIMALS[TRAINING].astype(dtype)
    assert_matches(trained(rows, StandardScaler(), PCA(2), TREES[name]), rows)


def test_float32_rows_with_a_large_mean_keep_their_probabilities():
    rows = DEGREES.astype(np.float32)
    assert_matches(trained(rows, StandardScaler(), CLASSIFIERS["logistic"]), rows)


@pytest.mark.parametrize("examples", [True, False])
@pytest.mark.parametrize("name", ["logistic", "svc rbf", "neighbours", "xgboost"])
def test_unix_seconds_are_refused_by_name_and_the_remedy_works(name, examples):
    frame = pd.DataFrame(SECONDS.copy(), columns=["temp", "time", "damp"])
    steps = StandardScaler(), (CLASSIFIERS | TREES)[name]
    with pytest.raises(OctavoError, match=r"column 'time'.*Subtract an offset such as 1\.7e\+09"):
        compile_model(trained(frame, *steps), frame[TRAINING] if examples else None)
    frame["time"] -= 1.7e9
    assert compile_model(trained(frame, *steps), frame[TRAINING]).agreement(frame) == 1


@pytest.mark.parametrize(
    ("rows", "steps"),
    [
        (DEGREES, [StandardScaler(), REGRESSORS["ridge"]]),
        (SECONDS, [TREES["histogram"]]),
        (SECONDS, [CLASSIFIERS["neighbours"]]),
        (np.float32(DEGREES), [MinMaxScaler(), CLASSIFIERS["logistic"]]),
    ],
    ids=["regressor", "float64 trees", "unscaled", "the scaler's own rounding"],
)
def test_other_columns_that_float32_cannot_resolve_are_named(rows, steps):
    with pytest.raises(OctavoError, match="too coarse for column 1"):
        compile_model(trained(rows, *steps), rows[TRAINING])


@pytest.mark.parametrize(
    ("rows", "steps"),
    [
        (SECONDS, [TREES["forest"]]),
        (Z * [3, 8e6, 3] + [22, 1.7e9, 22], [StandardScaler(), CLASSIFIERS["logistic"]]),
        (Z * [3, 50, 3] + [22, 101_325, 22], [StandardScaler(), CLASSIFIERS["mlp"]]),
        (SECONDS, [make_column_transformer((StandardScaler(), [0, 2])), CLASSIFIERS["lda"]]),
        (DEGREES.round(4), [StandardScaler(), TREES["xgboost"]]),
    ],
    ids=["float32 trees", "a year of seconds", "pascals", "dropped", "few digits"],
)
@pytest.mark.parametrize("examples", [True, False])
def test_a_large_mean_that_does_no_harm_is_accepted(rows, steps, examples):
    assert_matches(trained(rows, *steps), rows, examples)


@pytest.mark.parametrize("examples", [True, False])
def test_splits_on_rounding_noise_are_refused_and_the_remedy_works(examples):
    changes = np.column_stack([Z[:, :2], (20 + 10 * Z[::-1, 0]).round(1)])
    changes[:, 2] = (changes[:, 2] + Z[:, 2]).round(1) - changes[:, 2]
    with pytest.raises(OctavoError, match=r"column 2.*past the seventh"):
        compile_model(trained(changes, TREES["histogram"]), changes[TRAINING] if examples else None)
    rows = changes.round(2)
    assert_matches(trained(rows, TREES["histogram"]), rows, examples)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
@pytest.mark.parametrize("rows", [VOLTS, np.float32(DECIMALS)], ids=["ADC", "float32"])
def test_without_examples_splits_on_gaps_do_not_hide_what_the_readings_were(name, rows):
    rows = np.where((Z[::-1] > 1) & (Y == 1)[:, None], np.nan, rows)
    assert_matches(trained(rows, StandardScaler(), TREES[name]), rows, examples=False)


@pytest.mark.parametrize("name", ["forest", "xgboost"])
def test_without_examples_one_column_may_have_been_float32(name):
    frame = pd.DataFrame(DECIMALS, columns=list("abc")).astype({"a": np.float32})
    assert_matches(trained(frame, StandardScaler(), TREES[name]), frame, examples=False)


def test_xgboost_on_sparse_rows_is_refused_and_the_remedy_works():
    rows = csr_matrix(COUNTS)
    estimator = trained(rows, CLASSIFIERS["xgboost"])
    with pytest.raises(OctavoError, match="absent cells for missing"):
        compile_model(estimator, rows)
    compiled = compile_model(estimator)
    assert compiled.agreement(rows) < 0.9
    with pytest.raises(OctavoError, match="absent cells for missing"):
        compiled.predict(rows)
    with_gaps = np.where(COUNTS == 0, np.nan, COUNTS)
    assert np.array_equal(compiled.predict(with_gaps), estimator.predict(rows))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_other_trees_take_sparse_rows(dtype):
    rows = csr_matrix(3 * COUNTS + COUNTS**2, dtype=dtype)
    assert_matches(trained(rows, MaxAbsScaler(), TREES["forest"]), rows)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("booster", ["dart", "gbtree"])
def test_xgboost_with_dropout(booster):
    assert_matches(trained(Z, xgboost.XGBClassifier(booster=booster, rate_drop=0.5, **XGB)), Z)


@pytest.mark.parametrize("name", ["tree", "forest"])
def test_categorical_splits_are_refused_in_every_release_that_has_them(name):
    estimator = clone(TREES[name])
    if "categorical_features" in estimator.get_params():
        with pytest.raises(OctavoError, match="categorical features"):
            compile_model(trained(COUNTS, estimator.set_params(categorical_features=[0])))
    else:
        assert_matches(trained(COUNTS, estimator), COUNTS)


def test_agreement_shows_neighbours_at_equal_distances():
    rows = (1.5 * Z).round()
    estimator = trained(rows, CLASSIFIERS["neighbours"])
    compiled = compile_model(estimator, rows[TRAINING])
    share = np.mean(compiled.predict(rows) == estimator.predict(rows))
    assert 0.8 < compiled.agreement(rows) == share < 1


@pytest.mark.parametrize(
    "steps", [[CLASSIFIERS["xgboost"]], [SimpleImputer(), StandardScaler(), TREES["forest"]]]
)
def test_a_nullable_frame_may_have_gaps(steps):
    frame = pd.DataFrame({"temp": DECIMALS[:, 0], "light": (99 * Z[:, 1]).round(), "on": Y > 0})
    frame = frame.convert_dtypes().mask(np.abs(Z[::-1]) > 1.2)
    assert frame["light"].dtype == "Int64"
    assert_matches(trained(frame, *steps), frame)


def test_the_users_rows_are_left_alone():
    rows = DECIMALS.copy()
    estimator = trained(DECIMALS.copy(), StandardScaler(copy=False), PCA(2), TREES["tree"])
    compile_model(estimator, rows).agreement(rows)
    assert np.array_equal(rows, DECIMALS)
