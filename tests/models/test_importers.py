import json

import numpy as np
import pandas as pd
import pytest
import xgboost
from pydantic import ValidationError
from sklearn import ensemble, linear_model, neighbors, preprocessing, svm
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyRegressor
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.frozen import FrozenEstimator
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from octavo.common.errors import OctavoError
from octavo.models.importers import import_estimator
from octavo.models.model import Model
from support.differential import threshold_rows
from support.estimators import (
    CLASSIFIERS,
    EVERY_KIND,
    XGB,
    class_indices,
    data_set,
    fitted,
    with_probability_threshold,
)

VARIANTS = [
    (
        "exponential loss",
        ensemble.GradientBoostingClassifier(loss="exponential", n_estimators=5),
        2,
    ),
    ("zero init", ensemble.GradientBoostingClassifier(init="zero", n_estimators=5), 3),
    (
        "constant init",
        ensemble.GradientBoostingRegressor(init=DummyRegressor(strategy="median"), n_estimators=5),
        0,
    ),
    ("dart", xgboost.XGBClassifier(booster="dart", rate_drop=0.5, **XGB), 3),
    ("pruned", xgboost.XGBClassifier(tree_method="exact", gamma=3, **XGB), 2),
    ("xgboost forest", xgboost.XGBRFClassifier(**XGB), 3),
    ("softmax", xgboost.XGBClassifier(objective="multi:softmax", **XGB), 3),
    ("tweedie", xgboost.XGBRegressor(objective="reg:tweedie", **XGB), 0),
    ("manhattan", neighbors.KNeighborsClassifier(p=1, weights="distance"), 3),
    ("five classes", svm.NuSVC(), 5),
    ("sgd one against rest", linear_model.SGDClassifier(), 4),
    ("search", GridSearchCV(svm.SVC(), {"C": [0.1, 1]}, cv=2), 3),
]
STEPS = {
    "standard": [preprocessing.StandardScaler()],
    "robust, select": [preprocessing.RobustScaler(), SelectKBest(k=3)],
    "clip": [preprocessing.MinMaxScaler((-1, 2), clip=True)],
    "impute": [preprocessing.MaxAbsScaler(), SimpleImputer(), preprocessing.StandardScaler()],
    "variance": [VarianceThreshold(1.3), "passthrough"],
    "nested": [
        make_pipeline("passthrough", FrozenEstimator(preprocessing.RobustScaler().fit(np.eye(5))))
    ],
    "pca": [SimpleImputer(), PCA(4, whiten=True), preprocessing.MinMaxScaler(), PCA(3)],
    "columns": [
        make_column_transformer(
            (make_pipeline(SimpleImputer(), preprocessing.StandardScaler()), [3, 0]),
            (preprocessing.MinMaxScaler(), [0]),
            ("passthrough", [2]),
        )
    ],
}


def assert_same(estimator, model, rows):
    assert model.predict(rows) == pytest.approx(class_indices(estimator, rows), rel=1e-5)
    if model.has_probabilities:
        assert model.probabilities(rows) == pytest.approx(estimator.predict_proba(rows), abs=1e-5)


@pytest.mark.parametrize(
    ("estimator", "classes"),
    [pytest.param(*rest, id=name) for name, *rest in EVERY_KIND + VARIANTS],
)
def test_a_stored_model_predicts_what_its_estimator_does(estimator, classes):
    X, y = data_set(classes)
    estimator = fitted(estimator, X, y)
    imported = import_estimator(estimator, X)
    model = Model.model_validate(json.loads(json.dumps(imported.plain())))
    assert model == imported
    assert hash(model) == hash(imported)
    assert_same(estimator, model, np.vstack([X, 2 * X[::-1], threshold_rows(model, X)]))


@pytest.mark.parametrize("final", ["logistic", "tree", "histogram boosting", "xgboost"])
@pytest.mark.parametrize("steps", STEPS)
def test_pipelines_fold_exactly_and_refuse_what_python_refuses(steps, final):
    X, y = data_set(3)
    estimator = fitted(make_pipeline(*STEPS[steps], CLASSIFIERS[final]), X, y)
    model = import_estimator(estimator, X)
    assert_same(estimator, model, np.vstack([X, 4 * X, threshold_rows(model, X)]))
    for value in (np.nan, np.inf):
        for row in np.where(np.eye(5), value, X[:5]):
            try:
                expected = class_indices(estimator, [row])
            except ValueError:
                expected = -1
            assert model.predict([row]) == expected


