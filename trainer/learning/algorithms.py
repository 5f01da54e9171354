"""The classifiers that a project can name. A search tries the first twelve by default."""

import pkgutil
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import AfterValidator

from octavo.common.errors import OctavoError

if TYPE_CHECKING:
    from sklearn.pipeline import Pipeline


@dataclass(frozen=True)
class Algorithm:
    # The class within scikit-learn, which is slow to import, and is not needed to read a project.
    estimator: str
    # Orders algorithms by what they cost a chip, to choose among equal scores.
    weight: int
    parameters: Mapping[str, Any] = field(default_factory=dict)
    needs_z_scores: bool = True


def _tree(splits: int, weight: int) -> Algorithm:
    return Algorithm("tree:DecisionTreeClassifier", weight, {"max_leaf_nodes": splits + 1}, False)


def _svm(weight: int, **kernel: Any) -> Algorithm:
    return Algorithm("svm:SVC", weight, {"gamma": "auto", "max_iter": 100_000, **kernel})


def _net(weight: int, *layers: int) -> Algorithm:
    parameters = {"hidden_layer_sizes": layers, "solver": "lbfgs", "max_iter": 200}
    return Algorithm("neural_network:MLPClassifier", weight, parameters)


def _forest(estimator: str) -> Algorithm:
    return Algorithm(f"ensemble:{estimator}", 9, {"n_estimators": 20, "max_leaf_nodes": 32}, False)


ALGORITHMS = {
    "fine_tree": _tree(100, weight=3),
    "medium_tree": _tree(20, weight=2),
    "coarse_tree": _tree(4, weight=0),
    "linear_discriminant": Algorithm("discriminant_analysis:LinearDiscriminantAnalysis", 1),
    # Regularised, because a categorical feature may be constant within a class.
    "quadratic_discriminant": Algorithm(
        "discriminant_analysis:QuadraticDiscriminantAnalysis", 4, {"reg_param": 1e-3}
    ),
    # A light penalty keeps the weights finite on separable data.
    "logistic_regression": Algorithm(
        "linear_model:LogisticRegression", 1, {"C": 100.0, "solver": "newton-cholesky"}
    ),
    "linear_svm": _svm(1, kernel="linear"),
    "quadratic_svm": _svm(8, kernel="poly", degree=2, coef0=1.0),
    "cubic_svm": _svm(8, kernel="poly", degree=3, coef0=1.0),
    "narrow_net": _net(5, 10),
    "medium_net": _net(6, 25),
    "bilayered_net": _net(7, 10, 10),
    "naive_bayes": Algorithm("naive_bayes:GaussianNB", 4),
    "rbf_svm": _svm(9, kernel="rbf"),
    "neighbours": Algorithm("neighbors:KNeighborsClassifier", 10),
    "random_forest": _forest("RandomForestClassifier"),
    "extra_trees": _forest("ExtraTreesClassifier"),
}
DEFAULT_ALGORITHMS = tuple(ALGORITHMS)[:12]
MIN_LEAF_PROBABILITY = 0.01


def _known(name: str) -> str:
    if name not in ALGORITHMS:
        raise ValueError(f"there is no algorithm {name!r}; choose {', '.join(ALGORITHMS)}")
    return name


AlgorithmName = Annotated[str, AfterValidator(_known)]


def make_classifier(name: str, seed: int, parameters: Mapping[str, Any] | None = None) -> Any:
    algorithm = ALGORITHMS[name]
    classifier = pkgutil.resolve_name(f"sklearn.{algorithm.estimator}")(**algorithm.parameters)
    if hasattr(classifier, "random_state"):
        classifier.random_state = seed
    return classifier.set_params(**parameters) if parameters else classifier


def fit_classifier(
    name: str,
    values: np.ndarray,
    labels: np.ndarray,
    seed: int,
    parameters: Mapping[str, Any] | None = None,
    fill_blanks: bool = False,
) -> "Pipeline":
    """The classifier, behind the filling of blanks and the z-scores that it needs."""
    from sklearn.impute import SimpleImputer
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from sklearn.tree import DecisionTreeClassifier

    steps = [SimpleImputer(strategy="median", keep_empty_features=True)] if fill_blanks else []
    steps += [StandardScaler()] if ALGORITHMS[name].needs_z_scores else []
    try:
        classifier = make_classifier(name, seed, parameters)
        pipeline = fit_quietly(make_pipeline(*steps, classifier), values, labels)
    except (ValueError, TypeError, IndexError) as error:
        raise OctavoError(f"{name} cannot be fitted: {error}") from error
    if isinstance(classifier, DecisionTreeClassifier) and classifier.n_classes_ == 2:
        _grade_leaves(classifier.tree_)
    return pipeline


def fit_quietly(estimator: Any, values: np.ndarray, targets: Any) -> Any:
    """An iteration limit is part of an algorithm's definition here, so reaching it is no news."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        warnings.simplefilter("ignore", RuntimeWarning)
        return estimator.fit(values, targets)


def _grade_leaves(tree: Any) -> None:
    """Laplace's correction. It changes no class, but lets a threshold tell pure leaves apart."""
    size = tree.weighted_n_node_samples[:, None, None]
    graded = (tree.value * size + 1) / (size + 2)
    tree.value[:] = np.clip(graded, MIN_LEAF_PROBABILITY, 1 - MIN_LEAF_PROBABILITY)
