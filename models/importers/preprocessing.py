"""Folds a pipeline's steps into its model, or else leaves them as the model's `inputs`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from octavo.models.forms.trees import TreeEnsemble
from octavo.models.importers.columns import Column, as_inputs
from octavo.models.importers.derived_columns import as_derived, has_derived
from octavo.models.importers.registry import Lowered
from octavo.models.importers.thresholds import after_projection, fold_into_trees
from octavo.models.importers.value_sets import with_zero_as_missing


def inputs_and_form(
    lowered: Lowered,
    columns: list[Column],
    examples: np.ndarray,
    transform: Callable[[], np.ndarray],
) -> dict[str, Any]:
    """A Model's `inputs` and `form`. `transform` puts the examples through the steps."""
    is_made_sparse = any(own.is_sparse and "OneHotEncoder" in own.route for own in columns)
    if lowered.absent_is_missing and is_made_sparse and isinstance(lowered.form, TreeEnsemble):
        lowered = replace(lowered, form=with_zero_as_missing(lowered.form))
    if not isinstance(lowered.form, TreeEnsemble):
        if has_derived(columns):
            return {"inputs": None, "form": as_derived(lowered, columns, examples, examples)}
        return {"inputs": as_inputs(columns), "form": lowered.form}
    if all(column.is_plain for column in columns):
        return {"inputs": None, "form": fold_into_trees(lowered, columns, examples)}
    transformed = transform() if len(examples) else examples
    if has_derived(columns):
        return {"inputs": None, "form": as_derived(lowered, columns, examples, transformed)}
    inputs = as_inputs(columns)
    return {"inputs": inputs, "form": after_projection(lowered, inputs, examples, transformed)}
