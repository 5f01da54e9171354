"""Which function lowers which class. Subclasses are not matched: they may predict differently."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NoReturn, TypeVar

import numpy as np

from octavo.common.errors import OctavoError
from octavo.common.schema import import_modules
from octavo.models.categories import Categories
from octavo.models.forms import Form
from octavo.models.links import Link
from octavo.models.model import Detector, Label, Model

# As a threshold, this gives a margin of exactly zero to the second class.
JUST_BELOW_ZERO = -float(np.finfo(np.float64).tiny)

Function = TypeVar("Function", bound=Callable[..., Any])


@dataclass(frozen=True)
class Lowered:
    form: Form
    link: Link | None = None
    pairwise: bool = False
    threshold: float = 0.0
    classes: tuple[int, ...] | None = None  # for a classifier that has no `classes_`
    wide_thresholds: list[np.ndarray] | None = None  # of trees that compare in float64
    splits_on_values: bool = False  # whether the first value to go right was a training value
    absent_is_missing: bool = False  # whether it takes a sparse matrix's absent cells for NaN
    feature_names: tuple[str, ...] | None = None  # in place of the estimator's; empty for none
    categories: tuple[Categories, ...] = ()  # of the form's inputs
    unplaced_categories: list[list[Any]] | None = None  # the labels of unknown pandas columns
    # Of several outputs, each has a score for each of its classes, or else one for its second.
    output_classes: Sequence[Any] | None = None
    detector: Detector | None = None


@dataclass(frozen=True)
class Composition:
    """An estimator made of others. `combine` gets their Models, each of which takes the raw row."""

    estimators: Sequence[Any]
    combine: Callable[[list[Model]], Model]
    features: Sequence[np.ndarray] | None = None  # the columns that each is given, if not all


class Registry(Generic[Function]):
    def __init__(self, role: str) -> None:
        self._role = role
        self._functions: dict[tuple[str, str], Function] = {}

    def __call__(self, *names: str, library: str = "sklearn") -> Callable[[Function], Function]:
        def register(function: Function) -> Function:
            self._functions.update({(library, name): function for name in names})
            return function

        return register

    def find(self, estimator: Any) -> Function:
        import_modules("octavo.models.importers")
        if identity(estimator) not in self._functions:
            known = ", ".join(
                sorted(name for library, name in self._functions if library != "octavo")
            )
            kind = type(estimator)
            raise OctavoError(
                f"{kind.__name__} (from {kind.__module__}) is not supported as {self._role}. "
                f"These are, though not their subclasses: {known}"
            )
        return self._functions[identity(estimator)]


importer: Registry[Callable[[Any], Lowered | Composition]] = Registry("a model")


def identity(estimator: Any) -> tuple[str, str]:
    kind = type(estimator)
    return kind.__module__.partition(".")[0], kind.__name__


def refuse(estimator: Any, what: str) -> NoReturn:
    raise OctavoError(f"{type(estimator).__name__} with {what} is not supported")


def labels_of(estimator: Any, classes: Any = None) -> tuple[Label, ...]:
    """Its `classes_`, or the given ones, as plain values."""
    classes = getattr(estimator, "classes_", ()) if classes is None else classes
    labels = tuple(label.item() if isinstance(label, np.generic) else label for label in classes)
    if others := [label for label in labels if not isinstance(label, Label)]:
        refuse(estimator, f"labels of type {type(others[0]).__name__}")
    return labels
