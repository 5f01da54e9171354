"""Feed-forward networks over a window."""

from dataclasses import replace

import numpy as np

from octavo.codegen.model.emitter import Emitted, Job, emitter
from octavo.codegen.model.numeric.decision import UNBOUNDED, DecisionRule
from octavo.codegen.model.numeric.forms.cascade import Cascade, check_size
from octavo.codegen.model.numeric.forms.dense import lower_net
from octavo.codegen.model.numeric.forms.network_bounds import (
    Bounds,
    classifier_bounds,
    example_bounds,
    in_32_bits,
    interval_bounds,
    undecided_share,
)
from octavo.codegen.model.numeric.network.bound import influence
from octavo.codegen.model.numeric.network.scaling import (
    MAX_UNITS,
    TINY,
    Scale,
    ScaledStage,
    largest_gain,
    scale_hidden,
)
from octavo.codegen.model.numeric.network.schedule import schedule
from octavo.codegen.model.numeric.network.stages import NetworkStage, Stages
from octavo.codegen.model.numeric.network.window import (
    InputTensor,
    narrowed,
    typical_windows,
    window_for,
    with_scaler,
)
from octavo.codegen.model.numeric.ops.convolution import Stage24
from octavo.codegen.model.numeric.ops.decide import ArgMax, DecideValue
from octavo.codegen.model.numeric.ops.dense24 import SHIFT
from octavo.codegen.model.numeric.ops.network import (
    BOUND,
    DepthFirst,
    DepthFirst16,
    DepthFirst32,
    PairedArgMax,
    SoftFloatDepthFirst,
)
from octavo.codegen.model.numeric.ops.values import DecideValues, SoftFloatValues, UnboundedValues
from octavo.codegen.model.numeric.passes import Pass16, Refinement
from octavo.codegen.model.numeric.plan import Plan
from octavo.codegen.model.numeric.printer import print_plan
from octavo.codegen.model.numeric.recurrent.emitter import emit_recurrent
from octavo.codegen.model.numeric.samples import has_examples
from octavo.common.errors import OctavoError
from octavo.models.forms.dense import DenseNet
from octavo.models.forms.linear import Linear
from octavo.models.forms.network import Network, Rectifier, Squashing
from octavo.models.forms.recurrent_layer import has_recurrent_layer

MAX_STEPS, MAX_INDEX = 4096, 16_384  # steps and rows of weights are counted in 16 bits
MAX_PRODUCTS = 20_000_000
WEIGHT_BYTES = 5
# The ranges come from as many example rows as hold about this many values in all their patches.
SAMPLE_CELLS, MIN_SAMPLES = 1 << 23, 16
# A range is this much wider than the examples need, or than made-up rows do.
HEADROOM, GUESSED_HEADROOM = 1.25, 2.5
CLIPPED_HEADROOM = 2.0  # more again, where no later pass takes what is out of range
# How often margins are small is judged by this share of the examples.
NEAR_SHARE = 0.1
GUESSED_TOLERANCE = 0.1  # the share of a regressor's absolute tolerance that made-up rows give
# With more scores, a margin's error is taken as twice that of a score.
MAX_PAIRED_SCORES = 16
NO_SOFT_FLOAT = (
    "It was compiled with soft_float=False, so its last pass is in 32-bit integers. The answer may "
    "differ by their rounding, and a row too large for them gives an error."
)


@emitter(Network)
def emit_network(job: Job) -> Emitted:
    form = job.model.form
    assert isinstance(form, Network)
    if has_recurrent_layer(form):
        return emit_recurrent(job, with_scaler(job, form))
    return print_plan(job, lower_network(job, form))


def lower_network(job: Job, form: Network) -> Plan:
    if job.model.n_values <= 1 and (net := _as_dense_net(form)):
        return lower_net(replace(job, model=job.model.replace(form=net)), net)
    form = with_scaler(job, form)
    samples, decision = typical_windows(job, form), DecisionRule(job)
    middle = np.median(samples, axis=(0, 1))
    graph = Stages(
        form, middle.round() if job.inputs == "int16" else middle.astype("f4").astype(float)
    )
    stages = [
        each.in_parts() for each in (*graph.stages[:-1], _arranged(decision, graph.stages[-1]))
    ]
    _check_cost(job, form, stages)
    tensors, sums = _evaluate(stages, samples - graph.centre)
    scores = tensors[-1][:, 0]
    count = scores.shape[1]
    is_paired = decision.kind != "top" or count <= MAX_PAIRED_SCORES
    contrasts = decision.contrasts(count) if is_paired else 2 * np.eye(count)
    slopes = influence(graph.input, stages, contrasts)

    headroom = HEADROOM if has_examples(job) else GUESSED_HEADROOM
    headroom *= 1 if job.exact else CLIPPED_HEADROOM
    window = window_for(job, form, graph.centre, Scale.covering(tensors[0], headroom, True).step)
    rounds = schedule(form.steps, stages)

    def pass16(window: InputTensor) -> DepthFirst16:
        scaled = _scaled(decision, window.scale, stages, tensors, sums, headroom)
        return DepthFirst16(window, scaled, rounds, not job.exact)

    if job.exact and has_examples(job) and decision.kind != "value":
        near = np.quantile(decision.margins(scores), NEAR_SHARE) + TINY
        costs = slopes.tensors[0].max(axis=0) * NEAR_SHARE / near
        steps = narrowed(window.scale.step, tensors[0], costs)
        in16 = pass16(window_for(job, form, graph.centre, steps))
        runs = [in16]
        is_read_once = sum(stage.sources.count(0) for stage in stages) == 1
        if is_read_once and Stage24.suits(stages[0]) and not job.small:
            is_same = np.array_equal(steps, window.scale.step)
            runs.append(replace(in16 if is_same else pass16(window), starts_in_24_bits=True))
        in16, bounds = min(
            ((run, classifier_bounds(decision, contrasts, slopes, run, tensors)) for run in runs),
            key=lambda each: _mean_cycles(decision, each[0], each[1], tensors),
        )
    else:
        in16 = pass16(window)
        gains = in16.scaled[-1].gain
        bounds = interval_bounds(
            slopes.times(gains if decision.kind == "value" else gains[:1]), in16
        )
    absolutes = _absolute_tolerances(decision, scores, bounds.fine, in16)
    return _plan(
        Cascade(job, count, float(in16.scaled[-1].gain[0]), max(absolutes)),
        in16,
        bounds,
        absolutes,
        tensors,
    )


