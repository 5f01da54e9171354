"""From an estimator, a pipeline or a search object to one Model."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from pydantic import ValidationError

from octavo.common.arrays import dense
from octavo.common.errors import OctavoError
from octavo.common.schema import first_problem
from octavo.models.forms.composite import Member
from octavo.models.forms.trees import TreeEnsemble, as_compared
from octavo.models.importers.answers import (
    answerable,
    as_fitted,
    ask,
    is_sparse,
    quietly,
    sample,
    take,
)
from octavo.models.importers.columns import FLOAT64, Column, as_inputs
from octavo.models.importers.readings import shortest_decimals
from octavo.models.importers.registry import Composition, Lowered, importer, labels_of
from octavo.models.importers.thresholds import (
    after_projection,
    fold_into_trees,
    split_finer_than_float32,
    was_fitted_in_float32,
)
from octavo.models.importers.transformers import apply_step
from octavo.models.importers.wrappers import FeatureSubset, unwrap
from octavo.models.merging import composite_of
from octavo.models.model import Model
from octavo.models.score_steps import Winners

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
        is_bare = not steps and isinstance(lowered, Lowered)
        names = getattr(first, "feature_names_in_", getattr(first, "feature_names", None))
        reader = _ModelReader(
            lowered.form.n_inputs if is_bare else first.n_features_in_,  # type: ignore[union-attr]
            None if names is None else tuple(map(str, names)),
        )
        model = _with_accepted_values(reader.read(steps, final, lowered), estimator, reader.parts)
        if rows is None or (is_bare and not lowered.wide_thresholds):  # type: ignore[union-attr]
            return model
        rows = sample(rows, MAX_EXAMPLES)
        reader = replace(reader, rows=take(rows, answerable(model, rows)), parts=[])
        return reader.read(steps, final, lowered).replace(
            accepts_nan=model.accepts_nan, accepts_infinity=model.accepts_infinity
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

    n_features: int
    feature_names: tuple[str, ...] | None
    rows: Any = None  # examples that the whole estimator accepts
    # Each simple model so far, and the columns that its form is given.
    parts: list[tuple[Model, list[Column]]] = field(default_factory=list)

    def read(self, steps: list[Any], final: Any, lowered: Lowered | Composition) -> Model:
        if isinstance(lowered, Composition):
            return lowered.combine([self.read(*inner) for inner in _inside(steps, lowered)])
        no_rows, outputs = np.empty((0, self.n_features)), lowered.output_classes
        columns = _columns(steps, self.n_features, _fitted_type(lowered, steps, no_rows))
        model = Model(
            n_features=self.n_features,
            classes=None if outputs else labels_of(final) or lowered.classes,
            feature_names=self.feature_names,
            link=lowered.link,
            pairwise=lowered.pairwise,
            threshold=lowered.threshold,
            detector=lowered.detector,
            **_stages(lowered, steps, columns, no_rows),
        )
        model = _accepting_what_it_can(model, columns)
        if self.rows is not None and (steps or lowered.wide_thresholds):
            model = _for_rows(model, lowered, steps, self.rows)
        self.parts.append((model, columns))
        if not outputs:
            return model
        sizes = [1 if model.n_values == len(outputs) else len(own) for own in outputs]
        member = Member(model=model, steps=(Winners(sizes=tuple(sizes)),))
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


def _simple_parts(estimator: Any) -> Iterator[tuple[list[Any], Lowered]]:
    """Each estimator in it that holds no other, with the steps in front of that."""
    steps, final = unwrap(estimator)
    pending = [(steps, final, _lower(steps, final))]
    for steps, _, lowered in pending:
        if isinstance(lowered, Composition):
            pending += _inside(steps, lowered)
        else:
            yield steps, lowered


def _through(steps: list[Any], columns: list[Column]) -> list[Column]:
    for step in steps:
        columns = apply_step(step, columns)
    return columns


def _columns(steps: list[Any], n_features: int, dtype: type) -> list[Column]:
    return _through(steps, [Column(index, dtype=np.dtype(dtype)) for index in range(n_features)])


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
    types = [_fitted_type(lowered, steps, some) for steps, lowered in _simple_parts(estimator)]
    return table.astype(np.float32 if np.float32 in types else np.float64)


def too_finely_split(estimator: Any, n_features: int) -> int | None:
    """A column in which the estimator tells apart readings that share a float32."""
    for steps, lowered in _simple_parts(estimator):
        column = split_finer_than_float32(lowered, _columns(steps, n_features, np.float64))
        if column is not None:
            return column
    return None


def _stages(
    lowered: Lowered, steps: list[Any], columns: list[Column], table: np.ndarray, given: Any = None
) -> dict[str, Any]:
    """A Model's `inputs` and `form`. `table` holds the example rows, and `given` their original."""
    form, wide = lowered.form, lowered.wide_thresholds
    if not isinstance(form, TreeEnsemble) or not (steps or wide):
        return {"inputs": as_inputs(columns) if steps else None, "form": form}
    if all(column.is_plain for column in columns):
        return {"inputs": None, "form": fold_into_trees(lowered, columns, table)}
    with quietly():
        for step in steps if len(table) else ():
            given = step.transform(given)
    inputs, projected = as_inputs(columns), dense(given) if len(table) else table
    return {"inputs": inputs, "form": after_projection(lowered, inputs, table, projected)}


