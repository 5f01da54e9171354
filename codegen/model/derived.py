"""The C that works out a model's derived columns, and that refuses unseen categories."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from octavo.codegen.c.templates import render
from octavo.codegen.c.text import float_literal
from octavo.codegen.model.emitter import Job
from octavo.common.errors import OctavoError
from octavo.models.c_types import INT16
from octavo.models.categories import Categories
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms.derived import Derived, Term

KEYS = {
    "float32": {"key_type": "uint32_t", "key_of": "OCTAVO_BITS"},
    "int16": {"key_type": "uint16_t", "key_of": "(uint16_t)"},
}


class _Assignments(NamedTuple):
    """The assignments that one input leads to."""

    column: int
    first: list[str]  # for a number that is no key
    cases: list[tuple[list[str], list[str]]]  # the tests for a key, and what it changes
    missing: list[str]


def fill_row(job: Job, form: Derived) -> str:
    """Defines `NAME_fill_row`."""
    # A term that is a derived column is kept there, and a product builds on a shorter one.
    places = {product: f"row[{index}]" for index, product in enumerate(form.products)}
    spare = [term for term in range(len(form.terms)) if (term,) not in places]
    places |= {(term,): f"terms[{index}]" for index, term in enumerate(spare)}
    by_column: dict[int, dict[str, Term]] = {}
    for index, term in enumerate(form.terms):
        by_column.setdefault(term.column, {})[places[index,]] = term
    return render(
        "model/derived.c.j2",
        job=job,
        spare=len(spare),
        inputs=[_assignments(job, *pair) for pair in by_column.items()],
        limits={
            places[term,]: int(np.float32(limit).view(np.uint32)) >> 16
            for term, limit in form.limits.items()
            if _can_reach(form.terms[term], limit)
        },
        products=list(_products(form, places)),
        **KEYS[job.inputs],
    )


def is_unseen(job: Job, categories: list[Categories]) -> str:
    """Defines `NAME_is_unseen`."""
    accepted = {}
    for own in categories:
        tests = [test for code in own.codes for test in _tests(job, code)]
        tests += [f"OCTAVO_IS_NAN(x[{own.column}])"] * (job.inputs == "float32")
        if not tests:
            raise OctavoError(f"no category of column {own.column} can be given as an int16")
        accepted[own.column] = tests
    return render("model/unseen.c.j2", job=job, accepted=accepted, **KEYS[job.inputs])


def _assignments(job: Job, column: int, terms: dict[str, Term]) -> _Assignments:
    changes: dict[float, list[str]] = {}
    for place, term in terms.items():
        for key, value in zip(term.keys, term.values, strict=True):
            changes.setdefault(key, []).append(f"{place} = {float_literal(value)};")
    return _Assignments(
        column,
        [line for place, term in terms.items() for line in _for_other_numbers(job, place, term)],
        [(tests, changes[key]) for key in sorted(changes) if (tests := _tests(job, key))],
        [
            f"{place} = {float_literal(term.missing)};"
            for place, term in terms.items()
            if term.missing is not None and job.inputs == "float32"
            if term.missing != term.other
        ],
    )


def _for_other_numbers(job: Job, place: str, term: Term) -> Iterator[str]:
    if term.other is not None:
        yield f"{place} = {float_literal(term.other)};"
        return
    yield f"{place} = {'(float)' * (job.inputs == 'int16')}x[{term.column}];"
    for sign, limit in (("<", term.lower), (">", term.upper)):
        if abs(limit) < FLOAT32_MAX:
            literal = float_literal(limit)
            yield f"{place} = {place} {sign} {literal} ? {literal} : {place};"
    for part in term.centre_parts:
        if abs(part) >= np.finfo(np.float32).tiny:
            yield f"{place} -= {float_literal(float(part))};"
    if term.scale != 1:
        yield f"{place} *= {float_literal(term.scale)};"


def _tests(job: Job, key: float) -> list[str]:
    """One of them holds for an input that equals the key. SDCC rejects some sound switches."""
    if job.inputs == "int16":
        fits = key % 1 == 0 and INT16.min <= key <= INT16.max
        return [f"key == (uint16_t){int(key)}"] if fits else []
    values = np.array([key] if key else [0.0, -0.0], np.float32)
    return [f"key == 0x{bits:08X}u" for bits in values.view(np.uint32)]


def _can_reach(term: Term, limit: float) -> bool:
    return (
        term.other is None or np.abs([*term.values, term.other, term.missing or 0]).max() >= limit
    )


def _products(form: Derived, places: dict[tuple[int, ...], str]) -> Iterator[str]:
    for product in sorted(form.products, key=len):
        if len(product) != 1:
            parts = [product[:-1], product[-1:]]
            if len(product) < 2 or parts[0] not in places:
                parts = [(term,) for term in product]
            yield f"{places[product]} = {' * '.join(places[part] for part in parts) or '1.0f'};"
