"""`NAME_decision_function`, for an outlier detector."""

from dataclasses import replace

from octavo.codegen.c.linking import Linker
from octavo.codegen.c.templates import render
from octavo.codegen.model.composite.emitter import LAST_EFFORT, absolute_tolerances
from octavo.codegen.model.composite.members import as_member, member_function
from octavo.codegen.model.emitter import Emitted, Job
from octavo.codegen.model.front import emit_with_front
from octavo.models.forms.composite import Member
from octavo.models.merging import composite_of
from octavo.models.score_steps import ScoreMargin


def with_decision_function(job: Job, emitted: Emitted) -> Emitted:
    """The model is linked in again for its scores, and shares what it can with the verdict."""
    model, c, switch = job.model, emitted.c, job.switch("decision_function")
    assert model.detector is not None
    member = Member(model=model, steps=(ScoreMargin(),) * (model.form.n_scores == 2))
    own = replace(as_member(job, "margin", model), model=model)  # so it checks its rows
    function = member_function(own, member)
    scored = emit_with_front(function.job)
    scored.c.switches.discard("OCTAVO_NEAR")  # which the verdict alone settles
    Linker(c).add(scored.c, function.name, own.name, switch)
    (absolute,) = absolute_tolerances(job, composite_of([member]))
    with c.only_if(switch):
        context = {"function": function, "absolute": absolute, "last_effort": LAST_EFFORT}
        c.add(render("model/composite/detector.c.j2", job=job, **context))
    error = f"{job.tolerance:g} of its own size, plus {absolute:g}, plus 2^-21 of its terms"
    promise = f"The score is within {'1e-5' if model.detector.is_exponential else error}."
    return replace(emitted, promise=[*emitted.promise, promise])
