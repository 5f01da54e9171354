"""Finds the inputs that hold categories, whether for an encoder or for the trees themselves."""

from collections.abc import Iterator
from typing import Any

from octavo.common.errors import OctavoError
from octavo.models.categories import Categories
from octavo.models.importers.columns import Column
from octavo.models.importers.registry import Lowered


def find_categories(
    inputs: list[Column], parts: list[tuple[Lowered, list[Column]]], rows: Any
) -> tuple[Categories, ...]:
    """Each part is a model, and what its steps made of `inputs`. Any `rows` are in their order."""
    encoded = (column for column in inputs if column.vocabulary.known)
    found = {
        column.index: Categories.of(column.index, column.vocabulary.labels) for column in encoded
    }
    typed = {
        index: dtype.categories
        for index, dtype in enumerate(getattr(rows, "dtypes", ()))
        if dtype == "category"
    }
    for own in (own for part in parts for own in _split_on(*part, typed)):
        known = found.setdefault(own.column, own)
        if all(each.are_numbers and not each.is_pandas for each in (own, known)):
            found[own.column] = Categories.of(own.column, sorted({*known.labels, *own.labels}))
        elif (own.labels, own.codes) != (known.labels, known.codes):
            raise OctavoError(
                f"the models in this one number the categories of column {own.column} differently, "
                "and the C takes one number for them all. Give the categories text labels, in "
                "sorted order and all in use, or encode the column once, in front of the models"
            )
        elif own.is_pandas:  # which the others take too
            found[own.column] = own
    return tuple(found[index] for index in sorted(found))


def _split_on(
    lowered: Lowered, columns: list[Column], typed: dict[int, Any]
) -> Iterator[Categories]:
    """The categories that trees take straight from an input."""
    for own in lowered.categories or _placed(lowered, columns, typed):
        column = columns[own.column]
        if column.is_unchanged:
            if own.is_pandas and not own.labels and column.index in typed:
                own = Categories.of(own.column, typed[column.index], is_pandas=True)
            yield own.replace(column=column.index)
        elif own.labels != own.codes:
            raise OctavoError(
                "a model that takes text or pandas categories is supported only if the steps "
                "before it pass those columns through unchanged"
            )


def _placed(lowered: Lowered, columns: list[Column], typed: dict[int, Any]) -> list[Categories]:
    if not (lists := lowered.unplaced_categories):
        return []
    places = [
        i for i, column in enumerate(columns) if column.is_unchanged and column.index in typed
    ]
    if len(places) != len(lists):
        raise OctavoError(
            "this model was fitted on pandas categories, and does not record in which columns. "
            "Give compile_model some of that data frame as example rows"
        )
    return [Categories.of(*pair, is_pandas=True) for pair in zip(places, lists, strict=True)]
