"""Small data sets, and one of every supported estimator."""

import warnings

import numpy as np
import xgboost
from sklearn import discriminant_analysis as discriminant
from sklearn import ensemble, linear_model, naive_bayes, neighbors, neural_network, svm, tree
from sklearn.base import clone, is_classifier, is_outlier_detector

from octavo.common.arrays import dense

XGB = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}
CLASSIFIERS = {
    "tree": tree.DecisionTreeClassifier(max_leaf_nodes=21),
    "extra tree": tree.ExtraTreeClassifier(max_depth=5),
    "forest": ensemble.RandomForestClassifier(10, max_depth=4),
    "extra trees": ensemble.ExtraTreesClassifier(6, max_depth=4),
    "adaboost": ensemble.AdaBoostClassifier(n_estimators=12),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=8),
    "histogram boosting": ensemble.HistGradientBoostingClassifier(max_iter=8),
    "xgboost": xgboost.XGBClassifier(**XGB),
    "logistic": linear_model.LogisticRegression(),
    "ridge": linear_model.RidgeClassifier(),
    "sgd": linear_model.SGDClassifier(loss="log_loss", alpha=0.1),
    "sgd huber": linear_model.SGDClassifier(loss="modified_huber", alpha=0.1),
    "lda": discriminant.LinearDiscriminantAnalysis(),
    "qda": discriminant.QuadraticDiscriminantAnalysis(),
    "naive bayes": naive_bayes.GaussianNB(),
    "linear svc": svm.LinearSVC(),
    "svc linear": svm.SVC(kernel="linear"),
    "svc poly": svm.SVC(kernel="poly", degree=3, coef0=1),
    "svc rbf": svm.SVC(gamma="scale"),
    "neighbours": neighbors.KNeighborsClassifier(4),
    "mlp": neural_network.MLPClassifier((6, 5), solver="lbfgs", max_iter=40),
}
REGRESSORS = {
    "tree": tree.DecisionTreeRegressor(max_leaf_nodes=21),
    "forest": ensemble.RandomForestRegressor(8, max_depth=4),
    "extra trees": ensemble.ExtraTreesRegressor(6, max_depth=4),
    "adaboost": ensemble.AdaBoostRegressor(n_estimators=8),
    "boosting": ensemble.GradientBoostingRegressor(n_estimators=8, loss="huber"),
    "histogram boosting": ensemble.HistGradientBoostingRegressor(max_iter=8, loss="poisson"),
    "xgboost": xgboost.XGBRegressor(**XGB),
    "linear": linear_model.LinearRegression(),
    "ridge": linear_model.Ridge(),
    "sgd": linear_model.SGDRegressor(),
    "linear svr": svm.LinearSVR(),
    "svr linear": svm.SVR(kernel="linear"),
    "svr poly": svm.SVR(kernel="poly", degree=2),
    "svr rbf": svm.SVR(),
    "neighbours": neighbors.KNeighborsRegressor(3, weights="distance"),
    "mlp": neural_network.MLPRegressor(hidden_layer_sizes=6, solver="lbfgs", max_iter=40),
}
# (id, unfitted estimator, number of classes or 0)
EVERY_KIND = [
    *((f"{name}, {k} classes", one, k) for name, one in CLASSIFIERS.items() for k in (2, 3)),
    *((f"{name}, regression", one, 0) for name, one in REGRESSORS.items()),
]


def data_set(classes, seed=0, rows=150, features=5):
    """Overlapping classes, or positive targets if `classes` is 0, on float32 values."""
    random = np.random.default_rng(seed)
    y = np.arange(rows) % (classes or 3)
    X = random.normal(size=(rows, features)) + random.normal(size=(y.max() + 1, features))[y]
    X = X.astype(np.float32).astype(float)
    return X, y if classes else 5 + np.abs(X[:, 0] * 3 + X[:, -1] ** 2 + y)


def as_counts(X):
    return np.round(X * 100)


def fitted(estimator, X, y, seed=0, **options):
    estimator = clone(estimator)
    seeds = {name: seed for name in estimator.get_params() if name.endswith("random_state")}
    with warnings.catch_warnings(action="ignore"):
        return estimator.set_params(**seeds).fit(X, y, **options)


def class_indices(estimator, rows):
    """The estimator's own answers, in the terms of `Model.predict`."""
    with warnings.catch_warnings(action="ignore"):
        answers = estimator.predict(rows)
    if is_outlier_detector(estimator):
        return (answers + 1) // 2
    if not is_classifier(estimator):
        return answers
    answers, classes = (
        dense(answers) if hasattr(answers, "toarray") else answers,
        estimator.classes_,
    )
    if answers.ndim == 1:
        return np.searchsorted(classes, answers)
    if not np.ndim(classes[0]):  # several labels, each 0 or 1
        return answers
    return np.column_stack(list(map(np.searchsorted, classes, answers.T)))


def with_probability_threshold(model, probability):
    """A copy that picks the second class when its probability exceeds `probability`."""
    if model.link in ("identity", "huber"):
        return model.replace(threshold=2 * probability - 1)
    return model.replace(threshold=float(np.log(probability / (1 - probability))))
