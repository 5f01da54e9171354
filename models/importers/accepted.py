"""Asks the estimator where it takes NaN, infinity and unseen categories, since releases differ."""

from typing import Any

import numpy as np

from octavo.models.categories import Categories, on_categories, unseen_label
from octavo.models.forms.derived import Derived
from octavo.models.importers.answers import ask
from octavo.models.importers.columns import Column
from octavo.models.importers.derived_columns import unseen_become_nan
from octavo.models.importers.recoding import Vocabulary
from octavo.models.model import Model

Part = tuple[Model, list[Column]]  # a model that holds no other, and the columns that its form gets


def accepting_what_it_can(model: Model, columns: list[Column]) -> Model:
    """Arithmetic on the inputs would spread NaN or infinity, so only a filled NaN may enter it."""
    everywhere = set(range(model.n_features))
    sources = [s for column in columns for s in column.sources() if _has_arithmetic(model)]
    return model.replace(
        accepts_nan=sorted(everywhere - {s.index for s in sources if not s.is_filled}),
        accepts_infinity=sorted(everywhere - {s.index for s in sources}),
    )


def with_accepted_values(model: Model, estimator: Any, parts: list[Part]) -> Model:
    everywhere = list(range(model.n_features))
    usual = on_categories(_known_to_all(model, parts), np.zeros((1, model.n_features)))

    def accepts(indices: list[int], value: Any) -> bool:
        row = usual.copy()
        row[0, indices] = value
        try:
            ask(estimator, model, row)
        except ValueError:
            return False
        return True

    def accepted(value: float) -> set[int]:
        if accepts(everywhere, value):
            return set(everywhere)
        return {i for group in _treated_alike(model, parts) if accepts(group, value) for i in group}

    nan = accepted(np.nan).intersection(*(part.accepts_nan for part, _ in parts))
    infinity = accepted(np.inf).intersection(*(part.accepts_infinity for part, _ in parts))
    closed = {i for part, own in parts if _has_arithmetic(part) for i in unseen_become_nan(own)}
    strict = {index for index, words in _vocabularies(parts).items() if words.strict}

    def refuses_others(own: Categories) -> bool:
        if own.is_pandas and own.column not in strict | closed:
            return False
        return own.column in closed or not accepts([own.column], unseen_label(own.codes))

    categories = [
        known.replace(refuses_others=True) if refuses_others(own) else own
        for own, known in zip(model.categories, _known_to_all(model, parts), strict=True)
    ]
    return model.replace(
        accepts_nan=sorted(nan), accepts_infinity=sorted(infinity), categories=categories
    )


def _has_arithmetic(model: Model) -> bool:
    return model.inputs is not None or isinstance(model.form, Derived)


def _vocabularies(parts: list[Part]) -> dict[int, Vocabulary]:
    return {s.index: s.vocabulary for _, own in parts for c in own for s in c.sources()}


def _known_to_all(model: Model, parts: list[Part]) -> tuple[Categories, ...]:
    """Encoders that were fitted on different rows, as in folds, may each refuse another's label."""
    vocabularies = _vocabularies(parts)
    return tuple(
        own.only(vocabularies[own.column].allows) if own.column in vocabularies else own
        for own in model.categories
    )


def _treated_alike(model: Model, parts: list[Part]) -> list[list[int]]:
    """Inputs that go through the same steps, to the same models. Categories stand alone."""
    routes: list[set[Any]] = [set() for _ in range(model.n_features)]
    for part, (_, columns) in enumerate(parts):
        for source in (source for column in columns for source in column.sources()):
            routes[source.index].add((part, source.route, source.is_filled))
    for own in model.categories:
        routes[own.column].add(own.column)
    groups: dict[frozenset[Any], list[int]] = {}
    for index, route in enumerate(routes):
        groups.setdefault(frozenset(route), []).append(index)
    return list(groups.values())
