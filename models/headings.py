"""Finds a model's features among a data frame's columns."""

from collections.abc import Iterable
from typing import Any

from octavo.common.errors import OctavoError


def has_headings(rows: Any) -> bool:
    return any(isinstance(each, str) for each in getattr(rows, "columns", ()))


def places_by_name(headings: Iterable[Any]) -> dict[str, int]:
    """LightGBM writes an underscore for each space in a name, so that spelling is found too."""
    places = {str(each): place for place, each in reversed(list(enumerate(headings)))}
    return {name.replace(" ", "_"): place for name, place in places.items()} | places


def in_order(names: tuple[str, ...] | None, rows: Any) -> Any:
    """A data frame with the named columns alone. Other rows as they are."""
    if not (names and has_headings(rows)):
        return rows
    places = places_by_name(rows.columns)
    if missing := [name for name in names if name not in places]:
        raise OctavoError(f"the rows lack the model's column {missing[0]!r}")
    return rows.iloc[:, [places[name] for name in names]].set_axis(list(names), axis=1)
