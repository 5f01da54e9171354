"""Multi-layer perceptrons."""

from typing import Any

from octavo.models.forms.dense import DenseNet
from octavo.models.forms.linear import Linear
from octavo.models.importers.registry import Lowered, importer


@importer("MLPClassifier")
def _classifier(estimator: Any) -> Lowered:
    if estimator.out_activation_ == "logistic" and estimator.n_outputs_ > 1:
        return Lowered(_net(estimator), output_classes=[(0, 1)] * estimator.n_outputs_)
    return Lowered(_net(estimator), estimator.out_activation_)


@importer("MLPRegressor")
def _regressor(estimator: Any) -> Lowered:
    return Lowered(_net(estimator), "exp" if estimator.out_activation_ == "exp" else None)


def _net(estimator: Any) -> DenseNet:
    layers = zip(estimator.coefs_, estimator.intercepts_, strict=True)
    return DenseNet(
        layers=tuple(Linear(weights=weights.T, bias=bias) for weights, bias in layers),
        activation=estimator.activation,
    )