def _absolute_tolerances(
    decision: DecisionRule, scores: np.ndarray, bound: int, in16: DepthFirst16
) -> list[float]:
    """Made-up rows may mislead, so they allow far less, and no more than the 32-bit pass needs."""
    job = decision.job
    if decision.kind != "value" or has_examples(job):
        return [decision.absolute_tolerance(column) for column in scores.T]
    needed = 1.1 * (bound + 1) / in16.scaled[-1].gain
    allowed = GUESSED_TOLERANCE * job.tolerance * scores.std(axis=0)
    return [float(f"{each:.2g}") for each in np.minimum(needed, allowed)]


def _cycles(run: DepthFirst) -> float:
    return sum(op.profile.cycles for op in run.fused)


def _mean_cycles(
    decision: DecisionRule, run: DepthFirst16, bounds: Bounds, tensors: list[np.ndarray]
) -> float:
    """Of a classifier's two integer passes."""
    undecided = min(undecided_share(decision, bounds, run, tensors), 1)
    return _cycles(run) + undecided * _cycles(in_32_bits(run))


def _is_worth_trying(
    job: Job,
    in16: DepthFirst16,
    bounds: Bounds,
    tensors: list[np.ndarray],
    absolutes: list[float],
) -> bool:
    """Whether the 16-bit pass would answer for enough rows to pay for itself."""
    errors = example_bounds(bounds.row, in16, tensors) * bounds.usual_share
    scores, gains = tensors[-1][:, 0], in16.scaled[-1].gain
    if job.model.classes:
        allowed = DecisionRule(job).margins(scores * gains)
    else:
        allowed = ((absolutes + job.tolerance * np.abs(scores)) * gains).min(axis=1)
    return bool(_cycles(in16) < _cycles(in_32_bits(in16)) * np.mean(errors <= allowed))


def _plan(
    cascade: Cascade,
    in16: DepthFirst16,
    bounds: Bounds,
    absolutes: list[float],
    tensors: list[np.ndarray],
) -> Plan:
    job, shared = cascade.job, (in16.window, in16.scaled, in16.schedule)
    in32, in_softfloat = DepthFirst32(*shared), SoftFloatDepthFirst(*shared, passes=[in16])
    runs = [in16, in_softfloat, in32][: 1 if not job.exact else 2 if job.small else 3]
    check_size(job, 0, max(run.stack_bytes for run in runs))
    fallback, decide = cascade.fallback([in_softfloat]), cascade.decision(in16.sums)
    if job.model.n_values > 1:
        assert isinstance(decide, DecideValue)
        gains = in16.scaled[-1].gain
        allowances = np.minimum(absolutes * gains, MAX_UNITS).astype(int).tolist()
        exponents = (-np.log2(gains)).round().astype(int).tolist()
        values = DecideValues if job.exact else UnboundedValues
        decide = values(0, 0, decide.bits, allowances=allowances, exponents=exponents)
        fallback = replace(fallback, decide=SoftFloatValues(0, exponents))
    if job.model.classes is None and job.model.link:
        return cascade.plan(None, fallback)
    if not job.exact:
        return cascade.plan(Pass16([in16], decide, UNBOUNDED), fallback)

    refinement = None if job.small else Refinement([in32], bounds.fine, shift=SHIFT, bits=32)
    row_bound, largest = bounds.row, bounds.largest
    if refinement and not job.soft_float and not job.model.has_probabilities:
        in32 = replace(in32, has_fallback=False)
        first = replace(in16, row_bound=row_bound, passes=[in32])
        last = Refinement([in32], -1, shift=SHIFT, bits=32)  # Every margin beats a negative bound.
        return Plan([Pass16([first], decide, BOUND, last)], [NO_SOFT_FLOAT])
    in16 = replace(in16, row_bound=row_bound)
    if (
        isinstance(decide, ArgMax)
        and bounds.shares is not None
        and len(bounds.shares) > decide.n_scores
    ):
        decide = PairedArgMax(decide.scores, decide.classes, decide.n_scores, shares=bounds.shares)
    if refinement and (has_examples(job) or not job.model.classes):
        in16 = replace(in16, is_skipped=not _is_worth_trying(job, in16, bounds, tensors, absolutes))
    if refinement and not has_examples(job):
        largest = UNBOUNDED  # Probabilities start at 32 bits, unless examples show that 16 will do.
    pass16 = Pass16([in16], decide, largest, refinement)
    # The probabilities' thresholds are worked out beforehand, so they go by the largest bound.
    return replace(cascade.plan(pass16, fallback), passes=[replace(pass16, bound=BOUND), fallback])


