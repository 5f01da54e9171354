"""Dense nets, and linear models as nets with no hidden layer."""

import math
from collections.abc import Sequence

import numpy as np

from octavo.codegen.model.emitter import Job
from octavo.codegen.model.numeric.activations import Activation, activation_named
from octavo.codegen.model.numeric.calibration import LOOSE, Fit, calibrate
from octavo.codegen.model.numeric.constants import SOFTFLOAT_BYTES
from octavo.codegen.model.numeric.decision import DecisionRule
from octavo.codegen.model.numeric.forms.cascade import Cascade, check_size, wants_pass16
from octavo.codegen.model.numeric.forms.fpu import fpu_pass
from octavo.codegen.model.numeric.forms.pass8 import choose_pass8
from octavo.codegen.model.numeric.layer import FLOAT_BITS, Affine, Layer, LayerTables
from octavo.codegen.model.numeric.ops.decide import Sums
from octavo.codegen.model.numeric.ops.dense import Dense, LazyDense, RefineLazily, SoftFloatDense
from octavo.codegen.model.numeric.ops.dense24 import (
    SHIFT,
    VALUE_ERROR,
    Dense24,
    Overlaid,
    Quantise24,
)
from octavo.codegen.model.numeric.ops.float_dot import FloatDot
from octavo.codegen.model.numeric.ops.quantise import Quantise, SoftFloatInputs
from octavo.codegen.model.numeric.ops.softfloat import Elements, SoftFloatScores, Store
from octavo.codegen.model.numeric.passes import Pass16, Refinement
from octavo.codegen.model.numeric.plan import Buffer, Op, Plan
from octavo.codegen.model.numeric.printer import lowering
from octavo.codegen.model.numeric.quantised import Quantised
from octavo.codegen.model.numeric.samples import (
    fold,
    has_examples,
    is_scaled,
    scattered,
    typical_rows,
)
from octavo.models.forms.dense import DenseNet

# Past this share of rows undecided, the finer kernel saves more than it costs.
MAX_UNDECIDED = 0.08
# A net's value often misses its tolerance at 16 bits, which costs as much as a row out of range.
CLOSE = Fit(tails=1.05)
# A larger classifier, whose inputs' range is known, keeps 32 bits of each weight and not 48. Where
# flash is short, such a regressor keeps 40.
MAX_LONG_WEIGHTS = 100
# The winner's weight and a rival's then err by no more than the promised 2^-22 of the first.
CLASS_BITS = 22

# The fallback converts this many inputs once and keeps them; more, afresh for each unit.
MAX_STORED_INPUTS = 32


@lowering(DenseNet)
def lower_net(job: Job, form: DenseNet) -> Plan:
    maps = [(layer.weights, layer.bias) for layer in form.layers]
    if form.activation != "identity":
        activation = activation_named(form.activation)
        return lower_layers(job, activation.rewrite(maps), activation)
    weights, bias = maps[0]
    for after, after_bias in maps[1:]:
        weights, bias = after @ weights, after @ bias + after_bias
    return lower_layers(job, [(weights, bias)])


def lower_layers(
    job: Job, maps: list[Affine], activation: type[Activation] | None = None, integers: bool = True
) -> Plan:
    """The activation follows every map but the last. `integers=False` leaves soft-float alone."""
    products = sum(weights.size for weights, _ in maps)
    units = sum(len(bias) for _, bias in maps[:-1])
    check_size(job, (4 if job.exact else 2) * products, (SOFTFLOAT_BYTES + 2) * (units + 32))
    decision = DecisionRule(job)
    samples = typical_rows(job, _guess(job, maps))
    maps = [fold(job.model, *maps[0]), *maps[1:]]
    own_weights = maps[-1][0]
    maps[-1] = decision.arrange(*maps[-1])
    shares_gain = len(maps) == 1 and decision.kind != "votes"
    sizes = np.abs(maps[0][0])
    refines = job.exact and not job.small
    # The 24-bit pass doubles the RAM of each vector.
    stack = 4 * (sizes.shape[1] + units) + SOFTFLOAT_BYTES * (units + len(maps[-1][1]) + 64)
    is_net_value = activation is not None and decision.kind == "value" and has_examples(job)
    fit = CLOSE if is_net_value and refines and stack <= job.max_stack else LOOSE
    calibration = calibrate(
        job, samples, sizes.max(axis=0)[None] if shares_gain else sizes, fit=fit
    )
    for full_product in (False, True):
        hidden, last = _quantise(decision, calibration.quantised, maps, activation, full_product)
        bound = _bound(decision, hidden, [*(each.layer for each in hidden), last])
        if not job.exact or decision.undecided_share(last, bound) <= MAX_UNDECIDED:
            break

    known = has_examples(job) or is_scaled(job.model)
    short = 2 if job.model.classes else 3 if job.small else 4
    fraction = short if known and products > MAX_LONG_WEIGHTS else 4
    decisive = np.empty(0) if hidden else _decisive(decision, last, own_weights)
    last = last.with_fraction(decisive, fraction, CLASS_BITS if job.model.classes else FLOAT_BITS)
    layers, tables = [], []
    for number, each in enumerate(hidden):
        decisive = np.empty(0) if number else np.abs(each.layer.ideal).max(axis=0)
        layers.append(each.layer.with_fraction(decisive, fraction))
        tables.append(layers[-1].tables(f"hidden{number + 1}"))
    layers.append(last)
    tables.append(last.tables("last", labels=decision.score_names(len(last.bias))))

    integers = integers and wants_pass16(job, products)
    is_lazy = decision.kind == "votes" and job.model.n_classes > 3
    suits_pass8 = not is_lazy and all(each.is_in_kernels for each in hidden)
    tries_others = suits_pass8 and refines
    tries_pass8 = tries_others and known and job.model.classes
    pass8 = choose_pass8(decision, samples, maps) if tries_pass8 else None
    cascade = Cascade(job, len(last.bias), last.gain[0], decision.absolute_tolerance(last.values))
    on_fpu = fpu_pass(decision, samples, maps, cascade.absolute) if tries_others else None
    inputs = SoftFloatInputs(calibration, is_quantised=integers, inline=True)
    fallback = cascade.fallback(_in_softfloat(inputs, tables, hidden), inline=pass8 is not None)
    if not integers:
        return cascade.plan(None, fallback)

    quantise24 = Quantise24(calibration, Overlaid("inputs", "uint16_t", inputs.count))
    refines = refines and stack <= job.max_stack and quantise24.is_possible
    vector = Overlaid if refines else Buffer
    values = [vector("inputs", "uint16_t", inputs.count)]
    values += [vector(each.name, "uint16_t", len(each.rows)) for each in tables[:-1]]
    sums = Sums(length=len(last.bias))
    dense = [
        Dense(weights, source, output, each, clips=not job.exact)
        for weights, source, output, each in zip(
            tables, values, [*values[1:], sums], [*hidden, None], strict=True
        )
    ]
    ops: list[Op] = [Quantise(calibration, values[0], clips=not job.exact), *dense]
    dense24 = _in_24_bits(quantise24, layers, dense) if refines else []
    again: list[Op] = [quantise24, *dense24]
    lazy = LazyDense(tables[-1], values[-1], dense24[-1] if refines else None) if is_lazy else None
    if lazy:
        ops[-1], again[-1] = lazy, RefineLazily(again[-1].profile)
    refinement, fused = None, FloatDot(calibration, last, sums)
    is_fused = refines and not hidden and fused.is_possible
    if is_fused:
        refinement = Refinement([fused], math.ceil(fused.error), shift=SHIFT)
    elif refines:
        refinement = Refinement(again, _bound(decision, hidden, dense24), shift=SHIFT)
    pass16 = Pass16(
        ops,
        cascade.decision(lazy or sums),
        bound,
        refinement,
        inline=pass8 is not None and pass8.saves_registers,
        is_skipped=is_fused and pass8 is not None,
    )
    return cascade.plan(pass16, fallback, [on_fpu, pass8])


