"""Operators on each value by itself: arithmetic, normalisation and activation functions."""

from dataclasses import replace
from functools import reduce

import numpy as np
from numpy.typing import ArrayLike

from octavo.common.arrays import require
from octavo.models.float_order import FLOAT32_MAX
from octavo.models.forms.network import (
    Addition,
    ChannelAffine,
    Clipping,
    NetworkLayer,
    Rectifier,
    Squashing,
)
from octavo.models.importers.onnx.constants import fold, is_constant
from octavo.models.importers.onnx.graph import IN_TRAINING, Node, operator
from octavo.models.importers.onnx.tracing import ZERO, Builder, RowsMixed, Traced, Value


def affine(net: Builder, value: Traced, scale: ArrayLike = 1, shift: ArrayLike = 0) -> Traced:
    """`value * scale + shift`, with ONNX's broadcasting."""
    net.reserve(shape := np.broadcast_shapes(value.shape, np.shape(scale), np.shape(shift)))
    value = replace(value, index=np.broadcast_to(value.index, shape))
    factors = np.stack([np.broadcast_to(each, shape) for each in (scale, shift)], dtype=float)
    require(np.isfinite(factors).all(), "it divides by zero, or its constants are not finite")
    if (factors[0] == 1).all() and not factors[1].any():
        return value

    def by_channel(value: Traced) -> np.ndarray | None:
        width, filled = net.shapes[value.tensor].channels, value.index >= 0
        channels, table = value.index[filled] % width, np.tile([[1.0], [0.0]], width)
        table[:, channels] = factors[:, filled]
        suits = (table[:, channels] == factors[:, filled]).all()
        return table if suits and not factors[1][value.index == ZERO].any() else None

    if (table := by_channel(value)) is None:
        table = by_channel(value := net.flat(value))
    assert table is not None
    layer = ChannelAffine(scale=table[0], shift=table[1])
    return replace(value, tensor=net.add(layer, value.tensor))


def add(net: Builder, first: Value, second: Value) -> Value:
    if not isinstance(first, Traced):
        first, second = second, first
    if not isinstance(first, Traced):
        net.reserve(np.broadcast_shapes(first.shape, second.shape))
        return first + second
    if not isinstance(second, Traced):
        return affine(net, first, shift=second)
    net.reserve(np.broadcast_shapes(first.shape, second.shape))
    indices = np.broadcast_arrays(first.index, second.index)
    pair = Traced(first.tensor, indices[0]), Traced(second.tensor, indices[1])
    if (pair[0].own != pair[1].own).any():
        raise RowsMixed
    if sums := net.run_sums(*pair):
        return sums
    # One that is a whole tensor sets the layout. The other may be padded, or in another order.
    whole, other = pair if _is_whole(net, pair[0]) else pair[::-1]
    whole = whole if _is_whole(net, whole) else net.flat(whole)
    wanted = np.empty(net.shapes[whole.tensor], int)
    wanted.flat[whole.index[whole.own]] = other.index[other.own]
    layer = Addition(other=net.arrange(other.tensor, wanted))
    return replace(whole, tensor=net.add(layer, whole.tensor))


def _is_whole(net: Builder, value: Traced) -> bool:
    return np.array_equal(np.sort(value.index[value.own]), net.positions(value.tensor).ravel())


def _apply(net: Builder, value: Traced, layer: NetworkLayer) -> Traced:
    if (value.index == ZERO).any() and layer.apply(np.zeros((1, 1, 1))).any():
        value = net.flat(value)
    return replace(value, tensor=net.add(layer, value.tensor))


def _negated(net: Builder, value: Value) -> Value:
    return affine(net, value, -1) if isinstance(value, Traced) else -value


@operator("Add", "Sum", "Sub", "Neg")
def _sum(node: Node, net: Builder) -> Value:
    if is_constant(node):
        return fold(node, net)
    terms = [node.value(position) for position in range(len(node.inputs))]
    if node.operator in ("Sub", "Neg"):
        terms[-1] = _negated(net, terms[-1])
    return reduce(lambda first, second: add(net, first, second), terms)


def _traced_and_constant(node: Node) -> tuple[Traced, np.ndarray]:
    traced = [isinstance(value, Traced) for value in node.inputs]
    require(sorted(traced) == [False, True], "one of its two inputs must be a constant")
    return node.traced(traced.index(True)), node.constant(traced.index(False))