def _for_rows(model: Model, lowered: Lowered, steps: list[Any], rows: Any) -> Model:
    """The model again, rounding as its estimator does on rows like these."""
    given = as_fitted(model, rows)
    dtypes = list(given.dtypes) if hasattr(given, "iloc") else [given.dtype] * model.n_features
    columns = [
        # scikit-learn works on pandas' nullable types in float64.
        Column(
            index,
            dtype=dtype if isinstance(dtype, np.dtype) else FLOAT64,
            is_sparse=is_sparse(rows),
        )
        for index, dtype in enumerate(dtypes)
    ]
    table = model.as_rows(rows)
    return model.replace(**_stages(lowered, steps, _through(steps, columns), table, given))


def _require_fitted(estimator: Any) -> None:
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    try:
        if hasattr(estimator, "fit"):
            check_is_fitted(estimator)
    except NotFittedError as error:
        raise OctavoError(f"this {type(estimator).__name__} is not fitted yet") from error


def _accepting_what_it_can(model: Model, columns: list[Column]) -> Model:
    """Arithmetic on the inputs would spread NaN or infinity, so only a filled NaN may enter it."""
    everywhere = set(range(model.n_features))
    sources = [s for column in columns for s in column.sources() if model.inputs is not None]
    return model.replace(
        accepts_nan=sorted(everywhere - {s.index for s in sources if not s.is_filled}),
        accepts_infinity=sorted(everywhere - {s.index for s in sources}),
    )


def _with_accepted_values(
    model: Model, estimator: Any, parts: list[tuple[Model, list[Column]]]
) -> Model:
    """Asks the estimator where it takes NaN and infinity: that differs between releases."""
    everywhere = list(range(model.n_features))

    def accepted(value: float) -> set[int]:
        if _accepts(estimator, model, everywhere, value):
            return set(everywhere)
        # Columns that go through the same steps, to the same models, are treated alike.
        routes: list[list[Any]] = [[] for _ in everywhere]
        for part, (_, columns) in enumerate(parts):
            for source in (source for column in columns for source in column.sources()):
                routes[source.index].append((part, source.route))
        groups: dict[tuple[Any, ...], list[int]] = {}
        for index, route in enumerate(routes):
            groups.setdefault(tuple(sorted(set(route))), []).append(index)
        return {i for g in groups.values() if _accepts(estimator, model, g, value) for i in g}

    nan = accepted(np.nan).intersection(*(part.accepts_nan for part, _ in parts))
    infinity = accepted(np.inf).intersection(*(part.accepts_infinity for part, _ in parts))
    return model.replace(accepts_nan=sorted(nan), accepts_infinity=sorted(infinity))


def _accepts(estimator: Any, model: Model, columns: list[int], value: float) -> bool:
    row = np.zeros((1, model.n_features))
    row[0, columns] = value
    try:
        ask(estimator, model, row)
    except ValueError:
        return False
    return True
