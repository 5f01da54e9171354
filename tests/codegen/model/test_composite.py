"""Models made of other models, against the estimators themselves."""

import json

import imblearn.pipeline
import numpy as np
import pandas as pd
import pytest
import skops.io
from imblearn.over_sampling import SMOTE
from sklearn import datasets, ensemble, naive_bayes
from sklearn.calibration import CalibratedClassifierCV as Calibrated
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.multioutput import MultiOutputClassifier, MultiOutputRegressor
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from octavo.codegen import compile_model
from octavo.common.errors import OctavoError
from octavo.models.importers.check import check_import
from octavo.models.model import Model
from support.differential import BOARDS, assert_agrees, hard_rows, spread
from support.estimators import CLASSIFIERS, REGRESSORS, as_counts, data_set, fitted

C, R = CLASSIFIERS, REGRESSORS
X, Y = data_set(3)
TARGETS = {
    2: Y % 2,
    3: Y,
    "value": data_set(0)[1],
    "values": np.c_[data_set(0)[1] / 1000, 1000 + 100 * X[:, 1] * X[:, 2]],
    "classes": np.c_[2 * Y + 1, X[:, 0] > 0],
    "a constant class": np.c_[2 * Y + 1, 0 * Y + 4, X[:, 0] > 0],
    "labels": np.c_[Y == 1, X[:, 0] > 0, X[:, 1] > X[:, 2]].astype(int),
}
HAS_TEMPERATURE = "temperature" in Calibrated._parameter_constraints["method"][0].options


def scaled(estimator):
    return make_pipeline(StandardScaler(), estimator)


def voting(*members, **options):
    return ensemble.VotingClassifier([(str(i), one) for i, one in enumerate(members)], **options)


def bag(member, **options):
    return ensemble.BaggingClassifier(member, 3, max_features=4, **options)


def calibrated(name, method, **options):
    return Calibrated(C[name], method=method, cv=2, **options)


MIXED = (
    scaled(C["logistic"]),
    C["forest"],
    C["naive bayes"],
    make_pipeline(MinMaxScaler(), C["neighbours"]),
    make_pipeline(SimpleImputer(), PCA(3), C["mlp"]),
    C["xgboost"],
)
# The estimator, its target, and the form that it should come to.
CASES = {
    "soft vote": (voting(*MIXED, voting="soft", weights=[1, 2, 3, 1, 1, 2]), 3, "composite"),
    "hard vote": (
        voting(C["svc rbf"], "drop", C["tree"], C["ridge"], weights=[1, 9, 2, 1]),
        3,
        "composite",
    ),
    "vote of forests": (voting(C["forest"], C["extra trees"], voting="soft"), 2, "trees"),
    "mean": (
        ensemble.VotingRegressor(
            [(n, R[n]) for n in ("ridge", "histogram boosting", "svr rbf")], weights=[3, 1, 2]
        ),
        "value",
        "composite",
    ),
    "mean of linear": (
        ensemble.VotingRegressor([("a", R["ridge"]), ("b", scaled(R["sgd"]))]),
        "value",
        "linear",
    ),
    "bagged trees": (scaled(bag(C["tree"], bootstrap_features=True)), 3, "trees"),
    "bagged huber": (bag(C["sgd huber"]), 2, "composite"),
    "bagged votes": (bag(C["linear svc"]), 3, "composite"),
    "bags that miss a class": (bag(KNeighborsClassifier(1), max_samples=3), 3, "composite"),
    "bagged regressors": (
        ensemble.BaggingRegressor(R["tree"], 3, max_features=3),
        "value",
        "trees",
    ),
    "linear against rest": (OneVsRestClassifier(scaled(C["logistic"])), 3, "linear"),
    "svc against rest": (OneVsRestClassifier(C["svc poly"]), 3, "composite"),
    "forest against rest": (OneVsRestClassifier(C["forest"]), 3, "composite"),
    "sigmoid": (Calibrated(scaled(C["linear svc"]), cv=2), 3, "composite"),
    "sigmoid, one svc": (calibrated("svc rbf", "sigmoid", ensemble=False), 2, "kernel"),
    "sigmoid, pairwise": (calibrated("svc rbf", "sigmoid", ensemble=False), 3, "composite"),
    "sigmoid, adaboost": (calibrated("adaboost", "sigmoid"), 3, "composite"),
    "sigmoid, qda": (calibrated("qda", "sigmoid"), 3, "composite"),
    "isotonic": (calibrated("logistic", "isotonic"), 3, "composite"),
    "isotonic, forest": (calibrated("forest", "isotonic"), 2, "composite"),
    "nested": (
        voting(calibrated("ridge", "sigmoid"), bag(C["lda"]), voting="soft"),
        2,
        "composite",
    ),
    "multinomial": (make_pipeline(MinMaxScaler(), naive_bayes.MultinomialNB()), 3, "linear"),
    "complement": (make_pipeline(MinMaxScaler(), naive_bayes.ComplementNB()), 2, "linear"),
    "bernoulli": (scaled(naive_bayes.BernoulliNB(binarize=0.3)), 3, "trees"),
    "resampled": (
        imblearn.pipeline.make_pipeline(SMOTE(), StandardScaler(), C["ridge"]),
        2,
        "linear",
    ),
    "linear values": (R["ridge"], "values", "linear"),
    "net values": (scaled(R["mlp"]), "values", "dense"),
    "forest values": (R["forest"], "values", "trees"),
    "xgboost values": (R["xgboost"], "values", "trees"),
    "neighbours values": (R["neighbours"], "values", "composite"),
    "a model for each value": (MultiOutputRegressor(R["svr rbf"]), "values", "composite"),
    "a model for each class": (MultiOutputClassifier(C["logistic"]), "classes", "composite"),
    "forest classes": (C["forest"], "a constant class", "composite"),
    "net labels": (C["mlp"], "labels", "composite"),
    "labels against rest": (OneVsRestClassifier(C["forest"]), "labels", "composite"),
}
if HAS_TEMPERATURE:
    CASES["temperature"] = calibrated("logistic", "temperature", ensemble=False), 3, "linear"
    CASES["temperature, forest"] = calibrated("forest", "temperature"), 2, "composite"