@pytest.mark.parametrize("scaler", [preprocessing.StandardScaler(), preprocessing.MinMaxScaler()])
def test_thresholds_follow_scalers_given_float32_rows(scaler):
    X, y = data_set(3)
    estimator = fitted(make_pipeline(scaler, DecisionTreeClassifier()), X, y)
    model = import_estimator(estimator, X.astype(np.float32))
    assert_same(estimator, model, threshold_rows(model, X).astype(np.float32))


def test_named_columns_are_matched_by_name():
    X, y = data_set(2)
    frame = pd.DataFrame(X, columns=list("abcde"))
    picker = make_column_transformer((preprocessing.StandardScaler(), ["d", "a"]))
    estimator = fitted(make_pipeline(picker, CLASSIFIERS["logistic"]), frame, y)
    model = import_estimator(estimator)
    assert (model.predict(frame[list("edcba")]) == estimator.predict(frame)).all()
    with pytest.raises(OctavoError, match="column 'b'"):
        model.predict(frame.drop(columns="b"))


class Inverted(linear_model.LogisticRegression):
    def predict(self, X):
        return 1 - super().predict(X)


@pytest.mark.parametrize(
    ("estimator", "named"),
    [
        (GaussianProcessClassifier(optimizer=None), "GaussianProcessClassifier"),
        (Inverted(), "Inverted"),
        (svm.SVC(kernel="sigmoid"), "sigmoid"),
        (svm.SVC(break_ties=True), "break_ties"),
        (neighbors.KNeighborsClassifier(metric="cosine"), "cosine"),
        (ensemble.AdaBoostClassifier(linear_model.LogisticRegression()), "LogisticRegression"),
        (ensemble.GradientBoostingRegressor(init=linear_model.Ridge()), "init=Ridge"),
        (make_pipeline(PCA(), "passthrough"), "no model"),
        (xgboost.XGBClassifier(booster="gblinear"), "gblinear"),
        (xgboost.XGBClassifier(missing=0, **XGB), "missing=0"),
        (xgboost.XGBClassifier(multi_strategy="multi_output_tree", **XGB), "multi_output_tree"),
        (make_pipeline(preprocessing.Normalizer(), svm.SVC()), "Normalizer"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(estimator, named):
    X, y = data_set(3)
    with pytest.raises(OctavoError, match=named):
        import_estimator(fitted(estimator, np.abs(X).round(), y))


def test_xgboost_gives_several_outputs():
    X, y = data_set(0)
    values = np.column_stack([y, X[:, 1]])
    labels = fitted(CLASSIFIERS["xgboost"], X, values > np.median(values, axis=0))
    for estimator in (xgboost.XGBRegressor(**XGB).fit(X, values), labels):
        expected = estimator.predict(X)
        assert import_estimator(estimator).predict(X) == pytest.approx(expected, abs=1e-5)
    shares = import_estimator(labels.get_booster()).predict(X)
    assert shares == pytest.approx(labels.predict_proba(X), abs=1e-5)


@pytest.mark.parametrize("estimator", [svm.SVC(), xgboost.XGBClassifier()])
def test_an_unfitted_estimator_is_refused(estimator):
    with pytest.raises(OctavoError, match="not fitted"):
        import_estimator(estimator)


def test_an_estimator_from_another_release_is_refused_with_what_it_lacks():
    estimator = fitted(svm.SVC(), *data_set(2))
    del estimator._gamma
    with pytest.raises(OctavoError, match=r"_gamma.*another release"):
        import_estimator(estimator)


@pytest.mark.parametrize(
    "damage",
    [
        lambda model, tree: model.update(n_features=4),
        lambda model, tree: model.update(classes=[0, 1]),
        lambda model, tree: model.update(threshold=0.2),
        lambda model, tree: tree["feature"].__setitem__(0, 5),
        lambda model, tree: tree["left"].__setitem__(1, 0),
        lambda model, tree: tree["threshold"].__setitem__(0, 0.1),
        lambda model, tree: tree["leaves"].pop(),
        lambda model, tree: tree["leaves"][0].pop(),
        lambda model, tree: tree["leaves"][0].__setitem__(0, "1"),
    ],
)
def test_a_damaged_model_is_refused(damage):
    stored = import_estimator(fitted(CLASSIFIERS["tree"], *data_set(3))).plain()
    damage(stored, stored["form"]["trees"][0])
    with pytest.raises(ValidationError):
        Model.model_validate(stored)


@pytest.mark.parametrize("name", ["forest", "logistic", "naive bayes", "sgd huber"])
def test_a_probability_threshold_moves_the_decision(name):
    X, y = data_set(2)
    estimator = fitted(CLASSIFIERS[name], X, y)
    model = with_probability_threshold(import_estimator(estimator), 0.123)
    assert (model.predict(X) == (estimator.predict_proba(X)[:, 1] > 0.123)).all()
    assert (model.predict(X) != estimator.predict(X)).any()
