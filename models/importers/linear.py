"""Linear models and linear discriminants."""

from typing import Any

import numpy as np

from octavo.common.arrays import dense
from octavo.models.forms.linear import Linear
from octavo.models.importers.registry import Lowered, importer
from octavo.models.links import Link

SGD_LINKS: dict[str, Link] = {"log_loss": "logistic", "modified_huber": "huber"}


def linear_form(estimator: Any, factor: float = 1) -> Linear:
    weights = np.atleast_2d(dense(estimator.coef_))
    bias = np.broadcast_to(dense(estimator.intercept_), len(weights))
    return Linear(weights=factor * weights, bias=factor * bias)


@importer(
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("BayesianRidge", "HuberRegressor", "SGDRegressor", "LinearSVR"),
    *("MultiTaskLasso", "MultiTaskLassoCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV"),
)
def _regressor(estimator: Any) -> Lowered:
    return Lowered(linear_form(estimator))


@importer("LinearSVC", "Perceptron", "PassiveAggressiveClassifier")
def _classifier(estimator: Any) -> Lowered:
    return Lowered(linear_form(estimator))


@importer("RidgeClassifier", "RidgeClassifierCV")
def _ridge_classifier(estimator: Any) -> Lowered:
    form = linear_form(estimator)
    is_multilabel = estimator._label_binarizer.y_type_.startswith("multilabel")
    return Lowered(form, output_classes=[(0, 1)] * form.n_scores if is_multilabel else None)


@importer("SGDClassifier")
def _sgd_classifier(estimator: Any) -> Lowered:
    return Lowered(linear_form(estimator), SGD_LINKS.get(estimator.loss))


@importer("LogisticRegression", "LogisticRegressionCV")
def _logistic(estimator: Any) -> Lowered:
    # `multi_class`, and liblinear on three classes, left scikit-learn in 1.8.
    scheme = getattr(estimator, "multi_class", None)
    if len(estimator.classes_) == 2:
        return Lowered(linear_form(estimator, 2 if scheme == "multinomial" else 1), "logistic")
    one_against_rest = scheme == "ovr" or estimator.solver == "liblinear"
    return Lowered(linear_form(estimator), "logistic" if one_against_rest else "softmax")


@importer("LinearDiscriminantAnalysis")
def _discriminant(estimator: Any) -> Lowered:
    return Lowered(
        linear_form(estimator), "logistic" if len(estimator.classes_) == 2 else "softmax"
    )
