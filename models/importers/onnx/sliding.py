"""Convolution and pooling along one axis. Keras writes them in two, with a height of one."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from octavo.common.arrays import require
from octavo.models.forms.network import Convolution, Pooling
from octavo.models.importers.onnx.constants import fold, is_constant, reduced_axes
from octavo.models.importers.onnx.elementwise import affine
from octavo.models.importers.onnx.graph import Node, operator
from octavo.models.importers.onnx.tracing import (
    OTHER_ROW,
    Builder,
    NotSteps,
    Traced,
    Value,
    first_row,
    own_rows,
)


def _sliding_settings(node: Node, kernel: Sequence[int]) -> tuple[int, dict[str, Any]]:
    """The axis that it slides along, counted after the batch and channels, and how it does."""
    lengths, given = node.traced().shape[2:], node.attributes
    rank = len(lengths)
    strides, dilations = (given.get(name, [1] * rank) for name in ("strides", "dilations"))
    pads = given.get("pads", [0] * 2 * rank)
    counts = {len(kernel), len(strides), len(dilations), len(pads) / 2}
    require(rank and counts == {rank}, "its kernel does not suit its input's axes")
    require(min(*kernel, *strides, *dilations) >= 1, "its kernel and strides must be positive")
    require(min(pads) >= 0, "its padding is negative")
    used = [n for n in range(rank) if lengths[n] > 1 or kernel[n] > 1 or any(pads[n::rank])]
    require(len(used) <= 1, f"it works along {len(used)} axes, and only one is supported")
    axis = used[0] if used else 0
    stride, dilation, padding = strides[axis], dilations[axis], tuple(pads[axis::rank])
    if (mode := given.get("auto_pad") or "NOTSET") != "NOTSET":
        require(mode in ("VALID", "SAME_UPPER", "SAME_LOWER"), "its auto_pad is unknown")
        require(not any(pads), "it has both pads and auto_pad")
        span = (kernel[axis] - 1) * dilation + 1
        total = 0 if mode == "VALID" else max(span - 1 - (lengths[axis] - 1) % stride, 0)
        before = total // 2 if mode == "SAME_UPPER" else total - total // 2
        padding = before, total - before
    return axis, {"stride": stride, "dilation": dilation, "padding": padding}


def _steps_and_channels(value: Traced) -> np.ndarray:
    return first_row(value.index).reshape(value.shape[1], -1).T


def _as_output(net: Builder, tensor: int, given: Traced, axis: int) -> Traced:
    index = net.batch_index(tensor, given.shape[0]).swapaxes(1, 2)
    others = [n for n in range(2, len(given.shape)) if n != 2 + axis]
    return Traced(tensor, np.expand_dims(index, others))


@operator("Conv")
def _convolution(node: Node, net: Builder) -> Value:
    value, weights = node.traced(), node.constant(1)
    kernel = list(weights.shape[2:])
    require(node.attributes.get("kernel_shape", kernel) == kernel, "its weights are not its kernel")
    axis, settings = _sliding_settings(node, kernel)
    tensor, zeros = net.arrange_unpadded(value.tensor, _steps_and_channels(value))
    settings["padding"] = tuple(map(sum, zip(settings["padding"], zeros, strict=True)))
    layer = Convolution(
        weights=weights.reshape(*weights.shape[:2], -1),
        bias=node.constant(2, np.zeros(len(weights))),
        groups=node.attributes.get("group", 1),
        **settings,
    )
    return _as_output(net, net.add(layer, tensor), value, axis)


@operator("MaxPool", "AveragePool")
def _pooling(node: Node, net: Builder) -> Value:
    value, kernel = node.traced(), node.attributes["kernel_shape"]
    axis, settings = _sliding_settings(node, kernel)
    layer = Pooling(
        function="max" if node.operator == "MaxPool" else "average",
        size=kernel[axis],
        ceil_mode=bool(node.attributes.get("ceil_mode")),
        count_include_pad=bool(node.attributes.get("count_include_pad")),
        **settings,
    )
    tensor = net.arrange(value.tensor, _steps_and_channels(value))
    return _as_output(net, net.add(layer, tensor), value, axis)


@operator("GlobalMaxPool", "GlobalAveragePool", "ReduceMax", "ReduceMean", "ReduceSum")
def _global_pooling(node: Node, net: Builder) -> Value:
    is_global = node.operator.startswith("Global")
    if is_constant(node) and not is_global:
        return fold(node, net)
    value = node.traced()
    axes = tuple(range(2, len(value.shape))) if is_global else tuple(sorted(reduced_axes(node)))
    kept = [n for n in range(len(value.shape)) if n not in axes]
    size = math.prod(value.shape[axis] for axis in axes)
    groups = Traced(value.tensor, value.index.transpose(*kept, *axes).reshape(-1, size))
    pooled = groups if size == 1 else _pooled(net, groups, "Max" in node.operator)
    shape = [1 if n in axes else length for n, length in enumerate(value.shape)]
    index = pooled.index.reshape(shape)
    pooled = Traced(
        pooled.tensor, index.squeeze(() if node.attributes.get("keepdims", 1) else axes)
    )
    return affine(net, pooled, size) if node.operator == "ReduceSum" else pooled


def _pooled(net: Builder, groups: Traced, is_max: bool) -> Traced:
    """The greatest or the mean of each row of `groups`."""
    is_own, size = own_rows(groups.index), groups.shape[1]
    try:
        tensor = net.arrange(groups.tensor, groups.index[is_own].T)
    except NotSteps:
        if is_max:
            raise
        return net.dense(groups, np.full((1, size), 1 / size))
    tensor = net.add(Pooling(function="max" if is_max else "average", size=size), tensor)
    index = np.full(len(is_own), OTHER_ROW)
    index[is_own] = net.positions(tensor)[0]
    return Traced(tensor, index)
