"""Feed-forward networks over a window."""

import math
from dataclasses import replace

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.decision import UNBOUNDED, DecisionRule
from octavo.codegen.model.numeric.forms.cascade import Cascade, check_size
from octavo.codegen.model.numeric.forms.dense import lower_net
from octavo.codegen.model.numeric.network.bound import Influence, by_source, influence
from octavo.codegen.model.numeric.network.scaling import (
    MAX_UNITS,
    Scale,
    ScaledStage,
    largest_gain,
    scale_hidden,
)
from octavo.codegen.model.numeric.network.schedule import schedule
from octavo.codegen.model.numeric.network.stages import Stage, Stages
from octavo.codegen.model.numeric.ops.convolution import IntegerStage, Stage16
from octavo.codegen.model.numeric.ops.dense24 import SHIFT
from octavo.codegen.model.numeric.ops.network import (
    BOUND,
    DepthFirst,
    DepthFirst16,
    DepthFirst24,
    RowBound,
    SoftFloatDepthFirst,
    Window,
)
from octavo.codegen.model.numeric.passes import Pass16, Refinement
from octavo.codegen.model.numeric.plan import Plan
from octavo.codegen.model.numeric.printer import lowering
from octavo.codegen.model.numeric.samples import has_examples, is_diagonal
from octavo.common.errors import OctavoError
from octavo.models.forms.dense import DenseNet
from octavo.models.forms.linear import Linear
from octavo.models.forms.network import ChannelAffine, Network, Rectifier, Squashing

MAX_STEPS = 4096
MAX_PRODUCTS = 20_000_000
WEIGHT_BYTES = 5
# The ranges come from as many example rows as hold about this many values in all their patches.
SAMPLE_CELLS, MIN_SAMPLES, MAX_SAMPLES = 1 << 23, 16, 500
# A range is this much wider than the examples need, or than made-up rows do.
HEADROOM, GUESSED_HEADROOM = 1.25, 4.0
# With more scores, a margin's error is taken as twice that of a score.
MAX_PAIRED_SCORES = 16


