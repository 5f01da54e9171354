"""Checks and preprocessing that an emitter cannot fold, as a function in front of the model."""

from dataclasses import replace

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.templates import render
from octavo.codegen.model.derived import fill_row, is_unseen
from octavo.codegen.model.emitter import Emitted, Emitter, Job, emit
from octavo.models.forms.derived import Derived
from octavo.models.forms.trees import TreeEnsemble
from octavo.models.model import Model

REFUSES_NAN, REFUSES_INFINITY = 1, 2
CHECKED = (
    "NaN and infinity go where Python sends them, or give OCTAVO_ERROR_INPUT where Python refuses "
    "them. Every input is checked."
)
PRODUCTS = (
    "Polynomial features are multiplied out in float32, so each carries a few roundings of 2^-24 "
    "of its size, on top of the above, and may cross a threshold that near. "
    "One that could overflow gives OCTAVO_ERROR_RANGE."
)


def refusals(job: Job) -> np.ndarray:
    """For each column, the flags of the non-finite values that it can hold and refuses."""
    flags = np.full(job.model.n_features, REFUSES_NAN | REFUSES_INFINITY)
    flags[list(job.model.accepts_nan)] &= ~REFUSES_NAN
    flags[list(job.model.accepts_infinity)] &= ~REFUSES_INFINITY
    return flags * (job.inputs == "float32")


def define_refuses(c: CFile, name: str, flags: np.ndarray) -> str:
    """Defines `NAME_refuses(x)`. Some column must refuse something."""
    return c.define(f"{name}_refuses", lambda: render("model/refuses.c.j2", name=name, flags=flags))


def accepting_all(model: Model) -> Model:
    """For rows that have been checked already."""
    columns = range(model.n_features)
    return model.replace(accepts_nan=columns, accepts_infinity=columns)


def emit_with_front(job: Job) -> Emitted:
    model, inputs = job.model, job.model.inputs
    if model.categories:
        return _checking_categories(job)
    if isinstance(model.form, Derived):
        return _deriving(job, model.form)
    if inputs is None or isinstance(model.form, TreeEnsemble):
        return emit(job)
    flags = refusals(job)
    if inputs.lower is None and (inputs.fill is None or job.inputs == "int16"):
        flags[inputs.columns] = 0  # the model checks what it reads
        core = replace(job, model=model.replace(inputs=inputs.replace(fill=None)))
        return in_front_of(core, emit, job, flags) if flags.any() else emit(core)

    width, names = len(inputs.columns), model.feature_names
    cleaned = model.replace(
        n_features=width,
        feature_names=names and tuple(names[column] for column in inputs.columns),
        inputs=inputs.replace(columns=np.arange(width), fill=None, lower=None, upper=None),
        accepts_nan=(),
        accepts_infinity=(),
    )
    examples = None if job.examples is None else inputs.cleaned(job.examples)
    core = replace(job, model=cleaned, inputs="float32", examples=examples)
    cleaning = render("model/cleaning.c.j2", job=job, name=job.name, inputs=inputs)
    return in_front_of(core, emit, job, flags, cleaning)


def _checking_categories(job: Job) -> Emitted:
    core = replace(job, model=job.model.replace(categories=()))
    if not any(own.refuses_others for own in job.model.categories):
        return emit_with_front(core)
    return in_front_of(core, emit_with_front, job, np.zeros(1))


def _deriving(job: Job, form: Derived) -> Emitted:
    model = job.model.after_deriving()
    if isinstance(model.form, TreeEnsemble):
        model = accepting_all(model)
    examples = np.empty((0, 1)) if job.examples is None else form.derive(job.examples)
    examples = examples[np.isfinite(examples).all(axis=1)]
    core = replace(job, model=model, inputs="float32", examples=examples if len(examples) else None)
    emitted = in_front_of(core, emit_with_front, job, refusals(job), fill_row(job, form))
    return replace(emitted, promise=emitted.promise + [PRODUCTS] * bool(form.limits))


def in_front_of(
    core: Job, emit_core: Emitter, job: Job, flags: np.ndarray, preparation: str = ""
) -> Emitted:
    """`job` as a check, then `core`. `preparation` defines `NAME_fill_row`, which makes its row."""
    core = replace(core, name=f"{job.name}_core", outer=job.outer or job.name)
    emitted = emit_core(core)
    c = emitted.c
    if preparation:
        c.add(preparation)
    refuses = flags.any() and define_refuses(c, job.name, flags)
    if closed := [own for own in job.model.categories if own.refuses_others]:
        refuses = c.define_as(f"{job.name}_is_unseen", is_unseen(job, closed))
    context = {"job": job, "core": core, "refuses": refuses, "fills_row": bool(preparation)}
    c.add(render("model/front.c.j2", function="predict", **context))
    if job.model.has_probabilities:
        with c.only_if(job.switch("probabilities")):
            c.add(render("model/front.c.j2", function="probabilities", **context))
    return replace(emitted, non_finite=emitted.non_finite if closed else CHECKED)