def case(name, rows=X):
    estimator, target, _ = CASES[name]
    return fitted(estimator, rows, TARGETS[target])


@pytest.mark.parametrize("name", CASES)
def test_the_c_gives_the_estimators_answers(name):
    compiled = assert_agrees(case(name), X)
    model = compiled.model
    assert model.form.kind == CASES[name][2]
    assert compiled._library.model_self_test() == 0
    assert Model.model_validate_json(json.dumps(model.plain())) == model


@pytest.mark.parametrize("board", BOARDS)
@pytest.mark.parametrize("name", ["sigmoid", "isotonic, forest", "net values"])
def test_so_does_each_chip(name, board):
    estimator = case(name)
    rows = spread(hard_rows(estimator, X), 10)
    assert_agrees(estimator, X, rows, board, probabilities=name != "net values")


def test_members_of_every_kind_share_one_file_on_a_chip():
    rows = as_counts(X)
    assert_agrees(
        case("soft vote", rows), rows, rows[:20], "mega2560", inputs="int16", examples=False
    )


def test_the_check_and_the_oracle_reject_wrong_weights(monkeypatch):
    estimator = case("soft vote")
    compiled = compile_model(estimator, X)
    estimator.weights = estimator.weights[::-1]
    monkeypatch.setattr("octavo.models.importers.check.import_estimator", lambda *_: compiled.model)
    with pytest.raises(OctavoError, match="differs from the estimator"):
        check_import(estimator, compiled.model, X)
    monkeypatch.setattr("support.differential.compile_model", lambda *_: compiled)
    with pytest.raises(AssertionError, match="rows differ"):
        assert_agrees(estimator, X)


def test_isotonic_curves_tell_apart_probabilities_that_round_to_one():
    rows, labels = datasets.load_breast_cancer(return_X_y=True)
    estimator = fitted(Calibrated(C["naive bayes"], method="isotonic"), rows, labels)
    curves = [fold.calibrators[0].X_thresholds_ for fold in estimator.calibrated_classifiers_]
    assert any((np.float32(knots) == 1).sum() > 1 for knots in curves)
    gaps = compile_model(estimator, rows).predict_proba(rows) - estimator.predict_proba(rows)
    assert np.abs(gaps).max() < 1e-3


@pytest.mark.parametrize("bayes", [naive_bayes.GaussianNB(), naive_bayes.BernoulliNB()])
def test_isotonic_curves_keep_the_last_digits_of_naive_bayes(bayes):
    rows, labels = datasets.load_digits(return_X_y=True)
    count = 500 if isinstance(bayes, naive_bayes.GaussianNB) else 900
    estimator = Calibrated(bayes, method="isotonic").fit(rows[:count], labels[:count])
    compiled = compile_model(estimator, rows[:100])
    assert np.abs(compiled.predict_proba(rows) - estimator.predict_proba(rows)).max() < 1e-3