def _as_dense_net(form: Network) -> DenseNet | None:
    """The same function, if it is a chain of dense layers with one activation between them."""
    graph = Stages(form, np.zeros(form.channels))
    names, layers = set(), []
    for number, stage in enumerate(graph.stages):
        is_whole = stage.starts[0] == 0 and stage.span == stage.taps == (
            1 if number else form.steps
        )
        if not (
            replace(stage, activation=None).is_dense and is_whole and stage.sources == (number,)
        ):
            return None
        match stage.activation:
            case Rectifier(slope=0):
                names.add("relu")
            case Squashing(function=function):
                names.add("tanh" if function == "tanh" else "logistic")
            case None if number + 1 == len(graph.stages):
                pass
            case _:
                return None
        weights = stage.weights[0, :, 0]
        weights = weights.swapaxes(1, 2) if form.channels_first else weights
        layers.append(Linear(weights=weights.reshape(len(weights), -1), bias=stage.bias[0]))
    if len(names) > 1:
        return None
    return DenseNet(layers=tuple(layers), activation=names.pop() if names else "identity")


def _arranged(decision: DecisionRule, last: NetworkStage) -> NetworkStage:
    weights, bias = decision.arrange(last.weights.reshape(-1, last.patch), last.bias[0])
    return replace(last, weights=weights.reshape(1, -1, *last.weights.shape[2:]), bias=bias[None])


def _check_cost(job: Job, form: Network, stages: list[NetworkStage]) -> None:
    if job.model.n_values > 1 and job.model.link:
        raise OctavoError(f"a network of several values cannot end in {job.model.link!r}")
    if (steps := max(shape.steps for shape in form.shapes())) > MAX_STEPS:
        raise OctavoError(
            f"this network has a window of {steps:,} steps; the most is {MAX_STEPS:,}"
        )
    if (
        max(
            max(len(stage.starts), stage.taps * stage.dilation, stage.bias.size) for stage in stages
        )
        > MAX_INDEX
    ):
        raise OctavoError(f"a layer of this network has over {MAX_INDEX:,} taps or outputs")
    weights = sum(stage.weights.size for stage in stages)
    check_size(job, (WEIGHT_BYTES if job.exact else 2) * weights, 0)
    if (products := sum(stage.products for stage in stages)) > MAX_PRODUCTS:
        raise OctavoError(
            f"this network takes {products:,} products for each row; the most is {MAX_PRODUCTS:,}"
        )


def _evaluate(
    stages: list[NetworkStage], samples: np.ndarray
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Every tensor, and every stage's sums, for as many of the samples as are quick to run."""
    cells = sum(
        len(stage.starts) * max(stage.patch * stage.groups, stage.shape.channels)
        for stage in stages
    )
    count = min(len(samples), max(SAMPLE_CELLS // cells, MIN_SAMPLES))
    tensors, sums = [samples[np.linspace(0, len(samples) - 1, count).astype(int)]], []
    for stage in stages:
        sums.append(stage.sums([tensors[source] for source in stage.sources]))
        tensors.append(stage.finish(sums[-1]))
    return tensors, sums


def _scaled(
    decision: DecisionRule,
    first: Scale,
    stages: list[NetworkStage],
    tensors: list[np.ndarray],
    sums: list[np.ndarray],
    headroom: float,
) -> list[ScaledStage]:
    scales, scaled = [first], []
    for stage, own_sums in zip(stages, sums, strict=True):
        inputs = [scales[source] for source in stage.sources]
        if stage is stages[-1]:
            largest = np.min(largest_gain(stage, inputs), axis=0)
            is_shared = decision.kind != "value"
            gain = decision.usable_gain(largest.clip(max=largest.min()) if is_shared else largest)
            own = ScaledStage(stage, inputs, gain, 0, Scale(256 / gain, 0))
        else:
            own = scale_hidden(stage, inputs, own_sums, headroom)
        zeros = [np.mean(tensors[at] == 0) * (scales[at].zero == 0) for at in stage.sources]
        scaled.append(replace(own, sparsity=float(np.mean(zeros))))
        scales.append(own.output)
    return scaled
