"""Softmax and ArgMax, which make a network a classifier and can only end it."""

import math
from dataclasses import replace

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from octavo.common.arrays import require
from octavo.models.importers.onnx.constants import fold, is_constant
from octavo.models.importers.onnx.graph import Node, operator
from octavo.models.importers.onnx.tracing import OTHER_ROW, Builder, Traced, Value, own_rows


def _scores(net: Builder, value: Traced, groups: np.ndarray) -> Traced:
    """The value in a tensor of its own, if one of the rows of `groups` is all of it."""
    require(groups.shape[1] > 1, "it is over a single value, so its result never changes")
    require(own_rows(groups).sum() == 1, "it must be over all of a row's values at once")
    return net.flat(value)


def _along(value: Traced, axis: int) -> np.ndarray:
    return np.moveaxis(value.index, axis, -1).reshape(-1, value.shape[axis])


@operator("Softmax", "LogSoftmax")
def _softmax(node: Node, net: Builder) -> Value:
    value, is_early = node.traced(), node.opset < 13
    axis = node.attributes.get("axis", 1 if is_early else -1)
    axis = normalize_axis_index(axis, len(value.shape))
    # Early opsets take all the axes from that one on.
    later = value.index.reshape(-1, math.prod(value.shape[axis:]))
    scores = _scores(net, value, later if is_early else _along(value, axis))
    return replace(scores, ending="softmax" if node.operator == "Softmax" else "log_softmax")


@operator("Log", after_ending=True)
def _log(node: Node, net: Builder) -> Value:
    if is_constant(node):
        return fold(node, net)
    require(node.traced().ending == "softmax", "it is supported only after a softmax")
    return replace(node.traced(), ending="log_softmax")


@operator("ArgMax", after_ending=True)
def _argmax(node: Node, net: Builder) -> Value:
    value, axis = node.traced(), node.attributes.get("axis", 0)
    require(not node.attributes.get("select_last_index"), "it gives a tie to the last class")
    groups = _along(value, axis)
    tensor = _scores(net, value, groups).tensor
    index = np.where(value.own.any(axis, keepdims=node.attributes.get("keepdims", 1)), 0, OTHER_ROW)
    return Traced(tensor, index, "argmax")
