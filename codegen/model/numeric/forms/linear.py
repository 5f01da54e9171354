"""Linear models: a net with no hidden layer or, where flash is short, one sum."""

from dataclasses import replace

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.decision import DecisionRule
from octavo.codegen.model.numeric.forms.cascade import promise
from octavo.codegen.model.numeric.forms.dense import lower_layers
from octavo.codegen.model.numeric.ops.exact_sum import ExactSum
from octavo.codegen.model.numeric.ops.float_sum import FloatSum
from octavo.codegen.model.numeric.passes import ExactPass, FloatPass
from octavo.codegen.model.numeric.plan import Plan
from octavo.codegen.model.numeric.printer import lowering
from octavo.models.forms.linear import Linear

IN_FLOATS = (
    "It was compiled with soft_float=False, so its score is summed in floats. The class may differ "
    "by their rounding, and an input of 2^64 or more gives OCTAVO_ERROR_RANGE."
)

MAX_SUMMED_INPUTS = 2000  # their table is near


@lowering(Linear)
def lower_linear(job: Job, form: Linear) -> Plan:
    maps = [(form.weights, form.bias)]
    summed = _exact_sum(job, form) if job.small and job.exact else None
    if summed is None:
        return lower_layers(job, maps)
    plan = Plan([ExactPass(summed)], promise(job))
    if not job.soft_float and (in_floats := _float_sum(job, summed)):
        plan = Plan([FloatPass(in_floats)], [IN_FLOATS])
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


def _float_sum(job: Job, exact: ExactSum) -> FloatSum | None:
    # The loop over the inputs would refuse a NaN in one that the model does not read.
    if not job.model.classes or len(set(exact.columns)) < job.model.n_features:
        return None
    centre = exact.centre.clip(-1e38, 1e38).astype(np.float32).astype(float)
    bias = exact.bias + float(exact.weights @ (centre - exact.centre))
    summed = FloatSum(exact.columns, centre, exact.weights, bias)
    return summed if summed.is_possible else None
