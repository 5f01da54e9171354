"""Pipelines whose encoded columns and products the C has to work out."""

import functools
import math
from typing import Any

import numpy as np

from octavo.common.errors import OctavoError
from octavo.models.forms.derived import Derived, Term
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.category_weights import with_weights_looked_up
from octavo.models.importers.columns import Column, as_inputs, scaling_of
from octavo.models.importers.polynomials import about_the_middle, below_training_values
from octavo.models.importers.registry import Lowered
from octavo.models.importers.thresholds import (
    PROJECTION_ROUNDING,
    after_projection,
    fold_into_trees,
    keeping_sides,
)


def has_derived(columns: list[Column]) -> bool:
    parts = (part for column in columns for part in column.parts())
    return any(part.recoding or part.factors is not None for part in parts)


def as_derived(
    lowered: Lowered, columns: list[Column], examples: np.ndarray, transformed: np.ndarray
) -> Derived:
    """`transformed` is what the estimator's own steps make of the examples. Only trees need it."""
    terms: dict[Term, int] = {}
    products: dict[tuple[int, ...], int] = {}

    @functools.cache
    def term(column: Column, is_factor: bool) -> int:
        return terms.setdefault(_term(column, is_factor), len(terms))

    @functools.cache
    def on_derived(part: Column) -> Column:
        """The part, as what is left to do to a derived column."""
        if part.factors is None:
            product: tuple[int, ...] = (term(part, False),)
        else:
            product = tuple(term(factor, True) for factor in part.factors)
        left = () if part.is_table else tuple(o for o in part.operations if o.action != "fill")
        return Column(
            products.setdefault(product, len(products)), operations=left, dtype=part.dtype
        )

    rest = [column.with_parts(on_derived) for column in columns]
    # What follows the derived columns is fitted to their values, so it is put in last.
    nothing = Linear(weights=np.zeros((1, len(products))), bias=np.zeros(1))
    derived = Derived(
        width=examples.shape[1], terms=tuple(terms), products=tuple(products), form=nothing
    )
    if not isinstance(lowered.form, TreeEnsemble):
        derived = derived.replace(inputs=as_inputs(rest), form=lowered.form)
        return about_the_middle(with_weights_looked_up(derived), examples)
    table = derived.derive(examples)
    usable = ~np.isnan(table).any(axis=1)
    table, transformed = table[usable], transformed[usable]
    if not all(column.is_plain for column in rest):
        inputs = as_inputs(rest)
        form = after_projection(lowered, inputs, table, transformed)
        return derived.replace(inputs=inputs, form=form)
    form = fold_into_trees(lowered, rest, table)
    if lowered.splits_on_values:
        form = below_training_values(derived, form)
    if len(table):
        ours = table[:, [column.index for column in rest]]
        reach = 16 * PROJECTION_ROUNDING * np.abs(ours).max(axis=0)
        form = keeping_sides(lowered, form, transformed, ours, reach)
    return derived.replace(form=form)


def _term(column: Column, is_factor: bool) -> Term:
    """A column that stands alone is scaled later, along with the model's weights."""
    keys, values, missing, other = column.lookup
    scaling = scaling_of(column)
    fields: dict[str, Any] = {}
    if is_factor or column.is_table:
        values, missing = column.evaluate(values), column.missing
    elif scaling.fill is not None:
        values = np.where(np.isnan(values), scaling.fill, values)
        missing = scaling.fill if math.isnan(missing) else missing
    if other is not None:
        fields["other"] = np.nan_to_num(_other(column))  # refused, if it is NaN
    elif is_factor:
        fields = scaling._asdict()
        del fields["fill"]
    if np.isnan(values).any():
        raise OctavoError(f"a category of column {column.index} is encoded as NaN, and not imputed")
    missing_or_none = None if math.isnan(missing) else missing
    return Term(column=column.index, keys=keys, values=values, missing=missing_or_none, **fields)


def _other(column: Column) -> float:
    return float(column.evaluate(np.array([column.lookup.other or 0.0]))[0])


def unseen_become_nan(columns: list[Column]) -> set[int]:
    """The inputs in which an encoder turns an unseen category into a NaN that nothing imputes."""
    sources = (source for column in columns for source in column.sources())
    return {source.index for source in sources if source.is_table and math.isnan(_other(source))}
