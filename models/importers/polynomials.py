"""Keeps the rounding of products in float32 from changing a model's answers."""

from collections import defaultdict

import numpy as np

from octavo.models.float_order import floor_float32
from octavo.models.forms.derived import Derived, Term
from octavo.models.forms.linear import Linear
from octavo.models.forms.trees import TreeEnsemble, as_compared

FACTOR_ROUNDING = 2.0**-22  # of a reading, and of its scaling and its product
Product = tuple[int, ...]


def about_the_middle(derived: Derived, examples: np.ndarray) -> Derived:
    """A linear model on products, multiplied out again in its readings less their usual values.

    On raw readings, its terms can be a million times their sum.
    """
    form, inputs = derived.form, derived.inputs
    if not (derived.limits and isinstance(form, Linear) and inputs and inputs.lower is None):
        return derived
    weights, bias = form.weights, form.bias
    if inputs.projection is not None:
        weights, bias = weights @ inputs.projection, bias + weights @ inputs.shift
    weights = weights * inputs.scale
    moved = [
        _moved(term, middle)
        for term, middle in zip(derived.terms, _middles(derived, examples), strict=True)
    ]
    totals: dict[Product, np.ndarray] = defaultdict(lambda: np.zeros(len(bias)))
    totals[()] = bias - weights @ inputs.centre
    for column, weight in zip(inputs.columns, weights.T, strict=True):
        for product, factor in _expanded(derived.products[column], [s for _, s in moved]).items():
            totals[product] += factor * weight
    bias = totals.pop(())
    return derived.replace(
        terms=[term for term, _ in moved],
        products=tuple(totals),
        inputs=None,
        form=Linear(weights=np.column_stack(list(totals.values())), bias=bias),
    )


def _middles(derived: Derived, examples: np.ndarray) -> list[float | None]:
    """For each term, a usual reading: the examples' median, or else a later scaler's centre."""
    assert derived.inputs is not None
    centres = {
        derived.terms[product[0]].column: centre
        for column, centre in zip(derived.inputs.columns, derived.inputs.centre, strict=True)
        if len(product := derived.products[column]) == 1 and centre
    }
    for term in derived.terms:
        values = examples[:, term.column]
        if len(usual := values[np.isfinite(values) & ~np.isin(as_compared(values), term.keys)]):
            centres[term.column] = np.median(usual)
    return [centres.get(term.column) for term in derived.terms]


def _moved(term: Term, middle: float | None) -> tuple[Term, float]:
    """The term less its value at the middle, and that value."""
    if middle is None or term.other is not None:
        return term, 0.0
    centre = float(np.float32(middle))
    shift = (centre - term.centre) * term.scale
    missing = None if term.missing is None else term.missing - shift
    return term.replace(centre=centre, values=term.values - shift, missing=missing), shift


def _expanded(product: Product, shifts: list[float]) -> dict[Product, float]:
    """The product of `term + shift` over its terms, as a weight for each product of terms."""
    weights: dict[Product, float] = {(): 1.0}
    for term in sorted(product):
        longer: dict[Product, float] = defaultdict(float)
        for shorter, weight in weights.items():
            longer[*shorter, term] += weight
            if shifts[term]:
                longer[shorter] += weight * shifts[term]
        weights = longer
    return weights


def below_training_values(derived: Derived, ensemble: TreeEnsemble) -> TreeEnsemble:
    """For trees that split at a training value, which goes right however its product rounds."""
    offsets = [abs(term.centre * term.scale) for term in derived.terms]
    degrees = np.array([len(product) * (len(product) > 1) for product in derived.products])
    farthest = np.array([max((offsets[t] for t in own), default=0) for own in derived.products])
    trees = []
    for tree in ensemble.trees:
        sizes = np.abs(tree.threshold)
        sizes = sizes + farthest[tree.feature] * (1 + sizes)
        slack = FACTOR_ROUNDING * degrees[tree.feature] * sizes
        trees.append(tree.replace(threshold=floor_float32(tree.threshold - slack)))
    return ensemble.replace(trees=trees)
