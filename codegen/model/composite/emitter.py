"""The registered emitter of composites."""

from dataclasses import dataclass, replace

import numpy as np

from octavo.codegen.c.cfile import CFile
from octavo.codegen.c.linking import Linker
from octavo.codegen.model.composite.members import (
    MemberFunction,
    as_member,
    sources_of,
    typical_scores,
)
from octavo.codegen.model.composite.steps import StepWriter
from octavo.codegen.model.emitter import Emitted, Job, check_fits, emitter, score_emitter
from octavo.codegen.model.front import CHECKED, define_refuses, emit_with_front, refusals
from octavo.codegen.model.numeric.printer import MAX_NEAR_BYTES
from octavo.codegen.model.numeric.samples import has_examples
from octavo.common.errors import OctavoError
from octavo.models.forms.composite import Composite, all_members, simple_models
from octavo.models.forms.derived import final_form
from octavo.models.forms.linear import Linear
from octavo.models.forms.neighbours import Neighbours
from octavo.models.merging import with_form
from octavo.models.model import Model
from octavo.models.score_steps import Isotonic, ToProbabilities

MAX_VALUES = 255
LAST_EFFORT = 2  # at which every member works in soft-float
PROBABILITY_ERROR = 8e-4
TIES = (
    "For every finite row, the class is the same, unless the scores that decide it, a member's own "
    "included, are equal to about six digits."
)
STEEP = (
    "Where an isotonic curve rises within float32 rounding of a member's score, the result can be "
    "anywhere on that rise."
)
BY_DISTANCE = "Votes of neighbours that are weighted by distance count to four digits."
TOO_LARGE = "A score or a value too large to work on in floats gives OCTAVO_ERROR_RANGE."


@dataclass(frozen=True)
class Combination:
    """Its blocks are the functions that add up the members' values, and that act on the sums."""

    count: int
    writer: StepWriter


@score_emitter(Composite)
def emit_scores(job: Job) -> Emitted:
    form = job.model.form
    assert isinstance(form, Composite)
    widest = max(form.n_scores, *(max(member.widths) for member in form.members))
    if widest > MAX_VALUES:
        raise OctavoError(f"this model works on {widest} scores at once; the most is {MAX_VALUES}")
    c, sources, table_bytes = CFile(T=job.input_type), sources_of(job, form), 0
    op = Combination(form.n_scores, StepWriter(c))
    members = c.text(op, "members", sources=sources)
    linker = Linker(c)  # after the steps, which members that are composites can then share
    for source in sources:
        emitted = emit_with_front(source.job)
        check_fits(job, table_bytes := table_bytes + emitted.table_bytes, "this model, so far,")
        linker.add(emitted.c, source.name, source.job.name)
    given = max(source.floats for source in sources)
    bounded = any(source.job.scores for source in sources)
    c.add(c.text(op, "sum_of_members", job=job, members=members, given=given, bounded=bounded))
    table_bytes += c.table_bytes
    if table_bytes > MAX_NEAR_BYTES:
        c.switches.discard("OCTAVO_NEAR")
    return Emitted(c, [], table_bytes)


@emitter(Composite)
def emit_composite(job: Job) -> Emitted:
    model = job.model
    scores_suit = not model.classes or model.n_classes == model.form.n_scores
    if model.inputs or model.threshold or not scores_suit or (model.link and not model.classes):
        raise OctavoError("this composite decides in a way that cannot be compiled")
    _require_one_metric(model)
    inner = replace(as_member(job, "scores", with_form(model, model.form)), scores="absolute")
    emitted = emit_scores(inner)
    c = emitted.c
    c.variables |= {"job": job, "scores": f"{inner.name}_predict", "last_effort": LAST_EFFORT}
    flags = refusals(job)
    c.variables["refuses"] = flags.any() and define_refuses(c, job.name, flags)

    op = Combination(model.form.n_scores, StepWriter(c))
    absolute = absolute_tolerances(job, model)
    if not model.classes:
        c.add(c.text(op, "values", absolute=absolute))
    elif sources := _linear_sources(job, inner):
        c.add(c.text(op, "agreed_class", sources=sources))
        c.add(c.text(op, "classify", agreed_class=f"{job.name}_agreed_class"))
    else:
        c.add(c.text(op, "classify", agreed_class=None))
    if model.has_probabilities and model.link != "exp":
        steps = [] if model.link in (None, "identity") else [ToProbabilities(link=model.link)]
        with c.only_if(job.switch("probabilities")):
            c.add(c.text(op, "probabilities", steps=steps, allowed=PROBABILITY_ERROR))
    return Emitted(c, _promise(job, absolute), emitted.table_bytes, CHECKED)


def _linear_sources(job: Job, inner: Job) -> list[MemberFunction]:
    """Of a mean of linear models' probabilities, which cost far more than the models; or none."""
    form = job.model.form
    assert isinstance(form, Composite)
    if job.small or job.model.link != "identity":
        return []
    if not all(isinstance(final_form(each.model.form), Linear) for each in form.members):
        return []
    sources, whole = sources_of(inner, form), slice(0, form.n_scores)
    links = [(ToProbabilities(link=link),) for link in ("logistic", "softmax")]
    suits = all(
        member.steps in links
        and member.weight > 0
        and member.outputs == whole
        and member.widths == source.members[0][1].widths
        for source in sources
        for _, member in source.members
    )
    return sources * suits


def _require_one_metric(model: Model) -> None:
    """A file has one distance kernel."""
    metrics = {
        each.form.metric if isinstance(each.form, Neighbours) else "euclidean"
        for each in simple_models(model)
        if isinstance(each.form, Neighbours) or getattr(each.form, "kernel", None) == "rbf"
    }
    if len(metrics) > 1:
        raise OctavoError(
            f"members that measure distance in different ways ({', '.join(sorted(metrics))}) "
            "cannot be compiled together"
        )


def absolute_tolerances(job: Job, model: Model) -> np.ndarray:
    """In proportion to the spread of each value, and none without examples."""
    if model.classes or model.output_classes or not has_examples(job):
        return np.zeros(model.form.n_scores)
    values = typical_scores(job, model)
    deviations = np.median(np.abs(values - np.median(values, axis=0)), axis=0)
    spreads = np.minimum(values.std(axis=0), 1.5 * deviations)
    return np.array([float(f"{0.7 * job.tolerance * spread:.2g}") for spread in spreads])


def _promise(job: Job, absolute: np.ndarray) -> list[str]:
    model = job.model
    values = (
        f"For every finite row, each value is within {job.tolerance:g} of its own size, plus "
        f"{', '.join(f'{each:g}' for each in absolute)}{' in turn' * (len(absolute) > 1)}, plus "
        "2^-21 of the terms or the largest leaves that make it."
    )
    steps = [step for member in all_members(model) for step in member.steps]
    by_distance = any(
        isinstance(each.form, Neighbours) and each.classes and each.form.weighting == "distance"
        for each in simple_models(model)
    )
    return [
        TIES if model.classes or model.output_classes else values,
        *["Probabilities are within 0.001."] * model.has_probabilities,
        *[STEEP] * any(isinstance(step, Isotonic) for step in steps),
        *[BY_DISTANCE] * by_distance,
        TOO_LARGE,
    ]
