"""The scores of a model that multiplies, from its plan's passes, with a bound on their error."""

import math
from dataclasses import dataclass, replace

from octavo.codegen.c.cfile import CFile
from octavo.codegen.model.emitter import Emitted, Job, score_emitter
from octavo.codegen.model.numeric.decision import UNBOUNDED
from octavo.codegen.model.numeric.forms.dense import lower_net
from octavo.codegen.model.numeric.forms.linear import lower_linear
from octavo.codegen.model.numeric.forms.machines import lower_machine
from octavo.codegen.model.numeric.forms.quadratic import lower_quadratic
from octavo.codegen.model.numeric.ops.probabilities import FromScores
from octavo.codegen.model.numeric.passes import Pass16, Pass24, SoftFloatPass
from octavo.codegen.model.numeric.plan import statements
from octavo.codegen.model.numeric.printer import MAX_NEAR_BYTES, Lowering
from octavo.models.forms import Form
from octavo.models.forms.dense import DenseNet
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.linear import Linear
from octavo.models.forms.quadratic import Quadratic
from octavo.models.merging import padded, with_form
from octavo.models.model import Model

LOWERINGS: dict[type[Form], Lowering] = {
    Linear: lower_linear,
    DenseNet: lower_net,
    KernelMachine: lower_machine,
    Quadratic: lower_quadratic,
}


@dataclass(frozen=True)
class BoundedScores:
    """A score is an integer sum times `factor * 2^exponent`, plus `shift`."""

    count: int
    pass16: Pass16 | None
    pass24: Pass24 | None
    fallback: SoftFloatPass
    factor: float
    exponent: int
    shift: float
    from_top: bool  # whether the top score is taken from them all, which keeps their last digits


@score_emitter(*LOWERINGS)
def emit_scores(job: Job) -> Emitted:
    form = job.model.form
    classifier = replace(job, model=_as_classifier(job.model), exact=True)
    plan = LOWERINGS[type(form)](classifier, classifier.model.form)
    linked = plan.probabilities
    assert isinstance(linked, FromScores) and linked.fallback is not None
    # Any other pass bounds the class alone, and not each score.
    bounded = [
        each
        for each in plan.passes
        if isinstance(each, Pass16 | Pass24)
        and isinstance(each.bound, int)
        and 0 < each.bound < UNBOUNDED
    ]
    from_top = isinstance(form, Quadratic) and job.scores == "relative"
    scores = BoundedScores(
        form.n_scores,
        next((each for each in bounded if isinstance(each, Pass16)), None),
        next((each for each in bounded if isinstance(each, Pass24)), None),
        linked.fallback,
        *math.frexp(1 / linked.link.gain),
        shift=float(form.bias.max()) if isinstance(form, Quadratic) and not from_top else 0.0,
        from_top=from_top,
    )
    c = CFile(job=classifier, T=job.input_type, statements=statements)
    for each in bounded:
        each.emit(c, "0")  # defines its `work`
    c.add(c.text(scores, "BoundedScores", signature=job.signature("predict")))
    if c.table_bytes <= MAX_NEAR_BYTES:
        c.switches.add("OCTAVO_NEAR")
    return Emitted(c, [], c.table_bytes)


def _as_classifier(model: Model) -> Model:
    """One whose probabilities need every score as it is, and not only their differences."""
    if isinstance(model.form, Quadratic):
        return with_form(model, model.form, classes=range(model.n_values), link="softmax")
    form = padded(model.form)
    return with_form(model, form, classes=range(max(form.n_scores, 2)), link="logistic")
