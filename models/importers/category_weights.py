"""Lets a linear model look up what a category adds to its scores."""

import numpy as np

from octavo.models.forms.derived import Derived, Term
from octavo.models.forms.linear import Linear
from octavo.models.inputs import Inputs


def with_weights_looked_up(derived: Derived) -> Derived:
    """An input with more encoded columns than the model has scores gets one for each score."""
    form, inputs = derived.form, derived.inputs
    if not (isinstance(form, Linear) and inputs and all(len(p) == 1 for p in derived.products)):
        return derived
    if inputs.projection is not None or inputs.lower is not None:
        return derived
    terms = [derived.terms[derived.products[column][0]] for column in inputs.columns]
    encoded = np.array([-1 if term.other is None else term.column for term in terms])
    columns, counts = np.unique(encoded[encoded >= 0], return_counts=True)
    wide = columns[counts > form.n_scores]
    kept = np.flatnonzero(~np.isin(encoded, wide))
    new_terms, bias = [terms[place] for place in kept], form.bias
    centres, scales = [inputs.centre[kept]], [inputs.scale[kept]]
    weights = [form.weights[:, kept]]
    for column in wide.tolist():
        own = np.flatnonzero(encoded == column)
        keys = np.unique(np.concatenate([terms[place].keys for place in own]))
        outputs = np.column_stack([_outputs(terms[place], keys) for place in own])
        added = (outputs - inputs.centre[own]) * inputs.scale[own] @ form.weights[:, own].T
        # Weights may share a huge offset that the bias cancels, and float32 would lose the rest.
        usual = added[: len(keys) or 1]
        middle, spread = np.median(usual, axis=0), usual.std(axis=0)
        for *values, other, missing in (added - middle).T:
            filled = None if np.isnan(missing) else missing
            new_terms.append(
                Term(column=column, keys=keys, values=values, other=other, missing=filled)
            )
        bias, spread = bias + middle, np.where(spread > 0, spread, 1)
        centres.append(0 * spread)
        scales.append(1 / spread)
        weights.append(np.diag(spread))
    places = np.arange(len(new_terms))
    return derived.replace(
        terms=new_terms,
        products=places[:, None].tolist(),
        inputs=Inputs(columns=places, centre=np.hstack(centres), scale=np.hstack(scales)),
        form=Linear(weights=np.hstack(weights), bias=bias),
    )


def _outputs(term: Term, keys: np.ndarray) -> np.ndarray:
    """For each key, then for any other number, and then for NaN."""
    outputs = np.array([*[term.other] * (len(keys) + 1), term.missing], float)
    outputs[np.searchsorted(keys, term.keys)] = term.values
    return outputs