@operator("Mul")
def _multiply(node: Node, net: Builder) -> Value:
    if is_constant(node):
        return fold(node, net)
    require(
        not all(isinstance(value, Traced) for value in node.inputs),
        "it multiplies two values that both depend on the input, as SiLU and attention do. "
        "So does an LSTM or GRU from Keras on PyTorch: export that with KERAS_BACKEND=tensorflow",
    )
    return affine(net, *_traced_and_constant(node))


@operator("Div")
def _divide(node: Node, net: Builder) -> Value:
    if is_constant(node):
        return fold(node, net)
    scale = 1 / node.constant(1).astype(float)
    return affine(net, node.traced(), scale)


@operator("BatchNormalization")
def _batch_normalisation(node: Node, net: Builder) -> Value:
    is_training = node.attributes.get("training_mode") or len(node.outputs) > 1
    require(not is_training, IN_TRAINING)
    value = node.traced()
    gain, bias, mean, variance = (node.constant(n).astype(float) for n in range(1, 5))
    shapes = {each.shape for each in (gain, bias, mean, variance)}
    require(shapes == {value.shape[1:2]}, "it needs one of each constant for each channel")
    scale = gain / np.sqrt(variance + node.attributes.get("epsilon", 1e-5))
    shape = (-1, *[1] * (len(value.shape) - 2))
    return affine(net, value, scale.reshape(shape), (bias - mean * scale).reshape(shape))


def _one_number(constant: np.ndarray, value: Traced) -> float:
    suits = np.broadcast_shapes(constant.shape, value.shape) == value.shape
    require(suits and len(np.unique(constant)) == 1, "its constant must be the same for all values")
    return float(constant.flat[0])


@operator("Relu", "LeakyRelu", "PRelu")
def _rectifier(node: Node, net: Builder) -> Value:
    slope = node.attributes.get("alpha", 0.01 if node.operator == "LeakyRelu" else 0)
    slopes = node.constant(1) if node.operator == "PRelu" else np.array(slope)
    return _rectified(net, node.traced(), slopes.astype(float))


@operator("Abs")
def _absolute(node: Node, net: Builder) -> Value:
    return fold(node, net) if is_constant(node) else _rectified(net, node.traced(), np.array(-1))


def _rectified(net: Builder, value: Traced, slopes: np.ndarray) -> Value:
    """With these slopes below zero."""
    require(np.broadcast_shapes(slopes.shape, value.shape) == value.shape, "it has too many slopes")
    if 0 <= slopes.min() == slopes.max() <= 1:
        return _apply(net, value, Rectifier(slope=slopes.min()))
    positive = _apply(net, value, Rectifier())
    return add(net, affine(net, value, slopes), affine(net, positive, 1 - slopes))


@operator("Sigmoid", "Tanh")
def _squashing(node: Node, net: Builder) -> Value:
    layer = Squashing(function="tanh" if node.operator == "Tanh" else "sigmoid")
    return _apply(net, node.traced(), layer)


def _clipped(net: Builder, value: Traced, low: float, high: float) -> Traced:
    require(not np.isnan([low, high]).any(), "a limit is NaN")
    if low >= high:
        return affine(net, value, 0, high)
    lower, upper = None if low <= -FLOAT32_MAX else low, None if high >= FLOAT32_MAX else high
    if upper is None and not lower:
        return value if lower is None else _apply(net, value, Rectifier())
    return _apply(net, value, Clipping(low=lower, high=upper))


@operator("Clip")
def _clip(node: Node, net: Builder) -> Value:
    low, high = (
        np.asarray(node.setting(*limit)).item()
        for limit in (("min", 1, -np.inf), ("max", 2, np.inf))
    )
    value = node.value(0)
    if isinstance(value, Traced):
        return _clipped(net, value, low, high)
    return value.clip(low, high).astype(value.dtype)


@operator("Max", "Min")
def _limit(node: Node, net: Builder) -> Value:
    if is_constant(node):
        return fold(node, net)
    value, constant = _traced_and_constant(node)
    limit = _one_number(constant, value)
    return _clipped(net, value, *((limit, np.inf) if node.operator == "Max" else (-np.inf, limit)))


@operator("HardSigmoid")
def _hard_sigmoid(node: Node, net: Builder) -> Value:
    slope, offset = node.attributes.get("alpha", 0.2), node.attributes.get("beta", 0.5)
    return _clipped(net, affine(net, node.traced(), slope, offset), 0, 1)
