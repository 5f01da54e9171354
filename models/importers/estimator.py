"""From an estimator, a pipeline or a search object to one Model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from octavo.common.arrays import dense, is_sparse
from octavo.common.errors import OctavoError
from octavo.common.schema import first_problem
from octavo.models.categories import Categories
from octavo.models.forms.composite import Member
from octavo.models.forms.trees import TreeEnsemble, as_compared
from octavo.models.headings import in_order
from octavo.models.importers.accepted import accepting_what_it_can, with_accepted_values
from octavo.models.importers.answers import answerable, as_fitted, quietly, sample, take
from octavo.models.importers.category_columns import find_categories
from octavo.models.importers.columns import FLOAT64, Column
from octavo.models.importers.preprocessing import inputs_and_form
from octavo.models.importers.readings import shortest_decimals
from octavo.models.importers.recoding import Vocabulary
from octavo.models.importers.registry import Composition, Lowered, importer, labels_of
from octavo.models.importers.thresholds import (
    split_finer_than_float32,
    was_fitted_in_float32,
)
from octavo.models.importers.transformers import apply_step
from octavo.models.importers.wrappers import FeatureSubset, unwrap
from octavo.models.merging import composite_of
from octavo.models.model import Model
from octavo.models.score_steps import Gather, Winners

MAX_EXAMPLES = 50_000


def import_estimator(estimator: Any, rows: Any = None) -> Model:
    """Lowers a fitted estimator, or raises an OctavoError that names what is not supported.

    Example `rows` show how the estimator rounds: its scalers go by the rows' type, and a float32
    at a tree's threshold goes the way of the reading that it stands for. Without them, rows are
    taken to be short decimals in float64, unless the trees' thresholds show otherwise.
    """
    steps, final = unwrap(estimator)
    try:
        lowered = _lower(steps, final)
        first = steps[0] if steps else final
        bare = lowered if not steps and isinstance(lowered, Lowered) else None
        names = getattr(first, "feature_names_in_", getattr(first, "feature_names", None))
        if bare and bare.feature_names is not None:
            names = bare.feature_names or None
        names = None if names is None else tuple(map(str, names))
        inputs = _inputs(bare.form.n_inputs if bare else first.n_features_in_, np.float64)
        parts = [(own, _through(before, inputs)) for before, own in _simple_parts(steps, lowered)]
        categories = find_categories(inputs, parts, in_order(names, rows))
        reader = _ModelReader([column.vocabulary for column in inputs], names, categories)
        model = with_accepted_values(reader.read(steps, final, lowered), estimator, reader.parts)
        if rows is None or (bare and not bare.wide_thresholds):
            return model
        rows = sample(rows, MAX_EXAMPLES)
        reader = replace(reader, rows=take(rows, answerable(model, rows)), parts=[])
        return reader.read(steps, final, lowered).replace(
            accepts_nan=model.accepts_nan,
            accepts_infinity=model.accepts_infinity,
            categories=model.categories,
        )
    except AttributeError as error:
        raise OctavoError(
            f"this {type(final).__name__} cannot be imported ({error}), "
            "as happens when another release of its library fitted it"
        ) from error
    except ValidationError as error:
        raise OctavoError(
            f"this {type(final).__name__} cannot be imported: {first_problem(error)}"
        ) from error


@dataclass(frozen=True)
class _ModelReader:
    """Makes Models of an estimator and of those inside it, all on the same raw row."""

    vocabularies: list[Vocabulary]  # one for each input, so that all number its labels alike
    feature_names: tuple[str, ...] | None
    categories: tuple[Categories, ...]
    rows: Any = None  # examples that the whole estimator accepts
    # Each simple model so far, and the columns that its form is given.
    parts: list[tuple[Model, list[Column]]] = field(default_factory=list)

    def read(self, steps: list[Any], final: Any, lowered: Lowered | Composition) -> Model:
        if isinstance(lowered, Composition):
            return lowered.combine([self.read(*inner) for inner in _inside(steps, lowered)])
        no_rows, outputs = np.empty((0, len(self.vocabularies))), lowered.output_classes
        dtype = np.dtype(_fitted_type(lowered, steps, no_rows))
        inputs = [Column(i, vocabulary=own, dtype=dtype) for i, own in enumerate(self.vocabularies)]
        columns = _through(steps, inputs)
        model = Model(
            n_features=len(inputs),
            classes=None if outputs else labels_of(final) or lowered.classes,
            feature_names=self.feature_names,
            link=lowered.link,
            pairwise=lowered.pairwise,
            threshold=lowered.threshold,
            detector=lowered.detector,
            categories=self.categories,
            **_model_fields(lowered, steps, columns, no_rows),
        )
        model = accepting_what_it_can(model, columns)
        if self.rows is not None and (steps or lowered.wide_thresholds):
            model = _for_rows(model, lowered, steps, inputs, self.rows)
        self.parts.append((model, columns))
        if not outputs:
            return model
        by_sign = all(len(own) == 2 for own in outputs) and model.n_values == len(outputs)
        sizes = [1 if by_sign else len(own) for own in outputs]
        # The share of an output's only class is no vote for a second.
        varies = np.repeat([len(own) > 1 for own in outputs], sizes)
        steps_after = [Gather.of(range(len(varies)), varies)] * (not varies.all())
        member = Member(model=model, steps=(*steps_after, Winners(sizes=tuple(sizes))))
        return composite_of([member], output_classes=[labels_of(final, own) for own in outputs])


def _lower(steps: list[Any], final: Any) -> Lowered | Composition:
    lower = importer.find(final)
    for step in (*steps, final):
        _require_fitted(step)
    return lower(final)


def _inside(
    steps: list[Any], composition: Composition
) -> Iterator[tuple[list[Any], Any, Lowered | Composition]]:
    """For each of its estimators: all the steps from the raw row, the last, and that lowered."""
    for place, estimator in enumerate(composition.estimators):
        own, final = unwrap(estimator)
        subset = [FeatureSubset(composition.features[place])] if composition.features else []
        yield [*steps, *subset, *own], final, _lower(own, final)


def _simple_parts(
    steps: list[Any], lowered: Lowered | Composition
) -> Iterator[tuple[list[Any], Lowered]]:
    """Each estimator in it that holds no other, with the steps in front of that."""
    if isinstance(lowered, Composition):
        for before, _, inner in _inside(steps, lowered):
            yield from _simple_parts(before, inner)
    else:
        yield steps, lowered


def _parts_of(estimator: Any) -> Iterator[tuple[list[Any], Lowered]]:
    steps, final = unwrap(estimator)
    return _simple_parts(steps, _lower(steps, final))


def _through(steps: list[Any], columns: list[Column]) -> list[Column]:
    for step in steps:
        columns = apply_step(step, columns)
    return columns


def _inputs(n_features: int, dtype: type) -> list[Column]:
    return [Column(index, dtype=np.dtype(dtype)) for index in range(n_features)]


def _columns(steps: list[Any], n_features: int, dtype: type) -> list[Column]:
    return _through(steps, _inputs(n_features, dtype))


def _fitted_type(lowered: Lowered, steps: list[Any], table: np.ndarray) -> type:
    """float64, unless trees or their projection show that they were fitted on float32."""
    if not isinstance(lowered.form, TreeEnsemble) or not (steps or lowered.wide_thresholds):
        return np.float64
    singles, doubles = (_columns(steps, table.shape[1], each) for each in (np.float32, np.float64))
    if all(column.is_plain for column in doubles):
        narrow = was_fitted_in_float32(lowered, singles, doubles, table)
    else:
        narrow = any(s.components_.dtype == np.float32 for s in steps if hasattr(s, "components_"))
    return np.float32 if narrow else np.float64


def in_fitted_type(estimator: Any, table: np.ndarray) -> np.ndarray:
    """Rows that were read from text, which records no type, as the estimator was fitted on them."""
    some = sample(table, 200)
    singles = as_compared(some)
    if not (np.isnan(some) | (some == singles) | (some == shortest_decimals(singles))).all():
        return table  # they have more digits than a float32 is saved with
    some = sample(table, MAX_EXAMPLES)
    types = [_fitted_type(lowered, steps, some) for steps, lowered in _parts_of(estimator)]
    return table.astype(np.float32 if np.float32 in types else np.float64)


def too_finely_split(estimator: Any, n_features: int) -> int | None:
    """A column in which the estimator tells apart readings that share a float32."""
    for steps, lowered in _parts_of(estimator):
        column = split_finer_than_float32(lowered, _columns(steps, n_features, np.float64))
        if column is not None:
            return column
    return None


def _model_fields(
    lowered: Lowered, steps: list[Any], columns: list[Column], table: np.ndarray, given: Any = None
) -> dict[str, Any]:
    """A Model's `inputs` and `form`. `table` holds the example rows, and `given` their original."""
    if not (steps or lowered.wide_thresholds):
        return {"inputs": None, "form": lowered.form}

    def transform() -> np.ndarray:
        rows = given
        with quietly():
            for step in steps:
                rows = step.transform(rows)
        return dense(rows)

    return inputs_and_form(lowered, columns, table, transform)


def _for_rows(
    model: Model, lowered: Lowered, steps: list[Any], inputs: list[Column], rows: Any
) -> Model:
    """The model again, rounding as its estimator does on rows like these."""
    given = as_fitted(model, rows)
    dtypes = list(given.dtypes) if hasattr(given, "iloc") else [given.dtype] * model.n_features
    columns = [
        # scikit-learn works on pandas' nullable types in float64.
        replace(
            column,
            dtype=dtype if isinstance(dtype, np.dtype) else FLOAT64,
            is_sparse=is_sparse(rows),
        )
        for column, dtype in zip(inputs, dtypes, strict=True)
    ]
    table = model.as_rows(rows)
    return model.replace(**_model_fields(lowered, steps, _through(steps, columns), table, given))


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if hasattr(estimator, "fit"):
            check_is_fitted(estimator)
    except NotFittedError as error:
        raise OctavoError(f"this {type(estimator).__name__} is not fitted yet") from error