def _in_24_bits(quantise: Quantise24, layers: list[Layer], dense: list[Dense]) -> list[Dense24]:
    ops, source, origin = [], quantise.output, quantise.origin
    error: float | np.ndarray = VALUE_ERROR / 256
    is_shifted = True
    for layer, op in zip(layers, dense, strict=True):
        activation = op.activation
        ops.append(
            Dense24(layer, op.tables, source, op.output, origin, error, activation, is_shifted)
        )
        if activation and isinstance(op.output, Overlaid):
            source, origin, is_shifted = op.output, 0 * layer.bias, activation.is_homogeneous
            # A shift rounds a sum by less than it takes from that sum's own error.
            error = 0.0 if is_shifted else activation.output.error
    return ops


def _guess(job: Job, maps: list[Affine]) -> np.ndarray:
    weights, bias = maps[0]
    spread = np.full(weights.shape[1], 2.5)
    if len(maps) == 1 and not is_scaled(job.model):
        # With nothing else to go on: each term may grow to several times the bias.
        term = max(4, np.abs(bias).max() / 2)
        spread = term / np.maximum(np.abs(weights).max(axis=0), 1e-30)
    return scattered(np.zeros((1, len(spread))), spread)


def _quantise(
    decision: DecisionRule,
    inputs: Quantised,
    maps: list[Affine],
    activation: type[Activation] | None,
    full_product: bool,
) -> tuple[list[Activation], Layer]:
    hidden = []
    for affine in maps[:-1]:
        assert activation is not None
        hidden.append(activation.after(inputs, affine, full_product))
        inputs = hidden[-1].output
    gain = decision.gain(inputs, *maps[-1])
    return hidden, Layer(inputs, *maps[-1], gain, full_product=full_product)


def _bound(
    decision: DecisionRule, hidden: list[Activation], layers: Sequence[Layer | Dense24]
) -> int:
    slopes = [0, *(each.slope for each in hidden)]
    return decision.net_bound([each.errors(slopes[at]) for at, each in enumerate(layers)])


def _in_softfloat(
    inputs: SoftFloatInputs, tables: list[LayerTables], hidden: list[Activation]
) -> list[Op]:
    ops: list[Op] = []
    values: Elements = inputs
    for number, (weights, activation) in enumerate(zip(tables, hidden, strict=False)):
        if number == 0 and inputs.count > MAX_STORED_INPUTS:
            values = SoftFloatDense(weights, inputs, activation)
        else:
            ops.append(stored := Store(values, f"values{number}"))
            values = SoftFloatDense(weights, stored, activation)
    return [*ops, SoftFloatScores(values, tables[-1])]


def _decisive(decision: DecisionRule, layer: Layer, own_weights: np.ndarray) -> np.ndarray:
    """The weights that settle the answer when one input is far larger than the rest.

    The promise is about the model's own terms, before the first class's were taken from them.
    """
    if decision.kind != "top":
        return layer.ideal
    ideal = 256 * layer.gain[0] * own_weights * layer.inputs.scale
    return np.r_[ideal.max(axis=0), ideal.min(axis=0)]