def test_isotonic_curves_too_steep_for_naive_bayes_in_float32_are_refused():
    rows, labels = datasets.load_breast_cancer(return_X_y=True)
    rows = np.float32(rows)
    estimator = fitted(Calibrated(C["naive bayes"], method="isotonic"), rows, labels)
    own_gaps = estimator.predict_proba(rows) - estimator.predict_proba(rows.astype(float))
    assert np.abs(own_gaps).max() > 2e-3
    with pytest.raises(OctavoError, match=r"Fit it on X.astype\(float\)"):
        compile_model(estimator)


@pytest.mark.parametrize("classes", [2, 3])
def test_linear_folds_that_agree_give_the_class_without_their_probabilities(classes):
    estimator = fitted(Calibrated(C["logistic"]), X, TARGETS[classes])
    rows = np.vstack([X, hard_rows(estimator, X)])
    folds = np.array(
        [own.predict_proba(rows).argmax(1) for own in estimator.calibrated_classifiers_]
    )
    assert (folds != folds[0]).any()
    assert "model_agreed_class" in assert_agrees(estimator, X, rows).files["model.c"]


def test_classes_whose_probabilities_round_to_one_tie():
    rows = np.vstack([X, 40 * X[:50]])
    estimator = fitted(OneVsRestClassifier(C["naive bayes"]), X, Y + 3 * (X[:, 0] > 0))
    certain = np.array([one.predict_proba(rows)[:, 1] == 1 for one in estimator.estimators_])
    assert (certain.sum(axis=0) > 1).any()
    assert compile_model(estimator, X).agreement(rows) == 1


def test_a_column_takes_nan_only_if_every_member_does():
    frame = pd.DataFrame(X, columns=list("abcde"))
    picky = make_pipeline(make_column_transformer((StandardScaler(), ["d", "b"])), C["logistic"])
    labels = np.array(["low", "mid", "high"])[Y]
    estimator = fitted(voting(picky, make_pipeline(SimpleImputer(), C["lda"])), frame, labels)
    compiled = compile_model(estimator, frame)
    gaps = frame.assign(a=np.nan)
    assert (compiled.predict(gaps) == estimator.predict(gaps)).all()
    assert (compiled.run(frame.assign(b=np.nan)) == -1).all()
    assert (compiled.run(frame.assign(a=np.inf)) == -1).all()


def test_several_outputs_keep_their_labels():
    labels = np.c_[np.array(["low", "mid", "high"])[Y], np.where(X[:, 0] > 0, "on", "off")]
    estimator = fitted(C["neighbours"], X, labels)
    compiled = compile_model(estimator, X)
    assert (compiled.predict(X) == estimator.predict(X)).all()
    assert 'y[1]: 0 for "off", 1 for "on"' in compiled.files["model.h"]
    # The outputs share their stored points.
    alone = compile_model(fitted(C["neighbours"], X, Y), X)
    assert len(compiled.files["model.c"]) < 1.6 * len(alone.files["model.c"])


def test_a_frozen_estimator_is_calibrated_as_it_is():
    frozen = FrozenEstimator(fitted(scaled(C["mlp"]), X[::2], Y[::2]))
    assert_agrees(Calibrated(frozen).fit(X[1::2], Y[1::2]), X)


@pytest.mark.parametrize(
    ("estimator", "cause"),
    [
        (voting(C["tree"], naive_bayes.CategoricalNB()), "CategoricalNB .* not supported"),
        (Calibrated(bag(C["linear svc"]), cv=2), "decision_function of a BaggingClassifier"),
        (voting(C["svc rbf"], KNeighborsClassifier(p=1)), "euclidean, manhattan"),
        (naive_bayes.MultinomialNB(class_prior=[0, 0.5, 0.5]), "a probability of zero"),
    ],
)
def test_what_cannot_be_compiled_is_named(estimator, cause):
    rows = np.abs(X).round()
    with pytest.raises(OctavoError, match=cause):
        compile_model(fitted(estimator, rows, Y), rows)


def test_the_m2cgen_backend_refuses_several_outputs():
    with pytest.raises(OctavoError, match="gives one output"):
        compile_model(case("linear values"), X, backend="m2cgen")


@pytest.mark.parametrize("name", ["nested", "resampled", "isotonic"])
def test_generate_takes_a_skops_file(name, octavo, tmp_path):
    estimator = case(name)
    skops.io.dump(estimator, tmp_path / "model.skops")
    np.save(tmp_path / "rows.npy", X)
    options = "--examples", tmp_path / "rows.npy"
    octavo("generate", tmp_path / "model.skops", "-o", tmp_path / "out", *options)
    assert (tmp_path / "out/model.c").read_text() == compile_model(estimator, X).files["model.c"]
