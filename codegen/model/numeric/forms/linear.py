"""Linear models: a net with no hidden layer or, where flash is short, one exact sum."""

from dataclasses import replace

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.decision import DecisionRule
from octavo.codegen.model.numeric.forms.cascade import promise
from octavo.codegen.model.numeric.forms.dense import lower_layers
from octavo.codegen.model.numeric.ops.exact_sum import ExactSum
from octavo.codegen.model.numeric.passes import ExactPass
from octavo.codegen.model.numeric.plan import Plan
from octavo.codegen.model.numeric.printer import lowering
from octavo.models.forms.linear import Linear

MAX_SUMMED_INPUTS = 2000  # their table is near


@lowering(Linear)
def lower_linear(job: Job, form: Linear) -> Plan:
    maps = [(form.weights, form.bias)]
    summed = _exact_sum(job, form) if job.small and job.exact else None
    if summed is None:
        return lower_layers(job, maps)
    plan = Plan([ExactPass(summed)], promise(job))
    if not job.model.has_probabilities:
        return plan
    return replace(plan, probabilities=lower_layers(job, maps, integers=False).probabilities)


def _exact_sum(job: Job, form: Linear) -> ExactSum | None:
    model = job.model
    columns, centre, matrix, shift = model.affine()
    is_plain_value = model.classes is None and not model.link and len(form.bias) == 1
    has_one_score = model.is_binary or is_plain_value
    if not has_one_score or job.inputs != "float32" or len(columns) > MAX_SUMMED_INPUTS:
        return None
    centred = form.weights @ matrix, form.bias + form.weights @ shift
    (weights,), (bias,) = DecisionRule(job).arrange(*centred)
    summed = ExactSum(columns, centre.astype(float), weights, float(bias))
    return summed if summed.is_possible else None