@lowering(Network)
def lower_network(job: Job, form: Network) -> Plan:
    if net := _as_dense_net(form):
        return lower_net(replace(job, model=job.model.replace(form=net)), net)
    if (steps := max(shape.steps for shape in form.shapes())) > MAX_STEPS:
        raise OctavoError(
            f"this network has a window of {steps:,} steps; the most is {MAX_STEPS:,}"
        )
    form = _with_scaler(job, form)
    samples = form.as_tensor(_samples(job, form))
    graph, decision = Stages(form, np.median(samples, axis=(0, 1))), DecisionRule(job)
    stages = [
        stage.in_parts() for stage in (*graph.stages[:-1], _arranged(decision, graph.stages[-1]))
    ]
    _check_cost(job, stages)
    cells = sum(len(stage.starts) * stage.patch * stage.groups for stage in stages)
    count = min(len(samples), int(np.clip(SAMPLE_CELLS // cells, MIN_SAMPLES, MAX_SAMPLES)))
    samples = samples[np.linspace(0, len(samples) - 1, count).astype(int)] - graph.centre
    headroom = HEADROOM if has_examples(job) else GUESSED_HEADROOM
    window = _window(job, form, graph, Scale.covering(samples, headroom, is_signed=True))
    scaled, scores = _scaled(decision, window.scale, stages, samples, headroom)

    rounds, gain = schedule(form.steps, stages), float(scaled[-1].gain[0])
    cascade = Cascade(job, scores.shape[1], gain, decision.absolute_tolerance(scores))
    in16, in24 = (
        DepthFirst16(window, scaled, rounds, not job.exact),
        DepthFirst24(window, scaled, rounds),
    )
    integers = [in16, in24] if job.exact and not job.small else [in16]
    in_softfloat = SoftFloatDepthFirst(window, scaled, rounds, before=integers)
    check_size(job, 0, max(op.stack_bytes for op in (*integers, *[in_softfloat] * job.exact)))
    fallback, decide = cascade.fallback([in_softfloat]), cascade.decision(in16.sums)
    if job.model.classes is None and job.model.link:
        return cascade.plan(None, fallback)
    if not job.exact:
        return cascade.plan(Pass16([in16], decide, UNBOUNDED), fallback)

    is_paired = decision.kind != "top" or scores.shape[1] <= MAX_PAIRED_SCORES
    contrasts = decision.contrasts(scores.shape[1]) if is_paired else 2 * np.eye(scores.shape[1])
    slopes = influence(graph.input, stages, gain * contrasts)
    refinement = None if job.small else Refinement([in24], _fixed_bound(slopes, in24), shift=SHIFT)
    row_bound, largest = _row_bound(slopes, in16)
    pass16 = Pass16([replace(in16, row_bound=row_bound)], decide, largest, refinement)
    # The probabilities' thresholds are worked out beforehand, so they go by the largest bound.
    plan = cascade.plan(pass16, fallback)
    return replace(plan, passes=[replace(pass16, bound=BOUND), fallback])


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


def _with_scaler(job: Job, form: Network) -> Network:
    """The network, with the model's own scaling of its inputs as a first layer."""
    if job.model.inputs is None:
        return form
    _, centre, matrix, shift = job.model.affine()
    if is_diagonal(matrix):
        maps = form.as_tensor(np.array([np.diag(matrix), shift - np.diag(matrix) * centre]))
        if (maps == maps[:, :1]).all():
            moved = [
                layer.replace(
                    **{
                        name: at + 1
                        for name in ("source", "other")
                        if (at := getattr(layer, name, None)) is not None
                    }
                )
                for layer in form.layers
            ]
            return form.replace(layers=(ChannelAffine(scale=maps[0, 0], shift=maps[1, 0]), *moved))
    raise OctavoError("the inputs of a network over a window must be scaled alike at every step")


def _samples(job: Job, form: Network) -> np.ndarray:
    """The examples, or rows that are standard after a first layer that normalises them."""
    if has_examples(job):
        assert job.examples is not None
        return (
            job.examples if job.model.inputs is None else job.examples[:, job.model.inputs.columns]
        )
    noise = np.random.default_rng(0).normal(size=(MIN_SAMPLES, form.steps, form.channels))
    if isinstance(first := form.layers[0], ChannelAffine) and first.scale.all():
        noise = (noise - first.shift) / first.scale
    return (noise.swapaxes(1, 2) if form.channels_first else noise).reshape(len(noise), -1)


def _arranged(decision: DecisionRule, last: Stage) -> Stage:
    weights, bias = decision.arrange(last.weights.reshape(-1, last.patch), last.bias[0])
    return replace(last, weights=weights.reshape(1, -1, *last.weights.shape[2:]), bias=bias[None])


def _check_cost(job: Job, stages: list[Stage]) -> None:
    weights = sum(stage.weights.size for stage in stages)
    check_size(job, (WEIGHT_BYTES if job.exact else 2) * weights, 0)
    if (products := sum(stage.products for stage in stages)) > MAX_PRODUCTS:
        raise OctavoError(
            f"this network takes {products:,} products for each row; the most is {MAX_PRODUCTS:,}"
        )


def _window(job: Job, form: Network, graph: Stages, wanted: Scale) -> Window:
    """The steps become powers of two, at which the centres and every int16 fit a sum."""
    step = np.maximum(wanted.step, np.abs(graph.centre) * 256 / MAX_UNITS)
    exponents = np.floor(np.log2(256 / np.where(step > 0, step, 2.0**-15)))
    exponents = exponents.clip(0, 14) if job.inputs == "int16" else exponents.clip(-120, 120)
    if (np.abs(graph.centre) * np.exp2(exponents) > MAX_UNITS).any():
        raise OctavoError("this network centres its inputs far outside what their type can hold")
    inputs = job.model.inputs
    is_whole = inputs is None or np.array_equal(inputs.columns, np.arange(form.n_inputs))
    columns = None if inputs is None or is_whole else inputs.columns
    scale = Scale(256 / np.exp2(exponents), wanted.zero)
    return Window(graph.input, form.channels_first, columns, graph.centre, scale)


def _scaled(
    decision: DecisionRule, first: Scale, stages: list[Stage], samples: np.ndarray, headroom: float
) -> tuple[list[ScaledStage], np.ndarray]:
    """The stages with their scales, and the scores of the samples."""
    scales, tensors, scaled = [first], [samples], []
    for stage in stages:
        inputs = [scales[source] for source in stage.sources]
        values = [tensors[source] for source in stage.sources]
        sums = stage.sums(values)
        if stage is stages[-1]:
            gain = decision.usable_gain(np.minimum(*largest_gain(stage, inputs)))
            own = ScaledStage(stage, inputs, gain, 0, Scale(256 / gain, 0))
        else:
            own = scale_hidden(stage, inputs, sums, headroom)
        zeros = [
            np.mean(each == 0) * (scale.zero == 0)
            for each, scale in zip(values, inputs, strict=True)
        ]
        scaled.append(replace(own, sparsity=float(np.mean(zeros))))
        scales.append(scaled[-1].output)
        tensors.append(stage.finish(sums))
    return scaled, tensors[-1][:, 0]


def _fixed_bound(slopes: Influence, run: DepthFirst) -> int:
    """The part of a pass's error bound that is the same for every row."""
    stages = [op for op in run.stages if isinstance(op, IntegerStage)]
    tensors = [run.input_error * run.window.scale.step / 256, *(op.output_errors for op in stages)]
    error = slopes.total(tensors, [op.sum_errors for op in stages]).max()
    return math.ceil(error) if error < UNBOUNDED else UNBOUNDED


def _row_bound(slopes: Influence, run: DepthFirst16) -> tuple[RowBound, int]:
    """A weight's rounding matters in proportion to its value. Also gives the bound's largest."""
    growths = [0 * each for each in slopes.tensors[:-1]]
    for op, sums in zip(run.stages, slopes.sums, strict=True):
        assert isinstance(op, Stage16)
        for source, growth in zip(
            op.stage.sources, by_source(op.stage, sums, op.rounding), strict=True
        ):
            growths[source] += 256 * growth
    rates = np.hstack(growths).max(axis=0).clip(max=UNBOUNDED)
    shift = max(0, math.ceil(math.log2(max(rates.max(), 1) / 65535)))
    rates, base = np.ceil(rates / 2**shift).astype(int), _fixed_bound(slopes, run)
    total = int(rates.sum()) << shift
    if base + 256 * total >= UNBOUNDED:
        return RowBound(UNBOUNDED, 0 * rates, 0), UNBOUNDED
    scales = [run.window.scale, *(each.output for each in run.scaled[:-1])]
    peaks = np.hstack([np.full(len(each.step), 128 if each.zero else 256) for each in scales])
    return RowBound(base + total, rates, shift), base + math.ceil(
        (np.hstack(growths) @ peaks).max()
    )
