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
from octavo.codegen.model.numeric.plan import Pass, statements
from octavo.codegen.model.numeric.printer import MAX_NEAR_BYTES, Lowering
from octavo.models.forms import Form
from octavo.models.forms.dense import DenseNet
from octavo.models.forms.kernel import KernelMachine
from octavo.models.forms.linear import Linear
from octavo.models.forms.quadratic import Quadratic
from octavo.models.merging import padded, with_form
from octavo.models.model import Model

NOT_SDCC = "!defined(__SDCC)"  # a PIC18 has no flash to spare for 24-bit passes beside the floats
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
    pass16 = next((each for each in plan.passes if isinstance(each, Pass16)), None)
    pass24 = next((each for each in plan.passes if isinstance(each, Pass24)), None)
    if pass16 and not (isinstance(pass16.bound, int) and 0 < pass16.bound < UNBOUNDED):
        pass16 = None  # it bounds the class alone, and not each score
    if pass16 and pass16.refinement and not pass16.refinement.shift:
        # An RBF machine's 8-bit sums, after its projection, are too rough to be worth trying.
        ops, bound = [pass16.ops[0], *pass16.refinement.ops], pass16.refinement.bound
        pass16 = replace(pass16, ops=ops, bound=bound, refinement=None)
    from_top = isinstance(form, Quadratic) and job.scores == "relative"
    scores = BoundedScores(
        form.n_scores,
        pass16,
        pass24,
        linked.fallback,
        *math.frexp(1 / linked.link.gain),
        shift=float(form.bias.max()) if isinstance(form, Quadratic) else 0.0,
        from_top=from_top,
    )
    c = CFile(job=classifier, T=job.input_type, statements=statements)
    functions = {2: c.function(scores, "softfloat_scores")}
    if pass16:
        _define_work(c, pass16, "work")
        functions[0] = c.function(scores, "scores16")
    with c.only_if(NOT_SDCC):
        if pass24:
            _define_work(c, pass24, "work24")
            functions[1] = c.function(scores, "scores24")
        elif pass16 and pass16.refinement and pass16.refinement.bound < UNBOUNDED:
            functions[1] = c.function(scores, "refined_scores")
    signature = job.signature("predict")
    c.add(c.text(scores, "BoundedScores", signature=signature, functions=functions))
    if c.table_bytes <= MAX_NEAR_BYTES:
        c.switches.add("OCTAVO_NEAR")
    return Emitted(c, [], c.table_bytes)


def _define_work(c: CFile, own: Pass, name: str) -> None:
    """The pass's struct, without the code that decides a class from it."""
    whole = CFile(**c.variables)
    own.emit(whole, "0")
    c.define_as(name, whole.definitions[name][1])


def _as_classifier(model: Model) -> Model:
    """One whose probabilities need every score as it is, and not only their differences."""
    if isinstance(model.form, Quadratic):
        return with_form(model, model.form, classes=range(model.n_values), link="softmax")
    form = padded(model.form)
    return with_form(model, form, classes=range(max(form.n_scores, 2)), link="logistic")
