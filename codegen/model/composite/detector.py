"""`NAME_decision_function`, for an outlier detector."""

from dataclasses import replace

from octavo.codegen.c.linking import Linker
from octavo.codegen.c.templates import render
from octavo.codegen.model.composite.sources import as_member
from octavo.codegen.model.emitter import Emitted, Job
from octavo.codegen.model.front import emit_with_front
from octavo.models.forms.composite import Member
from octavo.models.merging import composite_of, with_form
from octavo.models.score_steps import ScoreMargin


def with_decision_function(job: Job, emitted: Emitted) -> Emitted:
    """The margin is compiled again, as a regressor's value."""
    model, c = job.model, emitted.c
    margin = with_form(model, model.form)
    if model.form.n_scores == 2:
        margin = composite_of([Member(model=margin, steps=(ScoreMargin(),))])
    member = replace(as_member(job, "margin", margin), model=margin)  # which checks its rows
    valued, switch = emit_with_front(member), job.switch("decision_function")
    valued.c.switches.discard("OCTAVO_NEAR")  # which the decision alone settles
    Linker(c).add(valued.c, f"{member.name}_predict", member.name, switch)
    with c.only_if(switch):
        c.add(render("model/composite/detector.c.j2", job=job, margin=member.name))
    subject = "the logarithm of score_samples" if _is_exponential(job) else "decision_function"
    promise = f"Of {subject}: {' '.join(valued.promise)}"
    return replace(emitted, promise=[*emitted.promise, promise])


def _is_exponential(job: Job) -> bool:
    return job.model.detector is not None and job.model.detector.is_exponential
